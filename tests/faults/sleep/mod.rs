//! Entities that sleep, and parked avatars that leave memory.

mod avatars;
mod finding;
mod nearness;
mod operators;
mod timers;
mod trouble;
mod wood;
