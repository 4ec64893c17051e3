//! The set for most scenarios: node a has the left half of the world, and b the right.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::time::{Duration, Instant};

use quadmesh::client;
use quadmesh::daemon::Settings;
use quadmesh::daemon::report::NodeReport;
use quadmesh::node::{self, Error, Event, Step, TransferId, TransferRefusal};
use quadmesh::sandbox::{self, Npc, Order, Pattern};
use quadmesh::sim::{Peer, Stage, small_world};
use quadmesh::world::Start;
use quadmesh::{Blob, EntityError, EntityId, Position, Simulated};

pub const SIDE: f64 = 256.0;
pub const BORDER: f64 = SIDE / 2.0;
pub const MARGIN: f64 = 4.0;
pub const SECOND: Duration = Duration::from_secs(1);
/// Where a scenario plays, unless it says otherwise.
const Y: f64 = 60.0;

quadmesh::class! {
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct Thing as "thing" {
        /// In units a tick, along x.
        pub speed: f64 => Owner,
        pub steps: u64 => Owner,
        /// A message takes 10 of it.
        pub health: i64 => Everyone,
        pub items: u32 => Nodes,
        /// The first byte of each command.
        pub commands: Vec<u8> => Owner,
        pub load: Blob => Nodes,
    }
}

pub fn at(x: f64) -> Position {
    Position::new(x, Y, 0.0)
}

pub fn settings() -> Settings {
    let mut settings = small_world(SIDE, 32.0, MARGIN);
    settings.clients.grace = SECOND / 2;
    settings
}

/// A node for the half of the world that begins at `x`.
pub fn half(name: &str, x: f64) -> node::Options {
    let [min, max] = [(x, 0.0), (x + BORDER, SIDE)].map(|(x, y)| Position::new(x, y, 0.0));
    node::Options::new(name).area(min, max)
}

pub fn stage() -> Stage {
    Stage::new(Instant::now(), 1, settings())
}

/// The predicted step: an input is so many units along x.
fn walk(avatar: &mut impl Simulated, input: &[u8]) -> Result<(), EntityError> {
    let mut position = avatar.position();
    position.x += f64::from(input[0]);
    avatar.set_position(position)
}

/// Returns the events that it has no use for.
fn play(step: &mut Step<'_>) -> Result<Vec<Event>, Error> {
    let mut others = Vec::new();
    while let Some(event) = step.next_event() {
        match event {
            Event::Join(join) => {
                let start = at(join.data[0].into());
                step.accept_join(join, &Thing::default(), start)?;
            }
            Event::Input { avatar, body, .. } => walk(&mut step.entity_mut(avatar)?, &body)?,
            Event::Message { entity, .. } => change(step, entity, |thing| thing.health -= 10),
            Event::Command(command) => {
                let avatar = command.avatar.unwrap();
                change(step, avatar, |thing| thing.commands.push(command.body[0]));
                step.accept_command(command, &[])?;
            }
            other => others.push(other),
        }
    }
    while let Some(mut thing) = step.next_due() {
        let (due, mut position) = (thing.due().len(), thing.position());
        thing.set(Thing::steps, thing.get(Thing::steps).unwrap() + due as u64)?;
        position.x += thing.get(Thing::speed).unwrap() * due as f64;
        if !thing.as_entity().is_global() {
            thing.set_position(position)?;
        }
    }
    Ok(others)
}

pub fn change(step: &mut Step<'_>, id: EntityId, edit: impl FnOnce(&mut Thing)) {
    let mut entity = step.entity_mut(id).unwrap();
    let mut thing = entity.as_entity().read().unwrap();
    edit(&mut thing);
    entity.write(&thing).unwrap();
}

pub struct Scene {
    pub stage: Stage,
    /// What the game had no use for, from every node.
    pub events: Rc<RefCell<Vec<Event>>>,
}

/// A scene, with nodes a and b.
pub fn halves() -> (Scene, Peer, Peer) {
    Scene::new(settings(), Start::default()).halved()
}

impl Scene {
    pub fn new(settings: Settings, start: Start) -> Self {
        Self {
            stage: Stage::starting_at(Instant::now(), 1, settings, start, Default::default()),
            events: Rc::default(),
        }
    }

    pub fn halved(mut self) -> (Self, Peer, Peer) {
        let a = self.start(half("a", 0.0));
        let b = self.start(half("b", BORDER));
        self.run_for(2 * SECOND);
        (self, a, b)
    }

    pub fn start(&mut self, options: node::Options) -> Peer {
        let events = self.events.clone();
        self.start_node(&options.class::<Thing>(), move |step| {
            play(step).map(|others| events.borrow_mut().extend(others))
        })
    }

