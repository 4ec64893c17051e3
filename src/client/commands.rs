//! Commands from when the game sends them until they are answered.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::model::limits::MAX_OPEN_COMMANDS;
use crate::wire::client::FromClient;

/// Commands without an answer; past it, the game is told to wait.
const MAX_PENDING: usize = 1024;

#[derive(Debug, Default)]
pub struct Commands {
    pending: BTreeMap<u64, Bytes>,
    last: u64,
    /// The last that the world has, or that is on its way over this link.
    pub sent: u64,
}

impl Commands {
    pub fn push(&mut self, body: &[u8]) -> Option<u64> {
        (self.pending.len() < MAX_PENDING).then(|| {
            self.last += 1;
            self.pending.insert(self.last, Bytes::copy_from_slice(body));
            self.last
        })
    }

    /// The next to send, unless too many wait for their answers.
    pub fn next(&mut self) -> Option<FromClient> {
        let number = self.sent + 1;
        let body = self.pending.get(&number)?;
        let open = self.pending.range(..number).count() as u64;
        (open < MAX_OPEN_COMMANDS).then(|| {
            self.sent = number;
            FromClient::Command {
                number,
                body: body.clone(),
            }
        })
    }

    /// Returns whether this is the command's first answer.
    pub fn answered(&mut self, number: u64) -> bool {
        self.pending.remove(&number).is_some()
    }
}
