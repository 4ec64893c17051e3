//! What a node has decided about who sees an entity, and about what its player sees.

use serde::{Deserialize, Serialize};

use super::{EntityId, Point, Rect};

/// The box that a client looks at, in grid steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Focus {
    /// A square that follows the avatar; this is half its side.
    Around(i32),
    Fixed(Rect),
}

impl Focus {
    pub fn area(self, avatar: Point) -> Rect {
        match self {
            Self::Around(radius) => Rect::around(avatar, radius),
            Self::Fixed(area) => area,
        }
    }
}

/// It travels and is stored with its entity. All but `hidden` matter only on an avatar.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Visibility {
    /// A bit for each field that no player but its own may see.
    pub hidden: u64,
    /// In place of the one that the client asks for.
    pub focus: Option<Focus>,
    /// In view wherever they are.
    pub relevant: Vec<EntityId>,
    /// The most frames a second that the client is sent; 0 is all of them.
    pub rate: u32,
}
