//! How the active daemon ends its term: by stopping, by handing over, or by being deposed.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::leasing::Leasing;
use super::polling::CLIENT_POLL;
use super::ticker::{HandoverReply, Ticker};
use super::{FAREWELL, unix_seconds};
use crate::daemon::LastSave;
use crate::gateway::Now;
use crate::model::Tick;
use crate::sdk::driver::rest;
use crate::store::StoreError;

/// The world stands still while a handover waits for its last save, so it does not wait long.
const HANDOVER_PATIENCE: Duration = Duration::from_secs(1);
/// How long a handover waits for a calm moment, while the world goes on.
const CALM_PATIENCE: Duration = Duration::from_secs(5);

/// One that has been asked for.
pub struct Handover {
    reply: HandoverReply,
    asked: Instant,
    /// The last one before that.
    frame: Tick,
}

impl Ticker {
    pub(super) fn ask_for_handover(&mut self, reply: HandoverReply) {
        self.handover = Some(Handover {
            reply,
            asked: Instant::now(),
            frame: self.daemon.world().published(),
        });
    }

    /// Right after a frame no step is under way, and the longest rest is ahead. Gives the caller's
    /// reply once the lease is released.
    pub(super) async fn hand_over_if_due(
        &mut self,
        leasing: &mut Leasing,
    ) -> Option<HandoverReply> {
        let daemon = &self.daemon;
        let is_due = |it: &mut Handover| {
            let is_resting = daemon.world().published() > it.frame || !daemon.has_nodes();
            (is_resting && daemon.is_calm()) || it.asked.elapsed() > CALM_PATIENCE
        };
        let Handover { reply, .. } = self.handover.take_if(is_due)?;
        match self.hand_over(leasing).await {
            Ok(()) => return Some(reply),
            Err(why) => drop(reply.send(Err(why))),
        }
        None
    }

    /// The world is not advanced any more, so the last checkpoint holds all that anyone saw.
    pub(super) async fn stop(
        &mut self,
        mut leasing: Option<&mut Leasing>,
    ) -> Result<(), StoreError> {
        let (began, failures) = (self.close_links(), self.daemon.failed_saves());
        self.daemon.end_saving(LastSave::Checkpoint);
        while !self.daemon.has_saved_last() {
            let now = self.close_links();
            leasing.as_mut().map(|leasing| leasing.turn(now));
            self.saving.give_up(&self.daemon, failures + 1)?;
            self.save_and_rest(now).await;
        }
        self.tell_saved(None);
        self.farewell_until(began + FAREWELL, leasing).await;
        Ok(())
    }

    /// Saves a last record and releases the lease. After an error the world goes on here.
    async fn hand_over(&mut self, leasing: &mut Leasing) -> Result<(), String> {
        let until = Instant::now() + HANDOVER_PATIENCE;
        self.daemon.end_saving(LastSave::Record);
        while !self.daemon.has_saved_last() {
            let now = Instant::now();
            if now > until {
                self.daemon.resume_saving();
                let why = self.saving.describe_trouble();
                return Err(format!("the world stays with this daemon, since {why}"));
            }
            leasing.turn(now);
            self.receive(now);
            self.daemon.hold(now);
            self.transmit();
            self.save_and_rest(now).await;
        }
        let (instant, unix_seconds) = (Instant::now(), unix_seconds());
        leasing.release(instant);
        self.daemon.release_output(Now {
            instant,
            unix_seconds,
        });
        self.transmit();
        self.tell_saved(None);
        self.say_farewell(Some(leasing)).await;
        Ok(())
    }

    async fn save_and_rest(&mut self, now: Instant) {
        self.saving.write(&mut self.daemon, now);
        if self.daemon.has_saved_last() {
            return;
        }
        tokio::select! {
            () = rest(&self.io.mesh, now + CLIENT_POLL) => {}
            outcome = self.saving.next_outcome() => self.saving.hear(&mut self.daemon, outcome),
        }
    }

    pub(super) async fn say_farewell(&mut self, leasing: Option<&mut Leasing>) {
        self.farewell_until(Instant::now() + FAREWELL, leasing)
            .await;
    }

    /// Releases the lease meanwhile, if it is given one.
    async fn farewell_until(&mut self, until: Instant, mut leasing: Option<&mut Leasing>) {
        loop {
            let now = self.close_links();
            leasing.as_mut().map(|leasing| leasing.release(now));
            if now >= until {
                return;
            }
            rest(&self.io.mesh, now + CLIENT_POLL).await;
        }
    }

    /// Returns the time.
    fn close_links(&mut self) -> Instant {
        let now = Instant::now();
        self.io.ready.store(false, Ordering::Release);
        self.receive(now);
        self.daemon.stop(now);
        self.transmit();
        now
    }
}
