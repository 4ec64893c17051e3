//! Finding entities and players, tracing what happened to them and what they cost, and mending them.

use quadmesh::{Client, client};
use serde_json::json;

use super::bazaar::{BOMB, Bazaar, SERIAL};
use super::{assert_fits_a_phone, assert_unharmed, focused, search};
use crate::HOSTILE;
use crate::harness::browser::{ARROW_LEFT, ARROW_RIGHT, Browser, END, ENTER, ESCAPE};
use crate::harness::{take_turn, wait_for, wait_for_value};
use crate::outside::{farewell, token};

/// Submits the open dialog, with `text` in its first input.
fn answer(browser: &Browser, text: &str) {
    browser.fill("#ask-inputs :is(input, textarea)", text);
    browser.click("#ask-confirm");
}

#[test]
#[ignore = "needs chromium and chromedriver; scripts/test runs it"]
fn a_duplicated_item_is_traced_to_its_tick_and_node_and_mended_with_every_digit_kept() {
    let _turn = take_turn();
    let bazaar = Bazaar::open();
    for (key, item) in [("north", HOSTILE), ("south", "rope"), ("south", HOSTILE)] {
        bazaar.give(key, item);
    }
    let south = bazaar.id("south");
    let path = format!("/v1/entities/{south}/history?field=items");
    let tick = bazaar.mesh.get_json(&path)["changes"][0]["tick"].take();
    let browser = Browser::open(&bazaar.mesh.map_link());
    for (text, found) in [("chest", "2 matches"), ("serial=rope", "Nothing matches")] {
        search(&browser, text);
        browser.wait_for_text("#found", found);
    }

    search(&browser, HOSTILE);
    browser.wait_for_text("#found", "2 matches");
    browser.wait_for_text("#results", "holds it in items · on bazaar");
    let place = 1 + usize::from(browser.text("#results li").contains("north"));
    browser.click(&format!("#results li:nth-child({place}) button"));
    browser.wait_for_text("#history ins", HOSTILE);
    let history = browser.text("#history").replace(',', "");
    assert!(history.contains(&format!("tick {tick} on bazaar")));
    assert!(!history.contains("rope"), "{history}");
    browser.screenshot("map-trace");

    // The game changes the field while the operator is editing it.
    browser.click("[aria-label='Edit items']");
    bazaar.give("south", "lamp");
    answer(&browser, "[\"rope\",]");
    browser.wait_for_text("#ask-error", "not JSON");
    answer(&browser, "[\"twine\"]");
    browser.wait_for_text("#ask-error", "changed meanwhile");
    let items = || bazaar.chest("south")["fields"]["items"].take();
    assert_eq!(items(), json!(["rope", HOSTILE, "lamp"]));
    // A removal alone is carried over to the new value.
    bazaar.give("south", "oil");
    answer(&browser, "[\"rope\", \"lamp\"]");
    browser.wait_for_text("#outcome", "Saved items");
    assert_eq!(items(), json!(["rope", "lamp", "oil"]));
    browser.wait_for_text("#history del", HOSTILE);

    browser.wait_for_text("#fields", &SERIAL.to_string());
    browser.click("[aria-label='Edit serial']");
    browser.press("#ask-confirm", ESCAPE);
    assert_eq!(browser.text("#ask"), "");
    assert_eq!(browser.text("#inspected"), format!("chest {south}"));
    browser.click("[aria-label='Edit serial']");
    answer(&browser, "1e999");
    browser.wait_for_text("#ask-error", "out of range");
    answer(&browser, &(SERIAL + 1).to_string());
    browser.wait_for_text("#outcome", "Saved serial");
    assert_eq!(bazaar.chest("south")["fields"]["serial"], SERIAL + 1);
    assert_fits_a_phone(&browser);
    assert_unharmed(&browser);
}

#[test]
#[ignore = "needs chromium and chromedriver; scripts/test runs it"]
fn an_edit_is_merged_with_the_games_changes_only_where_they_do_not_meet() {
    let _turn = take_turn();
    let bazaar = Bazaar::open();
    let browser = Browser::open(&bazaar.mesh.map_link());
    // What the operator saw, what they made of it, what the game made of it, and the outcome.
    let cases = json!([
        [[7, 1, 7], [7, 1], [7, 7, 2], [7, 2]],
        [[7, 1, 7], [7, 1], [1, 7], "clash"],
        [[1, 2, 3], [3, 1], [1, 2, 3, 4], "clash"],
        [[1, 2, 3], [1, 2, 9], [0, 2, 3], "clash"],
        [{"a": 1, "b": 1}, {"b": 1, "c": null}, {"a": 1, "b": 2}, {"b": 2, "c": null}],
        [{"a": 1}, {}, {"a": 2}, "clash"],
        [{"a": 1}, {"a": 2}, {}, "clash"],
        [100, 0, 101, "clash"],
    ]);
    for case in cases.as_array().unwrap() {
        let merged = browser.evaluate(&format!(
            "import(document.querySelector('script').src.replace('main', 'merge')).then(it => {{
                const merged = it.merge(...{case});
                return merged === it.CLASH ? 'clash' : merged;
            }})"
        ));
        assert_eq!(merged, case[3], "{case}");
    }
}

