//! How good a plan is. Imbalance, handoffs and border share count together, as each is easy alone.

use std::collections::BTreeMap;
use std::fmt;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Present, Stage};
use crate::balancer::Round;
use crate::bots::trace::{Reading, Trace};
use crate::quadtree::Quadtree;

/// With fewer movers for each node than this, imbalance says little and is left out.
const FEWEST_FOR_IMBALANCE: usize = 10;

/// Border share is measured in one round of this many.
const BORDER_EVERY: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    pub rows: usize,
    pub movers: usize,
    pub seconds: f64,
    pub rounds: usize,
    pub peak_movers: usize,
    pub nodes: u16,
    /// The most that the load called for at any time.
    pub wanted_nodes: usize,
    /// How many movers `wanted_nodes` takes a node to carry.
    #[serde(skip)]
    pub node_movers: f64,
    pub radius: f64,
    /// The busiest node over the mean.
    pub imbalance_mean: Option<f64>,
    pub imbalance_p95: Option<f64>,
    /// The most movers that any node had at once.
    pub peak_node_movers: u32,
    pub handoffs: u64,
    pub handoffs_per_mover_minute: Option<f64>,
    /// The share of movers that have another node's mover within the radius.
    pub border_share: f64,
    pub peak_cells: usize,
    pub peak_overloaded_cells: usize,
    pub splits: u64,
    pub merges: u64,
    /// Cells that changed node, by reason.
    pub moves: BTreeMap<&'static str, u64>,
    /// Its notes include settings that do not fit the trace.
    #[serde(flatten)]
    pub reading: Reading,
}

#[derive(Default)]
pub struct Figures {
    pub handoffs: u64,
    so_far: Summary,
    imbalances: Vec<f64>,
    at_a_border: usize,
    probed: usize,
}

impl Figures {
    pub(super) fn note_round(
        &mut self,
        round: &Round,
        tree: &Quadtree,
        loads: &[u32],
        present: &Present,
        radius: f64,
    ) {
        let (sum, movers) = (&mut self.so_far, present.rows.len());
        let busiest = loads.iter().copied().max().unwrap_or(0);
        if movers >= FEWEST_FOR_IMBALANCE * loads.len() {
            let imbalance = f64::from(busiest) * loads.len() as f64 / movers as f64;
            self.imbalances.push(imbalance);
        }
        if sum.rounds % BORDER_EVERY == 0 {
            self.at_a_border += at_a_border(present, radius);
            self.probed += movers;
        }
        sum.rounds += 1;
        sum.peak_movers = sum.peak_movers.max(movers);
        sum.peak_node_movers = sum.peak_node_movers.max(busiest);
        sum.wanted_nodes = sum.wanted_nodes.max(round.wanted_nodes);
        sum.peak_cells = sum.peak_cells.max(tree.cell_count());
        sum.peak_overloaded_cells = sum.peak_overloaded_cells.max(round.overloaded_cells);
        sum.splits += u64::from(round.splits);
        sum.merges += u64::from(round.merges);
        for moved in &round.moves {
            *sum.moves.entry(moved.reason.name()).or_default() += 1;
        }
    }

    pub fn summary(mut self, trace: &Trace, stage: &Stage) -> Summary {
        let (mut last_seen, mut lived) = (vec![None; trace.movers.len()], 0.0);
        for row in &trace.rows {
            lived += row.t
                - last_seen[row.mover as usize]
                    .replace(row.t)
                    .unwrap_or(row.t);
        }
        self.imbalances.sort_by(f64::total_cmp);
        let mut reading = trace.reading.clone();
        reading.notes.extend(stage.warnings(trace));
        let count = self.imbalances.len() as f64;
        Summary {
            rows: trace.rows.len(),
            movers: trace.movers.len(),
            seconds: trace.seconds(),
            nodes: stage.nodes,
            node_movers: (stage.settings.node_load / f64::from(stage.mover_load)).round(),
            radius: stage.radius,
            imbalance_mean: (count > 0.0).then(|| self.imbalances.iter().sum::<f64>() / count),
            imbalance_p95: quantile(&self.imbalances, 0.95),
            handoffs: self.handoffs,
            handoffs_per_mover_minute: (lived > 0.0).then(|| self.handoffs as f64 * 60.0 / lived),
            border_share: self.at_a_border as f64 / self.probed.max(1) as f64,
            reading,
            ..self.so_far
        }
    }
}

fn quantile(sorted: &[f64], rank: f64) -> Option<f64> {
    let at = rank * sorted.len().checked_sub(1)? as f64;
    let (below, above) = (sorted[at.floor() as usize], sorted[at.ceil() as usize]);
    Some(below + (above - below) * at.fract())
}

/// How many movers have another node's mover within `radius`.
fn at_a_border(present: &Present, radius: f64) -> usize {
    let tile = |at: [f64; 2]| at.map(|it| (it / radius).floor() as i64);
    let movers = (present.rows.iter().zip(&present.samples))
        .map(|(row, sample)| ([row.x, row.y], sample.owner));
    let mut tiles: FxHashMap<_, BTreeMap<_, Vec<_>>> = FxHashMap::default();
    for (at, owner) in movers.clone() {
        let by_owner = tiles.entry(tile(at)).or_default();
        by_owner.entry(owner).or_default().push(at);
    }
    let sees_another = |&(at, owner): &([f64; 2], _)| {
        let [x, y] = tile(at);
        let around = (0..9).map(|it| [x.wrapping_add(it % 3 - 1), y.wrapping_add(it / 3 - 1)]);
        (around.filter_map(|key| tiles.get(&key)).flatten())
            .filter(|(other, _)| **other != owner)
            .flat_map(|(_, others)| others)
            .any(|other| (other[0] - at[0]).powi(2) + (other[1] - at[1]).powi(2) <= radius * radius)
    };
    movers.filter(sees_another).count()
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            rows,
            movers,
            seconds,
            peak_movers,
            nodes,
            wanted_nodes,
            node_movers,
            peak_node_movers,
            handoffs,
            radius,
            peak_cells,
            splits,
            merges,
            ..
        } = self;
        let imbalance = match self.imbalance_mean.zip(self.imbalance_p95) {
            Some((mean, p95)) => format!("{mean:.2} on average, {p95:.2} at p95"),
            None => format!("not measured: never {FEWEST_FOR_IMBALANCE} movers for each node"),
        };
        let rate = self.handoffs_per_mover_minute.unwrap_or(0.0);
        let (border, moves) = (100.0 * self.border_share, self.moves.values().sum::<u64>());
        write!(
            f,
            "trace      {rows} rows over {seconds:.1} s; {movers} movers, {peak_movers} at once\n\
             nodes      {nodes}, the busiest with {peak_node_movers} movers; \
             the load calls for {wanted_nodes}\n\
             assumes    that a node carries {node_movers} movers; set balancer.node_load \
             to what yours carry, as in QUADMESH_BALANCER__NODE_LOAD=500\n\
             imbalance  {imbalance}\n\
             handoffs   {handoffs}, or {rate:.3} a minute for each mover\n\
             border     {border:.1}% of movers are within {radius} of another node's\n\
             cells      up to {peak_cells}; {splits} splits, {merges} merges, {moves} moves"
        )?;
        if self.peak_overloaded_cells > 0 {
            let cells = self.peak_overloaded_cells;
            write!(
                f,
                "\noverload   up to {cells} cells held a crowd that no split can part"
            )?;
        }
        write!(f, "\n{}", self.reading)
    }
}
