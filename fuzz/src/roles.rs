//! The daemon, a gateway, a node and a client as they ship, each with puppets for peers.
//!
//! What one does follows from the records of its turns alone, so a recording replays.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use quadmesh::bots::{Behaviour, Bot, Route};
use quadmesh::client::DialedConnection;
use quadmesh::daemon::{Daemon, LastSave, Settings, Written};
use quadmesh::gateway::{ExtraGateway, Now};
use quadmesh::model::limits::MAX_MESH_MESSAGE;
use quadmesh::node::{Link, NodeState};
use quadmesh::sandbox::Pattern;
use quadmesh::transport::{Claims, Machine};
use quadmesh::wire::client::{MAX_FROM_CLIENT, MAX_TO_CLIENT};
use quadmesh::world::{self, Image, JournalRecord, LoadError, Pages, World};
use quadmesh::{Position, wire};

use crate::game::{self, Deer, Frontier, Pioneer};
use crate::puppet::{PIN, PUPPET, Puppet, secret};
use crate::script::Record;

// The lanes. The last player comes in by the extra gateway.
pub const NODES: [u8; 2] = [0, 1];
pub const GATEWAY: u8 = 2;
pub const PLAYERS: [u8; 3] = [3, 4, 5];

pub const UNIX_START: u64 = 1_800_000_000;
const SIDE: f64 = 256.0;
/// Half a tick, so that an answer comes within the tick of its question.
const TURN: Duration = Duration::from_millis(25);

pub fn at_turn(turn: usize) -> Now {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    Now {
        instant: *EPOCH + TURN * turn as u32,
        unix_seconds: UNIX_START,
    }
}

pub trait Role {
    /// Takes the records that are on its lanes, and returns what it says.
    fn turn(&mut self, now: Now, records: &[Record]) -> Vec<Record>;
    /// Counts what only a well-formed talk brings about.
    fn progress(&self) -> u64;
}

pub struct DaemonRole {
    pub daemon: Daemon,
    pub saved: Pages,
    /// From the record of that checkpoint on.
    pub journal: Vec<JournalRecord>,
}

/// Everything happens within a few ticks.
pub fn hasty_settings() -> Settings {
    let mut settings = quadmesh::sim::small_world(SIDE, 32.0, 2.0);
    settings.clients.grace = 4 * TURN;
    settings.balancing.interval = 8 * TURN;
    settings.saving.checkpoint_interval = 12 * TURN;
    (settings.handoff.min_stay, settings.handoff.force_every) = (1, Some(12));
    settings
}

impl DaemonRole {
    pub fn open(saved: Pages) -> Result<Self, LoadError> {
        let (now, seed) = (at_turn(0).instant, Some([2; 32]));
        let mut daemon = Daemon::open(hasty_settings(), secret(), &saved, 1, now, seed)?;
        let (mesh, clients) = (&[NODES[0], NODES[1], GATEWAY], &[PLAYERS[0], PLAYERS[1]]);
        Puppet::dial(&mut daemon.mesh, mesh, MAX_MESH_MESSAGE);
        Puppet::dial(daemon.clients(), clients, MAX_FROM_CLIENT);
        Ok(Self {
            daemon,
            saved,
            journal: Vec::new(),
        })
    }

    pub fn new() -> Self {
        Self::open(Pages::new()).expect("a new world opens")
    }

    /// Whatever the daemon has taken in, it must be able to report and to load again.
    pub fn check(&mut self) -> Pages {
        let daemon = &mut self.daemon;
        _ = std::hint::black_box((daemon.report(), daemon.players("", "", 10)));
        daemon.end_saving(LastSave::Record);
        self.save(at_turn(0).instant);
        let position = world::Position::of(&self.saved)
            .unwrap()
            .expect("it has a journal");
        let mut image = Image::new(&self.saved, position).expect("its checkpoint is sound");
        let replayed = self
            .journal
            .iter()
            .try_for_each(|record| image.apply(record));
        let pages = replayed
            .and_then(|()| image.into_pages())
            .expect("its journal fits");
        let settings = hasty_settings();
        let opened = World::open((settings.rules, settings.tile_side()), &pages, 1, 1);
        opened.expect("what the daemon saved opens");
        pages
    }

    fn save(&mut self, now: std::time::Instant) {
        let Some(save) = self.daemon.poll_save(now, 0) else {
            return;
        };
        self.daemon.written(now, Written::Record(save.number));
        if let Some(checkpoint) = save.checkpoint {
            checkpoint.apply_to(&mut self.saved);
            self.journal.clear();
            self.daemon.written(now, Written::Checkpoint(save.number));
        }
        self.journal.extend(save.record.map(|(_, record)| record));
    }
}

impl Role for DaemonRole {
    fn turn(&mut self, now: Now, records: &[Record]) -> Vec<Record> {
        self.save(now.instant);
        let daemon = &mut self.daemon;
        Puppet::of(&mut daemon.mesh).say(records);
        Puppet::of(daemon.clients()).say(records);
        daemon.advance(now);
        let mut heard = Puppet::of(&mut daemon.mesh).hear();
        heard.extend(Puppet::of(daemon.clients()).hear());
        heard
    }

    fn progress(&self) -> u64 {
        self.daemon.report().counters.commits
    }
}

