//! How one daemon follows another on the stage: by a restart, or by taking over a lapsed lease.

use std::collections::BTreeMap;
use std::time::Duration;

use super::disk::position;
use super::server::Server;
use super::{Health, Peer, Role, Stage};
use crate::daemon::lease::{Answer, Lease, LeaseRole, Request};
use crate::daemon::{Daemon, LastSave};
use crate::gateway::Now;
use crate::model::Tick;
use crate::sim::Referee;
use crate::world::WorldDump;

const LEASE: Duration = Duration::from_secs(2);
/// After this long, a daemon that cannot reach the store gives a request up.
const LEASE_TIMEOUT: Duration = Duration::from_millis(600);

/// What a daemon had when the next one loaded the world.
pub struct Predecessor {
    pub world: WorldDump,
    /// Its world as of the record that the next one opened at, if there is a journal.
    pub saved: Option<WorldDump>,
    /// The last frame that it called saved.
    pub durable_tick: u64,
    pub stopped_cleanly: bool,
    /// By reason.
    pub handoffs: BTreeMap<&'static str, u64>,
}

impl Stage {
    /// The daemon that loaded the world last. [`Self::daemon`] and [`Self::world`] are its.
    pub fn leader(&self) -> Peer {
        self.leader
    }

    /// The standbys included.
    pub fn daemons(&self) -> Vec<Peer> {
        let peers = (0..self.hosts.len()).map(Peer);
        peers
            .filter(|peer| matches!(self.hosts[peer.0].role, Role::Daemon(_)))
            .collect()
    }

    /// Once for each daemon that has been followed by another.
    pub fn take_predecessor(&mut self) -> Option<Predecessor> {
        self.predecessor.take()
    }

    /// Starts another daemon, at addresses of its own, and has all of them keep a lease. Only
    /// nodes and gateways that start later know of it.
    pub fn add_standby(&mut self) -> Peer {
        let leader = self.leader;
        if self.server(leader).lease.is_none() {
            let (now, at_store) = (self.instant(leader), self.epoch + self.now);
            let mut lease = Lease::new(LEASE, now);
            while let Some(request) = lease.poll(now) {
                lease.answer(now, self.store.lease.answer(at_store, LEASE, request));
            }
            let LeaseRole::Active(term) = lease.role(now) else {
                unreachable!("the lease was free")
            };
            let server = self.server_mut(leader);
            (server.lease, server.term, server.fence) = (Some(lease), Some(term), term);
        }
        let standby = self.enter_with_door(Role::Daemon(Box::default()));
        self.server_mut(standby).lease = Some(Lease::new(LEASE, self.instant(standby)));
        standby
    }

    /// Passes a daemon's requests to the store, and has it give up or load the world as its lease
    /// says. An answer takes a tenth of a write's time, and waits for a daemon that is frozen.
    pub(super) fn serve_lease(&mut self, peer: Peer) {
        let (time, now) = (self.now, self.instant(peer));
        let server = self.server_mut(peer);
        let Some(lease) = &mut server.lease else {
            return;
        };
        if let Some((_, answer)) = server.answer.take_if(|answer| answer.0 <= time) {
            lease.answer(now, answer);
        }
        let (role, term) = (lease.role(now), server.term);
        if let Some(request) = lease.poll(now) {
            let answer = match self.store.cut_off.contains(&peer) {
                true => (time + LEASE_TIMEOUT, Answer::Failed),
                false => (time + self.store.write_time / 10, self.ask_store(request)),
            };
            self.server_mut(peer).answer = Some(answer);
        }
        match (role, term) {
            (LeaseRole::Active(held) | LeaseRole::Paused(held), Some(term)) if held == term => {}
            (_, Some(_)) => self.step_down(peer),
            (LeaseRole::Active(held), None) if !self.store.cut_off.contains(&peer) => {
                self.load(peer, held);
            }
            (_, None) => {}
        }
    }

    fn ask_store(&mut self, request: Request) -> Answer {
        self.store
            .lease
            .answer(self.epoch + self.now, LEASE, request)
    }

    /// Closes a daemon's links, and has it serve no more.
    fn step_down(&mut self, peer: Peer) {
        let (time, now) = (self.now, self.instant(peer));
        if let Some(daemon) = self.server_mut(peer).serving() {
            daemon.stop(now);
        }
        let farewells = self.hosts[peer.0].flush(time);
        self.dispatch(peer, farewells);
        self.server_mut(peer).term = None;
    }

