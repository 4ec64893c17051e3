use quadmesh_client::{Event, Options};
use quadmesh_core::wire::Role;
use quadmesh_core::wire::web::{FrameReader, put_frame};

use super::*;
use Transport::{WebSocket, WebTransport};

/// A socket's ID is its index.
#[derive(Default)]
struct Recorder(Vec<Socket>);

struct Socket {
    route: Route,
    written: Vec<u8>,
    is_closed: bool,
}

impl Network for Recorder {
    fn open(&mut self, route: Route) -> SocketId {
        self.0.push(Socket {
            route,
            written: Vec::new(),
            is_closed: false,
        });
        self.0.len() as SocketId - 1
    }

    fn write(&mut self, socket: SocketId, bytes: &[u8]) {
        self.0[socket as usize].written.extend(bytes);
    }

    fn send_unless_busy(&mut self, _: SocketId, _: &[u8]) {}

    fn close(&mut self, socket: SocketId) {
        self.0[socket as usize].is_closed = true;
    }
}

struct Scene {
    dialer: Dialer<Recorder>,
    now: Instant,
}

impl Scene {
    fn new(addresses: &[&str]) -> Self {
        let now = Instant::now();
        let connection = Connection::new(Options::new(), Role::Player, b"key".to_vec(), 1);
        let addresses = (addresses.iter().map(|it| it.to_string()).collect(), 0);
        let transports = vec![WebTransport, WebSocket];
        let mut dialer = Dialer::new(now, connection, Recorder::default(), addresses, transports);
        dialer.advance(now);
        Self { dialer, now }
    }

    /// Wakes the dialler only when it has asked to be woken.
    fn wait(&mut self, millis: u64) {
        self.now += Duration::from_millis(millis);
        while let Some(due) = self.dialer.deadline().filter(|due| *due <= self.now) {
            self.dialer.advance(due);
        }
    }

    fn report(&mut self, socket: SocketId, event: SocketEvent<'_>) {
        self.dialer.handle(self.now, socket, event);
        self.dialer.advance(self.now);
    }

    fn receive(&mut self, socket: SocketId, kind: Kind, body: &[u8]) {
        let mut frame = Vec::new();
        put_frame(&mut frame, kind, body);
        for byte in frame {
            self.report(socket, SocketEvent::Bytes(&[byte]));
        }
    }

    fn dialled(&self) -> Vec<(usize, Transport)> {
        let routes = self.dialer.network.0.iter().map(|socket| socket.route);
        routes.map(|it| (it.address, it.transport)).collect()
    }

    fn unclosed(&self) -> Vec<usize> {
        let sockets = &self.dialer.network.0;
        let numbers = 0..sockets.len();
        numbers.filter(|it| !sockets[*it].is_closed).collect()
    }

    fn sent(&self, socket: usize, kind: Kind) -> Vec<bytes::Bytes> {
        let mut frames = FrameReader::default();
        frames.push(&self.dialer.network.0[socket].written);
        let all = std::iter::from_fn(|| frames.next(4096).unwrap());
        all.filter(|it| it.0 == kind).map(|it| it.1).collect()
    }

    fn losses(&mut self) -> Vec<String> {
        let events = std::iter::from_fn(|| self.dialer.connection.next_event());
        let loss = |event| match event {
            Event::Disconnected(why) => Some(why.to_string()),
            _ => None,
        };
        events.filter_map(loss).collect()
    }
}

#[test]
fn where_udp_is_blocked_a_websocket_is_dialled_after_a_second_and_alone_gets_the_hello() {
    let mut scene = Scene::new(&["a:1"]);
    scene.wait(999);
    assert_eq!(scene.dialled(), [(0, WebTransport)]);
    scene.wait(1);
    assert_eq!(scene.dialled(), [(0, WebTransport), (0, WebSocket)]);
    scene.report(1, SocketEvent::Opened);
    assert_eq!(scene.dialer.transport(), Some(WebSocket));
    assert_eq!(scene.unclosed(), [1]);
    let hellos = [0, 1].map(|socket| scene.sent(socket, Kind::Message).len());
    assert_eq!(hellos, [0, 1]);
    assert_eq!(scene.losses(), [""; 0]);
}

