//! Finding entities by class, node and place, in memory and in the archive.
//!
//! A search goes by ID, in slices that are too short to delay a tick. Each slice reads one range
//! of IDs from both places at one instant. So an entity that exists throughout is looked at exactly
//! once, however often it moves, wakes or falls asleep.

use bytes::Bytes;

use super::group::{Group, damaged};
use super::keys::{self, IndexEntry};
use crate::model::{ClassId, EntityId, NodeId, Rect, SpaceId, Spot, prefetch};
use crate::world::archive::{ArchiveError, KeyRange, Layers, Source};
use crate::world::persistence::Stored;
use crate::world::{World, WorldDump};

/// What one slice looks at: entities in memory, and entries of the archive's index.
const MAX_IN_MEMORY: usize = 2048;
const MAX_ENTRIES: usize = 1024;
/// What it reads of the archive's groups.
const MAX_GROUPS: usize = 32;
const SLICE_BYTES: usize = 32 << 10;
/// A block of the index has at least about so many IDs, and so many blocks are read together.
const IDS_PER_BLOCK: u64 = 128;
const BLOCKS_AHEAD: u64 = 64;

const END: EntityId = EntityId(u64::MAX);

/// What is `None` admits all.
#[derive(Debug, Default)]
pub struct Filter {
    /// In order.
    pub classes: Vec<ClassId>,
    pub node: Option<NodeId>,
    pub space: Option<SpaceId>,
    pub area: Option<Rect>,
}

impl Filter {
    pub fn admits(&self, class: ClassId, owner: Option<NodeId>, spot: Option<Spot>) -> bool {
        self.admits_class(class)
            && self.node.is_none_or(|node| owner == Some(node))
            && self.admits_place(spot, 0)
    }

    fn admits_class(&self, class: ClassId) -> bool {
        self.classes.binary_search(&class).is_ok()
    }

    fn admits_place(&self, spot: Option<Spot>, margin: i32) -> bool {
        let is_in = |area: Rect| spot.is_some_and(|it| area.grown(margin).contains(it.point));
        (self.space).is_none_or(|space| spot.is_some_and(|it| it.space == space))
            && self.area.is_none_or(is_in)
    }

    fn may_admit_archived(&self, world: &World) -> bool {
        self.node.is_none() && (self.classes.iter()).any(|it| world.sleep.tally.has_class(*it))
    }
}

/// One slice: at most `limit` entities with IDs above `after`, and the ID to go on after, unless
/// the search is over. Repeat it while it gives [`ArchiveError::Pending`].
pub fn search(
    world: &mut World,
    filter: &Filter,
    (after, limit): (EntityId, usize),
) -> Result<(WorldDump, Option<EntityId>), ArchiveError> {
    let (mut archived, mut end) = (Vec::new(), End::NONE);
    if filter.may_admit_archived(world) {
        let margin = world.rules().ghost_radius;
        let (layers, source) = world.sleep.archive.reader();
        let candidates = scan_index((layers, source), (filter, margin), after, &mut end);
        archived = read_members((layers, source), filter, candidates, &mut end);
    }
    let (table, mut slots) = (world.table(), Vec::new());
    let mut last = match end.why {
        Some((why, unread)) if end.last <= after => match table.after(after).next() {
            // What is in memory needs no archive, and damage there must not hide it.
            Some((next, _)) if next.0 - 1 == after.0 => next,
            Some((next, _)) => return Err(with_way_past(why, unread.min(next.0 - 1))),
            None => return Err(with_way_past(why, unread)),
        },
        _ => end.last,
    };
    let in_memory = table.after(after).take_while(|it| it.0 <= last);
    // In loops of their own, where the misses overlap.
    let in_memory = Vec::from_iter(in_memory.take(MAX_IN_MEMORY));
    let rows = Vec::from_iter(in_memory.iter().map(|it| table.row(it.1)));
    rows.iter().for_each(|row| prefetch(*row));
    for (seen, (&(id, slot), row)) in (1..).zip(in_memory.iter().zip(rows)) {
        let fits = filter.admits(row.class, row.owner(), row.spot());
        slots.extend(fits.then_some(slot));
        if seen == MAX_IN_MEMORY || slots.len() > limit {
            last = id;
            break;
        }
    }
    let mut dump = world.dump_slots(slots.iter().copied(), slots.len());
    for member in archived.into_iter().filter(|member| member.id <= last) {
        let is_sleeping = !member.parked;
        dump.add(member, is_sleeping);
    }
    dump.entities.sort_unstable_by_key(|entity| entity.id);
    if dump.entities.len() > limit {
        dump.entities.truncate(limit);
        last = dump.entities.last().map_or(after, |entity| entity.id);
    }
    Ok((dump, Some(last).filter(|last| *last != END)))
}

