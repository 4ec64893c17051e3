//! All that brings entities back from the archive: nearness, mail, alarms, watches and the end of
//! their space. Each reads as far as the cache allows, and goes on when more blocks have come.

use std::collections::BTreeMap;

use super::falling::archive_parked;
use super::fetching::{fetch, load_group, pin, rouse};
use super::group::Group;
use super::keys;
use crate::model::{ClassId, EntityId, NodeId, Target, Tick};
use crate::world::World;
use crate::world::archive::{ArchiveError, KeyRange, successor};
use crate::world::entities::Chunk;

/// For one turn of the daemon and each cause: the reads that it may make, and those of them that
/// may have to wait. The rest are for the next turn.
const READS_PER_TURN: usize = 4096;
const WAITS_PER_TURN: usize = 64;

/// Notes what the frame that is about to be published needs, and loads what it can of that.
/// Call [`Sleep::want_focus`](super::Sleep::want_focus) for each player first.
pub(in crate::world) fn tend_sleepers(world: &mut World) {
    world.entities.begin_counting();
    let (entities, sleep) = (&world.entities, &mut world.sleep);
    for area in entities.occupancy().anchored() {
        sleep.chunks.want(entities, area, false);
    }
    let mut closed = std::mem::take(&mut sleep.closed);
    let left = |space| {
        (
            space,
            closed
                .remove(&space)
                .unwrap_or_else(|| keys::in_space(space)),
        )
    };
    sleep.closed = world.regions.closed().map(left).collect();
    fetch_watched(world);
    retry_damaged_chunks(world);
    wake_sleepers(world);
    world.sleep.unseen = world.sleep.chunks.loading.keys().copied().collect();
    archive_parked(world);
}

/// Call it in every turn.
pub fn wake_sleepers(world: &mut World) {
    world.entities.begin_counting();
    fetch_deferred(world);
    load_alarmed(world);
    load_chunks(world);
    load_closed_spaces(world);
}

fn fetch_watched(world: &mut World) {
    for (node, target, is_sought) in world.owners.watches() {
        // What is watched stays in memory, so one look at the archive is enough.
        match world.find(&target) {
            Some(slot) if is_sought => pin(world, slot),
            _ if !is_sought && fetch(world, &target).is_ok() => {
                world.owners.note_sought(node, &target)
            }
            _ => {}
        }
    }
}

fn fetch_deferred(world: &mut World) {
    let (mut waiting, mut damaged) = (Vec::new(), Vec::new());
    for _ in 0..READS_PER_TURN {
        let turns = world.mailboxes.deferred.turns();
        let Some(target) = turns.pop_front_if(|_| waiting.len() + damaged.len() < WAITS_PER_TURN)
        else {
            break;
        };
        match world
            .mailboxes
            .deferred
            .has(&target)
            .then(|| fetch(world, &target))
        {
            Some(Err(ArchiveError::Pending)) => waiting.push(target),
            Some(Err(_)) => damaged.push(target),
            _ => {}
        }
    }
    let turns = world.mailboxes.deferred.turns();
    waiting
        .into_iter()
        .rev()
        .for_each(|it| turns.push_front(it));
    turns.extend(damaged);
}

fn load_alarmed(world: &mut World) {
    // Nothing is archived whose alarm is this near, so none comes to lie behind `next_alarm`.
    let to = keys::alarms_from(world.tick() + world.sleep.lead(&world.entities) + 1);
    let mut reads = 0;
    while world.sleep.next_alarm < to && reads < READS_PER_TURN {
        let from = world
            .sleep
            .next_alarm
            .clone()
            .max(keys::alarms_from(Tick(0)));
        let mut range = KeyRange {
            from,
            to: to.clone(),
        };
        let (layers, source) = world.sleep.archive.reader();
        let due = match layers.scan(&mut range, source) {
            Err(ArchiveError::Pending) => return,
            due => due.unwrap_or_else(|error| {
                world.sleep.note_missed_alarm("some timers", &error);
                Vec::new()
            }),
        };
        reads += 1 + due.len();
        let mut is_waiting = false;
        for (alarm, key) in due {
            let (layers, source) = world.sleep.archive.reader();
            match Group::get(layers, key, source).and_then(|group| rouse(world, group)) {
                Err(ArchiveError::Pending) => is_waiting = true,
                Err(error) => world
                    .sleep
                    .note_missed_alarm("an entity with a timer", &error),
                Ok(()) => {}
            }
            if !is_waiting {
                world.sleep.next_alarm = successor(&alarm);
            }
        }
        if is_waiting {
            return;
        }
        world.sleep.next_alarm = range.from;
    }
}

