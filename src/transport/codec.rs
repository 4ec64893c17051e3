//! laminar's framing: every datagram is one plain unreliable laminar packet.
//!
//! A `VirtualConnection` is large, and keeps nothing between plain unreliable packets, so one
//! for each thread serves every peer. No other kind of packet may reach it.

use std::cell::RefCell;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::time::Instant;

use bytes::BytesMut;
use laminar::{Config, Connection, ConnectionMessenger, Packet, SocketEvent, VirtualConnection};

use super::counters::Dropped;

/// laminar's protocol checksum, packet type, delivery and ordering.
pub(super) const HEADER: usize = 5;
/// What a laminar packet carries: the least that QUIC needs of a path.
pub(super) const MAX_PACKET: usize = 1200;
/// The largest datagram that an endpoint sends or accepts.
pub const MAX_UDP_PAYLOAD: usize = HEADER + MAX_PACKET;

const ANY_PEER: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 0));

thread_local! {
    static CODEC: RefCell<Option<(VirtualConnection, Config)>> = const { RefCell::new(None) };
}

/// Appends `packet` to `datagrams`, framed.
pub(super) fn encode(now: Instant, packet: Vec<u8>, datagrams: &mut Vec<u8>) {
    drive(now, datagrams, |codec, output| {
        codec.process_event(output, Packet::unreliable(ANY_PEER, packet), now);
    });
}

/// The packet inside a datagram.
pub(super) fn decode(now: Instant, datagram: &[u8]) -> Result<BytesMut, Dropped> {
    if datagram.len() > MAX_UDP_PAYLOAD {
        return Err(Dropped::Oversized);
    }
    if datagram.get(2..HEADER) != Some(&[0; 3]) {
        return Err(Dropped::NotLaminar);
    }
    drive(now, &mut Vec::new(), |codec, output| {
        codec.process_packet(output, datagram, now);
    })
    .ok_or(Dropped::NotLaminar)
}

fn drive(
    now: Instant,
    encoded: &mut Vec<u8>,
    step: impl FnOnce(&mut VirtualConnection, &mut Output<'_>),
) -> Option<BytesMut> {
    CODEC.with_borrow_mut(|slot| {
        let (codec, config) = slot.get_or_insert_with(|| {
            let config = Config::default();
            (VirtualConnection::new(ANY_PEER, &config, now), config)
        });
        let mut output = Output {
            config,
            encoded,
            decoded: None,
        };
        step(codec, &mut output);
        output.decoded
    })
}

struct Output<'a> {
    config: &'a Config,
    encoded: &'a mut Vec<u8>,
    decoded: Option<BytesMut>,
}

impl ConnectionMessenger<SocketEvent> for Output<'_> {
    fn config(&self) -> &Config {
        self.config
    }

    fn send_event(&mut self, _: &SocketAddr, event: SocketEvent) {
        if let SocketEvent::Packet(packet) = event {
            self.decoded = Some(packet.payload().into());
        }
    }

    fn send_packet(&mut self, _: &SocketAddr, datagram: &[u8]) {
        self.encoded.extend_from_slice(datagram);
    }
}
