//! The scenes of all the entities that a server or a client has, and their origin.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use godot::prelude::*;
use quadmesh::{EntityId, Origin, Position};

use super::{Axes, Instance, Kind, Kinds, Metadata, Role, Scenes, ShowMode, State};
use crate::arguments::{self, Outcome, alive, emit, entity_id};
use crate::entity::{Host, QuadmeshEntity};

/// The side of the default world, in which the origin so never moves.
pub const DEFAULT_REACH: f64 = 8192.0;
/// An origin is a multiple of this, so that a 32-bit vector holds it exactly in any world.
const ORIGIN_STEP: f64 = 64.0;

/// An entity as the SDK has it, copied out so that scripts can run while it is shown.
pub struct EntitySnapshot {
    pub id: EntityId,
    pub kind: Rc<Kind>,
    pub state: State,
    pub metadata: Metadata,
}

/// It holds no more than the SDK does, and so has the SDK's limits.
pub struct Stage {
    pub kinds: Rc<Kinds>,
    pub origin: Cell<Origin>,
    pub reach: f64,
    pub tick_hz: Cell<u32>,
    /// The `QuadmeshServer` or `QuadmeshClient`.
    host: InstanceId,
    parent: InstanceId,
    is_closed: Cell<bool>,
    instances: RefCell<BTreeMap<EntityId, Rc<Instance>>>,
}

impl Stage {
    pub fn new(
        host: &Gd<Node>,
        scenes: &Scenes,
        spawn_path: &NodePath,
        reach: f64,
    ) -> Outcome<Self> {
        if !host.is_inside_tree() {
            return Err("it must be in the scene tree first".into());
        } else if reach.is_nan() || reach < ORIGIN_STEP {
            return Err(format!("origin_reach must be at least {ORIGIN_STEP}").into());
        }
        let parent = match spawn_path.is_empty() {
            true => Some(host.clone()),
            false => host.get_node_or_null(spawn_path),
        };
        let parent =
            parent.ok_or_else(|| format!("there is no node at spawn_path {spawn_path}"))?;
        Ok(Self {
            host: host.instance_id(),
            parent: parent.instance_id(),
            kinds: Rc::new(Kinds::declare(scenes)?),
            origin: Cell::default(),
            reach,
            tick_hz: Cell::default(),
            is_closed: Cell::default(),
            instances: RefCell::default(),
        })
    }

    pub fn emit(&self, signal: &str, arguments: &[Variant]) {
        emit(self.host, signal, arguments);
    }

    pub fn get(&self, id: EntityId) -> Option<Rc<Instance>> {
        let instance = self.instances.borrow().get(&id).cloned();
        instance.filter(|instance| instance.role() != Role::Gone)
    }

    /// An entity that the SDK has dropped is still here until [`Self::sweep`], for its last events.
    pub fn get_even_gone(&self, id: EntityId) -> Option<Rc<Instance>> {
        self.instances.borrow().get(&id).cloned()
    }

    pub fn all(&self) -> Vec<Rc<Instance>> {
        self.instances.borrow().values().cloned().collect()
    }

    pub fn handle(&self, number: i64) -> Option<Gd<QuadmeshEntity>> {
        self.get(entity_id(number))?.handle()
    }

    pub fn handles(&self, ids: impl IntoIterator<Item = EntityId>) -> Array<Gd<QuadmeshEntity>> {
        let ids = ids.into_iter();
        ids.filter_map(|id| self.get(id)?.handle()).collect()
    }

    pub fn all_handles(&self) -> Array<Gd<QuadmeshEntity>> {
        self.handles(self.all().iter().map(|instance| instance.id.get()))
    }

    /// Makes the scenes match all that the SDK has. `mode` chooses for each that was here,
    /// from the role that it had, or leaves its state alone. `run` is handed each piece of work
    /// that runs an entity's scripts.
    ///
    /// All are up to date before any enters the tree, so that its `_ready` finds its neighbours.
    pub fn show_all(
        &self,
        snapshots: &[EntitySnapshot],
        host: &Host,
        mode: impl Fn(&EntitySnapshot, Role) -> Option<ShowMode>,
        run: impl Fn(&EntitySnapshot, &mut dyn FnMut() -> Outcome<()>) -> Outcome<()>,
    ) -> Outcome<()> {
        let present: HashSet<_> = snapshots.iter().map(|snapshot| snapshot.id).collect();
        for instance in self.all() {
            if !present.contains(&instance.id.get()) {
                instance.metadata.borrow_mut().role = Role::Gone;
            } else if arguments::report("restoring a scene", instance.check_intact()).is_none() {
                self.remove(&instance, false);
            }
        }
        let (mut fresh, mut outcome) = (Vec::new(), Ok(()));
        for snapshot in snapshots {
            let mut show = || match self.get_even_gone(snapshot.id) {
                Some(instance) => {
                    let before = instance.metadata.replace(snapshot.metadata.clone());
                    let show = |mode| instance.show(&snapshot.state, &self.origin, mode);
                    mode(snapshot, before.role).map_or(Ok(()), show)
                }
                None => (self.build(snapshot, host)).map(|built| fresh.push((snapshot, built))),
            };
            outcome = outcome.and(run(snapshot, &mut show));
        }
        let entered = fresh
            .iter()
            .map(|(snapshot, instance)| run(snapshot, &mut || self.enter(instance)));
        entered.fold(outcome, Result::and)
    }

