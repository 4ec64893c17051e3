//! Counts the load in each cell, then splits the heavy cells and merges the light ones.
//!
//! Siblings merge at half the load that splits their parent, so a load that hovers at either
//! threshold changes nothing.

use super::shares::{HANDFUL, Seats, handful};
use super::{Reason, Round, Sample, Settings};
use crate::model::{NodeId, Point, Rect};
use crate::quadtree::{Atlas, CellId, Quadtree};

/// A cell splits above a node's share divided by the grain: `GRAINS` over the number of nodes,
/// within `GRAIN`. A large fleet so gets coarser cells, which bounds the work of a round.
const GRAINS: f64 = 2048.0;
const GRAIN: [f64; 2] = [8.0, 64.0];
/// Siblings merge even at the cost of handoffs when they have this much of a cell's load.
const NEARLY_EMPTY: f64 = 0.125;
/// Keeps a load that is exactly at a threshold on one side of it, in whatever order it is summed.
const ROUNDING: f64 = 1.000_001;

/// Samples are first located and then summed, this many at a time. In one loop, each sum would
/// hold up the next sample's look-ups.
pub const BLOCK: usize = 256;

/// Where the samples are.
pub struct Census {
    /// Each sample's cell. Those that have since merged are listed in `merged`.
    pub homes: Vec<CellId>,
    /// Cells that merged away, each with a point that was in it.
    pub merged: Vec<(CellId, Point)>,
    /// The load that each seat owns now.
    pub owned: Vec<f64>,
    pub load: f64,
    /// Nothing heavier is kept in one cell, if it can split.
    pub cell_load: f64,
}

impl Sample {
    /// Its load, with what is negative or no number taken as none.
    #[inline]
    pub(super) fn weight(&self) -> f32 {
        if self.load > 0.0 {
            self.load.min(1e15)
        } else {
            0.0
        }
    }
}

impl Census {
    /// Records each cell's entities and load in the tree.
    pub fn take(tree: &mut Quadtree, samples: &[Sample], seats: &Seats) -> Self {
        let mut tallies = vec![(0, 0.0); tree.id_limit()];
        let mut owned = vec![0.0; seats.members.len()];
        let atlas = Atlas::new(tree, samples.len());
        let mut homes = Vec::with_capacity(samples.len());
        for block in samples.chunks(BLOCK) {
            let start = homes.len();
            homes.extend(block.iter().map(|sample| atlas.locate(sample.point)));
            for (sample, home) in block.iter().zip(&homes[start..]) {
                let (tally, weight) = (&mut tallies[home.index()], f64::from(sample.weight()));
                *tally = (tally.0 + 1, tally.1 + weight);
                if let Some(owned) = owned.get_mut(seats.seat(sample.owner)) {
                    *owned += weight;
                }
            }
        }
        for id in cell_ids(tree) {
            let (entities, load) = tallies[id.index()];
            tree.record(id, entities, load as f32, false);
        }
        Self {
            homes,
            merged: Vec::new(),
            owned,
            load: tallies.iter().map(|tally| tally.1).sum(),
            cell_load: 0.0,
        }
    }

    /// The load of an average entity.
    pub fn unit(&self) -> f64 {
        let mean = self.load / self.homes.len() as f64;
        if mean > 0.0 { mean } else { 1.0 }
    }

    pub fn reshape(
        &mut self,
        tree: &mut Quadtree,
        samples: &[Sample],
        seats: &Seats,
        settings: &Settings,
        round: &mut Round,
    ) {
        let nodes = seats.active.iter().filter(|&&it| it).count().max(1) as f64;
        let share = self.homes.len() as f64 / nodes;
        let grain = (GRAINS / nodes).clamp(GRAIN[0], GRAIN[1]);
        // With a handful for each node, fine cells would only split and merge as they walk.
        let coarse = handful(self.unit(), settings) + 2.0 - share;
        let entities = (share / grain).max(2.0).max(coarse);
        self.cell_load = entities * self.unit();
        let mut shaper = Shaper {
            depth_limit: settings.depth_limit(tree.bounds()),
            ghost_radius: settings.ghost_radius,
            samples,
            seats,
            census: self,
            tree,
            round,
        };
        shaper.split_all();
        shaper.merge_under(CellId::ROOT);
        self.mark_overloads(tree, seats, settings, round);
    }

    /// A cell that cannot split is overloaded if it alone is too much for the largest node.
    fn mark_overloads(
        &self,
        tree: &mut Quadtree,
        seats: &Seats,
        settings: &Settings,
        round: &mut Round,
    ) {
        let active = seats.members.iter().zip(&seats.active).filter(|it| *it.1);
        let capacities = active.map(|(member, _)| member.capacity);
        let (sum, largest) = capacities.fold((0.0, 0.0), |(sum, max), it| (sum + it, it.max(max)));
        let share = self.load * (largest / sum).min(0.5) * (1.0 + settings.tolerance);
        for id in cell_ids(tree) {
            let cell = tree.cell(id);
            let load = f64::from(cell.load);
            let crowded = f64::from(cell.entities) > HANDFUL && load > share;
            let too_much = crowded || load > settings.node_load * largest;
            if too_much && largest > 0.0 && load > self.cell_load * ROUNDING {
                tree.record(id, cell.entities, cell.load, true);
                round.overloaded_cells += 1;
            }
        }
    }
}

