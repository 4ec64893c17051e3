//! The live map, in a real browser.

mod bazaar;
mod entities;
mod link;
mod nodes;

use quadmesh::Client;
use quadmesh::admin::Limits;
use quadmesh::client::Options;
use serde_json::{Value, json};

use crate::HOSTILE;
use crate::harness::browser::{ARROW_RIGHT, Browser, ENTER, ESCAPE, PHONE};
use crate::harness::{Mesh, PATIENT, take_turn, wait_for, wait_for_value};
use crate::stand_in::{StandIn, stalled_reader};

#[track_caller]
pub fn assert_unharmed(browser: &Browser) {
    assert_eq!(
        browser.evaluate("document.images.length"),
        1,
        "only the logo"
    );
    assert_eq!(browser.errors(), [Value::Null; 0]);
    let elsewhere =
        "performance.getEntriesByType('resource').filter(r => !r.name.startsWith(origin))";
    assert_eq!(browser.evaluate(elsewhere), json!([]));
}

#[track_caller]
pub fn assert_fits_a_phone(browser: &Browser) {
    browser.resize(PHONE);
    let fits = browser.evaluate("document.body.scrollWidth <= innerWidth");
    assert_eq!(fits, true);
}

fn search(browser: &Browser, text: &str) {
    browser.fill("#query", &format!("{text}{ENTER}"));
}

fn focused(browser: &Browser, selector: &str) -> bool {
    browser.evaluate(&format!("document.activeElement.matches({selector:?})")) == true
}

fn figure(browser: &Browser, selector: &str) -> u64 {
    browser.text(selector).replace(',', "").parse().unwrap_or(0)
}

/// The box that the map last asked the daemon for, as `[min x, min y, max x, max y]`.
fn viewed_area(browser: &Browser) -> Option<Vec<f64>> {
    let area = browser.evaluate(
        "new Promise(done => new PerformanceObserver(seen => seen.getEntries()
            .map(({ name }) => new URL(name))
            .forEach(url => url.pathname == '/v1/map' && done(url.searchParams.get('area'))))
            .observe({ type: 'resource' }))",
    );
    Some(
        area.as_str()?
            .split(',')
            .map(|edge| edge.parse().unwrap())
            .collect(),
    )
}

#[test]
#[ignore = "needs chromium and chromedriver; scripts/test runs it"]
fn an_operator_watches_cells_split_inspects_a_player_and_drains_a_node() {
    let _turn = take_turn();
    let mesh = Mesh::new("");
    let _daemon = mesh.start_daemon();
    let browser = Browser::open(&mesh.map_link());
    browser.wait_for_text("#warnings", "No node is attached");
    let cells_at_first = figure(&browser, "#cells");

    let _nodes = [HOSTILE, "b", "c"].map(|name| mesh.start_node(name));
    let _bots = mesh.spawn_line("bots --clients 5 --npcs 3000 --pattern hotspots --seconds inf");
    wait_for("the map to show more cells", || {
        figure(&browser, "#cells") > cells_at_first
    });
    browser.wait_for_text("#entities", "3,005");
    browser.wait_for_text("#nodes", HOSTILE);
    browser.wait_for_text("#moves", "→");
    browser.wait_for_text("#load-now", "busiest: ");

    let minted = mesh
        .post("/v1/tokens", &json!({ "player": HOSTILE }))
        .json();
    let token = minted["token"].as_str().unwrap().parse().unwrap();
    let _player = Client::connect(Options::new(), &token).unwrap();
    let avatar = wait_for_value("the avatar", || mesh.world().avatar(HOSTILE).cloned());
    let title = format!("player {}", avatar.id);
    search(&browser, &avatar.id);
    browser.wait_for_text("#inspected", &title);
    // The search left the avatar in the middle of the map, where a click finds it again.
    browser.press("#map", &format!("{ESCAPE}++++"));
    assert_eq!(browser.text("#inspector"), "");
    wait_for("a click to find the avatar", || {
        browser.click("#map");
        browser.text("#inspected") == title
    });
    browser.wait_for_text("#facts", HOSTILE);
    browser.wait_for_text("#fields", "gold");
    browser.click("#overview-tab");

    browser.press("#map", "0");
    browser.screenshot("map-laptop");
    assert_fits_a_phone(&browser);
    browser.screenshot("map-phone");

    browser.click(&format!("[aria-label='Drain {HOSTILE}']"));
    browser.press("#ask-confirm", ENTER);
    browser.wait_for_text("#nodes", "drained");
    assert!(!mesh.world().owners().contains_key(HOSTILE));
    assert_unharmed(&browser);
}

#[test]
#[ignore = "needs chromium and chromedriver; scripts/test runs it"]
fn a_link_unlocks_the_map_leaves_no_token_in_the_address_bar_and_outlasts_a_reload() {
    let _turn = take_turn();
    let daemon = StandIn::start(Limits::default());
    let page = format!("http://{}/", daemon.address);
    let browser = Browser::open(&format!("{page}#token=stale"));
    browser.wait_for_text("#unlock-title", "Unlock");
    assert_eq!(browser.evaluate("location.href"), page);

    browser.visit(&format!("{page}#token={}", daemon.secret.admin_token()));
    browser.wait_for_text("#nodes", HOSTILE);
    assert_eq!(browser.text("#unlock"), "");
    assert_eq!(browser.evaluate("location.href"), page);
    browser.reload();
    browser.wait_for_text("#nodes", HOSTILE);
    assert_unharmed(&browser);
}