    fn load(&mut self, peer: Peer, term: u64) {
        let (now, entropy) = (self.instant(peer), self.entropy());
        let (settings, secret) = (self.store.settings.clone(), self.secret.clone());
        let pages = self.store.disk.recover();
        let daemon = Daemon::open(settings, secret, &pages, 0, now, entropy);
        let mut daemon = daemon.expect("the saved world opens");
        daemon.set_pool(self.pool.clone());
        daemon.set_packs(self.store.disk.packs.clone());
        let cut = position(&pages).and_then(|it| self.store.cuts.get(&it.place()).cloned());
        if let Some((frame, _)) = cut.as_ref().filter(|_| self.store.settings.saving.confirm) {
            self.kept_frames.entry(daemon.term() - 1).or_insert(*frame);
        }
        self.crown(peer, daemon, term, cut.map(|it| it.1));
        (0..self.hosts.len()).for_each(|host| self.check_seen(Peer(host)));
    }

    fn crown(&mut self, peer: Peer, daemon: Daemon, term: u64, saved: Option<WorldDump>) {
        let report = self.daemon().report();
        self.predecessor = Some(Predecessor {
            world: self.world().dump(None),
            saved,
            durable_tick: report.status.durable_tick,
            stopped_cleanly: self.server(self.leader).has_stopped,
            handoffs: report.counters.handoffs,
        });
        let deposed = self.server_mut(self.leader);
        deposed.deposed_at = deposed.progress().filter(|_| !deposed.was_disconnected);
        let server = self.server_mut(peer);
        *server = Server {
            term: Some(term),
            fence: term,
            lease: server.lease.take(),
            answer: server.answer.take(),
            ..Server::of(daemon)
        };
        (self.leader, self.touch(peer).health) = (peer, Health::Running);
        self.referee.iter_mut().for_each(Referee::forget);
    }

    /// No client or gateway may have a frame that the next term opened without.
    pub(super) fn check_seen(&self, peer: Peer) {
        let (term, frame) = match &self.hosts[peer.0].role {
            Role::Client(client) => (client.connection().term(), client.connection().frame()),
            Role::Gateway(gateway) if !self.kept_frames.is_empty() => {
                let report = gateway.report();
                (report.term, Tick(report.frame))
            }
            _ => return,
        };
        if let Some(kept) = self.kept_frames.get(&term) {
            assert!(
                frame <= *kept,
                "frame {frame} was shown, but the world opened at frame {kept}"
            );
        }
    }

    /// Stops the leading daemon cleanly: it tells its peers, saves last and lets go of the lease.
    pub fn stop_daemon(&mut self) {
        let peer = self.leader;
        if self.server(peer).term.is_some() {
            self.step_down(peer);
            self.daemon_mut().end_saving(LastSave::Checkpoint);
            let is_saved = self.finish_writes(peer);
            self.server_mut(peer).has_stopped = is_saved;
            if is_saved && self.server(peer).lease.is_some() {
                self.ask_store(Request::Release(self.server(peer).fence));
            }
        }
        self.crash(peer);
    }

    /// Has the leading daemon save its last record and become the standby. Returns false, and goes
    /// on, if it cannot.
    pub fn hand_over(&mut self) -> bool {
        let (peer, instant) = (self.leader, self.instant(self.leader));
        let server = self.server(peer);
        let is_free =
            server.lease.is_some() && server.answer.is_none() && server.is_active(instant);
        if !is_free || self.hosts[peer.0].health != Health::Running {
            return false;
        }
        self.daemon_mut().end_saving(LastSave::Record);
        if !self.finish_writes(peer) {
            self.daemon_mut().resume_saving();
            return false;
        }
        let (unix_seconds, time) = (self.unix_seconds(), self.now);
        self.daemon_mut().release_output(Now {
            instant,
            unix_seconds,
        });
        self.step_down(peer);
        let lease = self.server_mut(peer).lease.as_mut();
        if let Some(request) = lease.and_then(|lease| lease.hand_over(instant)) {
            self.server_mut(peer).answer = Some((time, self.ask_store(request)));
        }
        true
    }

    /// The store sees every connection of a daemon close, as when its process is killed.
    pub fn disconnect_from_store(&mut self, peer: Peer) {
        let (now, term) = (self.epoch + self.now, self.server(peer).fence);
        self.store.lease.disconnect(now, term);
        self.server_mut(peer).was_disconnected = true;
    }

    /// Starts a daemon on what the store holds, in place of the leader that has crashed or stopped.
    pub fn restart_daemon(&mut self) {
        self.restart(self.leader);
    }

    /// With a lease, it starts as a standby.
    pub(super) fn restart_server(&mut self, peer: Peer) {
        let now = self.instant(peer);
        let server = self.server_mut(peer);
        (server.term, server.answer) = (None, None);
        match &mut server.lease {
            Some(lease) => *lease = Lease::new(LEASE, now),
            None => self.load(peer, 0),
        }
    }
}
