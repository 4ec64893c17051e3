//! What reaches a listening endpoint: any datagram, and any stream or sealed packet from a peer
//! that has finished the handshake.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use quadmesh::transport::{Endpoint, Event, Profile};
use quinn_proto::{Dir, Side, StreamId};

use crate::Target;
use crate::puppet::{PUPPET, secret, settings};
use crate::rogue::{self, Rogue};
use crate::roles::at_turn;
use crate::script::Record;

/// The bytes are a whole datagram.
const RAW: u8 = 0;
/// They go on the stream, lengths and all.
const STREAM: u8 = 1;
/// They are sealed, and come from the link's address or from another.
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
    let ends = (0..5).map(|how| Record::message(END, [how, b'!']));
    let ends = ends.chain([
        Record::message(SEALED, b"\x03\x03\0\0\0\0\0\0bye"),
        Record::message(RAW, rogue::first_datagram()),
        Record::message(RAW, [&rogue::FRAMING[..], &[0; 40]].concat()),
    ]);
    let seed = |end| [&talk[..], &[end, Record::message(WAIT, [120])]].concat();
    ends.map(seed).collect()
}

fn play(script: &[Record]) -> u64 {
    let profile = [Profile::Client, Profile::Mesh][script.len() % 2];
    let mut server = Endpoint::server(&secret(), settings(profile));
    let mut now = at_turn(0).instant;
    let (mut rogue, mut link, mut datagrams) = (Rogue::dial(now), None, 0);
    rogue.exchange(now, &mut server);
    rogue.quic.streams().open(Dir::Uni);
    for record in script.iter().take(MAX_RECORDS) {
        match (record.lane, &record.bytes[..], link) {
            (WAIT, [root, ..], _) => now += Duration::from_millis(u64::from(*root).pow(2)),
            (END, [4, reason @ ..], Some(link)) => server.close(now, link, reason),
            _ => send(now, record, &mut rogue, &mut server).unwrap_or(()),
        }
        server.handle_timeout(now);
        rogue.exchange(now, &mut server);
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
fn send(now: Instant, record: &Record, rogue: &mut Rogue, server: &mut Endpoint) -> Option<()> {
    let [own, servers] = [Side::Client, Side::Server].map(|by| StreamId::new(by, Dir::Uni, 0));
    let (quic, elsewhere) = (&mut rogue.quic, SocketAddr::new(PUPPET.ip(), 9));
    match (record.lane, &record.bytes[..]) {
        (STREAM, bytes) => quic.send_stream(own).write(bytes).map(drop).ok()?,
        (SEALED, bytes) => server.handle_datagram(now, PUPPET, &rogue.seal(bytes)?),
        (SEALED_ELSEWHERE, bytes) => server.handle_datagram(now, elsewhere, &rogue.seal(bytes)?),
        (END, [0, ..]) => quic.send_stream(own).finish().ok()?,
        (END, [1, ..]) => quic.send_stream(own).reset(0u8.into()).ok()?,
        (END, [2, ..]) => quic.recv_stream(servers).stop(0u8.into()).ok()?,
        (END, [code, reason @ ..]) => quic.close(now, (code / 4).into(), reason.to_vec().into()),
        (_, datagram) => server.handle_datagram(now, elsewhere, datagram),
    }
    Some(())
}
