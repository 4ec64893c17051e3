//! The Rust types that a field can have.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{EntityId, Plain, SpaceId, Type, Value};

/// A type that a field can have: numbers, `bool`, `String`, [`Blob`], [`EntityId`], [`SpaceId`],
/// [`Vector`](super::Vector), [`Rotation`](super::Rotation), [`Quantised`],
/// [`Trail`](super::Trail), a [`record!`](crate::record), and `Option`, `Vec` and `BTreeMap` of
/// these. A field that was never set reads as zero or empty.
pub trait FieldType: Sized {
    #[doc(hidden)]
    fn kind() -> Type;
    #[doc(hidden)]
    fn to_value(&self) -> Value;
    #[doc(hidden)]
    fn from_value(value: &Value) -> Self;
    /// Whether [`Self::to_value`] only rounds it.
    #[doc(hidden)]
    #[inline]
    fn is_in_range(&self) -> bool {
        true
    }
}

macro_rules! plain {
    ($rust:ty, $plain:expr, |$own:ident| $to:expr, $stored:pat => $from:expr) => {
        impl FieldType for $rust {
            fn kind() -> Type {
                Type::Plain($plain)
            }

            #[inline]
            fn to_value(&self) -> Value {
                let $own = self;
                $to
            }

            #[inline]
            fn from_value(value: &Value) -> Self {
                match value {
                    $stored => $from,
                    _ => Self::default(),
                }
            }
        }
    };
}

macro_rules! integers {
    ($variant:ident: $($rust:ty),*) => {$(
        plain!($rust, Plain::$variant { bits: <$rust>::BITS as u8 },
            |n| Value::$variant((*n).into()), Value::$variant(n) => *n as $rust);
    )*};
}

integers!(Uint: u8, u16, u32, u64);
integers!(Int: i8, i16, i32, i64);
plain!(bool, Plain::Bool, |b| Value::Uint((*b).into()), Value::Uint(n) => *n != 0);
plain!(f32, Plain::Float { bits: 32 }, |n| Value::float((*n).into()),
    Value::Float(bits) => f64::from_bits(*bits) as f32);
plain!(f64, Plain::Float { bits: 64 }, |n| Value::float(*n),
    Value::Float(bits) => f64::from_bits(*bits));
plain!(EntityId, Plain::Entity, |id| Value::Uint(id.0), Value::Uint(id) => Self(*id));
plain!(SpaceId, Plain::Uint { bits: 32 }, |id| Value::Uint(id.0.into()),
    Value::Uint(id) => Self(*id as u32));
plain!(String, Plain::Text, |text| Value::Text(Arc::new(text.clone())),
    Value::Text(text) => text.to_string());
plain!(Blob, Plain::Bytes, |blob| Value::Bytes(Arc::new(blob.0.clone())),
    Value::Bytes(bytes) => Self(bytes.to_vec()));

/// Bytes that the mesh does not look into.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Blob(pub Vec<u8>);

/// A number that is rounded to 1/`STEPS` when it is set, and so takes fewer bytes than a float.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Quantised<const STEPS: u32>(pub f64);

impl<const STEPS: u32> From<f32> for Quantised<STEPS> {
    fn from(number: f32) -> Self {
        Self(number.into())
    }
}

impl<const STEPS: u32> FieldType for Quantised<STEPS> {
    fn kind() -> Type {
        Type::Plain(Plain::Quantised { steps: STEPS })
    }

    fn to_value(&self) -> Value {
        Value::quantised(self.0, STEPS).unwrap_or_default()
    }

    fn is_in_range(&self) -> bool {
        Value::quantised(self.0, STEPS).is_some()
    }

    fn from_value(value: &Value) -> Self {
        Self(i64::from_value(value) as f64 / f64::from(STEPS))
    }
}

impl<T: FieldType> FieldType for Option<T> {
    fn kind() -> Type {
        T::kind()
    }

    fn to_value(&self) -> Value {
        self.as_ref().map_or(Value::Unset, T::to_value)
    }

    fn from_value(value: &Value) -> Self {
        (*value != Value::Unset).then(|| T::from_value(value))
    }

    fn is_in_range(&self) -> bool {
        self.as_ref().is_none_or(T::is_in_range)
    }
}

impl<T: FieldType> FieldType for Vec<T> {
    fn kind() -> Type {
        Type::List(Box::new(T::kind()))
    }

    fn to_value(&self) -> Value {
        Value::list(self.iter().map(T::to_value))
    }

    fn from_value(value: &Value) -> Self {
        value.items().iter().map(T::from_value).collect()
    }

    fn is_in_range(&self) -> bool {
        self.iter().all(T::is_in_range)
    }
}

impl<K: FieldType + Ord, V: FieldType> FieldType for BTreeMap<K, V> {
    fn kind() -> Type {
        Type::Map(Box::new(K::kind()), Box::new(V::kind()))
    }

    fn to_value(&self) -> Value {
        Value::map(self.iter().map(|(k, v)| (k.to_value(), v.to_value())))
    }

    fn from_value(value: &Value) -> Self {
        let read = |(key, value): &(Value, Value)| (K::from_value(key), V::from_value(value));
        value.entries().iter().map(read).collect()
    }

    fn is_in_range(&self) -> bool {
        self.iter().all(|(k, v)| k.is_in_range() && v.is_in_range())
    }
}

/// Declares a struct that a field, a list or a map can hold. A later build may add members.
///
/// ```
/// # mod quadmesh { pub use quadmesh_core::{model::*, *}; }
/// quadmesh::record! {
///     #[derive(Clone, Debug, PartialEq)]
///     pub struct Item {
///         pub name: String,
///         pub count: u16,
///     }
/// }
/// ```
#[macro_export]
macro_rules! record {
    (
        $(#[$meta:meta])*
        $vis:vis struct $record:ident {
            $($(#[$member_meta:meta])* $member_vis:vis $member:ident: $kind:ty),* $(,)?
        }
    ) => {
        $(#[$meta])*
        $vis struct $record {
            $($(#[$member_meta])* $member_vis $member: $kind,)*
        }

        impl $crate::model::FieldType for $record {
            fn kind() -> $crate::model::Type {
                $crate::model::Type::Struct(vec![$((
                    stringify!($member).to_owned(),
                    <$kind as $crate::model::FieldType>::kind(),
                )),*])
            }

            fn to_value(&self) -> $crate::model::Value {
                $crate::model::Value::map([$((
                    $crate::model::member_key(stringify!($member)),
                    $crate::model::FieldType::to_value(&self.$member),
                )),*])
            }

            fn is_in_range(&self) -> bool {
                true $(&& $crate::model::FieldType::is_in_range(&self.$member))*
            }

            fn from_value(value: &$crate::model::Value) -> Self {
                Self {$(
                    $member: $crate::model::FieldType::from_value(
                        value.member(stringify!($member)),
                    ),
                )*}
            }
        }
    };
}
