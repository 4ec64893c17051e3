//! What an operator's searches among 1,000,000 entities add to a tick.
//!
//! The daemon times its own answers to HTTP in each tick, by the wall clock. So the figure also
//! holds this benchmark's other requests, and any wait for a core.

use std::time::{Duration, Instant};

use quadmesh::node::{Error, Event, Options};
use quadmesh::{Class, Position};
use serde_json::Value;

use crate::harness::{Mesh, PATIENT, ThreadNode, metric, wait_up_to};
use crate::measuring::report;

const ENTITIES: u32 = 1_000_000;
const SPAWNS_IN_A_STEP: u32 = 10_000;
const SIDE: f64 = 64_000.0;
const PATIENCE: Duration = Duration::from_secs(300);
const SOME_TICKS: Duration = Duration::from_millis(200);
const QUERIES: &str = "quadmesh_tick_phase_duration_seconds";

quadmesh::class! { struct Crate as "crate" { serial: u32 => Everyone } }
quadmesh::class! { struct Relic as "relic" { serial: u32 => Everyone } }
quadmesh::class! { struct SleepingCrate as "crate", sleeps = true { serial: u32 => Everyone } }
quadmesh::class! { struct SleepingRelic as "relic", sleeps = true { serial: u32 => Everyone } }

fn place(serial: u32) -> Position {
    let mut rng = fastrand::Rng::with_seed(serial.into());
    Position::new(rng.f64() * SIDE, rng.f64() * SIDE, 0.0)
}

/// Spawns the crates, and last one relic, which a search reaches only after all of them.
fn start_node<C: Class + 'static, R: Class + 'static>(
    mesh: &Mesh,
    common: fn(u32) -> C,
    rare: fn(u32) -> R,
) -> ThreadNode {
    let (options, mut made) = (Options::new("only").class::<C>().class::<R>(), 0);
    ThreadNode::start(mesh, options, move |step| {
        while let Some(event) = step.next_event() {
            assert!(
                made == 0 || !matches!(event, Event::Reset),
                "the node was dropped"
            );
        }
        let serials = made..ENTITIES.min(made + SPAWNS_IN_A_STEP);
        for serial in serials {
            let spawned = match serial + 1 < ENTITIES {
                true => step.spawn(&common(serial), place(serial)),
                false => step.spawn(&rare(serial), place(serial)),
            };
            match spawned {
                Err(Error::Limit(_)) => break,
                spawned => made += spawned.map(|_| 1)?,
            }
        }
        Ok(())
    })
}

/// The entities on all pages, up to `most`.
fn find(mesh: &Mesh, filters: &str, most: usize) -> Vec<Value> {
    let (mut found, mut after) = (Vec::new(), Value::from("0"));
    while let Some(last) = after.as_str().filter(|_| found.len() < most) {
        let mut page = mesh.get_json(&format!("/v1/entities?{filters}&limit=1000&after={last}"));
        found.append(page["entities"].as_array_mut().unwrap());
        after = page["next"].take();
    }
    found
}

/// The ticks so far, those in which queries took at most 2 ms, and the queries' seconds.
fn reading(mesh: &Mesh) -> [f64; 3] {
    let text = mesh.get("/metrics").body;
    [
        "count{phase=\"queries\"}",
        "bucket{phase=\"queries\",le=\"0.002\"}",
        "sum{phase=\"queries\"}",
    ]
    .map(|series| metric(&text, &format!("{QUERIES}_{series}")).unwrap())
}

fn measure(state: &str, start: impl FnOnce(&Mesh) -> ThreadNode) -> Vec<bool> {
    let mesh = Mesh::new(PATIENT);
    mesh.configure(&format!("world.max = [{SIDE}, {SIDE}]"));
    let _running = (mesh.start_daemon(), start(&mesh));
    let sleepers = u64::from(ENTITIES) * u64::from(state == "asleep");
    wait_up_to(PATIENCE, "the entities", || {
        let counts = [mesh.count("entities"), mesh.count("sleeping")];
        (counts == [ENTITIES.into(), sleepers]).then_some(())
    });
    std::thread::sleep(Duration::from_secs(5));

    let is_in_box = |serial: &u32| place(*serial).x < 999.998 && place(*serial).y < 999.998;
    let searches = [
        ("the first page of a class", "class=crate", 1000),
        ("one entity by its class", "class=relic", 1),
        (
            "a box",
            "box=0,0,1000,1000",
            (0..ENTITIES).filter(is_in_box).count(),
        ),
        (
            "a value in a class",
            "class=relic&field=serial&value=999999",
            1,
        ),
        ("a value in any entity", "value=54321", 1),
    ];
    let measured = searches.map(|(what, filters, expected)| {
        let before = reading(&mesh);
        // So that the search shares no tick with that request.
        std::thread::sleep(SOME_TICKS);
        let began = Instant::now();
        assert_eq!(find(&mesh, filters, expected).len(), expected, "{what}");
        let seconds = began.elapsed().as_secs_f64();
        // So that the tick with the last slice is counted.
        std::thread::sleep(SOME_TICKS);
        let after = reading(&mesh);
        let [ticks, quick, time] = [0, 1, 2].map(|at| after[at] - before[at]);
        let mean = 1e3 * time / ticks;
        println!("{state}, {what}: {seconds:.2} s, {ticks} ticks, {mean:.2} ms of each");
        report(
            &format!("{state}, {what}: ticks with over 2 ms"),
            ticks - quick,
            0.0,
        )
    });
    measured.into()
}

pub fn among_a_million(_: Option<u64>) -> Vec<bool> {
    [
        measure("awake", |mesh| {
            start_node(mesh, |serial| Crate { serial }, |serial| Relic { serial })
        }),
        measure("asleep", |mesh| {
            start_node(
                mesh,
                |serial| SleepingCrate { serial },
                |serial| SleepingRelic { serial },
            )
        }),
    ]
    .concat()
}
