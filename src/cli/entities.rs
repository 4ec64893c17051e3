//! `quadmesh entities`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};
use ureq::http::Method;

use super::paging::Paging;
use super::remote::{Call, Remote, Where, query};
use super::table::{Column, facts, or_dash, position, quoted, table, text};
use super::{Failure, print, printable};
use crate::admin::{MAX_PAGE, Mailbox, WaitingMail};
use crate::config::Config;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  quadmesh entities --class chest --box 0,0,512,512
  quadmesh entities --field items --value 9001        Who has item 9001
  quadmesh entities history 4711 --value 9001         When it came, and on which node
  quadmesh entities show 4711
  quadmesh entities edit 4711 gold=100 --expect gold=9999
  quadmesh entities move 4711 250,300")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    search: Search,
    /// Print one JSON object, as the daemon gives it
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    daemon: Where,
}

#[derive(clap::Args)]
struct Search {
    /// Those of this class
    #[arg(long, value_name = "NAME")]
    class: Option<String>,
    /// The one with this key
    #[arg(long)]
    key: Option<String>,
    /// Those that this node owns
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// Those in this space
    #[arg(long, value_name = "ID")]
    space: Option<String>,
    /// Those in this box
    #[arg(long = "box", value_name = "X0,Y0,X1,Y1", allow_hyphen_values = true)]
    area: Option<String>,
    /// Those that have this number or text anywhere in their fields
    #[arg(long, allow_negative_numbers = true)]
    value: Option<String>,
    /// Look for the value in this field alone
    #[arg(long, value_name = "NAME", requires = "value")]
    field: Option<String>,
    #[command(flatten)]
    paging: Paging,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show one entity, with its fields
    Show { id: u64 },
    /// Show the mail and the timers that wait for an entity
    Mailbox { id: u64 },
    /// List an entity's recent changes, newest first
    History {
        id: u64,
        /// Only the changes of this field
        #[arg(long, value_name = "NAME")]
        field: Option<String>,
        /// Only the changes that add this number or text, or take it out
        #[arg(long, allow_negative_numbers = true)]
        value: Option<String>,
        #[command(flatten)]
        paging: Paging,
    },
    /// Set fields of an entity
    Edit {
        id: u64,
        /// A whole new value, in JSON as `show` prints it. What is no JSON is taken as text
        #[arg(value_name = "FIELD=VALUE", required = true, value_parser = assignment)]
        fields: Vec<(String, Value)>,
        /// Change nothing unless the field still has this value
        #[arg(long, value_name = "FIELD=VALUE", value_parser = assignment)]
        expect: Vec<(String, Value)>,
    },
    /// Teleport an entity, with all that it carries
    Move {
        id: u64,
        #[arg(value_name = "X,Y[,Z]", allow_hyphen_values = true, value_parser = place)]
        to: Value,
        /// Into this space [default: the one that it is in]
        #[arg(long, value_name = "ID")]
        space: Option<u32>,
    },
    /// Destroy an entity for good. What it carries stays
    Delete { id: u64 },
}

fn assignment(text: &str) -> Result<(String, Value), String> {
    let (field, value) = text.split_once('=').ok_or("write it as gold=100")?;
    let json = match serde_json::from_str(value) {
        Err(cause) if value.starts_with(['[', '{', '"']) => {
            return Err(format!("bad JSON: {cause}"));
        }
        json => json.unwrap_or_else(|_| value.into()),
    };
    Ok((field.to_owned(), json))
}

fn each_once(assignments: Vec<(String, Value)>) -> Result<Map<String, Value>, Failure> {
    let mut values = Map::new();
    for (field, value) in assignments {
        if values.insert(field.clone(), value).is_some() {
            return Err(Failure::usage(format!(
                "the field {field:?} is given twice"
            )));
        }
    }
    Ok(values)
}

fn place(text: &str) -> Result<Value, String> {
    let axis = |axis: &str| {
        axis.trim()
            .parse()
            .ok()
            .filter(|axis: &f64| axis.is_finite())
    };
    let axes: Option<Vec<f64>> = text.split(',').map(axis).collect();
    let axes = axes.filter(|axes| (2..=3).contains(&axes.len()));
    Ok(axes
        .ok_or("it must be two or three numbers, such as 250,300")?
        .into())
}

pub fn run(args: Args, config: Result<&Config, &Failure>) -> Result<(), Failure> {
    let filters = query([
        ("class", &args.search.class),
        ("key", &args.search.key),
        ("node", &args.search.node),
        ("space", &args.search.space),
        ("box", &args.search.area),
        ("field", &args.search.field),
        ("value", &args.search.value),
    ]);
    if args.action.is_some() && !filters.is_empty() {
        let why =
            "the filters are for the list; an action takes one ID, and its own flags after that";
        return Err(Failure::usage(why));
    }
    let daemon = args.daemon.find(config)?;
    match args.action {
        Some(action) => act(&daemon, action, args.json),
        None => {
            let path = format!("/v1/entities?{filters}");
            (args.search.paging.list(&daemon, &path, "entities")?).print(args.json, &ENTITIES)
        }
    }
}

