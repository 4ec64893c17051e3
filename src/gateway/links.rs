//! A gateway's links to its clients, whichever transport each came by.

use std::time::{Duration, Instant};

use crate::transport::web::{WebLinks, is_web};
use crate::transport::{Endpoint, Event, LinkId, MAX_DATAGRAM_PAYLOAD, Room};

pub struct ClientLinks {
    pub udp: Endpoint,
    pub web: WebLinks,
}

impl ClientLinks {
    pub(super) fn new(udp: Endpoint) -> Self {
        let web = WebLinks::default();
        Self { udp, web }
    }

    pub(super) fn poll_event(&mut self) -> Option<Event> {
        self.udp.poll_event().or_else(|| self.web.poll_event())
    }

    pub(super) fn send(&mut self, link: LinkId, message: &[u8]) {
        match is_web(link) {
            true => self.web.send(link, message),
            false => self.udp.send(link, message),
        }
    }

    pub(super) fn send_datagram(&mut self, link: LinkId, payload: &[u8]) {
        match is_web(link) {
            true => self.web.send_datagram(link, payload),
            false => self.udp.send_datagram(link, payload),
        }
    }

    pub(super) fn trust(&mut self, link: LinkId) {
        match is_web(link) {
            true => self.web.trust(link),
            false => self.udp.trust(link),
        }
    }

    pub(super) fn close(&mut self, now: Instant, link: LinkId, reason: &[u8]) {
        match is_web(link) {
            true => self.web.close(link, reason),
            false => self.udp.close(now, link, reason),
        }
    }

    pub(super) fn silence(&self, now: Instant, link: LinkId) -> Duration {
        match is_web(link) {
            true => self.web.silence(now, link),
            false => self.udp.silence(now, link),
        }
    }

    /// `None` while a frame's snapshots would only wait behind older ones.
    pub(super) fn room(&self, link: LinkId) -> Option<Room> {
        match is_web(link) {
            true => self.web.room(link),
            false => Some(Room {
                datagram_bytes: MAX_DATAGRAM_PAYLOAD,
                backlog: self.udp.backlog(link),
            }),
        }
    }
}
