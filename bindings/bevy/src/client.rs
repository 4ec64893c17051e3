//! A Bevy app as a client.
//!
//! Before each `Update`, every entity in view has its class and a `Transform` to draw it with:
//! interpolated for others, and predicted for what the player drives.

use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use bevy_app::{App, AppExit, Plugin, PostUpdate, PreUpdate};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::ScheduleLabel;
use bevy_transform::prelude::Transform;
use quadmesh::client::{self, Connection, Event, Options};
use quadmesh::{Bytes, Client, ConnectToken, ConnectionGuard, Tick};

use crate::declaring::Declarations;
use crate::mirror::{MeshEntities, Up, despawn_where, entity_for, put, put_place};

/// The seconds in which a `Transform` makes half of a turn that has arrived.
const TURN_HALF_LIFE: f32 = 0.04;

/// Makes the app a client. It connects in its first update.
pub struct ClientPlugin {
    token: ConnectToken,
    game_version: String,
    focus: f64,
    delay: f64,
}

impl ClientPlugin {
    /// With a token from the game's login service.
    pub fn new(token: ConnectToken) -> Self {
        Self {
            token,
            game_version: String::new(),
            focus: 100.0,
            delay: 3.0,
        }
    }

    /// How far it sees from its avatar on each axis; by default 100.
    #[must_use]
    pub fn view_radius(self, radius: f64) -> Self {
        Self {
            focus: radius,
            ..self
        }
    }

    /// How many ticks in the past others are drawn; by default 3, which covers one lost snapshot.
    #[must_use]
    pub fn interpolation_delay(self, ticks: f64) -> Self {
        Self {
            delay: ticks,
            ..self
        }
    }

    /// The version of the game. A daemon can be set to refuse all but some.
    #[must_use]
    pub fn game_version(self, version: impl Into<String>) -> Self {
        Self {
            game_version: version.into(),
            ..self
        }
    }
}

/// The client itself, from the first update on. Removing it leaves the world.
#[derive(Resource)]
pub struct MeshClient(Mutex<Client>);

impl MeshClient {
    /// For its state and its counts, for proposals, or for the ID of a command.
    pub fn lock(&mut self) -> ConnectionGuard<'_> {
        self.0
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner)
            .lock()
    }
}

/// Marks the player's avatar.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Avatar;

/// Marks what the player's inputs move: the avatar, or its vehicle. Its `Transform` is predicted.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Driven;

/// The frame that an entity's class was last read in, and whether from a guess.
#[derive(Component, Clone, Copy, PartialEq)]
struct Read(Tick, bool);

/// The schedule that runs once for each input that is due. A system in it sets [`NextInput`].
#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
pub struct MeshInput;

/// The input for one tick. It is sent and emptied after each run of [`MeshInput`], also if it is empty.
#[derive(Resource, Debug, Default)]
pub struct NextInput(pub Vec<u8>);

/// Sends a command. Its answer comes as a [`ClientEvent`].
#[derive(Message, Clone, Debug)]
pub struct SendCommand(pub Bytes);

/// Something that happened to the session or the view, such as an answer or a notice.
#[derive(Message, Clone, Debug)]
pub struct ClientEvent(pub Event);

impl Plugin for ClientPlugin {
    fn build(&self, app: &mut App) {
        app.init_resource::<Declarations>()
            .init_resource::<MeshEntities>()
            .init_resource::<Up>();
        app.init_resource::<NextInput>();
        app.add_message::<SendCommand>()
            .add_message::<ClientEvent>();
        let (focus, delay) = (self.focus, self.delay);
        let mut login = Some((self.token.clone(), self.game_version.clone()));
        let mut last_frame = Instant::now();
        app.add_systems(PreUpdate, move |world: &mut World| {
            if let Some(Err(why)) = login.take().map(|login| connect(world, login, focus)) {
                quadmesh::model::report_refusal("the client cannot connect", why.to_string());
                world.write_message(AppExit::error());
            }
            if world.contains_resource::<MeshClient>() {
                let now = Instant::now();
                let passed = now - std::mem::replace(&mut last_frame, now);
                send_inputs(world, now, delay);
                world.resource_scope(|world, mut client: Mut<MeshClient>| {
                    let turn = 1.0 - (-passed.as_secs_f32() / TURN_HALF_LIFE).exp2();
                    show(world, &mut client.lock(), (now, delay), turn);
                });
            }
        });
        app.add_systems(
            PostUpdate,
            send_commands.run_if(resource_exists::<MeshClient>),
        );
    }
}

