//! Where a client looks in one frame, and who is there that it does not hold.

use super::levels::CROWD;
use super::slot_set::sift;
use super::view::{FirstView, Seat, View};
use super::{SlotSet, Viewer};
use crate::model::{EntityId, Point, Rect, SpaceId, prefetch};
use crate::world::{Entities, Row, Slot};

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
    pub fn middle(self) -> Self {
        Self {
            space: self.space,
            min: [0, 1].map(|axis| self.min[axis].wrapping_add_unsigned(self.size[axis] / 4)),
            size: self.size.map(|side| side - side / 4 * 2),
        }
    }

    /// Whether all that is in `inner` was in here before it moved by up to `distance`.
    pub fn surrounds(self, inner: Self, distance: u64) -> bool {
        let reach = inner.rect().grown(distance.try_into().unwrap_or(i32::MAX));
        inner.space == self.space && reach.intersection(self.rect()) == reach
    }

    /// Whether it holds all of `part`, or there is none.
    pub fn covers(self, space: SpaceId, part: Option<Rect>) -> bool {
        space == self.space && part.is_none_or(|part| part.intersection(self.rect()) == part)
    }

    pub fn touches(self, space: SpaceId, part: Rect) -> bool {
        space == self.space && part.overlaps(self.rect())
    }

    /// Whatever the point's space.
    #[inline(always)]
    pub fn spans(&self, point: Point) -> bool {
        self.spans_along(point.x, 0) && self.spans_along(point.y, 1)
    }

    /// The same with no branch, for lists in which the answer is hard to guess.
    #[inline(always)]
    pub fn spans_evenly(&self, point: Point) -> bool {
        self.spans_along(point.x, 0) & self.spans_along(point.y, 1)
    }

    #[inline(always)]
    fn spans_along(&self, at: i32, axis: usize) -> bool {
        (at.wrapping_sub(self.min[axis]) as u32) < self.size[axis]
    }

    /// It has no branch either.
    #[inline]
    pub fn holds(&self, row: &Row) -> bool {
        let is_here = row.spot().is_some_and(|spot| spot.space == self.space);
        self.spans_evenly(row.point) & is_here & !row.parked
    }
}

/// Its buffers serve one client after another.
#[derive(Debug, Default)]
pub(super) struct FocusQuery {
    /// What is seated stays while it is in here.
    pub kept: Area,
    /// The focus of a view that was crowded before this frame, and still is.
    pub crowded: Option<Area>,
    /// What is near or may soon be, in a view that tells near from far.
    pub middle: Option<Area>,
    pub relevant: Vec<Slot>,
    seated: SlotSet,
    /// Whether this frame looks only at some of the seats.
    pub is_thinned: bool,
    /// In such a frame, the entities that are near whatever their seats were.
    come_near: SlotSet,
    looked_at: Area,
    /// What may have come there: all in its tiles, or the cached candidates that have.
    around: Vec<Slot>,
}

impl FocusQuery {
    pub fn look(&mut self, entities: &Entities, view: &mut View, viewer: &Viewer<'_>) {
        let table = entities.table();
        let spot = viewer.avatar.and_then(|avatar| table.row(avatar).spot());
        let space = spot.map(|spot| spot.space);
        let focus = space.zip(viewer.focus).filter(|(_, area)| !area.is_empty());
        let side = |area: Rect| area.max[0].saturating_sub(area.min[0]);
        let margin = focus.map_or(0, |(_, area)| side(area) / EDGE_SHARE);
        let focus = focus.map(|(space, area)| Area::new(space, area));
        self.kept = focus.map(|area| area.grown(margin)).unwrap_or_default();
        self.list_relevant(entities, viewer, space);
        self.around.clear();
        self.crowded = focus.filter(|_| view.levels.is_crowded);
        if view.levels.is_crowded {
            let has_moved = focus.is_none_or(|it| !view.levels.covered.surrounds(it, 0));
            let has_jumped = focus.is_none_or(|it| view.levels.has_jumped(it));
            if has_jumped || view.levels.relevant != self.relevant {
                view.levels.expire();
            } else if has_moved {
                view.levels.hurry();
            }
            if view.levels.is_due(entities.published()) {
                view.levels.judge(entities, focus, self.kept);
            }
            if view.levels.is_crowded {
                return self.is_thinned = true;
            }
            self.crowded = None;
            view.leave_crowd();
        }
        let middle = focus.filter(|_| view.near.is_on()).map(Area::middle);
        let may_thin = view.near.lasts(entities) && view.first_view() == FirstView::Complete;
        let only_near = middle.filter(|_| may_thin);
        self.middle = middle.map(|area| area.grown(margin / 2));
        self.is_thinned = only_near.is_some();
        self.looked_at = only_near.or(focus).unwrap_or_default();

        let (area, is_thinned) = (self.looked_at, self.is_thinned);
        let is_known = || {
            view.candidates.covers(entities, area)
                && (!is_thinned || view.near.covers(entities, area))
        };
        match focus {
            Some(_) if is_known() => {
                let belongs =
                    |row: &Row, slot| area.holds(row) && viewer.may_see(entities, row, slot);
                view.candidates.take(entities, belongs, &mut self.around);
            }
            Some(_) => {
                if only_near.is_none() {
                    view.candidates.restart(entities, self.kept);
                }
                self.search(entities, only_near.unwrap_or(self.kept));
            }
            None => {}
        }
        let is_large = view.seated() > CROWD && view.levels.is_due(entities.published());
        if is_large || self.around.len() > CROWD {
            view.levels.judge(entities, focus, self.kept);
        }
        if view.levels.is_crowded {
            // The next frame will have its pages, and take its census.
            view.candidates = Default::default();
            view.near.expire();
            view.levels.expire();
            self.is_thinned = true;
        } else if is_thinned && !(self.around.is_empty() && self.relevant.is_empty()) {
            self.bring_near(entities, view);
        }
    }

