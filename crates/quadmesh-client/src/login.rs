//! Who the client logs in as, and how far its session has come.

use bytes::Bytes;

use super::State;
use crate::model::{Rules, SessionId};
use crate::wire::client::Welcome;
use crate::wire::{Attempt, Disconnect, Hello, Role};

#[derive(Debug)]
pub(super) struct Login {
    /// Its credential is replaced by the ticket, once there is one.
    hello: Hello,
    /// The attempt that the last hello was sent as.
    attempt: Attempt,
    state: State,
    rules: Option<Rules>,
    session: SessionId,
    term: u64,
    /// Whether a snapshot has shown, since the last welcome, what avatar the player has, if any.
    knows_avatar: bool,
}

impl Login {
    pub fn new(hello: Hello, client: u64) -> Self {
        Self {
            hello,
            attempt: Attempt { number: 0, client },
            state: State::Connecting,
            rules: None,
            session: SessionId::default(),
            term: 0,
            knows_avatar: false,
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// The world's rules, once it has joined.
    pub fn rules(&self) -> Option<&Rules> {
        self.rules.as_ref()
    }

    pub fn session(&self) -> SessionId {
        self.session
    }

    pub fn term(&self) -> u64 {
        self.term
    }

    /// Whether it has been welcomed on the present link.
    pub fn is_linked(&self) -> bool {
        matches!(
            self.state,
            State::Joined | State::Embarked | State::Spectating
        )
    }

    /// After each welcome, a player's commands and inputs wait until a snapshot shows its avatar,
    /// or that the game has given it none. That snapshot also tells which inputs the world has.
    pub fn may_send(&self) -> bool {
        self.knows_avatar || self.hello.role == Role::Admin
    }

    /// The first message of a new link.
    pub fn next_hello(&mut self) -> Vec<u8> {
        self.attempt.number += 1;
        self.hello.encode_attempt(self.attempt)
    }

    /// A second welcome on a link leaves the state as it is.
    pub fn join(&mut self, welcome: &Welcome) {
        if !self.is_linked() {
            self.state = State::Joined;
        }
        (self.rules, self.knows_avatar) = (Some(welcome.rules), false);
        (self.session, self.term) = (welcome.session, welcome.term);
        self.set_ticket(welcome.ticket.clone());
    }

    pub fn set_ticket(&mut self, ticket: Bytes) {
        self.hello.credential = ticket;
    }

    /// Returns false if it was playing already.
    pub fn embark(&mut self) -> bool {
        self.knows_avatar = true;
        std::mem::replace(&mut self.state, State::Embarked) != State::Embarked
    }

    /// Returns false if it was spectating already.
    pub fn spectate(&mut self) -> bool {
        self.knows_avatar = true;
        std::mem::replace(&mut self.state, State::Spectating) != State::Spectating
    }

    /// The link is gone. Returns whether that ends the session.
    pub fn disconnect(&mut self, why: &Disconnect) -> bool {
        // An admin has no ticket, and a new session could run its commands again.
        let is_over = why.is_final() || (self.is_linked() && self.hello.role == Role::Admin);
        self.state = match self.state {
            _ if is_over => State::Closed(why.clone()),
            State::Connecting => State::Connecting,
            _ => State::Away,
        };
        is_over
    }
}
