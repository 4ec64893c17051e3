//! `quadmesh kick`.

use serde_json::{Value, json};
use ureq::http::Method;

use super::remote::{Call, Where, encoded};
use super::{Failure, arguments, print, printable};
use crate::admin::no_such_player;
use crate::config::Config;

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  quadmesh kick ada --reason 'Come back tomorrow'

A token that is made later lets them in again, so a ban belongs in the login service.
Exit status 1 if there is no such player; the tokens for that name are void all the same.")]
pub struct Args {
    #[arg(value_parser = arguments::name)]
    player: String,
    /// What the client is told
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Print the daemon's answer
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    daemon: Where,
}

pub fn run(args: Args, config: Result<&Config, &Failure>) -> Result<(), Failure> {
    let path = format!("/v1/players/{}/kick", encoded(&args.player));
    let answer: Value = args.daemon.find(config)?.send(Call {
        body: json!({ "reason": args.reason }).to_string(),
        ..Call::new(Method::POST, &path)
    })?;
    let name = printable(&args.player);
    let existed = answer["existed"] == true;
    if args.json {
        print(answer)?;
    } else if answer["had_session"] == true {
        print(format_args!("{name} is kicked, and their tokens are void"))?;
    } else if existed {
        print(format_args!("{name} had no session; their tokens are void"))?;
    }
    let missing = || {
        let why = no_such_player(&args.player);
        Failure::failed(format!("{why}. Any tokens in that name are void now"))
    };
    existed.then_some(()).ok_or_else(missing)
}
