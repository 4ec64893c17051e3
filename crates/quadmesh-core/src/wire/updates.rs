//! The moves and field changes of one tick on a mesh link: a commit's, or a node's ghosts'.
//!
//! Updates come in rising order of handle, so none comes twice. Each starts with a byte: the
//! width of its move in bits 0 and 1, whether fields follow in bit 2, and in the rest how many
//! handles it skips. A walking entity takes three bytes.

use super::{Cursor, Malformed, put_varint};
use crate::model::{Handle, Point};

const STILL: u8 = 0;
const FLAT_8: u8 = 1;
const FULL_16: u8 = 2;
const FULL_32: u8 = 3;
const HAS_FIELDS: u8 = 4;
const LONG_GAP: u32 = 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Update {
    pub handle: Handle,
    pub step: Point,
    /// A bit for each field that changed. Their changes follow, lowest first.
    pub fields: u64,
}

/// The numbers of the fields in a mask, lowest first.
pub fn fields_in(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let number = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        number
    })
}

#[derive(Debug, Default)]
pub struct UpdateWriter {
    bytes: Vec<u8>,
    next: u32,
}

impl UpdateWriter {
    /// Writes behind what `bytes` holds.
    pub fn appending(bytes: Vec<u8>) -> Self {
        Self { bytes, next: 0 }
    }

    pub fn into_vec(self) -> Vec<u8> {
        self.bytes
    }

    /// Returns where to put the changes of the update's fields.
    #[inline(always)]
    pub fn put(&mut self, update: Update) -> &mut Vec<u8> {
        let Point { x, y, z } = update.step;
        let span = x.unsigned_abs() | y.unsigned_abs() | z.unsigned_abs();
        let width = match span {
            0 => STILL,
            1..0x80 if z == 0 => FLAT_8,
            1..0x8000 => FULL_16,
            _ => FULL_32,
        };
        let gap = update.handle.0 - self.next;
        self.next = update.handle.0 + 1;
        let has_fields = if update.fields == 0 { 0 } else { HAS_FIELDS };
        let out = &mut self.bytes;
        out.push((gap.min(LONG_GAP) as u8) << 3 | has_fields | width);
        if gap >= LONG_GAP {
            put_varint(out, gap.into());
        }
        match width {
            STILL => {}
            FLAT_8 => out.extend([x as u8, y as u8]),
            FULL_16 => out.extend([x, y, z].map(|n| (n as i16).to_le_bytes()).as_flattened()),
            _ => out.extend([x, y, z].map(i32::to_le_bytes).as_flattened()),
        }
        if update.fields != 0 {
            put_varint(out, update.fields);
        }
        out
    }

    pub fn finish(self) -> bytes::Bytes {
        self.bytes.into()
    }
}

#[derive(Debug)]
pub struct UpdateReader<'a> {
    /// After each update, at the changes of its fields, which the caller must read.
    pub cursor: Cursor<'a>,
    next: u32,
}

impl<'a> UpdateReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            cursor: Cursor(bytes),
            next: 0,
        }
    }

    #[inline(always)]
    pub fn read(&mut self) -> Result<Option<Update>, Malformed> {
        let cursor = &mut self.cursor;
        let Ok(head) = cursor.byte() else {
            return Ok(None);
        };
        let gap = match u32::from(head >> 3) {
            LONG_GAP => cursor.narrow()?,
            short => short,
        };
        let handle = self.next.checked_add(gap).ok_or(Malformed)?;
        self.next = handle.checked_add(1).ok_or(Malformed)?;
        let step = match head & 3 {
            STILL => Point::default(),
            FLAT_8 => {
                let [x, y] = cursor.array()?;
                Point::new((x as i8).into(), (y as i8).into(), 0)
            }
            FULL_16 => {
                let mut axis = || cursor.array().map(|n| i16::from_le_bytes(n).into());
                Point::new(axis()?, axis()?, axis()?)
            }
            _ => {
                let mut axis = || cursor.array().map(i32::from_le_bytes);
                Point::new(axis()?, axis()?, axis()?)
            }
        };
        let fields = match head & HAS_FIELDS {
            0 => 0,
            _ => cursor.varint()?,
        };
        Ok(Some(Update {
            handle: Handle(handle),
            step,
            fields,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn updates_of_every_width_come_back_as_they_went() {
        let mut rng = fastrand::Rng::with_seed(5);
        let mut handle = 0;
        let updates: Vec<_> = (0..5000)
            .map(|_| {
                handle += rng.u32(1..70);
                let scale = rng.u8(..32);
                let mut axis = || rng.i32(-1..=1).wrapping_mul(rng.i32(..) >> scale);
                Update {
                    handle: Handle(handle),
                    step: Point::new(axis(), axis(), axis()),
                    fields: rng.u64(..) >> rng.u8(..64),
                }
            })
            .collect();
        let mut writer = UpdateWriter::default();
        for update in &updates {
            writer.put(*update);
        }
        let bytes = writer.finish();
        let mut reader = UpdateReader::new(&bytes);
        let read: Vec<_> = std::iter::from_fn(|| reader.read().unwrap()).collect();
        assert_eq!(read, updates);
    }
}
