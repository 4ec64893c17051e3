//! Acting on players and entities from outside, by HTTP and the command line.

use quadmesh::admin::Limits;
use quadmesh::client::{Event, Options};
use quadmesh::{Client, ConnectToken};
use serde_json::{Value, json};

use crate::access::refusal;
use crate::commands::complaint;
use crate::estate::{self, BOX_KEY, letters};
use crate::harness::{Mesh, PATIENT, Process, wait_for, wait_for_value};
use crate::openapi::paths;
use crate::stand_in::{StandIn, send};

const ODD: &str = "a/b c\"'%2F?&#+é\u{202e}";

pub fn token(mesh: &Mesh, player: &str) -> ConnectToken {
    let login = mesh.http.with_token(&mesh.secret().login_token());
    let minted = login
        .post("/v1/tokens", &json!({ "player": player }))
        .json();
    minted["token"].as_str().unwrap().parse().unwrap()
}

fn join(mesh: &Mesh, player: &str) -> Client {
    let client = Client::connect(Options::new(), &token(mesh, player)).unwrap();
    wait_for("an avatar", || letters(mesh, "player", player).is_array());
    client
}

pub fn farewell(client: &mut Client) -> String {
    wait_for_value("the end of the link", || {
        let mut world = client.lock();
        std::iter::from_fn(|| world.next_event()).find_map(|event| match event {
            Event::Disconnected(why) if why.is_final() => Some(why.to_string()),
            _ => None,
        })
    })
}

#[track_caller]
pub fn ask(mesh: &Mesh, arguments: &[&str]) -> Value {
    let output = mesh.run(&[arguments, &["--json"]].concat());
    output.expect_success().json()
}

#[test]
fn a_grant_to_a_parked_player_sent_three_times_around_a_crash_arrives_once() {
    // No checkpoint comes by itself, so only the answer's own can keep the letter.
    let mesh = Mesh::new(PATIENT);
    mesh.configure("clients.grace = '100ms'\nstore.checkpoint_interval = '60s'");
    let mut daemon = mesh.start_daemon();
    let _node = estate::start(&mesh);
    drop(join(&mesh, ODD));
    wait_for("parking", || {
        ask(&mesh, &["players", ODD])["state"] == "parked"
    });

    let grant = ["send", "--player", ODD, "--idempotency-key", "o-1", "gold"];
    assert_eq!(ask(&mesh, &grant)["repeated"], false);
    daemon.kill();
    mesh.run(&grant).expect_code(1);
    mesh.configure("store.checkpoint_interval = '100ms'");
    let _daemon = mesh.start_daemon();
    assert_eq!(ask(&mesh, &grant)["repeated"], true);
    let other = mesh.run(&[&grant[..5], &["silver"]].concat());
    assert!(complaint(other, 1).contains("used for other mail"));

    let _back = join(&mesh, ODD);
    let avatar = ask(&mesh, &["players", ODD])["avatar"].clone();
    ask(
        &mesh,
        &["send", "--entity", avatar.as_str().unwrap(), "last"],
    );
    let read = || letters(&mesh, "player", ODD);
    wait_for("the last letter", || read().to_string().contains("last"));
    assert_eq!(read(), json!(["gold", "last"]));

    std::fs::write(mesh.path("letter"), [b'x'; 16 << 10]).unwrap();
    ask(&mesh, &["send", "--key", BOX_KEY, "--file", "letter"]);
    let lost = complaint(mesh.run(&["send", "--key", "none", "hello"]), 1);
    assert!(lost.contains("no such") && lost.contains("--idempotency-key"));
}

