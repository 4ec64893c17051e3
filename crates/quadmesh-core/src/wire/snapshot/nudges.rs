//! The small changes of vectors and rotations that go with a move.
//!
//! Like a move, a *nudge* is the low bits of the new value: enough of them that any value which the
//! client may hold leads to only one answer. It is exact, so a vector must be in whole steps.

use super::Mode;
use crate::model::Value;
use crate::wire::Malformed;
use crate::wire::bits::{BitReader, BitWriter};
use crate::wire::geometry::{set_steps, steps_of};

/// Fields that one move can carry.
const MAX_NUDGES: usize = 3;
/// Bits for each part. With these, a whole nudge fits one word.
const MAX_WIDTH: u32 = 13;
const WIDTH_BITS: u32 = 4;
/// A field's number, and above it the mask of its parts.
const ENTRY_BITS: u32 = 10;

/// Which parts of which fields each move carries. The default has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Layout(u32);

impl Layout {
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    fn len(self) -> usize {
        (32 - self.0.leading_zeros()).div_ceil(ENTRY_BITS) as usize
    }

    /// Each field's number, and the mask of its parts.
    #[inline]
    fn entries(self) -> impl Iterator<Item = (usize, u32)> {
        let entries = (0..self.len() as u32).map(move |at| self.0 >> (ENTRY_BITS * at));
        entries.map(|entry| (entry as usize & 63, entry >> 6 & 15))
    }

    pub(super) fn put(self, out: &mut BitWriter) {
        out.put(self.len() as u32, 2);
        out.put(self.0, ENTRY_BITS * self.len() as u32);
    }

    pub(super) fn read(bits: &mut BitReader<'_>) -> Result<Self, Malformed> {
        let len = bits.take(2)?;
        bits.take(ENTRY_BITS * len).map(Self)
    }
}

/// Those of one move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Nudges {
    layout: Layout,
    /// Each is its width, and then its parts.
    words: [u64; MAX_NUDGES],
}

#[inline]
fn word_len(word: u64, parts: u32) -> u32 {
    WIDTH_BITS + (word as u32 & 15) * parts.count_ones()
}

impl Nudges {
    /// The greatest distance that one covers, in steps.
    pub const REACH: u32 = (1 << (MAX_WIDTH - 1)) - 1;

    #[inline]
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// Adds a field that differs from whatever the client holds in no other `parts`, and by at most
    /// `distance` steps. Returns false if it must go whole.
    #[inline]
    pub fn add(&mut self, number: usize, value: &Value, (parts, distance): (u32, u32)) -> bool {
        let at = self.layout.len();
        let fits = at < MAX_NUDGES && distance <= Self::REACH && parts != 0;
        let Some(steps) = steps_of(value).filter(|_| fits) else {
            return false;
        };
        let width = Mode::width_for(distance);
        let (mut word, mut len) = (u64::from(width), WIDTH_BITS);
        for (part, step) in steps.into_iter().enumerate() {
            let taken = width * (parts >> part & 1);
            word |= (step as u64 & ((1 << taken) - 1)) << len;
            len += taken;
        }
        self.words[at] = word;
        self.layout.0 |= (number as u32 | parts << 6) << (ENTRY_BITS * at as u32);
        true
    }

    #[inline]
    fn sized_words(&self) -> impl Iterator<Item = (u64, u32)> {
        let words = self.words.iter().zip(self.layout.entries());
        words.map(|(word, (_, parts))| (*word, word_len(*word, parts)))
    }

    #[inline]
    pub fn bit_len(&self) -> usize {
        self.sized_words().map(|it| it.1 as usize).sum()
    }

    /// Each field's number, and the bits that it takes.
    pub fn field_bits(&self) -> impl Iterator<Item = (usize, u32)> {
        let sizes = self.layout.entries().zip(self.sized_words());
        sizes.map(|((number, _), (_, bits))| (number, bits))
    }

    #[inline]
    pub(super) fn put(&self, out: &mut BitWriter) {
        for word in self.sized_words() {
            out.put_run(std::iter::once(word), 0);
        }
    }

    #[inline]
    pub(super) fn read(bits: &mut BitReader<'_>, layout: Layout) -> Result<Self, Malformed> {
        let mut words = [0; MAX_NUDGES];
        for (word, (_, parts)) in words.iter_mut().zip(layout.entries()) {
            let next = bits.peek();
            if next as u32 & 15 > MAX_WIDTH {
                return Err(Malformed);
            }
            bits.skip(word_len(next, parts))?;
            *word = next & ((1 << word_len(next, parts)) - 1);
        }
        Ok(Self { layout, words })
    }

    /// Gives each part the nearest value that ends in its bits.
    #[inline]
    pub fn apply(&self, values: &mut [Value]) -> Result<(), Malformed> {
        for (word, (number, parts)) in self.words.iter().zip(self.layout.entries()) {
            let value = values.get_mut(number).ok_or(Malformed)?;
            let mut steps = steps_of(value).ok_or(Malformed)?;
            let (width, mut bits) = (*word as u32 & 15, word >> WIDTH_BITS);
            for (_, step) in (0..).zip(&mut steps).filter(|it| parts >> it.0 & 1 == 1) {
                let ahead = (bits as i32).wrapping_sub(*step).unbounded_shl(32 - width);
                *step += ahead.unbounded_shr(32 - width);
                bits >>= width;
            }
            set_steps(value, steps);
        }
        Ok(())
    }
}
