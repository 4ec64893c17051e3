//! What takes too long for `scripts/test`. `scripts/test-web` runs it.

mod figures;
mod rust_game;
