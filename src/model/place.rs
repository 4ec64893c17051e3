//! Where an entity is, as games see it.

use super::{EntityError, Grid, Position, SpaceId, Spot};

/// A position in a space, or nowhere. A bare [`Position`] is one in the world's own space.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    space: Option<SpaceId>,
    position: Position,
}

impl Place {
    /// The place of a global.
    pub const NOWHERE: Self = Self {
        space: None,
        position: Position::new(0.0, 0.0, 0.0),
    };

    /// A position in a space.
    pub const fn new(space: SpaceId, position: Position) -> Self {
        Self {
            space: Some(space),
            position,
        }
    }

    /// Its space, unless it is nowhere.
    pub fn space(self) -> Option<SpaceId> {
        self.space
    }

    /// Its position; the origin for nowhere.
    pub fn position(self) -> Position {
        self.position
    }

    /// Another position in the same space.
    #[must_use]
    pub fn at(self, position: Position) -> Self {
        Self { position, ..self }
    }
}

impl From<Position> for Place {
    fn from(position: Position) -> Self {
        Self::new(SpaceId::WORLD, position)
    }
}

impl Grid {
    /// The nearest spot, or `None` for nowhere.
    pub fn spot(&self, place: Place) -> Result<Option<Spot>, EntityError> {
        let point = self.point(place.position).ok_or(EntityError::NotFinite)?;
        let space = place.space.map(|space| space.min(SpaceId::LAST));
        Ok(space.map(|space| Spot { space, point }))
    }

    /// Whether [`Self::spot`] could have given it.
    pub fn holds(&self, spot: Spot) -> bool {
        spot.space <= SpaceId::LAST && self.bounds.clamp(spot.point) == spot.point
    }

    pub fn place(&self, spot: Option<Spot>) -> Place {
        spot.map_or(Place::NOWHERE, |spot| {
            Place::new(spot.space, self.position(spot.point))
        })
    }
}
