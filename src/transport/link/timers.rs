//! When a link must act without being asked.

use std::time::Instant;

use super::{Link, Stage, Trust};
use crate::transport::event::Close;
use crate::transport::queues::Queues;
use crate::transport::sealed::Kind;

impl Link {
    pub fn deadline(&self) -> Option<Instant> {
        let own = match &self.stage {
            Stage::Handshaking => self.trust_due(),
            Stage::Open => [self.trust_due(), self.ping_due(), self.probe.deadline()]
                .into_iter()
                .flatten()
                .chain([self.heartbeat_due()])
                .min(),
            Stage::Leaving(farewell) => Some(farewell.due),
            Stage::Closed => None,
        };
        own.into_iter().chain(self.quic_due).min()
    }

    pub fn handle_timeout(&mut self, now: Instant, queues: &mut Queues) {
        self.quic.handle_timeout(now);
        let has_come = |due: Option<Instant>| due.is_some_and(|due| due <= now);
        if self.is_live() && has_come(self.trust_due()) {
            self.fail(now, Close::TimedOut, queues);
        }
        self.repeat_farewell(now, queues);
        if !matches!(self.stage, Stage::Open) {
            return;
        }
        if self.heartbeat_due() <= now {
            self.send_sealed(now, Kind::Heartbeat, &[], queues);
        }
        if has_come(self.ping_due()) {
            self.last_asked = now;
            self.quic.ping();
        }
        if self.probe.is_due(now) {
            self.quic.ping();
        }
    }

    fn heartbeat_due(&self) -> Instant {
        self.last_sent + self.settings.profile.heartbeat()
    }

    fn trust_due(&self) -> Option<Instant> {
        match self.trust {
            Trust::AwaitsMessage { until } | Trust::AwaitsVerdict { until } => Some(until),
            Trust::Trusted => None,
        }
    }

    /// A client that misses a heartbeat pings: a restarted server cannot answer a sealed
    /// datagram, but answers a QUIC packet with a reset.
    fn ping_due(&self) -> Option<Instant> {
        let patience = self.settings.profile.heartbeat() * 3 / 2;
        let due = self.last_heard.max(self.last_asked) + patience;
        self.side.is_client().then_some(due)
    }
}
