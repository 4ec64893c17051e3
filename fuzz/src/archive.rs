//! The packs of a world's archive, behind good checksums. They are dumped, exported, woken from
//! and merged. Damage may give errors, but the world must go on, and what it saves must open.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use quadmesh::model::{ClassId, Epoch, Handle, Point, Spot, Timer, Value};
use quadmesh::sandbox::Tree;
use quadmesh::wire::mesh::{Ack, Commit, KeyedSpawn, Spawn, WorldOp};
use quadmesh::wire::{self, Cursor, Malformed, State, put_varint};
use quadmesh::world::archive::{self, Limits, MemoryPacks, PackId, Packs};
use quadmesh::world::{Login, Pages, SleepSettings, World, sleep};
use quadmesh::{Class, EntityId, SpaceId, Tick};

use crate::Target;
use crate::roles::hasty_settings;
use crate::script::{self, Kind, Record};

/// It is added to the pack. The end of a turn is that of a run.
const BLOCK: u8 = 0;
/// The last key of the latest block and a [`Skew`], for the pack's index.
const INDEX_ENTRY: u8 = 1;
/// The pack's first and last keys, and the [`Skew`] of its index. It ends the pack.
const PACK: u8 = 2;

/// It is added to a block's true offset and length.
type Skew = (u32, u32);
/// A block's offset, length and checksum.
type Place = (u32, u32, u32);
/// A pack's first and last keys, its name, and its index.
type Pack = (Bytes, Bytes, PackId, Place);
/// The runs, and two flags.
type Manifest = (Vec<Vec<Pack>>, bool, bool);

const MANIFEST_PAGE: u64 = 10;
const AVATAR: EntityId = EntityId(2);
const TREES: u32 = 8;
const TREE: ClassId = ClassId(1);
const ALARM: Tick = Tick(12);
const TICKS: u32 = 4;

/// The world to which every input's packs belong, and its own.
static SAVED: LazyLock<(Pages, Arc<dyn Packs>)> = LazyLock::new(sleeping_world);

pub const ARCHIVE: Target = Target {
    seeds: || vec![seed()],
    play,
    decodes: |record| match record.lane {
        BLOCK => entries(&record.bytes).is_ok(),
        INDEX_ENTRY => wire::decode::<(Bytes, Skew)>(&record.bytes).is_ok(),
        _ => wire::decode::<(Bytes, Bytes, Skew)>(&record.bytes).is_ok(),
    },
};

/// Counts the most entities that were out of the archive at once.
fn play(script: &[Record]) -> u64 {
    let (mut pages, packs) = (SAVED.0.clone(), Arc::new(MemoryPacks::default()));
    let mut manifest: Manifest = wire::decode(&pages[&MANIFEST_PAGE]).unwrap();
    manifest.0 = Vec::from_iter(script::turns(script).map(|run| write_run(run, &packs)));
    pages.insert(MANIFEST_PAGE, wire::encode(&manifest).into());
    let mut world = open(&pages, packs.clone());
    let (before, mut most) = (world.entities.count(), 0);
    drop(sleep::cut(&world).whole());
    if let Ok(exported) = archive::export(&mut pages, packs) {
        let sound = exported.map_while(Result::ok).map(|(_, page)| page);
        _ = archive::import((&mut pages, 1), sound, &MemoryPacks::default());
    }
    for turn in 0..TICKS {
        ask(&mut world);
        if turn == TICKS / 2 {
            let everywhere = (SpaceId(0), world.rules().grid.bounds);
            world.sleep.want_focus(&world.entities, everywhere);
        }
        tick(&mut world);
        most = most.max(world.entities.count());
    }
    open(&world.pages(), world.sleep.archive.packs.clone());
    most.saturating_sub(before) as u64
}

/// Each answer from the store lets a read go one block further.
fn ask(world: &mut World) {
    let (ada, oak) = (
        quadmesh::Target::player("ada"),
        quadmesh::Target::key("oak"),
    );
    loop {
        drop(sleep::dump_avatars(world, ("", "", 10)));
        drop(sleep::dump_target(world, &oak));
        for target in [&ada, &oak, &EntityId(AVATAR.0 + 3).into()] {
            drop(sleep::fetch(world, target));
        }
        sleep::wake_sleepers(world);
        match world.poll_job() {
            Some(job) => world.finish_job(job.run()),
            None => return,
        }
    }
}

fn open(pages: &Pages, packs: Arc<dyn Packs>) -> World {
    let settings = hasty_settings();
    let opened = World::open((settings.rules, settings.tile_side()), pages, 1, 1);
    let mut world = opened.expect("the world opens, whatever its packs hold");
    world.sleep.configure(SleepSettings {
        linger: Duration::ZERO,
        parked: Duration::ZERO,
        // A few entities then fill several blocks, packs and runs.
        archive: Limits {
            block_bytes: 48,
            pack_bytes: 160,
            merge_bytes: 32,
            ..Limits::default()
        },
    });
    world.sleep.archive.packs = packs;
    world
}

fn tick(world: &mut World) {
    world.publish();
    while let Some(job) = world.poll_job() {
        world.finish_job(job.run());
    }
    world.begin_tick(world.tick() + 1);
}

