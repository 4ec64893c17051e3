//! The spaces, and which node each cell of their quadtrees belongs to.
//!
//! A commit cannot know that another has just destroyed a space, so none is refused for that.
//! Whatever is in a space that is not open is evicted instead: it is released like any entity, and
//! then destroyed, or moved to the fallback if it is an avatar.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Entities, Slot};
use crate::model::limits::MAX_SPACES;
use crate::model::{EntityId, Point, Rect, SpaceId, Spot, Tick};
use crate::quadtree::Quadtree;

/// How long a destroyed space's fallback is kept, for commits that were on their way.
const LINGER_SECONDS: u64 = 60;

/// Checkpoints hold it as it is.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Space {
    label: Arc<str>,
    /// In the world's own space.
    fallback: Point,
    destroyed: Option<Tick>,
    /// While it is open. Its cells are not saved.
    #[serde(skip)]
    tree: Option<Quadtree>,
    /// The avatars that are parked in it.
    #[serde(skip)]
    parked: BTreeSet<EntityId>,
}

/// The spaces that the game has made.
pub(super) type Spaces = BTreeMap<SpaceId, Space>;

#[derive(Debug)]
pub struct Regions {
    /// Of every space.
    bounds: Rect,
    /// That of the world's own space.
    tree: Quadtree,
    spaces: Spaces,
    /// Whether the journal lacks a change to the spaces.
    has_changed: bool,
}

impl Regions {
    pub(super) fn new(bounds: Rect) -> Self {
        Self::restore(bounds, Quadtree::new(bounds), Spaces::new())
    }

    pub(super) fn restore(bounds: Rect, tree: Quadtree, mut spaces: Spaces) -> Self {
        for space in spaces.values_mut() {
            space.fallback = bounds.clamp(space.fallback);
            space.tree = space.destroyed.is_none().then(|| Quadtree::new(bounds));
        }
        Self {
            bounds,
            tree,
            spaces,
            has_changed: false,
        }
    }

    /// Whether a space was made, destroyed or forgotten since the last call.
    pub(super) fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    /// What [`Self::restore`] needs.
    pub(super) fn stored(&self) -> (&Quadtree, &Spaces) {
        (&self.tree, &self.spaces)
    }

    /// `None` unless the space is open.
    pub fn tree(&self, space: SpaceId) -> Option<&Quadtree> {
        match space {
            SpaceId::WORLD => Some(&self.tree),
            _ => self.spaces.get(&space)?.tree.as_ref(),
        }
    }

    /// Each open space with its tree, the world's own first.
    pub fn trees(&self) -> impl Iterator<Item = (SpaceId, &Quadtree)> {
        let others = self.spaces.iter();
        let others = others.filter_map(|(id, space)| Some((*id, space.tree.as_ref()?)));
        [(SpaceId::WORLD, &self.tree)].into_iter().chain(others)
    }

    /// The destroyed spaces that are not yet forgotten.
    pub(super) fn closed(&self) -> impl Iterator<Item = SpaceId> {
        let closed = self.spaces.iter().filter(|it| it.1.tree.is_none());
        closed.map(|it| *it.0)
    }

    /// Lets `change` split, merge and reassign the cells of an open space. It returns the bounds of
    /// those that have another node, whose tiles then get new homes and watchers.
    pub fn assign(
        &mut self,
        entities: &mut Entities,
        space: SpaceId,
        change: impl FnOnce(&mut Quadtree) -> Vec<Rect>,
    ) {
        let tree = match space {
            SpaceId::WORLD => Some(&mut self.tree),
            _ => self.spaces.get_mut(&space).and_then(|it| it.tree.as_mut()),
        };
        for bounds in tree.map(change).unwrap_or_default() {
            entities.region_changed(space, bounds);
        }
    }

    /// Empty for the world's own space.
    pub fn label(&self, space: SpaceId) -> Arc<str> {
        let space = self.spaces.get(&space);
        space.map(|space| space.label.clone()).unwrap_or_default()
    }

    pub(super) fn has_room(&self) -> bool {
        self.spaces.len() < MAX_SPACES
    }

    pub(super) fn create(&mut self, id: SpaceId, label: Arc<str>, fallback: Point) {
        let space = Space {
            label,
            fallback,
            destroyed: None,
            tree: Some(Quadtree::new(self.bounds)),
            parked: BTreeSet::new(),
        };
        self.spaces.insert(id, space);
        self.has_changed = true;
    }

