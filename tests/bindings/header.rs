//! The ABI of quadmesh.h, with the values and offsets that the C compiler gives it.
//!
//! A struct that starts with `size` may grow, and any other has its size listed. Padding is listed
//! too: an older program leaves garbage there, so no new member may use it.

use std::fs;

use crate::harness::Process;
use crate::listing::{breaks, expect_listed};
use crate::programs::{Linking, Program};

const HEADER: &str = include_str!("../../bindings/c/include/quadmesh.h");

const PRELUDE: &str = r#"
#include <stdio.h>
static size_t end;
static void pad(const char *name, size_t next) {
    if (next > end)
        printf("struct %s: padding from %zu to %zu\n", name, end, next);
}
#define MEMBER(name, member, type) \
    pad(#name, offsetof(name, member)); \
    printf("struct " #name "." #member ": " type " at %zu\n", offsetof(name, member)); \
    end = offsetof(name, member) + sizeof ((name *)0)->member;
"#;

/// The type and the name in `const char *text` or `float parts[4]`.
fn declarator(text: &str) -> (String, &str) {
    let text = text.trim().trim_start_matches("union ");
    let (text, length) = text.split_at(text.find('[').unwrap_or(text.len()));
    let (kind, name) = text.split_at(text.rfind([' ', '*']).map_or(text.len(), |at| at + 1));
    (format!("{}{length}", kind.trim()), name)
}

fn signature(result: &str, parameters: &str) -> String {
    let parameters = parameters
        .trim_end_matches(')')
        .split(',')
        .map(|it| declarator(it).0);
    let parameters: Vec<_> = parameters.filter(|it| it != "void").collect();
    format!("({}) -> {}", parameters.join(", "), result.trim())
}

fn print(line: String) -> String {
    format!("puts({line:?});")
}

/// The C statements that print the lines for a declaration with braces.
fn describe_block(head: &str, body: &str) -> Vec<String> {
    let words: Vec<_> = head.split_whitespace().collect();
    let members = body
        .split_terminator(';')
        .filter(|it| !it.trim().is_empty())
        .map(declarator);
    match words[..] {
        ["enum", name, ":", "uint32_t"] => {
            let values = body
                .split(',')
                .filter_map(|it| it.split_whitespace().next());
            values
                .map(|it| format!(r#"printf("enum {name}: {it} = %d\n", {it});"#))
                .collect()
        }
        ["typedef", "union", name] => members
            .map(|(kind, it)| print(format!("union {name}.{it}: {kind}")))
            .collect(),
        ["typedef", name] => {
            let describe = |(kind, it)| format!("MEMBER({name}, {it}, {kind:?})");
            let mut code: Vec<_> = members.map(describe).collect();
            code.push(format!("pad({name:?}, sizeof({name})); end = 0;"));
            if !body.trim_start().starts_with("size_t size;") {
                code.push(format!(
                    r#"printf("struct {name}: size %zu\n", sizeof({name}));"#
                ));
            }
            code
        }
        _ => panic!("cannot list {head}"),
    }
}

/// The line for a declaration with none.
fn describe_plain(text: &str) -> Option<String> {
    if let Some((result, rest)) = text
        .strip_prefix("typedef ")
        .and_then(|it| it.split_once("(*"))
    {
        let (name, parameters) = rest.split_once(")(").unwrap();
        Some(format!("callback {name}{}", signature(result, parameters)))
    } else if let Some((head, parameters)) = text.split_once('(') {
        let (result, name) = declarator(head);
        Some(format!("function {name}{}", signature(&result, parameters)))
    } else {
        let (kind, name) = declarator(text.strip_prefix("typedef ").unwrap());
        (!kind.starts_with("enum ") && kind != name).then(|| format!("type {name} = {kind}"))
    }
}

fn listing(header: &str) -> String {
    let (mut code, mut text) = (Vec::new(), String::new());
    for line in header.lines().map(str::trim) {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["#define", name, value] => code.push(print(format!("constant {name} = {value}"))),
            _ if line.starts_with(['#', '/']) || line.contains("extern \"C\"") => {}
            _ => text += &format!(" {}", line.replace("struct Qm", "Qm")),
        }
    }
    let mut rest = &text[..];
    while let Some(at) = rest.find([';', '{']) {
        let (head, tail) = rest.split_at(at);
        let tail = match tail.strip_prefix('{').and_then(|it| it.split_once('}')) {
            Some((body, tail)) => {
                code.extend(describe_block(head, body));
                tail
            }
            None => {
                code.extend(describe_plain(head.trim()).map(print));
                tail
            }
        };
        rest = tail.split_once(';').unwrap().1;
    }
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    fs::write(
        &file,
        format!(
            "{header}{PRELUDE}int main(void) {{\n{}\n}}\n",
            code.join("\n")
        ),
    )
    .unwrap();
    let program = Program::build(&[file.path().to_str().unwrap()], Linking::Shared);
    Process::run(&mut program.command()).expect_success().stdout
}

#[test]
#[ignore = "needs gcc"]
fn the_header_keeps_what_is_listed() {
    expect_listed("c", &listing(HEADER));
}

#[test]
#[ignore = "needs gcc"]
fn the_header_may_grow_only_in_ways_that_older_programs_survive() {
    let changed = |edits: &[(&str, &str)]| {
        listing(&edits.iter().fold(HEADER.to_owned(), |header, (old, new)| {
            assert!(header.contains(old), "the header no longer has {old:?}");
            header.replacen(old, new, 1)
        }))
    };
    let listed = listing(HEADER);
    let grown = changed(&[
        ("} QmWorld;", "uint64_t later;\n} QmWorld;"),
        ("QUARANTINED,", "QUARANTINED,\nQM_BOUNCE_REASON_LATER,"),
    ]);
    assert_eq!(breaks(&listed, &grown), [""; 0]);
    let broken = changed(&[
        ("} QmWorld;", "uint32_t later;\n} QmWorld;"),
        ("} QmDue;", "uint64_t later;\n} QmDue;"),
        ("QM_ONLINE_YES,", "QM_ONLINE_LATER,\nQM_ONLINE_YES,"),
        ("uint32_t milliseconds", "uint64_t milliseconds"),
    ]);
    let found = breaks(&listed, &broken).join("\n");
    for line in [
        "QmWorld: padding",
        "QmDue: size",
        "QM_ONLINE_YES = 2",
        "qm_node_next_step(",
    ] {
        assert!(found.contains(line), "{line} is not in:\n{found}");
    }
}

/// The functions, types, constants and values of enums that have no comment above them.
fn uncommented(header: &str) -> Vec<&str> {
    let is_item = |line: &str| match line.strip_prefix("  ") {
        Some(inner) => inner.starts_with("QM_"),
        None => {
            line.contains("qm_") || line.contains("QM_") || line.contains("Qm") && !is_alias(line)
        }
    };
    let lines: Vec<_> = header.lines().collect();
    let is_comment = |line: &str| line.trim().starts_with("//");
    let pairs = lines
        .windows(2)
        .filter(|it| !it.iter().any(|line| is_comment(line)));
    pairs.map(|it| it[1]).filter(|line| is_item(line)).collect()
}

/// It only repeats the name of an enum or a struct.
fn is_alias(line: &str) -> bool {
    ["}", "typedef enum", "typedef uint32_t"]
        .iter()
        .any(|it| line.starts_with(it))
}

#[test]
fn each_item_of_the_header_has_a_comment() {
    assert_eq!(uncommented(HEADER), [""; 0]);
    assert_eq!(
        uncommented(&HEADER.replace("// Ends a watch.", "")).len(),
        1
    );
}
