//! Lists and maps, as fields whose items can be read and changed one at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{EntityError, FieldType, Value};

/// A `Vec`, whose keys are its indices, or a `BTreeMap`.
pub trait Collection: FieldType {
    /// What names an item.
    type Key;
    /// What it holds.
    type Item: FieldType;
    /// `None` if no collection can have that key.
    #[doc(hidden)]
    fn key_value(key: &Self::Key) -> Option<Value>;
}

impl<T: FieldType> Collection for Vec<T> {
    type Key = usize;
    type Item = T;

    fn key_value(index: &usize) -> Option<Value> {
        Some(Value::Uint(*index as u64))
    }
}

impl<K: FieldType + Ord, V: FieldType> Collection for BTreeMap<K, V> {
    type Key = K;
    type Item = V;

    fn key_value(key: &K) -> Option<Value> {
        key.is_in_range().then(|| key.to_value())
    }
}

/// A change to one item. A list's keys are `Uint`s.
#[derive(Clone, Debug, PartialEq)]
pub enum ItemEdit {
    /// A key and its item. A map gains the key if it lacks it.
    Set(Value, Value),
    /// Into a list: before that index, or else at the end.
    Insert(Option<usize>, Value),
    Remove(Value),
}

impl ItemEdit {
    /// How much the size of `collection` would rise, or `None` if it would stay as it is.
    pub fn growth(&self, collection: &Value) -> Result<Option<usize>, EntityError> {
        match (self, collection) {
            (Self::Set(key, item), _) => match (collection.slot(key), collection) {
                (Some(old), _) if old == item => Ok(None),
                (Some(old), _) => Ok(Some(item.slot_size().saturating_sub(old.slot_size()))),
                (None, Value::Map(_)) => Ok(Some(key.slot_size() + item.slot_size())),
                (None, _) => Err(EntityError::NoSuchItem),
            },
            (Self::Insert(at, item), Value::List(items)) if at.unwrap_or(0) <= items.len() => {
                Ok(Some(item.slot_size()))
            }
            (Self::Insert(..), _) => Err(EntityError::NoSuchItem),
            (Self::Remove(key), _) => Ok(collection.slot(key).map(|_| 0)),
        }
    }

    /// Call it only if [`Self::growth`] gave a number. Returns the item that it removed. The other
    /// items are copied only if another value shares them.
    pub fn apply(self, collection: &mut Value) -> Option<Value> {
        match (self, collection) {
            (Self::Set(Value::Uint(at), item), Value::List(items)) => {
                Arc::make_mut(items)[at as usize] = item;
            }
            (Self::Insert(at, item), Value::List(items)) => {
                let at = at.unwrap_or(items.len());
                Arc::make_mut(items).insert(at, item);
            }
            (Self::Remove(Value::Uint(at)), Value::List(items)) => {
                return Some(Arc::make_mut(items).remove(at as usize));
            }
            (Self::Set(key, item), Value::Map(entries)) => {
                match entries.binary_search_by(|entry| entry.0.cmp(&key)) {
                    Ok(at) => Arc::make_mut(entries)[at].1 = item,
                    Err(at) => Arc::make_mut(entries).insert(at, (key, item)),
                }
            }
            (Self::Remove(key), Value::Map(entries)) => {
                let at = entries.binary_search_by(|entry| entry.0.cmp(&key)).ok()?;
                return Some(Arc::make_mut(entries).remove(at).1);
            }
            _ => {}
        }
        None
    }
}
