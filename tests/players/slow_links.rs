//! A node whose commits cannot keep up with the ticks.

use quadmesh::sim::Conditions;

use crate::game::*;

#[test]
fn a_node_on_a_slow_link_covers_several_ticks_in_each_commit_and_skips_none() {
    let (mut stage, node) = one_node(settings());
    let runner = spawn(
        &mut stage,
        node,
        Thing {
            speed: 1.0,
            ..Thing::default()
        },
        START,
    );
    stage.run_ticks(2);
    let lead = |stage: &quadmesh::sim::Stage| {
        let tick = stage
            .world()
            .tick_of(stage.world().table().find(runner).unwrap());
        stage.position(runner).unwrap().x - tick.0 as f64
    };
    let (before, commits) = (lead(&stage), stage.daemon().report().counters.commits);

    stage.line(node).up = Conditions {
        delay: SECOND * 6 / 10,
        ..Conditions::CLEAR
    };
    stage.run_ticks(400);
    let report = stage.daemon().report();
    assert!(
        report.counters.commits - commits < 250 && report.nodes[0].lag_ticks < 30,
        "{report:?}"
    );
    assert_eq!(
        (lead(&stage), stage.node(node).disconnects.len()),
        (before, 0)
    );
}
