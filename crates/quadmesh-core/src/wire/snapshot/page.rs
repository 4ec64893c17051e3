//! A page: far entities of a crowd, in bytes that are the same for every client who is sent them.
//!
//! Positions are cells of a grid laid over the page, and fields are whole values, so a page builds
//! on nothing that a client holds but which entity is in each place.

use crate::model::{Point, Tick};
use crate::wire::bits::{BitReader, BitWriter};
use crate::wire::{Cursor, Malformed, put_varint};

/// Places in a page.
pub const PLACES: usize = 64;
/// The most that a page takes beside its entities: its head, and a step for each empty place.
pub const MAX_PAGE_OVERHEAD: usize = 24 + PLACES * 5 / 8;
/// The most that an entity takes beyond what its arrival and detail would.
pub const MAX_PLACE_OVERHEAD: usize = 2;

/// Bits for each axis of the ground, and the most for the height.
const GROUND_WIDTH: u32 = 9;
const MAX_HEIGHT_WIDTH: u32 = 14;
/// An entity that is further behind the frame is said to be this far.
const MAX_LAG: u64 = 14;

// A step is a single 1 for a plain move, or a 0 and one of these.
const END: u32 = 0;
const SKIP: u32 = 1;
const LAG: u32 = 2;
const MOVE_AND_DETAIL: u32 = 3;
const REST: u32 = 4;
const ENTER: u32 = 5;
const LEAVE: u32 = 6;
const DESTROY: u32 = 7;

/// What a snapshot says about one of the client's pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageNews {
    /// The page's bytes follow.
    Steps,
    /// Every place is left, as by [`PlaceStep::Leave`].
    Dropped { lingers: bool },
}

impl PageNews {
    pub fn put(self, page: u16, out: &mut Vec<u8>) {
        let kind = match self {
            Self::Steps => 0,
            Self::Dropped { lingers } => 2 + u64::from(lingers),
        };
        put_varint(out, u64::from(page) << 2 | kind);
    }

    pub fn read(cursor: &mut Cursor<'_>) -> Result<(u16, Self), Malformed> {
        let head: u16 = cursor.narrow()?;
        let news = match head & 3 {
            0 => Self::Steps,
            1 => return Err(Malformed),
            kind => Self::Dropped { lingers: kind == 3 },
        };
        Ok((head >> 2, news))
    }
}

/// What a step says about its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlaceStep {
    /// It is read as the middle of the point's cell. If `detail`, one comes next among the bytes.
    Move { to: Point, detail: bool },
    /// Its exact point comes next among the bytes, then a detail.
    Rest,
    /// An arrival comes next among the bytes, then a detail. It replaces whatever was there.
    Enter,
    /// One that lingers may be on its way to a seat or another page, and stays in view meanwhile.
    Leave { lingers: bool },
    /// Its ID comes next among the bytes, since a client may have it in another page still.
    Destroy,
}

/// The grid that a page's moves are given in.
#[derive(Clone, Copy, Debug, Default)]
struct Cells {
    /// By axis: the first cell, and the base-2 logarithm of a cell's side.
    first: [i32; 3],
    shifts: [u32; 3],
    height_width: u32,
}

impl Cells {
    fn over(low: Point, high: Point) -> Self {
        let ends = [(low.x, high.x), (low.y, high.y), (low.z, high.z)];
        let count =
            |axis: usize, shift: u32| (ends[axis].1 >> shift).abs_diff(ends[axis].0 >> shift);
        let fitting = |axis, width: u32, least| {
            let fits = |shift: &u32| count(axis, *shift) >> width == 0;
            (least..31).find(fits).unwrap_or(31)
        };
        let ground = fitting(1, GROUND_WIDTH, fitting(0, GROUND_WIDTH, 0));
        // Level ground is often at a round height, which the middle of a cell would miss.
        let shifts = [
            ground,
            ground,
            if low.z == high.z {
                0
            } else {
                fitting(2, MAX_HEIGHT_WIDTH, ground)
            },
        ];
        Self {
            first: [0, 1, 2].map(|axis| ends[axis].0 >> shifts[axis]),
            shifts,
            height_width: 32 - count(2, shifts[2]).leading_zeros(),
        }
    }

