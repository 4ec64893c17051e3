//! Every series that comes from a report, with its help text.

use metrics::{counter, describe_counter, describe_gauge, gauge};

use crate::daemon::report::{Counters, NodeReport, NodeStatus, QuarantineItem, Report};
use crate::model::HandoffReason;
use crate::sdk::log_queue;
use crate::transport;
use crate::wire::RefusalKind;

/// A name without the `quadmesh_` before it, its help, and how to read it from a `T`.
pub type Series<T, V> = (&'static str, &'static str, fn(&T) -> V);

pub const OVERLOAD_HELP: &str =
    "0: none. 1, 2: far entities update less often. 3: new clients are refused too.";
pub const TIME_RATE_HELP: &str =
    "How fast the clock runs: 1, or less while overload has slowed it.";

#[rustfmt::skip]
const GAUGES: &[Series<Report, f64>] = &[
    ("entities", "Entities in the world, parked, sleeping and quarantined ones included.", |r| r.status.entities as f64),
    ("parked_entities", "Avatars whose players are away.", |r| r.status.parked as f64),
    ("sleeping_entities", "Entities that are in the store alone, as nothing needs them.", |r| r.status.sleeping as f64),
    ("archive_damaged", "1 if a sleeper or a parked avatar could not be read from the store since the start.", |r| f64::from(!r.status.damaged.is_empty())),
    ("unowned_entities", "Entities that wait for an owner.", |r| r.status.unowned as f64),
    ("spaces", "Open spaces, the world's own included.", |r| r.status.spaces as f64),
    ("cells", "Leaves of the quadtree.", |r| r.status.cells as f64),
    ("overloaded_cells", "Cells with too much load that cannot be split.", |r| r.status.overloaded_cells as f64),
    ("islands", "Sets of entities that are kept on one node.", |r| r.islands.kept_together as f64),
    ("oversized_islands", "Islands that are too large to be kept on one node.", |r| r.islands.too_large as f64),
    ("nodes", "Attached nodes.", |r| r.status.nodes as f64),
    ("wanted_nodes", "Nodes that the present load calls for.", |r| r.status.wanted_nodes as f64),
    ("gateways", "Attached extra gateways.", |r| r.status.gateways as f64),
    ("clients", "Connected clients, at all gateways.", |r| r.status.clients as f64),
    ("imbalance_ratio", "The busiest node's load for its capacity, over the fleet's.", |r| r.status.imbalance),
    ("active", "1 on the active daemon, 0 on a standby.", |r| f64::from(r.status.role == "active")),
    ("standby_blocked", "1 on a standby that cannot reach its database, or log in to it.", |r| f64::from(r.is_standby_blocked)),
    ("term", "The number of this run of the daemon.", |r| r.status.term as f64),
    ("tick", "The world clock.", |r| r.status.tick as f64),
    ("time_rate", TIME_RATE_HELP, |r| r.status.time_rate),
    ("median_lag_ticks", "How far the median simulated entity is behind the last frame.", |r| r.status.median_lag_ticks as f64),
    ("max_lag_ticks", "How far the slowest simulated entity is behind the last frame.", |r| r.status.max_lag_ticks as f64),
    ("quarantine_items", "Entities and pieces of mail in quarantine.", |r| r.status.quarantined as f64),
    ("quarantine_halted", "1 while nothing more is set aside: too many things make the game fail.", |r| f64::from(r.status.quarantine_halted)),
    ("overload_level", OVERLOAD_HELP, |r| r.overload_level as f64),
    ("memory_bytes", "The memory that the active daemon holds.", |r| r.memory.used as f64),
    ("memory_limit_bytes", "The least of daemon.memory_limit, its cgroup's limit and the machine's memory.", |r| r.memory.limit.unwrap_or(0) as f64),
    ("memory_full", "1 while spawns and new logins are refused for lack of memory.", |r| f64::from(r.memory.is_full)),
    ("last_checkpoint_duration_seconds", "From the last checkpoint's cut to its saving.", |r| r.checkpoint_duration.as_secs_f64()),
    ("journal_delay_seconds", "From the cut of the journal's last durable record to its sync.", |r| r.journal_delay.as_secs_f64()),
    ("mail_waiting", "Mail that waits in all mailboxes.", |r| r.mail_waiting as f64),
    ("mailbox_depth_max", "Mail that waits in the fullest mailbox.", |r| r.deepest_mailbox as f64),
];

#[rustfmt::skip]
const NODE_GAUGES: &[Series<NodeReport, f64>] = &[
    ("node_entities", "Entities that the node owns.", |n| n.entities as f64),
    ("node_load", "The load of the node.", |n| n.load),
    ("node_capacity", "The capacity that the node registered with.", |n| n.capacity),
    ("node_share_ratio", "How much of the node's capacity counts: less than 1 while it is new or slow.", |n| n.share),
    ("node_cells", "Cells in the node's region.", |n| n.cells as f64),
    ("node_ghosts", "Ghosts that the node is sent.", |n| n.ghosts as f64),
    ("node_draining", "1 from the start of the node's drain.", |n| f64::from(matches!(n.state, NodeStatus::Draining | NodeStatus::Drained))),
    ("node_tick_seconds", "The median time that a tick takes the node.", |n| n.tick_seconds),
    ("node_lag_ticks", "How far the node's last commit is behind the last frame.", |n| n.lag_ticks as f64),
    ("node_rtt_seconds", "The round trip of the node's link.", |n| n.rtt_seconds),
    ("node_loss_ratio", "The share of recent packets to the node that were lost.", |n| n.loss),
];

