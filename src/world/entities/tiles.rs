//! Who owns what in each tile, and which nodes must see it.
//!
//! A tile is at least as wide as the ghost radius. A node watches the tiles that touch a tile where
//! it owns anything, so it has every ghost that it is promised, and those along its region's border.
//! It does not watch the rest of its region. After a restart or a large spawn that is full of
//! entities which it has yet to be given, and their ghosts would hold up the offers for them.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::{Entities, Slot};
use crate::model::{NodeId, Point, Rect, SpaceId, Spot, Tick, Tile, TileKey, prefetch};
use crate::quadtree::{Cell, Quadtree};

/// Frames between two prunings of the lists of tiles.
const PRUNING_FRAMES: u64 = 16;

type Nodes = SmallVec<[NodeId; 4]>;

#[derive(Clone, Debug, Default)]
pub struct TileOwners {
    /// How many of its entities each node owns; `None` counts those without an owner.
    owners: SmallVec<[(Option<NodeId>, u32); 2]>,
    /// The node whose region holds all of the tile.
    home: Option<NodeId>,
    /// The nodes whose regions touch the tile or the eight around it, if there are several.
    neighbours: Nodes,
    /// The nodes that own anything in those nine tiles. One that has left them within its own region
    /// may stay listed: in a sparse world nearly every crossing empties a tile.
    occupants: Nodes,
    /// Whether it is in the list of unsettled tiles with its present home, and in that of ghosted ones.
    is_in_unsettled: bool,
    is_in_ghosted: bool,
}

impl TileOwners {
    /// Whether all of its entities are inside their owner's region.
    pub fn is_settled(&self) -> bool {
        matches!(self.owners[..], [(owner @ Some(_), _)] if owner == self.home)
    }

    #[inline]
    pub fn is_watched_by(&self, node: NodeId) -> bool {
        self.occupants.contains(&node) || self.neighbours.contains(&node)
    }

    pub fn has_others_than(&self, node: NodeId) -> bool {
        self.owners.iter().any(|own| own.0 != Some(node))
    }

    /// The watchers for which it holds ghosts.
    pub fn ghost_receivers(&self) -> impl Iterator<Item = NodeId> {
        let foreign = |node: &NodeId| self.has_others_than(*node);
        let others = (self.neighbours.iter()).filter(|node| !self.occupants.contains(node));
        self.occupants.iter().chain(others).copied().filter(foreign)
    }

    fn has_ghosts(&self) -> bool {
        self.ghost_receivers().next().is_some()
    }

    /// Returns whether that was the first or the last of `owner`'s entities here.
    fn count(&mut self, owner: Option<NodeId>, came: bool) -> bool {
        let found = self.owners.iter().position(|own| own.0 == owner);
        match (found, came) {
            (None, _) => self.owners.push((owner, 1)),
            (Some(at), false) if self.owners[at].1 == 1 => drop(self.owners.remove(at)),
            (Some(at), _) => {
                self.owners[at].1 = self.owners[at]
                    .1
                    .strict_add_signed(if came { 1 } else { -1 });
                return false;
            }
        }
        true
    }
}

/// A tile that may hold entities which are not with the node of their cell.
#[derive(Clone, Copy, Debug)]
pub struct UnsettledTile {
    pub key: TileKey,
    /// The node whose region holds all of it, as of the tiles' last refresh.
    pub home: Option<NodeId>,
}

/// In spatial order.
type TileList<T> = BTreeMap<(SpaceId, u64), T>;

/// What must be worked out again before the next frame.
#[derive(Debug, Default)]
pub struct Stale {
    new: Vec<TileKey>,
    /// Tiles in or beside a cell that has another node.
    regions: Vec<TileKey>,
    /// Tiles that a node has come to, and those that one has left outside its region.
    arrivals: Vec<(TileKey, NodeId)>,
    departures: Vec<TileKey>,
    /// Every tile that is unsettled, and every one that has ghosts. Both lists keep a tile that
    /// no longer belongs there until they are pruned.
    unsettled: TileList<UnsettledTile>,
    ghosted: TileList<TileKey>,
    pruned: Tick,
}

impl Stale {
    fn count(&mut self, tile: &mut Tile<TileOwners>, owner: Option<NodeId>, came: bool) {
        match (tile.data.count(owner, came), owner) {
            (true, Some(node)) if came => self.arrivals.push((tile.key, node)),
            (true, Some(_)) if owner != tile.data.home => self.departures.push(tile.key),
            _ => {}
        }
        self.note(tile);
    }

    /// Enters a tile in the lists that it belongs in.
    fn note(&mut self, Tile { key, data, .. }: &mut Tile<TileOwners>) {
        let (key, home) = (*key, data.home);
        if !data.is_in_unsettled && !data.is_settled() {
            (self.unsettled).insert((key.space, key.z_order()), UnsettledTile { key, home });
            data.is_in_unsettled = true;
        }
        if !data.is_in_ghosted && data.has_ghosts() {
            self.ghosted.insert((key.space, key.z_order()), key);
            data.is_in_ghosted = true;
        }
    }
}

