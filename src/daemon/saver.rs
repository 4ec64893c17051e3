//! When to cut a save, and which saves are on their way to the store.
//!
//! Each frame is saved as a record of the journal, and some records have a checkpoint behind them.
//! A term serves nobody until its first checkpoint is saved. After any failed write the saves that
//! are under way are given up, and a whole checkpoint begins a new chain. The clock stands still
//! rather than run far ahead of the store.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::Saving;
use super::nodes::CommitReport;
use crate::model::Tick;
use crate::world::{Checkpoint, JournalRecord, Position, SavePoint, World};

/// How far the world may run past a save that should have been durable by now.
const MAX_OVERRUN: Duration = Duration::from_secs(3);
/// The same in bytes of records that wait for the store.
const MAX_PENDING_BYTES: usize = 256 << 20;
/// The same in bytes of records after the last checkpoint, which a start would have to replay.
const MAX_REPLAY_BYTES: u64 = 4 << 30;
/// A checkpoint is cut early after so many bytes of records, or after `REPLAY_FACTOR` times its
/// own size if that is more. So a start is quick, and checkpoints stay a small part of the writing.
const CHECKPOINT_BYTES: u64 = 48 << 20;
const REPLAY_FACTOR: u64 = 4;
/// The wait before a write that has failed twice is tried again.
const RETRY: Duration = Duration::from_secs(1);
/// The least time between two saves that are cut between frames, for someone who waits.
const MIN_GAP: Duration = Duration::from_millis(5);
/// Without a journal those saves are checkpoints, and leave a gap of this many times the last
/// one's duration. So they keep the store busy for at most a tenth of the time.
const CHECKPOINT_SPACING: u32 = 10;
/// The low part of a chain's number is random, and the rest is the time in milliseconds.
const CHAINS_PER_MILLI: u64 = 1024;

/// What the store is to write: first the record, and once that is durable the checkpoint.
#[derive(Clone, Debug)]
pub struct Save {
    /// Rises with each. [`Written`] names it.
    pub number: u64,
    /// With its chain. There is none if the journal is off.
    pub record: Option<(u64, JournalRecord)>,
    pub checkpoint: Option<Checkpoint>,
}

/// What the store has done with a [`Save`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    /// That save's record is durable, with those before it.
    Record(u64),
    Checkpoint(u64),
    /// Its record or its checkpoint may or may not be in the store.
    Failed(u64),
    /// Neither the store nor its history has any save before that one.
    Trimmed(u64),
}

/// How a term's saving ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LastSave {
    /// With a checkpoint that needs no journal.
    Checkpoint,
    /// With a record, for a standby that has all before it.
    Record,
}

/// A save that is not yet durable.
#[derive(Debug)]
pub(super) struct Pending {
    /// What makes it durable, once those before it are. `None` if nothing more is needed.
    awaits: Option<Written>,
    bytes: usize,
    cut_at: Instant,
    frame: Tick,
    tick: Tick,
    pub point: SavePoint,
    /// What the nodes are to be told.
    pub reports: Vec<CommitReport>,
}

/// When a checkpoint was cut, and how long the chain was then.
#[derive(Clone, Copy, Debug)]
struct CheckpointCut {
    number: u64,
    at: Instant,
    chain_bytes: u64,
}

#[derive(Debug, Default)]
pub(super) struct Saver {
    /// That of the last record. After a failure it stays, but `is_chained` is false.
    position: Option<Position>,
    /// Whether the store has the chain's first checkpoint, and no write has failed since.
    is_chained: bool,
    /// Whether it ever had. Until then, a retry needs no new chain.
    was_chained: bool,
    entropy: u64,
    pending: VecDeque<Pending>,
    writing: Option<CheckpointCut>,
    last_checkpoint: Option<CheckpointCut>,
    checkpoint_bytes: u64,
    /// When the last save was cut, and its frame.
    last_cut: Option<(Instant, Tick)>,
    /// The frame and the tick of the last durable one.
    durable: Option<(Tick, Tick)>,
    /// Outcomes of saves below this number come too late to matter.
    first_live: u64,
    /// In a row.
    failures: u32,
    /// The way to end, and whether that save has been cut.
    ending: Option<(LastSave, bool)>,
    pub record_took: Duration,
    pub checkpoint_took: Duration,
}

impl Saver {
    pub fn new(entropy: u64) -> Self {
        Self {
            entropy,
            ..Self::default()
        }
    }

    pub fn has_begun(&self) -> bool {
        self.durable.is_some()
    }

    pub fn is_working(&self) -> bool {
        self.has_begun() && self.failures == 0
    }

