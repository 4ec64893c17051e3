//! Giving the owners copies of their new mail.
//!
//! The mailboxes are taken out of their records meanwhile, so each node's can go to another thread.

use std::collections::BTreeMap;

use super::{Mailbox, Mailer, PREFETCHED_MAILBOXES};
use crate::model::limits::MAX_MAILBOX_MESSAGES;
use crate::model::{EntityId, Mail, NodeId, prefetch};
use crate::pool::Pool;
use crate::world::Slot;

/// The mail that one entity's owner is given at a time; the rest follows as it reads.
const MAX_GIVEN: usize = 2 * MAX_MAILBOX_MESSAGES;
/// The least mailboxes for a thread.
const GRAIN: usize = 1000;

/// One node's part.
#[derive(Default)]
struct Delivery<B> {
    bag: B,
    loans: Vec<Loan>,
}

struct Loan {
    slot: Slot,
    entity: EntityId,
    mailbox: Box<Mailbox>,
    /// How much of it went into the bag, and whether more is left.
    given: usize,
    has_more: bool,
}

impl Mailer<'_> {
    /// Fills a bag for each node that has new mail. `give` returns false if that node can take no
    /// more for now.
    pub fn deliver<B: Default + Send>(
        &mut self,
        pool: &Pool,
        give: impl Fn(NodeId, &mut B, (EntityId, &Mail)) -> bool + Sync,
    ) -> Vec<(NodeId, B)> {
        let mut deliveries = Vec::from_iter(self.take_outgoing::<B>());
        let runs = pool.split(&mut deliveries, GRAIN, |(_, it)| it.loans.len());
        let rations = &self.state.rations;
        pool.map(runs, |run| {
            for (node, Delivery { bag, loans }) in run {
                for loans in loans.chunks_mut(PREFETCHED_MAILBOXES) {
                    prefetch_new_mail(loans);
                    for loan in loans {
                        let ration = rations.get(&loan.entity).copied();
                        loan.give(ration.unwrap_or(usize::MAX), |it| give(*node, bag, it));
                    }
                }
            }
        });
        let settle = |(node, Delivery { bag, loans })| {
            self.put_back(node, loans);
            (node, bag)
        };
        deliveries.into_iter().map(settle).collect()
    }

    fn take_outgoing<B: Default>(&mut self) -> BTreeMap<NodeId, Delivery<B>> {
        let mut deliveries = BTreeMap::<_, Delivery<B>>::new();
        for slots in self.state.outgoing.chunks(PREFETCHED_MAILBOXES) {
            let table = self.entities.table();
            table.prefetch_rows(slots.iter().copied());
            table.prefetch_records(slots.iter().copied());
            for &slot in slots {
                let (owner, entity) = (
                    self.entities.table().row(slot).owner(),
                    self.entities.id(slot),
                );
                let place = self.entities.mailbox_untracked(slot);
                let Some(node) = owner else {
                    place.iter_mut().for_each(|mailbox| mailbox.queued = false);
                    continue;
                };
                let loan = place.take().map(|mailbox| Loan {
                    slot,
                    entity,
                    mailbox,
                    given: 0,
                    has_more: false,
                });
                deliveries.entry(node).or_default().loans.extend(loan);
            }
        }
        self.state.outgoing.clear();
        deliveries
    }

    fn put_back(&mut self, node: NodeId, loans: Vec<Loan>) {
        let unread = self.state.unread.entry(node).or_default();
        for loan in loans {
            *unread += loan.given;
            if let Some(ration) = self.state.rations.get_mut(&loan.entity) {
                *ration -= loan.given;
            }
            if loan.has_more {
                self.state.outgoing.push(loan.slot);
            }
            *self.entities.mailbox_untracked(loan.slot) = Some(loan.mailbox);
        }
    }
}

fn prefetch_new_mail(loans: &[Loan]) {
    loans.iter().for_each(|loan| prefetch(&*loan.mailbox));
    let mailboxes = loans.iter().map(|loan| &loan.mailbox);
    let first_new = mailboxes.filter_map(|mailbox| mailbox.waiting.get(mailbox.given));
    first_new.for_each(prefetch);
}

impl Loan {
    fn give(&mut self, ration: usize, mut give: impl FnMut((EntityId, &Mail)) -> bool) {
        let mailbox = &mut *self.mailbox;
        if !mailbox.queued {
            return;
        }
        let fresh = mailbox.given..mailbox.waiting.len().min(MAX_GIVEN);
        let fresh = mailbox.waiting.range(fresh).take(ration);
        self.given = fresh.take_while(|mail| give((self.entity, mail))).count();
        mailbox.given += self.given;
        mailbox.queued = mailbox.given < mailbox.waiting.len();
        self.has_more = mailbox.queued;
    }
}
