//! A root with all that it carries, as the archive holds it.

use bytes::Bytes;

use super::keys::{self, IndexEntry};
use crate::model::limits::MAX_ATTACHED;
use crate::model::{ClassId, EntityId, Mail, Target, Tick};
use crate::wire::Cursor;
use crate::world::archive::{ArchiveError, KeyRange, Layers, Source, successor};
use crate::world::persistence::{Stored, StoredRow};

/// Each member comes after its parent.
#[derive(Debug)]
pub struct Group(pub Vec<Stored>);

pub fn damaged(what: impl std::fmt::Display) -> ArchiveError {
    ArchiveError::Damaged(what.to_string())
}

impl Group {
    pub fn decode(bytes: &[u8]) -> Result<Self, ArchiveError> {
        let (mut cursor, mut members) = (Cursor(bytes), Vec::with_capacity(1));
        while members.is_empty() || !cursor.is_empty() {
            match StoredRow::read(&mut cursor) {
                Ok(StoredRow::Entity(member)) if members.len() < MAX_ATTACHED => {
                    members.push(member)
                }
                _ => return Err(damaged("an entity cannot be read")),
            }
        }
        Ok(Self(members))
    }

    /// From an entry of the archive.
    pub fn open((key, value): (Bytes, Bytes)) -> Result<Self, ArchiveError> {
        let group = Self::decode(&value)?;
        match group.key() == key {
            true => Ok(group),
            false => Err(damaged(format!(
                "entity {} is in another's place",
                group.root().id
            ))),
        }
    }

    /// The one that an entry of an index leads to.
    pub fn get(
        layers: &Layers,
        entry: Bytes,
        source: &mut dyn Source,
    ) -> Result<Self, ArchiveError> {
        Self::open(Self::read(layers, entry, source)?)
    }

    /// The same, as its key and its bytes.
    pub fn read(
        layers: &Layers,
        entry: Bytes,
        source: &mut dyn Source,
    ) -> Result<(Bytes, Bytes), ArchiveError> {
        let missing = || damaged("an index names an entity that is not there");
        let key = IndexEntry::decode(&entry).ok_or_else(missing)?.group;
        let value = layers.get(&key, source)?.ok_or_else(missing)?;
        Ok((key, value))
    }

    pub fn find(
        layers: &Layers,
        target: &Target,
        source: &mut dyn Source,
    ) -> Result<Option<Self>, ArchiveError> {
        let key = layers.get(&keys::target(target), source)?;
        key.map(|key| Self::get(layers, key, source)).transpose()
    }

    /// Those of the first `limit` players whose names begin with `prefix` and come after `after`.
    pub fn of_players(
        layers: &Layers,
        (prefix, after, limit): (&str, &str, usize),
        source: &mut dyn Source,
    ) -> Result<Vec<Self>, ArchiveError> {
        let KeyRange { from, to } = keys::players(prefix);
        let from = from.max(successor(&keys::target(&Target::player(after))));
        let (mut range, mut found) = (KeyRange { from, to }, Vec::new());
        while found.len() < limit && !range.is_empty() {
            found.extend(layers.scan(&mut range, source)?);
        }
        // All are asked for before the first error ends it, so that their blocks come together.
        let groups = found.into_iter().take(limit);
        let groups = Vec::from_iter(groups.map(|(_, key)| Self::get(layers, key, source)));
        groups.into_iter().collect()
    }

    pub fn root(&self) -> &Stored {
        &self.0[0]
    }

    pub fn is_avatar(&self) -> bool {
        self.root().ties.player.is_some()
    }

    pub fn key(&self) -> Vec<u8> {
        keys::group(self.root().id, self.root().spot, self.is_avatar())
    }

    /// Every way to name a member.
    pub fn targets(&self) -> impl Iterator<Item = (Target, EntityId)> {
        self.0.iter().flat_map(|member| {
            let (key, player) = (member.ties.key.clone(), member.ties.player.clone());
            let names = [
                Some(member.id.into()),
                key.map(Target::Key),
                player.map(Target::Player),
            ];
            names.into_iter().flatten().map(|name| (name, member.id))
        })
    }

    /// When it must be in memory again: for a timer, or for a message to bounce.
    pub fn alarm(&self) -> Option<Tick> {
        let timers = self.0.iter().filter(|_| !self.is_avatar());
        let timers = timers.filter_map(|member| Some(member.timers.first()?.at));
        let mail = self.0.iter().flat_map(|member| &member.mail);
        timers.chain(mail.filter_map(Mail::deadline)).min()
    }

    pub fn member(&self, id: EntityId) -> Option<&Stored> {
        self.0.iter().find(|member| member.id == id)
    }

    /// The keys of all the entries that lead to it, each with the class of the member it names.
    pub fn index_keys(&self) -> impl Iterator<Item = (Vec<u8>, ClassId)> {
        let root = self.root();
        let alarm = (self.alarm()).map(|at| (keys::alarm(at, root.id), root.class));
        let named = |(target, id)| Some((keys::target(&target), self.member(id)?.class));
        self.targets().filter_map(named).chain(alarm)
    }
}
