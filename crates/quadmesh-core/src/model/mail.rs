//! What can wait in a mailbox.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{ClassId, EntityId, Point, SessionId, Target, Tick};

/// The store holds it as it is, so variants are only ever appended.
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
        to: Target,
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
        /// The time that its client was showing, in ticks.
        shown: f64,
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
        to: Target,
        body: Bytes,
    },
    /// For an avatar: what became of its player, with the token's data if they embarked.
    Presence(Presence, Bytes),
    /// For the entity that it would change, or else for the proposer's avatar.
    Proposal(Box<Proposal>),
    /// For the entity that asked for a keyed spawn.
    Keyed {
        key: Arc<str>,
        keyed: EntityId,
        is_new: bool,
    },
    /// Whose avatar this entity is from now on.
    Bound(Option<Arc<str>>),
    /// For the world: a command from a player who has no avatar.
    Spectator(Box<(Arc<str>, SessionId, u64, Bytes)>),
    /// From outside the world.
    Letter { to: Target, body: Bytes },
    /// For the world.
    Returned(Box<Returned>),
    /// For an entity that has woken: how many ticks it was not stepped for.
    Woke(u64),
}

/// Something that a commit asked for, and that could not be done or delivered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Returned {
    /// The outcome of a keyed spawn, whose asker is gone or has far too much unread mail.
    #[non_exhaustive]
    Keyed {
        /// Who asked for the spawn.
        asker: EntityId,
        /// The key.
        key: Arc<str>,
        /// The entity that has the key.
        keyed: EntityId,
        /// Whether that is the one that was asked for, and not an earlier one.
        is_new: bool,
    },
    /// A notice for one player that no client acknowledged: the player had no session, or it
    /// ended first.
    #[non_exhaustive]
    Notice {
        /// The avatar that it was sent to.
        avatar: EntityId,
        /// What it said.
        body: Bytes,
    },
    /// A player was not added to a group, because they or the world have too many memberships.
    #[non_exhaustive]
    Membership {
        /// The group.
        group: Arc<str>,
        /// The player.
        player: Arc<str>,
    },
    /// A kick ended the player's session but left their tokens valid, because the world remembers
    /// too many kicks.
    #[non_exhaustive]
    Kick {
        /// The player.
        player: Arc<str>,
    },
}

/// For the daemon, since no other crate can write a `#[non_exhaustive]` variant out.
#[doc(hidden)]
impl Returned {
    pub fn keyed(asker: EntityId, key: Arc<str>, keyed: EntityId, is_new: bool) -> Self {
        Self::Keyed {
            asker,
            key,
            keyed,
            is_new,
        }
    }

    pub fn notice(avatar: EntityId, body: Bytes) -> Self {
        Self::Notice { avatar, body }
    }

    pub fn membership(group: Arc<str>, player: Arc<str>) -> Self {
        Self::Membership { group, player }
    }

    pub fn kick(player: Arc<str>) -> Self {
        Self::Kick { player }
    }
}

/// A step in a player's session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Presence {
    /// They have logged in, or resumed, and are playing.
    Embarked,
    /// Their link is lost. They may resume; if not, the avatar is parked after the grace period.
    Away,
    /// Their session has ended. The avatar is parked after the grace period.
    Left,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub session: SessionId,
    pub number: u64,
    pub avatar: EntityId,
    pub entity: EntityId,
    pub is_new: bool,
    pub class: ClassId,
    pub point: Option<Point>,
    /// A mask of fields and their values, as `wire` writes them.
    pub fields: Bytes,
}

impl Mail {
    /// All that [`Self::kind`] can give.
    pub const KINDS: [&'static str; 14] = [
        "message",
        "bounce",
        "command",
        "input",
        "world_created",
        "join",
        "dead_letter",
        "presence",
        "proposal",
        "keyed",
        "bound",
        "letter",
        "returned",
        "woke",
    ];

    /// Whether an entity sent it.
    pub fn is_message(&self) -> bool {
        matches!(self, Self::Message { .. } | Self::Bounce { .. })
    }

    pub fn is_input(&self) -> bool {
        matches!(self, Self::Input { .. })
    }

    /// The session and the command that wait for an answer to it.
    pub fn command(&self) -> Option<(SessionId, u64)> {
        match self {
            Self::Command {
                session, number, ..
            } => Some((*session, *number)),
            Self::Proposal(proposal) => Some((proposal.session, proposal.number)),
            Self::Spectator(command) => Some((command.1, command.2)),
            _ => None,
        }
    }

    /// What operators call it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Message { .. } => "message",
            Self::Bounce { .. } => "bounce",
            Self::Command { .. } | Self::Spectator(_) => "command",
            Self::Input { .. } => "input",
            Self::Created => "world_created",
            Self::Join { .. } => "join",
            Self::DeadLetter { .. } => "dead_letter",
            Self::Presence(..) => "presence",
            Self::Proposal(_) => "proposal",
            Self::Keyed { .. } => "keyed",
            Self::Bound(_) => "bound",
            Self::Letter { .. } => "letter",
            Self::Returned(_) => "returned",
            Self::Woke(_) => "woke",
        }
    }

    /// The entity that sent it, if it names one.
    pub fn sender(&self) -> Option<EntityId> {
        match self {
            Self::Message { from, .. } | Self::DeadLetter { from, .. } => Some(*from),
            Self::Proposal(proposal) => Some(proposal.avatar),
            _ => None,
        }
        .filter(|sender| *sender != EntityId::NONE)
    }

    /// The bytes in it that the game chose, or a client.
    pub fn body(&self) -> Option<&Bytes> {
        match self {
            Self::Message { body, .. }
            | Self::Bounce { body, .. }
            | Self::Command { body, .. }
            | Self::Input { body, .. }
            | Self::Join { data: body, .. }
            | Self::DeadLetter { body, .. }
            | Self::Presence(_, body)
            | Self::Letter { body, .. } => Some(body),
            Self::Proposal(proposal) => Some(&proposal.fields),
            Self::Spectator(command) => Some(&command.3),
            Self::Created
            | Self::Keyed { .. }
            | Self::Bound(_)
            | Self::Returned(_)
            | Self::Woke(_) => None,
        }
    }

    pub fn deadline(&self) -> Option<Tick> {
        match self {
            Self::Message { deadline, .. } => *deadline,
            _ => None,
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
    /// It made the game fail and was quarantined, and an operator has deleted it.
    Quarantined,
}
