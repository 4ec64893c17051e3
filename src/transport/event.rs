//! What an endpoint tells its caller.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;

/// Names a link. An endpoint never uses one twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(pub u64);

/// Something that happened on a link. `Connected` precedes its data, and nothing follows `Closed`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// The handshake is done. A server hears nothing of a link that never gets this far.
    Connected(LinkId),
    Message(LinkId, Bytes),
    Datagram(LinkId, Bytes),
    Closed(LinkId, Close),
}

impl Event {
    pub fn link(&self) -> LinkId {
        match self {
            Self::Connected(link)
            | Self::Message(link, _)
            | Self::Datagram(link, _)
            | Self::Closed(link, _) => *link,
        }
    }
}

/// Why a link ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Close {
    /// The peer called `close` with this reason.
    ByPeer(Vec<u8>),
    TimedOut,
    /// More was queued than the backlog limit allows.
    Backlogged,
    /// The peer began a message that is over the limit.
    Oversized,
    /// The server does not hold the pinned key.
    WrongIdentity,
    Failed(String),
}

impl fmt::Display for Close {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ByPeer(reason) if reason.is_empty() => f.write_str("the peer closed the link"),
            Self::ByPeer(reason) => {
                let reason = String::from_utf8_lossy(reason);
                write!(f, "the peer closed the link: {}", reason.escape_debug())
            }
            Self::TimedOut => f.write_str("the link timed out"),
            Self::Backlogged => f.write_str("the peer fell too far behind"),
            Self::Oversized => f.write_str("the peer sent a message over the size limit"),
            Self::WrongIdentity => f.write_str("the daemon has a different secret key"),
            Self::Failed(cause) => f.write_str(cause),
        }
    }
}

/// QUIC's view of a link. Sealed datagrams are not in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LinkStats {
    pub rtt: Duration,
    pub sent_packets: u64,
    pub lost_packets: u64,
}

/// What a link can take now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Room {
    /// The most that one datagram holds.
    pub datagram_bytes: usize,
    /// Bytes that wait for its stream.
    pub backlog: usize,
}
