//! A world of 1024 by 1024, in strips from west to east, and players who type commands.

use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

use quadmesh::client::Event;
use quadmesh::sim::{Peer, Stage, small_world};
use quadmesh::testing::Behaviour;
use quadmesh::{Class, EntityId, Place, Position, SpaceId, Target};

use crate::game::{self, Frontier, Pioneer, Settler, VIEW_RADIUS};

pub const SECOND: Duration = Duration::from_secs(1);
const SIDE: f64 = 1024.0;

pub fn at(x: f64, y: f64) -> Position {
    Position::new(x, y, 0.0)
}

pub struct Land {
    stage: Stage,
    pub nodes: Vec<Peer>,
}

impl Deref for Land {
    type Target = Stage;

    fn deref(&self) -> &Stage {
        &self.stage
    }
}

impl DerefMut for Land {
    fn deref_mut(&mut self) -> &mut Stage {
        &mut self.stage
    }
}

impl Land {
    pub fn empty() -> Self {
        let mut settings = small_world(SIDE, 64.0, 16.0);
        settings.clients.grace = SECOND / 10;
        let (stage, nodes) = (Stage::new(Instant::now(), 9, settings), Vec::new());
        Self { stage, nodes }
    }

    /// One more node than there are borders.
    pub fn with_borders(borders: &[f64]) -> Self {
        let mut land = Self::empty();
        let edges = [&[0.0], borders, &[SIDE]].concat();
        for strip in edges.windows(2) {
            land.add_node([strip[0], strip[1]], 0);
        }
        land.run_for(2 * SECOND);
        land
    }

    pub fn add_node(&mut self, [west, east]: [f64; 2], load_ticks: u64) -> Peer {
        let options = game::options(&format!("node {}", self.nodes.len()));
        self.add_node_with(options.area(at(west, 0.0), at(east, SIDE)), load_ticks)
    }

    pub fn add_node_with(&mut self, options: quadmesh::node::Options, load_ticks: u64) -> Peer {
        let mut game = Frontier::new(load_ticks);
        let node = self.start_node(&options, move |step| game.step(step));
        self.nodes.push(node);
        node
    }

    pub fn log_in(&mut self, name: &str, start: Position) -> Peer {
        let bot = Pioneer::new(0);
        let client = self.add_player(name, &bot.token_data(start), bot.options());
        self.connection_mut(client).focus_around(VIEW_RADIUS);
        client
    }

    /// Waits until the avatar is with the node of its cell.
    pub fn embark(&mut self, name: &str, start: Position) -> (Peer, EntityId) {
        let client = self.log_in(name, start);
        let avatar = self.embarked(client);
        self.run_for(SECOND / 2);
        (client, avatar)
    }

    /// Gives a command, and returns its reply.
    #[track_caller]
    pub fn order(&mut self, client: Peer, line: &str) -> String {
        let before = self.client(client).events.len();
        self.send_command(client, line);
        let answer = |stage: &Stage| {
            let mut news = stage.client(client).events[before..].iter();
            news.find_map(|event| match event {
                Event::Answer { outcome, .. } => Some(outcome.clone()),
                _ => None,
            })
        };
        self.run_until("an answer", |stage| answer(stage).is_some());
        String::from_utf8(answer(self).unwrap().unwrap().to_vec()).unwrap()
    }

    /// Makes an entity, and waits until it is with the node of its cell.
    pub fn put<C: Class + 'static>(&mut self, state: C, at: Position) -> EntityId {
        let node = self.nodes[0];
        let id = self.in_step(node, move |step| step.spawn(&state, at).unwrap());
        self.run_for(SECOND / 2);
        id
    }

    /// Which of the nodes owns an entity.
    pub fn strip_of(&self, id: EntityId) -> Option<usize> {
        let owner = self.owner(id)?;
        self.nodes.iter().position(|node| *node == owner)
    }

    pub fn strips_of<const N: usize>(&self, ids: [EntityId; N]) -> [Option<usize>; N] {
        ids.map(|id| self.strip_of(id))
    }

    pub fn settler(&self, id: EntityId) -> Settler {
        self.read(id).unwrap()
    }

    pub fn find(&self, target: &Target) -> Option<EntityId> {
        Some(self.world().table().record(self.world().find(target)?).id)
    }

    pub fn place(&self, id: EntityId) -> Place {
        let (table, grid) = (self.world().table(), self.world().rules().grid);
        grid.place(table.row(table.find(id).unwrap()).spot())
    }

    pub fn space(&self, id: EntityId) -> SpaceId {
        self.place(id).space().unwrap()
    }

    pub fn park(&mut self, client: Peer) {
        let before = self.world().entities.parked();
        self.connection_mut(client).leave();
        self.run_until("the parking", |stage| {
            stage.world().entities.parked() > before
        });
    }

    pub fn wait_until_saved(&mut self) {
        let mark = self.daemon_mut().mark();
        self.run_until("a save", |stage| stage.daemon().saved_mark() >= mark);
    }

    /// Crashes the daemon, and waits until each entity has a node again.
    pub fn crash_daemon(&mut self) {
        self.crash(Peer::DAEMON);
        self.run_for(SECOND / 10);
        self.restart(Peer::DAEMON);
        let nodes = self.nodes.len();
        self.run_until("the nodes", |stage| {
            let status = stage.daemon().report().status;
            status.nodes == nodes && status.unowned == 0
        });
        self.run_for(2 * SECOND);
    }
}
