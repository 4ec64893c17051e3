//! What the daemon and an extra gateway say to each other over their link, after its hello.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Settings;
use super::requests::{Batch, ConnectionId, GatewayEvent, SessionDeltas};
use crate::model::{EntityId, NodeId, Rules, Schema, Tick, TimeRate};
use crate::replication::Part;
use crate::wire::mirror::Changes;

#[derive(Debug, Serialize, Deserialize)]
pub enum ToGateway {
    Welcome {
        /// The version that the link speaks. It comes first in every version.
        protocol: u16,
        rules: Rules,
        tile_side: i32,
        identity: u128,
        term: u64,
        /// The frame at which the term's world was opened. All its frames are above that.
        opened: Tick,
        settings: Settings,
        schema: Schema,
    },
    Settings(Settings),
    Schema(Schema),
    Events(Vec<(ConnectionId, GatewayEvent)>),
    /// They belong to the next frame, and take effect with it.
    Changes(Changes),
    Frame(Frame),
    TimeRate(TimeRate),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Frame {
    pub number: Tick,
    /// The tick of each node's last commit.
    pub owners: BTreeMap<NodeId, Tick>,
    pub deltas: SessionDeltas,
    /// The entity of each new event for viewers, whose witnesses the gateway is to name.
    pub announced: Vec<EntityId>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FromGateway {
    pub batch: Batch,
    /// The last frame that it has.
    pub heard: Tick,
    /// To clients, since its last message.
    pub updates_sent: u64,
    /// In bits, likewise.
    pub traffic: Vec<(Part, u64)>,
}
