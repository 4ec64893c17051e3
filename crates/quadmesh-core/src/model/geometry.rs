//! Vectors and rotations as fields.
//!
//! Each is held inline, and is also valid as a list of its parts. That wide form holds a rotation
//! that is far from a unit quaternion, and is what the first store format had for both. Only this
//! module makes or reads either form.

use super::{FieldType, Plain, Type, Value};

/// `x`, `y` and `z`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Vector(pub [f32; 3]);

impl Vector {
    #[doc(hidden)]
    pub const STEPS: f32 = 256.0;

    /// With each part rounded to 1/256. If all are below 4,096, it then takes about half the bytes.
    #[must_use]
    #[inline]
    pub fn rounded(self) -> Self {
        // From here on every `f32` is a whole number of steps.
        const WHOLE: f32 = (1 << 23) as f32 / Vector::STEPS;
        Self(self.0.map(|part| match part.abs() < WHOLE {
            true => nearest_step(part, Self::STEPS) as f32 / Self::STEPS,
            false => part,
        }))
    }
}

impl FieldType for Vector {
    fn kind() -> Type {
        Type::Plain(Plain::Vector)
    }

    #[inline]
    fn to_value(&self) -> Value {
        Value::Vector(self.0.map(f32::to_bits))
    }

    #[inline]
    fn from_value(value: &Value) -> Self {
        match value {
            Value::Vector(bits) => Self(bits.map(f32::from_bits)),
            Value::List(parts) => Self(wide_parts(parts)),
            _ => Self::default(),
        }
    }
}

/// A unit quaternion `x`, `y`, `z`, `w`. Each part is rounded to 1/4096 when it is set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rotation(pub [f32; 4]);

impl Rotation {
    #[doc(hidden)]
    pub const STEPS: u32 = 4096;

    #[inline]
    fn value_of(steps: [i64; 4]) -> Value {
        let short = steps.map(|part| part as i16);
        match short.map(i64::from) == steps {
            true => Value::Rotation(short),
            false => Value::list(steps.map(Value::Int)),
        }
    }
}

impl FieldType for Rotation {
    fn kind() -> Type {
        Type::Plain(Plain::Rotation)
    }

    #[inline]
    fn to_value(&self) -> Value {
        Self::value_of(self.0.map(|part| nearest_step(part, Self::STEPS as f32)))
    }

    #[inline]
    fn from_value(value: &Value) -> Self {
        let steps = match value {
            Value::Rotation(steps) => steps.map(f32::from),
            Value::List(parts) => wide_parts(parts).map(|part: i64| part as f32),
            _ => return Self::default(),
        };
        Self(steps.map(|part| part / Self::STEPS as f32))
    }

    #[inline]
    fn is_in_range(&self) -> bool {
        let limit = i64::MAX as f32 / Self::STEPS as f32;
        self.0.iter().all(|part| part.abs() <= limit)
    }
}

impl Default for Rotation {
    fn default() -> Self {
        Self([0.0, 0.0, 0.0, 1.0])
    }
}

/// As `round` gives it, which is a call on most targets. The sum loses nothing that matters, since
/// an `f32` has few digits and `steps` is a power of two.
#[inline]
fn nearest_step(part: f32, steps: f32) -> i64 {
    let exact = f64::from(part) * f64::from(steps);
    (exact + 0.5f64.copysign(exact)) as i64
}

fn wide_parts<T: FieldType, const N: usize>(parts: &[Value]) -> [T; N] {
    std::array::from_fn(|index| T::from_value(parts.get(index).unwrap_or(&Value::Unset)))
}

impl Type {
    /// `value` with its vectors and rotations, at any depth, in the form that a game would write.
    /// Only then do equal ones compare as equal. What does not fit the type is left as it is.
    pub fn with_inline_geometry(&self, value: &Value) -> Value {
        match (self, value) {
            (Self::Plain(Plain::Vector), Value::List(_)) if self.fits(value) => {
                Vector::from_value(value).to_value()
            }
            (Self::Plain(Plain::Rotation), Value::List(parts)) if self.fits(value) => {
                Rotation::value_of(wide_parts(parts))
            }
            (Self::List(item), Value::List(items)) => {
                Value::list(items.iter().map(|each| item.with_inline_geometry(each)))
            }
            (Self::Map(key, item), Value::Map(entries)) => Value::map(
                (entries.iter())
                    .map(|(k, v)| (key.with_inline_geometry(k), item.with_inline_geometry(v))),
            ),
            (Self::Struct(members), Value::Map(entries)) => {
                Value::map(entries.iter().map(|(key, old)| {
                    let member = members.iter().find(|it| super::member_key(&it.0) == *key);
                    let new = member.map(|(_, kind)| kind.with_inline_geometry(old));
                    (key.clone(), new.unwrap_or_else(|| old.clone()))
                }))
            }
            _ => value.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::model::{Quantised, member_key};

    crate::record! { struct Pose { way: Vector, turns: BTreeMap<u8, Vec<Rotation>> } }

    #[test]
    fn a_rotation_of_any_size_is_kept_as_four_quantised_numbers_would_be() {
        let mut rng = fastrand::Rng::with_seed(1);
        let edges = [0.5, -0.5, 32767.0, 32768.0, -32768.0, i64::MAX as f32];
        let random = (0..20_000).map(|_| f32::from_bits(rng.u32(..)));
        for part in edges.map(|steps| steps / 4096.0).into_iter().chain(random) {
            let rotation = Rotation([0.0, part, 0.0, 1.0]);
            let exact = Quantised::<4096>::from(part);
            assert_eq!(rotation.is_in_range(), exact.is_in_range(), "{part}");
            if exact.is_in_range() {
                let value = rotation.to_value();
                let kept = Quantised::<4096>::from_value(&exact.to_value()).0 as f32;
                assert_eq!(Rotation::from_value(&value).0, [0.0, kept, 0.0, 1.0]);
                assert_eq!(value.is_scalar(), (-8.0..8.0).contains(&kept));
                assert!(Rotation::kind().fits(&value));
            }
        }
    }

    #[test]
    fn the_wide_forms_read_the_same_and_become_inline_at_any_depth() {
        let way = Value::list([0.1f32, -0.0, 3.0].map(|part| part.to_value()));
        let turns = [[0, 0, -2048, 4096], [0, 0, 0, 40_960]];
        let turns = Value::list(turns.map(|steps| Value::list(steps.map(Value::Int))));
        let wide = Value::map([
            (member_key("way"), way),
            (member_key("turns"), Value::map([(Value::Uint(1), turns)])),
        ]);
        assert!(Pose::kind().fits(&wide));
        let pose = Pose::from_value(&wide);
        assert_eq!(pose.way, Vector([0.1, 0.0, 3.0]));
        let turns = [[0.0, 0.0, -0.5, 1.0], [0.0, 0.0, 0.0, 10.0]].map(Rotation);
        assert_eq!(pose.turns[&1], turns);
        assert_eq!(Pose::kind().with_inline_geometry(&wide), pose.to_value());
    }

    #[test]
    fn rounding_a_vector_gives_no_negative_zero_and_keeps_what_it_cannot_round() {
        let rounded = |parts| Vector(parts).rounded().to_value();
        let exactly = |parts| Vector(parts).to_value();
        assert_eq!(
            rounded([-0.001, -0.0, 0.1]),
            exactly([0.0, 0.0, 26.0 / 256.0])
        );
        let kept = [f32::MAX, f32::NEG_INFINITY, f32::NAN];
        assert_eq!(rounded(kept), exactly(kept));
    }
}
