//! Code that runs inside a game logs only through `log_later`, as the game's subscriber may block.

use super::{module_path, read_sources, tokens, without_tests};

const IN_A_GAME: [&str; 6] = ["model", "wire", "transport", "node", "client", "sdk"];
const LEVELS: [&str; 5] = ["error", "warn", "info", "debug", "trace"];

/// The queue's own thread, a program's end, and listeners, which no game has.
const EXEMPT: [&str; 4] = [
    "src/sdk/log_queue.rs",
    "src/sdk/startup.rs",
    "src/sdk/socket/mod.rs",
    "src/sdk/socket/senders.rs",
];

fn logs_directly(text: &str) -> bool {
    let (tokens, _) = without_tests(&tokens(text));
    // For each open parenthesis: whether it is that of `log_later`.
    let mut open = Vec::new();
    tokens.windows(2).any(|pair| {
        match *pair {
            [callee, "("] => open.push(callee == "log_later"),
            [_, ")"] => drop(open.pop()),
            [level, "!"] => return LEVELS.contains(&level) && !open.contains(&true),
            _ => {}
        }
        false
    })
}

#[test]
fn what_runs_in_a_game_logs_only_through_log_later() {
    let mut sources = read_sources();
    sources.retain(|file, text| {
        IN_A_GAME.contains(&module_path(file)[0])
            && !EXEMPT.contains(&&**file)
            && logs_directly(text)
    });
    assert_eq!(Vec::from_iter(sources.keys()), [""; 0]);

    let queued = "fn f() { log_later(|| tracing::warn!(g())); }";
    assert!(!logs_directly(queued));
    assert!(logs_directly(&format!("{queued} fn g() {{ warn!(); }}")));
}