    pub fn is_writing_checkpoint(&self) -> bool {
        self.writing.is_some()
    }

    pub fn failures(&self) -> u32 {
        self.failures
    }

    pub fn durable_tick(&self) -> Tick {
        self.durable.unwrap_or_default().0
    }

    pub fn checkpoint_age(&self, now: Instant) -> Option<Duration> {
        Some(now.saturating_duration_since(self.last_checkpoint?.at))
    }

    fn bytes_to_replay(&self) -> u64 {
        let chain_bytes = self.position.filter(|_| self.is_chained).map(|it| it.bytes);
        let both = chain_bytes.zip(self.last_checkpoint);
        both.map_or(0, |(bytes, last)| bytes - last.chain_bytes)
    }

    /// Whether the clock must stand still.
    pub fn is_too_far_behind(&self, world: &World, settings: &Saving) -> bool {
        let lead = match settings.journal {
            true => MAX_OVERRUN,
            false => MAX_OVERRUN.saturating_add(settings.checkpoint_interval),
        };
        let is_late =
            |(_, tick): (Tick, Tick)| world.tick().since(tick) > world.rules().ticks(lead);
        self.durable.is_some_and(is_late)
            || self.pending.iter().map(|it| it.bytes).sum::<usize>() > MAX_PENDING_BYTES
            || self.bytes_to_replay() > MAX_REPLAY_BYTES
    }

    /// From now on one more save is cut, and then none unless that fails.
    pub fn end(&mut self, how: LastSave) {
        self.ending.get_or_insert((how, false));
    }

    pub fn go_on(&mut self) {
        self.ending = None;
    }

    pub fn has_ended(&self) -> bool {
        let is_cut = self.ending.is_some_and(|(_, is_cut)| is_cut);
        is_cut && self.writing.is_none() && self.pending.is_empty()
    }

    /// When to cut a save that no frame brings. `is_awaited` is whether anyone waits for one.
    pub fn deadline(&self, settings: &Saving, is_awaited: bool) -> Option<Instant> {
        let (last, _) = self.last_cut.filter(|_| self.pending.is_empty())?;
        let gap = match (self.failures, settings.journal) {
            (1, _) => Duration::ZERO,
            (2.., _) => RETRY,
            _ if !is_awaited => return None,
            (0, true) => MIN_GAP,
            (0, false) => (self.checkpoint_took * CHECKPOINT_SPACING).clamp(MIN_GAP, RETRY),
        };
        Some(last + gap)
    }

    /// `Some` if a save is due, with whether it is to have a checkpoint.
    pub fn due(
        &self,
        now: Instant,
        world: &World,
        settings: &Saving,
        is_awaited: bool,
    ) -> Option<bool> {
        let Some((_, last_frame)) = self.last_cut else {
            return Some(true);
        };
        let is_timed = (self.deadline(settings, is_awaited)).is_some_and(|due| due <= now);
        let is_free = self.writing.is_none();
        match self.ending {
            _ if !self.is_chained => return is_timed.then_some(true),
            Some((_, true)) => return None,
            Some((LastSave::Record, _)) if settings.journal => return Some(false),
            Some(_) => return is_free.then_some(true),
            None => {}
        }
        let (age, interval) = (self.checkpoint_age(now)?, settings.checkpoint_interval);
        let enough = CHECKPOINT_BYTES.max(REPLAY_FACTOR * self.checkpoint_bytes);
        // Right after a frame, the most time is left before the next tick.
        // A daemon that runs late is never there, and must save all the same.
        let is_calm = world.published() == world.tick();
        let wants_checkpoint = (is_calm && age >= interval)
            || age >= interval.saturating_add(world.rules().tick_length())
            || self.bytes_to_replay() >= enough;
        if settings.journal {
            let has_checkpoint = is_free && wants_checkpoint;
            (has_checkpoint || is_timed || world.published() > last_frame).then_some(has_checkpoint)
        } else {
            let is_urgent = is_timed || self.is_too_far_behind(world, settings);
            (is_free && (wants_checkpoint || is_urgent)).then_some(true)
        }
    }

