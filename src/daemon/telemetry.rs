//! What the daemon counts and remembers only to report it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::nodes::NodeRegistry;
use super::push_latest;
use super::report::{Counters, HandoffReport, MoveReport, Route};
use crate::balancer::{Move, Round};
use crate::model::{EntityId, HandoffReason, Rect, SpaceId};
use crate::world::Entities;

/// Handoff durations that wait for the metrics; past it, the oldest is dropped.
const MAX_DURATIONS: usize = 1 << 16;
/// Handoffs and moves of cells that are kept for the map.
const MAX_RECENT_HANDOFFS: usize = 256;
const MAX_RECENT_MOVES: usize = 128;
/// What is kept of one move, and for how long its boxes are.
const MAX_ROUTES: usize = 8;
const MAX_BOXES: usize = 128;
const BOX_SECONDS: u64 = 3;

#[derive(Debug, Default)]
pub(super) struct Telemetry {
    pub counters: Counters,
    handoff_durations: VecDeque<Duration>,
    recent_handoffs: VecDeque<HandoffReport>,
    recent_moves: VecDeque<MoveReport>,
}

impl Telemetry {
    pub fn take_handoff_durations(&mut self) -> impl Iterator<Item = Duration> {
        self.handoff_durations.drain(..)
    }

    /// Oldest first.
    pub fn recent(&self, space: SpaceId) -> (Vec<MoveReport>, Vec<HandoffReport>) {
        let moves = self.recent_moves.iter().filter(|it| it.space == space.0);
        let handoffs = self.recent_handoffs.iter();
        let handoffs = handoffs.filter(|it| it.space == Some(space.0));
        (moves.cloned().collect(), handoffs.cloned().collect())
    }

    /// `earlier` counts those of the same commit, of which the map can show only the first.
    pub fn record_handoff(
        &mut self,
        entities: &Entities,
        (entity, reason, took): (EntityId, HandoffReason, Duration),
        to: &str,
        earlier: &mut usize,
    ) {
        let slot = entities.table().find(entity);
        let Some(slot) = slot.filter(|_| entity != EntityId::WORLD) else {
            return;
        };
        *self.counters.handoffs.entry(reason.name()).or_default() += 1;
        push_latest(&mut self.handoff_durations, took, MAX_DURATIONS);
        *earlier += 1;
        if *earlier <= MAX_RECENT_HANDOFFS {
            let (spot, grid) = (entities.table().row(slot).spot(), entities.rules().grid);
            let report = HandoffReport {
                space: spot.map(|spot| spot.space.0),
                tick: entities.tick().0,
                entity: entity.to_string(),
                position: spot.map(|it| [it.point.x, it.point.y].map(|steps| grid.units(steps))),
                to: to.to_owned(),
                reason: reason.name().into(),
            };
            push_latest(&mut self.recent_handoffs, report, MAX_RECENT_HANDOFFS);
        }
    }

    /// Logs one line for all the moves, where the debug level has one for each.
    pub fn record_rounds(
        &mut self,
        entities: &Entities,
        nodes: &NodeRegistry,
        rounds: &[(SpaceId, Round)],
    ) {
        let kept = BOX_SECONDS * u64::from(entities.rules().tick_hz);
        let old = (self.recent_moves.iter_mut()).filter(|it| it.tick + kept < entities.tick().0);
        old.for_each(|report| report.boxes = Vec::new());
        let (mut reasons, mut load) = (BTreeMap::<_, usize>::new(), 0f32);
        for (space, round) in rounds {
            self.counters.splits += u64::from(round.splits);
            self.counters.merges += u64::from(round.merges);
            let mut by_reason = BTreeMap::<_, Vec<_>>::new();
            for moved in &round.moves {
                *reasons.entry(moved.reason.name()).or_default() += 1;
                load += moved.load;
                by_reason
                    .entry(moved.reason.name())
                    .or_default()
                    .push(moved);
            }
            for (reason, moves) in by_reason {
                self.record_moves((entities, nodes), (*space, reason), &moves);
            }
        }
        if load > 0.0 {
            let cells: usize = reasons.values().sum();
            let reasons = reasons.iter().map(|(why, count)| format!("{count} {why}"));
            let reasons = Vec::from_iter(reasons).join(", ");
            tracing::info!(cells, load, reasons, "moved cells");
        }
    }

    fn record_moves(
        &mut self,
        (entities, nodes): (&Entities, &NodeRegistry),
        (space, reason): (SpaceId, &str),
        moves: &[&Move],
    ) {
        self.counters.cell_moves += moves.len() as u64;
        let (mut counts, mut boxes) = (BTreeMap::<_, usize>::new(), Vec::new());
        for moved in moves {
            *counts.entry([moved.from, moved.to]).or_default() += 1;
            let [min, max] = corners(entities, moved.bounds);
            let ([from, to], load) = (
                [moved.from, moved.to].map(|it| nodes.name_of(it)),
                moved.load,
            );
            tracing::debug!(?min, ?max, from, to, load, reason, "moved a cell");
            boxes.extend((boxes.len() < MAX_BOXES).then_some([min[0], min[1], max[0], max[1]]));
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|(_, cells)| Reverse(*cells));
        let routes = counts.into_iter().take(MAX_ROUTES).map(|(ends, cells)| {
            let [from, to] = ends.map(|node| nodes.name_of(node));
            Route { from, to, cells }
        });
        let report = MoveReport {
            id: self.counters.cell_moves,
            space: space.0,
            tick: entities.tick().0,
            reason: reason.to_owned(),
            cells: moves.len(),
            load: moves.iter().map(|moved| f64::from(moved.load)).sum(),
            routes: routes.collect(),
            boxes,
        };
        push_latest(&mut self.recent_moves, report, MAX_RECENT_MOVES);
    }
}

/// The lower and the upper one, in world units.
pub(super) fn corners(entities: &Entities, rect: Rect) -> [[f64; 2]; 2] {
    let corners = entities.rules().grid.corners(rect);
    corners.map(|corner| [corner.x, corner.y])
}
