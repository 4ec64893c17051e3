//! Who owns what in each tile, and which nodes must see it.
//!
//! A tile is at least as wide as the ghost radius. A node watches the tiles that touch its region
//! and those that touch a tile where it owns anything, so it has every ghost that it is promised.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::{Entities, Slot};
use crate::model::{NodeId, Point, Rect, SpaceId, Spot, Tick, Tile, TileKey, prefetch};
use crate::quadtree::{Cell, Quadtree};

/// Frames between two prunings of the list of border tiles.
const PRUNING_FRAMES: u64 = 16;

type Nodes = SmallVec<[NodeId; 4]>;

#[derive(Clone, Debug, Default)]
pub struct TileOwners {
    /// How many of its entities each node owns; `None` counts those without an owner.
    owners: SmallVec<[(Option<NodeId>, u32); 2]>,
    /// The node whose region holds all of the tile.
    home: Option<NodeId>,
    /// The nodes whose regions touch the tile or the eight around it.
    neighbours: Nodes,
    watchers: Nodes,
}

impl TileOwners {
    /// Whether all of its entities are inside their owner's region.
    pub fn is_settled(&self) -> bool {
        matches!(self.owners[..], [(owner @ Some(_), _)] if owner == self.home)
    }

    #[inline]
    pub fn is_watched_by(&self, node: NodeId) -> bool {
        self.watchers.contains(&node)
    }

    pub fn has_others_than(&self, node: NodeId) -> bool {
        self.owners.iter().any(|own| own.0 != Some(node))
    }

    /// The watchers for which it holds ghosts.
    pub fn ghost_receivers(&self) -> impl Iterator<Item = NodeId> {
        let foreign = |node: &NodeId| self.has_others_than(*node);
        self.watchers.iter().copied().filter(foreign)
    }

    /// Whether it is of no concern to handoffs or ghosts.
    fn is_interior(&self) -> bool {
        self.is_settled() && self.ghost_receivers().next().is_none()
    }

    /// Returns whether `owner` came or went, and so may watch other tiles now.
    fn count(&mut self, owner: Option<NodeId>, came: bool) -> bool {
        let found = self.owners.iter().position(|own| own.0 == owner);
        match (found, came) {
            (None, _) => self.owners.push((owner, 1)),
            (Some(at), false) if self.owners[at].1 == 1 => drop(self.owners.remove(at)),
            (Some(at), _) => {
                self.owners[at].1 = self.owners[at]
                    .1
                    .strict_add_signed(if came { 1 } else { -1 });
                return false;
            }
        }
        // A node whose region contains this tile already watches it and its 8 neighbours.
        owner.is_some() && owner != self.home
    }
}

/// What must be worked out again before the next frame.
#[derive(Debug, Default)]
pub struct Stale {
    /// Tiles whose place among the regions is not known.
    regions: Vec<TileKey>,
    /// Tiles whose owners changed.
    owners: Vec<TileKey>,
    /// Every tile that is not interior, and some that have since become so. In spatial order.
    border_tiles: BTreeMap<(SpaceId, u64), TileKey>,
    pruned: Tick,
}

impl Stale {
    fn note(&mut self, tile: &Tile<TileOwners>) {
        if !tile.data.is_interior() {
            let key = tile.key;
            self.border_tiles.insert((key.space, key.z_order()), key);
        }
    }
}

impl Entities {
    /// Enters an entity in its tile, or among the globals.
    pub(super) fn list(&mut self, slot: Slot) {
        if let Some(spot) = self.table.row(slot).spot() {
            self.motion.mark_discontinuity(spot, self.stamp());
        }
        self.enter_tile(slot);
    }

    fn enter_tile(&mut self, slot: Slot) {
        let row = self.table.row(slot);
        let Some(spot) = row.spot() else {
            self.globals.insert(slot);
            return;
        };
        self.occupancy.count(row.class, spot, true);
        let tile = self.tiles.insert(slot, spot);
        if tile.rows.len() == 1 {
            self.stale_tiles.regions.push(tile.key);
        }
        if tile.data.count(row.owner(), true) {
            self.stale_tiles.owners.push(tile.key);
        }
        self.stale_tiles.note(tile);
    }

    pub(super) fn unlist(&mut self, slot: Slot) {
        let row = self.table.row(slot);
        match row.spot() {
            Some(spot) => {
                self.occupancy.count(row.class, spot, false);
                self.count_owner(spot, row.owner(), false);
                self.tiles.remove(slot, spot);
            }
            None => drop(self.globals.remove(&slot)),
        }
    }

    fn count_owner(&mut self, spot: Spot, owner: Option<NodeId>, came: bool) {
        let key = self.tiles.key(spot);
        let tile = self.tiles.get_mut(key).expect("the entity is listed");
        if tile.data.count(owner, came) {
            self.stale_tiles.owners.push(key);
        }
        self.stale_tiles.note(tile);
    }

    pub(super) fn set_owner(&mut self, slot: Slot, owner: Option<NodeId>) {
        let row = self.table.row_mut(slot);
        let (before, spot) = (row.owner(), row.spot());
        let counted = usize::from(row.class != crate::model::ClassId::WORLD);
        row.set_owner(owner);
        if let Some(spot) = spot {
            self.count_owner(spot, owner, true);
            self.count_owner(spot, before, false);
        }
        if let Some(node) = before {
            self.nodes[usize::from(node.0)].entities -= counted;
        }
        if let Some(node) = owner {
            self.nodes[usize::from(node.0)].entities += counted;
        }
    }

