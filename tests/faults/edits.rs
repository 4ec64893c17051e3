//! An operator edits, moves and deletes entities, and cancels a drain, while the game runs.

use std::time::Duration;

use quadmesh::bots::audit::{AuditError, Auditor, Interventions};
use quadmesh::client::State;
use quadmesh::daemon::Cancellation;
use quadmesh::model::{FieldType, Value};
use quadmesh::node::{Drain, Event, HandoffReason};
use quadmesh::sandbox::{self, Pattern, Player, Wanderer};
use quadmesh::sim::{Line, Stage};
use quadmesh::world::archive::ArchiveError;
use quadmesh::world::{EditError, EntityEdit, EventKind, Revision, sleep};
use quadmesh::{EntityId, Simulated};

use crate::scene::{SECOND, Thing, at, halves};

/// Repeats it as the daemon's process does, for at most a second.
pub fn edit(stage: &mut Stage, id: EntityId, edit: &EntityEdit) -> Result<(), EditError> {
    for _ in 0..1000 {
        match stage.daemon_mut().edit(id, edit) {
            Err(ArchiveError::Pending) | Ok(Err(EditError::Owned(_))) => {}
            outcome => return outcome.unwrap().map(drop),
        }
        stage.run_for(Duration::from_millis(1));
    }
    Err(EditError::Owned(id))
}

/// Sets one field, and with `x` moves the entity.
pub fn revision(
    stage: &Stage,
    id: EntityId,
    (name, value): (&str, Value),
    x: Option<f64>,
) -> Revision {
    let all = stage.world().dump(None);
    let class = all.entities.iter().find(|it| it.id == id).unwrap().class;
    let field = all.schema.class(class).unwrap().field(name).unwrap();
    Revision {
        class,
        set: vec![(field, value)],
        ground: x.map(|x| [x, 60.0].map(|units| all.grid.steps(units))),
        ..Revision::default()
    }
}

pub fn heal(stage: &mut Stage, id: EntityId, health: i64, x: Option<f64>) -> Result<(), EditError> {
    let revision = revision(stage, id, ("health", health.to_value()), x);
    edit(stage, id, &EntityEdit::Revise(revision))
}

fn kinds(stage: &Stage) -> Vec<EventKind> {
    let events = stage.world().events.before(u64::MAX);
    events
        .filter(|it| it.by_operator)
        .map(|it| it.kind)
        .collect()
}

#[test]
fn an_edit_reaches_the_owner_and_the_viewers_skips_no_tick_and_outlasts_a_crash() {
    let (mut scene, a, _) = halves();
    let (client, _) = scene.join("ada", 40);
    let id = scene.spawn(a, at(50.0), Thing::default());
    scene.run_for(SECOND);
    let born = scene.birth(id);

    heal(&mut scene, id, 77, None).unwrap();
    scene.run_ticks(4);
    assert_eq!(scene.seen_field(client, id, Thing::health), 77);
    assert_eq!(
        scene.in_step(a, move |step| step.entity(id).unwrap().get(Thing::health)),
        Some(77)
    );
    let reason = HandoffReason::Request;
    let is_regained = |it: &Event| matches!(it, Event::Gained { entity, reason: why, .. } if (*entity, *why) == (id, reason));
    assert_eq!(scene.count(is_regained), 1);
    assert_eq!(
        scene.count_events(client, |it| matches!(
            it,
            quadmesh::client::Event::Left { .. }
        )),
        0
    );

    let leader = scene.leader();
    scene.crash(leader);
    scene.restart_daemon();
    scene.await_owner(id, a);
    assert_eq!((scene.thing(id).health, scene.birth(id)), (77, born));
    assert_eq!(kinds(&scene), [EventKind::EntityEdited]);
}

#[test]
fn an_entity_that_is_handed_over_in_every_tick_can_be_edited() {
    let (mut scene, a, _) = halves();
    let id = scene.spawn(a, at(50.0), Thing::default());
    let (born, mut settings) = (scene.birth(id), crate::scene::settings());
    settings.handoff.force_every = Some(1);
    scene.daemon_mut().reconfigure(settings);
    for health in 1..20 {
        scene.run_for(Duration::from_millis(37));
        heal(&mut scene, id, health, None).unwrap();
        scene.run_ticks(3);
        assert_eq!((scene.thing(id).health, scene.birth(id)), (health, born));
    }
}

