//! `quadmesh events`.

use serde_json::Value;

use super::Failure;
use super::paging::Paging;
use super::remote::{Where, query};
use super::table::{Column, date, text};
use crate::config::Config;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  quadmesh events
  quadmesh events --kind node_lost --limit 5
  quadmesh events --entity 4711")]
pub struct Args {
    /// Those of this kind alone, such as node_lost or entity_edited
    #[arg(long)]
    kind: Option<String>,
    /// Those about this node
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// Those about this entity
    #[arg(long, value_name = "ID")]
    entity: Option<String>,
    /// Those about this player
    #[arg(long, value_name = "NAME")]
    player: Option<String>,
    #[command(flatten)]
    paging: Paging,
    /// Print one JSON object, with `events` and `next` as /v1/events has them
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    daemon: Where,
}

const COLUMNS: [Column<Value>; 7] = [
    ("TIME", |event| {
        date(event["unix_seconds"].as_u64().unwrap_or(0))
    }),
    ("TICK", |event| text(&event["tick"])),
    ("KIND", |event| text(&event["kind"])),
    ("NODE", |event| text(&event["node"])),
    ("ENTITY", |event| text(&event["entity"])),
    ("PLAYER", |event| text(&event["player"])),
    ("DETAIL", |event| text(&event["detail"])),
];

pub fn run(args: Args, config: Result<&Config, &Failure>) -> Result<(), Failure> {
    let filters = query([
        ("kind", &args.kind),
        ("node", &args.node),
        ("entity", &args.entity),
        ("player", &args.player),
    ]);
    let (daemon, path) = (args.daemon.find(config)?, format!("/v1/events?{filters}"));
    (args.paging.list(&daemon, &path, "events")?).print(args.json, &COLUMNS)
}
