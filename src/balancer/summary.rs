//! The world boiled down to what the policy needs, in a size that follows the number of cells
//! and not of entities.
//!
//! Loads here are in units of an average entity's, so that they compare with handoffs.

use super::buckets::{self, Bucket};
use super::cell_stats::CellStats;
use super::fleet::{Fleet, NO_NODE};
use super::lists::Lists;
use super::neighbours::{self, Neighbour};
use super::reshape::LoadCounts;
use super::sample::Sample;
use super::settings::{NEGLIGIBLE_ENTITIES, Settings};
use crate::model::Rect;
use crate::quadtree::Quadtree;

pub struct WorldSummary {
    /// In the tree's order. The policy names a cell by its place here.
    pub cells: Vec<CellStats>,
    /// In the order of their cells.
    pub buckets: Vec<Bucket>,
    /// For each cell, the buckets that are in it or within the handoff margin of it.
    pub buckets_near: Lists<u32>,
    /// For each bucket, the cells that list it in `buckets_near`.
    pub cells_near: Lists<u32>,
    /// For each cell, what a border between it and each cell near it would cost.
    pub neighbours: Lists<Neighbour>,
    /// The load of an average entity.
    pub unit: f64,
}

impl WorldSummary {
    pub fn new(
        tree: &Quadtree,
        samples: &[Sample],
        counts: &LoadCounts,
        fleet: &Fleet,
        settings: &Settings,
    ) -> Self {
        let unit = counts.unit();
        let mut places = vec![0; tree.id_limit()];
        let mut cells = Vec::with_capacity(tree.cell_count());
        for (place, cell) in tree.cells().enumerate() {
            places[cell.id.index()] = place;
            cells.push(CellStats {
                id: cell.id,
                bounds: cell.bounds,
                node: fleet.index_of(cell.node),
                assigned: cell.node.is_some(),
                zone: fleet.zone_of_cell(cell.bounds),
                entities: f64::from(cell.entities),
                owned: 0.0,
                load: f64::from(cell.load) / unit,
                buckets: 0..0,
            });
        }
        for &(id, point) in &counts.merged {
            places[id.index()] = places[tree.locate(point).id.index()];
        }
        let margin = settings.handoff_margin.max(0);
        let sample_cells = counts
            .sample_cells
            .iter()
            .map(|cell_id| places[cell_id.index()]);
        let mut buckets = buckets::gather(&mut cells, samples, sample_cells, fleet, unit, margin);
        for bucket in buckets.iter().filter(|bucket| bucket.owner != NO_NODE) {
            cells[bucket.cell].owned += bucket.entities;
        }
        cap_overloads(tree, &mut cells, &mut buckets, fleet);

        let mut near_pairs = Vec::new();
        for (index, bucket) in buckets.iter().enumerate() {
            let reach = Rect::around(bucket.point, margin);
            if bucket.owner == NO_NODE || reach.intersection(cells[bucket.cell].bounds) == reach {
                near_pairs.push((bucket.cell as u32, index as u32));
            } else {
                tree.visit_within(bucket.point, margin, |cell| {
                    near_pairs.push((places[cell.id.index()] as u32, index as u32));
                });
            }
        }
        let by_cell = near_pairs
            .iter()
            .map(|&(cell, bucket)| (cell as usize, bucket));
        let by_bucket = near_pairs
            .iter()
            .map(|&(cell, bucket)| (bucket as usize, cell));
        Self {
            buckets_near: Lists::new(cells.len(), by_cell),
            cells_near: Lists::new(buckets.len(), by_bucket),
            neighbours: neighbours::find(tree, &places, &cells, &buckets, settings),
            cells,
            buckets,
            unit,
        }
    }
}

/// Counts an overloaded cell as one node's worth of load. Its node then keeps it and little
/// else, and the others share the rest without chasing a load that they cannot have.
fn cap_overloads(tree: &Quadtree, cells: &mut [CellStats], buckets: &mut [Bucket], fleet: &Fleet) {
    let overloaded = |cell: &CellStats| tree.cell(cell.id).overloaded;
    let overloads = cells.iter().filter(|cell| overloaded(cell)).count();
    let rest: f64 = cells
        .iter()
        .filter(|it| !overloaded(it))
        .map(|it| it.load)
        .sum();
    let nodes = fleet.active.iter().filter(|&&active| active).count();
    if nodes <= overloads {
        return;
    }
    let worth = (rest / (nodes - overloads) as f64).max(NEGLIGIBLE_ENTITIES);
    for cell in cells.iter_mut().filter(|cell| overloaded(cell)) {
        let scale = (worth / cell.load).min(1.0);
        cell.load *= scale;
        for bucket in &mut buckets[cell.buckets.clone()] {
            bucket.load *= scale;
        }
    }
}
