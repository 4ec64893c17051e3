//! Messages and snapshots, from a peer that holds the secret, into the role that reads them.

use quadmesh::gateway::protocol::{FromGateway, ToGateway};
use quadmesh::wire::client::{FromClient, ToClient};
use quadmesh::wire::mesh::{FromNode, ToNode};
use quadmesh::wire::{self, Hello};
use serde::de::DeserializeOwned;

use crate::Target;
use crate::recording::{RECORDING, TURNS};
use crate::roles::{
    DaemonRole, GATEWAY, GatewayRole, NODES, NodeRole, PLAYERS, PlayerRole, Role, at_turn,
};
use crate::script::{self, Kind, Record};

/// From two nodes, a gateway and two players.
pub const TO_DAEMON: Target = Target {
    seeds: || beginnings(&RECORDING.to_daemon),
    play: |script| {
        let mut role = DaemonRole::new();
        let commits = play(&mut role, script);
        role.check();
        commits
    },
    decodes: |record| match record.lane {
        _ if Hello::decode(&record.bytes).is_ok() => true,
        ..GATEWAY => is::<FromNode>(record),
        GATEWAY => is::<FromGateway>(record),
        _ => is::<FromClient>(record),
    },
};

/// From the daemon and a player.
pub const TO_GATEWAY: Target = Target {
    seeds: || beginnings(&RECORDING.to_gateway),
    play: |script| play(&mut GatewayRole::new(), script),
    decodes: |record| match record.lane {
        GATEWAY => is::<ToGateway>(record),
        _ => is::<FromClient>(record),
    },
};

pub const TO_NODE: Target = Target {
    seeds: || on_first_lane(&NODES),
    play: |script| play(&mut NodeRole::new(&NODES[0]), script),
    decodes: is::<ToNode>,
};

/// With all else that a client is sent.
pub const SNAPSHOTS: Target = Target {
    seeds: || on_first_lane(&PLAYERS),
    play: |script| play(&mut PlayerRole::new(&PLAYERS[0]), script),
    decodes: is::<ToClient>,
};

fn is<T: DeserializeOwned>(record: &Record) -> bool {
    wire::decode::<T>(&record.bytes).is_ok()
}

fn play(role: &mut impl Role, script: &[Record]) -> u64 {
    for (turn, records) in script::turns(script).enumerate() {
        role.turn(at_turn(turn), records);
    }
    role.progress()
}

/// A short script runs faster, and has fewer records to share the mutations.
fn beginnings(script: &[Record]) -> Vec<Vec<Record>> {
    let lengths = [TURNS / 4, TURNS / 2, TURNS];
    let cut = |turns| script::first_turns(script, turns).to_vec();
    lengths.map(cut).into()
}

/// What was said to each of these peers, as if to the first.
fn on_first_lane(lanes: &[u8]) -> Vec<Vec<Record>> {
    let seeds = |lane: &u8| {
        let all = RECORDING.to_peers.iter();
        let own = all.filter(|record| record.lane == *lane || record.kind == Kind::Turn);
        let moved = own.map(|record| Record::new(record.kind, lanes[0], &*record.bytes));
        beginnings(&moved.collect::<Vec<_>>())
    };
    lanes.iter().flat_map(seeds).collect()
}
