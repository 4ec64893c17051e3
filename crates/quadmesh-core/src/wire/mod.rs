//! Messages and their encoding.
//!
//! What is rare goes through bincode, always under a limit. What is sent for each entity each
//! tick is packed by hand. Nothing here trusts its input: a bad message is a [`Malformed`].

mod bits;
pub mod client;
mod cursor;
mod disconnect;
mod geometry;
mod hello;
pub mod mesh;
pub mod mirror;
pub mod packed;
pub mod snapshot;
pub mod token;
mod updates;
mod values;
pub mod web;

use bincode::BorrowDecode;
use bincode::config::standard;
use bincode::de::BorrowDecoder;
use bincode::error::DecodeError;
use bincode::serde::BorrowCompat;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use cursor::{Cursor, put_varint, unzigzag, zigzag};
pub use disconnect::Disconnect;
pub use geometry::steps_of;
pub use hello::{Attempt, Hello, PROTOCOL_VERSION, Refusal, RefusalKind, Role};
pub use token::{ConnectToken, TokenError};
pub use updates::{SeekPoint, Update, UpdateReader, UpdateRun, UpdateWriter, fields_in};
pub use values::{State, decode_fields, encode_fields, put_change, put_value};

/// Bytes that are not the message that was expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a message is malformed")]
pub struct Malformed;

/// What a message from a client may make its reader allocate.
const SMALL_LIMIT: usize = 64 << 10;
/// The same for the daemon and nodes, which hold the secret.
const LARGE_LIMIT: usize = 4 * crate::model::limits::MAX_MESH_MESSAGE;

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(message, standard()).expect("messages are plain data")
}

/// Appends a message that [`Cursor::message`] reads.
pub fn put_message(out: &mut Vec<u8>, message: &impl Serialize) {
    bincode::serde::encode_into_std_write(message, out, standard())
        .expect("messages are plain data");
}

impl Cursor<'_> {
    pub fn message<T: DeserializeOwned>(&mut self) -> Result<T, Malformed> {
        let (message, read) = decode_first(self.0, LARGE_LIMIT)?;
        self.bytes(read as u64).map(|_| message)
    }
}

/// Decodes a message from the daemon or a node.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Malformed> {
    decode_within(bytes, LARGE_LIMIT)
}

/// Decodes a message from a client, or from a peer that is not yet known.
pub fn decode_small<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Malformed> {
    decode_within(bytes, SMALL_LIMIT)
}

/// The same for a message that may have more behind it.
fn decode_front<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Malformed> {
    decode_first(bytes, SMALL_LIMIT).map(|(message, _)| message)
}

fn decode_within<T: DeserializeOwned>(bytes: &[u8], limit: usize) -> Result<T, Malformed> {
    match decode_first(bytes, limit)? {
        (message, read) if read == bytes.len() => Ok(message),
        _ => Err(Malformed),
    }
}

/// The message that `bytes` start with, and its length.
///
/// bincode allocates what a string claims to need before it reads any of it, so the limit must
/// follow the input's length. It counts a number at its full width, which is at most a `u128`'s.
fn decode_first<T: DeserializeOwned>(bytes: &[u8], limit: usize) -> Result<(T, usize), Malformed> {
    let spent = LARGE_LIMIT - limit.min(bytes.len().saturating_mul(size_of::<u128>()));
    let config = standard().with_limit::<LARGE_LIMIT>();
    let decoded = bincode::borrow_decode_from_slice_with_context(bytes, config, spent);
    let (Limited(message), read) = decoded.map_err(|_| Malformed)?;
    Ok((message, read))
}

/// bincode's limit is a constant. This spends a part of it, given as the context, in advance.
struct Limited<T>(T);

impl<'de, T: DeserializeOwned> BorrowDecode<'de, usize> for Limited<T> {
    fn borrow_decode<D: BorrowDecoder<'de, Context = usize>>(
        decoder: &mut D,
    ) -> Result<Self, DecodeError> {
        let spent = *decoder.context();
        decoder.claim_bytes_read(spent)?;
        BorrowCompat::borrow_decode(decoder).map(|BorrowCompat(message)| Self(message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_densest_messages_are_within_the_limit_that_their_length_sets() {
        assert_eq!(decode(&encode(&0u128)), Ok(0u128));
        let zeros = vec![0u128; 10_000];
        assert_eq!(decode(&encode(&zeros)), Ok(zeros));
    }
}
