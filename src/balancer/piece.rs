//! A connected piece of one node's region, given to another node a cell at a time.
//!
//! One cell alone rarely pays: it cuts a group in two, or its entities stay put inside the
//! margin. So a search grows a piece, and keeps it at the size that scored best.

use super::layout::Layout;
use super::shares::Seat;

pub struct Piece {
    from: Seat,
    to: Seat,
    /// The occupied cells of `from` that are linked to the piece.
    frontier: Vec<usize>,
    pub entities: f64,
}

impl Piece {
    /// Shifts the first cell.
    pub fn start(layout: &mut Layout, cell: usize, to: Seat) -> Self {
        let mut piece = Self {
            from: layout.seats[cell],
            to,
            frontier: Vec::new(),
            entities: 0.0,
        };
        piece.add(layout, cell);
        piece
    }

    /// Shifts the cell that fits best, or returns false if there is none or the pace is used up.
    pub fn grow(&mut self, layout: &mut Layout) -> bool {
        let allowance = layout.allowance(self.from).min(layout.allowance(self.to));
        let appeals = self
            .frontier
            .iter()
            .map(|&cell| layout.appeal(cell, self.to));
        let best = appeals.enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
        let Some((place, _)) = best.filter(|_| self.entities < allowance) else {
            return false;
        };
        let cell = self.frontier.swap_remove(place);
        self.add(layout, cell);
        true
    }

    fn add(&mut self, layout: &mut Layout, cell: usize) {
        let survey = layout.survey;
        self.entities += survey.cells[cell].entities;
        self.shift(layout, cell);
        // Empty cells left behind would hold its entities back.
        for clump in survey.cells[cell].clumps.clone() {
            if survey.clumps[clump].owner != self.from {
                continue;
            }
            for holder in survey.holders.of(clump).iter().map(|&it| it as usize) {
                if layout.seats[holder] == self.from && survey.cells[holder].entities == 0.0 {
                    self.shift(layout, holder);
                }
            }
        }
    }

    fn shift(&mut self, layout: &mut Layout, cell: usize) {
        let survey = layout.survey;
        layout.shift(cell, self.to);
        for next in survey.links.of(cell).iter().map(|link| link.cell as usize) {
            let wanted = layout.seats[next] == self.from && survey.cells[next].entities > 0.0;
            if wanted && !self.frontier.contains(&next) {
                self.frontier.push(next);
            }
        }
    }
}
