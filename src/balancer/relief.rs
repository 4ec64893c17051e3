//! Brings loads back within tolerance, by the moves that cost least for the strain they remove.
//!
//! Every step lowers the strain, so an overload that nothing can cure causes no moves.

use super::Reason;
use super::layout::{EPSILON, Layout};
use super::piece::Piece;
use super::shares::Seat;

/// The most work that relief does in a round. What is left waits for the next.
const EFFORT: usize = 1_500_000;
/// How many first cells are tried for each partner; and if none of those helps.
const TRIES: [usize; 2] = [3, 32];
/// A node that is this much of its share beyond tolerance needs relief soon, not the best.
const URGENT: f64 = 0.05;
const MAX_PIECE_CELLS: usize = 48;
/// A piece that is large enough grows by this many more cells, which may finish a group.
const SPARE_CELLS: usize = 2;
/// An empty cell helps only by letting go of strays, so its appeal is lowered by this.
const EMPTINESS: f64 = 2.0;
/// A smaller fall in strain is not worth a move.
const LEAST_RELIEF: f64 = 0.01;

/// Shifts the cells of the cheapest piece found that eases `seat`, trying so many first cells
/// for each partner. False if there is none.
pub fn ease(layout: &mut Layout, seat: Seat, tries: usize) -> bool {
    let (start, sign) = (layout.mark(), layout.excess(seat).signum());
    let mut best = (f64::INFINITY, Vec::new());
    for (cell, to) in first_moves(layout, seat, tries) {
        let (mut piece, mut enough) = (Piece::start(layout, cell, to), 0);
        for _ in 0..MAX_PIECE_CELLS {
            let change = layout.since(start);
            let relief = -change.strain;
            let price = change.cost / if change.cost > 0.0 { relief } else { 1.0 };
            if relief > LEAST_RELIEF && price < best.0 {
                best = (price, layout.shifted_since(start));
            }
            enough += usize::from(layout.excess(seat) * sign <= EPSILON);
            let hopeless = change.strain > layout.shares[seat].fair;
            if enough > SPARE_CELLS || hopeless || !piece.grow(layout) {
                break;
            }
        }
        layout.undo(start);
    }
    best.1.iter().for_each(|&(cell, to)| layout.shift(cell, to));
    !best.1.is_empty()
}

/// Eases the node that is farthest out, again and again.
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
        let first = if urgency(seat) > URGENT { 1 } else { TRIES[0] };
        stuck[seat] = ![first, TRIES[1]]
            .into_iter()
            .any(|tries| ease(layout, seat, tries));
        layout.keep(reason);
    }
}

/// The most appealing cells to start a piece from, each with its new seat. Partners are the
/// seat's neighbours, and the node anywhere that has most to take or give: between neighbours
/// alone, load gets stuck.
fn first_moves(layout: &mut Layout, seat: Seat, tries: usize) -> Vec<(usize, Seat)> {
    let (survey, sheds) = (layout.survey, layout.excess(seat) > 0.0);
    let room = |other: Seat| match sheds {
        true => layout.shares[other].most - layout.loads[other],
        false => layout.loads[other] - layout.shares[other].least,
    };
    let far = (0..layout.shares.len())
        .filter(|&other| other != seat && layout.allowance(other) > 0.0)
        .filter(|&other| layout.shares[other].zone == layout.shares[seat].zone)
        .max_by(|&a, &b| room(a).total_cmp(&room(b)));
    // Each is a partner, a cell and its new seat.
    let mut moves = Vec::new();
    layout.effort += survey.cells.len() + layout.shares.len();
    for cell in 0..survey.cells.len() {
        let host = layout.seats[cell];
        if host == seat && sheds {
            let partners = layout.suitors(cell).into_iter().chain(far);
            moves.extend(partners.map(|to| (to, cell, to)));
        } else if host == seat {
            let linked = survey.links.of(cell).iter().map(|link| link.cell as usize);
            moves.extend(linked.map(|other| (layout.seats[other], other, seat)));
        } else if !sheds && Some(host) == far {
            moves.push((host, cell, seat));
        }
    }
    moves.retain(|&(_, cell, to)| layout.may_move(cell, to) && !survey.holds.of(cell).is_empty());
    moves.retain(|&(partner, ..)| layout.excess(partner) * layout.excess(seat) <= 0.0);
    moves.sort_unstable();
    moves.dedup();
    let mut ranked: Vec<_> = (moves.into_iter())
        .map(|(partner, cell, to)| {
            let emptiness = EMPTINESS * f64::from(survey.cells[cell].entities == 0.0);
            (partner, layout.appeal(cell, to) - emptiness, cell, to)
        })
        .collect();
    ranked.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
    (ranked.chunk_by(|a, b| a.0 == b.0))
        .flat_map(|same| same.iter().take(tries))
        .map(|&(_, _, cell, to)| (cell, to))
        .collect()
}
