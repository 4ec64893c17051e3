//! The product's own checks fail on a game that plants the faults that they look for.

use quadmesh::bots::audit::{AuditError, audit};
use quadmesh::config::Config;
use quadmesh::node::EntityMut;
use quadmesh::runtime::Server;
use quadmesh::sandbox::{self, Soldier, Wanderer};
use quadmesh::{Position, Simulated};

use crate::harness::{Fleet, Mesh, PATIENT, ThreadNode, take_turn, wait_for_value};

/// The sample game, with `fault` done to each wanderer or soldier after each step.
fn faulty(mesh: &Mesh, fault: fn(&mut EntityMut<'_>, u64)) -> ThreadNode {
    ThreadNode::start(mesh, sandbox::node_options("faulty"), move |step| {
        sandbox::play(step)?;
        let wanderers = step.entities().filter(|entity| entity.player().is_none());
        let tick = step.tick().0;
        for id in wanderers.map(|entity| entity.id()).collect::<Vec<_>>() {
            fault(&mut step.entity_mut(id)?, tick);
        }
        Ok(())
    })
}

#[test]
fn bots_count_an_entity_that_blinks_out_of_their_view_and_fail() {
    let fleet = Fleet::start("", &[]);
    let node = faulty(&fleet.mesh, |wanderer, tick| {
        let spot = 0.3 * 8192.0;
        let x = if tick % 10 < 5 { spot } else { 0.0 };
        wanderer.set_position(Position::new(x, spot, 0.0)).unwrap();
    });
    let mut bots = fleet.start_bots(1, "--npcs 1 --pattern point");
    fleet.wait_ticks(60);
    let output = bots.stop().expect_failure(1, "flickered");
    assert!(output.json()["flickers"].as_u64() > Some(0), "{output:?}");
    drop(node);
    fleet.finish();
}

/// What the demo's audit says of a world with that fault. The tests' own audit must fail too.
fn audit_with(class: &str, fault: fn(&mut EntityMut<'_>, u64)) -> AuditError {
    let (_turn, mesh) = (take_turn(), Mesh::new(PATIENT));
    let config = Config::load(Some(&mesh.config_path())).unwrap();
    let secret = config.secret_or_create().unwrap();
    let server = Server::start(config, secret).unwrap();
    let _node = faulty(&mesh, fault);
    let adding = format!("bots --clients 0 --npcs 3 --class {class}");
    mesh.run_line(&adding).expect_success();
    let error = wait_for_value("the audit to fail", || {
        audit(&server.with_daemon(|daemon| daemon.world().dump(None))?).err()
    });
    assert!(mesh.world().audit().is_err());
    error
}

#[test]
fn the_demos_audit_finds_a_minted_coin_and_a_tick_run_twice() {
    let minted = audit_with("wanderer", |wanderer, _| {
        wanderer.set(Wanderer::gold, 101).unwrap()
    });
    assert!(matches!(minted, AuditError::Gold { expected: 300, .. }));
    let repeated = audit_with("wanderer", |wanderer, _| {
        let steps = wanderer.get(Wanderer::steps).unwrap();
        wanderer.set(Wanderer::steps, steps + 1).unwrap();
    });
    assert!(matches!(repeated, AuditError::Steps { steps, age, .. } if steps > age));
}

#[test]
fn the_audits_cover_soldiers() {
    let minted = audit_with("soldier", |it, _| it.set(Soldier::gold, 101).unwrap());
    assert!(matches!(minted, AuditError::Gold { expected: 300, .. }));
    let skipped = audit_with("soldier", |it, _| it.set(Soldier::steps, 0).unwrap());
    assert!(matches!(skipped, AuditError::Steps { steps: 0, .. }));
}
