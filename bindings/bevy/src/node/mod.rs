//! A Bevy app as a node.
//!
//! Each update takes one step. It runs [`MeshEvents`] once and [`MeshTick`] for each tick that is
//! due, and then commits all that their systems have done, whole. Between steps an entity may have
//! gone to another node already, so what other schedules do to one is undone.

mod messages;
mod reading;
pub(crate) mod writing;

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use bevy_app::{App, AppExit, Plugin, PreUpdate};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::ScheduleLabel;
use quadmesh::node::{Drain, Error, Event, Options, Step};
use quadmesh::{EntityId, Node, Secret, Tick};

pub use messages::{
    Answer, Joining, Mail, MailKind, NodeEvent, PlayerCommand, PlayerInput, PlayerJoined, Refused,
    RefusedCause, SendMail, WorldCreated,
};

use crate::declaring::Declarations;
use crate::mirror::{MeshEntities, Up, put};
use writing::Writer;

/// The schedule for systems that read this module's messages. It runs at the start of each step,
/// and again if something was [`Refused`].
#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
pub struct MeshEvents;

/// The schedule for systems that let time pass. It runs for each tick that any entity has due, so
/// query `With<Due>`.
#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
pub struct MeshTick;

/// The schedule for systems that act on the physics' impacts. It runs once, at the end of each step.
#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
pub struct AfterPhysics;

/// Marks the entities to step in this run of [`MeshTick`]. One that has just come from another node
/// may be behind the rest, and then has some runs to itself.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Due;

/// Marks a read-only copy of another node's entity. Changing or despawning it has no effect on that.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ghost;

/// The world's time. Take it from here, and not from a clock.
#[derive(Resource, Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct MeshTime {
    /// In [`MeshTick`], the tick that is being run. Elsewhere, that of the step.
    pub tick: Tick,
    /// The length of a tick.
    pub delta_secs: f32,
}