/// Loads the groups in a range for as long as `reads` last, and the store need not be waited
/// for. Returns false if it has passed over a damaged part, which stays as it is.
fn load_range(
    world: &mut World,
    range: &mut KeyRange,
    reads: &mut usize,
    name: impl Fn(&World) -> String,
) -> bool {
    if world.sleep.tally.entities() == 0 {
        *range = KeyRange::default();
    }
    let mut is_sound = true;
    while !range.is_empty() && *reads < READS_PER_TURN {
        let (layers, source) = world.sleep.archive.reader();
        let groups = match layers.scan(range, source) {
            Err(ArchiveError::Pending) => break,
            Err(error) => vec![Err(error)],
            Ok(entries) => entries.into_iter().map(Group::open).collect(),
        };
        *reads += 1 + groups.len();
        for group in groups {
            if let Err(error) = group.and_then(|group| load_group(world, group)) {
                world.sleep.note_damage(name(world), &error);
                is_sound = false;
            }
        }
    }
    is_sound
}

fn load_chunks(world: &mut World) {
    let (mut unfinished, mut reads) = (Vec::new(), 0);
    while unfinished.len() < WAITS_PER_TURN
        && reads < READS_PER_TURN
        && let Some(chunk) = world.sleep.chunks.queue.pop_front()
    {
        let Some(mut range) = world.sleep.chunks.loading.remove(&chunk) else {
            continue;
        };
        if world.sleep.tally.sleeping() > 0 {
            if !load_range(world, &mut range, &mut reads, |world| {
                describe_chunk(world, chunk)
            }) {
                world.sleep.chunks.damaged.insert(chunk);
            }
            unfinished.extend((!range.is_empty()).then_some((chunk, range)));
        }
    }
    for (chunk, range) in unfinished.into_iter().rev() {
        world.sleep.chunks.loading.insert(chunk, range);
        world.sleep.chunks.queue.push_front(chunk);
    }
}

/// Someone may have put a missing pack back. Nothing waits for these chunks meanwhile.
fn retry_damaged_chunks(world: &mut World) {
    let mut reads = 0;
    for chunk in world.sleep.chunks.damaged.clone() {
        let mut range = keys::in_chunk(chunk.space, world.entities.occupancy().bounds(chunk));
        let is_sound = load_range(world, &mut range, &mut reads, |it| {
            describe_chunk(it, chunk)
        });
        if is_sound && range.is_empty() {
            world.sleep.chunks.damaged.remove(&chunk);
        }
    }
}

fn describe_chunk(world: &World, chunk: Chunk) -> String {
    let [min, max] = (world.rules().grid).corners(world.entities.occupancy().bounds(chunk));
    let (space, min, max) = (chunk.space, (min.x, min.y), (max.x, max.y));
    format!("the sleepers from {min:?} to {max:?} in space {space}")
}

/// What is loaded in a destroyed space is then evicted like all else there.
fn load_closed_spaces(world: &mut World) {
    let (mut closed, mut reads) = (std::mem::take(&mut world.sleep.closed), 0);
    let ranges = closed.iter_mut();
    let ranges = ranges.flat_map(|(space, ranges)| ranges.iter_mut().map(move |it| (*space, it)));
    for (space, range) in ranges.filter(|it| !it.1.is_empty()).take(WAITS_PER_TURN) {
        let (before, name) = (range.clone(), |_: &World| {
            format!("the sleepers in space {space}")
        });
        if !load_range(world, range, &mut reads, name) {
            *range = before;
        }
    }
    world.sleep.closed = closed;
}

/// The entities that must sit out the next step, since the last frame's ghosts may have lacked
/// sleepers near them.
pub fn unsighted(world: &World) -> BTreeMap<NodeId, Vec<EntityId>> {
    let (entities, mut found) = (&world.entities, BTreeMap::<_, Vec<_>>::new());
    if world.sleep.unseen.is_empty() {
        return found;
    }
    let classes = (0..entities.schema().classes().len() as u16).map(ClassId);
    let radii = Vec::from_iter(classes.map(|class| entities.ghost_radius(class)));
    let widest = radii.iter().copied().max().unwrap_or(0);
    for &chunk in &world.sleep.unseen {
        let bounds = entities.occupancy().bounds(chunk);
        let tiles = entities
            .tiles()
            .overlapping(chunk.space, bounds.grown(widest));
        for &slot in tiles.flat_map(|tile| &tile.rows) {
            let row = world.table().row(slot);
            let reaches = bounds
                .grown(radii[usize::from(row.class.0)])
                .contains(row.point);
            if let Some(node) = row.owner().filter(|_| reaches) {
                let root = entities.attachments().root(entities.id(slot));
                found
                    .entry(node)
                    .or_default()
                    .extend(entities.attachments().group(root));
            }
        }
    }
    for list in found.values_mut() {
        list.sort_unstable();
        list.dedup();
    }
    found
}

/// Keeps an entity that a player is always shown in memory.
pub fn keep_relevant(world: &mut World, entity: EntityId) {
    // Until it is loaded, its client simply lacks it.
    let _ = fetch(world, &Target::Entity(entity));
}
