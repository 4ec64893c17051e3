//! An assignment of cells on trial, and its score.
//!
//! The score forecasts the handoff rule: an entity within the margin of its owner's cells stays
//! with that owner. So loads here are what nodes will really own.

use super::fleet::{NO_NODE, NodeIndex};
use super::round::Reason;
use super::shares::Share;
use super::summary::WorldSummary;

/// Differences in score below this are rounding.
pub const EPSILON: f64 = 1e-3;
/// An entity that is in another node's cell, within the margin, is this much of a handoff.
const WITHIN_MARGIN: f64 = 0.6;
/// What each entity over or under a node's share costs, at the edge of the tolerance. It is less
/// than a handoff, so it steers moves and causes none by itself.
const UNEVEN: f64 = 0.8;

#[derive(Clone, Copy, Debug, Default)]
pub struct Score {
    /// Handoffs, borders and uneven load, all in handoffs.
    pub cost: f64,
    /// How far loads are beyond tolerance.
    pub imbalance: f64,
}

/// A state to compare with, or to go back to.
#[derive(Clone, Copy)]
pub struct Savepoint {
    steps: usize,
    score: Score,
}

/// Where a bucket would end up.
#[derive(Clone, Copy)]
struct Forecast {
    /// How many of its owner's cells are within the handoff margin of it.
    owner_cells: u32,
    node: NodeIndex,
    cost: f64,
}

pub struct Layout<'a> {
    pub summary: &'a WorldSummary,
    pub shares: &'a [Share],
    /// The node of each cell.
    pub nodes: Vec<NodeIndex>,
    /// The load of each node.
    pub loads: Vec<f64>,
    /// Roughly the steps of work so far, by which each search stops in time.
    pub effort: usize,
    score: Score,
    forecasts: Vec<Forecast>,
    /// Each cell assigned since the last `accept`, and the node that it had.
    undo_log: Vec<(usize, NodeIndex)>,
    reasons: Vec<Option<Reason>>,
    /// How many more owned entities each node may give or take in this round.
    allowance: Vec<f64>,
}

impl<'a> Layout<'a> {
    pub fn new(summary: &'a WorldSummary, shares: &'a [Share], pace: u32) -> Self {
        let mut layout = Self {
            summary,
            shares,
            nodes: summary.cells.iter().map(|cell| cell.node).collect(),
            loads: vec![0.0; shares.len()],
            effort: 0,
            score: Score::default(),
            forecasts: Vec::with_capacity(summary.buckets.len()),
            undo_log: Vec::new(),
            reasons: vec![None; summary.cells.len()],
            allowance: vec![f64::from(pace.max(1)); shares.len()],
        };
        for (index, bucket) in summary.buckets.iter().enumerate() {
            let is_owners = |cell: &&u32| layout.nodes[**cell as usize] == bucket.owner;
            let owner_cells = summary
                .cells_near
                .of(index)
                .iter()
                .filter(is_owners)
                .count();
            let forecast = layout.forecast(index, owner_cells as u32);
            layout.forecasts.push(forecast);
            if let Some(load) = layout.loads.get_mut(forecast.node) {
                *load += bucket.load;
            }
        }
        layout
    }

    fn forecast(&self, bucket: usize, owner_cells: u32) -> Forecast {
        let bucket = &self.summary.buckets[bucket];
        let host = self.nodes[bucket.cell];
        let (node, handoffs) = match owner_cells {
            _ if bucket.owner == NO_NODE || bucket.owner == host => (host, 0.0),
            0 => (host, 1.0),
            _ => (bucket.owner, WITHIN_MARGIN),
        };
        let cost = handoffs * bucket.entities;
        Forecast {
            owner_cells,
            node,
            cost,
        }
    }

    /// How far a node's load is above its most (positive) or below its least (negative).
    pub fn excess(&self, node: NodeIndex) -> f64 {
        let (share, load) = (&self.shares[node], self.loads[node]);
        match share.zone {
            Some(_) => (load - share.most).max(0.0) - (share.least - load).max(0.0),
            None => 0.0,
        }
    }

    /// What a node's load adds to the score.
    fn load_penalty(&self, node: NodeIndex) -> Score {
        let share = &self.shares[node];
        let slack = (share.most - share.fair).max(1.0);
        let (off, excess) = (
            (self.loads[node] - share.fair).abs(),
            self.excess(node).abs(),
        );
        let within = off.min(slack);
        Score {
            cost: UNEVEN * (within * within / (2.0 * slack) + off - within),
            imbalance: excess + excess * excess / (2.0 * slack),
        }
    }

    fn add_load(&mut self, node: NodeIndex, load: f64) {
        if node != NO_NODE {
            let before = self.load_penalty(node);
            self.loads[node] += load;
            let after = self.load_penalty(node);
            self.score.cost += after.cost - before.cost;
            self.score.imbalance += after.imbalance - before.imbalance;
        }
    }

    /// Gives a cell to a node, until `undo`.
    pub fn assign(&mut self, cell: usize, to: NodeIndex) {
        self.undo_log.push((cell, self.nodes[cell]));
        self.score.cost -= self.border_saved(cell, to);
        self.place(cell, to);
    }

