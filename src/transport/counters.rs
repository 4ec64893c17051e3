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
pub(super) enum Dropped {
    NotLaminar,
    Oversized,
    Malformed,
    UnknownLink,
    Unauthentic,
    Replayed,
    Untrusted,
    LinkLimit,
    QueueFull,
}

impl Dropped {
    const ALL: [Self; 9] = [
        Self::NotLaminar,
        Self::Oversized,
        Self::Malformed,
        Self::UnknownLink,
        Self::Unauthentic,
        Self::Replayed,
        Self::Untrusted,
        Self::LinkLimit,
        Self::QueueFull,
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
    pub(super) fn count(&mut self, reason: Dropped) {
        *self.dropped.entry(reason.label()).or_default() += 1;
    }
}
