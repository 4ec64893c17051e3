//! Brings loads back within tolerance, by the moves that cost least for the strain they remove.
//!
//! Every step lowers the strain, so an overload that nothing can cure causes no moves.

use super::Reason;
use super::layout::{EPSILON, Layout};
use super::piece::Piece;
use super::shares::Seat;

/// The most work that relief does in a round: about 10 ms.
const EFFORT: usize = 5_000_000;
const MAX_PIECE_CELLS: usize = 48;

/// Shifts that would ease a seat.
pub struct Remedy {
    shifts: Vec<(usize, Seat)>,
    /// The cost for each unit of strain removed.
    price: f64,
}

impl Remedy {
    pub fn apply(&self, layout: &mut Layout) {
        for &(cell, seat) in &self.shifts {
            layout.shift(cell, seat);
        }
    }
}

pub fn restore_balance(layout: &mut Layout) {
    let stop = layout.effort + EFFORT;
    let mut stuck = vec![false; layout.shares.len()];
    while layout.effort < stop {
        let urgency = |seat: Seat| layout.excess(seat).abs() / layout.shares[seat].fair.max(1.0);
        let worst = (0..stuck.len())
            .filter(|&seat| !stuck[seat] && layout.excess(seat).abs() > EPSILON)
            .max_by(|&a, &b| urgency(a).total_cmp(&urgency(b)));
        let Some(seat) = worst else { return };
        let reason = match layout.excess(seat) > 0.0 {
            true => Reason::Overload,
            false => Reason::Underload,
        };
        let seeds = 4;
        match remedy(layout, seat, seeds, true).or_else(|| remedy(layout, seat, 8 * seeds, true)) {
            Some(remedy) => {
                remedy.apply(layout);
                layout.keep(reason);
            }
            None => stuck[seat] = true,
        }
    }
}

/// The cheapest way found to ease a seat, from at most `tries` first cells for each partner.
/// With `relay`, a partner that is pushed beyond its own tolerance is eased in turn.
pub fn remedy(layout: &mut Layout, seat: Seat, tries: usize, relay: bool) -> Option<Remedy> {
    let mut best: Option<Remedy> = None;
    let start = layout.mark();
    let sign = layout.excess(seat).signum();
    for (cell, to, rank) in first_moves(layout, seat, tries) {
        let partner = if to == seat { layout.seats[cell] } else { to };
        let mut piece = Piece::start(layout, cell, to);
        let mut spare = 3;
        for _ in 0..MAX_PIECE_CELLS {
            consider(layout, start, &mut best);
            if layout.excess(seat) * sign <= EPSILON {
                if relay && rank < 1 && spare == 3 && layout.excess(partner) * sign > EPSILON {
                    let mark = layout.mark();
                    if let Some(onward) = remedy(layout, partner, 2, false) {
                        onward.apply(layout);
                        consider(layout, start, &mut best);
                    }
                    layout.undo(mark);
                }
                // A little more may finish a group, and leave a cheaper border.
                if spare == 0 {
                    break;
                }
                spare -= 1;
            } else if layout.since(start).strain > layout.shares[seat].fair {
                break;
            }
            if !piece.grow(layout) {
                break;
            }
        }
        layout.undo(start);
    }
    best
}

fn consider(layout: &Layout, start: super::layout::Mark, best: &mut Option<Remedy>) {
    let change = layout.since(start);
    let price = change.cost / -change.strain;
    let price = if change.cost < 0.0 {
        change.cost
    } else {
        price
    };
    if change.strain < -0.01 && best.as_ref().is_none_or(|best| price < best.price) {
        let shifts = layout.shifted_since(start);
        *best = Some(Remedy { shifts, price });
    }
}

/// The most appealing cells to start a piece from, each with its new seat and its rank among
/// those of the same partner. Partners are the seat's neighbours, and the node anywhere that has
/// most to take or give: between neighbours alone, load gets stuck.
fn first_moves(layout: &mut Layout, seat: Seat, tries: usize) -> Vec<(usize, Seat, usize)> {
    let (survey, sheds) = (layout.survey, layout.excess(seat) > 0.0);
    let room = |other: Seat| match sheds {
        true => layout.shares[other].most - layout.loads[other],
        false => layout.loads[other] - layout.shares[other].least,
    };
    let far = (0..layout.shares.len())
        .filter(|&other| other != seat && layout.allowance(other) > 0.0)
        .filter(|&other| layout.shares[other].zone == layout.shares[seat].zone)
        .max_by(|&a, &b| room(a).total_cmp(&room(b)));
    let mut moves = Vec::new();
    layout.effort += survey.cells.len() / 2;
    for cell in 0..survey.cells.len() {
        let host = layout.seats[cell];
        if host == seat && sheds {
            moves.extend(
                layout
                    .suitors(cell)
                    .into_iter()
                    .chain(far)
                    .map(|to| (to, cell, to)),
            );
        } else if host == seat {
            let linked = survey.links.of(cell).iter().map(|link| link.cell as usize);
            moves.extend(linked.map(|other| (layout.seats[other], other, seat)));
        } else if !sheds && Some(host) == far {
            moves.push((host, cell, seat));
        }
    }
    moves.retain(|&(_, cell, to)| layout.may_move(cell, to) && !survey.holds.of(cell).is_empty());
    moves.sort_unstable();
    moves.dedup();
    let mut ranked: Vec<_> = (moves.into_iter())
        .map(|(partner, cell, to)| {
            // An empty cell helps only by letting go of strays.
            let empty = f64::from(survey.cells[cell].entities == 0.0);
            (partner, layout.appeal(cell, to) - 2.0 * empty, cell, to)
        })
        .collect();
    ranked.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
    (ranked.chunk_by(|a, b| a.0 == b.0))
        .flat_map(|same| same.iter().zip(0..tries))
        .map(|(&(_, _, cell, to), rank)| (cell, to, rank))
        .collect()
}
