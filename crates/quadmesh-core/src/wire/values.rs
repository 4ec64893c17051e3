//! Field values on the wire.
//!
//! A value starts with a byte: its kind in the top three bits, and in the rest a number (the
//! value, or a length) that goes on as a varint if it is 31 or more.

use std::fmt;
use std::sync::Arc;

use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize, Serializer};

use super::Malformed;
use super::cursor::{Cursor, put_varint, unzigzag, zigzag};
use super::geometry::{self, put_rotation, put_vector};
use crate::model::limits::{MAX_DEPTH, MAX_ENTITY_BYTES, MAX_FIELDS};
use crate::model::{Change, Patch, Value};

pub(super) const SPECIAL: u8 = 0;
const UINT: u8 = 1;
const INT: u8 = 2;
const TEXT: u8 = 3;
const BYTES: u8 = 4;
const LIST: u8 = 5;
const MAP: u8 = 6;
const PATCH: u8 = 7;

const UNSET: u64 = 0;
const SINGLE: u64 = 1;
const DOUBLE: u64 = 2;
// The numbers above these are for vectors and rotations.

const LONG: u8 = 31;

#[inline(always)]
pub(super) fn put_head(out: &mut Vec<u8>, kind: u8, number: u64) {
    if number < LONG.into() {
        out.push(kind << 5 | number as u8);
    } else {
        out.push(kind << 5 | LONG);
        put_varint(out, number);
    }
}

#[inline(always)]
pub fn put_value(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Uint(number) => put_head(out, UINT, *number),
        Value::Int(number) => put_head(out, INT, zigzag(*number)),
        Value::Vector(bits) => put_vector(out, *bits),
        Value::Rotation(steps) => put_rotation(out, *steps),
        _ => put_any_value(out, value),
    }
}

fn put_any_value(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Unset => put_head(out, SPECIAL, UNSET),
        Value::Uint(_) | Value::Int(_) | Value::Vector(_) | Value::Rotation(_) => {
            put_value(out, value);
        }
        Value::Float(bits) => {
            let single = f64::from_bits(*bits) as f32;
            if f64::from(single).to_bits() == *bits {
                put_head(out, SPECIAL, SINGLE);
                out.extend(single.to_le_bytes());
            } else {
                put_head(out, SPECIAL, DOUBLE);
                out.extend(bits.to_le_bytes());
            }
        }
        Value::Text(text) => {
            put_head(out, TEXT, text.len() as u64);
            out.extend(text.as_bytes());
        }
        Value::Bytes(bytes) => {
            put_head(out, BYTES, bytes.len() as u64);
            out.extend(bytes.iter());
        }
        Value::List(items) => {
            put_head(out, LIST, items.len() as u64);
            items.iter().for_each(|item| put_value(out, item));
        }
        Value::Map(entries) => {
            put_head(out, MAP, entries.len() as u64);
            put_entries(out, entries);
        }
    }
}

fn put_entries(out: &mut Vec<u8>, entries: &[(Value, Value)]) {
    for (key, value) in entries {
        put_value(out, key);
        put_value(out, value);
    }
}

pub fn put_change(out: &mut Vec<u8>, change: &Change) {
    match change {
        Change::Whole(value) => put_value(out, value),
        Change::Slots(patch) => {
            put_head(out, PATCH, patch.len as u64);
            put_varint(out, patch.set.len() as u64);
            put_entries(out, &patch.set);
            put_varint(out, patch.removed.len() as u64);
            patch.removed.iter().for_each(|key| put_value(out, key));
        }
    }
}

/// Some of an entity's fields, by rising number.
pub fn encode_fields(fields: &[(usize, Value)]) -> bytes::Bytes {
    let mut out = Vec::new();
    put_varint(&mut out, fields.iter().map(|(number, _)| 1 << number).sum());
    fields
        .iter()
        .for_each(|(_, value)| put_value(&mut out, value));
    out.into()
}

pub fn decode_fields(bytes: &[u8]) -> Result<Vec<(usize, Value)>, Malformed> {
    let mut cursor = Cursor(bytes);
    let numbers = super::fields_in(cursor.varint()?);
    numbers
        .map(|number| Ok((number, cursor.value()?)))
        .collect()
}

/// How much one value may still make its reader build.
struct Allowance {
    slots: usize,
    depth: usize,
}

impl Allowance {
    fn new() -> Self {
        // A vector or a rotation may be a list, and the innermost type.
        Self {
            slots: MAX_ENTITY_BYTES,
            depth: MAX_DEPTH + 1,
        }
    }
}