impl Entities {
    /// Enters an entity in its tile, or among the globals.
    pub(super) fn list(&mut self, slot: Slot) {
        if let Some(spot) = self.table.row(slot).spot() {
            self.motion.mark_discontinuity(spot, self.stamp());
        }
        self.enter_tile(slot);
    }

    fn enter_tile(&mut self, slot: Slot) {
        let row = self.table.row(slot);
        let Some(spot) = row.spot() else {
            self.globals.insert(slot);
            return;
        };
        self.occupancy.count(row.class, spot, true);
        let tile = self.tiles.insert(slot, spot);
        if tile.rows.len() == 1 {
            self.stale_tiles.new.push(tile.key);
        }
        self.stale_tiles.count(tile, row.owner(), true);
    }

    pub(super) fn unlist(&mut self, slot: Slot) {
        let row = self.table.row(slot);
        match row.spot() {
            Some(spot) => {
                self.occupancy.count(row.class, spot, false);
                self.count_owner(spot, row.owner(), false);
                self.tiles.remove(slot, spot);
            }
            None => drop(self.globals.remove(&slot)),
        }
    }

    fn count_owner(&mut self, spot: Spot, owner: Option<NodeId>, came: bool) {
        let key = self.tiles.key(spot);
        let tile = self.tiles.get_mut(key).expect("the entity is listed");
        self.stale_tiles.count(tile, owner, came);
    }

    pub(super) fn set_owner(&mut self, slot: Slot, owner: Option<NodeId>) {
        let row = self.table.row_mut(slot);
        let (before, spot) = (row.owner(), row.spot());
        let counted = usize::from(row.class != crate::model::ClassId::WORLD);
        row.set_owner(owner);
        if let Some(spot) = spot {
            self.count_owner(spot, owner, true);
            self.count_owner(spot, before, false);
        }
        if let Some(node) = before {
            self.nodes[usize::from(node.0)].entities -= counted;
        }
        if let Some(node) = owner {
            self.nodes[usize::from(node.0)].entities += counted;
        }
    }

    /// Returns the step's length, or 0 if it is marked as a discontinuity.
    #[inline(always)]
    #[must_use]
    pub(super) fn step(&mut self, slot: Slot, step: Point) -> u32 {
        let (stamp, length) = (self.stamp(), step.longest());
        let row = self.table.row_at_mut(self.table.row_index(slot));
        let from = row.point;
        row.move_to(from.wrapping_add(step), stamp);
        if !self.tiles.same_tile(from, row.point) {
            self.cross(slot, from);
        }
        if length <= self.motion.longest_step() {
            return length;
        } else if let Some(spot) = self.table.row(slot).spot() {
            self.motion.mark_discontinuity(spot, stamp);
        }
        0
    }

    /// Takes an entity that has moved out of the tile of `from`, and enters it in its new one.
    #[inline(never)]
    pub(super) fn cross(&mut self, slot: Slot, from: Point) {
        let row = self.table.row(slot);
        let before = row.spot().map(|spot| Spot {
            point: from,
            ..spot
        });
        let before = before.expect("a global does not move");
        self.occupancy.count(row.class, before, false);
        self.count_owner(before, row.owner(), false);
        self.tiles.remove(slot, before);
        self.enter_tile(slot);
        self.table.sweep.note_crossing();
    }

    /// Asks for the rows and the tiles that [`Self::cross`] will read.
    pub(super) fn prefetch_crossings(&self, crossings: &[(Slot, Point)]) {
        self.table.prefetch_rows(crossings.iter().map(|it| it.0));
        for &(slot, point) in crossings {
            let ends = self.table.row(slot).spot().into_iter();
            let ends = ends.flat_map(|spot| [spot, Spot { point, ..spot }]);
            let tiles = ends.filter_map(|spot| self.tiles.get(self.tiles.key(spot)));
            tiles.for_each(prefetch);
        }
    }

    /// The cell with these bounds has another node.
    pub(in crate::world) fn region_changed(&mut self, space: SpaceId, bounds: Rect) {
        let around = bounds.grown(self.tiles.side());
        let tiles = self.tiles.overlapping(space, around);
        self.stale_tiles.regions.extend(tiles.map(|tile| tile.key));
    }

