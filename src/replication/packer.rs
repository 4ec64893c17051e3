//! Writes one client's frame into as many snapshots as it takes, and notes what each carries.

use super::fast_path::MoveOnly;
use super::pending::PendingUpdate;
use super::traffic::Meter;
use super::view::{Phase, Sent, View};
use super::{Carrier, Viewer};
use crate::wire::snapshot::{Header, Inputs, MAX_OVERHEAD, PageNews, Step, Writer};

/// It must be given seats in rising order.
pub(super) struct Packer<'a, E> {
    pub view: &'a mut View,
    pub viewer: &'a Viewer<'a>,
    pub writer: &'a mut Writer,
    pub out: &'a mut Vec<u8>,
    pub emit: E,
    /// The bytes of a datagram that steps and details may take.
    pub room: usize,
    /// The datagram that is being written.
    pub sent: Sent,
    /// They go with the snapshot that brings what they move up to date.
    pub inputs: Option<Inputs>,
    /// How many entities it has carried.
    pub carried: usize,
    pub bytes: usize,
    pub meter: Option<&'a mut Meter>,
}

impl<E: FnMut(Carrier, &[u8])> Packer<'_, E> {
    pub fn put_moves(&mut self, mut moves: &[MoveOnly]) {
        self.carried += moves.len();
        while let Some(first) = moves.first() {
            self.make_room(first.stride.seat, 0);
            let strides = moves.iter().map(|moves| moves.stride);
            let (put, rest) = moves.split_at(self.writer.put_strides(strides, self.room));
            self.sent.seats.extend(put.iter().map(|it| it.carried));
            moves = rest;
        }
    }

    pub fn put(&mut self, update: &PendingUpdate, details: &[u8]) {
        let (frame, is_large) = (self.sent.frame, details.len() > self.room);
        let seat = &mut self.view.seats[usize::from(update.seat)];
        match update.step {
            Step::Update {
                moved: None,
                detail: false,
            } => return seat.baseline = frame,
            _ if is_large && !self.viewer.can_stream => return,
            Step::Leave | Step::Yield | Step::Destroy => {}
            _ => self.carried += 1,
        }
        if is_large {
            seat.turn(Phase::Streaming, self.view.last_snapshot + 1);
        }
        (seat.sent, seat.waiting_since) = (true, frame);
        if is_large {
            return self.stream(update, details);
        }
        self.make_room(update.seat, details.len());
        let need = (update.mode, &update.nudges);
        (self.writer).put(update.seat.into(), update.step, need, details);
        self.sent.seats.push((update.seat, update.reading));
    }

    /// Takes from the view the bytes of this frame that its seats have left.
    pub fn take_spare_credit(&mut self) -> i64 {
        let spare = (self.view.credit - (self.writer.byte_len() + MAX_OVERHEAD / 2) as i64).max(0);
        self.view.credit -= spare;
        spare
    }

    /// With its share of the datagrams' headers.
    pub fn page_cost(bytes: &[u8]) -> i64 {
        (2 + bytes.len() + bytes.len() / 32) as i64
    }

    /// Pages come after all seats. Returns what it costs, which the caller must have taken.
    pub fn put_page(&mut self, page: u16, news: PageNews, bytes: &[u8], carried: usize) -> i64 {
        self.make_room(u16::MAX, 2 + bytes.len());
        self.writer.put_page(page, news, bytes);
        self.sent.pages.push(page);
        self.carried += carried;
        self.view.credit += Self::page_cost(bytes);
        Self::page_cost(bytes)
    }

    /// Sends the last datagram, and returns how many entities the frame carried.
    pub fn finish(mut self) -> usize {
        let sent = std::mem::take(&mut self.sent);
        self.send(sent, self.inputs, Carrier::Datagram);
        self.meter.into_iter().for_each(|it| it.finish(self.bytes));
        self.carried
    }

    fn driven(&self) -> Option<u16> {
        self.view.rights.seats.map(|seats| seats.driven)
    }

    fn make_room(&mut self, seat: u16, bytes: usize) {
        if self.writer.byte_len() + bytes > self.room {
            let next = self.view.begin_snapshot(self.sent.frame);
            let full = std::mem::replace(&mut self.sent, next);
            let has_driven = self.driven() < Some(seat);
            let inputs = self.inputs.take_if(|_| has_driven);
            self.send(full, inputs, Carrier::Datagram);
        }
    }

    fn stream(&mut self, update: &PendingUpdate, details: &[u8]) {
        let datagram = std::mem::take(self.writer);
        let mut alone = self.view.begin_snapshot(self.sent.frame);
        alone.seats.push((update.seat, update.reading));
        let need = (update.mode, &update.nudges);
        (self.writer).put(update.seat.into(), update.step, need, details);
        let inputs = (Some(update.seat) == self.driven()).then_some(self.viewer.inputs);
        self.send(alone, inputs, Carrier::Stream);
        *self.writer = datagram;
    }

    fn send(&mut self, mut sent: Sent, inputs: Option<Inputs>, carrier: Carrier) {
        let header = Header {
            frame: sent.frame,
            number: self.view.next_snapshot(),
            inputs,
            own: self.view.rights.seats,
            levels: self.view.levels.told,
        };
        self.writer.finish(header, self.out);
        sent.bytes = self.out.len();
        self.bytes += sent.bytes;
        self.view.record(sent, carrier == Carrier::Stream);
        self.view.credit -= self.out.len() as i64;
        (self.emit)(carrier, self.out);
    }
}
