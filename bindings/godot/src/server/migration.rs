//! From one version of a scene to the next.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use godot::prelude::*;
use quadmesh::EntityId;
use quadmesh::model::{DynamicState, Value};
use quadmesh::node::Options;

use super::Runner;
use crate::arguments::Outcome;
use crate::scene::{Instance, Kind, Kinds, MIGRATE, ShowMode, State};

struct ActiveMigration {
    runner: Rc<Runner>,
    /// The entity whose migration has made the step unfit to commit.
    culprit: Option<EntityId>,
}

thread_local! {
    /// The SDK takes only closures that could go to another thread, which a scene cannot. It
    /// runs them inside `next_step`, so they find their scenes here.
    static ACTIVE: RefCell<Option<ActiveMigration>> = const { RefCell::new(None) };
}

/// Declares every class, with a migration from each version to the next one.
pub fn declare(mut options: Options, kinds: &Kinds) -> Options {
    for (index, kind) in kinds.all().iter().enumerate() {
        options = match kinds
            .all()
            .get(index + 1)
            .filter(|next| next.name() == kind.name())
        {
            Some(next) => options.dynamic_migration((&kind.class, &next.class), move |id, old| {
                run(index, id, old)
            }),
            None => options.dynamic_class(&kind.class),
        };
    }
    options
}

/// Lets migrations run during `take_step`, and returns the entity on which one failed.
pub fn allowing<T>(runner: &Rc<Runner>, take_step: impl FnOnce() -> T) -> (T, Option<EntityId>) {
    let (runner, culprit) = (runner.clone(), None);
    let outer = ACTIVE.replace(Some(ActiveMigration { runner, culprit }));
    let taken = take_step();
    (taken, ACTIVE.replace(outer).and_then(|done| done.culprit))
}

fn run(index: usize, id: EntityId, values: Vec<Value>) -> Option<DynamicState> {
    let runner = ACTIVE.with_borrow(|active| {
        let active = active.as_ref().filter(|it| it.culprit.is_none())?;
        Some(active.runner.clone())
    })?;
    let [old, new] = runner.stage.kinds.all().get(index..)?.first_chunk()?;
    let note = |cause| {
        let (name, version) = (old.name(), old.class.spec().version);
        let failure = format!("migrating {name} from version {version}: {cause}");
        runner.faults.note(Err(failure.into()));
    };
    let migrated = migrate(old, new, values).map_err(note).ok();
    if runner.faults.found().is_some() {
        ACTIVE.with_borrow_mut(|active| active.as_mut().map(|it| it.culprit = Some(id)));
    }
    migrated
}

/// Properties that keep their name and type are copied. `_migrate` sees to the rest.
fn migrate(old: &Rc<Kind>, new: &Rc<Kind>, values: Vec<Value>) -> Outcome<DynamicState> {
    let (before, after) = (Scratch::of(old)?, Scratch::of(new)?);
    for property in &new.properties {
        let at = old.index_of(&property.field.name).ok();
        if let Some(at) = at.filter(|at| old.properties[*at].field.kind == property.field.kind) {
            after
                .0
                .root()?
                .set(&property.name, &property.decode(&values[at]));
        }
    }
    let position = Default::default();
    before.0.show(
        &State { values, position },
        &Cell::default(),
        ShowMode::Everything,
    )?;
    if after.0.root()?.has_method(MIGRATE) {
        after.0.call(MIGRATE, before.0.root()?.to_variant())?;
    }
    after.0.fresh_state()
}

/// A scene that never enters the tree.
struct Scratch(Instance);

impl Scratch {
    fn of(kind: &Rc<Kind>) -> Outcome<Self> {
        Instance::new(kind, &kind.instantiate()?).map(Self)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.0.root().into_iter().for_each(Gd::free);
    }
}
