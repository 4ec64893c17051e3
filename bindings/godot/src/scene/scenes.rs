//! The `scenes` property: an `Array[PackedScene]` that can be set from an untyped array too.

use godot::meta::shape::GodotShape;
use godot::prelude::*;
use godot::register::property::{Export, Var};

use crate::arguments::{Outcome, report, unexpected};

type Typed = Array<Option<Gd<PackedScene>>>;

#[derive(Clone, Default)]
pub struct Scenes(Typed);

impl Scenes {
    /// A copy, as the scenes' own scripts can change the array.
    pub fn to_vec(&self) -> Vec<Option<Gd<PackedScene>>> {
        self.0.iter_shared().collect()
    }

    /// An array that holds anything but scenes is refused.
    pub fn set(&mut self, scenes: &AnyArray) {
        let scene = |it: Variant| it.try_to().or_else(|_| unexpected("a PackedScene", &it));
        let copy = |_| -> Outcome<Typed> { scenes.iter_shared().map(scene).collect() };
        if let Some(typed) = report("scenes", scenes.to_variant().try_to().or_else(copy)) {
            self.0 = typed;
        }
    }
}

impl GodotConvert for Scenes {
    type Via = Typed;

    fn godot_shape() -> GodotShape {
        Typed::godot_shape()
    }
}

impl Var for Scenes {
    /// What `set_scenes` takes.
    type PubType = AnyArray;

    fn var_get(field: &Self) -> Typed {
        field.0.clone()
    }

    fn var_set(field: &mut Self, value: Typed) {
        field.0 = value;
    }

    fn var_pub_get(field: &Self) -> AnyArray {
        field.0.clone().upcast_any_array()
    }

    fn var_pub_set(field: &mut Self, value: AnyArray) {
        field.set(&value);
    }
}

impl Export for Scenes {}
