//! What nodes and clients share: the classes, and the step that applies an input.

use quadmesh::{EntityError, EntityId, Position, Simulated, Trail, Vector};

/// Half the side of what a player sees, and so how far a shot must reach.
pub const VIEW_RADIUS: f64 = 145.0;
/// In units for each input.
pub const STRIDE: f64 = 1.0;
pub const CART_STRIDE: f64 = 3.0;

quadmesh::record! {
    #[derive(Clone, Debug, PartialEq)]
    pub struct Offer {
        pub to: EntityId,
        pub give: String,
        pub want: String,
        pub until: u64,
    }
}

quadmesh::class! {
    /// Its ghost radius reaches the corners of its view.
    #[derive(Clone, Debug, Default)]
    pub struct Settler as "settler", ghost_radius = 210.0 {
        pub bag: Vec<String> => Player,
        pub gifts: Vec<String> => Player,
        pub offer: Option<Offer> => Nodes,
        /// Whether it came with items and wood of its own.
        pub is_founder: bool => Owner,
        /// Whether its player has left it to spectate.
        pub is_empty: bool => Owner,
        pub wood: u32 => Player,
        /// Wood that is paid for a camp, until it is known whether the camp is this one's.
        pub pledged: u32 => Owner,
        pub camps: u32 => Player,
        pub guild: String => Player,
        pub friend: String => Player,
        pub friend_is_online: bool => Player,
    }
}

quadmesh::class! {
    #[derive(Clone, Debug, Default)]
    pub struct Deer as "deer" {
        pub wounds: u32 => Everyone,
        /// Northward, in units a tick.
        pub pace: f64 => Owner,
        pub last_arrows: Vec<EntityId> => Owner,
        pub trail: Trail => Nodes,
    }
}

quadmesh::class! {
    pub struct Arrow as "arrow", transient = true {
        /// In units a tick.
        pub flight: Vector => Everyone,
        pub ticks_left: u32 => Owner,
    }
}

quadmesh::class! { pub struct Cart as "cart" { pub mileage: u32 => Player } }
quadmesh::class! { pub struct Camp as "camp" { pub builder: String => Everyone } }
quadmesh::class! { pub struct Well as "well" {} }
quadmesh::class! { pub struct Chest as "chest" { pub loot: Vec<String> => Group } }
quadmesh::class! { pub struct Banner as "banner" { pub motto: String => Everyone } }
quadmesh::class! { pub struct Warden as "warden" { pub foe: String => Everyone } }
quadmesh::class! { pub struct Calendar as "calendar" { pub day: u64 => Everyone } }

/// A heading, each part from -1 to 1, and perhaps a place to shoot at.
pub fn input([east, north]: [f64; 2], aim: Option<Position>) -> Vec<u8> {
    let mut input = [east, north]
        .map(|part| (part * 100.0) as i8 as u8)
        .to_vec();
    let aim = aim.into_iter().flat_map(|aim| [aim.x, aim.y]);
    input.extend(aim.flat_map(|part| (part as f32).to_le_bytes()));
    input
}

pub fn aim_of(input: &[u8]) -> Option<Position> {
    let ([x, y], []) = input.get(2..)?.as_chunks() else {
        return None;
    };
    let [x, y] = [x, y].map(|bytes| f32::from_le_bytes(*bytes).into());
    Some(Position::new(x, y, 0.0))
}

/// Moves a settler, or the cart that it drives.
pub fn advance(driven: &mut impl Simulated, input: &[u8]) -> Result<(), EntityError> {
    let &[east, north, ..] = input else {
        return Ok(());
    };
    let mut stride = STRIDE;
    if let Some(mileage) = driven.get(Cart::mileage) {
        driven.set(Cart::mileage, mileage.wrapping_add(1))?;
        stride = CART_STRIDE;
    }
    let [east, north] = [east, north].map(|part| f64::from((part as i8).clamp(-100, 100)) / 100.0);
    let at = driven.position();
    driven.set_position(Position::new(
        at.x + stride * east,
        at.y + stride * north,
        at.z,
    ))
}
