//! The tick thread's answers to what HTTP asks of it.

use std::sync::{Arc, Weak};
use std::time::Instant;

use super::ticker::Ticker;
use crate::admin::{Dump, JsonLines, Mark, Query};
use crate::daemon::Daemon;
use crate::world::WorldDump;

impl Ticker {
    /// A reply that nobody waits for any more is let go.
    pub(super) fn answer(&mut self, query: Query) {
        let daemon = &mut self.daemon;
        let dump = |daemon: &Daemon, cut, term| {
            Box::new(JsonLines::new(cut, daemon.node_names(), term)) as Box<dyn Dump>
        };
        match query {
            Query::Report(reply) => drop(reply.send(daemon.report())),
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
                drop(reply.send(dump(daemon, cut, Some(daemon.term()))));
            }
            Query::Entity(id, reply) => drop(reply.send(Some(dump(
                daemon,
                daemon.world().dump(Some(id)).into(),
                None,
            )))),
            Query::Drain(name, reply) => drop(reply.send(daemon.drain(&name))),
            Query::Kick {
                player,
                reason,
                reply,
            } => drop(reply.send((daemon.kick(&player, &reason), mark(daemon)))),
            Query::Players {
                prefix,
                after,
                limit,
                reply,
            } => drop(reply.send(daemon.players(&prefix, &after, limit))),
            Query::Player(name, reply) => drop(reply.send(daemon.player(&name))),
            Query::Erase(name, reply) => drop(reply.send((daemon.erase(&name), mark(daemon)))),
            Query::Quarantine(reply) => drop(reply.send(daemon.quarantine())),
            Query::QuarantineItem(id, reply) => drop(reply.send(daemon.quarantine_item(id))),
            Query::Release(id, reply) => drop(reply.send((daemon.release(id), mark(daemon)))),
            Query::Discard(id, reply) => drop(reply.send((daemon.discard(id), mark(daemon)))),
            Query::Post {
                key,
                to,
                body,
                reply,
            } => drop(reply.send((daemon.post_letter(&key, to, body), mark(daemon)))),
            Query::Saved { mark, .. } if mark.term != daemon.term() => {}
            Query::Saved { mark, hurry, reply } => {
                if hurry && daemon.mark() == mark.checkpoints && daemon.is_saving() {
                    self.saving.save_now(daemon, Instant::now());
                }
                let _ = reply.send(daemon.is_saved(mark.checkpoints));
            }
            Query::Backup(reply) => drop(reply.send(self.saving.backup())),
        }
    }
}

fn mark(daemon: &Daemon) -> Mark {
    Mark {
        term: daemon.term(),
        checkpoints: daemon.mark(),
    }
}

/// Readers that come within one tick share a cut: several in a row would take longer than a tick.
fn shared_dump(daemon: &Daemon, last: &mut Option<(Instant, Weak<WorldDump>)>) -> Arc<WorldDump> {
    let world = daemon.world();
    let fresh = last
        .as_ref()
        .filter(|(taken, _)| taken.elapsed() < world.rules().tick_length());
    let cut = fresh.and_then(|(_, cut)| cut.upgrade());
    cut.filter(|cut| cut.tick == world.tick())
        .unwrap_or_else(|| {
            let cut = Arc::new(world.dump(None));
            *last = Some((Instant::now(), Arc::downgrade(&cut)));
            cut
        })
}