type Reader<'a> = (&'a Layers, &'a mut dyn Source);

/// Up to which ID a slice has read the archive, and what has kept it from going further.
struct End {
    last: EntityId,
    /// With the last ID that cannot be read.
    why: Option<(ArchiveError, u64)>,
}

impl End {
    const NONE: Self = Self {
        last: END,
        why: None,
    };

    fn lower(&mut self, last: u64, why: Option<(ArchiveError, u64)>) {
        if last < self.last.0 {
            (self.last, self.why) = (EntityId(last), why);
        }
    }
}

/// Says how to go on, or one bad block would hide all the entities behind it.
fn with_way_past(error: ArchiveError, last_unreadable: u64) -> ArchiveError {
    match error {
        ArchiveError::Damaged(what) => damaged(format!(
            "{what}; to go on behind that, search with after={last_unreadable}"
        )),
        other => other,
    }
}

/// The entries whose entities may fit, of which the members lie within `margin` of their roots.
fn scan_index(
    (layers, source): Reader<'_>,
    (filter, margin): (&Filter, i32),
    after: EntityId,
    end: &mut End,
) -> Vec<(EntityId, Bytes)> {
    let (mut range, mut work, mut candidates) = (keys::ids_after(after), 0, Vec::new());
    let below =
        |range: &KeyRange| keys::id_in(&range.from).map_or(END.0, |it| it.0.saturating_sub(1));
    let mut reached = after.0;
    while !range.is_empty() {
        let entries = match layers.scan(&mut range, source) {
            Ok(entries) => entries,
            Err(error) => {
                read_ahead((layers, source), EntityId(reached));
                let past = below(&range).max(reached.saturating_add(1));
                end.lower(reached, Some((error, past)));
                break;
            }
        };
        // A step over entries that are all removed is work too.
        work += entries.len().max(IDS_PER_BLOCK as usize);
        for (key, value) in entries {
            // One that cannot be read is kept, and fails as its group is read.
            let may_fit = IndexEntry::decode(&value).is_none_or(|entry| {
                filter.admits_class(entry.class)
                    && (entry.spot()).is_none_or(|it| filter.admits_place(Some(it), margin))
            });
            reached = keys::id_in(&key).map_or(reached, |id| id.0.max(reached));
            candidates.extend(may_fit.then_some((EntityId(reached), value)));
            if candidates.len() == MAX_GROUPS {
                end.lower(reached, None);
                return candidates;
            }
        }
        reached = reached.max(below(&range));
        if work >= MAX_ENTRIES {
            end.lower(reached, None);
            break;
        }
    }
    candidates
}

/// Asks for the next blocks of the index, or each would take a round trip to the store.
fn read_ahead((layers, source): Reader<'_>, from: EntityId) {
    for ahead in 1..=BLOCKS_AHEAD {
        let id = EntityId(from.0.saturating_add(ahead * IDS_PER_BLOCK));
        _ = layers.get(&keys::target(&id.into()), source);
    }
}

fn read_members(
    (layers, source): Reader<'_>,
    filter: &Filter,
    candidates: Vec<(EntityId, Bytes)>,
    end: &mut End,
) -> Vec<Stored> {
    let (mut members, mut bytes) = (Vec::new(), 0);
    for (id, entry) in candidates {
        // After an error the rest are still asked for, so that their blocks come together.
        let group = match Group::read(layers, entry, source) {
            Ok(_) if id > end.last => continue,
            read => read.inspect(|(_, value)| bytes += value.len()),
        };
        match group.and_then(Group::open) {
            Ok(group) => {
                let fits = |it: &Stored| it.id == id && filter.admits(it.class, None, it.spot);
                members.extend(group.0.into_iter().find(fits));
            }
            Err(error) => end.lower(id.0.saturating_sub(1), Some((error, id.0))),
        }
        if bytes > SLICE_BYTES {
            end.lower(id.0, None);
            break;
        }
    }
    members
}
