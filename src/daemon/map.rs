//! Where the entities are, for the map.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::report::{Crowd, Dot, Sleepers};
use crate::model::{NodeId, Position, Rect, SpaceId};
use crate::world::{Entities, World};

/// With more entities in sight than this, the map gets their density.
const MAX_DOTS: usize = 5000;
/// Squares of density along the longer side of what is in sight.
const DENSITY_SQUARES: i32 = 128;

/// The part of the world between two corners.
pub(super) fn area_within(entities: &Entities, corners: [[f64; 2]; 2]) -> Rect {
    let grid = &entities.rules().grid;
    let [min, max] = corners.map(|[x, y]| Position::new(x, y, 0.0));
    Rect::between(grid, min, max).intersection(grid.bounds)
}

pub(super) fn sleepers(world: &World, space: SpaceId, area: Rect) -> Sleepers {
    let (grid, (side, squares)) = (world.rules().grid, world.sleep.tally.squares(space));
    let is_in_sight = |(min, _): &([i32; 2], _)| {
        let max = min.map(|edge| edge.saturating_add(side));
        area.overlaps(Rect { min: *min, max })
    };
    let square = |([x, y], count): ([i32; 2], u64)| [grid.units(x), grid.units(y), count as f64];
    Sleepers {
        side: grid.units(side),
        squares: squares.filter(is_in_sight).map(square).collect(),
    }
}

/// `nodes` are in the order in which the map lists them.
pub(super) fn crowd(
    entities: &Entities,
    space: SpaceId,
    area: Rect,
    nodes: impl Iterator<Item = Option<NodeId>>,
) -> Crowd {
    let (table, grid) = (entities.table(), entities.rules().grid);
    let tiles = || entities.tiles().overlapping(space, area);
    let in_sight = || {
        let slots = tiles().flat_map(|tile| &tile.rows).copied();
        slots.filter(|slot| area.contains(table.row(*slot).point))
    };
    if in_sight().nth(MAX_DOTS).is_none() {
        let indices: BTreeMap<_, u16> = nodes.zip(0..).collect();
        let dots = in_sight().map(|slot| {
            let (row, record) = (table.row(slot), table.record(slot));
            Dot {
                id: record.id.to_string(),
                x: grid.units(row.point.x) as f32,
                y: grid.units(row.point.y) as f32,
                node: indices.get(&row.owner()).copied(),
                player: record.player.is_some(),
            }
        });
        return Crowd::Entities(dots.collect());
    }
    let longer = (area.max[0] - area.min[0]).max(area.max[1] - area.min[1]);
    let shift = (longer / DENSITY_SQUARES)
        .unsigned_abs()
        .next_power_of_two()
        .ilog2();
    let mut counts: FxHashMap<[i32; 2], usize> = FxHashMap::default();
    if 1 << shift >= entities.tiles().side() {
        // Whole tiles fall into each square, so no entity need be looked at.
        for tile in tiles() {
            let corner = entities.tiles().bounds(tile.key).min;
            *counts.entry(corner.map(|edge| edge >> shift)).or_default() += tile.rows.len();
        }
    } else {
        for point in in_sight().map(|slot| table.row(slot).point) {
            *counts
                .entry([point.x >> shift, point.y >> shift])
                .or_default() += 1;
        }
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_unstable();
    let square = |([x, y], count): ([i32; 2], usize)| {
        [grid.units(x << shift), grid.units(y << shift), count as f64]
    };
    Crowd::Density {
        side: grid.units(1 << shift),
        squares: counts.into_iter().map(square).collect(),
    }
}