#[test]
#[ignore = "needs chromium and chromedriver; scripts/test runs it"]
fn the_map_unlocks_with_a_typed_token_and_works_by_keyboard() {
    let _turn = take_turn();
    let daemon = StandIn::start(Limits::default());
    let browser = Browser::open(&format!("http://{}/", daemon.address));
    browser.wait_for_text("#unlock-title", "Unlock");
    assert_eq!(browser.text("#nodes"), "");
    browser.press("#token", &format!("wrong{ENTER}"));
    browser.wait_for_text("#unlock-error", "not this daemon's admin token");
    browser.press("#token", &format!("{}{ENTER}", daemon.secret.login_token()));
    browser.wait_for_text("#unlock-error", "the login token can mint");
    browser.press("#token", &format!("{}{ENTER}", daemon.secret.admin_token()));
    browser.wait_for_text("#nodes", "slow, 12 ticks behind");
    let tag = browser.text("#nodes .tag");
    browser.wait_for_text("#moves", &format!("no node → {tag}"));

    browser.press("#map", &format!("+++{ARROW_RIGHT}"));
    browser.wait_for_text("#readout", HOSTILE);
    wait_for("a closer view, east of the middle", || {
        viewed_area(&browser).is_some_and(|area| area[0] > 0.0 && area[0] + area[2] > 101.0)
    });
    browser.press("#map", "0");
    wait_for("the whole world", || viewed_area(&browser).is_none());

    browser.press("#nodes td button", ENTER);
    browser.wait_for_text("#ask-title", &format!("Drain {HOSTILE}?"));
    browser.press("#ask-confirm", ENTER);
    wait_for("the drain", || {
        daemon.changes() == [format!("drain {HOSTILE}")]
    });
    assert_unharmed(&browser);

    drop(daemon);
    browser.wait_for_text("#link", "does not answer");
}

#[test]
#[ignore = "needs chromium and chromedriver; scripts/test runs it"]
fn the_header_shows_a_slowed_clock_and_the_quarantine_only_while_there_are_such() {
    let _turn = take_turn();
    let daemon = StandIn::start(Limits::default());
    let token = daemon.secret.admin_token();
    let browser = Browser::open(&format!("http://{}/#token={token}", daemon.address));
    let figures = || ["#time-rate", "#quarantined"].map(|id| browser.text(id));
    browser.wait_for_text("#ticks-now", "of 50");
    assert_eq!(figures(), ["", ""]);

    daemon.script.lock().unwrap().troubled = true;
    wait_for("the figures", || figures() == ["25%", "16"]);
    browser.wait_for_text("#ticks-now", "of 200");
    browser.wait_for_text("#warnings", "nothing more is put in quarantine");
    browser.wait_for_text("#nodes", "gets 12% of its share");
    browser.screenshot("troubled");
    assert_fits_a_phone(&browser);
    assert_unharmed(&browser);
}

#[test]
#[ignore = "needs chromium and chromedriver; scripts/test runs it"]
fn sleepers_are_counted_hatched_and_inspected() {
    let _turn = take_turn();
    let mesh = Mesh::new(PATIENT);
    let _daemon = mesh.start_daemon();
    let _nodes = ["a", "b"].map(|name| mesh.start_node(name));
    let browser = Browser::open(&mesh.map_link());
    browser.wait_for_text("#legend", "entity");
    // How often the colour changes along a line across the map.
    let stripes = || {
        let count = browser.evaluate(
            "new Uint32Array(map.getContext('2d').getImageData(0, map.height / 3, map.width, 1).data.buffer)
                .filter((pixel, at, row) => pixel != row[at - 1]).length",
        );
        count.as_u64().unwrap()
    };
    assert!(stripes() < 50 && browser.text("#sleeping").is_empty());

    let seeding = mesh.run_line("bots --clients 0 --npcs 21000 --class tree");
    assert_eq!(seeding.expect_success().stdout.trim(), "added 21000 trees");
    browser.wait_for_text("#sleeping", "21,000");
    browser.wait_for_text("#legend", "asleep a square");
    wait_for("the hatching", || stripes() > 100);
    let world = mesh.world();
    world.audit().unwrap();
    search(&browser, &world.entities[0].id);
    browser.wait_for_text("#facts", "asleep");

    let _bots = mesh.spawn_line("bots --clients 5 --seconds inf");
    wait_for("players to wake some", || {
        figure(&browser, "#sleeping") < 21_000
    });
    browser.press("#map", &format!("{ESCAPE}0"));
    browser.wait_for_text("#entities", "21,005");
    browser.screenshot("sleepers");
    assert_fits_a_phone(&browser);
    assert_unharmed(&browser);
}

#[test]
#[ignore = "needs chromium and chromedriver; scripts/test runs it"]
fn a_large_crowd_is_a_haze_until_zoomed_and_ticks_go_on_beside_a_stalled_reader() {
    let _turn = take_turn();
    let mesh = Mesh::new("nodes = { silence_timeout = '30s', commit_timeout = '30s' }");
    let _daemon = mesh.start_daemon();
    let _node = mesh.start_node("a");
    mesh.add_wanderers(100_000);
    let browser = Browser::open(&mesh.map_link());
    browser.wait_for_text("#entities", "100,000");
    browser.wait_for_text("#legend", "haze");

    let _reader = stalled_reader(mesh.http_address, &mesh.secret());
    let later = mesh.count("tick") + 20;
    wait_for("the clock to go on", || figure(&browser, "#tick") > later);
    browser.press("#map", "++++");
    wait_for("Enter to find a wanderer", || {
        browser.press("#map", ENTER);
        browser.text("#inspected").starts_with("wanderer")
    });
    assert_unharmed(&browser);
}