pub struct GatewayRole {
    gateway: ExtraGateway,
}

impl GatewayRole {
    pub fn new() -> Self {
        let (now, seed) = (at_turn(0).instant, Some([3; 32]));
        let mut gateway = ExtraGateway::new(("extra", &secret()), vec![PUPPET], now, seed);
        Puppet::listen(gateway.mesh(), &GATEWAY, MAX_MESH_MESSAGE);
        Puppet::dial(gateway.clients(), &[PLAYERS[2]], MAX_FROM_CLIENT);
        Self { gateway }
    }
}

impl Role for GatewayRole {
    fn turn(&mut self, now: Now, records: &[Record]) -> Vec<Record> {
        let gateway = &mut self.gateway;
        Puppet::of(gateway.mesh()).say(records);
        Puppet::of(gateway.clients()).say(records);
        gateway.advance(now);
        let mut heard = Puppet::of(gateway.mesh()).hear();
        heard.extend(Puppet::of(gateway.clients()).hear());
        heard
    }

    fn progress(&self) -> u64 {
        self.gateway.report().updates_sent
    }
}

pub struct NodeRole {
    link: Link,
    node_state: NodeState,
    game: Frontier,
    steps: u64,
}

impl NodeRole {
    pub fn new(lane: &'static u8) -> Self {
        let options = game::options(&format!("node-{lane}"));
        let mut link = Link::new(&options, vec![PUPPET], &secret(), Some([4; 32]));
        Puppet::listen(link.endpoint(), lane, MAX_MESH_MESSAGE);
        Self {
            link,
            node_state: NodeState::new(&options),
            game: Frontier::new(0),
            steps: 0,
        }
    }

    pub fn drain(&mut self) {
        self.link.start_drain();
    }
}

impl Role for NodeRole {
    fn turn(&mut self, now: Now, records: &[Record]) -> Vec<Record> {
        Puppet::of(self.link.endpoint()).say(records);
        self.link.advance(now.instant);
        if let Some(batch) = self.link.take_batch()
            && self.node_state.take_in(batch, &mut self.link)
        {
            let mut step = self.node_state.step(&mut self.link);
            self.steps += u64::from(self.game.step(&mut step).is_ok());
            step.commit();
        }
        Puppet::of(self.link.endpoint()).hear()
    }

    fn progress(&self) -> u64 {
        self.steps
    }
}

pub struct PlayerRole {
    pub bot: Bot,
    turns: u32,
}

impl PlayerRole {
    pub fn new(lane: &'static u8) -> Self {
        let (seed, now) = (u64::from(*lane), at_turn(0).instant);
        let bounds = [0.0, SIDE].map(|edge| Position::new(edge, edge, 0.0));
        let route = Route::pattern(Pattern::Border, seed, bounds);
        let pioneer = Pioneer::new(seed);
        let token = secret().seal(&Claims {
            id: seed.into(),
            player: format!("bot-{}", lane - PLAYERS[0]),
            data: pioneer.token_data(route.start()),
            issued: UNIX_START,
            expires: UNIX_START + 60,
            resumes: None,
        });
        let (door, login) = ((vec![PUPPET], *PIN), (wire::Role::Player, token));
        let mut connection = DialedConnection::new(pioneer.options(), door, login, Some([5; 32]));
        Puppet::listen(connection.endpoint(), lane, MAX_TO_CLIENT);
        Self {
            bot: Bot::behaving(Box::new(pioneer), connection, route, [now; 2], seed),
            turns: u32::from(*lane) * 3,
        }
    }

    /// Does in a second what a pioneer would take a minute over. Any of it may be refused.
    fn meddle(&mut self, now: Instant) -> Option<()> {
        let world = &mut self.bot.connection;
        let (at, shown) = (world.avatar()?.position(), world.time(now)? - 2.0);
        let other = world.entities().nth(self.turns as usize % 7);
        let other = other.map(|it| (it.id(), it.position_at(shown)));
        let (other, there) = other.unwrap_or_default();
        self.turns += 1;
        let command = match self.turns % 26 {
            0 => "guild west".into(),
            2 => "banner onward".into(),
            4 => "say hello".into(),
            6 => format!("loose {} {}", there.x - at.x, there.y - at.y),
            8 => format!("ride {other}"),
            10 => format!("open {other}"),
            12 => "friend bot-1".into(),
            14 => "camp".into(),
            16 => "delve bot-0".into(),
            18 => return world.propose_spawn(&Deer::default(), at).ok().map(drop),
            20 => {
                let proposed = world.propose(other, &Deer::default(), Some(at));
                return proposed.ok().map(drop);
            }
            22 => "collapse".into(),
            24 => "die".into(),
            _ => return None,
        };
        world.send_command(command.as_bytes()).ok().map(drop)
    }
}

impl Role for PlayerRole {
    fn turn(&mut self, now: Now, records: &[Record]) -> Vec<Record> {
        Puppet::of(self.bot.endpoint()).say(records);
        self.meddle(now.instant);
        self.bot.advance(now.instant);
        Puppet::of(self.bot.endpoint()).hear()
    }

    fn progress(&self) -> u64 {
        self.bot.connection.stats().entity_updates
    }
}
