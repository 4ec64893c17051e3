//! What happens to an entity in every part of the world at once: it is awarded, released, parked,
//! woken, set aside or destroyed.
//!
//! A parked group has no owner, is in no tile, and keeps its mail.

use std::sync::Arc;

use smallvec::SmallVec;

use super::quarantine::{Content, MAX_PIECES_EACH};
use super::{Cause, Item, Slot, World};
use crate::model::{
    BounceReason, EntityId, HandoffReason, Mail, NodeId, Returned, SessionId, Tick,
};

impl World {
    /// Gives a group that has no owner to `node`, each member with a new epoch.
    pub fn award(&mut self, root: EntityId, node: NodeId, stay_until: Tick) {
        for slot in self.entities.group(root).collect::<SmallVec<[_; 2]>>() {
            self.entities.award(slot, node, stay_until);
            self.mailer().readdress(slot);
        }
    }

    /// Takes an entity from its owner. It keeps the tick that it had reached, and all its mail.
    pub(super) fn disown(&mut self, slot: Slot) {
        self.mailer().recall(slot);
        if let Some((node, handle)) = self.entities.disown(slot) {
            self.owners[node].unbind(handle);
        }
    }

    /// Leaves all that a node owned as it was last committed, without an owner.
    pub fn lose_node(&mut self, node: NodeId) {
        let owned = |slot: &Slot| self.table().row(*slot).owner() == Some(node);
        for slot in self.table().slots().filter(owned).collect::<Vec<_>>() {
            self.disown(slot);
        }
        self.owners.detach(&self.entities, node);
    }

    /// Stores an avatar that has no owner, with what it carries. It leaves its parent, and other
    /// players' avatars that it carried get off.
    pub fn park(&mut self, avatar: EntityId) {
        self.park_group(avatar);
        self.players.note_parked(avatar);
        self.regions.note_parked(&mut self.entities, avatar);
        self.sleep.note_parked(&self.entities, avatar);
        self.sleep.pin_parked(&self.entities, avatar);
    }

    fn park_group(&mut self, top: EntityId) {
        let is_avatar = |slot: &Slot| {
            let record = self.table().record(*slot);
            record.player.is_some() || self.mailboxes.deferred.will_bind(record.id)
        };
        for slot in Vec::from_iter(self.entities.group(top).filter(is_avatar)) {
            self.entities.detach(slot);
        }
        for slot in self.entities.group(top).collect::<Vec<_>>() {
            // Nobody would answer a proposal about an entity that is parked.
            let is_proposal = |mail: &Mail| matches!(mail, Mail::Proposal(it) if !it.is_new);
            let proposals = self.mailer().take_where(slot, is_proposal);
            self.return_mail(self.entities.id(slot), proposals);
            self.entities.park(slot);
        }
    }

    /// Brings a parked group back at the current tick: it is owed no steps.
    pub(super) fn wake(&mut self, avatar: EntityId) {
        if self.quarantine.holds(avatar) {
            return;
        }
        self.regions.note_unparked(&self.entities, avatar);
        for slot in Vec::from_iter(self.entities.group(avatar)) {
            if self.entities.unpark(slot, HandoffReason::Wake) {
                self.entities.keep_own_tick(slot, self.tick());
            }
        }
    }

    /// Destroys an entity, returns its unread mail, and ends the session of its player.
    pub(super) fn despawn(&mut self, slot: Slot) -> EntityId {
        let id = self.entities.id(slot);
        self.entities.detach_from_all(slot);
        if !self.table().row(slot).parked {
            self.disown(slot);
        }
        let mut unread = self.mailer().take_all(slot);
        let set_aside = self.quarantine.take_where(|item| item.entity == id);
        unread.extend(set_aside.iter().filter_map(Item::mail).cloned());
        let player = self.entities.remove(slot);
        self.players.note_destroyed(id);
        self.return_mail(id, unread);
        if let Some(player) = player {
            let (players, mut mailer) = self.players_and_mailer();
            players.forget(&mut mailer, &player, "your avatar was destroyed");
        }
        id
    }

    /// Sends back the mail that the entity `gone` will never read.
    pub(super) fn return_mail(&mut self, gone: EntityId, unread: impl IntoIterator<Item = Mail>) {
        for mail in unread {
            let (players, mut mailer) = self.players_and_mailer();
            if let Some(command) = mail.command() {
                players.answer(&mut mailer, command, Err("the entity is gone".into()));
            }
            match mail {
                Mail::Message { from, body, .. } => {
                    mailer.bounce(from, gone.into(), body, BounceReason::Missing);
                }
                Mail::Bounce { to, body, .. } => mailer.dead_letter(gone, to, body),
                // Its player may have another avatar by now.
                Mail::Letter { to, body } => {
                    let target = (to.clone(), players.find(mailer.entities, &to));
                    mailer.deliver_owed(target, Mail::Letter { to, body });
                }
                Mail::Keyed { key, keyed, is_new } => {
                    mailer.give_back(Returned::keyed(gone, key, keyed, is_new))
                }
                Mail::Input {
                    session, number, ..
                } => players.input_applied(session, number),
                // Answered above.
                Mail::Command { .. } | Mail::Proposal(_) | Mail::Spectator(_) => {}
                // These describe the destroyed entity itself.
                Mail::Presence(..) | Mail::Bound(_) | Mail::Woke(_) => {}
                // Only the world's mailbox gets these, and it is never destroyed.
                Mail::Created | Mail::Join { .. } | Mail::DeadLetter { .. } | Mail::Returned(_) => {
                }
            }
        }
    }

