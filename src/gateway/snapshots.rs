//! A frame's snapshots between their encoding and their sending.
//!
//! The daemon keeps them until the frame is durable. An extra gateway sends them at once.

use crate::transport::{Endpoint, LinkId};

#[derive(Debug, Default)]
pub struct Snapshots {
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
        self.bytes.len()
    }

    pub(super) fn push_datagram(&mut self, link: LinkId, datagram: &[u8]) {
        self.push(link, datagram, true);
    }

    pub(super) fn push_message(&mut self, link: LinkId, message: &[u8]) {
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

    /// Leaves it empty. What is for a link that has closed meanwhile is dropped.
    pub fn send(&mut self, endpoint: &mut Endpoint) {
        let mut rest = &self.bytes[..];
        for (at, part) in self.parts.iter().enumerate() {
            if let Some([next, .., far]) = self.parts.get(at + 2..at + 7) {
                endpoint.prefetch_link(far.link);
                endpoint.prefetch_key(next.link);
            }
            let bytes;
            (bytes, rest) = rest.split_at(part.len as usize);
            match part.is_datagram {
                true => endpoint.send_datagram(part.link, bytes),
                false => endpoint.send(part.link, bytes),
            }
        }
        self.bytes.clear();
        self.parts.clear();
    }
}
