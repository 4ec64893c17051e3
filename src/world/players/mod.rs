//! Players: which entity each one is, their sessions, notices, groups and credentials.
//!
//! An entity is at most one player's avatar. A player who is bound to none is a spectator, and is
//! remembered only for as long as their session lasts.

mod commands;
mod groups;
mod kicks;
mod notice_log;
mod notices;
mod open_sessions;
mod sessions;
mod stored;
mod tokens;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;

use super::clocks::Clocks;
use super::mailboxes::Mailer;
use super::persistence::Counter;
use super::{Entities, Slot};
use crate::model::limits::MAX_ENTITIES;
use crate::model::{EntityId, Mail, SessionId, Target, Tick};
use crate::wire::{Refusal, RefusalKind};

pub(super) use kicks::Kick;
pub use kicks::KicksFull;
pub(super) use notice_log::{Entry, Readers};
pub use notices::Announcement;
pub(super) use sessions::Sessions;
pub use sessions::{Login, Session};
pub use tokens::Claim;
pub(super) use tokens::UsedToken;

#[derive(Debug, Default)]
pub struct Players {
    /// Not stored: it follows from the entities in memory and the sessions.
    by_name: BTreeMap<Arc<str>, Player>,
    /// Avatars whose players are away, and when to park each.
    absent: BTreeMap<EntityId, Tick>,
    /// Avatars of erased players, which are destroyed once they have no owner.
    erased: BTreeSet<EntityId>,
    sessions: Sessions,
    /// Sessions that the world ended, for the gateways to hear of.
    ended: Vec<(SessionId, Refusal)>,
    announcements: Vec<Announcement>,
    pub groups: groups::Groups,
    kicks: kicks::Kicks,
    pub tokens: tokens::UsedTokens,
}

#[derive(Clone, Debug, Default)]
struct Player {
    /// As in its [`Session`].
    avatar: Option<EntityId>,
    session: Option<SessionId>,
}

impl Players {
    /// The names after `after` that begin with `prefix`, in order.
    pub fn names<'a>(&'a self, prefix: &'a str, after: &str) -> impl Iterator<Item = &'a str> {
        let from = match after {
            _ if after < prefix => Bound::Included(prefix),
            _ => Bound::Excluded(after),
        };
        let players = self.by_name.range::<str, _>((from, Bound::Unbounded));
        let names = players.map(|(name, _)| &**name);
        names.take_while(move |name| name.starts_with(prefix))
    }

    pub fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    pub(super) fn is_spectator(&self, name: &str) -> bool {
        self.by_name.get(name).is_some_and(|it| it.avatar.is_none())
    }

    /// Whether the player has a session with a link.
    pub fn is_online(&self, name: &str) -> bool {
        let session = self.session_of(name).and_then(|id| self.session(id));
        session.is_some_and(|session| session.away_since.is_none())
    }

    #[inline]
    pub(super) fn find(&self, entities: &Entities, target: &Target) -> Option<Slot> {
        entities.table().find(match target {
            Target::Entity(entity) => *entity,
            Target::Key(key) => entities.with_key(key)?,
            Target::Player(name) => self.by_name.get(name)?.avatar?,
            _ => return None,
        })
    }

    pub(super) fn avatars(&self) -> impl Iterator<Item = EntityId> {
        self.by_name.values().filter_map(|player| player.avatar)
    }

    pub fn erased(&self) -> &BTreeSet<EntityId> {
        &self.erased
    }

    /// An avatar is absent from when its player goes until it is parked.
    pub fn is_absent(&self, avatar: EntityId) -> bool {
        self.absent.contains_key(&avatar)
    }

    /// The avatars whose grace has run out.
    pub fn due_for_parking(&self, now: Tick) -> impl Iterator<Item = EntityId> {
        let due = self.absent.iter().filter(move |(_, at)| **at <= now);
        due.map(|(avatar, _)| *avatar)
    }

    pub(super) fn note_parked(&mut self, avatar: EntityId) {
        self.absent.remove(&avatar);
    }

    /// The player has no session, and their avatar has left memory.
    pub(super) fn note_archived(&mut self, name: &str) {
        self.remove(name);
    }