    /// A scene for an entity that has none. [`Self::enter`] must follow.
    pub fn build(&self, snapshot: &EntitySnapshot, host: &Host) -> Outcome<Rc<Instance>> {
        let mut root = snapshot.kind.instantiate()?;
        root.set_name(&format!("{}_{}", snapshot.kind.name(), snapshot.id));
        self.adopt(Instance::new(&snapshot.kind, &root)?, snapshot, host)
    }

    /// A scene that a script has instantiated, and wants to make an entity of.
    pub fn candidate(&self, scene: &Variant) -> Outcome<Instance> {
        let root = arguments::node(scene)?;
        let handle = QuadmeshEntity::under(&root)?;
        let (name, version, is_used) = {
            let entity = handle.bind();
            (entity.kind.to_string(), entity.version, entity.is_used())
        };
        if is_used || root.is_queued_for_deletion() {
            return Err(
                "that scene is or was an entity, or is being freed; instantiate another".into(),
            );
        }
        let is_same = |kind: &&Rc<Kind>| i64::from(kind.class.spec().version) == version;
        let kind = self.kinds.named(&name).filter(is_same);
        let unlisted =
            || format!("{name:?} version {version} is not the newest of its kind in scenes");
        Instance::new(kind.ok_or_else(unlisted)?, &root)
    }

    /// Makes `instance` the scene of an entity. [`Self::enter`] must follow.
    pub fn adopt(
        &self,
        instance: Instance,
        snapshot: &EntitySnapshot,
        host: &Host,
    ) -> Outcome<Rc<Instance>> {
        let instance = Rc::new(instance);
        instance.id.set(snapshot.id);
        instance.metadata.replace(snapshot.metadata.clone());
        if let Some(mut handle) = instance.handle() {
            handle.bind_mut().attach_to(instance.clone(), host.clone());
        }
        self.instances
            .borrow_mut()
            .insert(snapshot.id, instance.clone());
        instance.show(&snapshot.state, &self.origin, ShowMode::Everything)?;
        Ok(instance)
    }

    pub fn enter(&self, instance: &Instance) -> Outcome<()> {
        // An earlier one's script may have despawned it, or stopped the host.
        if instance.role() == Role::Gone || self.is_closed() {
            self.remove(instance, false);
            return Ok(());
        }
        let root = instance.root()?;
        if root.get_parent().is_none() {
            let parent = alive::<Node>(self.parent);
            parent
                .ok_or("the node at spawn_path has been freed")?
                .add_child(&root);
        }
        self.emit("entity_added", &[instance.argument()]);
        Ok(())
    }

    pub fn remove(&self, instance: &Instance, is_despawned: bool) {
        instance.metadata.borrow_mut().role = Role::Gone;
        let removed = self.instances.borrow_mut().remove(&instance.id.get());
        if removed.is_some() && instance.handle().is_some() {
            self.emit("entity_removed", &[instance.argument()]);
            instance.emit("removed", &[is_despawned.to_variant()]);
        }
        if let Ok(mut root) = instance.root() {
            root.queue_free();
        }
    }

    /// Frees the scenes of the entities that are gone.
    pub fn sweep(&self, is_despawned: impl Fn(EntityId) -> bool) {
        for instance in self.all().iter().filter(|each| each.role() == Role::Gone) {
            self.remove(instance, is_despawned(instance.id.get()));
        }
    }

    pub fn clear(&self) {
        for instance in self.all() {
            instance.metadata.borrow_mut().role = Role::Gone;
        }
        self.sweep(|_| false);
    }

    pub fn close(&self) {
        self.is_closed.set(true);
        self.clear();
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.get()
    }

    pub fn to_world(&self, local: &Variant) -> Outcome<Position> {
        Ok(self.origin.get().to_world(Axes::parts(local, 0.0)?))
    }

    pub fn to_local(&self, position: Position, axes: Option<Axes>) -> Variant {
        let axes = axes.unwrap_or_else(|| self.kinds.axes());
        axes.vector(self.origin.get().to_local(position))
    }

    pub fn origin_vector(&self) -> Variant {
        let origin = Origin::default().to_local(self.origin.get().position());
        self.kinds.axes().vector(origin)
    }

    /// `to` is in the world's own coordinates.
    pub fn move_origin(&self, to: &Variant) -> Outcome<()> {
        self.follow(Origin::default().to_world(Axes::parts(to, 0.0)?), 0.0);
        Ok(())
    }

    /// Moves the origin to `focus`, if that is more than `reach` away on an axis.
    pub fn follow(&self, focus: Position, reach: f64) {
        let snap = |part: f64| (part / ORIGIN_STEP).round() * ORIGIN_STEP;
        let height = match self.kinds.axes() {
            Axes::Flat => 0.0,
            Axes::Solid => snap(focus.z),
        };
        let mut origin = self.origin.get();
        let Some(shift) = origin.follow(Position::new(snap(focus.x), snap(focus.y), height), reach)
        else {
            return;
        };
        self.origin.set(origin);
        for instance in self.all() {
            // A broken scene is reported when it is next read.
            let _ = instance.rebase(self.origin.get());
        }
        self.emit("origin_shifted", &[self.kinds.axes().vector(shift)]);
    }
}
