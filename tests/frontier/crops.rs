//! The recipe for crops, whose game is examples/farm.rs.

use std::collections::BTreeSet;
use std::time::Instant;

use quadmesh::client::Options;
use quadmesh::sim::{Peer, Stage, small_world};

use crate::farm::{self, Crop, RIPE_TICKS, ROWS, STAGES};

const CROPS: usize = (ROWS * ROWS) as usize;

fn sleeping(stage: &Stage) -> usize {
    stage.daemon().report().status.sleeping
}

/// The node, once all that it has sown sleeps.
fn sown() -> (Stage, Peer) {
    let mut stage = Stage::new(Instant::now(), 3, small_world(8192.0, 64.0, 16.0));
    let node = stage.start_node(&farm::options("a"), farm::play);
    stage.run_until("all to sleep", |stage| sleeping(stage) == CROPS);
    (stage, node)
}

#[test]
fn a_crop_has_grown_for_all_the_ticks_that_it_slept_when_a_farmer_comes() {
    let (mut stage, _) = sown();
    let cut = stage.world().dump(None);
    let first = cut.entities.iter().min_by_key(|it| it.id).unwrap();
    let age = cut.values(first)[0].clone();
    let born = first.tick.0 - <u64 as quadmesh::FieldType>::from_value(&age);
    stage.run_ticks(RIPE_TICKS / 2);
    assert_eq!(sleeping(&stage), CROPS);

    let farmer = stage.add_player("ada", &[], Options::new().class::<Crop>());
    stage.embarked(farmer);
    stage.connection_mut(farmer).focus_around(50.0);
    stage.run_until("a half-grown crop", |stage| {
        stage.sees(farmer, first.id) && stage.seen_field(farmer, first.id, Crop::stage) == 2
    });
    let cut = stage.world().dump(None);
    let woken = cut.entities.iter().find(|it| it.id == first.id).unwrap();
    assert_eq!(
        stage.read::<Crop>(first.id).unwrap().age,
        woken.tick.0 - born
    );
    assert_eq!(sleeping(&stage), CROPS - 1);
}

#[test]
fn each_crop_is_called_ripe_once_though_its_node_has_died_and_then_sleeps_again() {
    let (mut stage, node) = sown();
    stage.crash(node);
    stage.start_node(&farm::options("b"), farm::play);
    let farmer = stage.add_player("ada", &[], Options::new().class::<Crop>());
    stage.run_until("the first call", |stage| !stage.notices(farmer).is_empty());
    assert!(stage.world().tick().0 > RIPE_TICKS);
    stage.run_until("every call", |stage| stage.notices(farmer).len() >= CROPS);
    let crops = stage.all::<Crop>();
    assert!(
        crops
            .iter()
            .all(|(_, crop)| u64::from(crop.stage) == STAGES)
    );
    stage.run_until("the far ones to sleep", |stage| {
        sleeping(stage) == CROPS - 1
    });
    let calls = stage.notices(farmer);
    assert_eq!(
        (calls.len(), BTreeSet::from_iter(&calls).len()),
        (CROPS, CROPS)
    );
}