    fn put(&self, out: &mut Vec<u8>) {
        let sizes = self.shifts[0] | self.shifts[2] << 5 | self.height_width << 10;
        put_varint(out, sizes.into());
        let [x, y, z] = self.first;
        super::put_point(out, Point::new(x, y, z));
    }

    fn read(cursor: &mut Cursor<'_>) -> Result<Self, Malformed> {
        let sizes: u32 = cursor.narrow()?;
        let Point { x, y, z } = super::read_point(cursor)?;
        let cells = Self {
            first: [x, y, z],
            shifts: [sizes & 31, sizes & 31, sizes >> 5 & 31],
            height_width: sizes >> 10,
        };
        (cells.height_width <= MAX_HEIGHT_WIDTH)
            .then_some(cells)
            .ok_or(Malformed)
    }

    #[inline]
    fn width(&self) -> u32 {
        2 * GROUND_WIDTH + self.height_width
    }

    #[inline]
    fn pack(&self, point: Point) -> u32 {
        let cell = |at: i32, axis: usize| (at >> self.shifts[axis]).abs_diff(self.first[axis]);
        cell(point.x, 0) | cell(point.y, 1) << GROUND_WIDTH | cell(point.z, 2) << (2 * GROUND_WIDTH)
    }

    #[inline]
    fn unpack(&self, bits: u32) -> Point {
        let middle = |cell: u32, axis: usize| {
            let shift = self.shifts[axis];
            self.first[axis].wrapping_add_unsigned(cell) << shift | (1u32 << shift >> 1) as i32
        };
        let mask = (1 << GROUND_WIDTH) - 1;
        Point::new(
            middle(bits & mask, 0),
            middle(bits >> GROUND_WIDTH & mask, 1),
            middle(bits >> (2 * GROUND_WIDTH), 2),
        )
    }
}

#[derive(Debug, Default)]
pub struct PageWriter {
    /// The caller puts here what each step refers to.
    pub bytes: Vec<u8>,
    steps: BitWriter,
    cells: Cells,
    place: usize,
    lag: u64,
}

impl PageWriter {
    /// Starts a page whose moves all end between these corners.
    pub fn begin(&mut self, low: Point, high: Point) {
        (self.cells, self.place, self.lag) = (Cells::over(low, high), 0, 0);
    }

    /// Adds a step for a place above all before it. `lag` is in ticks behind the frame.
    #[inline]
    pub fn put(&mut self, place: usize, step: PlaceStep, lag: u64) {
        if place > self.place {
            self.op(SKIP);
            self.steps.put_gamma((place - self.place) as u32);
        }
        self.place = place + 1;
        let has_tick = !matches!(step, PlaceStep::Leave { .. } | PlaceStep::Destroy);
        if has_tick && lag.min(MAX_LAG) != self.lag {
            self.lag = lag.min(MAX_LAG);
            self.op(LAG);
            self.steps.put_gamma(self.lag as u32 + 1);
        }
        match step {
            PlaceStep::Move { to, detail } => {
                match detail {
                    true => self.op(MOVE_AND_DETAIL),
                    false => self.steps.put(1, 1),
                }
                self.steps.put(self.cells.pack(to), self.cells.width());
            }
            PlaceStep::Rest => self.op(REST),
            PlaceStep::Enter => self.op(ENTER),
            PlaceStep::Leave { lingers } => {
                self.op(LEAVE);
                self.steps.put(lingers.into(), 1);
            }
            PlaceStep::Destroy => self.op(DESTROY),
        }
    }

    #[inline]
    fn op(&mut self, op: u32) {
        self.steps.put(op << 1, 4);
    }

    /// Appends the page, unless it has no step.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        if self.place > 0 {
            self.op(END);
            self.cells.put(out);
            put_varint(out, self.steps.byte_len() as u64);
            self.steps.drain_into(out);
            out.append(&mut self.bytes);
        }
    }
}

#[derive(Debug)]
pub struct PageReader<'a> {
    steps: BitReader<'a>,
    cells: Cells,
    place: usize,
    lag: u64,
}

