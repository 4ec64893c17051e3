//! All that an operator's scripts can rely on, a line for each thing, held to `interface.txt`.
//!
//! The lines are made from what the program itself runs on, so none can go or change unnoticed.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use quadmesh::admin::Limits;
use quadmesh::config::{Config, KEYS};
use quadmesh::metrics::render_gateway;
use serde_json::{Value, json};

use crate::harness::{Mesh, PATIENT, Process};
use crate::openapi::DESCRIPTION;
use crate::prometheus::all_series;
use crate::stand_in::StandIn;

const KEPT: &str = include_str!("interface.txt");
const CHART: &str = include_str!("../../deploy/helm/quadmesh/values.schema.json");

/// Commands with a shape of their own. The others print the config, or the daemon's answer.
const JSON_COMMANDS: [&str; 8] = [
    "bots --clients 0 --seconds 0",
    "demo --nodes 1 --clients 0 --npcs 0 --seconds 0",
    "plan --trace trace.csv --nodes 1",
    "players --http DAEMON",
    "quarantine delete 7 --http DAEMON",
    "quarantine release 7 --http DAEMON",
    "sim --seed 1",
    "status --http DAEMON",
];
/// Objects whose members depend on what happened in the run.
const TALLIES: [&str; 4] = ["errors", "faults", "handoffs", "moves"];

#[derive(Default)]
struct Listing(BTreeSet<String>);

impl Listing {
    fn add(&mut self, line: String) {
        self.0.insert(line);
    }

    fn commands(&mut self, command: &clap::Command, parent: &str) {
        let at = format!("{parent} {}", command.get_name());
        for (index, positional) in (1..).zip(command.get_positionals()) {
            self.argument(positional, format!("{at} <argument {index}>"));
        }
        for flag in command.get_arguments() {
            let short = flag.get_short().map(|letter| format!("-{letter}"));
            let long = flag.get_long().map(|name| format!("--{name}"));
            for name in short.into_iter().chain(long) {
                self.argument(flag, format!("{at} {name}"));
            }
        }
        for inner in command.get_subcommands() {
            self.commands(inner, &at);
        }
        self.add(at);
    }

    fn argument(&mut self, argument: &clap::Arg, at: String) {
        let takes_value = argument.get_action().takes_values();
        for choice in argument
            .get_possible_values()
            .iter()
            .filter(|_| takes_value)
        {
            self.add(format!("{at} takes {}", choice.get_name()));
        }
        for default in argument.get_default_values() {
            self.add(format!("{at} is by default {}", default.display()));
        }
        let kind = match (argument.is_required_set(), takes_value) {
            (true, _) => "required",
            (false, true) => "optional",
            (false, false) => "a switch",
        };
        self.add(format!("{at} is {kind}"));
    }

    fn config(&mut self, scratch: &Path) {
        let defaults = Config::default().to_json();
        for key in KEYS {
            let ((section, name), at) = (key.parts(), format!("config {}", key.name));
            self.add(format!("{at} is by default {}", defaults[section][name]));
            if key.reloads {
                self.add(format!("{at} reloads"));
            }
            // A key with a few choices names them all when it is given another.
            fs::write(scratch, format!("{} = '?'", key.name)).unwrap();
            let error = Config::load(Some(scratch)).err().map(|it| it.to_string());
            if let Some((_, choices)) = error.unwrap_or_default().split_once("be one of ") {
                for choice in choices.split(", ") {
                    self.add(format!("{at} takes {choice}"));
                }
            }
        }
    }

    fn routes(&mut self) {
        for (path, operations) in members(&DESCRIPTION["paths"]) {
            let public = members(operations).filter(|(_, it)| it["x-internal"] != true);
            for (method, operation) in public {
                let at = format!("http {path} {}", method.to_uppercase());
                for parameter in items(&operation["parameters"]) {
                    let [place, name] = ["in", "name"].map(|key| parameter[key].as_str().unwrap());
                    self.schema(
                        &DESCRIPTION,
                        &parameter["schema"],
                        format!("{at} {place} {name}"),
                    );
                }
                let answer = &operation["responses"]["200"];
                for (part, body) in [("body", &operation["requestBody"]), ("answer", answer)] {
                    for (media_type, content) in members(&body["content"]) {
                        self.add(format!("{at} {part} in {media_type}"));
                        self.schema(&DESCRIPTION, &content["schema"], format!("{at} {part} "));
                    }
                }
            }
        }
        let error = &DESCRIPTION["components"]["schemas"]["Error"];
        self.schema(&DESCRIPTION, error, "http error ".into());
    }

