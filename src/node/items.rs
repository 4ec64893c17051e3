//! Reading and changing one item of a list or a map, without a copy of the others.

use std::collections::BTreeSet;

use super::commit::wire_size;
use super::{Entity, EntityMut};
use crate::model::limits::MAX_ENTITY_BYTES;
use crate::model::{Collection, EntityError, Field, FieldType, ItemEdit, Patch, Type, Value};

/// Where a list, a map or a struct may differ from what the daemon has.
#[derive(Debug, Default)]
pub struct Touched {
    keys: BTreeSet<Value>,
    /// A list's items from this index on have moved.
    moved_from: Option<u64>,
    /// Whether the commit has room for all of the field.
    is_reserved: bool,
}

impl Touched {
    /// For a field that was replaced, and so has its room.
    pub fn add(&mut self, difference: Patch) {
        self.keys.extend(difference.into_keys());
        self.is_reserved = true;
    }

    fn note(&mut self, edit: &ItemEdit, before: &Value) {
        let moved = match (edit, before) {
            (ItemEdit::Insert(at, _), _) => at.unwrap_or(before.slots()) as u64,
            (ItemEdit::Remove(Value::Uint(at)), Value::List(_)) => *at,
            (ItemEdit::Set(key, _) | ItemEdit::Remove(key), _) => {
                self.keys.insert(key.clone());
                return;
            }
        };
        self.moved_from = Some(self.moved_from.map_or(moved, |from| from.min(moved)));
    }

    /// `None` if the whole value would be no larger.
    pub fn patch(&self, value: &Value) -> Option<Patch> {
        let from = self.moved_from;
        let is_unmoved = |key: &&Value| from.is_none_or(|from| **key < Value::Uint(from));
        let moved = from.into_iter().flat_map(|from| from..value.slots() as u64);
        let keys = self.keys.iter().take_while(is_unmoved).cloned();
        Patch::of_keys(value, keys.chain(moved.map(Value::Uint)))
    }
}

impl<'a> Entity<'a> {
    /// One item of a list or a map. `None` if there is none, or the entity is of another class.
    pub fn get_item<C: Collection>(&self, field: Field<C>, key: C::Key) -> Option<C::Item> {
        let item = self.value(field)?.slot(&C::key_value(&key)?);
        item.map(C::Item::from_value)
    }

    /// How many items a list or a map has, or `None` if the entity is of another class.
    pub fn item_count<C: Collection>(&self, field: Field<C>) -> Option<usize> {
        self.value(field).map(Value::slots)
    }

    fn value<T>(&self, field: Field<T>) -> Option<&'a Value> {
        let catalog = &self.node_state.catalog;
        catalog.value(self.row.class, &self.row.values, field)
    }
}

impl EntityMut<'_> {
    /// One item of a list or a map. `None` if there is none, or the entity is of another class.
    pub fn get_item<C: Collection>(&self, field: Field<C>, key: C::Key) -> Option<C::Item> {
        self.as_entity().get_item(field, key)
    }

    /// Replaces an item of a list, or gives a map's key that item.
    pub fn set_item<C: Collection>(
        &mut self,
        field: Field<C>,
        key: C::Key,
        item: C::Item,
    ) -> Result<(), EntityError> {
        let key = C::key_value(&key).ok_or(EntityError::OutOfRange)?;
        self.edit_item(field, ItemEdit::Set(key, in_range(&item)?))
            .map(drop)
    }

    /// Adds an item to the end of a list.
    pub fn push_item<T: FieldType>(
        &mut self,
        field: Field<Vec<T>>,
        item: T,
    ) -> Result<(), EntityError> {
        self.edit_item(field, ItemEdit::Insert(None, in_range(&item)?))
            .map(drop)
    }

    /// Puts an item into a list at `index`. Those after it move, and are sent again.
    pub fn insert_item<T: FieldType>(
        &mut self,
        field: Field<Vec<T>>,
        index: usize,
        item: T,
    ) -> Result<(), EntityError> {
        self.edit_item(field, ItemEdit::Insert(Some(index), in_range(&item)?))
            .map(drop)
    }

    /// Takes an item out of a list or a map, if it is there. In a list, those after it move, and
    /// are sent again.
    pub fn remove_item<C: Collection>(
        &mut self,
        field: Field<C>,
        key: C::Key,
    ) -> Result<Option<C::Item>, EntityError> {
        let key = C::key_value(&key).ok_or(EntityError::OutOfRange)?;
        let removed = self.edit_item(field, ItemEdit::Remove(key))?;
        Ok(removed.as_ref().map(C::Item::from_value))
    }

    /// The key and the item must fit the field's type. Returns the item that it removed.
    #[doc(hidden)]
    pub fn edit_item<T>(
        &mut self,
        field: Field<T>,
        edit: ItemEdit,
    ) -> Result<Option<Value>, EntityError> {
        let node_state = &mut *self.node_state;
        let (catalog, draft) = (&node_state.catalog, &mut node_state.draft);
        let row = node_state.table.row_mut(self.handle);
        let number = catalog.editable(row.class, &row.values, field)?;
        let is_unset = row.values.get(number).is_none_or(|it| *it == Value::Unset);
        let empty = is_unset.then(|| match catalog.schema().fields(row.class)[number].kind {
            Type::List(_) => Value::list([]),
            _ => Value::map([]),
        });
        let before = empty.as_ref().unwrap_or_else(|| &row.values[number]);
        let Some(growth) = edit.growth(before)? else {
            return Ok(None);
        };
        let size = || row.values.iter().map(Value::size).sum::<usize>();
        if growth > 0 && size() + growth > MAX_ENTITY_BYTES {
            return Err(EntityError::TooLarge);
        }

        let place = (self.handle, number);
        let is_first = row.own.changed & 1 << number == 0;
        let (bytes, may_send_others) = match &edit {
            ItemEdit::Set(key, item) => (wire_size(key) + wire_size(item), false),
            ItemEdit::Insert(at, item) => (2 * wire_size(item), at.is_some()),
            ItemEdit::Remove(key) => (wire_size(key), true),
        };
        let is_reserved = draft
            .touched
            .get(&place)
            .map_or(!is_first, |it| it.is_reserved);
        let others = (may_send_others && !is_reserved).then(|| wire_size(before));
        draft.reserve(bytes + others.unwrap_or(0))?;
        if is_first && !is_unset {
            draft.touched.insert(place, Touched::default());
        }
        if let Some(touched) = draft.touched.get_mut(&place) {
            touched.note(&edit, before);
            touched.is_reserved |= may_send_others;
        }

        row.own.changed |= 1 << number;
        if let Some(empty) = empty {
            *row.value_mut(number) = empty;
        }
        Ok(edit.apply(row.value_mut(number)))
    }
}

fn in_range(item: &impl FieldType) -> Result<Value, EntityError> {
    let value = item.is_in_range().then(|| item.to_value());
    value.ok_or(EntityError::OutOfRange)
}