    /// What is to be released and then evicted: erased avatars, and the roots in closed spaces.
    pub fn pending_evictions(&self) -> impl Iterator<Item = Slot> {
        let erased = self.players.erased().iter();
        let erased = erased.filter_map(|id| self.table().find(*id));
        erased.chain(self.regions.stranded_roots(&self.entities))
    }

    pub fn is_pending_eviction(&self, entity: EntityId) -> bool {
        let is_closed = |space| self.regions.tree(space).is_none();
        self.players.erased().contains(&entity)
            || self.entities.space_of(entity).is_some_and(is_closed)
    }

    /// Destroys an entity that has no owner, with all that it carries. An avatar among them is
    /// moved out of a closed space instead.
    pub fn evict(&mut self, entity: EntityId) {
        let Some(slot) = self.table().find(entity) else {
            return;
        };
        self.quarantine
            .take_where(|item| item.group().first() == Some(&entity));
        self.wake(entity);
        if self.table().record(slot).player.is_some() {
            self.entities.detach(slot);
            self.entities.set_arrival(slot, HandoffReason::Crossing);
            if self.is_pending_eviction(entity) {
                self.regions.fall_back(&mut self.entities, entity);
            }
            return;
        }
        for child in self.entities.attachments().children(entity).to_vec() {
            self.evict(child);
        }
        self.despawn(slot);
    }
}

/// What the sender of a command that is set aside is told.
const COMMAND_SET_ASIDE: &str =
    "the command made the game fail, and is in quarantine; it runs only if an operator releases it";

/// Into quarantine, and out of it.
impl World {
    /// Sets aside an entity that has no owner, or the `piece` at that place in its mailbox.
    /// Returns the item's ID, unless there is no such thing.
    pub fn set_aside(
        &mut self,
        entity: EntityId,
        piece: Option<usize>,
        cause: Cause,
    ) -> Option<u64> {
        let slot = self.table().find(entity)?;
        let row = self.table().row(slot);
        if row.owner().is_some() || row.parked {
            return None;
        }
        let (content, player) = match piece {
            Some(at) => self.take_piece(slot, at)?,
            None if entity == EntityId::WORLD => return None,
            None => self.take_group(entity),
        };
        let item = Item {
            entity,
            content,
            player: player.clone(),
            tick: self.tick(),
            unix_seconds: self.clocks.unix_seconds,
            cause,
        };
        let id = self.quarantine.add(item);
        if let Some(name) = player {
            self.keep_out(&name, id);
        }
        Some(id)
    }

    /// Whether an entity has had so much mail set aside that the fault is more likely its own.
    pub fn has_failed_on_much_mail(&self, entity: EntityId) -> bool {
        let items = self
            .quarantine
            .items()
            .values()
            .filter(|item| item.entity == entity);
        let mut senders = Vec::from_iter(items.map(|item| item.player.as_ref()));
        // Each player counts once, since what they send is held against them.
        senders.sort();
        senders.dedup_by(|a, b| a.is_some() && a == b);
        entity != EntityId::WORLD && senders.len() + 1 >= MAX_PIECES_EACH
    }

    /// Parks an entity with its avatar or else its root, so that nothing that it belongs to
    /// changes. Players who ride on that get off.
    fn take_group(&mut self, entity: EntityId) -> (Content, Option<Arc<str>>) {
        let parent = |id: &EntityId| match self.entities.player_of(*id) {
            Some(_) => None,
            None => self.entities.attachments().parent(*id),
        };
        let top = std::iter::successors(Some(entity), parent).last();
        let top = top.unwrap_or(entity);
        let player = self.entities.player_of(top);
        match player {
            Some(_) => self.park(top),
            None => self.park_group(top),
        }
        let members = self.entities.attachments().group(top);
        (Content::Group(members.to_vec()), player)
    }

