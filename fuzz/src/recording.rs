//! An honest mesh plays for two seconds, and all that each role is told becomes its seed.

use std::sync::LazyLock;

use quadmesh::Target;
use quadmesh::world::{JournalRecord, Pages};

use crate::roles::{
    DaemonRole, GATEWAY, GatewayRole, NODES, NodeRole, PLAYERS, PlayerRole, Role, at_turn,
};
use crate::script::Record;

pub const TURNS: usize = 80;

pub static RECORDING: LazyLock<Recording> = LazyLock::new(record);

#[derive(Default)]
pub struct Recording {
    pub to_daemon: Vec<Record>,
    pub to_gateway: Vec<Record>,
    /// To nodes and players, on all their lanes.
    pub to_peers: Vec<Record>,
    pub stores: Vec<Pages>,
    /// Each checkpoint, with the records from its own up to the next.
    pub journals: Vec<(Pages, Vec<JournalRecord>)>,
}

fn record() -> Recording {
    let (mut daemon, mut gateway) = (DaemonRole::new(), GatewayRole::new());
    let mut nodes = [&NODES[0], &NODES[1]].map(NodeRole::new);
    let mut players = [&PLAYERS[0], &PLAYERS[1], &PLAYERS[2]].map(PlayerRole::new);
    let (mut recording, mut upward) = (Recording::default(), Vec::<Record>::new());
    for turn in 0..TURNS {
        let now = at_turn(turn);
        let at_gateway = |record: &mut Record| record.lane == PLAYERS[2];
        let mut to_gateway: Vec<_> = upward.extract_if(.., at_gateway).collect();
        let mut downward = daemon.turn(now, &upward);
        append(&mut recording.to_daemon, std::mem::take(&mut upward));

        to_gateway.extend(downward.extract_if(.., |record| record.lane == GATEWAY));
        upward = gateway.turn(now, &to_gateway);
        downward.extend(upward.extract_if(.., at_gateway));
        append(&mut recording.to_gateway, to_gateway);

        upward.extend(nodes.iter_mut().flat_map(|it| it.turn(now, &downward)));
        upward.extend(players.iter_mut().flat_map(|it| it.turn(now, &downward)));
        append(&mut recording.to_peers, downward);

        match TURNS - turn {
            24 => players[1].bot.connection.leave(),
            16 => nodes[1].drain(),
            _ => {}
        }
        if recording.stores.last() != Some(&daemon.saved) {
            recording.stores.push(daemon.saved.clone());
            recording.journals.push((daemon.saved.clone(), Vec::new()));
        }
        recording.journals.last_mut().unwrap().1 = daemon.journal.clone();
    }
    // What only an operator can put into a world.
    daemon.daemon.kick("bot-0", "testing").unwrap();
    let posted =
        (daemon.daemon).post_letter("gift", Target::Player("bot-1".into()), "flint".into());
    posted.unwrap().expect("the player has an avatar");
    recording.stores.push(daemon.check());
    recording.journals.last_mut().unwrap().1 = daemon.journal;
    recording
}

fn append(script: &mut Vec<Record>, turn: Vec<Record>) {
    script.extend(turn);
    script.push(Record::TURN);
}
