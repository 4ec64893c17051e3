//! What waits until the archive has said whether its target is there.
//!
//! It is stored like all else, so a commit that names a sleeper never has to wait for the store.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use crate::model::limits::MAX_MAILBOX_MESSAGES;
use crate::model::{EntityId, Mail, Target, Tick};
use crate::wire::Malformed;
use crate::wire::mesh::KeyedSpawn;
use crate::world::Pages;
use crate::world::paged_map::PagedMap;

/// Past this a message bounces as from a full mailbox, and nodes refuse to spawn.
const MAX_DEFERRED: usize = 1 << 20;

/// Checkpoints hold it as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Action {
    Mail(Mail),
    /// With its tick, and who is to hear of the outcome.
    Spawn(Box<KeyedSpawn>, Tick, Option<EntityId>),
    /// Gives the player this avatar.
    Bind(Option<EntityId>),
}

#[derive(Debug, Default)]
pub struct Deferred {
    /// By serial number.
    stored: PagedMap<(Target, Action)>,
    /// The serial numbers for each target, in order.
    by_target: BTreeMap<Target, Vec<u64>>,
    /// Whose turn it is to be looked up. Some may have been settled since.
    turns: VecDeque<Target>,
    last_serial: u64,
    /// The avatars that binds name, each with its serial number.
    bound: BTreeSet<(EntityId, u64)>,
    /// Whether the archive holds any entity.
    pub(in crate::world) has_archived: bool,
}

impl Deferred {
    pub fn len(&self) -> usize {
        self.stored.len()
    }

    pub fn is_full(&self) -> bool {
        self.len() >= MAX_DEFERRED
    }

    /// One target that cannot be read must not take the room of all.
    pub fn has_room(&self, target: &Target) -> bool {
        !self.is_full() && self.by_target.get(target).map_or(0, Vec::len) < MAX_MAILBOX_MESSAGES
    }

    pub fn will_bind(&self, avatar: EntityId) -> bool {
        let mut binds = self.bound.range((avatar, 0)..=(avatar, u64::MAX));
        binds.next().is_some()
    }

    /// A later bind takes the avatar from the players of the binds that still wait, as it would if
    /// those had been carried out at once.
    pub fn overtake_binds(&mut self, avatar: EntityId) {
        let binds = (avatar, 0)..=(avatar, u64::MAX);
        for (_, serial) in self.bound.extract_if(binds, |_| true) {
            let name = serial.to_string();
            if let Some((target, _)) = self.stored.remove(&name) {
                (self.stored).insert(name.into(), (target, Action::Bind(None)));
            }
        }
    }

    pub fn has(&self, target: &Target) -> bool {
        self.by_target.contains_key(target)
    }

    /// Whether a target that is not in memory may exist all the same.
    pub fn may_exist(&self, target: &Target) -> bool {
        (self.has_archived && *target != EntityId::NONE) || self.has(target)
    }

    pub fn push(&mut self, target: Target, action: Action) {
        self.last_serial += 1;
        self.index(self.last_serial, &target, &action);
        (self.stored).insert(self.last_serial.to_string().into(), (target, action));
    }

    fn index(&mut self, serial: u64, target: &Target, action: &Action) {
        let serials = self.by_target.entry(target.clone()).or_default();
        if serials.is_empty() {
            self.turns.push_back(target.clone());
        }
        serials.push(serial);
        if let Action::Bind(Some(avatar)) = action {
            self.bound.insert((*avatar, serial));
        }
    }

    /// All that waits for these targets, in the order in which it came.
    pub fn take(&mut self, targets: impl Iterator<Item = Target>) -> Vec<(Target, Action)> {
        let serials = targets.filter_map(|target| self.by_target.remove(&target));
        let mut serials = Vec::from_iter(serials.flatten());
        serials.sort_unstable();
        let take = |serial: u64| {
            let taken = self.stored.remove(&serial.to_string())?;
            if let Action::Bind(Some(avatar)) = taken.1 {
                self.bound.remove(&(avatar, serial));
            }
            Some(taken)
        };
        serials.into_iter().filter_map(take).collect()
    }

    /// The targets whose turn it is, which the caller must settle or put back.
    pub fn turns(&mut self) -> &mut VecDeque<Target> {
        &mut self.turns
    }

    /// In the order in which it came.
    pub fn of(&self, target: &Target) -> impl Iterator<Item = &Action> {
        let serials = self.by_target.get(target).into_iter().flatten();
        serials.filter_map(|serial| Some(&self.stored.get(&serial.to_string())?.1))
    }

    /// For each target, in the order in which it came.
    pub fn all(&self) -> impl Iterator<Item = &(Target, Action)> {
        let serials = self.by_target.values().flatten();
        serials.filter_map(|serial| self.stored.get(&serial.to_string()))
    }

    pub(in crate::world) fn stored(&mut self) -> &mut PagedMap<(Target, Action)> {
        &mut self.stored
    }

    pub(in crate::world) fn load(pages: &Pages, first: u64, len: u64) -> Result<Self, Malformed> {
        let (stored, mut deferred) = (PagedMap::load(pages, first, len)?, Self::default());
        let serial = |name: &str| name.parse::<u64>().ok().filter(|it| it.to_string() == name);
        let all = stored.iter().map(|(name, it)| Some((serial(name)?, it)));
        let all: Option<BTreeMap<u64, &(Target, Action)>> = all.collect();
        for (serial, (target, action)) in all.ok_or(Malformed)? {
            deferred.index(serial, target, action);
            deferred.last_serial = serial;
        }
        let is_sound = deferred.last_serial < crate::world::persistence::MAX_COUNT;
        is_sound
            .then_some(Self { stored, ..deferred })
            .ok_or(Malformed)
    }
}
