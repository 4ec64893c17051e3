//! The sample game's two audits, on a cut of the world.

use crate::model::{Class, EntityId, FieldType};
use crate::sandbox::{Player, STARTING_GOLD, Soldier, Tree, Wanderer};
use crate::world::archive::ArchiveError;
use crate::world::{Cut, DumpedEntity, EventKind, World, WorldDump};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AuditError {
    #[error("gold and messages add up to {found}, not to {expected}")]
    Gold { found: i64, expected: i64 },
    #[error("entity {entity} was stepped {steps} times in {age} ticks")]
    Steps {
        entity: EntityId,
        steps: u64,
        age: u64,
    },
    #[error("the sleepers cannot be read: {0}")]
    Unreadable(String),
}

/// Entities of other classes than the sample game's are left out.
pub fn audit(cut: &WorldDump) -> Result<(), AuditError> {
    let mut books = Books::default();
    books.add(cut)?;
    books.balance()
}

/// Audits one cut after another, a part at a time, since the sleepers may not fit in memory.
///
/// An operator who erases, deletes or edits takes gold out of the game, or puts some in. The total
/// of the next cut is then the one that later cuts must keep.
#[derive(Default)]
pub struct Auditor {
    surplus: i64,
    last: Interventions,
}

/// What operators have done to the gold, as of a cut.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Interventions {
    last_event: Option<u64>,
    /// An erased avatar is destroyed some ticks after the event.
    pending_erasures: usize,
}

impl Interventions {
    pub fn in_world(world: &World) -> Self {
        use EventKind::{EntityDeleted, EntityEdited, PlayerErased, QuarantineDeleted};
        let kinds = [EntityDeleted, EntityEdited, PlayerErased, QuarantineDeleted];
        let last = (world.events.before(u64::MAX)).find(|event| kinds.contains(&event.kind));
        Self {
            last_event: last.map(|event| event.id),
            pending_erasures: world.players.erased().len(),
        }
    }
}

impl Auditor {
    pub fn audit(&mut self, cut: &Cut, interventions: Interventions) -> Result<(), AuditError> {
        let unreadable = |error: ArchiveError| AuditError::Unreadable(error.to_string());
        let mut books = Books::default();
        for part in cut.parts().map_err(unreadable)? {
            books.add(&*part.map_err(unreadable)?)?;
        }
        if std::mem::replace(&mut self.last, interventions) != interventions {
            self.surplus = books.found.wrapping_sub(books.expected);
        }
        books.expected = books.expected.wrapping_add(self.surplus);
        books.balance()
    }
}

#[derive(Default)]
struct Books {
    found: i64,
    expected: i64,
}

impl Books {
    fn add(&mut self, cut: &WorldDump) -> Result<(), AuditError> {
        for entity in &cut.entities {
            let class = cut
                .schema
                .class(entity.class)
                .map_or("", |class| &class.name);
            let counts_steps = [Wanderer::NAME, Soldier::NAME].contains(&class);
            if counts_steps {
                let steps = field(cut, entity, "steps");
                let age = entity.tick.0.wrapping_sub(field(cut, entity, "born"));
                if steps != age {
                    return Err(AuditError::Steps {
                        entity: entity.id,
                        steps,
                        age,
                    });
                }
            }
            if counts_steps || [Player::NAME, Tree::NAME].contains(&class) {
                let gold = field::<i64>(cut, entity, "gold");
                self.found = (self.found.wrapping_add(gold)).wrapping_add(entity.messages.into());
                self.expected += STARTING_GOLD;
            }
        }
        Ok(())
    }

    fn balance(self) -> Result<(), AuditError> {
        let Self { found, expected } = self;
        (found == expected)
            .then_some(())
            .ok_or(AuditError::Gold { found, expected })
    }
}

fn field<T: FieldType + Default>(cut: &WorldDump, entity: &DumpedEntity, name: &str) -> T {
    let number = cut
        .schema
        .class(entity.class)
        .and_then(|class| class.field(name));
    let value = number.and_then(|number| cut.values(entity).get(number));
    value.map(T::from_value).unwrap_or_default()
}
