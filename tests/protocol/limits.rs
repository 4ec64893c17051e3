//! `docs/limits.md` against the constants and config keys that its last column names.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

const PAGE: &str = include_str!("../../docs/limits.md");
/// The config's own tests hold this page to the defaults.
const KEYS: &str = include_str!("../../docs/configuration.md");
const SHARED: &str = include_str!("../../crates/quadmesh-core/src/model/limits.rs");

/// Each one's file and expression, by `folder::NAME` and by `file::NAME`.
type Constants = BTreeMap<String, (String, String)>;

fn declared(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.split_once("const ")?.1.split_once(':')?;
    Some((name, rest.split_once(" = ")?.1.strip_suffix(';')?))
}

fn gather(module: &str, path: &Path, constants: &mut Constants) {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap();
        return entries.for_each(|entry| gather(module, &entry.unwrap().path(), constants));
    }
    // The HTTP server's are the defaults of a struct, which come after its fields.
    let has_fields = path.ends_with("admin/limits.rs");
    for line in String::from_utf8_lossy(&fs::read(path).unwrap()).lines() {
        let field = line.trim().trim_end_matches(',').split_once(": ");
        if let Some((name, expression)) = declared(line).or(field.filter(|_| has_fields)) {
            let file = path.display().to_string();
            for scope in [module, &file] {
                constants.insert(
                    format!("{scope}::{name}"),
                    (file.clone(), expression.into()),
                );
            }
        }
    }
}

fn constants() -> Constants {
    let mut constants = Constants::new();
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folders = ["src", "crates/quadmesh-core/src"].map(|folder| root.join(folder));
    for entry in folders.iter().flat_map(|it| fs::read_dir(it).unwrap()) {
        let entry = entry.unwrap();
        gather(
            &entry.file_name().to_string_lossy(),
            &entry.path(),
            &mut constants,
        );
    }
    let client = root.join("crates/quadmesh-client/src");
    gather("client", &client, &mut constants);
    constants
}

/// As much of Rust as the limits are written in. A duration gives its number, without its unit.
fn evaluate(expression: &str, scope: &str, constants: &Constants) -> Option<u64> {
    let part = |part| evaluate(part, scope, constants);
    for operator in [" << ", " + ", " - ", " * ", " / "] {
        let is_whole = |left: &str| left.matches('(').count() == left.matches(')').count();
        if let Some((left, right)) = expression.rsplit_once(operator).filter(|it| is_whole(it.0)) {
            let (left, right) = (part(left)?, part(right)?);
            return Some(match operator.trim() {
                "<<" => left << right,
                "+" => left + right,
                "-" => left - right,
                "*" => left * right,
                _ => left / right,
            });
        }
    }
    if let Some((_, inner)) = expression.split_once('(') {
        return part(inner.strip_suffix(')')?);
    }
    let named = |scope| constants.get(&format!("{scope}::{expression}"));
    match named(scope).or(named("model")) {
        Some((file, expression)) => evaluate(expression, file, constants),
        None => expression.replace('_', "").parse().ok(),
    }
}

/// The first figure in a cell, with sizes in bytes and long times in seconds.
fn figure(cell: &str) -> Option<f64> {
    let start = cell.find(|c: char| c.is_ascii_digit())?;
    let mut words = cell[start..].split([' ', '`', 's']);
    let number: f64 = words.next()?.replace(',', "").parse().ok()?;
    let unit = match words.next() {
        Some("KiB") => 1 << 10,
        Some("MiB") => 1 << 20,
        Some("GiB") => 1 << 30,
        Some("minute") => 60,
        Some("day") => 24 * 3600,
        _ => 1,
    };
    Some(number * f64::from(unit))
}

fn cells(page: &str) -> impl Iterator<Item = Vec<&str>> {
    let rows = page.lines().filter_map(|line| line.strip_prefix('|'));
    rows.map(|row| {
        row.split('|')
            .map(|it| it.trim().trim_matches('`'))
            .collect()
    })
}

fn wrong_rows(page: &str) -> Vec<String> {
    let (constants, mut wrong) = (constants(), Vec::new());
    for row in cells(page).skip(2).filter(|row| !row[3].is_empty()) {
        let actual = match row[3].split_once("::") {
            Some((module, name)) => evaluate(name, module, &constants).map(|it| it as f64),
            None => cells(KEYS)
                .find(|key| key[0] == row[3])
                .and_then(|key| figure(key[1])),
        };
        match actual {
            Some(_) if actual == figure(row[1]) => {}
            Some(actual) => wrong.push(format!("{} is {actual}", row[3])),
            None => wrong.push(format!("{} cannot be found", row[3])),
        }
    }
    let shared = SHARED.lines().filter_map(declared);
    let missing = shared.filter(|(name, _)| !page.contains(&format!("`model::{name}`")));
    wrong.extend(missing.map(|(name, _)| format!("model::{name} has no row")));
    wrong
}

#[test]
fn each_figure_on_the_page_is_the_codes_and_each_shared_limit_has_a_row() {
    assert_eq!(wrong_rows(PAGE), [""; 0]);
}

#[test]
fn a_wrong_figure_a_wrong_name_and_a_missing_row_are_each_noticed() {
    let page = PAGE.replace("| One commit | 64 MiB", "| One commit | 64 KiB");
    let page = page.replace("| Nodes | 256", "| Nodes | 255");
    let page = page.replace("model::MAX_VIEW", "model::MAX_SIGHT");
    let wrong = [
        "nodes.max is 256",
        "model::MAX_COMMIT_BYTES is 67108864",
        "model::MAX_SIGHT cannot be found",
        "model::MAX_VIEW has no row",
    ];
    assert_eq!(wrong_rows(&page), wrong);
}
