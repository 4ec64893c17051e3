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
            } => drop(reply.send(daemon.kick(&player, &reason))),
            Query::Players {
                prefix,
                after,
                limit,
                reply,
            } => drop(reply.send(daemon.players(&prefix, &after, limit))),
            Query::Player(name, reply) => drop(reply.send(daemon.player(&name))),
            Query::Erase(name, reply) => drop(reply.send(daemon.erase(&name))),
            Query::Quarantine(reply) => drop(reply.send(daemon.quarantine())),
            Query::QuarantineItem(id, reply) => drop(reply.send(daemon.quarantine_item(id))),
            Query::Release(id, reply) => drop(reply.send(daemon.release(id))),
            Query::Discard(id, reply) => drop(reply.send(daemon.discard(id))),
            Query::Post {
                key,
                to,
                body,
                reply,
            } => drop(reply.send(daemon.post_letter(&key, to, body))),
            Query::Mark(reply) => {
                let (term, save) = (daemon.term(), daemon.mark());
                _ = reply.send(Mark { term, save });
            }
            Query::Backup(reply) => drop(reply.send(daemon.backup())),
            Query::Handover(reply) => self.ask_for_handover(reply),
        }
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
