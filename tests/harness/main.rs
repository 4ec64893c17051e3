//! The harness's own tests: each of its checks fails on a planted fault.

#![cfg(feature = "server")]

#[path = "mod.rs"]
mod harness;

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, UdpSocket};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use harness::{
    Auditor, Faults, Http, Mesh, PATIENCE, Process, Relay, Signal, World, metric, wait_for,
    wait_up_to,
};
use serde_json::json;

const SOUND_WORLD: &str = r#"{"term":1,"tick":50,"entities":3}
{"id":"1","class":"wanderer","space":0,"position":[1,2,0],"node":"a","epoch":1,"tick":50,"player":null,"messages":0,"fields":{"gold":98,"born":10,"steps":40}}
{"id":"2","class":"wanderer","space":0,"position":[3.5,4,0],"node":"a","epoch":2,"tick":48,"player":null,"messages":1,"fields":{"gold":100,"born":20,"steps":28}}
{"id":"3","class":"player","space":null,"position":null,"node":null,"epoch":1,"tick":7,"player":"bot-0","messages":0,"fields":{"gold":101}}
"#;

fn audit(text: &str) -> Result<(), String> {
    World::parse(text)?.audit()
}

#[test]
fn a_sound_world_passes_the_audit_and_each_planted_fault_fails_it() {
    assert_eq!(audit(SOUND_WORLD), Ok(()));
    let world = World::parse(SOUND_WORLD).unwrap();
    assert_eq!(world.owners(), [("a", 2)].into());
    for (sound, planted, complaint) in [
        (r#""gold":98"#, r#""gold":99"#, "sum to 301"),
        (r#""messages":1"#, r#""messages":0"#, "sum to 299"),
        (r#""gold":101"#, r#""silver":101"#, "no integer gold"),
        (r#""steps":40"#, r#""steps":41"#, "took 41 steps"),
        (r#""steps":28"#, r#""steps":27"#, "took 27 steps"),
        (r#""born":10,"#, "", "no integer born"),
        (r#""id":"3""#, r#""id":"1""#, "1 is listed twice"),
        (r#""id":"3""#, r#""id":3"#, "expected a string"),
        (r#""entities":3"#, r#""entities":4"#, "announces 4"),
        (SOUND_WORLD, "", "EOF"),
    ] {
        let fault = audit(&SOUND_WORLD.replace(sound, planted)).unwrap_err();
        assert!(fault.contains(complaint), "{fault}");
    }
}

/// Answers each request with what `answer` makes of its head.
fn serve(answer: impl Fn(&str) -> (u16, String) + Send + 'static) -> Http {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let http = Http::new(listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(stream.try_clone().unwrap());
            let mut head = String::new();
            while reader.read_line(&mut head).is_ok_and(|length| length > 2) {}
            let (status, body) = answer(&head);
            let length = body.len();
            let head = format!("HTTP/1.1 {status} X\r\nContent-Length: {length}\r\n\r\n");
            let _ = stream.write_all((head + &body).as_bytes());
            let _ = std::io::copy(&mut reader, &mut std::io::sink());
        }
    });
    http
}

#[test]
fn the_auditor_counts_sound_cuts_and_remembers_one_bad_cut_among_them() {
    let world = Arc::new(Mutex::new(SOUND_WORLD.to_owned()));
    let served = world.clone();
    let http = serve(move |_| (200, served.lock().unwrap().clone()));

    let auditor = Auditor::start(http.clone());
    wait_for("three cuts", || auditor.cuts() >= 3);
    assert!(auditor.stop() > 3);

    let auditor = Auditor::start(http);
    *world.lock().unwrap() = SOUND_WORLD.replace("98", "97");
    wait_for("the audit to fail", || auditor.has_failed());
    *world.lock().unwrap() = SOUND_WORLD.to_owned();
    assert!(auditor.try_stop().unwrap_err().contains("sum to 299"));
}

#[test]
fn an_auditor_that_saw_no_cut_or_an_error_does_not_pass() {
    for (status, complaint) in [(503, "no cut"), (500, "500")] {
        let auditor = Auditor::start(serve(move |_| (status, String::new())));
        assert!(auditor.try_stop().unwrap_err().contains(complaint));
    }
}

#[test]
fn a_post_carries_its_token_and_a_large_answer_is_read_whole() {
    let http = serve(|head| match head.contains("Bearer open") {
        true => (200, json!("x".repeat(12 << 20)).to_string()),
        false => (401, String::new()),
    });
    assert_eq!(http.post("/v1/tokens", &json!({})).status, 401);
    let answer = http.with_token("open").post("/v1/tokens", &json!({}));
    assert_eq!(answer.json().as_str().map(str::len), Some(12 << 20));
}

#[test]
fn a_metric_is_one_series_or_the_sum_of_a_names() {
    let text = "# HELP load Load.\nload{node=\"a b\"} 2\nload{node=\"c\"} 0.5\nload_total 9\n";
    assert_eq!(metric(text, "load{node=\"a b\"}"), Some(2.0));
    assert_eq!(metric(text, "load"), Some(2.5));
    assert_eq!(metric(text, "load_total"), Some(9.0));
    assert_eq!(metric(text, "loa"), None);
}

#[test]
fn settings_merge_into_the_config_by_section() {
    let mesh = Mesh::new("[world]\ntick_hz = 30\n[listen]\nclients = '127.0.0.1:0'");
    mesh.configure("world.ghost_radius = 32");
    let config = std::fs::read_to_string(mesh.config_path()).unwrap();
    let expected = json!({
        "listen": {"mesh": mesh.mesh_address, "clients": "127.0.0.1:0", "http": mesh.http_address},
        "world": {"tick_hz": 30, "ghost_radius": 32},
    });
    assert_eq!(json!(config.parse::<toml::Table>().unwrap()), expected);
    assert_ne!(Mesh::new("").mesh_address, mesh.mesh_address);
}

#[test]
#[should_panic(expected = "in vain for the impossible")]
fn waiting_in_vain_fails_with_its_description() {
    wait_up_to(Duration::from_millis(20), "the impossible", || None::<()>);
}

#[test]
fn a_process_gives_its_output_takes_signals_and_dies_when_dropped() {
    let shell = |script| Process::spawn(Command::new("sh").args(["-c", script]));
    let output = shell("echo 7; echo log >&2; exit 2").wait().expect_code(2);
    assert_eq!((output.json(), &*output.stderr), (json!(7), "log\n"));

    let mut sleeper = shell("echo up >&2; exec sleep 600");
    sleeper.wait_for_log("up");
    sleeper.signal(Signal::STOP);
    sleeper.signal(Signal::CONT);
    assert_eq!(sleeper.stop().code, None);

    let dropped = shell("exec sleep 600").id();
    let id = rustix::process::Pid::from_raw(dropped as i32).unwrap();
    assert!(rustix::process::test_kill_process(id).is_err());
}

#[test]
fn the_relay_does_to_datagrams_what_it_counts() {
    let [peer, target] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    target.set_read_timeout(Some(PATIENCE)).unwrap();
    let relay = Relay::start(target.local_addr().unwrap(), Faults::lossy(0.2), 1);
    let mut arrived = Vec::new();
    // In batches that the target's buffer holds, so that only the relay loses any.
    for sent in (100..=1000u16).step_by(100) {
        for index in sent - 100..sent {
            peer.send_to(&index.to_le_bytes(), relay.address()).unwrap();
        }
        wait_for("the batch", || relay.counts().received == u64::from(sent));
        let counts = relay.counts();
        while (arrived.len() as u64) < counts.received - counts.lost + counts.duplicated {
            let mut index = [0; 2];
            target.recv(&mut index).unwrap();
            arrived.push(u16::from_le_bytes(index));
        }
    }
    let counts = relay.counts();
    assert!((150..250).contains(&counts.lost) && counts.duplicated > 10);
    assert!(counts.reordered > 10 && !arrived.is_sorted());
    arrived.sort();
    arrived.dedup();
    assert_eq!(arrived.len() as u64, 1000 - counts.lost);
}
