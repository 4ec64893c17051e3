//! The sample game's two audits, on a cut of the world.

use crate::model::{Class, EntityId, FieldType};
use crate::sandbox::{Player, STARTING_GOLD, Soldier, Tree, Wanderer};
use crate::world::archive::ArchiveError;
use crate::world::{Cut, DumpedEntity, WorldDump};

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

/// The same a part at a time, for a world whose sleepers would not fit in memory.
pub fn audit_in_parts(cut: &Cut) -> Result<(), AuditError> {
    let unreadable = |error: ArchiveError| AuditError::Unreadable(error.to_string());
    let mut books = Books::default();
    for part in cut.parts().map_err(unreadable)? {
        books.add(&*part.map_err(unreadable)?)?;
    }
    books.balance()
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
                self.found += field::<i64>(cut, entity, "gold") + i64::from(entity.messages);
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
