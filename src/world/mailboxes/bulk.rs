//! A commit's consumed mail and its messages, each in one pass that threads share.
//!
//! Nearly all of the cost is waiting for records and mailboxes. A thread changes only those of its
//! own run of rows, and all else is done afterwards, in the commit's order.

use bytes::Bytes;

use super::mailer::push;
use super::{Mailbox, Mailer, PREFETCHED_MAILBOXES};
use crate::model::limits::MAX_MAILBOX_MESSAGES;
use crate::model::{EntityId, Mail, NodeId, Tick, prefetch};
use crate::pool::Pool;
use crate::world::Slot;
use crate::world::entities::Addressee;

/// The least mailboxes for a thread.
const GRAIN: usize = 300;
/// Emptied mailboxes that are kept to be used again, and the most capacity that one may keep.
const MAX_SPARE: usize = 16_384;
const MAX_SPARE_ROOM: usize = 4;

/// A message whose receiver has been looked up.
pub struct Posting {
    pub to: Slot,
    pub from: EntityId,
    pub body: Bytes,
    pub deadline: Option<Tick>,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It still has its body.
    Unsent,
    Sent,
    /// Sent, and the first in its mailbox that the owner has not been given.
    SentFirst,
}

impl Mailer<'_> {
    /// Takes so many pieces from the front of each mailbox. Returns them in order, but for plain
    /// messages, whose reading means nothing more.
    pub(in crate::world) fn consume(
        &mut self,
        pool: &Pool,
        node: NodeId,
        counts: &[(Slot, u32)],
    ) -> Vec<Mail> {
        let turns = counts.iter().map(|it| it.0).zip(0_u32..);
        let mut turns = self.entities.by_row(turns);
        let mut readers = self.entities.addressees(&mut turns);
        let parts = pool.map_runs(&mut readers, GRAIN, |readers| {
            let (mut read, mut emptied) = (Vec::new(), Vec::new());
            visit(readers, |Addressee { record, items, .. }| {
                let turn = items[0].1;
                let mailbox = record.mailbox.as_mut().expect("it was checked");
                let taken = mailbox.consume(counts[turn as usize].1 as usize);
                let taken = taken.filter(|mail| !matches!(mail, Mail::Message { .. }));
                read.extend(taken.map(|mail| (turn, mail)));
                let empty = record.mailbox.take_if(|mailbox| mailbox.waiting.is_empty());
                emptied.extend(empty.and_then(recycle));
            });
            (read, emptied)
        });
        let total: usize = counts.iter().map(|it| it.1 as usize).sum();
        *self.state.unread.entry(node).or_default() -= total;
        self.state.counters.waiting -= total;
        let mut all = Vec::new();
        for (read, emptied) in parts {
            all.extend(read);
            self.state.spare.extend(emptied);
        }
        self.state.spare.truncate(MAX_SPARE);
        all.sort_by_key(|(turn, _)| *turn);
        all.into_iter().map(|(_, mail)| mail).collect()
    }

    /// Sends those whose receivers have an owner and room. The others are for [`Self::send`]. None
    /// of those comes before one that was sent to the same entity.
    pub(in crate::world) fn send_most(&mut self, pool: &Pool, postings: &mut [Posting]) {
        let mut sorted = self
            .entities
            .by_row(postings.iter_mut().map(|it| (it.to, it)));
        let mut receivers = self.entities.addressees(&mut sorted);
        let spare = &mut self.state.spare;
        let runs = pool.split(&mut receivers, GRAIN, |_| 1).into_iter();
        let jobs = runs.map(|run| (spare.split_off(spare.len().saturating_sub(run.len())), run));
        let parts = pool.map(jobs, |(mut spare, receivers)| {
            let mut deepest = 0;
            visit(receivers, |Addressee { row, record, items }| {
                if row.owner().is_some() {
                    let new = || take_spare(&mut spare);
                    let mailbox = record.mailbox.get_or_insert_with(new);
                    items.iter_mut().for_each(|it| mailbox.try_post(it.1));
                    deepest = deepest.max(mailbox.waiting.len());
                }
            });
            (spare, deepest)
        });
        let state = &mut *self.state;
        for (spare, deepest) in parts {
            state.spare.extend(spare);
            state.deepest[0] = state.deepest[0].max(deepest);
        }
        let sent = postings.iter().filter(|it| it.fate != Fate::Unsent).count();
        state.counters.messages += sent as u64;
        state.counters.waiting += sent;
        let firsts = postings.iter().filter(|it| it.fate == Fate::SentFirst);
        state.outgoing.extend(firsts.map(|it| it.to));
    }
}

impl Mailbox {
    fn consume(&mut self, count: usize) -> impl Iterator<Item = Mail> {
        self.given -= count;
        let logged = self.logged.get_mut();
        *logged = logged.saturating_sub(count);
        self.waiting.drain(..count)
    }

    fn try_post(&mut self, posting: &mut Posting) {
        if self.waiting.len() < MAX_MAILBOX_MESSAGES {
            let message = Mail::Message {
                from: posting.from,
                body: std::mem::take(&mut posting.body),
                deadline: posting.deadline,
            };
            push(self, message);
            posting.fate = match std::mem::replace(&mut self.queued, true) {
                true => Fate::Sent,
                false => Fate::SentFirst,
            };
        }
    }
}

fn recycle(mut empty: Box<Mailbox>) -> Option<Box<Mailbox>> {
    // So that its next mail goes where the prefetches look.
    empty.waiting.clear();
    (empty.queued, empty.alarm) = (false, None);
    (empty.waiting.capacity() <= MAX_SPARE_ROOM).then_some(empty)
}

/// Asks for those that will be taken later, each a step further along its pointers.
#[expect(clippy::vec_box, reason = "the boxes are what is kept")]
fn take_spare(spare: &mut Vec<Box<Mailbox>>) -> Box<Mailbox> {
    let ahead = |by: usize| spare.get(spare.len().wrapping_sub(by));
    ahead(16).inspect(|mailbox| prefetch::<Mailbox>(mailbox));
    ahead(8).inspect(|mailbox| mailbox.prefetch_front());
    spare.pop().unwrap_or_default()
}

fn visit<'a, T>(all: &mut [Addressee<'a, T>], mut each: impl FnMut(&mut Addressee<'a, T>)) {
    for some in all.chunks_mut(PREFETCHED_MAILBOXES) {
        some.iter().for_each(|it| prefetch(&it.record.id));
        some.iter().for_each(|it| prefetch(it.row));
        let mailboxes = some.iter().filter_map(|it| it.record.mailbox.as_deref());
        mailboxes.clone().for_each(prefetch);
        mailboxes.for_each(Mailbox::prefetch_front);
        some.iter_mut().for_each(&mut each);
    }
}
