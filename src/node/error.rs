//! Why a call during a step changed nothing.

use crate::model::limits::{
    MAX_BODY_BYTES, MAX_HOLD_SECONDS, MAX_NAME_BYTES, MAX_REASON_BYTES, MAX_TIMER_BYTES,
};
use crate::model::{AttachError, EntityError, EntityId};

/// Why a call was refused. The step goes on, and is as it was before the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The entity is a ghost, is gone, or is not near.
    #[error("this node does not own entity {0}")]
    NotOwned(EntityId),
    /// The call is for a player's avatar, and the entity is none.
    #[error("entity {0} is no player's avatar")]
    NotAvatar(EntityId),
    /// A search reaches further than the ghosts do, so at a border it would miss entities.
    #[error(
        "a search must stay within the ghost radius of an entity that this node owns; search a \
         smaller circle, or raise world.ghost_radius or the ghost_radius of that entity's class"
    )]
    BeyondGhosts,
    /// A proposal was to be accepted for a field that its class does not have.
    #[error("the class has no field with one of the names that were to be accepted")]
    NoSuchField,
    /// A position or a field was refused, or the commit is full.
    #[error(transparent)]
    Entity(#[from] EntityError),
    /// An attachment was refused.
    #[error(transparent)]
    Attach(#[from] AttachError),
    /// The reason for a kick, or for rejecting a join, is too long.
    #[error("the reason for a kick or a rejected join must be at most {MAX_REASON_BYTES} bytes")]
    ReasonTooLong,
    /// The body of a message, a reply, or the reason for rejecting a command is too large.
    #[error("a body must be at most {MAX_BODY_BYTES} bytes")]
    BodyTooLarge,
    /// The body of a timer is too large.
    #[error("a timer's body must be at most {MAX_TIMER_BYTES} bytes")]
    TimerTooLarge,
    /// The join, command or proposal has been answered, or came from an earlier step.
    #[error("a join, a command or a proposal must be answered once, in the step that read it")]
    Stale,
    /// The hold is too long.
    #[error("a hold lasts at most {MAX_HOLD_SECONDS} seconds")]
    HoldTooLong,
    /// The node is draining, and may not keep entities.
    #[error("a draining node cannot hold entities")]
    Draining,
    /// A key, or the name of a group, space, timer or player, is empty, too long, or has a control
    /// character.
    #[error(
        "a name must have 1 to {MAX_NAME_BYTES} bytes, and no control characters unless it is a player's"
    )]
    Name,
    /// The world's own space was to be destroyed.
    #[error("the world's own space cannot be destroyed")]
    WorldSpace,
    /// There would be too many of these. Spawns, sleepers, spaces, transfers and mail have room again in a
    /// later step.
    #[error("there is no room for more {0}")]
    Limit(&'static str),
}
