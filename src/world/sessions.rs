//! Players and their sessions.
//!
//! A player has at most one avatar and one session. A session outlives its link for a while, so
//! that a client can resume it with each command still run exactly once.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use bytes::Bytes;

use super::World;
use crate::model::limits::{MAX_ENTITIES, MAX_OPEN_COMMANDS, MAX_WAITING_INPUTS};
use crate::model::{EntityId, Mail, SessionId, Tick};
use crate::wire::client::Notice;
use crate::wire::snapshot::Inputs;
use crate::wire::{Refusal, RefusalKind};

/// Sessions with a link or without; past it, logins are refused.
const MAX_SESSIONS: usize = 1 << 18;
/// Notices that a client has not read; past it, its session ends.
const MAX_OUTBOX: usize = 1024;
/// How long a session without a link can be resumed.
const RESUME_SECONDS: u64 = 300;
/// A session earns one input a tick, and may save up this many seconds of them.
const INPUT_BURST_SECONDS: u64 = 1;

#[derive(Clone, Copy, Debug)]
pub enum Login<'a> {
    Player { name: &'a str, data: &'a [u8] },
    Resume { name: &'a str, session: SessionId },
    Admin,
}

#[derive(Clone, Debug, Default)]
pub struct Session {
    /// `None` for an admin.
    pub player: Option<Arc<str>>,
    /// Where its commands and inputs go. It does not exist until the game has taken the join.
    pub avatar: EntityId,
    pub last_command: u64,
    open_commands: u64,
    pub inputs: Inputs,
    waiting_inputs: u64,
    /// It may send the inputs for the ticks after this one.
    inputs_paid_to: Tick,
    /// The notices after `notices_read`.
    pub outbox: VecDeque<Notice>,
    pub notices_read: u64,
    away_since: Option<Tick>,
}

#[derive(Clone, Debug)]
struct Player {
    avatar: EntityId,
    session: Option<SessionId>,
}

#[derive(Debug, Default)]
pub struct Sessions {
    players: BTreeMap<Arc<str>, Player>,
    open: BTreeMap<SessionId, Session>,
    /// Avatars whose players are away, and when to park each.
    pub absent: BTreeMap<EntityId, Tick>,
    /// Sessions that the world ended, for the gateways to hear of.
    ended: Vec<(SessionId, Refusal)>,
}

impl World {
    pub fn session(&self, id: SessionId) -> Option<&Session> {
        self.sessions.open.get(&id)
    }

    pub fn session_of(&self, player: &str) -> Option<SessionId> {
        self.sessions.players.get(player)?.session
    }

    pub fn take_ended_sessions(&mut self) -> Vec<(SessionId, Refusal)> {
        std::mem::take(&mut self.sessions.ended)
    }

    pub fn login(&mut self, login: Login<'_>) -> Result<SessionId, Refusal> {
        let (player, avatar) = match login {
            Login::Resume { name, session } => return self.resume(name, session),
            _ if self.sessions.open.len() >= MAX_SESSIONS => return Err(full("sessions")),
            Login::Admin => (None, EntityId::WORLD),
            Login::Player { name, data } => {
                let (name, avatar) = self.find_or_join(name, data)?;
                self.end_session_of(&name, RefusalKind::Replaced, "you logged in elsewhere");
                (Some(name), avatar)
            }
        };
        let id = SessionId(self.take_ids(1).start);
        if let Some(player) = player
            .as_ref()
            .and_then(|name| self.sessions.players.get_mut(name))
        {
            player.session = Some(id);
        }
        let session = Session {
            player,
            avatar,
            inputs_paid_to: self.tick,
            ..Session::default()
        };
        self.sessions.open.insert(id, session);
        self.arrive(avatar);
        Ok(id)
    }

