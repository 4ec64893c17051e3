//! What reaches a listening endpoint: any datagram, and any stream or sealed packet from a peer
//! that has finished the handshake.

use std::time::{Duration, Instant};

use bytes::Buf;
use quadmesh::transport::{Endpoint, Event, Profile};
use quinn_proto::{Dir, Side, StreamId};

use crate::Target;
use crate::bare::{BarePeer, ELSEWHERE, FRAMING, HOME};
use crate::puppet::{PIN, secret, settings};
use crate::roles::at_turn;
use crate::script::Record;

/// The bytes are a whole datagram.
const RAW: u8 = 0;
/// They go on the stream, lengths and all.
const STREAM: u8 = 1;
/// They are a kind, a counter of 6 bytes and a payload. They are sealed, and come from the link's
/// address or from another.
const SEALED: u8 = 2;
const SEALED_ELSEWHERE: u8 = 3;
/// The first byte says how the peer ends its stream or link, or that the server does.
const END: u8 = 4;
/// The first byte is the root of the milliseconds that pass.
const WAIT: u8 = 5;

const MAX_RECORDS: usize = 64;
const MAX_MESSAGE: usize = 1 << 20;

pub const DATAGRAMS: Target = Target {
    seeds,
    play,
    decodes: |_| false,
};

fn seeds() -> Vec<Vec<Record>> {
    let talk = [
        Record::message(STREAM, b"\x05\0\0\0hello\x06\0\0\0spl"),
        Record::message(SEALED, b"\0\0\0\0\0\0\0input"),
        Record::message(WAIT, [8]),
        Record::message(STREAM, b"it."),
        Record::message(SEALED_ELSEWHERE, b"\x01\x02\0\0\0\0\0"),
        Record::message(SEALED, b"\x02\x01\0\0\0\0\0"),
    ];
    let now = at_turn(0).instant;
    let first_datagram = BarePeer::dial(now, PIN.0).next_datagram(now);
    let ends = (0..5).map(|how| Record::message(END, [how, b'!']));
    let ends = ends.chain([
        Record::message(SEALED, b"\x03\x03\0\0\0\0\0\0bye"),
        Record::message(RAW, first_datagram.expect("a handshake begins")),
        Record::message(RAW, [&FRAMING[..], &[0; 40]].concat()),
    ]);
    let seed = |end| [&talk[..], &[end, Record::message(WAIT, [120])]].concat();
    ends.map(seed).collect()
}

fn play(script: &[Record]) -> u64 {
    let profile = [Profile::Client, Profile::Mesh][script.len() % 2];
    let mut server = Endpoint::server(&secret(), settings(profile));
    let mut now = at_turn(0).instant;
    let (mut peer, mut link, mut datagrams) = (BarePeer::dial(now, PIN.0), None, 0);
    peer.exchange(now, &mut server);
    peer.quic.streams().open(Dir::Uni);
    for record in script.iter().take(MAX_RECORDS) {
        match (record.lane, &record.bytes[..], link) {
            (WAIT, [root, ..], _) => now += Duration::from_millis(u64::from(*root).pow(2)),
            (END, [4, reason @ ..], Some(link)) => server.close(now, link, reason),
            _ => send(now, record, &mut peer, &mut server).unwrap_or(()),
        }
        peer.exchange(now, &mut server);
        while let Some(event) = server.poll_event() {
            match event {
                Event::Connected(id) => link = Some(id),
                Event::Message(id, message) => {
                    assert!(message.len() <= MAX_MESSAGE);
                    server.trust(id);
                    server.send(id, &message);
                }
                Event::Datagram(..) => datagrams += 1,
                Event::Closed(id, _) => assert_eq!(link.take(), Some(id)),
            }
        }
    }
    datagrams
}

/// QUIC may refuse, as it does a write to a stream that has ended.
fn send(now: Instant, record: &Record, peer: &mut BarePeer, server: &mut Endpoint) -> Option<()> {
    let [own, servers] = [Side::Client, Side::Server].map(|by| StreamId::new(by, Dir::Uni, 0));
    let quic = &mut peer.quic;
    match (record.lane, &record.bytes[..]) {
        (STREAM, bytes) => quic.send_stream(own).write(bytes).map(drop).ok()?,
        (SEALED, bytes) => server.handle_datagram(now, HOME, &seal(peer, bytes)?),
        (SEALED_ELSEWHERE, bytes) => server.handle_datagram(now, ELSEWHERE, &seal(peer, bytes)?),
        (END, [0, ..]) => quic.send_stream(own).finish().ok()?,
        (END, [1, ..]) => quic.send_stream(own).reset(0u8.into()).ok()?,
        (END, [2, ..]) => quic.recv_stream(servers).stop(0u8.into()).ok()?,
        (END, [code, reason @ ..]) => quic.close(now, (code / 4).into(), reason.to_vec().into()),
        (_, datagram) => server.handle_datagram(now, ELSEWHERE, datagram),
    }
    Some(())
}

fn seal(peer: &BarePeer, mut bytes: &[u8]) -> Option<Vec<u8>> {
    let (kind, counter) = (bytes.try_get_u8().ok()?, bytes.try_get_uint_le(6).ok()?);
    Some(peer.keys()?.seal(kind, counter, bytes))
}
