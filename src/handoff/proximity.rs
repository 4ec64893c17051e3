//! Where the players are, so that they and what is around them can be given a node first.

use std::ops::{Shl, Shr};

use rustc_hash::FxHashSet;

use crate::model::TileKey;
use crate::world::{Slot, UnsettledTile, World};

/// Each ring reaches at least two to the power of this many tiles from a player. The first holds
/// all that an avatar can touch, and the last the widest focus around it.
const RINGS: [u32; 3] = [0, 2, 4];

/// The roots of the groups that hold the avatar of a player with a session, unless it is parked.
pub(super) fn player_roots(world: &World) -> Vec<Slot> {
    let avatars = world.players.avatars_in_session();
    let roots = avatars.map(|avatar| world.entities.attachments().root(avatar));
    let slots = roots.filter_map(|root| world.table().find(root));
    Vec::from_iter(slots.filter(|slot| !world.table().row(*slot).parked))
}

/// The unsettled tiles around these entities, the nearest ring first. An outer ring is worked out
/// only if it is reached, and repeats those inside it.
pub(super) fn tiles_around(world: &World, centres: &[Slot]) -> impl Iterator<Item = UnsettledTile> {
    RINGS.into_iter().flat_map(move |level| {
        let scaled = |key: TileKey, scale: fn(i32, u32) -> i32| TileKey {
            x: scale(key.x, level),
            y: scale(key.y, level),
            ..key
        };
        let spots = centres
            .iter()
            .filter_map(|it| world.table().row(*it).spot());
        let squares = spots.map(|spot| scaled(world.entities.tiles().key(spot), Shr::shr));
        let mut seen = FxHashSet::default();
        let squares = squares
            .flat_map(TileKey::block)
            .filter(|it| seen.insert(*it));
        let corners = Vec::from_iter(squares.map(|square| scaled(square, Shl::shl)));
        (corners.into_iter())
            .flat_map(move |corner| world.entities.unsettled_tiles_in(corner, level))
    })
}