    pub(super) fn note_destroyed(&mut self, entity: EntityId) {
        self.erased.remove(&entity);
    }

    pub(super) fn add(&mut self, name: Arc<str>, avatar: Option<EntityId>, park_at: Option<Tick>) {
        self.by_name.entry(name).or_default().avatar = avatar;
        self.absent.extend(avatar.zip(park_at));
    }

    /// Returns the player's avatar, if they had one.
    fn remove(&mut self, name: &str) -> Option<EntityId> {
        let avatar = self.by_name.remove(name)?.avatar?;
        self.absent.remove(&avatar);
        Some(avatar)
    }

    /// A player with no avatar is given the ID of one, and the game is asked to spawn it.
    fn find_or_join(
        &mut self,
        mailer: &mut Mailer,
        ids: &mut Counter,
        (name, data): (&str, &[u8]),
    ) -> Result<(Arc<str>, EntityId), Refusal> {
        if let Some((name, player)) = self.by_name.get_key_value(name)
            && let Some(avatar) = player.avatar
        {
            return Ok((name.clone(), avatar));
        }
        let world = mailer.entities.world_slot();
        let room = mailer.has_room(world, 1) && mailer.entities.count() < MAX_ENTITIES;
        let id = room.then(|| ids.take(1)).flatten();
        let avatar = EntityId(id.ok_or_else(|| full("new players"))?.start);
        let join = Mail::Join {
            player: name.to_owned(),
            avatar,
            data: Bytes::copy_from_slice(data),
        };
        mailer.enqueue(world, join);
        let name = Arc::<str>::from(name);
        self.add(name.clone(), Some(avatar), None);
        Ok((name, avatar))
    }

    /// The commit that consumed a join has spawned its avatar, or refused it.
    pub(super) fn settle_join(
        &mut self,
        mailer: &mut Mailer,
        name: &str,
        avatar: EntityId,
        refusal: Option<String>,
    ) {
        let is_erased = self.erased.contains(&avatar);
        let why = refusal.as_deref().unwrap_or("the game made no avatar");
        match mailer.entities.table().find(avatar) {
            Some(_) if is_erased => {}
            None if is_erased => self.note_destroyed(avatar),
            Some(slot) => mailer.entities.set_first_player(slot, Some(name.into())),
            None => self.forget(mailer, name, why),
        }
    }

    /// The player has no avatar any more, and their next login is a first join.
    pub(super) fn forget(&mut self, mailer: &mut Mailer, name: &str, why: &str) {
        self.end_session_of(mailer, name, RefusalKind::Game, why);
        self.remove(name);
    }

    /// Forgets a player who has no session, and their groups. Returns their avatar.
    pub(super) fn erase(&mut self, name: &str) -> Option<EntityId> {
        self.groups.forget(name);
        self.remove(name).inspect(|it| _ = self.erased.insert(*it))
    }

    /// Gives a player another avatar, which is parked when the one before would have been.
    pub(super) fn rebind(&mut self, name: Arc<str>, avatar: Option<EntityId>, now: Tick) {
        let before = self.by_name.get(&name).and_then(|player| player.avatar);
        let park_at = before.and_then(|before| self.absent.remove(&before));
        let session = self.session_of(&name);
        if let Some(session) = session.and_then(|id| self.sessions.open.get_mut(&id)) {
            session.avatar = avatar;
        }
        if avatar.is_none() && session.is_none() {
            self.by_name.remove(&name);
        } else {
            let park_at = (!self.is_online(&name)).then(|| park_at.unwrap_or(now));
            self.add(name, avatar, park_at);
        }
    }

    /// `before` is the tick of the last call.
    pub(super) fn expire(&mut self, mailer: &mut Mailer, before: Tick, clocks: Clocks) {
        if mailer.entities.is_due(1, before) {
            self.expire_sessions(mailer);
        }
        self.kicks.expire(clocks);
        self.tokens.expire(clocks);
    }
}

fn full(what: &str) -> Refusal {
    let detail = format!("the world has no room for more {what} now");
    Refusal::new(RefusalKind::Full, detail)
}