#[test]
fn an_edit_changes_nothing_while_the_game_holds_the_entity_or_has_changed_the_field() {
    let (mut scene, a, _) = halves();
    let id = scene.spawn(a, at(50.0), Thing::default());
    scene.in_step(a, move |step| step.hold(id, 30).unwrap());
    assert_eq!(heal(&mut scene, id, 5, None), Err(EditError::Owned(id)));

    // The owner counts steps all the time, also in the commit that releases it.
    scene.run_for(SECOND);
    let steps = ("steps", scene.thing(id).steps.to_value());
    let stale = Revision {
        expected: revision(&scene, id, steps, None).set,
        ..revision(&scene, id, ("health", 5i64.to_value()), None)
    };
    let refusal = edit(&mut scene, id, &EntityEdit::Revise(stale));
    assert_eq!(refusal, Err(EditError::unexpected("steps")));
    scene.await_owner(id, a);
    assert_eq!((scene.thing(id).health, kinds(&scene)), (0, vec![]));
}

#[test]
fn a_move_takes_along_what_is_carried_and_a_deletion_leaves_it() {
    let (mut scene, a, b) = halves();
    let [cart, load, rider] = [50.0, 52.0, 54.0].map(|x| scene.spawn(a, at(x), Thing::default()));
    scene.in_step(a, move |step| {
        [load, rider].map(|it| step.attach(it, cart).unwrap())
    });
    scene.run_ticks(2);
    let outside = heal(&mut scene, cart, 0, Some(-1.0)).unwrap_err();
    assert!(outside.to_string().contains("x from 0 to 256"), "{outside}");

    heal(&mut scene, cart, 0, Some(200.0)).unwrap();
    scene.await_owner(cart, b);
    assert_eq!(
        (scene.position(load), scene.owner(load)),
        (Some(at(202.0)), Some(b))
    );
    heal(&mut scene, rider, 0, Some(20.0)).unwrap();
    scene.await_owner(rider, a);
    assert_eq!(scene.position(cart), Some(at(200.0)));

    edit(&mut scene, cart, &EntityEdit::Delete).unwrap();
    scene.await_owner(load, b);
    assert!(scene.in_step(b, move |step| step.entity(cart).is_none()));
    let again = edit(&mut scene, cart, &EntityEdit::Delete);
    assert_eq!(again, Err(EditError::Missing(cart)));
    let world = edit(&mut scene, EntityId::WORLD, &EntityEdit::Delete);
    assert_eq!(world, Err(EditError::Missing(EntityId::WORLD)));
}

#[test]
fn a_parked_avatar_stays_parked_through_edits_and_keeps_what_a_deleted_bag_held() {
    let (mut scene, a, b) = halves();
    let (client, avatar) = scene.join("ada", 40);
    let [bag, coin] = [40.0, 40.0].map(|x| scene.spawn(a, at(x), Thing::default()));
    scene.in_step(a, move |step| {
        [(bag, avatar), (coin, bag)].map(|(it, on)| step.attach(it, on).unwrap())
    });
    scene.connection_mut(client).leave();
    scene.run_until("parking", |stage| stage.world().entities.parked() == 3);

    let alone = heal(&mut scene, coin, 1, Some(10.0));
    assert!(matches!(alone, Err(EditError::Conflict(_))), "{alone:?}");
    heal(&mut scene, avatar, 9, Some(200.0)).unwrap();
    edit(&mut scene, bag, &EntityEdit::Delete).unwrap();
    scene.run_for(SECOND);
    assert_eq!(scene.world().entities.parked(), 2);

    let (client, _) = scene.join("ada", 0);
    assert_eq!(scene.avatar(client).position(), at(200.0));
    assert_eq!(scene.avatar(client).get(Thing::health), Some(9));
    assert_eq!(scene.owner(coin), Some(b));
    edit(&mut scene, avatar, &EntityEdit::Delete).unwrap();
    scene.run_until("the session's end", |stage| {
        matches!(stage.connection(client).state(), State::Closed(_))
    });
}

