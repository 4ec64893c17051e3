//! Moves that pay for themselves: a border gives way to a group that is crossing it, leaves a
//! crowd for empty land, or straightens.
//!
//! Each lowers the cost and adds no strain, so they run out.

use super::layout::{EPSILON, Layout, Score};
use super::piece::Piece;
use super::shares::{HANDFUL, Seat};
use super::{Reason, relief};

/// The most work that tidying does in a round. The next goes on from where it stopped.
const EFFORT: usize = 600_000;
/// One move makes room for the next, so the cells are gone over up to this many times.
const PASSES: usize = 3;
const MAX_PIECE_CELLS: usize = 5;
/// No piece is started from a cell of less appeal: one with entities, and an empty one.
const LEAST_APPEAL: [f64; 2] = [-1.5, -0.3];
/// A piece that upsets the balance is worth trying to make good if it saves this much.
const WORTH_A_SWAP: f64 = 2.0;
const LEAST_SAVING: f64 = 0.01;

/// Goes round the cells from `cursor`, and returns where the next round should start.
pub fn improve_borders(layout: &mut Layout, cursor: usize) -> usize {
    let (count, stop) = (layout.survey.cells.len(), layout.effort + EFFORT);
    if layout.shares.iter().all(|share| share.fair < HANDFUL / 2.0) {
        return 0;
    }
    for _ in 0..PASSES {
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

fn strains(change: Score) -> bool {
    change.strain > 1e-6
}

fn try_piece(layout: &mut Layout, cell: usize, to: Seat) -> bool {
    let (start, from) = (layout.mark(), layout.seats[cell]);
    let Some(shifts) = best_piece(layout, cell, to) else {
        return false;
    };
    shifts
        .into_iter()
        .for_each(|(cell, to)| layout.shift(cell, to));
    for seat in [to, from, to, to] {
        let change = layout.since(start);
        if strains(change) && change.cost < 0.0 && layout.excess(seat).abs() > EPSILON {
            relief::ease(layout, seat, 2);
        }
    }
    let change = layout.since(start);
    let pays = !strains(change) && change.cost < -LEAST_SAVING;
    match pays {
        true => layout.keep(Reason::Border),
        false => layout.undo(start),
    }
    pays
}

/// The piece from `cell` that saves most; one that adds strain only if there is no other.
fn best_piece(layout: &mut Layout, cell: usize, to: Seat) -> Option<Vec<(usize, Seat)>> {
    let empty = layout.survey.cells[cell].entities == 0.0;
    if layout.appeal(cell, to) < LEAST_APPEAL[usize::from(empty)] {
        return None;
    }
    let start = layout.mark();
    let (mut free, mut straining) = ((-LEAST_SAVING, None), (-WORTH_A_SWAP, None));
    let mut piece = Piece::start(layout, cell, to);
    for size in 1.. {
        let change = layout.since(start);
        let best = if strains(change) {
            &mut straining
        } else {
            &mut free
        };
        if change.cost < best.0 {
            *best = (change.cost, Some(layout.shifted_since(start)));
        }
        let hopeless = change.cost > 2.0 * (piece.entities + 1.0);
        if empty || hopeless || size == MAX_PIECE_CELLS || !piece.grow(layout) {
            break;
        }
    }
    layout.undo(start);
    free.1.or(straining.1)
}
