//! Finding, reading and mending entities, by HTTP and by command.

use quadmesh::node::{Error, Event, Options, Step};
use quadmesh::{Place, Position, Simulated};
use serde_json::{Value, json};

use crate::access::refusal;
use crate::harness::{Mesh, Process, ThreadNode, take_turn, wait_for, wait_for_value};
use crate::openapi::check_answer;

/// No `f64` holds it.
const SWORD: u64 = (1 << 60) + 1;

quadmesh::record! { #[derive(Clone)] struct Item { id: u64, wear: f64 } }
quadmesh::class! {
    #[derive(Default)]
    struct Chest as "chest" { items: Vec<Item> => Everyone, gold: u8 => Owner }
}
quadmesh::class! { #[derive(Default)] struct Cloud as "cloud" { size: u8 => Everyone } }

/// A letter makes a chest copy the sword, which is the game's bug.
fn play(step: &mut Step<'_>) -> Result<(), Error> {
    let sword = Item {
        id: SWORD,
        wear: 0.1 + 0.2,
    };
    while let Some(event) = step.next_event() {
        match event {
            Event::WorldCreated => {
                for n in 0..250 {
                    let items = Vec::from_iter((n == 0).then(|| sword.clone()));
                    let place = Position::new(f64::from(n), 10.0, 0.0);
                    step.spawn_keyed(
                        &format!("chest {n}"),
                        &Chest { items, gold: 0 },
                        place,
                        None,
                    )?;
                }
                step.spawn(&Cloud::default(), Place::NOWHERE)?;
            }
            Event::Letter { entity, .. } => {
                step.entity_mut(entity)?
                    .set(Chest::items, vec![sword.clone()])?;
            }
            _ => {}
        }
    }
    while step.next_due().is_some() {}
    Ok(())
}

fn start(mesh: &Mesh) -> (Process, ThreadNode) {
    let daemon = mesh.start_daemon();
    let options = Options::new("vault").class::<Chest>().class::<Cloud>();
    let node = ThreadNode::start(mesh, options, play);
    wait_for("the chests", || {
        mesh.count("entities") == 251 && mesh.count("unowned") == 0
    });
    (daemon, node)
}

fn ids(list: &Value) -> Vec<String> {
    let entities = list["entities"].as_array().unwrap().iter();
    entities
        .map(|it| it["id"].as_str().unwrap().to_owned())
        .collect()
}

fn id_of(mesh: &Mesh, query: &str) -> String {
    ids(&mesh.get_json(&format!("/v1/entities?{query}"))).remove(0)
}

#[track_caller]
fn run_json(mesh: &Mesh, line: &str) -> Value {
    let output = mesh.run_line(&format!("{line} --json"));
    output.expect_success().json()
}

#[test]
fn a_duplicated_item_is_traced_to_its_tick_and_node_and_mended_for_good() {
    let _turn = take_turn();
    let mesh = Mesh::new("");
    let (mut daemon, _node) = start(&mesh);
    let [honest, thief] = [0, 9].map(|n| id_of(&mesh, &format!("key=chest%20{n}")));
    let before = mesh.count("tick");
    let letter = json!({ "entity": thief, "body": "copy" });
    let shop = mesh.admin().with_header("Idempotency-Key", "1");
    shop.post("/v1/mail", &letter).json();
    let holders = || {
        ids(&run_json(
            &mesh,
            &format!("entities --field items --value {SWORD}"),
        ))
    };
    wait_for("the copy", || holders() == [&*honest, &*thief]);

    let history = run_json(&mesh, &format!("entities history {thief} --value {SWORD}"));
    let [change] = &history["changes"].as_array().unwrap()[..] else {
        panic!("{history}");
    };
    assert_eq!(
        (&change["node"], &change["previous"]),
        (&json!("vault"), &json!({ "items": [] }))
    );
    assert!((before..=mesh.count("tick")).contains(&change["tick"].as_u64().unwrap()));

    let twice = mesh.run_line(&format!("entities edit {thief} items=[] items=[1]"));
    assert!(twice.stderr.contains("\"items\" is given twice"));

    let (path, seen) = (format!("/v1/entities/{thief}"), &change["fields"]);
    let mend = json!({ "fields": { "items": [] }, "expect": seen });
    let mended = mesh.admin().patch(&path, &mend);
    check_answer("patch", "/v1/entities/{id}", mended.text()).unwrap();
    assert_eq!(mended.json()["fields"]["items"], json!([]));
    daemon.kill();
    let _daemon = mesh.start_daemon();
    assert_eq!(holders(), [honest]);
    assert!(refusal(mesh.admin().patch(&path, &mend), 409).contains("\"items\""));
    let events = mesh
        .run_line(&format!("events --entity {thief}"))
        .expect_success();
    assert!(events.stdout.contains("entity_edited") && events.stdout.contains("items = []"));
    let history = mesh.get_json(&format!("{path}/history?field=items&limit=1"));
    let change = &history["changes"][0];
    assert_eq!((&change["node"], &change["previous"]), (&Value::Null, seen));
}

#[test]
fn entities_are_listed_in_pages_and_a_misspelt_name_is_refused() {
    let _turn = take_turn();
    let mesh = Mesh::new("");
    let _running = start(&mesh);
    let (mut found, mut after) = (Vec::new(), json!("0"));
    while let Some(last) = after.as_str() {
        let page = mesh.get_json(&format!("/v1/entities?class=chest&limit=125&after={last}"));
        found.push(ids(&page));
        after = page["next"].clone();
    }
    assert_eq!(Vec::from_iter(found.iter().map(Vec::len)), [125, 125]);
    assert_eq!(
        found.concat(),
        ids(&run_json(&mesh, "entities --class chest --limit 999"))
    );
    for (query, count) in [
        ("node=vault&limit=1000", 251),
        ("space=0&limit=1000", 250),
        ("space=7", 0),
        ("box=9.5,0,20,20", 10),
        ("class=cloud&box=0,0,999,999", 0),
        ("key=nothing", 0),
        ("after=18446744073709551615", 0),
    ] {
        let page = mesh.get_json(&format!("/v1/entities?{query}"));
        assert_eq!(
            (ids(&page).len(), &page["next"]),
            (count, &Value::Null),
            "{query}"
        );
    }
    for (query, status, word) in [
        ("class=chets", 400, "\"chets\""),
        ("node=valut", 404, "\"valut\""),
        ("field=itmes&value=1", 400, "\"itmes\""),
        ("field=items", 400, "value"),
        ("box=1,2,3", 400, "box must be"),
    ] {
        let why = refusal(mesh.get(&format!("/v1/entities?{query}")), status);
        assert!(why.contains(word), "{query}: {why}");
    }
    let classes = mesh.run(&["classes"]).expect_success().stdout;
    assert!(classes.contains("Vec<{id: u64, wear: f64}>"), "{classes}");
}

#[test]
fn a_wrong_edit_is_refused_by_name_and_changes_nothing() {
    let _turn = take_turn();
    let mesh = Mesh::new("");
    let _running = start(&mesh);
    let [chest, cloud] = ["key=chest%201", "class=cloud"].map(|it| id_of(&mesh, it));
    let huge = vec![json!({ "id": 1, "wear": 1 }); 9000];
    for (id, body, status, word) in [
        (
            &*chest,
            json!({ "fields": { "gold": 1, "glod": 1 } }),
            400,
            "no field \"glod\"",
        ),
        (
            &chest,
            json!({ "fields": { "gold": 256 } }),
            400,
            "gold has the type u8",
        ),
        (
            &chest,
            json!({ "fields": { "items": [{ "id": 1 }] } }),
            400,
            "\"wear\"",
        ),
        (
            &chest,
            json!({ "fields": { "items": huge } }),
            400,
            "may have 131072",
        ),
        (
            &chest,
            json!({ "fields": { "gold": 1 }, "position": [-1, 0] }),
            400,
            "world.min",
        ),
        (
            &chest,
            json!({ "position": [1e300, 0, 0] }),
            400,
            "outside the world",
        ),
        (&chest, json!({ "position": [1] }), 400, "[x, y]"),
        (&chest, json!({ "space": 9 }), 400, "no space 9"),
        (&chest, json!({ "gold": 1 }), 400, "`gold`"),
        (&chest, json!({}), 400, "give fields"),
        (&cloud, json!({ "position": [1, 1] }), 400, "global"),
        ("1", json!({ "position": [1, 1] }), 404, "no entity 1"),
    ] {
        let why = refusal(
            mesh.admin().patch(&format!("/v1/entities/{id}"), &body),
            status,
        );
        assert!(why.contains(word), "{why}");
    }
    let unchanged = run_json(&mesh, &format!("entities show {chest}"));
    assert_eq!(unchanged["fields"], json!({ "items": [], "gold": 0 }));
    assert_eq!(
        mesh.get_json("/v1/events?kind=entity_edited")["events"],
        json!([])
    );
    assert_eq!(
        mesh.run_line(&format!("entities edit {chest} gold=lots"))
            .code,
        Some(2)
    );
}

#[test]
fn the_commands_edit_move_and_delete_and_show_the_mail_that_waits_for_a_node() {
    let _turn = take_turn();
    let mesh = Mesh::new("");
    let (_daemon, node) = start(&mesh);
    let id = id_of(&mesh, "key=chest%201");
    let run = |line: &str| {
        mesh.run_line(&format!("entities {line}"))
            .expect_success()
            .stdout
    };
    assert!(run(&format!("edit {id} gold=7 --expect gold=0")).contains(".gold     7"));
    assert!(run(&format!("move {id} 300,400.5")).contains("[300.0,400.5,0.0]"));
    let is_there = |dot: &Value| (&dot[1], &dot[2]) == (&json!(300.0), &json!(400.5));
    let frames = wait_for_value("a playback with the move", || {
        let played = mesh.get_json("/v1/playback?area=290,390,310,410&seconds=30");
        let frames = played["frames"].as_array().unwrap().clone();
        let has_it = frames.last()?["dots"].as_array()?.iter().any(is_there);
        has_it.then(|| assert_eq!(played["entities"][0]["id"], id))?;
        Some(frames)
    });
    assert_eq!(frames[0]["dots"], json!([]));

    drop(node);
    wait_for("the node to leave", || mesh.count("nodes") == 0);
    let shop = mesh.admin().with_header("Idempotency-Key", "1");
    (shop.post("/v1/mail", &json!({ "entity": id, "body": "a\u{1b}b" }))).json();
    let mailbox = run(&format!("mailbox {id}"));
    assert!(
        mailbox.contains("letter") && mailbox.contains("\"a\\u{1b}b\""),
        "{mailbox}"
    );
    assert_eq!(
        run(&format!("delete {id}")),
        format!("entity {id} is deleted\n")
    );
    assert_eq!(
        mesh.run_line(&format!("entities delete {id}")).code,
        Some(1)
    );
    assert_eq!(mesh.count("entities"), 250);
}
