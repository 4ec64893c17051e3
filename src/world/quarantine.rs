//! What has been set aside because it makes the game fail.
//!
//! An entity in quarantine stays in the table, parked, and only an operator wakes it. Mail in
//! quarantine is kept here, and goes back to its sender if its entity is destroyed.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Particulars;
use crate::model::limits::MAX_QUARANTINED;
use crate::model::{EntityId, Mail, Tick};
use crate::wire::{self, Malformed, Refusal, RefusalKind};

/// With so many pieces of mail in quarantine, a player is kept out. Each has cost two nodes.
pub const MAX_PIECES_EACH: usize = 3;

/// Checkpoints hold it as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// The one that makes the game fail, or whose mail does.
    pub entity: EntityId,
    pub content: Content,
    /// Whose avatar it is, or who sent the mail: themselves, or by their avatar to another's.
    pub player: Option<Arc<str>>,
    pub tick: Tick,
    pub unix_seconds: u64,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Content {
    /// The entity with all that it is attached to, each after its parent.
    Group(Vec<EntityId>),
    Mail(Mail),
}

/// The last death that it caused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    pub node: String,
    pub reason: String,
}

impl Item {
    pub fn kind(&self) -> &'static str {
        self.mail().map_or("entity", Mail::kind)
    }

    pub fn mail(&self) -> Option<&Mail> {
        match &self.content {
            Content::Mail(mail) => Some(mail),
            Content::Group(_) => None,
        }
    }

    /// For an event about the item with that ID.
    pub fn particulars(&self, id: u64) -> Particulars {
        Particulars {
            node: Some(self.cause.node.clone()),
            entity: Some(self.entity).filter(|entity| *entity != EntityId::WORLD),
            player: self.player.clone(),
            detail: format!("item {id} ({})", self.kind()),
        }
    }

    /// Empty for mail.
    pub fn group(&self) -> &[EntityId] {
        match &self.content {
            Content::Group(members) => members,
            Content::Mail(_) => &[],
        }
    }
}

#[derive(Debug, Default)]
pub struct Quarantine {
    last_id: u64,
    items: BTreeMap<u64, Item>,
    /// Its page of a checkpoint, until it changes.
    page: Option<Bytes>,
}

impl Quarantine {
    /// By ID, which rises.
    pub fn items(&self) -> &BTreeMap<u64, Item> {
        &self.items
    }

    pub fn is_full(&self) -> bool {
        self.items.len() >= MAX_QUARANTINED
    }

    /// The entities that are set aside, with those that they are attached to.
    pub fn entities(&self) -> impl Iterator<Item = EntityId> {
        self.items.values().flat_map(Item::group).copied()
    }

    /// The mail that is set aside, with whom it is for.
    pub fn mail(&self) -> impl Iterator<Item = (EntityId, &Mail)> {
        let items = self.items.values();
        items.filter_map(|item| Some((item.entity, item.mail()?)))
    }

    /// The ID of the item that is this entity itself.
    pub fn item_of(&self, entity: EntityId) -> Option<u64> {
        let mut items = self.items.iter();
        let found = items.find(|(_, item)| item.entity == entity && item.mail().is_none());
        found.map(|(id, _)| *id)
    }

    pub(super) fn holds(&self, top: EntityId) -> bool {
        let mut items = self.items.values();
        items.any(|item| item.group().first() == Some(&top))
    }

    /// Refuses a player who would only make the game fail again.
    pub(super) fn admit(&self, name: &str) -> Result<(), Refusal> {
        let own = || (self.items.values()).filter(|item| item.player.as_deref() == Some(name));
        let what = if own().any(|item| item.mail().is_none()) {
            "your avatar"
        } else if own().any(|item| matches!(item.mail(), Some(Mail::Join { .. }))) {
            "your login"
        } else if own().count() >= MAX_PIECES_EACH {
            "what you sent"
        } else {
            return Ok(());
        };
        let detail = format!(
            "{what} made the game fail, and is in quarantine; you can play again when an \
             operator has released it"
        );
        Err(Refusal::new(RefusalKind::Quarantined, detail))
    }

    pub(super) fn next_id(&self) -> u64 {
        self.last_id + 1
    }

    pub(super) fn add(&mut self, item: Item) -> u64 {
        (self.last_id, self.page) = (self.next_id(), None);
        self.items.insert(self.last_id, item);
        self.last_id
    }

    pub(super) fn take(&mut self, id: u64) -> Option<Item> {
        self.items.remove(&id).inspect(|_| self.page = None)
    }

    pub(super) fn take_where(&mut self, wanted: impl Fn(&Item) -> bool) -> Vec<Item> {
        let taken = self.items.extract_if(.., |_, item| wanted(item));
        let taken: Vec<_> = taken.map(|(_, item)| item).collect();
        self.page.take_if(|_| !taken.is_empty());
        taken
    }

    /// The items that `picks` are that player's no longer.
    pub(super) fn forget_player(&mut self, name: &str, picks: impl Fn(&Item) -> bool) {
        for item in self.items.values_mut() {
            if item.player.as_deref() == Some(name) && picks(item) {
                (item.player, self.page) = (None, None);
            }
        }
    }

    /// A world that has never set anything aside has no such page.
    pub(super) fn page(&mut self) -> Option<Bytes> {
        let encode = || wire::encode(&(self.last_id, &self.items)).into();
        (self.last_id > 0).then(|| self.page.get_or_insert_with(encode).clone())
    }

    pub(super) fn load(page: &[u8]) -> Result<Self, Malformed> {
        let (last_id, items): (u64, BTreeMap<u64, Item>) = wire::decode(page)?;
        let is_sound = last_id < u64::MAX / 2
            && items.keys().all(|id| *id <= last_id)
            && items.values().all(|item| {
                let group = item.group();
                item.mail().is_some()
                    || (group.contains(&item.entity) && !group.contains(&EntityId::WORLD))
            });
        let page = None;
        is_sound
            .then_some(Self {
                last_id,
                items,
                page,
            })
            .ok_or(Malformed)
    }
}