    fn find_or_join(&mut self, name: &str, data: &[u8]) -> Result<(Arc<str>, EntityId), Refusal> {
        if let Some((name, player)) = self.sessions.players.get_key_value(name) {
            return Ok((name.clone(), player.avatar));
        }
        let world = self.world_slot();
        if !self.has_room(world, 1) || self.entities() >= MAX_ENTITIES {
            return Err(full("new players"));
        }
        let avatar = EntityId(self.take_ids(1).start);
        let (player, data) = (name.to_owned(), Bytes::copy_from_slice(data));
        self.enqueue(
            world,
            Mail::Join {
                player,
                avatar,
                data,
            },
        );
        let name = Arc::<str>::from(name);
        self.sessions.players.insert(
            name.clone(),
            Player {
                avatar,
                session: None,
            },
        );
        Ok((name, avatar))
    }

    fn resume(&mut self, name: &str, id: SessionId) -> Result<SessionId, Refusal> {
        let session = self.sessions.open.get_mut(&id);
        let session = session.filter(|session| session.player.as_deref() == Some(name));
        let ended = || Refusal::new(RefusalKind::SessionEnded, "the session has ended");
        let session = session.ok_or_else(ended)?;
        session.away_since = None;
        let avatar = session.avatar;
        self.arrive(avatar);
        Ok(id)
    }

    fn arrive(&mut self, avatar: EntityId) {
        self.sessions.absent.remove(&avatar);
        self.wake(avatar);
    }

    /// A session has lost its link. Its avatar is parked after `grace` ticks.
    pub fn go_away(&mut self, id: SessionId, grace: u64) {
        let Some(session) = self.sessions.open.get_mut(&id) else {
            return;
        };
        session.away_since = Some(self.tick);
        match session.player {
            Some(_) => drop(
                self.sessions
                    .absent
                    .insert(session.avatar, self.tick + grace),
            ),
            None => self.close_session(id),
        }
    }

    /// Ends a session for good. Its avatar is parked after `grace` ticks.
    pub fn log_out(&mut self, id: SessionId, grace: u64) {
        self.go_away(id, grace);
        self.close_session(id);
    }

    fn close_session(&mut self, id: SessionId) {
        let Some(session) = self.sessions.open.remove(&id) else {
            return;
        };
        if let Some(player) = session
            .player
            .and_then(|name| self.sessions.players.get_mut(&name))
        {
            player.session = None;
        }
    }

    /// Returns whether the player had a session.
    pub fn end_session_of(&mut self, name: &str, kind: RefusalKind, detail: &str) -> bool {
        let session = self.session_of(name);
        session
            .inspect(|id| self.end_session(*id, Refusal::new(kind, detail)))
            .is_some()
    }

    fn end_session(&mut self, id: SessionId, why: Refusal) {
        if self
            .session(id)
            .is_some_and(|session| session.away_since.is_none())
        {
            self.go_away(id, 0);
            self.sessions.ended.push((id, why));
        }
        self.close_session(id);
    }

