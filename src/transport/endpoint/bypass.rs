//! Links with no QUIC under them, for the fuzzer.

use std::any::Any;

use crate::transport::web::Order;
use crate::transport::{Event, LinkId};

/// Takes the place of all of an endpoint's links, so that a role can be given messages without the
/// cost of handshakes and packets. It must keep the promises of [`Endpoint`](super::Endpoint).
pub trait Bypass: Any + Send + Sync {
    fn connect(&mut self) -> LinkId;
    fn poll_event(&mut self) -> Option<Event>;
    fn obey(&mut self, link: LinkId, order: Order, bytes: &[u8]);
    /// An open link is never silent, and loses nothing.
    fn is_open(&self, link: LinkId) -> bool;
}
