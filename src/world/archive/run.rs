//! A run: entries in the order of their keys, which never change once they are written.
//!
//! A run is cut into packs, and a pack into blocks. A pack's last block is its index, which has the
//! last key, the place and the checksum of each other block. The run has the same for each index,
//! and is itself in the checkpoint. So whatever is missing or altered is found out.

use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::block::{Block, put_entry};
use super::{ArchiveError, Limits, Packs};
use crate::wire;

/// Names a pack in its store. It is made of the world's identity, the term, and the numbers of the
/// merge and of the pack, so that none is written twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PackId(pub u128);

impl PackId {
    /// That of a merge's first pack.
    pub(super) fn first(identity: u128, term: u64, merge: u32) -> Self {
        Self(identity << 96 | u128::from(term as u32) << 64 | u128::from(merge) << 32)
    }

    pub(super) fn is_of(self, identity: u128) -> bool {
        self.0 >> 96 == Self::first(identity, 0, 0).0 >> 96
    }

    /// Whether that world wrote it before that term.
    pub fn is_older_than(self, identity: u128, term: u64) -> bool {
        self.is_of(identity) && self < Self::first(identity, term, 0)
    }

    /// Reads what it is displayed as.
    pub fn parse(text: &str) -> Option<Self> {
        let id = Self(u128::from_str_radix(text, 16).ok()?);
        (id.to_string() == text).then_some(id)
    }
}

impl fmt::Display for PackId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

/// Where a block is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Address {
    pub pack: PackId,
    pub offset: u32,
    pub len: u32,
    checksum: u32,
}

impl Address {
    /// `bytes` are what the store has there.
    pub(super) fn open(&self, bytes: Bytes) -> Result<Block, ArchiveError> {
        let is_intact = crc32fast::hash(&bytes) == self.checksum;
        let block = is_intact.then(|| Block::parse(bytes).ok()).flatten();
        block.ok_or_else(|| self.damaged())
    }

    /// For an index: the block that one of its values names.
    pub(super) fn follow(&self, value: Option<&[u8]>) -> Result<Self, ArchiveError> {
        let place = wire::decode(value.unwrap_or_default());
        let ((offset, len, checksum), pack) = (place.map_err(|_| self.damaged())?, self.pack);
        Ok(Self {
            pack,
            offset,
            len,
            checksum,
        })
    }

    pub(super) fn damaged(&self) -> ArchiveError {
        let Self { pack, offset, .. } = self;
        ArchiveError::Damaged(format!(
            "the block at byte {offset} of pack {pack} is not as it was written"
        ))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pack {
    pub first: Bytes,
    pub last: Bytes,
    pub index: Address,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run(pub Vec<Pack>);

impl Run {
    pub fn bytes(&self) -> u64 {
        let ends = self.0.iter().map(|pack| pack.index);
        ends.map(|it| u64::from(it.offset) + u64::from(it.len))
            .sum()
    }

    pub fn ids(&self) -> impl Iterator<Item = PackId> {
        self.0.iter().map(|pack| pack.index.pack)
    }
}

pub struct RunWriter<'a> {
    packs: &'a dyn Packs,
    limits: Limits,
    run: Run,
    id: PackId,
    /// The pack so far, and where in it the open block starts.
    bytes: Vec<u8>,
    block: usize,
    index: Vec<u8>,
    first: Bytes,
    last: Bytes,
}

impl<'a> RunWriter<'a> {
    pub fn new(packs: &'a dyn Packs, first: PackId, limits: Limits) -> Self {
        Self {
            packs,
            limits,
            run: Run::default(),
            id: first,
            bytes: Vec::new(),
            block: 0,
            index: Vec::new(),
            first: Bytes::new(),
            last: Bytes::new(),
        }
    }

    pub fn push(&mut self, key: Bytes, value: Option<&[u8]>) -> Result<(), ArchiveError> {
        if key <= self.last {
            return Err(ArchiveError::Damaged(
                "its sleepers are out of order".into(),
            ));
        } else if self.bytes.is_empty() {
            self.first = Bytes::copy_from_slice(&key);
        }
        put_entry(&mut self.bytes, &key, value);
        self.last = key;
        if self.bytes.len() - self.block >= self.limits.block_bytes {
            self.end_block();
        }
        match self.block >= self.limits.pack_bytes {
            true => self.end_pack(),
            false => Ok(()),
        }
    }

    fn take_address(&mut self) -> Address {
        let offset = std::mem::replace(&mut self.block, self.bytes.len());
        Address {
            pack: self.id,
            offset: offset as u32,
            len: (self.bytes.len() - offset) as u32,
            checksum: crc32fast::hash(&self.bytes[offset..]),
        }
    }

    fn end_block(&mut self) {
        let at = self.take_address();
        if at.len > 0 {
            let place = wire::encode(&(at.offset, at.len, at.checksum));
            put_entry(&mut self.index, &self.last, Some(&place));
        }
    }

    fn end_pack(&mut self) -> Result<(), ArchiveError> {
        self.end_block();
        self.bytes.append(&mut self.index);
        let index = self.take_address();
        self.packs.write(self.id, &self.bytes)?;
        let (first, last) = (self.first.clone(), Bytes::copy_from_slice(&self.last));
        self.run.0.push(Pack { first, last, index });
        self.bytes.clear();
        (self.block, self.id) = (0, PackId(self.id.0 + 1));
        Ok(())
    }

    /// Returns once all of it is durable.
    pub fn finish(mut self) -> Result<Run, ArchiveError> {
        if !self.bytes.is_empty() {
            self.end_pack()?;
        }
        Ok(Run(std::mem::take(&mut self.run.0)))
    }
}

/// An unfinished run may be what fills the disk. What cannot be deleted now is left to a sweep.
impl Drop for RunWriter<'_> {
    fn drop(&mut self) {
        let _ = self.run.ids().try_for_each(|pack| self.packs.delete(pack));
    }
}
