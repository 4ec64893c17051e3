//! What the client has received, and when its next input packet must acknowledge that.

use web_time::{Duration, Instant};

use crate::wire::client::InputPacket;

#[derive(Debug, Default)]
pub(super) struct Acks {
    packet: InputPacket,
    /// The last notice that the game was given, which may be ahead of the packet's.
    last_notice: u64,
    /// `None` while there is nothing new to acknowledge.
    deadline: Option<Instant>,
    has_new_input: bool,
    /// What the times of arrival count from.
    epoch: Option<Instant>,
}

impl Acks {
    /// A new link numbers its snapshots afresh.
    pub fn reset(&mut self) {
        self.packet = InputPacket::default();
    }

    pub fn record_snapshot(&mut self, now: Instant, number: u64) {
        if number > self.packet.snapshot {
            let since = now.saturating_duration_since(*self.epoch.get_or_insert(now));
            self.packet.arrived = since.as_millis() as u16;
        }
        self.packet.acknowledge(number);
    }

    /// Returns false for a repeat.
    pub fn record_notice(&mut self, number: u64) -> bool {
        let is_new = number > self.last_notice;
        self.last_notice = self.last_notice.max(number);
        is_new
    }

    pub fn last_notice(&self) -> u64 {
        self.last_notice
    }

    /// A daemon that has crashed reuses the numbers of the notices that it had not saved.
    pub fn forget_notices_after(&mut self, kept: u64) {
        self.last_notice = self.last_notice.min(kept);
        self.packet.notices_read = self.packet.notices_read.min(kept);
    }

    /// Acks wait a little over a tick, in case an input can carry them.
    pub fn schedule(&mut self, now: Instant, tick_length: Duration) {
        self.deadline.get_or_insert(now + tick_length * 5 / 4);
    }

    /// A new input goes out without waiting.
    pub fn schedule_input(&mut self) {
        self.has_new_input = true;
    }

    pub fn cancel(&mut self) {
        self.deadline = None;
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// Whether to send a packet now. If so, nothing is scheduled any more.
    pub fn take_due(&mut self, now: Instant) -> bool {
        let is_due = std::mem::take(&mut self.has_new_input)
            || self.deadline.is_some_and(|deadline| deadline <= now);
        self.deadline.take_if(|_| is_due);
        is_due
    }

    /// The start of an input packet. With `hold_notices` it acknowledges no further notices.
    pub fn encode(&mut self, first_input: u64, hold_notices: bool) -> Vec<u8> {
        self.packet.first_input = first_input;
        if !hold_notices {
            self.packet.notices_read = self.last_notice;
        }
        let mut out = Vec::with_capacity(64);
        self.packet.put(&mut out);
        out
    }
}
