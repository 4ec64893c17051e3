//! Where an entity was, between the positions that are known.
//!
//! A client draws by this rule, and a node rewinds by it, so both get the same answer.

use std::sync::Arc;

use super::{FieldType, Grid, Plain, Point, Position, Tick, Type, Value};

/// After a gap of more ticks than this, an entity is taken to have rested and not to have crept.
#[doc(hidden)]
pub const LONGEST_STRIDE: u64 = 8;

/// A field in which the SDK keeps an entity's positions of the last second, for
/// `node::Entity::position_at`. Give it the audience `Nodes`, and
/// leave it alone. As any field it goes to ghosts and to each new owner.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trail(Value);

impl FieldType for Trail {
    fn kind() -> Type {
        Type::Plain(Plain::Trail)
    }

    fn to_value(&self) -> Value {
        self.0.clone()
    }

    fn from_value(value: &Value) -> Self {
        match value {
            Value::Bytes(bytes) => Self(Value::Bytes(Arc::clone(bytes))),
            _ => Self::default(),
        }
    }
}

impl Grid {
    /// The position at `time`, from `samples` that run from the newest back. `None` if there are
    /// none.
    pub fn position_at(
        &self,
        samples: impl IntoIterator<Item = (Tick, Point)>,
        time: f64,
    ) -> Option<Position> {
        self.position_along(samples, time, LONGEST_STRIDE)
    }

    /// The same, where no way from one sample to the next takes over `longest` ticks.
    pub fn position_along(
        &self,
        samples: impl IntoIterator<Item = (Tick, Point)>,
        time: f64,
        longest: u64,
    ) -> Option<Position> {
        let mut samples = samples.into_iter();
        let mut to = samples.next()?;
        for from in samples {
            if to.0.0 as f64 <= time {
                break;
            }
            if from.0.0 as f64 <= time {
                let span = to.0.since(from.0).clamp(1, longest) as f64;
                let share = (1.0 - (to.0.0 as f64 - time) / span).max(0.0);
                let (from, to) = (self.position(from.1), self.position(to.1));
                let mix = |from: f64, to: f64| from + (to - from) * share;
                let [x, y, z] = [mix(from.x, to.x), mix(from.y, to.y), mix(from.z, to.z)];
                return Some(Position::new(x, y, z));
            }
            to = from;
        }
        Some(self.position(to.1))
    }
}
