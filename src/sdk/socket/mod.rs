//! The UDP socket under a transport endpoint.
//!
//! Nothing here waits for the network, and no error reaches the caller once the socket is bound:
//! a datagram that cannot be sent or read is a lost one, which the transport already survives.

mod receiving;
mod senders;
mod sending;

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use quinn_udp::{UdpSockRef, UdpSocketState};
use tokio::io::Interest;
use tokio::net::UdpSocket;

pub use self::receiving::Arrival;
use self::receiving::MAX_RECEIVE_BATCH;
pub use self::senders::MIN_SHARED_BATCH;
use self::senders::Senders;
use crate::transport::Endpoint;

/// Asked of the kernel for each direction. It grants at most its own limit, and charges only
/// for what waits.
const KERNEL_BUFFER: usize = 8 << 20;

/// A UDP socket that batches, with `sendmmsg`, `recvmmsg`, GSO and GRO where the kernel has them.
pub struct Socket {
    port: Arc<Port>,
    senders: Mutex<Senders>,
}

/// How a socket is set up.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// It is never `readable`, for a caller that receives on a timer. With many peers that costs
    /// far less than waking for each datagram.
    pub polled: bool,
    /// One system call for each datagram, as on a system that has nothing better.
    pub plain: bool,
    /// Threads that seal and send large batches. They start with the first.
    pub senders: usize,
}

/// What the threads of a socket share.
struct Port {
    io: Io,
    calls: Calls,
    address: SocketAddr,
}

enum Io {
    Awaited(UdpSocket),
    /// Unknown to tokio, so that no datagram wakes the thread.
    Polled(std::net::UdpSocket),
}

enum Calls {
    Batched(UdpSocketState),
    /// A second handle on the socket, as tokio's own calls go by the readiness that it has seen.
    Plain(std::net::UdpSocket),
}

impl Io {
    fn as_ref(&self) -> UdpSockRef<'_> {
        match self {
            Self::Awaited(socket) => socket.into(),
            Self::Polled(socket) => socket.into(),
        }
    }
}

impl Socket {
    /// Must be called inside a tokio runtime. Fails if the port is in use.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        Self::bind_with(address, Options::default())
    }

    /// A socket for many clients: polled, with a sender for each core but the caller's.
    pub fn bind_polled(address: SocketAddr) -> io::Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let options = Options {
            polled: true,
            plain: false,
            senders: cores - 1,
        };
        Self::bind_with(address, options)
    }

    /// A socket on a free port, from which all of `peers` can be reached.
    pub fn bind_toward(peers: &[SocketAddr]) -> io::Result<Self> {
        Self::bind(Self::any_port_toward(peers))
    }

    /// The address that `bind_toward` binds.
    pub fn any_port_toward(peers: &[SocketAddr]) -> SocketAddr {
        let local = peers
            .iter()
            .all(|peer| peer.is_ipv4() && peer.ip().is_loopback());
        let ip: IpAddr = match peers.iter().all(SocketAddr::is_ipv4) {
            true if local => Ipv4Addr::LOCALHOST.into(),
            true => Ipv4Addr::UNSPECIFIED.into(),
            false => Ipv6Addr::UNSPECIFIED.into(),
        };
        (ip, 0).into()
    }

    /// Unless it is polled, this must be called inside a tokio runtime.
    pub fn bind_with(address: SocketAddr, options: Options) -> io::Result<Self> {
        let socket = std::net::UdpSocket::bind(address)?;
        socket.set_nonblocking(true)?;
        let state = (!options.plain).then(|| UdpSocketState::new((&socket).into()));
        let calls = match state {
            Some(Ok(state)) => {
                raise_buffer(|size| state.set_recv_buffer_size((&socket).into(), size));
                raise_buffer(|size| state.set_send_buffer_size((&socket).into(), size));
                // Nothing here reads the ECN bits, whose control message is a twelfth of a read.
                #[cfg(target_os = "linux")]
                let _ = (
                    rustix::net::sockopt::set_ip_recvtos(&socket, false),
                    rustix::net::sockopt::set_ipv6_recvtclass(&socket, false),
                );
                Calls::Batched(state)
            }
            // Some sandboxes refuse the options that batching needs.
            Some(Err(_)) | None => {
                #[cfg(unix)]
                raise_buffer(|size| {
                    Ok(rustix::net::sockopt::set_socket_recv_buffer_size(
                        &socket, size,
                    )?)
                });
                Calls::Plain(socket.try_clone()?)
            }
        };
        let port = Port {
            address: socket.local_addr()?,
            calls,
            io: match options.polled {
                true => Io::Polled(socket),
                false => Io::Awaited(UdpSocket::from_std(socket)?),
            },
        };
        Ok(Self {
            port: Arc::new(port),
            senders: Mutex::new(Senders::new(options.senders)),
        })
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.port.address
    }

    /// Waits until `receive` may find something. Cancel-safe.
    pub async fn readable(&self) {
        // This fails only while the runtime shuts down, which also drops the waiting task.
        match &self.port.io {
            Io::Awaited(socket) if socket.readable().await.is_ok() => {}
            _ => std::future::pending().await,
        }
    }

    /// Hands the endpoint what has arrived, and says how many datagrams that was. It asks the
    /// kernel even if tokio has not yet seen the socket become readable.
    pub fn receive(&self, now: Instant, endpoint: &mut Endpoint) -> usize {
        self.read_into((now, endpoint))
    }

    /// Like `receive`, for a caller that wants to know when each datagram came.
    pub fn receive_each(&self, deliver: impl FnMut(Arrival, &[u8])) -> usize {
        self.read_into(deliver)
    }

    fn read_into(&self, mut reader: impl receiving::Reader) -> usize {
        let mut count = None;
        if let Io::Awaited(socket) = &self.port.io {
            // `WouldBlock` is how tokio is told to clear the socket's readiness.
            let _ = socket.try_io(Interest::READABLE, || {
                match *count.insert(self.port.drain(&mut reader)) {
                    MAX_RECEIVE_BATCH.. => Ok(()),
                    _ => Err(io::ErrorKind::WouldBlock.into()),
                }
            });
        }
        count.unwrap_or_else(|| self.port.drain(&mut reader))
    }

    /// Sends all that the endpoint has to send, or leaves a large batch of datagrams to the
    /// senders. It waits for them only if they are several batches behind.
    pub fn transmit(&self, now: Instant, endpoint: &mut Endpoint) {
        let mut senders = self.senders.lock().unwrap_or_else(PoisonError::into_inner);
        let is_shared = senders.should_take(&self.port, endpoint.queued_datagrams());
        self.port.send_all(
            |segments, buffer| match endpoint.append_quic(now, segments, buffer) {
                None if !is_shared => endpoint.append_datagrams(segments, buffer),
                transmit => transmit,
            },
        );
        if is_shared {
            senders.take(endpoint);
        }
    }
}

impl std::fmt::Debug for Socket {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "Socket({})", self.port.address)
    }
}

/// Linux clamps a size that is too large, but other systems refuse it.
fn raise_buffer(set: impl Fn(usize) -> io::Result<()>) {
    let mut sizes = (0..6).map(|halvings| KERNEL_BUFFER >> halvings);
    if !sizes.any(|size| set(size).is_ok()) {
        tracing::debug!("the socket keeps the system's default buffer size");
    }
}
