//! What the daemon tells the outside about itself, as plain values in world units.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// The body of `/v1/status`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Status {
    /// `active` or `standby`.
    pub role: String,
    pub term: u64,
    pub tick: u64,
    /// The last frame that was saved.
    pub durable_tick: u64,
    pub nodes: usize,
    /// The world's own included.
    pub spaces: usize,
    pub cells: usize,
    /// Parked and sleeping ones included, and those in quarantine.
    pub entities: usize,
    /// At all gateways.
    pub clients: usize,
    /// Extra ones.
    pub gateways: usize,
    /// Not those in quarantine.
    pub parked: usize,
    /// Entities that are in the store alone, as nothing needs them.
    pub sleeping: usize,
    /// What could not be read from the store's archive since the daemon started, and why.
    pub damaged: Vec<String>,
    /// Entities that wait for an owner.
    pub unowned: usize,
    /// The busiest node's load for its capacity, over the fleet's.
    pub imbalance: f64,
    pub wanted_nodes: usize,
    /// Cells that hold more than a node's share and cannot be split.
    pub overloaded_cells: usize,
    /// Whether the clock stands still because the store is too far behind.
    pub paused: bool,
    /// What is wrong with the store, while the world is paused.
    pub pause_reason: Option<String>,
    pub held_back: Vec<HeldBack>,
    /// How fast the clock runs: 1, or less while overload has slowed it.
    pub time_rate: f64,
    /// How many ticks the median simulated entity is behind the last frame.
    pub median_lag_ticks: u64,
    /// The same for the entity that is furthest behind.
    pub max_lag_ticks: u64,
    /// Entities and pieces of mail in quarantine.
    pub quarantined: usize,
    /// Whether nothing more is set aside, because too many things make the game fail.
    pub quarantine_halted: bool,
}

/// Entities that need another node, and that the build of no working node can take.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct HeldBack {
    /// The draining node that keeps them; none if they have no owner, and stand still.
    pub node: Option<String>,
    pub entities: usize,
    /// Names the class, or the member of a record, that is missing.
    pub reason: String,
}

/// Whether a node takes load, or is leaving.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum NodeStatus {
    #[default]
    Active,
    Draining,
    /// It owns nothing, and may stop.
    Drained,
}

/// One row of `/v1/nodes`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema), schema(as = Node))]
pub struct NodeReport {
    pub name: String,
    pub state: NodeStatus,
    /// Whether it has asked to be drained as soon as it can be spared.
    pub retiring: bool,
    pub capacity: f64,
    /// How much of its capacity counts, from 0 to 1. It is below 1 while the node is new or slow.
    pub share: f64,
    pub load: f64,
    pub entities: usize,
    pub cells: usize,
    pub ghosts: usize,
    /// The node's own measure of the time that a tick takes it: the median of the last few.
    pub tick_seconds: f64,
    /// How far its last commit is behind the last frame.
    pub lag_ticks: u64,
    pub rtt_seconds: f64,
    /// The share of recent packets to it that were lost.
    pub loss: f64,
}

/// The body of `/v1/spaces`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct SpaceList {
    pub spaces: Vec<SpaceReport>,
    /// On all pages together.
    pub matching: usize,
    /// Pass it as `after` for the next page, if there is one.
    pub next: Option<u32>,
}

/// A space, as of the last balancing round.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema), schema(as = Space))]
pub struct SpaceReport {
    pub id: u32,
    pub label: String,
    pub cells: usize,
    pub entities: u32,
    pub load: f64,
    /// Those that have a cell in it.
    pub nodes: Vec<String>,
}

/// One row of `/v1/cells`. Corners are x and y, in world units.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema), schema(as = Cell))]
pub struct CellReport {
    pub space: u32,
    #[cfg_attr(feature = "server", schema(min_items = 2, max_items = 2))]
    pub min: [f64; 2],
    #[cfg_attr(feature = "server", schema(min_items = 2, max_items = 2))]
    pub max: [f64; 2],
    pub depth: u8,
    pub node: Option<String>,
    pub entities: u32,
    pub load: f64,
    pub overloaded: bool,
}

/// The cells that one balancing round gave to other nodes, for one reason.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema), schema(as = Move))]
pub struct MoveReport {
    /// Rises within a term.
    pub id: u64,
    pub space: u32,
    pub tick: u64,
    pub reason: String,
    pub cells: usize,
    pub load: f64,
    /// Those with the most cells.
    pub routes: Vec<Route>,
    /// Some of the cells, while the move is new: min x, min y, max x, max y.
    pub boxes: Vec<[f64; 4]>,
}

/// The cells of a move that went from one node to another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Route {
    pub from: Option<String>,
    pub to: Option<String>,
    pub cells: usize,
}

/// The bytes that clients were sent for one field in this term, estimated from a sample.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema), schema(as = Traffic))]
pub struct TrafficReport {
    /// Empty for what belongs to no class.
    pub class: String,
    /// A field's name, or `(position)`, `(arrival)`, `(headers)`, `(notices)` or `(other)`.
    pub field: String,
    pub bytes: u64,
}

/// A handoff that was acknowledged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema), schema(as = Handoff))]
pub struct HandoffReport {
    pub space: Option<u32>,
    pub tick: u64,
    pub entity: String,
    #[cfg_attr(feature = "server", schema(min_items = 2, max_items = 2))]
    pub position: Option<[f64; 2]>,
    pub to: String,
    pub reason: String,
}

