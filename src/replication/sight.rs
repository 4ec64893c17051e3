//! Where a client looks in one frame, and who is there that it does not hold.

use super::marks::sift;
use super::view::{Phase, Seat, View};
use super::{Marks, Viewer};
use crate::model::{EntityId, Point, Rect, SpaceId, prefetch};
use crate::world::{Row, Slot, World};

/// An entity leaves the view only this share of the focus's side beyond it, so none flickers.
const EDGE_SHARE: i32 = 32;

/// A part of a space, in the form that is quickest to ask. The default holds nothing.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Area {
    pub space: SpaceId,
    min: [i32; 2],
    size: [u32; 2],
}

impl Area {
    fn new(space: SpaceId, Rect { min, max }: Rect) -> Self {
        let size = [0, 1].map(|axis| max[axis].abs_diff(min[axis]));
        Self { space, min, size }
    }

    pub fn rect(self) -> Rect {
        let max = [0, 1].map(|axis| self.min[axis].wrapping_add_unsigned(self.size[axis]));
        Rect { min: self.min, max }
    }

    fn grown(self, by: i32) -> Self {
        Self::new(self.space, self.rect().grown(by))
    }

    /// Half as wide, around the same centre.
    fn middle(self) -> Self {
        Self {
            space: self.space,
            min: [0, 1].map(|axis| self.min[axis].wrapping_add_unsigned(self.size[axis] / 4)),
            size: self.size.map(|side| side - side / 4 * 2),
        }
    }

    /// Whatever the point's space.
    #[inline(always)]
    pub fn spans(&self, point: Point) -> bool {
        self.spans_along(point.x, 0) && self.spans_along(point.y, 1)
    }

    #[inline(always)]
    fn spans_along(&self, at: i32, axis: usize) -> bool {
        (at.wrapping_sub(self.min[axis]) as u32) < self.size[axis]
    }

    /// It has no branch, for lists in which the answer is hard to guess.
    #[inline]
    pub fn holds(&self, row: &Row) -> bool {
        let is_here = row.spot().is_some_and(|spot| spot.space == self.space);
        self.spans_along(row.point.x, 0) & self.spans_along(row.point.y, 1) & is_here & !row.parked
    }
}

/// Its buffers serve one client after another.
#[derive(Debug, Default)]
pub(super) struct Sight {
    /// What is seated stays while it is in here.
    pub kept: Area,
    /// What is near or may soon be, in a view that tells near from far.
    pub middle: Option<Area>,
    pub relevant: Vec<Slot>,
    seated: Marks,
    /// Whether this frame leaves far entities out, and looks only at the seats that are `due`.
    pub is_thinned: bool,
    pub due: Vec<u16>,
    /// In such a frame, the entities that are due though they were far.
    near: Marks,
    looked_at: Area,
    /// What may have come there: all in its tiles, or those of the fringe that have.
    around: Vec<Slot>,
}

impl Sight {
    pub fn look(&mut self, world: &World, view: &mut View, viewer: &Viewer<'_>) {
        let table = world.table();
        let spot = viewer.avatar.and_then(|avatar| table.row(avatar).spot());
        let space = spot.map(|spot| spot.space);
        let focus = space.zip(viewer.focus).filter(|(_, area)| !area.is_empty());
        let side = |area: Rect| area.max[0].saturating_sub(area.min[0]);
        let margin = focus.map_or(0, |(_, area)| side(area) / EDGE_SHARE);
        let focus = focus.map(|(space, area)| Area::new(space, area));
        self.kept = focus.map(|area| area.grown(margin)).unwrap_or_default();
        let middle = focus.filter(|_| view.far_interval > 1).map(Area::middle);
        let is_far_due = view.is_far_due(world.published(), viewer.avatar.unwrap_or(0));
        let only_near = middle.filter(|_| !is_far_due);
        self.middle = middle.map(|area| area.grown(margin / 2));
        self.is_thinned = only_near.is_some();
        self.looked_at = only_near.or(focus).unwrap_or_default();

        self.list_relevant(world, viewer, space);
        self.around.clear();
        match focus {
            Some(focus) if view.fringe.covers(world, focus) => {
                let area = self.looked_at;
                let belongs = |row: &Row, slot| area.holds(row) && viewer.may_see(world, row, slot);
                view.fringe.take(world, belongs, &mut self.around);
            }
            Some(_) => {
                if only_near.is_none() {
                    view.fringe.restart(world, self.kept);
                }
                self.search(world, only_near.unwrap_or(self.kept));
            }
            None => {}
        }
        if self.is_thinned {
            self.pass_over_far(world, view);
        }
    }

