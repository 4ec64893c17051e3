//! The plan's page, in a real browser.

use serde_json::{Value, json};

use super::*;
use crate::harness::browser::Browser;
use crate::harness::wait_for;

#[test]
fn the_summary_states_what_it_takes_a_node_to_carry() {
    let desk = Desk::with(&csv(&squads(100, 3)));
    desk.write("small.toml", "[balancer]\nnode_load = 60\nplayer_load = 1");
    let summary = |flags: &str| {
        let output = desk.succeed(&format!("--trace trace.csv --nodes 2{flags}"));
        String::from_utf8(output.stdout).unwrap()
    };
    let (usual, small) = (summary(""), summary(" --config small.toml"));
    let assumption = "a node carries 10000 movers; set balancer.node_load";
    assert!(usual.contains(assumption), "{usual}");
    assert!(small.contains("a node carries 30 movers"), "{small}");
}

#[test]
#[ignore = "needs chromium and chromedriver; scripts/test runs it"]
fn the_page_states_its_assumption_warns_lists_every_node_and_scrolls_on_a_phone() {
    let mut rows = squads(200, 5);
    rows.extend((0..5).flat_map(|t| (200..400).map(move |id| (f64::from(t), id, [7.0, 7.0]))));
    let desk = Desk::with(&csv(&rows));
    desk.succeed("--trace trace.csv --nodes 40 --radius 5 --html page.html");
    let page = desk.0.path().join("page.html");
    let browser = Browser::open(&format!("file://{}", page.display()));
    browser.wait_for_text("#figures", "if a node carries 10,000 movers");
    browser.wait_for_text("#assumption", "Set balancer.node_load");
    browser.wait_for_text("#notes", "a crowd that no split can part");
    browser.wait_for_text("#legend", "node 39:");

    browser.become_a_phone();
    browser.reload();
    browser.screenshot("plan-phone");
    let middle = browser.evaluate("Math.round(map.getBoundingClientRect().top + 150)");
    let swipe = json!([
        { "type": "pointerMove", "x": 200, "y": middle },
        { "type": "pointerDown", "button": 0 },
        { "type": "pointerMove", "origin": "pointer", "x": 0, "y": -60, "duration": 100 },
        { "type": "pointerMove", "origin": "pointer", "x": 0, "y": -60, "duration": 100 },
        { "type": "pointerUp", "button": 0 },
    ]);
    let touch = json!({ "pointerType": "touch" });
    browser
        .act(json!({ "type": "pointer", "id": "finger", "parameters": touch, "actions": swipe }));
    wait_for("a swipe over the map to scroll the page", || {
        browser.evaluate("scrollY > 0") == true
    });
    assert_eq!(browser.errors(), [Value::Null; 0]);
}
