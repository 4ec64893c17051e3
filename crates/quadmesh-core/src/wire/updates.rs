//! The moves and field changes of one tick on a mesh link: a commit's, or a node's ghosts'.
//!
//! Updates come in rising order of handle, so none comes twice. Each starts with a byte: the
//! width of its move in bits 0 and 1, whether fields follow in bit 2, and in the rest how many
//! handles it skips. A walking entity takes three bytes.

use serde::{Deserialize, Serialize};

use super::{Cursor, Malformed, put_varint};
use crate::model::{Handle, Point};

const STILL: u8 = 0;
const FLAT_8: u8 = 1;
const FULL_16: u8 = 2;
const FULL_32: u8 = 3;
const HAS_FIELDS: u8 = 4;
const LONG_GAP: u32 = 31;
const MAX_SEEK_POINTS: usize = 256;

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

    /// Moves all of `later` behind its own updates, as if they had been put here.
    ///
    /// # Panics
    /// If a handle there is not above all of its own.
    pub fn append(&mut self, later: &mut Self) {
        let mut reader = UpdateReader::new(&later.bytes);
        if let Some(first) = reader.read().expect("a writer wrote it") {
            self.put(first).extend_from_slice(reader.cursor.0);
            self.next = std::mem::take(&mut later.next);
        }
        later.bytes.clear();
    }

    /// Where the next update will be.
    pub fn seek_point(&self) -> SeekPoint {
        SeekPoint {
            offset: self.bytes.len() as u32,
            next: Handle(self.next),
        }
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

/// A place between two updates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeekPoint {
    pub offset: u32,
    /// One above the handle of the update before.
    pub next: Handle,
}

/// The updates from one seek point to the next.
#[derive(Debug)]
pub struct UpdateRun<'a> {
    bytes: &'a [u8],
    next: Handle,
    /// That of the following run.
    last_next: Option<Handle>,
}

impl<'a> UpdateRun<'a> {
    pub fn all(bytes: &'a [u8], points: &[SeekPoint]) -> Result<Vec<Self>, Malformed> {
        if points.len() > MAX_SEEK_POINTS {
            return Err(Malformed);
        }
        let (mut start, mut next) = (0, Handle(0));
        let run = |point: Option<&SeekPoint>| {
            let end = point.map_or(bytes.len(), |point| point.offset as usize);
            let run = Self {
                bytes: bytes.get(start..end).ok_or(Malformed)?,
                next,
                last_next: point.map(|point| point.next),
            };
            (start, next) = (end, run.last_next.unwrap_or(next));
            Ok(run)
        };
        points.iter().map(Some).chain([None]).map(run).collect()
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn reader(&self) -> UpdateReader<'a> {
        UpdateReader {
            cursor: Cursor(self.bytes),
            next: self.next.0,
        }
    }

    /// If this holds for each run, they were read just as one reader would have read them all.
    pub fn check_end(&self, reader: &UpdateReader<'_>) -> Result<(), Malformed> {
        let fits = self.last_next.is_none_or(|next| next.0 == reader.next);
        fits.then_some(()).ok_or(Malformed)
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

        let (mut joined, mut points) = (UpdateWriter::default(), Vec::new());
        for some in updates.chunks(700) {
            let mut part = UpdateWriter::default();
            some.iter().for_each(|update| _ = part.put(*update));
            joined.append(&mut part);
            points.push(joined.seek_point());
        }
        assert_eq!(joined.finish(), bytes);
        let read_runs = |points: &[SeekPoint]| {
            let mut read = Vec::new();
            for run in UpdateRun::all(&bytes, points)? {
                let mut reader = run.reader();
                while let Some(update) = reader.read()? {
                    read.push(update);
                }
                run.check_end(&reader)?;
            }
            Ok(read)
        };
        assert_eq!(read_runs(&points), Ok(updates));
        let spoilers: [fn(&mut Vec<SeekPoint>); 4] = [
            |points| points[2].next.0 -= 1,
            |points| points[2].offset = u32::MAX,
            |points| points.swap(1, 2),
            |points| points.resize(MAX_SEEK_POINTS + 1, points[7]),
        ];
        for spoil in spoilers {
            let mut spoilt = points.clone();
            spoil(&mut spoilt);
            assert_eq!(read_runs(&spoilt), Err(Malformed));
        }
    }
}
