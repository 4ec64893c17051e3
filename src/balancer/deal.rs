//! Finds nodes for the cells that cannot stay where they are.
//!
//! Such cells are cut into compact parts by repeated bisection, each cut where it parts the
//! fewest neighbours, and dealt to the nodes that have room.

use super::Reason;
use super::layout::Layout;
use super::shares::{NOBODY, Seat, Seats};
use super::survey::{Plot, Survey};

/// The directions along which a cut is tried.
const DIRECTIONS: [[f64; 2]; 4] = [[1.0, 0.0], [0.0, 1.0], [1.0, 1.0], [1.0, -1.0]];

/// A cut may miss its mark by this much of a node's part for free; beyond that, each entity
/// costs as much as this much border.
const SLACK: f64 = 0.03;
const MISS: f64 = 5.0;

#[derive(Clone, Copy)]
struct Taker {
    seat: Seat,
    /// Its part of the load, relative to the other takers.
    appetite: f64,
    /// The middle of its region.
    centre: [f64; 2],
}

pub fn place_orphans(layout: &mut Layout, seats: &Seats) {
    let mut orphans = vec![Vec::new(); seats.areas.len() + 1];
    let mut reasons = Vec::new();
    let mut packed = vec![0.0; seats.members.len()];
    for (cell, plot) in layout.survey.cells.iter().enumerate() {
        let Some(reason) = eviction(plot, seats) else {
            continue;
        };
        if reason == Reason::Pack {
            if packed[plot.seat] >= layout.allowance(plot.seat) {
                continue;
            }
            packed[plot.seat] += plot.entities;
        }
        orphans[plot.zone].push(cell);
        reasons.push((cell, reason));
    }
    let mut dealt = vec![NOBODY; layout.seats.len()];
    for (zone, cells) in orphans.iter_mut().enumerate().filter(|it| !it.1.is_empty()) {
        let mut takers = takers(layout, &seats.team(zone), cells);
        bisect(
            layout.survey,
            cells,
            &mut takers,
            &mut dealt,
            &mut vec![false; layout.seats.len()],
        );
    }
    for (cell, reason) in reasons {
        layout.shift(cell, dealt[cell]);
        layout.keep(reason);
    }
}

/// Why a cell cannot stay with its node, if it cannot.
fn eviction(cell: &Plot, seats: &Seats) -> Option<Reason> {
    match seats.zone_of_node(cell.seat) {
        None if !cell.assigned => Some(Reason::Unassigned),
        None if cell.seat == NOBODY => Some(Reason::Recovery),
        None => Some(Reason::Drain),
        Some(zone) if zone != cell.zone => Some(Reason::Area),
        Some(_) => (!seats.active[cell.seat]).then_some(Reason::Pack),
    }
}

/// As few of `team` as have room for `cells`: neighbours first, then those with most room.
fn takers(layout: &Layout, team: &[Seat], cells: &[usize]) -> Vec<Taker> {
    let survey = layout.survey;
    let mut adjacent = vec![false; layout.shares.len()];
    for link in cells.iter().flat_map(|&cell| survey.links.of(cell)) {
        if let Some(adjacent) = adjacent.get_mut(layout.seats[link.cell as usize]) {
            *adjacent = true;
        }
    }
    let mut sums = vec![[0.0; 3]; layout.shares.len()];
    for cell in survey.cells.iter().filter(|cell| cell.seat != NOBODY) {
        let ([x, y], sum, weight) = (cell.centre(), &mut sums[cell.seat], cell.entities + 1.0);
        *sum = [sum[0] + x * weight, sum[1] + y * weight, sum[2] + weight];
    }
    let room = |seat: Seat| {
        let share = &layout.shares[seat];
        (share.fair.midpoint(share.most) - layout.loads[seat]).max(0.0)
    };
    let first = |seat: Seat| layout.excess(seat) < 0.0 || adjacent[seat] && room(seat) > 0.0;
    let mut team = team.to_vec();
    team.sort_by(|&a, &b| first(b).cmp(&first(a)).then(room(b).total_cmp(&room(a))));
    let mut left: f64 = cells.iter().map(|&cell| survey.cells[cell].load).sum();
    let mut takers = Vec::new();
    for seat in team {
        if left <= 0.0 && !takers.is_empty() && layout.excess(seat) >= 0.0 {
            break;
        }
        left -= room(seat);
        let [x, y, weight] = sums[seat];
        takers.push(Taker {
            seat,
            appetite: room(seat).max(1e-6),
            centre: [x, y].map(|sum| sum / weight.max(1.0)),
        });
    }
    takers
}

