//! Every build opens the stores and backups of every format before it, whole.
//!
//! The files in `format-1/` never change. For a new format, keep beside them those that
//! `a_world_with_every_kind_of_thing_in_it_opens_whole` leaves in `target/tmp/format-N/`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use quadmesh::node::{Event, Options, Step};
use quadmesh::world::STORE_FORMAT;
use quadmesh::{Blob, EntityId, Position, Quantised, Rotation, Vector};
use serde_json::{Value, json};

use crate::game::{Hero, Item, START, SavedChest, Village, item};
use crate::harness::{Mesh, wait_for, wait_for_value};
use crate::hosted::{Game, Hosted};
use crate::{status, store_file};

const NOBODY: EntityId = EntityId(u64::MAX - 1);

quadmesh::class! {
    struct Cart as "cart", version = 3 {
        flag: bool => Everyone,
        debt: i64 => Nodes,
        ratio: f32 => Owner,
        heat: Quantised<4> => Everyone,
        way: Vector => Everyone,
        turn: Rotation => Everyone,
        raw: Blob => Owner,
        driver: Option<EntityId> => Everyone,
        shelves: BTreeMap<u8, Vec<Item>> => Everyone,
    }
}

quadmesh::class! { struct Weather as "weather" { sky: String => Everyone } }

/// It admits everyone, and notes the mail that it reads.
#[derive(Default)]
struct Museum {
    read: Vec<String>,
    is_deaf: bool,
}

impl Game for Museum {
    fn options(name: &str) -> Options {
        Village::options(name).class::<Cart>().class::<Weather>()
    }

    fn handle(&mut self, step: &mut Step<'_>, event: Event) {
        let (kind, body) = match event {
            Event::WorldCreated => ("created", Default::default()),
            Event::Message { body, .. } => ("message", body),
            Event::Bounce { body, .. } => ("bounce", body),
            Event::DeadLetter { body, .. } => ("dead letter", body),
            Event::Input { body, .. } => ("input", body),
            Event::Command(command) => ("command", command.body),
            Event::Join(join) => {
                let (name, bag) = (join.player.clone(), vec![item(&join.player)]);
                step.admit(join, &Hero { health: 77, bag }, START).unwrap();
                ("join", name.into())
            }
            _ => return,
        };
        let body = str::from_utf8(&body).unwrap();
        self.read.push(format!("{kind}: {body}"));
    }

    fn reads_events(&self) -> bool {
        !self.is_deaf
    }
}

fn furnish(step: &mut Step<'_>, ada: EntityId, bob: EntityId) {
    let cart = Cart {
        flag: true,
        debt: -5,
        ratio: 0.5,
        heat: Quantised(1.25),
        way: Vector([1.0, 2.0, 3.0]),
        turn: Rotation::default(),
        raw: Blob(b"abc".to_vec()),
        driver: Some(NOBODY),
        shelves: [(7, vec![item("jam")])].into(),
    };
    let cart = step
        .spawn(&cart, Position::new(101.5, 99.25, -3.0))
        .unwrap();
    let contents = [("rope".to_owned(), 2)].into();
    let chest = step.spawn(&SavedChest { contents }, START).unwrap();
    step.attach(chest, cart).unwrap();
    step.attach(ada, cart).unwrap();
    step.spawn_global(&Weather { sky: "grey".into() }).unwrap();
    step.notify(ada, b"unheard").unwrap();
    let (deadline, mut sender) = (step.tick() + 100_000, step.entity_mut(cart).unwrap());
    sender.hide(Cart::heat, true).unwrap();
    sender.send(chest, b"first").unwrap();
    sender.send_by(chest, b"second", deadline).unwrap();
    sender.send(bob, b"for the parked").unwrap();
    sender.send(NOBODY, b"astray").unwrap();
    let doomed = step.spawn(&SavedChest::default(), START).unwrap();
    let mut sender = step.entity_mut(doomed).unwrap();
    sender.send(NOBODY, b"last words").unwrap();
    step.despawn(doomed).unwrap();
}

