//! The largest world of moving entities that PostgreSQL carries at the full tick rate.
//!
//! One world grows from size to size. It has no players and no standby. The database, the daemon
//! and two nodes share the machine.

use std::fmt;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::TICK_HZ;
use crate::harness::{Database, Mesh, Postgres, metric};
use crate::measuring::{gigabytes_a_day, median_and_most, report_at_least};

const SIZES: [u32; 5] = [25_000, 50_000, 100_000, 200_000, 400_000];
const SETTLING: Duration = Duration::from_secs(3);
/// No multiple of a tick, so the samples fall on all parts of one.
const SAMPLE_GAP: Duration = Duration::from_millis(110);

/// A database whose server has PostgreSQL's default settings. That of the tests never syncs.
pub fn durable_database() -> Database {
    let server = Postgres::new();
    server.crash();
    server.start("-c fsync=on -c shared_buffers=128MB");
    let database = server.database();
    assert_eq!(
        database.sql("SHOW fsync; SHOW synchronous_commit"),
        "on\non"
    );
    database
}

/// How a world fared on PostgreSQL for some seconds.
pub struct Span {
    entities: u64,
    seconds: f64,
    ticks: f64,
    /// The median and the most of the samples.
    delay_millis: [f64; 2],
    /// The most ticks by which the store, or an entity, was behind the clock.
    lag_ticks: u64,
    was_paused: bool,
    failed_saves: f64,
    journal_bytes: f64,
    wal_bytes: f64,
}

impl Span {
    /// The default length holds one checkpoint.
    pub fn watch(mesh: &Mesh, database: &Database, seconds: Option<u64>) -> Self {
        let wal = || {
            database
                .sql("SELECT pg_current_wal_lsn() - '0/0'")
                .parse::<f64>()
                .unwrap()
        };
        let (wal_before, before, began) = (wal(), mesh.get("/metrics"), Instant::now());
        let (mut delays, mut lag_ticks, mut was_paused) = (Vec::new(), 0, false);
        while began.elapsed().as_secs() < seconds.unwrap_or(10) {
            sleep(SAMPLE_GAP);
            delays.push(mesh.metric("quadmesh_journal_delay_seconds") * 1e3);
            let status = mesh.status();
            let count = |name| status[name].as_u64().expect(name);
            let unsaved = count("tick").saturating_sub(count("durable_tick"));
            lag_ticks = lag_ticks.max(unsaved).max(count("max_lag_ticks"));
            was_paused |= status["paused"] == true;
        }
        let (after, seconds) = (mesh.get("/metrics"), began.elapsed().as_secs_f64());
        let rise = |series| {
            let [before, after] =
                [&before, &after].map(|it| metric(it.text(), series).expect(series));
            after - before
        };
        Self {
            wal_bytes: wal() - wal_before,
            entities: mesh.count("entities"),
            seconds,
            ticks: rise("quadmesh_tick"),
            delay_millis: median_and_most(delays),
            lag_ticks,
            was_paused,
            failed_saves: rise("quadmesh_checkpoint_failures_total"),
            journal_bytes: rise("quadmesh_journal_bytes_total"),
        }
    }

    /// Whether the clock lost at most two ticks, and nothing was ever more than a second behind.
    fn has_kept_up(&self) -> bool {
        self.seconds * TICK_HZ as f64 - self.ticks <= 2.0
            && self.lag_ticks <= TICK_HZ
            && self.failed_saves == 0.0
            && !self.was_paused
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            entities,
            seconds,
            lag_ticks,
            was_paused,
            failed_saves,
            ..
        } = *self;
        let (hz, [median, most]) = (self.ticks / seconds, self.delay_millis);
        let [journal, wal] =
            [self.journal_bytes, self.wal_bytes].map(|bytes| gigabytes_a_day(bytes, seconds));
        write!(
            f,
            "{entities} entities: {hz:.2} Hz, at most {lag_ticks} ticks behind, \
             paused: {was_paused}, failed saves: {failed_saves}\n  \
             journal delay: {median:.1} ms at the median, {most:.1} ms at most\n  \
             GB a day, extrapolated from {seconds:.0} s: {journal:.0} of journal, {wal:.0} of WAL"
        )
    }
}

pub fn largest_world(seconds: Option<u64>) -> Vec<bool> {
    let database = durable_database();
    let mesh = Mesh::new(&format!("store.url = '{}'", database.url()));
    let _daemon = mesh.start_daemon();
    let _nodes = ["a", "b"].map(|name| mesh.start_node(name));
    let mut carried = 0;
    for size in SIZES {
        mesh.add_wanderers(size - carried);
        sleep(SETTLING);
        let span = Span::watch(&mesh, &database, seconds);
        println!("{span}");
        assert_eq!(span.entities, u64::from(size));
        if !span.has_kept_up() {
            break;
        }
        mesh.world().audit().unwrap();
        carried = size;
    }
    vec![report_at_least(
        "moving entities that PostgreSQL carried",
        carried.into(),
        20_000.0,
    )]
}
