//! The UDP socket under a transport endpoint.
//!
//! Nothing here waits for the network. A datagram that cannot be sent or read is a lost one, which
//! the transport survives. It is counted in the endpoint's counters, and the cause is logged.

mod backlog;
mod binding;
mod buffers;
mod dialing;
mod faults;
#[cfg(target_os = "linux")]
mod linux;
mod receiving;
mod senders;
mod sending;

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use quinn_udp::{UdpSockRef, UdpSocketState};
use socket2::SockRef;
use tokio::io::Interest;
use tokio::net::UdpSocket;

use self::backlog::{Backlog, RETRY_INTERVAL};
pub use self::binding::listen_tcp;
use self::buffers::Buffer;
pub use self::dialing::DialSocket;
pub use self::faults::Throttle;
use self::faults::{Faults, Reporter};
pub use self::receiving::Arrival;
use self::receiving::MAX_RECEIVE_BATCH;
pub use self::senders::MIN_SHARED_BATCH;
use self::senders::Senders;
use crate::transport::{Batch, Dropped, Endpoint, MAX_QUEUED_EVENTS, Path, Transmit};

/// With many links, `receive` reads further batches up to so many datagrams for each.
const DATAGRAMS_PER_LINK: usize = 2;

/// A UDP socket that batches, with `sendmmsg`, `recvmmsg`, GSO and GRO where the kernel has them.
pub struct Socket {
    port: Arc<Port>,
    output: Mutex<Output>,
}

/// What belongs to the thread that calls `transmit`.
struct Output {
    senders: Senders,
    backlog: Backlog,
    reporter: Reporter,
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
    faults: Faults,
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

