//! `quadmesh quarantine`.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use ureq::http::Method;

use super::remote::{Remote, Where};
use super::table::{Column, date, facts, or_dash, quoted, table};
use super::{Failure, print};
use crate::admin::not_in_quarantine;
use crate::config::Config;
use crate::daemon::report::{QuarantineItem, QuarantineList};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  quadmesh quarantine
  quadmesh quarantine show 3
  quadmesh quarantine release --all     Once every node runs a build with the fix
  quadmesh quarantine delete 3 4

An ID is an item's, from the first column, and not an entity's.
Exit status 1 if no item has one of the IDs; the others are dealt with all the same.")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print one JSON object: the daemon's answer, or the IDs `released` or `deleted`, and `missing`
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    daemon: Where,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show one item, with its entity's fields
    Show { id: u64 },
    /// Let the game try items again
    Release {
        #[arg(value_name = "ID", required_unless_present = "all")]
        ids: Vec<u64>,
        /// Release everything, oldest first
        #[arg(long, conflicts_with = "ids")]
        all: bool,
    },
    /// Destroy entities for good, and send mail back
    Delete {
        #[arg(value_name = "ID", required = true)]
        ids: Vec<u64>,
    },
}

pub fn run(args: Args, config: Result<&Config, &Failure>) -> Result<(), Failure> {
    let daemon = args.daemon.find(config)?;
    match args.action {
        None => match list(&daemon)? {
            list if args.json => print(json!(list)),
            list if list.items.is_empty() => print("Nothing is in quarantine."),
            list => print(table(&list.items, &COLUMNS, COLUMNS.len())),
        },
        Some(Action::Show { id }) => {
            let path = format!("/v1/quarantine/{id}");
            match args.json {
                true => print(daemon.call::<Value>(Method::GET, &path)?),
                false => print(describe(&daemon.call(Method::GET, &path)?)),
            }
        }
        Some(Action::Release { mut ids, all }) => {
            if all {
                ids.extend(list(&daemon)?.items.iter().map(|item| item.id));
            }
            resolve(&ids, "released", args.json, |id| {
                daemon.call_if_found(Method::POST, &format!("/v1/quarantine/{id}/release"))
            })
        }
        Some(Action::Delete { ids }) => resolve(&ids, "deleted", args.json, |id| {
            daemon.call_if_found(Method::DELETE, &format!("/v1/quarantine/{id}"))
        }),
    }
}

fn list(daemon: &Remote) -> Result<QuarantineList, Failure> {
    daemon.call(Method::GET, "/v1/quarantine")
}

/// One at a time, so that released mail arrives in the order of `ids`. `ask` returns whether there
/// was such an item.
fn resolve(
    ids: &[u64],
    outcome: &str,
    as_json: bool,
    ask: impl Fn(u64) -> Result<bool, Failure>,
) -> Result<(), Failure> {
    let (mut done, mut missing) = (Vec::new(), Vec::new());
    for &id in ids {
        if !ask(id)? {
            missing.push(id);
            continue;
        }
        done.push(id);
        if !as_json {
            print(format_args!("item {id} is {outcome}"))?;
        }
    }
    if as_json {
        print(json!({ outcome: done, "missing": missing }))?;
    } else if ids.is_empty() {
        print("Nothing is in quarantine.")?;
    }
    match Vec::from_iter(missing.iter().map(u64::to_string)).join(" or ") {
        none if none.is_empty() => Ok(()),
        some => Err(Failure::failed(not_in_quarantine(some))),
    }
}

const COLUMNS: [Column<QuarantineItem>; 8] = [
    ("ID", |item| item.id.to_string()),
    ("KIND", |item| item.kind.clone()),
    ("ENTITY", entity),
    ("CLASS", |item| or_dash(item.class.as_ref())),
    ("PLAYER", |item| or_dash(item.player.as_ref())),
    ("SINCE", |item| date(item.unix_seconds)),
    ("NODE", |item| item.node.clone()),
    ("REASON", |item| item.reason.clone()),
];

fn entity(item: &QuarantineItem) -> String {
    item.entity.clone().unwrap_or_else(|| "world".into())
}

#[derive(Deserialize)]
struct InspectedItem {
    #[serde(flatten)]
    item: QuarantineItem,
    fields: Option<Map<String, Value>>,
}

fn describe(InspectedItem { item, fields }: &InspectedItem) -> String {
    let attached = Some(item.attached.join(", ")).filter(|ids| !ids.is_empty());
    let known = [
        ("item", Some(item.id.to_string())),
        ("kind", Some(item.kind.clone())),
        ("entity", Some(entity(item))),
        ("class", item.class.clone()),
        ("player", item.player.clone()),
        ("attached", attached),
        ("sender", item.sender.clone()),
        ("body", item.body.as_deref().map(quoted)),
        ("since", Some(date(item.unix_seconds))),
        ("tick", Some(item.tick.to_string())),
        ("node", Some(item.node.clone())),
        ("reason", Some(item.reason.clone())),
    ];
    facts(known, fields.as_ref())
}
