//! The daemon, as a state machine with no I/O.
//!
//! This file is the order of a tick: it begins, nodes commit, the frame is published, and then
//! come handoffs, ghosts, snapshots and balancing. Each decision belongs to one of the parts.

mod actions;
mod clock;
mod dilation;
mod frontend;
mod held;
mod inspect;
mod instances;
pub mod lease;
mod map;
mod memory;
mod mesh;
mod nodes;
mod phase;
mod poison;
mod rebalancer;
pub mod report;
mod saver;
mod saving;
mod settings;
mod telemetry;
mod unacked;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::gateway::{Now, Remedies, Sweeps};
use crate::handoff::Handoffs;
use crate::model::limits::{MAX_MESH_MESSAGE, MAX_NODES};
use crate::pool::Pool;
use crate::transport::{self, Endpoint, MAX_UNTRUSTED_LINKS, Profile, Secret};
use crate::world::archive::ArchiveError;
use crate::world::{EventKind, LoadError, Pages, Particulars, World, sleep};

pub use actions::Cancellation;
pub use inspect::{EntitySearch, EventSearch, Listing};
pub use memory::{Memory, MemoryReading};
pub use phase::Phase;
pub use report::PlayerReport;
pub use saver::{LastSave, Save, Written};
pub use settings::{Balancing, Saving, Settings};

use clock::Clock;
use dilation::Dilation;
use frontend::{ClientFrontend, MAX_GATEWAYS};
use nodes::NodeRegistry;
use poison::PoisonSearch;
use rebalancer::Rebalancer;
use saver::Saver;
use telemetry::Telemetry;

/// Entities, mail and notices go over the mesh in messages of about this size.
const MESSAGE_BYTES: usize = 4 << 20;
/// The clock waits for nodes that are this long behind, and at least 3 ticks.
const MAX_LAG: Duration = Duration::from_millis(150);
/// How much of a tick counts as lost if it begins while most commits are that late.
const UNSERVED_SHARE: f64 = 0.25;
/// Refusing players helps if they are a quarter of the work. One costs the daemon about as much as
/// 100 entities, and a node as much as one.
const ENTITIES_PER_PLAYER: [usize; 2] = [400, 4];

/// An answer that may need the archive. Ask again while it is [`ArchiveError::Pending`].
pub type Fetched<T> = Result<T, ArchiveError>;

type Lap<'a> = &'a mut dyn FnMut(Phase);

pub struct Daemon {
    settings: Settings,
    secret: Secret,
    /// The endpoint of the nodes and the extra gateways.
    pub mesh: Endpoint,
    world: World,
    nodes: NodeRegistry,
    handoffs: Handoffs,
    frontend: ClientFrontend,
    rebalancer: Rebalancer,
    saver: Saver,
    /// The last save that a caller of [`Self::mark`] waits for.
    marked: u64,
    telemetry: Telemetry,
    poison: PoisonSearch,
    clock: Clock,
    dilation: Dilation,
    memory: Memory,
    sweeps: Sweeps,
    /// When its term began.
    began: Instant,
    /// Whether that has been recorded, which waits for the date.
    is_start_recorded: bool,
}

impl Daemon {
    /// Opens a saved world in a new term, or makes one if `saved` is empty. `identity` is random.
    /// It serves nobody until its first checkpoint is saved. `seed` is for simulations alone.
    pub fn open(
        settings: Settings,
        secret: Secret,
        saved: &Pages,
        identity: u128,
        now: Instant,
        seed: Option<[u8; 32]>,
    ) -> Result<Self, LoadError> {
        let grace = settings.rules.ticks(settings.clients.grace);
        let layout = (settings.rules, settings.tile_side());
        let world = World::open(layout, saved, identity, grace)?;
        Ok(Self {
            saver: Saver::new(identity as u64),
            ..Self::serving(world, settings, secret, now, seed)
        })
    }

