//! The first message of every link, and the last: why it was closed.
//!
//! Peers of different versions must understand both, so they can grow only at their ends.

use std::fmt;
use std::ops::RangeInclusive;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Cursor, Malformed, decode_front, encode};

/// The only version that this build speaks. `docs/protocol.md` says how another is added.
pub const PROTOCOL_VERSION: u16 = 2;

/// The detail of a refusal must fit the packet that closes the link.
const MAX_DETAIL_BYTES: usize = 480;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Node,
    Player,
    /// A client that holds the secret: it has no avatar, and its commands go to the world.
    Admin,
    Gateway,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hello {
    pub role: Role,
    pub credential: Bytes,
    pub game_version: String,
}

/// Which client a hello is from, and which of its hellos it is. They can overtake each other on
/// their ways through different gateways.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    /// From 1.
    pub number: u64,
    /// Random. A connect token belongs to the first client that shows it.
    pub client: u64,
}

impl Hello {
    pub fn encode(&self) -> Vec<u8> {
        self.encode_attempt(Attempt::default())
    }

    /// The oldest and the newest version that the peer speaks come first.
    pub fn encode_attempt(&self, attempt: Attempt) -> Vec<u8> {
        let version = PROTOCOL_VERSION.to_le_bytes();
        [&version[..], &version, &encode(&(self, attempt))].concat()
    }

    /// What a later version has put behind that is passed over.
    pub fn decode(bytes: &[u8]) -> Result<(Self, Attempt), Refusal> {
        let mut cursor = Cursor(bytes);
        let mut version = || cursor.array().map(u16::from_le_bytes);
        check_offer(version()?..=version()?)?;
        Ok(decode_front(cursor.0)?)
    }
}

fn check_offer(offer: RangeInclusive<u16>) -> Result<(), Refusal> {
    if offer.contains(&PROTOCOL_VERSION) {
        return Ok(());
    }
    let (oldest, newest) = offer.into_inner();
    let theirs = match oldest == newest {
        true => oldest.to_string(),
        false => format!("{oldest} to {newest}"),
    };
    let advice = match newest < PROTOCOL_VERSION {
        true => "rebuild this program with the server's release of quadmesh",
        false => "update the server",
    };
    let detail = format!("the server speaks protocol {PROTOCOL_VERSION}, not {theirs}; {advice}");
    Err(Refusal::new(RefusalKind::Protocol, detail))
}

/// The kinds of reason for which the daemon turns a peer away or closes its link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum RefusalKind {
    /// The two ends have no version of the protocol in common.
    Protocol,
    /// Its credential is wrong, expired, used up or for another role.
    Credential,
    /// It runs a version of the game that is not accepted.
    GameVersion,
    /// There is no room for it now.
    Full,
    /// Another node of that name is attached.
    NameTaken,
    /// A node's name, capacity or classes, or a client's classes, do not fit the world.
    Registration,
    /// It sent what it may not.
    Malformed,
    /// A node's commit was refused whole.
    Commit,
    /// It was silent, or too far behind.
    Overdue,
    /// The game refused the player's first join, or despawned the avatar.
    Game,
    /// The player logged in again elsewhere.
    Replaced,
    /// An operator ended the session.
    Kicked,
    /// The session that it wanted to resume has ended.
    SessionEnded,
    /// The daemon is stopping.
    Stopping,
    /// The peer itself chose to go.
    Left,
    /// It sent more than a client may.
    Flooding,
    /// It did not acknowledge its first view in time.
    Baseline,
    /// The player's avatar, join or commands made the game fail. They cannot play until an
    /// operator releases or deletes those.
    Quarantined,
}

impl RefusalKind {
    #[doc(hidden)]
    pub const ALL: [Self; 18] = [
        Self::Protocol,
        Self::Credential,
        Self::GameVersion,
        Self::Full,
        Self::NameTaken,
        Self::Registration,
        Self::Malformed,
        Self::Commit,
        Self::Overdue,
        Self::Game,
        Self::Replaced,
        Self::Kicked,
        Self::SessionEnded,
        Self::Stopping,
        Self::Left,
        Self::Flooding,
        Self::Baseline,
        Self::Quarantined,
    ];

    /// Its label in the metrics.
    #[doc(hidden)]
    pub fn name(self) -> &'static str {
        match self {
            Self::Protocol => "protocol",
            Self::Credential => "credential",
            Self::GameVersion => "game_version",
            Self::Full => "full",
            Self::NameTaken => "name_taken",
            Self::Registration => "registration",
            Self::Malformed => "malformed",
            Self::Commit => "commit",
            Self::Overdue => "overdue",
            Self::Game => "game",
            Self::Replaced => "replaced",
            Self::Kicked => "kicked",
            Self::SessionEnded => "session_ended",
            Self::Stopping => "stopping",
            Self::Left => "left",
            Self::Flooding => "flooding",
            Self::Baseline => "baseline",
            Self::Quarantined => "quarantined",
        }
    }
}

/// Why the daemon turned a peer away or closed its link.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refusal {
    /// For a program to act on.
    pub kind: RefusalKind,
    /// For a person to read.
    pub detail: String,
    /// With a wrong game version: the right one.
    pub game_version: Option<String>,
    /// With a wrong game version: where to get the right one, if the operator has said.
    pub update_url: Option<String>,
}

impl Refusal {
    #[doc(hidden)]
    pub fn new(kind: RefusalKind, detail: impl fmt::Display) -> Self {
        let mut detail = detail.to_string();
        detail.truncate(detail.floor_char_boundary(MAX_DETAIL_BYTES));
        Self {
            kind,
            detail,
            game_version: None,
            update_url: None,
        }
    }

    /// What a later version has put behind it is passed over.
    #[doc(hidden)]
    pub fn decode(reason: &[u8]) -> Result<Self, Malformed> {
        decode_front(reason)
    }
}

#[doc(hidden)]
impl From<Malformed> for Refusal {
    fn from(error: Malformed) -> Self {
        Self::new(RefusalKind::Malformed, error)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.detail)
    }
}

impl std::error::Error for Refusal {}
