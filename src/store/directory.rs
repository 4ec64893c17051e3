//! The checksum of every page, which each kind of store writes in one step with the pages.
//!
//! So a page that is altered, missing, or left from an earlier checkpoint is found out.

use std::collections::BTreeMap;

use bytes::{Buf, BufMut};

use super::Fault;
use crate::world::{Checkpoint, Pages};

/// The CRC-32 of each page.
#[derive(Clone, Debug, Default)]
pub struct Directory(BTreeMap<u64, u32>);

impl Directory {
    pub fn decode(mut bytes: &[u8]) -> Self {
        let entry = || Some((bytes.try_get_u64_le().ok()?, bytes.try_get_u32_le().ok()?));
        Self(std::iter::from_fn(entry).collect())
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (key, checksum) in &self.0 {
            bytes.put_u64_le(*key);
            bytes.put_u32_le(*checksum);
        }
        bytes
    }

    pub fn keys(&self) -> impl Iterator<Item = u64> {
        self.0.keys().copied()
    }

    pub fn apply(&mut self, checkpoint: &Checkpoint) {
        if checkpoint.whole {
            self.0.clear();
        }
        for (key, page) in &checkpoint.pages {
            if page.is_empty() {
                self.0.remove(key);
            } else {
                self.0.insert(*key, crc32fast::hash(page));
            }
        }
    }

    pub fn check(&self, pages: &Pages) -> Result<(), Fault> {
        let mut found = pages.iter();
        let wrong = found.find(|(key, page)| self.0.get(key) != Some(&crc32fast::hash(page)));
        let missing = self.keys().find(|key| !pages.contains_key(key));
        Err(Fault::Damaged(match (wrong, missing) {
            (Some((key, _)), _) => {
                format!("page {key} is not the one that the last checkpoint wrote")
            }
            (None, Some(key)) => format!("page {key} is missing"),
            (None, None) if pages.is_empty() => "it has no pages".into(),
            (None, None) => return Ok(()),
        }))
    }
}
