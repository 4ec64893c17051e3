//! What a border between two cells would cost, in handoffs.
//!
//! A border costs by the entities that face each other across it: they need ghosts now, and
//! will cross it soon. Among few entities that is counted pair by pair; among many it is
//! estimated from density. Bare length costs a little too, which keeps regions compact.

use super::Settings;
use super::survey::{Clump, Lists, Plot};
use crate::model::Rect;
use crate::quadtree::Quadtree;

#[derive(Clone, Copy, Debug, Default)]
pub struct Link {
    pub cell: u32,
    pub cost: f32,
}

/// `places` maps a cell's ID to its place in `cells`.
pub fn find(
    tree: &Quadtree,
    places: &[usize],
    cells: &[Plot],
    clumps: &[Clump],
    settings: &Settings,
) -> Lists<Link> {
    let radius = f64::from(settings.ghost_radius.max(1));
    let entities: f64 = cells.iter().map(|cell| cell.entities).sum();
    let few = entities <= 4096.0 && entities <= 8.0 * cells.len() as f64;
    let mut links = Vec::new();
    if few {
        links = facing_pairs(tree, places, cells, clumps, radius);
    }
    let crowd_price = if few { 0.1 } else { 1.0 };
    let length_price = 0.05;
    for (place, cell) in cells.iter().enumerate() {
        tree.neighbours(cell.id, |other, length| {
            let other_place = places[other.id.index()];
            if other_place > place {
                let (other, length) = (&cells[other_place], f64::from(length));
                let side = cell.side().max(other.side());
                let density = (cell.density() * other.density()).sqrt();
                let facing = density * length * radius.min(side);
                let cost = crowd_price * facing + length_price * length / side;
                links.push((place, other_place, cost));
            }
        });
    }
    links.sort_by_key(|&(a, b, _)| (a, b));
    links.dedup_by(|next, kept| {
        let same = (next.0, next.1) == (kept.0, kept.1);
        kept.2 += if same { next.2 } else { 0.0 };
        same
    });
    let both_ways = links.iter().flat_map(|&(a, b, cost)| {
        let link = |cell: usize| Link {
            cell: cell as u32,
            cost: cost as f32,
        };
        [(a, link(b)), (b, link(a))]
    });
    Lists::new(cells.len(), both_ways)
}

/// The cost of parting each two clumps that are near each other, with their cells in order.
fn facing_pairs(
    tree: &Quadtree,
    places: &[usize],
    cells: &[Plot],
    clumps: &[Clump],
    radius: f64,
) -> Vec<(usize, usize, f64)> {
    // In a throng, the nearest few dozen stand for all.
    let reach_in = |cell: &Plot| (64.0 / cell.density()).sqrt().min(1.5 * radius);
    let reaches: Vec<_> = cells.iter().map(reach_in).collect();
    let mut company: Vec<_> = clumps.iter().map(|clump| clump.entities - 1.0).collect();
    let mut pairs = Vec::new();
    let flat = 2.0;
    for (a, clump) in clumps.iter().enumerate() {
        let around = Rect::around(clump.point, reaches[clump.cell] as i32);
        tree.visit(around, |cell| {
            let place = places[cell.id.index()];
            let reach = reaches[clump.cell].min(reaches[place]);
            for b in cells[place].clumps.clone().filter(|&b| b > a) {
                let step = clumps[b].point.wrapping_sub(clump.point);
                let distance = (f64::from(step.x).powi(2) + f64::from(step.y).powi(2)).sqrt();
                let nearness = (flat * (1.0 - distance / reach)).min(1.0);
                if nearness > 0.0 {
                    company[a] += nearness * clumps[b].entities;
                    company[b] += nearness * clump.entities;
                    pairs.push((a, b, nearness));
                }
            }
        });
    }
    // An entity needs one ghost however many see it, so each of many pairs counts for less.
    let (alpha, price) = (0.6, 0.5);
    let worth: Vec<_> = company.iter().map(|it| it.max(1.0).powf(-alpha)).collect();
    (pairs.into_iter())
        .filter(|&(a, b, _)| clumps[a].cell != clumps[b].cell)
        .map(|(a, b, nearness)| {
            let facing = nearness * clumps[a].entities * clumps[b].entities;
            (
                clumps[a].cell,
                clumps[b].cell,
                price * facing * (worth[a] + worth[b]),
            )
        })
        .collect()
}

impl Plot {
    fn area(&self) -> f64 {
        let Rect { min, max } = self.bounds;
        f64::from(max[0] - min[0]) * f64::from(max[1] - min[1])
    }

    fn side(&self) -> f64 {
        self.area().sqrt()
    }

    fn density(&self) -> f64 {
        self.entities / self.area()
    }
}
