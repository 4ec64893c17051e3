//! Keeps the targets deep as the protocol changes, without libFuzzer.

use crate::recording::RECORDING;
use crate::script::{self, Kind};
use crate::*;

/// Each with the least that its deepest seed must count.
const TARGETS: [(&str, Target, u64); 12] = [
    ("archive", ARCHIVE, 9),
    ("commits", COMMITS, 6),
    ("datagrams", DATAGRAMS, 1),
    ("to_daemon", TO_DAEMON, 70),
    ("to_gateway", TO_GATEWAY, 50),
    ("to_node", TO_NODE, 35),
    ("snapshots", SNAPSHOTS, 50),
    ("tokens", TOKENS, 1),
    ("traces", TRACES, 3),
    ("store", STORE, 5),
    ("journal", JOURNAL, 5),
    ("web", WEB, 4),
];

#[test]
fn every_seed_gets_past_its_parser_and_nothing_else_does() {
    for (name, target, least) in TARGETS {
        let seeds = (target.seeds)().into_iter();
        let depths: Vec<_> = seeds.map(|it| target.run(&script::write(&it))).collect();
        let is_deep = !depths.contains(&0) && depths.iter().any(|depth| *depth >= least);
        assert!(is_deep, "{name}: {depths:?}");
        assert_eq!(target.run(b"\x00\x04junk"), 0, "{name}");
    }
}

#[test]
fn the_daemon_refuses_nothing_in_a_replay_of_the_recording() {
    use crate::roles::{DaemonRole, Role, at_turn};
    let mut daemon = DaemonRole::new();
    for (turn, records) in script::turns(&RECORDING.to_daemon).enumerate() {
        let said = daemon.turn(at_turn(turn), records);
        assert_eq!(said.iter().find(|it| it.kind == Kind::Close), None);
    }
}

/// It is here because only this program's allocator tells a refusal from a costly one.
#[test]
fn a_short_message_that_claims_a_long_string_allocates_little() {
    use quadmesh::wire::{Cursor, Malformed, decode, encode};
    let claim = encode(&(400u64 << 20));
    assert_eq!(decode::<String>(&claim), Err(Malformed));
    assert_eq!(Cursor(&claim).message::<bytes::Bytes>(), Err(Malformed));
    assert!(Vec::<u8>::new().try_reserve(400 << 20).is_err());
}

#[test]
fn most_mutations_change_a_script_and_leave_it_deep() {
    let flip: ByteMutator = |bytes, size, _| {
        bytes[size / 2] ^= 1;
        size
    };
    let seed = script::write(&(TO_DAEMON.seeds)()[0]);
    let mutated = (0..20).map(|number| TO_DAEMON.mutate(&seed, number, flip));
    let useful = mutated.filter(|it| !seed.starts_with(it) && TO_DAEMON.run(it) > 0);
    assert!(useful.count() > 10);
}
