//! Prometheus metrics.
//!
//! Only the histograms live between scrapes. All else is rendered from a fresh report, so a
//! departed node leaves no series behind. No label names an entity, a client or a cell.

mod gateway;
mod series;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use metrics::{Histogram, describe_histogram, histogram, with_local_recorder};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

use crate::daemon::Phase;
use crate::daemon::report::Report;

/// In the order of [`Phase::NAMES`].
pub type PhaseTimes = [Duration; Phase::NAMES.len()];

/// Of the rendered text.
pub const MEDIA_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

const TICK_BUCKETS: [f64; 12] = [
    0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0,
];
const PHASE_BUCKETS: [f64; 6] = [0.0001, 0.001, 0.002, 0.005, 0.025, 0.1];
const HANDOFF_BUCKETS: [f64; 12] = [
    0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5, 1.0, 2.5, 5.0,
];

/// The exporter keeps every sample until a scrape. After this many they go into the buckets.
const MAX_LOOSE_SAMPLES: u64 = 1024;

/// One daemon's metrics. Clones share them.
#[derive(Clone)]
pub struct Metrics {
    ticks: Arc<Timer>,
    phases: Arc<Timer>,
    handoffs: Arc<Timer>,
}

impl Metrics {
    pub fn new() -> Self {
        Self {
            ticks: Timer::new(
                "quadmesh_tick_duration_seconds",
                "The daemon's work for one tick.",
                &TICK_BUCKETS,
                &[],
            ),
            phases: Timer::new(
                "quadmesh_tick_phase_duration_seconds",
                "The part of the daemon's work for one tick that is in one phase.",
                &PHASE_BUCKETS,
                &Phase::NAMES,
            ),
            handoffs: Timer::new(
                "quadmesh_handoff_duration_seconds",
                "From the start of a handoff to its ack.",
                &HANDOFF_BUCKETS,
                &[],
            ),
        }
    }

    pub fn observe_tick(&self, times: &PhaseTimes) {
        self.ticks.observe(&[times.iter().sum()]);
        self.phases.observe(times);
    }

    pub fn observe_handoff(&self, took: Duration) {
        self.handoffs.observe(&[took]);
    }

    /// How many ticks were observed, and their total time in each phase.
    pub fn tick_totals(&self) -> (u64, PhaseTimes) {
        let total =
            |at: usize| Duration::from_nanos(self.phases.series[at].1.load(Ordering::Relaxed));
        let count = self.phases.count.load(Ordering::Relaxed);
        (count, std::array::from_fn(total))
    }

    /// The body of `/metrics`.
    pub fn render(&self, report: &Report) -> String {
        let recorder = PrometheusBuilder::new().build_recorder();
        with_local_recorder(&recorder, || series::record(report));
        let parts = [
            &recorder.handle(),
            &self.ticks.store,
            &self.phases.store,
            &self.handoffs.store,
        ];
        in_order(&parts.map(PrometheusHandle::render).concat())
    }
}

impl Default for Metrics {
    fn default() -> Self {
        Self::new()
    }
}

/// The body of an extra gateway's `/metrics`.
pub fn render_gateway(report: &crate::gateway::Report) -> String {
    let recorder = PrometheusBuilder::new().build_recorder();
    with_local_recorder(&recorder, || gateway::record(report));
    in_order(&recorder.handle().render())
}

/// The exporter writes families in hash order, which makes two scrapes hard to compare by eye.
fn in_order(text: &str) -> String {
    let mut families: Vec<_> = text.split_terminator("\n\n").collect();
    families.sort_unstable();
    families.join("\n") + "\n"
}

/// A histogram, or one for each phase.
struct Timer {
    /// Each with its total of nanoseconds.
    series: Vec<(Histogram, AtomicU64)>,
    store: PrometheusHandle,
    count: AtomicU64,
}

