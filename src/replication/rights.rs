//! What a client is to the entities that it sees: their player, or a member of their group.
//!
//! When that changes, each entity that it bears on is sent whole again, so the client gains and
//! loses private fields with no leave or enter.

use std::sync::Arc;

use super::Viewer;
use super::view::{Phase, View};
use crate::wire::snapshot::OwnSeats;
use crate::world::{Entities, Row, Slot};

/// As the seats were last brought into line with it.
#[derive(Debug, Default)]
pub(super) struct ViewerRights {
    /// The slot and generation of its avatar, and of what it drives.
    own: Option<[(Slot, u16); 2]>,
    groups: Vec<Arc<str>>,
    /// `None` for a spectator, and while the view has no room for them.
    pub seats: Option<OwnSeats>,
}

impl Viewer<'_> {
    pub(super) fn is_in(&self, group: &Option<Arc<str>>) -> bool {
        group.as_ref().is_some_and(|it| self.groups.contains(it))
    }

    #[inline]
    pub(super) fn may_see(&self, entities: &Entities, row: &Row, slot: Slot) -> bool {
        let visibility = || entities.table().record(slot).visibility.as_deref();
        !row.is_restricted() || visibility().is_some_and(|it| self.is_in(&it.restricted_to))
    }
}

impl View {
    /// Whether an entity that has a seat may still be seen. A far seat is not reviewed in every frame.
    pub(super) fn may_know(
        &self,
        entities: &Entities,
        entity @ (slot, generation): (Slot, u16),
    ) -> bool {
        let (table, Some(own)) = (entities.table(), self.rights.own) else {
            return true;
        };
        let row = table.row(slot);
        if row.generation != generation || own.contains(&entity) {
            return true;
        }
        let space = |row: &Row| row.spot().map(|spot| spot.space);
        let visibility = table.record(slot).visibility.as_deref();
        let group = visibility.and_then(|it| it.restricted_to.as_ref());
        space(row).is_none_or(|it| Some(it) == space(table.row(own[0].0)))
            && group.is_none_or(|it| self.rights.groups.contains(it))
    }

    pub(super) fn update_rights(&mut self, entities: &Entities, viewer: &Viewer<'_>) {
        let table = entities.table();
        let slots = viewer.avatar.map(|it| [it, viewer.vehicle.unwrap_or(it)]);
        let own = slots.map(|slots| slots.map(|slot| (slot, table.row(slot).generation)));
        let regrouped = self.rights.groups != viewer.groups;
        let is_seated = own.is_some() == self.rights.seats.is_some();
        if own == self.rights.own && is_seated && !regrouped {
            return;
        }
        self.near.expire();
        // As after a jump, every seat of a crowd is then looked at in this frame.
        self.levels.covered = Default::default();
        let seats = own.and_then(|[avatar, driven]| {
            let (avatar, driven) = (
                self.seat_of(entities, avatar)?,
                self.seat_of(entities, driven)?,
            );
            Some(OwnSeats { avatar, driven })
        });
        let groups = viewer.groups.to_vec();
        self.rights = ViewerRights { own, groups, seats };
        for seat in &mut self.seats {
            let is_own = own.is_some_and(|own| own.contains(&(seat.slot, seat.generation)));
            let visibility = table.record(seat.slot).visibility.as_deref();
            let is_shared = visibility.is_some_and(|it| it.shared_with.is_some());
            if std::mem::replace(&mut seat.own, is_own) != is_own || (regrouped && is_shared) {
                match seat.phase {
                    Phase::Entering | Phase::Present | Phase::Yielding => {
                        seat.turn(Phase::Entering, self.last_snapshot + 1);
                    }
                    Phase::Streaming => seat.outdated = true,
                    Phase::Empty | Phase::Leaving | Phase::Destroyed => {}
                }
            }
        }
    }

    fn seat_of(&mut self, entities: &Entities, (slot, generation): (Slot, u16)) -> Option<u16> {
        let mut seats = self.seats.iter();
        let known = seats.position(|seat| {
            seat.phase != Phase::Empty && (seat.slot, seat.generation) == (slot, generation)
        });
        let seat = || self.seat(slot, entities.table().row(slot), entities.published());
        known.map(|index| index as u16).or_else(seat)
    }
}
