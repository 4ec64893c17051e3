//! One synchronised property of a scene's root, and the field that it is in the world.

mod reading;
mod shape;
mod values;

use godot::global::type_convert;
use godot::prelude::*;
use quadmesh::model::{Audience, FieldSpec, Spelled, Value};

use crate::arguments::Outcome;
pub use reading::Reading;
use shape::Shape;

pub struct Property {
    pub name: StringName,
    pub field: FieldSpec,
    shape: Shape,
    /// `NIL` for a `Variant`.
    declared: VariantType,
    /// For an array or a dictionary: an empty one with the same types of element.
    empty: Option<Variant>,
    /// What is read from a node that was given `Unset`.
    zero: Value,
}

impl Property {
    /// `entry` is `name` or `name: type`.
    pub fn declare(root: &Gd<Node>, entry: &str, audience: Audience) -> Outcome<Self> {
        let (name, spelled) = entry.split_once(':').unzip();
        let name = name.unwrap_or(entry).trim();
        if name == "position" {
            return Err("the position is always synchronised, and is not to be listed".into());
        }
        let list = root.get_property_list();
        let mut list = list.iter_shared();
        let listed = list.find(|listed| listed.get("name") == Some(name.to_variant()));
        let declared = listed.and_then(|listed| listed.get("type")?.try_to().ok());
        let declared = declared.ok_or("the scene's root has no such property")?;
        let initial = root.get(name);
        let shape = match spelled {
            Some(spelled) => Shape::spelled(spelled)?,
            None => Shape::infer(declared, &initial)?,
        };
        if matches!(shape, Shape::Optional(_)) && declared != VariantType::NIL {
            return Err("an Option needs a property of the type Variant".into());
        }
        shape.encode(&initial)?;
        let is_collection = [VariantType::ARRAY, VariantType::DICTIONARY].contains(&declared);
        let empty = (is_collection && initial.get_type() == declared).then(|| {
            let empty = initial.call("duplicate", &[]);
            empty.call("clear", &[]);
            empty
        });
        let mut property = Self {
            name: name.into(),
            field: FieldSpec {
                name: name.to_owned(),
                kind: shape.kind(),
                audience,
                far: false,
            },
            shape,
            declared,
            empty,
            zero: Value::Unset,
        };
        property.zero = property.encode(&property.decode(&Value::Unset))?;
        Ok(property)
    }

    pub fn encode(&self, value: &Variant) -> Outcome<Value> {
        self.shape.encode(value)
    }

    /// The same, converting only the items that differ from the `last` reading, which it renews.
    pub fn encode_again(&self, value: &Variant, last: &mut Option<Reading>) -> Outcome<Value> {
        *last = Reading::update(last.take(), &self.shape, value);
        last.as_ref()
            .map_or_else(|| self.encode(value), |read| Ok(read.value.clone()))
    }

    /// It has the property's own type: the engine ignores a `set` with any other.
    pub fn decode(&self, value: &Value) -> Variant {
        let value = self.shape.decode(value);
        if self.declared == VariantType::NIL {
            return value;
        }
        let value = type_convert(&value, self.declared.ord().into());
        let Some(empty) = &self.empty else {
            return value;
        };
        let typed = empty.call("duplicate", &[]);
        typed.call("assign", &[value]);
        typed
    }

    /// Whether a script has changed it, if the node was given `shown` and now has `read`.
    pub fn is_changed(&self, shown: &Value, read: &Value) -> bool {
        shown != read && (*shown != Value::Unset || *read != self.zero)
    }

    /// Whether the world may keep another value than the one that a script has set.
    pub fn is_rounded(&self) -> bool {
        self.shape.is_rounded()
    }
}
