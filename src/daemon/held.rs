//! What clients and gateways are to be sent once the save that holds it is durable.

use std::collections::VecDeque;

use crate::gateway::Snapshots;
use crate::gateway::requests::{ConnectionId, GatewayEvent};
use crate::model::Tick;
use crate::transport::LinkId;

/// While so much waits, frames are left out. The next one that is sent makes up for them.
const MAX_HELD_BYTES: usize = 256 << 20;

/// All that one save makes safe to send.
#[derive(Debug, Default)]
pub(super) struct Output {
    save: u64,
    /// For the built-in gateway.
    pub events: Vec<(ConnectionId, GatewayEvent)>,
    pub snapshots: Snapshots,
    pub messages: Vec<GatewayMessage>,
    /// The last frame that it has a part of.
    pub frame: Option<Tick>,
}

#[derive(Debug)]
pub(super) struct GatewayMessage {
    pub link: LinkId,
    pub bytes: Vec<u8>,
    /// The frame that it is a part of.
    pub frame: Option<Tick>,
}

#[derive(Debug, Default)]
pub(super) struct Held {
    /// By rising save.
    outputs: VecDeque<Output>,
    /// The buffer of snapshots that were sent, to be used again.
    spare: Snapshots,
}

impl Held {
    /// Where to put what waits for that save. Save 0 is durable from the start.
    pub fn until(&mut self, save: u64) -> &mut Output {
        let at = self.outputs.partition_point(|output| output.save < save);
        if self
            .outputs
            .get(at)
            .is_none_or(|output| output.save != save)
        {
            let snapshots = std::mem::take(&mut self.spare);
            self.outputs.insert(
                at,
                Output {
                    save,
                    snapshots,
                    ..Output::default()
                },
            );
        }
        &mut self.outputs[at]
    }

    /// The last save that anything waits for.
    pub fn awaited(&self) -> u64 {
        self.outputs.back().map_or(0, |output| output.save)
    }

    pub fn is_full(&self) -> bool {
        let bytes = |output: &Output| {
            let messages = output.messages.iter().map(|message| message.bytes.len());
            output.snapshots.bytes() + messages.sum::<usize>()
        };
        self.outputs.iter().map(bytes).sum::<usize>() > MAX_HELD_BYTES
    }

    /// The oldest output that may go, now that all up to `saved` is durable.
    pub fn pop(&mut self, saved: u64) -> Option<Output> {
        self.outputs.pop_front_if(|output| output.save <= saved)
    }

    pub fn recycle(&mut self, sent: Snapshots) {
        self.spare = sent;
    }
}