    fn place(&mut self, cell: usize, to: NodeIndex) {
        let summary = self.summary;
        let from = std::mem::replace(&mut self.nodes[cell], to);
        let buckets = summary.buckets_near.of(cell);
        self.effort += 4 + 2 * buckets.len();
        for &index in buckets {
            let (bucket, before) = (
                &summary.buckets[index as usize],
                self.forecasts[index as usize],
            );
            let owner_cells = before.owner_cells + u32::from(bucket.owner == to);
            let after = self.forecast(
                index as usize,
                owner_cells - u32::from(bucket.owner == from),
            );
            self.forecasts[index as usize] = after;
            self.score.cost += after.cost - before.cost;
            if after.node != before.node {
                self.add_load(before.node, -bucket.load);
                self.add_load(after.node, bucket.load);
            }
        }
    }

    /// The border that giving a cell to `to` would save.
    fn border_saved(&mut self, cell: usize, to: NodeIndex) -> f64 {
        let (neighbours, from) = (self.summary.neighbours.of(cell), self.nodes[cell]);
        self.effort += neighbours.len();
        let side = |node: NodeIndex| f32::from(node == to) - f32::from(node == from);
        let saved = neighbours
            .iter()
            .map(|it| it.cost * side(self.nodes[it.cell as usize]));
        f64::from(saved.sum::<f32>())
    }

    /// A quick guess at what giving a cell to `to` would save, for each entity in it.
    pub fn estimated_gain(&mut self, cell: usize, to: NodeIndex) -> f64 {
        let (stats, from) = (&self.summary.cells[cell], self.nodes[cell]);
        let buckets = &self.summary.buckets[stats.buckets.clone()];
        self.effort += buckets.len();
        let side = |node: NodeIndex| f64::from(node == to) - f64::from(node == from);
        let kept: f64 = buckets.iter().map(|it| it.entities * side(it.owner)).sum();
        (self.border_saved(cell, to) + kept) / stats.entities.max(1.0)
    }

    /// The nodes other than its own that a cell is a neighbour of, or that own an entity in it, and
    /// that may take it.
    pub fn candidate_nodes(&mut self, cell: usize) -> smallvec::SmallVec<[NodeIndex; 8]> {
        let (summary, mut found) = (self.summary, smallvec::SmallVec::new());
        let adjacent = summary
            .neighbours
            .of(cell)
            .iter()
            .map(|it| self.nodes[it.cell as usize]);
        let owners = summary.buckets[summary.cells[cell].buckets.clone()].iter();
        for node in adjacent.chain(owners.map(|bucket| bucket.owner)) {
            self.effort += 1;
            if node != self.nodes[cell] && !found.contains(&node) && self.may_move(cell, node) {
                found.push(node);
            }
        }
        found
    }

    /// Whether both nodes are active in the cell's zone, and have not used up their pace.
    pub fn may_move(&self, cell: usize, to: NodeIndex) -> bool {
        let zone = Some(self.summary.cells[cell].zone);
        let free = |node: NodeIndex| {
            self.shares
                .get(node)
                .is_some_and(|share| share.zone == zone)
                && self.allowance[node] > 0.0
        };
        self.nodes[cell] != to && free(self.nodes[cell]) && free(to)
    }

    pub fn allowance(&self, node: NodeIndex) -> f64 {
        self.allowance[node]
    }

    pub fn savepoint(&self) -> Savepoint {
        let (steps, score) = (self.undo_log.len(), self.score);
        Savepoint { steps, score }
    }

    /// How the score has changed.
    pub fn since(&self, savepoint: Savepoint) -> Score {
        Score {
            cost: self.score.cost - savepoint.score.cost,
            imbalance: self.score.imbalance - savepoint.score.imbalance,
        }
    }

    /// The cells assigned since `savepoint`, each with its node now.
    pub fn assigned_since(&self, savepoint: Savepoint) -> Vec<(usize, NodeIndex)> {
        let steps = self.undo_log[savepoint.steps..].iter();
        steps.map(|&(cell, _)| (cell, self.nodes[cell])).collect()
    }

    pub fn undo(&mut self, savepoint: Savepoint) {
        while self.undo_log.len() > savepoint.steps {
            if let Some((cell, node)) = self.undo_log.pop() {
                self.place(cell, node);
            }
        }
        self.score = savepoint.score;
    }

    /// Makes the assignments so far final.
    pub fn accept(&mut self, reason: Reason) {
        for (cell, from) in std::mem::take(&mut self.undo_log) {
            // A cell that had to move keeps the reason why.
            self.reasons[cell].get_or_insert(reason);
            for node in [from, self.nodes[cell]] {
                if let Some(allowance) = self.allowance.get_mut(node).filter(|_| from != NO_NODE) {
                    *allowance -= self.summary.cells[cell].owned;
                }
            }
        }
    }

    /// Each cell that was reassigned, with its node now and the reason.
    pub fn changes(&self) -> impl Iterator<Item = (usize, NodeIndex, Reason)> {
        let reasons = self.reasons.iter().enumerate();
        reasons.filter_map(|(cell, reason)| Some((cell, self.nodes[cell], (*reason)?)))
    }
}
