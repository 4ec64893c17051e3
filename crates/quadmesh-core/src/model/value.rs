//! The value of a field, in a form that describes itself.
//!
//! A peer can therefore carry a field that it does not know. Copies share their contents.

use std::sync::Arc;

/// A bool or an entity ID is a `Uint`, and a struct is a `Map` from [`super::member_key`]s.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    /// Never set. It fits every type, and reads as that type's default.
    #[default]
    Unset,
    Uint(u64),
    Int(i64),
    /// The bits of an `f64`, so that every value equals itself.
    Float(u64),
    /// The bits of three `f32`s.
    Vector([u32; 3]),
    /// In steps of 1/4096. A rotation with a part that does not fit is a `List` of four `Int`s.
    Rotation([i16; 4]),
    Text(Arc<String>),
    Bytes(Arc<Vec<u8>>),
    List(Arc<Vec<Value>>),
    /// Sorted by key, each key once.
    Map(Arc<Vec<(Value, Value)>>),
}

const _: () = assert!(size_of::<Value>() == 16);

/// What a list's item, or a map's key or value, counts as beside its own contents.
const SLOT_BYTES: usize = 4;

impl Value {
    pub fn float(number: f64) -> Self {
        Self::Float(number.to_bits())
    }

    /// `number` in whole `steps`, or `None` if it is NaN or they do not fit 64 bits. Whatever was
    /// read from a value fits again.
    pub fn quantised(number: f64, steps: u32) -> Option<Self> {
        let steps = (number * f64::from(steps)).round();
        (steps.abs() <= i64::MAX as f64).then_some(Self::Int(steps as i64))
    }

    /// `None` if a finite `number` is too large for an `f32`.
    pub fn single(number: f64) -> Option<Self> {
        let single = f64::from(number as f32);
        (single.is_finite() == number.is_finite()).then(|| Self::float(single))
    }

    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self::List(Arc::new(items.into_iter().collect()))
    }

    pub fn map(entries: impl IntoIterator<Item = (Self, Self)>) -> Self {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
        Self::Map(Arc::new(entries))
    }

    /// Whether it has no contents that count toward an entity's size.
    #[inline]
    pub fn is_scalar(&self) -> bool {
        matches!(
            self,
            Self::Unset
                | Self::Uint(_)
                | Self::Int(_)
                | Self::Float(_)
                | Self::Vector(_)
                | Self::Rotation(_)
        )
    }

    /// Drops it. A plain drop is a call even for a number, which tells in the hottest loops.
    #[inline]
    pub fn discard(self) {
        if self.is_scalar() {
            std::mem::forget(self);
        }
    }

    /// What it counts toward [`super::limits::MAX_ENTITY_BYTES`].
    pub fn size(&self) -> usize {
        let slot = Self::slot_size;
        match self {
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::List(items) => items.iter().map(slot).sum(),
            Self::Map(entries) => entries.iter().map(|(k, v)| slot(k) + slot(v)).sum(),
            _ => 0,
        }
    }

    /// What it adds to the size of a list or a map that holds it.
    #[inline]
    pub fn slot_size(&self) -> usize {
        SLOT_BYTES
            + match self {
                Self::Vector(parts) => size_of_val(parts),
                Self::Rotation(parts) => size_of_val(parts),
                _ if self.is_scalar() => 0,
                _ => self.size(),
            }
    }

    /// How many items or entries it has.
    pub fn slots(&self) -> usize {
        self.items().len() + self.entries().len()
    }

    /// A list's items, or none.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    /// A map's entries, or none.
    pub fn entries(&self) -> &[(Self, Self)] {
        match self {
            Self::Map(entries) => entries,
            _ => &[],
        }
    }

    /// A map's value for `key`, or a list's item at that index.
    pub fn slot(&self, key: &Self) -> Option<&Self> {
        match (self, key) {
            (Self::List(items), Self::Uint(index)) => items.get(usize::try_from(*index).ok()?),
            (Self::Map(entries), _) => {
                let at = entries.binary_search_by(|entry| entry.0.cmp(key)).ok()?;
                Some(&entries[at].1)
            }
            _ => None,
        }
    }

    /// A struct's member.
    pub fn member(&self, name: &str) -> &Self {
        self.slot(&super::member_key(name)).unwrap_or(&Self::Unset)
    }
}

/// A field among an entity's values, which grow if its class gained the field after they were made.
#[inline]
pub fn value_mut(values: &mut Vec<Value>, number: usize) -> &mut Value {
    if number >= values.len() {
        values.resize(number + 1, Value::Unset);
    }
    &mut values[number]
}