#[test]
fn a_kicked_player_is_told_why_and_stays_out_and_an_erased_one_is_gone() {
    let mesh = Mesh::new(PATIENT);
    mesh.configure("store.checkpoint_interval = '100ms'");
    let mut daemon = mesh.start_daemon();
    let _node = estate::start(&mesh);
    let [mut odd, _ada, mut bob] = [ODD, "ada", "bob"].map(|name| join(&mesh, name));
    let unused = token(&mesh, ODD);

    let table = mesh.run(&["players"]).expect_success().stdout;
    assert!(
        table.lines().count() == 4 && table.contains("é\\u{202e}  online"),
        "{table}"
    );
    let first = ask(&mesh, &["players", "--prefix", "a", "--limit", "1"]);
    assert_eq!([&first["players"][0]["name"], &first["next"]], [ODD; 2]);
    let last = mesh.get_json("/v1/players?after=ada&limit=1");
    assert_eq!(last["players"][0]["name"], "bob");
    assert_eq!(last["next"], Value::Null);

    let kicked = ask(&mesh, &["kick", ODD, "--reason", "no \"spam\""]);
    assert_eq!(
        kicked,
        json!({ "kicked": ODD, "had_session": true, "existed": true })
    );
    assert!(farewell(&mut odd).contains("no \"spam\""));
    assert_eq!(ask(&mesh, &["erase", "bob"])["existed"], true);
    assert!(farewell(&mut bob).contains("erased"));

    daemon.kill();
    let _daemon = mesh.start_daemon();
    let mut again = Client::connect(Options::new(), &unused).unwrap();
    assert!(farewell(&mut again).contains("no \"spam\""));
    for command in ["players", "erase", "kick"] {
        let line = complaint(mesh.run(&[command, "bob"]), 1);
        assert!(
            line.contains("no player named \"bob\"; `quadmesh players`"),
            "{line}"
        );
    }
    let unsent = complaint(mesh.run(&["send", "--player", "bob", "hello"]), 1);
    assert!(unsent.contains("`quadmesh players`"), "{unsent}");
    // Who has no session, but an avatar, is somebody.
    assert_eq!(ask(&mesh, &["kick", ODD])["had_session"], false);
    wait_for("the avatar to go", || mesh.status()["entities"] == 3);
}

#[test]
fn no_change_or_reading_of_the_world_is_answered_until_it_is_saved() {
    let daemon = StandIn::start(Limits::default());
    daemon.script.lock().unwrap().cannot_save = true;
    let admin = daemon.admin.with_header("Idempotency-Key", "k");
    let letter = json!({ "key": "camp", "body": { "gold": 5 } });
    std::thread::scope(|scope| {
        let calls = [
            ("/v1/mail", letter),
            ("/v1/players/ada/kick", json!({})),
            ("/v1/quarantine/7/release", json!({})),
        ];
        let calls = calls.map(|(path, body)| {
            let admin = admin.clone();
            scope.spawn(move || admin.post(path, &body).status)
        });
        let reads = ["/v1/world", "/v1/players", "/v1/quarantine"].map(|path| {
            let admin = admin.clone();
            scope.spawn(move || admin.get(path).status)
        });
        wait_for("all to arrive", || daemon.changes().len() == 3);
        // The status comes unsaved, but only after waiting for a second.
        assert_eq!(admin.get("/v1/status").status, 200);
        assert!(calls.iter().chain(&reads).all(|call| !call.is_finished()));
        daemon.script.lock().unwrap().cannot_save = false;
        daemon.script.lock().unwrap().save();
        assert_eq!(reads.map(|read| read.join().unwrap()), [200; 3]);
        assert_eq!(calls.map(|call| call.join().unwrap()), [200; 3]);
    });
    let posted = r#"post k to Key("camp"): b"{\"gold\":5}""#;
    assert!(daemon.changes().contains(&posted.to_owned()));
}

