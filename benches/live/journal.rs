//! What the journal costs W2: the daemon's CPU, input latency, and bytes written.
//!
//! The spans run off, on, on and off, so a steady drift of the machine's speed cancels out.

use std::io::Write;
use std::time::{Duration, Instant};

use crate::TICK_HZ;
use crate::measuring::{gigabytes_a_day, median_and_most, millis, report};
use crate::workloads::Workload;

/// The default settings.
pub const ON: &str = "";
/// Checkpoints alone.
pub const OFF: &str = "store = { confirm = false, history = '0s', checkpoint_interval = '1s' }";

const SYNCS: u64 = 40;

/// The median milliseconds to append and sync a record, once a tick, on the disk of the stores.
fn time_one_sync(record_bytes: usize) -> f64 {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let mut record = vec![0; record_bytes];
    fastrand::fill(&mut record);
    let sync = |_| {
        std::thread::sleep(Duration::from_secs(1) / TICK_HZ as u32);
        let began = Instant::now();
        file.write_all(&record).unwrap();
        file.as_file().sync_data().unwrap();
        millis(began.elapsed())
    };
    median_and_most((0..SYNCS).map(sync))[0]
}

pub fn cost(seconds: Option<u64>) -> Vec<bool> {
    let mut met = Vec::new();
    let mut span = |name, settings| {
        println!("with the journal {name}:");
        let (figure, checks) = Workload::w2(seconds.unwrap_or(20), settings).run();
        met.extend(checks);
        figure
    };
    let (first, second) = (span("off", OFF), span("on", ON));
    let record_bytes = second("journal_bytes") / second("journal_syncs");
    assert!(record_bytes > 0.0, "nothing was journalled");
    let sync = time_one_sync(record_bytes as usize);
    let (third, fourth) = (span("on", ON), span("off", OFF));
    let off = |name: &str| first(name).midpoint(fourth(name));
    let on = |name: &str| second(name).midpoint(third(name));
    assert_eq!(off("journal_syncs"), 0.0, "the journal was not off");

    println!("one sync of {record_bytes:.0} bytes takes {sync:.2} ms");
    for (name, mean) in [("off", &off as &dyn Fn(&str) -> f64), ("on", &on)] {
        let (cores, latency) = (mean("daemon_cores"), mean("input_ms_p50"));
        let daily = |bytes| gigabytes_a_day(mean(bytes), mean("seconds"));
        let (journal, all) = (daily("journal_bytes"), daily("written_bytes"));
        println!(
            "{name}: {cores:.3} cores, {latency:.1} ms for an input at p50; \
             GB a day, extrapolated: {journal:.0} of journal, {all:.0} in all"
        );
    }
    met.extend([
        report(
            "the daemon's CPU with the journal, over that without",
            on("daemon_cores") / off("daemon_cores"),
            1.15,
        ),
        report(
            "ms that an input takes longer at p50, beyond one sync",
            on("input_ms_p50") - off("input_ms_p50") - sync,
            5.0,
        ),
        // A daemon that sent its clients less would have an easier task.
        report(
            "the share of updates that were not sent with the journal",
            1.0 - on("updates") / off("updates"),
            0.05,
        ),
    ]);
    met
}
