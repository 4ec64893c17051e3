//! The players in checkpoints and in the journal, and how their sessions begin a new term.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use bytes::Bytes;

use super::groups::Groups;
use super::kicks::{Kick, Kicks};
use super::notice_log::{NoticeLog, read_segment};
use super::notices::MAX_NOTICE_BYTES;
use super::open_sessions::OpenSessions;
use super::tokens::UsedTokens;
use super::{Players, Session, Sessions};
use crate::model::{EntityId, SessionId, Tick};
use crate::wire::client::Restart;
use crate::wire::{self, Cursor, Malformed};
use crate::world::mailboxes::Mailer;
use crate::world::paged_map::PagedMap;
use crate::world::persistence::{
    GROUPS, KICKS, LOST_SESSIONS, MAX_COUNT, NOTICES, Pages, RecordWriter, SESSIONS, TOKENS,
};

/// Sessions with neighbouring IDs share a page.
const IDS_PER_PAGE: u64 = 256;
/// How many terms back a session that a crash lost can begin again.
const MAX_LOST_TERMS: usize = 16;
/// Restarts that a session lists for a client that has not come back between them.
const MAX_RESTARTS: usize = 16;

impl Sessions {
    fn lost_page(&self) -> Vec<u8> {
        wire::encode(&(&self.lost, &self.revived))
    }

    /// All pages but those of the notices.
    pub fn pages(&self) -> impl Iterator<Item = (u64, Vec<u8>)> + use<> {
        let mut pages = BTreeMap::from([(LOST_SESSIONS, self.lost_page())]);
        for (id, session) in self.open.iter() {
            let page = pages.entry(SESSIONS + id.0 / IDS_PER_PAGE).or_default();
            wire::put_message(page, &(id, session));
        }
        pages.into_iter()
    }

    /// Puts these sessions in place of those in `pages`.
    pub fn replace_in(mut self, pages: &mut Pages) {
        let mut notices = Vec::new();
        self.log.save(NOTICES, true, &mut notices);
        pages.retain(|key, _| *key < SESSIONS);
        pages.extend(self.pages().map(|(key, page)| (key, Bytes::from(page))));
        pages.extend(notices);
    }

    pub fn load(pages: &Pages) -> Result<Self, Malformed> {
        Self::load_with(pages, BTreeMap::new())
    }

    /// `changes` are the journal's, with `None` for a session that has ended.
    pub fn load_with(
        pages: &Pages,
        changes: BTreeMap<SessionId, Option<Session>>,
    ) -> Result<Self, Malformed> {
        let (lost, revived) = wire::decode(pages.get(&LOST_SESSIONS).ok_or(Malformed)?)?;
        let mut open = OpenSessions::default();
        for (_, page) in pages.range(SESSIONS..NOTICES) {
            let mut cursor = Cursor(page);
            while !cursor.is_empty() {
                let (id, session): (SessionId, Session) = cursor.message()?;
                open.insert(id, session);
            }
        }
        for (id, session) in changes {
            match session {
                Some(session) => open.insert(id, session),
                None => drop(open.remove(&id)),
            }
        }
        let last_read = open.values().map(|session| session.read_serial).max();
        let mut sessions = Self {
            open,
            log: NoticeLog::after(last_read.unwrap_or(0)),
            lost,
            revived,
            has_revived: false,
        };
        let (mut last_serial, mut stored_bytes) = (0, 0);
        for (_, page) in pages.range(NOTICES..) {
            stored_bytes += page.len();
            for (serial, entry) in read_segment(page)? {
                // A few bytes of broadcasts and of sessions could ask for outboxes of any size.
                let is_possible = sessions.log.bytes() <= MAX_NOTICE_BYTES + 64 * stored_bytes;
                if std::mem::replace(&mut last_serial, serial) >= serial || !is_possible {
                    return Err(Malformed);
                }
                sessions.deliver(serial, entry);
            }
        }
        let is_sound = sessions.log.last_serial() < MAX_COUNT;
        is_sound.then_some(sessions).ok_or(Malformed)
    }
}

impl Players {
    /// The entries in the maps of groups, kicks and used tokens.
    pub(in crate::world) fn stored_counts(&self) -> [u64; 3] {
        let groups = &self.groups.by_player;
        [
            groups.len(),
            self.kicks.by_player.len(),
            self.tokens.0.len(),
        ]
        .map(|len| len as u64)
    }

    pub(in crate::world) fn restored(&self) -> Option<Kick> {
        self.kicks.restored.clone()
    }

