//! A scratch set of slots. It is a bit for each, so it stays in cache in the largest world.

use crate::world::Slot;

/// It shares no cache line with another thread's.
#[derive(Debug, Default)]
#[repr(align(128))]
pub struct SlotSet {
    words: Vec<u64>,
    /// Emptying the set costs what was put in, and not the size of the world.
    inserted: Vec<Slot>,
}

impl SlotSet {
    /// Empties the set, and makes room for the slots below `span`.
    pub fn reset(&mut self, span: usize) {
        if self.words.len() <= 8 * self.inserted.len() {
            self.words.fill(0);
        } else {
            let words = &mut self.words[..];
            self.inserted
                .iter()
                .for_each(|slot| words[*slot as usize / 64] = 0);
        }
        self.inserted.clear();
        self.words
            .resize(span.div_ceil(64).max(self.words.len()), 0);
    }

    #[inline]
    pub fn insert(&mut self, slot: Slot) {
        self.words[slot as usize / 64] |= 1 << (slot % 64);
        self.inserted.push(slot);
    }

    #[inline]
    pub fn contains(&self, slot: Slot) -> bool {
        self.words[slot as usize / 64] >> (slot % 64) & 1 == 1
    }

    /// Returns whether it was there.
    #[inline]
    pub fn remove(&mut self, slot: Slot) -> bool {
        let was_there = self.contains(slot);
        self.words[slot as usize / 64] &= !(1 << (slot % 64));
        was_there
    }

    /// Takes the slots that are in the set out of a list.
    pub(super) fn strike_from(&self, slots: &mut Vec<Slot>) {
        sift(slots, |slot| !self.contains(slot));
    }
}

/// Like `Vec::retain`, but with no branch for the processor to guess wrong.
#[inline]
pub(super) fn sift<T: Copy>(list: &mut Vec<T>, mut keeps: impl FnMut(T) -> bool) {
    let (items, mut kept) = (&mut list[..], 0);
    for at in 0..items.len() {
        let item = items[at];
        items[kept] = item;
        kept += usize::from(keeps(item));
    }
    list.truncate(kept);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_set_holds_what_was_put_in_since_it_was_emptied() {
        let mut slot_set = SlotSet::default();
        slot_set.reset(100);
        slot_set.insert(70);
        slot_set.reset(200);
        [3, 64, 199]
            .into_iter()
            .for_each(|slot| slot_set.insert(slot));
        assert!(slot_set.remove(64) && !slot_set.remove(64));
        let mut slots = vec![199, 70, 3, 64, 4];
        slot_set.strike_from(&mut slots);
        assert_eq!(slots, [70, 64, 4]);
    }
}
