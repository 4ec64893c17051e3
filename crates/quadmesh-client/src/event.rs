//! What a connection tells the game.

use bytes::Bytes;

use crate::model::{EntityId, Position};
use crate::wire::Disconnect;

/// Something that happened to the session or the view.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// The daemon has taken the login, or resumed the session.
    Joined,
    /// The avatar is in the world and in view. Inputs can be sent. It comes again for each new
    /// avatar that the game gives the player.
    Embarked(EntityId),
    /// The game has left the player with no avatar. Commands can still be sent.
    Spectating,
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
    Despawned {
        /// The entity.
        entity: EntityId,
        /// Where it was last seen.
        position: Position,
    },
    /// An entity in view was teleported. Draw no way from where it was.
    Teleported(EntityId),
    /// Another node simulates an entity in view. Nothing else about it changes.
    OwnerChanged(EntityId),
    /// All that was in the first focus on this link has arrived.
    ViewComplete,
    /// What a node has sent with `notify` or its like. Each comes once, and in order.
    #[non_exhaustive]
    Notice {
        /// The entity whose viewers it is for, or `None` if it is for this player or a group.
        about: Option<EntityId>,
        /// What it says.
        body: Bytes,
    },
    /// A command has been answered, and the world has saved that: no crash can undo the command
    /// or change its answer now.
    Durable(CommandId),
    /// The answer to a command or a proposal. It is final unless `store.confirm` is off. Then a
    /// crash of the daemon can make it run again, and a second answer comes if the outcome differs.
    #[non_exhaustive]
    Answer {
        /// What the call that sent it returned.
        command: CommandId,
        /// The game's reply, or why the game or the daemon rejected the command.
        outcome: Result<Bytes, String>,
    },
    /// The game read a command or a proposal, and neither accepted nor rejected it. Whatever it
    /// changed meanwhile has taken effect. This comes in place of [`Self::Answer`].
    Unanswered(CommandId),
    /// The game read too few events, so all but `Notice`, `Answer`, `Unanswered` and `Durable` were
    /// dropped for a while. Read the state and the view afresh.
    Overflowed,
    /// An entity in view has another version of its class, in which a field that this build
    /// declares is renamed, retyped, hidden or absent. That field reads as `None` in all such
    /// entities. It comes once for each version, and `reason` says which side needs an update.
    #[non_exhaustive]
    Outdated {
        /// The first such entity.
        entity: EntityId,
        /// Names the class, the field and the version.
        reason: String,
    },
}

/// Names a command of this session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommandId(pub(super) u64);

/// Events that wait for the game; past it, all but notices and answers are dropped.
const MAX_EVENTS: usize = 1 << 16;

#[derive(Debug, Default)]
pub(super) struct Events {
    queue: std::collections::VecDeque<Event>,
    overflowed: bool,
}

impl Events {
    /// Whether notices must wait in the world's outbox for now.
    pub fn is_full(&self) -> bool {
        self.queue.len() >= MAX_EVENTS
    }

    /// What is reliable is always kept: it stops coming while the queue is full.
    pub fn push(&mut self, event: Event) {
        if self.queue.len() < MAX_EVENTS
            || matches!(
                event,
                Event::Answer { .. }
                    | Event::Unanswered(_)
                    | Event::Notice { .. }
                    | Event::Durable(_)
            )
        {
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
