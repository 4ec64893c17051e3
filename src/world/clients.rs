//! What reaches the world from outside the nodes: from clients, through their gateways, and from
//! operators.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::{Announcement, Claim, Item, KicksFull, Login, PostError, Posted, Slot, World};
use crate::model::{Mail, Presence, SessionId, Target};
use crate::wire::Refusal;
use crate::wire::client::Request;

impl World {
    /// `valid` is the token's life in Unix seconds, and `player` whom it is for.
    pub fn claim_token(
        &mut self,
        token: (u128, &Range<u64>),
        player: &str,
        client: u64,
    ) -> Result<Claim, Refusal> {
        let (clocks, saves) = (self.clocks, self.persistence.saves());
        self.players
            .claim_token(token, (player, client), clocks, saves)
    }

    /// Opens or resumes a session, and wakes its avatar. [Fetch](Self::fetch) the player first, as
    /// for a letter and an erasure.
    pub fn login(&mut self, login: Login<'_>) -> Result<SessionId, Refusal> {
        if let Login::Player { name, .. } = login {
            self.quarantine.admit(name)?;
        }
        let mut mailer = self.mailboxes.with(&mut self.entities);
        let id = (self.players).login(&mut mailer, &mut self.persistence, self.clocks, &login)?;
        if let Login::Player { data, .. } = login
            && let Some(avatar) = self.players.arrive(id)
        {
            self.wake(avatar);
            let mut mailer = self.mailer();
            mailer.tell_presence(avatar, Presence::Embarked, data);
        }
        Ok(id)
    }

    /// A session has lost its link. Its avatar is parked after `grace` ticks.
    pub fn go_away(&mut self, id: SessionId, grace: u64) {
        let (players, mut mailer) = self.players_and_mailer();
        players.depart(&mut mailer, id, grace, Presence::Away);
    }

    /// Ends a session for good. Its avatar is parked after `grace` ticks.
    pub fn log_out(&mut self, id: SessionId, grace: u64) {
        let (players, mut mailer) = self.players_and_mailer();
        players.depart(&mut mailer, id, grace, Presence::Left);
        players.close_session(&mut mailer, id);
    }

    /// Takes a session's next command, unless it already has that one. `is_in_view` tells whether
    /// the client sees the entity that a proposal is about.
    pub fn command(
        &mut self,
        command: (SessionId, u64),
        request: Request,
        is_in_view: bool,
    ) -> Result<(), Refusal> {
        let (players, mut mailer) = self.players_and_mailer();
        players.command(&mut mailer, command, request, is_in_view)
    }

    /// Takes an input if it is new. Returns false if the session must wait before it sends more.
    pub fn input(&mut self, id: SessionId, number: u64, body: &[u8]) -> bool {
        let (players, mut mailer) = self.players_and_mailer();
        players.input(&mut mailer, id, number, body)
    }

    /// Tells the sessions whose clients had the event's entity in view.
    pub fn notify_witnesses(&mut self, event: Announcement, witnesses: Vec<SessionId>) {
        let (players, mut mailer) = self.players_and_mailer();
        players.notify_witnesses(&mut mailer, event, witnesses);
    }

    /// Sends a letter, unless one came under that idempotency key before.
    pub fn post_letter(&mut self, key: &str, to: Target, body: Bytes) -> Result<Posted, PostError> {
        let (slot, clocks) = (self.find(&to), self.clocks);
        self.mailer().post_letter(key, (to, slot), body, clocks)
    }

    /// Ends the player's session, and voids their tokens and tickets up to this second. Returns
    /// whether they had a session. After an error nothing has changed.
    pub fn kick(&mut self, name: &str, reason: &str) -> Result<bool, KicksFull> {
        let clocks = self.clocks;
        let (players, mut mailer) = self.players_and_mailer();
        players.kick(&mut mailer, name, reason, clocks)
    }

    /// Kicks a player, forgets their groups, and has their avatar evicted with all that it carries.
    /// Returns whether the world knew of them.
    pub fn erase(&mut self, name: &str) -> Result<bool, KicksFull> {
        let is_theirs = |item: &Item| item.player.as_deref() == Some(name);
        let is_known = self.players.has(name)
            || !self.players.groups.of(name).is_empty()
            || self.quarantine.items().values().any(is_theirs);
        // One who is unknown by now may still be in the history.
        self.kick(name, "your player was erased")?;
        (self.players).note_erasure(name, (self.clocks.uptime, self.entities.tick()));
        // An avatar leaves the quarantine when it is evicted. A message may carry gold, and stays.
        let is_private = |mail: &Mail| !mail.is_message();
        (self.quarantine).take_where(|item| is_theirs(item) && item.mail().is_some_and(is_private));
        self.quarantine.forget_player(name, |_| true);
        self.events.forget_details_of(name);
        let avatar = self.players.erase(name);
        if let Some(slot) = avatar.and_then(|avatar| self.table().find(avatar)) {
            self.set_player(slot, None);
        }
        self.sleep.archive.purge();
        Ok(is_known)
    }

    /// Makes `to` the player's avatar. Mail that waits for the one before stays with it.
    pub(super) fn bind_player(&mut self, name: Arc<str>, to: Option<Slot>) {
        let from = self.find(&Target::Player(name.clone()));
        let is_joining = from.is_none() && !self.players.is_spectator(&name);
        let is_erased = |slot| self.players.erased().contains(&self.entities.id(slot));
        if is_joining || from == to || to.is_some_and(is_erased) {
            to.into_iter().for_each(|slot| self.tell_bound(slot));
            return;
        }
        if let Some(other) = to.and_then(|slot| self.table().record(slot).player.clone()) {
            self.bind_player(other, None);
        }
        if let Some(slot) = from {
            (self.quarantine).forget_player(&name, |item| item.mail().is_none());
            self.wake(self.entities.id(slot));
            self.set_player(slot, None);
        }
        if let Some(slot) = to {
            self.set_player(slot, Some(name.clone()));
        }
        let avatar = to.map(|slot| self.entities.id(slot));
        self.players.rebind(name, avatar, self.entities.tick());
    }

    fn set_player(&mut self, slot: Slot, player: Option<Arc<str>>) {
        self.entities.change_player(slot, player);
        self.tell_bound(slot);
    }

    pub(super) fn tell_bound(&mut self, slot: Slot) {
        let player = self.table().record(slot).player.clone();
        self.mailer().enqueue_state(slot, Mail::Bound(player));
    }
}
