//! Backup files, and pages behind a good checksum. A world that opens must then run.

use quadmesh::store::backup;
use quadmesh::world::Pages;

use crate::Target;
use crate::recording::RECORDING;
use crate::roles::{DaemonRole, NODES, NodeRole, PLAYERS, PlayerRole, Role, at_turn};
use crate::script::Record;

/// Its key in 8 bytes, and then a page.
const PAGE: u8 = 0;
const BACKUP: u8 = 1;
/// Enough for a node to be given the entities, and to commit them.
const TURNS: usize = 16;

pub const STORE: Target = Target {
    seeds,
    play,
    decodes: |_| false,
};

fn file(pages: Pages) -> Vec<u8> {
    backup::encode(pages).flatten().collect()
}

fn seeds() -> Vec<Vec<Record>> {
    let record = |(key, page): (&u64, &bytes::Bytes)| {
        Record::message(PAGE, [&key.to_le_bytes()[..], page].concat())
    };
    let stores = RECORDING.stores.iter().skip(1);
    let seeds = stores.map(|pages| pages.iter().map(record).collect());
    let whole = Record::message(BACKUP, file(RECORDING.stores[0].clone()));
    seeds.chain([vec![whole]]).collect()
}

fn play(script: &[Record]) -> u64 {
    let mut pages = Pages::new();
    for record in script {
        match (record.lane, record.bytes.split_first_chunk()) {
            (PAGE, Some((key, page))) => {
                pages.insert(u64::from_le_bytes(*key), page.to_vec().into());
            }
            _ => pages.extend(backup::decode(record.bytes.clone().into()).unwrap_or_default()),
        }
    }
    let restored = backup::decode(file(pages.clone()).into());
    assert_eq!(restored.expect("a backup decodes"), pages);
    let daemon = (!pages.is_empty()).then(|| DaemonRole::open(pages));
    daemon.and_then(Result::ok).map_or(0, serve)
}

fn serve(mut daemon: DaemonRole) -> u64 {
    let (mut node, mut player) = (NodeRole::new(&NODES[0]), PlayerRole::new(&PLAYERS[0]));
    let mut upward = Vec::new();
    for now in (0..TURNS).map(at_turn) {
        let downward = daemon.turn(now, &upward);
        upward = [node.turn(now, &downward), player.turn(now, &downward)].concat();
    }
    daemon.check();
    daemon.progress()
}
