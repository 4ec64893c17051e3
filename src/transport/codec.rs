//! laminar's framing: every datagram is one plain unreliable laminar packet.
//!
//! laminar itself encodes and decodes the packets of a handshake. It allocates several times for
//! each, and keeps nothing between plain unreliable packets, so an established link's packets get
//! a copy of the header that it wrote, and must come with the same. No other kind of packet may
//! reach it.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use laminar::{Config, Connection, ConnectionMessenger, Packet, SocketEvent, VirtualConnection};

use super::counters::Dropped;

/// laminar's protocol checksum, packet type, delivery and ordering.
pub(super) const HEADER: usize = 5;
/// What a laminar packet carries: the least that QUIC needs of a path.
pub(super) const MAX_PACKET: usize = 1200;
/// The largest datagram that an endpoint sends or accepts.
pub const MAX_UDP_PAYLOAD: usize = HEADER + MAX_PACKET;

/// Set in the first byte of the QUIC packets of a handshake alone.
const LONG_HEADER: u8 = 0x80;
const ANY_PEER: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 0));

static SHARED: Mutex<Shared> = Mutex::new(Shared {
    users: 0,
    laminar: None,
});

struct Shared {
    users: usize,
    /// It takes 1.9 MB, so one serves every peer of the process. The first handshake makes it.
    laminar: Option<Box<(VirtualConnection, Config)>>,
}

fn shared() -> MutexGuard<'static, Shared> {
    SHARED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Each endpoint has one. The last frees laminar's memory, so that a game which unloads the SDK
/// is left with nothing.
pub(super) struct User(());

impl User {
    pub fn new() -> Self {
        shared().users += 1;
        Self(())
    }
}

impl Drop for User {
    fn drop(&mut self) {
        let mut shared = shared();
        shared.users -= 1;
        if shared.users == 0 {
            shared.laminar = None;
        }
    }
}

/// What laminar puts before a plain unreliable packet.
pub(super) fn header(now: Instant) -> &'static [u8; HEADER] {
    static WRITTEN: OnceLock<[u8; HEADER]> = OnceLock::new();
    WRITTEN.get_or_init(|| {
        let mut datagram = Vec::new();
        encode_by_laminar(now, &[], &mut datagram);
        datagram.try_into().expect("laminar's header has 5 bytes")
    })
}

/// Appends `packet` to `datagrams`, framed.
pub(super) fn encode(now: Instant, packet: &[u8], datagrams: &mut Vec<u8>) {
    if is_of_handshake(packet) {
        encode_by_laminar(now, packet, datagrams);
    } else {
        datagrams.extend_from_slice(header(now));
        datagrams.extend_from_slice(packet);
    }
}

/// The packet inside a datagram.
pub(super) fn decode(now: Instant, datagram: &[u8]) -> Result<&[u8], Dropped> {
    if datagram.len() > MAX_UDP_PAYLOAD {
        return Err(Dropped::Oversized);
    }
    let packet = datagram.strip_prefix(header(now));
    let packet = packet.ok_or(Dropped::NotLaminar)?;
    if !is_of_handshake(packet) {
        return Ok(packet);
    }
    let decoded = drive(now, &mut Vec::new(), |codec, output| {
        codec.process_packet(output, datagram, now);
    });
    let length = decoded.ok_or(Dropped::NotLaminar)?.payload().len();
    Ok(&datagram[datagram.len() - length..])
}

pub(super) fn is_of_handshake(packet: &[u8]) -> bool {
    packet.first().is_some_and(|first| first & LONG_HEADER != 0)
}

fn encode_by_laminar(now: Instant, packet: &[u8], datagrams: &mut Vec<u8>) {
    drive(now, datagrams, |codec, output| {
        codec.process_event(output, Packet::unreliable(ANY_PEER, packet.to_vec()), now);
    });
}

fn drive(
    now: Instant,
    encoded: &mut Vec<u8>,
    step: impl FnOnce(&mut VirtualConnection, &mut Output<'_>),
) -> Option<Packet> {
    let mut shared = shared();
    let (codec, config) = &mut **shared.laminar.get_or_insert_with(|| {
        let config = Config::default();
        Box::new((VirtualConnection::new(ANY_PEER, &config, now), config))
    });
    let mut output = Output {
        config,
        encoded,
        decoded: None,
    };
    step(codec, &mut output);
    output.decoded
}

struct Output<'a> {
    config: &'a Config,
    encoded: &'a mut Vec<u8>,
    decoded: Option<Packet>,
}

impl ConnectionMessenger<SocketEvent> for Output<'_> {
    fn config(&self) -> &Config {
        self.config
    }

    fn send_event(&mut self, _: &SocketAddr, event: SocketEvent) {
        if let SocketEvent::Packet(packet) = event {
            self.decoded = Some(packet);
        }
    }

    fn send_packet(&mut self, _: &SocketAddr, datagram: &[u8]) {
        self.encoded.extend_from_slice(datagram);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn laminar_is_kept_while_it_has_a_user() {
        let (_staying, leaving) = (User::new(), User::new());
        encode(Instant::now(), &[LONG_HEADER], &mut Vec::new());
        drop(leaving);
        assert!(shared().laminar.is_some());
    }

    #[test]
    fn every_packet_is_framed_byte_for_byte_as_laminar_frames_it() {
        let (mut random, now) = (fastrand::Rng::with_seed(1), Instant::now());
        for length in 0..=MAX_PACKET {
            let packet: Vec<u8> = (0..length).map(|_| random.u8(..)).collect();
            let (mut ours, mut laminars) = (Vec::new(), Vec::new());
            encode(now, &packet, &mut ours);
            encode_by_laminar(now, &packet, &mut laminars);
            assert_eq!(ours, laminars);
            assert_eq!(decode(now, &laminars), Ok(&packet[..]));
            ours[length % HEADER] ^= 1;
            assert_eq!(decode(now, &ours), Err(Dropped::NotLaminar));
        }
    }
}
