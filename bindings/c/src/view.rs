//! Reading the world, in the same way on a node and on a client.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use quadmesh::client::Connection;
use quadmesh::model::Value;
use quadmesh::node::Step;
use quadmesh::{EntityId, Position, client, node};

use crate::class::QmClass;
use crate::foreign::{Extensible, out_slice, required, without_nul, write_extensible, write_out};
use crate::geometry::{QmBox, QmPlace, QmPosition};
use crate::handle::{HandleKind, QmView};
use crate::status::{Outcome, QmStatus, guard};
use crate::value::QmValue;

/// Room for the longest name and its NUL.
pub const QM_NAME_SIZE: usize = 65;
const _: () = assert!(QM_NAME_SIZE > quadmesh::model::limits::MAX_NAME_BYTES);

pub enum World<'a> {
    Node(&'a mut Step<'static>),
    Client(&'a Connection),
}

#[derive(Clone, Copy)]
pub enum EntityRef<'a> {
    Node(node::Entity<'a>),
    Client(client::Entity<'a>),
}

/// The two kinds of entity have the same methods, and no trait.
macro_rules! either {
    ($seen:expr, $entity:ident => $then:expr) => {
        match $seen {
            EntityRef::Node($entity) => $then,
            EntityRef::Client($entity) => $then,
        }
    };
}

impl World<'_> {
    pub fn entity(&self, id: u64) -> Outcome<EntityRef<'_>> {
        let seen = match self {
            Self::Node(step) => step.entity(EntityId(id)).map(EntityRef::Node),
            Self::Client(connection) => connection.entity(EntityId(id)).map(EntityRef::Client),
        };
        seen.ok_or_else(|| QmStatus::NotFound.because(format_args!("entity {id} is not in view")))
    }
}

impl EntityRef<'_> {
    pub fn is_owned(self) -> bool {
        matches!(self, Self::Node(entity) if !entity.is_ghost())
    }
}

/// An entity that can fill a row of `QmColumns`.
pub trait Found {
    fn id(&self) -> u64;
    fn class_name(&self) -> &str;
    fn is(&self, class: &QmClass) -> bool;
    fn due(&self) -> QmDue;
    /// A `time` of 0 is now.
    fn position(&self, time: f64) -> Position;
    fn read(&self, class: &QmClass) -> Option<Vec<Value>>;
}

impl Found for EntityRef<'_> {
    fn id(&self) -> u64 {
        either!(self, it => it.id().0)
    }

    fn class_name(&self) -> &str {
        either!(self, it => it.class())
    }

    fn is(&self, class: &QmClass) -> bool {
        either!(self, it => it.is_dynamic(&class.dynamic))
    }

    fn due(&self) -> QmDue {
        match self {
            Self::Node(entity) if entity.ticks_due() > 0 => QmDue {
                first: entity.tick().0 + 1,
                count: entity.ticks_due(),
            },
            _ => QmDue::default(),
        }
    }

    fn position(&self, time: f64) -> Position {
        either!(self, it => if time == 0.0 { it.position() } else { it.position_at(time) })
    }

    fn read(&self, class: &QmClass) -> Option<Vec<Value>> {
        either!(self, it => it.read_dynamic(&class.dynamic))
    }
}

pub fn with_world(view: Option<&QmView>, body: impl FnOnce(World) -> Outcome) -> QmStatus {
    guard(|| match &mut *required(view, "the view")?.lock()? {
        HandleKind::Node(node) => body(World::Node(node.step()?)),
        HandleKind::Client(client) => body(World::Client(client.connection()?)),
    })
}

/// The world's clock and size. On a client, all is 0 until it has joined.
#[repr(C)]
#[derive(Default)]
pub struct QmWorld {
    size: usize,
    /// A node's step, or the newest frame that a client has.
    tick: u64,
    /// Rises each time the daemon starts. After a crash, ticks that were not saved come again.
    term: u64,
    bounds: QmBox,
    /// On a node: how far from its own entities it has every ghost.
    ghost_radius: f64,
    /// Ticks in a second of game time. Under overload that second may last longer.
    tick_hz: u32,
}

// SAFETY: it is laid out so, and holds only numbers.
unsafe impl Extensible for QmWorld {}

/// The ticks that an entity has not been stepped through: `count` of them, from `first`. Run the
/// game once for each. It is usually one, and more after a slow frame or a node's death.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct QmDue {
    first: u64,
    count: u64,
}

/// All about an entity but its fields. What it does not have is 0 or empty.
#[repr(C)]
pub struct QmEntity {
    size: usize,
    place: QmPlace,
    /// What it is attached to.
    parent: u64,
    /// On its owner: the ticks to step it through.
    due: QmDue,
    /// On a client: the last frame that carried it.
    frame: u64,
    /// The last tick that it was stepped to; on a client, as of that frame. A ghost is usually one
    /// tick behind the step, and more while its owner is slow or gone.
    tick: u64,
    /// On a client: a number for the node that simulates it.
    node: u32,
    /// Whether this node may change it. On a node, any other is a ghost.
    is_owned: bool,
    class_name: [c_char; QM_NAME_SIZE],
    /// On a node: the key that it was spawned with.
    key: [c_char; QM_NAME_SIZE],
    /// On a node: whose avatar it is.
    player: [c_char; QM_NAME_SIZE],
}

