//! The socket under a dialer, which is replaced when it dies or the dialer asks.
//!
//! An open link outlives the change, as it does a NAT's change of port.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Deref;
use std::time::{Duration, Instant};

use super::faults::Throttle;
use super::{Options, Socket};
use crate::model::log_later;
use crate::transport::{Addresses, Endpoint};

/// The least time between two replacements of a dead socket.
const REPLACE_INTERVAL: Duration = Duration::from_millis(250);

/// Unless it is polled, it must be bound and used inside a tokio runtime.
pub struct DialSocket {
    socket: Socket,
    is_loopback: bool,
    options: Options,
    replaced: Throttle,
}

impl DialSocket {
    /// A socket on a free port, from which all of `peers` can be reached.
    pub fn bind(peers: &Addresses, options: Options) -> io::Result<Self> {
        let is_loopback = peers.are_loopback();
        Ok(Self {
            socket: bind_free_port(is_loopback, options)?,
            is_loopback,
            options,
            replaced: Throttle::default(),
        })
    }

    /// Like [`Socket::transmit`], but from a new socket if one is due.
    pub fn transmit(&mut self, now: Instant, endpoint: &mut Endpoint) {
        if std::mem::take(&mut endpoint.socket.wants_new) {
            self.replace(endpoint);
        }
        self.socket.transmit(now, endpoint);
        if let Some(error) = self.socket.fatal_error()
            && self.replaced.allows(now, REPLACE_INTERVAL)
        {
            log_later(move || tracing::warn!(error, "the socket is dead, so a new one is opened"));
            self.replace(endpoint);
        }
    }

    /// The old socket is closed last, so the new one cannot get its port.
    fn replace(&mut self, endpoint: &mut Endpoint) {
        match bind_free_port(self.is_loopback, self.options) {
            Ok(socket) => self.socket = socket,
            Err(error) => endpoint.socket.error = Some(format!("cannot open a socket: {error}")),
        }
    }
}

impl Deref for DialSocket {
    type Target = Socket;

    fn deref(&self) -> &Socket {
        &self.socket
    }
}

/// Even IPv4 peers need a dual-stack socket, since behind NAT64 they have IPv6 addresses.
fn bind_free_port(is_loopback: bool, options: Options) -> io::Result<Socket> {
    if is_loopback {
        return Socket::bind_with((Ipv4Addr::LOCALHOST, 0).into(), options);
    }
    // A kernel may have no IPv6 at all.
    Socket::bind_with((Ipv6Addr::UNSPECIFIED, 0).into(), options)
        .or_else(|_| Socket::bind_with((Ipv4Addr::UNSPECIFIED, 0).into(), options))
}
