//! Numbers packed at any width, lowest bit first.

use super::Malformed;

/// The most bits that are put or taken at once.
pub const MAX_WIDTH: u32 = 56;

#[derive(Debug, Default)]
pub struct BitWriter {
    /// The first `full` are written, and the next holds what is pending.
    bytes: Vec<u8>,
    full: usize,
    pending: u64,
    filled: u32,
}

impl BitWriter {
    /// Appends the lowest `width` bits of `number`; `width` is at most 32.
    #[inline]
    pub fn put(&mut self, number: u32, width: u32) {
        self.put_exact(u64::from(number) & ((1 << width) - 1), width);
    }

    /// Appends a number that has no bit above `width`, which is at most [`MAX_WIDTH`].
    #[inline]
    pub fn put_exact(&mut self, number: u64, width: u32) {
        if self.bytes.len() < self.full + 8 {
            self.bytes.resize(self.full + 256, 0);
        }
        // A whole word is stored each time, which costs less than a branch on when one is full.
        let (word, filled) = (self.pending | number << self.filled, self.filled + width);
        self.bytes[self.full..self.full + 8].copy_from_slice(&word.to_le_bytes());
        self.full += filled as usize / 8;
        (self.pending, self.filled) = (word >> (filled & !7), filled & 7);
    }

    /// Elias gamma: few bits for a small number. `number` must not be 0.
    #[inline]
    pub fn put_gamma(&mut self, number: u32) {
        let width = number.ilog2();
        self.put(1 << width, width + 1);
        self.put(number, width);
    }

    /// Whole bytes, the last one padded.
    #[inline]
    pub fn byte_len(&self) -> usize {
        self.full + usize::from(self.filled > 0)
    }

    /// Moves the bits to `out`, and starts again.
    pub fn drain_into(&mut self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.bytes[..self.byte_len()]);
        (self.full, self.pending, self.filled) = (0, 0, 0);
    }
}

#[derive(Debug)]
pub struct BitReader<'a> {
    bytes: &'a [u8],
    /// How many bits were taken.
    taken: usize,
}

impl<'a> BitReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, taken: 0 }
    }

    /// The next [`MAX_WIDTH`] bits at least, with zeros past the end.
    #[inline]
    pub fn peek(&self) -> u64 {
        let rest = self.bytes.get(self.taken / 8..).unwrap_or_default();
        let word = match rest.first_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => (rest.iter().rev()).fold(0, |word, byte| word << 8 | u64::from(*byte)),
        };
        word >> (self.taken % 8)
    }

    #[inline]
    pub fn skip(&mut self, width: u32) -> Result<(), Malformed> {
        self.taken += width as usize;
        (self.taken <= 8 * self.bytes.len())
            .then_some(())
            .ok_or(Malformed)
    }

    #[inline]
    pub fn take(&mut self, width: u32) -> Result<u32, Malformed> {
        let number = self.peek() & ((1 << width) - 1);
        self.skip(width).map(|()| number as u32)
    }

    pub fn take_gamma(&mut self) -> Result<u32, Malformed> {
        for width in 0..32 {
            if self.take(1)? == 1 {
                return Ok(1 << width | self.take(width)?);
            }
        }
        Err(Malformed)
    }
}
