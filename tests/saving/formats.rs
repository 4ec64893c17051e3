//! Every build opens the stores and backups of every format before it, whole.
//!
//! The files in `format-1/` never change. For a new format, keep beside them those that
//! `a_world_with_every_kind_of_thing_in_it_opens_whole` leaves in `target/tmp/format-N/`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use quadmesh::node::{Event, Options, Step};
use quadmesh::transport::Claims;
use quadmesh::world::STORE_FORMAT;
use quadmesh::{
    Blob, Client, ConnectToken, EntityId, Place, Position, Quantised, Rotation, Trail, Vector,
    client,
};
use serde_json::{Value, json};

use crate::game::{Hero, Item, START, SavedChest, Village, item};
use crate::harness::{Mesh, ThreadNode, wait_for, wait_for_value};
use crate::hosted::{Game, Hosted};
use crate::store_file;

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
quadmesh::class! { struct Bat as "bat", ghost_radius = 90.0 { trail: Trail => Nodes, cry: u8 => Group } }
quadmesh::class! { struct Spark as "spark", transient = true {} }

/// It admits everyone, and notes the mail that it reads.
#[derive(Default)]
struct Museum {
    read: Vec<String>,
    is_deaf: bool,
}

impl Game for Museum {
    fn options(name: &str) -> Options {
        let options = Village::options(name).class::<Cart>().class::<Weather>();
        options.class::<Bat>().class::<Spark>()
    }