    fn take_piece(&mut self, slot: Slot, at: usize) -> Option<(Content, Option<Arc<str>>)> {
        let mut mail = self.mailer().take_at(slot, at)?;
        let own_player = self.table().record(slot).player.clone();
        let (players, mut mailer) = self.players_and_mailer();
        let sender = |session| players.session(session)?.player.clone();
        let player = match &mail {
            Mail::Join { player, .. } => Some(player.as_str().into()),
            Mail::Spectator(command) => Some(command.0.clone()),
            // Or one player could have another's avatar set aside, by sending it messages.
            Mail::Message { from, .. } => own_player.and(mailer.entities.player_of(*from)),
            Mail::Proposal(proposal) => sender(proposal.session),
            Mail::Command { .. } | Mail::Input { .. } | Mail::Presence(..) => own_player,
            _ => None,
        };
        if let Some(command) = mail.command() {
            players.answer(&mut mailer, command, Err(COMMAND_SET_ASIDE.into()));
        } else if let Mail::Input {
            session, number, ..
        } = mail
        {
            players.input_applied(session, number);
        }
        // Its session has been told what became of it, and must not be told again.
        let (nobody, unique) = (SessionId::default(), self.quarantine.next_id());
        match &mut mail {
            Mail::Command {
                session, number, ..
            }
            | Mail::Input {
                session, number, ..
            } => {
                (*session, *number) = (nobody, unique);
            }
            Mail::Proposal(proposal) => (proposal.session, proposal.number) = (nobody, unique),
            Mail::Spectator(command) => (command.1, command.2) = (nobody, unique),
            _ => {}
        }
        Some((Content::Mail(mail), player))
    }

    /// Ends the session of a player who may not play now that item `id` is in quarantine.
    fn keep_out(&mut self, name: &str, id: u64) {
        let Err(why) = self.quarantine.admit(name) else {
            return;
        };
        let (item, session) = (
            self.quarantine.items()[&id].clone(),
            self.players.session_of(name),
        );
        let top = item.group().first().copied();
        // The rest of what they sent is likely more of the same.
        let slot = self.table().find(top.unwrap_or(item.entity));
        let is_theirs = |mail: &Mail| match mail {
            Mail::Input { session: own, .. } => top.is_some() || Some(*own) == session,
            _ => top.is_none() && mail.command().is_some_and(|it| Some(it.0) == session),
        };
        let unread = slot.map(|slot| self.mailer().take_where(slot, is_theirs));
        let (players, mut mailer) = self.players_and_mailer();
        for mail in unread.into_iter().flatten() {
            if let Some(command) = mail.command() {
                players.answer(&mut mailer, command, Err(why.detail.clone()));
            } else if let Mail::Input {
                session, number, ..
            } = mail
            {
                players.input_applied(session, number);
            }
        }
        players.end_session_of(&mut mailer, name, why.kind, &why.detail);
        top.inspect(|top| players.note_parked(*top));
        if let Some(Mail::Join { avatar, .. }) = item.mail() {
            players.settle_join(&mut mailer, name, *avatar, None);
        }
    }

    /// Lets the game try an item again. Returns it, if there is one with that ID.
    pub fn release(&mut self, id: u64) -> Option<Item> {
        let item = self.quarantine.take(id)?;
        self.unpark_group(item.group());
        if let Some((mail, slot)) = item.mail().zip(self.table().find(item.entity)) {
            match mail {
                // A later one may have overtaken it, so the game is told how things are now.
                Mail::Bound(_) => self.tell_bound(slot),
                Mail::Join { player, .. } if self.players.has(player) => {}
                Mail::Join { player, avatar, .. } => {
                    let (name, now) = (player.as_str().into(), self.tick());
                    self.players.add(name, Some(*avatar), Some(now));
                    self.mailer().enqueue(slot, mail.clone());
                }
                _ => self.mailer().enqueue(slot, mail.clone()),
            }
        }
        Some(item)
    }

    /// Destroys an item's entity, or sends its mail back. Returns it, if there is one with that ID.
    pub fn discard(&mut self, id: u64) -> Option<Item> {
        let item = self.quarantine.take(id)?;
        self.unpark_group(item.group());
        let (entity, mut mailer) = (item.entity, self.mailer());
        match item.mail().cloned() {
            None => drop(self.table().find(entity).map(|slot| self.despawn(slot))),
            Some(Mail::Message { from, body, .. }) => {
                mailer.bounce(from, entity.into(), body, BounceReason::Quarantined);
            }
            // Forwarding it would bring it to the same entity.
            Some(Mail::Letter { to, body }) => mailer.dead_letter(EntityId::NONE, to, body),
            Some(mail) => self.return_mail(entity, [mail]),
        }
        Some(item)
    }

    /// The ticks that its members have missed are due. An avatar's player is away, so none are
    /// due for it, and it is parked again.
    pub(super) fn unpark_group(&mut self, members: &[EntityId]) {
        let Some(&top) = members.first() else { return };
        if let Some(player) = self.entities.player_of(top) {
            self.wake(top);
            self.players.add(player, Some(top), Some(self.tick()));
        }
        self.regions.note_unparked(&self.entities, top);
        for member in members {
            if let Some(slot) = self.table().find(*member) {
                self.entities.unpark(slot, HandoffReason::Recovery);
            }
        }
    }
}