/// Leaves a store and a backup in `folder`.
fn make(folder: &Path) {
    let mesh = Mesh::new("[clients]\ngrace = '100ms'");
    let mut daemon = mesh.start_daemon();
    let node = Hosted::<Museum>::start(&mesh, "museum");
    let bob = Village::log_in(&mesh, "bob").embark();
    wait_for("bob to be parked", || status(&mesh, "parked") == 1);
    let mut player = Village::log_in(&mesh, "ada");
    let ada = player.embark();
    node.run(|game, _| game.is_deaf = true);
    let waiting = || mesh.metric("quadmesh_mail_waiting");
    node.run(|_, _| ());
    let before = waiting();
    node.run(move |_, step| furnish(step, ada, bob));
    player.0.poll().send_command(b"open").unwrap();
    player.0.poll().send_input(b"east").unwrap();
    let _joining = Village::log_in(&mesh, "cy");
    wait_for("all the mail", || waiting() >= before + 8.0);
    daemon.stop().expect_success();

    fs::create_dir_all(folder).unwrap();
    mesh.run(&["backup", "copy"]).expect_success();
    fs::copy(mesh.path("copy"), folder.join("world.backup")).unwrap();
    let mut database = redb::Database::open(store_file(&mesh)).unwrap();
    database.compact(redb::CompactionMode::Maximum).unwrap();
    drop(database);
    fs::copy(store_file(&mesh), folder.join("world.redb")).unwrap();
}

/// Each entity under its player's name or its class, which is also how its parent is named.
fn by_name(mesh: &Mesh) -> Value {
    let text = mesh.get("/v1/world").body;
    let lines = text.lines().skip(1);
    let all: Vec<Value> = lines.map(|line| line.parse().unwrap()).collect();
    let name = |e: &Value| {
        e["player"]
            .as_str()
            .or(e["class"].as_str())
            .unwrap()
            .to_owned()
    };
    let entry = |e: &Value| {
        let parent = all.iter().find(|other| other["id"] == e["parent"]);
        let ties = json!([parent.map(name), e["parked"], e["messages"]]);
        (name(e), json!([e["position"], ties, e["fields"]]))
    };
    assert_eq!(all.len(), 5);
    Value::Object(all.iter().map(entry).collect())
}

fn check(mesh: &Mesh, has_sessions: bool) {
    let _daemon = mesh.start_daemon();
    let (here, hero) = (
        [100.0, 100.0, 0.0],
        |name| json!({"health": 77, "bag": [{"name": name, "count": 1}]}),
    );
    let cart = json!({
        "flag": true, "debt": -5, "ratio": 0.5, "heat": 1.25, "way": [1.0, 2.0, 3.0],
        "turn": [0.0, 0.0, 0.0, 1.0], "raw": "YWJj", "driver": NOBODY.to_string(),
        "shelves": {"7": [{"name": "jam", "count": 1}]},
    });
    let expected = json!({
        "ada": [here, ["cart", false, 0], hero("ada")],
        "bob": [here, [null, true, 1], hero("bob")],
        "cart": [[101.5, 99.25, -3.0], [null, false, 1], cart],
        "chest": [here, ["cart", false, 2], {"contents": {"rope": 2}}],
        "weather": [null, [null, false, 0], {"sky": "grey"}],
    });
    assert_eq!(by_name(mesh), expected);

    let node = Hosted::<Museum>::start(mesh, "museum");
    let _waking = Village::log_in(mesh, "bob");
    let expected = [
        "bounce: astray",
        "command: open",
        "dead letter: last words",
        "input: east",
        "join: cy",
        "message: first",
        "message: for the parked",
        "message: second",
    ];
    let mut read = wait_for_value("the mail to be read", || {
        let is_all = mesh.metric("quadmesh_mail_waiting") == 0.0;
        is_all.then(|| node.run(|game, _| game.read.clone()))
    });
    read.sort();
    assert_eq!(read, expected);
    let kicked = mesh.post("/v1/players/ada/kick", &json!({}));
    assert_eq!(kicked.status == 200, has_sessions);
}

fn open_both(folder: &Path) {
    let [copied, restored] = [(); 2].map(|()| Mesh::new("[clients]\ngrace = '5m'"));
    fs::create_dir(copied.path("data")).unwrap();
    let store = fs::read(folder.join("world.redb")).unwrap();
    fs::write(store_file(&copied), store).unwrap();
    if copied.database.is_none() {
        check(&copied, true);
    }
    let backup = folder.join("world.backup");
    let output = restored.run(&["restore", backup.to_str().unwrap()]);
    output.expect_success();
    check(&restored, false);
}

#[test]
fn a_world_with_every_kind_of_thing_in_it_opens_whole() {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("format-{STORE_FORMAT}"));
    make(&folder);
    open_both(&folder);
}

#[test]
pub fn the_files_of_every_format_so_far_open_whole() {
    for format in 1..=STORE_FORMAT {
        let folder = format!("tests/saving/format-{format}");
        open_both(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
    }
}