    /// Returns the step's length, or 0 if it is marked as a discontinuity.
    #[inline(always)]
    #[must_use]
    pub(super) fn step(&mut self, slot: Slot, step: Point) -> u32 {
        let (stamp, length) = (self.stamp(), step.longest());
        let row = self.table.row_at_mut(self.table.row_index(slot));
        let from = row.point;
        row.move_to(from.wrapping_add(step), stamp);
        if !self.tiles.same_tile(from, row.point) {
            self.cross(slot, from);
        }
        if length <= self.motion.longest_step() {
            return length;
        } else if let Some(spot) = self.table.row(slot).spot() {
            self.motion.mark_discontinuity(spot, stamp);
        }
        0
    }

    /// Takes an entity that has moved out of the tile of `from`, and enters it in its new one.
    #[inline(never)]
    pub(super) fn cross(&mut self, slot: Slot, from: Point) {
        let row = self.table.row(slot);
        let before = row.spot().map(|spot| Spot {
            point: from,
            ..spot
        });
        let before = before.expect("a global does not move");
        self.occupancy.count(row.class, before, false);
        self.count_owner(before, row.owner(), false);
        self.tiles.remove(slot, before);
        self.enter_tile(slot);
        self.table.sweep.note_crossing();
    }

    /// Asks for the rows and the tiles that [`Self::cross`] will read.
    pub(super) fn prefetch_crossings(&self, crossings: &[(Slot, Point)]) {
        self.table.prefetch_rows(crossings.iter().map(|it| it.0));
        for &(slot, point) in crossings {
            let ends = self.table.row(slot).spot().into_iter();
            let ends = ends.flat_map(|spot| [spot, Spot { point, ..spot }]);
            let tiles = ends.filter_map(|spot| self.tiles.get(self.tiles.key(spot)));
            tiles.for_each(prefetch);
        }
    }

    /// The cell with these bounds has another node.
    pub(in crate::world) fn region_changed(&mut self, space: SpaceId, bounds: Rect) {
        let around = bounds.grown(self.tiles.side());
        let tiles = self.tiles.overlapping(space, around);
        self.stale_tiles.regions.extend(tiles.map(|tile| tile.key));
    }

    /// Brings the tiles' homes and watchers up to date, and once a frame their order.
    pub(in crate::world) fn refresh_tiles<'a>(
        &mut self,
        tree_of: impl Fn(SpaceId) -> Option<&'a Quadtree>,
    ) {
        self.table.follow(&mut self.tiles, self.published);
        let regions = std::mem::take(&mut self.stale_tiles.regions);
        let owners = std::mem::take(&mut self.stale_tiles.owners);
        let mut stale: Vec<_> = owners.into_iter().flat_map(TileKey::block).collect();
        for key in distinct(regions) {
            self.locate_tile(key, tree_of(key.space));
            stale.push(key);
        }
        for key in distinct(stale) {
            let Some(tile) = self.tiles.get(key) else {
                continue;
            };
            let mut watchers = tile.data.neighbours.clone();
            for around in key.block().filter_map(|key| self.tiles.get(key)) {
                for node in around.data.owners.iter().filter_map(|own| own.0) {
                    add(&mut watchers, node);
                }
            }
            if let Some(tile) = self.tiles.get_mut(key) {
                tile.data.watchers = watchers;
                self.stale_tiles.note(tile);
            }
        }
        if self.published.since(self.stale_tiles.pruned) >= PRUNING_FRAMES {
            self.prune_border_tiles();
        }
    }

    fn prune_border_tiles(&mut self) {
        self.stale_tiles.pruned = self.published;
        let is_border = |key: TileKey| {
            self.tiles
                .get(key)
                .is_some_and(|tile| !tile.data.is_interior())
        };
        self.stale_tiles
            .border_tiles
            .retain(|_, key| is_border(*key));
    }

    /// Every tile that is unsettled, or is sent to another node as ghosts. Some may be gone.
    pub fn border_tiles(&self) -> Vec<TileKey> {
        self.stale_tiles.border_tiles.values().copied().collect()
    }

    fn locate_tile(&mut self, key: TileKey, tree: Option<&Quadtree>) {
        let bounds = self.tiles.bounds(key);
        let (mut home, mut neighbours) = (None, Nodes::new());
        let visit = |cell: &Cell| {
            if let Some(node) = cell.node {
                add(&mut neighbours, node);
            }
            if cell.bounds.overlaps(bounds) {
                home = Some(
                    cell.node
                        .filter(|_| home.is_none_or(|home| home == cell.node)),
                );
            }
        };
        if let Some(tree) = tree {
            tree.visit(bounds.grown(self.tiles.side()), visit);
        }
        if let Some(tile) = self.tiles.get_mut(key) {
            (tile.data.home, tile.data.neighbours) = (home.flatten(), neighbours);
        }
    }
}

fn add(nodes: &mut Nodes, node: NodeId) {
    if !nodes.contains(&node) {
        nodes.push(node);
    }
}

fn distinct(mut keys: Vec<TileKey>) -> Vec<TileKey> {
    keys.sort_unstable_by_key(|key| (key.space, key.y, key.x));
    keys.dedup();
    keys
}
