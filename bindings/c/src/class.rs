//! Declaring a class, and reading and writing its fields by number.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::Arc;

use quadmesh::model::{
    ClassOptions, ClassSpec, DynamicClass, DynamicState, FieldSpec, Plain, Type, Value,
};
use quadmesh::{Audience, EntityError, Field};

use crate::callback::{Callback, QmMigration, QmStep};
use crate::codec;
use crate::foreign::{
    self, Extensible, QmText, read_extensible, required, share_or_default, slice,
};
use crate::status::{Outcome, QmStatus, guard};
use crate::value::QmValue;

/// Who can read a field, besides the node that owns its entity.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum QmAudience {
    /// Other nodes, and every client that sees the entity.
    Everyone = 1,
    /// Other nodes, its own player, and the group that it is shared with.
    Group,
    /// Other nodes, and the player whose avatar or vehicle it is.
    Player,
    /// Other nodes.
    Nodes,
    /// Nobody.
    Owner,
}

/// Add it to `QM_AUDIENCE_EVERYONE` with `|`, to have clients keep the field current even on the far
/// entities of a crowd. If a class marks no field, that holds for all that everyone can read.
pub const QM_FAR: u32 = 0x100;

/// One field of a class. Other calls name it by its index among the class's fields.
#[repr(C)]
pub struct QmField {
    name: QmText,
    /// As in Rust: `bool`, `i8` to `i64`, `u8` to `u64`, `f32`, `f64`, `Quantised<STEPS>`,
    /// `Vector`, `Rotation`, `String`, `Blob`, `EntityId`, `SpaceId`, `Trail`, `Vec<T>`,
    /// `BTreeMap<K, V>`, or a record: `{name: T, other: U}`.
    r#type: QmText,
    /// A `QmAudience`, and perhaps `QM_FAR`.
    audience: u32,
}

/// All that a class is. Only `name` is required.
#[repr(C)]
pub struct QmClassOptions {
    size: usize,
    name: QmText,
    fields: *const QmField,
    field_count: usize,
    /// What one entity adds to its node's load. By default 1.
    weight: f64,
    /// Its claim on a client's bytes in a crowd. By default 1.
    priority: f64,
    /// How far from such an entity its owner has ghosts, if further than the world's radius.
    ghost_radius: f64,
    /// Raise it when a field is renamed, retyped or dropped. By default 1.
    version: u32,
    /// Whether its entities are never stored, and stay with their spawners.
    is_transient: bool,
    /// Makes the class deterministic: the library runs this for each tick, with an empty input,
    /// on the owner and on every client. A client runs it on the connection's own thread.
    step: QmStep,
    /// The version before, whose entities `migrate` turns into this one.
    previous: *const QmClass,
    migrate: QmMigration,
    /// For `step` and `migrate`. It must outlive every node and client that has the class.
    user: *mut c_void,
    /// Whether its entities leave their node and the daemon's memory while nothing needs them.
    sleeps: bool,
}

// SAFETY: it is laid out so, and each member is a number or a nullable pointer.
unsafe impl Extensible for QmClassOptions {}

/// A declared class. Any thread may use it.
#[derive(Clone)]
pub struct QmClass {
    pub dynamic: DynamicClass,
    pub step: Option<Callback<QmStep>>,
    pub migration: Option<(Arc<QmClass>, Callback<QmMigration>)>,
}

/// The fields of one entity, in the order of their declaration. Those past `count` are unset.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct QmFields {
    of_class: *const QmClass,
    values: *const QmValue,
    count: usize,
}

impl QmFields {
    pub fn class(&self) -> Outcome<&QmClass> {
        // SAFETY: only the caller makes one, from a class that is not freed.
        required(unsafe { self.of_class.as_ref() }, "the fields' class")
    }

    pub fn values(&self) -> Outcome<Vec<Value>> {
        // SAFETY: only the caller makes one, and vouches for the count.
        let values = unsafe { slice(self.values, self.count, "the fields' values") }?;
        self.class()?.import_all(values)
    }

    pub fn get(&self) -> Outcome<DynamicState> {
        Ok(self.class()?.dynamic.state(self.values()?)?)
    }
}

impl QmClass {
    pub fn fields(&self) -> &[FieldSpec] {
        &self.dynamic.spec().fields
    }

    pub fn import(&self, index: usize, value: &QmValue) -> Outcome<Value> {
        self.dynamic.field(index)?;
        let (class, field) = (&self.dynamic.spec().name, &self.fields()[index]);
        let imported = codec::import(&field.kind, value);
        imported.map_err(|why| why.about(format_args!("{class}.{}", field.name)))
    }

    pub fn import_all(&self, values: &[QmValue]) -> Outcome<Vec<Value>> {
        let values = values.iter().enumerate();
        values.map(|(index, it)| self.import(index, it)).collect()
    }

