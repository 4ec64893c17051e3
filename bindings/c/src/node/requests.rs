//! Reading a step's events, and answering them. A call that fails leaves the request open.

use std::mem::MaybeUninit;

use quadmesh::node::Step;

use super::{QmNode, with_inbox};
use crate::class::{QmClass, QmFields};
use crate::event::QmEvent;
use crate::foreign::{
    QmBytes, QmText, out_slice, required, slice, write_extensible, write_optional,
};
use crate::geometry::{QmPlace, QmPosition};
use crate::handle::Request;
use crate::status::{Failure, Outcome, QmStatus};
use crate::value::QmValue;

fn stale(number: u64) -> Failure {
    QmStatus::Stale.because(format_args!("request {number} is not open in this step"))
}

fn not_a(kind: &str, number: u64) -> Failure {
    QmStatus::Invalid.because(format_args!("request {number} is not a {kind}"))
}

fn answer(
    node: Option<&QmNode>,
    number: u64,
    respond: impl FnOnce(&mut Step, &Request) -> Outcome,
) -> QmStatus {
    with_inbox(node, |step, inbox| {
        respond(
            step,
            inbox.requests.get(&number).ok_or_else(|| stale(number))?,
        )?;
        inbox.requests.remove(&number);
        Ok(())
    })
}

/// The step's next event, or one of `QM_EVENT_KIND_NONE`. Read them all in each step.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qm_node_next_event(
    node: Option<&QmNode>,
    event: *mut QmEvent,
) -> QmStatus {
    with_inbox(node, |step, inbox| {
        let next = || match step.next_event() {
            Some(event) => inbox.translate(event),
            None => Ok(QmEvent::default()),
        };
        // SAFETY: the caller vouches for the struct.
        unsafe { write_extensible(event, "event", next) }
    })
}

/// Says that the terrain of a `QM_EVENT_KIND_LOAD_TERRAIN` is loaded, in that step or a later one.
/// Terrain that is needed no more is passed over.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_terrain_loaded(node: Option<&QmNode>, request: u64) -> QmStatus {
    with_inbox(node, |step, inbox| {
        if let Some(area) = inbox.area(request) {
            step.terrain_loaded(area);
        }
        Ok(())
    })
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
    answer(node, request, |step, open| match open {
        Request::Join(join) => write_optional(id, step.accept_join(join, &fields.get()?, place)?.0),
        _ => Err(not_a("join", request)),
    })
}

/// Answers a command with `reply`.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_accept_command(
    node: Option<&QmNode>,
    request: u64,
    reply: QmBytes,
) -> QmStatus {
    answer(node, request, |step, open| match open {
        Request::Command(command) => Ok(step.accept_command(command, reply.get("the reply")?)?),
        _ => Err(not_a("command", request)),
    })
}

/// Reads all fields of the entity as it would be if all of the proposal were accepted.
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
        let values = unsafe { out_slice(values, count, "values") }?;
        match inbox.requests.get(&request).ok_or_else(|| stale(request))? {
            Request::Proposal(it) => {
                class.write_out_fields(values, step.proposed_dynamic(it, &class.dynamic))
            }
            _ => Err(not_a("proposal", request)),
        }
    })
}

/// Accepts a proposal about an entity of that class. Of the proposed fields, it sets only the
/// `count` whose numbers are in `fields`. The entity goes to `position`: the event's, once you have
/// checked it. With null it stays, and a new one is made where the proposer's avatar is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qm_node_accept_proposed(
    node: Option<&QmNode>,
    request: u64,
    of_class: Option<&QmClass>,
    fields: *const u32,
    count: usize,
    position: Option<&QmPosition>,
) -> QmStatus {
    answer(node, request, |step, open| {
        let Request::Proposal(proposal) = open else {
            return Err(not_a("proposal", request));
        };
        let class = &required(of_class, "the class")?.dynamic;
        // SAFETY: the caller vouches for the count.
        let fields = unsafe { slice(fields, count, "fields") }?;
        let names = fields.iter().map(|field| {
            class.field(*field as usize)?;
            Ok(class.spec().fields[*field as usize].name.as_str())
        });
        let names = names.collect::<Outcome<Vec<_>>>()?;
        step.accept_dynamic(proposal, class, &names, position.map(|it| (*it).into()))?;
        Ok(())
    })
}

/// Turns down a join, a command or a proposal. A join that has no answer at the commit is turned
/// down too. For the other two, the client then gets `QM_EVENT_KIND_UNANSWERED`.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_reject(node: Option<&QmNode>, request: u64, reason: QmText) -> QmStatus {
    answer(node, request, |step, open| {
        let reason = reason.get("the reason")?;
        Ok(match open {
            Request::Join(join) => step.reject_join(join, reason),
            Request::Command(command) => step.reject_command(command, reason),
            Request::Proposal(proposal) => step.reject_proposal(proposal, reason),
        }?)
    })
}
