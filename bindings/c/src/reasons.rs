//! The values of an event's `reason`. In each, 0 is one that this library has no name for.

use quadmesh::node::{BounceReason, HandoffReason, Presence, TransferRefusal};
use quadmesh::{Disconnect, RefusalKind};

/// The variant of `$ours` that has the same name.
macro_rules! twin {
    ($value:expr, $theirs:ident => $ours:ident: $($variant:ident),*) => {
        match $value {
            $($theirs::$variant => $ours::$variant,)*
            _ => $ours::Other,
        }
    };
}

/// Why a node gained an entity.
#[repr(u32)]
pub enum QmHandoff {
    Other = 0,
    Crossing,
    Rebalance,
    Drain,
    Recovery,
    Request,
    Wake,
    Forced,
    Spawn,
}

/// Why a message came back.
#[repr(u32)]
pub enum QmBounce {
    Other = 0,
    Missing,
    Full,
    Expired,
}

/// What became of a player.
#[repr(u32)]
pub enum QmPresence {
    Other = 0,
    Embarked,
    Away,
    Left,
}

/// Why a transfer was refused.
#[repr(u32)]
pub enum QmTransfer {
    Other = 0,
    Busy,
    Missing,
    Unwilling,
    TimedOut,
    Unattachable,
}

/// Why a client has no link. From `PROTOCOL` on, the daemon turned it away or closed the link.
#[repr(u32)]
pub enum QmDisconnect {
    Other = 0,
    Unreachable,
    Unresolved,
    WrongIdentity,
    Lost,
    Protocol,
    Credential,
    GameVersion,
    Full,
    Malformed,
    Overdue,
    Game,
    Replaced,
    Kicked,
    SessionEnded,
    Stopping,
    Left,
    Flooding,
    Baseline,
}

pub fn handoff(reason: HandoffReason) -> u32 {
    twin!(reason, HandoffReason => QmHandoff:
        Crossing, Rebalance, Drain, Recovery, Request, Wake, Forced, Spawn) as u32
}

pub fn bounce(reason: BounceReason) -> u32 {
    twin!(reason, BounceReason => QmBounce: Missing, Full, Expired) as u32
}

pub fn presence(presence: Presence) -> u32 {
    twin!(presence, Presence => QmPresence: Embarked, Away, Left) as u32
}

pub fn transfer(refusal: TransferRefusal) -> u32 {
    twin!(refusal, TransferRefusal => QmTransfer:
        Busy, Missing, Unwilling, TimedOut, Unattachable) as u32
}

pub fn disconnect(disconnect: &Disconnect) -> u32 {
    let reason = match disconnect {
        Disconnect::Unreachable(_) => QmDisconnect::Unreachable,
        Disconnect::Unresolved(_) => QmDisconnect::Unresolved,
        Disconnect::WrongIdentity => QmDisconnect::WrongIdentity,
        Disconnect::Lost(_) => QmDisconnect::Lost,
        Disconnect::Refused(refusal) => twin!(refusal.kind, RefusalKind => QmDisconnect:
            Protocol, Credential, GameVersion, Full, Malformed, Overdue, Game, Replaced, Kicked,
            SessionEnded, Stopping, Left, Flooding, Baseline),
        _ => QmDisconnect::Other,
    };
    reason as u32
}
