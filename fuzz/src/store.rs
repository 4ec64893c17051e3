//! Backup files, and pages behind a good checksum. A world that opens must then run.

use bytes::Bytes;
use quadmesh::store::backup;
use quadmesh::world::Pages;

use crate::Target;
use crate::recording::RECORDING;
use crate::roles::{DaemonRole, NODES, NodeRole, PLAYERS, PlayerRole, Role, at_turn};
use crate::script::Record;

/// Its key in 8 bytes, and then a page.
pub const PAGE: u8 = 0;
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

pub fn page_records(pages: &Pages) -> Vec<Record> {
    let record = |(key, page): (&u64, &Bytes)| {
        Record::message(PAGE, [&key.to_le_bytes()[..], page].concat())
    };
    pages.iter().map(record).collect()
}

pub fn take_page(record: &Record) -> Option<(u64, Bytes)> {
    let (key, page) = record.bytes.split_first_chunk()?;
    (record.lane == PAGE).then(|| (u64::from_le_bytes(*key), page.to_vec().into()))
}

fn seeds() -> Vec<Vec<Record>> {
    let seeds = RECORDING.stores.iter().skip(1).map(page_records);
    let whole = Record::message(BACKUP, file(RECORDING.stores[0].clone()));
    seeds.chain([vec![whole]]).collect()
}

fn play(script: &[Record]) -> u64 {
    let mut pages = Pages::new();
    for record in script {
        match take_page(record) {
            Some((key, page)) => drop(pages.insert(key, page)),
            None => pages.extend(backup::decode(&record.bytes[..]).unwrap_or_default()),
        }
    }
    let restored = backup::decode(&file(pages.clone())[..]);
    assert_eq!(restored.expect("a backup decodes"), pages);
    let daemon = (!pages.is_empty()).then(|| DaemonRole::open(pages));
    daemon.and_then(Result::ok).map_or(0, serve)
}

pub fn serve(mut daemon: DaemonRole) -> u64 {
    let (mut node, mut player) = (NodeRole::new(&NODES[0]), PlayerRole::new(&PLAYERS[0]));
    let mut upward = Vec::new();
    for now in (0..TURNS).map(at_turn) {
        let downward = daemon.turn(now, &upward);
        upward = [node.turn(now, &downward), player.turn(now, &downward)].concat();
    }
    daemon.check();
    daemon.progress()
}
