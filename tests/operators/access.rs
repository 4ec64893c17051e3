//! Who may read and change what.

use std::net::Ipv4Addr;

use quadmesh::admin::Limits;
use quadmesh::transport::Secret;
use serde_json::{Value, json};

use crate::harness::{Mesh, Response};
use crate::openapi::{DESCRIPTION, paths};
use crate::stand_in::StandIn;

/// The message of an error, which must have this status and be JSON.
#[track_caller]
pub fn refusal(response: Response, status: u16) -> String {
    assert_eq!(response.status, status, "{response:#?}");
    assert_eq!(response.headers["content-type"], "application/json");
    let body: Value = serde_json::from_str(&response.body).unwrap();
    body["error"].as_str().unwrap().to_owned()
}

#[test]
fn without_the_admin_token_nothing_is_changed_or_minted() {
    let daemon = StandIn::start(Limits::default());
    let token = daemon.secret.admin_token();
    let strangers = [
        daemon.http.clone(),
        daemon.http.with_token(""),
        daemon.http.with_token(&token[..token.len() - 1]),
        daemon.http.with_token(&Secret::generate().admin_token()),
        daemon.http.with_token(&daemon.secret.to_text()),
        daemon
            .http
            .with_header("Authorization", &format!("Basic {token}")),
    ];
    for path in paths("post") {
        if path == "/v1/agones/scale" {
            continue;
        }
        let path = path.replace("{id}", "7").replace("{name}", "ada");
        for stranger in &strangers {
            refusal(stranger.post(&path, &json!({ "player": "ada" })), 401);
        }
        refusal(daemon.admin.get(&path), 405);
    }
    assert_eq!(daemon.changes(), [""; 0]);

    let kicked = daemon
        .admin
        .post("/v1/players/ada/kick", &json!({ "reason": "rude" }));
    assert_eq!(
        kicked.json(),
        json!({ "kicked": "ada", "had_session": true, "existed": true })
    );
    refusal(daemon.admin.post("/v1/nodes/a%2Fb/drain", &json!({})), 404);
    assert_eq!(daemon.changes(), ["kick ada: rude", "drain a/b"]);
}

#[test]
fn on_any_listener_the_world_is_read_only_with_the_token() {
    for interface in [Ipv4Addr::LOCALHOST, Ipv4Addr::UNSPECIFIED] {
        let daemon = StandIn::listening_on(interface, Limits::default());
        for path in paths("get") {
            let described = &DESCRIPTION["paths"][path]["get"]["security"];
            let is_open = !path.starts_with("/v1") || path == "/v1/openapi.json";
            assert_eq!(*described == json!([]), is_open, "{path}");
            let path = path.replace("{id}", "7").replace("{name}", "ada");
            if is_open {
                assert_eq!(daemon.http.get(&path).status, 200, "{path}");
            } else {
                refusal(daemon.http.get(&path), 401);
                assert_ne!(daemon.admin.get(&path).status, 401, "{path}");
            }
        }
    }
}

#[test]
fn status_prints_a_link_to_the_map_only_on_request_and_no_log_holds_its_token() {
    let mesh = Mesh::new("log.level = 'trace'");
    let mut daemon = mesh.start_daemon();
    let token = mesh.admin_token();
    let asked = mesh.run(&["status", "--map"]).expect_success();
    let link = format!("http://{}/#token={token}\n", mesh.http_address);
    assert_eq!(asked.stdout, link);
    let plain = mesh.run(&["status"]).expect_success();
    for text in [
        asked.stderr,
        plain.stdout,
        plain.stderr,
        daemon.stop().stderr,
    ] {
        assert!(!text.contains(&token), "{text}");
    }
}

#[test]
fn off_loopback_any_host_is_served_and_no_disguise_opens_a_route() {
    let daemon = StandIn::listening_on(Ipv4Addr::UNSPECIFIED, Limits::default());
    let by_name = daemon.http.with_header("Host", "mesh.example.com");
    assert_eq!(by_name.get("/metrics").status, 200);
    for disguise in [
        "//v1/status",
        "/%761/status",
        "/map/../v1/status",
        "/V1/status",
    ] {
        refusal(daemon.http.get(disguise), 404);
    }
}

#[test]
fn on_loopback_only_a_loopback_host_is_served() {
    let daemon = StandIn::start(Limits::default());
    let status = |host, path| daemon.admin.with_header("Host", host).get(path).status;
    for path in ["/", "/metrics", "/v1/status"] {
        for host in ["localhost", "LOCALHOST:80", "127.0.0.1:7402", "[::1]:7402"] {
            assert_eq!(status(host, path), 200, "{host}");
        }
        for host in [
            "example.com",
            "localhost.example.com",
            "127.0.0.1.example.com:80",
        ] {
            assert_eq!(status(host, path), 403, "{host}");
        }
    }
}

#[test]
fn a_bad_request_is_told_its_fault_in_json() {
    let daemon = StandIn::start(Limits::default());
    let mint = |body| daemon.admin.post("/v1/tokens", &body);
    for (response, status, fault) in [
        (daemon.http.get("/v2"), 404, "no such route"),
        (daemon.http.get("/map/none.js"), 404, "no such file"),
        (daemon.admin.get("/v1/entities/7"), 404, "no entity 7"),
        (daemon.admin.get("/v1/entities/-1"), 400, "whole number"),
        (daemon.admin.get("/v1/entities/%FF"), 400, "UTF-8"),
        (daemon.admin.get("/v1/map?area=0,0,inf,1"), 400, "area"),
        (daemon.admin.get("/v1/map?area=1,1,0,0"), 400, "area"),
        (mint(json!({})), 400, "missing field `player`"),
        (mint(json!({ "player": "" })), 400, "name"),
        (mint(json!({ "player": "a", "ttl": 5 })), 400, "`ttl`"),
        (
            mint(json!({ "player": "a", "ttl_seconds": u64::MAX })),
            400,
            "ttl_seconds",
        ),
        (
            mint(json!({ "player": "a", "data": "x".repeat(2000) })),
            400,
            "data",
        ),
        (mint(json!({ "player": "x".repeat(17_000) })), 413, "limit"),
    ] {
        let message = refusal(response, status);
        assert!(message.contains(fault), "{message}");
    }
}
