//! How a link ends, and how its peer learns why.
//!
//! QUIC sends its own close once, behind the congestion window, and forgets the connection a
//! few round trips later. So the reason goes first in a sealed farewell, repeated until the
//! peer answers by closing QUIC. The caller gets at most one `Closed`.

use std::time::{Duration, Instant};

use bytes::Bytes;
use quinn_proto::{ConnectionError, TransportErrorCode, VarInt};

use super::{Link, Stage};
use crate::transport::event::{Close, Event};
use crate::transport::identity;
use crate::transport::queues::Queues;
use crate::transport::sealed::Kind;
use crate::transport::stream::Inbox;

/// Bytes of a reason that reach the peer. The rest is cut.
pub const MAX_CLOSE_REASON: usize = crate::wire::web::MAX_CLOSE_REASON;

const FAREWELL_INTERVAL: Duration = Duration::from_millis(40);
const MAX_FAREWELLS: u8 = 16;

/// The reason is the caller's.
const BY_CALLER: u8 = 0;
/// The reason is the transport's, in words.
const BY_TRANSPORT: u8 = 1;

pub(super) struct Farewell {
    pub due: Instant,
    code: u8,
    reason: Bytes,
    sent: u8,
}

impl Link {
    /// Closes at the caller's wish, with no event.
    pub fn close(&mut self, now: Instant, reason: &[u8], queues: &mut Queues) {
        self.leave(now, BY_CALLER, reason, queues);
    }

    /// Closes for a cause found here, and tells both the caller and the peer.
    pub(super) fn fail(&mut self, now: Instant, close: Close, queues: &mut Queues) {
        let reason = match close {
            Close::Backlogged => "this end fell too far behind",
            Close::Oversized => "a message was over its size limit",
            Close::TimedOut => "no first message was accepted in time",
            _ => "the transport's protocol was broken",
        };
        self.report(close, queues);
        self.outbox.clear();
        self.leave(now, BY_TRANSPORT, reason.as_bytes(), queues);
    }

    fn leave(&mut self, now: Instant, code: u8, reason: &[u8], queues: &mut Queues) {
        let reason = Bytes::copy_from_slice(&reason[..reason.len().min(MAX_CLOSE_REASON)]);
        match self.stage {
            Stage::Handshaking => self.close_quic(now, code, reason),
            Stage::Open => {
                self.stage = Stage::Leaving(Farewell {
                    due: now,
                    code,
                    reason,
                    sent: 0,
                });
                self.repeat_farewell(now, queues);
            }
            Stage::Leaving(_) | Stage::Closed => {}
        }
    }

    pub(super) fn repeat_farewell(&mut self, now: Instant, queues: &mut Queues) {
        let farewell = match &mut self.stage {
            Stage::Leaving(farewell) if farewell.due <= now => farewell,
            _ => return,
        };
        let (code, reason) = (farewell.code, farewell.reason.clone());
        if farewell.sent == MAX_FAREWELLS {
            return self.close_quic(now, code, reason);
        }
        farewell.sent += 1;
        farewell.due = now + FAREWELL_INTERVAL;
        let payload = [&[code], &reason[..]].concat();
        self.send_sealed(now, Kind::Farewell, &payload, queues);
    }

    pub(super) fn handle_farewell(&mut self, now: Instant, payload: &[u8], queues: &mut Queues) {
        let (code, reason) = payload.split_first().unwrap_or((&BY_CALLER, &[]));
        self.end(closed_by_peer((*code).into(), reason), queues);
        self.close_quic(now, BY_CALLER, Bytes::new());
    }

    pub(super) fn lose(&mut self, error: ConnectionError, queues: &mut Queues) {
        let close = match error {
            ConnectionError::ApplicationClosed(close) => {
                closed_by_peer(close.error_code.into(), &close.reason)
            }
            ConnectionError::TimedOut => Close::TimedOut,
            ConnectionError::TransportError(error) if identity::is_wrong_key(error.code) => {
                Close::WrongIdentity
            }
            ConnectionError::ConnectionClosed(close)
                if close.error_code == TransportErrorCode::CONNECTION_REFUSED =>
            {
                Close::Failed("the server is at its limit of links".to_owned())
            }
            ConnectionError::Reset => {
                Close::Failed("the peer restarted, or has forgotten the link".to_owned())
            }
            other => Close::Failed(format!("QUIC: {}", other.to_string().escape_debug())),
        };
        self.end(close, queues);
    }

    /// Ends a link that the peer or QUIC closed, behind the messages that had arrived.
    fn end(&mut self, close: Close, queues: &mut Queues) {
        let last_read = self.read_up_to(usize::MAX, queues);
        self.report(last_read.err().unwrap_or(close), queues);
        self.release();
    }

    fn report(&self, close: Close, queues: &mut Queues) {
        let is_known_to_caller = match self.stage {
            Stage::Handshaking => self.side.is_client(),
            Stage::Open => true,
            Stage::Leaving(_) | Stage::Closed => false,
        };
        if is_known_to_caller {
            queues.push_event(Event::Closed(self.id, close));
        }
    }

    fn close_quic(&mut self, now: Instant, code: u8, reason: Bytes) {
        self.quic.close(now, VarInt::from(code), reason);
        self.release();
    }

    fn release(&mut self) {
        self.stage = Stage::Closed;
        self.outbox.clear();
        self.inbox = Inbox::default();
    }
}

fn closed_by_peer(code: u64, reason: &[u8]) -> Close {
    let close = Close::ByPeer(reason.to_vec());
    if code == u64::from(BY_CALLER) {
        close
    } else {
        Close::Failed(close.to_string())
    }
}
