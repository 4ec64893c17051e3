//! A field's value in JavaScript.

use js_sys::{Array, Map, Reflect, Uint8Array};
use quadmesh_core::model::{Plain, Spelled, Value, member_key};
use quadmesh_web::{Blob, FieldType, Rotation, Vector};
use wasm_bindgen::{JsCast, JsValue};

use crate::{export_bytes, object};

/// A field's type. Unlike the world's, it knows where an unset value is `null`.
#[derive(Clone)]
pub enum Shape {
    Plain(Plain),
    Option(Box<Shape>),
    List(Box<Shape>),
    Map(Box<[Shape; 2]>),
    Record(Vec<(String, Shape)>),
}

impl Spelled for Shape {
    fn word(_: &str, plain: Option<Plain>) -> Option<Self> {
        plain.map(Self::Plain)
    }

    fn option(inner: Self) -> Self {
        Self::Option(Box::new(inner))
    }

    fn list(item: Self) -> Self {
        Self::List(Box::new(item))
    }

    fn map(key: Self, item: Self) -> Self {
        Self::Map(Box::new([key, item]))
    }

    fn record(members: Vec<(String, Self)>) -> Self {
        Self::Record(members)
    }
}

impl Shape {
    pub fn export(&self, value: &Value) -> JsValue {
        match self {
            Self::Plain(plain) => export_plain(*plain, value),
            Self::Option(_) if *value == Value::Unset => JsValue::NULL,
            Self::Option(inner) => inner.export(value),
            Self::List(item) => array(value.items().iter().map(|it| item.export(it))),
            Self::Map(shapes) => {
                let map = Map::new();
                for (key, item) in value.entries() {
                    map.set(&shapes[0].export(key), &shapes[1].export(item));
                }
                map.into()
            }
            Self::Record(members) => {
                let members = members.iter();
                object(members.map(|(name, it)| (&name[..], it.export(value.member(name)))))
            }
        }
    }

    /// `None` if it has another shape. The class checks an integer's range.
    pub fn import(&self, value: &JsValue) -> Option<Value> {
        match self {
            Self::Plain(plain) => import_plain(*plain, value),
            Self::Option(_) if value.is_null() => Some(Value::Unset),
            Self::Option(inner) => inner.import(value),
            Self::List(item) => {
                let items = value.dyn_ref::<Array>()?.iter().map(|it| item.import(&it));
                items.collect::<Option<Vec<_>>>().map(Value::list)
            }
            Self::Map(shapes) => {
                let mut entries = Vec::new();
                value.dyn_ref::<Map>()?.for_each(&mut |item, key| {
                    entries.push(shapes[0].import(&key).zip(shapes[1].import(&item)));
                });
                let entries: Option<Vec<_>> = entries.into_iter().collect();
                entries.map(Value::map)
            }
            Self::Record(members) => {
                let members = members.iter().map(|(name, shape)| {
                    let member = Reflect::get(value, &name.into()).ok()?;
                    Some((member_key(name), shape.import(&member)?))
                });
                members.collect::<Option<Vec<_>>>().map(Value::map)
            }
        }
    }
}

fn array(items: impl IntoIterator<Item = JsValue>) -> JsValue {
    items.into_iter().collect::<Array>().into()
}

fn export_plain(plain: Plain, value: &Value) -> JsValue {
    match plain {
        Plain::Bool => bool::from_value(value).into(),
        Plain::Int { bits: 64 } => i64::from_value(value).into(),
        Plain::Uint { bits: 64 } | Plain::Entity => u64::from_value(value).into(),
        Plain::Int { .. } => i32::from_value(value).into(),
        Plain::Uint { .. } => u32::from_value(value).into(),
        Plain::Float { .. } => f64::from_value(value).into(),
        Plain::Quantised { steps } => (i64::from_value(value) as f64 / f64::from(steps)).into(),
        Plain::Vector => array(Vector::from_value(value).0.map(JsValue::from)),
        Plain::Rotation => array(Rotation::from_value(value).0.map(JsValue::from)),
        Plain::Text => String::from_value(value).into(),
        Plain::Bytes | Plain::Trail => export_bytes(&Blob::from_value(value).0),
    }
}

fn import_plain(plain: Plain, value: &JsValue) -> Option<Value> {
    let whole = || Some(value.as_f64().filter(|it| it.fract() == 0.0)? as i64);
    match plain {
        Plain::Bool => value.as_bool().map(|it| it.to_value()),
        Plain::Int { bits: 64 } => value.clone().try_into().ok().map(Value::Int),
        Plain::Uint { bits: 64 } | Plain::Entity => value.clone().try_into().ok().map(Value::Uint),
        Plain::Int { .. } => whole().map(Value::Int),
        Plain::Uint { .. } => whole()?.try_into().ok().map(Value::Uint),
        Plain::Float { bits: 32 } => Value::single(value.as_f64()?),
        Plain::Float { .. } => value.as_f64().map(Value::float),
        Plain::Quantised { steps } => Value::quantised(value.as_f64()?, steps),
        Plain::Vector => Some(Vector(import_parts(value)?).to_value()),
        Plain::Rotation => {
            let rotation = Rotation(import_parts(value)?);
            rotation.is_in_range().then(|| rotation.to_value())
        }
        Plain::Text => value.as_string().map(|it| it.to_value()),
        Plain::Bytes | Plain::Trail => {
            Some(Blob(value.dyn_ref::<Uint8Array>()?.to_vec()).to_value())
        }
    }
}

fn import_parts<const N: usize>(value: &JsValue) -> Option<[f32; N]> {
    let parts = value.dyn_ref::<Array>()?.iter();
    let parts: Option<Vec<_>> = parts.map(|part| Some(part.as_f64()? as f32)).collect();
    parts?.try_into().ok()
}
