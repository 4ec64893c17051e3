//! Where a client looks in one frame, and who is there that it does not hold.

use super::marks::sift;
use super::view::{Phase, View};
use super::{Marks, Viewer};
use crate::model::{EntityId, Rect, SpaceId};
use crate::world::{Row, Slot, World};

/// An entity leaves the view only this share of the focus's side beyond it, so none flickers.
const EDGE_SHARE: i32 = 32;

/// A part of a space, in the form that is quickest to ask. The default holds nothing.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Area {
    space: SpaceId,
    min: [i32; 2],
    size: [u32; 2],
}

impl Area {
    fn new(space: SpaceId, Rect { min, max }: Rect) -> Self {
        let size = [0, 1].map(|axis| max[axis].abs_diff(min[axis]));
        Self { space, min, size }
    }

    fn rect(self) -> Rect {
        let max = [0, 1].map(|axis| self.min[axis].wrapping_add_unsigned(self.size[axis]));
        Rect { min: self.min, max }
    }

    /// Half as wide, around the same centre.
    fn middle(self) -> Self {
        Self {
            space: self.space,
            min: [0, 1].map(|axis| self.min[axis].wrapping_add_unsigned(self.size[axis] / 4)),
            size: self.size.map(|side| side - side / 4 * 2),
        }
    }

    #[inline]
    pub fn holds(&self, row: &Row) -> bool {
        let within =
            |at: i32, axis: usize| (at.wrapping_sub(self.min[axis]) as u32) < self.size[axis];
        let is_here = row.spot().is_some_and(|spot| spot.space == self.space);
        within(row.point.x, 0) & within(row.point.y, 1) & is_here & !row.parked
    }
}

/// Its buffers serve one client after another.
#[derive(Debug, Default)]
pub(super) struct Sight {
    /// What is seated stays while it is in here.
    pub kept: Area,
    /// What is near, in a view that tells near from far.
    pub middle: Option<Area>,
    pub relevant: Vec<Slot>,
    /// For the caller to fill, with the entities that it finds to have a seat.
    pub seated: Marks,
    /// The seats that this frame looks at.
    pub due: Vec<u16>,
    /// In a frame that leaves far entities out, those that are near or relevant.
    near: Marks,
    looked_at: Area,
    /// What is in the tiles that are looked at.
    around: Vec<Slot>,
}

impl Sight {
    pub fn look(&mut self, world: &World, view: &mut View, viewer: &Viewer<'_>) {
        let table = world.table();
        let spot = viewer.avatar.and_then(|avatar| table.row(avatar).spot());
        let space = spot.map(|spot| spot.space);
        let focus = space.zip(viewer.focus).filter(|(_, area)| !area.is_empty());
        self.kept = focus.map_or_else(Area::default, |(space, area)| {
            let side = area.max[0].saturating_sub(area.min[0]);
            Area::new(space, area.grown(side / EDGE_SHARE))
        });
        let focus = focus.map(|(space, area)| Area::new(space, area));
        self.middle = focus.filter(|_| view.far_interval > 1).map(Area::middle);
        let is_far_due = view.is_far_due(world.published(), viewer.avatar.unwrap_or(0));
        let only_near = !is_far_due && self.middle.is_some();
        let looked_at = if only_near { self.middle } else { focus };
        self.looked_at = looked_at.unwrap_or_default();

        self.seated.reset(table.span());
        self.list_relevant(world, viewer, space);
        self.around.clear();
        if let Some(area) = looked_at {
            let tiles = world.tiles().overlapping(area.space, area.rect());
            tiles.for_each(|tile| append(&mut self.around, &tile.rows));
        }
        self.due.clear();
        self.due.extend(0..view.seats.len() as u16);
        if only_near {
            self.pass_over_far(world, view);
        }
        let seats = self
            .due
            .iter()
            .map(|index| &view.seats[usize::from(*index)]);
        table.fetch_hinted(seats.map(|seat| seat.row_hint));
    }

    fn pass_over_far(&mut self, world: &World, view: &View) {
        let (table, area) = (world.table(), self.looked_at);
        sift(&mut self.around, |slot| area.holds(table.row(slot)));
        self.near.reset(table.span());
        let near = self.around.iter().chain(&self.relevant);
        near.for_each(|slot| self.near.insert(*slot));
        sift(&mut self.due, |index| {
            let seat = &view.seats[usize::from(index)];
            (seat.phase != Phase::Present) | !seat.far | seat.own | self.near.contains(seat.slot)
        });
    }

    fn list_relevant(&mut self, world: &World, viewer: &Viewer<'_>, space: Option<SpaceId>) {
        let table = world.table();
        let relevant = viewer.relevant.iter().filter(|id| **id != EntityId::WORLD);
        let relevant = relevant.filter_map(|id| table.find(*id));
        self.relevant.clear();
        self.relevant.extend(relevant.filter(|slot| {
            let row = table.row(*slot);
            let is_here = row.spot().is_none_or(|spot| Some(spot.space) == space);
            is_here && !row.parked && viewer.may_see(world, row, *slot)
        }));
    }

    /// Calls `seat` once with each entity that belongs in the view and is not `seated`.
    pub fn admit(&mut self, world: &World, viewer: &Viewer<'_>, mut seat: impl FnMut(Slot)) {
        self.seated.strike_from(&mut self.around);
        world.table().fetch_rows(self.around.iter().copied());
        let area = self.looked_at;
        let arrived = self.around.iter().filter(|slot| {
            let row = world.table().row(**slot);
            area.holds(row) && viewer.may_see(world, row, **slot)
        });
        self.relevant.iter().chain(arrived).for_each(|&slot| {
            if !self.seated.contains(slot) {
                self.seated.insert(slot);
                seat(slot);
            }
        });
    }
}

/// Copies a fixed number first: most tiles have no more, and a branch on how many costs most.
#[inline]
fn append(list: &mut Vec<Slot>, slots: &[Slot]) {
    const USUAL: usize = 8;
    if !(1..=USUAL).contains(&slots.len()) {
        return list.extend_from_slice(slots);
    }
    let end = list.len() + slots.len();
    let padded: [Slot; USUAL] = std::array::from_fn(|at| slots[at.min(slots.len() - 1)]);
    list.extend_from_slice(&padded);
    list.truncate(end);
}
