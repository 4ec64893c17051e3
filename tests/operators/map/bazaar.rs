//! A game with the bugs that an operator hunts. A letter puts its text in a chest as an item,
//! whether or not another chest has that item, and the game fails on a chest that holds `BOMB`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use quadmesh::node::{Event, Options, Step};
use quadmesh::{Position, Tick};
use serde_json::Value;

use crate::harness::{Mesh, PATIENT, Process, ThreadNode, wait_for};

pub const BOMB: &str = "bomb";
/// A JavaScript number would round it.
pub const SERIAL: u64 = u64::MAX - 2;
const CHESTS: [(&str, f64); 2] = [("north", 3000.0), ("south", 1000.0)];

quadmesh::class! {
    #[derive(Default)]
    struct Chest as "chest" { items: Vec<String> => Everyone, serial: u64 => Everyone }
}

pub struct Bazaar {
    is_fixed: Arc<AtomicBool>,
    _node: ThreadNode,
    _daemon: Process,
    pub mesh: Mesh,
}

impl Bazaar {
    pub fn open() -> Self {
        let mesh = Mesh::new(PATIENT);
        let _daemon = mesh.start_daemon();
        let is_fixed = Arc::<AtomicBool>::default();
        let fixed = is_fixed.clone();
        let options = Options::new("bazaar").class::<Chest>();
        let _node = ThreadNode::start_failing(&mesh, options, move |step| {
            play(step, fixed.load(Ordering::Relaxed))
        });
        wait_for("the chests", || mesh.status()["entities"] == CHESTS.len());
        Self {
            is_fixed,
            _node,
            _daemon,
            mesh,
        }
    }

    pub fn fix(&self) {
        self.is_fixed.store(true, Ordering::Relaxed);
    }

    pub fn send(&self, key: &str, item: &str) {
        let sent = self.mesh.run(&["send", "--key", key, item]);
        sent.expect_success();
    }

    /// Returns once the chest has the item.
    pub fn give(&self, key: &str, item: &str) {
        self.send(key, item);
        wait_for("the item", || {
            let items = self.chest(key)["fields"]["items"].take();
            items.as_array().unwrap().contains(&item.into())
        });
    }

    /// Null if there is none.
    pub fn chest(&self, key: &str) -> Value {
        let mut lines = self.mesh.world_lines().into_iter();
        lines.find(|line| line["key"] == key).unwrap_or_default()
    }

    pub fn id(&self, key: &str) -> String {
        self.chest(key)["id"].as_str().unwrap().to_owned()
    }
}

fn play(step: &mut Step<'_>, is_fixed: bool) -> bool {
    // Chests come before mail: a failure in the step that adds a bomb would be blamed on the letter.
    while let Some(chest) = step.next_due() {
        let state: Chest = chest.as_entity().read().unwrap();
        if state.items.iter().any(|item| item == BOMB) && !is_fixed {
            return false;
        }
    }
    let empty = Chest {
        items: Vec::new(),
        serial: SERIAL,
    };
    while let Some(event) = step.next_event() {
        match event {
            Event::WorldCreated => {
                for (key, y) in CHESTS {
                    let place = Position::new(2000.0, y, 0.0);
                    step.spawn_keyed(key, &empty, place, None).unwrap();
                }
            }
            Event::Join(join) => {
                let place = Position::new(500.0, 500.0, 0.0);
                step.accept_join(join, &empty, place).unwrap();
            }
            Event::Letter { entity, body, .. } => {
                let mut chest = step.entity_mut(entity).unwrap();
                let mut state: Chest = chest.as_entity().read().unwrap();
                state.items.push(String::from_utf8_lossy(&body).into());
                chest.write(&state).unwrap();
                step.set_timer(entity, "rust", Tick(1_000_000), b"")
                    .unwrap();
            }
            _ => {}
        }
    }
    true
}
