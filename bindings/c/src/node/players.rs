//! Players: their avatars, their groups, what they are told, and what they see.

use quadmesh::EntityId;

use super::entities::with_entity;
use super::{QmNode, with_step};
use crate::class::QmClass;
use crate::foreign::{QmBytes, QmIds, QmText, required};
use crate::geometry::QmBox;
use crate::status::QmStatus;

/// Makes an owned entity a player's avatar. It and the one before get a `QM_EVENT_KIND_BOUND`.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_bind(node: Option<&QmNode>, player: QmText, avatar: u64) -> QmStatus {
    with_step(node, |step| {
        Ok(step.bind(player.get("the player")?, EntityId(avatar))?)
    })
}

/// Leaves a player in their session with no avatar.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_unbind(node: Option<&QmNode>, player: QmText) -> QmStatus {
    with_step(node, |step| Ok(step.unbind(player.get("the player")?)?))
}

/// Ends a player's session, shows them `reason`, and voids the tokens made for them so far.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_kick(node: Option<&QmNode>, player: QmText, reason: QmText) -> QmStatus {
    with_step(node, |step| {
        Ok(step.kick(player.get("the player")?, reason.get("the reason")?)?)
    })
}

/// Puts a player into a group, which is stored, and the same on every node.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_add_to_group(
    node: Option<&QmNode>,
    group: QmText,
    player: QmText,
) -> QmStatus {
    with_step(node, |step| {
        Ok(step.add_to_group(group.get("the group")?, player.get("the player")?)?)
    })
}

/// Takes a player out of a group.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_remove_from_group(
    node: Option<&QmNode>,
    group: QmText,
    player: QmText,
) -> QmStatus {
    with_step(node, |step| {
        Ok(step.remove_from_group(group.get("the group")?, player.get("the player")?)?)
    })
}

/// Takes every player out of a group.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_disband(node: Option<&QmNode>, group: QmText) -> QmStatus {
    with_step(node, |step| Ok(step.disband(group.get("the group")?)?))
}

/// Sends a reliable notice to the player of an avatar, on whichever node that is.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_notify(node: Option<&QmNode>, avatar: u64, body: QmBytes) -> QmStatus {
    with_step(node, |step| {
        Ok(step.notify(EntityId(avatar), body.get("the body")?)?)
    })
}

/// Sends one to each member of a group who has a session.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_notify_group(
    node: Option<&QmNode>,
    group: QmText,
    body: QmBytes,
) -> QmStatus {
    with_step(node, |step| {
        Ok(step.notify_group(group.get("the group")?, body.get("the body")?)?)
    })
}

/// Sends one to every player who has a session.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_notify_all(node: Option<&QmNode>, body: QmBytes) -> QmStatus {
    with_step(node, |step| Ok(step.notify_all(body.get("the body")?)?))
}

/// Sends one to every client that has this entity in view.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_notify_viewers(
    node: Option<&QmNode>,
    id: u64,
    body: QmBytes,
) -> QmStatus {
    with_entity(node, id, |entity| {
        Ok(entity.notify_viewers(body.get("the body")?)?)
    })
}

/// Hides a field of this one entity from all players but its own, or shows it again.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_hide(
    node: Option<&QmNode>,
    id: u64,
    of_class: Option<&QmClass>,
    field: u32,
    is_hidden: bool,
) -> QmStatus {
    with_entity(node, id, |entity| {
        let class = &required(of_class, "the class")?.dynamic;
        Ok(entity.hide(class.field(field as usize)?, is_hidden)?)
    })
}

/// Chooses the group that sees this entity's `QM_AUDIENCE_GROUP` fields, or with null none.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_share_with(node: Option<&QmNode>, id: u64, group: QmText) -> QmStatus {
    with_entity(node, id, |entity| {
        Ok(entity.share_with(group.optional("the group")?)?)
    })
}

/// Hides the whole entity from all players but its own and a group's. Null shows it to all again.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_restrict_to(node: Option<&QmNode>, id: u64, group: QmText) -> QmStatus {
    with_entity(node, id, |entity| {
        Ok(entity.restrict_to(group.optional("the group")?)?)
    })
}

/// Keeps entities in the view of this avatar's player, wherever they are. It replaces the last
/// list.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_set_relevant(
    node: Option<&QmNode>,
    id: u64,
    entities: QmIds,
) -> QmStatus {
    with_entity(
        node,
        id,
        |entity| Ok(entity.set_relevant(&entities.get()?)?),
    )
}

/// Has this avatar's player see `radius` around it, whatever their client asks for.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_focus_around(node: Option<&QmNode>, id: u64, radius: f64) -> QmStatus {
    with_entity(node, id, |entity| Ok(entity.focus_around(radius)?))
}

/// Has this avatar's player see a box, however far away it is.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_focus_between(node: Option<&QmNode>, id: u64, area: QmBox) -> QmStatus {
    with_entity(node, id, |entity| {
        Ok(entity.focus_between(area.min.into(), area.max.into())?)
    })
}

/// Leaves the focus to the client again.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_clear_focus(node: Option<&QmNode>, id: u64) -> QmStatus {
    with_entity(node, id, |entity| Ok(entity.clear_focus()?))
}

/// Sends this avatar's player at most `hz` frames a second; with 0, all of them.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_set_rate(node: Option<&QmNode>, id: u64, hz: u32) -> QmStatus {
    with_entity(node, id, |entity| Ok(entity.set_rate(hz)?))
}
