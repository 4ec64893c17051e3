//! Entries as bytes, end to end: the form of a pack's blocks and of the log's pages.

use std::ops::Range;

use bytes::Bytes;

use crate::wire::{Cursor, Malformed, put_varint};

/// A key with its value, or with `None` if it has been removed.
pub type Entry = (Bytes, Option<Bytes>);

pub fn put_entry(out: &mut Vec<u8>, key: &[u8], value: Option<&[u8]>) {
    put_varint(out, key.len() as u64);
    out.extend_from_slice(key);
    put_varint(out, value.map_or(0, |value| value.len() as u64 + 1));
    out.extend_from_slice(value.unwrap_or_default());
}

#[derive(Debug)]
pub struct Block {
    bytes: Bytes,
    /// Where each entry's key and value are.
    spans: Vec<(Range<u32>, Option<Range<u32>>)>,
}

impl Block {
    pub fn parse(bytes: Bytes) -> Result<Self, Malformed> {
        let end = u32::try_from(bytes.len()).map_err(|_| Malformed)?;
        let (mut cursor, mut spans) = (Cursor(&bytes), Vec::new());
        let take = |cursor: &mut Cursor<'_>, len: u64| {
            let start = end - cursor.0.len() as u32;
            cursor.bytes(len).map(|_| start..start + len as u32)
        };
        while !cursor.is_empty() {
            let len = cursor.varint()?;
            let key = take(&mut cursor, len)?;
            let len = cursor.varint()?.checked_sub(1);
            spans.push((key, len.map(|len| take(&mut cursor, len)).transpose()?));
        }
        Ok(Self { bytes, spans })
    }

    /// What it takes in memory.
    pub fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.spans[..])
    }

    fn slice(&self, span: &Range<u32>) -> Bytes {
        self.bytes.slice(span.start as usize..span.end as usize)
    }

    /// In the order in which they were put.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.entries_from(&[])
    }

    /// For a block in the order of its keys: the entries from `key` on.
    pub fn entries_from(&self, key: &[u8]) -> impl Iterator<Item = Entry> + use<'_> {
        let is_before =
            |(own, _): &(Range<u32>, _)| &self.bytes[own.start as usize..own.end as usize] < key;
        let spans = self.spans[self.spans.partition_point(is_before)..].iter();
        spans.map(|(key, value)| (self.slice(key), value.as_ref().map(|it| self.slice(it))))
    }
}
