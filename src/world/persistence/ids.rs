//! Numbers that are never given out twice, even across a crash.
//!
//! Each is given out only below a ceiling that is already saved, and a new term starts at it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Counter {
    next: u64,
    /// The ceiling in the save that this is part of, or that is being written.
    asked: u64,
    #[serde(skip)]
    saved: u64,
}

impl Counter {
    /// A world that has never been saved has nothing to collide with.
    fn new(first: u64) -> Self {
        Self {
            next: first,
            asked: first,
            saved: u64::MAX,
        }
    }

    pub fn take(&mut self, count: u64) -> Option<Range<u64>> {
        let taken = self.next
            ..self
                .next
                .checked_add(count)
                .filter(|end| *end <= self.saved)?;
        self.next = taken.end;
        Some(taken)
    }

    /// For a counter whose headroom cannot be used up between two saves.
    pub fn take_anyway(&mut self) -> u64 {
        self.next += 1;
        self.next - 1
    }

    /// All that was given out so far is below it.
    pub fn next(&self) -> u64 {
        self.next
    }

    /// All that was given out before this was saved is below it.
    pub fn ceiling(&self) -> u64 {
        self.asked
    }

    /// Skips, and returns, what the last term may have given out after this was saved.
    pub fn restart(&mut self) -> Range<u64> {
        std::mem::replace(&mut self.next, self.asked)..self.asked
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Ids {
    pub entities: Counter,
    pub sessions: Counter,
    pub links: Counter,
    pub spaces: Counter,
}

impl Ids {
    pub fn new(first_entity: u64) -> Self {
        Self {
            entities: Counter::new(first_entity),
            sessions: Counter::new(1),
            links: Counter::new(1),
            spaces: Counter::new(1),
        }
    }

    /// Raises the ceilings that the next save will hold.
    pub fn ask(&mut self) {
        let counters = [
            (&mut self.entities, 1 << 28),
            (&mut self.sessions, 1 << 18),
            (&mut self.links, 1 << 32),
            (&mut self.spaces, 1 << 14),
        ];
        for (counter, headroom) in counters {
            counter.asked = counter.next.saturating_add(headroom);
        }
    }

    /// Passes over the entity IDs that the world may have given out since its backup. The distance
    /// follows `random`, so that two restores of one backup do not share IDs either.
    pub fn skip_after_restore(&mut self, random: u128) {
        let skipped = (1 + random as u64 % 1024) << 38;
        self.entities.asked = self.entities.asked.saturating_add(skipped);
    }

    /// The ceilings of `saved`, an earlier copy, are in the store.
    pub fn saved(&mut self, saved: &Self) {
        self.entities.saved = saved.entities.asked;
        self.sessions.saved = saved.sessions.asked;
        self.links.saved = saved.links.asked;
        self.spaces.saved = saved.spaces.asked;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire;

    #[test]
    fn a_new_term_starts_above_all_that_the_last_could_give_out() {
        let mut ids = Ids::new(2);
        ids.ask();
        let stored = wire::encode(&ids);
        ids.saved(&{ ids });
        let last = std::iter::from_fn(|| ids.sessions.take(1000))
            .last()
            .unwrap();

        let mut ids: Ids = wire::decode(&stored).unwrap();
        ids.sessions.restart();
        assert_eq!(
            ids.sessions.take(1),
            None,
            "nothing is given out before the term is saved"
        );
        ids.ask();
        ids.saved(&{ ids });
        assert!(ids.sessions.take(1).unwrap().start >= last.end);
    }
}
