//! Carrying a client's link over from one of its gateway's links to the daemon to the next.
//!
//! The client is welcomed a second time, and nothing that it sent before it read that welcome
//! reaches the daemon: its numbers of commands, inputs and notices may mean something else there.
//! On the stream, the client's `Resumed` marks that point. Datagrams can overtake the stream, so
//! no snapshot is sent before `Resumed`, and an input packet counts if it acknowledges a later one.

use crate::wire::Malformed;
use crate::wire::client::InputPacket;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resumption {
    /// Input packets count from those that acknowledge this snapshot. It is 0 on a new link.
    Live { first_snapshot: u64 },
    /// The daemon has yet to admit the session again.
    Suspended,
    /// The client has yet to answer the second welcome.
    Welcomed,
}

impl Default for Resumption {
    fn default() -> Self {
        Self::Live { first_snapshot: 0 }
    }
}

impl Resumption {
    pub fn is_live(self) -> bool {
        matches!(self, Self::Live { .. })
    }

    pub fn passes(self, packet: &InputPacket) -> bool {
        matches!(self, Self::Live { first_snapshot } if packet.snapshot >= first_snapshot)
    }

    pub fn welcome(&mut self) {
        if *self == Self::Suspended {
            *self = Self::Welcomed;
        }
    }

    /// Takes the client's `Resumed`. `first_snapshot` is the next that it will be sent.
    pub fn confirm(&mut self, first_snapshot: u64) -> Result<(), Malformed> {
        if *self != Self::Welcomed {
            return Err(Malformed);
        }
        *self = Self::Live { first_snapshot };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_input_packet_written_after_the_second_welcome_passes() {
        let acknowledging = |snapshot| InputPacket {
            snapshot,
            ..InputPacket::default()
        };
        assert!(Resumption::default().passes(&acknowledging(0)));
        let mut resumption = Resumption::Suspended;
        assert!(!resumption.passes(&acknowledging(7)));
        resumption.welcome();
        assert!(!resumption.passes(&acknowledging(7)));
        resumption.confirm(8).unwrap();
        assert!(resumption.passes(&acknowledging(8)));
        assert!(!resumption.passes(&acknowledging(7)), "a late one");
    }

    #[test]
    fn an_answer_to_no_second_welcome_is_malformed() {
        let mut first = Resumption::default();
        first.welcome();
        for mut resumption in [first, Resumption::Suspended] {
            assert!(resumption.confirm(1).is_err());
        }
    }
}
