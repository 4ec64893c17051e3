//! An extra gateway's series. Their names are its own, so that a sum counts nothing twice.

use metrics::{counter, gauge};

use super::series::{
    DROPPED_PACKETS, OVERLOAD_HELP, RECEIVED_BYTES, REFUSALS, SENT_BYTES, Series, TIME_RATE_HELP,
    described_counter, described_gauge, record_dropped_lines,
};
use crate::gateway::Report;

const PREFIX: &str = "gateway_";

#[rustfmt::skip]
const GAUGES: &[Series<Report, f64>] = &[
    ("gateway_attached", "1 while the gateway has a daemon.", |r| f64::from(r.is_attached)),
    ("gateway_clients", "Clients at this gateway.", |r| r.clients as f64),
    ("gateway_entities", "Entities that it mirrors.", |r| r.entities as f64),
    ("gateway_term", "The term of its daemon.", |r| r.term as f64),
    ("gateway_frame", "The last frame that it has.", |r| r.frame as f64),
    ("gateway_rtt_seconds", "The round trip to its daemon.", |r| r.round_trip.as_secs_f64()),
    ("gateway_time_rate", TIME_RATE_HELP, |r| r.time_rate.get()),
    ("gateway_overload_level", OVERLOAD_HELP, |r| r.overload_level as f64),
];

/// Writes `report` into the thread's recorder, which must be new.
pub fn record(report: &Report) {
    for (name, help, read) in GAUGES {
        gauge!(described_gauge(name, help)).set(read(report));
    }
    let help = "Entity updates sent to clients.";
    let updates = described_counter("gateway_entity_updates_sent_total", help);
    counter!(updates).absolute(report.updates_sent);
    record_dropped_lines(PREFIX);
    let sockets = || report.sockets.iter();
    REFUSALS.record(PREFIX, &report.refusals);
    DROPPED_PACKETS.record(PREFIX, sockets().flat_map(|(_, of)| &of.dropped));
    SENT_BYTES.record(PREFIX, sockets().map(|(name, of)| (name, &of.bytes_sent)));
    RECEIVED_BYTES.record(
        PREFIX,
        sockets().map(|(name, of)| (name, &of.bytes_received)),
    );
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transport::Counters;

    #[test]
    fn both_sockets_drops_are_summed_and_a_reason_shows_before_it_first_counts() {
        let socket = |bytes_sent, replayed| Counters {
            bytes_sent,
            dropped: [("replayed", replayed)].into(),
            ..Counters::default()
        };
        let text = crate::metrics::render_gateway(&Report {
            sockets: [("mesh", socket(10, 2)), ("clients", socket(20, 3))].into(),
            ..Report::default()
        });
        for series in [
            "dropped_packets_total{reason=\"replayed\"} 5",
            "sent_bytes_total{socket=\"clients\"} 20",
            "refusals_total{reason=\"full\"} 0",
        ] {
            let line = format!("\nquadmesh_gateway_{series}\n");
            assert!(text.contains(&line), "{series} in {text}");
        }
    }
}
