//! The sample game's two audits, on a cut of the world.

use crate::model::{Class, EntityId, FieldType};
use crate::sandbox::{Player, STARTING_GOLD, Soldier, Wanderer};
use crate::world::{DumpedEntity, WorldDump};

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
}

/// Entities of other classes than the sample game's are left out.
pub fn audit(cut: &WorldDump) -> Result<(), AuditError> {
    let (mut found, mut expected) = (0, 0);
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
        if counts_steps || class == Player::NAME {
            found += field::<i64>(cut, entity, "gold") + i64::from(entity.messages);
            expected += STARTING_GOLD;
        }
    }
    (found == expected)
        .then_some(())
        .ok_or(AuditError::Gold { found, expected })
}

fn field<T: FieldType + Default>(cut: &WorldDump, entity: &DumpedEntity, name: &str) -> T {
    let number = cut
        .schema
        .class(entity.class)
        .and_then(|class| class.field(name));
    let value = number.and_then(|number| cut.values(entity).get(number));
    value.map(T::from_value).unwrap_or_default()
}
