//! What the map shows when it is locked, or its daemon has no world to give.

use quadmesh::Secret;

use super::{assert_unharmed, search};
use crate::harness::browser::{Browser, ENTER, OTHER_NAME};
use crate::harness::{Mesh, PATIENT, Postgres, Signal, take_turn, wait_for};

#[test]
#[ignore = "needs chromium and chromedriver; scripts/test runs it"]
fn beyond_loopback_the_map_is_locked_and_a_login_token_jams_nothing() {
    let _turn = take_turn();
    let mesh = Mesh::new(PATIENT);
    let port = mesh.http_address.port();
    mesh.configure(&format!("listen.http = '0.0.0.0:{port}'"));
    let _daemon = mesh.start_daemon();
    let _node = mesh.start_node("secret-name");
    let (login, admin) = (mesh.secret().login_token(), mesh.secret().admin_token());
    let page = format!("http://{OTHER_NAME}:{port}/");
    let browser = Browser::open(&page);
    assert_eq!(browser.evaluate("isSecureContext"), false);
    let unlock = || {
        browser.wait_for_text("#unlock-title", "Unlock");
        browser.press("#token", &format!("{login}{ENTER}"));
        browser.wait_for_text("#unlock-error", "the login token can mint");
        browser.press("#token", &format!("{admin}{ENTER}"));
        browser.wait_for_text("#link", "Live");
    };
    browser.wait_for_text("#link", "Locked");
    assert!(!browser.text("body").contains("secret-name"));
    unlock();

    // The tab loses its token while a drain waits to be confirmed.
    browser.wait_for_text("#nodes", "secret-name");
    browser.click("#nodes td button");
    browser.visit(&format!("{page}#token={login}"));
    browser.wait_for_text("#link", "Locked");
    unlock();
    browser.click("#ask-confirm");
    wait_for("the drain", || mesh.nodes()[0]["state"] != "active");
    assert_unharmed(&browser);
}

#[test]
#[ignore = "needs chromium and chromedriver; scripts/test runs it"]
fn a_frozen_daemon_is_stale_at_the_top_of_a_phone_and_an_outage_empties_no_inspector() {
    let _turn = take_turn();
    let mesh = Mesh::new(PATIENT);
    let mut daemon = mesh.start_daemon();
    let _node = mesh.start_node("a");
    mesh.add_wanderers(1);
    let browser = Browser::open(&mesh.map_link());
    browser.become_a_phone();
    search(&browser, "wanderer");
    browser.wait_for_text("#fields", "gold");

    browser
        .evaluate("(scrollTo(0, document.body.scrollHeight), performance.clearResourceTimings())");
    daemon.signal(Signal::STOP);
    browser.wait_for_text("#link", "does not answer. Stale since");
    let timed_out = "performance.getEntriesByType('resource').some(it => !it.responseStatus)";
    assert_eq!(browser.evaluate(timed_out), false);
    let on_top = "scrollY > 0 && document.elementFromPoint(100, 10).id";
    assert_eq!(browser.evaluate(on_top), "link");
    daemon.signal(Signal::CONT);
    browser.wait_for_text("#link", "Live");

    daemon.kill();
    browser.wait_for_text("#inspector-problem", "Not up to date");
    assert!(browser.text("#fields").contains("gold"));
    assert_unharmed(&browser);
}

#[test]
#[ignore = "needs chromium, chromedriver and PostgreSQL; scripts/test runs it"]
fn a_standby_says_that_it_is_one_and_shows_the_world_once_it_takes_over() {
    let _turn = take_turn();
    let (database, secret) = (Postgres::shared().database(), Secret::generate());
    let store = format!("store = {{ url = '{}', lease = '20s' }}", database.url());
    let [first, second] = [(); 2].map(|()| Mesh::new(&store));
    first.give_secret(&secret);
    second.give_secret(&secret);
    let mut active = first.start_daemon();
    let standby = second.spawn(&["run"]);
    standby.wait_for_log("is the standby");
    let token = secret.admin_token();
    let browser = Browser::open(&format!("http://{}/#token={token}", second.http_address));
    browser.wait_for_text("#link", "This daemon is the standby");

    active.stop().expect_success();
    browser.wait_for_text("#link", "Live");
    browser.wait_for_text("#warnings", "No node is attached");
    assert_unharmed(&browser);
}
