//! How fast each node steps, and deciding that one is dead.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use super::NodeRegistry;
use crate::daemon::{Settings, push_latest};
use crate::gateway::SilenceTimer;
use crate::handoff::Handoffs;
use crate::model::limits::{MAX_DUE_TICKS, MAX_UNREAD_MAIL};
use crate::model::{NodeId, Tick};
use crate::transport::{Endpoint, LinkId, LinkStats};
use crate::world::{Entities, EventKind, Particulars, World};

/// A node's tick time is the median of its last so many commits, so that a hitch does not count.
/// Long steps give few commits, and only those of the last `TIMED_SPAN` count then.
const TIMED_COMMITS: RangeInclusive<usize> = 3..=15;
const TIMED_SPAN: Duration = Duration::from_millis(1500);
/// If a step this long is followed by another, that is no hitch, and there is no time for a median.
const LONG_STEP: Duration = Duration::from_millis(250);
/// A slowed clock leaves a node this busy.
const TARGET_COST: f64 = 0.8;

/// A node's slowness is recorded again only after it has kept up for so long.
const SLOWNESS_GAP: Duration = Duration::from_secs(60);

/// The one fault that says nothing of a node's game.
pub const SILENT: &str = "the node was silent";

#[derive(Clone, Copy, Debug, Default)]
struct Timing {
    step_seconds: f64,
    tick_seconds: f64,
    entities: usize,
}

/// How a node keeps up. Costs are in ticks at the full rate.
#[derive(Clone, Copy, Debug, Default)]
pub struct NodePace {
    /// Those that it owns now, and those that it had when it was timed.
    pub entities: usize,
    pub timed_entities: usize,
    /// The time that it takes for one tick, and for one step, which may cover several.
    pub tick_cost: f64,
    pub step_cost: f64,
    /// The ticks that its game has not had the time to step.
    pub behind: u64,
    /// `tick_cost` in its last step alone, and whether that and the one under way are both long.
    pub last_tick_cost: f64,
    pub is_stalling: bool,
}

