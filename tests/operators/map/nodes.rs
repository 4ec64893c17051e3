//! Telling nodes apart, and seeing what they do and what becomes of them.

use quadmesh::admin::Limits;
use quadmesh::daemon::report::{CellReport, MapReport};
use serde_json::Value;

use super::{assert_fits_a_phone, assert_unharmed, focused};
use crate::harness::browser::{Browser, ENTER};
use crate::harness::{Mesh, take_turn, wait_for, wait_for_value};
use crate::stand_in::StandIn;

const PODS: [&str; 3] = [
    "quadmesh-game-nodes-7f9c6d5b8-zq4xk",
    "quadmesh-game-nodes-7f9c6d5b8-m2w7p",
    "quadmesh-game-nodes-7f9c6d5b8-b8n5t",
];

/// The tags in the table of nodes, and their colours.
fn looks(browser: &Browser) -> [Vec<Value>; 2] {
    ["tag.innerText", "getComputedStyle(tag).backgroundColor"].map(|part| {
        let all = format!("[...document.querySelectorAll('#nodes .tag')].map(tag => {part})");
        let distinct = browser.evaluate(&format!("[...new Set({all})]"));
        distinct.as_array().unwrap().clone()
    })
}

#[test]
#[ignore = "needs chromium and chromedriver; scripts/test runs it"]
fn pods_are_told_apart_a_lost_one_is_named_and_the_last_ones_drain_is_cancelled() {
    let _turn = take_turn();
    let mesh = Mesh::new("");
    let _daemon = mesh.start_daemon();
    let browser = Browser::open(&mesh.map_link());
    // This tab sees them join against the order of their names, and the next sees them all at once.
    let [mut lost, mut leaving, _last] = PODS.map(|name| {
        let node = mesh.start_node_with(name, &["--capacity", "2"]);
        browser.wait_for_text("#nodes", name);
        node
    });
    let seen = looks(&browser);
    assert_eq!(seen.each_ref().map(Vec::len), [3, 3], "{seen:?}");
    browser.reload();
    browser.wait_for_text("#nodes", "capacity 2");
    assert_eq!(looks(&browser), seen);
    mesh.add_wanderers(600);
    wait_for("the busiest node's tag and capacity", || {
        let caption = browser.text("#load-now");
        let is_named = |tag: &Value| caption.contains(tag.as_str().unwrap());
        seen[0].iter().any(is_named) && caption.contains("÷ 2")
    });

    lost.kill();
    let notice = format!("{} was lost", PODS[0]);
    browser.wait_for_text("#notices .bad", &notice);
    let recovery = wait_for_value("the recovery", || {
        let moves = mesh.get_json("/v1/map")["moves"].take();
        let mut moves = moves.as_array().unwrap().iter();
        moves.find(|it| it["reason"] == "recovery").cloned()
    });
    browser.wait_for_text("#moves", &format!("· {} cell", recovery["cells"]));
    browser.reload();
    browser.wait_for_text("#lost-nodes", &notice);
    assert_fits_a_phone(&browser);
    browser.screenshot("map-lost-phone");
    browser.press("#notices .bad button", ENTER);
    wait_for("the notice to go", || {
        !browser.text("#notices").contains(&notice)
    });
    assert!(focused(&browser, "#notices, #notices *"));

    leaving.stop().expect_success();
    wait_for("one node", || browser.text("#node-count") == "1");
    browser.click("#nodes td button");
    browser.wait_for_text("#ask-text", "No other node can take its cells");
    browser.click("#ask-confirm");
    browser.wait_for_text("#nodes", "draining");
    browser.click("#nodes td button");
    browser.wait_for_text("#outcome", "takes cells again");
    assert_eq!(mesh.nodes()[0]["state"], "active");
    assert_unharmed(&browser);
}

/// The node has a wide cell in the west. A strip in the east has less load, on far less ground.
fn wide_and_crowded(map: &mut MapReport) {
    (map.cells[0].max[0], map.cells[0].load) = (90.0, 100.0);
    map.cells.push(CellReport {
        min: [90.0, 0.0],
        max: [100.0; 2],
        node: None,
        load: 60.0,
        ..map.cells[0].clone()
    });
    (map.moves[0].cells, map.moves[0].id) = (203, 99);
}

#[test]
#[ignore = "needs chromium and chromedriver; scripts/test runs it"]
fn load_is_bright_where_it_is_dense_and_a_selection_covers_nothing_and_ends_with_its_cells() {
    let _turn = take_turn();
    let daemon = StandIn::start(Limits::default());
    let script = |edit| daemon.script.lock().unwrap().edit_map = Some(edit);
    script(wide_and_crowded);
    let token = daemon.secret.admin_token();
    let browser = Browser::open(&format!("http://{}/#token={token}", daemon.address));
    // The brightness of the wide cell and of the strip, with the whole world in view.
    let brightness = || {
        let sums = browser.evaluate(
            "new Promise(drawn => requestAnimationFrame(drawn)).then(() => [-0.3, 0.43].map(east => {
                const x = map.width / 2 + east * Math.min(map.width, map.height);
                const [red, green, blue] = map.getContext('2d').getImageData(x, map.height / 3, 1, 1).data;
                return red + green + blue;
            }))",
        );
        serde_json::from_value::<[u32; 2]>(sums).unwrap()
    };
    browser.wait_for_text("#moves", "203 cells");
    browser.click("label:has(#by-load)");
    let [wide, strip] = brightness();
    assert!(strip > 2 * wide, "{wide}, {strip}");

    browser.click("#nodes th button");
    browser.click("#fit");
    let selected = brightness();
    assert!(selected[0] == wide && selected[1] < strip, "{selected:?}");

    browser.evaluate("moves.querySelector('button').focus()");
    script(|map| {
        wide_and_crowded(map);
        map.cells[0].node = None;
        (map.moves[0].cells, map.moves[0].id) = (7, 100);
    });
    browser.wait_for_text("#moves", "7 cells");
    assert_eq!(brightness(), [wide, strip]);
    assert!(focused(&browser, "#moves button"));
    assert_unharmed(&browser);
}
