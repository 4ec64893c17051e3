//! The sample game's soldiers.

use std::collections::BTreeMap;

use quadmesh::sandbox::{Npc, Pattern, Soldier};
use quadmesh::sim::Stage;
use quadmesh::{EntityId, Rotation};

use crate::scene::{SECOND, sample_of};

/// Each with its height, in grid steps.
fn soldiers(stage: &Stage) -> BTreeMap<EntityId, (Soldier, i32)> {
    let cut = stage.world().dump(None);
    let all = stage.all::<Soldier>().into_iter().map(|(id, fields)| {
        let entity = cut.entities.iter().find(|it| it.id == id).unwrap();
        (id, (fields, entity.spot.unwrap().point.z))
    });
    all.collect()
}

fn angle_between(Rotation(first): Rotation, Rotation(second): Rotation) -> f32 {
    let [from, to] = [first, second].map(|[.., z, w]| 2.0 * z.atan2(w));
    (to - from).sin().atan2((to - from).cos()).abs()
}

#[test]
fn a_soldier_climbs_and_turns_in_every_tick_and_is_hurt_and_uses_items_on_time() {
    for pattern in [Pattern::Uniform, Pattern::Point] {
        let (mut stage, [_]) = sample_of(Npc::Soldier, 30, pattern);
        let first = soldiers(&stage);
        let (mut last, mut hurts) = (first.clone(), 0);
        for _ in 0..200 {
            let (id, steps) = last
                .first_key_value()
                .map(|(id, it)| (*id, it.0.steps))
                .unwrap();
            stage.run_until("a tick", |stage| {
                stage.read::<Soldier>(id).unwrap().steps > steps
            });
            let now = soldiers(&stage);
            for ((old, old_height), (new, height)) in last.values().zip(now.values()) {
                assert_eq!(new.steps, old.steps + 1);
                assert!(height != old_height && new.velocity != old.velocity);
                assert_eq!(new.velocity, new.velocity.rounded());
                let turn = angle_between(old.heading, new.heading);
                assert!((0.002..0.102).contains(&turn), "{turn}");
                hurts += usize::from(new.health != old.health);
            }
            last = now;
        }
        assert_eq!(hurts, 10 * first.len());
        let uses = |it: &Soldier| it.items.iter().map(|item| item.uses).sum::<u32>();
        for ((old, _), (new, _)) in first.values().zip(last.values()) {
            assert_eq!((new.items.len(), uses(new)), (20, uses(old) + 2));
        }
    }
}

#[test]
fn the_audits_hold_for_soldiers_that_cross_borders_and_outlive_their_node() {
    let (mut stage, [a, _, _]) = sample_of(Npc::Soldier, 200, Pattern::Uniform);
    stage.crash(a);
    stage.run_for(5 * SECOND);
    assert!(crate::scene::lag(&stage) <= 2);
    let soldiers = soldiers(&stage);
    assert!(soldiers.len() == 200 && soldiers.values().any(|it| it.0.gold != 100));
}
