//! Spaces, as the API and the map show them.

use serde_json::{Value, json};

use crate::HOSTILE;
use crate::access::refusal;
use crate::estate::{self, BOX_KEY};
use crate::harness::browser::Browser;
use crate::harness::{Mesh, PATIENT, Process, ThreadNode, take_turn, wait_for};
use crate::map::{assert_fits_a_phone, assert_unharmed};
use crate::openapi::check_answer;

fn order(mesh: &Mesh, text: &str) {
    mesh.run(&["send", "--key", BOX_KEY, text]).expect_success();
}

/// A world with 60 crypts and one space whose label is hostile, and that one's ID.
fn with_spaces() -> (ThreadNode, Process, Mesh, u64) {
    let mesh = Mesh::new(PATIENT);
    mesh.configure("store.checkpoint_interval = '100ms'");
    let daemon = mesh.start_daemon();
    let node = estate::start(&mesh);
    for _ in 0..3 {
        order(&mesh, &format!("open {}", ["Crypt"; 20].join(",")));
    }
    order(&mesh, &format!("open {HOSTILE}"));
    let found = || mesh.get_json("/v1/spaces?find=IMG")["spaces"][0].clone();
    wait_for("the last space's count", || found()["entities"] == 3);
    let id = found()["id"].as_u64().unwrap();
    (node, daemon, mesh, id)
}

#[test]
fn spaces_are_listed_in_pages_and_each_has_its_own_cells_and_picture() {
    let (_node, _daemon, mesh, id) = with_spaces();
    assert_eq!(mesh.status()["spaces"], 62);
    check_answer("get", "/v1/spaces", mesh.get("/v1/spaces").text()).unwrap();
    let length = |list: &Value| list.as_array().unwrap().len();
    let first = mesh.get_json("/v1/spaces?find=crypt&limit=30");
    let rest = mesh.get_json(&format!(
        "/v1/spaces?find=crypt&limit=30&after={}",
        first["next"]
    ));
    assert_eq!([&first, &rest].map(|page| length(&page["spaces"])), [30; 2]);
    assert_eq!(rest["matching"], 60);
    assert_eq!(rest["next"], Value::Null);
    assert!(rest["spaces"][0]["id"].as_u64() > first["next"].as_u64());

    let cells = mesh.get_json(&format!("/v1/cells?space={id}"))["cells"].clone();
    assert_eq!((length(&cells), &cells[0]["space"]), (1, &json!(id)));
    assert_eq!(mesh.status()["cells"], mesh.cells().len());
    let dots =
        |space| length(&mesh.get_json(&format!("/v1/map?space={space}"))["crowd"]["entities"]);
    assert_eq!([dots(0), dots(id)], [1, 3]);

    order(&mesh, &format!("close {id}"));
    wait_for("the space to go", || mesh.status()["spaces"] == 61);
    for route in ["map", "cells"] {
        refusal(mesh.get(&format!("/v1/{route}?space={id}")), 404);
    }
}

#[test]
#[ignore = "needs chromium and chromedriver; scripts/test runs it"]
fn an_operator_finds_a_space_looks_into_it_and_is_back_in_the_world_when_it_ends() {
    let _turn = take_turn();
    let (_node, _daemon, mesh, id) = with_spaces();
    let browser = Browser::open(&mesh.map_link());
    browser.wait_for_text("#more-spaces", "12 more");
    browser.screenshot("map-spaces");
    browser.press("#find-space", "img");
    browser.wait_for_text("#spaces li", HOSTILE);
    browser.click("#spaces button");
    browser.wait_for_text("#where", &format!("Space {id}: {HOSTILE}"));
    // The map has gone to the crowd, so its middle is the second of the three.
    browser.click("#map");
    browser.wait_for_text("#facts", "3030.0, 6000.0");
    browser.screenshot("map-space");
    assert_fits_a_phone(&browser);

    order(&mesh, &format!("close {id}"));
    wait_for("the world", || browser.text("#where").is_empty());
    browser.click("#overview-tab");
    browser.wait_for_text("#more-spaces", "None match");
    assert_unharmed(&browser);
}
