//! The two ways to get blocks: without waiting, for the tick thread, and by waiting for the store.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::block::Block;
use super::layers::Source;
use super::run::{Address, PackId};
use super::{ArchiveError, Packs};

/// Each half of the tick thread's cache, and of a reader's own.
const CACHE_BYTES: usize = 8 << 20;
const READER_CACHE_BYTES: usize = 1 << 20;
/// The most blocks that are asked for at once. The others are asked for again.
const MAX_WANTED: usize = 512;
/// How long a block is left alone after it was damaged, and after the store did not answer.
const DAMAGE_SECONDS: u64 = 10;
const OUTAGE_SECONDS: u64 = 1;
/// A reader of long ranges reads so much at a time, and keeps so many such windows.
const WINDOW_BYTES: u32 = 256 << 10;
const WINDOWS: usize = 32;

/// Keeps the blocks that were used last: when the young half is full, the old one is dropped.
#[derive(Debug, Default)]
struct Cache {
    young: FxHashMap<Address, Arc<Block>>,
    old: FxHashMap<Address, Arc<Block>>,
    young_bytes: usize,
}

impl Cache {
    fn get(&mut self, at: Address, half: usize) -> Option<Arc<Block>> {
        self.young.get(&at).cloned().or_else(|| {
            let block = self.old.remove(&at)?;
            self.insert(at, block.clone(), half);
            Some(block)
        })
    }

    fn insert(&mut self, at: Address, block: Arc<Block>, half: usize) {
        if self.young_bytes >= half {
            (self.old, self.young_bytes) = (std::mem::take(&mut self.young), 0);
        }
        self.young_bytes += block.size();
        self.young.insert(at, block);
    }
}

/// Answers [`ArchiveError::Pending`] for a block that it lacks, and notes that it is wanted.
#[derive(Debug, Default)]
pub struct Deferring {
    cache: Cache,
    wanted: BTreeSet<Address>,
    is_reading: bool,
    /// With the uptime from which each is tried again.
    failures: BTreeMap<Address, (ArchiveError, u64)>,
}

pub type Blocks = Vec<(Address, Result<Block, ArchiveError>)>;

impl Source for Deferring {
    fn block(&mut self, at: Address) -> Result<Arc<Block>, ArchiveError> {
        if let Some(block) = self.cache.get(at, CACHE_BYTES) {
            return Ok(block);
        }
        match self.failures.get(&at) {
            Some((damage @ ArchiveError::Damaged(_), _)) => return Err(damage.clone()),
            None if self.wanted.len() < MAX_WANTED => drop(self.wanted.insert(at)),
            _ => {}
        }
        Err(ArchiveError::Pending)
    }
}

impl Deferring {
    /// The blocks to read next, unless some are being read.
    pub fn take_wanted(&mut self, uptime: u64) -> Option<Vec<Address>> {
        self.failures.retain(|_, (_, retry)| *retry > uptime);
        (!self.is_reading && !self.wanted.is_empty()).then(|| {
            self.is_reading = true;
            Vec::from_iter(std::mem::take(&mut self.wanted))
        })
    }

    pub fn take_in(&mut self, blocks: Blocks, uptime: u64) {
        self.is_reading = false;
        for (at, block) in blocks {
            self.wanted.remove(&at);
            match block {
                Ok(block) => self.cache.insert(at, Arc::new(block), CACHE_BYTES),
                Err(error) => {
                    let is_damage = matches!(error, ArchiveError::Damaged(_));
                    let pause = if is_damage {
                        DAMAGE_SECONDS
                    } else {
                        OUTAGE_SECONDS
                    };
                    self.failures
                        .insert(at, (error, uptime.saturating_add(pause)));
                }
            }
        }
    }
}

/// Reads each block once. After an outage the rest are not tried, since each would wait as long.
pub(super) fn read_blocks(packs: &dyn Packs, wanted: Vec<Address>) -> Blocks {
    let mut outage = None;
    let read = |at: Address| {
        let bytes = (outage.clone()).map_or_else(|| packs.read(at.pack, at.offset, at.len), Err);
        if let Err(error @ ArchiveError::Unavailable(_)) = &bytes {
            outage = Some(error.clone());
        }
        (at, bytes.and_then(|bytes| at.open(bytes)))
    };
    wanted.into_iter().map(read).collect()
}

/// Waits for the store, and reads ahead.
pub struct Blocking {
    packs: Arc<dyn Packs>,
    cache: Cache,
    windows: VecDeque<(PackId, u32, Bytes)>,
}

impl Blocking {
    pub fn new(packs: Arc<dyn Packs>) -> Self {
        let (cache, windows) = Default::default();
        Self {
            packs,
            cache,
            windows,
        }
    }
}

impl Source for Blocking {
    fn block(&mut self, at: Address) -> Result<Arc<Block>, ArchiveError> {
        if let Some(block) = self.cache.get(at, READER_CACHE_BYTES) {
            return Ok(block);
        }
        let cut = |(pack, offset, bytes): &(PackId, u32, Bytes)| {
            let from = at
                .offset
                .checked_sub(*offset)
                .filter(|_| *pack == at.pack)? as usize;
            Some(bytes.slice_ref(bytes.get(from..)?.get(..at.len as usize)?))
        };
        if !self.windows.iter().any(|window| cut(window).is_some()) {
            let bytes = self
                .packs
                .read(at.pack, at.offset, at.len.max(WINDOW_BYTES))?;
            self.windows.push_front((at.pack, at.offset, bytes));
            self.windows.truncate(WINDOWS);
        }
        let bytes = self.windows.iter().find_map(cut).unwrap_or_default();
        // A copy, or a cached block would keep its whole window in memory.
        let block = Arc::new(at.open(Bytes::copy_from_slice(&bytes))?);
        self.cache.insert(at, block.clone(), READER_CACHE_BYTES);
        Ok(block)
    }
}
