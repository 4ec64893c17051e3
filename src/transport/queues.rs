//! What waits to leave an endpoint: events for its caller, and finished packets for its socket.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Instant;

use rustc_hash::FxHashSet;

use super::codec;
use super::counters::{Counters, Dropped};
use super::endpoint::Transmit;
use super::event::{Event, LinkId};

/// Past this many unpolled events, datagrams are dropped and messages wait in QUIC's window.
pub const MAX_QUEUED_EVENTS: usize = 1 << 16;
/// Past this many unsent datagrams, further ones are dropped.
pub const MAX_QUEUED_DATAGRAMS: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Queues {
    pub counters: Counters,
    events: VecDeque<Event>,
    /// Links that the caller closed while events were queued.
    muted: FxHashSet<LinkId>,
    packets: VecDeque<(SocketAddr, Vec<u8>)>,
}

impl Queues {
    pub fn room_for_events(&self) -> usize {
        MAX_QUEUED_EVENTS.saturating_sub(self.events.len())
    }

    pub fn push_event(&mut self, event: Event) {
        self.events.push_back(event);
    }

    /// Withdraws the link's queued events.
    pub fn mute(&mut self, link: LinkId) {
        if !self.events.is_empty() {
            self.muted.insert(link);
        }
    }

    pub fn pop_event(&mut self) -> Option<Event> {
        while let Some(event) = self.events.pop_front() {
            if !self.muted.contains(&event.link()) {
                return Some(event);
            }
        }
        self.muted.clear();
        None
    }

    pub fn push_packet(&mut self, to: SocketAddr, packet: Vec<u8>) {
        if self.packets.len() < MAX_QUEUED_DATAGRAMS {
            self.packets.push_back((to, packet));
        } else {
            self.counters.count(Dropped::QueueFull);
        }
    }

    /// Frames the next packet, and those behind it that fit the same GSO batch: one address
    /// and one size, except that the last may be shorter.
    pub fn pop_packets(
        &mut self,
        now: Instant,
        max_segments: usize,
        buffer: &mut Vec<u8>,
    ) -> Option<Transmit> {
        let (to, first) = self.packets.pop_front()?;
        let size = first.len();
        codec::encode(now, first, buffer);
        let segment = buffer.len();
        let fits = |next: &mut (SocketAddr, Vec<u8>)| next.0 == to && next.1.len() <= size;
        while buffer.len().is_multiple_of(segment)
            && buffer.len() / segment < max_segments
            && let Some((_, packet)) = self.packets.pop_front_if(fits)
        {
            codec::encode(now, packet, buffer);
        }
        let segment_size = (buffer.len() > segment).then_some(segment);
        Some(Transmit { to, segment_size })
    }
}
