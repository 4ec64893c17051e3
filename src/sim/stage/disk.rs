//! What the stage's store holds: the checkpoint's pages, the journal's segments and the packs.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::world::archive::MemoryPacks;
use crate::world::segment::{self, End};
use crate::world::{Checkpoint, Image, JournalRecord, Pages, Place, Position};

/// The cells, which the journal leaves out.
const UNLOGGED_PAGE: u64 = 2;
const RECORDS_PER_SEGMENT: u64 = 32;

#[derive(Clone, Default)]
pub struct Disk {
    pub pages: Pages,
    /// A clone shares them.
    pub packs: Arc<MemoryPacks>,
    segments: BTreeMap<Place, Vec<u8>>,
}

impl Disk {
    /// `tear` is given the block, and may spoil it as a power cut would.
    pub(super) fn append(
        &mut self,
        chain: u64,
        records: &[JournalRecord],
        tear: impl FnOnce(&mut Vec<u8>),
    ) {
        let first = (chain, records[0].number);
        let open = self.segments.range(..=first).next_back().map(|it| *it.0);
        let open =
            open.filter(|it| it.0 == chain && (1..RECORDS_PER_SEGMENT).contains(&(first.1 - it.1)));
        let (mut block, offset) = (Vec::new(), open.map_or(0, |it| self.segments[&it].len()));
        segment::encode(open.unwrap_or(first), offset as u64, records, &mut block);
        let whole = block.clone();
        tear(&mut block);
        match open {
            Some(open) => self.segments.entry(open).or_default().extend(block),
            // A new segment gets its name only once it is synced.
            None if block == whole => drop(self.segments.insert(first, block)),
            None => {}
        }
    }

    /// Holds the checkpoint against what the journal makes of the one before it.
    pub(super) fn save(&mut self, checkpoint: &Checkpoint) {
        let before = self.pages.clone();
        checkpoint.apply_to(&mut self.pages);
        let Some(position) = position(&self.pages) else {
            return self.segments.clear();
        };
        if position.number > 0 {
            let [mut replayed, mut saved] =
                [&before, &self.pages].map(|it| self.replay(it, position.number));
            for pages in [&mut replayed, &mut saved] {
                pages.retain(|key, _| ![UNLOGGED_PAGE, crate::world::POSITION].contains(key));
            }
            let differs = |key: &&u64| replayed.get(key) != saved.get(key);
            let wrong = replayed.keys().chain(saved.keys()).find(differs);
            assert!(
                wrong.is_none(),
                "the journal gives another page {wrong:?} than the checkpoint has"
            );
        }
        let own = self.segments.range(..=position.place()).next_back();
        let own = *own.expect("a checkpoint follows its record").0;
        self.segments.retain(|place, _| *place >= own);
    }

    /// The world as a daemon would open it.
    pub fn recover(&self) -> Pages {
        match position(&self.pages).filter(|it| !it.is_last) {
            Some(_) => self.replay(&self.pages, u64::MAX),
            None => self.pages.clone(),
        }
    }

    fn replay(&self, pages: &Pages, last: u64) -> Pages {
        let position = position(pages).expect("it is part of a chain");
        let mut image = Image::new(pages, position).expect("the checkpoint is sound");
        for (place, file) in self.segments.iter().filter(|it| it.0.0 == position.chain) {
            let (records, end) = segment::decode(&file.clone().into(), *place);
            assert!(
                !matches!(end, End::Damaged(_)),
                "a torn tail was taken for damage"
            );
            for record in records
                .iter()
                .filter(|it| (position.number..=last).contains(&it.number))
            {
                image
                    .apply(record)
                    .unwrap_or_else(|error| panic!("{error}"));
            }
        }
        image.into_pages().unwrap_or_else(|error| panic!("{error}"))
    }
}

pub(super) fn position(pages: &Pages) -> Option<Position> {
    Position::of(pages).expect("its position can be read")
}

/// Leaves a block whole, or loses it, its end or a run of its bytes.
pub(super) fn tear(block: &mut Vec<u8>, rng: &mut fastrand::Rng) {
    let (from, len) = (rng.usize(..block.len()), block.len());
    match rng.u8(..4) {
        0 => {}
        1 => block.clear(),
        2 => block.truncate(from),
        _ => block[from..rng.usize(from + 1..=len)].fill(0),
    }
}
