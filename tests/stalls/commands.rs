//! The commands, with a stdout and a stderr that nothing reads.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixStream;

use crate::harness::{Http, Mesh, PATIENCE, Process, Signal, metric, take_turn, wait_for};

/// Starts a command whose output is full from the start, and gives the end that could be read.
fn stalled(mesh: &Mesh, line: &str) -> (Process, UnixStream) {
    let (mut output, reader) = UnixStream::pair().unwrap();
    output.set_nonblocking(true).unwrap();
    while output.write(b"\n").is_ok() {}
    output.set_nonblocking(false).unwrap();
    let mut command = mesh.command(&Vec::from_iter(line.split(' ')));
    (Process::spawn_into(&mut command, output.into()), reader)
}

fn read_until(reader: &UnixStream, text: &str) {
    reader.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut lines = BufReader::new(reader).lines();
    assert!(lines.any(|line| line.unwrap().contains(text)), "{text}");
}

fn wait_for_commits(mesh: &Mesh) {
    let commits = || mesh.try_metric("quadmesh_commits_total").unwrap_or(0.0);
    let before = commits();
    wait_for("the world to go on", || commits() > before + 30.0);
}

#[test]
fn a_mesh_plays_and_stops_while_no_log_is_read() {
    let _turn = take_turn();
    let mesh = Mesh::new("log.level = 'debug'");
    let (mut daemon, log) = stalled(&mesh, "run");
    wait_for("the daemon", || mesh.is_ready());
    let [door, probes] = [(); 2].map(|()| Mesh::free_address());
    let mut node = stalled(&mesh, "node --name a");
    let mut gateway = stalled(&mesh, &format!("gateway --listen {door} --http {probes}"));
    let mut bots = stalled(&mesh, &format!("bots --seconds inf --connect {door}"));
    wait_for("the bots", || mesh.count("entities") == 10);
    wait_for_commits(&mesh);
    let series = Http::new(probes).get("/metrics").body;
    assert_eq!(metric(&series, "quadmesh_gateway_clients"), Some(10.0));

    // The bots' result could not be delivered.
    bots.0.stop().expect_code(1);
    gateway.0.stop().expect_success();
    node.0.stop().expect_success();
    assert_eq!(mesh.metric("quadmesh_log_lines_dropped_total"), 0.0);
    read_until(&log, "a node has left");
    daemon.signal(Signal::TERM);
    read_until(&log, "stopping");
    daemon.wait().expect_success();
}

#[test]
fn a_demo_plays_and_stops_on_a_terminal_that_is_stopped() {
    let _turn = take_turn();
    let mesh = Mesh::new("");
    let (mut demo, _terminal) = stalled(&mesh, "demo --nodes 1 --clients 2 --npcs 9 --seconds inf");
    wait_for("the demo", || mesh.is_ready());
    wait_for_commits(&mesh);
    demo.stop().expect_code(1);
}

#[test]
fn a_fatal_error_reaches_a_reader_that_comes_back_and_does_not_wait_for_one_that_never_does() {
    let mesh = Mesh::new("");
    let _taken = TcpListener::bind(mesh.http_address).unwrap();
    let (mut unread, _log) = stalled(&mesh, "run");
    unread.wait().expect_code(1);
    let (mut read, log) = stalled(&mesh, "run");
    read_until(&log, "error: cannot listen");
    read.wait().expect_code(1);
}