    /// Brings the tiles' homes and watchers up to date, and once a frame their order.
    pub(in crate::world) fn refresh_tiles<'a>(
        &mut self,
        tree_of: impl Fn(SpaceId) -> Option<&'a Quadtree>,
    ) {
        self.table.follow(&mut self.tiles, self.published);
        let mut recount = std::mem::take(&mut self.stale_tiles.new);
        for key in &recount {
            self.locate_tile(*key, tree_of(key.space));
        }
        // After a restart all tiles are new, and players wait for this.
        if self.owned() == 0 {
            recount.clear();
        }
        for key in std::mem::take(&mut self.stale_tiles.regions) {
            // Its old node may have left it while it was still at home there.
            let tile = self.locate_tile(key, tree_of(key.space));
            recount.extend(tile.filter(|it| !it.occupants.is_empty()).map(|_| key));
        }
        for (key, node) in std::mem::take(&mut self.stale_tiles.arrivals) {
            let lacking = self
                .block(key)
                .filter(|it| !it.data.occupants.contains(&node));
            for key in lacking.map(|tile| tile.key).collect::<SmallVec<[_; 9]>>() {
                self.change_tile(key, |tile| tile.occupants.push(node));
            }
        }
        for key in std::mem::take(&mut self.stale_tiles.departures) {
            recount.extend(self.block(key).map(|tile| tile.key));
        }
        for key in distinct(recount) {
            let mut occupants = Nodes::new();
            for around in self.block(key) {
                for node in around.data.owners.iter().filter_map(|own| own.0) {
                    add(&mut occupants, node);
                }
            }
            self.change_tile(key, |tile| tile.occupants = occupants);
        }
        if self.published.since(self.stale_tiles.pruned) >= PRUNING_FRAMES {
            self.prune_tile_lists();
        }
    }

    /// Those that exist of a tile and the eight around it.
    fn block(&self, key: TileKey) -> impl Iterator<Item = &Tile<TileOwners>> {
        (self.tiles).overlapping(key.space, self.tiles.bounds(key).grown(1))
    }

    /// Does nothing to a tile that is gone.
    fn change_tile(
        &mut self,
        key: TileKey,
        change: impl FnOnce(&mut TileOwners),
    ) -> Option<&TileOwners> {
        let tile = self.tiles.get_mut(key)?;
        change(&mut tile.data);
        self.stale_tiles.note(tile);
        Some(&tile.data)
    }

    fn prune_tile_lists(&mut self) {
        let (stale, tiles) = (&mut self.stale_tiles, &mut self.tiles);
        stale.pruned = self.published;
        stale.unsettled.retain(|_, listed| {
            tiles.get_mut(listed.key).is_some_and(|Tile { data, .. }| {
                data.is_in_unsettled = !data.is_settled();
                data.is_in_unsettled
            })
        });
        stale.ghosted.retain(|_, key| {
            tiles.get_mut(*key).is_some_and(|Tile { data, .. }| {
                data.is_in_ghosted = data.has_ghosts();
                data.is_in_ghosted
            })
        });
    }

    /// Every tile that is unsettled, in spatial order. Some may have settled since, or be gone.
    pub fn unsettled_tiles(&self) -> impl DoubleEndedIterator<Item = UnsettledTile> {
        self.stale_tiles.unsettled.values().copied()
    }

    /// Those in the square of 2 to the power of `level` tiles a side that begins at `corner`, whose
    /// coordinates must be multiples of that side.
    pub fn unsettled_tiles_in(
        &self,
        corner: TileKey,
        level: u32,
    ) -> impl Iterator<Item = UnsettledTile> {
        let first = corner.z_order();
        let last = first | ((1 << (2 * level)) - 1);
        let square =
            (self.stale_tiles.unsettled).range((corner.space, first)..=(corner.space, last));
        square.map(|(_, tile)| *tile)
    }

    /// The same for all the tiles that are sent to some node as ghosts.
    pub fn ghosted_tiles(&self) -> Vec<TileKey> {
        self.stale_tiles.ghosted.values().copied().collect()
    }

    fn locate_tile(&mut self, key: TileKey, tree: Option<&Quadtree>) -> Option<&TileOwners> {
        let bounds = self.tiles.bounds(key);
        let (mut home, mut neighbours) = (None, Nodes::new());
        let visit = |cell: &Cell| {
            if let Some(node) = cell.node {
                add(&mut neighbours, node);
            }
            if cell.bounds.overlaps(bounds) {
                home = Some(
                    cell.node
                        .filter(|_| home.is_none_or(|home| home == cell.node)),
                );
            }
        };
        if let Some(tree) = tree {
            tree.visit(bounds.grown(self.tiles.side()), visit);
        }
        if neighbours.len() < 2 {
            neighbours.clear();
        }
        self.change_tile(key, |tile| {
            tile.is_in_unsettled &= tile.home == home.flatten();
            (tile.home, tile.neighbours) = (home.flatten(), neighbours);
        })
    }
}

fn add(nodes: &mut Nodes, node: NodeId) {
    if !nodes.contains(&node) {
        nodes.push(node);
    }
}

fn distinct(mut keys: Vec<TileKey>) -> Vec<TileKey> {
    keys.sort_unstable_by_key(|key| (key.space, key.y, key.x));
    keys.dedup();
    keys
}
