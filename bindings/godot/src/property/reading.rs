//! An array or a dictionary as it was last read from a scene.
//!
//! Scripts change these in place, and nothing tells which items they touched. The engine compares
//! the whole with a copy in one call, and only the items that differ are converted again.

use godot::prelude::*;
use quadmesh::model::{Change, Patch, Value};

use super::shape::Shape;

/// There is one only while the world can hold each item just as the scene has it.
pub struct Reading {
    /// It shares nothing with the scene's.
    copy: Variant,
    pub value: Value,
}

impl Reading {
    /// `None` if `now` is no array or dictionary, or has an item that is refused or rounded.
    pub(super) fn update(last: Option<Self>, shape: &Shape, now: &Variant) -> Option<Self> {
        let last = match last {
            Some(last) if is_same(&last.copy, now) => return Some(last),
            other => other.filter(|last| last.copy.get_type() == now.get_type()),
        };
        let (copy, value) = last.map(|last| (last.copy, last.value)).unzip();
        let (copy, base, patch) = match (shape, now.get_type()) {
            (Shape::List(item), VariantType::ARRAY) => {
                let mut copy = copy.map_or_else(VarArray::new, |copy| copy.to());
                let patch = follow_array(&mut copy, &now.try_to().ok()?, item)?;
                (
                    copy.to_variant(),
                    value.unwrap_or_else(|| Value::list([])),
                    patch,
                )
            }
            (Shape::Map(key, item), VariantType::DICTIONARY) => {
                let mut copy = copy.map_or_else(VarDictionary::new, |copy| copy.to());
                let patch = follow_dictionary(&mut copy, &now.try_to().ok()?, [key, item])?;
                (
                    copy.to_variant(),
                    value.unwrap_or_else(|| Value::map([])),
                    patch,
                )
            }
            _ => return None,
        };
        let value = Change::Slots(Box::new(patch)).apply(&base)?;
        Some(Self { copy, value })
    }
}

fn follow_array(copy: &mut VarArray, now: &AnyArray, shape: &Shape) -> Option<Patch> {
    let (known, len) = (copy.len(), now.len());
    let mut patch = Patch {
        len,
        ..Patch::default()
    };
    copy.resize(len, &Variant::nil());
    for (index, item) in now.iter_shared().enumerate() {
        if index >= known || !is_same(&copy.at(index), &item) {
            patch
                .set
                .push((Value::Uint(index as u64), exactly(shape, &item)?));
            copy.set(index, &duplicate(&item));
        }
    }
    Some(patch)
}

fn follow_dictionary(
    copy: &mut VarDictionary,
    now: &AnyDictionary,
    [keys, items]: [&Shape; 2],
) -> Option<Patch> {
    let mut patch = Patch {
        len: now.len(),
        ..Patch::default()
    };
    for (key, item) in now.iter_shared() {
        if !copy.get(&key).is_some_and(|old| is_same(&old, &item)) {
            patch
                .set
                .push((exactly(keys, &key)?, exactly(items, &item)?));
            copy.set(&duplicate(&key), &duplicate(&item));
        }
    }
    if copy.len() > now.len() {
        for key in copy
            .keys_array()
            .iter_shared()
            .filter(|key| !now.contains_key(key))
        {
            patch.removed.push(keys.encode(&key).ok()?);
            copy.remove(&key);
        }
    }
    Some(patch)
}

fn exactly(shape: &Shape, item: &Variant) -> Option<Value> {
    let value = shape.encode(item).ok()?;
    (!shape.is_rounded() || is_same(&shape.decode(&value), item)).then_some(value)
}

/// The engine's `==` alone takes 1 for 1.0.
fn is_same(first: &Variant, second: &Variant) -> bool {
    first.get_type() == second.get_type() && first == second
}

fn duplicate(item: &Variant) -> Variant {
    varray![item].duplicate_deep().at(0)
}