impl Cursor<'_> {
    #[inline(always)]
    fn head(&mut self) -> Result<(u8, u64), Malformed> {
        let byte = self.byte()?;
        let number = match byte & LONG {
            LONG => self.varint()?,
            short => short.into(),
        };
        Ok((byte >> 5, number))
    }

    pub fn value(&mut self) -> Result<Value, Malformed> {
        self.value_within(&mut Allowance::new())
    }

    /// Reads the next change if it is an integer, a vector or a rotation, as most are, and says
    /// whether it was. That spares passing a [`Change`] through memory.
    #[inline(always)]
    pub fn push_common(&mut self, out: &mut Vec<Value>) -> Result<bool, Malformed> {
        match self.0.first().map(|byte| byte >> 5) {
            Some(UINT) => out.push(Value::Uint(self.head()?.1)),
            Some(INT) => out.push(Value::Int(unzigzag(self.head()?.1))),
            Some(SPECIAL) if u64::from(self.0[0]) >= geometry::FIRST => {
                let (_, form) = self.head()?;
                out.push(self.geometry(form)?);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    #[inline]
    pub fn change(&mut self) -> Result<Change, Malformed> {
        match self.head()? {
            (UINT, number) => Ok(Change::Whole(Value::Uint(number))),
            (PATCH, len) => self.patch(len).map(Change::Slots),
            head => self.body(head, &mut Allowance::new()).map(Change::Whole),
        }
    }

    fn patch(&mut self, len: u64) -> Result<Box<Patch>, Malformed> {
        let allowance = &mut Allowance::new();
        let count = self.varint()?;
        let set = self.many(count, allowance, Self::entry)?;
        let count = self.varint()?;
        let removed = self.many(count, allowance, Self::value_within)?;
        let len = usize::try_from(len).map_err(|_| Malformed)?;
        Ok(Box::new(Patch { len, set, removed }))
    }

    fn value_within(&mut self, allowance: &mut Allowance) -> Result<Value, Malformed> {
        let head = self.head()?;
        self.body(head, allowance)
    }

    fn entry(&mut self, allowance: &mut Allowance) -> Result<(Value, Value), Malformed> {
        Ok((self.value_within(allowance)?, self.value_within(allowance)?))
    }

    fn body(&mut self, head: (u8, u64), allowance: &mut Allowance) -> Result<Value, Malformed> {
        Ok(match head {
            (SPECIAL, UNSET) => Value::Unset,
            (SPECIAL, SINGLE) => Value::float(f32::from_le_bytes(self.array()?).into()),
            (SPECIAL, DOUBLE) => Value::Float(u64::from_le_bytes(self.array()?)),
            (SPECIAL, form) => self.geometry(form)?,
            (UINT, number) => Value::Uint(number),
            (INT, number) => Value::Int(unzigzag(number)),
            (TEXT, len) => {
                let text = str::from_utf8(self.bytes(len)?).map_err(|_| Malformed)?;
                Value::Text(Arc::new(text.to_owned()))
            }
            (BYTES, len) => Value::Bytes(Arc::new(self.bytes(len)?.to_vec())),
            (LIST, len) => Value::List(Arc::new(self.many(len, allowance, Self::value_within)?)),
            (MAP, len) => Value::map(self.many(len, allowance, Self::entry)?),
            _ => return Err(Malformed),
        })
    }

    fn many<T>(
        &mut self,
        count: u64,
        allowance: &mut Allowance,
        read: fn(&mut Self, &mut Allowance) -> Result<T, Malformed>,
    ) -> Result<Vec<T>, Malformed> {
        let count = usize::try_from(count).map_err(|_| Malformed)?;
        allowance.slots = allowance.slots.checked_sub(count).ok_or(Malformed)?;
        allowance.depth = allowance.depth.checked_sub(1).ok_or(Malformed)?;
        let items = (0..count).map(|_| read(self, allowance)).collect();
        allowance.depth += 1;
        items
    }
}

/// All of an entity's fields, in the world's numbering, inside a bincode message.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State(pub Vec<Value>);

impl Serialize for State {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut bytes = Vec::with_capacity(64);
        self.0.iter().for_each(|value| put_value(&mut bytes, value));
        serializer.serialize_bytes(&bytes)
    }
}

impl<'de> Deserialize<'de> for State {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(Self::default())
    }
}

impl Visitor<'_> for State {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an entity's fields")
    }

    fn visit_bytes<E: de::Error>(mut self, bytes: &[u8]) -> Result<Self, E> {
        let mut cursor = Cursor(bytes);
        while !cursor.is_empty() {
            if self.0.len() == MAX_FIELDS {
                return Err(E::custom(Malformed));
            }
            self.0.push(cursor.value().map_err(E::custom)?);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random(rng: &mut fastrand::Rng, depth: u8) -> Value {
        let len = rng.usize(..40) >> depth;
        match rng.u8(..if depth < 3 { 11 } else { 9 }) {
            0 => Value::Unset,
            1 => Value::Uint(rng.u64(..) >> rng.u8(..64)),
            2 => Value::Int(rng.i64(..) >> rng.u8(..64)),
            3 => Value::Float(rng.u64(..)),
            4 => Value::float(rng.f32().into()),
            5 => Value::Text(Arc::new((0..len).map(|_| rng.char(..)).collect())),
            6 => Value::Bytes(Arc::new((0..len).map(|_| rng.u8(..)).collect())),
            7 => Value::Vector([(); 3].map(|()| rng.u32(..).unbounded_shl(rng.u32(..40)))),
            8 => Value::Rotation([(); 4].map(|()| rng.i16(..) * rng.i16(0..2))),
            9 => Value::list((0..len).map(|_| random(rng, depth + 1))),
            _ => Value::map((0..len).map(|_| (random(rng, 3), random(rng, depth + 1)))),
        }
    }

    #[test]
    fn changes_come_back_as_they_went_and_cut_ones_do_not() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let old = random(&mut rng, 0);
            let longer = Value::list(old.items().iter().cloned().chain([random(&mut rng, 1)]));
            for change in [Change::between(&old, &longer), Change::Whole(old)] {
                let mut bytes = Vec::new();
                put_change(&mut bytes, &change);
                assert_eq!(Cursor(&bytes).change(), Ok(change));
                let cut = &bytes[..rng.usize(..bytes.len())];
                assert_eq!(Cursor(cut).change(), Err(Malformed));
            }
        }
    }

    #[test]
    fn endless_nesting_and_huge_lengths_are_refused() {
        assert_eq!(Cursor(&[LIST << 5 | 1; 100_000]).value(), Err(Malformed));
        let mut huge = Vec::new();
        put_head(&mut huge, LIST, u64::MAX);
        assert_eq!(Cursor(&huge).value(), Err(Malformed));
    }
}
