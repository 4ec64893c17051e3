//! A small game for these tests, and a stage with it running.

use std::time::{Duration, Instant};

use quadmesh::client;
use quadmesh::daemon::Settings;
use quadmesh::node::{self, Event, Presence, Step};
use quadmesh::sim::{Conditions, Line, Peer, Stage, small_world};
use quadmesh::{Blob, Class, Deterministic, EntityError, EntityId, Position, Simulated};

pub const SECOND: Duration = Duration::from_secs(1);
pub const START: Position = Position::new(100.0, 100.0, 0.0);

quadmesh::record! {
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct Item {
        pub name: String,
        pub count: u32,
    }
}

quadmesh::class! {
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct Hero as "hero" {
        pub commands: u32 => Everyone,
        pub stamina: u32 => Player,
        pub bag: Vec<Item> => Player,
        pub history: Vec<String> => Owner,
        pub in_fight: bool => Owner,
    }
}

quadmesh::class! {
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct Thing as "thing" {
        pub tag: u32 => Everyone,
        pub label: String => Everyone,
        pub cargo: Blob => Everyone,
        pub for_player: String => Player,
        pub for_nodes: String => Nodes,
        pub for_owner: String => Owner,
        pub speed: f64 => Nodes,
    }
}

quadmesh::class! {
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct Boss as "boss", priority = 50.0 {
        pub cargo: Blob => Everyone,
    }
}

quadmesh::class! {
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct Lift as "lift" {
        pub speed: i32 => Everyone,
    }
}

quadmesh::record! {
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct Needle {
        pub turn: Option<quadmesh::Rotation>,
    }
}

quadmesh::class! {
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct Gauge as "gauge", ghost_radius = 200.0 {
        pub level: quadmesh::Quantised<10> => Everyone,
        pub needles: Vec<Needle> => Everyone,
    }
}

impl Deterministic for Lift {
    fn step(lift: &mut impl Simulated) -> Result<(), EntityError> {
        let (mut at, speed) = (lift.position(), lift.get(Lift::speed).unwrap_or(0));
        at.z += f64::from(speed);
        lift.set_position(at)?;
        lift.set(Lift::speed, if at.z.abs() >= 20.0 { -speed } else { speed })
    }
}

/// An input is how many units to go east, and each costs stamina.
fn walk(hero: &mut impl Simulated, input: &[u8]) -> Result<(), EntityError> {
    let mut at = hero.position();
    at.x += f64::from(input[0] as i8);
    hero.set_position(at)?;
    hero.set(Hero::stamina, hero.get(Hero::stamina).unwrap_or(0) + 1)
}

pub fn node_options(name: &str) -> node::Options {
    node::Options::new(name)
        .class::<Hero>()
        .class::<Thing>()
        .class::<Boss>()
        .class::<Gauge>()
        .deterministic::<Lift>()
}

pub fn client_options() -> client::Options {
    let options = client::Options::new()
        .class::<Hero>()
        .class::<Thing>()
        .deterministic::<Lift>();
    options.predict(|hero, input| walk(hero, input).unwrap())
}

pub fn play(step: &mut Step<'_>) -> Result<(), node::Error> {
    while let Some(event) = step.next_event() {
        match event {
            Event::Join(join) if join.player == "banned" => step.reject_join(join, "not you")?,
            Event::Join(join) => _ = step.accept_join(join, &Hero::default(), START)?,
            Event::Input { avatar, body, .. } => walk(&mut step.entity_mut(avatar)?, &body)?,
            Event::Command(command) if command.body == "cheat" => {
                step.reject_command(command, "no cheating")?
            }
            Event::Command(command) if command.body == "ignore me" => {}
            Event::Command(command) => {
                let mut hero = step.entity_mut(command.avatar.unwrap())?;
                let count = hero.get(Hero::commands).unwrap() + 1;
                hero.set(Hero::commands, count)?;
                step.accept_command(command, &[count as u8])?;
            }
            Event::Presence {
                avatar, presence, ..
            } => note_presence(step, avatar, presence)?,
            Event::Proposal(proposal) => match step.proposed::<Thing>(&proposal) {
                _ if !proposal.is_new()
                    && step.proposed_fields(&proposal).any(|name| name == "cargo") =>
                {
                    step.reject_proposal(proposal, "not the cargo")?
                }
                Some(thing) if thing.tag < 100 => {
                    let position = proposal.position().filter(|at| at.x < 1000.0);
                    step.accept_proposal::<Thing>(proposal, &["tag", "label"], position)?;
                }
                _ => step.reject_proposal(proposal, "too high")?,
            },
            _ => {}
        }
    }
    while let Some(mut entity) = step.next_due() {
        if let Some(speed) = entity.get(Thing::speed).filter(|speed| *speed != 0.0) {
            let mut at = entity.position();
            at.x += speed * entity.due().len() as f64;
            entity.set_position(at)?;
        }
        if entity.get(Hero::in_fight) == Some(true) {
            let id = entity.id();
            step.hold(id, 10)?;
        }
    }
    Ok(())
}

