//! `quadmesh status`.

use serde::Serialize;

use super::remote::Where;
use super::table::{Column, table};
use super::{Failure, print, printable};
use crate::config::Config;
use crate::daemon::report::{HeldBack, NodeReport, NodeStatus, Status};
use crate::model::limits::MAX_QUARANTINED;

/// Entities that are this few ticks behind are only in a handoff, or on a node that had a hitch.
const USUAL_LAG_TICKS: u64 = 5;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  watch quadmesh status
  quadmesh status --json | jq .fleet
  quadmesh status --map")]
pub struct Args {
    /// Print one JSON object: /v1/status, with the rows of /v1/nodes as `fleet`
    #[arg(long)]
    json: bool,
    /// Print only a link that opens the live map. It holds the admin token, so keep it private
    #[arg(long, conflicts_with = "json")]
    map: bool,
    #[command(flatten)]
    daemon: Where,
}

#[derive(Serialize)]
struct Overview {
    #[serde(flatten)]
    status: Status,
    fleet: Vec<NodeReport>,
}

pub fn run(args: Args, config: Result<&Config, &Failure>) -> Result<(), Failure> {
    let daemon = args.daemon.find(config)?;
    if args.map {
        return print(daemon.map_link()?);
    }
    let (status, fleet) = (daemon.status()?, daemon.nodes()?);
    if args.json {
        print(serde_json::json!(Overview { status, fleet }))
    } else if status.role == "standby" {
        print("daemon    standby, waiting for the lease")
    } else {
        print(format_args!(
            "{}{}\n\n{}",
            summary(&status),
            troubles(&status),
            node_table(&fleet)
        ))
    }
}

pub(super) fn describe(
    HeldBack {
        node,
        entities,
        reason,
    }: &HeldBack,
) -> String {
    let place = node
        .as_ref()
        .map_or("without an owner".into(), |node| format!("on {node}"));
    printable(&format!("{entities} entities {place}: {reason}"))
}

fn summary(status: &Status) -> String {
    let Status {
        role,
        term,
        tick,
        durable_tick,
        nodes,
        spaces,
        cells,
        entities,
        clients,
        gateways,
        parked,
        sleeping,
        unowned,
        imbalance,
        wanted_nodes,
        overloaded_cells,
        ..
    } = status;
    let role = printable(role);
    let pause = status.pause_reason.as_deref().map(printable);
    let pause = pause.map_or(String::new(), |why| format!(", PAUSED: {why}"));
    format!(
        "daemon    {role}, term {term}, tick {tick} (saved: {durable_tick}){pause}\n\
         entities  {entities} ({parked} parked, {sleeping} asleep, {unowned} without an owner)\n\
         clients   {clients} ({gateways} extra gateways)\n\
         spaces    {spaces}\n\
         cells     {cells} ({overloaded_cells} overloaded)\n\
         nodes     {nodes} ({wanted_nodes} wanted), imbalance {imbalance:.2}"
    )
}

/// A line for each thing that is not as usual, each after a line break.
fn troubles(status: &Status) -> String {
    let mut lines = Vec::new();
    if status.time_rate < 1.0 {
        let percent = status.time_rate * 1e2;
        lines.push(format!(
            "clock     SLOWED by overload, to {percent:.1}% of its rate"
        ));
    }
    if status.max_lag_ticks > USUAL_LAG_TICKS {
        let (median, most) = (status.median_lag_ticks, status.max_lag_ticks);
        lines.push(format!(
            "lag       up to {most} ticks behind the clock (median: {median})"
        ));
    }
    if let count @ 1.. = status.quarantined {
        lines.push(format!(
            "set aside {count} in quarantine; `quadmesh quarantine` lists them"
        ));
    }
    lines.extend(
        status
            .damaged
            .iter()
            .map(|it| format!("damaged   {}", printable(it))),
    );
    if status.quarantine_halted {
        let why = match status.quarantined {
            MAX_QUARANTINED.. => "is full",
            _ => "has too many suspects; this build of the game is probably broken",
        };
        lines.push(format!("HALTED    the quarantine {why}"));
    }
    let held_back = status.held_back.iter();
    lines.extend(held_back.map(|it| format!("held back {}", describe(it))));
    lines.iter().flat_map(|line| ["\n", line]).collect()
}

/// How many columns, from the left, hold words.
const WORD_COLUMNS: usize = 2;
/// This column is shown only while some node is new or slow.
const SHARE: &str = "SHARE";
const COLUMNS: [Column<NodeReport>; 12] = [
    ("NODE", |node| node.name.clone()),
    ("STATE", |node| match node.state {
        NodeStatus::Active if node.retiring => "retiring".into(),
        state => format!("{state:?}").to_lowercase(),
    }),
    ("CAPACITY", |node| node.capacity.to_string()),
    (SHARE, |node| format!("{:.0}%", node.share * 1e2)),
    ("LOAD", |node| format!("{:.0}", node.load)),
    ("ENTITIES", |node| node.entities.to_string()),
    ("GHOSTS", |node| node.ghosts.to_string()),
    ("CELLS", |node| node.cells.to_string()),
    ("TICK", |node| format!("{:.1} ms", node.tick_seconds * 1e3)),
    ("LAG", |node| node.lag_ticks.to_string()),
    ("RTT", |node| format!("{:.1} ms", node.rtt_seconds * 1e3)),
    ("LOSS", |node| format!("{:.1}%", node.loss * 1e2)),
];

fn node_table(fleet: &[NodeReport]) -> String {
    if fleet.is_empty() {
        return "No node is attached, so the world stands still. Start your game's, or for the sample game, `quadmesh node`."
            .into();
    }
    let are_whole = fleet.iter().all(|node| node.share == 1.0);
    let mut columns = COLUMNS.to_vec();
    columns.retain(|(title, _)| !(are_whole && *title == SHARE));
    table(fleet, &columns, WORD_COLUMNS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_lines_up_and_a_name_stays_on_its_line() {
        let node = |name: &str, entities| NodeReport {
            name: name.into(),
            state: NodeStatus::Active,
            capacity: 1.5,
            share: 1.0,
            entities,
            tick_seconds: 0.0123,
            loss: 0.02,
            ..NodeReport::default()
        };
        let expected = [
            "NODE   STATE   CAPACITY  LOAD  ENTITIES  GHOSTS  CELLS     TICK  LAG     RTT  LOSS",
            "é      active       1.5     0         7       0      0  12.3 ms    0  0.0 ms  2.0%",
            "a\\nbc  active       1.5     0     20000       0      0  12.3 ms    0  0.0 ms  2.0%",
        ];
        let shown = node_table(&[node("é", 7), node("a\nbc", 20_000)]);
        assert_eq!(shown, expected.join("\n"));
    }
}
