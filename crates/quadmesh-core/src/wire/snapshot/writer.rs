//! Packs the steps of a snapshot.

use super::{
    DESTROY, DETAIL, END, ENTER, Header, LEAVE, Layout, MODE, MOVE_AND_DETAIL, Mode, Nudges,
    OwnSeats, PageNews, SKIP, Step, Stride,
};
use crate::wire::bits::{BitWriter, MAX_WIDTH};
use crate::wire::put_varint;

#[derive(Debug, Default)]
pub struct Writer {
    steps: BitWriter,
    bytes: Vec<u8>,
    seat: u32,
    mode: Mode,
    /// The last that was not empty. Classes with and without nudges take turns.
    layout: Layout,
}

impl Writer {
    /// Adds a step for a seat above all before it. `need` is the least mode that will do, whatever
    /// its layout. Only a move takes the nudges.
    #[inline]
    pub fn put(&mut self, seat: u32, step: Step, (need, nudges): (Mode, &Nudges), bytes: &[u8]) {
        self.skip_to(seat);
        self.seat = seat + 1;
        match step {
            Step::Update {
                moved: Some(point),
                detail,
            } => {
                let layout = nudges.layout();
                self.settle(Mode { layout, ..need });
                if detail {
                    self.op(MOVE_AND_DETAIL);
                } else {
                    self.steps.put(1, 1);
                }
                self.steps.put(point.x as u32, self.mode.width);
                self.steps.put(point.y as u32, self.mode.width);
                if self.mode.with_height {
                    self.steps.put(point.z as u32, self.mode.width);
                }
                nudges.put(&mut self.steps);
            }
            Step::Update { moved: None, .. } | Step::Enter => {
                self.settle(Mode {
                    lag: need.lag,
                    ..self.mode
                });
                self.op(if step == Step::Enter { ENTER } else { DETAIL });
            }
            Step::Leave | Step::Yield => {
                self.op(LEAVE);
                self.steps.put((step == Step::Yield).into(), 1);
            }
            Step::Destroy => self.op(DESTROY),
        }
        if !bytes.is_empty() {
            self.bytes.extend_from_slice(bytes);
        }
    }

    /// Adds the first stride, and those after it that need no other mode and begin within
    /// `room` bytes. Returns how many.
    #[inline]
    pub fn put_strides(
        &mut self,
        strides: impl Iterator<Item = Stride> + Clone,
        room: usize,
    ) -> usize {
        let Some(first) = strides.clone().next() else {
            return 0;
        };
        self.skip_to(first.seat.into());
        self.settle(first.need());
        let mode = self.mode;
        let (bits, mask) = (1 + 2 * mode.width, (1 << mode.width) - 1);
        let (mut next, distances) = (self.seat, mode.distances());
        let run = strides.map_while(|stride| {
            let gap = u32::from(stride.seat) - next;
            let (skip, skip_bits) = short_skip(gap);
            let is_served = distances.contains(&stride.travelled) && stride.lag == first.lag;
            if !is_served || skip_bits + bits > MAX_WIDTH {
                return None;
            }
            next += gap + 1;
            let (x, y) = (stride.to[0] as u64 & mask, stride.to[1] as u64 & mask);
            let step = 1 | (x | y << mode.width) << 1;
            Some((skip | step << skip_bits, skip_bits + bits))
        });
        let limit = room.saturating_sub(self.bytes.len());
        let count = self.steps.put_run(run, limit);
        self.seat = next;
        count
    }

    /// Adds news of a page, with its bytes. No step may follow.
    #[inline]
    pub fn put_page(&mut self, page: u16, news: PageNews, bytes: &[u8]) {
        news.put(page, &mut self.bytes);
        self.bytes.extend_from_slice(bytes);
    }

    #[inline]
    fn skip_to(&mut self, seat: u32) {
        if seat > self.seat {
            self.op(SKIP);
            self.steps.put_gamma(seat - self.seat);
            self.seat = seat;
        }
    }

    #[inline]
    fn settle(&mut self, need: Mode) {
        if !self.mode.serves(need) {
            self.mode = need;
            self.op(MODE);
            self.steps.put(need.width, 6);
            self.steps.put(need.with_height.into(), 1);
            self.steps.put_gamma(need.lag.saturating_add(1));
            self.steps.put((!need.layout.is_empty()).into(), 1);
            if !need.layout.is_empty() {
                let is_new = std::mem::replace(&mut self.layout, need.layout) != need.layout;
                self.steps.put(is_new.into(), 1);
                if is_new {
                    need.layout.put(&mut self.steps);
                }
            }
        }
    }

    #[inline]
    fn op(&mut self, op: u32) {
        self.steps.put(op << 1, 4);
    }

    /// Without the overhead.
    #[inline]
    pub fn byte_len(&self) -> usize {
        self.steps.byte_len() + self.bytes.len()
    }

    /// Replaces `out` with the snapshot, and starts another.
    pub fn finish(&mut self, header: Header, out: &mut Vec<u8>) {
        out.clear();
        put_varint(out, header.number);
        put_varint(out, header.frame.0);
        let waiting = header.inputs.map(|i| i.received.saturating_sub(i.applied));
        put_varint(out, waiting.map_or(0, |waiting| waiting.saturating_add(1)));
        if let Some(inputs) = header.inputs {
            put_varint(out, inputs.applied);
            OwnSeats::put(header.own, out);
        }
        self.op(END);
        let len = self.steps.byte_len() as u64;
        put_varint(out, len << 1 | u64::from(header.levels.is_some()));
        if let Some(levels) = header.levels {
            put_varint(out, levels.period.into());
            put_varint(out, header.frame.since(levels.settled));
        }
        self.steps.drain_into(out);
        out.append(&mut self.bytes);
        (self.seat, self.mode, self.layout) = Default::default();
    }
}

/// The bits that [`Writer::skip_to`] puts for a gap below 65,536, and how many they are.
#[inline]
fn short_skip(gap: u32) -> (u64, u32) {
    let Some(width) = gap.checked_ilog2() else {
        return (0, 0);
    };
    let gamma = 1 << width | u64::from(gap ^ 1 << width) << (width + 1);
    (u64::from(SKIP << 1) | gamma << 4, 5 + 2 * width)
}
