//! An assignment of cells on trial, and its score.
//!
//! The score forecasts the handoff rule: an entity within the margin of its owner's cells stays
//! with that owner. So loads here are what nodes will really own.

use super::Reason;
use super::shares::{NOBODY, Seat, Share};
use super::survey::Survey;

/// Differences in score below this are rounding.
pub const EPSILON: f64 = 1e-3;
/// An entity that is in another node's cell, within the margin, is this much of a handoff.
const STRAY: f64 = 0.6;
/// What each entity over or under a node's share costs, at the edge of the tolerance. It is less
/// than a handoff, so it steers moves and causes none by itself.
const UNEVEN: f64 = 0.8;

#[derive(Clone, Copy, Debug, Default)]
pub struct Score {
    /// Handoffs, borders and uneven load, all in handoffs.
    pub cost: f64,
    /// How far loads are beyond tolerance.
    pub strain: f64,
}

/// A state to compare with, or to go back to.
#[derive(Clone, Copy)]
pub struct Mark {
    steps: usize,
    score: Score,
}

/// Where a clump would end up.
#[derive(Clone, Copy)]
struct Fate {
    /// How many of its owner's cells hold it.
    holders: u32,
    seat: Seat,
    cost: f64,
}

pub struct Layout<'a> {
    pub survey: &'a Survey,
    pub shares: &'a [Share],
    /// For each cell.
    pub seats: Vec<Seat>,
    /// For each seat.
    pub loads: Vec<f64>,
    /// Roughly the steps of work so far, by which each search stops in time.
    pub effort: usize,
    score: Score,
    fates: Vec<Fate>,
    /// Each cell shifted since the last `keep`, and the seat that it had.
    trail: Vec<(usize, Seat)>,
    reasons: Vec<Option<Reason>>,
    /// How many more entities each seat may give or take in this round.
    allowance: Vec<f64>,
}

impl<'a> Layout<'a> {
    pub fn new(survey: &'a Survey, shares: &'a [Share], pace: u32) -> Self {
        let mut layout = Self {
            survey,
            shares,
            seats: survey.cells.iter().map(|cell| cell.seat).collect(),
            loads: vec![0.0; shares.len()],
            effort: 0,
            score: Score::default(),
            fates: Vec::with_capacity(survey.clumps.len()),
            trail: Vec::new(),
            reasons: vec![None; survey.cells.len()],
            allowance: vec![f64::from(pace.max(1)); shares.len()],
        };
        for (index, clump) in survey.clumps.iter().enumerate() {
            let holds = |cell: &&u32| layout.seats[**cell as usize] == clump.owner;
            let holders = survey.holders.of(index).iter().filter(holds).count();
            let fate = layout.fate(index, holders as u32);
            layout.fates.push(fate);
            if let Some(load) = layout.loads.get_mut(fate.seat) {
                *load += clump.load;
            }
        }
        layout
    }

    fn fate(&self, clump: usize, holders: u32) -> Fate {
        let clump = &self.survey.clumps[clump];
        let host = self.seats[clump.cell];
        let (seat, handoffs) = match holders {
            _ if clump.owner == NOBODY || clump.owner == host => (host, 0.0),
            0 => (host, 1.0),
            _ => (clump.owner, STRAY),
        };
        let cost = handoffs * clump.entities;
        Fate {
            holders,
            seat,
            cost,
        }
    }

    /// How far a seat's load is above its most (positive) or below its least (negative).
    pub fn excess(&self, seat: Seat) -> f64 {
        let (share, load) = (&self.shares[seat], self.loads[seat]);
        match share.zone {
            Some(_) => (load - share.most).max(0.0) - (share.least - load).max(0.0),
            None => 0.0,
        }
    }

    /// What a seat's load adds to the score.
    fn burden(&self, seat: Seat) -> Score {
        let share = &self.shares[seat];
        let slack = (share.most - share.fair).max(1.0);
        let (off, excess) = (
            (self.loads[seat] - share.fair).abs(),
            self.excess(seat).abs(),
        );
        let within = off.min(slack);
        Score {
            cost: UNEVEN * (within * within / (2.0 * slack) + off - within),
            strain: excess + excess * excess / (2.0 * slack),
        }
    }

    fn add_load(&mut self, seat: Seat, load: f64) {
        if seat != NOBODY {
            let before = self.burden(seat);
            self.loads[seat] += load;
            let after = self.burden(seat);
            self.score.cost += after.cost - before.cost;
            self.score.strain += after.strain - before.strain;
        }
    }

    /// Gives a cell to a seat, until `undo`.
    pub fn shift(&mut self, cell: usize, to: Seat) {
        self.trail.push((cell, self.seats[cell]));
        self.score.cost -= self.pull(cell, to);
        self.place(cell, to);
    }