    pub(super) fn expire_sessions(&mut self) {
        let second = u64::from(self.rules.tick_hz);
        if !self.tick.0.is_multiple_of(second) {
            return;
        }
        let lapsed = |since| self.tick.since(since) > RESUME_SECONDS * second;
        let sessions = self.sessions.open.iter();
        let lapsed = sessions.filter(|(_, session)| session.away_since.is_some_and(lapsed));
        for id in lapsed.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.close_session(id);
        }
    }

    /// The avatars whose grace has run out.
    pub fn due_for_parking(&self) -> impl Iterator<Item = EntityId> {
        let due = self
            .sessions
            .absent
            .iter()
            .filter(|(_, at)| **at <= self.tick);
        due.map(|(avatar, _)| *avatar)
    }

    pub fn is_absent(&self, avatar: EntityId) -> bool {
        self.sessions.absent.contains_key(&avatar)
    }

    /// The commit that consumed a join has spawned its avatar, or refused it.
    pub(super) fn settle_join(&mut self, name: &str, avatar: EntityId, refusal: Option<String>) {
        match self.table.find(avatar) {
            Some(slot) => self.table.record_mut(slot).player = Some(name.into()),
            None => self.forget_player(
                name,
                refusal.as_deref().unwrap_or("the game made no avatar"),
            ),
        }
    }

    /// The player has no avatar any more, and their next login is a first join.
    pub(super) fn forget_player(&mut self, name: &str, why: &str) {
        self.end_session_of(name, RefusalKind::Game, why);
        if let Some(player) = self.sessions.players.remove(name) {
            self.sessions.absent.remove(&player.avatar);
        }
    }

    /// Takes a session's next command. One that it already has is let go.
    pub fn command(&mut self, id: SessionId, number: u64, body: Bytes) -> Result<(), Refusal> {
        let Some(session) = self.sessions.open.get_mut(&id) else {
            return Ok(());
        };
        if number <= session.last_command {
            return Ok(());
        }
        if number != session.last_command + 1 || session.open_commands >= MAX_OPEN_COMMANDS {
            let detail = "a command is out of order, or too many wait for an answer";
            return Err(Refusal::new(RefusalKind::Malformed, detail));
        }
        session.last_command = number;
        session.open_commands += 1;
        match self
            .table
            .find(session.avatar)
            .filter(|slot| self.has_room(*slot, 2))
        {
            Some(slot) => self.enqueue(
                slot,
                Mail::Command {
                    session: id,
                    number,
                    body,
                },
            ),
            None => self.answer(
                id,
                number,
                Err("the avatar cannot take commands now".into()),
            ),
        }
        Ok(())
    }

    pub(super) fn answer(&mut self, id: SessionId, command: u64, outcome: Result<Bytes, String>) {
        if let Some(session) = self.sessions.open.get_mut(&id) {
            session.open_commands -= 1;
            self.notify(id, Notice::Answer { command, outcome });
        }
    }

    fn notify(&mut self, id: SessionId, notice: Notice) {
        let Some(session) = self.sessions.open.get_mut(&id) else {
            return;
        };
        session.outbox.push_back(notice);
        if session.outbox.len() > MAX_OUTBOX {
            let detail = "the client is too far behind in reading answers and events";
            self.end_session(id, Refusal::new(RefusalKind::SessionEnded, detail));
        }
    }

    pub fn notices_read(&mut self, id: SessionId, read: u64) {
        let Some(session) = self.sessions.open.get_mut(&id) else {
            return;
        };
        while session.notices_read < read && session.outbox.pop_front().is_some() {
            session.notices_read += 1;
        }
    }

    /// Takes an input if it is new. Returns false if the session must wait before it sends more.
    pub fn input(&mut self, id: SessionId, number: u64, body: &[u8]) -> bool {
        let Some(session) = self.sessions.open.get(&id) else {
            return false;
        };
        if number <= session.inputs.received {
            return true;
        }
        let burst = INPUT_BURST_SECONDS * u64::from(self.rules.tick_hz);
        let paid_to = session
            .inputs_paid_to
            .max(Tick(self.tick.0.saturating_sub(burst)));
        // One tick ahead is allowed, since a client's ticks are not in phase with the world's.
        let earned = paid_to <= self.tick && session.waiting_inputs < MAX_WAITING_INPUTS;
        let slot = self
            .table
            .find(session.avatar)
            .filter(|slot| self.has_room(*slot, 2));
        let (true, Some(slot), Some(_)) = (earned, slot, &session.player) else {
            return false;
        };
        self.enqueue(
            slot,
            Mail::Input {
                session: id,
                number,
                body: Bytes::copy_from_slice(body),
            },
        );
        if let Some(session) = self.sessions.open.get_mut(&id) {
            session.inputs.received = number;
            session.waiting_inputs += 1;
            session.inputs_paid_to = paid_to + 1;
        }
        true
    }

    pub(super) fn input_applied(&mut self, id: SessionId, number: u64) {
        if let Some(session) = self.sessions.open.get_mut(&id) {
            session.inputs.applied = number;
            session.waiting_inputs -= 1;
        }
    }
}

fn full(what: &str) -> Refusal {
    Refusal::new(
        RefusalKind::Full,
        format!("the world has no room for more {what} now"),
    )
}
