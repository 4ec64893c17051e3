//! What scripts pass and are passed, and how they are told of a refusal.

use std::cell::Cell;

use godot::global::{push_error, type_string};
use godot::prelude::*;
use quadmesh::model::Position;
use quadmesh::{EntityId, SpaceId, Target};

pub type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// What a call that returns a number gives when it is refused.
pub const REFUSED: i64 = -1;

const MAX_NESTING: u32 = 32;

thread_local! {
    static NESTING: Cell<u32> = const { Cell::new(0) };
}

/// Logs a refusal as an error, under the name of the call.
pub fn report<T>(call: &str, outcome: Outcome<T>) -> Option<T> {
    let log = |cause| push_error(&[format!("quadmesh: {call}: {cause}").to_variant()]);
    outcome.map_err(log).ok()
}

/// Reports a call that can run scripts, which can make the next. The engine's own limit on that
/// is too high for the native stack.
pub fn nested<T>(call: &str, act: impl FnOnce() -> Outcome<T>) -> Option<T> {
    let depth = NESTING.get();
    if depth == MAX_NESTING {
        let cause = format!("calls and the signals that they emit nest at most {MAX_NESTING} deep");
        return report(call, Err(cause.into()));
    }
    NESTING.set(depth + 1);
    let outcome = act();
    NESTING.set(depth);
    report(call, outcome)
}

pub fn type_name(kind: VariantType) -> GString {
    type_string(kind.ord().into())
}

pub fn unexpected<T>(wanted: &str, value: &Variant) -> Outcome<T> {
    Err(format!("expected {wanted}, not {}", type_name(value.get_type())).into())
}

pub fn text(value: &Variant) -> Option<String> {
    let is_text = [VariantType::STRING, VariantType::STRING_NAME].contains(&value.get_type());
    is_text.then(|| value.stringify().to_string())
}

pub fn bytes(body: &[u8]) -> Variant {
    PackedByteArray::from(body).to_variant()
}

/// IDs use all 64 bits, so some are negative in a script.
pub fn entity_id(number: i64) -> EntityId {
    EntityId(number.cast_unsigned())
}

pub fn entity_number(id: EntityId) -> i64 {
    id.0.cast_signed()
}

pub fn entity_ids(numbers: &PackedInt64Array) -> Vec<EntityId> {
    numbers.as_slice().iter().copied().map(entity_id).collect()
}

pub fn count<T: TryFrom<i64>>(what: &str, number: i64) -> Outcome<T> {
    T::try_from(number).map_err(|_| format!("{what} cannot be {number}").into())
}

pub fn space_id(number: i64) -> Outcome<SpaceId> {
    count("a space", number).map(SpaceId)
}

pub fn radius(radius: f64) -> Outcome<f64> {
    match radius >= 0.0 {
        true => Ok(radius),
        false => Err(format!("a radius cannot be {radius}").into()),
    }
}

/// An entity's ID, `"key:NAME"` or `"player:NAME"`.
pub fn target(value: &Variant) -> Outcome<Target> {
    let Some(name) = text(value) else {
        let id = value.try_to().map(|number| entity_id(number).into());
        return id
            .or_else(|_| unexpected("an entity's ID, \"key:NAME\" or \"player:NAME\"", value));
    };
    match name.split_once(':') {
        Some(("key", key)) => Ok(Target::key(key)),
        Some(("player", player)) => Ok(Target::player(player)),
        _ => Err(format!("the target {name:?} must start with \"key:\" or \"player:\"").into()),
    }
}

pub fn target_variant(target: &Target) -> Variant {
    match target {
        Target::Entity(id) => entity_number(*id).to_variant(),
        Target::Key(key) => format!("key:{key}").to_variant(),
        Target::Player(player) => format!("player:{player}").to_variant(),
        _ => Variant::nil(),
    }
}

/// Nodes come as variants: for a typed parameter, the engine may pass a freed node's address.
pub fn node(value: &Variant) -> Outcome<Gd<Node>> {
    if value.get_type() != VariantType::OBJECT {
        return unexpected("a Node", value);
    }
    let node = value.object_id_unchecked().and_then(alive);
    Ok(node.ok_or("the object has been freed, or is no Node")?)
}

pub fn alive<T: GodotClass>(id: InstanceId) -> Option<Gd<T>> {
    Gd::try_from_instance_id(id).ok()
}

/// Emits a signal, unless its object has been freed.
pub fn emit(object: InstanceId, signal: &str, arguments: &[Variant]) {
    if let Some(mut object) = alive::<Object>(object) {
        // The engine has logged whatever went wrong in a handler.
        let _ = object.try_emit_signal(signal, arguments);
    }
}

/// A rectangle on the ground, in the world's own coordinates.
pub fn rect([min, max]: [Position; 2]) -> Rect2 {
    let [min, max] = [min, max].map(|at| Vector2::new(at.x as f32, at.y as f32));
    Rect2::new(min, max - min)
}

pub fn corners(rect: Rect2) -> Outcome<[Position; 2]> {
    if !rect.is_finite() || !rect.has_area() {
        return Err(format!("the rectangle {rect} must be finite, and have an area").into());
    }
    Ok([rect.position, rect.end()].map(|at| Position::new(at.x.into(), at.y.into(), 0.0)))
}
