//! The sample game, in which the player `ada` has an avatar that counts her commands.

use quadmesh::node::{Error, Event, Step};
use quadmesh::{Position, Simulated, sandbox};

use crate::harness::{Mesh, ThreadNode};

pub const BORDER: f64 = 4096.0;

quadmesh::class! {
    struct Counter as "counter" {
        // For the audit. Nobody pays it.
        gold: i64 => Player,
        count: u32 => Player,
    }
}

/// The west one and the east one.
pub fn start_nodes(mesh: &Mesh) -> [ThreadNode; 2] {
    [("west", 0.0), ("east", BORDER)].map(|(name, from)| {
        let options = sandbox::node_options(name).class::<Counter>().area(
            Position::new(from, 0.0, 0.0),
            Position::new(from + BORDER, 8192.0, 0.0),
        );
        ThreadNode::start(mesh, options, play)
    })
}

fn play(step: &mut Step<'_>) -> Result<(), Error> {
    while let Some(event) = step.next_event() {
        match event {
            Event::Join(join) if join.player == "ada" => {
                let (gold, start) = (sandbox::STARTING_GOLD, Position::new(BORDER, 4100.0, 0.0));
                step.accept_join(join, &Counter { gold, count: 0 }, start)?;
            }
            Event::Command(command) if command.body == "count" => {
                let mut avatar = step.entity_mut(command.avatar.unwrap())?;
                let count = avatar.get(Counter::count).unwrap() + 1;
                avatar.set(Counter::count, count)?;
                step.accept_command(command, count.to_string().as_bytes())?;
            }
            other => sandbox::handle(step, other)?,
        }
    }
    sandbox::step_entities(step)
}