    /// Cuts a save. There is nothing to write if nothing has changed: it is then durable with the
    /// one before it, or at once.
    pub fn cut(
        &mut self,
        (now, unix_millis): (Instant, u64),
        world: &mut World,
        (settings, has_checkpoint): (&Saving, bool),
        reports: Vec<CommitReport>,
    ) -> Option<Save> {
        let (point, frame) = (world.persistence.begin_save(), world.published());
        let last = self.last_cut.replace((now, frame));
        // Each frame has a record, even if an earlier one holds all that it shows.
        let is_needed = has_checkpoint || last.is_none_or(|(_, last)| last < frame);
        self.ending = self.ending.map(|(how, _)| (how, true));
        let record = (settings.journal).then(|| self.cut_record(unix_millis, world, is_needed));
        let record = record.flatten();
        let number = point.number;
        let checkpoint = has_checkpoint.then(|| self.cut_checkpoint(now, world, number));
        let awaits = match (&record, has_checkpoint) {
            (Some(_), _) if self.is_chained => Some(Written::Record(number)),
            (_, true) => Some(Written::Checkpoint(number)),
            (_, false) => None,
        };
        self.pending.push_back(Pending {
            awaits,
            bytes: record.as_ref().map_or(0, |(_, it)| it.effects.len()),
            cut_at: now,
            frame,
            tick: world.tick(),
            point,
            reports,
        });
        awaits.and(Some(Save {
            number,
            record,
            checkpoint,
        }))
    }

    fn cut_record(
        &mut self,
        unix_millis: u64,
        world: &mut World,
        is_needed: bool,
    ) -> Option<(u64, JournalRecord)> {
        let mut effects = world.cut_record();
        let (chain, number, bytes) = match self.position {
            Some(_) if self.is_chained && effects.is_empty() && !is_needed => return None,
            Some(last) if self.is_chained => (last.chain, last.number + 1, last.bytes),
            last => {
                effects.clear();
                let unused = last.filter(|_| !self.was_chained).map(|it| it.chain);
                let before = last.or(world.persistence.position).unwrap_or_default();
                let millis = unix_millis.max(before.chain / CHAINS_PER_MILLI + 1);
                let new = millis.wrapping_mul(CHAINS_PER_MILLI) + self.entropy % CHAINS_PER_MILLI;
                self.was_chained = false;
                (unused.unwrap_or(new), 0, 0)
            }
        };
        self.position = Some(Position {
            chain,
            number,
            unix_millis,
            bytes: bytes + effects.len() as u64,
            is_last: matches!(self.ending, Some((LastSave::Checkpoint, _))),
        });
        Some((
            chain,
            JournalRecord {
                number,
                unix_millis,
                effects,
            },
        ))
    }

    fn cut_checkpoint(&mut self, at: Instant, world: &mut World, number: u64) -> Checkpoint {
        world.persistence.position = self.position;
        if !self.is_chained {
            world.persistence.make_next_checkpoint_whole();
        }
        let checkpoint = world.checkpoint();
        let chain_bytes = self.position.map_or(0, |it| it.bytes);
        self.writing = Some(CheckpointCut {
            number,
            at,
            chain_bytes,
        });
        self.checkpoint_bytes = checkpoint.pages.iter().map(|it| it.1.len() as u64).sum();
        checkpoint
    }

    /// Whether that is news of a save which has not been given up.
    pub fn is_live(&self, written: Written) -> bool {
        match written {
            Written::Record(number) | Written::Checkpoint(number) | Written::Failed(number) => {
                number >= self.first_live
            }
            Written::Trimmed(_) => true,
        }
    }

    /// `next` is the number of the next save.
    pub fn hear(&mut self, now: Instant, written: Written, next: u64) {
        match written {
            Written::Record(number) => {
                let is_done =
                    |it: &mut Written| matches!(*it, Written::Record(own) if own <= number);
                for save in &mut self.pending {
                    if save.awaits.take_if(is_done).is_some() {
                        self.record_took = now.saturating_duration_since(save.cut_at);
                    }
                }
            }
            Written::Checkpoint(number) => {
                let Some(cut) = self.writing.take_if(|cut| cut.number == number) else {
                    return;
                };
                self.checkpoint_took = now.saturating_duration_since(cut.at);
                (self.last_checkpoint, self.failures) = (Some(cut), 0);
                (self.is_chained, self.was_chained) = (true, true);
                for save in &mut self.pending {
                    save.awaits.take_if(|it| *it == written);
                }
            }
            Written::Trimmed(_) => {}
            Written::Failed(_) => {
                self.pending.clear();
                (self.writing, self.is_chained, self.first_live) = (None, false, next);
                self.failures = self.failures.saturating_add(1);
                self.ending = self.ending.map(|(how, _)| (how, false));
            }
        }
    }

    /// The oldest save that has become durable since the last call.
    pub fn pop_durable(&mut self) -> Option<Pending> {
        let save = self.pending.pop_front_if(|save| save.awaits.is_none())?;
        self.durable = Some((save.frame, save.tick));
        Some(save)
    }
}