impl NodePace {
    /// The fastest clock that it keeps up with.
    pub fn sustainable_rate(&self) -> f64 {
        match self.step_cost > 0.97 {
            true => (TARGET_COST / self.tick_cost).min(1.0),
            false => 1.0,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Health {
    timings: VecDeque<(Instant, Timing)>,
    pub commits: u64,
    /// Those in which it stepped any entity.
    pub loaded_commits: u64,
    behind: u64,
    /// Whether its last step was long, and it is in a long one again.
    is_stalling: bool,
    /// The recent rate of packet loss, and the counts from which the next is measured.
    pub loss: f64,
    stats: LinkStats,
    silence: SilenceTimer,
    last_slow: Option<Instant>,
    /// The last tick that it has said to have arrived.
    pub heard: Tick,
    /// Up to this tick, what it owes may have been held up by the daemon itself.
    excused_until: Tick,
}

impl Health {
    /// The time that one tick takes the game.
    pub fn tick_seconds(&self) -> f64 {
        self.usual_timing().tick_seconds
    }

    fn usual_timing(&self) -> Timing {
        let mut sorted: Vec<_> = self.timings.iter().map(|timing| timing.1).collect();
        sorted.sort_by(|a, b| a.tick_seconds.total_cmp(&b.tick_seconds));
        match sorted.len() >= *TIMED_COMMITS.start() {
            true => sorted[sorted.len() / 2],
            false => Timing::default(),
        }
    }

    pub fn pace(&self, entities: &Entities, id: NodeId) -> NodePace {
        let (timing, tick_hz) = (self.usual_timing(), f64::from(entities.rules().tick_hz));
        NodePace {
            entities: entities.owned_by(id),
            timed_entities: timing.entities,
            tick_cost: timing.tick_seconds * tick_hz,
            step_cost: timing.step_seconds * tick_hz,
            behind: self.behind,
            last_tick_cost: self.timings.back().map_or(0.0, |it| it.1.tick_seconds) * tick_hz,
            is_stalling: self.is_stalling,
        }
    }

    /// A commit has come. The game was `busy` with so many `ticks` of so many `entities`.
    pub fn time_step(&mut self, now: Instant, (busy, ticks): (Duration, f32), entities: usize) {
        self.loaded_commits += u64::from(ticks > 0.0 && entities > 0);
        let ticks = Some(f64::from(ticks)).filter(|ticks| *ticks > 1.0);
        let ticks = ticks.map_or(1.0, |ticks| ticks.min(MAX_DUE_TICKS as f64));
        let timing = Timing {
            step_seconds: busy.as_secs_f64(),
            tick_seconds: busy.as_secs_f64() / ticks,
            entities,
        };
        push_latest(&mut self.timings, (now, timing), *TIMED_COMMITS.end());
        while self.timings.len() > *TIMED_COMMITS.start() && now - self.timings[0].0 > TIMED_SPAN {
            self.timings.pop_front();
        }
        self.is_stalling &= busy >= LONG_STEP;
        self.commits += 1;
    }

    fn measure_loss(&mut self, stats: LinkStats) {
        const WINDOW_PACKETS: u64 = 200;
        let sent = stats.sent_packets - self.stats.sent_packets;
        if sent >= WINDOW_PACKETS {
            self.loss = (stats.lost_packets - self.stats.lost_packets) as f64 / sent as f64;
            self.stats = stats;
        }
    }
}

impl NodeRegistry {
    /// Those of the nodes that own anything. A node of capacity 0 never sets the world's pace.
    pub fn paces(&self, entities: &Entities) -> Vec<NodePace> {
        let nodes = self.nodes.iter().filter(|node| node.1.capacity > 0.0);
        let paces = nodes.map(|(id, node)| node.health.pace(entities, *id));
        paces.filter(|pace| pace.entities > 0).collect()
    }

    /// Records an event for each node that has ceased to keep up with the full rate.
    pub fn record_slowness(&mut self, now: Instant, world: &mut World) {
        for (&id, node) in &mut self.nodes {
            let pace = node.health.pace(&world.entities, id);
            let cost = match pace.is_stalling {
                true => pace.last_tick_cost,
                false => pace.tick_cost,
            };
            if cost > 1.0
                && (node.health.last_slow.replace(now)).is_none_or(|it| now - it > SLOWNESS_GAP)
            {
                let detail = format!("a tick takes it {cost:.1} times as long as a tick lasts");
                let about = Particulars::of_node(&node.name, detail);
                world.record_event(EventKind::NodeSlow, about);
            }
        }
    }

    pub fn note_behind(&mut self, now: Instant, id: NodeId, ticks: u64) {
        let health = &mut self.node(id).health;
        let is_second = |(at, last): &(Instant, Timing)| {
            last.step_seconds >= LONG_STEP.as_secs_f64() && now - *at >= LONG_STEP
        };
        health.is_stalling |= ticks > health.behind && health.timings.back().is_some_and(is_second);
        health.behind = ticks;
    }

    /// The entities on the nodes that are at least so many ticks behind, and on all nodes.
    pub fn count_behind(&self, entities: &Entities, ticks: u64) -> [usize; 2] {
        self.nodes.iter().fold([0; 2], |[behind, all], (id, node)| {
            let owned = entities.owned_by(*id);
            [
                behind + owned * usize::from(node.health.behind >= ticks),
                all + owned,
            ]
        })
    }

    /// The same for nodes whose games keep up, but whose commits are so many ticks on their way.
    pub fn count_in_transit(&self, entities: &Entities, ticks: u64) -> [usize; 2] {
        self.nodes.iter().fold([0; 2], |[late, all], (id, node)| {
            let (owned, lag) = (
                entities.owned_by(*id),
                entities.tick().since(entities.node_tick(*id)),
            );
            let is_late = lag.saturating_sub(node.health.behind) >= ticks;
            [late + owned * usize::from(is_late), all + owned]
        })
    }

    /// The links to close, each with its fault. `listened` is the time since the last call that
    /// counts against a node. `patience` is the commit timeout in ticks, and `was_late` whether the
    /// daemon was late with any of those.
    pub fn find_dead(
        &mut self,
        world: &World,
        handoffs: &Handoffs,
        mesh: &Endpoint,
        (now, listened): (Instant, Duration),
        ((patience, was_late), settings): ((u64, bool), &Settings),
    ) -> Vec<(LinkId, &'static str)> {
        let tick = world.tick();
        let owing = handoffs.overdue(world, patience);
        let mut dead = Vec::new();
        for (&id, node) in &mut self.nodes {
            let (link, health) = (node.link, &mut node.health);
            // A late daemon serves its links seldom, so ticks and commits queue up in them.
            if was_late && tick.since(health.heard) > patience / 2 {
                health.excused_until = tick;
            }
            let is_liable = tick.since(health.excused_until) > patience;
            let silence = health.silence.sweep(listened, mesh.silence(now, link));
            let fault = if silence > settings.silence_timeout {
                SILENT
            } else if is_liable && tick.since(world.entities.node_tick(id)) > patience {
                "the node's commit is overdue"
            } else if is_liable && owing == Some(id) {
                "the node's release or ack is overdue"
            } else if world.mailboxes.unread_by(id) > MAX_UNREAD_MAIL {
                "the node does not read its mail"
            } else {
                if let Some(stats) = mesh.link_stats(link) {
                    health.measure_loss(stats);
                }
                continue;
            };
            dead.push((link, fault));
        }
        for (link, waited) in &mut self.greeted {
            *waited += listened;
            if *waited > settings.commit_timeout {
                dead.push((*link, "the node did not register"));
            }
        }
        dead
    }
}
