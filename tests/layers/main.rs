//! The module layers, checked by reading `src` and `crates`.
//!
//! A module imports only from the rows above it and from its left, and `sdk` nothing from the
//! simulator's row. The rows that the simulator runs touch no socket, file, clock or thread. A few
//! crates stay behind the modules that wrap them. Code under `#[cfg(test)]` is held only to the
//! last of these rules.

mod cycles;
mod logs;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

const ROWS: [&[&str]; 7] = [
    &["model"],
    &["pool", "quadtree", "wire"],
    &["world", "balancer", "handoff", "replication", "transport"],
    &["node", "client", "gateway", "daemon"],
    &["sandbox", "bots", "plan", "sim"],
    &["sdk", "config", "web", "store", "metrics", "admin"],
    &["runtime", "testing", "cli", "main"],
];
const PURE_ROWS: usize = 5;
const SIMULATOR_ROW: usize = 4;

/// It is a part of the module `client`.
const CLIENT_CRATE: &str = "crates/quadmesh-client/";

/// Packages that `quadmesh-core` and `quadmesh-client` may not build, even through others.
const NATIVE_PACKAGES: [&str; 8] = [
    "laminar",
    "mio",
    "quadmesh",
    "quinn-proto",
    "quinn-udp",
    "rustls",
    "socket2",
    "tokio",
];

/// A type with methods in more files than this is better split into parts with private state.
const MAX_IMPL_FILES: usize = 5;

/// Runs of path segments that reach a socket, a file, a clock or a thread.
const IMPURE: [&str; 17] = [
    "std::fs",
    "std::os",
    "std::process",
    "std::thread",
    "tokio",
    "rayon_core",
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

/// Source text by path, such as `src/world/mod.rs`.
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

/// `src/world/clocks.rs` is `["world", "clocks"]`, and `src/world/mod.rs` is `["world"]`.
fn module_path(file: &str) -> Vec<&str> {
    let name = file.split_once("src/").unwrap().1.trim_end_matches(".rs");
    let mut path: Vec<_> = name.trim_end_matches("/mod").split('/').collect();
    if file.starts_with(CLIENT_CRATE) {
        path.insert(0, "client");
    } else if path == ["lib"] {
        // The root of `quadmesh-core` is held to the first row's rules.
        path.insert(0, "model");
    }
    path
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
        ["crate" | "quadmesh" | "quadmesh_core", name, ..] => Some(name),
        ["quadmesh_client", ..] => Some("client"),
        _ if ups == depth => path.get(ups).copied(),
        _ => None,
    }
}

fn may_import(module: &str, name: &str) -> bool {
    let is_barred = module == "sdk" && ROWS[SIMULATOR_ROW].contains(&name);
    rank(name).is_some() && rank(name) <= rank(module) && !is_barred
}

fn shipped_faults(file: &str, place: &[&str], shipped: &[&str]) -> Vec<String> {
    let module = place[0];
    let is_pure = ROWS[..PURE_ROWS].concat().contains(&module);
    let mut faults = Vec::new();
    for (path, nesting) in paths(shipped) {
        if let Some(name) = top_level_name(&path, place.len() + nesting)
            && !may_import(module, name)
            // There `crate` is that crate, which can reach only what it depends on.
            && !file.starts_with(CLIENT_CRATE)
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
    let files = sources.iter().filter(|(file, _)| *file != "src/lib.rs");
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
            found = shipped_faults(file, &place, &without_tests(tokens).0);
        }
        for (name, wrappers) in WRAPPED_CRATES {
            if tokens.contains(&name) && !wrappers.contains(&module) {
                found.push(format!("{module} may not name {name}"));
            }
        }
        all.extend(found.iter().map(|fault| format!("{file}: {fault}")));
    }
    all.dedup();
    all
}

fn read_folder(folder: &str, sources: &mut Sources) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    for entry in fs::read_dir(path).unwrap().map(Result::unwrap) {
        let name = format!("{folder}/{}", entry.file_name().display());
        if entry.path().is_dir() {
            read_folder(&name, sources);
        } else if name.ends_with(".rs") && name.contains("src/") {
            sources.insert(name, fs::read_to_string(entry.path()).unwrap());
        }
    }
}

fn read_sources() -> Sources {
    let mut sources = Sources::new();
    read_folder("src", &mut sources);
    read_folder("crates", &mut sources);
    sources
}

#[test]
fn the_crates_keep_to_their_layers() {
    let mut sources = read_sources();
    assert_eq!(faults(&sources), [""; 0]);

    // A fault at the end of each real file shows that the reader gets that far.
    sources.retain(|file, _| file.ends_with("/mod.rs") && module_path(file).len() == 1);
    for text in sources.values_mut() {
        text.push_str("\nuse crate::nowhere;");
    }
    assert!(sources.len() > 10 && sources.contains_key("crates/quadmesh-core/src/wire/mod.rs"));
    assert_eq!(faults(&sources).len(), sources.len());
}

