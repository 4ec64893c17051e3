//! One seed: faults at random for a while, then healing, and then the world must settle.
//! Some seeds then have one more trouble, alone, which must stay local.

mod operator;
mod settling;
mod trouble;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::fault::{Fault, Remedy};
use super::game::{self, NODE_NAMES};
use super::history::History;
use super::script::{OwnGame, Script};
use super::{Peer, Stage, player};
use crate::daemon::Saving;
use crate::model::Tick;
use crate::pool::Pool;
use crate::world::{SleepSettings, Start, archive};

/// How long faults go on.
const STORM: Duration = Duration::from_secs(12);
/// The longest pause from one fault to the next.
const LONGEST_LULL_MILLIS: u64 = 900;
/// A fault lasts from the first to one of the others, so some outlast each timeout.
const SHORTEST_FAULT_MILLIS: u64 = 100;
const LONGEST_FAULT_MILLIS: [u64; 4] = [600, 1500, 3000, 7000];

/// What happened in a seed that passed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub digest: u64,
    /// By kind.
    pub faults: BTreeMap<&'static str, u64>,
    /// By reason.
    pub handoffs: BTreeMap<&'static str, u64>,
}

pub(super) struct Trial {
    pub stage: Stage,
    pub rng: fastrand::Rng,
    script: Rc<dyn Script>,
    history: History,
    /// A seat is empty while a fault has its node or its player away.
    nodes: Vec<Option<(Peer, Rc<game::Dials>)>>,
    players: Vec<Option<(Peer, Rc<player::Dials>)>>,
    logins: u8,
    /// Whether a daemon or a gateway has failed its clients.
    all_excused: bool,
    /// Whether a rolling update has begun.
    is_updating: bool,
    audited: Tick,
    /// Those of the daemons that have ended.
    handoffs: BTreeMap<&'static str, u64>,
}

/// Plays a seed, and panics at the first thing that is wrong. `epoch` is any instant, and
/// the outcome is the same with any `pool`.
pub fn play(epoch: Instant, seed: u64, pool: Pool) -> Outcome {
    play_script(Rc::new(OwnGame::default()), epoch, seed, pool)
}

pub(super) fn play_script(
    script: Rc<dyn Script>,
    epoch: Instant,
    seed: u64,
    pool: Pool,
) -> Outcome {
    let mut trial = Trial::new(script, epoch, seed, pool);
    let mut faults = trial.storm();
    trial.settle();
    if let Some(trouble) = trial.trouble() {
        *faults.entry(trouble.name()).or_default() += 1;
        trial.settle();
    }
    trial.count_handoffs(trial.stage.daemon().report().counters.handoffs);
    Outcome {
        digest: trial.stage.digest(),
        faults,
        handoffs: trial.handoffs,
    }
}

