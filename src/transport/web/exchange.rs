//! What passes between a gateway and its web port.

use crate::transport::{Event, LinkId, MAX_QUEUED_EVENTS};

/// Past so many bytes of unread reports, the queue is as full as with too many of them.
const MAX_QUEUED_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Message,
    Datagram,
    Trust,
    Close,
}

/// From the gateway, each with its bytes.
#[derive(Debug, Default)]
pub struct Orders {
    list: Vec<(LinkId, Order, usize)>,
    bytes: Vec<u8>,
}

impl Orders {
    pub fn push(&mut self, link: LinkId, order: Order, bytes: &[u8]) {
        self.list.push((link, order, bytes.len()));
        self.bytes.extend_from_slice(bytes);
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Leaves `later` empty.
    pub fn append(&mut self, later: &mut Self) {
        if self.is_empty() {
            return std::mem::swap(self, later);
        }
        self.list.append(&mut later.list);
        self.bytes.append(&mut later.bytes);
    }

    /// Leaves it empty.
    pub fn drain(&mut self, mut obey: impl FnMut(LinkId, Order, &[u8])) {
        let mut rest = &self.bytes[..];
        for (link, order, length) in self.list.drain(..) {
            let bytes;
            (bytes, rest) = rest.split_at(length);
            obey(link, order, bytes);
        }
        self.bytes.clear();
    }
}

/// To the gateway.
#[derive(Debug, PartialEq, Eq)]
pub enum Report {
    /// With the size of the transport's own datagrams. Without those, they go on the stream.
    Opened(LinkId, Option<usize>),
    Event(Event),
    /// The peer has sent a ping or a pong.
    Heard(LinkId),
    /// About so many bytes wait for the link's stream.
    Backlog(LinkId, usize),
}

#[derive(Debug, Default)]
pub struct Reports {
    list: Vec<Report>,
    bytes: usize,
}

impl Reports {
    pub fn push(&mut self, report: Report) {
        if let Report::Event(Event::Message(_, bytes) | Event::Datagram(_, bytes)) = &report {
            self.bytes += bytes.len();
        }
        self.list.push(report);
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// Whether it holds `shares` times its limit.
    pub fn holds(&self, shares: usize) -> bool {
        self.list.len() >= shares * MAX_QUEUED_EVENTS || self.bytes >= shares * MAX_QUEUED_BYTES
    }
}

impl IntoIterator for Reports {
    type Item = Report;
    type IntoIter = std::vec::IntoIter<Report>;

    fn into_iter(self) -> Self::IntoIter {
        self.list.into_iter()
    }
}
