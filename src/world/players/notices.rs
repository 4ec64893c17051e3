//! Each session's outbox: the answers and events on their way to its client.
//!
//! A notice stays until the client acknowledges it. One that the game addressed to a player
//! outlives the session: it goes to the login that replaces that, or else back to the game.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;

use super::notice_log::{Entry, Readers};
use super::{Players, Session};
use crate::model::{EntityId, Returned, SessionId};
use crate::wire::client::Notice;
use crate::wire::{Refusal, RefusalKind};
use crate::world::mailboxes::Mailer;
use crate::world::{Entities, Slot};

/// Notices that a client has not read; past it, its session ends.
const MAX_OUTBOX_BYTES: usize = 4 << 20;
/// The same for all sessions together; past it, those that are furthest behind end.
pub(super) const MAX_NOTICE_BYTES: usize = 256 << 20;

#[derive(Clone, Debug, Default)]
pub(in crate::world) struct Outbox {
    /// The serials in the log of the notices after the session's `notices_read`.
    serials: VecDeque<u64>,
    bytes: usize,
}

impl Session {
    /// The number of its newest notice.
    pub fn last_notice(&self) -> u64 {
        self.notices_read + self.outbox.serials.len() as u64
    }
}

/// An event for all who see an entity. It waits for the frame, which tells who they are.
#[derive(Clone, Debug)]
pub struct Announcement {
    pub entity: EntityId,
    pub slot: Slot,
    pub generation: u16,
    body: Bytes,
    /// The group that the entity was restricted to.
    restricted_to: Option<Arc<str>>,
}

impl Players {
    /// A session's unread notices after number `after`, each with its number.
    pub fn notices<'a>(
        &'a self,
        session: &'a Session,
        after: u64,
    ) -> impl Iterator<Item = (u64, &'a Notice)> {
        let after = after.clamp(session.notices_read, session.last_notice());
        let skipped = (after - session.notices_read) as usize;
        let serials = session.outbox.serials.range(skipped..);
        (after + 1..).zip(serials.map(|serial| &self.sessions.log.get(*serial).notice))
    }

    /// `former` is whose avatar it was before this commit, which may have taken them off it.
    pub(in crate::world) fn tell_player(
        &mut self,
        mailer: &mut Mailer,
        avatar: EntityId,
        former: Option<Arc<str>>,
        body: Bytes,
    ) {
        let player = match (mailer.entities.player_of(avatar), former) {
            // The commit does not say which of the two was meant, and it may be a secret.
            (Some(present), Some(former)) if present != former => None,
            (present, former) => present.or(former),
        };
        match player.and_then(|player| self.session_of(&player)) {
            Some(id) => self.tell_addressee(mailer, id, avatar, body),
            None => mailer.give_back(Returned::notice(avatar, body)),
        }
    }

    pub(in crate::world) fn tell_addressee(
        &mut self,
        mailer: &mut Mailer,
        id: SessionId,
        avatar: EntityId,
        body: Bytes,
    ) {
        let notice = Notice::Event { about: None, body };
        self.notify(mailer, Readers::Addressee(id, avatar), notice);
    }

    /// An event for each member of a group who has a session; with no group, for every player.
    pub(in crate::world) fn tell_group(
        &mut self,
        mailer: &mut Mailer,
        group: Option<&str>,
        body: Bytes,
    ) {
        let readers = group.map_or(Readers::Players, |group| {
            let members = self.groups.members(group);
            Readers::Some(members.filter_map(|name| self.session_of(name)).collect())
        });
        self.notify(mailer, readers, Notice::Event { about: None, body });
    }

    pub(in crate::world) fn announce(&mut self, entities: &Entities, slot: Slot, body: Bytes) {
        let record = entities.table().record(slot);
        let visibility = record.visibility.as_ref();
        self.announcements.push(Announcement {
            entity: record.id,
            slot,
            generation: entities.table().row(slot).generation,
            body,
            restricted_to: visibility.and_then(|it| it.restricted_to.clone()),
        });
    }

    /// Those since the last call, in order.
    pub fn take_announcements(&mut self) -> Vec<Announcement> {
        std::mem::take(&mut self.announcements)
    }

    /// Tells the sessions whose clients had the entity in view. A view that gets few frames may
    /// still hold one that is now restricted.
    pub(in crate::world) fn notify_witnesses(
        &mut self,
        mailer: &mut Mailer,
        event: Announcement,
        mut witnesses: Vec<SessionId>,
    ) {
        if let Some(group) = &event.restricted_to {
            let may_hear = |session: &Session| {
                let avatar = session
                    .avatar
                    .and_then(|it| mailer.entities.table().find(it));
                let vehicle = avatar.and_then(|it| mailer.entities.vehicle(it));
                self.groups_of(session).contains(group)
                    || [session.avatar, vehicle].contains(&Some(event.entity))
            };
            witnesses.retain(|id| self.session(*id).is_some_and(may_hear));
        }
        let (about, body) = (Some(event.entity), event.body);
        self.notify(
            mailer,
            Readers::Some(witnesses),
            Notice::Event { about, body },
        );
    }

    pub(super) fn notify(&mut self, mailer: &mut Mailer, readers: Readers, notice: Notice) {
        let serial = self.sessions.log.last_serial() + 1;
        for id in self.sessions.deliver(serial, Entry::new(notice, readers)) {
            self.end_lagging_session(mailer, id);
        }
        if self.sessions.log.bytes() > MAX_NOTICE_BYTES {
            self.make_room_for_notices(mailer);
        }
    }

    /// Ends sessions, from the one with the oldest unread notice on. It frees an eighth of the
    /// room, so that the next notice does not have to sort them again.
    fn make_room_for_notices(&mut self, mailer: &mut Mailer) {
        let sessions = self.sessions.open.iter();
        let mut lagging: Vec<_> = sessions
            .filter_map(|(id, session)| Some((*session.outbox.serials.front()?, *id)))
            .collect();
        lagging.sort_unstable();
        for (_, id) in lagging {
            if self.sessions.log.bytes() <= MAX_NOTICE_BYTES / 8 * 7 {
                break;
            }
            self.end_lagging_session(mailer, id);
        }
    }

    fn end_lagging_session(&mut self, mailer: &mut Mailer, id: SessionId) {
        let detail = "the client is too far behind in reading answers and events";
        self.end_session(mailer, id, Refusal::new(RefusalKind::SessionEnded, detail));
    }

    /// Any input packet also shows that the client has had its welcome.
    pub fn notices_read(&mut self, id: SessionId, read: u64) {
        let Some(session) = self.sessions.open.get_mut(&id) else {
            return;
        };
        session.restarts.clear();
        while session.notices_read < read
            && let Some(serial) = session.outbox.serials.pop_front()
        {
            (session.notices_read, session.read_serial) = (session.notices_read + 1, serial);
            session.outbox.bytes -= self.sessions.log.release(serial);
        }
    }
}

