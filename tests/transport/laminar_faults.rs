//! Why laminar only frames our datagrams: each fault of its reliable modes that
//! `docs/transport.md` cites, on its default settings. A test that fails here after an upgrade
//! means that the page must change.

use std::net::SocketAddr;
use std::time::Instant;

use laminar::{Config, Connection, ConnectionMessenger, Packet, SocketEvent, VirtualConnection};

use crate::network::{ms, noise};

/// One end of a laminar connection, driven as laminar's own socket drives it.
struct End {
    connection: VirtualConnection,
    output: Output,
}

#[derive(Default)]
struct Output {
    config: Config,
    datagrams: Vec<Vec<u8>>,
    messages: Vec<Vec<u8>>,
}

impl ConnectionMessenger<SocketEvent> for Output {
    fn config(&self) -> &Config {
        &self.config
    }

    fn send_event(&mut self, _: &SocketAddr, event: SocketEvent) {
        if let SocketEvent::Packet(packet) = event {
            self.messages.push(packet.payload().to_vec());
        }
    }

    fn send_packet(&mut self, _: &SocketAddr, datagram: &[u8]) {
        self.datagrams.push(datagram.to_vec());
    }
}

impl End {
    fn new(now: Instant) -> Self {
        let mut output = Output::default();
        let peer = ([192, 0, 2, 1], 1).into();
        let connection = VirtualConnection::create_connection(&mut output, peer, now);
        Self { connection, output }
    }

    fn send(&mut self, now: Instant, message: Vec<u8>) {
        let packet = Packet::reliable_ordered(self.connection.remote_address, message, None);
        self.connection.process_event(&mut self.output, packet, now);
    }

    fn flush_to(&mut self, now: Instant, peer: &mut Self) {
        self.connection.update(&mut self.output, now);
        for datagram in self.output.datagrams.drain(..) {
            peer.connection
                .process_packet(&mut peer.output, &datagram, now);
        }
    }

    fn disconnects(&mut self, now: Instant) -> bool {
        self.connection.should_drop(&mut self.output, now)
    }
}

fn ends() -> (Instant, End, End) {
    let now = Instant::now();
    (now, End::new(now), End::new(now))
}

#[test]
fn laminar_never_resends_the_last_packet_of_a_burst() {
    let (mut now, mut sender, mut receiver) = ends();
    (0..10).for_each(|index| sender.send(now, vec![index]));
    sender.output.datagrams.pop();
    // The receiver keeps talking, so the sender has its acknowledgements throughout.
    for _ in 0..80 {
        now += ms(50);
        sender.flush_to(now, &mut receiver);
        receiver.send(now, vec![0]);
        receiver.flush_to(now, &mut sender);
    }
    assert_eq!(sender.output.messages.len(), 80);
    assert_eq!(receiver.output.messages.len(), 9);
}

#[test]
fn laminar_disconnects_at_a_hundred_packets_a_tick_with_no_loss() {
    let ticks_survived = |packets_a_tick| {
        let (mut now, mut sender, mut receiver) = ends();
        let survives = |_: &u32| {
            now += ms(50);
            (0..packets_a_tick).for_each(|index| sender.send(now, vec![index]));
            sender.flush_to(now, &mut receiver);
            receiver.send(now, vec![0]);
            receiver.flush_to(now, &mut sender);
            !sender.disconnects(now)
        };
        (0..100).take_while(survives).count()
    };
    assert_eq!(ticks_survived(10), 100);
    assert!(ticks_survived(100) < 20);
}

#[test]
fn laminar_delivers_a_corrupt_message_when_its_fragments_are_reordered() {
    let message = noise(0, 3000);
    let delivered = |reorder: fn(&mut [Vec<u8>])| {
        let (now, mut sender, mut receiver) = ends();
        sender.send(now, message.clone());
        reorder(&mut sender.output.datagrams);
        sender.flush_to(now, &mut receiver);
        receiver.output.messages.remove(0)
    };
    assert!(delivered(|_| {}) == message);
    let corrupt = delivered(|fragments| fragments.swap(1, 2));
    assert!(corrupt.len() == message.len() && corrupt != message);
}

#[test]
fn laminar_loses_the_first_messages_of_a_peer_that_restarts_on_its_address() {
    let (now, mut sender, mut receiver) = ends();
    (0..5).for_each(|index| sender.send(now, vec![index]));
    sender.flush_to(now, &mut receiver);

    let mut restarted = End::new(now);
    (10..17).for_each(|index| restarted.send(now, vec![index]));
    restarted.flush_to(now, &mut receiver);
    assert_eq!(receiver.output.messages.concat(), [0, 1, 2, 3, 4, 15, 16]);
}
