//! What an endpoint has sent, received and dropped.

use std::collections::BTreeMap;

/// Totals since the endpoint was made. Bytes are UDP payload bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counters {
    pub bytes_sent: u64,
    pub bytes_received: u64,
    /// Datagrams by reason. Every reason is present from the start.
    pub dropped: BTreeMap<&'static str, u64>,
}

/// Why a datagram went no further.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dropped {
    NotLaminar,
    Oversized,
    Malformed,
    UnknownLink,
    Unauthentic,
    Replayed,
    Untrusted,
    LinkLimit,
    QueueFull,
    ReceiveBufferFull,
    SendBufferFull,
    SendFailed,
}

impl Dropped {
    const ALL: [Self; 12] = [
        Self::NotLaminar,
        Self::Oversized,
        Self::Malformed,
        Self::UnknownLink,
        Self::Unauthentic,
        Self::Replayed,
        Self::Untrusted,
        Self::LinkLimit,
        Self::QueueFull,
        Self::ReceiveBufferFull,
        Self::SendBufferFull,
        Self::SendFailed,
    ];

    fn label(self) -> &'static str {
        match self {
            Self::NotLaminar => "not_laminar",
            Self::Oversized => "oversized",
            Self::Malformed => "malformed",
            Self::UnknownLink => "unknown_link",
            Self::Unauthentic => "unauthentic",
            Self::Replayed => "replayed",
            Self::Untrusted => "untrusted",
            Self::LinkLimit => "link_limit",
            Self::QueueFull => "queue_full",
            Self::ReceiveBufferFull => "receive_buffer_full",
            Self::SendBufferFull => "send_buffer_full",
            Self::SendFailed => "send_failed",
        }
    }
}

impl Default for Counters {
    fn default() -> Self {
        Self {
            bytes_sent: 0,
            bytes_received: 0,
            dropped: Dropped::ALL.map(|reason| (reason.label(), 0)).into(),
        }
    }
}

impl Counters {
    /// Like `clone_from`, with no allocation.
    pub fn copy_from(&mut self, other: &Self) {
        (self.bytes_sent, self.bytes_received) = (other.bytes_sent, other.bytes_received);
        let pairs = self.dropped.values_mut().zip(other.dropped.values());
        pairs.for_each(|(own, count)| *own = *count);
    }

    pub(super) fn count(&mut self, reason: Dropped) {
        self.add(reason, 1);
    }

    pub fn add(&mut self, reason: Dropped, datagrams: u64) {
        *self.dropped.entry(reason.label()).or_default() += datagrams;
    }
}