    /// Appends the changed pages of notices, tokens, groups and kicks, or all of them. Returns the
    /// pages of the sessions, which are encoded anew each time.
    pub(in crate::world) fn save(
        &mut self,
        whole: bool,
        out: &mut Vec<(u64, Bytes)>,
    ) -> impl Iterator<Item = (u64, Vec<u8>)> + use<> {
        self.sessions.log.save(NOTICES, whole, out);
        self.tokens.0.save(TOKENS, whole, out);
        self.groups.by_player.save(GROUPS, whole, out);
        self.kicks.by_player.save(KICKS, whole, out);
        self.sessions.pages()
    }

    /// Writes all that changed since the last call into a record of the journal.
    pub(in crate::world) fn log(&mut self, record: &mut RecordWriter) {
        record.put_entries(TOKENS, &mut self.tokens.0);
        record.put_entries(GROUPS, &mut self.groups.by_player);
        record.put_entries(KICKS, &mut self.kicks.by_player);
        let sessions = &mut self.sessions;
        for (id, session) in sessions.open.take_changes() {
            record.put_session(id, session);
        }
        if let Some((first, segment)) = sessions.log.take_new() {
            record.put_page(NOTICES + first, &segment);
        }
        if std::mem::take(&mut sessions.has_revived) {
            record.put_page(LOST_SESSIONS, &sessions.lost_page());
        }
    }

    /// Players are then added as their avatars load. `uptime` is the newest date in the rest of
    /// the world, and is raised to the newest here.
    pub(in crate::world) fn load(
        pages: &Pages,
        [groups, kicks, tokens]: [u64; 3],
        (sessions, erased, restored): (Sessions, BTreeSet<EntityId>, Option<Kick>),
        uptime: &mut u64,
    ) -> Result<Self, Malformed> {
        let by_player = PagedMap::<Kick>::load(pages, KICKS, kicks)?;
        let tokens = UsedTokens(PagedMap::load(pages, TOKENS, tokens)?);
        let dates = by_player.iter().map(|it| it.1.uptime);
        *uptime = (dates.chain(tokens.0.iter().map(|it| it.1.uptime))).fold(*uptime, u64::max);
        let restored = restored.map(|restored| Kick {
            uptime: restored.uptime.min(*uptime),
            ..restored
        });
        Ok(Self {
            erased,
            sessions,
            groups: Groups::new(PagedMap::load(pages, GROUPS, groups)?),
            kicks: Kicks {
                by_player,
                restored,
            },
            tokens,
            ..Self::default()
        })
    }

    /// Whether no session has an ID from `ceiling` up, or a count that could overflow.
    pub(in crate::world) fn has_sound_counters(&self, ceiling: u64) -> bool {
        let mut sessions = self.sessions.open.iter();
        sessions.all(|(id, session)| id.0 < ceiling && session.notices_read < MAX_COUNT)
    }

    /// Makes loaded sessions those of a new term, in which nobody has a link yet, and closes those
    /// that fit no player. `lost` are the IDs that the last term may have given out unsaved.
    pub(in crate::world) fn restart(&mut self, mailer: &mut Mailer, term: u64, lost: Range<u64>) {
        let (sessions, mut orphans) = (&mut self.sessions, Vec::new());
        for (id, session) in sessions.open.untracked() {
            if let Some(name) = session.player.as_ref().filter(|_| session.avatar.is_none()) {
                self.by_name.entry(name.clone()).or_default();
            }
            let player = session.player.as_ref();
            let player = player.and_then(|name| self.by_name.get_mut(name));
            match player.filter(|player| player.avatar == session.avatar) {
                Some(player) => {
                    player.session = Some(*id);
                    session.restart(term, mailer.entities.tick());
                }
                None => {
                    session.player = None;
                    orphans.push(*id);
                }
            }
        }
        let Sessions {
            lost: terms,
            revived,
            ..
        } = sessions;
        terms.push_back(lost);
        terms.drain(..terms.len().saturating_sub(MAX_LOST_TERMS));
        revived.retain(|id| terms.iter().any(|lost| lost.contains(&id.0)));
        for orphan in orphans {
            self.close_session(mailer, orphan);
        }
    }

    #[cfg(test)]
    pub(in crate::world) fn edit_for_tests(
        &mut self,
    ) -> (
        &mut Sessions,
        &mut BTreeSet<EntityId>,
        &mut PagedMap<Kick>,
        &mut PagedMap<super::tokens::UsedToken>,
    ) {
        (
            &mut self.sessions,
            &mut self.erased,
            &mut self.kicks.by_player,
            &mut self.tokens.0,
        )
    }
}

impl Session {
    fn restart(&mut self, term: u64, now: Tick) {
        let notices = self.last_notice();
        self.away_since.get_or_insert(now);
        self.last_answer = notices;
        self.restarts.pop_if(|last| last.notices == notices);
        self.restarts.push(Restart { term, notices });
        // With the lower count, a client gets some notices twice rather than miss any.
        while self.restarts.len() > MAX_RESTARTS {
            self.restarts[0].term = self.restarts.remove(1).term;
        }
    }
}
