//! Unpacks the steps of a snapshot.

use super::{
    DETAIL, END, ENTER, Header, Inputs, LEAVE, Layout, Levels, MODE, MOVE_AND_DETAIL, Mode, Nudges,
    OwnSeats, SKIP, Step,
};
use crate::model::{Point, Tick};
use crate::wire::bits::BitReader;
use crate::wire::{Cursor, Malformed};

#[derive(Debug)]
pub struct Reader<'a> {
    pub header: Header,
    /// The caller reads from here what each step refers to.
    pub bytes: Cursor<'a>,
    steps: BitReader<'a>,
    seat: u32,
    mode: Mode,
    /// The last that was given.
    layout: Layout,
    nudges: Nudges,
}

impl<'a> Reader<'a> {
    pub fn new(snapshot: &'a [u8]) -> Result<Self, Malformed> {
        let mut bytes = Cursor(snapshot);
        let (number, frame) = (bytes.varint()?, Tick(bytes.varint()?));
        let (mut inputs, mut own) = (None, None);
        if let Some(waiting) = bytes.varint()?.checked_sub(1) {
            let applied = bytes.varint()?;
            let received = applied.checked_add(waiting).ok_or(Malformed)?;
            inputs = Some(Inputs { applied, received });
            own = OwnSeats::read(&mut bytes)?;
        }
        let (len, mut levels) = (bytes.varint()?, None);
        if len & 1 == 1 {
            let period = bytes.narrow::<u16>()?.into();
            let settled = Tick(frame.0.saturating_sub(bytes.varint()?));
            levels = Some(Levels { period, settled });
        }
        Ok(Self {
            header: Header {
                number,
                frame,
                inputs,
                own,
                levels,
            },
            steps: BitReader::new(bytes.bytes(len >> 1)?),
            bytes,
            seat: 0,
            mode: Mode::default(),
            layout: Layout::default(),
            nudges: Nudges::default(),
        })
    }

    /// The next seat and its step. A move holds only low bits until it is [`Self::resolve`]d.
    #[inline]
    pub fn step(&mut self) -> Result<Option<(u32, Step)>, Malformed> {
        let step = loop {
            let (word, width) = (self.steps.peek(), self.mode.width);
            if word & 1 == 1 && self.mode.is_compact() {
                self.steps.skip(1 + 2 * width)?;
                let [x, y] = [1, 1 + width].map(|at| (word >> at & ((1 << width) - 1)) as i32);
                break Step::Update {
                    moved: Some(Point::new(x, y, 0)),
                    detail: false,
                };
            }
            if self.steps.take(1)? == 1 {
                break self.moved(false)?;
            }
            match self.steps.take(3)? {
                END => return Ok(None),
                SKIP => self.seat = self.seat.saturating_add(self.steps.take_gamma()?),
                MODE => {
                    self.mode = Mode {
                        width: self.steps.take(6)?.min(32),
                        with_height: self.steps.take(1)? == 1,
                        lag: self.steps.take_gamma()? - 1,
                        layout: self.read_layout()?,
                    }
                }
                MOVE_AND_DETAIL => break self.moved(true)?,
                DETAIL => {
                    break Step::Update {
                        moved: None,
                        detail: true,
                    };
                }
                ENTER => break Step::Enter,
                LEAVE if self.steps.take(1)? == 1 => break Step::Yield,
                LEAVE => break Step::Leave,
                _ => break Step::Destroy,
            }
        };
        let seat = self.seat;
        self.seat = seat.saturating_add(1);
        Ok(Some((seat, step)))
    }

    fn read_layout(&mut self) -> Result<Layout, Malformed> {
        if self.steps.take(1)? == 0 {
            return Ok(Layout::default());
        } else if self.steps.take(1)? == 1 {
            self.layout = Layout::read(&mut self.steps)?;
        }
        Ok(self.layout)
    }

    /// Those of the last step's move, if it had any.
    #[inline]
    pub fn nudges(&self) -> Option<&Nudges> {
        (!self.mode.layout.is_empty()).then_some(&self.nudges)
    }

    #[inline]
    fn moved(&mut self, detail: bool) -> Result<Step, Malformed> {
        let Mode {
            width, with_height, ..
        } = self.mode;
        let (x, y) = (self.steps.take(width)?, self.steps.take(width)?);
        let z = self.steps.take(if with_height { width } else { 0 })?;
        self.nudges = Nudges::read(&mut self.steps, self.mode.layout)?;
        let moved = Some(Point::new(x as i32, y as i32, z as i32));
        Ok(Step::Update { moved, detail })
    }

    /// The point nearest to `known` that ends in the bits of the last step's move.
    #[inline]
    pub fn resolve(&self, low: Point, known: Point) -> Point {
        let unused = 32 - self.mode.width;
        let ahead = |low: i32, known: i32| {
            low.wrapping_sub(known)
                .unbounded_shl(unused)
                .unbounded_shr(unused)
        };
        let z = if self.mode.with_height {
            ahead(low.z, known.z)
        } else {
            0
        };
        known.wrapping_add(Point::new(ahead(low.x, known.x), ahead(low.y, known.y), z))
    }

    /// The tick that the last step's entity has been stepped to.
    #[inline]
    pub fn tick(&self) -> Tick {
        Tick(self.header.frame.0.saturating_sub(self.mode.lag.into()))
    }
}
