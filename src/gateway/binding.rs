//! A session while it has a link, as the daemon keeps it: what its gateway has been told.

use super::requests::{ConnectionId, GatewayEvent, SessionDeltas};
use super::{InterestRequest, InterestSpec, Settings};
use crate::model::SessionId;
use crate::wire::client::InputPacket;
use crate::wire::snapshot::Inputs;
use crate::wire::{Cursor, Malformed};
use crate::world::{Players, World};

#[derive(Debug, Default)]
pub struct SessionBinding {
    pub session: SessionId,
    /// How often its client had dialled when it came.
    pub attempt: u64,
    pub wishes: InterestRequest,
    pub interest: Option<InterestSpec>,
    inputs: Inputs,
    notices_read: Option<u64>,
    notices_sent: u64,
    durable_sent: u64,
}

impl SessionBinding {
    pub fn new(session: SessionId, attempt: u64) -> Self {
        Self {
            session,
            attempt,
            ..Self::default()
        }
    }

    /// Takes the inputs of a client's datagram, and how far it has read its notices.
    pub fn input_packet(&mut self, world: &mut World, datagram: &[u8]) -> Result<(), Malformed> {
        let mut cursor = Cursor(datagram);
        let input_packet = InputPacket::read(&mut cursor)?;
        if self.notices_read.replace(input_packet.notices_read) != Some(input_packet.notices_read) {
            world
                .players
                .notices_read(self.session, input_packet.notices_read);
        }
        let mut number = input_packet.first_input;
        while !cursor.is_empty() {
            // Most inputs come several times, and those need no look at the session.
            let input = InputPacket::read_input(&mut cursor)?;
            if number > self.inputs.received && !world.input(self.session, number, input) {
                break;
            }
            number = number.checked_add(1).ok_or(Malformed)?;
        }
        Ok(())
    }

    pub fn add_deltas(
        &mut self,
        (world, settings): (&World, &Settings),
        connection: ConnectionId,
        deltas: &mut SessionDeltas,
    ) {
        let Some(session) = world.players.session(self.session) else {
            return;
        };
        let mut interest = InterestSpec::of(world, session, self.wishes);
        if let Some(interest) = interest
            .as_mut()
            .filter(|_| world.entities.occupancy().is_on())
        {
            let area = interest.area(&world.entities, settings);
            interest.is_loading =
                area.is_some_and(|it| !world.sleep.is_loaded(&world.entities, it));
        }
        if interest != self.interest {
            deltas.interests.push((connection, interest.clone()));
            self.interest = interest;
        }
        if std::mem::replace(&mut self.inputs, session.inputs) != session.inputs {
            deltas.inputs.push((connection, session.inputs));
        }
    }

    /// Tells of the answers and events that wait, while there is `room`. The caller must hold a
    /// [`GatewayEvent::Durable`] back until the world as it is now is saved.
    pub fn queue_notices(
        &mut self,
        players: &Players,
        room: &mut usize,
        mut tell: impl FnMut(GatewayEvent),
    ) {
        let Some(session) = players.session(self.session) else {
            return;
        };
        for (number, notice) in players.notices(session, self.notices_sent) {
            if *room == 0 {
                break;
            }
            *room = room.saturating_sub(notice.size());
            let notice = notice.clone();
            tell(GatewayEvent::Notice { number, notice });
            self.notices_sent = number;
        }
        if session.last_answer > self.durable_sent {
            self.durable_sent = session.last_answer;
            tell(GatewayEvent::Durable(self.durable_sent));
        }
    }
}
