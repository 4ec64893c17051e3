//! An open socket: its frames, its keep-alive and its round trip.

use bytes::Bytes;
use quadmesh_core::wire::client::MAX_TO_CLIENT;
use quadmesh_core::wire::web::{FrameReader, HEARTBEAT, Kind, put_frame};
use quadmesh_core::wire::{Disconnect, Refusal};
use web_time::{Duration, Instant};

use super::{Network, Route, SocketId};
use crate::Transport;

pub enum Received {
    Message(Bytes),
    Datagram(Bytes),
}

pub struct Link {
    pub socket: SocketId,
    pub route: Route,
    pub round_trip: Option<Duration>,
    frames: FrameReader,
    /// What the times in pings count from.
    opened: Instant,
    heard: Instant,
    next_ping: Instant,
}

impl Link {
    pub fn new(now: Instant, socket: SocketId, route: Route) -> Self {
        Self {
            socket,
            route,
            round_trip: None,
            frames: FrameReader::default(),
            opened: now,
            heard: now,
            next_ping: now,
        }
    }

    pub fn last_heard(&self) -> Instant {
        self.heard
    }

    /// Pings follow arrivals and no timer, since a hidden tab's timers may fire once a minute.
    pub fn note_arrival(&mut self, now: Instant, network: &mut impl Network) {
        self.heard = now;
        if now >= self.next_ping {
            self.next_ping = now + HEARTBEAT;
            let micros = (now - self.opened).as_micros() as u64;
            self.send(Kind::Ping, &micros.to_le_bytes(), network);
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.frames.push(bytes);
    }

    /// The next thing on the stream that is for the connection, or why the link has ended.
    pub fn next(&mut self, now: Instant) -> Result<Option<Received>, Disconnect> {
        loop {
            let frame = self.frames.next(MAX_TO_CLIENT);
            match frame.map_err(|why| Disconnect::Lost(why.to_string()))? {
                None => return Ok(None),
                Some((Kind::Message, body)) => return Ok(Some(Received::Message(body))),
                Some((Kind::Datagram, body)) => return Ok(Some(Received::Datagram(body))),
                Some((Kind::Ping, _)) => {}
                Some((Kind::Pong, body)) => self.measure(now, &body),
                Some((Kind::Close, reason)) => {
                    let unexplained = |_| Disconnect::Lost("the server closed it".into());
                    let refusal = Refusal::decode(&reason).map_err(unexplained)?;
                    return Err(Disconnect::Refused(refusal));
                }
            }
        }
    }

    fn measure(&mut self, now: Instant, pong: &[u8]) {
        let Ok(micros) = pong.try_into().map(u64::from_le_bytes) else {
            return;
        };
        let sample = (now - self.opened).saturating_sub(Duration::from_micros(micros));
        let smoothed = self.round_trip.map(|known| (known * 3 + sample) / 4);
        self.round_trip = smoothed.or(Some(sample));
    }

    pub fn send(&self, kind: Kind, body: &[u8], network: &mut impl Network) {
        if kind == Kind::Datagram && self.route.transport == Transport::WebTransport {
            return network.send_unless_busy(self.socket, body);
        }
        let mut frame = Vec::new();
        put_frame(&mut frame, kind, body);
        match kind {
            Kind::Datagram => network.send_unless_busy(self.socket, &frame),
            _ => network.write(self.socket, &frame),
        }
    }
}
