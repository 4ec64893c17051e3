//! One client's link: what it asks for, and what it has been sent.

use bytes::Bytes;

use super::Settings;
use super::admission::TokenKey;
use crate::model::limits::MAX_BODY_BYTES;
use crate::model::{Rect, SessionId};
use crate::replication::{Carrier, Encoder, View, Viewer};
use crate::transport::{Endpoint, LinkId};
use crate::wire::client::{Focus, FromClient, Pulse, ToClient, Welcome};
use crate::wire::{self, Cursor, Malformed, Refusal};
use crate::world::{Slot, World};

/// Nothing more is put on a stream that has this much waiting.
const MAX_STREAM_BACKLOG: usize = 256 << 10;

pub struct Guest {
    pub session: SessionId,
    /// The token that it came with, until that is used up.
    pub token: Option<TokenKey>,
    /// In Unix seconds.
    pub ticket_issued: u64,
    /// Once the game has made one.
    avatar: Option<Slot>,
    notices_sent: u64,
    focus: Option<Focus>,
    view: View,
}

impl Guest {
    pub fn new(session: SessionId, token: Option<TokenKey>) -> Self {
        Self {
            session,
            token,
            ticket_issued: 0,
            avatar: None,
            notices_sent: 0,
            focus: None,
            view: View::default(),
        }
    }

    pub fn welcome(&self, world: &World, settings: &Settings, ticket: Bytes) -> ToClient {
        ToClient::Welcome(Welcome {
            rules: *world.rules(),
            last_command: world
                .session(self.session)
                .map_or(0, |session| session.last_command),
            max_view_radius: settings.max_view_radius,
            ticket,
        })
    }

    pub fn receive(&mut self, world: &mut World, message: &[u8]) -> Result<(), Refusal> {
        match wire::decode_small(message)? {
            FromClient::Command { body, .. } if body.len() > MAX_BODY_BYTES => Err(Malformed)?,
            FromClient::Command { number, body } => world.command(self.session, number, body)?,
            FromClient::Focus(focus) => self.focus = focus,
            FromClient::Applied(snapshot) => self.view.applied(snapshot),
        }
        Ok(())
    }

    pub fn pulse(&mut self, world: &mut World, datagram: &[u8]) -> Result<(), Refusal> {
        let mut cursor = Cursor(datagram);
        let pulse = Pulse::read(&mut cursor)?;
        self.view.acknowledge(&pulse, world.published());
        world.notices_read(self.session, pulse.notices_read);
        let mut number = pulse.first_input;
        while !cursor.is_empty()
            && world.input(self.session, number, Pulse::read_input(&mut cursor)?)
        {
            number = number.checked_add(1).ok_or(Malformed)?;
        }
        Ok(())
    }

    /// Returns how many entity updates it sent.
    pub fn serve(
        &mut self,
        world: &World,
        settings: &Settings,
        encoder: &mut Encoder,
        (endpoint, link): (&mut Endpoint, LinkId),
    ) -> usize {
        let Some(session) = world.session(self.session) else {
            return 0;
        };
        let can_stream = endpoint.backlog(link) < MAX_STREAM_BACKLOG;
        let unsent = self.notices_sent.saturating_sub(session.notices_read) as usize;
        let notices = (session.notices_read + 1..)
            .zip(&session.outbox)
            .skip(unsent);
        for (number, notice) in notices.take_while(|_| can_stream) {
            let notice = notice.clone();
            endpoint.send(link, &wire::encode(&ToClient::Notice { number, notice }));
            self.notices_sent = number;
        }
        if self.avatar.is_none() && session.player.is_some() {
            self.avatar = world.table().find(session.avatar);
        }
        let Some(avatar) = self.avatar else { return 0 };
        let eye = world.table().row(avatar).point;
        let focus = self.focus.map(|focus| match focus {
            Focus::Around(radius) => Rect::around(eye, radius),
            Focus::Fixed(area) => area,
        });
        let viewer = Viewer {
            avatar,
            focus: focus.map(|area| area.intersection(Rect::around(eye, settings.max_view_radius))),
            inputs: session.inputs,
            budget: (settings.bytes_per_second / world.rules().tick_hz) as usize,
            can_stream,
        };
        encoder.serve(
            world,
            &mut self.view,
            &viewer,
            |carrier, snapshot| match carrier {
                Carrier::Datagram => endpoint.send_datagram(link, snapshot),
                Carrier::Stream => {
                    let message = ToClient::Snapshot(Bytes::copy_from_slice(snapshot));
                    endpoint.send(link, &wire::encode(&message));
                }
            },
        )
    }
}
