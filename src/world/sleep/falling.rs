//! What may leave memory, and how it does.

use super::group::Group;
use super::keys::IndexEntry;
use crate::model::{EntityId, HandoffReason, Mail, Rect, Spot};
use crate::world::entities::Edit;
use crate::world::persistence::put_row;
use crate::world::{Slot, World};

/// Parked avatars that are looked at in one frame.
const AVATARS_PER_FRAME: usize = 4096;
/// A group that is larger with its mail stays in memory.
const MAX_GROUP_BYTES: usize = 64 << 20;
/// With so many awake that cannot fall asleep fast enough, nodes refuse to spawn more.
const MAX_AWAKE_BACKLOG: usize = 1 << 19;

/// The roots that [may sleep](may_sleep), unless the archive is full.
pub fn drowsy(world: &World) -> impl Iterator<Item = Slot> {
    let (entities, occupancy) = (&world.entities, world.entities.occupancy());
    let idle = occupancy.sleepers().map(|it| it.0);
    let idle = idle.filter(|chunk| !world.sleep.chunks.is_active(*chunk));
    let tiles = idle.flat_map(|it| entities.tiles().overlapping(it.space, occupancy.bounds(it)));
    let all = (entities.globals()).chain(tiles.flat_map(|tile| tile.rows.iter().copied()));
    let has_room = occupancy.is_on() && world.sleep.archive.has_room();
    let all = has_room.then_some(all).into_iter().flatten();
    all.filter(|slot| may_sleep(world, *slot))
}

/// Whether an entity is a root whose whole group is of classes that sleep, and is not needed.
#[inline]
pub fn may_sleep(world: &World, root: Slot) -> bool {
    let row = world.table().row(root);
    let class = world.entities.schema().class(row.class);
    class.is_some_and(|class| class.sleeps) && !row.attached && !row.parked && is_idle(world, root)
}

fn is_idle(world: &World, root: Slot) -> bool {
    let (entities, table, now) = (&world.entities, world.table(), world.tick());
    let (home, soon) = (table.row(root).spot(), now + 2 * world.sleep.lead(entities));
    // A group wakes by its root's place, and that must be in time for every member.
    let is_near = |spot: Spot, home: Spot| {
        let reach = Rect::around(home.point, world.rules().ghost_radius);
        spot.space == home.space && reach.contains(spot.point)
    };
    let is_alone = |spot: Spot| {
        !world
            .sleep
            .chunks
            .is_active(entities.occupancy().chunk(spot))
            && world.regions.tree(spot.space).is_some()
            && home.is_some_and(|home| is_near(spot, home))
    };
    entities.group(entities.id(root)).all(|slot| {
        let (row, record) = (table.row(slot), table.record(slot));
        row.spot().is_none_or(is_alone)
            && (entities.schema().class(row.class)).is_some_and(|class| class.sleeps)
            && record.player.is_none()
            && record.stay_until <= now
            && world
                .mailboxes
                .waiting(entities, record.id)
                .next()
                .is_none()
            && entities
                .timers(record)
                .first()
                .is_none_or(|it| it.at > soon)
            && may_leave(world, slot)
    })
}

/// Whether nothing in memory needs the entity to be there too.
fn may_leave(world: &World, slot: Slot) -> bool {
    let id = world.entities.id(slot);
    world
        .sleep
        .pins
        .get(&id)
        .is_none_or(|until| *until <= world.tick())
        && !world.entities.is_transient(slot)
        && !world.mailboxes.deferred.will_bind(id)
        && !world.players.erased().contains(&id)
        && world
            .quarantine
            .items()
            .values()
            .all(|item| item.entity != id)
}

/// Whether nodes must stop spawning entities that sleep.
pub fn has_too_many_awake(world: &World) -> bool {
    let awake = world.entities.occupancy().sleepers().map(|it| it.1);
    (world.sleep.is_behind || !world.sleep.archive.has_room())
        && awake.sum::<usize>() > MAX_AWAKE_BACKLOG
}

/// For a root that was released to sleep. If something has come near it since, or it has mail,
/// it waits for an owner instead.
pub fn put_to_sleep(world: &mut World, root: EntityId) {
    let Some(slot) = world.table().find(root) else {
        return;
    };
    match may_sleep(world, slot) {
        true => archive_group(world, root),
        false => world.entities.set_arrival(slot, HandoffReason::Wake),
    }
}

/// Moves avatars that have been parked for a while into the archive.
pub(super) fn archive_parked(world: &mut World) {
    let (now, linger) = (world.tick(), world.sleep.linger(&world.entities));
    for _ in 0..AVATARS_PER_FRAME {
        let first = world.sleep.parked.first().copied();
        let Some((at, avatar)) = first.filter(|it| it.0 <= now && world.sleep.archive.has_room())
        else {
            return;
        };
        world.sleep.parked.remove(&(at, avatar));
        let slot = world.table().find(avatar);
        let is_parked = |slot| world.table().row(slot).parked && !world.table().row(slot).attached;
        let player = world.entities.player_of(avatar);
        let Some(player) = player.filter(|_| slot.is_some_and(is_parked)) else {
            continue;
        };
        let soon = now + 2 * world.sleep.lead(&world.entities);
        let is_free = |slot| {
            let mail = world
                .mailboxes
                .waiting(&world.entities, world.entities.id(slot));
            may_leave(world, slot) && mail.filter_map(Mail::deadline).all(|last| last > soon)
        };
        match world.players.session_of(&player) {
            None if world.entities.group(avatar).all(is_free) => archive_group(world, avatar),
            _ => drop(world.sleep.parked.insert((now + linger, avatar))),
        }
    }
}

/// The group has no owner.
fn archive_group(world: &mut World, root: EntityId) {
    let (slots, mut bytes) = (Vec::from_iter(world.entities.group(root)), Vec::new());
    for &slot in &slots {
        let entity = (world.table().row(slot), world.table().record(slot));
        put_row(&world.entities, entity, Edit::Whole, &mut bytes);
    }
    let group = (bytes.len() <= MAX_GROUP_BYTES).then(|| Group::decode(&bytes));
    let Some(Ok(group)) = group else { return };
    if let Some(player) = &group.root().ties.player {
        world.regions.note_unparked(&world.entities, root);
        world.players.note_archived(player);
    }
    for &slot in slots.iter().rev() {
        world
            .persistence
            .recorder
            .note_archived(world.entities.id(slot), true);
        world.entities.detach_from_all(slot);
        world.mailer().take_all(slot);
        world.entities.remove(slot);
    }
    let key = group.key();
    world
        .sleep
        .archive
        .set(&key, Some(bytes.into_boxed_slice().into()));
    for (index, class) in group.index_keys() {
        let entry = IndexEntry::encode(class, &key);
        world.sleep.archive.set(&index, Some(entry));
    }
    count_archived(world, &group, 1);
}

pub(super) fn count_archived(world: &mut World, group: &Group, change: i64) {
    (world.sleep.tally).add(group, change, world.entities.rules().grid.bounds);
    world.mailboxes.deferred.has_archived = world.sleep.tally.entities() > 0;
}
