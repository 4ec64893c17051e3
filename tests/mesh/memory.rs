//! A game that spawns for as long as it may, against a real daemon's memory.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use quadmesh::node::Options;
use quadmesh::{Blob, Position};

use crate::harness::{Mesh, PATIENT, Signal, ThreadNode, take_turn, wait_for};

/// What the daemon may take on top of what it holds when it is empty.
const ROOM: f64 = 48e6;

quadmesh::class! {
    #[derive(Clone, Debug, Default)]
    pub struct Chest as "chest" {
        pub contents: Blob => Owner,
    }
}

#[test]
fn a_game_that_fills_the_daemon_is_refused_until_it_has_destroyed_what_it_made() {
    let (_turn, mesh) = (take_turn(), Mesh::new(PATIENT));
    let mut daemon = mesh.start_daemon();
    wait_for("a reading", || mesh.metric("quadmesh_memory_bytes") > 0.0);
    let limit = (mesh.metric("quadmesh_memory_bytes") + ROOM) / 0.8;
    assert!(mesh.metric("quadmesh_memory_limit_bytes") > limit);
    mesh.configure(&format!("daemon.memory_limit = '{limit:.0}B'"));
    daemon.signal(Signal::HUP);
    wait_for("the new limit", || {
        mesh.metric("quadmesh_memory_limit_bytes") == limit.round()
    });

    let (refusal, is_clearing) = (
        Arc::<Mutex<Option<String>>>::default(),
        Arc::<AtomicBool>::default(),
    );
    let (told, clears, mut chests) = (refusal.clone(), is_clearing.clone(), Vec::new());
    let _node = ThreadNode::start(&mesh, Options::new("a").class::<Chest>(), move |step| {
        while step.next_event().is_some() {}
        if clears.load(Ordering::SeqCst) {
            chests.drain(..).try_for_each(|id| step.despawn(id))?;
        }
        let contents = Blob(vec![7; 50_000]);
        let chest = Chest { contents };
        let spawned = (0..10).try_for_each(|_| {
            let id = step.spawn(&chest, Position::new(1.0, 1.0, 0.0));
            id.map(|id| chests.push(id))
        });
        *told.lock().unwrap() = spawned.err().map(|why| why.to_string());
        Ok(())
    });
    let refusal = || refusal.lock().unwrap().clone();
    wait_for("a refusal that names memory", || {
        refusal().is_some_and(|why| why.contains("memory"))
    });
    daemon.wait_for_log("memory is nearly full");
    wait_for("the metric", || mesh.metric("quadmesh_memory_full") == 1.0);
    let tick = mesh.count("tick");
    wait_for("the world to go on", || mesh.count("tick") > tick + 5);

    is_clearing.store(true, Ordering::SeqCst);
    wait_for("room for spawns, with the chests gone", || {
        mesh.count("entities") <= 10 && refusal().is_none()
    });
    assert_eq!(mesh.metric("quadmesh_node_deaths_total"), 0.0);
    daemon.stop().expect_success();
}
