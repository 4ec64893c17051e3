//! `quadmesh classes`.

use serde_json::json;
use ureq::http::Method;

use super::remote::Where;
use super::table::{Column, table};
use super::{Failure, print};
use crate::admin::ClassList;
use crate::config::Config;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  quadmesh classes")]
pub struct Args {
    /// Print the daemon's answer
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    daemon: Where,
}

const COLUMNS: [Column<[String; 5]>; 5] = [
    ("CLASS", |row| row[0].clone()),
    ("VERSION", |row| row[1].clone()),
    ("FIELD", |row| row[2].clone()),
    ("AUDIENCE", |row| row[3].clone()),
    ("TYPE", |row| row[4].clone()),
];

pub fn run(args: Args, config: Result<&Config, &Failure>) -> Result<(), Failure> {
    let list: ClassList = args.daemon.find(config)?.call(Method::GET, "/v1/classes")?;
    if args.json {
        return print(json!(list));
    }
    let mut rows = Vec::new();
    for class in &list.classes {
        let fields = class.fields.iter();
        let fields = fields.map(|it| [&it.name, &it.audience, &it.kind].map(String::as_str));
        let none = class.fields.is_empty().then_some(["-"; 3]);
        rows.extend(fields.chain(none).map(|[field, audience, kind]| {
            [
                &class.name,
                &class.version.to_string(),
                field,
                audience,
                kind,
            ]
            .map(str::to_owned)
        }));
    }
    print(table(&rows, &COLUMNS, COLUMNS.len()))
}
