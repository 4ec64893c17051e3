//! How a client's session stands, and its events.

use std::time::Instant;

use quadmesh::Disconnect;
use quadmesh::client::{Event, State};

use super::{QmClient, with_connection, with_state};
use crate::event::{QmEvent, event};
use crate::foreign::{EventBuffers, Extensible, write_extensible};
use crate::reasons;
use crate::status::QmStatus;

/// Where a session stands.
#[repr(u32)]
pub enum QmSessionState {
    /// It has not been let in yet.
    Connecting = 0,
    /// It is logged in, and its avatar is on its way. An admin stays so.
    Joined,
    /// It is playing.
    Embarked,
    /// The game has left it with no avatar.
    Spectating,
    /// It has lost its link, and is trying to resume.
    Away,
    /// It is over. Joining again takes a new token and a new client.
    Closed,
}

/// How a session stands. What is not known yet is 0.
#[repr(C)]
pub struct QmSession {
    size: usize,
    state: QmSessionState,
    /// Once it is closed: a `QmDisconnectReason`.
    reason: u32,
    avatar: u64,
    /// What the inputs move: the avatar, or the vehicle that it drives.
    driven: u64,
    /// The frame that should be arriving now, with its fraction. Draw others 3 ticks before it.
    time: f64,
    /// To the daemon and back.
    round_trip_seconds: f64,
    /// Snapshots applied.
    snapshots: u64,
    /// Their bytes.
    payload_bytes: u64,
    /// The entities that they carried.
    entity_updates: u64,
    /// Times that the world showed another avatar than was predicted.
    corrections: u64,
    /// Times that it resumed after a lost link.
    reconnects: u64,
    /// The number of the last input that a snapshot has shown.
    inputs_applied: u64,
    /// How fast the world's clock runs: 1, or less while overload has slowed it. `time` and
    /// `qm_client_inputs_due` follow it. Scale the game's own animations by it.
    time_rate: f64,
}

// SAFETY: it is laid out so, and holds only numbers. A state of 0 is valid.
unsafe impl Extensible for QmSession {}

/// How the session stands now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qm_client_session(
    client: Option<&QmClient>,
    session: *mut QmSession,
) -> QmStatus {
    with_connection(client, |connection| {
        let (state, reason) = match connection.state() {
            State::Joined => (QmSessionState::Joined, 0),
            State::Embarked => (QmSessionState::Embarked, 0),
            State::Spectating => (QmSessionState::Spectating, 0),
            State::Away => (QmSessionState::Away, 0),
            State::Closed(why) => (QmSessionState::Closed, reasons::disconnect(why)),
            _ => (QmSessionState::Connecting, 0),
        };
        let stats = connection.stats();
        let found = QmSession {
            size: 0,
            state,
            reason,
            avatar: connection.avatar().map_or(0, |it| it.id().0),
            driven: connection.driven().map_or(0, |it| it.id().0),
            time: connection.time(Instant::now()).unwrap_or_default(),
            round_trip_seconds: connection.round_trip().unwrap_or_default().as_secs_f64(),
            snapshots: stats.snapshots,
            payload_bytes: stats.payload_bytes,
            entity_updates: stats.entity_updates,
            corrections: stats.corrections,
            reconnects: stats.reconnects,
            inputs_applied: stats.inputs_applied,
            time_rate: connection.time_rate(),
        };
        // SAFETY: the caller vouches for the struct.
        unsafe { write_extensible(session, "session", || Ok(found)) }
    })
}

fn disconnected(why: &Disconnect, buffers: &mut EventBuffers) -> QmEvent {
    let mut told = event!(Disconnected, reason: reasons::disconnect(why), flag: why.is_final(),
        body: buffers.bytes(why.to_string().as_bytes()));
    if let Disconnect::Refused(refusal) = why {
        told.name = buffers.text(refusal.game_version.as_deref().unwrap_or_default());
        told.url = buffers.text(refusal.update_url.as_deref().unwrap_or_default());
    }
    told
}

#[rustfmt::skip]
fn translate(event: Event, buffers: &mut EventBuffers) -> Option<QmEvent> {
    Some(match event {
        Event::Joined => event!(Joined),
        Event::Embarked(avatar) => event!(Embarked, entity: avatar.0),
        Event::Spectating => event!(Spectating),
        Event::Disconnected(why) => disconnected(&why, buffers),
        Event::Entered(entity) => event!(Entered, entity: entity.0),
        Event::Left { entity, position, .. } =>
            event!(Left, entity: entity.0, position: position.into(), has_position: true),
        Event::Despawned { entity, position, .. } =>
            event!(Despawned, entity: entity.0, position: position.into(), has_position: true),
        Event::Teleported(entity) => event!(Teleported, entity: entity.0),
        Event::OwnerChanged(entity) => event!(OwnerChanged, entity: entity.0),
        Event::ViewComplete => event!(ViewComplete),
        Event::Notice { about, body, .. } =>
            event!(Notice, entity: about.unwrap_or_default().0, body: buffers.bytes(&body)),
        Event::Durable(command) => event!(Durable, request: command.number()),
        Event::Answer { command, outcome, .. } =>
            event!(Answer, request: command.number(), flag: outcome.is_ok(),
                body: buffers.bytes(outcome.as_deref().unwrap_or_else(|why| why.as_bytes()))),
        Event::Unanswered(command) => event!(Unanswered, request: command.number()),
        Event::Outdated { entity, reason, .. } =>
            event!(Outdated, entity: entity.0, body: buffers.bytes(reason.as_bytes())),
        Event::Overflowed => event!(Overflowed),
        _ => return None,
    })
}

/// The next event, or one of `QM_EVENT_KIND_NONE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qm_client_next_event(
    client: Option<&QmClient>,
    event: *mut QmEvent,
) -> QmStatus {
    with_state(client, |state| {
        state.connection()?;
        let next = || {
            while let Some(event) = state.connection()?.next_event() {
                if let Some(told) = translate(event, &mut state.buffers) {
                    return Ok(told);
                }
            }
            Ok(QmEvent::default())
        };
        // SAFETY: the caller vouches for the struct.
        unsafe { write_extensible(event, "event", next) }
    })
}
