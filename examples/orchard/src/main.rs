mod client;
mod game;
mod server;

use std::process::ExitCode;

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["serve", side] => server::run(side, "127.0.0.1:7400"),
        ["serve", side, daemon] => server::run(side, daemon),
        ["play", token] => client::run(token),
        _ => Err("usage: orchard serve west|east [DAEMON], or orchard play TOKEN".into()),
    };
    if let Err(error) = &outcome {
        eprintln!("{error}");
    }
    ExitCode::from(u8::from(outcome.is_err()))
}