fn note_presence(
    step: &mut Step<'_>,
    avatar: EntityId,
    presence: Presence,
) -> Result<(), node::Error> {
    let mut hero = step.entity_mut(avatar)?;
    let mut history = hero.get(Hero::history).unwrap();
    history.push(format!("{presence:?}"));
    Ok(hero.set(Hero::history, history)?)
}

pub fn settings() -> Settings {
    small_world(2048.0, 64.0, 16.0)
}

/// Clients are shown what is not yet saved.
pub fn unconfirmed() -> Settings {
    let mut settings = settings();
    settings.saving.confirm = false;
    settings
}

/// One node has the whole world.
pub fn one_node(settings: Settings) -> (Stage, Peer) {
    let mut stage = Stage::new(Instant::now(), 1, settings);
    let node = stage.start_node(&node_options("only").game_version("2.0"), play);
    stage.run_ticks(3);
    (stage, node)
}

/// A node that runs `game` has the whole world.
pub fn one_node_running(
    game: impl FnMut(&mut Step<'_>) -> Result<(), node::Error> + 'static,
) -> (Stage, Peer) {
    let mut stage = Stage::new(Instant::now(), 1, settings());
    stage.referee = None;
    let node = stage.start_node(&node_options("only"), game);
    stage.run_ticks(3);
    (stage, node)
}

/// The border is at x = 1024.
pub fn two_nodes() -> (Stage, [Peer; 2]) {
    let mut stage = Stage::new(Instant::now(), 2, settings());
    let nodes = [("west", 0.0), ("east", 1024.0)].map(|(name, x)| {
        let area = node_options(name).area(at(x, 0.0), at(x + 1024.0, 2048.0));
        stage.start_node(&area, play)
    });
    stage.run_for(2 * SECOND);
    (stage, nodes)
}

pub fn at(x: f64, y: f64) -> Position {
    Position::new(x, y, 0.0)
}

pub fn tagged(tag: u32) -> Thing {
    Thing {
        tag,
        ..Thing::default()
    }
}

pub fn laden(cargo: Blob) -> Thing {
    Thing {
        cargo,
        ..Thing::default()
    }
}

/// It goes east by `speed` in each tick.
pub fn moving(speed: f64) -> Thing {
    Thing {
        speed,
        ..Thing::default()
    }
}

/// A round trip of 100 ms, with a tenth lost each way.
pub const BAD_LINE: Line = Line::both(Conditions {
    loss: 0.1,
    duplicates: 0.02,
    delay: Duration::from_millis(45),
    jitter: Duration::from_millis(10),
});

/// Logs a player in, and waits for their avatar.
pub fn embark(stage: &mut Stage, name: &str, radius: f64) -> (Peer, EntityId) {
    let client = stage.add_player(name, &[], client_options());
    stage.connection_mut(client).focus_around(radius);
    (client, stage.embarked(client))
}

pub fn spawn<C: Class + 'static>(
    stage: &mut Stage,
    node: Peer,
    state: C,
    at: Position,
) -> EntityId {
    stage.in_step(node, move |step| step.spawn(&state, at).unwrap())
}

pub fn crash_and_restart(stage: &mut Stage) {
    stage.crash(Peer::DAEMON);
    stage.restart_daemon();
}

/// As committed.
pub fn hero_of(stage: &Stage, id: EntityId) -> Hero {
    stage.read(id).unwrap()
}

pub fn is_parked(stage: &Stage, id: EntityId) -> bool {
    let table = stage.world().table();
    table.row(table.find(id).unwrap()).parked
}

/// How many of its commands a client knows to be saved.
pub fn durables(stage: &Stage, client: Peer) -> usize {
    stage.count_events(client, |event| matches!(event, client::Event::Durable(_)))
}

/// The outcomes of its commands so far.
pub fn answers(stage: &Stage, client: Peer) -> Vec<Result<Vec<u8>, String>> {
    let events = stage.client(client).events.iter();
    let answer = |event: &client::Event| match event {
        client::Event::Answer { outcome, .. } => Some(outcome.clone().map(|reply| reply.to_vec())),
        _ => None,
    };
    events.filter_map(answer).collect()
}
