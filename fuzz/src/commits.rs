//! Commits, straight into a small world. With no daemon around it, it runs faster than
//! `to_daemon`, and a refusal ends nothing.

use quadmesh::model::{
    Change, ClassId, Epoch, Focus, Handle, NodeId, Point, SessionId, Spot, Value, Visibility,
};
use quadmesh::sandbox::Soldier;
use quadmesh::wire::client::Request;
use quadmesh::wire::mesh::{
    Ack, Answer, Commit, KeyedSpawn, Recipients, Send, SendKind, Spawn, WorldOp,
};
use quadmesh::wire::{self, State, Update, UpdateWriter};
use quadmesh::world::{Login, Pages, Start, World};
use quadmesh::{Class, EntityId, SpaceId, Tick};

use crate::Target;
use crate::game::{Chest, Settler};
use crate::roles::hasty_settings;
use crate::script::{self, Record};

// The numbers that a new world gives out.
const NODES: [NodeId; 2] = [NodeId(1), NodeId(2)];
const AVATAR: EntityId = EntityId(2);
const SESSION: SessionId = SessionId(1);
const SETTLER: ClassId = ClassId(1);
const CHEST: ClassId = ClassId(2);
const SOLDIER: ClassId = ClassId(3);

pub const COMMITS: Target = Target {
    seeds: || vec![seed()],
    play,
    decodes: |record| wire::decode::<Commit>(&record.bytes).is_ok(),
};

fn play(script: &[Record]) -> u64 {
    let settings = hasty_settings();
    let shape = (settings.rules, settings.tile_side());
    let (mut world, mut applied) = (World::new(shape.0, shape.1, Start::default()), 0);
    let login = world.login(Login::Player {
        name: "ada",
        data: &[],
        valid: 0..1,
        resumes: None,
    });
    assert_eq!(login, Ok(SESSION));
    for node in NODES {
        assert_eq!(
            world.attach_node(&[Settler::spec(), Chest::spec(), Soldier::spec()]),
            Ok(node)
        );
        world.grant_ids(node);
        world.grant_spaces(node);
    }
    world.award(EntityId::WORLD, NODES[0], Tick(0));
    for (tick, records) in (1..).zip(script::turns(script)) {
        world.begin_tick(Tick(tick));
        world
            .mailer()
            .deliver(&Default::default(), |_, (): &mut (), _| true);
        for record in records {
            let node = NODES[usize::from(record.lane % 2)];
            let commit = wire::decode(&record.bytes).ok();
            let Some(done) = commit.and_then(|commit| world.commit(node, commit).ok()) else {
                continue;
            };
            for root in done.released {
                world.award(root, NODES[1], Tick(0));
            }
            applied += 1;
        }
        let command = Request::Command("wave".into());
        world.command((SESSION, tick), command, true).ok();
        world.publish();
    }
    let mut saved = Pages::new();
    world.checkpoint().apply_to(&mut saved);
    World::open(shape, &saved, 1, 1).expect("what the world saved opens");
    applied
}

fn spot(space: u32, along: i32) -> Spot {
    let (space, point) = (SpaceId(space), Point::new(along, along, 0));
    Spot { space, point }
}

fn bag(items: &[&str]) -> Value {
    Value::list((items.iter()).map(|item| Value::Text(item.to_string().into())))
}

fn ack(entity: u64, epoch: u64, handle: u32) -> Ack {
    Ack {
        entity: EntityId(entity),
        epoch: Epoch(epoch),
        handle: Handle(handle),
    }
}

fn send(to: quadmesh::Target, deadline: Option<Tick>) -> Send {
    Send {
        from: Handle(3),
        to,
        body: "hello".into(),
        kind: SendKind::Message { deadline },
    }
}

/// The first node makes an avatar and three chests, uses them, and hands two to the second. Then
/// it makes a soldier, and turns it.
fn seed() -> Vec<Record> {
    let commits = [
        (0, spawning()),
        (0, acting()),
        (0, parting()),
        (1, taking()),
        (0, enlisting()),
        (0, marching()),
    ];
    let turn = |(tick, (lane, commit))| {
        let tick = Tick(tick);
        let commit = wire::encode(&Commit { tick, ..commit });
        [Record::message(lane, commit), Record::TURN]
    };
    (1..).zip(commits).flat_map(turn).collect()
}