#[test]
#[ignore = "needs chromium and chromedriver; scripts/test runs it"]
fn a_player_is_found_and_kicked_and_an_entity_is_moved_deleted_and_seen_again_in_a_replay() {
    let _turn = take_turn();
    let bazaar = Bazaar::open();
    let mesh = &bazaar.mesh;
    let mut ada = Client::connect(client::Options::new(), &token(mesh, "ada/7")).unwrap();
    wait_for_value("an avatar", || mesh.world().avatar("ada/7").cloned());
    let browser = Browser::open(&mesh.map_link());
    search(&browser, "ad");
    browser.wait_for_text("#facts", "ada/7");
    browser.click("#kick");
    answer(&browser, HOSTILE);
    browser.wait_for_text("#outcome", &format!("Kicked ada/7: {HOSTILE}"));
    assert!(farewell(&mut ada).contains(HOSTILE));

    let north = bazaar.id("north");
    search(&browser, "north");
    browser.wait_for_text("#inspected", &format!("chest {north}"));
    browser.click("#move");
    answer(&browser, "2500");
    browser.wait_for_text("#facts", "2500.0, 3000.0");
    assert_eq!(bazaar.chest("north")["position"][0], 2500.0);
    // A replay has a frame every 400 ms or so.
    let later = mesh.count("tick") + 20;
    wait_for("time to pass", || mesh.count("tick") > later);
    browser.click("#delete");
    browser.wait_for_text("#ask-text", "cannot be undone");
    browser.click("#ask-confirm");
    browser.wait_for_text("#inspector-problem", "not in the world");
    assert!(bazaar.chest("north").is_null());
    search(&browser, &north);
    browser.wait_for_text("#found", "Nothing matches");
    browser.wait_for_text("#inspector-problem", "not in the world");
    browser.click("#history-part summary");
    browser.wait_for_text("#history li", "destroyed at 2500.0");

    browser.click("#history .link");
    browser.wait_for_text("#playback", "THE PAST");
    browser.wait_for_text("#moment", "tick");
    wait_for("a frame with the chest", || {
        browser.press("#scrubber", ARROW_LEFT);
        browser.text("#moment").contains("1 here")
    });
    browser.screenshot("map-replay");
    let paused = browser.text("#moment");
    browser.click("#play");
    wait_for("the replay to go on", || browser.text("#moment") != paused);
    browser.click("#fit");
    browser.click("#replay");
    wait_for("the other chest alone, as the avatar is parked", || {
        browser.press("#scrubber", END);
        browser.text("#moment").contains("1 here")
    });
    browser.click("#go-live");
    assert_eq!(browser.text("#playback"), "");

    browser.click("#events-tab");
    browser.wait_for_text("#events li", "Entity deleted");
    browser.press("#event-kind", "Player k");
    browser.wait_for_text("#events li", "Player kicked · ada/7");
    browser.wait_for_text("#events li", HOSTILE);
    assert_fits_a_phone(&browser);
    assert_unharmed(&browser);
}

#[test]
#[ignore = "needs chromium and chromedriver; scripts/test runs it"]
fn what_is_in_quarantine_is_announced_marked_inspected_released_and_deleted() {
    let _turn = take_turn();
    let bazaar = Bazaar::open();
    for (count, key) in [(1, "north"), (2, "south")] {
        bazaar.send(key, BOMB);
        wait_for("an item", || bazaar.mesh.count("quarantined") == count);
    }
    bazaar.send("north", HOSTILE);
    let title = format!("chest {}", bazaar.id("north"));
    let browser = Browser::open(&bazaar.mesh.map_link());
    browser.wait_for_text("#notices li", "2 entities or pieces of mail are");
    browser.wait_for_text("#notices", "It has joined again");
    browser.press("#notices button", ENTER);
    browser.wait_for_text("#quarantine li", &title);
    browser.wait_for_text("#legend", "in quarantine");
    browser.screenshot("map-quarantine");

    browser.click("#quarantine .link");
    browser.wait_for_text("#facts", "in quarantine");
    browser.press("#map", ESCAPE);
    // The link left its mark in the middle of the map.
    browser.click("#map");
    browser.wait_for_text("#inspected", &title);
    browser.click("#mailbox-part summary");
    for text in ["letter", HOSTILE, "timer at tick 1,000,000"] {
        browser.wait_for_text("#mailbox", text);
    }

    bazaar.fix();
    browser.press("#entities-tab", ARROW_RIGHT);
    browser.press("[aria-label='Release item 1']", ENTER);
    browser.press("#ask-confirm", ENTER);
    browser.wait_for_text("#outcome", "Released");
    browser.wait_for_text("#quarantine li", "Item 2");
    assert!(focused(&browser, "#quarantine *"));
    assert_eq!(bazaar.chest("north")["quarantined"], false);
    browser.click("[aria-label='Delete item 2']");
    browser.click("#ask-confirm");
    browser.wait_for_text("#quarantine-state", "Nothing is in quarantine");
    assert!(bazaar.chest("south").is_null());
    assert_unharmed(&browser);
}

#[test]
#[ignore = "needs chromium and chromedriver; scripts/test runs it"]
fn the_costs_put_the_field_that_takes_most_bandwidth_first() {
    let _turn = take_turn();
    let bazaar = Bazaar::open();
    let mesh = &bazaar.mesh;
    let _ada = Client::connect(client::Options::new(), &token(mesh, "ada")).unwrap();
    let avatar = wait_for_value("an avatar", || mesh.world().avatar("ada").cloned());
    let browser = Browser::open(&mesh.map_link());
    browser.click("#costs-tab");
    let mut serial = 0;
    wait_for("the items to lead", || {
        serial += 1;
        let items = Vec::from_iter((0..20).map(|at| format!("{at}: {serial:030}")));
        let edit = json!({ "fields": { "items": items, "serial": serial } });
        let path = format!("/v1/entities/{}", avatar.id);
        mesh.admin().patch(&path, &edit).json();
        browser.text("#traffic li").starts_with("chest.items")
    });
    browser.wait_for_text("#traffic", "Packet headers");
    browser.wait_for_text("#phases li", "ms");
    browser.wait_for_text("#phases-state", "of full speed");
    assert_fits_a_phone(&browser);
    assert_unharmed(&browser);
}
