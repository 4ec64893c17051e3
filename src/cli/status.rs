//! `quadmesh status`.

use serde::Serialize;

use super::remote::Where;
use super::{Failure, print, printable};
use crate::config::Config;
use crate::daemon::report::{NodeReport, Status};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  watch quadmesh status\n  quadmesh status --json | jq .fleet")]
pub struct Args {
    /// Print one JSON object: /v1/status, with the rows of /v1/nodes as `fleet`
    #[arg(long)]
    json: bool,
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
    let (status, fleet) = (daemon.status()?, daemon.nodes()?);
    if args.json {
        print(serde_json::json!(Overview { status, fleet }))
    } else if status.role == "standby" {
        print("daemon    standby, waiting for the lease")
    } else {
        print(format_args!("{}\n\n{}", summary(&status), table(&fleet)))
    }
}

fn summary(status: &Status) -> String {
    let Status {
        role,
        term,
        tick,
        durable_tick,
        nodes,
        cells,
        entities,
        clients,
        parked,
        unowned,
        imbalance,
        wanted_nodes,
        overloaded_cells,
        ..
    } = status;
    let role = printable(role);
    let pause = if status.paused {
        ", PAUSED until the store can write"
    } else {
        ""
    };
    format!(
        "daemon    {role}, term {term}, tick {tick} (saved: {durable_tick}){pause}\n\
         entities  {entities} ({parked} parked, {unowned} without an owner)\n\
         clients   {clients}\n\
         cells     {cells} ({overloaded_cells} overloaded)\n\
         nodes     {nodes} ({wanted_nodes} wanted), imbalance {imbalance:.2}"
    )
}

type Column = (&'static str, fn(&NodeReport) -> String);

/// How many columns, from the left, hold words. The rest hold numbers.
const WORD_COLUMNS: usize = 2;
const COLUMNS: [Column; 11] = [
    ("NODE", |node| printable(&node.name)),
    ("STATE", |node| match node.state.as_str() {
        "active" if node.retiring => "retiring".into(),
        state => printable(state),
    }),
    ("CAPACITY", |node| node.capacity.to_string()),
    ("LOAD", |node| format!("{:.0}", node.load)),
    ("ENTITIES", |node| node.entities.to_string()),
    ("GHOSTS", |node| node.ghosts.to_string()),
    ("CELLS", |node| node.cells.to_string()),
    ("TICK", |node| format!("{:.1} ms", node.tick_seconds * 1e3)),
    ("LAG", |node| node.lag_ticks.to_string()),
    ("RTT", |node| format!("{:.1} ms", node.rtt_seconds * 1e3)),
    ("LOSS", |node| format!("{:.1}%", node.loss * 1e2)),
];

fn table(fleet: &[NodeReport]) -> String {
    if fleet.is_empty() {
        return "No node is attached, so the world stands still. `quadmesh node` starts one."
            .into();
    }
    let mut lines = vec![Vec::new(); fleet.len() + 1];
    for (column, (title, show)) in COLUMNS.iter().enumerate() {
        let mut texts = vec![(*title).to_owned()];
        texts.extend(fleet.iter().map(show));
        let width = texts.iter().map(|text| text.chars().count()).max();
        let width = width.unwrap_or_default();
        for (line, text) in lines.iter_mut().zip(texts) {
            line.push(match column {
                ..WORD_COLUMNS => format!("{text:<width$}"),
                _ => format!("{text:>width$}"),
            });
        }
    }
    let lines: Vec<_> = lines.iter().map(|line| line.join("  ")).collect();
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_lines_up_and_a_name_stays_on_its_line() {
        let node = |name: &str, entities| NodeReport {
            name: name.into(),
            state: "active".into(),
            capacity: 1.5,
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
        let shown = table(&[node("é", 7), node("a\nbc", 20_000)]);
        assert_eq!(shown, expected.join("\n"));
    }
}
