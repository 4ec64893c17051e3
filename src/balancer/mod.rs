//! Which node gets which cell.
//!
//! After a round, every cell that some node may take has a node that may take it. Beyond that,
//! a cell moves only to bring a node's load back within tolerance, or when the move saves more
//! in handoffs and border than it costs; so a still world comes to rest.
//!
//! A round measures and reshapes the tree, works out each node's share, and surveys the cells.
//! [`decide`] then turns those into moves, and changes nothing.

mod clumps;
mod deal;
mod instances;
mod layout;
mod links;
mod packing;
mod piece;
mod relief;
mod reshape;
mod settings;
mod shares;
mod slowness;
mod survey;
#[cfg(test)]
mod tests;
mod tidy;

use crate::model::{NodeId, Point, Rect};
use crate::quadtree::{CellId, Quadtree};

use layout::Layout;
use packing::Packing;
use reshape::Census;
use shares::{Seats, Share};
use slowness::Slowness;
use survey::Survey;

pub use instances::{Instance, choose_hosts};
pub use settings::{Policy, Settings};

/// One simulated entity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    pub point: Point,
    /// The weight of the entity or its class, plus the load of its player.
    pub load: f32,
    pub owner: Option<NodeId>,
}

/// A live node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Member {
    pub id: NodeId,
    /// A node of capacity 0 gets no cells.
    pub capacity: f64,
    /// What it carries outside this tree: globals, and other spaces.
    pub other_load: f64,
    /// Its usual time at work, as a share of a tick.
    pub tick_cost: Option<f64>,
    /// If set, it gets cells inside this alone, and nodes with no area get none of them.
    pub area: Option<Rect>,
}

impl Member {
    /// A node with no other load, measured time or area.
    pub fn new(id: NodeId, capacity: f64) -> Self {
        Self {
            id,
            capacity,
            other_load: 0.0,
            tick_cost: None,
            area: None,
        }
    }
}

/// A cell that changed node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Move {
    pub bounds: Rect,
    pub from: Option<NodeId>,
    pub to: Option<NodeId>,
    pub load: f32,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// It had no node.
    Unassigned,
    /// Its node is dead.
    Recovery,
    /// Its node has no capacity.
    Drain,
    /// It belongs to an area that is not its node's.
    Area,
    /// Its node is being emptied, as fewer will do.
    Pack,
    /// Its node had too much load.
    Overload,
    /// Its new node had too little load.
    Underload,
    /// The move saves handoffs, or takes a border out of a crowd.
    Border,
    /// It was nearly empty, and merged with its siblings.
    Merge,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unassigned => "unassigned",
            Self::Recovery => "recovery",
            Self::Drain => "drain",
            Self::Area => "area",
            Self::Pack => "pack",
            Self::Overload => "overload",
            Self::Underload => "underload",
            Self::Border => "border",
            Self::Merge => "merge",
        }
    }
}

/// What a round did and found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Round {
    pub splits: u32,
    pub merges: u32,
    pub moves: Vec<Move>,
    /// How many nodes the load calls for, by [`Settings::node_load`]. At least 1.
    pub wanted_nodes: usize,
    pub overloaded_cells: usize,
}

/// What the policy remembers of one tree between rounds.
#[derive(Clone, Debug, Default)]
pub struct Balancer {
    slowness: Slowness,
    packing: Packing,
    /// Where tidying goes on, if the last round ran out of effort.
    cursor: usize,
}

impl Balancer {
    /// Measures `samples`, splits and merges cells, and assigns them to the nodes of `fleet`.
    /// It is fastest when samples that are near each other come together.
    pub fn round(
        &mut self,
        tree: &mut Quadtree,
        samples: &[Sample],
        fleet: &[Member],
        settings: &Settings,
    ) -> Round {
        let mut round = Round::default();
        let mut seats = Seats::new(fleet);
        let mut census = Census::take(tree, samples, &seats);
        self.slowness.discount(&mut seats, &census.owned);
        round.wanted_nodes = self.packing.choose(&mut seats, tree, &census, settings);
        census.reshape(tree, samples, &seats, settings, &mut round);

        let survey = Survey::new(tree, samples, &census, &seats, settings);
        let shares = seats.shares(&survey, settings);
        let decision = decide(&survey, &seats, &shares, settings, self.cursor);
        self.cursor = decision.cursor;
        for (id, to, reason) in decision.changes {
            round.reassign(tree, id, to, reason);
        }
        round
    }
}

impl Round {
    /// Makes a tree one cell, on `host`.
    pub fn keep_whole(
        tree: &mut Quadtree,
        samples: &[Sample],
        host: Option<NodeId>,
        fleet: &[Member],
    ) -> Self {
        let mut round = Self::default();
        let cells: Vec<_> = tree.cells().map(|cell| (cell.id, cell.node)).collect();
        for &(id, node) in &cells {
            let reason = match fleet.iter().find(|member| Some(member.id) == node) {
                None if node.is_none() => Reason::Unassigned,
                None => Reason::Recovery,
                Some(member) if member.capacity == 0.0 => Reason::Drain,
                Some(_) => Reason::Overload,
            };
            round.reassign(tree, id, host, reason);
        }
        if cells.len() > 1 {
            round.merges = cells.len() as u32 / 3;
            *tree = Quadtree::new(tree.bounds());
            tree.assign(CellId::ROOT, host);
        }
        let load = samples.iter().map(|sample| sample.load).sum();
        tree.record(CellId::ROOT, samples.len() as u32, load, false);
        round
    }

    fn reassign(&mut self, tree: &mut Quadtree, id: CellId, to: Option<NodeId>, reason: Reason) {
        let cell = tree.cell(id);
        if cell.node != to {
            self.moves.push(Move {
                bounds: cell.bounds,
                from: cell.node,
                to,
                load: cell.load,
                reason,
            });
            tree.assign(id, to);
        }
    }
}

struct Decision {
    changes: Vec<(CellId, Option<NodeId>, Reason)>,
    cursor: usize,
}

/// The policy.
fn decide(
    survey: &Survey,
    seats: &Seats,
    shares: &[Share],
    settings: &Settings,
    cursor: usize,
) -> Decision {
    let mut layout = Layout::new(survey, shares, settings.pace);
    deal::place_orphans(&mut layout, seats);
    relief::restore_balance(&mut layout);
    let cursor = tidy::improve_borders(&mut layout, cursor);
    let changes = layout
        .changes()
        .map(|(cell, seat, reason)| (survey.cells[cell].id, seats.node(seat), reason))
        .collect();
    Decision { changes, cursor }
}