fn connect(
    world: &mut World,
    (token, version): (ConnectToken, String),
    focus: f64,
) -> std::io::Result<()> {
    let mut declared = world.resource_mut::<Declarations>();
    let options = Options::new().game_version(version);
    let mut options = (declared.classes.iter()).fold(options, |all, it| (it.for_client)(all));
    let predictors = std::mem::take(&mut declared.predictors);
    if !predictors.is_empty() {
        options =
            options.predict(move |it, input| predictors.iter().for_each(|run| run(it, input)));
    }
    let mut client = Client::connect(options, &token)?;
    client.lock().focus_around(focus);
    world.insert_resource(MeshClient(Mutex::new(client)));
    Ok(())
}

fn send_inputs(world: &mut World, now: Instant, delay: f64) {
    let due = world.resource_mut::<MeshClient>().lock().inputs_due(now);
    for _ in 0..due {
        // A game with no such system has no inputs.
        if world.try_run_schedule(MeshInput).is_err() {
            return;
        }
        let input = std::mem::take(&mut world.resource_mut::<NextInput>().0);
        if let Some(mut client) = world.get_resource_mut::<MeshClient>() {
            let mut connection = client.lock();
            let shown = connection.time(now).unwrap_or_default() - delay;
            report(
                "an input was not sent",
                connection.send_input_at(&input, shown),
            );
        }
    }
}

fn send_commands(mut commands: MessageReader<SendCommand>, mut client: ResMut<MeshClient>) {
    for SendCommand(body) in commands.read() {
        report("a command was not sent", client.lock().send_command(body));
    }
}

fn report<T>(what: &str, outcome: Result<T, client::Error>) {
    if let Err(why) = outcome {
        quadmesh::model::report_refusal(what, why);
    }
}

/// `turn` is how much of the way to its latest rotation each entity makes in this frame.
fn show(world: &mut World, connection: &mut Connection, (now, delay): (Instant, f64), turn: f32) {
    world.write_message_batch(std::iter::from_fn(|| {
        connection.next_event().map(ClientEvent)
    }));
    let (up, time) = (
        *world.resource::<Up>(),
        connection.time(now).unwrap_or_default() - delay,
    );
    let [avatar, driven] =
        [connection.avatar(), connection.driven()].map(|it| it.map(|it| it.id()));
    let predicted = connection.smoothed_position(now);
    // What rides on the player's vehicle must not trail behind it.
    let lead = (connection.driven().zip(predicted))
        .map(|(it, at)| up.translation(at) - up.translation(it.position()));
    world.resource_scope(|world, declared: Mut<Declarations>| {
        for from in connection.entities() {
            let (id, mut to) = (Some(from.id()), entity_for(world, from.id()));
            let read = Read(from.frame(), connection.is_guessed(from.id()));
            if read.1 || to.get() != Some(&read) {
                (declared.classes.iter()).for_each(|class| (class.read_on_client)(&from, &mut to));
            }
            put(&mut to, Some(read));
            put(&mut to, (id == avatar).then_some(Avatar));
            put(&mut to, (id == driven).then_some(Driven));
            let translation = match lead.filter(|_| id == driven || from.parent() == driven) {
                Some(lead) => up.translation(from.position()) + lead,
                None => up.translation(from.position_at(time)),
            };
            let mut fields = declared.rotations.iter();
            let rotation = match id == driven {
                true => fields.find_map(|field| connection.predicted(*field)),
                false => fields.find_map(|field| from.get(*field)),
            };
            let before = to.get::<Transform>().map(|it| it.rotation);
            let rotation = rotation.map(|it| up.quat(it));
            let rotation = rotation.map(|new| before.map_or(new, |old| old.slerp(new, turn)));
            put_place(&mut to, from.space().zip(Some(translation)), rotation);
        }
    });
    despawn_where(world, |id| connection.entity(id).is_none());
}