    /// Returns once it is committed.
    pub fn spawn(&mut self, node: Peer, position: Position, thing: Thing) -> EntityId {
        let id = self.in_step(node, move |step| step.spawn(&thing, position).unwrap());
        self.run_until("the spawn", |stage| stage.owner(id).is_some());
        id
    }

    pub fn thing(&self, id: EntityId) -> Thing {
        self.read(id).unwrap()
    }

    /// Has its owner move an entity.
    pub fn put(&mut self, id: EntityId, position: Position) {
        self.change_owned(id, move |it| it.set_position(position));
    }

    /// Returns the client and its avatar, once that is on the node of its cell.
    pub fn join(&mut self, player: &str, x: u8) -> (Peer, EntityId) {
        let options = client::Options::new().class::<Thing>();
        let options = options.predict(|avatar, input| walk(avatar, input).unwrap());
        let client = self.add_player(player, &[x], options);
        self.client_mut(client).watch_around(50.0);
        self.embarked(client);
        self.run_for(SECOND);
        (client, self.avatar(client).id())
    }

    /// Has a player leave, and waits until theirs is the one parked avatar.
    #[track_caller]
    pub fn park(&mut self, client: Peer) {
        self.connection_mut(client).leave();
        self.run_until("parking", |stage| stage.world().entities.parked() == 1);
    }

    /// Runs until `node` owns the entity and has acknowledged it.
    #[track_caller]
    pub fn await_owner(&mut self, id: EntityId, node: Peer) -> Duration {
        self.run_until("the entity's new owner", |stage| {
            stage.owner(id) == Some(node) && !stage.daemon().handoffs().ledger().has(id)
        })
    }

    #[track_caller]
    pub fn await_transfer(&mut self, asked: TransferId) -> Result<(), TransferRefusal> {
        let events = self.events.clone();
        let settled =
            |event: &Event| matches!(event, Event::Transfer { transfer, .. } if *transfer == asked);
        self.run_until("the transfer", |_| events.borrow().iter().any(settled));
        let at = events.borrow().iter().position(settled).unwrap();
        match events.borrow_mut().remove(at) {
            Event::Transfer { outcome, .. } => outcome,
            _ => unreachable!(),
        }
    }

    pub fn count(&self, wanted: impl Fn(&Event) -> bool) -> usize {
        self.events.borrow().iter().filter(|e| wanted(e)).count()
    }

    pub fn epoch(&self, id: EntityId) -> u64 {
        self.world().dump(Some(id)).entities[0].epoch.0
    }

    /// The tick that it was born at, if no tick was skipped or run twice since.
    pub fn birth(&self, id: EntityId) -> u64 {
        self.world().dump(Some(id)).entities[0].tick.0 - self.thing(id).steps
    }
}

impl Deref for Scene {
    type Target = Stage;

    fn deref(&self) -> &Stage {
        &self.stage
    }
}

impl DerefMut for Scene {
    fn deref_mut(&mut self) -> &mut Stage {
        &mut self.stage
    }
}

/// The sample game, with both audits on every frame, once its wanderers are spread over the nodes.
pub fn sample<const N: usize>(wanderers: u32, pattern: Pattern) -> (Stage, [Peer; N]) {
    sample_of(Npc::Wanderer, wanderers, pattern)
}

pub fn sample_of<const N: usize>(class: Npc, count: u32, pattern: Pattern) -> (Stage, [Peer; N]) {
    let mut stage = stage();
    let referee = stage.referee.as_mut().unwrap();
    referee.audit(|cut| quadmesh::bots::audit::audit(cut).unwrap());
    let nodes = std::array::from_fn(|index| {
        let name = ["a", "b", "c", "d"][index];
        stage.start_node(&sandbox::node_options(name), sandbox::play)
    });
    let admin = stage.add_admin();
    for order in Order::npcs(class, count, pattern) {
        stage.send_command(admin, order.encode());
    }
    stage.run_for(4 * SECOND);
    assert_eq!(stage.daemon().report().status.entities, count as usize);
    (stage, nodes)
}

pub fn report(stage: &Stage, name: &str) -> NodeReport {
    let mut nodes = stage.daemon().report().nodes.into_iter();
    nodes.find(|node| node.name == name).unwrap_or_default()
}

pub fn owned_by(stage: &Stage, node: Peer) -> usize {
    let cut = stage.world().dump(None);
    let owners = cut.entities.iter().map(|entity| stage.owner(entity.id));
    owners.filter(|owner| *owner == Some(node)).count()
}

/// The most ticks that any entity is behind the world.
pub fn lag(stage: &Stage) -> u64 {
    let cut = stage.world().dump(None);
    let lags = cut.entities.iter().map(|e| cut.tick.since(e.tick));
    lags.max().unwrap()
}
