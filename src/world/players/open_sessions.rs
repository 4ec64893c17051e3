//! The sessions by ID, and which of them the journal lacks.

use std::collections::BTreeMap;
use std::ops::Deref;

use rustc_hash::FxHashSet;

use super::Session;
use crate::model::SessionId;

#[derive(Debug, Default)]
pub struct OpenSessions {
    by_id: BTreeMap<SessionId, Session>,
    /// Noted once the journal has asked for the first time.
    unlogged: Option<FxHashSet<SessionId>>,
}

impl Deref for OpenSessions {
    type Target = BTreeMap<SessionId, Session>;

    fn deref(&self) -> &Self::Target {
        &self.by_id
    }
}

impl OpenSessions {
    fn note(&mut self, id: SessionId) {
        self.unlogged.as_mut().map(|it| it.insert(id));
    }

    pub fn get_mut(&mut self, id: &SessionId) -> Option<&mut Session> {
        self.note(*id);
        self.by_id.get_mut(id)
    }

    pub fn insert(&mut self, id: SessionId, session: Session) {
        self.note(id);
        self.by_id.insert(id, session);
    }

    pub fn remove(&mut self, id: &SessionId) -> Option<Session> {
        self.note(*id);
        self.by_id.remove(id)
    }

    /// For changes that the journal need not have: to outboxes, or before it has begun.
    pub fn untracked(&mut self) -> &mut BTreeMap<SessionId, Session> {
        &mut self.by_id
    }

    /// Those that changed since the last call, with `None` for one that has ended.
    pub fn take_changes(&mut self) -> impl Iterator<Item = (SessionId, Option<&Session>)> {
        let mut ids = Vec::from_iter(self.unlogged.get_or_insert_default().drain());
        ids.sort_unstable();
        ids.into_iter().map(|id| (id, self.by_id.get(&id)))
    }
}