impl<'a> PageReader<'a> {
    /// Leaves `bytes` at what the steps refer to.
    pub fn new(bytes: &mut Cursor<'a>) -> Result<Self, Malformed> {
        let (cells, len) = (Cells::read(bytes)?, bytes.varint()?);
        Ok(Self {
            steps: BitReader::new(bytes.bytes(len)?),
            cells,
            place: 0,
            lag: 0,
        })
    }

    /// The next place, which is below [`PLACES`], and its step.
    #[inline(always)]
    pub fn step(&mut self) -> Result<Option<(usize, PlaceStep)>, Malformed> {
        let (word, width) = (self.steps.peek(), self.cells.width());
        if word & 1 == 0 || self.place >= PLACES {
            return self.any_step();
        }
        self.steps.skip(1 + width)?;
        self.place += 1;
        let to = self.cells.unpack((word >> 1 & ((1 << width) - 1)) as u32);
        Ok(Some((
            self.place - 1,
            PlaceStep::Move { to, detail: false },
        )))
    }

    #[inline(never)]
    fn any_step(&mut self) -> Result<Option<(usize, PlaceStep)>, Malformed> {
        let step = loop {
            if self.steps.take(1)? == 1 {
                break self.moved(false)?;
            }
            match self.steps.take(3)? {
                END => return Ok(None),
                SKIP => self.place = self.place.saturating_add(self.steps.take_gamma()? as usize),
                LAG => self.lag = u64::from(self.steps.take_gamma()? - 1),
                MOVE_AND_DETAIL => break self.moved(true)?,
                REST => break PlaceStep::Rest,
                ENTER => break PlaceStep::Enter,
                LEAVE => {
                    let lingers = self.steps.take(1)? == 1;
                    break PlaceStep::Leave { lingers };
                }
                _ => break PlaceStep::Destroy,
            }
        };
        let place = Some(self.place).filter(|place| *place < PLACES);
        self.place = place.ok_or(Malformed)? + 1;
        Ok(Some((self.place - 1, step)))
    }

    #[inline]
    fn moved(&mut self, detail: bool) -> Result<PlaceStep, Malformed> {
        let to = self.cells.unpack(self.steps.take(self.cells.width())?);
        Ok(PlaceStep::Move { to, detail })
    }

    /// The tick that the last step's entity has been stepped to.
    #[inline]
    pub fn tick(&self, frame: Tick) -> Tick {
        Tick(frame.0.saturating_sub(self.lag))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_move_is_read_within_a_five_hundredth_of_the_page() {
        let mut rng = fastrand::Rng::with_seed(11);
        for _ in 0..2000 {
            let side = rng.i32(0..Point::LIMIT) >> rng.u8(..30);
            let mut corner = || rng.i32(-Point::LIMIT..=0) >> rng.u8(..30);
            let low = Point::new(corner(), corner(), corner());
            let size = [side, side / rng.i32(1..9), side * rng.i32(0..2)];
            let high = low.wrapping_add(Point::new(size[0], size[1], size[2]));
            let [x, y, z] = size.map(|size| rng.i32(0..=size));
            let points = [low, low.wrapping_add(Point::new(x, y, z)), high];
            let (mut writer, mut bytes) = (PageWriter::default(), Vec::new());
            writer.begin(low, high);
            for (at, to) in points.into_iter().enumerate() {
                writer.put(30 * at, PlaceStep::Move { to, detail: false }, at as u64);
            }
            writer.finish(&mut bytes);

            let mut reader = PageReader::new(&mut Cursor(&bytes)).unwrap();
            for (at, point) in points.into_iter().enumerate() {
                let Ok(Some((place, PlaceStep::Move { to, .. }))) = reader.step() else {
                    panic!("a move is missing");
                };
                assert_eq!((place, reader.tick(Tick(9)).0), (30 * at, 9 - at as u64));
                assert!(to.wrapping_sub(point).longest() <= side.unsigned_abs() / 500);
            }
            assert_eq!(reader.step(), Ok(None));
        }
    }
}
