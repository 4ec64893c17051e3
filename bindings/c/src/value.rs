//! A field's value, as a tree of plain structs that a game can build on its stack.

use std::ffi::{CStr, c_char, c_void};

/// Which member of a value's `data` holds it.
#[repr(u32)]
#[derive(Clone, Copy, Debug)]
pub enum QmKind {
    /// Never set, or not visible: Rust's `None`. It fits every type. When it is read, `data` and
    /// `count` hold the type's zero or empty value; when it is written, they are ignored.
    Unset = 0,
    /// `natural` is 0 or 1.
    Bool,
    /// `integer`.
    Int,
    /// `natural`.
    Uint,
    /// `real`, for `f32`, `f64` and `Quantised`.
    Real,
    /// The first three `parts`.
    Vector,
    /// The four `parts` of a unit quaternion: x, y, z, w.
    Rotation,
    /// `count` bytes of UTF-8 at `text`. When it is read, a NUL follows them.
    Text,
    /// `count` `bytes`.
    Bytes,
    /// `natural` is an entity's ID, which may outlive the entity.
    Entity,
    /// `count` `items`.
    List,
    /// `count` entries, and so twice as many `items`: a key, its value, the next key.
    Map,
    /// `count` `items`: the members, in the order of their declaration.
    Record,
}

/// A value's contents. Its `QmKind` says which member holds them.
#[repr(C)]
#[derive(Clone, Copy)]
pub union QmData {
    pub integer: i64,
    pub natural: u64,
    pub real: f64,
    pub parts: [f32; 4],
    pub text: *const c_char,
    pub bytes: *const u8,
    pub items: *const QmValue,
}

/// A field's value. One that the game makes only points to the game's memory. One that is read
/// owns its contents, until `qm_values_free`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct QmValue {
    /// A `QmKind`.
    pub kind: u32,
    pub count: u32,
    pub data: QmData,
    /// The library's own. It is 0 in a value that the game makes.
    pub storage: u64,
}

impl QmValue {
    /// A count that does not fit is refused later, as too large.
    pub fn new(kind: QmKind, count: usize, set: impl FnOnce(&mut QmData)) -> Self {
        let mut data = QmData { parts: [0.0; 4] };
        set(&mut data);
        Self {
            kind: kind as u32,
            count: count.try_into().unwrap_or(u32::MAX),
            data,
            storage: 0,
        }
    }
}

/// No value: Rust's `None`. It fits every field.
#[unsafe(no_mangle)]
pub extern "C" fn qm_unset() -> QmValue {
    QmValue::new(QmKind::Unset, 0, |_| {})
}

/// For a `bool`.
#[unsafe(no_mangle)]
pub extern "C" fn qm_bool(flag: bool) -> QmValue {
    QmValue::new(QmKind::Bool, 0, |data| data.natural = flag.into())
}

/// For an integer field whose range holds it.
#[unsafe(no_mangle)]
pub extern "C" fn qm_int(number: i64) -> QmValue {
    QmValue::new(QmKind::Int, 0, |data| data.integer = number)
}

/// For an integer field whose range holds it, or a `SpaceId`.
#[unsafe(no_mangle)]
pub extern "C" fn qm_uint(number: u64) -> QmValue {
    QmValue::new(QmKind::Uint, 0, |data| data.natural = number)
}

/// For an `f32`, an `f64` or a `Quantised`.
#[unsafe(no_mangle)]
pub extern "C" fn qm_real(number: f64) -> QmValue {
    QmValue::new(QmKind::Real, 0, |data| data.real = number)
}

/// For a `Vector`.
#[unsafe(no_mangle)]
pub extern "C" fn qm_vector(x: f32, y: f32, z: f32) -> QmValue {
    QmValue::new(QmKind::Vector, 0, |data| data.parts = [x, y, z, 0.0])
}

/// For a `Vector`, with each part rounded to 1/256. It then takes about half the bytes.
#[unsafe(no_mangle)]
pub extern "C" fn qm_vector_rounded(x: f32, y: f32, z: f32) -> QmValue {
    let [x, y, z] = quadmesh::Vector([x, y, z]).rounded().0;
    qm_vector(x, y, z)
}

/// For a `Rotation`, from a unit quaternion.
#[unsafe(no_mangle)]
pub extern "C" fn qm_rotation(x: f32, y: f32, z: f32, w: f32) -> QmValue {
    QmValue::new(QmKind::Rotation, 0, |data| data.parts = [x, y, z, w])
}

/// For a `String`, from UTF-8 that ends with a NUL. Null is refused when the value is written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qm_text(text: *const c_char) -> QmValue {
    let count = match text.is_null() {
        true => 1,
        // SAFETY: the caller ends it with a NUL.
        false => unsafe { CStr::from_ptr(text) }.count_bytes(),
    };
    QmValue::new(QmKind::Text, count, |data| data.text = text)
}

/// For a `Blob`.
#[unsafe(no_mangle)]
pub extern "C" fn qm_bytes(bytes: *const c_void, count: usize) -> QmValue {
    QmValue::new(QmKind::Bytes, count, |data| data.bytes = bytes.cast())
}

/// For an `EntityId`.
#[unsafe(no_mangle)]
pub extern "C" fn qm_entity(id: u64) -> QmValue {
    QmValue::new(QmKind::Entity, 0, |data| data.natural = id)
}

/// For a `Vec`.
#[unsafe(no_mangle)]
pub extern "C" fn qm_list(items: *const QmValue, count: usize) -> QmValue {
    QmValue::new(QmKind::List, count, |data| data.items = items)
}

/// For a `BTreeMap`. `items` holds each key once, in any order, with its value after it.
#[unsafe(no_mangle)]
pub extern "C" fn qm_map(items: *const QmValue, entries: usize) -> QmValue {
    QmValue::new(QmKind::Map, entries, |data| data.items = items)
}

/// For a record. The members after the last one given are unset.
#[unsafe(no_mangle)]
pub extern "C" fn qm_record(members: *const QmValue, count: usize) -> QmValue {
    QmValue::new(QmKind::Record, count, |data| data.items = members)
}
