//! An extra gateway's series. Their names are its own, so that a sum counts nothing twice.

use metrics::{counter, gauge};

use super::series::{OVERLOAD_HELP, Series, described_counter, described_gauge};
use crate::gateway::Report;

#[rustfmt::skip]
const GAUGES: &[Series<Report, f64>] = &[
    ("gateway_attached", "1 while the gateway has a daemon.", |r| f64::from(r.is_attached)),
    ("gateway_clients", "Clients at this gateway.", |r| r.clients as f64),
    ("gateway_entities", "Entities that it mirrors.", |r| r.entities as f64),
    ("gateway_term", "The term of its daemon.", |r| r.term as f64),
    ("gateway_frame", "The last frame that it has.", |r| r.frame as f64),
    ("gateway_rtt_seconds", "The round trip to its daemon.", |r| r.round_trip.as_secs_f64()),
    ("gateway_overload_level", OVERLOAD_HELP, |r| r.overload_level as f64),
];

/// Writes `report` into the thread's recorder.
pub fn record(report: &Report) {
    for (name, help, read) in GAUGES {
        gauge!(described_gauge(name, help)).set(read(report));
    }
    let [updates, refusals, dropped, sent, received] = [
        ("entity_updates_sent", "Entity updates sent to clients."),
        (
            "refusals",
            "Clients turned away, and links closed for a fault.",
        ),
        ("dropped_packets", "Datagrams that were dropped on arrival."),
        ("sent_bytes", "UDP payload sent."),
        ("received_bytes", "UDP payload received."),
    ]
    .map(|(name, help)| described_counter(&format!("gateway_{name}_total"), help));
    counter!(updates).absolute(report.updates_sent);
    for (&reason, &count) in [(&"credential", &0)].into_iter().chain(&report.refusals) {
        counter!(refusals.clone(), "reason" => reason).absolute(count);
    }
    for (&socket, counters) in &report.sockets {
        counter!(sent.clone(), "socket" => socket).absolute(counters.bytes_sent);
        counter!(received.clone(), "socket" => socket).absolute(counters.bytes_received);
        for (&reason, &count) in &counters.dropped {
            counter!(dropped.clone(), "reason" => reason).increment(count);
        }
    }
}
