//! Probes are answered whatever crowd is at the API.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use quadmesh::admin::Limits;

use crate::access::refusal;
use crate::harness::{Http, Mesh, PATIENCE, wait_for};
use crate::stand_in::{StandIn, send, stalled_reader};

/// No time limit ends anything, so only making room can let a probe in.
fn patient(connections: usize, requests: usize) -> StandIn {
    let never = 10 * PATIENCE;
    StandIn::start(Limits {
        connections,
        requests,
        probes: 1,
        silence: never,
        request: never,
        answer: never,
        dump: never,
        ..Limits::default()
    })
}

fn expect_probes_answered(http: &Http) {
    for probe in ["/live", "/ready", "/metrics"] {
        assert_eq!(http.get(probe).status, 200, "{probe}");
    }
}

fn get(address: SocketAddr, path: &str) -> TcpStream {
    send(address, &format!("GET {path} HTTP/1.1\r\n\r\n"))
}

fn send_letter(daemon: &StandIn) -> TcpStream {
    let (token, body) = (daemon.secret.admin_token(), r#"{"key":"k","body":1}"#);
    let (head, length) = ("POST /v1/mail HTTP/1.1\r\nIdempotency-Key: k", body.len());
    let rest = format!("Authorization: Bearer {token}\r\nContent-Length: {length}");
    send(daemon.address, &format!("{head}\r\n{rest}\r\n\r\n{body}"))
}

fn status(stream: &mut TcpStream) -> String {
    let mut start = [0; 12];
    stream.read_exact(&mut start).unwrap();
    String::from_utf8_lossy(&start[9..]).into()
}

#[test]
fn silent_slow_and_kept_connections_make_room_for_a_probe_the_oldest_first() {
    let daemon = patient(8, 4);
    let mut oldest = send(daemon.address, "");
    let mut crowd = Vec::new();
    for _ in 0..30 {
        let mut kept = get(daemon.address, "/version");
        assert_eq!(status(&mut kept), "200");
        crowd.push(kept);
        crowd.extend(["", "GET /v1/sta"].map(|text| send(daemon.address, text)));
    }
    expect_probes_answered(&daemon.http);
    assert_eq!(oldest.read(&mut [0]).unwrap(), 0);
    let newest = crowd.last_mut().unwrap();
    newest.write_all(b"tus HTTP/1.1\r\n\r\n").unwrap();
    assert_eq!(status(newest), "401");
}

#[test]
fn waiting_letters_and_a_dump_keep_their_connections_and_one_more_is_refused_at_once() {
    let daemon = patient(8, 4);
    let script = || daemon.script.lock().unwrap();
    script().world_lines = u64::MAX;
    let mut dump = stalled_reader(daemon.address, &daemon.secret);
    script().cannot_save = true;
    let mut letters = [(); 3].map(|()| send_letter(&daemon));
    wait_for("the letters to wait", || daemon.changes().len() == 3);

    let _crowd = [(); 50].map(|()| send(daemon.address, ""));
    expect_probes_answered(&daemon.http);
    assert_eq!(status(&mut send_letter(&daemon)), "503");
    assert!(refusal(daemon.admin.get("/v1/status"), 503).contains("4 requests are in progress"));
    assert_eq!(daemon.changes().len(), 3);

    script().cannot_save = false;
    script().save();
    assert_eq!(letters.each_mut().map(status), ["200"; 3]);
    assert_eq!(daemon.admin.get("/v1/status").status, 200);
    // More than the buffers on its way can have held.
    dump.read_exact(&mut vec![0; 32 << 20]).unwrap();
}

#[test]
fn a_probe_is_behind_32_letters_at_the_tick_thread_however_many_wait() {
    let daemon = patient(100, 50);
    let script = || daemon.script.lock().unwrap();
    script().only_reports = true;
    let _letters = [(); 40].map(|()| send_letter(&daemon));
    wait_for("the letters", || script().unanswered.len() >= 32);
    (0..10).for_each(|_| expect_probes_answered(&daemon.http));
    assert_eq!(script().unanswered.len(), 32);
}

#[test]
fn a_probe_that_waits_for_the_tick_thread_keeps_its_connection_in_a_crowd_of_scrapes() {
    let daemon = patient(8, 4);
    let busy_tick_thread = daemon.script.lock().unwrap();
    let mut probe = get(daemon.address, "/live");
    let _crowd = [(); 30].map(|()| {
        assert_eq!(daemon.http.get("/ready").status, 200);
        get(daemon.address, "/metrics")
    });
    drop(busy_tick_thread);
    assert_eq!(status(&mut probe), "200");
}

#[test]
fn probes_that_wait_together_share_one_report() {
    let daemon = patient(100, 50);
    let busy_tick_thread = daemon.script.lock().unwrap();
    let mut probes = [(); 40].map(|()| get(daemon.address, "/live"));
    // By the time that later callers are answered, those before them have been read.
    (0..3).for_each(|_| assert_eq!(daemon.http.get("/ready").status, 200));
    drop(busy_tick_thread);
    assert_eq!(probes.each_mut().map(status), ["200"; 40]);
    assert!(daemon.script.lock().unwrap().reports <= 2);
}

#[test]
#[cfg(target_os = "linux")]
fn a_daemon_and_a_gateway_that_are_out_of_files_make_room_too() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let mesh = Mesh::new("");
    let daemon = mesh.start_daemon();
    let [door, probes] = [(); 2].map(|()| Mesh::free_address());
    let gateway = mesh.spawn_line(&format!("gateway --listen {door} --http {probes}"));
    wait_for("the gateway", || Http::new(probes).answers("/ready", 200));
    for (process, address) in [(&daemon, mesh.http_address), (&gateway, probes)] {
        let (pid, files) = (Pid::from_raw(process.id() as i32), Some(64));
        let (current, maximum) = (files, files);
        prlimit(pid, Resource::Nofile, Rlimit { current, maximum }).unwrap();
        let mut crowd = [(); 100].map(|()| send(address, ""));
        expect_probes_answered(&Http::new(address));
        assert_eq!(crowd[0].read(&mut [0]).unwrap(), 0);
    }
}
