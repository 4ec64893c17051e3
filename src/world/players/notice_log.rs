//! The answers and events that some client has not acknowledged yet.
//!
//! A notice is kept once, under a serial number, however many sessions it is for. A checkpoint
//! writes the new ones as a segment. It rewrites a segment only when half of that has been read,
//! so the store holds at most twice what is unread.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::model::{EntityId, SessionId};
use crate::wire::client::Notice;
use crate::wire::{self, Cursor, Malformed};

/// A segment ends with the notice that takes it past this size.
const SEGMENT_BYTES: usize = 256 << 10;
/// What it takes to list a session among a notice's readers, or a notice in a session's outbox.
const REFERENCE_BYTES: usize = 8;

/// Who a notice is for. Outboxes are not stored: they are rebuilt from this.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Readers {
    One(SessionId),
    /// The game addressed it to this avatar's player, and gets it back if it stays unread.
    Addressee(SessionId, EntityId),
    Some(Vec<SessionId>),
    /// Every player's session that was open at the time.
    Players,
}

impl Readers {
    /// `None` for [`Self::Players`].
    pub fn listed(&self) -> Option<&[SessionId]> {
        match self {
            Self::One(id) | Self::Addressee(id, _) => Some(std::slice::from_ref(id)),
            Self::Some(ids) => Some(ids),
            Self::Players => None,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub notice: Notice,
    pub readers: Readers,
    /// How many outboxes hold it.
    #[serde(skip)]
    references: usize,
}

impl Entry {
    pub fn new(notice: Notice, readers: Readers) -> Self {
        Self {
            notice,
            readers,
            references: 0,
        }
    }

    fn size(&self) -> usize {
        self.notice.size() + REFERENCE_BYTES * self.readers.listed().map_or(0, <[_]>::len)
    }
}

#[derive(Debug, Default)]
struct Segment {
    written: usize,
    unread: usize,
}

#[derive(Debug, Default)]
pub struct NoticeLog {
    entries: BTreeMap<u64, Entry>,
    last_serial: u64,
    bytes: usize,
    /// By the first serial that each may hold. Together they cover those up to `last_written`.
    segments: BTreeMap<u64, Segment>,
    last_written: u64,
    to_rewrite: BTreeSet<u64>,
    /// The journal has those up to this serial.
    last_logged: u64,
}

impl NoticeLog {
    /// An empty log whose serials are above `last_serial`.
    pub fn after(last_serial: u64) -> Self {
        Self {
            last_serial,
            ..Self::default()
        }
    }

    pub fn last_serial(&self) -> u64 {
        self.last_serial
    }

    /// About what the notices and the outboxes take in memory.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// `serial` must be in an outbox.
    pub fn get(&self, serial: u64) -> &Entry {
        &self.entries[&serial]
    }

    /// Keeps a notice until it has been [released](Self::release) `references` times.
    pub fn insert(&mut self, serial: u64, mut entry: Entry, references: usize) {
        self.last_serial = self.last_serial.max(serial);
        if references > 0 {
            entry.references = references;
            self.bytes += entry.size() + REFERENCE_BYTES * references;
            self.entries.insert(serial, entry);
        }
    }

    /// A notice has left one outbox. Returns its [`Notice::size`].
    pub fn release(&mut self, serial: u64) -> usize {
        let entry = self.entries.get_mut(&serial).expect("it was in an outbox");
        let (notice_size, size) = (entry.notice.size(), entry.size());
        entry.references -= 1;
        self.bytes -= REFERENCE_BYTES;
        if entry.references == 0 {
            self.entries.remove(&serial);
            self.bytes -= size;
            if serial <= self.last_written
                && let Some((first, segment)) = self.segments.range_mut(..=serial).next_back()
            {
                segment.unread -= size;
                if segment.unread <= segment.written / 2 {
                    self.to_rewrite.insert(*first);
                }
            }
        }
        notice_size
    }

    /// Appends the segments that changed, or all of them, each under `first_key` plus a serial.
    pub fn save(&mut self, first_key: u64, whole: bool, out: &mut Vec<(u64, Bytes)>) {
        if whole {
            (self.segments, self.to_rewrite, self.last_written) = Default::default();
        }
        for first in std::mem::take(&mut self.to_rewrite) {
            let next = self.segments.range(first + 1..).next();
            let end = next.map_or(self.last_written + 1, |(next, _)| *next);
            let (page, _) = self.write_segment(first..end, usize::MAX);
            out.push((first_key + first, page));
        }
        while let Some((&first, _)) = self.entries.range(self.last_written + 1..).next() {
            let (page, last) = self.write_segment(first..u64::MAX, SEGMENT_BYTES);
            out.push((first_key + first, page));
            self.last_written = last;
        }
    }

    /// The notices that are new since the last call, as a segment with its first serial.
    pub fn take_new(&mut self) -> Option<(u64, Vec<u8>)> {
        let first = std::mem::replace(&mut self.last_logged, self.last_serial) + 1;
        let mut page = Vec::new();
        for new in self.entries.range(first..) {
            wire::put_message(&mut page, &new);
        }
        (!page.is_empty()).then_some((first, page))
    }

    /// Returns the page, which is empty if nothing is left of the segment, and its last serial.
    fn write_segment(&mut self, serials: std::ops::Range<u64>, room: usize) -> (Bytes, u64) {
        let (first, mut page) = (serials.start, Vec::new());
        let (mut written, mut last) = (0, first);
        for (serial, entry) in self.entries.range(serials) {
            wire::put_message(&mut page, &(serial, entry));
            (written, last) = (written + entry.size(), *serial);
            if written >= room {
                break;
            }
        }
        match written {
            0 => self.segments.remove(&first),
            unread => self.segments.insert(first, Segment { written, unread }),
        };
        (page.into(), last)
    }
}

/// The notices of a stored segment, each with its serial.
pub fn read_segment(page: &[u8]) -> Result<Vec<(u64, Entry)>, Malformed> {
    let mut cursor = Cursor(page);
    std::iter::from_fn(|| (!cursor.is_empty()).then(|| cursor.message())).collect()
}
