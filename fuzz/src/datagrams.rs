//! What reaches a listening endpoint: any datagram, and any stream or sealed packet from a peer
//! that has finished the handshake.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Buf;
use quadmesh::transport::{Endpoint, Event, Profile, Settings};
use quinn_proto::{Dir, Side, StreamId};

use crate::Target;
use crate::bare::{ELSEWHERE, FRAMING, HOME, Keys};
use crate::cleartext::{Cleartext, EXPORTED, Peer};
use crate::puppet::secret;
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
    let (now, mut first_packet) = (at_turn(0).instant, Vec::new());
    assert!(Peer::dial(now, 2).poll(now, &mut first_packet));
    let ends = (0..5).map(|how| Record::message(END, [how, b'!']));
    let ends = ends.chain([
        Record::message(SEALED, b"\x03\x03\0\0\0\0\0\0bye"),
        Record::message(RAW, [&FRAMING[..], &first_packet].concat()),
        Record::message(RAW, [&FRAMING[..], &[0; 40]].concat()),
    ]);
    let seed = |end| [&talk[..], &[end, Record::message(WAIT, [120])]].concat();
    ends.map(seed).collect()
}

fn settings(profile: Profile) -> Settings {
    Settings {
        profile,
        max_links: 16,
        max_message: MAX_MESSAGE,
        seed: Some([1; 32]),
    }
}

fn play(script: &[Record]) -> u64 {
    thread_local! {
        /// Without an endpoint that stays, each input would make laminar's 1.9 MB afresh.
        static STAYING: Endpoint = Endpoint::client(settings(Profile::Mesh));
    }
    STAYING.with(|_| ());
    let profile = [Profile::Client, Profile::Mesh][script.len() % 2];
    let mut server = Endpoint::server_with(Arc::new(Cleartext), (&secret(), ""), settings(profile));
    let mut now = at_turn(0).instant;
    let (mut peer, mut links, mut datagrams) = (Peer::dial(now, 1), BTreeSet::new(), 0);
    exchange(now, &mut peer, &mut server);
    peer.quic.streams().open(Dir::Uni);
    for record in script.iter().take(MAX_RECORDS) {
        match (record.lane, &record.bytes[..], links.first()) {
            (WAIT, [root, ..], _) => now += Duration::from_millis(u64::from(*root).pow(2)),
            (END, [4, reason @ ..], Some(link)) => server.close(now, *link, reason),
            _ => send(now, record, &mut peer, &mut server).unwrap_or(()),
        }
        exchange(now, &mut peer, &mut server);
        while let Some(event) = server.poll_event() {
            match event {
                Event::Connected(id) => assert!(links.insert(id)),
                Event::Message(id, message) => {
                    assert!(message.len() <= MAX_MESSAGE);
                    server.trust(id);
                    server.send(id, &message);
                }
                Event::Datagram(..) => datagrams += 1,
                Event::Closed(id, _) => assert!(links.remove(&id)),
            }
        }
    }
    datagrams
}

/// Serves both ends' timers, and carries QUIC's packets both ways until there are none.
fn exchange(now: Instant, peer: &mut Peer, server: &mut Endpoint) {
    peer.quic.handle_timeout(now);
    server.handle_timeout(now);
    let (mut bytes, mut has_heard) = (Vec::new(), true);
    while std::mem::take(&mut has_heard) {
        while peer.poll(now, &mut bytes) {
            server.handle_datagram(now, HOME, &[&FRAMING[..], &bytes].concat());
        }
        while let Some(transmit) = server.poll_transmit(now, 1, &mut bytes) {
            let packet = bytes.strip_prefix(&FRAMING).expect("laminar's header");
            let is_sealed = packet[0] >> 6 == 0;
            if transmit.to == HOME && !is_sealed {
                peer.feed(now, packet);
                has_heard = true;
            }
        }
    }
}

/// QUIC may refuse, as it does a write to a stream that has ended.
fn send(now: Instant, record: &Record, peer: &mut Peer, server: &mut Endpoint) -> Option<()> {
    let [own, servers] = [Side::Client, Side::Server].map(|by| StreamId::new(by, Dir::Uni, 0));
    let quic = &mut peer.quic;
    match (record.lane, &record.bytes[..]) {
        (STREAM, bytes) => quic.send_stream(own).write(bytes).map(drop).ok()?,
        (SEALED, bytes) => server.handle_datagram(now, HOME, &seal(bytes)?),
        (SEALED_ELSEWHERE, bytes) => server.handle_datagram(now, ELSEWHERE, &seal(bytes)?),
        (END, [0, ..]) => quic.send_stream(own).finish().ok()?,
        (END, [1, ..]) => quic.send_stream(own).reset(0u8.into()).ok()?,
        (END, [2, ..]) => quic.recv_stream(servers).stop(0u8.into()).ok()?,
        (END, [code, reason @ ..]) => quic.close(now, (code / 4).into(), reason.to_vec().into()),
        (_, datagram) => server.handle_datagram(now, ELSEWHERE, datagram),
    }
    Some(())
}

fn seal(mut bytes: &[u8]) -> Option<Vec<u8>> {
    let (kind, counter) = (bytes.try_get_u8().ok()?, bytes.try_get_uint_le(6).ok()?);
    Some(Keys([EXPORTED; _], [EXPORTED; _]).seal(kind, counter, bytes))
}
