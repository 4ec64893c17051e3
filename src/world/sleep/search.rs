//! Finding entities by class, node and place, in memory and in the archive.
//!
//! A search goes by ID, in slices that are too short to delay a tick. Each slice reads one range
//! of IDs from both places at one instant. So an entity that exists throughout is looked at exactly
//! once, however often it moves, wakes or falls asleep.

use super::group::{Group, damaged};
use super::keys::{self, IndexEntry};
use crate::model::{ClassId, EntityId, NodeId, Rect, SpaceId, Spot, Value};
use crate::world::archive::{ArchiveError, KeyRange, Layers, Source};
use crate::world::persistence::Stored;
use crate::world::{World, WorldDump};

/// What one slice looks at: entities in memory, and entries of the archive's index.
const MAX_IN_MEMORY: usize = 1024;
const MAX_ENTRIES: usize = 1024;
/// What it reads of the archive's groups.
const MAX_GROUPS: usize = 32;
const MAX_GROUP_BYTES: usize = 64 << 10;
/// A block of the index has at least about so many IDs, and so many blocks are read together.
const IDS_PER_BLOCK: u64 = 128;
const BLOCKS_AHEAD: u64 = 64;

const END: EntityId = EntityId(u64::MAX);

/// What is `None` admits all.
#[derive(Debug, Default)]
pub struct Filter {
    pub classes: Option<Vec<ClassId>>,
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
        self.classes.as_ref().is_none_or(|it| it.contains(&class))
    }

    fn admits_place(&self, spot: Option<Spot>, margin: i32) -> bool {
        let is_in = |area: Rect| spot.is_some_and(|it| area.grown(margin).contains(it.point));
        (self.space).is_none_or(|space| spot.is_some_and(|it| it.space == space))
            && self.area.is_none_or(is_in)
    }

    fn may_admit_archived(&self, world: &World) -> bool {
        let (tally, classes) = (&world.sleep.tally, self.classes.as_ref());
        self.node.is_none()
            && tally.entities() > 0
            && classes.is_none_or(|all| all.iter().any(|it| tally.has_class(*it)))
    }
}

/// One slice: at most `limit` entities with IDs above `after`, and the ID to go on after, unless
/// the search is over. Repeat it while it gives [`ArchiveError::Pending`].
pub fn search(
    world: &mut World,
    filter: &Filter,
    (after, limit): (EntityId, usize),
) -> Result<(WorldDump, Option<EntityId>), ArchiveError> {
    let (mut archived, mut last) = (Vec::new(), END);
    if filter.may_admit_archived(world) {
        let margin = world.rules().ghost_radius;
        let (layers, source) = world.sleep.archive.reader();
        let candidates = scan_index((layers, source), (filter, margin), after, &mut last)?;
        archived = read_members((layers, source), filter, candidates, &mut last)?;
        if last <= after && last != END {
            return Err(ArchiveError::Pending);
        }
    }
    let (table, mut slots, end) = (world.table(), Vec::new(), last);
    let in_memory = table.after(after).take_while(|it| it.0 <= end);
    for (seen, (id, slot)) in (1..).zip(in_memory) {
        let row = table.row(slot);
        slots.extend(
            filter
                .admits(row.class, row.owner(), row.spot())
                .then_some(slot),
        );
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

/// The entries whose entities may fit, of which the members lie within `margin` of their roots.
/// It lowers `last` to the ID up to which it has looked.
fn scan_index(
    (layers, source): Reader<'_>,
    (filter, margin): (&Filter, i32),
    after: EntityId,
    last: &mut EntityId,
) -> Result<Vec<(EntityId, bytes::Bytes)>, ArchiveError> {
    let (mut range, mut seen, mut candidates) = (keys::ids_after(after), 0, Vec::new());
    let unreadable = || damaged("an entry of its index cannot be read");
    let reached = |range: &KeyRange| keys::id_in(&range.from).ok_or_else(unreadable);
    while !range.is_empty() && seen < MAX_ENTRIES {
        let entries = match layers.scan(&mut range, source) {
            Err(ArchiveError::Pending) => {
                read_ahead((layers, source), reached(&range)?);
                break;
            }
            entries => entries?,
        };
        // A step over entries that are all removed is work too.
        seen += entries.len().max(IDS_PER_BLOCK as usize);
        for (key, value) in entries {
            let found = keys::id_in(&key).zip(IndexEntry::decode(&value));
            let (id, entry) = found.ok_or_else(unreadable)?;
            let is_near = || (entry.spot()).is_none_or(|it| filter.admits_place(Some(it), margin));
            if filter.admits_class(entry.class) && is_near() {
                candidates.push((id, value));
            }
            if candidates.len() == MAX_GROUPS {
                *last = id;
                return Ok(candidates);
            }
        }
    }
    if !range.is_empty() {
        *last = EntityId(reached(&range)?.0.saturating_sub(1));
    }
    Ok(candidates)
}

/// Asks for the next blocks of the index, or each would take a round trip to the store.
fn read_ahead((layers, source): Reader<'_>, from: EntityId) {
    for ahead in 1..=BLOCKS_AHEAD {
        let id = EntityId(from.0.saturating_add(ahead * IDS_PER_BLOCK));
        _ = layers.get(&keys::target(&id.into()), source);
    }
}

/// It lowers `last` to the ID up to which all have been read.
fn read_members(
    (layers, source): Reader<'_>,
    filter: &Filter,
    candidates: Vec<(EntityId, bytes::Bytes)>,
    last: &mut EntityId,
) -> Result<Vec<Stored>, ArchiveError> {
    let (mut members, mut bytes) = (Vec::new(), 0);
    for (id, entry) in candidates {
        let group = match Group::get(layers, entry, source) {
            // The rest are asked for all the same, so that their blocks come together.
            Err(ArchiveError::Pending) => {
                *last = EntityId(id.0.saturating_sub(1)).min(*last);
                continue;
            }
            group => group?,
        };
        let values = group.0.iter().flat_map(|member| &member.values);
        bytes += values.map(Value::slot_size).sum::<usize>();
        let fits = |it: &Stored| it.id == id && filter.admits(it.class, None, it.spot);
        members.extend(group.0.into_iter().find(fits));
        if bytes > MAX_GROUP_BYTES {
            *last = id.min(*last);
            break;
        }
    }
    Ok(members)
}
