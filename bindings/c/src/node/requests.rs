//! Answering joins, commands and proposals. Arguments are checked first, so that a call which
//! fails over them leaves the request open.

use std::mem::MaybeUninit;

use quadmesh::EntityError;
use quadmesh::model::limits::MAX_BODY_BYTES;
use quadmesh::node::Error;

use super::events::{Inbox, Request};
use super::{QmNode, with_inbox};
use crate::class::{QmClass, QmFields};
use crate::foreign::{QmBytes, QmText, offer, required, room};
use crate::geometry::{QmPlace, QmPosition};
use crate::status::{Failure, Outcome, QmStatus};
use crate::value::QmValue;

fn stale(number: u64) -> Failure {
    QmStatus::Stale.because(format_args!("request {number} is not open in this step"))
}

fn not_a(kind: &str, number: u64) -> Failure {
    QmStatus::Invalid.because(format_args!("request {number} is not a {kind}"))
}

impl Inbox {
    fn take(&mut self, number: u64) -> Outcome<Request> {
        self.requests.remove(&number).ok_or_else(|| stale(number))
    }

    fn put_back(&mut self, number: u64, request: Request, wanted: &str) -> Outcome {
        self.requests.insert(number, request);
        Err(not_a(wanted, number))
    }
}

/// Answers a join with the player's avatar. `id` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_accept_join(
    node: Option<&QmNode>,
    request: u64,
    fields: QmFields,
    place: QmPlace,
    id: Option<&mut MaybeUninit<u64>>,
) -> QmStatus {
    with_inbox(node, |step, inbox| {
        let fields = fields.get()?;
        if !place.position.is_finite() {
            return Err(EntityError::NotFinite.into());
        }
        match inbox.take(request)? {
            Request::Join(join) => offer(id, step.accept_join(join, &fields, place)?.0),
            other => inbox.put_back(request, other, "join"),
        }
    })
}

/// Answers a command with `reply`.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_accept_command(
    node: Option<&QmNode>,
    request: u64,
    reply: QmBytes,
) -> QmStatus {
    with_inbox(node, |step, inbox| {
        let reply = reply.get("the reply")?;
        if reply.len() > MAX_BODY_BYTES {
            return Err(Error::BodyTooLarge.into());
        }
        match inbox.take(request)? {
            Request::Command(command) => Ok(step.accept_command(command, reply)?),
            other => inbox.put_back(request, other, "command"),
        }
    })
}

/// Reads all fields of the entity as it would be if the proposal were accepted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qm_node_proposed(
    node: Option<&QmNode>,
    request: u64,
    of_class: Option<&QmClass>,
    values: *mut QmValue,
    count: usize,
) -> QmStatus {
    with_inbox(node, |step, inbox| {
        let class = required(of_class, "the class")?;
        // SAFETY: the caller has room for `count`.
        let values = unsafe { room(values, count, "values") }?;
        match inbox.requests.get(&request).ok_or_else(|| stale(request))? {
            Request::Proposal(it) => {
                class.give_fields(values, step.proposed_dynamic(it, &class.dynamic))
            }
            _ => Err(not_a("proposal", request)),
        }
    })
}

/// Sets the proposed fields as of this tick, and puts the entity at `position`: the event's, once
/// you have checked it. With null it stays, and a new one is made where the proposer's avatar is.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_accept_proposal(
    node: Option<&QmNode>,
    request: u64,
    position: Option<&QmPosition>,
) -> QmStatus {
    with_inbox(node, |step, inbox| {
        if position.is_some_and(|it| !it.is_finite()) {
            return Err(EntityError::NotFinite.into());
        }
        let position = position.map(|it| (*it).into());
        match inbox.take(request)? {
            Request::Proposal(proposal) => {
                Ok(step.accept_proposal(proposal, position).map(drop)?)
            }
            other => inbox.put_back(request, other, "proposal"),
        }
    })
}

/// Turns down a join, a command or a proposal. The commit does so for any that has no answer.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_reject(node: Option<&QmNode>, request: u64, reason: QmText) -> QmStatus {
    with_inbox(node, |step, inbox| {
        let reason = reason.get("the reason")?;
        Ok(match inbox.take(request)? {
            Request::Join(join) => step.reject_join(join, reason),
            Request::Command(command) => step.reject_command(command, reason),
            Request::Proposal(proposal) => step.reject_proposal(proposal, reason),
        }?)
    })
}
