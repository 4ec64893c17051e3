//! Events and states, in the shapes that `events.ts` declares.

use quadmesh_web::client::{CommandId, Event, State};
use quadmesh_web::{Disconnect, EntityId};
use wasm_bindgen::JsValue;

use crate::{export_bytes, export_position, object};

pub fn export_event(event: Event) -> JsValue {
    let entity = |id: EntityId| ("id", id.0.into());
    let command = |id: CommandId| ("command", (id.number() as f64).into());
    let answer = |id, status: &str, more: Option<_>| {
        let members = [command(id), ("status", status.into())].into_iter();
        ("answer", members.chain(more).collect())
    };
    let last_seen = |id, at| vec![entity(id), ("position", export_position(at))];
    let (name, members): (&str, Vec<(&str, JsValue)>) = match event {
        Event::Joined => ("joined", vec![]),
        Event::Embarked(id) => ("embarked", vec![entity(id)]),
        Event::Spectating => ("spectating", vec![]),
        Event::Disconnected(why) => ("disconnected", disconnect(&why)),
        Event::Entered(id) => ("entered", vec![entity(id)]),
        Event::Left {
            entity, position, ..
        } => ("left", last_seen(entity, position)),
        Event::Despawned {
            entity, position, ..
        } => ("despawned", last_seen(entity, position)),
        Event::Teleported(id) => ("teleported", vec![entity(id)]),
        Event::OwnerChanged(id) => ("ownerChanged", vec![entity(id)]),
        Event::ViewComplete => ("viewComplete", vec![]),
        Event::Notice { about, body, .. } => {
            let about = ("about", about.map(|id| id.0).into());
            ("notice", vec![about, ("body", export_bytes(&body))])
        }
        Event::Durable(id) => ("durable", vec![command(id)]),
        Event::Answer {
            command, outcome, ..
        } => match outcome {
            Ok(reply) => answer(command, "accepted", Some(("reply", export_bytes(&reply)))),
            Err(reason) => answer(command, "rejected", Some(("reason", reason.into()))),
        },
        Event::Unanswered(id) => answer(id, "unanswered", None),
        Event::Overflowed => ("overflowed", vec![]),
        Event::Outdated {
            entity: id, reason, ..
        } => ("outdated", vec![entity(id), ("reason", reason.into())]),
        other => unreachable!("the package lacks the event {other:?}"),
    };
    object(members.into_iter().chain([("type", name.into())]))
}

fn disconnect(why: &Disconnect) -> Vec<(&'static str, JsValue)> {
    let mut members = vec![
        ("reason", why.to_string().into()),
        ("isFinal", why.is_final().into()),
    ];
    if let Disconnect::Refused(refusal) = why {
        members.extend([
            ("refusal", refusal.kind.name().into()),
            ("gameVersion", refusal.game_version.clone().into()),
            ("updateUrl", refusal.update_url.clone().into()),
        ]);
    }
    members
}

pub fn state_name(state: &State) -> &'static str {
    match state {
        State::Connecting => "connecting",
        State::Joined => "joined",
        State::Embarked => "embarked",
        State::Spectating => "spectating",
        State::Away => "away",
        State::Closed(_) => "closed",
        other => unreachable!("the package lacks the state {other:?}"),
    }
}