/// Those of [`NATIVE_PACKAGES`] that a build of `package` takes.
fn native_packages(package: &str) -> BTreeSet<String> {
    let tree = Command::new(env!("CARGO"))
        .args("tree --frozen --edges normal,build --prefix none --package".split(' '))
        .arg(package)
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    assert!(tree.status.success(), "{tree:?}");
    let tree = String::from_utf8(tree.stdout).unwrap();
    let names = tree.lines().filter_map(|line| line.split(' ').next());
    let native = names.filter(|name| NATIVE_PACKAGES.contains(name));
    native.map(String::from).collect()
}

#[test]
fn the_core_and_the_client_build_no_transport_runtime_or_server() {
    assert_eq!(native_packages("quadmesh-core"), BTreeSet::new());
    assert_eq!(native_packages("quadmesh-client"), BTreeSet::new());
    // The same search finds each one where it is.
    assert_eq!(native_packages("quadmesh").len(), NATIVE_PACKAGES.len());
}

/// The files with an `impl` of the type's own methods, if they are too many.
fn scattered<'a>(sources: &'a Sources, name: &str) -> Option<Vec<&'a String>> {
    let has_impl = |text: &str| {
        let tokens = tokens(text);
        let mut headers = tokens.split(|token| matches!(*token, "{" | "}" | ";" | "]"));
        headers.any(|header| matches!(header, ["impl", .., last] if *last == name && !header.contains(&"for")))
    };
    let files = sources.iter().filter(|(_, text)| has_impl(text));
    Some(files.map(|(file, _)| file).collect()).filter(|all: &Vec<_>| all.len() > MAX_IMPL_FILES)
}

#[test]
fn the_world_and_the_daemon_have_their_methods_in_few_files() {
    let sources = read_sources();
    let found = ["World", "Daemon"].map(|name| scattered(&sources, name));
    assert_eq!(found, [None, None]);
}

#[test]
fn methods_in_one_file_too_many_are_found() {
    for (text, is_counted) in [
        ("impl World {}", true),
        ("use a::b; #[cfg(test)] impl super::World {}", true),
        ("mod inner { impl crate::world::World {} }", true),
        (
            "impl Debug for World {} impl WorldOp {} // impl World {}",
            false,
        ),
    ] {
        let file = |index| (format!("src/world/{index}.rs"), "impl World {}".into());
        let mut sources: Sources = (0..MAX_IMPL_FILES).map(file).collect();
        sources.insert("src/sim/mod.rs".into(), text.into());
        assert_eq!(scattered(&sources, "World").is_some(), is_counted, "{text}");
    }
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
        ("use quadmesh_client::Event;", "import crate::client"),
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
        ("fn f() { rayon_core::join(g, h) }", "use rayon_core"),
        ("use laminar::Packet;", "name laminar"),
        ("fn f(_: quinn_proto::Side) {}", "name quinn_proto"),
        ("#[cfg(test)] use bincode::config;", "name bincode"),
    ] {
        let found = planted("src/world/mail.rs", text);
        let is_found = matches!(&found[..], [fault] if fault.ends_with(complaint));
        assert!(is_found, "{text}: {found:?}");
    }
    let (core, client) = ("crates/quadmesh-core/", CLIENT_CRATE);
    for (folder, file, text, complaint) in [
        ("", "utils.rs", "", "utils is in no row"),
        ("", "sdk/node.rs", "use crate::sim;", "import crate::sim"),
        ("", "sdk/node.rs", "use crate::testing;", "crate::testing"),
        (core, "model/ids.rs", "use crate::wire;", "crate::wire"),
        (core, "wire/mod.rs", "use std::thread;", "use std::thread"),
        (core, "lib.rs", "use std::fs;", "use std::fs"),
        (client, "clock.rs", "Instant::now()", "use Instant::now"),
    ] {
        let found = planted(&format!("{folder}src/{file}"), text);
        let is_found = matches!(&found[..], [fault] if fault.ends_with(complaint));
        assert!(is_found, "{file}: {found:?}");
    }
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
        assert_eq!(planted("src/world/mail.rs", text), [""; 0], "{text}");
    }
    assert_eq!(
        planted("src/store/mod.rs", "use {bincode, std::fs};"),
        [""; 0]
    );

    let tests = ("src/world/tests.rs".to_owned(), "use std::fs;".to_owned());
    for (declaration, count) in [("#[cfg(test)] mod tests;", 0), ("mod tests;", 1)] {
        let parent = ("src/world/mod.rs".to_owned(), declaration.to_owned());
        assert_eq!(faults(&[parent, tests.clone()].into()).len(), count);
    }
}
