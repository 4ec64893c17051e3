//! A step's events as Bevy messages, and the messages by which systems answer.
//!
//! Those that come in last only for their step. What a system does about one is then in the commit
//! that consumes it, so it happens exactly once.

use std::sync::Arc;

use bevy_app::App;
use bevy_ecs::prelude::*;
use quadmesh::model::report_refusal;
use quadmesh::node::{self, BounceReason, Error, Event, Join, Step};
use quadmesh::{Bytes, EntityId, Target};

use crate::mirror::{MeshEntities, entity_for};

/// The world is new. One node sees this, once: seed the world now.
#[derive(Message, Debug)]
pub struct WorldCreated;

/// A player with no avatar has logged in. Unless one is spawned for them in this step, they are
/// turned away.
#[derive(Message, Clone, Debug)]
pub struct PlayerJoined(pub Arc<Join>);

impl PlayerJoined {
    /// Spawn an entity with this, and it is the player's avatar.
    pub fn avatar(&self) -> Joining {
        Joining(self.0.clone())
    }
}

/// Marks a new entity as the avatar for a [`PlayerJoined`].
#[derive(Component, Debug)]
pub struct Joining(pub(super) Arc<Join>);

/// A player's input. The game's [`Steering`](crate::Steering) has been run for it already.
#[derive(Message, Clone, Debug)]
#[non_exhaustive]
pub struct PlayerInput {
    /// The player's avatar.
    pub avatar: Entity,
    /// What it moves: the avatar, or its vehicle.
    pub driven: Entity,
    /// What the client sent. Do not trust it.
    pub body: Bytes,
    /// The time at which the client was drawing others.
    pub shown: f64,
}

/// A command from a player or an admin. Write its [`Answer`] in this step.
#[derive(Message, Clone, Debug)]
#[non_exhaustive]
pub struct PlayerCommand {
    /// `None` for an admin.
    pub avatar: Option<Entity>,
    /// What the client sent. Do not trust it.
    pub body: Bytes,
    command: Arc<node::Command>,
}

impl PlayerCommand {
    /// The answer that it was carried out.
    pub fn accept(&self, reply: impl Into<Bytes>) -> Answer {
        Answer(self.command.clone(), Ok(reply.into()))
    }

    /// The answer that it was not. That undoes nothing.
    pub fn reject(&self, reason: impl Into<String>) -> Answer {
        Answer(self.command.clone(), Err(reason.into()))
    }
}

/// The answer to a [`PlayerCommand`].
#[derive(Message, Debug)]
pub struct Answer(Arc<node::Command>, Result<Bytes, String>);

/// Mail for an entity that this node owns.
#[derive(Message, Clone, Debug)]
#[non_exhaustive]
pub struct Mail {
    /// Who it is for.
    pub entity: Entity,
    /// Where it is from.
    pub kind: MailKind,
    /// What it says.
    pub body: Bytes,
}

/// Where a [`Mail`] is from.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum MailKind {
    /// That entity has sent it.
    Message(EntityId),
    /// It is the entity's own message to that target, and has come back.
    Bounce(Target, BounceReason),
    /// It is from outside the world, by HTTP or the command line.
    Letter,
    /// It is the entity's timer of that name.
    Timer(Arc<str>),
}

/// Sends a message from an owned entity to any entity, key or player. It is read exactly once, or
/// bounces. The sender may be despawned in the same step.
#[derive(Message, Clone, Debug)]
pub struct SendMail {
    /// The sender.
    pub from: EntityId,
    /// Who it is for.
    pub to: Target,
    /// What it says.
    pub body: Bytes,
}

/// Any event of the step that is no other message, such as a dead letter or `Woke`.
#[derive(Message, Debug)]
pub struct NodeEvent(pub Event);

/// Something that a system did has had no effect. It is logged too.
///
/// [`MeshEvents`](super::MeshEvents) runs again in the same step, so that the game can give back
/// what was paid for it. A changed component has been set back by then. An entity that was not
/// spawned is still there to read. Mail that was not sent comes back as a bounce, and its sender is
/// not despawned.
#[derive(Message, Debug)]
#[non_exhaustive]
pub struct Refused {
    /// What it was about, if that is an entity.
    pub entity: Option<Entity>,
    /// Why.
    pub cause: RefusedCause,
}

/// Why something was [`Refused`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum RefusedCause {
    /// The step did not take it.
    Step(Error),
    /// It was done in a schedule that runs between steps, such as `Startup` or `Update`.
    BetweenSteps,
}

pub(super) fn add_all(app: &mut App) {
    // These are not for `add_message`, which would keep them past their step.
    app.init_resource::<Messages<WorldCreated>>()
        .init_resource::<Messages<PlayerJoined>>();
    app.init_resource::<Messages<PlayerInput>>()
        .init_resource::<Messages<PlayerCommand>>();
    app.init_resource::<Messages<Mail>>()
        .init_resource::<Messages<NodeEvent>>();
    app.init_resource::<Messages<Answer>>()
        .init_resource::<Messages<SendMail>>();
    app.init_resource::<Messages<Refused>>();
}