#[test]
fn a_round_that_fails_names_each_cause_and_is_tried_again() {
    let mut scene = Scene::new(&["a:1"]);
    scene.report(0, SocketEvent::Ended("not supported"));
    assert_eq!(scene.dialled().len(), 2, "the fallback does not wait");
    scene.wait(5000);
    let told = "no daemon answers at a:1 (WebTransport: not supported; WebSocket: timed out)";
    assert_eq!(scene.losses(), [told]);
    scene.wait(50);
    assert_eq!(scene.dialled()[2..], [(0, WebTransport)]);
}

#[test]
fn a_silent_gateway_is_left_for_one_that_opens() {
    let mut scene = Scene::new(&["a:1", "b:1"]);
    scene.report(0, SocketEvent::Opened);
    scene.wait(1500);
    assert_eq!(scene.dialled(), [(0, WebTransport), (1, WebTransport)]);
    scene.report(1, SocketEvent::Opened);
    assert_eq!(scene.unclosed(), [1]);
    assert_eq!(scene.sent(1, Kind::Message).len(), 1);
    assert_eq!(scene.losses().len(), 1);
}

#[test]
fn a_gateway_that_speaks_again_keeps_its_link() {
    let mut scene = Scene::new(&["a:1", "b:1"]);
    scene.report(0, SocketEvent::Opened);
    scene.wait(2000);
    assert_eq!(scene.unclosed(), [0, 1]);
    scene.receive(0, Kind::Ping, &[]);
    assert_eq!(scene.unclosed(), [0]);
    assert_eq!(scene.losses(), [""; 0]);
}

#[test]
fn the_only_gateway_is_dialled_again_after_five_seconds_of_silence() {
    let mut scene = Scene::new(&["a:1"]);
    scene.report(0, SocketEvent::Opened);
    scene.wait(4999);
    assert_eq!(scene.unclosed(), [0]);
    scene.wait(1001);
    assert_eq!(scene.unclosed(), [1]);
}

#[test]
fn arrivals_alone_keep_the_link_alive_and_measure_it() {
    let mut scene = Scene::new(&["a:1"]);
    scene.report(0, SocketEvent::Opened);
    for _ in 0..20 {
        scene.now += Duration::from_millis(250);
        scene.receive(0, Kind::Ping, &[]);
    }
    let pings = scene.sent(0, Kind::Ping);
    assert_eq!(pings.len(), 10);
    scene.receive(0, Kind::Pong, &pings[9]);
    let round_trip = scene.dialer.connection.round_trip();
    assert_eq!(round_trip, Some(Duration::from_millis(250)));
}

#[test]
fn a_final_refusal_ends_all_dialling() {
    let mut scene = Scene::new(&["a:1", "b:1"]);
    scene.report(0, SocketEvent::Opened);
    let refusal = Refusal::new(RefusalKind::Kicked, "go away");
    scene.receive(0, Kind::Close, &wire::encode(&refusal));
    assert_eq!(scene.losses(), ["go away"]);
    assert_eq!((scene.unclosed(), scene.dialer.deadline()), (vec![], None));
}

#[test]
fn a_broken_stream_is_closed_and_the_next_address_is_dialled() {
    let mut scene = Scene::new(&["a:1", "b:1"]);
    scene.report(0, SocketEvent::Opened);
    scene.report(0, SocketEvent::Bytes(&[0xff; 16]));
    scene.wait(50);
    assert_eq!(scene.unclosed(), [1]);
    assert_eq!(scene.dialled()[1], (1, WebTransport));
}

#[test]
fn a_datagram_that_is_no_snapshot_closes_the_link_with_a_reason() {
    let mut scene = Scene::new(&["a:1"]);
    scene.report(0, SocketEvent::Opened);
    scene.report(0, SocketEvent::Datagram(&[]));
    let reason = Refusal::decode(&scene.sent(0, Kind::Close)[0]).unwrap();
    assert_eq!(reason.kind, RefusalKind::Malformed);
    assert_eq!(scene.dialer.transport(), None);
}
