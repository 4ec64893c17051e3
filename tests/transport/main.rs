//! The transport, in memory on a seeded network and over real UDP.

mod admission;
mod closing;
mod credentials;
mod datagrams;
mod messages;
mod network;