pub(super) fn clear_incoming(world: &mut World) {
    world.resource_mut::<Messages<WorldCreated>>().clear();
    world.resource_mut::<Messages<PlayerJoined>>().clear();
    world.resource_mut::<Messages<PlayerInput>>().clear();
    world.resource_mut::<Messages<PlayerCommand>>().clear();
    world.resource_mut::<Messages<Mail>>().clear();
    world.resource_mut::<Messages<NodeEvent>>().clear();
    world.resource_mut::<Messages<Refused>>().clear();
}

pub(super) fn deliver(world: &mut World, events: Vec<Event>) {
    for event in events {
        let entities = world.resource::<MeshEntities>();
        let mail = |id, kind, body: &Bytes| {
            let (entity, body) = (entities.get(id)?, body.clone());
            Some(Mail { entity, kind, body })
        };
        let mail = match &event {
            Event::Message {
                entity, from, body, ..
            } => mail(*entity, MailKind::Message(*from), body),
            Event::Bounce {
                entity,
                to,
                reason,
                body,
                ..
            } => mail(*entity, MailKind::Bounce(to.clone(), *reason), body),
            Event::Letter { entity, body, .. } => mail(*entity, MailKind::Letter, body),
            Event::Timer {
                entity, name, body, ..
            } => mail(*entity, MailKind::Timer(name.clone()), body),
            _ => None,
        };
        match (event, mail) {
            (_, Some(mail)) => drop(world.write_message(mail)),
            (Event::WorldCreated, _) => drop(world.write_message(WorldCreated)),
            (Event::Join(join), _) => drop(world.write_message(PlayerJoined(Arc::new(join)))),
            (
                Event::Input {
                    avatar,
                    driven,
                    body,
                    shown,
                    ..
                },
                _,
            ) => {
                if let [Some(avatar), Some(driven)] = [avatar, driven].map(|id| entities.get(id)) {
                    world.write_message(PlayerInput {
                        avatar,
                        driven,
                        body,
                        shown,
                    });
                }
            }
            (Event::Command(command), _) => {
                let (avatar, body) = (
                    command.avatar.and_then(|id| entities.get(id)),
                    command.body.clone(),
                );
                let command = Arc::new(command);
                world.write_message(PlayerCommand {
                    avatar,
                    body,
                    command,
                });
            }
            (other, _) => drop(world.write_message(NodeEvent(other))),
        }
    }
}

/// Returns the senders of the mail that was refused.
pub(super) fn send_outgoing(world: &mut World, step: &mut Step<'_>) -> Vec<EntityId> {
    for Answer(command, outcome) in Vec::from_iter(world.resource_mut::<Messages<Answer>>().drain())
    {
        let avatar = (command.avatar).and_then(|id| world.resource::<MeshEntities>().get(id));
        let answered = match outcome {
            Ok(reply) => step.accept_command(command, &reply),
            Err(reason) => step.reject_command(command, &reason),
        };
        report(world, avatar, answered);
    }
    let mut stopped = Vec::new();
    for SendMail { from, to, body } in
        Vec::from_iter(world.resource_mut::<Messages<SendMail>>().drain())
    {
        match step
            .entity_mut(from)
            .map(|mut it| it.send(to.clone(), &body))
        {
            Ok(Ok(())) => {}
            Ok(Err(error)) => {
                let (entity, kind) = (
                    entity_for(world, from).id(),
                    MailKind::Bounce(to, BounceReason::Full),
                );
                world.write_message(Mail { entity, kind, body });
                report(world, Some(entity), Err(error));
                stopped.push(from);
            }
            Err(error) => report(world, None, Err(error)),
        }
    }
    stopped
}

/// Returns whether there were any.
pub(super) fn drop_outgoing(world: &mut World) -> bool {
    let answers = world.resource_mut::<Messages<Answer>>().drain().count();
    answers + world.resource_mut::<Messages<SendMail>>().drain().count() > 0
}

pub(super) fn report(world: &mut World, entity: Option<Entity>, outcome: Result<(), Error>) {
    if let Err(error) = outcome {
        report_refusal("a system's change was refused", error);
        let cause = RefusedCause::Step(error);
        world.write_message(Refused { entity, cause });
    }
}

pub(super) fn report_between_steps(world: &mut World) {
    let advice = "change, spawn and despawn its entities, and send mail, in MeshEvents or MeshTick";
    report_refusal(
        "what a system did to the world between steps was undone",
        advice,
    );
    let (entity, cause) = (None, RefusedCause::BetweenSteps);
    world.write_message(Refused { entity, cause });
}
