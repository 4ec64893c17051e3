//! Which entities the game wants on one node.
//!
//! Nodes name *sets*, each for a short time. Sets that share an entity, or entities that are
//! attached to each other, form an *island*. An island is worked out for each round of the
//! balancer, and in each frame in which one of its members is out of place.
//!
//! Nothing here is stored. After a restart, the nodes name their sets again in their first steps.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::model::limits::MAX_ISLAND;
use crate::model::{EntityId, Point, Spot, Tick};
use crate::world::{Entities, Slot};

/// The entities of all sets together; past it, a new set is ignored.
const MAX_MEMBERSHIPS: usize = 1 << 22;

#[derive(Debug, Default)]
pub struct Islands {
    /// By serial number.
    sets: FxHashMap<u64, Vec<EntityId>>,
    /// Each set with the tick that it lasts to, oldest first.
    ends: VecDeque<(u64, Tick)>,
    last_serial: u64,
    sets_of: FxHashMap<EntityId, SmallVec<[u64; 3]>>,
    memberships: usize,
    /// A member of each island that may be on several nodes.
    pub(super) unsettled: BTreeSet<EntityId>,
    /// The roots of islands that were found too large. They go by their cells until the next census.
    too_large: FxHashSet<EntityId>,
    /// As of the last census.
    pub counts: IslandCounts,
}

impl Islands {
    pub(super) fn add(
        &mut self,
        entities: &Entities,
        set: Vec<EntityId>,
        (until, is_apart): (Tick, bool),
    ) {
        if self.memberships + set.len() > MAX_MEMBERSHIPS {
            return;
        }
        if is_apart {
            let member = set.iter().find(|id| simulated(entities, **id).is_some());
            self.unsettled.extend(member);
        }
        self.last_serial += 1;
        for member in &set {
            self.sets_of
                .entry(*member)
                .or_default()
                .push(self.last_serial);
        }
        self.memberships += set.len();
        self.ends.push_back((self.last_serial, until));
        self.sets.insert(self.last_serial, set);
    }

    /// A set lasts until its members have been stepped to its end. So it outlives their node, and
    /// they are recovered together. It waits for that no longer than a hold can last.
    pub(super) fn expire(&mut self, entities: &Entities) {
        let mut overdue = Vec::new();
        while let Some((serial, end)) = self.ends.pop_front_if(|it| it.1 <= entities.tick()) {
            let may_wait = entities.tick().since(end) < entities.rules().max_hold();
            let mut members = self.sets[&serial].iter().filter(|_| may_wait);
            if members
                .any(|id| simulated(entities, *id).is_some_and(|it| entities.tick_of(it) < end))
            {
                overdue.push((serial, end));
                continue;
            }
            for member in self.sets.remove(&serial).into_iter().flatten() {
                self.memberships -= 1;
                let sets = self.sets_of.entry(member).or_default();
                sets.retain(|it| *it != serial);
                if sets.is_empty() {
                    self.sets_of.remove(&member);
                }
            }
        }
        (overdue.into_iter().rev()).for_each(|it| self.ends.push_front(it));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.sets.is_empty()
    }

    /// Whether a set names this root, or anything that is attached to it.
    #[inline]
    pub(super) fn has(&self, entities: &Entities, root: EntityId) -> bool {
        let is_named = |id: &EntityId| self.sets_of.contains_key(id);
        !self.is_empty() && entities.attachments().group(root).iter().any(is_named)
    }

    /// The roots of the island that a root is in, unless it is alone or that is too large.
    pub(super) fn around(&mut self, entities: &Entities, root: EntityId) -> Option<Vec<Slot>> {
        if !self.has(entities, root) || self.too_large.contains(&root) {
            return None;
        }
        let (mut roots, mut found) = (vec![root], FxHashSet::from_iter([root]));
        let (mut slots, mut followed) = (Vec::new(), FxHashSet::default());
        let mut next = 0;
        while let Some(&root) = roots.get(next) {
            next += 1;
            let Some(slot) = simulated(entities, root) else {
                continue;
            };
            slots.push(slot);
            let group = entities.attachments().group(root);
            let sets = group.iter().filter_map(|id| self.sets_of.get(id)).flatten();
            for serial in sets.filter(|serial| followed.insert(**serial)) {
                let members = self.sets[serial].iter();
                let members = members.map(|id| entities.attachments().root(*id));
                roots.extend(members.filter(|root| found.insert(*root)));
            }
        }
        if slots.len() > MAX_ISLAND {
            self.too_large.extend(roots);
        }
        Some(slots).filter(|slots| (2..=MAX_ISLAND).contains(&slots.len()))
    }

    /// Works out every island. Returns for each member the centre by which its island is placed,
    /// which is where the balancer must count its load.
    pub fn census(&mut self, entities: &Entities) -> FxHashMap<EntityId, Spot> {
        let were_too_large = std::mem::take(&mut self.counts).too_large;
        let mut centres = FxHashMap::default();
        self.too_large.clear();
        let sets = self.ends.iter().map(|it| self.sets[&it.0].iter().copied());
        let seeds = sets.filter_map(|mut set| set.find(|id| simulated(entities, *id).is_some()));
        for seed in Vec::from_iter(seeds) {
            let root = entities.attachments().root(seed);
            if centres.contains_key(&root) || self.too_large.contains(&root) {
                continue;
            }
            let Some(roots) = self.around(entities, root) else {
                self.counts.too_large += usize::from(self.too_large.contains(&root));
                continue;
            };
            self.counts.kept_together += 1;
            if let Some(centre) = centre(entities, &roots) {
                let groups = roots.iter().map(|slot| entities.id(*slot));
                let members = groups.flat_map(|root| entities.attachments().group(root));
                centres.extend(members.map(|member| (member, centre)));
            }
        }
        if were_too_large == 0 && self.counts.too_large > 0 {
            tracing::warn!(
                limit = MAX_ISLAND,
                "an island is too large to keep on one node, so its entities go by their cells"
            );
        }
        centres
    }
}

fn simulated(entities: &Entities, id: EntityId) -> Option<Slot> {
    let slot = entities.table().find(id).filter(|_| id != EntityId::WORLD);
    slot.filter(|slot| !entities.table().row(*slot).parked)
}

/// The mean position of the roots that are in the lowest of their spaces.
pub(super) fn centre(entities: &Entities, roots: &[Slot]) -> Option<Spot> {
    let spots = || (roots.iter()).filter_map(|slot| entities.table().row(*slot).spot());
    let space = spots().map(|spot| spot.space).min()?;
    let (mut sums, mut count) = ([0; 2], 0);
    for Spot { point, .. } in spots().filter(|spot| spot.space == space) {
        sums = [sums[0] + i64::from(point.x), sums[1] + i64::from(point.y)];
        count += 1;
    }
    let [x, y] = sums.map(|sum| (sum / count) as i32);
    let point = Point::new(x, y, 0);
    Some(Spot { space, point })
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IslandCounts {
    pub kept_together: usize,
    pub too_large: usize,
}