/// Counts since the daemon started. Keys are metric label values, from fixed sets.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counters {
    pub splits: u64,
    pub merges: u64,
    pub cell_moves: u64,
    pub commits: u64,
    pub checkpoints: u64,
    pub checkpoint_failures: u64,
    pub journal_bytes: u64,
    pub journal_syncs: u64,
    /// Ticks that began a whole tick late or more, because the daemon was busy.
    pub missed_ticks: u64,
    pub entity_updates_sent: u64,
    pub messages: u64,
    pub bounces: u64,
    pub dead_letters: u64,
    /// Nodes that crashed, failed in a step, or were dropped.
    pub node_deaths: u64,
    /// What was put in quarantine, by kind.
    pub quarantined: BTreeMap<&'static str, u64>,
    pub handoffs: BTreeMap<&'static str, u64>,
    pub dropped_packets: BTreeMap<&'static str, u64>,
    /// Peers turned away, and links closed for a fault.
    pub refusals: BTreeMap<&'static str, u64>,
    /// By socket: `mesh` or `clients`.
    pub bytes_sent: BTreeMap<&'static str, u64>,
    pub bytes_received: BTreeMap<&'static str, u64>,
}

/// All that is cheap to tell: its size follows the nodes and the classes, not the entities.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub status: Status,
    pub nodes: Vec<NodeReport>,
    pub counters: Counters,
    pub traffic: Vec<TrafficReport>,
    pub versions: crate::gateway::Versions,
    /// See [`crate::gateway::Overload::level`].
    pub overload_level: usize,
    pub memory: super::Memory,
    pub mail_waiting: usize,
    pub deepest_mailbox: usize,
    pub islands: crate::handoff::IslandCounts,
    /// `None` while nothing has been saved.
    pub checkpoint_age: Option<Duration>,
    pub checkpoint_duration: Duration,
    pub journal_delay: Duration,
    /// Whether it is a standby that cannot reach its database, or log in to it.
    pub is_standby_blocked: bool,
}

/// Where the entities are, for the map.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Crowd {
    /// Each one, when they are few enough.
    Entities(Vec<Dot>),
    /// A count for each square that holds any: `[x, y, count]`, at the square's lower corner.
    Density { side: f64, squares: Vec<[f64; 3]> },
}

/// Where entities sleep.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Sleepers {
    pub side: f64,
    /// A count for each square that holds any: `[x, y, count]`, at the square's lower corner.
    pub squares: Vec<[f64; 3]>,
}

/// One entity on the map.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Dot {
    pub id: String,
    pub x: f32,
    pub y: f32,
    /// An index into the picture's nodes.
    pub node: Option<u16>,
    pub player: bool,
}

/// One picture of a space, or of the part that was asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct MapReport {
    pub space: u32,
    pub label: String,
    pub tick: u64,
    pub tick_hz: u32,
    /// A tick lasts `1 / (tick_hz * time_rate)` seconds.
    pub time_rate: f64,
    #[cfg_attr(feature = "server", schema(min_items = 2, max_items = 2))]
    pub min: [f64; 2],
    #[cfg_attr(feature = "server", schema(min_items = 2, max_items = 2))]
    pub max: [f64; 2],
    pub nodes: Vec<NodeReport>,
    pub cells: Vec<CellReport>,
    pub crowd: Crowd,
    pub sleepers: Sleepers,
    /// The latest, oldest first.
    pub moves: Vec<MoveReport>,
    pub handoffs: Vec<HandoffReport>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema), schema(as = Player))]
pub struct PlayerReport {
    pub name: String,
    /// `online`, `away` (no link, and not yet parked), `parked` or `quarantined` (their avatar is).
    pub state: String,
    /// Null for a spectator, and until the game has taken a first join.
    pub avatar: Option<String>,
    pub space: Option<u32>,
    #[cfg_attr(feature = "server", schema(min_items = 3, max_items = 3))]
    pub position: Option<[f64; 3]>,
    pub node: Option<String>,
    pub groups: Vec<String>,
}

/// The body of `/v1/quarantine`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct QuarantineList {
    pub items: Vec<QuarantineItem>,
}

/// An entity or a piece of mail that is set aside, because it makes the game fail.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct QuarantineItem {
    /// The item's own, and no entity's.
    pub id: u64,
    /// `entity`, or the kind of mail.
    pub kind: String,
    /// The one that makes the game fail, or that the mail is for. Null for the world's mailbox.
    pub entity: Option<String>,
    pub class: Option<String>,
    pub space: Option<u32>,
    #[cfg_attr(feature = "server", schema(min_items = 3, max_items = 3))]
    pub position: Option<[f64; 3]>,
    /// Whose avatar it is, or who sent the mail.
    pub player: Option<String>,
    /// The other entities of its attached group, which are set aside with it.
    pub attached: Vec<String>,
    /// The entity that sent the mail.
    pub sender: Option<String>,
    /// The bytes of the mail.
    #[serde(rename = "body_base64", with = "optional_base64")]
    #[cfg_attr(feature = "server", schema(value_type = Option<String>))]
    pub body: Option<Bytes>,
    /// The last node that died of it.
    pub node: String,
    /// Why that node's link ended.
    pub reason: String,
    /// When it was set aside.
    pub tick: u64,
    pub unix_seconds: u64,
}

impl QuarantineItem {
    /// All that `kind` can be.
    pub fn kinds() -> Vec<&'static str> {
        [&["entity"][..], &crate::model::Mail::KINDS].concat()
    }
}

/// Bodies are encoded as they are written out, which is not on the tick thread.
mod optional_base64 {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use bytes::Bytes;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    pub fn serialize<S: Serializer>(bytes: &Option<Bytes>, to: S) -> Result<S::Ok, S::Error> {
        let text = bytes.as_ref().map(|bytes| BASE64_STANDARD.encode(bytes));
        text.serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Bytes>, D::Error> {
        let text = Option::<String>::deserialize(from)?;
        let bytes = text.map(|text| BASE64_STANDARD.decode(text).map(Bytes::from));
        bytes.transpose().map_err(de::Error::custom)
    }
}
