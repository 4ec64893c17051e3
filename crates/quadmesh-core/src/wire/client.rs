//! What a gateway and a client say to each other, snapshots apart.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Cursor, Malformed, put_varint};
use crate::model::limits::{MAX_BODY_BYTES, MAX_INPUT_BYTES};
use crate::model::{ClassId, EntityId, Focus, Point, Rules, Schema, SessionId, Tick, TimeRate};

/// The largest message that a client sends.
pub const MAX_FROM_CLIENT: usize = MAX_BODY_BYTES + 64;
/// The largest that it gets: a schema, or a snapshot of the largest entity.
pub const MAX_TO_CLIENT: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FromClient {
    /// Commands are numbered from 1 in each session.
    Command { number: u64, request: Request },
    /// `rate` is the most frames a second that it wants; 0 is all of them.
    Interest { focus: Option<Focus>, rate: u32 },
    /// Acknowledges a snapshot that came on the stream.
    Applied(u64),
    /// Answers each welcome but the first on a link.
    Resumed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// For the game to read.
    Command(Bytes),
    Proposal {
        /// `None` proposes a new one.
        entity: Option<EntityId>,
        class: ClassId,
        point: Option<Point>,
        /// Written by [`super::encode_fields`].
        fields: Bytes,
    },
}

impl Request {
    pub fn body(&self) -> &Bytes {
        match self {
            Self::Command(body) | Self::Proposal { fields: body, .. } => body,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToClient {
    /// It comes again if an extra gateway has kept the link while it had no daemon.
    Welcome(Welcome),
    Schema(Schema),
    /// Replaces the ticket before it.
    Ticket(Bytes),
    /// Notices are numbered from 1 in each session, and kept until they are read.
    Notice {
        number: u64,
        notice: Notice,
    },
    /// A snapshot too large for a datagram.
    Snapshot(Bytes),
    /// All that was in its first focus has been acknowledged.
    ViewComplete,
    /// The notices up to this one are saved, and with them the commands that they answer.
    Durable(u64),
    /// A link begins at the full rate.
    TimeRate(TimeRate),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Welcome {
    /// The version that the link speaks. It comes first in every version.
    pub protocol: u16,
    pub rules: Rules,
    pub term: u64,
    pub session: SessionId,
    pub progress: Progress,
    /// A credential with which to resume this session; empty for an admin.
    pub ticket: Bytes,
}

/// How far the world has a session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The client sends those after it again.
    pub last_command: u64,
    pub last_notice: u64,
    /// Those that the client may not have heard of, oldest first.
    pub restarts: Vec<Restart>,
}

/// The daemon began `term` from a saved world in which the session had had so many notices. Any
/// later ones that the client read in an earlier term are undone, and their numbers are used again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Restart {
    pub term: u64,
    pub notices: u64,
}

impl Progress {
    /// How many notices are left of those that a client read up to `term`, if a restart followed.
    pub fn notices_kept(&self, term: u64) -> Option<u64> {
        let next = self.restarts.iter().find(|restart| restart.term > term);
        // A store that has lost writes counts the same terms again.
        next.or(self.restarts.last()).map(|restart| restart.notices)
    }
}

/// The store holds it as it is, so variants are only ever appended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Notice {
    /// `frame` is the first that shows what the command did.
    Answer {
        command: u64,
        frame: Tick,
        outcome: Result<Bytes, String>,
    },
    /// `about` is the entity whose viewers it is for, or `None` if it is for this player alone.
    Event {
        about: Option<EntityId>,
        body: Bytes,
    },
    /// In place of an answer: the game read the command, and gave none.
    Unanswered { command: u64 },
}

impl Notice {
    /// About what it takes in memory.
    pub fn size(&self) -> usize {
        64 + match self {
            Self::Answer {
                outcome: Ok(body), ..
            }
            | Self::Event { body, .. } => body.len(),
            Self::Answer {
                outcome: Err(reason),
                ..
            } => reason.len(),
            Self::Unanswered { .. } => 0,
        }
    }
}

/// An input begins with the time that its client was showing, in so many parts of a tick.
const SHOWN_STEPS: f64 = 64.0;
const SHOWN_BYTES: usize = 2;

/// The datagram that a client sends each tick. Its inputs follow, each behind a byte of length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InputPacket {
    /// The newest snapshot applied, or 0.
    pub snapshot: u64,
    /// Bit `n` says that the snapshot `n + 1` before it was applied too.
    pub earlier: u32,
    /// When the newest came, in wrapping milliseconds on any clock of the client's.
    pub arrived: u16,
    pub notices_read: u64,
    pub first_input: u64,
}

