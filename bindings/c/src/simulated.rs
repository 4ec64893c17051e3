//! The game's callbacks, and the entity that each is lent.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::MaybeUninit;

use quadmesh::client::Predicted;
use quadmesh::model::{DynamicState, Value};
use quadmesh::node::EntityMut;
use quadmesh::{EntityError, Simulated};

use crate::class::QmClass;
use crate::codec::Storage;
use crate::foreign::{QmBytes, give, required};
use crate::geometry::QmPosition;
use crate::status::{Outcome, QmStatus, guard};
use crate::value::QmValue;

thread_local! {
    /// The address of the entity that this thread's callback has, or 0.
    static LENT: Cell<usize> = const { Cell::new(0) };
}

/// Applies an input to an entity. A node and a client run the same one. False tells of a failure.
pub type QmStep = Option<
    unsafe extern "C" fn(user: *mut c_void, entity: *mut QmSimulated, input: QmBytes) -> bool,
>;

/// Sets the fields of `entity`, which start unset, from those of the previous version. `old` lasts
/// for the call. On false, the entity keeps its version.
pub type QmMigration = Option<
    unsafe extern "C" fn(user: *mut c_void, old: *const QmValue, entity: *mut QmSimulated) -> bool,
>;

/// The entity that a callback may change, until it returns.
pub struct QmSimulated<'a, 'b>(Subject<'a, 'b>);

pub enum Subject<'a, 'b> {
    Owned(&'a mut EntityMut<'b>),
    Predicted(&'a mut Predicted<'b>),
    Migrating(&'a QmClass, &'a mut Vec<Value>),
}

/// Runs `$then` for an entity that is in a world, and `$otherwise` for one in a migration.
macro_rules! simulated {
    ($subject:expr, $entity:ident => $then:expr, $migrating:pat => $otherwise:expr) => {
        match $subject {
            Subject::Owned($entity) => $then,
            Subject::Predicted($entity) => $then,
            $migrating => $otherwise,
        }
    };
}

/// A callback with its `user`, which the header tells the game to make fit for any thread.
#[derive(Clone, Copy)]
pub struct Routine<F> {
    function: F,
    user: usize,
}

impl<F> Routine<F> {
    pub fn new(function: F, user: *mut c_void) -> Self {
        let user = user.expose_provenance();
        Self { function, user }
    }

    fn lend(
        &self,
        subject: Subject,
        call: impl FnOnce(*mut c_void, *mut QmSimulated) -> bool,
    ) -> bool {
        let mut entity = QmSimulated(subject);
        let entity = &raw mut entity;
        LENT.set(entity.addr());
        let is_done = call(std::ptr::with_exposed_provenance_mut(self.user), entity);
        LENT.set(0);
        is_done
    }
}

impl Routine<QmStep> {
    pub fn run(&self, subject: Subject, input: &[u8]) -> bool {
        self.function.is_some_and(|step| {
            // SAFETY: the game gave the function for this, and its arguments outlive the call.
            self.lend(subject, |user, it| unsafe {
                step(user, it, QmBytes::of(input))
            })
        })
    }

    /// One tick of a deterministic class. The SDK looks only at whether it failed.
    pub fn tick(&self, subject: Subject) -> Result<(), EntityError> {
        let is_done = self.run(subject, &[]);
        is_done.then_some(()).ok_or(EntityError::WrongClass)
    }
}

impl Routine<QmMigration> {
    pub fn run(&self, [from, to]: [&QmClass; 2], old: &[Value]) -> Option<DynamicState> {
        let (migrate, mut storage) = (self.function?, Storage::default());
        let old = from.fields().iter().zip(old);
        let old: Vec<_> = old.map(|it| storage.export(&it.0.kind, it.1)).collect();
        let mut new = vec![Value::Unset; to.fields().len()];
        let subject = Subject::Migrating(to, &mut new);
        // SAFETY: the game gave the function for this, and its arguments outlive the call.
        let is_done = self.lend(subject, |user, it| unsafe {
            migrate(user, old.as_ptr(), it)
        });
        to.dynamic.state(new).ok().filter(|_| is_done)
    }
}

/// A callback runs while its node or client is locked, so it may use neither.
pub fn refuse_reentry() -> Outcome {
    match LENT.get() {
        0 => Ok(()),
        _ => Err(QmStatus::Busy.because("a callback may not use a node, a client or a view")),
    }
}

fn with(entity: *mut QmSimulated, body: impl FnOnce(&mut Subject) -> Outcome) -> QmStatus {
    guard(|| {
        required((!entity.is_null()).then_some(()), "the entity")?;
        if entity.addr() != LENT.get() {
            return Err(QmStatus::NotOpen.because("a QmSimulated works only inside its callback"));
        }
        // SAFETY: it is the one that `lend` has on this thread's stack, and does not touch.
        body(unsafe { &mut (*entity).0 })
    })
}

fn only_fields() -> Outcome {
    Err(QmStatus::WrongState.because("a migration has only fields"))
}

/// Ticks in a second.
#[unsafe(no_mangle)]
pub extern "C" fn qm_simulated_tick_hz(
    entity: *mut QmSimulated,
    tick_hz: Option<&mut MaybeUninit<u32>>,
) -> QmStatus {
    with(
        entity,
        |subject| simulated!(subject, it => give(tick_hz, it.tick_hz()), _ => only_fields()),
    )
}

/// Where it is.
#[unsafe(no_mangle)]
pub extern "C" fn qm_simulated_position(
    entity: *mut QmSimulated,
    position: Option<&mut MaybeUninit<QmPosition>>,
) -> QmStatus {
    with(
        entity,
        |subject| simulated!(subject, it => give(position, it.position().into()), _ => only_fields()),
    )
}

/// Moves it to the nearest point of the world's grid.
#[unsafe(no_mangle)]
pub extern "C" fn qm_simulated_set_position(
    entity: *mut QmSimulated,
    position: QmPosition,
) -> QmStatus {
    with(
        entity,
        |subject| simulated!(subject, it => Ok(it.set_position(position.into())?), _ => only_fields()),
    )
}

/// Reads one field.
#[unsafe(no_mangle)]
pub extern "C" fn qm_simulated_get(
    entity: *mut QmSimulated,
    of_class: Option<&QmClass>,
    field: u32,
    value: Option<&mut MaybeUninit<QmValue>>,
) -> QmStatus {
    with(entity, |subject| {
        QmClass::give_field(of_class, field, value, |key| {
            simulated!(subject, it => it.get(key), Subject::Migrating(own, values) => {
                let is_own = of_class?.dynamic == own.dynamic;
                is_own.then(|| values[field as usize].clone())
            })
        })
    })
}

/// Changes one field.
#[unsafe(no_mangle)]
pub extern "C" fn qm_simulated_set(
    entity: *mut QmSimulated,
    of_class: Option<&QmClass>,
    field: u32,
    value: QmValue,
) -> QmStatus {
    with(entity, |subject| {
        let (class, index) = (required(of_class, "the class")?, field as usize);
        let (value, class) = (class.import(index, &value)?, &class.dynamic);
        simulated!(subject, it => class.set(*it, index, value)?, Subject::Migrating(own, values) => {
            (*class == own.dynamic).then_some(()).ok_or(EntityError::WrongClass)?;
            values[index] = value;
        });
        Ok(())
    })
}
