//! Messages on a link's QUIC streams: one stream each way, and a length before each message.
//!
//! For a hello or a client's message, memory follows the bytes that have arrived, and never the
//! length that was announced.

use bytes::Bytes;
use quinn_proto::{Chunks, Connection, Dir, ReadError, StreamId, WriteError};

use super::event::Close;

pub(super) const LENGTH_PREFIX: usize = 4;

/// Messages that QUIC has not yet taken.
#[derive(Default)]
pub(super) struct Outbox {
    stream: Option<StreamId>,
    bytes: Vec<u8>,
    taken: usize,
}

impl Outbox {
    pub fn backlog(&self) -> usize {
        self.bytes.len() - self.taken
    }

    pub fn push(&mut self, message: &[u8], max_backlog: usize) -> Result<(), Close> {
        let length = u32::try_from(message.len()).map_err(|_| Close::Backlogged)?;
        if self.backlog() + LENGTH_PREFIX + message.len() > max_backlog {
            self.clear();
            return Err(Close::Backlogged);
        }
        self.bytes.extend_from_slice(&length.to_le_bytes());
        self.bytes.extend_from_slice(message);
        Ok(())
    }

    pub fn clear(&mut self) {
        self.bytes = Vec::new();
        self.taken = 0;
    }

    /// Gives QUIC as much as it takes, in one write. Once empty, keeps `spare` bytes of room.
    pub fn flush(&mut self, connection: &mut Connection, spare: usize) -> Result<(), Close> {
        if self.backlog() == 0 {
            return Ok(());
        }
        self.stream = self.stream.or_else(|| connection.streams().open(Dir::Uni));
        let Some(stream) = self.stream else {
            return Ok(());
        };
        let waiting = &self.bytes[self.taken..];
        match connection.send_stream(stream).write(waiting) {
            Ok(written) => self.taken += written,
            Err(WriteError::Blocked) => {}
            Err(_) => return Err(stream_ended()),
        }
        // Moving the rest only once it is the smaller part keeps the cost linear.
        if self.taken >= self.backlog() {
            self.bytes.drain(..self.taken);
            self.taken = 0;
        }
        if self.bytes.is_empty() {
            self.bytes.shrink_to(spare);
        }
        Ok(())
    }
}

/// Room for one of these is made at once. No client may send one.
const LARGE_MESSAGES: std::ops::Range<usize> = 64 << 10..4 << 20;

/// The part of the next message that has arrived.
#[derive(Default)]
pub(super) struct Inbox {
    /// Known once the whole prefix is in.
    length: Option<usize>,
    partial: Vec<u8>,
}

impl Inbox {
    /// Delivers up to `max_count` messages, and says how many. The rest stay with QUIC, whose
    /// flow control then holds the sender back.
    pub fn read(
        &mut self,
        connection: &mut Connection,
        max_message: usize,
        max_count: usize,
        mut deliver: impl FnMut(Bytes),
    ) -> Result<usize, Close> {
        let id = StreamId::new(!connection.side(), Dir::Uni, 0);
        let mut stream = connection.recv_stream(id);
        let mut chunks = stream.read(true).map_err(|_| stream_ended())?;
        let mut count = 0;
        while count < max_count
            && let Some(message) = self.next_message(&mut chunks, max_message)?
        {
            deliver(message);
            count += 1;
        }
        Ok(count)
    }

    fn next_message(
        &mut self,
        chunks: &mut Chunks<'_>,
        max_message: usize,
    ) -> Result<Option<Bytes>, Close> {
        if self.length.is_none() {
            let prefix = self.take(chunks, LENGTH_PREFIX)?;
            let prefix = prefix.as_deref().and_then(<[u8]>::first_chunk);
            self.length = prefix.map(|prefix| u32::from_le_bytes(*prefix) as usize);
        }
        let Some(length) = self.length else {
            return Ok(None);
        };
        if length > max_message {
            return Err(Close::Oversized);
        }
        if LARGE_MESSAGES.contains(&length) {
            self.partial.reserve_exact(length - self.partial.len());
        }
        let message = self.take(chunks, length)?;
        if message.is_some() {
            self.length = None;
        }
        Ok(message)
    }

    /// The next `length` bytes, once all are here; uncopied if they came in one piece.
    fn take(&mut self, chunks: &mut Chunks<'_>, length: usize) -> Result<Option<Bytes>, Close> {
        while self.partial.len() < length {
            match chunks.next(length - self.partial.len()) {
                Ok(Some(chunk)) if chunk.bytes.len() == length => return Ok(Some(chunk.bytes)),
                Ok(Some(chunk)) => self.partial.extend_from_slice(&chunk.bytes),
                Err(ReadError::Blocked) => return Ok(None),
                Ok(None) | Err(ReadError::Reset(_)) => return Err(stream_ended()),
            }
        }
        Ok(Some(std::mem::take(&mut self.partial).into()))
    }
}

fn stream_ended() -> Close {
    Close::Failed("the peer ended the link's stream".to_owned())
}
