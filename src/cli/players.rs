//! `quadmesh players`.

use serde::Deserialize;
use serde_json::json;
use ureq::http::Method;

use super::remote::{Remote, Where, encoded};
use super::table::{Column, or_dash, table};
use super::{Failure, print};
use crate::admin::MAX_PAGE;
use crate::config::Config;
use crate::daemon::PlayerReport;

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
    /// The most to list
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Print one JSON object: the player, or `players` and `next` as /v1/players has them
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    daemon: Where,
}

#[derive(Deserialize)]
struct Page {
    players: Vec<PlayerReport>,
    next: Option<String>,
}

const COLUMNS: [Column<PlayerReport>; 7] = [
    ("PLAYER", |player| player.name.clone()),
    ("STATE", |player| player.state.clone()),
    ("AVATAR", |player| or_dash(player.avatar.as_ref())),
    ("NODE", |player| or_dash(player.node.as_ref())),
    ("SPACE", |player| or_dash(player.space)),
    ("POSITION", |player| {
        or_dash(
            player
                .position
                .map(|[x, y, z]| format!("{x:.1}, {y:.1}, {z:.1}")),
        )
    }),
    ("GROUPS", |player| player.groups.join(", ")),
];

pub fn run(args: Args, config: Result<&Config, &Failure>) -> Result<(), Failure> {
    let daemon = args.daemon.find(config)?;
    if let Some(name) = &args.name {
        let player: PlayerReport =
            daemon.call(Method::GET, &format!("/v1/players/{}", encoded(name)))?;
        return match args.json {
            true => print(json!(player)),
            false => print(table(&[player], &COLUMNS, COLUMNS.len())),
        };
    }
    let prefix = args.prefix.unwrap_or_default();
    let Page { players, next } = list(&daemon, &prefix, args.limit as usize)?;
    if args.json {
        return print(json!({ "players": players, "next": next }));
    }
    print(table(&players, &COLUMNS, COLUMNS.len()))?;
    match next {
        Some(_) => print("There are more: raise --limit, or give a --prefix."),
        None => Ok(()),
    }
}

fn list(daemon: &Remote, prefix: &str, limit: usize) -> Result<Page, Failure> {
    let (mut players, mut next) = (Vec::new(), Some(String::new()));
    while let Some(after) = next.as_deref().filter(|_| players.len() < limit) {
        let (prefix, after) = (encoded(prefix), encoded(after));
        let size = MAX_PAGE.min(limit - players.len());
        let path = format!("/v1/players?prefix={prefix}&after={after}&limit={size}");
        let page: Page = daemon.call(Method::GET, &path)?;
        next = page.next.filter(|_| !page.players.is_empty());
        players.extend(page.players);
    }
    Ok(Page { players, next })
}