/// `inside` is all false before and after.
fn bisect(
    survey: &Survey,
    cells: &mut [usize],
    takers: &mut [Taker],
    dealt: &mut [Seat],
    inside: &mut [bool],
) {
    if takers.len() < 2 || cells.len() < 2 {
        let hungriest = takers
            .iter()
            .max_by(|a, b| a.appetite.total_cmp(&b.appetite));
        let seat = hungriest.map_or(NOBODY, |taker| taker.seat);
        return cells.iter().for_each(|&cell| dealt[cell] = seat);
    }
    let line_up = |cells: &mut [usize], takers: &mut [Taker], [dx, dy]: [f64; 2]| {
        let along = |[x, y]: [f64; 2]| (x * dx + y * dy) as i64;
        cells.sort_by_cached_key(|&cell| (along(survey.cells[cell].centre()), cell));
        takers.sort_by_key(|taker| (along(taker.centre), taker.seat));
    };
    cells.iter().for_each(|&cell| inside[cell] = true);
    let cuts = DIRECTIONS.map(|direction| {
        line_up(cells, takers, direction);
        (cheapest_cut(survey, cells, takers, inside), direction)
    });
    cells.iter().for_each(|&cell| inside[cell] = false);
    let (cut, direction) = (cuts.into_iter()).fold(cuts[0], |best, next| {
        if next.0.cost < best.0.cost {
            next
        } else {
            best
        }
    });
    line_up(cells, takers, direction);
    let (near, far) = cells.split_at_mut(cut.cells);
    let (near_takers, far_takers) = takers.split_at_mut(cut.takers);
    bisect(survey, near, near_takers, dealt, inside);
    bisect(survey, far, far_takers, dealt, inside);
}

/// The first so many cells go to the first so many takers.
#[derive(Clone, Copy)]
struct Cut {
    cells: usize,
    takers: usize,
    cost: f64,
}

fn cheapest_cut(survey: &Survey, cells: &[usize], takers: &[Taker], inside: &[bool]) -> Cut {
    let load: f64 = cells.iter().map(|&cell| survey.cells[cell].load).sum();
    let appetite: f64 = takers.iter().map(|taker| taker.appetite).sum();
    let slack = SLACK * load / takers.len() as f64;
    let mut passed = vec![false; inside.len()];
    let (mut border, mut behind) = (0.0, 0.0);
    let steps: Vec<_> = (cells[..cells.len() - 1].iter())
        .map(|&cell| {
            passed[cell] = true;
            behind += survey.cells[cell].load;
            for link in survey
                .links
                .of(cell)
                .iter()
                .filter(|it| inside[it.cell as usize])
            {
                let cost = f64::from(link.cost);
                border += if passed[link.cell as usize] {
                    -cost
                } else {
                    cost
                };
            }
            (border, behind)
        })
        .collect();
    let mut best = Cut {
        cells: 1,
        takers: 1,
        cost: f64::INFINITY,
    };
    let half = takers.len() / 2;
    for count in (half - 1).max(1)..(half + 2).min(takers.len()) {
        let part = takers[..count].iter().map(|it| it.appetite).sum::<f64>() / appetite;
        // A cut near one end is shorter, but leaves more to cut.
        let evenness = (4.0 * part * (1.0 - part)).max(1e-3).sqrt();
        for (step, &(border, behind)) in steps.iter().enumerate() {
            let miss = ((behind - part * load).abs() - slack).max(0.0);
            let cost = border / evenness + MISS * miss;
            if cost < best.cost {
                (best.cells, best.takers, best.cost) = (step + 1, count, cost);
            }
        }
    }
    best
}

impl Plot {
    fn centre(&self) -> [f64; 2] {
        [0, 1].map(|axis| f64::from(self.bounds.min[axis].midpoint(self.bounds.max[axis])))
    }
}