#[rustfmt::skip]
const COUNTERS: &[Series<Counters, u64>] = &[
    ("cell_splits_total", "Cells that were split.", |c| c.splits),
    ("cell_merges_total", "Cells that were merged.", |c| c.merges),
    ("cell_moves_total", "Cells that the balancer gave to another node.", |c| c.cell_moves),
    ("commits_total", "Commits that were applied.", |c| c.commits),
    ("node_deaths_total", "Nodes that crashed, failed in a step, or were dropped.", |c| c.node_deaths),
    ("missed_ticks_total", "Ticks that the daemon began a whole tick late or more.", |c| c.missed_ticks),
    ("entity_updates_sent_total", "Entity updates sent to clients.", |c| c.entity_updates_sent),
    ("messages_total", "Messages between entities.", |c| c.messages),
    ("bounces_total", "Messages that went back to their senders.", |c| c.bounces),
    ("dead_letters_total", "Bounces whose senders were gone too.", |c| c.dead_letters),
    ("checkpoints_total", "Checkpoints that were saved.", |c| c.checkpoints),
    ("checkpoint_failures_total", "Checkpoints and records that the store could not write.", |c| c.checkpoint_failures),
    ("journal_bytes_total", "Bytes of the journal's records.", |c| c.journal_bytes),
    ("journal_syncs_total", "Writes to the journal. Each has one record or more.", |c| c.journal_syncs),
];

/// A counter with one label.
pub struct Labelled {
    name: &'static str,
    help: &'static str,
    label: &'static str,
    /// Shown at 0 before they first count, so that `rate` sees the first event.
    values: fn() -> Vec<&'static str>,
}

const HANDOFFS: Labelled = Labelled {
    name: "handoffs_total",
    help: "Handoffs that were acknowledged.",
    label: "reason",
    values: || HandoffReason::ALL.map(HandoffReason::name).into(),
};
const QUARANTINED: Labelled = Labelled {
    name: "quarantined_total",
    help: "Entities and pieces of mail that were put in quarantine.",
    label: "kind",
    values: QuarantineItem::kinds,
};
pub const DROPPED_PACKETS: Labelled = Labelled {
    name: "dropped_packets_total",
    help: "Datagrams that were dropped, on arrival or before they were sent.",
    label: "reason",
    values: || transport::Counters::default().dropped.into_keys().collect(),
};
pub const REFUSALS: Labelled = Labelled {
    name: "refusals_total",
    help: "Peers that were turned away, and links closed for a fault.",
    label: "reason",
    values: || RefusalKind::ALL.map(RefusalKind::name).into(),
};
pub const SENT_BYTES: Labelled = Labelled {
    name: "sent_bytes_total",
    help: "UDP or TCP payload sent.",
    label: "socket",
    values: || vec!["mesh", "clients", "web"],
};
pub const RECEIVED_BYTES: Labelled = Labelled {
    name: "received_bytes_total",
    help: "UDP or TCP payload received.",
    ..SENT_BYTES
};

impl Labelled {
    /// Counts with the same value of the label are summed.
    pub fn record<'a>(
        &self,
        prefix: &str,
        counts: impl IntoIterator<Item = (&'a &'static str, &'a u64)>,
    ) {
        let name = described_counter(&format!("{prefix}{}", self.name), self.help);
        let zeros = (self.values)().into_iter().map(|value| (value, 0));
        let counts = counts.into_iter().map(|(&value, &count)| (value, count));
        for (value, count) in zeros.chain(counts) {
            counter!(name.clone(), self.label => value).increment(count);
        }
    }
}

/// Writes `report` into the thread's recorder, which must be new.
pub fn record(report: &Report) {
    for (name, help, read) in GAUGES {
        gauge!(described_gauge(name, help)).set(read(report));
    }
    for (name, help, read) in NODE_GAUGES {
        let name = described_gauge(name, help);
        for node in &report.nodes {
            gauge!(name.clone(), "node" => label(&node.name)).set(read(node));
        }
    }
    if let Some(age) = report.checkpoint_age {
        let help = "The time since the last checkpoint was saved.";
        gauge!(described_gauge("checkpoint_age_seconds", help)).set(age);
    }
    let build = described_gauge("build_info", "Always 1; its label names the build.");
    gauge!(build, "version" => env!("CARGO_PKG_VERSION")).set(1);

    let counters = &report.counters;
    for (name, help, read) in COUNTERS {
        counter!(described_counter(name, help)).absolute(read(counters));
    }
    let help = "Bytes to clients before encryption, estimated from a sample of snapshots.";
    let name = described_counter("client_bytes_total", help);
    for part in &report.traffic {
        let (class, field) = (label(&part.class), label(&part.field));
        counter!(name.clone(), "class" => class, "field" => field).absolute(part.bytes);
    }
    record_dropped_lines("");
    HANDOFFS.record("", &counters.handoffs);
    QUARANTINED.record("", &counters.quarantined);
    DROPPED_PACKETS.record("", &counters.dropped_packets);
    REFUSALS.record("", &counters.refusals);
    SENT_BYTES.record("", &counters.bytes_sent);
    RECEIVED_BYTES.record("", &counters.bytes_received);
}

/// The exporter takes a backslash for the start of an escape that is already there.
fn label(name: &str) -> String {
    name.replace('\\', "\\\\")
}

/// The count belongs to the process, so no report holds it.
pub fn record_dropped_lines(prefix: &str) {
    let name = format!("{prefix}log_lines_dropped_total");
    let help = "Log lines that were lost because the log was not read in time.";
    counter!(described_counter(&name, help)).absolute(log_queue::dropped());
}

pub fn described_gauge(name: &str, help: &'static str) -> String {
    let name = format!("quadmesh_{name}");
    describe_gauge!(name.clone(), help);
    name
}

pub fn described_counter(name: &str, help: &'static str) -> String {
    let name = format!("quadmesh_{name}");
    describe_counter!(name.clone(), help);
    name
}
