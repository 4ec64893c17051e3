//! `quadmesh players`.

use serde_json::Value;
use ureq::http::Method;

use super::paging::Paging;
use super::remote::{Where, encoded, query};
use super::table::{Column, position, table, text};
use super::{Failure, print};
use crate::config::Config;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  quadmesh players ada
  quadmesh players --prefix bot- --limit 5000 --json")]
pub struct Args {
    /// Show this player alone
    #[arg(conflicts_with_all = ["prefix", "limit"], value_parser = super::arguments::name)]
    name: Option<String>,
    /// List those whose names begin so
    #[arg(long, value_name = "TEXT")]
    prefix: Option<String>,
    #[command(flatten)]
    paging: Paging,
    /// Print one JSON object: the player, or `players` and `next` as /v1/players has them
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    daemon: Where,
}

const COLUMNS: [Column<Value>; 7] = [
    ("PLAYER", |player| text(&player["name"])),
    ("STATE", |player| text(&player["state"])),
    ("AVATAR", |player| text(&player["avatar"])),
    ("NODE", |player| text(&player["node"])),
    ("SPACE", |player| text(&player["space"])),
    ("POSITION", |player| position(&player["position"])),
    ("GROUPS", |player| {
        let groups = player["groups"].as_array().into_iter().flatten();
        Vec::from_iter(groups.map(text)).join(", ")
    }),
];

pub fn run(args: Args, config: Result<&Config, &Failure>) -> Result<(), Failure> {
    let daemon = args.daemon.find(config)?;
    if let Some(name) = &args.name {
        let player: Value = daemon.call(Method::GET, &format!("/v1/players/{}", encoded(name)))?;
        return match args.json {
            true => print(player),
            false => print(table(&[player], &COLUMNS, COLUMNS.len())),
        };
    }
    let path = format!("/v1/players?{}", query([("prefix", &args.prefix)]));
    (args.paging.list(&daemon, &path, "players")?).print(args.json, &COLUMNS)
}