impl Timer {
    fn new(
        name: &'static str,
        help: &'static str,
        buckets: &[f64],
        phases: &[&'static str],
    ) -> Arc<Self> {
        let builder = PrometheusBuilder::new().set_buckets(buckets);
        let recorder = builder.expect("the buckets are not empty").build_recorder();
        let histograms = with_local_recorder(&recorder, || {
            describe_histogram!(name, help);
            match phases {
                [] => vec![histogram!(name)],
                _ => Vec::from_iter(phases.iter().map(|it| histogram!(name, "phase" => *it))),
            }
        });
        Arc::new(Self {
            series: Vec::from_iter(histograms.into_iter().map(|it| (it, AtomicU64::new(0)))),
            store: recorder.handle(),
            count: AtomicU64::new(0),
        })
    }

    /// One time for each series.
    fn observe(&self, times: &[Duration]) {
        for ((histogram, nanos), took) in self.series.iter().zip(times) {
            histogram.record(*took);
            nanos.fetch_add(took.as_nanos() as u64, Ordering::Relaxed);
        }
        let count = self.count.fetch_add(1, Ordering::Relaxed) + 1;
        if count.is_multiple_of(MAX_LOOSE_SAMPLES) {
            self.store.run_upkeep();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::daemon::report::NodeReport;

    fn with_node(name: &str) -> Report {
        let node = NodeReport {
            name: name.into(),
            entities: 7,
            ..NodeReport::default()
        };
        Report {
            nodes: vec![node],
            ..Report::default()
        }
    }

    fn has_line(text: &str, line: &str) -> bool {
        text.lines().any(|own| own == line)
    }

    #[test]
    fn an_idle_daemon_shows_its_series_at_zero() {
        let text = Metrics::new().render(&Report::default());
        for series in [
            "entities",
            "cells",
            "nodes",
            "clients",
            "imbalance_ratio",
            "cell_splits_total",
            "cell_merges_total",
            "entity_updates_sent_total",
            "handoffs_total{reason=\"crossing\"}",
            "handoffs_total{reason=\"rebalance\"}",
            "handoffs_total{reason=\"drain\"}",
            "handoffs_total{reason=\"recovery\"}",
            "handoff_duration_seconds_bucket{le=\"+Inf\"}",
            "tick_duration_seconds_count",
        ] {
            assert!(has_line(&text, &format!("quadmesh_{series} 0")), "{series}");
        }
        assert!(text.contains("\nquadmesh_dropped_packets_total{reason="));
    }

    #[test]
    fn a_departed_node_leaves_no_series() {
        let metrics = Metrics::new();
        let line = "quadmesh_node_entities{node=\"alpha\"} 7";
        assert!(has_line(&metrics.render(&with_node("alpha")), line));
        assert!(!metrics.render(&with_node("beta")).contains("alpha"));
    }

    #[test]
    fn a_name_stays_one_label_value() {
        let text = Metrics::new().render(&with_node("a\\\"} 1\n\n\\\\b\\"));
        let line = r#"quadmesh_node_entities{node="a\\\"} 1\n\n\\\\b\\"} 7"#;
        assert!(has_line(&text, line), "{text}");
    }

    #[test]
    fn samples_land_in_their_buckets_and_only_in_their_own_daemon() {
        let (metrics, other) = (Metrics::new(), Metrics::new());
        for millis in (0..3000).map(|i| [4, 40, 400][i % 3]) {
            let mut times = PhaseTimes::default();
            times[Phase::Commits as usize] = Duration::from_millis(millis - 1);
            times[Phase::Send as usize] = Duration::from_millis(1);
            metrics.clone().observe_tick(&times);
        }
        let text = metrics.render(&Report::default());
        for (bound, count) in [("0.0025", 0), ("0.005", 1000), ("0.05", 2000), ("1", 3000)] {
            let line = format!("quadmesh_tick_duration_seconds_bucket{{le=\"{bound}\"}} {count}");
            assert!(has_line(&text, &line), "{line}");
        }
        let line =
            r#"quadmesh_tick_phase_duration_seconds_bucket{phase="commits",le="0.005"} 1000"#;
        assert!(has_line(&text, line), "{text}");
        let (ticks, totals) = metrics.tick_totals();
        let sending = totals[Phase::Send as usize].as_secs();
        assert_eq!(
            (ticks, sending, totals.iter().sum()),
            (3000, 3, Duration::from_secs(444))
        );
        let untouched = "quadmesh_tick_duration_seconds_count 0";
        assert!(has_line(&other.render(&Report::default()), untouched));
    }
}
