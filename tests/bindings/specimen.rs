//! An entity with a field of every type, written in each language and read in all of them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use quadmesh::node::{Event, Options};
use quadmesh::{Blob, EntityId, Position, Quantised, Rotation, SpaceId, Target, Trail, Vector};
use serde_json::{Value, json};

use crate::harness::{Mesh, PATIENT, Process, ThreadNode, take_turn, wait_for};
use crate::programs::{Program, aim, dotnet, expect_clean};

const KEYS: [&str; 3] = ["rust", "c", "csharp"];

quadmesh::record! {
    #[derive(Clone, Debug, PartialEq)]
    struct Item { name: String, count: u16 }
}

quadmesh::class! {
    #[derive(Debug, PartialEq)]
    struct Specimen as "specimen" {
        flag: bool => Everyone,
        tiny: i8 => Everyone,
        small: i16 => Everyone,
        medium: i32 => Everyone,
        large: i64 => Everyone,
        octet: u8 => Everyone,
        word: u16 => Everyone,
        double_word: u32 => Everyone,
        quad_word: u64 => Everyone,
        ratio: f32 => Everyone,
        precise: f64 => Everyone,
        heat: Quantised<4> => Everyone,
        way: Vector => Everyone,
        turn: Rotation => Everyone,
        title: String => Group,
        raw: Blob => Player,
        friend: EntityId => Nodes,
        home: SpaceId => Nodes,
        absent: Option<u8> => Nodes,
        present: Option<u8> => Nodes,
        nameless: Option<String> => Nodes,
        grid: Vec<Vec<i16>> => Nodes,
        best: Item => Nodes,
        bags: BTreeMap<String, Vec<Item>> => Nodes,
        path: Trail => Nodes,
    }
}

fn sample() -> Specimen {
    let rope = Item {
        name: "rope".into(),
        count: 3,
    };
    Specimen {
        flag: true,
        tiny: i8::MIN,
        small: i16::MIN,
        medium: i32::MIN,
        large: i64::MIN,
        octet: u8::MAX,
        word: u16::MAX,
        double_word: u32::MAX,
        quad_word: u64::MAX,
        ratio: 0.1,
        precise: 0.1,
        heat: Quantised(-2.75),
        way: Vector([1.0, -2.5, 0.1]),
        turn: Rotation([0.5, -0.5, 0.5, 0.5]),
        title: "Žluť 🦀".into(),
        raw: Blob(vec![0, 255, 7]),
        friend: EntityId(u64::MAX - 1),
        home: SpaceId(7),
        absent: None,
        present: Some(0),
        nameless: None,
        grid: vec![vec![1, -2], vec![]],
        best: rope.clone(),
        bags: [("left".into(), vec![rope]), ("right".into(), vec![])].into(),
        path: Trail::default(),
    }
}

fn sample_as_json() -> Value {
    let rope = json!({"name": "rope", "count": 3});
    json!({
        "flag": true, "tiny": i8::MIN, "small": i16::MIN, "medium": i32::MIN, "large": i64::MIN,
        "octet": u8::MAX, "word": u16::MAX, "double_word": u32::MAX, "quad_word": u64::MAX,
        "ratio": 0.1, "precise": 0.1, "heat": -2.75, "way": [1.0, -2.5, 0.1],
        "turn": [0.5, -0.5, 0.5, 0.5], "title": "Žluť 🦀", "raw": "AP8H",
        "friend": "18446744073709551614", "home": 7, "absent": null, "present": 0, "nameless": null,
        "grid": [[1, -2], []], "best": rope, "bags": {"left": [rope], "right": []},
    })
}

/// Spawns its own, and keeps what it reads of each language's.
fn start_rust_node(mesh: &Mesh, read: Arc<Mutex<BTreeMap<&'static str, Specimen>>>) -> ThreadNode {
    ThreadNode::start(
        mesh,
        Options::new("rust").class::<Specimen>(),
        move |step| {
            while let Some(event) = step.next_event() {
                if let Event::WorldCreated = event {
                    step.spawn_keyed("rust", &sample(), Position::new(10.0, 10.0, 0.0), None)?;
                }
            }
            for key in KEYS {
                step.watch(Target::key(key))?;
                if let Some(found) = step.watched(Target::key(key)).and_then(|it| it.read()) {
                    let path = Trail::default();
                    read.lock().unwrap().insert(key, Specimen { path, ..found });
                }
            }
            Ok(())
        },
    )
}

#[test]
#[ignore = "needs gcc, valgrind and the .NET SDK"]
fn every_type_reads_the_same_in_every_language_and_over_http() {
    let (c, mut csharp) = (Program::scenario("specimen"), dotnet("Tests"));
    let _turn = take_turn();
    let (mesh, read) = (Mesh::new(PATIENT), Arc::<Mutex<BTreeMap<_, _>>>::default());
    let _daemon = mesh.start_daemon();
    let _rust = start_rust_node(&mesh, read.clone());
    wait_for("Rust's specimen", || !read.lock().unwrap().is_empty());

    let programs = [&mut c.under_valgrind(), csharp.arg("specimen")];
    for mut process in programs.map(|it| Process::spawn(aim(&mesh, it).args(KEYS))) {
        expect_clean(process.wait());
    }
    wait_for("Rust to read all", || {
        read.lock().unwrap().len() == KEYS.len()
    });
    for (key, specimen) in read.lock().unwrap().iter() {
        assert_eq!(*specimen, sample(), "{key}");
    }
    let world = mesh.world();
    assert_eq!(world.entities.len(), KEYS.len());
    for mut entity in world.entities {
        entity.fields.remove("path");
        assert_eq!(Value::Object(entity.fields), sample_as_json());
    }
}
