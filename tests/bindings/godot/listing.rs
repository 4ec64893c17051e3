//! The extension's API as the engine has it, and docs/godot.md, which is its reference.

use super::project::Project;
use crate::listing::expect_listed;
use crate::programs::expect_quoted;

const LISTING: &str = include_str!("../../../bindings/godot/api.txt");
const PAGE: &str = include_str!("../../../docs/godot.md");

#[test]
#[ignore = "needs Godot"]
fn the_extension_keeps_what_is_listed() {
    let project = Project::new();
    let output = project.spawn(Some("listing"), &[]).wait().expect_success();
    let lines = output
        .stdout
        .lines()
        .filter(|it| it.starts_with("Quadmesh"));
    expect_listed("godot", &lines.collect::<Vec<_>>().join("\n"));
}

/// Each class has its own section of the reference.
fn undocumented(page: &str) -> Vec<&'static str> {
    let is_documented = |line: &&str| {
        let words: Vec<_> = line.split([' ', ':', '(']).collect();
        let mut sections = page.split("\n### ");
        let section = sections.find(|it| it.lines().next().unwrap().contains(words[0]));
        let names = ['`', '('].map(|end| format!("`{}{end}", words[3]));
        words[2] == "extends"
            || section.is_some_and(|it| names.iter().any(|name| it.contains(name)))
    };
    LISTING.lines().filter(|it| !is_documented(it)).collect()
}

#[test]
fn the_page_explains_all_that_is_listed() {
    assert_eq!(undocumented(PAGE), [""; 0]);
    assert_eq!(undocumented(&PAGE.replace("`retire(", "`(")).len(), 1);
}

#[test]
fn the_page_quotes_the_game() {
    expect_quoted("docs/godot.md", "gdscript", "bindings/godot/game");
}