type Task = Box<dyn FnOnce(&mut Step<'_>, &World) -> Result<(), Error> + Send + Sync>;

/// Reaches all else that a [`Step`] can do, such as timers, attachments, spaces and notices.
#[derive(Resource, Default)]
pub struct StepQueue(Vec<Task>);

impl StepQueue {
    /// Runs `task` in this step, once the systems' changes are written. What they spawned has its
    /// [`MeshId`](crate::MeshId) by then. An error gives a [`Refused`]. A task that is pushed
    /// between steps runs in the next.
    pub fn push(
        &mut self,
        task: impl FnOnce(&mut Step<'_>, &World) -> Result<(), Error> + Send + Sync + 'static,
    ) {
        self.0.push(Box::new(task));
    }
}

/// Makes the app a node. It connects in its first update, and the app exits once it is drained.
pub struct NodePlugin {
    daemon: Option<(Options, String, Secret)>,
    wait: Duration,
}

impl NodePlugin {
    /// `daemon` is the daemon's mesh address. The classes that the app declares are added to `options`.
    pub fn new(options: Options, daemon: impl Into<String>, secret: Secret) -> Self {
        Self {
            daemon: Some((options, daemon.into(), secret)),
            wait: Duration::from_millis(100),
        }
    }

    /// A node with no link, for a [`Simulation`](quadmesh::testing::Simulation). Give that the
    /// [`options`] and [`run_step`].
    pub fn simulated() -> Self {
        let (daemon, wait) = (None, Duration::ZERO);
        Self { daemon, wait }
    }

    /// How long an update waits for the next tick: 100 ms by default, so that a headless app needs
    /// no pause of its own. An app that draws frames sets zero.
    #[must_use]
    pub fn wait(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }
}

/// The node itself, from the first update on. It is away while a step runs.
#[derive(Resource)]
pub struct MeshNode(Mutex<Node>);

impl MeshNode {
    /// To drain it, or to ask whether a commit is saved.
    pub fn get(&mut self) -> &mut Node {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Plugin for NodePlugin {
    fn build(&self, app: &mut App) {
        app.init_resource::<Declarations>()
            .init_resource::<MeshEntities>()
            .init_resource::<Up>();
        app.init_resource::<MeshTime>().init_resource::<StepQueue>();
        app.init_schedule(MeshEvents).init_schedule(MeshTick);
        messages::add_all(app);
        Writer::install(app);
        let (Some((options, daemon, secret)), wait) = (self.daemon.clone(), self.wait) else {
            return;
        };
        app.add_systems(PreUpdate, move |world: &mut World| {
            if let Err(why) = update(world, (&options, &daemon, &secret), wait) {
                // A headless app often has no subscriber for the log.
                quadmesh::model::report_refusal("the node has stopped", why);
                world.write_message(AppExit::error());
            }
        });
    }
}

fn update(
    world: &mut World,
    (bare, daemon, secret): (&Options, &str, &Secret),
    wait: Duration,
) -> Result<(), String> {
    if !world.contains_resource::<MeshNode>() {
        let node = Node::connect(options(world, bare.clone()), daemon, secret);
        world.insert_resource(MeshNode(Mutex::new(node.map_err(|it| it.to_string())?)));
    }
    world.resource_scope(|world, mut node: Mut<MeshNode>| {
        if let Some(mut step) = node.get().next_step(wait).map_err(|it| it.to_string())? {
            run_step(world, &mut step);
            step.commit();
        }
        if node.get().drain_state() == Some(Drain::Done) {
            world.write_message(AppExit::Success);
        }
        Ok(())
    })
}

/// `options`, with the classes that the app has declared.
pub fn options(world: &World, options: Options) -> Options {
    let classes = world.resource::<Declarations>().classes.iter();
    classes.fold(options, |options, class| (class.for_node)(options))
}

/// All that [`NodePlugin`] does with a step, but for committing it.
pub fn run_step(world: &mut World, step: &mut Step<'_>) {
    let (tick, delta_secs) = (step.tick(), 1.0 / step.tick_hz() as f32);
    world.insert_resource(MeshTime { tick, delta_secs });
    writing::undo_changes(world);
    let events = Vec::from_iter(std::iter::from_fn(|| step.next_event()));
    steer(world, step, &events);
    reading::read_changes(world, step);
    messages::deliver(world, events);
    world.run_schedule(MeshEvents);
    run_ticks(world, step);
    world.resource_mut::<MeshTime>().tick = tick;
    settle(world, step);

    let physics = world.resource::<Declarations>().physics.clone();
    physics.iter().for_each(|run| run(step, world));
    reading::read_changes(world, step);
    if world.try_run_schedule(AfterPhysics).is_ok() {
        settle(world, step);
    }
    messages::clear_incoming(world);
}

/// Writes what the systems have done. If any of it is refused, they get one turn to make up for it.
fn settle(world: &mut World, step: &mut Step<'_>) {
    let refusals = |world: &World| world.resource::<Messages<Refused>>().len();
    let before = refusals(world);
    writing::write_changes(world, step);
    if refusals(world) > before {
        reading::read_changes(world, step);
        world.run_schedule(MeshEvents);
        writing::write_changes(world, step);
        writing::drop_refused_spawns(world);
    }
}

fn steer(world: &mut World, step: &mut Step<'_>, events: &[Event]) {
    let steering = world.resource::<Declarations>().steering.clone();
    for event in events {
        let Event::Input { driven, body, .. } = event else {
            continue;
        };
        for steer in &steering {
            let outcome = step
                .entity_mut(*driven)
                .and_then(|mut it| Ok(steer(&mut it, body)?));
            let entity = world.resource::<MeshEntities>().get(*driven);
            messages::report(world, entity, outcome);
        }
    }
}

fn run_ticks(world: &mut World, step: &mut Step<'_>) {
    let (mut dues, mut ticks) = (Vec::new(), BTreeSet::new());
    while let Some(entity) = step.next_due() {
        let first = entity.as_entity().tick() + 1;
        let due = first..first + entity.due().len() as u64;
        if dues.last().is_none_or(|last: &(EntityId, _)| last.1 != due) {
            ticks.extend(entity.due());
        }
        dues.push((entity.id(), due));
    }
    let is_idle = |id: EntityId| step.entity(id).is_none_or(|it| it.ticks_due() == 0);
    let mut marked = world.query_filtered::<(Entity, &crate::MeshId), With<Due>>();
    let idle = marked.iter(world).filter(|it| is_idle(it.1.0));
    for entity in Vec::from_iter(idle.map(|it| it.0)) {
        world.entity_mut(entity).remove::<Due>();
    }
    for tick in ticks {
        for (id, due) in &dues {
            let entity = world.resource::<MeshEntities>().get(*id);
            if let Some(mut entity) = entity.and_then(|it| world.get_entity_mut(it).ok()) {
                put(&mut entity, due.contains(&tick).then_some(Due));
            }
        }
        world.resource_mut::<MeshTime>().tick = tick;
        world.run_schedule(MeshTick);
    }
}
