//! Sending, delivering and consuming mail.

use std::collections::VecDeque;
use std::mem::discriminant;

use bytes::Bytes;

use super::{Action, Mailbox, Mailboxes};
use crate::model::limits::{MAX_MAILBOX_MESSAGES, MAX_WORLD_MAIL};
use crate::model::{BounceReason, EntityId, Mail, Presence, Returned, Target, Tick};
use crate::world::clocks::Clocks;
use crate::world::{Entities, Slot};

/// Bounces and outcomes enter a mailbox that is full for messages, up to this. Only a game that
/// keeps causing them faster than it reads them gets here. They then go to the world's mailbox,
/// and when that has as many, nodes refuse the calls that could cause more.
const MAX_OWED_MAIL: usize = 1 << 20;

/// The mailboxes with the entities that they lie in: all that sending mail takes.
pub struct Mailer<'a> {
    pub(in crate::world) entities: &'a mut Entities,
    pub(super) state: &'a mut Mailboxes,
}

impl Mailboxes {
    pub(in crate::world) fn with<'a>(&'a mut self, entities: &'a mut Entities) -> Mailer<'a> {
        let state = self;
        Mailer { entities, state }
    }
}

/// All mail comes in here, and so stays in the order in which it came.
#[inline]
pub(super) fn push(mailbox: &mut Mailbox, mail: Mail) {
    mailbox.waiting.push_back(mail);
}