    fn handle(&mut self, step: &mut Step<'_>, event: Event) {
        let (kind, body) = match event {
            Event::WorldCreated => ("created", Default::default()),
            Event::Message { body, .. } => ("message", body),
            Event::Bounce { body, .. } => ("bounce", body),
            Event::DeadLetter { body, .. } => ("dead letter", body),
            Event::Input { body, .. } => ("input", body),
            Event::Letter { body, .. } => ("letter", body),
            Event::Keyed { key, .. } => ("keyed", key.to_string().into()),
            Event::Bound { player: None, .. } => ("bound", "nobody".into()),
            Event::Command(command) => ("command", command.body),
            Event::Join(join) => {
                let (name, bag) = (join.player.clone(), vec![item(&join.player)]);
                step.accept_join(join, &Hero { health: 77, bag }, START)
                    .unwrap();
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
    let weather = Weather { sky: "grey".into() };
    step.spawn_keyed("sky", &weather, Place::NOWHERE, Some(cart))
        .unwrap();
    step.bind("nobody", chest).unwrap();
    step.spawn(&Spark {}, START).unwrap();
    furnish_cellar(step);
    step.notify(ada, b"unheard").unwrap();
    let (deadline, mut sender) = (step.tick() + 100_000, step.entity_mut(cart).unwrap());
    sender.hide(Cart::heat, true).unwrap();
    sender.send(chest, b"first").unwrap();
    sender
        .send_with_deadline(chest, b"second", deadline)
        .unwrap();
    sender.send(bob, b"for the parked").unwrap();
    sender.send(NOBODY, b"astray").unwrap();
    let doomed = step.spawn(&SavedChest::default(), START).unwrap();
    let mut sender = step.entity_mut(doomed).unwrap();
    sender.send(NOBODY, b"last words").unwrap();
    step.despawn(doomed).unwrap();
}

fn furnish_cellar(step: &mut Step<'_>) {
    let [cellar, ruin] = ["cellar", "ruin"].map(|label| step.create_space(label, START).unwrap());
    step.destroy_space(ruin).unwrap();
    let (trail, cry) = (Trail::default(), 3);
    let bat = step
        .spawn(&Bat { trail, cry }, Place::new(cellar, START))
        .unwrap();
    let mut bat = step.entity_mut(bat).unwrap();
    bat.share_with(Some("owls")).unwrap();
    bat.restrict_to(Some("owls")).unwrap();
    step.add_to_group("owls", "bob").unwrap();
    step.kick("dee", "too loud").unwrap();
}

/// Leaves a storm in quarantine, and a message for it. The game fails on both.
fn fill_quarantine(mesh: &Mesh) {
    let node = ThreadNode::start_failing(mesh, Museum::options("stormy"), |step| {
        while let Some(event) = step.next_event() {
            match event {
                Event::WorldCreated => {
                    let sky = "storm".into();
                    let storm = step.spawn_global(&Weather { sky }).unwrap();
                    let mut sender = step.entity_mut(storm).unwrap();
                    sender.send(storm, b"thunder").unwrap();
                }
                Event::Message { .. } => return false,
                _ => {}
            }
        }
        true
    });
    wait_for("the message", || mesh.count("quarantined") == 1);
    drop(node);
    let _node = ThreadNode::start_failing(mesh, Museum::options("stormy"), |step| {
        while step.next_event().is_some() {}
        step.next_due().is_none()
    });
    wait_for("the storm", || mesh.count("quarantined") == 2);
}

fn check_quarantine(mesh: &Mesh) {
    let [message, storm] = [1, 2].map(|id| mesh.get_json(&format!("/v1/quarantine/{id}")));
    let facts = |item: &Value| json!([item["kind"], item["body_base64"], item["node"]]);
    assert_eq!(
        facts(&message),
        json!(["message", "dGh1bmRlcg==", "stormy"])
    );
    assert_eq!(facts(&storm), json!(["entity", null, "stormy"]));
    assert_eq!(storm["fields"], json!({"sky": "storm"}));
    assert_eq!(
        [&message["entity"], &message["sender"]],
        [&storm["entity"]; 2]
    );
}

/// Returns whether it had come before.
fn grant(mesh: &Mesh) -> bool {
    let http = mesh.http.with_token(&mesh.admin_token());
    let letter = json!({"player": "bob", "body": "a hat"});
    let answer = http
        .with_header("Idempotency-Key", "order 1")
        .post("/v1/mail", &letter);
    answer.json()["repeated"] == true
}

/// Why a token from long ago is refused.
fn refusal_of(mesh: &Mesh, player: &str) -> String {
    let (secret, addresses) = (mesh.secret(), vec![mesh.clients_address.to_string()]);
    let credential = secret.seal(&Claims {
        id: 1,
        player: player.into(),
        data: Vec::new(),
        issued: 0,
        expires: u64::MAX,
        resumes: None,
    });
    let token = ConnectToken::new(addresses, secret.pin(), credential);
    let mut client = Client::connect(client::Options::new(), &token).unwrap();
    wait_for_value("the refusal", || match client.lock().state() {
        client::State::Closed(why) => Some(why.to_string()),
        _ => None,
    })
}

/// Leaves a store and a backup in `folder`.
fn make(folder: &Path) {
    let mesh = Mesh::new("[clients]\ngrace = '100ms'");
    let mut daemon = mesh.start_daemon();
    fill_quarantine(&mesh);
    let node = Hosted::<Museum>::start(&mesh, "museum");
    let bob = Village::log_in(&mesh, "bob").embark();
    wait_for("bob to be parked", || mesh.count("parked") == 1);
    let mut player = Village::log_in(&mesh, "ada");
    let ada = player.embark();
    node.run(|game, _| game.is_deaf = true);
    let waiting = || mesh.metric("quadmesh_mail_waiting");
    node.run(|_, _| ());
    let before = waiting();
    node.run(move |_, step| furnish(step, ada, bob));
    player.0.lock().send_command(b"open").unwrap();
    player.0.lock().send_input(b"east").unwrap();
    let _joining = Village::log_in(&mesh, "cy");
    assert!(!grant(&mesh));
    wait_for("all the mail", || waiting() >= before + 11.0);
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
    let mut all = mesh.world_lines().split_off(1);
    all.retain(|e| e["quarantined"] == false);
    let name = |e: &Value| {
        let name = e["player"].as_str().or(e["class"].as_str());
        name.unwrap().to_owned()
    };
    let entry = |e: &Value| {
        let parent = all.iter().find(|other| other["id"] == e["parent"]);
        let ties = json!([parent.map(name), e["parked"], e["messages"]]);
        (name(e), json!([e["position"], ties, e["fields"]]))
    };
    assert_eq!(all.len(), 6);
    let keyed = all.iter().filter(|e| e["key"] == "sky").map(name);
    let elsewhere = all
        .iter()
        .filter(|e| e["space"].as_u64() > Some(0))
        .map(name);
    assert_eq!(
        keyed.chain(elsewhere).collect::<Vec<_>>(),
        ["weather", "bat"]
    );
    Value::Object(all.iter().map(entry).collect())
}

fn check(mesh: &Mesh, format: u32, has_sessions: bool) {
    let _daemon = mesh.start_daemon();
    match format {
        1 => assert_eq!(mesh.count("quarantined"), 0),
        _ => check_quarantine(mesh),
    }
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
        "bat": [here, [null, false, 0], {"trail": null, "cry": 3}],
        "bob": [here, [null, true, 1], hero("bob")],
        "cart": [[101.5, 99.25, -3.0], [null, false, 1], cart],
        "chest": [here, ["cart", false, 2], {"contents": {"rope": 2}}],
        "weather": [null, [null, false, 0], {"sky": "grey"}],
    });
    let mut found = by_name(mesh);
    // A trail holds the tick in which it was made.
    assert_ne!(found["bat"][2]["trail"].take(), "");
    assert_eq!(found, expected);
    let spaces = mesh.get_json("/v1/spaces");
    let labels = spaces["spaces"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["label"]);
    assert_eq!(labels.collect::<Vec<_>>(), ["", "cellar"]);
    assert_eq!(mesh.get_json("/v1/players/bob")["groups"], json!(["owls"]));
    // These lapse by the wall clock, once the world ticks.
    assert!(grant(mesh));
    assert_eq!(refusal_of(mesh, "dee"), "too loud");

    let node = Hosted::<Museum>::start(mesh, "museum");
    let _waking = Village::log_in(mesh, "bob");
    let expected = [
        "bounce: astray",
        "bound: nobody",
        "command: open",
        "dead letter: last words",
        "input: east",
        "join: cy",
        "keyed: sky",
        "letter: a hat",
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
    assert_eq!(kicked.json()["had_session"], has_sessions);
}

fn open_both(folder: &Path, format: u32) {
    let [copied, restored] = [(); 2].map(|()| Mesh::new("[clients]\ngrace = '5m'"));
    copied.run(&["keygen"]).expect_success();
    let store = fs::read(folder.join("world.redb")).unwrap();
    fs::write(store_file(&copied), store).unwrap();
    if copied.database.is_none() {
        check(&copied, format, true);
    }
    let backup = folder.join("world.backup");
    let output = restored.run(&["restore", backup.to_str().unwrap()]);
    output.expect_success();
    check(&restored, format, false);
}

#[test]
fn a_world_with_every_kind_of_thing_in_it_opens_whole() {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("format-{STORE_FORMAT}"));
    make(&folder);
    open_both(&folder, STORE_FORMAT);
}

#[test]
pub fn the_files_of_every_format_so_far_open_whole() {
    for format in 1..=STORE_FORMAT {
        let folder = format!("tests/saving/format-{format}");
        open_both(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder), format);
    }
}