fn write_run(records: &[Record], packs: &MemoryPacks) -> Vec<Pack> {
    let (mut run, mut pack, mut index, mut block) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for Record { lane, bytes, .. } in records {
        if *lane == BLOCK {
            block = pack.len();
            pack.extend(bytes);
        } else if *lane == INDEX_ENTRY {
            let (key, skew): (Bytes, Skew) = wire::decode(bytes).unwrap_or_default();
            let place = wire::encode(&place(&pack, block, skew));
            put_varint(&mut index, key.len() as u64);
            index.extend(key);
            put_varint(&mut index, place.len() as u64 + 1);
            index.extend(place);
        } else if let Ok((first, last, skew)) = wire::decode(bytes) {
            let (id, start) = (PackId(packs.all().len() as u128), pack.len());
            pack.append(&mut index);
            run.push((first, last, id, place(&pack, start, skew)));
            packs.all().insert(id, std::mem::take(&mut pack).into());
            block = 0;
        }
    }
    run
}

/// That of the block from `start` on. The checksum is of what a store would give for it.
fn place(pack: &[u8], start: usize, skew: Skew) -> Place {
    let offset = (start as u32).wrapping_add(skew.0);
    let length = ((pack.len() - start) as u32).wrapping_add(skew.1);
    let rest = pack.get(offset as usize..).unwrap_or_default();
    let checksum = crc32fast::hash(&rest[..rest.len().min(length as usize)]);
    (offset, length, checksum)
}

/// A block's keys and values.
fn entries(block: &[u8]) -> Result<Vec<[&[u8]; 2]>, Malformed> {
    let (mut cursor, mut entries) = (Cursor(block), Vec::new());
    while !cursor.is_empty() {
        let length = cursor.varint()?;
        let key = cursor.bytes(length)?;
        let length = cursor.varint()?.saturating_sub(1);
        entries.push([key, cursor.bytes(length)?]);
    }
    Ok(entries)
}

fn seed() -> Vec<Record> {
    let ((pages, packs), no_skew) = (&*SAVED, Skew::default());
    let (runs, ..): Manifest = wire::decode(&pages[&MANIFEST_PAGE]).unwrap();
    let mut script = Vec::new();
    for run in runs {
        for (first, last, id, index) in run {
            let read = |(offset, length, _): Place| packs.read(id, offset, length).unwrap();
            for [key, place] in entries(&read(index)).unwrap() {
                let entry = wire::encode(&(Bytes::copy_from_slice(key), no_skew));
                script.push(Record::message(BLOCK, read(wire::decode(place).unwrap())));
                script.push(Record::message(INDEX_ENTRY, entry));
            }
            script.push(Record::message(PACK, wire::encode(&(first, last, no_skew))));
        }
        script.push(Record::TURN);
    }
    script.pop_if(|last| last.kind == Kind::Turn);
    script
}

/// A parked avatar and some trees, of which one carries another, one has a timer and one a key.
fn sleeping_world() -> (Pages, Arc<dyn Packs>) {
    let mut world = open(&Pages::new(), Arc::new(MemoryPacks::default()));
    let session = world.login(Login::Player {
        name: "ada",
        data: &[],
        valid: 0..1,
        resumes: None,
    });
    let node = world.attach_node(&[Tree::spec()]).unwrap();
    world.grant_ids(node);
    world.award(EntityId::WORLD, node, Tick(0));
    world.begin_tick(Tick(1));
    (world.mailer()).deliver(&Default::default(), |_, (): &mut (), _| true);
    world.commit(node, planting()).unwrap();
    world.log_out(session.unwrap(), 0);
    world.lose_node(node);
    world.park(AVATAR);
    for number in 1..=u64::from(TREES) {
        tick(&mut world);
        sleep::put_to_sleep(&mut world, EntityId(AVATAR.0 + number));
    }
    tick(&mut world);
    (world.pages(), world.sleep.archive.packs.clone())
}

fn planting() -> Commit {
    let spot = |number: u32| Spot {
        space: SpaceId(0),
        point: Point::new(7000 * number as i32, 50, 0),
    };
    let (id, state) = (
        |number: u32| EntityId(AVATAR.0 + u64::from(number) - 1),
        State(vec![Value::Int(100)]),
    );
    let spawn = |number| Spawn {
        entity: id(number),
        handle: Handle(number),
        class: TREE,
        spot: Some(spot(number)),
        state: state.clone(),
    };
    let keyed = KeyedSpawn {
        key: "oak".into(),
        entity: id(TREES + 1),
        class: TREE,
        spot: None,
        state: state.clone(),
    };
    let timer = Timer {
        name: "fruit".into(),
        at: ALARM,
        body: "ripe".into(),
    };
    Commit {
        tick: Tick(1),
        acks: vec![Ack {
            entity: EntityId::WORLD,
            epoch: Epoch(1),
            handle: Handle(0),
        }],
        consumed: vec![(Handle(0), 2)],
        spawns: (1..=TREES).map(spawn).collect(),
        attachments: vec![(Handle(3), Some(Handle(2)))],
        timers: vec![(Handle(5), vec![timer])],
        ops: vec![WorldOp::SpawnKeyed(Box::new(keyed), None)],
        ..Commit::default()
    }
}