#[test]
fn an_operators_drain_can_be_cancelled_also_after_a_restart_and_a_nodes_own_cannot() {
    let (mut scene, a, b) = halves();
    let id = scene.spawn(a, at(50.0), Thing::default());
    assert_eq!(
        scene.daemon_mut().cancel_drain("a"),
        Cancellation::NotDraining
    );
    scene.daemon_mut().drain("a");
    scene.await_drain(a, Drain::Done);
    let leader = scene.leader();
    scene.crash(leader);
    scene.restart_daemon();
    scene.await_owner(id, b);
    scene.run_for(SECOND);

    assert_eq!(scene.daemon_mut().cancel_drain("a"), Cancellation::Done);
    scene.await_owner(id, a);
    assert_eq!(scene.node(a).link.drain(), None);
    scene.in_step(a, move |step| step.hold(id, 1).unwrap());

    scene.daemon_mut().drain("a");
    scene.node_mut(a).link.start_drain();
    scene.run_ticks(2);
    assert_eq!(scene.daemon_mut().cancel_drain("a"), Cancellation::NodesOwn);
    scene.await_drain(a, Drain::Done);
}

#[test]
fn the_demos_audit_allows_for_an_erasure_and_still_finds_gold_that_the_game_makes() {
    let (mut stage, _) = crate::scene::sample::<2>(50, Pattern::Uniform);
    stage.referee = None;
    let client = stage.add_player("ada", &[], sandbox::client_options());
    let avatar = stage.embarked(client);
    let mut auditor = Auditor::default();
    let mut audit = |stage: &mut Stage| {
        stage.run_ticks(1);
        auditor.audit(
            &sleep::cut(stage.world()),
            Interventions::in_world(stage.world()),
        )
    };
    let mint = |stage: &mut Stage, id: EntityId, gold| {
        stage.change(id, move |it| {
            it.set(Wanderer::gold, it.get(Wanderer::gold).unwrap() + gold)
        });
    };
    let wanderer = stage.all::<Wanderer>()[0].0;
    mint(&mut stage, wanderer, -7);
    stage.change(avatar, |it| {
        it.set(Player::gold, it.get(Player::gold).unwrap() + 7)
    });
    assert_eq!(audit(&mut stage), Ok(()));

    stage.daemon_mut().erase("ada").unwrap().unwrap();
    (0..10).for_each(|_| assert_eq!(audit(&mut stage), Ok(())));
    assert!(stage.world().table().find(avatar).is_none());
    mint(&mut stage, wanderer, 1);
    assert!(matches!(audit(&mut stage), Err(AuditError::Gold { .. })));
}

#[test]
fn a_cancel_holds_although_the_node_loses_its_link_before_it_hears() {
    let (mut scene, a, _) = halves();
    let id = scene.spawn(a, at(50.0), Thing::default());
    scene.daemon_mut().drain("a");
    scene.await_drain(a, Drain::Done);
    *scene.line(a) = Line::CUT;
    assert_eq!(scene.daemon_mut().cancel_drain("a"), Cancellation::Done);
    scene.run_until("its loss", |stage| !stage.node(a).link.is_attached());
    *scene.line(a) = Line::CLEAR;
    scene.await_owner(id, a);
}

#[test]
fn nothing_of_a_player_who_is_being_erased_can_be_saved_by_an_edit() {
    let (mut scene, a, _) = halves();
    let (_, avatar) = scene.join("ada", 40);
    let bag = scene.spawn(a, at(40.0), Thing::default());
    scene.in_step(a, move |step| step.attach(bag, avatar).unwrap());
    scene.run_ticks(2);
    scene.daemon_mut().erase("ada").unwrap().unwrap();
    let tries = [
        edit(&mut scene, avatar, &EntityEdit::Delete),
        heal(&mut scene, bag, 0, Some(9.0)),
    ];
    assert!(
        tries
            .iter()
            .all(|it| matches!(it, Err(EditError::Conflict(_)))),
        "{tries:?}"
    );
    scene.run_until("the erasure", |stage| stage.world().entities.count() == 0);
}