    fn options(&self) -> SockRef<'_> {
        match self {
            Self::Awaited(socket) => socket.into(),
            Self::Polled(socket) => socket.into(),
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl Port {
    /// Only Linux counts them for each socket.
    fn receive_drops(&self) -> Option<u32> {
        None
    }
}

impl Socket {
    /// A listener. Must be called inside a tokio runtime. Fails if the port is in use.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        Self::listen(address, Options::default())
    }

    /// A listener for many clients: polled, with so many threads for sending.
    pub fn bind_polled(address: SocketAddr, senders: usize) -> io::Result<Self> {
        let options = Options {
            polled: true,
            plain: false,
            senders,
        };
        Self::listen(address, options)
    }

    /// Binds, and tells the operator what the system has withheld.
    fn listen(address: SocketAddr, options: Options) -> io::Result<Self> {
        let listener = Self::bind_with(address, options)?;
        let (socket, granted) = (listener.local_addr(), listener.port.io.options());
        for buffer in Buffer::BOTH {
            match buffer.advice(&granted) {
                // Loopback is for development, where few peers come.
                Some(advice) if socket.ip().is_loopback() => tracing::debug!(%socket, "{advice}"),
                Some(advice) if buffer.is_ample(&granted) => tracing::info!(%socket, "{advice}"),
                Some(advice) => tracing::warn!(%socket, "{advice}"),
                None => {}
            }
        }
        if matches!(listener.port.calls, Calls::Plain(_)) && socket.ip().is_unspecified() {
            tracing::warn!(
                %socket,
                "the system refuses the socket options that choose a reply's source address; \
                 if this host has several addresses, listen on the one that peers dial"
            );
        }
        Ok(listener)
    }

    /// Unless it is polled, this must be called inside a tokio runtime.
    pub fn bind_with(address: SocketAddr, options: Options) -> io::Result<Self> {
        let socket = binding::bind_udp(address)?;
        for buffer in Buffer::BOTH {
            buffer.raise(&(&socket).into());
        }
        let state = (!options.plain).then(|| UdpSocketState::new((&socket).into()));
        let calls = match state {
            Some(Ok(state)) => {
                // Nothing here reads the ECN bits, whose control message is a twelfth of a read.
                #[cfg(target_os = "linux")]
                let _ = (
                    rustix::net::sockopt::set_ip_recvtos(&socket, false),
                    rustix::net::sockopt::set_ipv6_recvtclass(&socket, false),
                );
                Calls::Batched(state)
            }
            // Some sandboxes refuse the options that batching needs.
            Some(Err(_)) | None => Calls::Plain(socket.try_clone()?),
        };
        let port = Port {
            address: socket.local_addr()?,
            calls,
            faults: Faults::default(),
            io: match options.polled {
                true => Io::Polled(socket),
                false => Io::Awaited(UdpSocket::from_std(socket)?),
            },
        };
        Ok(Self {
            port: Arc::new(port),
            output: Mutex::new(Output {
                senders: Senders::new(options.senders),
                backlog: Backlog::default(),
                reporter: Reporter::default(),
            }),
        })
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.port.address
    }

    /// Its size in bytes, or 0 if the system does not tell.
    pub fn receive_buffer(&self) -> usize {
        self.port.io.options().recv_buffer_size().unwrap_or(0)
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
        // However long the caller's turns are, it must be able to keep up with all of its peers.
        let (most, mut count) = (DATAGRAMS_PER_LINK * endpoint.link_count(), 0);
        loop {
            let read = self.receive_each(|arrival, datagram| {
                let (remote, local) = (arrival.from, arrival.to);
                endpoint.handle_datagram(now, Path { remote, local }, datagram);
            });
            count += read;
            if read < MAX_RECEIVE_BATCH || count >= most.min(MAX_QUEUED_EVENTS / 2) {
                return count;
            }
        }
    }

    /// Like `receive`, for a caller that wants to know when each datagram came.
    pub fn receive_each(&self, mut reader: impl FnMut(Arrival, &[u8])) -> usize {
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

    /// Forgets what came, or was dropped, while nobody was reading.
    pub fn discard_received(&self) {
        self.receive_each(|_, _| {});
        self.output().reporter.take_receive_drops(&self.port);
    }

    /// Sends all that the endpoint has to send, or leaves a large batch of datagrams to the
    /// senders. It waits for them only if they are several batches behind with sealing. What the
    /// kernel has no room for is kept for the next call, which is due at [`Self::retry_due`].
    pub fn transmit(&self, now: Instant, endpoint: &mut Endpoint) {
        let (port, output) = (&self.port, &mut *self.output());
        output.backlog.flush(port);
        let queued = endpoint.queued_datagrams();
        let is_shared = output.senders.should_take(port, queued);
        if !is_shared && output.backlog.is_behind() {
            endpoint.take_datagrams(&mut Batch::default());
            port.faults.found_no_room(queued);
        }
        port.send_all(&mut output.backlog, |segments, buffer| {
            match endpoint.append_quic(now, segments, buffer) {
                None if !is_shared => endpoint.append_datagrams(segments, buffer),
                transmit => transmit,
            }
        });
        if is_shared {
            output.senders.take(endpoint);
        }
        let is_listener = endpoint.is_server();
        let count = |reason, datagrams| endpoint.count_dropped(reason, datagrams);
        if let Some(error) = output.reporter.report(now, (port, is_listener), count) {
            endpoint.socket.error = Some(error);
        }
    }

    /// Like `transmit`, for a listener that is no [`Endpoint`]. It sends what `append` adds to a
    /// buffer, until that gives nothing. `append` is told how many datagrams it may add at once.
    pub fn transmit_each(
        &self,
        now: Instant,
        append: impl FnMut(usize, &mut Vec<u8>) -> Option<Transmit>,
        count_dropped: impl FnMut(Dropped, u64),
    ) {
        let (port, output) = (&self.port, &mut *self.output());
        output.backlog.flush(port);
        port.send_all(&mut output.backlog, append);
        output.reporter.report(now, (port, true), count_dropped);
    }

    /// When to call `transmit` again, if datagrams wait for room.
    pub fn retry_due(&self) -> Option<Instant> {
        (!self.output().backlog.is_empty()).then(|| Instant::now() + RETRY_INTERVAL)
    }

    /// Why it is dead, as of the last `transmit`.
    fn fatal_error(&self) -> Option<String> {
        self.output().reporter.fatal.clone()
    }

    fn output(&self) -> MutexGuard<'_, Output> {
        self.output.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl std::fmt::Debug for Socket {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "Socket({})", self.port.address)
    }
}
