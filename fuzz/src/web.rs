//! A web port: TCP and UDP from their first bytes, and each layer behind a real handshake.

use std::collections::BTreeMap;
use std::time::Duration;

use quadmesh::transport::{Event, LinkId, MAX_FIRST_MESSAGE};
use quadmesh::wire::client::MAX_FROM_CLIENT;
use quadmesh::wire::web::{self, MAX_DATAGRAM, put_frame};

use crate::Target;
use crate::script::{self, Kind, Record};
use crate::web_peer::Transport::{self, SecureWebSocket, WebSocket, WebTransport};
use crate::web_peer::{CONNECT, SESSION_STREAM, SETTINGS, STREAMS, UPGRADE, masked};
use crate::web_rig::Rig;

/// A lane's low three bits choose one of these, with whether it asks for a session by itself. The
/// rest choose a raw QUIC stream. The other lanes are raw UDP.
const PEERS: [(Transport, bool); 5] = [
    (WebSocket, false),
    (SecureWebSocket, false),
    (WebTransport, false),
    (WebSocket, true),
    (WebTransport, true),
];
const TURN: Duration = Duration::from_millis(50);
const HANDSHAKE_TURNS: usize = 4;

pub const WEB: Target = Target {
    seeds,
    play,
    decodes: |_| false,
};

fn seeds() -> Vec<Vec<Record>> {
    use web::Kind::{Close, Datagram, Message, Ping};
    let frames = [Message, Message, Ping, Datagram, Message, Close].map(|kind| {
        let mut frame = Vec::new();
        put_frame(&mut frame, kind, b"a body");
        frame
    });
    let in_fragments = frames.iter().map(|frame| {
        let (first, last) = frame.split_at(3);
        [masked(0x02, first), masked(0x89, b"?"), masked(0x80, last)].concat()
    });
    let websocket = Vec::from_iter([UPGRADE.to_vec()].into_iter().chain(in_fragments));
    let on = |lane: u8, parts: &[Vec<u8>]| {
        let turns = parts
            .iter()
            .map(|it| [Record::message(lane, &it[..]), Record::TURN, Record::TURN]);
        Vec::from_iter(turns.flatten())
    };
    let stream = |number: u8| 2 + 8 * number;
    let session = [
        on(stream(3), &[SETTINGS.into()]),
        on(stream(0), &[CONNECT.into()]),
        on(stream(1), &[SESSION_STREAM.into()]),
        on(stream(1), &frames[..2]),
        vec![Record::new(Kind::Datagram, 2, "an input"), Record::TURN],
        on(5, &[vec![0xc0; 1200]]),
    ];
    vec![
        on(0, &websocket),
        on(1, &websocket),
        session.concat(),
        on(3, &frames),
        on(4, &frames),
    ]
}

fn play(script: &[Record]) -> u64 {
    let (mut rig, mut gateway) = (Rig::new(), Gateway::default());
    let mut places = [None; PEERS.len()];
    for records in script::turns(script) {
        for Record { kind, lane, bytes } in records {
            let (lane, stream) = (usize::from(lane & 7), usize::from(lane >> 3));
            let Some(&(transport, is_polite)) = PEERS.get(lane) else {
                let from = std::net::SocketAddr::from(([203, 0, 113, 1], 1));
                rig.endpoint.handle_datagram(from.into(), bytes);
                continue;
            };
            let place = *places[lane].get_or_insert_with(|| {
                let place = rig.add(transport, is_polite);
                (0..HANDSHAKE_TURNS).for_each(|_| gateway.turn(&mut rig));
                place
            });
            let peer = &mut rig.peers[place].peer;
            match kind {
                Kind::Datagram => peer.send(web::Kind::Datagram, bytes),
                _ if is_polite => peer.write(bytes),
                _ => peer.write_raw(stream % STREAMS.len(), bytes),
            }
        }
        gateway.turn(&mut rig);
    }
    rig.endpoint.end_all("the script is over");
    for _ in 0..2 {
        gateway.turn(&mut rig);
        rig.now += Duration::from_secs(60);
    }
    assert_eq!((rig.endpoint.link_count(), gateway.open.len()), (0, 0));
    gateway.heard
}

/// It trusts every hello, echoes all that it hears, and holds the port to its promises.
#[derive(Default)]
struct Gateway {
    /// With whether each is trusted.
    open: BTreeMap<LinkId, bool>,
    heard: u64,
}

impl Gateway {
    fn turn(&mut self, rig: &mut Rig) {
        let known = self.open.clone();
        for event in rig.turn(TURN) {
            let was_trusted = known.get(&event.link()) == Some(&true);
            match event {
                Event::Connected(link) => assert_eq!(self.open.insert(link, false), None),
                Event::Closed(link, _) => assert!(self.open.remove(&link).is_some()),
                Event::Message(link, message) => {
                    assert_eq!(self.open.insert(link, true), Some(was_trusted));
                    let limit = if was_trusted {
                        MAX_FROM_CLIENT
                    } else {
                        MAX_FIRST_MESSAGE
                    };
                    assert!(message.len() <= limit);
                    rig.links.trust(link);
                    rig.links.send(link, &message);
                    self.heard += 1;
                }
                Event::Datagram(link, datagram) => {
                    assert!(was_trusted && datagram.len() <= MAX_DATAGRAM);
                    rig.links.send_datagram(link, &datagram);
                    self.heard += 1;
                }
            }
        }
    }
}
