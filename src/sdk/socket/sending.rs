//! Sending in as few system calls as the kernel allows, and in the order given.
//!
//! A run of datagrams for one peer is one GSO send. Lone ones, whatever their peers, share a
//! `sendmmsg`.

use std::cell::RefCell;
use std::net::{IpAddr, SocketAddr};
use std::ops::Range;

use super::{Calls, Port};
use crate::transport::{MAX_UDP_PAYLOAD, Transmit};

/// As many full datagrams as fit one UDP send.
const MAX_SEGMENTS: usize = 65_000 / MAX_UDP_PAYLOAD;
/// Lone datagrams in one system call.
const MAX_LONE: usize = 32;

/// A lone datagram's peer, and its place among the bytes.
type Lone = (SocketAddr, Range<usize>);

thread_local! {
    static OUTGOING: RefCell<(Vec<u8>, Vec<Lone>)> = const { RefCell::new((Vec::new(), Vec::new())) };
}

impl Port {
    /// Sends what `append` adds to a buffer, until it gives nothing. It is told how many
    /// datagrams it may add at once.
    pub(super) fn send_all(&self, mut append: impl FnMut(usize, &mut Vec<u8>) -> Option<Transmit>) {
        OUTGOING.with_borrow_mut(|(bytes, lone)| {
            loop {
                let start = bytes.len();
                let transmit = append(self.max_segments(), bytes);
                if let Some(Transmit {
                    to,
                    segment_size: None,
                }) = transmit
                {
                    lone.push((self.in_own_family(to), start..bytes.len()));
                    if lone.len() < MAX_LONE {
                        continue;
                    }
                }
                self.send_lone(lone, bytes);
                if let Some(Transmit {
                    to,
                    segment_size: size @ Some(_),
                }) = transmit
                {
                    self.send(self.in_own_family(to), &bytes[start..], size);
                }
                lone.clear();
                bytes.clear();
                if transmit.is_none() {
                    return;
                }
            }
        });
    }

    /// It falls to 1 if a network card turns out to have no GSO.
    fn max_segments(&self) -> usize {
        match &self.calls {
            Calls::Batched(state) => state.max_gso_segments().min(MAX_SEGMENTS),
            Calls::Plain(_) => 1,
        }
    }

    fn send_lone(&self, mut lone: &[Lone], bytes: &[u8]) {
        // One that the batch stops at goes alone, so an error costs the others nothing.
        while !lone.is_empty() {
            lone = &lone[self.send_together(lone, bytes)..];
            if let Some((to, place)) = lone.split_off_first() {
                self.send(*to, &bytes[place.clone()], None);
            }
        }
    }

    /// Returns how many were sent.
    #[cfg(target_os = "linux")]
    fn send_together(&self, lone: &[Lone], bytes: &[u8]) -> usize {
        use std::io::IoSlice;
        use std::os::fd::AsFd;

        use rustix::net::{MMsgHdr, SendAncillaryBuffer, SendFlags, SocketAddrAny, sendmmsg};
        use smallvec::SmallVec;

        let socket = match (&self.calls, &self.io) {
            (Calls::Plain(_), _) => return 0,
            (_, super::Io::Awaited(socket)) => socket.as_fd(),
            (_, super::Io::Polled(socket)) => socket.as_fd(),
        };
        let mut parts = SmallVec::<[_; MAX_LONE]>::new();
        parts.extend(lone.iter().map(|(to, place)| {
            let data = [IoSlice::new(&bytes[place.clone()])];
            (
                SocketAddrAny::from(*to),
                data,
                SendAncillaryBuffer::default(),
            )
        }));
        let mut messages = SmallVec::<[_; MAX_LONE]>::new();
        for (to, data, control) in parts.iter_mut() {
            messages.push(MMsgHdr::new_with_addr(to, data, control));
        }
        sendmmsg(socket, &mut messages, SendFlags::empty()).unwrap_or(0)
    }

    #[cfg(not(target_os = "linux"))]
    fn send_together(&self, _: &[Lone], _: &[u8]) -> usize {
        0
    }

    fn send(&self, to: SocketAddr, contents: &[u8], segment_size: Option<usize>) {
        let datagrams = quinn_udp::Transmit {
            destination: to,
            ecn: None,
            contents,
            segment_size,
            src_ip: None,
        };
        let outcome = match &self.calls {
            Calls::Batched(state) => state.try_send(self.io.as_ref(), &datagrams),
            Calls::Plain(socket) => socket.send_to(contents, to).map(drop),
        };
        if let Err(error) = outcome {
            tracing::trace!(%to, %error, "a datagram was not sent");
        }
    }

    /// An IPv6 socket reaches an IPv4 peer by its mapped address.
    fn in_own_family(&self, to: SocketAddr) -> SocketAddr {
        match to.ip() {
            IpAddr::V4(ip) if self.address.is_ipv6() => (ip.to_ipv6_mapped(), to.port()).into(),
            _ => to,
        }
    }
}
