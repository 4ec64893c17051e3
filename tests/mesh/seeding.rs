//! `bots --npcs` in a world that has no room.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use quadmesh::node::Event;
use quadmesh::sandbox::{self, TRY_LATER};

use crate::harness::{Fleet, Mesh, ThreadNode};

/// The sample game, which rejects so many orders first.
fn crowded(mesh: &Mesh, refusals: Arc<AtomicU32>, reason: String) -> ThreadNode {
    ThreadNode::start(mesh, sandbox::node_options("crowded"), move |step| {
        while let Some(event) = step.next_event() {
            match event {
                Event::Command(order) if refusals.load(Ordering::Relaxed) > 0 => {
                    refusals.fetch_sub(1, Ordering::Relaxed);
                    step.reject_command(order, &reason)?;
                }
                event => sandbox::handle(step, event)?,
            }
        }
        sandbox::step_entities(step)
    })
}

#[test]
fn bots_send_an_order_again_until_there_is_room_and_give_up_on_any_other_refusal() {
    let (fleet, line) = (
        Fleet::start("", &[]),
        "bots --clients 0 --npcs 7 --class tree",
    );
    let (mesh, refusals) = (&fleet.mesh, Arc::new(AtomicU32::new(1)));
    let node = crowded(mesh, refusals.clone(), "no soil".into());
    mesh.run_line(line)
        .expect_failure(1, "cannot add trees: no soil");
    drop(node);

    refusals.store(5, Ordering::Relaxed);
    let _node = crowded(mesh, refusals.clone(), format!("{TRY_LATER}no soil"));
    mesh.run_line(line).expect_success();
    assert_eq!(refusals.load(Ordering::Relaxed), 0);
    assert_eq!(mesh.world().of_class("tree").count(), 7);
}
