//! Encrypted, authenticated links inside laminar datagrams.
//!
//! Nothing here touches a socket or reads a clock: `handle_*` takes input and the time, and
//! `poll_*` gives output. A link's messages arrive once and in order, or the link closes. Its
//! datagrams arrive at most once. `docs/protocol.md` has the layouts.

mod address;
mod batch;
mod codec;
mod congestion;
mod counters;
mod dialer;
mod endpoint;
mod entropy;
mod event;
mod identity;
mod keys;
mod link;
mod path;
mod probe;
mod queues;
mod sealed;
mod search;
mod secret;
mod settings;
mod stream;
mod table;
mod token;
pub mod web;

pub use crate::wire::token::{MAX_ADDRESS, MAX_ADDRESSES, MAX_PLAYER_NAME, MAX_TOKEN_DATA};
pub use crate::wire::{ConnectToken, Disconnect, TokenError};
pub use address::{Address, Addresses, Directory, MalformedAddress};
pub use batch::{Batch, Lane};
pub use codec::MAX_UDP_PAYLOAD;
pub use counters::{Counters, Dropped};
pub use dialer::{Dialed, Dialer, Machine};
pub use endpoint::{
    Bypass, Endpoint, Error, MAX_UNTRUSTED_LINKS, MAX_UNTRUSTED_PER_SOURCE, RETRY_THRESHOLD,
    SocketStatus, Transmit,
};
#[cfg(feature = "server")]
pub(crate) use entropy::system_random;
pub use event::{Close, Event, LinkId, LinkStats, Room};
pub use keys::PACKETS_PER_KEY;
pub use link::{MAX_CLOSE_REASON, UNTRUSTED_TIMEOUT};
pub use path::Path;
pub use queues::{MAX_QUEUED_DATAGRAMS, MAX_QUEUED_EVENTS};
pub use sealed::MAX_DATAGRAM_PAYLOAD;
pub use secret::{MalformedSecret, Pin, Secret};
pub use settings::{MAX_FIRST_MESSAGE, Profile, Settings};
pub use token::{Claims, client_id};
