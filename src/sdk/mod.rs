//! Gives a node or a client a socket and a thread, so that a game needs no runtime of its own.

#[cfg(feature = "agones")]
pub mod agones;
mod client;
pub mod driver;
pub mod log_queue;
mod node;
mod resolver;
pub mod socket;
pub mod startup;
mod token;

pub use client::{Client, ConnectionGuard};
pub use node::Node;
pub use resolver::{ToAddresses, resolve};
pub use token::expiry;