    fn schema(&mut self, document: &Value, schema: &Value, at: String) {
        if let Some(target) = schema["$ref"].as_str() {
            return self.schema(document, document.pointer(&target[1..]).unwrap(), at);
        }
        if schema["oneOf"][1]["type"] == "null" {
            let target = schema["oneOf"][0]["$ref"].as_str().unwrap();
            let mut nullable = document.pointer(&target[1..]).unwrap().clone();
            nullable["type"] = json!([nullable["type"], "null"]);
            return self.schema(document, &nullable, at);
        }
        for part in items(&schema["allOf"]) {
            self.schema(document, part, at.clone());
        }
        let variants = items(&schema["anyOf"]).chain(items(&schema["oneOf"]));
        for (index, variant) in (1..).zip(variants) {
            self.schema(document, variant, format!("{at}({index})"));
        }
        for (name, member) in members(&schema["properties"]) {
            self.schema(document, member, format!("{at}.{name}"));
        }
        if let Some(item) = schema.get("items") {
            self.schema(document, item, format!("{at}[]"));
        }
        for choice in items(&schema["enum"]) {
            self.add(format!("{at} may be {choice}"));
        }
        if !at.ends_with(' ') {
            let kind = schema.get("type").map_or("any".into(), Value::to_string);
            self.add(format!("{at} is {}", kind.replace('"', "")));
        }
    }

    fn metrics(&mut self, text: &str) {
        for line in text.lines() {
            if let Some(declared) = line.strip_prefix("# TYPE ") {
                self.add(format!("metric {}", declared.replace(' ', " is a ")));
            } else if let Some((name, rest)) =
                line.split_once('{').filter(|_| !line.starts_with('#'))
            {
                self.add(match rest.split_once('=').unwrap().0 {
                    open @ ("node" | "version" | "le") => format!("metric {name}{{{open}}}"),
                    _ => format!("metric {name}{{{}", rest.rsplit_once(' ').unwrap().0),
                });
            }
        }
    }

    fn outputs(&mut self, mesh: &Mesh) {
        let daemon = StandIn::start(Limits::default());
        mesh.give_secret(&daemon.secret);
        fs::write(mesh.path("trace.csv"), "t,id,x,y\n0,a,1,2\n").unwrap();
        for line in JSON_COMMANDS {
            let line = line.replace("DAEMON", &daemon.address.to_string());
            let output = mesh.run_line(&format!("{line} --json"));
            let command = line.split(' ').next().unwrap();
            self.json(&output.expect_success().json(), &format!("json {command} "));
        }
        let mut failing = mesh.command(&["keygen"]);
        let log = Process::run(failing.env("QUADMESH_LOG__FORMAT", "json"));
        self.json(&serde_json::from_str(&log.stderr).unwrap(), "log ");
    }

    fn json(&mut self, value: &Value, at: &str) {
        for item in items(value) {
            self.json(item, &format!("{at}[]"));
        }
        for (name, member) in members(value) {
            let at = format!("{at}.{name}");
            if !TALLIES.contains(&name.as_str()) {
                self.json(member, &at);
            }
            self.add(at);
        }
    }
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A line for each thing that only one of the two has.
fn differences(kept: &str, present: &str) -> Vec<String> {
    let [kept, present] = [kept, present].map(|text| BTreeSet::from_iter(text.lines()));
    let gone = kept.difference(&present).map(|it| format!("gone: {it}"));
    let new = present.difference(&kept).map(|it| format!("new:  {it}"));
    gone.chain(new).collect()
}

#[test]
fn no_command_flag_key_route_member_or_metric_goes_or_comes_unnoticed() {
    let (mesh, mut listing) = (Mesh::new(PATIENT), Listing::default());
    listing.commands(&quadmesh::cli::command(), "command");
    listing.config(&mesh.path("scratch.toml"));
    listing.routes();
    listing.metrics(&all_series());
    listing.metrics(&render_gateway(&Default::default()));
    listing.outputs(&mesh);
    let chart = serde_json::from_str(CHART).unwrap();
    listing.schema(&chart, &chart, "helm ".into());

    let present: String = listing.0.into_iter().map(|line| line + "\n").collect();
    let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join("interface.txt");
    fs::write(&copy, &present).unwrap();
    let differences = differences(KEPT, &present);
    assert!(
        differences.is_empty(),
        "The operator's interface has changed:\n\n{}\n\n\
         What is gone breaks users of a release, so bring it back. To keep what is new, run:\n  \
         cp {} tests/operators/interface.txt\n",
        differences.join("\n"),
        copy.display(),
    );
}

#[test]
fn a_renamed_flag_is_named_as_gone_and_as_new() {
    let renamed = KEPT.replace("drain --timeout", "drain --wait");
    let expected = [
        "gone: command quadmesh drain --timeout is optional",
        "new:  command quadmesh drain --wait is optional",
    ];
    assert_eq!(differences(KEPT, &renamed), expected);
}
