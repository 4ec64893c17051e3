//! The bytes of one file of the embedded journal: a run of *blocks*, one for each write.
//!
//! A power cut can tear the last block anywhere, since its sectors reach the disk in any order.
//! But a block is begun only when the one before it is synced. So a bad block is a torn tail if no
//! later block's header follows it, and damage if one does.

use bytes::{Buf, BufMut, Bytes};

use super::{JournalRecord, Place};

const MAGIC: [u8; 4] = *b"qmj\n";
/// [`MAGIC`], the body's length, its CRC-32, and a CRC-32 of those and of where the block is.
const HEADER: usize = 20;
/// A record's time and length, ahead of its effects.
const LABEL: usize = 16;

/// Only a header that was written at this very place has this sum, and no copy of one in a field.
fn header_sum(fields: &[u8], (chain, first): Place, offset: u64) -> u32 {
    let place = [chain, first, offset].map(u64::to_le_bytes);
    crc32fast::hash(&[fields, place.as_flattened()].concat())
}

/// Replaces `out` with a block for `offset` of the segment that starts at `segment`.
pub fn encode(segment: Place, offset: u64, records: &[JournalRecord], out: &mut Vec<u8>) {
    out.clear();
    out.resize(HEADER, 0);
    for record in records {
        out.put_u64_le(record.unix_millis);
        out.put_u64_le(record.effects.len() as u64);
        out.extend_from_slice(&record.effects);
    }
    let mut header = MAGIC.to_vec();
    header.put_u64_le((out.len() - HEADER) as u64);
    header.put_u32_le(crc32fast::hash(&out[HEADER..]));
    header.put_u32_le(header_sum(&header, segment, offset));
    out[..HEADER].copy_from_slice(&header);
}

/// The length and the sum of the body, if a block starts at `offset`.
fn header(file: &[u8], segment: Place, offset: usize) -> Option<(usize, u32)> {
    let header = file.get(offset..)?.get(..HEADER)?;
    let mut fields = header.strip_prefix(&MAGIC)?;
    let (len, body_sum) = (fields.get_u64_le(), fields.get_u32_le());
    let is_sound = fields.get_u32_le() == header_sum(&header[..HEADER - 4], segment, offset as u64);
    is_sound.then_some((len.try_into().ok()?, body_sum))
}

#[derive(Debug, PartialEq, Eq)]
pub enum End {
    Whole,
    /// The last block, at this offset, is not complete.
    Torn(usize),
    /// The block at this offset was synced, and has changed since.
    Damaged(usize),
}

/// The records of the blocks up to the first bad one.
pub fn decode(file: &Bytes, segment: Place) -> (Vec<JournalRecord>, End) {
    let (mut records, mut offset) = (Vec::new(), 0);
    while offset < file.len() {
        let body = header(file, segment, offset).and_then(|(len, sum)| {
            let body = file[offset + HEADER..].get(..len)?;
            (crc32fast::hash(body) == sum).then(|| file.slice_ref(body))
        });
        let Some(mut body) = body else {
            let is_followed =
                (offset + 1..file.len()).any(|at| header(file, segment, at).is_some());
            // A segment gets its name only once its first block is synced.
            return match is_followed || offset == 0 {
                true => (records, End::Damaged(offset)),
                false => (records, End::Torn(offset)),
            };
        };
        let next = offset + HEADER + body.len();
        while !body.is_empty() {
            let number = segment.1.wrapping_add(records.len() as u64);
            match take_record(&mut body, number) {
                Some(record) => records.push(record),
                None => return (records, End::Damaged(offset)),
            }
        }
        offset = next;
    }
    let end = if file.is_empty() {
        End::Damaged(0)
    } else {
        End::Whole
    };
    (records, end)
}

fn take_record(body: &mut Bytes, number: u64) -> Option<JournalRecord> {
    let mut label = body.get(..LABEL)?;
    let (unix_millis, len) = (label.get_u64_le(), label.get_u64_le().try_into().ok()?);
    body.advance(LABEL);
    let effects = (len <= body.len()).then(|| body.split_to(len))?;
    Some(JournalRecord {
        number,
        unix_millis,
        effects,
    })
}

/// When the segment's first record was cut, from the first bytes of its file.
pub fn start_time(start: [u8; HEADER + 8]) -> u64 {
    (&start[HEADER..]).get_u64_le()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SEGMENT: Place = (77, 5);

    /// Three blocks of two records each, and where each block starts.
    fn sample() -> (Vec<u8>, Vec<JournalRecord>, Vec<usize>) {
        let record = |number| JournalRecord {
            number,
            unix_millis: 1000 + number,
            effects: vec![number as u8; 40].into(),
        };
        let (records, mut file, mut starts) = (Vec::from_iter((5..11).map(record)), vec![], vec![]);
        for pair in records.chunks(2) {
            let mut block = Vec::new();
            encode(SEGMENT, file.len() as u64, pair, &mut block);
            starts.push(file.len());
            file.extend(block);
        }
        (file, records, starts)
    }

    #[test]
    fn a_last_block_that_is_cut_or_lacks_any_run_of_bytes_is_a_torn_tail() {
        let (file, records, starts) = sample();
        assert_eq!(
            decode(&file.clone().into(), SEGMENT),
            (records.clone(), End::Whole)
        );
        let torn = (records[..4].to_vec(), End::Torn(starts[2]));
        for from in starts[2]..file.len() {
            let mut holed = file.clone();
            holed[from..file.len().min(from + 24)].fill(0);
            for bytes in [holed, file[..from.max(starts[2] + 1)].to_vec()] {
                assert_eq!(decode(&bytes.into(), SEGMENT), torn, "from {from}");
            }
        }
    }

    #[test]
    fn any_flipped_bit_in_an_earlier_block_is_damage() {
        let (file, _, starts) = sample();
        for bit in 0..starts[2] * 8 {
            let mut flipped = file.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            let block = starts[usize::from(bit / 8 >= starts[1])];
            assert_eq!(decode(&flipped.into(), SEGMENT).1, End::Damaged(block));
        }
    }

    #[test]
    fn a_segment_under_another_name_is_damage() {
        assert_eq!(decode(&sample().0.into(), (77, 6)).1, End::Damaged(0));
    }
}