    /// `values` with the trails of `present`, which the SDK keeps and a game does not write.
    pub fn replacement(
        &self,
        mut values: Vec<Value>,
        present: Option<Vec<Value>>,
    ) -> Outcome<DynamicState> {
        let present = present.ok_or(EntityError::WrongClass)?;
        values.resize(present.len(), Value::Unset);
        for ((field, value), present) in self.fields().iter().zip(&mut values).zip(present) {
            if field.kind == Type::Plain(Plain::Trail) {
                *value = present;
            }
        }
        Ok(self.dynamic.state(values)?)
    }

    /// Gives the caller the field that `get` reads.
    pub fn write_out_field(
        class: Option<&Self>,
        index: u32,
        out: Option<&mut MaybeUninit<QmValue>>,
        get: impl FnOnce(Field<Value>) -> Option<Value>,
    ) -> Outcome {
        let (class, index) = (required(class, "the class")?, index as usize);
        let out = required(out, "the place for the value")?;
        let value = get(class.dynamic.field(index)?).ok_or(EntityError::WrongClass)?;
        out.write(codec::export(&class.fields()[index].kind, &value));
        Ok(())
    }

    /// Gives the caller all the fields. `values` is `None` for an entity of another class.
    pub fn write_out_fields(
        &self,
        out: &mut [MaybeUninit<QmValue>],
        values: Option<Vec<Value>>,
    ) -> Outcome {
        let (values, name) = (
            values.ok_or(EntityError::WrongClass)?,
            &self.dynamic.spec().name,
        );
        if out.len() != values.len() {
            let message = format!("{name} has {} fields, not {}", values.len(), out.len());
            return Err(QmStatus::Invalid.because(message));
        }
        let pairs = self.fields().iter().zip(&values);
        foreign::fill(out, pairs.map(|(field, it)| codec::export(&field.kind, it)));
        Ok(())
    }
}

/// # Safety
/// `first` is null, or points to `count` pointers, each null or a class that lasts for `'a`.
pub unsafe fn classes<'a>(first: *const *const QmClass, count: usize) -> Outcome<Vec<&'a QmClass>> {
    // SAFETY: this function's condition, and a nullable reference is laid out as a pointer.
    let classes = unsafe { slice(first.cast::<Option<&QmClass>>(), count, "classes") }?;
    classes.iter().map(|it| required(*it, "a class")).collect()
}

impl QmField {
    fn spec(&self) -> Outcome<FieldSpec> {
        let name = self.name.get("a field's name")?;
        let parse = |text: &str| text.parse().map_err(|why| QmStatus::Invalid.because(why));
        let kind = self.r#type.get("the type").and_then(parse);
        let audiences = [
            (QmAudience::Everyone, Audience::Everyone),
            (QmAudience::Group, Audience::Group),
            (QmAudience::Player, Audience::Player),
            (QmAudience::Nodes, Audience::Nodes),
            (QmAudience::Owner, Audience::Owner),
        ];
        let audience = audiences
            .iter()
            .find(|it| it.0 as u32 == self.audience & !QM_FAR);
        let unknown = || QmStatus::Invalid.because(format_args!("{name} has no QmAudience"));
        Ok(FieldSpec {
            name: name.to_owned(),
            kind: kind.map_err(|why| why.about(name))?,
            audience: audience.ok_or_else(unknown)?.1,
            far: self.audience & QM_FAR != 0,
        })
    }
}

/// Declares a class. It is the same class as one of that name and those fields in any language.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qm_class_new(
    options: *const QmClassOptions,
    declared: Option<&mut MaybeUninit<*mut QmClass>>,
) -> QmStatus {
    guard(|| {
        let declared = required(declared, "the place for the class")?.write(std::ptr::null_mut());
        // SAFETY: the caller vouches for the struct, and for what it points to.
        let (options, fields, previous) = unsafe {
            let options = read_extensible(options, "options")?;
            let fields = slice(options.fields, options.field_count, "fields")?;
            let previous = options.previous.as_ref();
            (options, fields, previous)
        };
        let name = options.name.get("the class's name")?;
        let fields: Outcome<_> = fields.iter().map(QmField::spec).collect();
        let settings = ClassOptions {
            version: options.version.max(1),
            weight: share_or_default(options.weight) as f32,
            priority: share_or_default(options.priority) as f32,
            ghost_radius: options.ghost_radius as f32,
            transient: options.is_transient,
            sleeps: options.sleeps,
        };
        let spec = ClassSpec::new(name, settings, fields.map_err(|why| why.about(name))?);
        if previous.is_some() != options.migrate.is_some() {
            return Err(QmStatus::Invalid.because("`previous` and `migrate` go together"));
        }
        let migrate = Callback::new(options.migrate, options.user);
        *declared = Box::into_raw(Box::new(QmClass {
            dynamic: DynamicClass::new(spec).map_err(|why| QmStatus::Invalid.because(why))?,
            step: options.step.map(|it| Callback::new(Some(it), options.user)),
            migration: previous.map(|previous| (Arc::new(previous.clone()), migrate)),
        }));
        Ok(())
    })
}

/// Nodes and clients keep their own copies of a class. Null is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn qm_class_free(declared: Option<Box<QmClass>>) {
    drop(declared);
}
