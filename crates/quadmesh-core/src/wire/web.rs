//! What a browser and a gateway's web port say to each other, around the client's messages.
//!
//! WebTransport and WebSocket each carry one reliable stream of frames in each direction.

use std::net::SocketAddr;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};

/// How long a side sends nothing before it sends a ping.
pub const HEARTBEAT: Duration = Duration::from_millis(500);
/// Bytes in a datagram, on the stream or beside it.
pub const MAX_DATAGRAM: usize = 1200;
/// Bytes in the reason for closing a link, on any transport.
pub const MAX_CLOSE_REASON: usize = 900;
/// Bytes in a ping or a pong.
pub const MAX_PING: usize = 8;
/// Hashes in a connect token.
pub const MAX_CERTIFICATE_HASHES: usize = 8;

/// The length of the body, and the kind.
const HEADER: usize = 5;

/// The part of a connect token that is for browsers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Doors {
    /// Each is `host:port`. Empty if the world has no web port.
    pub addresses: Vec<String>,
    /// The SHA-256 of each certificate that a gateway may show. Empty if it shows one that
    /// browsers trust by themselves.
    pub certificate_hashes: Vec<[u8; 32]>,
}

impl Doors {
    pub fn webtransport_url(&self, address: &str) -> String {
        format!("https://{address}/")
    }

    /// A WebSocket cannot trust a certificate by its hash, so on loopback it goes without TLS.
    pub fn websocket_url(&self, address: &str) -> String {
        let is_loopback = match address.parse::<SocketAddr>() {
            Ok(address) => address.ip().is_loopback(),
            Err(_) => {
                (address.strip_prefix("localhost:")).is_some_and(|port| port.parse::<u16>().is_ok())
            }
        };
        match is_loopback && !self.certificate_hashes.is_empty() {
            true => format!("ws://{address}/"),
            false => format!("wss://{address}/"),
        }
    }
}

/// What a frame holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Message,
    /// For a transport that has no datagrams of its own.
    Datagram,
    /// A gateway answers it with a pong of the same bytes.
    Ping,
    Pong,
    /// The reason. It is the last frame, and its receiver closes the transport.
    Close,
}

/// After either of these, the rest of a stream cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    #[error("a frame has the unknown kind {0}")]
    UnknownKind(u8),
    #[error("a frame has {length} bytes, and the limit is {limit}")]
    Oversized { length: usize, limit: usize },
}

pub fn put_frame(out: &mut Vec<u8>, kind: Kind, body: &[u8]) {
    out.extend(u32::try_from(body.len()).unwrap_or(u32::MAX).to_le_bytes());
    out.push(kind as u8);
    out.extend_from_slice(body);
}

/// Cuts a stream into frames. Its memory follows the bytes that have arrived, and never the length
/// that was announced.
#[derive(Debug, Default)]
pub struct FrameReader(BytesMut);

impl FrameReader {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// The next frame, once all of it is here.
    pub fn next(&mut self, max_message: usize) -> Result<Option<(Kind, Bytes)>, FrameError> {
        let Some(&[ref length @ .., kind]) = self.0.first_chunk::<HEADER>() else {
            return Ok(None);
        };
        let length = u32::from_le_bytes(*length) as usize;
        let (kind, limit) = match kind {
            0 => (Kind::Message, max_message),
            1 => (Kind::Datagram, MAX_DATAGRAM),
            2 => (Kind::Ping, MAX_PING),
            3 => (Kind::Pong, MAX_PING),
            4 => (Kind::Close, MAX_CLOSE_REASON),
            unknown => return Err(FrameError::UnknownKind(unknown)),
        };
        if length > limit {
            return Err(FrameError::Oversized { length, limit });
        }
        if self.0.len() - HEADER < length {
            return Ok(None);
        }
        self.0.advance(HEADER);
        Ok(Some((kind, self.0.split_to(length).freeze())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_come_out_whole_however_the_stream_is_cut() {
        use Kind::{Close, Datagram, Message, Ping, Pong};
        let bodies = [&b"hello"[..], &[7; 300], b"", b"12345678", b"bye"].map(Bytes::from);
        let frames = Vec::from_iter(
            [Message, Datagram, Ping, Pong, Close]
                .into_iter()
                .zip(bodies),
        );
        let mut stream = Vec::new();
        (frames.iter()).for_each(|(kind, body)| put_frame(&mut stream, *kind, body));
        assert_eq!(stream[..10], *b"\x05\0\0\0\0hello");
        for size in 1..=stream.len() {
            let (mut reader, mut read) = (FrameReader::default(), Vec::new());
            for piece in stream.chunks(size) {
                reader.push(piece);
                read.extend(std::iter::from_fn(|| reader.next(5).unwrap()));
            }
            assert_eq!(read, frames);
        }
    }

    #[test]
    fn a_bad_frame_is_refused_by_its_header_alone() {
        let read = |header: &[u8]| FrameReader(header.into()).next(100);
        let (length, limit) = (101, 100);
        let oversized = FrameError::Oversized { length, limit };
        assert_eq!(read(&[101, 0, 0, 0, 0]), Err(oversized));
        assert_eq!(read(&[0, 0, 0, 0, 5]), Err(FrameError::UnknownKind(5)));
    }

    #[test]
    fn only_a_websocket_to_loopback_goes_without_tls() {
        let mut doors = Doors::default();
        assert_eq!(doors.websocket_url("localhost:1"), "wss://localhost:1/");
        doors.certificate_hashes.push([0; 32]);
        for near in ["localhost:1", "127.0.0.1:1", "[::1]:1"] {
            assert_eq!(doors.websocket_url(near), format!("ws://{near}/"));
        }
        for far in ["10.0.0.5:1", "localhost.example:1", "localhost:1@a.example"] {
            assert_eq!(doors.websocket_url(far), format!("wss://{far}/"));
        }
    }
}
