//! The world boiled down to what the policy needs, in a size that follows the number of cells
//! and not of entities.
//!
//! Loads here are in units of an average entity's, so that they compare with handoffs.

use std::ops::Range;

use super::clumps::{self, Clump};
use super::links::{self, Link};
use super::reshape::Census;
use super::shares::{NOBODY, Seat, Seats};
use super::{Sample, Settings};
use crate::model::Rect;
use crate::quadtree::{CellId, Quadtree};

pub struct Survey {
    /// In the tree's order. The policy names a cell by its place here.
    pub cells: Vec<Plot>,
    /// In the order of their cells.
    pub clumps: Vec<Clump>,
    /// For each cell, the clumps that are in it or within the handoff margin of it.
    pub holds: Lists<u32>,
    /// For each clump, the cells that list it in `holds`.
    pub holders: Lists<u32>,
    /// For each cell, what a border between it and each cell near it would cost.
    pub links: Lists<Link>,
    /// The load of an average entity.
    pub unit: f64,
}

/// A surveyed cell.
pub struct Plot {
    pub id: CellId,
    pub bounds: Rect,
    pub seat: Seat,
    /// Whether it has a node, dead or alive.
    pub assigned: bool,
    pub zone: usize,
    pub entities: f64,
    pub load: f64,
    pub clumps: Range<usize>,
}

/// A list for each index, all in one allocation.
pub struct Lists<T> {
    starts: Vec<usize>,
    items: Vec<T>,
}

impl<T: Copy + Default> Lists<T> {
    pub fn new(lists: usize, pairs: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        let mut starts = vec![0; lists + 2];
        pairs.clone().for_each(|(list, _)| starts[list + 2] += 1);
        (2..lists + 2).for_each(|list| starts[list] += starts[list - 1]);
        let mut items = vec![T::default(); starts[lists + 1]];
        for (list, item) in pairs {
            items[starts[list + 1]] = item;
            starts[list + 1] += 1;
        }
        Self { starts, items }
    }

    pub fn of(&self, list: usize) -> &[T] {
        &self.items[self.starts[list]..self.starts[list + 1]]
    }
}

impl Survey {
    pub fn new(
        tree: &Quadtree,
        samples: &[Sample],
        census: &Census,
        seats: &Seats,
        settings: &Settings,
    ) -> Self {
        let unit = census.unit();
        let mut places = vec![0; tree.id_limit()];
        let mut cells = Vec::with_capacity(tree.cell_count());
        for (place, cell) in tree.cells().enumerate() {
            places[cell.id.index()] = place;
            cells.push(Plot {
                id: cell.id,
                bounds: cell.bounds,
                seat: seats.seat(cell.node),
                assigned: cell.node.is_some(),
                zone: seats.zone_of_cell(cell.bounds),
                entities: f64::from(cell.entities),
                load: f64::from(cell.load) / unit,
                clumps: 0..0,
            });
        }
        for &(id, point) in &census.merged {
            places[id.index()] = places[tree.locate(point).id.index()];
        }
        let margin = settings.handoff_margin.max(0);
        let homes = census.homes.iter().map(|home| places[home.index()]);
        let mut clumps = clumps::gather(&mut cells, samples, homes, seats, unit, margin);
        cap_overloads(tree, &mut cells, &mut clumps, seats);

        let mut held = Vec::new();
        for (index, clump) in clumps.iter().enumerate() {
            let reach = Rect::around(clump.point, margin);
            if clump.owner == NOBODY || reach.intersection(cells[clump.cell].bounds) == reach {
                held.push((clump.cell as u32, index as u32));
            } else {
                tree.visit_within(clump.point, margin, |cell| {
                    held.push((places[cell.id.index()] as u32, index as u32));
                });
            }
        }
        let by_cell = held.iter().map(|&(cell, clump)| (cell as usize, clump));
        let by_clump = held.iter().map(|&(cell, clump)| (clump as usize, cell));
        Self {
            holds: Lists::new(cells.len(), by_cell),
            holders: Lists::new(clumps.len(), by_clump),
            links: links::find(tree, &places, &cells, &clumps, settings),
            cells,
            clumps,
            unit,
        }
    }
}

/// Counts an overloaded cell as one node's worth of load. Its node then keeps it and little
/// else, and the others share the rest without chasing a load that they cannot have.
fn cap_overloads(tree: &Quadtree, cells: &mut [Plot], clumps: &mut [Clump], seats: &Seats) {
    let overloaded = |cell: &Plot| tree.cell(cell.id).overloaded;
    let piles = cells.iter().filter(|cell| overloaded(cell)).count();
    let rest: f64 = cells
        .iter()
        .filter(|it| !overloaded(it))
        .map(|it| it.load)
        .sum();
    let nodes = seats.active.iter().filter(|&&active| active).count();
    if nodes <= piles {
        return;
    }
    let worth = (rest / (nodes - piles) as f64).max(super::shares::HANDFUL);
    for cell in cells.iter_mut().filter(|cell| overloaded(cell)) {
        let scale = (worth / cell.load).min(1.0);
        cell.load *= scale;
        for clump in &mut clumps[cell.clumps.clone()] {
            clump.load *= scale;
        }
    }
}