impl super::Sessions {
    /// Puts a notice into its readers' outboxes, and returns the sessions that now have too much.
    pub(in crate::world) fn deliver(&mut self, serial: u64, entry: Entry) -> Vec<SessionId> {
        let (size, mut references, mut overfull) = (entry.notice.size(), 0, Vec::new());
        let mut put = |id: SessionId, session: &mut Session| {
            let outbox = &mut session.outbox;
            // A stored segment also holds notices that were read, or are older than the session.
            if serial > *outbox.serials.back().unwrap_or(&session.read_serial) {
                outbox.serials.push_back(serial);
                outbox.bytes += size;
                references += 1;
                overfull.extend((outbox.bytes > MAX_OUTBOX_BYTES).then_some(id));
            }
        };
        if let Some(ids) = entry.readers.listed() {
            for id in ids {
                if let Some(session) = self.open.untracked().get_mut(id) {
                    put(*id, session);
                }
            }
        } else {
            let all = self.open.untracked().iter_mut();
            let players = all.filter(|it| it.1.player.is_some());
            players.for_each(|(id, session)| put(*id, session));
        }
        self.log.insert(serial, entry, references);
        overfull
    }

    /// Empties the outbox of a session that is ending. Returns what was addressed to its player.
    pub(super) fn empty_outbox(&mut self, id: SessionId) -> Vec<(EntityId, Bytes)> {
        let session = self.open.get_mut(&id);
        let outbox = session.map(|session| std::mem::take(&mut session.outbox));
        let mut addressed = Vec::new();
        for serial in outbox.unwrap_or_default().serials {
            let Entry {
                readers, notice, ..
            } = self.log.get(serial);
            if let (Readers::Addressee(_, avatar), Notice::Event { body, .. }) = (readers, notice) {
                addressed.push((*avatar, body.clone()));
            }
            self.log.release(serial);
        }
        addressed
    }
}