    fn search(&mut self, entities: &Entities, area: Area) {
        let tiles = || entities.tiles().overlapping(area.space, area.rect());
        tiles().for_each(|tile| prefetch(&tile.rows));
        tiles().for_each(|tile| append(&mut self.around, &tile.rows));
    }

    /// Adds to the near seats those of what was found there, and of what is always relevant.
    fn bring_near(&mut self, entities: &Entities, view: &mut View) {
        let (table, area) = (entities.table(), self.looked_at);
        table.prefetch_rows(self.around.iter().copied());
        sift(&mut self.around, |slot| area.holds(table.row(slot)));
        self.come_near.reset(table.span());
        let slots = self.around.iter().chain(&self.relevant);
        slots.for_each(|slot| self.come_near.insert(*slot));
        for (index, seat) in (0..).zip(&view.seats) {
            if self.come_near.contains(seat.slot) {
                view.near.add(index);
            }
        }
    }

    fn list_relevant(&mut self, entities: &Entities, viewer: &Viewer<'_>, space: Option<SpaceId>) {
        let table = entities.table();
        let relevant = viewer.relevant.iter().filter(|id| **id != EntityId::WORLD);
        let relevant = relevant.filter_map(|id| table.find(*id));
        self.relevant.clear();
        self.relevant.extend(relevant.filter(|slot| {
            let row = table.row(*slot);
            let is_here = row.spot().is_none_or(|spot| Some(spot.space) == space);
            is_here && !row.parked && viewer.may_see(entities, row, *slot)
        }));
    }

    /// Seats what belongs in the view and has no seat, and calls `seated` with each new one.
    pub fn admit(
        &mut self,
        entities: &Entities,
        view: &mut View,
        viewer: &Viewer<'_>,
        mut seated: impl FnMut(u16, &Seat),
    ) {
        if self.around.is_empty() && self.relevant.is_empty() {
            return;
        }
        let table = entities.table();
        view.mark_seated(entities, &mut self.seated);
        self.seated.strike_from(&mut self.around);
        table.prefetch_rows(self.around.iter().copied());
        let relevant = self.relevant.iter().map(|slot| (*slot, true));
        for (slot, is_relevant) in relevant.chain(self.around.iter().map(|slot| (*slot, false))) {
            let mut hint = u32::MAX;
            let row = table.row_near(slot, &mut hint);
            if !(is_relevant || self.kept.holds(row)) || self.seated.contains(slot) {
                continue;
            }
            let in_focus = self.looked_at.holds(row) && viewer.may_see(entities, row, slot);
            let belongs = is_relevant || in_focus;
            match belongs
                .then(|| view.seat(slot, row, entities.published()))
                .flatten()
            {
                Some(index) => {
                    self.seated.insert(slot);
                    if self.is_thinned {
                        view.near.add(index);
                    }
                    seated(index, &view.seats[usize::from(index)]);
                }
                None => view.candidates.add(slot, hint, row.generation),
            }
        }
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