fn cell_ids(tree: &Quadtree) -> Vec<CellId> {
    tree.cells().map(|cell| cell.id).collect()
}

struct Shaper<'a> {
    tree: &'a mut Quadtree,
    samples: &'a [Sample],
    seats: &'a Seats,
    census: &'a mut Census,
    round: &'a mut Round,
    depth_limit: u8,
    ghost_radius: i32,
}

impl Shaper<'_> {
    /// Whether a cell is cut by an area's edge, and too coarse to follow it.
    fn blurs_an_area(&self, cell: Rect) -> bool {
        let side = |rect: Rect, axis: usize| rect.max[axis].abs_diff(rect.min[axis]);
        self.seats.areas.iter().any(|&area| {
            let coarse = |axis| {
                let width = side(area, axis);
                let fine = self.ghost_radius.unsigned_abs().min(width / 8);
                side(cell, axis) > fine.max(width / 64)
            };
            area.overlaps(cell) && area.intersection(cell) != cell && (coarse(0) || coarse(1))
        })
    }

    fn should_split(&self, id: CellId) -> bool {
        let cell = self.tree.cell(id);
        let heavy = cell.entities > 1 && f64::from(cell.load) > self.census.cell_load * ROUNDING;
        cell.depth < self.depth_limit && (heavy || self.blurs_an_area(cell.bounds))
    }

    /// One level at a time, so that the limit on cells stops all crowds at the same depth.
    fn split_all(&mut self) {
        let mut fresh = cell_ids(self.tree);
        let mut affected: Option<Vec<u32>> = None;
        loop {
            let mut split = vec![false; self.tree.id_limit()];
            for id in std::mem::take(&mut fresh) {
                if let Some(children) = self.should_split(id).then(|| self.tree.split(id)).flatten()
                {
                    split[id.index()] = true;
                    fresh.extend(children);
                    self.round.splits += 1;
                }
            }
            if fresh.is_empty() {
                return;
            }
            let homes = &mut self.census.homes;
            let inside = |&sample: &u32| split[homes[sample as usize].index()];
            let moved: Vec<u32> = match affected {
                None => (0..homes.len() as u32).filter(inside).collect(),
                Some(earlier) => earlier.into_iter().filter(inside).collect(),
            };
            let mut tallies = vec![(0, 0.0); self.tree.id_limit()];
            for &index in &moved {
                let (home, sample) = (&mut homes[index as usize], &self.samples[index as usize]);
                *home = self.tree.descend(*home, sample.point);
                let tally = &mut tallies[home.index()];
                *tally = (tally.0 + 1, tally.1 + f64::from(sample.weight()));
            }
            for &id in &fresh {
                let (entities, load) = tallies[id.index()];
                self.tree.record(id, entities, load as f32, false);
            }
            affected = Some(moved);
        }
    }

    /// Returns whether `id` is a cell afterwards.
    fn merge_under(&mut self, id: CellId) -> bool {
        let Some(children) = self.tree.children(id) else {
            return true;
        };
        if children.map(|child| self.merge_under(child)) != [true; 4] {
            return false;
        }
        let Some(heir) = self.heir(id, children) else {
            return false;
        };
        for child in children {
            let [x, y] = self.tree.cell(child).bounds.min;
            self.census.merged.push((child, Point::new(x, y, 0)));
            self.round.reassign(self.tree, child, heir, Reason::Merge);
        }
        self.round.merges += 1;
        self.tree.merge(id, heir)
    }

    /// The node that siblings would have as one cell, or `None` if they should stay apart.
    fn heir(&self, parent: CellId, children: [CellId; 4]) -> Option<Option<NodeId>> {
        let cells = children.map(|child| self.tree.cell(child));
        let load: f64 = cells.iter().map(|cell| f64::from(cell.load)).sum();
        let fill = load / self.census.cell_load;
        let too_deep = cells[0].depth > self.depth_limit;
        if !too_deep && (fill > 0.5 * ROUNDING || self.blurs_an_area(self.tree.cell(parent).bounds))
        {
            return None;
        }
        if cells.iter().all(|cell| cell.node == cells[0].node) {
            return Some(cells[0].node);
        }
        let claim = |node: Option<NodeId>| {
            let own = cells.iter().filter(|cell| cell.node == node);
            own.fold((0, 0), |sum, cell| (sum.0 + cell.entities, sum.1 + 1))
        };
        let heir = cells
            .map(|cell| cell.node)
            .into_iter()
            .max_by_key(|&node| claim(node))?;
        let entities: u32 = cells.iter().map(|cell| cell.entities).sum();
        let undisputed = claim(heir).0 == entities;
        // A cell that must leave its node anyway does so first, and for the true reason.
        let usable = |node| self.seats.active.get(self.seats.seat(node)) == Some(&true);
        let deserted = self.samples.len() as f64 <= HANDFUL / 2.0;
        let nearly_empty = undisputed || deserted || fill <= NEARLY_EMPTY || too_deep;
        (nearly_empty && cells.iter().all(|cell| usable(cell.node))).then_some(heir)
    }
}
