//! `quadmesh send`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use ureq::http::Method;

use super::remote::{Call, Where};
use super::{Failure, arguments, print, printable, random_hex};
use crate::config::Config;
use crate::model::limits::{MAX_BODY_BYTES, MAX_IDEMPOTENCY_KEY_BYTES};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  quadmesh send --player ada --idempotency-key order-1041 '{\"gold\": 500}'
  quadmesh send --key weather --file storm.bin

It returns once the letter is saved. The game reads it as Event::Letter.")]
#[command(group = clap::ArgGroup::new("to").required(true))]
#[command(group = clap::ArgGroup::new("content").required(true))]
pub struct Args {
    /// To this player's avatar, parked or not
    #[arg(long, value_name = "NAME", group = "to", value_parser = arguments::name)]
    player: Option<String>,
    /// To the entity with this key
    #[arg(long, group = "to", value_parser = arguments::name)]
    key: Option<String>,
    /// To the entity with this ID
    #[arg(long, value_name = "ID", group = "to")]
    entity: Option<u64>,
    /// What the letter says
    #[arg(group = "content")]
    text: Option<String>,
    /// Send this file's bytes instead
    #[arg(long, group = "content")]
    file: Option<PathBuf>,
    /// However often a letter is sent under one of these, it arrives once [default: a new one]
    #[arg(long, value_name = "TEXT", value_parser = idempotency_key)]
    idempotency_key: Option<String>,
    /// Print the daemon's answer
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    daemon: Where,
}

pub fn run(args: Args, config: Result<&Config, &Failure>) -> Result<(), Failure> {
    let body = match &args.file {
        Some(path) => read(path)?,
        None => args.text.unwrap_or_default().into_bytes(),
    };
    if body.len() > MAX_BODY_BYTES {
        return Err(Failure::usage(format!(
            "a letter has at most {MAX_BODY_BYTES} bytes"
        )));
    }
    let letter = json!({
        "player": args.player,
        "key": args.key,
        "entity": args.entity.map(|id| id.to_string()),
        "body_base64": BASE64_STANDARD.encode(body),
    });
    let is_ours = args.idempotency_key.is_none();
    let key = (args.idempotency_key).unwrap_or_else(random_hex::<16>);
    let sent = args.daemon.find(config)?.send::<Value>(Call {
        body: letter.to_string(),
        idempotency_key: Some(&key),
        ..Call::new(Method::POST, "/v1/mail")
    });
    let answer = sent.map_err(|failure| match is_ours {
        true => failure.and(format!("to try again safely, add --idempotency-key {key}")),
        false => failure,
    })?;
    let entity = printable(answer["entity"].as_str().unwrap_or_default());
    match (args.json, answer["repeated"] == true) {
        (true, _) => print(answer),
        (false, false) => print(format_args!("sent to entity {entity}")),
        (false, true) => print(format_args!("already sent to entity {entity}")),
    }
}

/// Reads one byte too many of a file that is too long.
fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| Failure::usage(format!("cannot read {}: {cause}", path.display())))?;
    Ok(bytes)
}

/// What a header carries unchanged.
fn idempotency_key(text: &str) -> Result<String, String> {
    let fits = (1..=MAX_IDEMPOTENCY_KEY_BYTES).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_graphic());
    let rule =
        || format!("it must be 1 to {MAX_IDEMPOTENCY_KEY_BYTES} ASCII letters, digits or signs");
    fits.then(|| text.to_owned()).ok_or_else(rule)
}
