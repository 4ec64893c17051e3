//! The UDP socket under a transport endpoint.
//!
//! Nothing here blocks, and no error reaches the caller once the socket is bound: a datagram
//! that cannot be sent or read is a lost one, which the transport already survives.

use std::cell::RefCell;
use std::io::{self, IoSliceMut};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Instant;

use quinn_udp::{BATCH_SIZE, RecvMeta, UdpSockRef, UdpSocketState};
use tokio::io::Interest;
use tokio::net::UdpSocket;

use crate::transport::{Endpoint, MAX_UDP_PAYLOAD};

/// `receive` stops reading once it has this many datagrams, so a flood cannot hold its caller.
pub const MAX_RECEIVE_BATCH: usize = 4096;

/// Asked of the kernel for each direction. It grants at most its own limit, and charges only
/// for what waits.
const KERNEL_BUFFER: usize = 8 << 20;
/// The most that the kernel joins into one read.
const RECEIVE_SLOT: usize = 1 << 16;
/// As many full datagrams as fit one UDP send.
const MAX_SEGMENTS: usize = 65_000 / MAX_UDP_PAYLOAD;

thread_local! {
    static RECEIVED: RefCell<Vec<u8>> = RefCell::new(vec![0; BATCH_SIZE * RECEIVE_SLOT]);
    static OUTGOING: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// A UDP socket that batches, with GSO and GRO where the kernel has them.
#[derive(Debug)]
pub struct Socket {
    socket: Io,
    state: UdpSocketState,
    address: SocketAddr,
}

#[derive(Debug)]
enum Io {
    Awaited(UdpSocket),
    /// Unknown to tokio, so that no datagram wakes the thread.
    Polled(std::net::UdpSocket),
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
        Self::open(address, |socket| {
            UdpSocket::from_std(socket).map(Io::Awaited)
        })
    }

    /// A socket that is never `readable`, for a caller that receives on a timer. With many peers
    /// that costs far less than waking for each datagram.
    pub fn bind_polled(address: SocketAddr) -> io::Result<Self> {
        Self::open(address, |socket| Ok(Io::Polled(socket)))
    }

    /// A socket on a free port, from which all of `peers` can be reached.
    pub fn bind_toward(peers: &[SocketAddr]) -> io::Result<Self> {
        let local = peers
            .iter()
            .all(|peer| peer.is_ipv4() && peer.ip().is_loopback());
        let ip: IpAddr = match peers.iter().all(SocketAddr::is_ipv4) {
            true if local => Ipv4Addr::LOCALHOST.into(),
            true => Ipv4Addr::UNSPECIFIED.into(),
            false => Ipv6Addr::UNSPECIFIED.into(),
        };
        Self::bind((ip, 0).into())
    }

    fn open(
        address: SocketAddr,
        wrap: fn(std::net::UdpSocket) -> io::Result<Io>,
    ) -> io::Result<Self> {
        let socket = std::net::UdpSocket::bind(address)?;
        socket.set_nonblocking(true)?;
        let state = UdpSocketState::new((&socket).into())?;
        raise_buffer(|size| state.set_recv_buffer_size((&socket).into(), size));
        raise_buffer(|size| state.set_send_buffer_size((&socket).into(), size));
        Ok(Self {
            address: socket.local_addr()?,
            socket: wrap(socket)?,
            state,
        })
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// Waits until `receive` may find something. Cancel-safe.
    pub async fn readable(&self) {
        // This fails only while the runtime shuts down, which also drops the waiting task.
        match &self.socket {
            Io::Awaited(socket) if socket.readable().await.is_ok() => {}
            _ => std::future::pending().await,
        }
    }

    /// Hands the endpoint what has arrived, and says how many datagrams that was. It asks the
    /// kernel even if tokio has not yet seen the socket become readable.
    pub fn receive(&self, now: Instant, endpoint: &mut Endpoint) -> usize {
        let Io::Awaited(socket) = &self.socket else {
            return self.drain(now, endpoint);
        };
        let mut count = None;
        // `WouldBlock` is how tokio is told to clear the socket's readiness.
        let _ = socket.try_io(Interest::READABLE, || {
            match *count.insert(self.drain(now, endpoint)) {
                MAX_RECEIVE_BATCH.. => Ok(()),
                _ => Err(io::ErrorKind::WouldBlock.into()),
            }
        });
        count.unwrap_or_else(|| self.drain(now, endpoint))
    }

    /// Reads until the kernel has no more, or the batch limit is reached.
    fn drain(&self, now: Instant, endpoint: &mut Endpoint) -> usize {
        RECEIVED.with_borrow_mut(|memory| {
            let mut memory = memory.chunks_mut(RECEIVE_SLOT);
            let mut slots: [_; BATCH_SIZE] =
                std::array::from_fn(|_| IoSliceMut::new(memory.next().unwrap_or_default()));
            let mut reads = [RecvMeta::default(); BATCH_SIZE];
            let socket = || self.socket.as_ref();
            let mut count = 0;
            while count < MAX_RECEIVE_BATCH {
                let filled = match self.state.recv(socket(), &mut slots, &mut reads) {
                    Ok(filled) => filled,
                    // Some systems report here that an earlier send met a closed port.
                    Err(error) if error.kind() == io::ErrorKind::ConnectionReset => {
                        count += 1;
                        continue;
                    }
                    Err(_) => break,
                };
                for (read, slot) in reads.iter().zip(&slots).take(filled) {
                    count += deliver(now, read, slot, endpoint);
                }
                if filled < BATCH_SIZE {
                    break;
                }
            }
            count
        })
    }

    /// Sends all that the endpoint has to send.
    pub fn transmit(&self, now: Instant, endpoint: &mut Endpoint) {
        OUTGOING.with_borrow_mut(|buffer| {
            let segments = || self.state.max_gso_segments().min(MAX_SEGMENTS);
            while let Some(transmit) = endpoint.poll_transmit(now, segments(), buffer) {
                let datagrams = quinn_udp::Transmit {
                    destination: self.in_own_family(transmit.to),
                    ecn: None,
                    contents: buffer,
                    segment_size: transmit.segment_size,
                    src_ip: None,
                };
                if let Err(error) = self.state.try_send(self.socket.as_ref(), &datagrams) {
                    tracing::trace!(to = %transmit.to, %error, "a datagram was not sent");
                }
            }
        });
    }

    /// An IPv6 socket reaches an IPv4 peer by its mapped address.
    fn in_own_family(&self, to: SocketAddr) -> SocketAddr {
        match to.ip() {
            IpAddr::V4(ip) if self.address.is_ipv6() => (ip.to_ipv6_mapped(), to.port()).into(),
            _ => to,
        }
    }
}

/// Splits one read into its datagrams. An empty one counts too, towards the batch limit.
fn deliver(now: Instant, read: &RecvMeta, slot: &[u8], endpoint: &mut Endpoint) -> usize {
    let mut from = read.addr;
    from.set_ip(from.ip().to_canonical());
    if read.len == 0 {
        endpoint.handle_datagram(now, from, &[]);
        return 1;
    }
    let datagrams = slot[..read.len.min(slot.len())].chunks(read.stride.max(1));
    let count = datagrams.len();
    datagrams.for_each(|datagram| endpoint.handle_datagram(now, from, datagram));
    count
}

/// Linux clamps a size that is too large, but other systems refuse it.
fn raise_buffer(set: impl Fn(usize) -> io::Result<()>) {
    let mut sizes = (0..6).map(|halvings| KERNEL_BUFFER >> halvings);
    if !sizes.any(|size| set(size).is_ok()) {
        tracing::debug!("the socket keeps the system's default buffer size");
    }
}
