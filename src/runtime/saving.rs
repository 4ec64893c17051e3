//! Carries saves and the archive's jobs from the daemon to the store's threads, and their outcomes back.

use std::io;
use std::time::Instant;

use super::archiving::Archiving;
use super::unix_millis;
use crate::daemon::{Daemon, Written};
use crate::store::{Fault, Outcome, Retention, Store, StoreError, Writer};
use crate::world::archive::Done;

pub enum News {
    Save(Outcome),
    Archive(Done),
}

pub struct Saving {
    writer: Writer,
    archiving: Archiving,
    /// How messages name the store.
    name: String,
    /// Why the last write failed, until a checkpoint is saved again.
    trouble: Option<StoreError>,
    /// Whether the store has said that another daemon has it.
    pub is_fenced: bool,
}

impl Saving {
    /// `daemon` has just been opened from `store`.
    pub fn start(
        store: Box<dyn Store>,
        retention: Retention,
        daemon: &mut Daemon,
    ) -> io::Result<Self> {
        daemon.set_packs(store.packs());
        Ok(Self {
            archiving: Archiving::start()?,
            name: store.name(),
            writer: Writer::spawn(store, retention, daemon.world().persistence.position)?,
            trouble: None,
            is_fenced: false,
        })
    }

    /// Waits for the next outcome, which must then be given to [`Self::hear`].
    pub async fn next_outcome(&mut self) -> News {
        tokio::select! {
            Some(outcome) = self.writer.outcomes.recv() => News::Save(outcome),
            done = self.archiving.next_outcome() => News::Archive(done),
        }
    }

    pub fn hear(&mut self, daemon: &mut Daemon, news: News) {
        match news {
            News::Save(outcome) => self.hear_of_save(daemon, outcome),
            News::Archive(done) => daemon.finish_job(done),
        }
    }

    /// Tells the daemon and the log.
    fn hear_of_save(&mut self, daemon: &mut Daemon, outcome: Outcome) {
        let failures = daemon.failed_saves();
        let failed = |(save, _): &(u64, _)| Written::Failed(*save);
        daemon.written(
            Instant::now(),
            outcome.as_ref().map_or_else(failed, |it| *it),
        );
        match outcome {
            Ok(_) if failures > 0 && daemon.failed_saves() == 0 => {
                self.trouble = None;
                tracing::info!("the world is saved again");
            }
            Ok(_) => {}
            Err((_, error)) => {
                self.is_fenced |= matches!(error.fault, Fault::Fenced);
                // A term's first save is tried again by whoever opens the world, or ends it.
                if failures == 0 && daemon.saved_mark() > 0 {
                    tracing::error!(%error, "a save failed, so the whole world is written again");
                }
                self.trouble = Some(error).filter(|_| daemon.failed_saves() > 0);
            }
        }
    }

    /// Hears the outcomes that have come. Returns whether there were any.
    pub fn listen(&mut self, daemon: &mut Daemon) -> bool {
        let has_any = !self.writer.outcomes.is_empty();
        while let Ok(outcome) = self.writer.outcomes.try_recv() {
            self.hear_of_save(daemon, outcome);
        }
        self.archiving.listen(daemon);
        has_any
    }

    /// Has a save written, if one is due. Call it after each advance of the daemon.
    pub fn write(&mut self, daemon: &mut Daemon, now: Instant) {
        if let Some(save) = daemon.poll_save(now, unix_millis()) {
            self.writer.write(save);
        }
        self.archiving.dispatch(daemon);
    }

    /// The error, once writes have failed that often in a row. One failure proves little: the
    /// whole checkpoint that follows it mends a replaced file or a closed connection.
    pub fn give_up(&mut self, daemon: &Daemon, failures: u32) -> Result<(), StoreError> {
        let is_final = self.is_fenced || daemon.failed_saves() >= failures.max(2);
        self.trouble.take_if(|_| is_final).map_or(Ok(()), Err)
    }

    /// Blocks until the term's first checkpoint is saved.
    pub fn begin_term(&mut self, daemon: &mut Daemon) -> Result<(), StoreError> {
        while !daemon.is_saving() {
            self.write(daemon, Instant::now());
            let died = || Fault::Write(io::Error::other("its thread has died")).of(&self.name);
            let outcome = self.writer.outcomes.blocking_recv().ok_or_else(died)?;
            self.hear_of_save(daemon, outcome);
            self.give_up(daemon, 2)?;
        }
        Ok(())
    }

    /// What keeps the world from being saved.
    pub fn describe_trouble(&self) -> String {
        let slow = || format!("{} is slow or does not answer", self.name);
        self.trouble
            .as_ref()
            .map_or_else(slow, StoreError::to_string)
    }
}
