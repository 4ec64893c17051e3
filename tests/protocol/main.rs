//! What released peers and readers of the manual rely on: the bytes of `docs/protocol.md`, and the
//! figures of `docs/limits.md`.

mod bare;
mod golden;
mod keys;
mod limits;
mod members;
mod messages;
mod packed;
mod stranger;
mod versions;
