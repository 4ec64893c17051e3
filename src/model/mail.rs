//! What can wait in a mailbox.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{EntityId, SessionId, Tick};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Mail {
    Message {
        from: EntityId,
        body: Bytes,
        /// The last tick at which it may be read.
        deadline: Option<Tick>,
    },
    /// A message that this entity sent, and that could not be delivered to `to`.
    Bounce {
        to: EntityId,
        body: Bytes,
        reason: BounceReason,
    },
    Command {
        session: SessionId,
        number: u64,
        body: Bytes,
    },
    Input {
        session: SessionId,
        number: u64,
        body: Bytes,
    },
    /// For the world: it is new.
    Created,
    /// For the world: a player with no avatar has logged in.
    Join {
        player: String,
        avatar: EntityId,
        data: Bytes,
    },
    /// For the world: a message whose target and sender are both gone.
    DeadLetter {
        from: EntityId,
        to: EntityId,
        body: Bytes,
    },
}

impl Mail {
    /// Whether an entity sent it.
    pub fn is_message(&self) -> bool {
        matches!(self, Self::Message { .. } | Self::Bounce { .. })
    }

    pub fn deadline(&self) -> Option<Tick> {
        match self {
            Self::Message { deadline, .. } => *deadline,
            _ => None,
        }
    }

    /// About what it takes on the wire.
    pub fn size(&self) -> usize {
        const ENVELOPE: usize = 32;
        ENVELOPE
            + match self {
                Self::Message { body, .. }
                | Self::Bounce { body, .. }
                | Self::Command { body, .. }
                | Self::Input { body, .. }
                | Self::DeadLetter { body, .. } => body.len(),
                Self::Join { player, data, .. } => player.len() + data.len(),
                Self::Created => 0,
            }
    }
}

/// Why a message came back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum BounceReason {
    /// Its target does not exist, or was despawned before it read the message.
    Missing,
    /// Its target's mailbox is full.
    Full,
    /// Its deadline passed before it was read.
    Expired,
}
