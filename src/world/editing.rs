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

impl World {
    /// [Fetch](super::sleep::fetch) the entity first. Returns it as it is after a revision.
    pub fn edit(&mut self, id: EntityId, edit: &EntityEdit) -> Result<WorldDump, EditError> {
        let slot = self.table().find(id).filter(|_| id != EntityId::WORLD);
        let slot = slot.ok_or(EditError::Missing(id))?;
        let destination = match edit {
            EntityEdit::Revise(revision) => {
                self.check_fields(slot, revision)?;
                self.destination(slot, revision)?
            }
            EntityEdit::Delete => self.check_deletion(id).map(|()| None)?,
        };
        if self.table().row(slot).owner().is_some() {
            return Err(EditError::Owned(self.entities.attachments().root(id)));
        }
        let class = self.entities.schema().class(self.table().row(slot).class);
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
            player: self.carrier_of(id),
            detail,
        };
        self.record_action(kind, about);
        match edit {
            EntityEdit::Revise(revision) => {
                self.entities.set_fields(slot, &revision.set);
                destination.inspect(|to| self.relocate(slot, *to));
            }
            EntityEdit::Delete => self.delete(slot),
        }
        Ok(self.dump(Some(id)))
    }

    /// A group that was released for an edit has not lost its node.
    pub fn note_released_for_edit(&mut self, root: EntityId) {
        for slot in Vec::from_iter(self.entities.group(root)) {
            self.entities.set_arrival(slot, HandoffReason::Request);
        }
    }

    /// The player whose avatar is the entity, or carries it.
    fn carrier_of(&self, id: EntityId) -> Option<std::sync::Arc<str>> {
        let parent = |id: &EntityId| self.entities.attachments().parent(*id);
        std::iter::successors(Some(id), parent).find_map(|id| self.entities.player_of(id))
    }

    fn check_fields(&self, slot: Slot, revision: &Revision) -> Result<(), EditError> {
        let (row, specs) = (
            self.table().row(slot),
            self.entities.schema().fields(revision.class),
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
    fn destination(&self, slot: Slot, revision: &Revision) -> Result<Option<Spot>, EditError> {
        if (revision.space, revision.ground, revision.height) == (None, None, None) {
            return Ok(None);
        }
        let (row, grid) = (self.table().row(slot), self.rules().grid);
        let is_global = || EditError::Invalid("the entity is a global, and has no position".into());
        let from = row.spot().ok_or_else(is_global)?;
        let [x, y] = revision.ground.unwrap_or([from.point.x, from.point.y]);
        let to = Spot {
            space: revision.space.unwrap_or(from.space),
            point: Point::new(x, y, revision.height.unwrap_or(from.point.z)),
        };
        if !grid.holds(to) {
            let why = format!("the position is outside the world, which has {grid}");
            Err(EditError::Invalid(why))
        } else if self.regions.tree(to.space).is_none() {
            let why = format!("there is no space {}", to.space.0);
            Err(EditError::Invalid(why))
        } else if row.parked && row.attached {
            let root = self.entities.attachments().root(self.entities.id(slot));
            let why = format!("it is stored together with entity {root}, so move that one");
            Err(EditError::Conflict(why))
        } else {
            Ok(Some(to))
        }
    }

    /// As in a game's teleport, it leaves its parent and takes along what it carries.
    fn relocate(&mut self, slot: Slot, to: Spot) {
        let (id, row) = (self.entities.id(slot), self.table().row(slot));
        let is_parked_avatar = row.parked && self.table().record(slot).player.is_some();
        if row.attached {
            self.entities.detach(slot);
        }
        self.regions.note_unparked(&self.entities, id);
        self.entities.teleport_group(id, to);
        if is_parked_avatar {
            self.regions.note_parked(&mut self.entities, id);
        }
    }

    /// The root of a group in quarantine holds the group there.
    fn check_deletion(&self, id: EntityId) -> Result<(), EditError> {
        let mut items = self.quarantine.items().iter();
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
    fn delete(&mut self, slot: Slot) {
        let (id, mut items) = (self.entities.id(slot), self.quarantine.items().iter());
        if let Some((&number, _)) = items.find(|it| it.1.entity == id && it.1.mail().is_none()) {
            self.discard(number);
            return;
        }
        match self.entities.parent(slot) {
            // A parked group is woken from its root, so it must stay in one piece.
            Some(parent) if self.table().row(slot).parked => {
                for child in self.entities.attachments().children(id).to_vec() {
                    let moved = self.entities.set_parent(child, Some(parent));
                    moved.expect("it stays in its group");
                    let child = self.table().find(child).expect("a child exists");
                    self.entities.restamp_parent(child);
                }
            }
            _ => self.wake(id),
        }
        self.despawn(slot);
    }
}