    /// Like [`Self::open`], on a world that is at hand.
    pub fn serving(
        mut world: World,
        settings: Settings,
        secret: Secret,
        now: Instant,
        seed: Option<[u8; 32]>,
    ) -> Self {
        let transport = transport::Settings {
            profile: Profile::Mesh,
            max_links: MAX_NODES + MAX_GATEWAYS + MAX_UNTRUSTED_LINKS,
            max_message: MAX_MESH_MESSAGE,
            seed,
        };
        world.sleep.configure(settings.sleep);
        let other_seed = seed.map(|seed| seed.map(|byte| !byte));
        Self {
            mesh: Endpoint::server(&secret, transport),
            frontend: ClientFrontend::new(
                &world,
                (&settings.clients, settings.saving.confirm),
                &secret,
                other_seed,
            ),
            world,
            nodes: NodeRegistry::default(),
            handoffs: Handoffs::new(settings.handoff),
            rebalancer: Rebalancer::default(),
            saver: Saver::new(0),
            marked: 0,
            telemetry: Telemetry::default(),
            clock: Clock::new(settings.rules.tick_length(), now),
            poison: PoisonSearch::default(),
            dilation: Dilation::default(),
            memory: Memory::default(),
            sweeps: Sweeps { last: now },
            began: now,
            is_start_recorded: false,
            settings,
            secret,
        }
    }

    /// Until this is called, the caller's thread does all the work.
    pub fn set_pool(&mut self, pool: Pool) {
        self.frontend.set_pool(pool.clone());
        self.world.pool = pool;
    }

    /// The clients' endpoint.
    pub fn clients(&mut self) -> &mut Endpoint {
        &mut self.frontend.links().udp
    }

    pub fn web_links(&mut self) -> &mut crate::transport::web::WebLinks {
        &mut self.frontend.links().web
    }

    pub fn world(&self) -> &World {
        &self.world
    }

    pub fn term(&self) -> u64 {
        self.world.persistence.term()
    }

    pub fn has_nodes(&self) -> bool {
        !self.nodes.all().is_empty()
    }

    pub fn has_clients(&self) -> bool {
        self.frontend.clients() > 0
    }

    pub fn handoffs(&self) -> &Handoffs {
        &self.handoffs
    }

    /// Takes new settings, but for the world's rules and the way of saving.
    pub fn reconfigure(&mut self, settings: Settings) {
        self.frontend.reconfigure(&mut self.mesh, &settings.clients);
        self.handoffs.settings = settings.handoff;
        self.world.sleep.configure(settings.sleep);
        let Settings { rules, saving, .. } = self.settings;
        self.settings = Settings {
            rules,
            saving,
            ..settings
        };
    }

    /// Acts on the datagrams that both endpoints were given, and on the time.
    pub fn advance(&mut self, now: Now) {
        self.advance_saving(now, |_| {}, &mut |_| {});
    }