fn spawning() -> Commit {
    let spawn = |number: u32| Spawn {
        entity: EntityId(AVATAR.0 + u64::from(number) - 1),
        handle: Handle(number),
        class: if number == 1 { SETTLER } else { CHEST },
        spot: Some(spot(0, 50)),
        state: State(vec![bag(&["axe", "flint", "rope", "salt"])]),
    };
    let space = WorldOp::CreateSpace {
        space: SpaceId(1),
        label: "crypt".into(),
        fallback: Point::new(9, 9, 0),
    };
    let enrol = WorldOp::Enrol {
        group: "west".into(),
        player: "ada".into(),
        is_member: true,
    };
    Commit {
        acks: vec![ack(EntityId::WORLD.0, 1, 0)],
        consumed: vec![(Handle(0), 2)],
        spawns: (1..=4).map(spawn).collect(),
        attachments: vec![(Handle(2), Some(Handle(1)))],
        ops: vec![space, enrol, WorldOp::Watch(AVATAR.into(), true)],
        ..Commit::default()
    }
}

fn acting() -> Commit {
    let mut updates = UpdateWriter::default();
    let out = updates.put(Update {
        handle: Handle(1),
        step: Point::new(20_000, 3, 1),
        fields: 1,
    });
    let [old, new] = ["salt", "tar"].map(|last| bag(&["axe", "flint", "rope", last]));
    wire::put_change(out, &Change::between(&old, &new));
    let keyed = KeyedSpawn {
        key: "hoard".into(),
        entity: EntityId(6),
        class: CHEST,
        spot: None,
        state: State::default(),
    };
    let visibility = Visibility {
        shared_with: Some("west".into()),
        focus: Some(Focus::Around(9)),
        relevant: vec![EntityId(4)],
        ..Visibility::default()
    };
    Commit {
        updates: updates.finish(),
        consumed: vec![(Handle(1), 1)],
        answers: vec![Answer {
            session: SESSION,
            number: 1,
            outcome: Ok("done".into()),
        }],
        teleports: vec![(Handle(4), spot(1, 7))],
        migrations: vec![(Handle(3), SETTLER, State::default())],
        corrections: vec![Handle(2)],
        visibility: vec![(Handle(1), visibility)],
        behind: vec![(Handle(4), Tick(1))],
        holds: vec![(Handle(3), Tick(3))],
        ops: vec![WorldOp::SpawnKeyed(Box::new(keyed), Some(Handle(3)))],
        events: vec![
            (Recipients::Viewers(Handle(1)), "bang".into()),
            (Recipients::Group("west".into()), "hail".into()),
        ],
        sends: vec![
            send(quadmesh::Target::key("hoard"), Some(Tick(3))),
            send(EntityId(5).into(), None),
        ],
        ..Commit::default()
    }
}

fn parting() -> Commit {
    Commit {
        ops: vec![
            WorldOp::DestroySpace(SpaceId(1)),
            WorldOp::Disband("west".into()),
        ],
        despawns: vec![Handle(4)],
        releases: vec![Handle(1)],
        ..Commit::default()
    }
}

fn taking() -> Commit {
    let (player, avatar) = ("ada".into(), Some(Handle(1)));
    let kick = WorldOp::Kick {
        player: "ada".into(),
        reason: "rude".into(),
    };
    Commit {
        acks: vec![ack(2, 2, 0), ack(3, 2, 1)],
        attachments: vec![(Handle(1), None)],
        ops: vec![WorldOp::Bind { player, avatar }, kick],
        ..Commit::default()
    }
}

fn enlisting() -> Commit {
    let wide_heading = Value::list([0, 0, 40_000, 1].map(Value::Int));
    let spawn = Spawn {
        entity: EntityId(20),
        handle: Handle(4),
        class: SOLDIER,
        spot: Some(spot(0, 50)),
        state: State(vec![wide_heading, Value::Vector([1, 0, 2])]),
    };
    Commit {
        spawns: vec![spawn],
        ..Commit::default()
    }
}

fn marching() -> Commit {
    let mut updates = UpdateWriter::default();
    let out = updates.put(Update {
        handle: Handle(4),
        step: Point::new(3, 4, 1),
        fields: 0b11,
    });
    wire::put_value(out, &Value::Rotation([0, 0, 2896, 2896]));
    wire::put_value(out, &Value::Vector([3.0, -4.0, 0.5].map(f32::to_bits)));
    Commit {
        updates: updates.finish(),
        ..Commit::default()
    }
}
