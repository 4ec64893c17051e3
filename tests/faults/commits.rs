//! A bad node harms only itself.

use quadmesh::model::limits::{MAX_BODY_BYTES, MAX_ENTITY_BYTES};
use quadmesh::model::{ClassId, Epoch, Handle, Point, SessionId, Value};
use quadmesh::sandbox::{Pattern, Wanderer};
use quadmesh::wire::mesh::{Ack, Answer, Commit, SendKind};
use quadmesh::wire::{Update, UpdateWriter, put_value};
use quadmesh::{Disconnect, EntityId, RefusalKind, Simulated, Tick};

use crate::scene::*;

const NOT_OWNED: Handle = Handle(999);

/// Spoils a commit that spawns, attaches, changes and sends. It is given the handle of one of
/// the node's entities, and another node's entity.
type Spoil = fn(&mut Commit, Handle, EntityId);

fn update(commit: &mut Commit, handle: Handle, step: Point, field: Option<(u8, Value)>) {
    let mut updates = UpdateWriter::default();
    let fields = field.as_ref().map_or(0, |field| 1 << field.0);
    let out = updates.put(Update {
        handle,
        step,
        fields,
    });
    field.inspect(|field| put_value(out, &field.1));
    commit.updates = updates.finish();
}

fn ack(commit: &mut Commit, entity: EntityId) {
    let (epoch, handle) = (Epoch(1), NOT_OWNED);
    commit.acks.push(Ack {
        entity,
        epoch,
        handle,
    });
}

fn answer(commit: &mut Commit) {
    let (session, number, outcome) = (SessionId(1), 1, Err("no".into()));
    commit.answers.push(Answer {
        session,
        number,
        outcome,
    });
}

const STILL: Point = Point::new(0, 0, 0);

/// Each with a part of the reason that the node must be given.
const SPOILS: &[(&str, Spoil)] = &[
    ("malformed", |c, _, _| c.updates = vec![3].into()),
    ("its tick", |c, _, _| c.tick = c.tick + 100),
    ("its tick", |c, _, _| c.tick.0 -= 1),
    ("was not awarded", |c, _, foreign| ack(c, foreign)),
    ("no entity that this node owns", |c, _, _| {
        update(c, NOT_OWNED, Point::new(1, 0, 0), None)
    }),
    ("no entity that this node owns", |c, _, _| {
        c.despawns.push(NOT_OWNED)
    }),
    ("no entity that this node owns", |c, _, _| {
        c.sends[0].from = NOT_OWNED
    }),
    ("in use", |c, own, _| c.spawns[0].handle = own),
    ("may not use", |c, _, foreign| c.spawns[0].entity = foreign),
    ("may not use", |c, _, _| {
        c.spawns[0].entity = EntityId(1 << 60)
    }),
    ("did not declare", |c, _, _| c.spawns[0].class = ClassId(99)),
    ("do not fit", |c, own, _| {
        update(c, own, STILL, Some((2, Value::float(0.5))))
    }),
    ("do not fit", |c, own, _| {
        update(c, own, STILL, Some((60, Value::Uint(1))))
    }),
    ("outside its space", |c, own, _| {
        update(c, own, Point::new(1 << 20, 0, 0), None)
    }),
    ("back in time", |c, own, _| c.behind.push((own, Tick(1)))),
    ("was not given", |c, own, _| c.consumed.push((own, 1))),
    ("was not given", |c, _, _| answer(c)),
    ("was not given", |c, _, _| {
        c.sends[0].kind = SendKind::Expired
    }),
    ("despawns or releases", |c, own, _| {
        c.despawns.extend([own, own])
    }),
    ("despawns or releases", |c, _, _| {
        c.releases.push(c.spawns[0].handle)
    }),
    ("attached to itself", |c, own, _| {
        c.attachments.push((own, Some(c.spawns[0].handle)))
    }),
    ("a message is past", |c, _, _| {
        c.sends[0].body = vec![0; MAX_BODY_BYTES + 1].into()
    }),
    ("a hold is past", |c, own, _| {
        c.holds.push((own, c.tick + 1_000_000))
    }),
    ("state is past", |c, own, _| {
        let load = Value::Bytes(vec![0; MAX_ENTITY_BYTES + 1].into());
        update(c, own, STILL, Some((5, load)));
    }),
];

#[test]
fn each_kind_of_bad_commit_is_refused_whole_with_its_reason() {
    for (index, &(reason, spoil)) in SPOILS.iter().enumerate() {
        let (mut scene, a, b) = halves();
        let [own, foreign] =
            [(a, 20.0), (b, 200.0)].map(|(n, x)| scene.spawn(n, at(x), Thing::default()));
        scene.run_ticks(2);
        let before = scene.world().dump(Some(own));
        scene.node_mut(a).forge(move |commit| {
            spoil(commit, commit.sends[0].from, foreign);
            true
        });
        let child = scene.in_step(a, move |step| {
            let child = step.spawn(&Thing::default(), at(21.0)).unwrap();
            step.attach(child, own).unwrap();
            change(step, own, |thing| thing.items = 5);
            step.entity_mut(own).unwrap().send(foreign, &[]).unwrap();
            child
        });
        let why = &scene.await_disconnect(a);
        let is_told = matches!(why, Disconnect::Refused(r) if r.kind == RefusalKind::Commit);
        assert!(
            is_told && why.to_string().contains(reason),
            "{index}: {why}"
        );

        let after = scene.world().dump(Some(own));
        let [before, after] = [&before, &after].map(|cut| {
            let entity = &cut.entities[0];
            (entity.tick, entity.spot, entity.parent, cut.values(entity))
        });
        assert_eq!(before, after, "{index}");
        assert_eq!(scene.world().entities.attachments().parent(child), None);
        assert_eq!(scene.world().entities.count(), 2);
        assert_eq!(scene.world().mailboxes.counters().messages, 0);
        assert_eq!(scene.owner(foreign), Some(b));
        assert_eq!(scene.node(b).disconnects, []);
    }
}

#[test]
fn an_ack_with_a_stale_epoch_is_refused() {
    let (mut scene, a, b) = halves();
    scene
        .node_mut(b)
        .forge(|commit| commit.acks.last_mut().map(|ack| ack.epoch.0 -= 1).is_some());
    let id = scene.spawn(a, at(200.0), Thing::default());
    let why = scene.await_disconnect(b).to_string();
    assert!(why.contains("at that epoch"));
    scene.await_owner(id, b);
}

#[test]
fn a_good_commit_right_behind_a_refused_one_does_not_apply_and_the_node_rejoins() {
    let (mut stage, [a, _]) = sample(40, Pattern::Uniform);
    stage.line(a).up.delay = SECOND / 5;
    stage.node_mut(a).send_commit(Commit::default());
    let minted = stage.in_step(a, |step| {
        let mut own = step.next_due().unwrap();
        own.set(Wanderer::gold, 1_000_000).unwrap();
        own.id()
    });
    let why = stage.await_disconnect(a).to_string();
    assert!(why.starts_with("a commit was refused"));
    stage.run_until("a to get its share", |stage| owned_by(stage, a) > 10);
    assert!(stage.read::<Wanderer>(minted).unwrap().gold < 200);
}
