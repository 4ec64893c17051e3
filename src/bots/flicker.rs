//! Tells a flicker from an entity that really went out of sight and came back.
//!
//! A client sees only where an entity was last, and a fast one can leave from deep inside the
//! focus. So an absence is a flicker only if the entity's place stayed well inside the focus
//! throughout, and it came back near that place, and well inside too.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::model::{EntityId, Position};

/// Within this share of the focus's radius, an entity is well inside it.
const WELL_INSIDE: f64 = 0.75;
/// An entity that is gone for longer than this has left for good.
pub(super) const WINDOW: Duration = Duration::from_secs(2);

pub(super) struct Absences {
    view_radius: f64,
    centre: Option<Position>,
    /// Those that would be a flicker if they ended now.
    open: VecDeque<Absence>,
}

struct Absence {
    entity: EntityId,
    place: Position,
    since: Instant,
}

/// A focus is a square.
fn reach(a: Position, b: Position) -> f64 {
    (a.x - b.x).abs().max((a.y - b.y).abs())
}

fn is_well_inside(centre: Option<Position>, view_radius: f64, place: Position) -> bool {
    centre.is_some_and(|centre| reach(centre, place) < WELL_INSIDE * view_radius)
}

impl Absences {
    pub fn new(view_radius: f64) -> Self {
        Self {
            view_radius,
            centre: None,
            open: VecDeque::new(),
        }
    }

    /// Call it whenever the view has changed, with the centre of the focus if there is one.
    pub fn look_from(&mut self, centre: Option<Position>, now: Instant) {
        self.centre = centre;
        self.open.retain(|absence| {
            now - absence.since <= WINDOW && is_well_inside(centre, self.view_radius, absence.place)
        });
    }

    pub fn left(&mut self, entity: EntityId, place: Position, since: Instant) {
        self.open.push_back(Absence {
            entity,
            place,
            since,
        });
    }

    /// Returns whether this ends a flicker.
    pub fn entered(&mut self, entity: EntityId, at: Position) -> bool {
        let index = self.open.iter().position(|open| open.entity == entity);
        let absence = index.and_then(|index| self.open.remove(index));
        let near = (1.0 - WELL_INSIDE) * self.view_radius;
        let flicker = absence.filter(|absence| {
            reach(absence.place, at) < near && is_well_inside(self.centre, self.view_radius, at)
        });
        if let Some(Absence { place, .. }) = flicker {
            let viewer = self.centre;
            tracing::info!(%entity, ?place, back = ?at, ?viewer, "a possible flicker");
            return true;
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An entity leaves at `from` and is back at `to`, while the viewer goes through `viewer`.
    fn flickers(from: f64, viewer: &[f64], millis: u64, to: f64) -> bool {
        let (mut absences, start) = (Absences::new(100.0), Instant::now());
        let at = |x| Position::new(x, 0.0, 0.0);
        absences.left(EntityId(1), at(from), start);
        for &x in viewer {
            absences.look_from(Some(at(x)), start + Duration::from_millis(millis));
        }
        assert!(!absences.entered(EntityId(2), at(to)));
        absences.entered(EntityId(1), at(to))
    }

    #[test]
    fn an_entity_that_blinks_in_plain_sight_is_a_flicker() {
        assert!(flickers(50.0, &[0.0], 50, 50.0));
        assert!(flickers(-70.0, &[0.0, -10.0], 1900, -55.0));
    }

    /// After its node dies, a second of a player's inputs is applied in one step.
    #[test]
    fn one_that_leaps_out_of_sight_and_walks_back_over_the_edge_is_none() {
        assert!(!flickers(74.5, &[0.0], 550, 99.0));
    }

    #[test]
    fn the_edge_a_fast_mover_a_fast_viewer_and_a_long_absence_are_none() {
        assert!(!flickers(98.0, &[0.0], 50, 98.0));
        assert!(!flickers(60.0, &[0.0], 500, -60.0));
        assert!(!flickers(50.0, &[0.0, -200.0, 0.0], 500, 50.0));
        assert!(!flickers(50.0, &[0.0], 2100, 50.0));
    }
}
