//! One item of a list or a map, without a copy of the others.

use std::mem::MaybeUninit;

use quadmesh::model::{ItemEdit, Type, Value};
use quadmesh::node::Step;
use quadmesh::{EntityError, EntityId, Field, FieldType};

use super::entities::with_entity;
use super::{QmNode, with_step};
use crate::class::QmClass;
use crate::codec;
use crate::foreign::{required, write_optional, write_out};
use crate::status::{Failure, Outcome, QmStatus};
use crate::value::QmValue;

/// A field that is a list or a map.
struct Items<'a> {
    field: Field<Value>,
    names: [&'a str; 2],
    /// A list has none.
    key: Option<&'a Type>,
    item: &'a Type,
}

impl<'a> Items<'a> {
    fn of(class: Option<&'a QmClass>, index: u32) -> Outcome<Self> {
        let class = required(class, "the class")?;
        let field = class.dynamic.field(index as usize)?;
        let spec = &class.fields()[index as usize];
        let names = [&*class.dynamic.spec().name, &spec.name];
        let (key, item) = match &spec.kind {
            Type::List(item) => (None, &**item),
            Type::Map(key, item) => (Some(&**key), &**item),
            _ => {
                return Err(about(
                    names,
                    QmStatus::WrongType.because("it is no list or map"),
                ));
            }
        };
        Ok(Self {
            field,
            names,
            key,
            item,
        })
    }

    fn key(&self, key: &QmValue) -> Outcome<Value> {
        let imported = codec::import(self.key.unwrap_or(&u64::kind()), key);
        imported.map_err(|why| about(self.names, why.about("the key")))
    }

    fn item(&self, item: &QmValue) -> Outcome<Value> {
        codec::import(self.item, item).map_err(|why| about(self.names, why))
    }

    fn insertion(&self, at: Option<usize>, item: &QmValue) -> Outcome<ItemEdit> {
        match self.key {
            None => Ok(ItemEdit::Insert(at, self.item(item)?)),
            Some(_) => Err(about(
                self.names,
                QmStatus::WrongType.because("it is no list"),
            )),
        }
    }

    /// It shares its items with the entity.
    fn read(&self, step: &Step<'_>, id: u64) -> Outcome<Value> {
        let unseen = || QmStatus::NotFound.because(format_args!("entity {id} is not in view"));
        let entity = step.entity(EntityId(id)).ok_or_else(unseen)?;
        Ok(entity.get(self.field).ok_or(EntityError::WrongClass)?)
    }
}

fn about([class, field]: [&str; 2], failure: Failure) -> Failure {
    failure.about(format_args!("{class}.{field}"))
}

/// Reads one item of a list or a map, of an owned entity or a ghost. A list's `key` is an index.
/// If there is none, `is_found` is false and `item` is unset.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_get_item(
    node: Option<&QmNode>,
    id: u64,
    of_class: Option<&QmClass>,
    field: u32,
    key: QmValue,
    item: Option<&mut MaybeUninit<QmValue>>,
    is_found: Option<&mut MaybeUninit<bool>>,
) -> QmStatus {
    with_step(node, |step| {
        let (items, item) = (
            Items::of(of_class, field)?,
            required(item, "the place for the item")?,
        );
        let all = items.read(step, id)?;
        let found = all.slot(&items.key(&key)?);
        write_out(is_found, found.is_some())?;
        item.write(codec::export(items.item, found.unwrap_or(&Value::Unset)));
        Ok(())
    })
}

/// How many items a list or a map has.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_item_count(
    node: Option<&QmNode>,
    id: u64,
    of_class: Option<&QmClass>,
    field: u32,
    count: Option<&mut MaybeUninit<usize>>,
) -> QmStatus {
    with_step(node, |step| {
        write_out(count, Items::of(of_class, field)?.read(step, id)?.slots())
    })
}

/// Replaces an item of a list, or gives a map's key that item.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_set_item(
    node: Option<&QmNode>,
    id: u64,
    of_class: Option<&QmClass>,
    field: u32,
    key: QmValue,
    item: QmValue,
) -> QmStatus {
    with_entity(node, id, |entity| {
        let items = Items::of(of_class, field)?;
        entity.edit_item(
            items.field,
            ItemEdit::Set(items.key(&key)?, items.item(&item)?),
        )?;
        Ok(())
    })
}

/// Adds an item to the end of a list.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_push_item(
    node: Option<&QmNode>,
    id: u64,
    of_class: Option<&QmClass>,
    field: u32,
    item: QmValue,
) -> QmStatus {
    with_entity(node, id, |entity| {
        let items = Items::of(of_class, field)?;
        entity.edit_item(items.field, items.insertion(None, &item)?)?;
        Ok(())
    })
}

/// Puts an item into a list at `index`. Those after it move, and are sent again.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_insert_item(
    node: Option<&QmNode>,
    id: u64,
    of_class: Option<&QmClass>,
    field: u32,
    index: usize,
    item: QmValue,
) -> QmStatus {
    with_entity(node, id, |entity| {
        let items = Items::of(of_class, field)?;
        entity.edit_item(items.field, items.insertion(Some(index), &item)?)?;
        Ok(())
    })
}

/// Takes an item out of a list or a map, if it is there. `was_there` may be null. In a list, those
/// after it move, and are sent again.
#[unsafe(no_mangle)]
pub extern "C" fn qm_node_remove_item(
    node: Option<&QmNode>,
    id: u64,
    of_class: Option<&QmClass>,
    field: u32,
    key: QmValue,
    was_there: Option<&mut MaybeUninit<bool>>,
) -> QmStatus {
    with_entity(node, id, |entity| {
        let items = Items::of(of_class, field)?;
        let removed = entity.edit_item(items.field, ItemEdit::Remove(items.key(&key)?))?;
        write_optional(was_there, removed.is_some())
    })
}