    fn place(&mut self, cell: usize, to: Seat) {
        let survey = self.survey;
        let from = std::mem::replace(&mut self.seats[cell], to);
        let holds = survey.holds.of(cell);
        self.effort += 4 + 2 * holds.len();
        for &index in holds {
            let (clump, before) = (&survey.clumps[index as usize], self.fates[index as usize]);
            let holders = before.holders + u32::from(clump.owner == to);
            let after = self.fate(index as usize, holders - u32::from(clump.owner == from));
            self.fates[index as usize] = after;
            self.score.cost += after.cost - before.cost;
            if after.seat != before.seat {
                self.add_load(before.seat, -clump.load);
                self.add_load(after.seat, clump.load);
            }
        }
    }

    /// The border that giving a cell to `to` would save.
    fn pull(&mut self, cell: usize, to: Seat) -> f64 {
        let (links, from) = (self.survey.links.of(cell), self.seats[cell]);
        self.effort += links.len();
        let side = |seat: Seat| f32::from(seat == to) - f32::from(seat == from);
        let saved = links
            .iter()
            .map(|it| it.cost * side(self.seats[it.cell as usize]));
        f64::from(saved.sum::<f32>())
    }

    /// A quick guess at what giving a cell to `to` would save, for each entity in it.
    pub fn appeal(&mut self, cell: usize, to: Seat) -> f64 {
        let (plot, from) = (&self.survey.cells[cell], self.seats[cell]);
        let clumps = &self.survey.clumps[plot.clumps.clone()];
        self.effort += clumps.len();
        let side = |seat: Seat| f64::from(seat == to) - f64::from(seat == from);
        let kept: f64 = clumps.iter().map(|it| it.entities * side(it.owner)).sum();
        (self.pull(cell, to) + kept) / plot.entities.max(1.0)
    }

    /// The seats other than its own that a cell is linked to, or that own an entity in it, and
    /// that may take it.
    pub fn suitors(&mut self, cell: usize) -> smallvec::SmallVec<[Seat; 8]> {
        let (survey, mut found) = (self.survey, smallvec::SmallVec::new());
        let linked = survey
            .links
            .of(cell)
            .iter()
            .map(|it| self.seats[it.cell as usize]);
        let owners = survey.clumps[survey.cells[cell].clumps.clone()].iter();
        for seat in linked.chain(owners.map(|clump| clump.owner)) {
            self.effort += 1;
            if seat != self.seats[cell] && !found.contains(&seat) && self.may_move(cell, seat) {
                found.push(seat);
            }
        }
        found
    }

    /// Whether both seats are active in the cell's zone, and have not used up their pace.
    pub fn may_move(&self, cell: usize, to: Seat) -> bool {
        let zone = Some(self.survey.cells[cell].zone);
        let free = |seat: Seat| {
            self.shares
                .get(seat)
                .is_some_and(|share| share.zone == zone)
                && self.allowance[seat] > 0.0
        };
        self.seats[cell] != to && free(self.seats[cell]) && free(to)
    }

    pub fn allowance(&self, seat: Seat) -> f64 {
        self.allowance[seat]
    }

    pub fn mark(&self) -> Mark {
        let (steps, score) = (self.trail.len(), self.score);
        Mark { steps, score }
    }

    /// How the score has changed.
    pub fn since(&self, mark: Mark) -> Score {
        Score {
            cost: self.score.cost - mark.score.cost,
            strain: self.score.strain - mark.score.strain,
        }
    }

    /// The cells shifted since `mark`, each with its seat now.
    pub fn shifted_since(&self, mark: Mark) -> Vec<(usize, Seat)> {
        let steps = self.trail[mark.steps..].iter();
        steps.map(|&(cell, _)| (cell, self.seats[cell])).collect()
    }

    pub fn undo(&mut self, mark: Mark) {
        while self.trail.len() > mark.steps {
            if let Some((cell, seat)) = self.trail.pop() {
                self.place(cell, seat);
            }
        }
        self.score = mark.score;
    }

    /// Makes the shifts so far final.
    pub fn keep(&mut self, reason: Reason) {
        for (cell, from) in std::mem::take(&mut self.trail) {
            // A cell that had to move keeps the reason why.
            self.reasons[cell].get_or_insert(reason);
            for seat in [from, self.seats[cell]] {
                if let Some(allowance) = self.allowance.get_mut(seat).filter(|_| from != NOBODY) {
                    *allowance -= self.survey.cells[cell].entities;
                }
            }
        }
    }

    /// Each cell that was shifted, with its seat now and the reason.
    pub fn changes(&self) -> impl Iterator<Item = (usize, Seat, Reason)> {
        let reasons = self.reasons.iter().enumerate();
        reasons.filter_map(|(cell, reason)| Some((cell, self.seats[cell], (*reason)?)))
    }
}
