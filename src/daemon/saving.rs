//! The daemon's side towards its store: saves go out, and word of them comes back.

use std::sync::Arc;
use std::time::Instant;

use super::{Daemon, LastSave, Save, Written};
use crate::gateway::Now;
use crate::world::Pages;
use crate::world::archive::{Done, Exported, Job, Packs};

impl Daemon {
    /// A save to write, if one is due. Call it after each advance, and answer it with
    /// [`Self::written`].
    pub fn poll_save(&mut self, now: Instant, unix_millis: u64) -> Option<Save> {
        let (settings, is_awaited) = (&self.settings.saving, self.is_save_awaited());
        let has_checkpoint = self.saver.due(now, &self.world, settings, is_awaited)?;
        let reports = self.nodes.commit_reports(&self.world);
        let (time, kind) = ((now, unix_millis), (settings, has_checkpoint));
        let save = self.saver.cut(time, &mut self.world, kind, reports);
        let record = save.as_ref().and_then(|save| save.record.as_ref());
        let bytes = record.map_or(0, |(_, record)| record.effects.len());
        self.telemetry.counters.journal_bytes += bytes as u64;
        self.settle_saves();
        save
    }

    fn is_save_awaited(&self) -> bool {
        let awaited = self.marked.max(self.frontend.awaited_save(&self.world));
        awaited > self.world.persistence.saves().cut
    }

    pub(super) fn save_deadline(&self) -> Option<Instant> {
        (self.saver).deadline(&self.settings.saving, self.is_save_awaited())
    }

    /// What waited for the save is sent with the next advance.
    pub fn written(&mut self, now: Instant, written: Written) {
        if !self.saver.is_live(written) {
            return;
        }
        let counters = &mut self.telemetry.counters;
        match written {
            Written::Record(_) => counters.journal_syncs += 1,
            Written::Checkpoint(_) => counters.checkpoints += 1,
            Written::Failed(_) => counters.checkpoint_failures += 1,
            Written::Trimmed(save) => self.world.sleep.archive.forget_saves_before(save),
        }
        let next = self.world.persistence.saves().next();
        self.saver.hear(now, written, next);
        self.settle_saves();
    }

    /// Until this is called, the archive's packs are kept in memory.
    pub fn set_packs(&mut self, packs: Arc<dyn Packs>) {
        self.world.sleep.archive.packs = packs;
    }

    /// Work for the archive. Call it after each advance until there is none, and answer each job
    /// with [`Self::finish_job`].
    pub fn poll_job(&mut self) -> Option<Job> {
        // A pack is named after its term, which a crash could otherwise bring back.
        self.saver.has_begun().then(|| self.world.poll_job())?
    }

    pub fn finish_job(&mut self, done: Done) {
        self.world.finish_job(done);
        self.frontend.retry_logins();
    }

    fn settle_saves(&mut self) {
        while let Some(save) = self.saver.pop_durable() {
            self.world.persistence.saved(save.point);
            self.nodes.report_saved(&mut self.mesh, save.reports);
        }
    }

    /// Sends clients and gateways what has become durable, without advancing the world.
    pub fn release_output(&mut self, now: Now) {
        self.frontend.release(now, &self.world, &mut self.mesh);
    }

    /// Names the world as it is now, and has it saved soon.
    pub fn mark(&mut self) -> u64 {
        self.marked = self.world.persistence.saves().next();
        self.marked
    }

    /// The last [`Self::mark`] that is durable.
    pub fn saved_mark(&self) -> u64 {
        self.world.persistence.saves().saved
    }

    /// Has one more save cut. Do not advance it afterwards.
    pub fn end_saving(&mut self, how: LastSave) {
        self.frontend.announce_now(&mut self.world);
        self.saver.end(how);
    }

    /// Whether a handover would now be quick, and would lose no notice.
    pub fn is_calm(&self) -> bool {
        self.world.published() == self.world.tick()
            && !self.saver.is_writing_checkpoint()
            && !self.frontend.awaits_witnesses()
    }

    /// Takes back an end with [`LastSave::Record`].
    pub fn resume_saving(&mut self) {
        self.saver.go_on();
    }

    pub fn has_saved_last(&self) -> bool {
        self.saver.has_ended()
    }

    /// The whole world as it is now. Of the store, it needs only the archive's packs.
    pub fn backup(&mut self) -> (Pages, Exported) {
        let mut pages = self.world.pages();
        let archive = self.world.sleep.archive.export(&mut pages);
        (pages, archive)
    }

    /// How many writes have failed since the last checkpoint was saved.
    pub fn failed_saves(&self) -> u32 {
        self.saver.failures()
    }

    /// Whether the store keeps up.
    pub fn is_saving(&self) -> bool {
        self.saver.is_working() && !self.is_paused()
    }

    /// Whether the clock stands still because the store is too far behind.
    pub fn is_paused(&self) -> bool {
        (self.saver).is_too_far_behind(&self.world, &self.settings.saving)
    }
}
