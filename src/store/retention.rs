//! How much of the journal is kept.
//!
//! The history reaches back to its oldest base. So a base is added whenever an eighth of the time
//! or of the bytes has passed, and the oldest goes once the next one reaches back far enough.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Fault, Period, Place, Store, StoreError};
use crate::world::{Position, retain_replaced};

const PERIODS: u64 = 8;
/// Reading an entity's history replays from a base, so a period has no more bytes than this.
const MAX_PERIOD_BYTES: u64 = 128 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Retention {
    pub time: Duration,
    pub bytes: u64,
}

/// Adds bases and trims, after each checkpoint.
pub(super) struct Keeper {
    limits: Retention,
    /// Those of the last two checkpoints that were saved, the newer last. A reader that has just
    /// loaded the older one still finds its records.
    checkpoints: [Option<Position>; 2],
    last_base: Option<Position>,
    has_saved: bool,
    /// Nothing before this place is kept.
    trimmed: Place,
    /// The saves of this term that had checkpoints, from the last that is not after `trimmed`.
    saves: VecDeque<(u64, Option<Place>)>,
    /// The chain in which the history began when the packs of earlier terms were last looked at.
    swept_chain: Option<u64>,
}

impl Keeper {
    /// `opened` is where the world was opened. The store's checkpoint is somewhere before that, in
    /// the same chain.
    pub fn new(limits: Retention, opened: Option<Position>) -> Self {
        Self {
            limits,
            checkpoints: [opened.map(|it| Position { number: 0, ..it }); 2],
            last_base: None,
            has_saved: false,
            trimmed: Place::default(),
            saves: VecDeque::new(),
            swept_chain: None,
        }
    }

    /// The store has a new checkpoint, which has no position if the journal is off.
    pub fn saved(
        &mut self,
        store: &mut dyn Store,
        position: Option<Position>,
    ) -> Result<(), StoreError> {
        let before = std::mem::replace(&mut self.checkpoints[1], position);
        (self.checkpoints[0], self.has_saved) = (before, true);
        let Some(position) = position else {
            return store.trim((u64::MAX >> 1, 0));
        };
        let (mut keep_from, mut added) = (position.place(), Ok(()));
        if !self.limits.time.is_zero() {
            // The limits hold even if this fails.
            if self.is_base_due(position) {
                added = store.add_base(position);
                self.last_base = added.is_ok().then_some(position);
            }
            let oldest = oldest_to_keep(&store.history()?, self.limits, position.unix_millis);
            keep_from = oldest.map_or(keep_from, |oldest| oldest.min(keep_from));
        }
        let keep_from = before.map_or(keep_from, |it| it.place().min(keep_from));
        store.trim(keep_from)?;
        self.trimmed = keep_from;
        added?;
        self.sweep_earlier_terms(store)
    }

    /// A daemon deletes the packs that its world has replaced once the history begins within its
    /// term. If every term is shorter than the history, only this deletes them.
    fn sweep_earlier_terms(&mut self, store: &mut dyn Store) -> Result<(), StoreError> {
        let (oldest, name) = (self.trimmed, store.name());
        let newest = self.last_base.map(|it| it.place());
        let is_due = |newest: &Place| oldest.0 != newest.0 && self.swept_chain != Some(oldest.0);
        let Some(newest) = newest.filter(is_due) else {
            return Ok(());
        };
        let packs = store.packs();
        let mut replaced = packs.list().map_err(|it| Fault::from(it).of(&name))?;
        // This term's base is asked too, in case the store was given an older copy of the world.
        for place in [oldest, newest] {
            if !replaced.is_empty() {
                let Some(base) = store.base(place)? else {
                    return Ok(());
                };
                retain_replaced(&mut replaced, &base).map_err(|it| Fault::from(it).of(&name))?;
            }
        }
        let deleted = replaced.into_iter().try_for_each(|id| packs.delete(id));
        deleted.map_err(|it| Fault::from(it).of(&name))?;
        self.swept_chain = Some(oldest.0);
        Ok(())
    }

    /// Call it after [`Self::saved`], with the number of that save. Gives the number of a save
    /// before which the store holds nothing any more.
    pub fn oldest_save(&mut self, newest: u64) -> Option<u64> {
        let is_trimmed = |(_, place): &(u64, Option<Place>)| *place <= Some(self.trimmed);
        while self.saves.get(1).is_some_and(is_trimmed) {
            self.saves.pop_front();
        }
        let oldest = self
            .saves
            .front()
            .filter(|it| is_trimmed(it))
            .map(|it| it.0);
        (self.saves).push_back((newest, self.checkpoints[1].map(|it| it.place())));
        oldest
    }

    fn is_base_due(&self, now: Position) -> bool {
        let Some(last) = self.last_base.filter(|last| last.chain == now.chain) else {
            return true;
        };
        let age = Duration::from_millis(now.unix_millis.abs_diff(last.unix_millis));
        age >= self.limits.time / PERIODS as u32
            || now.bytes - last.bytes >= MAX_PERIOD_BYTES.min(self.limits.bytes / PERIODS)
    }

    /// Gives up the oldest period, since a running world needs the room more than its history does.
    /// One that cannot even start costs no history.
    pub fn make_room(&mut self, store: &mut dyn Store) -> Result<(), StoreError> {
        let Some(needed) = self.checkpoints[1].filter(|_| self.has_saved) else {
            return Ok(());
        };
        let (needed, periods) = (needed.place(), store.history()?);
        if periods.first().is_some_and(|oldest| oldest.place < needed) {
            tracing::warn!("the disk is full, so the oldest part of the history is deleted");
        }
        let second = periods.get(1).map(|period| period.place);
        store.trim(second.map_or(needed, |second| second.min(needed)))
    }
}

