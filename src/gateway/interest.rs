//! All that decides what one client is shown, but for the entities themselves.
//!
//! The daemon works it out for each frame, and a gateway hears of it when it changes. An extra
//! gateway has no sessions, so the encoder may know of one only what is here.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Settings;
use crate::model::{EntityId, Focus, Point, Rect, SpaceId};
use crate::replication::Viewer;
use crate::wire::snapshot::Inputs;
use crate::world::{Entities, Session, Slot, World};

/// What a client has asked to see.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct InterestRequest {
    pub focus: Option<Focus>,
    /// The most frames a second; 0 is all of them.
    pub rate: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InterestSpec {
    /// [`EntityId::NONE`] for a spectator.
    pub avatar: EntityId,
    vehicle: Option<EntityId>,
    groups: Vec<Arc<str>>,
    focus: Option<Focus>,
    /// Whether the focus is a node's choice, and so may lie anywhere.
    is_directed: bool,
    relevant: Vec<EntityId>,
    /// Ticks from one of its frames to the next.
    pub interval: u32,
    /// Whether sleepers in its focus are still being read. It gets no frame that would lack them.
    pub is_loading: bool,
}

impl InterestSpec {
    /// `None` while there is nothing to show: for an admin, or until the game has made an avatar.
    pub fn of(world: &World, session: &Session, wishes: InterestRequest) -> Option<Self> {
        session.player.as_ref()?;
        let Some(id) = session.avatar else {
            let interval = 1;
            return Some(Self {
                interval,
                ..Self::default()
            });
        };
        let entities = &world.entities;
        let avatar = entities.table().find(id)?;
        let decided = entities.table().record(avatar).visibility.as_deref();
        let directed = decided.and_then(|decided| decided.focus);
        let tick_hz = entities.rules().tick_hz;
        let rates = [wishes.rate, decided.map_or(0, |decided| decided.rate)];
        let rate = rates.into_iter().filter(|rate| *rate > 0);
        Some(Self {
            avatar: id,
            vehicle: entities.vehicle(avatar),
            groups: world.players.groups_of(session).to_vec(),
            focus: directed.or(wishes.focus),
            is_directed: directed.is_some(),
            relevant: decided.map_or(Vec::new(), |decided| decided.relevant.clone()),
            interval: tick_hz.div_ceil(rate.fold(tick_hz, u32::min)),
            is_loading: false,
        })
    }

    /// The entities that it is shown wherever they are.
    pub fn named(&self) -> impl Iterator<Item = EntityId> {
        [self.avatar]
            .into_iter()
            .chain(self.vehicle)
            .chain(self.relevant.iter().copied())
    }

    /// Where it looks.
    pub fn area(&self, entities: &Entities, settings: &Settings) -> Option<(SpaceId, Rect)> {
        let avatar = entities.table().find(self.avatar)?;
        let space = entities.table().row(avatar).spot()?.space;
        Some((space, self.bounded_focus(entities, avatar, settings)?))
    }

    /// A node may point a player's focus anywhere, but no wider than a client's own.
    fn bounded_focus(
        &self,
        entities: &Entities,
        avatar: Slot,
        settings: &Settings,
    ) -> Option<Rect> {
        let eye = entities.table().row(avatar).point;
        let area = self.focus?.area(eye);
        let [x, y] = [0, 1].map(|axis| area.min[axis].midpoint(area.max[axis]));
        let centre = match self.is_directed {
            true => Point::new(x, y, 0),
            false => eye,
        };
        Some(area.intersection(Rect::around(centre, settings.max_view_radius)))
    }

    /// `rate` is its budget, in bytes a second.
    pub fn viewer(
        &self,
        entities: &Entities,
        (settings, rate): (&Settings, u32),
        inputs: Inputs,
        can_stream: bool,
    ) -> Option<Viewer<'_>> {
        let avatar = match self.avatar {
            _ if self.is_loading => return None,
            EntityId::NONE => None,
            avatar => Some(entities.table().find(avatar)?),
        };
        let per_tick = rate / entities.rules().tick_hz;
        // An extra gateway has it from the wire, and it is a divisor.
        let interval = self.interval.max(1);
        Some(Viewer {
            avatar,
            vehicle: self.vehicle.and_then(|id| entities.table().find(id)),
            groups: &self.groups,
            focus: avatar.and_then(|avatar| self.bounded_focus(entities, avatar, settings)),
            relevant: &self.relevant,
            inputs,
            budget: per_tick.saturating_mul(interval) as usize,
            interval,
            can_stream,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_budget_of_the_longest_interval_does_not_overflow() {
        let entities = World::for_tests().entities;
        let settings = Settings::default();
        let interest = InterestSpec {
            interval: u32::MAX,
            ..InterestSpec::default()
        };
        let viewer = interest.viewer(&entities, (&settings, 1000), Inputs::default(), true);
        assert_eq!(viewer.unwrap().budget, u32::MAX as usize);
    }

    #[test]
    fn an_interval_of_zero_counts_as_one_tick() {
        let entities = World::for_tests().entities;
        let (settings, interest) = (Settings::default(), InterestSpec::default());
        assert_eq!(interest.interval, 0);
        let viewer = interest.viewer(&entities, (&settings, 1000), Inputs::default(), true);
        assert_eq!(viewer.map(|it| (it.interval, it.budget)), Some((1, 50)));
    }
}
