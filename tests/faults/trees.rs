//! The sample game's trees.

use quadmesh::bots::audit::{AuditError, Auditor};
use quadmesh::sandbox::{self, Npc, Order, Pattern, Tree};
use quadmesh::sim::Stage;
use quadmesh::world::sleep;
use quadmesh::{Place, Position};

use crate::scene::{SECOND, sample_of};

fn sleeping(stage: &Stage) -> usize {
    stage.daemon().report().status.sleeping
}

#[test]
fn trees_stand_all_over_the_world_sleep_and_keep_their_gold_among_wanderers() {
    let (mut stage, [a, _]) = sample_of(Npc::Tree, 300, Pattern::Point);
    stage.run_until("all to sleep", |stage| sleeping(stage) == 300);
    let places = |stage: &Stage| {
        let cut = stage.world().dump(None);
        let trees = cut
            .entities
            .iter()
            .filter(|it| cut.schema.class(it.class).unwrap().sleeps);
        std::collections::BTreeMap::from_iter(trees.map(|it| (it.id, it.spot.unwrap().point)))
    };
    let planted = places(&stage);
    let middle = stage.world().rules().grid.bounds.max[0] / 2;
    for quarter in [[false, false], [false, true], [true, false], [true, true]] {
        let inside = planted
            .values()
            .filter(|at| [at.x < middle, at.y < middle] == quarter);
        assert!(inside.count() > 40, "{quarter:?}");
    }

    let admin = stage.add_admin();
    for order in Order::npcs(Npc::Wanderer, 60, Pattern::Uniform) {
        stage.send_command(admin, order.encode());
    }
    stage.run_until("some to wake", |stage| sleeping(stage) < 200);
    stage.crash(a);
    stage.run_for(5 * SECOND);
    assert!(
        stage
            .all::<sandbox::Wanderer>()
            .iter()
            .any(|it| it.1.gold != 100)
    );
    assert!(stage.all::<Tree>().iter().all(|it| it.1.gold == 100));
    assert_eq!(places(&stage), planted);
}

#[test]
fn a_sleeping_tree_keeps_a_coin_that_is_sent_to_it() {
    let (mut stage, [node]) = sample_of(Npc::Tree, 1, Pattern::Uniform);
    stage.run_until("it to sleep", |stage| sleeping(stage) == 1);
    let tree = stage.world().dump(None).entities[0].id;
    stage.in_step(node, move |step| {
        let payer = step.spawn(&Tree { gold: 99 }, Place::NOWHERE).unwrap();
        step.entity_mut(payer).unwrap().send(tree, &[]).unwrap();
    });
    stage.run_until("the coin", |stage| {
        stage.read::<Tree>(tree).is_some_and(|it| it.gold == 101)
    });
}

#[test]
fn the_audit_finds_a_coin_too_many_on_a_tree_that_sleeps() {
    let (mut stage, [node]) = sample_of(Npc::Tree, 10, Pattern::Uniform);
    stage.referee = None;
    assert_eq!(
        Auditor::default().audit(&sleep::cut(stage.world()), Default::default()),
        Ok(())
    );
    let at = Position::new(1.0, 1.0, 0.0);
    stage.in_step(node, move |step| {
        step.spawn(&Tree { gold: 101 }, at).unwrap()
    });
    stage.run_until("all to sleep", |stage| sleeping(stage) == 11);
    let (found, expected) = (1101, 1100);
    let verdict = Auditor::default().audit(&sleep::cut(stage.world()), Default::default());
    assert_eq!(verdict, Err(AuditError::Gold { found, expected }));
}
