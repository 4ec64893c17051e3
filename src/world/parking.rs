//! Avatars whose players are away.
//!
//! One is absent from when its player goes until it is parked. A parked group has no owner, is in
//! no tile, and keeps its mail.

use super::{Slot, World};
use crate::model::{EntityId, HandoffReason};

impl World {
    /// The avatars whose grace has run out.
    pub fn due_for_parking(&self) -> impl Iterator<Item = EntityId> {
        let due = self
            .sessions
            .absent
            .iter()
            .filter(|(_, at)| **at <= self.tick);
        due.map(|(avatar, _)| *avatar)
    }

    pub fn is_absent(&self, avatar: EntityId) -> bool {
        self.sessions.absent.contains_key(&avatar)
    }

    /// Stores an avatar that has no owner, with what it carries. It leaves its parent, and other
    /// players' avatars that it carried get off.
    pub fn park(&mut self, avatar: EntityId) {
        let is_avatar = |slot: &Slot| self.table.record(*slot).player.is_some();
        for slot in self.group(avatar).filter(is_avatar).collect::<Vec<_>>() {
            self.detach(slot);
        }
        for slot in self.group(avatar).collect::<Vec<_>>() {
            assert_eq!(self.table.row(slot).owner(), None);
            self.reject_proposals(slot);
            self.unlist(slot);
            self.table.row_mut(slot).parked = true;
            self.parked += 1;
        }
        self.sessions.absent.remove(&avatar);
        self.note_parked(avatar);
    }

    /// Brings a parked group back at the current tick: it is owed nothing.
    pub(super) fn wake(&mut self, avatar: EntityId) {
        self.note_unparked(avatar);
        for slot in self.group(avatar).collect::<Vec<_>>() {
            if std::mem::take(&mut self.table.row_mut(slot).parked) {
                self.parked -= 1;
                let record = self.table.record_mut(slot);
                record.tick = self.tick;
                record.arrival = Some(HandoffReason::Wake);
                self.list(slot);
            }
        }
    }
}
