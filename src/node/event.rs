//! What a step tells the game.

use bytes::Bytes;

use crate::model::{
    BounceReason, ClassId, EntityId, HandoffReason, Position, Presence, SessionId, TransferRefusal,
    Value,
};

/// Something for the game to act on.
///
/// Mail (all but the first five) is consumed by the commit of the step that read it, so its
/// effects happen exactly once, whatever becomes of this node.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// The node has a new link, and owns nothing. Drop whatever is kept about earlier entities.
    Reset,
    /// [`Step::region`](super::Step::region) has changed.
    RegionChanged,
    /// This node now owns an entity that it did not spawn.
    #[non_exhaustive]
    Gained {
        /// The entity.
        entity: EntityId,
        /// Why it came.
        reason: HandoffReason,
    },
    /// The last commit released an entity. While it is near, it is a ghost.
    #[non_exhaustive]
    Lost {
        /// The entity.
        entity: EntityId,
        /// Whether it went to be parked, and not to another node.
        parked: bool,
    },
    /// A transfer that this node asked for was granted or refused.
    #[non_exhaustive]
    Transfer {
        /// What the asking call returned.
        transfer: TransferId,
        /// If it was granted, the entities are with their new node as of this step.
        outcome: Result<(), TransferRefusal>,
    },
    /// The world is new. One node sees this, once: seed the world now.
    WorldCreated,
    /// A player with no avatar has logged in.
    Join(Join),
    /// An entity's message to one that this node owns.
    #[non_exhaustive]
    Message {
        /// Who it is for.
        entity: EntityId,
        /// Who sent it.
        from: EntityId,
        /// What it says.
        body: Bytes,
    },
    /// A message has come back to its sender.
    #[non_exhaustive]
    Bounce {
        /// Who sent it.
        entity: EntityId,
        /// Who it was for.
        to: EntityId,
        /// What it said.
        body: Bytes,
        /// Why it came back.
        reason: BounceReason,
    },
    /// A message whose target and sender are both gone.
    #[non_exhaustive]
    DeadLetter {
        /// Who sent it.
        from: EntityId,
        /// Who it was for.
        to: EntityId,
        /// What it said.
        body: Bytes,
    },
    /// A command from a player or an admin.
    Command(Command),
    /// A client's proposal about an entity that this node owns, or of a new one.
    Proposal(Proposal),
    /// A step in the session of an avatar's player, after their first join. To keep the avatar in
    /// the world when they go, [`Step::hold`](super::Step::hold) it.
    #[non_exhaustive]
    Presence {
        /// The player's avatar.
        avatar: EntityId,
        /// What became of the player.
        presence: Presence,
        /// When they embark: what the login service put into the token.
        data: Bytes,
    },
    /// A player's input. Run the predicted step once for each.
    #[non_exhaustive]
    Input {
        /// The player's avatar.
        avatar: EntityId,
        /// What the client sent. Do not trust it.
        body: Bytes,
    },
}

/// A first join. [`Step::admit`](super::Step::admit) it or [`Step::refuse`](super::Step::refuse)
/// it in this step; one that gets neither is refused.
#[derive(Debug)]
#[non_exhaustive]
pub struct Join {
    /// The player's permanent name.
    pub player: String,
    /// What the login service put into the token.
    pub data: Bytes,
    pub(super) avatar: EntityId,
}

/// A command. [`Step::accept`](super::Step::accept) it or [`Step::reject`](super::Step::reject)
/// it in this step; one that gets neither is rejected.
#[derive(Debug)]
#[non_exhaustive]
pub struct Command {
    /// The sender's avatar, or `None` if it came with the admin token.
    pub avatar: Option<EntityId>,
    /// What the client sent. Do not trust it.
    pub body: Bytes,
    pub(super) key: (SessionId, u64),
}

/// A change that a client already shows. Look at it with [`Step::proposed`](super::Step::proposed),
/// then [`Step::approve`](super::Step::approve) it or [`Step::decline`](super::Step::decline) it
/// in this step; one that gets neither is declined.
#[derive(Debug)]
pub struct Proposal {
    pub(super) avatar: EntityId,
    pub(super) entity: EntityId,
    pub(super) is_new: bool,
    pub(super) position: Option<Position>,
    pub(super) class: ClassId,
    pub(super) fields: Vec<(usize, Value)>,
    pub(super) key: (SessionId, u64),
}

impl Proposal {
    /// The proposer's avatar, which may be on another node.
    pub fn avatar(&self) -> EntityId {
        self.avatar
    }

    /// The entity to change, or the ID that the new one would have.
    pub fn entity(&self) -> EntityId {
        self.entity
    }

    /// Whether it would make an entity.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// Where it would put the entity, if it would move it.
    pub fn position(&self) -> Option<Position> {
        self.position
    }
}

/// Names a transfer that this node asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TransferId(pub(super) u64);