// SAFETY: it is laid out so, and holds only numbers.
unsafe impl Extensible for QmEntity {}

pub fn name(text: Option<&str>) -> [c_char; QM_NAME_SIZE] {
    let mut bytes = without_nul(text.unwrap_or_default()).take(QM_NAME_SIZE - 1);
    std::array::from_fn(|_| bytes.next().unwrap_or(0) as c_char)
}

fn describe(seen: EntityRef) -> QmEntity {
    let (space, (frame, tick, node), (key, player)) = match seen {
        EntityRef::Node(it) => (
            it.place().space(),
            (0, it.tick().0, 0),
            (it.key(), it.player()),
        ),
        EntityRef::Client(it) => (
            it.space(),
            (it.frame().0, it.tick().0, it.node()),
            (None, None),
        ),
    };
    QmEntity {
        size: 0,
        place: QmPlace::new(space, seen.position(0.0)),
        parent: either!(seen, it => it.parent()).unwrap_or_default().0,
        due: seen.due(),
        frame,
        tick,
        node: node.into(),
        is_owned: seen.is_owned(),
        class_name: name(Some(seen.class_name())),
        key: name(key),
        player: name(player),
    }
}

/// Reads the world's clock and size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qm_view_world(view: Option<&QmView>, world: *mut QmWorld) -> QmStatus {
    with_world(view, |seen| {
        let found = match seen {
            World::Node(step) => QmWorld {
                size: 0,
                tick: step.tick().0,
                term: step.term(),
                bounds: step.bounds().into(),
                ghost_radius: step.ghost_radius(),
                tick_hz: step.tick_hz(),
            },
            World::Client(connection) => QmWorld {
                tick: connection.frame().0,
                term: connection.term(),
                bounds: connection.bounds().unwrap_or_default().into(),
                tick_hz: connection.tick_hz().unwrap_or_default(),
                ..QmWorld::default()
            },
        };
        // SAFETY: the caller vouches for the struct.
        unsafe { write_extensible(world, "world", || Ok(found)) }
    })
}

/// Reads all about an entity but its fields.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qm_view_entity(
    view: Option<&QmView>,
    id: u64,
    entity: *mut QmEntity,
) -> QmStatus {
    with_world(view, |mut world| {
        // A game that asks for an entity's due ticks is likely to step it next. That makes it a
        // suspect, unless an event or `qm_node_work_on` has named one.
        if let World::Node(step) = &mut world {
            _ = step.entity_mut(EntityId(id));
        }
        // SAFETY: the caller vouches for the struct.
        unsafe { write_extensible(entity, "entity", || Ok(describe(world.entity(id)?))) }
    })
}

/// Where it is, with a `time` of 0. With another, a client gets where to draw it then, and a node
/// gets where a client drew it, if its class has a `Trail`.
#[unsafe(no_mangle)]
pub extern "C" fn qm_view_position(
    view: Option<&QmView>,
    id: u64,
    time: f64,
    position: Option<&mut MaybeUninit<QmPosition>>,
) -> QmStatus {
    with_world(view, |world| {
        write_out(position, world.entity(id)?.position(time).into())
    })
}

/// Whether it is of any version of the class.
#[unsafe(no_mangle)]
pub extern "C" fn qm_view_is(
    view: Option<&QmView>,
    id: u64,
    of_class: Option<&QmClass>,
    answer: Option<&mut MaybeUninit<bool>>,
) -> QmStatus {
    with_world(view, |world| {
        write_out(
            answer,
            world.entity(id)?.is(required(of_class, "the class")?),
        )
    })
}

/// Reads one field. One that may not be seen here is unset.
#[unsafe(no_mangle)]
pub extern "C" fn qm_view_get(
    view: Option<&QmView>,
    id: u64,
    of_class: Option<&QmClass>,
    field: u32,
    value: Option<&mut MaybeUninit<QmValue>>,
) -> QmStatus {
    with_world(view, |world| {
        let seen = world.entity(id)?;
        QmClass::write_out_field(
            of_class,
            field,
            value,
            |key| either!(seen, it => it.get(key)),
        )
    })
}

/// Reads all fields. `count` must be the class's number of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qm_view_read(
    view: Option<&QmView>,
    id: u64,
    of_class: Option<&QmClass>,
    values: *mut QmValue,
    count: usize,
) -> QmStatus {
    with_world(view, |world| {
        let class = required(of_class, "the class")?;
        // SAFETY: the caller has room for `count`.
        let values = unsafe { out_slice(values, count, "values") }?;
        class.write_out_fields(values, world.entity(id)?.read(class))
    })
}
