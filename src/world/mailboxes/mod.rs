//! Mailboxes.
//!
//! Mail stays here until a commit consumes it. An owner is only given copies, so mail follows its
//! entity through any handoff or crash. A message that cannot stay goes back to its sender.

mod bulk;
mod deferred;
mod delivery;
mod letters;
mod mailer;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxHashMap;

use super::paged_map::PagedMap;
use super::{Entities, Slot, Table};
use crate::model::{EntityId, Mail, NodeId, Tick, prefetch, prefetch_at};

pub(super) use bulk::{Fate, Posting};
pub(super) use deferred::{Action, Deferred};
pub(super) use letters::Receipt;
pub use letters::{PostError, Posted};
pub use mailer::Mailer;

/// So many are prefetched at a time. The first of many more would leave the cache before its turn.
pub(super) const PREFETCHED_MAILBOXES: usize = 128;

#[derive(Debug, Default)]
pub struct Mailbox {
    waiting: VecDeque<Mail>,
    /// How much of the front its owner has been given.
    given: usize,
    /// How much of the front the journal has. The threads that write a record each note it for
    /// their own mailboxes.
    logged: AtomicUsize,
    /// Whether it is in [`Mailboxes::outgoing`].
    queued: bool,
    /// Its entry in [`Mailboxes::alarms`].
    alarm: Option<Tick>,
}

impl Mailbox {
    /// The first `count` items, if its owner was given that many.
    pub fn given(&self, count: usize) -> Option<impl Iterator<Item = &Mail>> {
        (count <= self.given).then(|| self.waiting.range(..count))
    }

    pub(super) fn waiting(&self) -> &VecDeque<Mail> {
        &self.waiting
    }

    /// The journal now has all of it. Returns how much it had.
    pub(super) fn note_logged(&self) -> usize {
        let before = self.logged.load(Ordering::Relaxed);
        self.logged.store(self.waiting.len(), Ordering::Relaxed);
        before
    }

    /// Asks for its first mail. If it has none, that is where the next will go.
    fn prefetch_front(&self) {
        prefetch_at(self.waiting.as_slices().0.as_ptr());
    }

    pub fn messages(&self) -> usize {
        self.waiting.iter().filter(|mail| mail.is_message()).count()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MailCounters {
    pub waiting: usize,
    pub messages: u64,
    pub bounces: u64,
    pub dead_letters: u64,
}

#[derive(Debug, Default)]
pub struct Mailboxes {
    /// Mailboxes with mail that their owners have not been given.
    outgoing: Vec<Slot>,
    /// The first deadline in each mailbox that has no owner. An owner returns late mail itself,
    /// since it alone knows whether it has read it.
    alarms: BTreeSet<(Tick, Slot)>,
    /// Emptied mailboxes. Most hold one item for one tick, and each would allocate twice.
    #[expect(clippy::vec_box, reason = "the boxes are what is kept")]
    spare: Vec<Box<Mailbox>>,
    counters: MailCounters,
    deepest: [usize; 2],
    unread: FxHashMap<NodeId, usize>,
    /// How many more pieces the owners of these entities may be given. Others have no limit.
    pub rations: BTreeMap<EntityId, usize>,
    pub(super) deferred: Deferred,
    /// Of letters, by idempotency key.
    receipts: PagedMap<letters::Receipt>,
}

fn mailbox_of(entities: &Entities, id: EntityId) -> Option<&Mailbox> {
    let slot = entities.table().find(id)?;
    entities.table().record(slot).mailbox.as_deref()
}

impl Mailboxes {
    pub fn counters(&self) -> MailCounters {
        let waiting = self.counters.waiting + self.deferred.len();
        MailCounters {
            waiting,
            ..self.counters
        }
    }

    /// The most that any mailbox has grown to in the last few seconds.
    pub fn deepest(&self) -> usize {
        self.deepest[0].max(self.deepest[1])
    }

    /// The mail that a node was given and has not consumed.
    pub fn unread_by(&self, node: NodeId) -> usize {
        self.unread.get(&node).copied().unwrap_or(0)
    }

    /// All that waits for an entity.
    pub fn waiting<'a>(
        &self,
        entities: &'a Entities,
        id: EntityId,
    ) -> impl Iterator<Item = &'a Mail> + use<'a> {
        let mailbox = mailbox_of(entities, id).into_iter();
        mailbox.flat_map(|mailbox| &mailbox.waiting)
    }

    /// The front of that: what its owner has been given, and has not consumed.
    pub fn given<'a>(
        &self,
        entities: &'a Entities,
        id: EntityId,
    ) -> impl Iterator<Item = &'a Mail> + use<'a> {
        let mailbox = mailbox_of(entities, id).into_iter();
        mailbox.flat_map(|mailbox| mailbox.waiting.range(..mailbox.given))
    }

    /// Prefetches all that it takes to give each of these entities mail.
    pub fn prefetch(&self, table: &Table, slots: &[Slot]) {
        let spare = self.spare.iter().rev().take(slots.len());
        spare.clone().for_each(|mailbox| prefetch(&**mailbox));
        table.prefetch_rows(slots.iter().copied());
        table.prefetch_mail(slots.iter().copied());
        spare.for_each(|mailbox| mailbox.prefetch_front());
    }
}
