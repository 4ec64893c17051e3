//! How W2's work spreads over eight threads, by each thread's CPU time for a tick.
//!
//! That time says what a machine with enough cores would do, so two are enough to measure it. The
//! spans have 1, 8, 8 and 1 threads, so a steady drift of the machine's speed cancels out.

use crate::measuring::report;
use crate::workloads::Workload;

const ONE: &str = "daemon.threads = 1";
const EIGHT: &str = "daemon.threads = 8";

pub fn spreading(seconds: Option<u64>) -> Vec<bool> {
    let mut met = Vec::new();
    let [first, second, third, fourth] = [ONE, EIGHT, EIGHT, ONE].map(|settings| {
        println!("with {settings}:");
        let (figure, checks) = Workload::w2(seconds.unwrap_or(20), settings).run();
        met.extend(checks);
        figure
    });
    let one = |name: &str| first(name).midpoint(fourth(name));
    let eight = |name: &str| second(name).midpoint(third(name));
    met.extend([
        report(
            "the busiest of 8 threads, over the whole daemon with 1",
            eight("busiest_thread_ms") / one("daemon_ms"),
            0.3,
        ),
        report(
            "the whole daemon with 8 threads, over that with 1",
            eight("daemon_ms") / one("daemon_ms"),
            1.4,
        ),
        // A daemon that sent its clients less would have an easier task.
        report(
            "the share of updates that were not sent with 8 threads",
            1.0 - eight("mean_in_view") / one("mean_in_view"),
            0.05,
        ),
    ]);
    met
}