impl Trial {
    fn new(script: Rc<dyn Script>, epoch: Instant, seed: u64, pool: Pool) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut settings = script.settings(&mut rng);
        settings.handoff.min_stay = rng.u64(..12);
        settings.handoff.per_tick = [3, 2000][rng.usize(..2)];
        settings.clients.grace = Duration::from_millis(rng.u64(..1000));
        settings.clients.bytes_per_second = [6000, 128_000][rng.usize(..2)];
        settings.commit_timeout = Duration::from_secs(rng.u64(1..=5));
        let way_of_saving = rng.u8(..8);
        settings.saving = Saving {
            confirm: way_of_saving > 1,
            journal: way_of_saving > 0,
            checkpoint_interval: Duration::from_millis(rng.u64(200..1500)),
        };
        settings.sleep = SleepSettings {
            linger: Duration::from_millis(rng.u64(200..800)),
            parked: Duration::from_millis(rng.u64(..500)),
            archive: archive::Limits {
                block_bytes: rng.usize(1..200),
                pack_bytes: rng.usize(1..600),
                merge_bytes: rng.usize(16..1500),
                max_waiting_bytes: 4000,
            },
        };
        let near_a_wrap = [0, u64::from(u16::MAX) - 100, u64::from(u32::MAX) - 100];
        let start = Start {
            tick: Tick(near_a_wrap[rng.usize(..3)]),
            first_id: near_a_wrap[rng.usize(..3)],
        };
        let mut trial = Self {
            stage: Stage::starting_at(epoch, rng.u64(..), settings, start, pool),
            rng,
            history: History::default(),
            nodes: Vec::new(),
            players: vec![None; script.players()],
            script,
            logins: 0,
            all_excused: false,
            is_updating: false,
            audited: start.tick,
            handoffs: BTreeMap::new(),
        };
        trial.stage.store.write_time = Duration::from_millis(trial.rng.u64(..200));
        trial.stage.store.sync_time = Duration::from_millis(trial.rng.u64(..20));
        if trial.rng.bool() {
            let standby = trial.stage.add_standby();
            trial.stage.doors.push(standby);
        }
        for _ in 0..trial.rng.usize(..=2) {
            let gateway = trial.stage.start_gateway();
            trial.stage.doors.push(gateway);
        }
        for _ in 0..trial.rng.usize(2..=4) {
            trial.add_node();
        }
        (0..trial.players.len()).for_each(|seat| trial.log_in(seat));
        trial
    }

    /// Each seed has about half of the kinds, so that none always drowns out another.
    fn storm(&mut self) -> BTreeMap<&'static str, u64> {
        let mut kinds = Fault::ALL.to_vec();
        self.rng.shuffle(&mut kinds);
        kinds.truncate(self.rng.usize(3..=kinds.len()));
        let (mut counts, mut remedies) = (BTreeMap::new(), Vec::<(Duration, Remedy)>::new());
        let mut next_fault = Duration::from_millis(self.rng.u64(..LONGEST_LULL_MILLIS));
        while self.stage.time() < STORM {
            let ends = remedies.iter().map(|remedy| remedy.0);
            self.run_to(ends.fold(next_fault.min(STORM), Duration::min));
            let now = self.stage.time();
            for (_, remedy) in remedies.extract_if(.., |remedy| remedy.0 <= now) {
                remedy(self);
                self.follow_succession();
            }
            if next_fault <= now {
                let kind = kinds[self.rng.usize(..kinds.len())];
                let longest = LONGEST_FAULT_MILLIS[self.rng.usize(..LONGEST_FAULT_MILLIS.len())];
                let lasts = Duration::from_millis(self.rng.u64(SHORTEST_FAULT_MILLIS..longest));
                if let Some(remedy) = kind.inflict(self) {
                    tracing::debug!(at = ?now, ?lasts, fault = kind.name(), "a fault begins");
                    *counts.entry(kind.name()).or_default() += 1;
                    remedies.push((self.stage.time() + lasts, remedy));
                }
                let lull = Duration::from_millis(self.rng.u64(1..LONGEST_LULL_MILLIS));
                next_fault = self.stage.time() + lull;
            }
        }
        self.run_to(STORM + Duration::from_millis(SHORTEST_FAULT_MILLIS));
        for (_, remedy) in remedies {
            remedy(self);
            self.follow_succession();
        }
        while let Some((seat, node)) = self.take_old_node() {
            self.replace_node(seat, node);
        }
        counts
    }

    fn run_to(&mut self, end: Duration) {
        self.run_while(end, |_| true);
    }

    pub fn run_while(&mut self, end: Duration, holds: impl Fn(&Stage) -> bool) {
        self.follow_succession();
        while holds(&self.stage) && self.stage.advance(end.max(self.stage.time())) {
            self.follow_succession();
            self.supervise();
            let world = self.stage.world();
            if std::mem::replace(&mut self.audited, world.published()) != world.published() {
                self.script.audit(world);
                self.history.watch(world);
            }
        }
    }

    /// Starts each node again whose game has aborted or hung.
    fn supervise(&mut self) {
        for seat in 0..self.nodes.len() {
            let node = self.nodes[seat].as_ref();
            if node.is_some_and(|node| self.stage.reap(node.0)) {
                self.start_node(seat);
            }
        }
    }

    /// Holds a world that a new daemon has loaded against the one before.
    fn follow_succession(&mut self) {
        let Some(before) = self.stage.take_predecessor() else {
            return;
        };
        self.excuse(self.stage.leader());
        let (players, saving) = (
            self.players.iter().flatten(),
            self.stage.store.settings.saving,
        );
        players.for_each(|(_, dials)| dials.restarted.set(!saving.confirm));
        self.history.restarted(&before, self.stage.world());
        self.script.audit(self.stage.world());
        self.count_handoffs(before.handoffs);
    }

    fn count_handoffs(&mut self, handoffs: BTreeMap<&'static str, u64>) {
        for (reason, count) in handoffs {
            *self.handoffs.entry(reason).or_default() += count;
        }
    }
}

