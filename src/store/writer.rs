//! The two threads that write saves, so that no tick waits for a disk.
//!
//! One appends records: all that have come while it was busy, with one sync. It passes each
//! checkpoint on to the other once its record is durable. The daemon bounds what queues here, by
//! pausing the world.

use std::io::{self, ErrorKind};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::retention::Keeper;
use super::{Fault, Journal, Retention, Store, StoreError};
use crate::daemon::{Save, Written};
use crate::world::{Checkpoint, POSITION, Pages, Position};

/// One write takes no further records once it has this many bytes.
const BATCH_BYTES: usize = 32 << 20;

/// A failure comes with the number of its save.
pub type Outcome = Result<Written, (u64, StoreError)>;

enum Job {
    Save(u64, Checkpoint),
    MakeRoom,
}

/// Dropping it finishes what is being written, and closes the store.
pub struct Writer {
    saves: Option<Sender<Save>>,
    pub outcomes: UnboundedReceiver<Outcome>,
    threads: Vec<JoinHandle<()>>,
}

impl Writer {
    /// `opened` is where in its journal the store's world was opened.
    pub fn spawn(
        mut store: Box<dyn Store>,
        retention: Retention,
        opened: Option<Position>,
    ) -> io::Result<Self> {
        let ((saves, waiting), (jobs, checkpoints)) = (mpsc::channel(), mpsc::channel());
        let (done, outcomes) = unbounded_channel();
        let (mut journal, also_done) = (store.journal(), done.clone());
        let append = move || append_records(&mut *journal, &waiting, &jobs, &done);
        let keeper = Keeper::new(retention, opened);
        let save = move || save_checkpoints(&mut *store, keeper, &checkpoints, &also_done);
        let thread = |name: &str| std::thread::Builder::new().name(name.into());
        Ok(Self {
            saves: Some(saves),
            outcomes,
            threads: vec![
                thread("journal").spawn(append)?,
                thread("store").spawn(save)?,
            ],
        })
    }

    /// If a thread has died, no outcome comes, and the world pauses.
    pub fn write(&self, save: Save) {
        self.saves.as_ref().map(|saves| saves.send(save));
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.saves = None;
        for thread in self.threads.drain(..) {
            // A panic there has been printed already.
            let _ = thread.join();
        }
    }
}

/// Nobody may be listening any more, so what cannot be sent on is dropped.
fn append_records(
    journal: &mut dyn Journal,
    saves: &Receiver<Save>,
    jobs: &Sender<Job>,
    done: &UnboundedSender<Outcome>,
) {
    let (mut next, mut is_broken) = (None, false);
    while let Some(first) = next.take().or_else(|| saves.recv().ok()) {
        let (mut batch, mut bytes) = (vec![first], 0);
        while bytes < BATCH_BYTES
            && let Ok(save) = saves.try_recv()
        {
            match &save.record {
                Some((_, record)) if record.number > 0 => bytes += record.effects.len(),
                _ => {
                    next = Some(save);
                    break;
                }
            }
            batch.push(save);
        }
        let records = batch.iter_mut().filter_map(|save| save.record.take());
        let (chains, records): (Vec<_>, Vec<_>) = records.unzip();
        if let Some((chain, first)) = chains.first().zip(records.first()) {
            // What was cut before the daemon heard of a failure builds on the records that failed.
            if is_broken && first.number > 0 {
                continue;
            }
            let outcome = journal.append(*chain, &records);
            is_broken = outcome.is_err();
            if outcome.as_ref().is_err_and(is_out_of_room) {
                _ = jobs.send(Job::MakeRoom);
            }
            let last = batch[batch.len() - 1].number;
            _ = done.send(
                outcome
                    .map(|()| Written::Record(last))
                    .map_err(|error| (last, error)),
            );
        }
        for save in batch.into_iter().filter(|_| !is_broken) {
            save.checkpoint
                .map(|it| jobs.send(Job::Save(save.number, it)));
        }
    }
}

fn save_checkpoints(
    store: &mut dyn Store,
    mut keeper: Keeper,
    jobs: &Receiver<Job>,
    done: &UnboundedSender<Outcome>,
) {
    let mut has_warned = false;
    for job in jobs {
        let upkeep = match job {
            Job::MakeRoom => keeper.make_room(store),
            Job::Save(number, checkpoint) => match store.save(&checkpoint) {
                Ok(()) => {
                    _ = done.send(Ok(Written::Checkpoint(number)));
                    let kept = keeper.saved(store, position_of(checkpoint));
                    (keeper.oldest_save(number)).map(|it| done.send(Ok(Written::Trimmed(it))));
                    match kept {
                        Err(error) if is_out_of_room(&error) => {
                            keeper.make_room(store).and(Err(error))
                        }
                        kept => kept,
                    }
                }
                Err(error) => {
                    let made = is_out_of_room(&error).then(|| keeper.make_room(store));
                    _ = done.send(Err((number, error)));
                    made.unwrap_or(Ok(()))
                }
            },
        };
        if !std::mem::replace(&mut has_warned, upkeep.is_err())
            && let Err(error) = upkeep
        {
            tracing::warn!(%error, "the history could not be extended or trimmed");
        }
    }
}

/// Every checkpoint that has a position writes it anew.
fn position_of(checkpoint: Checkpoint) -> Option<Position> {
    let own = checkpoint
        .pages
        .into_iter()
        .filter(|page| page.0 == POSITION);
    Position::of(&Pages::from_iter(own)).ok()?
}

fn is_out_of_room(error: &StoreError) -> bool {
    let kinds = [ErrorKind::StorageFull, ErrorKind::QuotaExceeded];
    matches!(&error.fault, Fault::Write(cause) if kinds.contains(&cause.kind()))
}
