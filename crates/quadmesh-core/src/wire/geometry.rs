//! Vectors and rotations on the wire.
//!
//! The number in the value's first byte gives the form, and a mask of the parts that are not zero.
//! Only those follow.

use super::Malformed;
use super::cursor::{Cursor, put_varint, unzigzag, zigzag};
use super::values::{SPECIAL, put_head};
use crate::model::{Value, Vector};

pub(super) const FIRST: u64 = VECTOR_IN_STEPS;
/// The mask is added to these.
const VECTOR_IN_STEPS: u64 = 3;
const VECTOR_OF_FLOATS: u64 = 11;
/// The mask is taken from this, so that only the rarest rotations need a second byte for it.
const LAST_ROTATION: u64 = 34;
const FIRST_ROTATION: u64 = LAST_ROTATION - 0b1111;

/// Below it, steps take fewer bytes than a float.
const STEP_LIMIT: u32 = 1 << 20;

#[inline(always)]
fn mask<T: Default + PartialEq, const N: usize>(parts: [T; N]) -> u64 {
    (0..N).fold(0, |mask, at| {
        mask | u64::from(parts[at] != T::default()) << at
    })
}

#[inline(always)]
fn bits_of(steps: i32) -> u32 {
    (steps as f32 / Vector::STEPS).to_bits()
}

#[inline(always)]
fn vector_steps(bits: [u32; 3]) -> Option<[i32; 3]> {
    let steps = bits.map(|part| (f32::from_bits(part) * Vector::STEPS) as i32);
    let is_exact =
        |at: usize| steps[at].unsigned_abs() < STEP_LIMIT && bits_of(steps[at]) == bits[at];
    (0..3).all(is_exact).then_some(steps)
}

/// The parts of a rotation, or of a vector that is in whole steps.
#[inline(always)]
pub fn steps_of(value: &Value) -> Option<[i32; 4]> {
    match value {
        Value::Vector(bits) => vector_steps(*bits).map(|[x, y, z]| [x, y, z, 0]),
        Value::Rotation(steps) => Some(steps.map(i32::from)),
        _ => None,
    }
}

#[inline(always)]
pub(super) fn set_steps(value: &mut Value, steps: [i32; 4]) {
    match value {
        Value::Vector(bits) => *bits = [0, 1, 2].map(|at| bits_of(steps[at])),
        Value::Rotation(parts) => *parts = steps.map(|part| part as i16),
        _ => {}
    }
}

pub(super) fn put_vector(out: &mut Vec<u8>, bits: [u32; 3]) {
    if let Some(steps) = vector_steps(bits) {
        put_head(out, SPECIAL, VECTOR_IN_STEPS + mask(bits));
        for part in steps.into_iter().filter(|part| *part != 0) {
            put_varint(out, zigzag(part.into()));
        }
    } else {
        put_head(out, SPECIAL, VECTOR_OF_FLOATS + mask(bits));
        for part in bits.into_iter().filter(|part| *part != 0) {
            out.extend_from_slice(&part.to_le_bytes());
        }
    }
}

pub(super) fn put_rotation(out: &mut Vec<u8>, steps: [i16; 4]) {
    put_head(out, SPECIAL, LAST_ROTATION - mask(steps));
    for part in steps.into_iter().filter(|part| *part != 0) {
        out.extend_from_slice(&part.to_le_bytes());
    }
}

impl Cursor<'_> {
    #[inline(always)]
    pub(super) fn geometry(&mut self, form: u64) -> Result<Value, Malformed> {
        Ok(match form {
            VECTOR_IN_STEPS..VECTOR_OF_FLOATS => {
                Value::Vector(self.parts(form - VECTOR_IN_STEPS, Self::steps)?)
            }
            VECTOR_OF_FLOATS..FIRST_ROTATION => {
                let read = |cursor: &mut Self| cursor.array().map(u32::from_le_bytes);
                Value::Vector(self.parts(form - VECTOR_OF_FLOATS, read)?)
            }
            FIRST_ROTATION..=LAST_ROTATION => {
                let read = |cursor: &mut Self| cursor.array().map(i16::from_le_bytes);
                Value::Rotation(self.parts(LAST_ROTATION - form, read)?)
            }
            _ => return Err(Malformed),
        })
    }

    #[inline(always)]
    fn parts<T: Copy + Default, const N: usize>(
        &mut self,
        mask: u64,
        read: impl Fn(&mut Self) -> Result<T, Malformed>,
    ) -> Result<[T; N], Malformed> {
        let mut parts = [T::default(); N];
        for (at, part) in parts.iter_mut().enumerate() {
            if mask >> at & 1 != 0 {
                *part = read(self)?;
            }
        }
        Ok(parts)
    }

    #[inline(always)]
    fn steps(&mut self) -> Result<u32, Malformed> {
        let steps = unzigzag(self.varint()?);
        match steps.unsigned_abs() < STEP_LIMIT.into() {
            true => Ok(bits_of(steps as i32)),
            false => Err(Malformed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{FieldType, Rotation};
    use crate::wire::put_value;

    /// Also requires that it comes back, bit for bit, by both ways of reading.
    fn bytes_of(field: &impl FieldType) -> usize {
        let (value, mut bytes, mut pushed) = (field.to_value(), Vec::new(), Vec::new());
        put_value(&mut bytes, &value);
        assert_eq!(Cursor(&bytes).value().as_ref(), Ok(&value));
        assert_eq!(Cursor(&bytes).push_common(&mut pushed), Ok(true));
        assert_eq!(pushed, [value]);
        bytes.len()
    }

    #[test]
    fn zero_parts_cost_nothing_and_rounded_ones_little() {
        let way = Vector([3.3, -4.1, 0.2]);
        assert_eq!([bytes_of(&way), bytes_of(&way.rounded())], [13, 6]);
        assert_eq!(bytes_of(&Vector::default()), 1);
        assert_eq!(bytes_of(&Vector([0.0, 0.1, 0.0])), 5);
        assert_eq!(bytes_of(&Rotation([0.0, 0.0, 0.6, -0.8])), 5);
        assert_eq!(bytes_of(&Rotation([1.0, 0.0, 0.0, 0.0])), 4);
    }

    #[test]
    fn a_part_that_steps_cannot_hold_goes_as_a_float() {
        assert_eq!(bytes_of(&Vector([0.0, 0.0, -4095.5])), 4);
        for part in [-0.0, 4096.0, -4096.0, 1.0 / 512.0, f32::NAN, f32::MIN] {
            assert_eq!(bytes_of(&Vector([0.0, 0.0, part])), 5);
        }
        let too_many_steps = [VECTOR_IN_STEPS as u8 + 1, 0x80, 0x80, 0x80, 1];
        assert_eq!(Cursor(&too_many_steps).value(), Err(Malformed));
    }
}
