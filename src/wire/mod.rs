//! Messages and their encoding.
//!
//! What is rare goes through bincode, always under a limit. What is sent for each entity each
//! tick is packed by hand. Nothing here trusts its input: a bad message is a [`Malformed`].

mod bits;
pub mod client;
mod cursor;
mod hello;
pub mod mesh;
pub mod mirror;
pub mod packed;
pub mod snapshot;
mod updates;
mod values;

use bincode::config::standard;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use cursor::{Cursor, put_varint, unzigzag, zigzag};
pub use hello::{Hello, PROTOCOL_VERSION, Refusal, RefusalKind, Role};
pub use updates::{Update, UpdateReader, UpdateWriter, fields_in};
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
        let config = standard().with_limit::<LARGE_LIMIT>();
        let decoded = bincode::serde::borrow_decode_from_slice(self.0, config);
        let (message, read) = decoded.map_err(|_| Malformed)?;
        self.bytes(read as u64).map(|_| message)
    }
}

/// Decodes a message from the daemon or a node.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Malformed> {
    decode_within::<T, LARGE_LIMIT>(bytes)
}

/// Decodes a message from a client, or from a peer that is not yet known.
pub fn decode_small<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Malformed> {
    decode_within::<T, SMALL_LIMIT>(bytes)
}

/// The same for a message that may have more behind it.
fn decode_front<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Malformed> {
    let config = standard().with_limit::<SMALL_LIMIT>();
    let decoded = bincode::serde::borrow_decode_from_slice(bytes, config);
    decoded.map(|(message, _)| message).map_err(|_| Malformed)
}

fn decode_within<T: DeserializeOwned, const LIMIT: usize>(bytes: &[u8]) -> Result<T, Malformed> {
    match bincode::serde::borrow_decode_from_slice(bytes, standard().with_limit::<LIMIT>()) {
        Ok((message, read)) if read == bytes.len() => Ok(message),
        _ => Err(Malformed),
    }
}
