//! The module layers, checked by reading `src`.
//!
//! A module imports only from the rows above it and from its left. The rows that the simulator
//! runs touch no socket, file, clock or thread. A few crates stay behind the modules that wrap
//! them. Code under `#[cfg(test)]` is held only to the last rule.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

const ROWS: [&[&str]; 7] = [
    &["model"],
    &["quadtree", "wire"],
    &["world", "balancer", "handoff", "replication", "transport"],
    &["node", "client", "gateway", "daemon"],
    &["sandbox", "bots", "plan", "sim"],
    &["sdk", "config", "store", "metrics", "admin"],
    &["runtime", "cli", "main"],
];
const PURE_ROWS: usize = 5;

/// Runs of path segments that reach a socket, a file, a clock or a thread.
const IMPURE: [&str; 16] = [
    "std::fs",
    "std::os",
    "std::process",
    "std::thread",
    "tokio",
    "quinn_udp",
    "laminar::Socket",
    "UdpSocket",
    "TcpListener",
    "TcpStream",
    "ToSocketAddrs",
    "Instant::now",
    "SystemTime::now",
    "Utc::now",
    "Local::now",
    "elapsed()",
];

const WRAPPED_CRATES: [(&str, &[&str]); 3] = [
    ("laminar", &["transport"]),
    ("quinn_proto", &["transport"]),
    ("bincode", &["wire", "store"]),
];

/// Source text by path below `src`, such as `wire/mod.rs`.
type Sources = BTreeMap<String, String>;

/// Words, `::` and single marks, without comments and literals.
fn tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let word = text.find(|c: char| !c.is_alphanumeric() && c != '_');
        let skipped = comment_length(text).or_else(|| literal_length(text));
        let length = skipped.unwrap_or(match word {
            Some(0) if text.starts_with("::") => 2,
            Some(0) => first.len_utf8(),
            word => word.unwrap_or(text.len()),
        });
        let (token, rest) = text.split_at(length);
        if skipped.is_none() && !first.is_whitespace() {
            tokens.push(token);
        }
        text = rest;
    }
    tokens
}

fn comment_length(text: &str) -> Option<usize> {
    match text.get(..2)? {
        "//" => Some(text.find('\n').unwrap_or(text.len())),
        "/*" => Some(text.find("*/")? + 2),
        _ => None,
    }
}

fn literal_length(text: &str) -> Option<usize> {
    if let Some(raw) = text.strip_prefix("br").or(text.strip_prefix('r')) {
        let fence = &raw[..raw.len() - raw.trim_start_matches('#').len()];
        let body = raw[fence.len()..].strip_prefix('"')?;
        let (_, rest) = body.split_once(&format!("\"{fence}"))?;
        return Some(text.len() - rest.len());
    }
    let mut chars = text.char_indices();
    let (_, quote) = chars.next().filter(|(_, c)| matches!(c, '"' | '\''))?;
    let is_lifetime = !text.starts_with("'\\") && text.chars().nth(2) != Some('\'');
    if quote == '\'' && is_lifetime {
        return None;
    }
    loop {
        match chars.next()? {
            (_, '\\') => drop(chars.next()),
            (index, c) if c == quote => return Some(index + 1),
            _ => {}
        }
    }
}

/// The tokens outside `#[cfg(test)]` items, and the modules declared there that have own files.
fn without_tests<'a>(mut tokens: &[&'a str]) -> (Vec<&'a str>, Vec<&'a str>) {
    let (mut shipped, mut test_modules) = (Vec::new(), Vec::new());
    while let Some((first, rest)) = tokens.split_first() {
        tokens = match tokens {
            ["#", "!", "[", "cfg", "(", "test", ")", ..] => &[],
            ["#", "[", "cfg", "(", "test", ")", "]", ..]
            | ["#", "[", "cfg", "(", "all", "(", "test", ",", ..] => {
                let (item, rest) = tokens.split_at(item_length(tokens));
                if let [.., "mod", name, ";"] = item {
                    test_modules.push(*name);
                }
                rest
            }
            _ => {
                shipped.push(*first);
                rest
            }
        };
    }
    (shipped, test_modules)
}

