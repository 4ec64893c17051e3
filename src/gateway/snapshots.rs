//! A frame's snapshots between their encoding and their sending.
//!
//! The daemon keeps them until the frame is durable. An extra gateway sends them at once.

use super::ClientLinks;
use crate::transport::LinkId;

#[derive(Debug, Default)]
pub struct Snapshots {
    /// In the order of sending. Those from `used` on are empty, and kept for their memory.
    buffers: Vec<SnapshotBuffer>,
    used: usize,
}

/// What one thread has encoded of one frame. It shares no cache line with another thread's.
#[derive(Debug, Default)]
#[repr(align(128))]
pub(super) struct SnapshotBuffer {
    bytes: Vec<u8>,
    parts: Vec<Part>,
}

#[derive(Clone, Copy, Debug)]
struct Part {
    link: LinkId,
    len: u32,
    is_datagram: bool,
}

impl Snapshots {
    pub fn bytes(&self) -> usize {
        self.buffers.iter().map(|buffer| buffer.bytes.len()).sum()
    }

    /// Empty buffers, which are sent after all earlier ones.
    pub(super) fn append(&mut self, count: usize) -> &mut [SnapshotBuffer] {
        let start = self.used;
        self.used += count;
        let len = self.buffers.len().max(self.used);
        self.buffers.resize_with(len, SnapshotBuffer::default);
        &mut self.buffers[start..self.used]
    }

    /// Leaves it empty. What is for a link that has closed meanwhile is dropped.
    pub(super) fn send(&mut self, links: &mut ClientLinks) {
        for buffer in &mut self.buffers[..std::mem::take(&mut self.used)] {
            buffer.send(links);
        }
    }
}

impl SnapshotBuffer {
    pub fn push_datagram(&mut self, link: LinkId, datagram: &[u8]) {
        self.push(link, datagram, true);
    }

    pub fn push_message(&mut self, link: LinkId, message: &[u8]) {
        self.push(link, message, false);
    }

    fn push(&mut self, link: LinkId, bytes: &[u8], is_datagram: bool) {
        self.bytes.extend_from_slice(bytes);
        let len = bytes.len() as u32;
        self.parts.push(Part {
            link,
            len,
            is_datagram,
        });
    }

    fn send(&mut self, links: &mut ClientLinks) {
        let mut rest = &self.bytes[..];
        for (at, part) in self.parts.iter().enumerate() {
            if let Some([next, .., far]) = self.parts.get(at + 2..at + 7) {
                links.udp.prefetch_link(far.link);
                links.udp.prefetch_key(next.link);
            }
            let bytes;
            (bytes, rest) = rest.split_at(part.len as usize);
            match part.is_datagram {
                true => links.send_datagram(part.link, bytes),
                false => links.send(part.link, bytes),
            }
        }
        self.bytes.clear();
        self.parts.clear();
    }
}
