//! A node's handle, and its steps from `qm_node_next_step` to the commit.

mod drain;
mod entities;
mod items;
mod options;
mod ownership;
mod players;
mod requests;
mod timers;

use std::mem::MaybeUninit;
use std::time::Duration;

use quadmesh::EntityId;
use quadmesh::node::{CommitId, Step};

use crate::foreign::{required, write_optional, write_out};
use crate::handle::{HandleKind, Inbox, NodeHandle, QmView};
use crate::status::{Outcome, QmStatus, guard};

/// A game server's place in the mesh.
pub struct QmNode(QmView);

/// Names one commit, to ask later whether it is saved.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct QmCommitId {
    link: u64,
    tick: u64,
}

impl From<CommitId> for QmCommitId {
    fn from(id: CommitId) -> Self {
        let [link, tick] = id.numbers();
        Self { link, tick }
    }
}

fn with_state(node: Option<&QmNode>, body: impl FnOnce(&mut NodeHandle) -> Outcome) -> QmStatus {
    guard(|| match &mut *required(node, "the node")?.0.lock()? {
        HandleKind::Node(state) => body(state),
        HandleKind::Client(_) => Err(QmStatus::Invalid.because("the handle is a client's")),
    })
}

pub fn with_step(node: Option<&QmNode>, body: impl FnOnce(&mut Step) -> Outcome) -> QmStatus {
    with_state(node, |state| body(state.step()?))
}

fn with_inbox(
    node: Option<&QmNode>,
    body: impl FnOnce(&mut Step, &mut Inbox) -> Outcome,
) -> QmStatus {
    with_state(node, |state| {
        let (step, inbox) = state.step_and_inbox()?;
        body(step, inbox)
    })
}

/// Leaves the mesh, which hands what it owns to other nodes as of its last commit. Drain it first
/// to make that seamless. An open step is aborted. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qm_node_free(node: *mut QmNode) -> QmStatus {
    guard(|| {
        // SAFETY: it is null or from `qm_node_connect`, and is dropped only if no call has it.
        unsafe {
            if let Some(view) = node.as_ref().map(|node| &node.0) {
                view.check_unused()?;
                drop(Box::from_raw(node));
            }
        }
        Ok(())
    })
}

/// Its view, which lasts as long as the node. Null gives null.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_view(node: Option<&QmNode>) -> Option<&QmView> {
    node.map(|node| &node.0)
}

/// Waits up to `milliseconds` for the next tick, and opens a step if it came. An engine that has
/// its own loop passes 0. Read the step's events, step its entities, and commit. Agones is told
/// that the node is healthy for as long as this is called.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_next_step(
    node: Option<&QmNode>,
    milliseconds: u32,
    is_open: Option<&mut MaybeUninit<bool>>,
) -> QmStatus {
    with_state(node, |state| {
        let is_open = required(is_open, "is_open")?.write(false);
        state.node()?;
        *is_open = state.open_step(Duration::from_millis(milliseconds.into()))?;
        Ok(())
    })
}

/// Says that the game now runs its code for an owned entity, or with 0 for none. That lasts until
/// the next such call, the next event or the step's end. If the game aborts the step, crashes or
/// hangs meanwhile, that entity is blamed, and after a second failure it is put in quarantine.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_work_on(node: Option<&QmNode>, id: u64) -> QmStatus {
    with_step(node, |step| {
        step.work_on(Some(EntityId(id)));
        Ok(())
    })
}

/// Whether an owned entity sits this step out, as the sleepers near it are still being read from
/// the store. It has no tick due, and gets no mail and no timer.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_is_waiting(
    node: Option<&QmNode>,
    id: u64,
    is_waiting: Option<&mut MaybeUninit<bool>>,
) -> QmStatus {
    with_step(node, |step| {
        write_out(is_waiting, step.is_waiting(EntityId(id)))
    })
}

/// Ends the step. All that it did takes effect at once, or not at all. `commit` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_commit(
    node: Option<&QmNode>,
    commit: Option<&mut MaybeUninit<QmCommitId>>,
) -> QmStatus {
    with_state(node, |state| {
        write_optional(commit, state.end_step(|step| step.commit())?.into())
    })
}

/// Ends the step with no effect. The node gives up its entities as of its last commit, and rejoins.
/// The last event, or the entity of `qm_node_work_on`, is blamed, so call it before going on.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_abort(node: Option<&QmNode>) -> QmStatus {
    with_state(node, |state| state.end_step(|step| drop(step)))
}

/// What committing the open step will give.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_commit_id(
    node: Option<&QmNode>,
    commit: Option<&mut MaybeUninit<QmCommitId>>,
) -> QmStatus {
    with_step(node, |step| write_out(commit, step.commit_id().into()))
}
