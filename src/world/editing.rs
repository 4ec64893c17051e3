//! An operator's change to one entity.
//!
//! It is made only while no node owns the entity. So it lies between two commits, as a handoff
//! does: it overwrites nothing that an owner has yet to commit, and the next owner starts from it.

use super::{EventKind, Particulars, Slot, World, WorldDump};
use crate::model::limits::MAX_ENTITY_BYTES;
use crate::model::{ClassId, EntityId, HandoffReason, Point, SpaceId, Spot, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum EntityEdit {
    Revise(Revision),
    Delete,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Revision {
    /// The class whose fields the numbers mean.
    pub class: ClassId,
    pub set: Vec<FieldEdit>,
    /// Nothing is done unless these fields have these values.
    pub expected: Vec<FieldEdit>,
    /// What is left out of the place stays as it is.
    pub space: Option<SpaceId>,
    pub ground: Option<[i32; 2]>,
    pub height: Option<i32>,
    /// For the event.
    pub summary: String,
}

/// A field's number, and a value for it.
pub type FieldEdit = (usize, Value);

/// After any of these, nothing has changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EditError {
    #[error("there is no entity {0}")]
    Missing(EntityId),
    #[error("{0}")]
    Invalid(String),
    /// It is sound, but not for the entity as that is now.
    #[error("{0}")]
    Conflict(String),
    /// Have this root released, and try again.
    #[error("the entity's node has not let go of it")]
    Owned(EntityId),
}

impl EditError {
    pub fn unexpected(field: &str) -> Self {
        Self::Conflict(format!(
            "the field {field:?} no longer has the expected value; read the entity again"
        ))
    }
}

/// [Fetch](super::sleep::fetch) the entity first. Returns it as it is after a revision.
pub fn edit(world: &mut World, id: EntityId, edit: &EntityEdit) -> Result<WorldDump, EditError> {
    let slot = world.table().find(id).filter(|_| id != EntityId::WORLD);
    let slot = slot.ok_or(EditError::Missing(id))?;
    if ancestry(world, id).any(|id| world.players.erased().contains(&id)) {
        let why = "it belongs to a player who is being erased, and is about to be destroyed";
        return Err(EditError::Conflict(why.into()));
    }
    let to = match edit {
        EntityEdit::Revise(revision) => {
            check_fields(world, slot, revision)?;
            destination(world, slot, revision)?
        }
        EntityEdit::Delete => check_deletion(world, id).map(|()| None)?,
    };
    if world.table().row(slot).owner().is_some() {
        return Err(EditError::Owned(world.entities.attachments().root(id)));
    }
    let class = world.entities.schema().class(world.table().row(slot).class);
    let (kind, detail) = match edit {
        EntityEdit::Revise(revision) => (EventKind::EntityEdited, revision.summary.clone()),
        EntityEdit::Delete => {
            let name = class.map(|class| class.name.clone());
            (EventKind::EntityDeleted, name.unwrap_or_default())
        }
    };
    let about = Particulars {
        node: None,
        entity: Some(id),
        player: ancestry(world, id).find_map(|id| world.entities.player_of(id)),
        detail,
    };
    world.record_action(kind, about);
    match edit {
        EntityEdit::Revise(revision) => {
            world.entities.set_fields(slot, &revision.set);
            to.inspect(|to| relocate(world, slot, *to));
        }
        EntityEdit::Delete => delete(world, slot),
    }
    Ok(world.dump(Some(id)))
}

/// A group that was released for an edit has not lost its node.
pub fn note_released_for_edit(world: &mut World, root: EntityId) {
    for slot in Vec::from_iter(world.entities.group(root)) {
        world.entities.set_arrival(slot, HandoffReason::Request);
    }
}

/// The entity, and all that carry it.
fn ancestry(world: &World, id: EntityId) -> impl Iterator<Item = EntityId> {
    std::iter::successors(Some(id), |id| world.entities.attachments().parent(*id))
}

fn check_fields(world: &World, slot: Slot, revision: &Revision) -> Result<(), EditError> {
    let (row, specs) = (
        world.table().row(slot),
        world.entities.schema().fields(revision.class),
    );
    if row.class != revision.class {
        let why = "the entity has just been migrated; read it again";
        return Err(EditError::Conflict(why.into()));
    }
    let fits = |(at, value): &FieldEdit| specs.get(*at).is_some_and(|it| it.kind.fits(value));
    if !revision.set.iter().chain(&revision.expected).all(fits) {
        return Err(EditError::Invalid("a value does not fit its field".into()));
    }
    let differs = |(at, value): &&FieldEdit| row.value(*at) != value;
    if let Some((at, _)) = revision.expected.iter().find(differs) {
        return Err(EditError::unexpected(&specs[*at].name));
    }
    let after = |at| match revision.set.iter().rfind(|it| it.0 == at) {
        Some((_, value)) => value.size(),
        None => row.value(at).size(),
    };
    match (0..specs.len()).map(after).sum() {
        ..=MAX_ENTITY_BYTES => Ok(()),
        bytes => Err(EditError::Invalid(format!(
            "the entity would have {bytes} bytes, and may have {MAX_ENTITY_BYTES}"
        ))),
    }
}

/// `None` if it stays where it is.
fn destination(world: &World, slot: Slot, revision: &Revision) -> Result<Option<Spot>, EditError> {
    if (revision.space, revision.ground, revision.height) == (None, None, None) {
        return Ok(None);
    }
    let (row, grid) = (world.table().row(slot), world.rules().grid);
    let is_global = || EditError::Invalid("the entity is a global, and has no position".into());
    let from = row.spot().ok_or_else(is_global)?;
    let [x, y] = revision.ground.unwrap_or([from.point.x, from.point.y]);
    let to = Spot {
        space: revision.space.unwrap_or(from.space),
        point: Point::new(x, y, revision.height.unwrap_or(from.point.z)),
    };
    let step = to.point.wrapping_sub(from.point);
    let carried = world.entities.group(world.entities.id(slot));
    let mut carried = carried.filter_map(|slot| Some(world.table().row(slot).spot()?.point));
    let fits = |point: Point| grid.check_inside(point.saturating_add(step)).is_ok();
    if !grid.holds(to) || !carried.all(fits) {
        let why = format!(
            "it or what it carries would be outside the world, which has {grid}; world.max itself is outside"
        );
        Err(EditError::Invalid(why))
    } else if world.regions.tree(to.space).is_none() {
        let why = format!("there is no space {}", to.space.0);
        Err(EditError::Invalid(why))
    } else if row.parked && row.attached {
        let root = world.entities.attachments().root(world.entities.id(slot));
        let why = format!("it is stored together with entity {root}, so move that one");
        Err(EditError::Conflict(why))
    } else {
        Ok(Some(to))
    }
}

/// As in a game's teleport, it leaves its parent and takes along what it carries.
fn relocate(world: &mut World, slot: Slot, to: Spot) {
    let (id, row) = (world.entities.id(slot), world.table().row(slot));
    let is_parked_avatar = row.parked && world.table().record(slot).player.is_some();
    if row.attached {
        world.entities.detach(slot);
    }
    world.regions.note_unparked(&world.entities, id);
    world.entities.teleport_group(id, to);
    if is_parked_avatar {
        world.regions.note_parked(&mut world.entities, id);
    }
}

/// The root of a group in quarantine holds the group there.
fn check_deletion(world: &World, id: EntityId) -> Result<(), EditError> {
    let mut items = world.quarantine.items().iter();
    match items.find(|(_, item)| item.group().first() == Some(&id) && item.entity != id) {
        Some((number, item)) => Err(EditError::Conflict(format!(
            "it carries entity {}, which is item {number} in quarantine; delete or release \
                 that first",
            item.entity
        ))),
        None => Ok(()),
    }
}

/// As in a game's despawn, what it carries stays in the world.
fn delete(world: &mut World, slot: Slot) {
    let id = world.entities.id(slot);
    if let Some(number) = world.quarantine.item_of(id) {
        world.discard(number);
        return;
    }
    match world.entities.parent(slot) {
        // A parked group is woken from its root, so it must stay in one piece.
        Some(parent) if world.table().row(slot).parked => {
            for child in world.entities.attachments().children(id).to_vec() {
                let moved = world.entities.set_parent(child, Some(parent));
                moved.expect("it stays in its group");
                let child = world.table().find(child).expect("a child exists");
                world.entities.restamp_parent(child);
            }
        }
        _ => world.wake(id),
    }
    world.despawn(slot);
}
