//! What a connection tells the game.

use bytes::Bytes;

use crate::model::{EntityId, Position};
use crate::transport::Disconnect;

/// Something that happened to the session or the view.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// The daemon has taken the login, or resumed the session.
    Joined,
    /// The avatar is in the world and in view. Inputs can be sent.
    Embarked(EntityId),
    /// There is no link. The client tries again by itself, unless the reason is final.
    Disconnected(Disconnect),
    /// An entity has come into view.
    Entered(EntityId),
    /// An entity has gone out of view.
    #[non_exhaustive]
    Left {
        /// The entity.
        entity: EntityId,
        /// Where it was last seen.
        position: Position,
    },
    /// An entity in view was despawned.
    #[non_exhaustive]
    Destroyed {
        /// The entity.
        entity: EntityId,
        /// Where it was last seen.
        position: Position,
    },
    /// Another node simulates an entity in view. Nothing else about it changes.
    OwnerChanged(EntityId),
    /// The answer to a command.
    #[non_exhaustive]
    Answer {
        /// What `send_command` returned.
        command: CommandId,
        /// The game's reply, or its reason for rejecting the command.
        outcome: Result<Bytes, String>,
    },
    /// The game read too few events, and some about the view were dropped. Read the view afresh.
    Overflowed,
}

/// Names a command of this session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommandId(pub(super) u64);

/// Events that wait for the game; past it, those about the view are dropped.
const MAX_EVENTS: usize = 1 << 16;

#[derive(Debug, Default)]
pub(super) struct Events {
    queue: std::collections::VecDeque<Event>,
    overflowed: bool,
}

impl Events {
    /// Answers are always kept: there are no more of them than the game sent commands.
    pub fn push(&mut self, event: Event) {
        if self.queue.len() < MAX_EVENTS || matches!(event, Event::Answer { .. }) {
            self.queue.push_back(event);
        } else if !std::mem::replace(&mut self.overflowed, true) {
            self.queue.push_back(Event::Overflowed);
        }
    }

    pub fn pop(&mut self) -> Option<Event> {
        let event = self.queue.pop_front()?;
        self.overflowed &= event != Event::Overflowed;
        Some(event)
    }
}