impl InputPacket {
    pub fn put(&self, out: &mut Vec<u8>) {
        put_varint(out, self.snapshot);
        out.extend(self.earlier.to_le_bytes());
        out.extend(self.arrived.to_le_bytes());
        put_varint(out, self.notices_read);
        put_varint(out, self.first_input);
    }

    /// `shown` is the time that the client was showing. Only its low bits are sent.
    pub fn put_input(out: &mut Vec<u8>, shown: f64, input: &[u8]) {
        out.push((SHOWN_BYTES + input.len()) as u8);
        out.extend(((shown * SHOWN_STEPS).round() as u64 as u16).to_le_bytes());
        out.extend(input);
    }

    /// Splits what [`Self::read_input`] gave into the time nearest to `now`, and the game's bytes.
    pub fn open_input(input: &[u8], now: Tick) -> (f64, &[u8]) {
        let (low, body) = input
            .split_first_chunk()
            .unwrap_or((&[0; SHOWN_BYTES], &[]));
        let now_low = now.0.wrapping_mul(SHOWN_STEPS as u64) as u16;
        let ahead = u16::from_le_bytes(*low).wrapping_sub(now_low) as i16;
        (now.0 as f64 + f64::from(ahead) / SHOWN_STEPS, body)
    }

    pub fn read(cursor: &mut Cursor<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            snapshot: cursor.varint()?,
            earlier: u32::from_le_bytes(cursor.array()?),
            arrived: u16::from_le_bytes(cursor.array()?),
            notices_read: cursor.varint()?,
            first_input: cursor.varint()?,
        })
    }

    pub fn read_input<'a>(cursor: &mut Cursor<'a>) -> Result<&'a [u8], Malformed> {
        match cursor.byte()? {
            len if (SHOWN_BYTES..=SHOWN_BYTES + MAX_INPUT_BYTES).contains(&len.into()) => {
                cursor.bytes(len.into())
            }
            _ => Err(Malformed),
        }
    }

    /// Records that a snapshot was applied.
    pub fn acknowledge(&mut self, snapshot: u64) {
        let shifted = |bits: u32, by: u64| bits.unbounded_shl(by.min(32) as u32);
        if snapshot > self.snapshot {
            let ahead = snapshot - self.snapshot;
            self.earlier = shifted(self.earlier, ahead) | shifted(1, ahead - 1);
            self.snapshot = snapshot;
        } else if snapshot < self.snapshot {
            self.earlier |= shifted(1, self.snapshot - snapshot - 1);
        }
    }

    pub fn acknowledges(&self, snapshot: u64) -> bool {
        match self.snapshot.checked_sub(snapshot) {
            Some(0) => true,
            Some(behind @ 1..=32) => self.earlier >> (behind - 1) & 1 == 1,
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_input_packet_acknowledges_exactly_the_recent_snapshots_that_were_applied() {
        let mut input_packet = InputPacket::default();
        for snapshot in [3, 60, 93, 90, 61, 92] {
            input_packet.acknowledge(snapshot);
        }
        let acknowledged: Vec<_> = (1..200).filter(|n| input_packet.acknowledges(*n)).collect();
        assert_eq!(acknowledged, [61, 90, 92, 93]);
    }
}