    /// The same, but `save` is called between publishing a frame and encoding it for clients. A save
    /// that it cuts is then written meanwhile. It must not change the world. `lap` is told of each
    /// phase as that ends.
    pub fn advance_saving(&mut self, now: Now, save: impl FnOnce(&mut Self), lap: Lap<'_>) {
        let instant = now.instant;
        let running = instant.saturating_duration_since(self.began);
        self.world.clocks.set(now.unix_seconds, running);
        if !self.saver.has_begun() {
            self.sweeps.last = instant;
            return;
        }
        if !std::mem::replace(&mut self.is_start_recorded, true) {
            (self.world).record_event(EventKind::DaemonStarted, Particulars::default());
        }
        self.receive_from_mesh(instant);
        lap(Phase::Commits);
        sleep::wake_sleepers(&mut self.world);
        lap(Phase::Sleep);
        self.frontend.receive(now, &mut self.world, &mut self.mesh);
        if let Some(listened) = self.sweeps.poll(instant) {
            self.sweep(now, listened);
            if !self.has_nodes() {
                self.frontend.send_notices(&mut self.world, &self.mesh);
            }
        }
        lap(Phase::Inputs);
        if self.nodes.have_changed() {
            self.rebalance(instant);
            lap(Phase::Balancing);
        }
        let running = self.has_nodes() && !self.is_paused();
        if self.world.published() < self.world.tick()
            && (self.clock.frame_is_due(instant) || self.nodes.have_committed(&self.world.entities))
        {
            self.publish(now, save, lap);
        }
        self.set_time_rate(instant);
        // A node takes only so many entities in a tick, and a new term has all of them to give.
        if self.clock.may_hurry()
            && self.nodes.have_committed(&self.world.entities)
            && (self.handoffs.ledger()).recovery_awaits_tick(self.world.tick())
        {
            self.clock.hurry(instant);
        }
        let ticks = self.clock.advance(instant, running);
        let missed = ticks.map_or(0, |ticks| ticks.missed);
        self.telemetry.counters.missed_ticks += missed;
        let unserved = ticks.map_or(0.0, |_| self.unserved_share());
        let lost = self.clock.length().mul_f64(missed as f64 + unserved);
        self.frontend.overload().observe(instant, lost);
        if let Some(ticks) = ticks {
            self.begin_tick(ticks.passed, lap);
        }
    }

    /// The tick thread was busy for so long.
    pub fn note_work(&mut self, took: Duration) {
        self.frontend.overload().note_work(took);
    }

    /// Call it before each turn. Until it is called, memory has no limit.
    pub fn note_memory(&mut self, reading: MemoryReading) {
        let entities = &self.world.entities;
        // The table has one more row, for the world's mailbox.
        let counts = [entities.count(), entities.table().span() - 1];
        (self.memory).update(reading, self.settings.memory_limit, counts);
        self.frontend.overload().is_memory_full = self.memory.is_full;
    }

    /// In ticks.
    fn max_lag(&self) -> u64 {
        self.world.rules().ticks(MAX_LAG).max(3)
    }

    /// A link moves one window for each of the daemon's turns. So a daemon whose turns are long can
    /// keep its clock while commits pile up on their way. This much of a tick then counts as lost,
    /// which slows the clock only if the daemon is busy.
    fn unserved_share(&self) -> f64 {
        let [late, all] = (self.nodes).count_in_transit(&self.world.entities, self.max_lag());
        match dilation::is_most(late, all) {
            true => UNSERVED_SHARE,
            false => 0.0,
        }
    }

    fn set_time_rate(&mut self, now: Instant) {
        let (entities, min_rate) = (&self.world.entities, self.settings.min_time_rate);
        let [behind, owned] = self.nodes.count_behind(entities, self.max_lag());
        if self.dilation.is_due(now) {
            let (clients, overload) = (self.frontend.clients(), self.frontend.overload());
            // While a recovery lasts, what waits for a node is most of the work.
            let simulated = (owned + entities.unowned()).max(1);
            let [in_daemon, in_nodes] = ENTITIES_PER_PLAYER.map(|each| each * clients >= simulated);
            let (paces, limits) = (
                &mut self.nodes.paces(entities),
                [min_rate, overload.max_rate()],
            );
            let is_too_much = self
                .dilation
                .update(now, (paces, self.nodes.last_cut()), limits);
            overload.remedies = Remedies {
                rate: self.clock.rate().get(),
                min_rate,
                refusing_helps: in_daemon,
                nodes_are_full: in_nodes && is_too_much && dilation::is_most(behind, owned),
            };
        }
        let rate = (self.dilation).rate(dilation::is_most(behind, owned), min_rate);
        if rate != self.clock.rate() {
            self.clock.set_rate(now, rate);
            self.frontend.set_time_rate(&mut self.mesh, rate);
        }
    }

