//! The daemon's quadtree, balancer and handoff rule, run over a trace.
//!
//! A row's node depends on the world's bounds and on what has happened up to its time, never on
//! later movement. A mover is present from its first row to its last, where it last reported.

mod figures;
mod film;
mod output;
mod stage;

use crate::balancer::{Balancer, Member, Sample};
use crate::bots::trace::{Row, Trace};
use crate::handoff::rule;
use crate::model::NodeId;
use crate::quadtree::Quadtree;

pub use figures::Summary;
pub use output::{assignments, page};
pub use stage::Stage;

use figures::Figures;
use film::Film;

/// The most nodes that a plan may have.
pub const MAX_NODES: u16 = 4096;

pub struct Plan {
    /// For each row of the trace.
    pub nodes: Vec<u16>,
    pub summary: Summary,
    film: Film,
}

pub struct Planner<'a> {
    trace: &'a Trace,
    stage: &'a Stage,
    tree: Quadtree,
    balancer: Balancer,
    fleet: Vec<Member>,
    present: Present,
    /// For each mover, the index of its last row.
    last_rows: Vec<usize>,
    rows_since_round: usize,
    nodes: Vec<u16>,
    figures: Figures,
    film: Film,
}

/// The movers that are in the world.
struct Present {
    samples: Vec<Sample>,
    /// Each sample's latest row.
    rows: Vec<Row>,
    /// For each mover of the trace, its place in those two.
    places: Vec<Option<usize>>,
}

impl<'a> Planner<'a> {
    pub fn new(trace: &'a Trace, stage: &'a Stage) -> Self {
        let mut last_rows = vec![0; trace.movers.len()];
        for (index, row) in trace.rows.iter().enumerate() {
            last_rows[row.mover as usize] = index;
        }
        let member = |id| Member::new(NodeId(id), 1.0);
        Self {
            trace,
            stage,
            tree: Quadtree::new(stage.bounds),
            balancer: Balancer::default(),
            fleet: (0..stage.nodes).map(member).collect(),
            present: Present {
                samples: Vec::new(),
                rows: Vec::new(),
                places: vec![None; trace.movers.len()],
            },
            last_rows,
            rows_since_round: 0,
            nodes: Vec::with_capacity(trace.rows.len()),
            figures: Figures::default(),
            film: Film::new(trace.seconds()),
        }
    }

    /// Plays the rows of the next time. Returns how many rows are done, or `None` at the end.
    pub fn step(&mut self) -> Option<usize> {
        let done = self.nodes.len();
        let rows = self.trace.rows[done..].chunk_by(|a, b| a.t == b.t).next()?;
        for row in rows {
            self.present.report(*row, self.stage);
        }
        // Where movers report at their own times, a sample is as many rows as half of them.
        self.rows_since_round += rows.len();
        if 2 * self.rows_since_round >= self.present.samples.len() {
            self.rows_since_round = 0;
            self.round(rows[0].t);
        }
        for (index, row) in (done..).zip(rows) {
            let place = self.present.places[row.mover as usize]?;
            self.hand_off(place);
            self.nodes.push(self.present.samples[place].owner?.0);
            if self.last_rows[row.mover as usize] == index {
                self.present.remove(place);
            }
        }
        Some(self.nodes.len())
    }

    fn round(&mut self, t: f64) {
        let (samples, settings) = (&self.present.samples, &self.stage.settings);
        let round = (self.balancer).round(&mut self.tree, samples, &self.fleet, settings);
        let mut loads = vec![0; self.fleet.len()];
        for place in 0..samples.len() {
            self.hand_off(place);
            if let Some(node) = self.present.samples[place].owner {
                loads[usize::from(node.0)] += 1;
            }
        }
        let (figures, present) = (&mut self.figures, &self.present);
        figures.note_round(&round, &self.tree, &loads, present, self.stage.radius);
        self.film
            .shoot(t, &self.tree, present, loads, figures.handoffs);
    }

    fn hand_off(&mut self, place: usize) {
        let sample = &mut self.present.samples[place];
        let margin = self.stage.settings.handoff_margin;
        if let Some(node) = rule::destination(&self.tree, sample.point, sample.owner, margin) {
            self.figures.handoffs += u64::from(sample.owner.replace(node).is_some());
        }
    }

    /// Plays whatever is left.
    pub fn finish(mut self) -> Plan {
        while self.step().is_some() {}
        Plan {
            nodes: self.nodes,
            summary: self.figures.summary(self.trace, self.stage),
            film: self.film,
        }
    }
}

impl Present {
    fn report(&mut self, row: Row, stage: &Stage) {
        let point = stage.point(row.x, row.y);
        if let Some(place) = self.places[row.mover as usize] {
            (self.rows[place], self.samples[place].point) = (row, point);
        } else {
            self.places[row.mover as usize] = Some(self.rows.len());
            self.rows.push(row);
            let (load, owner) = (stage.mover_load, None);
            self.samples.push(Sample { point, load, owner });
        }
    }

    fn remove(&mut self, place: usize) {
        self.samples.swap_remove(place);
        self.places[self.rows.swap_remove(place).mover as usize] = None;
        if let Some(moved) = self.rows.get(place) {
            self.places[moved.mover as usize] = Some(place);
        }
    }
}
