//! The timers of owned entities.

use std::mem::MaybeUninit;

use quadmesh::{EntityId, Tick};

use super::{QmNode, with_step};
use crate::foreign::{QmBytes, QmText, write_optional, write_out};
use crate::status::QmStatus;

/// Has an owned entity get a `QM_EVENT_KIND_TIMER` at the tick `at`, or in the next step if that
/// has passed. It replaces the entity's timer of the same name. The timer goes wherever the entity
/// goes, wakes it if it sleeps, and fires exactly once.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_set_timer(
    node: Option<&QmNode>,
    id: u64,
    name: QmText,
    at: u64,
    body: QmBytes,
) -> QmStatus {
    with_step(node, |step| {
        let (name, body) = (name.get("the timer's name")?, body.get("the body")?);
        Ok(step.set_timer(EntityId(id), name, Tick(at), body)?)
    })
}

/// Removes an owned entity's timer, which then never fires, even if it is due in this step.
/// `was_set` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_cancel_timer(
    node: Option<&QmNode>,
    id: u64,
    name: QmText,
    was_set: Option<&mut MaybeUninit<bool>>,
) -> QmStatus {
    with_step(node, |step| {
        let name = name.get("the timer's name")?;
        write_optional(was_set, step.cancel_timer(EntityId(id), name)?)
    })
}

/// The tick at which an owned entity's timer fires, or 0 if it has none of that name.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_timer(
    node: Option<&QmNode>,
    id: u64,
    name: QmText,
    at: Option<&mut MaybeUninit<u64>>,
) -> QmStatus {
    with_step(node, |step| {
        let found = step.timer(EntityId(id), name.get("the timer's name")?)?;
        write_out(at, found.map_or(0, |tick| tick.0))
    })
}