/// What faults do with a trial.
impl Trial {
    pub fn add_node(&mut self) -> Option<()> {
        (self.nodes.len() < NODE_NAMES.len()).then(|| {
            self.nodes.push(None);
            self.start_node(self.nodes.len() - 1);
        })
    }

    pub fn start_node(&mut self, seat: usize) {
        let node = self
            .script
            .start_node(&mut self.stage, NODE_NAMES[seat], &mut self.rng);
        self.nodes[seat] = Some(node);
    }

    pub fn log_in(&mut self, seat: usize) {
        self.logins = self.logins.wrapping_add(1);
        let seed = self.rng.u64(..);
        self.rng.shuffle(&mut self.stage.doors);
        let (client, dials) = self.script.log_in(&mut self.stage, seat, self.logins, seed);
        dials.excused.set(self.all_excused);
        self.players[seat] = Some((client, dials));
    }

    pub fn any_node(&mut self) -> Option<(Peer, Rc<game::Dials>)> {
        self.rng.choice(&self.nodes)?.clone()
    }

    pub fn any_gateway(&mut self) -> Option<Peer> {
        self.rng.choice(self.stage.gateways())
    }

    /// A node twice as often as a client or a gateway.
    pub fn any_peer(&mut self) -> Option<Peer> {
        match self.rng.u8(..4) {
            1 => self.any_gateway(),
            0 => Some(self.rng.choice(&self.players)?.as_ref()?.0),
            _ => Some(self.any_node()?.0),
        }
    }

    /// Empties a node's seat, until [`Self::start_node`].
    pub fn take_node(&mut self) -> Option<(usize, Peer)> {
        let seat = self.rng.usize(..self.nodes.len());
        Some((seat, self.nodes[seat].take()?.0))
    }

    /// Has each node that starts from now on be of the game's second build, if it has one.
    pub fn begin_update(&mut self) {
        self.is_updating = self.script.release_update();
    }

    /// During an update, empties the seat of a node that is of the first build.
    pub fn take_old_node(&mut self) -> Option<(usize, Peer)> {
        let is_old =
            |node: &Option<(_, Rc<game::Dials>)>| node.as_ref().is_some_and(|it| !it.1.is_new);
        let seat = self
            .nodes
            .iter()
            .position(is_old)
            .filter(|_| self.is_updating)?;
        Some((seat, self.nodes[seat].take()?.0))
    }

    /// Stops a node that was taken from its seat, and starts another there.
    pub fn replace_node(&mut self, seat: usize, node: Peer) {
        let now = self.stage.instant(node);
        self.stage.node_mut(node).link.leave(now);
        self.start_node(seat);
    }

    /// Empties a player's seat, until [`Self::log_in`].
    pub fn take_client(&mut self) -> Option<(usize, Peer)> {
        let seat = self.rng.usize(..self.players.len());
        Some((seat, self.players[seat].take()?.0))
    }

    /// Lets a client reconnect; or any, if `peer` is a daemon or a gateway.
    pub fn excuse(&mut self, peer: Peer) {
        self.all_excused |= self.stage.doors.contains(&peer);
        for (client, dials) in self.players.iter().flatten() {
            let now = self.all_excused || *client == peer;
            dials.excused.update(|before| before || now);
        }
    }

    pub fn force_handoffs(&mut self, every: Option<u64>) {
        self.stage.store.settings.handoff.force_every = every;
        let settings = self.stage.store.settings.clone();
        self.stage.daemon_mut().reconfigure(settings);
    }
}
