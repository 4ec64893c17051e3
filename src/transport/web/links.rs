//! The gateway's side of its web links. It offers what an [`Endpoint`](crate::transport::Endpoint)
//! does, with the same promises.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::{Order, Orders, Report, Reports};
use crate::transport::{Counters, Event, LinkId, MAX_DATAGRAM_PAYLOAD, Room};

/// A link whose snapshots go on its stream is sent no frame while so many bytes wait there.
pub const FULL_BACKLOG: usize = 16 << 10;
/// Nor is any link, while the web port has yet to take so many bytes of orders.
const MAX_WAITING_ORDERS: usize = 16 << 20;

#[derive(Debug, Default)]
pub struct WebLinks {
    open: FxHashMap<LinkId, Link>,
    events: VecDeque<Event>,
    orders: Orders,
    is_port_behind: bool,
    counters: Counters,
}

#[derive(Debug)]
struct Link {
    heard: Instant,
    datagram_bytes: Option<usize>,
    backlog: usize,
}

impl WebLinks {
    /// `counters` are the web port's totals.
    pub fn handle_reports(&mut self, now: Instant, reports: Reports, counters: &Counters) {
        self.counters.copy_from(counters);
        for report in reports {
            match report {
                Report::Opened(id, datagram_bytes) => {
                    let link = Link {
                        heard: now,
                        datagram_bytes,
                        backlog: 0,
                    };
                    self.open.insert(id, link);
                    self.events.push_back(Event::Connected(id));
                }
                Report::Event(event) => {
                    self.change(event.link(), |link| link.heard = now);
                    self.events.push_back(event);
                }
                Report::Heard(id) => self.change(id, |link| link.heard = now),
                Report::Backlog(id, bytes) => self.change(id, |link| link.backlog = bytes),
            }
        }
    }

    /// Adds its orders to those that the web port has yet to take.
    pub fn hand_over(&mut self, waiting: &mut Orders) {
        self.is_port_behind = waiting.bytes() >= MAX_WAITING_ORDERS;
        waiting.append(&mut self.orders);
    }

    pub fn has_events(&self) -> bool {
        !self.events.is_empty()
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        loop {
            let event = self.events.pop_front()?;
            let is_open = match event {
                Event::Closed(link, _) => self.open.remove(&link).is_some(),
                _ => self.open.contains_key(&event.link()),
            };
            if is_open {
                return Some(event);
            }
        }
    }

    pub fn send(&mut self, link: LinkId, message: &[u8]) {
        self.orders.push(link, Order::Message, message);
    }

    pub fn send_datagram(&mut self, link: LinkId, payload: &[u8]) {
        self.orders.push(link, Order::Datagram, payload);
    }

    pub fn trust(&mut self, link: LinkId) {
        self.orders.push(link, Order::Trust, &[]);
    }

    pub fn close(&mut self, link: LinkId, reason: &[u8]) {
        if self.open.remove(&link).is_some() {
            self.orders.push(link, Order::Close, reason);
        }
    }

    pub fn silence(&self, now: Instant, link: LinkId) -> Duration {
        let link = self.open.get(&link);
        link.map_or(Duration::MAX, |it| now.saturating_duration_since(it.heard))
    }

    /// `None` while snapshots would only wait behind older ones.
    pub fn room(&self, link: LinkId) -> Option<Room> {
        let link = self.open.get(&link).filter(|_| !self.is_port_behind)?;
        let on_stream = (link.backlog < FULL_BACKLOG).then_some(MAX_DATAGRAM_PAYLOAD);
        Some(Room {
            datagram_bytes: link.datagram_bytes.or(on_stream)?,
            backlog: link.backlog,
        })
    }

    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    fn change(&mut self, link: LinkId, change: impl FnOnce(&mut Link)) {
        self.open.get_mut(&link).map(change);
    }
}
