//! The type of a property, as both the engine and the world see it.

use godot::prelude::*;
use quadmesh::model::{Plain, Spelled, Type};

use crate::arguments::{Outcome, type_name};

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Plain(Plain),
    /// A `Vector` whose `z` is 0.
    Vector2,
    /// Any other value, in the bytes of `var_to_bytes`.
    Variant,
    Optional(Box<Shape>),
    List(Box<Shape>),
    Map(Box<Shape>, Box<Shape>),
    /// A dictionary with these keys.
    Record(Vec<(String, Shape)>),
}

/// These stand for something in one process, and for nothing in another.
pub const LOCAL_TYPES: [VariantType; 4] = [
    VariantType::OBJECT,
    VariantType::CALLABLE,
    VariantType::SIGNAL,
    VariantType::RID,
];

impl Shape {
    /// The shape of a property that names none. Saved worlds depend on this staying as it is.
    pub fn infer(declared: VariantType, initial: &Variant) -> Outcome<Self> {
        let list = |item| Self::List(Box::new(Self::Plain(item)));
        let element = |getter: &str| {
            let kind = initial.call(getter, &[]).try_to();
            Self::infer(kind.unwrap_or(VariantType::NIL), &Variant::nil()).map(Box::new)
        };
        let is_typed =
            || initial.get_type() == declared && initial.call("is_typed", &[]).booleanize();
        Ok(match declared {
            VariantType::BOOL => Self::Plain(Plain::Bool),
            VariantType::INT => Self::Plain(Plain::Int { bits: 64 }),
            VariantType::FLOAT => Self::Plain(Plain::Float { bits: 64 }),
            VariantType::STRING | VariantType::STRING_NAME => Self::Plain(Plain::Text),
            VariantType::PACKED_BYTE_ARRAY => Self::Plain(Plain::Bytes),
            VariantType::VECTOR2 => Self::Vector2,
            VariantType::VECTOR3 => Self::Plain(Plain::Vector),
            VariantType::QUATERNION => Self::Plain(Plain::Rotation),
            VariantType::PACKED_INT32_ARRAY => list(Plain::Int { bits: 32 }),
            VariantType::PACKED_INT64_ARRAY => list(Plain::Int { bits: 64 }),
            VariantType::PACKED_FLOAT32_ARRAY => list(Plain::Float { bits: 32 }),
            VariantType::PACKED_FLOAT64_ARRAY => list(Plain::Float { bits: 64 }),
            VariantType::PACKED_STRING_ARRAY => list(Plain::Text),
            VariantType::PACKED_VECTOR2_ARRAY => Self::List(Box::new(Self::Vector2)),
            VariantType::PACKED_VECTOR3_ARRAY => list(Plain::Vector),
            VariantType::ARRAY if is_typed() => Self::List(element("get_typed_builtin")?),
            VariantType::DICTIONARY if is_typed() => Self::Map(
                element("get_typed_key_builtin")?,
                element("get_typed_value_builtin")?,
            ),
            local if LOCAL_TYPES.contains(&local) => return Err(not_portable(local).into()),
            _ => Self::Variant,
        })
    }

    pub fn kind(&self) -> Type {
        match self {
            Self::Plain(plain) => Type::Plain(*plain),
            Self::Vector2 => Type::Plain(Plain::Vector),
            Self::Variant => Type::Plain(Plain::Bytes),
            Self::Optional(inner) => inner.kind(),
            Self::List(item) => Type::List(Box::new(item.kind())),
            Self::Map(key, item) => Type::Map(Box::new(key.kind()), Box::new(item.kind())),
            Self::Record(members) => {
                let member = |(name, shape): &(String, Self)| (name.clone(), shape.kind());
                Type::Struct(members.iter().map(member).collect())
            }
        }
    }

    /// A record counts, as the members that a script leaves out come back as zero.
    pub fn is_rounded(&self) -> bool {
        match self {
            Self::Plain(plain) => matches!(
                plain,
                Plain::Float { bits: 32 } | Plain::Quantised { .. } | Plain::Rotation
            ),
            Self::Vector2 | Self::Variant => false,
            Self::Optional(inner) | Self::List(inner) => inner.is_rounded(),
            Self::Map(key, item) => key.is_rounded() || item.is_rounded(),
            Self::Record(_) => true,
        }
    }
}

impl Spelled for Shape {
    fn word(word: &str, plain: Option<Plain>) -> Option<Self> {
        match word {
            "Vector2" => Some(Self::Vector2),
            "Variant" => Some(Self::Variant),
            // A trail is no property: `keeps_trail` adds one.
            _ => plain.filter(|it| *it != Plain::Trail).map(Self::Plain),
        }
    }

    fn option(inner: Self) -> Self {
        Self::Optional(Box::new(inner))
    }

    fn list(item: Self) -> Self {
        Self::List(Box::new(item))
    }

    fn map(key: Self, item: Self) -> Self {
        Self::Map(Box::new(key), Box::new(item))
    }

    fn record(members: Vec<(String, Self)>) -> Self {
        Self::Record(members)
    }
}

pub fn not_portable(kind: VariantType) -> String {
    let kind = type_name(kind);
    format!("a value of the type {kind} cannot be synchronised; for an entity, keep its ID")
}
