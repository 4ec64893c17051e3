//! Taking a saved world's archive out of its store, and putting it into another.
//!
//! In between it is pages of the log, in the order of their keys. Those have no removed entry and
//! none that a later one hides, so nothing of an erased player travels.

use std::sync::Arc;

use bytes::Bytes;

use super::block::{Block, put_entry};
use super::log::{CHANGES, Log};
use super::run::RunWriter;
use super::{Archive, ArchiveError, Blocking, KeyRange, Limits, PackId, Packs};
use crate::world::Pages;

const PAGE_BYTES: usize = 256 << 10;

/// An archive's pages, which are read from its store as they are taken.
pub type Exported = Box<dyn Iterator<Item = Result<(u64, Bytes), ArchiveError>> + Send>;

fn unreadable() -> ArchiveError {
    ArchiveError::Damaged("a page of sleepers cannot be read".into())
}

/// Takes the archive out of a saved world's `pages`.
pub fn export(pages: &mut Pages, packs: Arc<dyn Packs>) -> Result<Exported, ArchiveError> {
    let archive = Archive::load(pages).map_err(|_| unreadable())?;
    Ok(Archive { packs, ..archive }.export(pages))
}

impl Archive {
    /// The same for `pages` of this very instant. No pack is deleted while it is being read.
    pub fn export(&self, pages: &mut Pages) -> Exported {
        Log::replace_in(pages, Vec::new());
        let (layers, mut range) = (self.snapshot(), KeyRange::all());
        let mut source = Blocking::new(self.packs.clone());
        Box::new(CHANGES.map_while(move |key| {
            let mut page = Vec::new();
            while page.len() < PAGE_BYTES && !range.is_empty() {
                match layers.scan(&mut range, &mut source) {
                    Ok(all) => (all.iter()).for_each(|it| put_entry(&mut page, &it.0, Some(&it.1))),
                    Err(error) => return Some(Err(error)),
                }
            }
            (!page.is_empty()).then(|| Ok((key, page.into())))
        }))
    }
}

/// Writes what [`export`] gave into `packs`, as the archive of the world with that identity.
pub fn import(
    (pages, identity): (&mut Pages, u128),
    exported: impl Iterator<Item = Bytes>,
    packs: &dyn Packs,
) -> Result<(), ArchiveError> {
    // Terms count from 1, so no merge has these names.
    let mut writer = RunWriter::new(packs, PackId::first(identity, 0, 0), Limits::default());
    for page in exported {
        for (key, value) in Block::parse(page).map_err(|_| unreadable())?.entries() {
            writer.push(key, value.as_deref())?;
        }
    }
    let run = writer.finish()?;
    if !run.0.is_empty() {
        Log::replace_in(pages, vec![Arc::new(run)]);
    }
    Ok(())
}
