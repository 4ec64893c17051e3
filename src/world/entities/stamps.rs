//! When each slot of an entity's lists, maps and structs last changed.

use std::collections::BTreeMap;

use super::table::Stamped;
use crate::model::{Patch, Tick, Value};

/// Stamps kept for keys that a field no longer has; past it, readers get the whole field.
const MAX_GONE_KEYS: usize = 32;

/// By field number.
#[derive(Debug, Default)]
pub struct SlotStamps(BTreeMap<usize, History>);

#[derive(Debug)]
struct History {
    /// The keys tell of every change after this frame.
    complete_after: Tick,
    keys: BTreeMap<Value, Tick>,
}

impl SlotStamps {
    pub fn record(&mut self, number: usize, old: &Stamped, new: &Value, stamp: Tick) {
        let Some(patch) = Patch::between(&old.value, new) else {
            self.0.remove(&number);
            return;
        };
        let history = self.0.entry(number).or_insert_with(|| History {
            complete_after: old.changed,
            keys: BTreeMap::new(),
        });
        let len = patch.len;
        history
            .keys
            .extend(patch.into_keys().map(|key| (key, stamp)));
        if history.keys.len() > len + MAX_GONE_KEYS {
            self.0.remove(&number);
        }
    }

    /// `None` if the whole value must go, or would be no larger.
    pub fn patch(&self, number: usize, value: &Value, since: Tick) -> Option<Patch> {
        let history = self.0.get(&number).filter(|h| h.complete_after <= since)?;
        let changed = history.keys.iter().filter(|(_, stamp)| **stamp > since);
        Patch::of_keys(value, changed.map(|(key, _)| key.clone()))
    }
}

#[cfg(test)]
mod tests {
    use crate::model::{Audience, Change, ClassId, EntityId, Tick, Value};
    use crate::world::Table;

    #[test]
    fn a_change_since_a_frame_fits_every_version_from_that_frame_on() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut patches = 0;
        for round in 0..200 {
            let mut table = Table::default();
            let slot = table.insert(EntityId(2), ClassId(1), None, Vec::new(), Tick(0));
            let mut versions = vec![Value::Unset];
            let mut items = vec![0; 12];
            for frame in 1..60 {
                items.resize(rng.usize(10..14), 0);
                items[rng.usize(..10)] = rng.u64(..100);
                let numbers = items.iter().map(|n| Value::Uint(*n));
                let value = match (rng.u8(..30), round % 2) {
                    (0, _) => Value::Unset,
                    (_, 0) => Value::list(numbers),
                    _ => Value::map(numbers.zip((0..).map(Value::Uint))),
                };
                table.set_field((slot, 0), value.clone(), Audience::Everyone, Tick(frame));
                versions.push(value.clone());

                let since = frame - rng.u64(1..=frame.min(4));
                let change = table.change(slot, 0, Tick(since));
                patches += usize::from(matches!(change, Change::Slots(_)));
                for held in &versions[since as usize..] {
                    assert_eq!(change.clone().apply(held), Some(value.clone()));
                }
            }
        }
        assert!(patches > 4000, "only {patches} changes were patches");
    }
}
