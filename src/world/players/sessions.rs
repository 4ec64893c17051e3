//! Sessions.
//!
//! A player has at most one avatar and one session. A session outlives its link for a while, so
//! that a client can resume it with each command still run exactly once.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::notice_log::NoticeLog;
use super::notices::Outbox;
use super::open_sessions::OpenSessions;
use super::{Players, full};
use crate::model::{EntityId, Presence, Returned, SessionId, Tick, prefetch};
use crate::wire::client::Restart;
use crate::wire::snapshot::Inputs;
use crate::wire::{Refusal, RefusalKind};
use crate::world::clocks::Clocks;
use crate::world::mailboxes::Mailer;
use crate::world::persistence::{Counter, Persistence};
use crate::world::{Slot, Table};

/// Sessions with a link or without; past it, logins are refused.
const MAX_SESSIONS: usize = 1 << 18;
/// How long a session without a link can be resumed.
const RESUME_SECONDS: u64 = 300;

#[derive(Clone, Debug)]
pub enum Login<'a> {
    Player {
        name: &'a str,
        data: &'a [u8],
        /// The life of its credential, in Unix seconds.
        valid: Range<u64>,
        resumes: Option<SessionId>,
    },
    Admin,
}

/// Checkpoints hold it as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Session {
    /// `None` for an admin.
    pub player: Option<Arc<str>>,
    /// Where its commands and inputs go. It does not exist until the game has taken the join.
    /// A spectator has none, and an admin's is the world's mailbox.
    pub avatar: Option<EntityId>,
    pub last_command: u64,
    pub(in crate::world) open_commands: u64,
    /// The number of its newest notice that is an answer. A command is durable once its answer is:
    /// one that is saved unanswered runs after a crash, perhaps to another outcome.
    #[serde(skip)]
    pub last_answer: u64,
    pub inputs: Inputs,
    pub(in crate::world) waiting_inputs: u64,
    /// It may send the inputs for the ticks after this one.
    pub(in crate::world) inputs_paid_to: Tick,
    #[serde(skip)]
    pub(in crate::world) outbox: Outbox,
    pub notices_read: u64,
    /// Nothing in the log of notices up to this serial is still for it.
    pub(in crate::world) read_serial: u64,
    /// The restarts that its client has not heard of, oldest first.
    pub restarts: Vec<Restart>,
    pub(in crate::world) away_since: Option<Tick>,
}

/// What a checkpoint holds of the sessions.
#[derive(Debug, Default)]
pub struct Sessions {
    pub open: OpenSessions,
    pub log: NoticeLog,
    /// The IDs that earlier terms may have given out after their last saves.
    pub lost: VecDeque<Range<u64>>,
    /// Those of them that have begun again, which each may do once.
    pub revived: BTreeSet<SessionId>,
    /// Whether the journal lacks one of those.
    pub(super) has_revived: bool,
}

impl Players {
    pub fn session(&self, id: SessionId) -> Option<&Session> {
        self.sessions.open.get(&id)
    }

    /// Prefetches sessions, a step at a time so that misses overlap. Returns their avatars.
    pub fn prefetch(&self, table: &Table, ids: impl Iterator<Item = SessionId>) -> Vec<Slot> {
        let sessions = ids.filter_map(|id| self.session(id));
        let sessions: Vec<_> = sessions.inspect(|session| prefetch(*session)).collect();
        table.find_all(sessions.iter().filter_map(|it| it.avatar).collect())
    }

    /// The avatars of the players who are online, or may resume. Some are parked, or yet to be made.
    pub fn avatars_in_session(&self) -> impl Iterator<Item = EntityId> {
        let sessions = self.sessions.open.values();
        sessions.filter_map(|session| session.player.as_ref().and(session.avatar))
    }

    /// Those of its player.
    pub fn groups_of(&self, session: &Session) -> &[Arc<str>] {
        let player = session.player.as_ref();
        player.map_or(&[], |player| self.groups.of(player))
    }

    /// Each login's session has a higher ID than all before it.
    pub fn newest_session(&self) -> SessionId {
        let newest = self.sessions.open.keys().next_back();
        newest.copied().unwrap_or_default()
    }

    pub fn session_of(&self, player: &str) -> Option<SessionId> {
        self.by_name.get(player)?.session
    }

    pub fn take_ended_sessions(&mut self) -> Vec<(SessionId, Refusal)> {
        std::mem::take(&mut self.ended)
    }