/// Up to the end of the first item, or of the first field or match arm.
fn item_length(tokens: &[&str]) -> usize {
    let (mut depth, mut may_have_generics) = (0, false);
    for (index, token) in tokens.iter().enumerate() {
        match *token {
            "(" | "[" | "{" => depth += 1,
            "}" if depth <= 1 => return index + depth,
            ")" if depth == 0 => return index,
            ")" | "]" | "}" => depth -= 1,
            "fn" | "impl" | "struct" | "enum" | "trait" | "type" => may_have_generics = true,
            ";" if depth == 0 => return index + 1,
            "," if depth == 0 && !may_have_generics => return index + 1,
            _ => {}
        }
    }
    tokens.len()
}

/// Every path, with `a::{b, c}` spelled out, and how many inline modules enclose it.
fn paths<'a>(tokens: &[&'a str]) -> Vec<(Vec<&'a str>, usize)> {
    let (mut found, mut path) = (Vec::new(), Vec::new());
    // For each open brace: the prefix that it continues, and whether it opens a module.
    let mut braces: Vec<(Vec<&str>, bool)> = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let is_word = token.starts_with(|c: char| c.is_alphabetic() || c == '_');
        let continues = tokens[..index].ends_with(&["::"]);
        if *token == "{" {
            let prefix = if continues { path.clone() } else { Vec::new() };
            braces.push((prefix, matches!(tokens[..index], [.., "mod", _])));
        } else if *token == "}" {
            braces.pop();
        } else if matches!(tokens[index..], [".", "elapsed", "(", ")", ..]) {
            found.push((vec!["elapsed()"], 0));
        } else if is_word || (*token == "*" && continues) {
            if !continues {
                path = braces.last().map(|b| b.0.clone()).unwrap_or_default();
            }
            path.push(*token);
            if !matches!(tokens[index + 1..], ["::", next, ..] if next != "<") {
                let nesting = braces.iter().filter(|(_, is_module)| *is_module).count();
                found.push((std::mem::take(&mut path), nesting));
            }
        }
    }
    found
}

/// `wire/frame.rs` is `["wire", "frame"]`, and `wire/mod.rs` is `["wire"]`.
fn module_path(file: &str) -> Vec<&str> {
    let name = file.trim_end_matches(".rs");
    name.trim_end_matches("/mod").split('/').collect()
}

fn rank(module: &str) -> Option<usize> {
    ROWS.concat().iter().position(|each| *each == module)
}

/// The top-level name that a path reaches from a module `depth` levels below the crate's root.
fn top_level_name<'a>(path: &[&'a str], depth: usize) -> Option<&'a str> {
    let ups = path.iter().take_while(|each| **each == "super").count();
    match path {
        // Rust puts exported macros at the root.
        ["crate" | "quadmesh", "class" | "record"] => Some("model"),
        ["crate" | "quadmesh", name, ..] => Some(name),
        _ if ups == depth => path.get(ups).copied(),
        _ => None,
    }
}

fn shipped_faults(place: &[&str], shipped: &[&str]) -> Vec<String> {
    let module = place[0];
    let is_pure = ROWS[..PURE_ROWS].concat().contains(&module);
    let mut faults = Vec::new();
    for (path, nesting) in paths(shipped) {
        if let Some(name) = top_level_name(&path, place.len() + nesting)
            && (rank(name).is_none() || rank(name) > rank(module))
        {
            faults.push(format!("{module} may not import crate::{name}"));
        }
        let spelled = format!("::{}::", path.join("::"));
        let is_used = |impure: &&str| spelled.contains(&format!("::{impure}::"));
        if is_pure && let Some(impure) = IMPURE.into_iter().find(is_used) {
            faults.push(format!("{module} may not use {impure}"));
        }
    }
    faults
}

fn faults(sources: &Sources) -> Vec<String> {
    let files = sources.iter().filter(|(file, _)| *file != "lib.rs");
    let files: Vec<_> = files.map(|(file, text)| (file, tokens(text))).collect();
    let mut test_places = Vec::new();
    for (file, tokens) in &files {
        let names = without_tests(tokens).1.into_iter();
        test_places.extend(names.map(|name| [module_path(file), vec![name]].concat()));
    }
    let mut all = Vec::new();
    for (file, tokens) in &files {
        let place = module_path(file);
        let module = place[0];
        let mut found = Vec::new();
        if rank(module).is_none() {
            found.push(format!("{module} is in no row"));
        } else if !test_places.iter().any(|tests| place.starts_with(tests)) {
            found = shipped_faults(&place, &without_tests(tokens).0);
        }
        for (name, wrappers) in WRAPPED_CRATES {
            if tokens.contains(&name) && !wrappers.contains(&module) {
                found.push(format!("{module} may not name {name}"));
            }
        }
        all.extend(found.iter().map(|fault| format!("src/{file}: {fault}")));
    }
    all.dedup();
    all
}

