//! One seamless game world on many game servers.
//!
//! A game declares its entities with [`class!`], runs a [`Node`] in each server and a [`Client`]
//! for each player. The `quadmesh` daemon between them keeps the committed world, decides which
//! node simulates what, and sends each player what they can see.

// A future is copied on the stack of the thread that polls it.
#![warn(clippy::large_futures)]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

#[doc(hidden)]
pub use quadmesh_core::{model, wire};

#[doc(hidden)]
pub mod pool;
#[doc(hidden)]
pub mod quadtree;

#[doc(hidden)]
pub mod balancer;
#[doc(hidden)]
pub mod handoff;
#[doc(hidden)]
pub mod replication;
#[doc(hidden)]
pub mod transport;
#[doc(hidden)]
pub mod world;

pub mod client;
#[doc(hidden)]
pub mod daemon;
#[doc(hidden)]
pub mod gateway;
pub mod node;

#[doc(hidden)]
pub mod bots;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod plan;
#[doc(hidden)]
pub mod sandbox;
#[doc(hidden)]
pub mod sim;

#[cfg(feature = "server")]
#[doc(hidden)]
pub mod admin;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod config;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod metrics;
#[doc(hidden)]
pub mod sdk;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod store;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod web;

#[cfg(feature = "server")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod runtime;

pub mod testing;

pub use bytes::Bytes;
pub use model::{
    Audience, Blob, Class, Collection, Deterministic, EntityError, EntityId, Field, FieldType,
    Fields, Neighbour, Origin, Place, Position, Quantised, Rotation, Simulated, SpaceId, Target,
    Tick, Trail, Vector,
};
pub use quadmesh_core::{class, record};
#[cfg(feature = "agones")]
pub use sdk::agones;
pub use sdk::{Client, ConnectionGuard, Node, ToAddresses, startup};
pub use transport::{ConnectToken, Disconnect, MalformedSecret, Secret, TokenError};
pub use wire::{Refusal, RefusalKind};