    fn search(&mut self, world: &World, area: Area) {
        let tiles = || world.tiles().overlapping(area.space, area.rect());
        tiles().for_each(|tile| prefetch(&tile.rows));
        tiles().for_each(|tile| append(&mut self.around, &tile.rows));
    }

    fn pass_over_far(&mut self, world: &World, view: &View) {
        let (table, area) = (world.table(), self.looked_at);
        table.prefetch_rows(self.around.iter().copied());
        sift(&mut self.around, |slot| area.holds(table.row(slot)));
        let is_due = |seat: &Seat| (seat.phase != Phase::Present) | !seat.far | seat.own;
        if self.around.is_empty() && self.relevant.is_empty() {
            list_seats(&mut self.due, view, is_due);
        } else {
            self.near.reset(table.span());
            let near = self.around.iter().chain(&self.relevant);
            near.for_each(|slot| self.near.insert(*slot));
            list_seats(&mut self.due, view, |seat| {
                is_due(seat) | self.near.contains(seat.slot)
            });
        }
        let due = self
            .due
            .iter()
            .map(|index| &view.seats[usize::from(*index)]);
        due.for_each(|seat| table.prefetch_near(seat.row_hint));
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

    /// Seats what belongs in the view and has no seat, and calls `seated` with each new one.
    pub fn admit(
        &mut self,
        world: &World,
        view: &mut View,
        viewer: &Viewer<'_>,
        mut seated: impl FnMut(u16, &Seat),
    ) {
        if self.around.is_empty() && self.relevant.is_empty() {
            return;
        }
        let table = world.table();
        self.mark_seated(world, view);
        self.seated.strike_from(&mut self.around);
        table.prefetch_rows(self.around.iter().copied());
        let relevant = self.relevant.iter().map(|slot| (*slot, true));
        for (slot, is_relevant) in relevant.chain(self.around.iter().map(|slot| (*slot, false))) {
            let mut hint = u32::MAX;
            let row = table.row_near(slot, &mut hint);
            if !(is_relevant || self.kept.holds(row)) || self.seated.contains(slot) {
                continue;
            }
            let in_focus = self.looked_at.holds(row) && viewer.may_see(world, row, slot);
            let belongs = is_relevant || in_focus;
            match belongs
                .then(|| view.seat(slot, row, world.published()))
                .flatten()
            {
                Some(index) => {
                    self.seated.insert(slot);
                    seated(index, &view.seats[usize::from(index)]);
                }
                None => view.fringe.add(slot, hint, row.generation),
            }
        }
    }

    fn mark_seated(&mut self, world: &World, view: &View) {
        let table = world.table();
        self.seated.reset(table.span());
        for seat in &view.seats {
            let is_seated = match seat.phase {
                Phase::Empty | Phase::Destroyed => false,
                Phase::Entering | Phase::Present | Phase::Leaving => true,
                // Only here can a seat outlast its entity unnoticed.
                Phase::Streaming => table.row(seat.slot).generation == seat.generation,
            };
            if is_seated {
                self.seated.insert(seat.slot);
            }
        }
    }
}

/// With no branch for the processor to guess wrong.
#[inline(always)]
fn list_seats(list: &mut Vec<u16>, view: &View, is_due: impl Fn(&Seat) -> bool) {
    list.resize(view.seats.len(), 0);
    let (places, mut count) = (&mut list[..], 0);
    for (index, seat) in view.seats.iter().enumerate() {
        places[count] = index as u16;
        count += usize::from(is_due(seat) & (seat.phase != Phase::Empty));
    }
    list.truncate(count);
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
