//! The tick thread's answers to what HTTP asks of it.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::oneshot::Sender;

use super::ticker::Ticker;
use crate::admin::{JsonLines, Mark, Query};
use crate::daemon::{Daemon, Fetched};
use crate::world::archive::ArchiveError;
use crate::world::{Cut, EditError, sleep};

/// Once searches have taken this much of a tick, their next slice waits for the next tick.
const SEARCH_TIME_PER_TICK: Duration = Duration::from_millis(1);

impl Ticker {
    /// A reply that nobody waits for any more is let go.
    pub(super) fn answer(&mut self, query: Query) {
        let (daemon, later) = (&mut self.daemon, &mut self.fetching);
        match query {
            Query::Report(reply) => {
                let mut report = daemon.report();
                report.status.pause_reason = self.io.saved.borrow().pause_reason.clone();
                report.status.paused = report.status.pause_reason.is_some();
                drop(reply.send(report));
            }
            Query::Cells(space, reply) => drop(reply.send(daemon.cells(space))),
            Query::Spaces {
                find,
                after,
                limit,
                reply,
            } => drop(reply.send(daemon.spaces(&find, after, limit))),
            Query::Map { space, area, reply } => drop(reply.send(daemon.map(space, area))),
            Query::World(reply) => {
                let cut = shared_dump(daemon, &mut self.last_dump);
                drop(reply.send(Box::new(JsonLines::of_world(
                    cut,
                    daemon.node_names(),
                    daemon.term(),
                ))));
            }
            Query::Entity(id, reply) => {
                let waits = reply_or_wait(reply, || {
                    let dump = daemon.entity(&id.into())?;
                    Ok((!dump.entities.is_empty()).then(|| daemon.listing(dump)))
                });
                later.extend(waits.map(|reply| Query::Entity(id, reply)));
            }
            Query::Search(search, reply) => {
                let began = Instant::now();
                let waits =
                    reply_or_wait(reply, || match self.search_time < SEARCH_TIME_PER_TICK {
                        true => daemon.search(&search),
                        false => Err(ArchiveError::Pending),
                    });
                self.search_time += began.elapsed();
                later.extend(waits.map(|reply| Query::Search(search, reply)));
            }
            Query::Mailbox(id, limit, reply) => {
                let waits = reply_or_wait(reply, || daemon.mailbox(id, limit));
                later.extend(waits.map(|reply| Query::Mailbox(id, limit, reply)));
            }
            Query::Schema(reply) => drop(reply.send(daemon.world().entities.schema().clone())),
            Query::Events(search, reply) => drop(reply.send(daemon.events(&search))),
            // Its caller has been told that it failed, and may have asked for another since.
            Query::Edit(_, reply) if reply.is_closed() => {}
            Query::Edit(asked, reply) => {
                let waits =
                    reply_or_wait(reply, || match daemon.edit(asked.entity, &asked.edit)? {
                        Err(EditError::Owned(_)) if Instant::now() < asked.deadline => {
                            Err(ArchiveError::Pending)
                        }
                        outcome => Ok(outcome.map(|dump| daemon.listing(dump))),
                    });
                later.extend(waits.map(|reply| Query::Edit(asked, reply)));
            }
            Query::CancelDrain(name, reply) => drop(reply.send(daemon.cancel_drain(&name))),
            Query::Drain(name, reply) => drop(reply.send(daemon.drain(&name))),
            Query::Kick {
                player,
                reason,
                reply,
            } => drop(reply.send(daemon.kick(&player, &reason))),
            Query::Players {
                prefix,
                after,
                limit,
                mut found,
                reply,
            } => {
                let waits = reply_or_wait(reply, || {
                    // A few at a time, since the archive's cache must hold their avatars at once.
                    while let wanted @ 1.. = (limit - found.len()).min(8) {
                        let last = found.last().map_or(&after, |last| &last.name);
                        let page = daemon.players(&prefix, last, wanted)?;
                        let is_last = page.len() < wanted;
                        found.extend(page);
                        if is_last {
                            break;
                        }
                    }
                    Ok(std::mem::take(&mut found))
                });
                later.extend(waits.map(|reply| Query::Players {
                    prefix,
                    after,
                    limit,
                    found,
                    reply,
                }));
            }
            Query::Player(name, reply) => {
                let waits = reply_or_wait(reply, || daemon.player(&name));
                later.extend(waits.map(|reply| Query::Player(name, reply)));
            }
            Query::Erase(name, reply) => {
                let waits = reply_or_wait(reply, || daemon.erase(&name));
                later.extend(waits.map(|reply| Query::Erase(name, reply)));
            }
            Query::Quarantine(reply) => drop(reply.send(daemon.quarantine())),
            Query::QuarantineItem(id, reply) => drop(reply.send(daemon.quarantine_item(id))),
            Query::Release(id, reply) => drop(reply.send(daemon.release(id))),
            Query::Discard(id, reply) => drop(reply.send(daemon.discard(id))),
            Query::Post {
                key,
                to,
                body,
                reply,
            } => {
                let waits =
                    reply_or_wait(reply, || daemon.post_letter(&key, to.clone(), body.clone()));
                later.extend(waits.map(|reply| Query::Post {
                    key,
                    to,
                    body,
                    reply,
                }));
            }
            Query::Mark(reply) => {
                let (term, save) = (daemon.term(), daemon.mark());
                _ = reply.send(Mark { term, save });
            }
            Query::Backup(reply) => drop(reply.send(daemon.backup())),
            Query::Handover(reply) => self.ask_for_handover(reply),
        }
    }
}

/// Gives `reply` back if the answer must wait, and its caller still waits.
fn reply_or_wait<T>(
    reply: Sender<Fetched<T>>,
    ask: impl FnOnce() -> Fetched<T>,
) -> Option<Sender<Fetched<T>>> {
    match ask() {
        Err(ArchiveError::Pending) => Some(reply).filter(|reply| !reply.is_closed()),
        answer => {
            _ = reply.send(answer);
            None
        }
    }
}

/// Readers that come within one tick share a cut: several in a row would take longer than a tick.
fn shared_dump(daemon: &Daemon, last: &mut Option<(Instant, Weak<Cut>)>) -> Arc<Cut> {
    let world = daemon.world();
    let fresh = last
        .as_ref()
        .filter(|(taken, _)| taken.elapsed() < world.rules().tick_length());
    let cut = fresh.and_then(|(_, cut)| cut.upgrade());
    cut.filter(|cut| cut.in_memory.tick == world.tick())
        .unwrap_or_else(|| {
            let cut = Arc::new(sleep::cut(world));
            *last = Some((Instant::now(), Arc::downgrade(&cut)));
            cut
        })
}
