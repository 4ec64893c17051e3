//! Moves that pay for themselves: a border gives way to a group that is crossing it, leaves a
//! crowd for empty land, or straightens.
//!
//! Each lowers the cost and adds no strain, so they run out.

use super::layout::{EPSILON, Layout};
use super::piece::Piece;
use super::shares::{HANDFUL, Seat};
use super::{Reason, relief};

/// The most work that tidying does in a round: about 5 ms.
const EFFORT: usize = 2_500_000;

/// Goes round the cells from `cursor`, and returns where the next round should start.
pub fn improve_borders(layout: &mut Layout, cursor: usize) -> usize {
    let (count, stop) = (layout.survey.cells.len(), layout.effort + EFFORT);
    if layout.shares.iter().all(|share| share.fair < HANDFUL / 2.0) {
        return 0;
    }
    for _ in 0..3 {
        let mut improved = false;
        for cell in (0..count).map(|step| (cursor + step) % count) {
            if layout.effort > stop {
                return cell;
            }
            let suitors = layout.suitors(cell);
            improved |= suitors.into_iter().any(|to| try_piece(layout, cell, to));
        }
        if !improved {
            break;
        }
    }
    0
}

fn try_piece(layout: &mut Layout, cell: usize, to: Seat) -> bool {
    let plot = &layout.survey.cells[cell];
    let hopeless = match plot.entities == 0.0 {
        true => layout.appeal(cell, to) < -0.3,
        false => layout.appeal(cell, to) < -1.5,
    };
    if hopeless {
        return false;
    }
    let (start, from) = (layout.mark(), layout.seats[cell]);
    let gain = if plot.entities == 0.0 { EPSILON } else { 0.01 };
    let (mut best, mut blocked) = ((-gain, None), (-2.0, None));
    let mut piece = Piece::start(layout, cell, to);
    for _ in 0..if plot.entities == 0.0 { 1 } else { 8 } {
        let change = layout.since(start);
        let side = if change.strain < 1e-6 {
            &mut best
        } else {
            &mut blocked
        };
        if change.cost < side.0 {
            *side = (change.cost, Some(layout.shifted_since(start)));
        }
        if change.cost > 2.0 * piece.entities + 2.0 || !piece.grow(layout) {
            break;
        }
    }
    layout.undo(start);
    let Some(shifts) = best.1.or(blocked.1) else {
        return false;
    };
    shifts
        .into_iter()
        .for_each(|(cell, to)| layout.shift(cell, to));
    // A piece that upsets the balance may still pay for the moves that restore it.
    for seat in [to, from, to, to] {
        let change = layout.since(start);
        if change.strain < 1e-6 || change.cost > -gain {
            break;
        }
        if layout.excess(seat).abs() > EPSILON
            && let Some(remedy) = relief::remedy(layout, seat, 2, false)
        {
            remedy.apply(layout);
        }
    }
    let change = layout.since(start);
    let pays = change.strain < 1e-6 && change.cost < -gain;
    match pays {
        true => layout.keep(Reason::Border),
        false => layout.undo(start),
    }
    pays
}
