//! Each binding's API, as the lines of its `api.txt`. A line that is there never changes or goes,
//! so a game that was written against one release works with the next.

use std::collections::BTreeSet;
use std::fs;

use crate::programs::source;

#[derive(Debug, PartialEq)]
enum Verdict<'a> {
    Same,
    Grown(Vec<&'a str>),
    Broken(Vec<&'a str>),
}

fn judge<'a>(listed: &'a str, found: &'a str) -> Verdict<'a> {
    let [listed, found] = [listed, found].map(|text| text.lines().collect::<BTreeSet<_>>());
    if !listed.is_subset(&found) {
        Verdict::Broken(listed.difference(&found).copied().collect())
    } else if listed != found {
        Verdict::Grown(found.difference(&listed).copied().collect())
    } else {
        Verdict::Same
    }
}

/// `QUADMESH_BLESS` adds what is new to the listing. It never takes a line out.
#[track_caller]
pub fn expect_listed(binding: &str, found: &str) {
    let path = format!("bindings/{binding}/api.txt");
    match judge(&fs::read_to_string(source(&path)).unwrap(), found) {
        Verdict::Same => {}
        Verdict::Broken(lines) => panic!("{path} promises what has changed or gone: {lines:#?}"),
        Verdict::Grown(_) if std::env::var_os("QUADMESH_BLESS").is_some() => {
            fs::write(source(&path), format!("{}\n", found.trim_end())).unwrap();
        }
        Verdict::Grown(lines) => {
            panic!("run this with QUADMESH_BLESS=1 to add to {path}: {lines:#?}")
        }
    }
}

/// The lines of `listed` that `found` no longer keeps.
pub fn breaks<'a>(listed: &'a str, found: &'a str) -> Vec<&'a str> {
    match judge(listed, found) {
        Verdict::Broken(lines) => lines,
        _ => Vec::new(),
    }
}

#[test]
fn a_changed_line_is_a_break_and_a_new_one_is_growth() {
    assert_eq!(judge("a\nb\n", "b\na"), Verdict::Same);
    assert_eq!(judge("a\nb", "a\nb\nc"), Verdict::Grown(vec!["c"]));
    assert_eq!(judge("a\nb", "a\nc"), Verdict::Broken(vec!["b"]));
}
