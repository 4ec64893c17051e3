//! The set for sleep: a long wood on two nodes, of which a player sees a small part.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::time::{Duration, Instant};

use quadmesh::daemon::Settings;
use quadmesh::node::{self, Error, Event, Step};
use quadmesh::sim::{Peer, Stage, small_world};
use quadmesh::world::archive::Limits;
use quadmesh::world::{DumpedEntity, SleepSettings};
use quadmesh::{EntityId, Place, Position, Simulated, client};

use crate::scene::SECOND;

pub const SIDE: f64 = 2048.0;
pub const RADIUS: f64 = 60.0;
pub const TREES: usize = 200;

quadmesh::class! {
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct Tree as "tree", sleeps = true {
        /// Ticks that it was stepped or has slept.
        pub age: u64 => Everyone,
        /// The bodies of its messages, letters and timers.
        pub heard: Vec<String> => Owner,
    }
}

quadmesh::class! {
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct Walker as "walker" {
        /// In units a tick, along x.
        pub speed: f64 => Owner,
        pub heard: Vec<String> => Player,
    }
}

pub fn at(x: f64) -> Position {
    Position::new(x, 100.0, 0.0)
}

pub fn settings() -> Settings {
    let mut settings = small_world(SIDE, 32.0, 4.0);
    settings.clients.grace = SECOND / 2;
    settings.saving.checkpoint_interval = SECOND;
    settings.sleep = SleepSettings {
        linger: SECOND,
        parked: SECOND / 2,
        archive: Limits {
            block_bytes: 200,
            pack_bytes: 2000,
            merge_bytes: 16,
            ..Limits::default()
        },
    };
    settings
}

fn hear(step: &mut Step<'_>, id: EntityId, body: &[u8]) -> Result<(), Error> {
    let mut entity = step.entity_mut(id)?;
    let field = if entity.as_entity().is::<Tree>() {
        Tree::heard
    } else {
        Walker::heard
    };
    let mut heard = entity.get(field).unwrap();
    heard.push(String::from_utf8_lossy(body).into());
    Ok(entity.set(field, heard)?)
}

/// Returns the events that it has no use for.
fn play(step: &mut Step<'_>) -> Result<Vec<Event>, Error> {
    let mut others = Vec::new();
    while let Some(event) = step.next_event() {
        match event {
            Event::Join(join) => {
                let start = at(10.0 * f64::from(join.data[0]));
                step.accept_join(join, &Walker::default(), start)?;
            }
            Event::Message { entity, body, .. }
            | Event::Letter { entity, body, .. }
            | Event::Timer { entity, body, .. } => hear(step, entity, &body)?,
            Event::Woke { entity, slept, .. } => {
                let mut tree = step.entity_mut(entity)?;
                tree.set(Tree::age, tree.get(Tree::age).unwrap() + slept)?;
            }
            Event::LoadTerrain(ref terrain) => {
                step.terrain_loaded(terrain);
                others.push(event);
            }
            other => others.push(other),
        }
    }
    while let Some(mut entity) = step.next_due() {
        let due = entity.due().len();
        match (entity.get(Tree::age), entity.get(Walker::speed)) {
            (Some(age), _) => entity.set(Tree::age, age + due as u64)?,
            (_, Some(speed)) if speed != 0.0 => {
                entity.set_position(at(entity.position().x + speed * due as f64))?;
            }
            _ => {}
        }
    }
    Ok(others)
}

pub struct Wood {
    stage: Stage,
    pub nodes: [Peer; 2],
    /// Tree `n` has the key "tree n", and stands at x = 10 n.
    pub trees: Vec<EntityId>,
    /// The tick at which they were planted.
    pub planted: u64,
    /// What the game had no use for, from every node.
    pub events: Rc<RefCell<Vec<Event>>>,
}

impl Wood {
    /// Returns once every tree sleeps in a pack, and none of those is in the daemon's cache.
    pub fn new() -> Self {
        Self::with(|options| options)
    }

