//! The GDScript in docs/godot.md is the sample game's.

use std::fs;

use super::project::source;

fn is_in_the_game(excerpt: &str) -> bool {
    let scripts = ["wisp", "ember", "server", "client"];
    let read =
        |name| fs::read_to_string(source(&format!("bindings/godot/game/{name}.gd"))).unwrap();
    scripts
        .map(read)
        .iter()
        .any(|script| script.contains(excerpt))
}

#[test]
fn the_page_quotes_the_game() {
    let page = fs::read_to_string(source("docs/godot.md")).unwrap();
    let blocks = page.split("```gdscript\n").skip(1);
    let excerpts: Vec<_> = blocks
        .map(|block| block.split("```").next().unwrap())
        .collect();
    assert!(!excerpts.is_empty());
    for excerpt in excerpts {
        assert!(is_in_the_game(excerpt), "{excerpt}");
        assert!(!is_in_the_game(&excerpt.replacen('(', "_stale(", 1)));
    }
}
