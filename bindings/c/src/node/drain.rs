//! What a node does between steps: draining, and asking what became of its commits.

use std::mem::MaybeUninit;

use quadmesh::Node;
use quadmesh::node::{CommitId, Drain, Durability};

use super::{QmCommitId, QmNode, with_state};
use crate::foreign::{Extensible, write_extensible, write_out};
use crate::status::{Outcome, QmStatus};

/// How far a node's drain has come.
#[repr(u32)]
pub enum QmDrainState {
    /// Nobody has asked for one.
    None = 0,
    /// Its entities are on their way to other nodes.
    Underway,
    /// It owns nothing, and can stop.
    Done,
    /// No other node can take its entities. If it stops, they wait in the daemon.
    Stuck,
}

/// What became of a commit.
#[repr(u32)]
pub enum QmDurability {
    /// It is too many links ago, or the world has been replaced since.
    Unknown = 0,
    /// A crash of the daemon could still undo it.
    Pending,
    /// It is saved, so no crash can undo it.
    Durable,
    /// It never took effect, or a crash undid it.
    Lost,
}

/// How a node stands in the mesh.
#[repr(C)]
pub struct QmStanding {
    size: usize,
    drain: QmDrainState,
    /// Whether it has a link to the daemon.
    is_connected: bool,
    /// Whether it had a cell or an entity at its last step.
    is_in_use: bool,
}

// SAFETY: it is laid out so, and holds only numbers. A drain of 0 is valid.
unsafe impl Extensible for QmStanding {}

fn with_node(node: Option<&QmNode>, body: impl FnOnce(&mut Node) -> Outcome) -> QmStatus {
    with_state(node, |state| body(state.node()?))
}

/// Between steps: how the node stands.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qm_node_standing(
    node: Option<&QmNode>,
    standing: *mut QmStanding,
) -> QmStatus {
    with_node(node, |node| {
        let found = QmStanding {
            size: 0,
            drain: match node.drain_state() {
                None => QmDrainState::None,
                Some(Drain::Done) => QmDrainState::Done,
                Some(Drain::Stuck) => QmDrainState::Stuck,
                Some(_) => QmDrainState::Underway,
            },
            is_connected: node.is_connected(),
            is_in_use: node.is_in_use(),
        };
        // SAFETY: the caller vouches for the struct.
        unsafe { write_extensible(standing, "standing", || Ok(found)) }
    })
}

/// Between steps: `QM_STATUS_WRONG_STATE`, with the reason as its message, if the node has lost
/// its link or could not get one. It goes on trying by itself.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_check_link(node: Option<&QmNode>) -> QmStatus {
    with_node(node, |node| match node.last_disconnect() {
        Some(why) => Err(QmStatus::WrongState.because(why)),
        None => Ok(()),
    })
}

/// Between steps: whether a commit is saved. Wait for that before acting outside the world on it.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_durability(
    node: Option<&QmNode>,
    commit: QmCommitId,
    durability: Option<&mut MaybeUninit<QmDurability>>,
) -> QmStatus {
    with_node(node, |node| {
        let found = match node.durability(CommitId::from_numbers([commit.link, commit.tick])) {
            Durability::Pending => QmDurability::Pending,
            Durability::Durable => QmDurability::Durable,
            Durability::Lost => QmDurability::Lost,
            _ => QmDurability::Unknown,
        };
        write_out(durability, found)
    })
}

/// Between steps: asks for all that it owns to be moved away. Go on stepping while that is
/// underway.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_drain(node: Option<&QmNode>) -> QmStatus {
    with_node(node, |node| {
        node.drain();
        Ok(())
    })
}

/// Between steps: asks for a drain as soon as the other nodes can carry the load.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_retire(node: Option<&QmNode>) -> QmStatus {
    with_node(node, |node| {
        node.retire();
        Ok(())
    })
}

/// Between steps: whether to take the entities that it is offered. At first it does.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_accept_offers(node: Option<&QmNode>, accepts: bool) -> QmStatus {
    with_node(node, |node| {
        node.accept_offers(accepts);
        Ok(())
    })
}