    fn begin_tick(&mut self, passed: u64, lap: Lap<'_>) {
        let (world, nodes) = (&mut self.world, &mut self.nodes);
        world.begin_tick(world.tick() + passed);
        // Commits and intents that came after the frame need not wait for the next.
        nodes.coordinate(&mut self.handoffs).pursue_requests(world);
        world.refresh_tiles();
        lap(Phase::Handoffs);
        nodes.serve(world, &mut self.mesh, false);
        let ledger = self.handoffs.ledger();
        nodes.send_tick(world, &mut self.mesh, ledger, self.memory.is_full);
        lap(Phase::Ghosts);
    }

    fn publish(&mut self, now: Now, cut: impl FnOnce(&mut Self), lap: Lap<'_>) {
        let (world, nodes) = (&mut self.world, &mut self.nodes);
        self.frontend.keep_views_awake(world);
        world.publish();
        lap(Phase::Sleep);
        self.clock.published(world.tick(), now.instant);
        (self.poison).advance((world, nodes, &mut self.handoffs), &mut self.mesh);
        nodes.coordinate(&mut self.handoffs).survey(world);
        // Only for the tiles in which the survey has awarded, parked or evicted something.
        world.refresh_tiles();
        lap(Phase::Handoffs);
        nodes.serve(world, &mut self.mesh, true);
        lap(Phase::Ghosts);
        let save = self.frontend.prepare(now, world, &mut self.mesh);
        lap(Phase::Snapshots);
        cut(self);
        lap(Phase::Saving);
        (self.frontend).serve(now, (&mut self.world, save), &mut self.mesh);
        lap(Phase::Snapshots);
        if self
            .rebalancer
            .is_due(now.instant, &self.settings.balancing)
        {
            self.rebalance(now.instant);
            lap(Phase::Balancing);
        }
    }

    fn rebalance(&mut self, now: Instant) {
        let (world, nodes) = (&mut self.world, &mut self.nodes);
        let node_load = self.settings.balancing.policy.node_load;
        nodes.record_slowness(now, world);
        nodes.update_shares(now, world, (node_load, self.dilation.is_unrelieved()));
        let islands = &mut self.handoffs.islands;
        let rounds =
            (self.rebalancer).round(now, (world, islands), nodes, &self.settings.balancing);
        for (space, moved) in rounds
            .iter()
            .flat_map(|it| it.1.moves.iter().map(|m| (it.0, m)))
        {
            if let Some(from) = moved.from {
                self.handoffs
                    .cell_moved(world.tick(), (space, moved.bounds), from);
            }
        }
        self.telemetry
            .record_rounds(&world.entities, nodes, &rounds);
        nodes.drain_a_retiring_node(world, self.rebalancer.wanted_nodes());
        nodes.find_held_back(world);
        nodes.coordinate(&mut self.handoffs).tend_terrain(world);
        nodes.send_regions(world, &mut self.mesh);
    }

    /// In place of [`Self::advance`], for a daemon that may not serve for now. Its links stay
    /// alive, its clock stands still, and no peer times out for that time.
    pub fn hold(&mut self, now: Instant) {
        self.mesh.handle_timeout(now);
        self.clients().handle_timeout(now);
        self.clock.advance(now, false);
        self.sweeps.last = now;
    }

    /// When to call [`Self::advance`] at the latest.
    pub fn deadline(&mut self) -> Instant {
        if !self.saver.has_begun() {
            return self.sweeps.deadline();
        }
        let is_frame_open = self.world.published() < self.world.tick();
        let timers = [
            self.save_deadline(),
            self.clock.deadline(is_frame_open),
            self.mesh.poll_timeout(),
            self.clients().poll_timeout(),
        ];
        let timers = timers.into_iter().flatten();
        timers.fold(self.sweeps.deadline(), Instant::min)
    }

    /// From offer to ack, for each handoff since the last call.
    pub fn take_handoff_durations(&mut self) -> impl Iterator<Item = Duration> {
        self.telemetry.take_handoff_durations()
    }
}

/// Appends to a queue that keeps only its latest `limit` items.
fn push_latest<T>(queue: &mut VecDeque<T>, item: T, limit: usize) {
    if queue.len() == limit {
        queue.pop_front();
    }
    queue.push_back(item);
}
