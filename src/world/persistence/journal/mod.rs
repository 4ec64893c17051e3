//! The journal: what changed in the world from one save to the next, as one record each.
//!
//! A record holds effects, and never the commits or requests that caused them. So replaying it
//! needs none of the world's logic, and gives the pages that a checkpoint would have had.
//!
//! A *chain* is a whole checkpoint and the records that follow it without a gap. Each term begins
//! one, and so does the save after a failed write.

mod format;
mod image;
mod recorder;
pub mod segment;
mod trace;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::load::{LoadError, page};
use super::{POSITION, Pages};

pub use format::RecordWriter;
pub use image::{Dot, Image};
pub use recorder::{Recorder, UpdateLog};
pub use trace::{EntityChange, EntityState, EntityTrace};

/// A record's chain and its number there. Later records have greater places.
pub type Place = (u64, u64);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct JournalRecord {
    /// Within its chain. Record 0 is empty, and only marks that the chain has begun.
    pub number: u64,
    pub unix_millis: u64,
    pub effects: Bytes,
}

/// The record after which a checkpoint was cut.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// Follows the clock, and is above that of the chain before. It comes first, so that a
    /// database can compare it.
    pub chain: u64,
    pub number: u64,
    pub unix_millis: u64,
    /// Of the chain's records so far.
    pub bytes: u64,
    /// The daemon stopped here, so the checkpoint is complete without the journal.
    pub is_last: bool,
}

impl Position {
    pub fn of(pages: &Pages) -> Result<Option<Self>, LoadError> {
        let has_one = pages.contains_key(&POSITION);
        has_one.then(|| page(pages, POSITION)).transpose()
    }

    pub fn place(&self) -> Place {
        (self.chain, self.number)
    }
}
