//! Numbers packed at any width, lowest bit first.

use super::Malformed;

#[derive(Debug, Default)]
pub struct BitWriter {
    bytes: Vec<u8>,
    pending: u64,
    filled: u32,
}

impl BitWriter {
    /// Appends the lowest `width` bits of `number`; `width` is at most 32.
    #[inline]
    pub fn put(&mut self, number: u32, width: u32) {
        self.pending |= (u64::from(number) & ((1 << width) - 1)) << self.filled;
        self.filled += width;
        if self.filled >= 32 {
            self.bytes.extend((self.pending as u32).to_le_bytes());
            self.pending >>= 32;
            self.filled -= 32;
        }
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
        self.bytes.len() + self.filled.div_ceil(8) as usize
    }

    /// Moves the bits to `out`, and starts again.
    pub fn drain_into(&mut self, out: &mut Vec<u8>) {
        out.append(&mut self.bytes);
        out.extend(&self.pending.to_le_bytes()[..self.filled.div_ceil(8) as usize]);
        (self.pending, self.filled) = (0, 0);
    }
}

#[derive(Debug)]
pub struct BitReader<'a> {
    bytes: &'a [u8],
    pending: u64,
    filled: u32,
}

impl<'a> BitReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            pending: 0,
            filled: 0,
        }
    }

    #[inline]
    pub fn take(&mut self, width: u32) -> Result<u32, Malformed> {
        while self.filled < width {
            let byte = self.bytes.split_off_first().ok_or(Malformed)?;
            self.pending |= u64::from(*byte) << self.filled;
            self.filled += 8;
        }
        let number = self.pending & ((1 << width) - 1);
        self.pending >>= width;
        self.filled -= width;
        Ok(number as u32)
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
