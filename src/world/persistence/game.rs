//! Which game a world is of.
//!
//! Another game's node would take the world's mailbox, and consume its joins and letters without
//! acting on them. Games that have names are told apart by those, and others by their classes.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::SAMPLE_GAME;
use crate::wire::mesh::Registration;

/// The sample game's classes that its nodes in other languages do without.
const SAMPLE_EXTRAS: [&str; 2] = ["soldier", "tree"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Game {
    /// Empty if it has none.
    pub(super) name: String,
    /// The names of its nodes' classes. A service's do not count, as it never reads joins.
    pub(super) classes: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error(
    "this world belongs to {world}, but the node runs {node}; give this game a daemon and a \
     store of its own, or, if the two are one game, give all of its nodes the same game name"
)]
pub struct OtherGame {
    world: String,
    node: String,
}

impl Game {
    pub fn of(node: &Registration) -> Self {
        let classes = node.classes.iter().filter(|_| node.capacity > 0.0);
        let names = classes.map(|class| class.name.clone());
        let counts = |name: &String| node.game != SAMPLE_GAME || !SAMPLE_EXTRAS.contains(&&**name);
        Self {
            name: node.game.clone(),
            classes: names.filter(counts).collect(),
        }
    }

    /// This game, as it is known once `node` has attached.
    pub fn with(&self, node: &Self) -> Result<Self, OtherGame> {
        if !self.admits(node) {
            let (world, node) = (self.describe(), node.describe());
            return Err(OtherGame { world, node });
        }
        let has_outgrown = self.name == SAMPLE_GAME && !node.classes.is_subset(&self.classes);
        // A service has no class by which to tell that it is of this game, so it names none.
        let takes_name = (self.name.is_empty() && !node.classes.is_empty()) || has_outgrown;
        Ok(Self {
            name: if takes_name { node } else { self }.name.clone(),
            classes: self.classes.union(&node.classes).cloned().collect(),
        })
    }

    /// The sample game has a class named `player`, as many games do, so one class in common with
    /// it proves nothing.
    fn admits(&self, node: &Self) -> bool {
        match (self.name.as_str(), node.name.as_str()) {
            ("", _) if self.classes.is_empty() => true,
            ("", SAMPLE_GAME) => self.classes == node.classes,
            ("", _) | (_, "") if node.classes.is_empty() => true,
            (SAMPLE_GAME, "") => self.classes.is_subset(&node.classes),
            ("", _) | (_, "") => {
                self.classes.is_empty() || !self.classes.is_disjoint(&node.classes)
            }
            (ours, theirs) => ours == theirs,
        }
    }

    fn describe(&self) -> String {
        const SHOWN: usize = 3;
        let shown: Vec<_> = self.classes.iter().take(SHOWN).collect();
        match self.name.as_str() {
            SAMPLE_GAME => "the sample game".into(),
            "" => format!("a game whose classes include {shown:?}"),
            name => format!("the game {name:?}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn game(name: &str, classes: &str) -> Game {
        let classes = classes.split_whitespace().map(String::from).collect();
        let name = name.into();
        Game { name, classes }
    }

    #[test]
    fn a_world_takes_its_own_games_nodes_and_no_others() {
        let sample = (SAMPLE_GAME, "player wanderer");
        let cases = [
            (("", ""), sample, true),
            (sample, sample, true),
            (("", "player ship"), sample, false),
            (("", "player"), sample, false),
            (("", "player wanderer ship"), sample, false),
            (("", "player"), (SAMPLE_GAME, ""), false),
            (sample, ("", "player"), false),
            (sample, ("", "player ship"), false),
            (sample, ("", "player wanderer"), true),
            (sample, ("boats", "player wanderer"), false),
            (("", "ship"), ("", "tank"), false),
            (("", "ship"), ("", "ship raft"), true),
            (("", "ship"), ("", ""), true),
            (("", "ship"), ("boats", "ship"), true),
            (("", "ship"), ("tanks", "tank"), false),
            (("boats", "ship"), ("", "ship"), true),
            (("boats", "ship"), ("boats", "raft"), true),
            (("boats", "player"), ("tanks", "player"), false),
        ];
        for ((ours, known), (theirs, declared), is_taken) in cases {
            let (world, node) = (game(ours, known), game(theirs, declared));
            assert_eq!(world.with(&node).is_ok(), is_taken, "{world:?}, {node:?}");
        }
    }

    #[test]
    fn a_service_does_not_name_the_game() {
        let world = game("", "ship").with(&game("tanks", "")).unwrap();
        assert!(world.with(&game("boats", "ship")).is_ok());
    }

    #[test]
    fn a_game_that_has_grown_out_of_the_sample_takes_the_sample_no_more() {
        let sample = game(SAMPLE_GAME, "player wanderer");
        let grown = sample.with(&game("", "player wanderer ship")).unwrap();
        assert!(grown.with(&sample).is_err());
    }
}