fn read_sources(folder: &Path, prefix: &str, sources: &mut Sources) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.path().is_dir() {
            read_sources(&entry.path(), &format!("{name}/"), sources);
        } else if name.ends_with(".rs") {
            sources.insert(name, fs::read_to_string(entry.path()).unwrap());
        }
    }
}

#[test]
fn the_crate_keeps_to_its_layers() {
    let mut sources = Sources::new();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    read_sources(&root, "", &mut sources);
    assert_eq!(faults(&sources), [""; 0]);

    // A fault at the end of each real file shows that the reader gets that far.
    sources.retain(|file, _| file.ends_with("/mod.rs") && file.matches('/').count() == 1);
    for text in sources.values_mut() {
        text.push_str("\nuse crate::nowhere;");
    }
    assert!(sources.len() > 10);
    assert_eq!(faults(&sources).len(), sources.len());
}

fn planted(file: &str, text: &str) -> Vec<String> {
    faults(&[(file.to_owned(), text.to_owned())].into())
}

#[test]
fn each_planted_fault_is_found() {
    for (text, complaint) in [
        ("use crate::daemon::Daemon;", "import crate::daemon"),
        ("use crate::handoff;", "import crate::handoff"),
        ("use crate::{model::{A, B}, cli::C};", "import crate::cli"),
        ("use crate::*;", "import crate::*"),
        ("fn f() { crate::sdk::g::<u8>() }", "import crate::sdk"),
        ("use super::super::node::Node;", "import crate::node"),
        ("use std::{fmt, fs::File};", "use std::fs"),
        ("use std::net::{SocketAddr, UdpSocket};", "use UdpSocket"),
        ("fn f<'a>(_: &'a u8) { Instant::now() }", "use Instant::now"),
        ("fn f() { g('\"', start.elapsed()) }", "use elapsed()"),
        ("fn f() { ::std::thread::spawn(g) }", "use std::thread"),
        ("#[cfg(test)] mod tests {} use tokio::net;", "use tokio"),
        ("#[cfg(test)] use a::{b}; use std::fs;", "use std::fs"),
        ("struct S { #[cfg(test)] a: A, b: TcpStream }", "TcpStream"),
        ("#[cfg(not(test))] use std::fs;", "use std::fs"),
        ("use laminar::Packet;", "name laminar"),
        ("fn f(_: quinn_proto::Side) {}", "name quinn_proto"),
        ("#[cfg(test)] use bincode::config;", "name bincode"),
    ] {
        let found = planted("world/mail.rs", text);
        let is_found = matches!(&found[..], [fault] if fault.ends_with(complaint));
        assert!(is_found, "{text}: {found:?}");
    }
    assert_eq!(
        planted("utils.rs", ""),
        ["src/utils.rs: utils is in no row"]
    );
}

#[test]
fn what_the_layers_allow_is_not_a_fault() {
    for text in [
        "use crate::{model::Tick, wire, world::mail}; pub(crate) fn f() {}",
        "use super::node; mod inner { use super::super::node; }",
        "use std::{io::Write, net::SocketAddr, time::Instant}; thread_local! {}",
        "// std::fs\n/* crate::cli */ const A: [&str; 2] = [\"\\\" tokio\", r#\"\" bincode\"#];",
        "#[cfg(test)] mod tests { use crate::daemon; fn f() { Instant::now(); } }",
    ] {
        assert_eq!(planted("world/mail.rs", text), [""; 0], "{text}");
    }
    assert_eq!(planted("store/mod.rs", "use {bincode, std::fs};"), [""; 0]);

    let tests = ("world/tests.rs".to_owned(), "use std::fs;".to_owned());
    for (declaration, count) in [("#[cfg(test)] mod tests;", 0), ("mod tests;", 1)] {
        let parent = ("world/mod.rs".to_owned(), declaration.to_owned());
        assert_eq!(faults(&[parent, tests.clone()].into()).len(), count);
    }
}
