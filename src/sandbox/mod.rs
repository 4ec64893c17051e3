//! The sample game. It uses the public SDK alone, and is built to be audited from outside.
//!
//! Coins move only as messages, so the gold and the messages of any cut add up to 100 for each
//! entity. A wanderer or a soldier counts the ticks that it was stepped, so they equal its age.

mod game;
mod orders;
mod pattern;
mod soldier;
mod trade;

pub use game::{
    Player, RUN_SPEED, STARTING_GOLD, TOP_SPEED, Tree, WALK_SPEED, Wanderer, client_options,
    handle, node_options, play, step, step_checked_entities, step_entities,
};
pub use orders::{CROWD_SIZE, Npc, Order, TRY_LATER, input, start_data};
pub use pattern::{Mover, Pattern};
pub use soldier::Soldier;
