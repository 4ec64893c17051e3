//! W1's datagrams on bare sockets: what any server pays the kernel that sends each client one
//! datagram a tick and reads one back. It builds, seals and checks nothing.

use std::net::{SocketAddr, UdpSocket};
use std::time::Duration;

use crate::TICK_HZ;
use crate::measuring::thread_cpu;

const CLIENTS: usize = 200;
const IN_VIEW: f64 = 94.0;
/// About the sizes of a snapshot and an input on W1, with the transport's bytes.
const SNAPSHOT: [u8; 300] = [0; 300];
const INPUT: [u8; 60] = [0; 60];

pub fn floor(seconds: Option<u64>) -> Vec<bool> {
    let bind = || {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket
            .set_read_timeout(Some(Duration::from_secs(5)))
            .unwrap();
        (socket.local_addr().unwrap(), socket)
    };
    let (address, server) = bind();
    rustix::net::sockopt::set_socket_recv_buffer_size(&server, 1 << 20).unwrap();
    let (peers, clients): (Vec<_>, Vec<_>) = (0..CLIENTS).map(|_| bind()).unzip();
    let (ticks, mut buffer) = (seconds.unwrap_or(5) * TICK_HZ, [0; 2048]);
    let [mut sending, mut receiving] = [Duration::ZERO; 2];
    for _ in 0..ticks {
        sending += thread_cpu(|| send_to_all(&server, &peers)).1;
        for client in &clients {
            assert_eq!(client.recv(&mut buffer).unwrap(), SNAPSHOT.len());
            client.send_to(&INPUT, address).unwrap();
        }
        let receive_all = || {
            for _ in 0..CLIENTS {
                assert_eq!(server.recv_from(&mut buffer).unwrap().0, INPUT.len());
            }
        };
        receiving += thread_cpu(receive_all).1;
        std::thread::sleep(Duration::from_secs(1) / TICK_HZ as u32);
    }
    let datagrams = ticks as f64 * CLIENTS as f64;
    let [sending, receiving] = [sending, receiving].map(|cpu| cpu.as_secs_f64() * 1e6 / datagrams);
    let figures = serde_json::json!({
        "peer": "bare sockets",
        "case": "floor",
        "mode": "live",
        "us_per_send": sending,
        "us_per_receive": receiving,
        "cpu_us_per_update": (sending + receiving) / IN_VIEW,
    });
    println!("{figures}");
    Vec::new()
}

#[cfg(target_os = "linux")]
fn send_to_all(server: &UdpSocket, peers: &[SocketAddr]) {
    use rustix::net::{MMsgHdr, SendAncillaryBuffer, SendFlags, SocketAddrAny, sendmmsg};

    let data = [std::io::IoSlice::new(&SNAPSHOT)];
    let part = |peer: &SocketAddr| (SocketAddrAny::from(*peer), SendAncillaryBuffer::default());
    let mut parts: Vec<_> = peers.iter().map(part).collect();
    let messages = parts.iter_mut();
    let messages = messages.map(|(to, control)| MMsgHdr::new_with_addr(to, &data, control));
    let sent = sendmmsg(
        server,
        &mut messages.collect::<Vec<_>>(),
        SendFlags::empty(),
    );
    assert_eq!(sent, Ok(peers.len()));
}

#[cfg(not(target_os = "linux"))]
fn send_to_all(server: &UdpSocket, peers: &[SocketAddr]) {
    for peer in peers {
        server.send_to(&SNAPSHOT, peer).unwrap();
    }
}