    /// Finds or opens the session of a login. For a player, [`Self::arrive`] must follow.
    pub(in crate::world) fn login(
        &mut self,
        mailer: &mut Mailer,
        persistence: &mut Persistence,
        clocks: Clocks,
        login: &Login<'_>,
    ) -> Result<SessionId, Refusal> {
        let (now, term, ids) = (
            mailer.entities.tick(),
            persistence.term(),
            persistence.ids(),
        );
        let &Login::Player {
            name,
            data,
            ref valid,
            resumes,
        } = login
        else {
            let id = self.new_session_id(&mut ids.sessions)?;
            self.open_session(id, None, EntityId::WORLD, now);
            return Ok(id);
        };
        let current = self.session_of(name);
        // A kick ends the session, so one that is open is newer than any kick.
        if let Some(id) = resumes.filter(|_| current == resumes) {
            return Ok(id);
        }
        self.kicks.check(name, valid, clocks)?;
        let id = match resumes {
            // Its client still has every command, since none was saved.
            Some(id) if self.was_lost(id) && current < resumes => id,
            Some(_) => Err(Refusal::new(
                RefusalKind::SessionEnded,
                "the session has ended",
            ))?,
            None => self.new_session_id(&mut ids.sessions)?,
        };
        let (name, avatar) = self.find_or_join(mailer, &mut ids.entities, (name, data))?;
        let unread = current.map(|id| self.sessions.empty_outbox(id));
        self.end_session_of(
            mailer,
            &name,
            RefusalKind::Replaced,
            "you logged in elsewhere",
        );
        self.sessions.revived.extend(resumes);
        self.open_session(id, Some(name), avatar, now);
        if let Some(revived) = resumes.and_then(|id| self.sessions.open.get_mut(&id)) {
            revived.restarts.push(Restart { term, notices: 0 });
            self.sessions.has_revived = true;
        }
        for (avatar, body) in unread.into_iter().flatten() {
            self.tell_addressee(mailer, id, avatar, body);
        }
        Ok(id)
    }

    fn was_lost(&self, id: SessionId) -> bool {
        let Sessions { lost, revived, .. } = &self.sessions;
        lost.iter().any(|lost| lost.contains(&id.0))
            && !revived.contains(&id)
            && revived.len() < MAX_SESSIONS
    }

    fn new_session_id(&self, ids: &mut Counter) -> Result<SessionId, Refusal> {
        let room = self.sessions.open.len() < MAX_SESSIONS;
        let id = room.then(|| ids.take(1)).flatten();
        Ok(SessionId(id.ok_or_else(|| full("sessions"))?.start))
    }

    fn open_session(
        &mut self,
        id: SessionId,
        player: Option<Arc<str>>,
        avatar: EntityId,
        now: Tick,
    ) {
        if let Some(player) = player.as_ref().and_then(|name| self.by_name.get_mut(name)) {
            player.session = Some(id);
        }
        let session = Session {
            player,
            avatar: Some(avatar),
            inputs_paid_to: now,
            read_serial: self.sessions.log.last_serial(),
            ..Session::default()
        };
        self.sessions.open.insert(id, session);
    }

    /// A session has a link. Returns its avatar, which the caller must wake.
    pub(in crate::world) fn arrive(&mut self, id: SessionId) -> Option<EntityId> {
        let session = self.sessions.open.get_mut(&id)?;
        session.away_since = None;
        session.avatar.inspect(|it| _ = self.absent.remove(it))
    }

    /// A session has no link. Its avatar is parked after `grace` ticks.
    pub(in crate::world) fn depart(
        &mut self,
        mailer: &mut Mailer,
        id: SessionId,
        grace: u64,
        presence: Presence,
    ) {
        let Some(session) = self.sessions.open.get_mut(&id) else {
            return;
        };
        let now = mailer.entities.tick();
        session.away_since = Some(now);
        match session.avatar {
            None => {}
            Some(EntityId::WORLD) => self.close_session(mailer, id),
            Some(avatar) => {
                self.absent.insert(avatar, now + grace);
                mailer.tell_presence(avatar, presence, &[]);
            }
        }
    }

    /// Forgets a session, and gives its player's unread notices back to the game.
    pub(in crate::world) fn close_session(&mut self, mailer: &mut Mailer, id: SessionId) {
        for (avatar, body) in self.sessions.empty_outbox(id) {
            mailer.give_back(Returned::notice(avatar, body));
        }
        let Some(name) = self.sessions.open.remove(&id).and_then(|it| it.player) else {
            return;
        };
        match self.by_name.get_mut(&name) {
            Some(player) if player.avatar.is_some() => player.session = None,
            _ => drop(self.by_name.remove(&name)),
        }
    }

    /// Returns whether the player had a session.
    pub(in crate::world) fn end_session_of(
        &mut self,
        mailer: &mut Mailer,
        name: &str,
        kind: RefusalKind,
        detail: &str,
    ) -> bool {
        let session = self.session_of(name);
        let end = |id: &SessionId| self.end_session(mailer, *id, Refusal::new(kind, detail));
        session.inspect(end).is_some()
    }

    /// Closes a session, and has its link closed with the reason.
    pub(super) fn end_session(&mut self, mailer: &mut Mailer, id: SessionId, why: Refusal) {
        if self.session(id).is_some_and(|it| it.away_since.is_none()) {
            self.depart(mailer, id, 0, Presence::Left);
            self.ended.push((id, why));
        }
        self.close_session(mailer, id);
    }

    pub(super) fn expire_sessions(&mut self, mailer: &mut Mailer) {
        let (now, second) = (mailer.entities.tick(), mailer.entities.rules().tick_hz);
        let lapsed = |since| now.since(since) > RESUME_SECONDS * u64::from(second);
        let sessions = self.sessions.open.iter();
        let lapsed = sessions.filter(|(_, session)| session.away_since.is_some_and(lapsed));
        for id in lapsed.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.close_session(mailer, id);
        }
    }
}