#[test]
fn a_letter_and_a_tokens_data_reach_the_game_as_the_bytes_that_were_sent() {
    let mesh = Mesh::new(PATIENT);
    let _daemon = mesh.start_daemon();
    let _node = estate::start(&mesh);
    let values = [
        "123456789012345678901",
        r#"{"b": 0.10, "a": [1e400, -0], "b": "\u00e9"}"#,
    ];
    for value in values {
        let letter = format!(r#"{{"key": {}, "body": {value} }}"#, json!(BOX_KEY));
        let admin = mesh.admin().with_header("Idempotency-Key", value);
        admin.post_text("/v1/mail", &letter).text();
        ask(&mesh, &["send", "--key", BOX_KEY, value]);

        let request = format!(r#"{{"player": "ada", "data": {value}}}"#);
        let minted = admin.post_text("/v1/tokens", &request).json();
        let token: ConnectToken = minted["token"].as_str().unwrap().parse().unwrap();
        let claims = mesh.secret().open(&token.credential, 0).unwrap();
        assert_eq!(claims.data, value.as_bytes());
    }
    let read = || letters(&mesh, "key", BOX_KEY);
    wait_for("the letters", || read().as_array().unwrap().len() == 4);
    assert_eq!(read(), json!(values.map(|value| [value; 2]).concat()));
}

#[test]
fn the_login_token_mints_and_does_nothing_else() {
    let daemon = StandIn::listening_on(std::net::Ipv4Addr::UNSPECIFIED, Limits::default());
    let token = daemon.secret.login_token();
    let login = daemon.http.with_token(&token);
    let named = |path: &str| path.replace("{name}", "ada").replace("{id}", "7");
    for path in paths("get")
        .into_iter()
        .filter(|&path| path.starts_with("/v1") && path != "/v1/openapi.json")
    {
        refusal(login.get(&named(path)), 403);
    }
    for path in paths("post") {
        let answer = login.post(&named(path), &json!({ "player": "ada" }));
        match path {
            "/v1/tokens" => assert_eq!(answer.status, 200),
            "/v1/agones/scale" => {}
            _ => drop(refusal(answer, 403)),
        }
    }
    for (token, status) in [(&*token, "403"), ("none", "401")] {
        let head =
            format!("DELETE /v1/players/ada HTTP/1.0\r\nAuthorization: Bearer {token}\r\n\r\n");
        let answer = std::io::read_to_string(send(daemon.address, &head)).unwrap();
        assert_eq!(&answer[9..12], status);
    }
    assert_eq!(daemon.changes(), [""; 0]);
}

#[test]
fn a_bad_letter_or_name_is_told_its_fault_and_changes_nothing() {
    let daemon = StandIn::start(Limits::default());
    let keyed = daemon.admin.with_header("Idempotency-Key", "k");
    let mail = |letter| keyed.post("/v1/mail", &letter);
    let good = json!({ "player": "a", "body": "" });
    for (response, fault) in [
        (daemon.admin.post("/v1/mail", &good), "Idempotency-Key"),
        (mail(json!({ "body": "" })), "one of entity"),
        (
            mail(json!({ "key": "a", "player": "a", "body": "" })),
            "one of entity",
        ),
        (mail(json!({ "player": "a" })), "one of body"),
        (mail(json!({ "entity": "x", "body": "" })), "whole number"),
        (mail(json!({ "player": "a\n", "body": "" })), "control"),
        (
            mail(json!({ "key": "a", "body_base64": "*" })),
            "body_base64",
        ),
        (keyed.post("/v1/players/a%1B/kick", &json!({})), "control"),
        (
            keyed.post("/v1/nodes/a/drain", &json!({ "timeout": 5 })),
            "`timeout`",
        ),
        (keyed.post("/v1/backup", &json!({ "file": "a" })), "`file`"),
        (keyed.get("/v1/players?limit=0"), "limit"),
        (keyed.get("/v1/spaces?limit=1001"), "limit"),
    ] {
        let message = refusal(response, 400);
        assert!(message.contains(fault), "{message}");
    }
    assert_eq!(daemon.changes(), [""; 0]);
}

#[test]
fn with_an_address_and_a_token_a_command_needs_no_config_and_finds_the_active_daemon() {
    let [standby, active] = [(); 2].map(|()| StandIn::start(Limits::default()));
    standby.set_ready(false);
    let mesh = Mesh::new("nonsense = 1");
    let both = format!("{},localhost:{}", standby.address, active.address.port());
    let erase = ["erase", "ada", "--http", &both];
    assert!(complaint(mesh.run(&erase), 2).contains("nonsense"));
    let with = |token| Process::run(mesh.command(&erase).env("QUADMESH_ADMIN_TOKEN", token));
    assert!(complaint(with("wrong".to_owned()), 1).contains("QUADMESH_ADMIN_TOKEN"));
    let valid = Mesh::new("");
    valid.run(&["keygen"]).expect_success();
    let blank = Process::run(valid.command(&erase).env("QUADMESH_ADMIN_TOKEN", ""));
    assert!(complaint(blank, 1).contains("security.key_file"));
    with(active.secret.admin_token()).expect_success();
    assert_eq!(standby.changes().len(), 0);
    assert_eq!(active.changes(), ["erase ada"]);
}

#[test]
fn with_none_ready_a_command_asks_a_paused_daemon_before_a_standby_and_that_before_a_dead_one() {
    let [standby, paused] = [(); 2].map(|()| StandIn::start(Limits::default()));
    for (daemon, role) in [(&standby, "standby"), (&paused, "active")] {
        daemon.set_ready(false);
        daemon.script.lock().unwrap().role = role;
    }
    let mesh = Mesh::new("");
    mesh.give_secret(&paused.secret);
    let role = |addresses: String| ask(&mesh, &["status", "--http", &addresses])["role"].take();
    let two = format!("{},{}", mesh.http_address, standby.address);
    assert_eq!(role(format!("{two},{}", paused.address)), "active");
    assert_eq!(role(two), "standby");
}
