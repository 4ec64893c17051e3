//! A scratch set of slots that empties in no time.

use crate::world::Slot;

#[derive(Debug, Default)]
pub struct Marks {
    /// A slot is in the set if it holds the current round.
    rounds: Vec<u32>,
    round: u32,
}

impl Marks {
    /// Empties the set, and makes room for the slots below `span`.
    pub fn reset(&mut self, span: usize) {
        self.round = self.round.wrapping_add(1);
        if self.round == 0 {
            self.rounds.clear();
            self.round = 1;
        }
        self.rounds.resize(span.max(self.rounds.len()), 0);
    }

    #[inline]
    pub fn insert(&mut self, slot: Slot) {
        self.rounds[slot as usize] = self.round;
    }

    #[inline]
    pub fn contains(&self, slot: Slot) -> bool {
        self.rounds[slot as usize] == self.round
    }

    /// Returns whether it was there.
    #[inline]
    pub fn remove(&mut self, slot: Slot) -> bool {
        std::mem::take(&mut self.rounds[slot as usize]) == self.round
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_set_is_empty_after_its_round_counter_wraps() {
        let mut marks = Marks::default();
        marks.reset(2);
        marks.insert(0);
        marks.round = u32::MAX;
        marks.reset(2);
        assert!(!marks.contains(0) && !marks.contains(1));
    }
}
