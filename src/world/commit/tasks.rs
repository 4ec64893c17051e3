//! The parts of a commit's check that grow with the node's entities, which threads share.
//!
//! Each task needs nothing from the others, and changes nothing. A refusal is that of the first task
//! that has one, however the tasks were shared out.

use super::CommitError;
use super::check::{Check, Outcome};
use super::row_updates::{self, Applier, Buckets};
use super::updates::Decoded;
use crate::model::{EntityId, Handle, Mail, NodeId, SessionId, Target};
use crate::pool::Pool;
use crate::wire::UpdateRun;
use crate::wire::mesh::Send;
use crate::world::mailboxes::PREFETCHED_MAILBOXES;
use crate::world::persistence::Recorder;
use crate::world::{Entities, Slot};

/// The least work for a thread, in bytes of updates.
const GRAIN: usize = 20_000;
/// Looking at a mailbox, or at the two ends of a message, takes as long as so many of those bytes.
const MAIL_WORK: usize = 24;

/// What the check leaves for applying the commit. The buffers serve one commit after another.
#[derive(Debug, Default)]
pub struct Checked {
    /// One for each thread. Those from `used` on are empty.
    parts: Vec<Decoded>,
    used: usize,
    buckets: Buckets,
    appliers: Vec<Applier>,
    /// For each of its sends.
    pub(super) ends: Vec<Ends>,
}

/// A message's ends, as far as they were there before the commit.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Ends {
    pub from: Option<EntityId>,
    /// Only if it is named by its ID.
    pub to: Option<Slot>,
}

/// What a commit's consumed mail allows it to do.
#[derive(Default)]
pub(super) struct Consumed {
    pub commands: Vec<(SessionId, u64)>,
    /// The avatars of joins, and the new entities of proposals.
    pub joins: Vec<EntityId>,
    pub proposed: Vec<EntityId>,
    /// How many pieces have a deadline.
    pub timed: usize,
}

enum Task<'a> {
    Consumed(&'a [(Handle, u32)]),
    Updates(UpdateRun<'a>),
    Sends(&'a [Send], &'a mut [Ends]),
}

impl Checked {
    pub(super) fn apply(&mut self, world: (&mut Entities, &mut Recorder, &Pool), node: NodeId) {
        let updates = (&self.parts[..self.used], self.buckets);
        row_updates::apply(world, node, updates, &mut self.appliers);
    }
}

impl Check<'_> {
    pub(super) fn run_tasks(&self, pool: &Pool, out: &mut Checked) -> Outcome<Vec<Consumed>> {
        let (commit, table, some) = (self.commit, self.entities.table(), PREFETCHED_MAILBOXES);
        let runs = UpdateRun::all(&commit.updates, &commit.seek_points)?;
        out.ends.resize(commit.sends.len(), Ends::default());
        let sends = commit.sends.chunks(some).zip(out.ends.chunks_mut(some));
        let mut tasks = Vec::from_iter(commit.consumed.chunks(some).map(Task::Consumed));
        tasks.extend(runs.into_iter().map(Task::Updates));
        tasks.extend(sends.map(|(sends, ends)| Task::Sends(sends, ends)));
        let jobs = pool.split(&mut tasks, GRAIN, |task| match task {
            Task::Consumed(counts) => MAIL_WORK * counts.len(),
            Task::Updates(run) => run.bytes(),
            Task::Sends(sends, _) => MAIL_WORK * sends.len(),
        });
        let buckets = Buckets::of(table);
        (out.used, out.buckets) = (jobs.len(), buckets);
        (out.parts).resize_with(out.used.max(out.parts.len()), Decoded::default);
        out.parts[out.used..].iter_mut().for_each(Decoded::clear);
        let outcomes = pool.map(jobs.into_iter().zip(&mut out.parts), |(tasks, part)| {
            let mut consumed = Consumed::default();
            part.clear();
            let outcome = tasks.iter_mut().try_for_each(|task| match task {
                Task::Consumed(counts) => self.consumed(counts, &mut consumed),
                Task::Updates(run) => self.updates(run, part),
                Task::Sends(sends, ends) => {
                    self.find_ends(sends, ends);
                    Ok(())
                }
            });
            part.fill_buckets(table, buckets);
            outcome.map(|()| consumed)
        });
        outcomes.into_iter().collect()
    }

    fn consumed(&self, counts: &[(Handle, u32)], out: &mut Consumed) -> Outcome {
        let table = self.entities.table();
        table.prefetch_mail(counts.iter().filter_map(|it| self.owner.slot(it.0)));
        for &(handle, count) in counts {
            let mailbox = table.record(self.slot(handle)?).mailbox.as_ref();
            let given = mailbox.and_then(|mailbox| mailbox.given(count as usize));
            for mail in given.ok_or(CommitError::Mail)? {
                out.commands.extend(mail.command());
                match mail {
                    Mail::Proposal(new) if new.is_new => out.proposed.push(new.entity),
                    Mail::Join { avatar, .. } => out.joins.push(*avatar),
                    _ => {}
                }
                out.timed += usize::from(mail.deadline().is_some());
            }
        }
        Ok(())
    }

    /// In loops so short that their misses overlap.
    fn find_ends(&self, sends: &[Send], ends: &mut [Ends]) {
        let table = self.entities.table();
        let senders = sends.iter().map(|send| self.owner.slot(send.from));
        table.prefetch_records(senders.clone().flatten());
        for (send, ends) in sends.iter().zip(&mut *ends) {
            ends.to = match send.to {
                Target::Entity(id) => table.find(id),
                _ => None,
            };
        }
        for (sender, ends) in senders.zip(ends) {
            ends.from = sender.map(|slot| self.entities.id(slot));
        }
    }
}
