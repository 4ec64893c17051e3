//! What callers can cost the daemon, and what happens at each limit.

use std::io::Read;
use std::time::{Duration, Instant};

use quadmesh::admin::Limits;

use crate::access::refusal;
use crate::harness::{PATIENCE, wait_for};
use crate::stand_in::{Lines, StandIn, send, stalled_reader};

const SHORT: Duration = Duration::from_millis(300);

fn with_endless_world(limits: Limits) -> StandIn {
    let daemon = StandIn::start(limits);
    daemon.script.lock().unwrap().world_lines = u64::MAX;
    daemon
}

#[test]
fn a_dump_of_many_chunks_arrives_whole_and_in_order() {
    let daemon = StandIn::start(Limits::default());
    daemon.script.lock().unwrap().world_lines = 100_000;
    let expected: String = (0..100_000).rev().map(|line| format!("{line}\n")).collect();
    assert!(daemon.admin.get("/v1/world").text() == expected);
}

#[test]
fn eager_readers_all_get_a_cut_but_only_at_the_set_pace() {
    let limits = Limits::default();
    let daemon = StandIn::start(limits);
    let start = Instant::now();
    std::thread::scope(|scope| {
        for _ in 0..3 * limits.dumps {
            scope.spawn(|| assert_eq!(daemon.admin.get("/v1/world").status, 200));
        }
    });
    let cuts = daemon.script.lock().unwrap().cuts.clone();
    assert_eq!(cuts.len(), 3 * limits.dumps);
    for (earlier, cut) in (0..).zip(cuts) {
        assert!(cut >= start + limits.world_gap * earlier);
    }
}

#[test]
fn stalled_readers_hold_a_bounded_number_of_cuts_and_block_no_other_route() {
    let daemon = with_endless_world(Limits {
        dumps: 2,
        silence: PATIENCE,
        request: Duration::from_secs(2),
        ..Limits::default()
    });
    let readers = [(); 2].map(|()| stalled_reader(daemon.address, &daemon.secret));
    assert_eq!(daemon.admin.get("/v1/status").status, 200);
    assert!(refusal(daemon.admin.get("/v1/world"), 503).contains("its turn never came"));
    assert_eq!(daemon.dumps_held(), 2);
    drop(readers);
    wait_for("the cuts to be freed", || daemon.dumps_held() == 0);
}

#[test]
fn a_stalled_reader_is_dropped_and_the_next_gets_its_place() {
    let daemon = with_endless_world(Limits {
        dumps: 1,
        silence: Duration::from_secs(1),
        ..Limits::default()
    });
    let _stalled = stalled_reader(daemon.address, &daemon.secret);
    daemon.script.lock().unwrap().world_lines = 1;
    assert_eq!(daemon.admin.get("/v1/world").text(), "0\n");
}

#[test]
fn a_dump_that_runs_out_of_time_does_not_look_complete() {
    let daemon = with_endless_world(Limits {
        dump: SHORT,
        ..Limits::default()
    });
    assert!(daemon.admin.try_get("/v1/world").is_err());
    wait_for("the cut to be freed", || daemon.dumps_held() == 0);
}

#[test]
fn a_dump_whose_writer_fails_does_not_look_complete() {
    let daemon = StandIn::start(Limits::default());
    let mut script = daemon.script.lock().unwrap();
    (script.world_lines, script.lines) = (100_000, Lines::Broken);
    drop(script);
    assert!(daemon.admin.try_get("/v1/world").is_err());
    assert_eq!(daemon.admin.get("/v1/status").status, 200);
}

#[test]
#[cfg(target_os = "linux")]
fn a_dump_is_written_at_a_lower_priority_and_the_daemon_keeps_its_own() {
    let daemon = StandIn::start(Limits::default());
    let mut script = daemon.script.lock().unwrap();
    (script.world_lines, script.lines) = (1, Lines::Priority);
    drop(script);
    let own = || rustix::process::getpriority_process(None).unwrap();
    let before = own();
    for _ in 0..2 {
        let expected = format!("{}\n", 19.min(before + 10));
        assert_eq!(daemon.admin.get("/v1/world").text(), expected);
    }
    assert_eq!(own(), before);
}

#[test]
fn a_silent_connection_is_closed() {
    let daemon = StandIn::start(Limits {
        silence: SHORT,
        ..Limits::default()
    });
    let mut silent = send(daemon.address, "GET /live HTTP/1.1\r\n");
    silent.read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn an_oversized_head_is_refused() {
    let daemon = StandIn::start(Limits::default());
    let padded = daemon.http.with_header("Cookie", &"x".repeat(17_000));
    assert_eq!(padded.get("/live").status, 431);
}

#[test]
fn a_loading_daemon_is_live_but_not_ready_and_a_hung_one_is_not_live() {
    let daemon = StandIn::start(Limits {
        answer: SHORT,
        ..Limits::default()
    });
    daemon.script.lock().unwrap().hung = true;
    daemon.set_ready(false);
    assert_eq!(daemon.http.get("/live").status, 200);
    refusal(daemon.http.get("/ready"), 503);
    daemon.set_ready(true);
    assert_eq!(daemon.http.get("/ready").status, 200);
    assert!(refusal(daemon.http.get("/live"), 503).contains("does not answer"));
}
