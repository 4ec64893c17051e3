//! The lease and the fence in the database, with pages that mean nothing.

use std::time::{Duration, Instant};

use quadmesh::daemon::lease::{Answer, Record, Request};
use quadmesh::store::{self, Fault, Lessor, Reader, Store};
use quadmesh::world::{Checkpoint, JournalRecord, Pages};

use crate::cable::Cable;
use crate::database;
use crate::harness::{Database, Postgres, wait_for};

const LENGTH: Duration = Duration::from_secs(600);
const LAPSE: &str = "UPDATE quadmesh_lease SET expires = expires - interval '1 day'";

fn checkpoint(whole: bool, key: u64, page: &'static str) -> Checkpoint {
    let pages = vec![(key, page.into())];
    Checkpoint { whole, pages }
}

fn record_number(number: u64) -> JournalRecord {
    JournalRecord {
        number,
        unix_millis: 1,
        effects: "effects".into(),
    }
}

fn take(server: &Database) -> u64 {
    match Lessor::new(&database(&server.url()), LENGTH, None).ask(Request::Take) {
        Ok(Answer::Granted(term)) => term,
        other => panic!("{other:?}"),
    }
}

fn stored(server: &Database) -> Pages {
    store::Postgres::new(&database(&server.url()), 0)
        .load()
        .unwrap()
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn the_database_answers_and_fences_as_the_simulators_record_does() {
    let server = Postgres::shared().database();
    let real = database(&server.url());
    let (mut lessor, mut record) = (Lessor::new(&real, LENGTH, None), Record::default());
    assert_eq!(lessor.ask(Request::Look).unwrap(), Answer::Free);
    assert_eq!(server.digest(), None, "a look made the tables");
    let (mut now, mut random) = (Instant::now(), fastrand::Rng::with_seed(3));
    // Each term as the database numbers it, and as the record does.
    let mut terms = vec![(take(&server), 1)];
    // The holder keeps a connection, or its lease would lapse.
    lessor.ask(Request::Renew(terms[0].0)).unwrap();
    record.answer(now, LENGTH, Request::Take);
    for step in 0..120 {
        let (term, number) = terms[terms.len() - 1 - random.usize(..terms.len().min(2))];
        let (asked, modelled) = match random.u8(..12) {
            0..3 => (Request::Look, Request::Look),
            3..6 => (Request::Take, Request::Take),
            6..8 => (Request::Renew(term), Request::Renew(number)),
            8 => (Request::Release(term), Request::Release(number)),
            9 => {
                server.sql(LAPSE);
                now += LENGTH;
                continue;
            }
            _ => {
                let (mut store, before) = (store::Postgres::new(&real, term), stored(&server));
                store.load().unwrap();
                let appended = store.journal().append(step, &[record_number(0)]);
                for outcome in [appended, store.save(&checkpoint(true, step, "page"))] {
                    match outcome {
                        Ok(()) => assert!(record.admits(number), "step {step}"),
                        Err(error) => {
                            assert!(matches!(error.fault, Fault::Fenced), "{error}");
                            assert!(!record.admits(number) && stored(&server) == before);
                        }
                    }
                }
                let rows = format!("SELECT count(*) FROM quadmesh_journal WHERE chain = {step}");
                assert_eq!(server.sql(&rows) == "1", record.admits(number));
                continue;
            }
        };
        let mut other = Lessor::new(&real, LENGTH, None);
        let asker = match asked {
            Request::Look | Request::Take => &mut other,
            Request::Renew(_) | Request::Release(_) => &mut lessor,
        };
        match (
            asker.ask(asked).unwrap(),
            record.answer(now, LENGTH, modelled),
        ) {
            (Answer::Granted(new), Answer::Granted(number)) if asked == Request::Take => {
                lessor = other;
                assert!(terms.iter().all(|(earlier, _)| *earlier < new));
                terms.push((new, number));
            }
            (Answer::Granted(same), Answer::Granted(_)) => assert_eq!(same, term),
            (answer, expected) => assert_eq!(answer, expected, "step {step}: {asked:?}"),
        }
    }
    assert!(terms.len() > 5);
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_save_that_is_under_way_holds_up_a_takeover_but_no_renewal() {
    let server = Postgres::shared().database();
    let (real, term) = (database(&server.url()), take(&server));
    let blocked = |count: &str| {
        let query = "SELECT count(*) FROM pg_stat_activity
                     WHERE datname = current_database() AND wait_event_type IN ('Lock', 'Timeout')";
        wait_for("statements to wait", || server.sql(query) == count);
    };
    let mut store = store::Postgres::new(&real, term);
    store.save(&checkpoint(true, 1, "first")).unwrap();
    let _slow_disk = server.start_sql("SELECT FROM quadmesh_pages FOR UPDATE; SELECT pg_sleep(90)");
    blocked("1");
    std::thread::scope(|scope| {
        // It may give up waiting, and the save takes effect all the same.
        scope.spawn(|| store.save(&checkpoint(false, 1, "second")));
        blocked("2");
        let renewed = Lessor::new(&real, LENGTH, None).ask(Request::Renew(term));
        assert_eq!(renewed.unwrap(), Answer::Granted(term));
        server.sql(LAPSE);
        let taken_over = scope.spawn(|| (take(&server), stored(&server)).1);
        blocked("3");
        server.sql(
            "SELECT pg_cancel_backend(pid) FROM pg_stat_activity
             WHERE datname = current_database() AND wait_event = 'PgSleep'",
        );
        assert_eq!(taken_over.join().unwrap()[&1], "second");
    });
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_save_that_was_given_up_does_not_undo_a_later_one_when_it_arrives() {
    let server = Postgres::shared().database();
    let (cable, term) = (Cable::to(server.server.address), take(&server));
    // The same daemon, before and after it has connected anew.
    let [mut early, mut late] = [server.url_at(cable.address), server.url()]
        .map(|url| store::Postgres::new(&database(&url), term));
    early.save(&checkpoint(true, 1, "first")).unwrap();
    late.load().unwrap();
    for page in ["second", "third"] {
        late.save(&checkpoint(true, 2, page)).unwrap();
    }
    assert!(early.save(&checkpoint(true, 1, "stale")).is_err());
    assert_eq!(stored(&server), Pages::from([(2, "third".into())]));

    cable.stall(true);
    let said = early.load().unwrap_err().to_string();
    assert!(
        said.ends_with("is not available: no answer in 5.0s"),
        "{said}"
    );
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_database_that_has_lost_its_last_save_takes_only_a_whole_checkpoint() {
    let server = Postgres::shared().database();
    let mut store = store::Postgres::new(&database(&server.url()), take(&server));
    store.save(&checkpoint(true, 1, "first")).unwrap();
    server.sql("CREATE TABLE replica AS TABLE quadmesh_world");
    store.save(&checkpoint(false, 2, "second")).unwrap();
    server.sql(
        "DELETE FROM quadmesh_pages WHERE key = 2;
         DELETE FROM quadmesh_world; INSERT INTO quadmesh_world TABLE replica",
    );
    // As for a backup.
    store.load().unwrap();
    assert!(store.save(&checkpoint(false, 3, "third")).is_err());
    assert_eq!(stored(&server), Pages::from([(1, "first".into())]));
    store.save(&checkpoint(true, 4, "whole")).unwrap();
    assert_eq!(stored(&server), Pages::from([(4, "whole".into())]));
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_lease_lapses_once_its_holder_has_lost_every_connection() {
    let server = Postgres::shared().database();
    let (real, term) = (database(&server.url()), take(&server));
    let mut store = store::Postgres::new(&real, term);
    let mut journal = store.journal();
    journal.append(1, &[record_number(0)]).unwrap();
    store.save(&checkpoint(true, 1, "first")).unwrap();
    let look = || Lessor::new(&real, LENGTH, None).ask(Request::Look).unwrap();
    drop(store);
    assert_eq!(look(), Answer::Held);
    drop(journal);
    wait_for("the lease to lapse", || look() == Answer::Lapsed);
}
