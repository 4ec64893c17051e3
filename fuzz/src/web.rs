//! A web port: TCP and UDP from their first bytes, and each layer behind its handshake.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use quadmesh::gateway::client_transport;
use quadmesh::transport::web::{Orders, OwnCertificate, WebEndpoint, WebLinks, server_tls};
use quadmesh::transport::{Event, LinkId, MAX_FIRST_MESSAGE, Transmit};
use quadmesh::wire::client::MAX_FROM_CLIENT;
use quadmesh::wire::web::{self, MAX_DATAGRAM, put_frame};
use rustls::ServerConfig;
use rustls::sign::SingleCertAndKey;

use crate::Target;
use crate::browser::Browser;
use crate::cleartext::Cleartext;
use crate::puppet::{PUPPET, secret};
use crate::roles::at_turn;
use crate::script::{self, Kind, Record};
use crate::web_peer::Transport::{self, SecureWebSocket, WebSocket, WebTransport};
use crate::web_peer::{CONNECT, SESSION_STREAM, SETTINGS, STREAMS, UPGRADE, masked};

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
    let mut port = Port::new();
    for records in script::turns(script) {
        records.iter().for_each(|record| port.take(record));
        port.turn();
    }
    port.endpoint.end_all("the script is over");
    for _ in 0..2 {
        port.turn();
        port.now += Duration::from_secs(60);
    }
    let Gateway { open, heard, .. } = port.gateway;
    assert_eq!((port.endpoint.link_count(), open.len()), (0, 0));
    heard
}

struct Port {
    now: Instant,
    endpoint: WebEndpoint,
    gateway: Gateway,
    browsers: [Option<Browser>; PEERS.len()],
}

impl Port {
    fn new() -> Self {
        static TLS: LazyLock<Arc<ServerConfig>> = LazyLock::new(|| {
            let key = OwnCertificate::new(&secret(), 0).into_key();
            server_tls(Arc::new(SingleCertAndKey::from(key)))
        });
        let (now, settings) = (at_turn(0).instant, client_transport(None));
        let mut endpoint = WebEndpoint::with(now, Arc::new(Cleartext), TLS.clone(), settings);
        endpoint.begin_turn(now, true);
        Self {
            now,
            endpoint,
            gateway: Gateway::default(),
            browsers: Default::default(),
        }
    }

    fn take(&mut self, Record { kind, lane, bytes }: &Record) {
        let (lane, stream) = (usize::from(lane & 7), usize::from(lane >> 3));
        let Some(&(_, is_polite)) = PEERS.get(lane) else {
            return self.endpoint.handle_datagram(PUPPET.into(), bytes);
        };
        match (kind, self.browser(lane)) {
            (Kind::Datagram, Browser::Quic(_, peer, _)) => {
                let of_first_session = [&[0], &bytes[..]].concat();
                _ = peer.quic.datagrams().send(of_first_session.into(), true);
            }
            (Kind::Datagram, browser) => {
                let mut frame = Vec::new();
                put_frame(&mut frame, web::Kind::Datagram, bytes);
                write_frames(browser, &frame);
            }
            (_, browser) if is_polite => write_frames(browser, bytes),
            (_, browser) => browser.write(stream % STREAMS.len(), bytes),
        }
    }

    /// The first call dials, and takes the turns that the handshake and a polite request need.
    fn browser(&mut self, lane: usize) -> &mut Browser {
        if self.browsers[lane].is_none() {
            let (transport, _) = PEERS[lane];
            let browser = Browser::dial(self.now, transport, lane as u8, &mut self.endpoint);
            self.browsers[lane] = Some(browser);
            let opening: &[&[(usize, &[u8])]] = match PEERS[lane] {
                (WebSocket, false) => &[],
                (WebSocket, true) => &[&[(0, UPGRADE)]],
                (WebTransport, true) => {
                    &[&[], &[(3, SETTINGS), (0, CONNECT)], &[(1, SESSION_STREAM)]]
                }
                _ => &[&[], &[]],
            };
            for writes in opening {
                let browser = self.browser(lane);
                (writes.iter()).for_each(|(stream, bytes)| browser.write(*stream, bytes));
                self.turn();
            }
        }
        self.browsers[lane].as_mut().expect("it has dialled")
    }

    /// Carries everything once in each direction.
    fn turn(&mut self) {
        self.now += TURN;
        let (now, endpoint, mut orders) = (self.now, &mut self.endpoint, Orders::default());
        endpoint.begin_turn(now, true);
        self.gateway.links.hand_over(&mut orders);
        endpoint.obey(&mut orders);
        let browsers = &mut self.browsers;
        (browsers.iter_mut().flatten()).for_each(|it| it.send(now, endpoint));
        endpoint.handle_timeout();
        endpoint.flush(|link, bytes| {
            (browsers.iter_mut().flatten()).for_each(|it| it.hear_stream(link, bytes));
            Ok(bytes.len())
        });
        let mut datagram = Vec::new();
        while let Some(Transmit { to, .. }) = endpoint.append_datagrams(1, &mut datagram) {
            (browsers.iter_mut().flatten()).for_each(|it| it.hear_datagram(now, to, &datagram));
            datagram.clear();
        }
        let reports = endpoint.take_reports();
        (self.gateway.links).handle_reports(now, reports, endpoint.counters());
        self.gateway.listen();
    }
}

/// Writes on the session's stream of frames.
fn write_frames(browser: &mut Browser, bytes: &[u8]) {
    match browser {
        Browser::Quic(..) => browser.write(1, bytes),
        _ => (bytes.chunks(1 << 15)).for_each(|part| browser.write(0, &masked(0x82, part))),
    }
}

/// It trusts every hello, echoes all that it hears, and holds the port to its promises.
#[derive(Default)]
struct Gateway {
    links: WebLinks,
    /// With whether each is trusted.
    open: BTreeMap<LinkId, bool>,
    heard: u64,
}

impl Gateway {
    fn listen(&mut self) {
        let known = self.open.clone();
        while let Some(event) = self.links.poll_event() {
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
                    self.links.trust(link);
                    self.links.send(link, &message);
                    self.heard += 1;
                }
                Event::Datagram(link, datagram) => {
                    assert!(was_trusted && datagram.len() <= MAX_DATAGRAM);
                    self.links.send_datagram(link, &datagram);
                    self.heard += 1;
                }
            }
        }
    }
}