    pub(super) fn destroy(&mut self, entities: &mut Entities, id: SpaceId) {
        let Some(space) = self.spaces.get_mut(&id).filter(|it| it.tree.is_some()) else {
            return;
        };
        (space.tree, space.destroyed) = (None, Some(entities.tick()));
        for avatar in std::mem::take(&mut space.parked) {
            self.note_parked(entities, avatar);
        }
        entities.region_changed(id, self.bounds);
        self.has_changed = true;
    }

    /// Forgets the spaces that were destroyed long ago and are empty.
    pub(super) fn expire(
        &mut self,
        entities: &Entities,
        before: Tick,
        has_no_sleepers: impl Fn(SpaceId) -> bool,
    ) {
        let linger = LINGER_SECONDS * u64::from(entities.rules().tick_hz);
        if entities.is_due(LINGER_SECONDS, before) && !self.spaces.is_empty() {
            let tiles = entities.tiles().all().iter();
            let inhabited: BTreeSet<_> = tiles.map(|tile| tile.key.space).collect();
            self.spaces.retain(|id, space| {
                let is_old = |destroyed| entities.tick().since(destroyed) > linger;
                !space.destroyed.is_some_and(is_old)
                    || inhabited.contains(id)
                    || !has_no_sleepers(*id)
            });
            self.has_changed = true;
        }
    }

    /// An avatar has been parked. It must not be left in a space that is gone.
    pub(super) fn note_parked(&mut self, entities: &mut Entities, avatar: EntityId) {
        let Some(id) = entities.space_of(avatar).filter(|id| *id != SpaceId::WORLD) else {
            return;
        };
        match self.spaces.get_mut(&id) {
            Some(space) if space.tree.is_some() => drop(space.parked.insert(avatar)),
            _ => self.fall_back(entities, avatar),
        }
    }

    pub(super) fn note_unparked(&mut self, entities: &Entities, avatar: EntityId) {
        let id = entities.space_of(avatar);
        if let Some(space) = id.and_then(|id| self.spaces.get_mut(&id)) {
            space.parked.remove(&avatar);
        }
    }

    /// Where avatars go when a space closes. For one that is forgotten, the middle of the world.
    fn fallback(&self, space: SpaceId) -> Point {
        let [x, y] = [0, 1].map(|axis| self.bounds.min[axis].midpoint(self.bounds.max[axis]));
        let space = self.spaces.get(&space);
        space.map_or(Point::new(x, y, 0), |space| space.fallback)
    }

    /// Moves an avatar that has no owner out of its space, with what it carries.
    pub(super) fn fall_back(&self, entities: &mut Entities, avatar: EntityId) {
        if let Some(from) = entities.space_of(avatar) {
            let (space, point) = (SpaceId::WORLD, self.fallback(from));
            entities.teleport_group(avatar, Spot { space, point });
        }
    }

    /// If the space at `to` is long gone, it is made again as a closed one, from which an avatar
    /// falls back to where it was.
    pub(super) fn teleport(&mut self, entities: &mut Entities, slot: Slot, to: Spot) {
        let Some(from) = entities.table().row(slot).spot() else {
            return;
        };
        if to.space != SpaceId::WORLD && !self.spaces.contains_key(&to.space) {
            let back = match from.space {
                SpaceId::WORLD => from.point,
                space => self.fallback(space),
            };
            self.create(to.space, Arc::default(), back);
            self.destroy(entities, to.space);
        }
        entities.teleport(slot, to);
    }

    /// The entities in closed spaces that have no parent there, as of the tiles' last refresh.
    pub(super) fn stranded_roots(&self, entities: &Entities) -> impl Iterator<Item = Slot> {
        // No region holds their tiles, so they are all unsettled. The world's own space is never
        // closed, and its tiles come first.
        let keys = entities.unsettled_tiles().rev().map(|tile| tile.key);
        let keys = keys.take_while(|key| key.space != SpaceId::WORLD);
        let closed = keys.filter(|key| self.tree(key.space).is_none());
        let closed = closed.filter_map(|key| entities.tiles().get(key));
        closed.flat_map(move |tile| {
            tile.rows.iter().copied().filter(move |slot| {
                let parent = entities.attachments().parent(entities.id(*slot));
                parent.and_then(|parent| entities.space_of(parent)) != Some(tile.key.space)
            })
        })
    }
}
