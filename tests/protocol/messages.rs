//! The messages that go through bincode, against `messages.txt` and `docs/protocol.md`.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::LazyLock;

use quadmesh::gateway::protocol::{FromGateway, ToGateway};
use quadmesh::model::{EntityId, Mail};
use quadmesh::wire::client::{FromClient, ToClient};
use quadmesh::wire::mesh::{Failure, FromNode, ToNode};
use quadmesh::wire::{self, Attempt, Hello, Refusal};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::golden::{Case, MESSAGES, cases, hex};
use crate::members::Members;

const PAGE: &str = include_str!("../../docs/protocol.md");

type Verdict = Result<(), String>;

struct Root {
    name: &'static str,
    check: fn(&Case) -> Verdict,
    explore: fn(&mut Members, &str),
}

impl Root {
    const fn of<T: Serialize + DeserializeOwned + Debug>(name: &'static str) -> Self {
        Self {
            name,
            check: |case| compare::<T>(case, wire::encode, wire::decode(&case.bytes).ok()),
            explore: Members::explore::<T>,
        }
    }
}

const ROOTS: [Root; 10] = [
    Root {
        name: "Hello",
        check: |case| {
            let encode = |(hello, attempt): &(Hello, Attempt)| hello.encode_attempt(*attempt);
            compare(case, encode, Hello::decode(&case.bytes).ok())
        },
        explore: Members::explore::<(Hello, Attempt)>,
    },
    Root {
        name: "Refusal",
        check: |case| compare(case, wire::encode, Refusal::decode(&case.bytes).ok()),
        explore: Members::explore::<Refusal>,
    },
    Root::of::<FromClient>("FromClient"),
    Root::of::<ToClient>("ToClient"),
    Root::of::<FromNode>("FromNode"),
    Root::of::<(Refusal, Option<Failure>)>("Farewell"),
    Root::of::<ToNode>("ToNode"),
    Root::of::<(EntityId, Mail)>("Mail"),
    Root::of::<FromGateway>("FromGateway"),
    Root::of::<ToGateway>("ToGateway"),
];

static MEMBERS: LazyLock<Members> = LazyLock::new(|| {
    let mut members = Members::default();
    for root in ROOTS {
        (root.explore)(&mut members, root.name);
    }
    members
});

fn compare<T: DeserializeOwned + Debug>(
    case: &Case,
    encode: fn(&T) -> Vec<u8>,
    decoded: Option<T>,
) -> Verdict {
    let value: T = serde_json::from_str(&case.text).map_err(|error| error.to_string())?;
    if encode(&value) != case.bytes {
        return Err(format!("it is now encoded as {}", hex(&encode(&value))));
    }
    // Not every message can be compared, but each can be printed in full.
    if format!("{decoded:?}") != format!("{:?}", Some(value)) {
        return Err(format!("it is now decoded as {decoded:?}"));
    }
    Ok(())
}

fn broken_cases(file: &str) -> Vec<String> {
    let fault = |case: &Case| {
        let root = ROOTS.iter().find(|root| root.name == case.name);
        let fault = (root.expect(&case.name).check)(case).err()?;
        Some(format!("{} {}: {fault}", case.name, case.text))
    };
    cases(file).iter().filter_map(fault).collect()
}

/// An empty list or an unset option shows nothing of its contents, so it covers no field.
fn gather_paths(path: String, json: &Value, paths: &mut BTreeSet<String>) {
    match json {
        Value::Array(items) => {
            for item in items {
                gather_paths(path.clone(), item, paths);
            }
        }
        Value::Object(members) => {
            for (name, member) in members {
                gather_paths(format!("{path}/{name}"), member, paths);
            }
            paths.insert(path);
        }
        Value::String(variant) => paths.extend([format!("{path}/{variant}"), path]),
        Value::Bool(_) | Value::Number(_) => drop(paths.insert(path)),
        Value::Null => {}
    }
}

fn members_without_a_case(file: &str) -> Vec<&'static str> {
    let mut covered = BTreeSet::new();
    for case in cases(file) {
        let json = serde_json::from_str(&case.text).expect(&case.text);
        gather_paths(case.name, &json, &mut covered);
    }
    let members = MEMBERS.paths.iter();
    let missing = members.filter(|(_, paths)| paths.is_disjoint(&covered));
    missing.map(|(name, _)| name.as_str()).collect()
}

/// The names in a row's `name: type` spans.
fn fields_in(row: &str) -> Vec<&str> {
    let spans = row.split('`').skip(1).step_by(2);
    spans
        .filter_map(|it| Some(it.split_once(": ")?.0))
        .collect()
}

fn members_misdescribed(page: &str) -> Vec<String> {
    let rows = || page.lines().filter(|line| line.starts_with('|'));
    let mut wrong = Vec::new();
    for (name, variants) in MEMBERS.enums.iter().filter(|it| it.0 != "Result") {
        for (number, variant) in variants.iter().enumerate() {
            let own_row = format!("| {number} | `{name}::{variant}` |");
            let (shared_row, entry) = (format!("| `{name}` |"), format!(" {number} `{variant}`"));
            let names_it = |row: &str| {
                row.starts_with(&own_row) || (row.starts_with(&shared_row) && row.contains(&entry))
            };
            if !rows().any(names_it) {
                wrong.push(format!("{name}::{variant}"));
            }
        }
    }
    // A commit has a row for each field.
    let first_cells = rows().filter_map(|row| row.split('|').nth(1));
    let commit = format!("`Commit` |{}", first_cells.collect::<String>());
    for (name, fields) in &MEMBERS.structs {
        let cell = format!("{name}` |");
        let mut rows = rows().chain([commit.as_str()]);
        if !rows.any(|row| row.contains(&cell) && fields_in(row) == *fields) {
            wrong.push(name.clone());
        }
    }
    wrong
}

#[test]
fn each_message_encodes_to_its_golden_bytes_and_decodes_from_them() {
    let broken = broken_cases(MESSAGES);
    assert!(
        broken.is_empty(),
        "released peers would break:\n{}",
        broken.join("\n")
    );
}

#[test]
fn each_variant_and_field_has_a_golden_case() {
    assert_eq!(members_without_a_case(MESSAGES), [""; 0]);
}

#[test]
fn the_page_has_each_variants_number_and_each_structs_fields_in_order() {
    assert_eq!(members_misdescribed(PAGE), [""; 0]);
}

#[test]
fn a_changed_byte_a_missing_case_and_a_wrong_page_are_each_noticed() {
    let renumbered = MESSAGES.replace("\"Retire\"\n= 06", "\"Retire\"\n= 03");
    assert_eq!(broken_cases(&renumbered).len(), 1);

    let fewer = MESSAGES.replace("\"Rotation\"", "\"Vector\"");
    assert_eq!(members_without_a_case(&fewer), ["Plain::Rotation"]);
    let emptied = MESSAGES.replace("[304]", "[]");
    assert_eq!(members_without_a_case(&emptied), ["Commit::kept"]);

    let page = PAGE.replace("2 `Stuck`", "3 `Stuck`");
    let page = page.replace("`x: i32`, `y: i32`", "`y: i32`, `x: i32`");
    assert_eq!(members_misdescribed(&page), ["Drain::Stuck", "Point"]);
}