impl Mailer<'_> {
    /// Whether a mailbox is below `times` its limit for messages.
    pub(in crate::world) fn has_room(&self, slot: Slot, times: usize) -> bool {
        let limit = match self.entities.id(slot) {
            EntityId::WORLD => MAX_WORLD_MAIL,
            _ => MAX_MAILBOX_MESSAGES,
        };
        self.waiting_for(slot) < times * limit
    }

    /// Whether a mailbox takes what cannot be sent back.
    pub(in crate::world) fn takes_what_is_owed(&self, slot: Slot) -> bool {
        self.waiting_for(slot) < MAX_OWED_MAIL
    }

    fn waiting_for(&self, slot: Slot) -> usize {
        let mailbox = self.entities.table().record(slot).mailbox.as_ref();
        mailbox.map_or(0, |mailbox| mailbox.waiting.len())
    }

    pub(in crate::world) fn enqueue(&mut self, slot: Slot, mail: Mail) {
        let deadline = mail.deadline();
        let mailbox = self.entities.mailbox_mut(slot);
        let mailbox = mailbox.get_or_insert_with(|| self.state.spare.pop().unwrap_or_default());
        push(mailbox, mail);
        self.state.counters.waiting += 1;
        self.state.deepest[0] = self.state.deepest[0].max(mailbox.waiting.len());
        match self.entities.table().row(slot).owner() {
            Some(_) => self.queue(slot),
            None => self.set_alarm(slot, |alarm| alarm.into_iter().chain(deadline).min()),
        }
    }

    fn queue(&mut self, slot: Slot) {
        if let Some(mailbox) = self.entities.mailbox_mut(slot)
            && !std::mem::replace(&mut mailbox.queued, true)
        {
            self.state.outgoing.push(slot);
        }
    }

    fn set_alarm(&mut self, slot: Slot, next: impl FnOnce(Option<Tick>) -> Option<Tick>) {
        let Some(mailbox) = self.entities.mailbox_mut(slot) else {
            return;
        };
        if let Some(alarm) = mailbox.alarm {
            self.state.alarms.remove(&(alarm, slot));
        }
        mailbox.alarm = next(mailbox.alarm);
        self.state
            .alarms
            .extend(mailbox.alarm.map(|alarm| (alarm, slot)));
    }

    /// `slot` is that of the entity which `to` names, if there is one.
    pub(in crate::world) fn send(
        &mut self,
        from: EntityId,
        (to, slot): (Target, Option<Slot>),
        body: Bytes,
        deadline: Option<Tick>,
    ) {
        self.state.counters.messages += 1;
        let message = Mail::Message {
            from,
            body,
            deadline,
        };
        let deferred = &mut self.state.deferred;
        match slot {
            None if deferred.may_exist(&to) && deferred.has_room(&to) => {
                deferred.push(to, Action::Mail(message));
            }
            None if deferred.may_exist(&to) => self.refuse(to, message, BounceReason::Full),
            _ => self.deliver_to((to, slot), message),
        }
    }

    /// `slot` is that of the entity which `to` names. With `None`, there is none in the archive
    /// either.
    pub(in crate::world) fn deliver_to(&mut self, (to, slot): (Target, Option<Slot>), mail: Mail) {
        let takes = |slot| match mail {
            Mail::Message { .. } => self.has_room(slot, 1),
            _ => self.takes_what_is_owed(slot),
        };
        match slot {
            Some(slot) if takes(slot) => self.enqueue(slot, mail),
            Some(_) => self.refuse(to, mail, BounceReason::Full),
            None => self.refuse(to, mail, BounceReason::Missing),
        }
    }

    /// The same for mail that cannot bounce, and whose target may be in the archive.
    pub(in crate::world) fn deliver_owed(
        &mut self,
        (to, slot): (Target, Option<Slot>),
        mail: Mail,
    ) {
        let deferred = &mut self.state.deferred;
        match slot.is_none() && deferred.may_exist(&to) && !deferred.is_full() {
            true => deferred.push(to, Action::Mail(mail)),
            false => self.deliver_to((to, slot), mail),
        }
    }

    /// Sends a message back, and gives anything else to the world's mailbox.
    fn refuse(&mut self, target: Target, mail: Mail, reason: BounceReason) {
        let entity = match target {
            Target::Entity(entity) => entity,
            _ => EntityId::NONE,
        };
        match mail {
            Mail::Message { from, body, .. } => self.bounce(from, target, body, reason),
            Mail::Bounce { to, body, .. } => self.dead_letter(entity, to, body),
            Mail::Letter { to, body } => self.dead_letter(EntityId::NONE, to, body),
            Mail::Keyed { key, keyed, is_new } => {
                self.give_back(Returned::keyed(entity, key, keyed, is_new));
            }
            // Nothing else is sent by a target's name.
            _ => {}
        }
    }

    /// Returns a message to `from`, even if its mailbox is full for new messages.
    pub(in crate::world) fn bounce(
        &mut self,
        from: EntityId,
        to: Target,
        body: Bytes,
        reason: BounceReason,
    ) {
        self.state.counters.bounces += 1;
        let sender = self.entities.table().find(from);
        self.deliver_owed((from.into(), sender), Mail::Bounce { to, body, reason });
    }

    pub(in crate::world) fn dead_letter(&mut self, from: EntityId, to: Target, body: Bytes) {
        self.state.counters.dead_letters += 1;
        self.enqueue(
            self.entities.world_slot(),
            Mail::DeadLetter { from, to, body },
        );
    }

    /// Tells the game of something that it asked for and that could not be done.
    pub(in crate::world) fn give_back(&mut self, returned: Returned) {
        self.enqueue(
            self.entities.world_slot(),
            Mail::Returned(Box::new(returned)),
        );
    }

    /// Whether nodes must stop causing mail. The world's mailbox still takes what is on its way.
    pub fn is_full(&self) -> bool {
        !self.takes_what_is_owed(self.entities.world_slot())
    }

    /// Posts mail that tells of a state. In an overfull mailbox it replaces the last of its kind
    /// that the owner has not been given, so the game always learns the present state.
    pub(in crate::world) fn enqueue_state(&mut self, slot: Slot, mail: Mail) {
        if !self.has_room(slot, 3)
            && let Some(mailbox) = self.entities.mailbox_mut(slot)
            && let Some(at) = (mailbox.waiting.range(mailbox.given..))
                .rposition(|earlier| discriminant(earlier) == discriminant(&mail))
        {
            let at = mailbox.given + at;
            mailbox.waiting.remove(at);
            if at < *mailbox.logged.get_mut() {
                *mailbox.logged.get_mut() = 0;
            }
            self.state.counters.waiting -= 1;
        }
        self.enqueue(slot, mail);
    }

    pub(in crate::world) fn tell_presence(
        &mut self,
        avatar: EntityId,
        presence: Presence,
        data: &[u8],
    ) {
        if let Some(slot) = self.entities.table().find(avatar) {
            self.enqueue_state(slot, Mail::Presence(presence, Bytes::copy_from_slice(data)));
        }
    }

    /// An entity's owner is losing it, so what it was given and did not consume waits again.
    pub(in crate::world) fn recall(&mut self, slot: Slot) {
        let owner = self.entities.table().row(slot).owner();
        let Some(mailbox) = self.entities.mailbox_mut(slot) else {
            return;
        };
        let given = std::mem::take(&mut mailbox.given);
        if let Some(node) = owner {
            *self.state.unread.entry(node).or_default() -= given;
        }
        let first = mailbox.waiting.iter().filter_map(Mail::deadline).min();
        self.set_alarm(slot, |_| first);
    }

    /// An entity has a new owner, which is to be given all of its mail.
    pub(in crate::world) fn readdress(&mut self, slot: Slot) {
        self.set_alarm(slot, |_| None);
        self.queue(slot);
    }

    /// Empties the mailbox of an entity that has no owner.
    pub(in crate::world) fn take_all(&mut self, slot: Slot) -> VecDeque<Mail> {
        self.set_alarm(slot, |_| None);
        let mailbox = self.entities.mailbox_mut(slot).take();
        let waiting = mailbox.map(|mailbox| mailbox.waiting).unwrap_or_default();
        self.state.counters.waiting -= waiting.len();
        waiting
    }

    /// Takes the mail that `unwanted` picks out of the mailbox of an entity that has no owner.
    pub(in crate::world) fn take_where(
        &mut self,
        slot: Slot,
        unwanted: impl Fn(&Mail) -> bool,
    ) -> Vec<Mail> {
        let (taken, rest): (Vec<_>, _) = self.take_all(slot).into_iter().partition(unwanted);
        rest.into_iter().for_each(|mail| self.enqueue(slot, mail));
        taken
    }

    /// Takes one piece out of the mailbox of an entity that has no owner.
    pub(in crate::world) fn take_at(&mut self, slot: Slot, at: usize) -> Option<Mail> {
        let mut all = self.take_all(slot);
        let taken = all.remove(at);
        all.into_iter().for_each(|mail| self.enqueue(slot, mail));
        taken
    }

    /// Puts the mail that `picks` behind all the rest, unless the entity has an owner.
    pub fn postpone(&mut self, entity: EntityId, picks: impl Fn(&Mail) -> bool) {
        let table = self.entities.table();
        let slot = table.find(entity);
        if let Some(slot) = slot.filter(|slot| table.row(*slot).owner().is_none()) {
            for mail in self.take_where(slot, picks) {
                self.enqueue(slot, mail);
            }
        }
    }

    pub(in crate::world) fn expire(&mut self, before: Tick, clocks: Clocks) {
        self.state.expire_receipts(clocks);
        let now = self.entities.tick();
        while let Some(&(_, slot)) = self.state.alarms.first().filter(|alarm| alarm.0 < now) {
            let id = self.entities.id(slot);
            let is_late = |mail: &Mail| mail.deadline().is_some_and(|last| last < now);
            for mail in self.take_where(slot, is_late) {
                if let Mail::Message { from, body, .. } = mail {
                    self.bounce(from, id.into(), body, BounceReason::Expired);
                }
            }
        }
        if self.entities.is_due(5, before) {
            self.state.deepest = [0, self.state.deepest[0]];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ClassId;
    use crate::world::World;

    #[test]
    fn bounces_that_are_never_read_become_dead_letters_at_the_limit() {
        let mut world = World::for_tests();
        let (sender, nobody) = (EntityId(2), EntityId(3));
        world
            .entities
            .create(sender, ClassId::WORLD, None, Vec::new());
        for _ in 0..MAX_OWED_MAIL + 5 {
            world
                .mailer()
                .send(sender, (nobody.into(), None), Bytes::new(), None);
        }
        assert_eq!(world.mailboxes.deepest(), MAX_OWED_MAIL);
        let is_dead = |mail: &&Mail| matches!(mail, Mail::DeadLetter { .. });
        assert_eq!(
            world
                .mailboxes
                .waiting(&world.entities, EntityId::WORLD)
                .filter(is_dead)
                .count(),
            5
        );
    }
}
