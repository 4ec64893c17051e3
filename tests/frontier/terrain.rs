use std::cell::RefCell;
use std::rc::Rc;

use quadmesh::node::Event;
use quadmesh::{Disconnect, RefusalKind};

use crate::game::{self, Deer};
use crate::land::{Land, SECOND, at};

const EIGHT_SECONDS: u64 = 160;

#[test]
fn a_node_that_takes_8_s_to_load_is_neither_declared_dead_nor_given_an_entity_early() {
    let mut land = Land::empty();
    land.add_node_with(game::options("first"), 0);
    land.run_for(SECOND);
    let deer = land.put(Deer::default(), at(800.0, 700.0));

    let slow = land.add_node([512.0, 1024.0], EIGHT_SECONDS);
    let began = land.time();
    while land.time() < began + 8 * SECOND {
        land.run_ticks(1);
        assert_eq!(land.strip_of(deer), Some(0));
        let stepped = land.world().dump(Some(deer)).entities[0].tick;
        let behind = land.world().published().since(stepped);
        assert!(behind <= 1, "its old owner goes on stepping it");
        let mut nodes = land.daemon().report().nodes.into_iter();
        assert!(nodes.all(|it| it.name == "first" || (it.cells, it.entities) == (0, 0)));
    }
    let took = land.run_until("the handoff", |stage| stage.owner(deer) == Some(slow));
    assert!(took < SECOND, "it came {took:?} after the terrain");
    land.run_for(SECOND);
    assert!(land.in_step(slow, |step| step.region().count()) > 0);
    assert_eq!(land.node(slow).disconnects, []);
}

#[test]
fn the_entities_of_a_dead_node_wait_for_the_terrain_of_the_next() {
    let mut land = Land::empty();
    land.add_node([0.0, 512.0], 40);
    let east = land.add_node([512.0, 1024.0], 0);
    land.run_for(4 * SECOND);
    let deer = land.put(Deer::default(), at(900.0, 700.0));
    assert_eq!(land.strip_of(deer), Some(1));
    // Until its spawner has unloaded the place.
    land.run_for(14 * SECOND);
    land.crash(east);
    land.run_until("the loss", |stage| stage.owner(deer).is_none());
    let waited = land.run_until("the recovery", |stage| stage.owner(deer).is_some());
    assert!(
        (2 * SECOND..3 * SECOND).contains(&waited),
        "it waited {waited:?}"
    );
}

#[test]
fn a_node_is_told_when_it_may_unload_what_it_has_lost() {
    let mut land = Land::empty();
    let unloaded = Rc::new(RefCell::new(Vec::new()));
    let noted = unloaded.clone();
    land.start_node(&game::options("first"), move |step| {
        while let Some(event) = step.next_event() {
            match event {
                Event::LoadTerrain(area) => step.terrain_loaded(&area),
                Event::UnloadTerrain(area) => noted.borrow_mut().push(area.min.x),
                _ => {}
            }
        }
        Ok(())
    });
    land.run_for(SECOND);
    land.add_node([512.0, 1024.0], 0);
    land.run_for(12 * SECOND);
    // It keeps the column beyond its border, where its ghosts are.
    let mut columns = unloaded.take();
    columns.sort_by(f64::total_cmp);
    assert_eq!(columns, [[640.0; 8], [768.0; 8], [896.0; 8]].concat());
}

#[test]
fn squares_that_would_be_too_many_are_refused_by_name() {
    for side in [0.0, -5.0, 1.0, f64::NAN] {
        let mut land = Land::empty();
        let node = land.start_node(&game::options("fine").terrain(side), |_| Ok(()));
        land.run_for(SECOND);
        let [Disconnect::Refused(refusal)] = &land.node(node).disconnects[..] else {
            panic!("a side of {side} was let in");
        };
        assert_eq!(refusal.kind, RefusalKind::Registration);
        assert!(refusal.detail.contains("terrain"), "{refusal}");
    }
}
