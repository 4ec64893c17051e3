//! How the engine's axes lie in the world, whose `x` and `y` are the ground and whose `z` is up.

use godot::prelude::*;

use crate::arguments::{Outcome, unexpected};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axes {
    /// The engine's `x` and `y` are the world's.
    Flat,
    /// The engine's `x` and `z` are the ground, and its `y` is up.
    Solid,
}

impl Axes {
    /// `None` for the root of a global.
    pub fn of(root: &Gd<Node>) -> Option<Self> {
        let flat = root.is_class("Node2D").then_some(Self::Flat);
        flat.or_else(|| root.is_class("Node3D").then_some(Self::Solid))
    }

    pub fn vector(self, [x, y, z]: [f32; 3]) -> Variant {
        match self {
            Self::Flat => Vector2::new(x, y).to_variant(),
            Self::Solid => Vector3::new(x, z, y).to_variant(),
        }
    }

    /// A `Vector2` has no height, and so gets `height`.
    pub fn parts(vector: &Variant, height: f32) -> Outcome<[f32; 3]> {
        let parts = match (vector.try_to(), vector.try_to()) {
            (Ok(Vector2 { x, y }), _) => [x, y, height],
            (_, Ok(Vector3 { x, y, z })) => [x, z, y],
            _ => return unexpected("a Vector2 or a Vector3", vector),
        };
        match parts.iter().all(|part| part.is_finite()) {
            true => Ok(parts),
            false => Err(format!("a position must be finite, not {vector}").into()),
        }
    }
}
