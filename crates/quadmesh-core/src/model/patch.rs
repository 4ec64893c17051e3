//! A change to a field: a whole value, or only the slots of a list, map or struct that differ.

use std::sync::Arc;

use super::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Whole(Value),
    Slots(Box<Patch>),
}

/// Slots are whole values, so a patch can be applied to any later version of its base.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Patch {
    /// How many slots there are afterwards.
    pub len: usize,
    /// By key, or by rising index for a list.
    pub set: Vec<(Value, Value)>,
    /// The keys that a map lost.
    pub removed: Vec<Value>,
}

impl Patch {
    /// `None` unless both are lists or both are maps.
    pub fn between(old: &Value, new: &Value) -> Option<Self> {
        let mut patch = Self {
            len: new.slots(),
            ..Self::default()
        };
        match (old, new) {
            (Value::List(before), Value::List(items)) => {
                for (index, item) in items.iter().enumerate() {
                    if before.get(index) != Some(item) {
                        patch.set.push((Value::Uint(index as u64), item.clone()));
                    }
                }
            }
            (Value::Map(before), Value::Map(entries)) => {
                let mut before = before.iter().peekable();
                for entry in entries.iter() {
                    while let Some((gone, _)) = before.next_if(|old| old.0 < entry.0) {
                        patch.removed.push(gone.clone());
                    }
                    if before.next_if(|old| old.0 == entry.0) != Some(entry) {
                        patch.set.push(entry.clone());
                    }
                }
                patch.removed.extend(before.map(|(gone, _)| gone.clone()));
            }
            _ => return None,
        }
        Some(patch)
    }

    /// What leads to `value` from any version that differs from it only at `keys`, which rise.
    /// `None` if the whole value would be no larger.
    pub fn of_keys(value: &Value, keys: impl Iterator<Item = Value>) -> Option<Self> {
        let mut patch = Self {
            len: value.slots(),
            ..Self::default()
        };
        for key in keys {
            match value.slot(&key) {
                Some(slot) => patch.set.push((key, slot.clone())),
                None if matches!(value, Value::Map(_)) => patch.removed.push(key),
                None => {}
            }
        }
        patch.is_partial().then_some(patch)
    }

    /// The keys of the slots that it sets or removes.
    pub fn into_keys(self) -> impl Iterator<Item = Value> {
        self.set.into_iter().map(|(key, _)| key).chain(self.removed)
    }

    fn is_partial(&self) -> bool {
        self.set.len() + self.removed.len() < self.len
    }

    /// Whether the result may have a larger [`Value::size`] than `base`.
    pub fn may_grow(&self, base: &Value) -> bool {
        self.set
            .iter()
            .any(|(key, new)| (base.slot(key)).is_none_or(|old| old.slot_size() < new.slot_size()))
    }

    fn apply(mut self, base: &Value) -> Option<Value> {
        let patched = match base {
            Value::List(items) => {
                let mut items = items[..self.len.min(items.len())].to_vec();
                for (key, value) in self.set {
                    let Value::Uint(index) = key else { return None };
                    if index == items.len() as u64 {
                        items.push(value);
                    } else {
                        *items.get_mut(usize::try_from(index).ok()?)? = value;
                    }
                }
                Value::List(Arc::new(items))
            }
            Value::Map(entries) => {
                self.removed.sort_unstable();
                let mut entries = entries.to_vec();
                entries.retain(|(key, _)| self.removed.binary_search(key).is_err());
                let kept = entries.len();
                for entry in self.set {
                    match entries[..kept].binary_search_by(|old| old.0.cmp(&entry.0)) {
                        Ok(at) => entries[at] = entry,
                        Err(_) => entries.push(entry),
                    }
                }
                match entries.len() == kept {
                    true => Value::Map(Arc::new(entries)),
                    false => Value::map(entries),
                }
            }
            _ => return None,
        };
        (patched.slots() == self.len).then_some(patched)
    }
}

impl Change {
    /// The slots that differ, if some are the same; else the whole of `new`.
    pub fn between(old: &Value, new: &Value) -> Self {
        match Patch::between(old, new) {
            Some(patch) if patch.is_partial() => Self::Slots(Box::new(patch)),
            _ => Self::Whole(new.clone()),
        }
    }

    /// `None` if this is a patch that does not fit `base`.
    #[inline]
    pub fn apply(self, base: &Value) -> Option<Value> {
        match self {
            Self::Whole(value) => Some(value),
            Self::Slots(patch) => patch.apply(base),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random(rng: &mut fastrand::Rng, map: bool) -> Value {
        let len = rng.usize(..8);
        let mut small = || Value::Uint(rng.u64(..6));
        if map {
            Value::map((0..len).map(|_| (small(), small())))
        } else {
            Value::list((0..len).map(|_| small()))
        }
    }

    #[test]
    fn a_change_turns_the_old_value_into_the_new() {
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..2000 {
            let [old, new] = [(); 2].map(|()| random(&mut rng, round % 2 == 0));
            let patch = Patch::between(&old, &new).unwrap();
            assert!(patch.may_grow(&old) || new.size() <= old.size());
            assert!(patch.set.iter().all(|(key, it)| old.slot(key) != Some(it)));
            assert_eq!(Change::between(&old, &new).apply(&old), Some(new));
        }
    }

    #[test]
    fn a_patch_that_leaves_a_hole_does_not_apply() {
        let patch = Patch {
            len: usize::MAX,
            set: vec![(Value::Uint(5), Value::Uint(1))],
            removed: Vec::new(),
        };
        assert_eq!(patch.apply(&Value::list([Value::Uint(0)])), None);
    }
}