    pub fn with(adjust: fn(node::Options) -> node::Options) -> Self {
        let (mut stage, events) = (
            Stage::new(Instant::now(), 1, settings()),
            Rc::<RefCell<Vec<_>>>::default(),
        );
        let nodes = ["a", "b"].map(|name| {
            let (options, events) = (
                node::Options::new(name).class::<Tree>().class::<Walker>(),
                events.clone(),
            );
            stage.start_node(&adjust(options), move |step| {
                play(step).map(|it| events.borrow_mut().extend(it))
            })
        });
        stage.run_for(SECOND);
        let planted = stage.in_step(nodes[0], |step| {
            for n in 0..TREES {
                let key = format!("tree {n}");
                step.spawn_keyed(&key, &Tree::default(), at(10.0 * n as f64), None)
                    .unwrap();
            }
            step.tick().0
        });
        let mut wood = Self {
            stage,
            nodes,
            trees: Vec::new(),
            planted,
            events,
        };
        wood.await_sleepers(TREES);
        let mut all = wood.world().dump(None).entities;
        all.sort_by_key(|tree| tree.spot.unwrap().point.x);
        wood.trees = all.iter().map(|tree| tree.id).collect();
        wood.restart();
        wood
    }

    /// Crashes the daemon once it has saved all, and waits for the nodes to be back.
    pub fn restart(&mut self) {
        self.run_for(SECOND);
        let leader = self.leader();
        self.crash(leader);
        self.restart_daemon();
        self.run_until("the nodes", |stage| stage.daemon().node_names().len() == 2);
        self.run_ticks(5);
    }

    #[track_caller]
    pub fn await_sleepers(&mut self, count: usize) {
        self.run_until("sleep", |stage| {
            stage.world().sleep.tally.sleeping() == count
        });
    }

    /// `x` counts only for a first join, and is a multiple of 10.
    pub fn dial(&mut self, player: &str, x: f64) -> Peer {
        let options = client::Options::new().class::<Tree>().class::<Walker>();
        let client = self.add_player(player, &[(x / 10.0) as u8], options);
        self.client_mut(client).watch_around(RADIUS);
        client
    }

    pub fn join(&mut self, player: &str, x: f64) -> (Peer, EntityId) {
        let client = self.dial(player, x);
        (client, self.embarked(client))
    }

    /// Has a player leave, and waits until their avatar has left memory and every cache.
    pub fn archive(&mut self, client: Peer) {
        let avatar = self.avatar(client).id();
        self.connection_mut(client).leave();
        self.run_until("its archiving", |stage| {
            stage.world().table().find(avatar).is_none()
        });
        self.restart();
    }

    pub fn spawn_walker(&mut self, place: impl Into<Place>) -> EntityId {
        let (node, place) = (self.nodes[0], place.into());
        let id = self.in_step(node, move |step| {
            step.spawn(&Walker::default(), place).unwrap()
        });
        self.run_for(SECOND);
        id
    }

    /// Wherever it is.
    pub fn find(&self, id: EntityId) -> Option<DumpedEntity> {
        let all = self.world().dump(None).entities;
        all.into_iter().find(|entity| entity.id == id)
    }

    /// Wakes a tree by a letter, and gives what it had heard before that.
    pub fn heard_by(&mut self, tree: EntityId) -> Vec<String> {
        let key = format!("{:?}", self.time());
        self.ask(|daemon| daemon.post_letter(&key, tree.into(), "?".into()))
            .unwrap()
            .unwrap();
        let has_read = |it: &Tree| it.heard.last().is_some_and(|last| last == "?");
        self.run_until("the letter", |stage| {
            stage.read(tree).as_ref().is_some_and(has_read)
        });
        let heard = self.read::<Tree>(tree).unwrap().heard.into_iter();
        heard.filter(|body| body != "?").collect()
    }

    /// Repeats a question for as long as it waits for the store.
    pub fn ask<T>(
        &mut self,
        question: impl Fn(&mut quadmesh::daemon::Daemon) -> quadmesh::daemon::Fetched<T>,
    ) -> quadmesh::daemon::Fetched<T> {
        for _ in 0..1000 {
            match question(self.daemon_mut()) {
                Err(quadmesh::world::archive::ArchiveError::Pending) => {
                    self.run_for(Duration::from_millis(10))
                }
                answer => return answer,
            }
        }
        panic!("the store never answered");
    }

    pub fn count(&self, wanted: impl Fn(&Event) -> bool) -> usize {
        self.events.borrow().iter().filter(|it| wanted(it)).count()
    }
}

impl Deref for Wood {
    type Target = Stage;

    fn deref(&self) -> &Stage {
        &self.stage
    }
}

impl DerefMut for Wood {
    fn deref_mut(&mut self) -> &mut Stage {
        &mut self.stage
    }
}
