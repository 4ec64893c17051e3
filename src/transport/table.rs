//! An endpoint's links, and which of them need attention.
//!
//! No operation visits every link, and no map is ever iterated. Whoever changes a link calls
//! `settle`, which keeps the indexes, the counts and the timers true.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::net::IpAddr;
use std::time::Instant;

use quinn_proto::{Connection, ConnectionHandle};
use rustc_hash::FxHashMap;

use super::event::LinkId;
use super::link::Link;
use super::sealed::LinkTag;
use super::settings::Settings;

#[derive(Default)]
pub(super) struct Table {
    entries: FxHashMap<LinkId, Box<Entry>>,
    by_handle: FxHashMap<ConnectionHandle, LinkId>,
    by_tag: FxHashMap<LinkTag, LinkId>,
    /// An item counts only while it matches its link's `armed`.
    timers: BinaryHeap<Reverse<(Instant, LinkId)>>,
    /// Links whose QUIC connection may have something to send.
    dirty: VecDeque<LinkId>,
    stalled: VecDeque<LinkId>,
    issued: u64,
    live: usize,
    untrusted: usize,
    untrusted_by_source: FxHashMap<IpAddr, usize>,
}

/// A link, and how the table has it on record.
struct Entry {
    link: Link,
    source: IpAddr,
    /// Never later than the link's deadline.
    armed: Option<Instant>,
    dirty: bool,
    stalled: bool,
    tagged: bool,
    live: bool,
    untrusted: bool,
}

impl Table {
    pub fn insert(
        &mut self,
        now: Instant,
        connection: (ConnectionHandle, Connection),
        settings: Settings,
    ) -> LinkId {
        self.issued += 1;
        let id = LinkId(self.issued);
        self.by_handle.insert(connection.0, id);
        let entry = Entry {
            source: source(connection.1.remote_address().ip()),
            link: Link::new(now, id, connection, settings),
            armed: None,
            dirty: false,
            stalled: false,
            tagged: false,
            live: false,
            untrusted: false,
        };
        self.entries.insert(id, Box::new(entry));
        id
    }

    /// Links that neither side has closed.
    pub fn live(&self) -> usize {
        self.live
    }

    /// Links that were never trusted, and still take memory.
    pub fn untrusted(&self) -> usize {
        self.untrusted
    }

    pub fn untrusted_from(&self, address: IpAddr) -> usize {
        self.untrusted_by_source
            .get(&source(address))
            .copied()
            .unwrap_or(0)
    }

    /// All that take memory, closed ones that linger included.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn get(&self, id: LinkId) -> Option<&Link> {
        Some(&self.entries.get(&id)?.link)
    }

    pub fn get_live(&self, id: LinkId) -> Option<&Link> {
        self.get(id).filter(|link| link.is_live())
    }

    pub fn get_mut(&mut self, id: LinkId) -> Option<&mut Link> {
        Some(&mut self.entries.get_mut(&id)?.link)
    }

    pub fn with_handle(&self, handle: ConnectionHandle) -> Option<LinkId> {
        self.by_handle.get(&handle).copied()
    }

    pub fn with_tag(&self, tag: LinkTag) -> Option<LinkId> {
        self.by_tag.get(&tag).copied()
    }

    /// Brings the records of a link up to date, and forgets it once QUIC has.
    pub fn settle(&mut self, id: LinkId, may_send: bool) {
        let Some(entry) = self.entries.get_mut(&id) else {
            return;
        };
        entry.link.copy_from_quic();
        let is_gone = entry.link.quic.is_drained();
        let is_live = !is_gone && entry.link.is_live();
        let is_untrusted = !is_gone && !entry.link.is_trusted();
        recount(&mut self.live, &mut entry.live, is_live);
        if entry.untrusted != is_untrusted {
            let count = self.untrusted_by_source.entry(entry.source).or_default();
            recount(count, &mut { entry.untrusted }, is_untrusted);
            if *count == 0 {
                self.untrusted_by_source.remove(&entry.source);
            }
        }
        recount(&mut self.untrusted, &mut entry.untrusted, is_untrusted);
        if is_gone {
            return self.remove(id);
        }
        if let Some(tag) = entry.link.tag()
            && raise(&mut entry.tagged)
        {
            self.by_tag.entry(tag).or_insert(id);
        }
        if may_send && raise(&mut entry.dirty) {
            self.dirty.push_back(id);
        }
        if entry.link.is_stalled() && raise(&mut entry.stalled) {
            self.stalled.push_back(id);
        }
        if let Some(due) = entry.link.deadline()
            && entry.armed.is_none_or(|armed| due < armed)
        {
            entry.armed = Some(due);
            self.timers.push(Reverse((due, id)));
        }
    }

    fn remove(&mut self, id: LinkId) {
        let Some(entry) = self.entries.remove(&id) else {
            return;
        };
        self.by_handle.remove(&entry.link.handle);
        // A gateway that has no daemon sends nothing, so nobody takes these.
        if self.dirty.len() > 2 * self.entries.len() {
            self.dirty.retain(|id| self.entries.contains_key(id));
        }
        if let Some(tag) = entry.link.tag()
            && self.with_tag(tag) == Some(id)
        {
            self.by_tag.remove(&tag);
        }
    }

    pub fn pop_dirty(&mut self) -> Option<LinkId> {
        let id = self.dirty.pop_front()?;
        if let Some(entry) = self.entries.get_mut(&id) {
            entry.dirty = false;
        }
        Some(id)
    }

    pub fn pop_stalled(&mut self) -> Option<LinkId> {
        let id = self.stalled.pop_front()?;
        if let Some(entry) = self.entries.get_mut(&id) {
            entry.stalled = false;
        }
        Some(id)
    }

    /// The earliest deadline. Traffic moves deadlines later without touching the heap, so the
    /// top is corrected here.
    pub fn next_deadline(&mut self) -> Option<Instant> {
        loop {
            let Reverse((armed, id)) = *self.timers.peek()?;
            let entry = self.entries.get_mut(&id);
            let Some(entry) = entry.filter(|entry| entry.armed == Some(armed)) else {
                self.timers.pop();
                continue;
            };
            entry.armed = entry.link.deadline();
            if entry.armed == Some(armed) {
                return entry.armed;
            }
            self.timers.pop();
            self.timers
                .extend(entry.armed.map(|due| Reverse((due, id))));
        }
    }

    /// Takes a link whose deadline has come. It has no timer until it is settled.
    pub fn pop_due(&mut self, now: Instant) -> Option<LinkId> {
        // The top is never late, so as a rule no link needs to be looked at.
        self.timers.peek().filter(|top| top.0.0 <= now)?;
        self.next_deadline().filter(|due| *due <= now)?;
        let Reverse((_, id)) = self.timers.pop()?;
        self.entries.get_mut(&id)?.armed = None;
        Some(id)
    }
}

/// Sets a flag, and says whether it was clear.
fn raise(flag: &mut bool) -> bool {
    !std::mem::replace(flag, true)
}

fn recount(count: &mut usize, counted: &mut bool, counts: bool) {
    *count = *count + usize::from(counts) - usize::from(*counted);
    *counted = counts;
}

/// One IPv6 host has a whole /64 to choose from.
pub(super) fn source(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(address) => IpAddr::V6((address.to_bits() >> 64 << 64).into()),
    }
}

#[cfg(test)]
impl Table {
    /// The items in all of its collections.
    pub fn records(&self) -> usize {
        let indexes = self.by_handle.len() + self.by_tag.len() + self.untrusted_by_source.len();
        self.entries.len() + indexes + self.timers.len() + self.dirty.len() + self.stalled.len()
    }
}