fn act(daemon: &Remote, action: Action, as_json: bool) -> Result<(), Failure> {
    let call = |method, id: u64, body: Value| {
        let answer: Value = daemon.send(Call {
            body: body.as_object().map_or(String::new(), |_| body.to_string()),
            ..Call::new(method, &format!("/v1/entities/{id}"))
        })?;
        match answer.get("deleted") {
            _ if as_json => print(answer),
            Some(_) => print(format_args!("entity {id} is deleted")),
            None => print(describe(&answer)),
        }
    };
    match action {
        Action::Show { id } => call(Method::GET, id, Value::Null),
        Action::Delete { id } => call(Method::DELETE, id, Value::Null),
        Action::Edit { id, fields, expect } => {
            let (fields, expect) = (each_once(fields)?, each_once(expect)?);
            call(
                Method::PATCH,
                id,
                json!({ "fields": fields, "expect": expect }),
            )
        }
        Action::Move { id, to, space } => {
            call(Method::PATCH, id, json!({ "position": to, "space": space }))
        }
        Action::Mailbox { id } => {
            // So much of the largest mail stays within what an answer may have.
            let path = format!("/v1/entities/{id}/mailbox?limit={}", MAX_PAGE / 4);
            match daemon.call::<Mailbox>(Method::GET, &path)? {
                mailbox if as_json => print(json!(mailbox)),
                mailbox => print(describe_mailbox(&mailbox)),
            }
        }
        Action::History {
            id,
            field,
            value,
            paging,
        } => {
            let filters = query([("field", &field), ("value", &value)]);
            let path = format!("/v1/entities/{id}/history?{filters}");
            (paging.list(daemon, &path, "changes")?).print(as_json, &CHANGES)
        }
    }
}

const ENTITIES: [Column<Value>; 8] = [
    ("ID", |entity| text(&entity["id"])),
    ("CLASS", |entity| text(&entity["class"])),
    ("STATE", state),
    ("NODE", |entity| text(&entity["node"])),
    ("SPACE", |entity| text(&entity["space"])),
    ("POSITION", |entity| position(&entity["position"])),
    ("KEY", |entity| text(&entity["key"])),
    ("PLAYER", |entity| text(&entity["player"])),
];

fn state(entity: &Value) -> String {
    let mut states = ["quarantined", "parked", "sleeping"].into_iter();
    states
        .find(|it| entity[it] == true)
        .unwrap_or("awake")
        .into()
}

fn describe(entity: &Value) -> String {
    let fact = |name| {
        (
            name,
            Some(&entity[name]).filter(|it| !it.is_null()).map(text),
        )
    };
    let names = [
        "id", "class", "key", "player", "node", "space", "position", "parent", "tick",
    ];
    let known = names.map(fact).into_iter();
    let known = known.chain([("state", Some(state(entity))), fact("messages")]);
    facts(known, entity["fields"].as_object())
}

const CHANGES: [Column<Value>; 6] = [
    ("TIME", |change| text(&change["time"])),
    ("TICK", |change| text(&change["tick"])),
    ("NODE", |change| text(&change["node"])),
    ("EVENT", |change| match change["parked"] == true {
        true => format!("{} (offline)", text(&change["event"])),
        false => text(&change["event"]),
    }),
    ("POSITION", |change| position(&change["position"])),
    ("FIELDS", |change| {
        let field = |(name, new): (&String, &Value)| match change["previous"].get(name) {
            Some(old) => format!("{name}: {old} -> {new}"),
            None => format!("{name}: {new}"),
        };
        let fields = change["fields"].as_object().into_iter().flatten();
        Vec::from_iter(fields.map(field)).join("; ")
    }),
];

const MAIL: [Column<WaitingMail>; 5] = [
    ("KIND", |mail| mail.kind.clone()),
    ("SENDER", |mail| or_dash(mail.sender.as_ref())),
    ("STATE", |mail| match mail.quarantine_item {
        Some(id) => format!("item {id} in quarantine"),
        None if mail.delivered => "at its node".into(),
        None => "waiting".into(),
    }),
    ("DEADLINE", |mail| or_dash(mail.deadline)),
    ("BODY", |mail| {
        let body = mail.body_base64.as_ref();
        or_dash(body.and_then(|it| Some(quoted(&BASE64_STANDARD.decode(it).ok()?))))
    }),
];

fn describe_mailbox(mailbox: &Mailbox) -> String {
    let mut lines = vec![match mailbox.mail.is_empty() {
        true => "No mail waits.".into(),
        false => table(&mailbox.mail, &MAIL, MAIL.len()),
    }];
    let more = mailbox.waiting.saturating_sub(mailbox.mail.len());
    lines.extend((more > 0).then(|| format!("And {more} more.")));
    for timer in &mailbox.timers {
        let (name, tick) = (printable(&timer.name), timer.tick);
        lines.push(format!("The timer {name} fires at tick {tick}."));
    }
    lines.join("\n")
}