/// Leaves room for the period that is being written. `None` if not even the newest fits.
fn oldest_to_keep(periods: &[Period], limits: Retention, now: u64) -> Option<Place> {
    let (mut room, mut oldest) = (limits.bytes - limits.bytes / PERIODS, None);
    for period in periods.iter().rev() {
        let Some(left) = room.checked_sub(period.bytes) else {
            break;
        };
        (room, oldest) = (left, Some(period.place));
        if Duration::from_millis(now.saturating_sub(period.unix_millis)) >= limits.time {
            break;
        }
    }
    oldest
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{Fault, Journal, Reader, TakeRecord};
    use crate::world::{Checkpoint, Pages};

    const LIMITS: Retention = Retention {
        time: Duration::from_secs(60),
        bytes: 8000,
    };

    /// It takes no base, and notes what is trimmed.
    #[derive(Default)]
    struct FullStore {
        periods: Vec<Period>,
        trimmed: Vec<Place>,
    }

    #[rustfmt::skip]
    impl Reader for FullStore {
        fn name(&self) -> String { "the store".into() }
        fn load(&mut self) -> Result<Pages, StoreError> { unreachable!() }
        fn records(&mut self, _: Place, _: TakeRecord<'_>) -> Result<(), StoreError> { unreachable!() }
        fn last_chain(&mut self) -> Result<Option<u64>, StoreError> { unreachable!() }
        fn packs(&self) -> std::sync::Arc<dyn crate::world::archive::Packs> { unreachable!() }
        fn bases(&mut self) -> Result<Vec<Place>, StoreError> { unreachable!() }
        fn base(&mut self, _: Place) -> Result<Option<Pages>, StoreError> { unreachable!() }
    }

    impl Store for FullStore {
        fn save(&mut self, _: &Checkpoint) -> Result<(), StoreError> {
            unreachable!()
        }

        fn journal(&mut self) -> Box<dyn Journal> {
            unreachable!()
        }

        fn add_base(&mut self, _: Position) -> Result<(), StoreError> {
            Err(Fault::Write(std::io::ErrorKind::StorageFull.into()).of(self.name()))
        }

        fn history(&mut self) -> Result<Vec<Period>, StoreError> {
            Ok(self.periods.clone())
        }

        fn trim(&mut self, before: Place) -> Result<(), StoreError> {
            self.trimmed.push(before);
            Ok(())
        }
    }

    fn at(chain: u64, number: u64) -> Option<Position> {
        Some(Position {
            chain,
            number,
            ..Position::default()
        })
    }

    fn period(place: Place, bytes: u64) -> Period {
        Period {
            place,
            unix_millis: 0,
            bytes,
        }
    }

    #[test]
    fn room_is_made_a_period_at_a_time_and_never_from_records_that_a_start_needs() {
        let (mut keeper, mut store) = (Keeper::new(LIMITS, at(5, 90)), FullStore::default());
        keeper.make_room(&mut store).unwrap();
        assert_eq!(store.trimmed, []);
        drop(keeper.saved(&mut store, at(6, 0)));
        for bases in [&[][..], &[(6, 0), (6, 70)], &[(3, 0), (4, 7), (5, 0)]] {
            store.periods = bases.iter().map(|place| period(*place, 1)).collect();
            keeper.make_room(&mut store).unwrap();
        }
        assert_eq!(store.trimmed, [(5, 0), (6, 0), (6, 0), (4, 7)]);
    }

    #[test]
    fn a_save_is_forgotten_only_once_the_history_starts_after_it() {
        let (mut keeper, mut store) = (Keeper::new(LIMITS, at(4, 90)), FullStore::default());
        let oldest = [
            (0, (4, 0)),
            (10, (4, 0)),
            (20, (5, 0)),
            (30, (5, 10)),
            (40, (5, 40)),
        ];
        let oldest = oldest.map(|(number, base)| {
            store.periods = vec![period(base, 1)];
            drop(keeper.saved(&mut store, at(5, number)));
            keeper.oldest_save(100 + number)
        });
        assert_eq!(oldest, [None, None, Some(100), Some(110), Some(130)]);
    }

    #[test]
    fn a_store_that_takes_no_base_is_trimmed_all_the_same() {
        let (mut keeper, mut store) = (Keeper::new(LIMITS, None), FullStore::default());
        store.periods = vec![period((5, 0), LIMITS.bytes)];
        for number in [10, 20, 30] {
            assert!(keeper.saved(&mut store, at(5, number)).is_err());
        }
        assert_eq!(store.trimmed, [(5, 10), (5, 10), (5, 20)]);
    }

    #[test]
    fn the_history_reaches_back_as_far_as_asked_unless_its_bytes_run_out() {
        let period = |n| Period {
            place: (1, n),
            unix_millis: n * 1000,
            bytes: 100,
        };
        let periods = Vec::from_iter((0..10).map(period));
        let oldest = |seconds, bytes| {
            let time = Duration::from_secs_f64(seconds);
            oldest_to_keep(&periods, Retention { time, bytes }, 9500).map(|place| place.1)
        };
        assert_eq!(
            [oldest(3.0, 8000), oldest(3.5, 8000), oldest(60.0, 8000)],
            [6, 6, 0].map(Some)
        );
        assert_eq!([oldest(60.0, 400), oldest(60.0, 100)], [Some(7), None]);
    }
}
