//! Sorts a crowded view into its levels: which entities are close, which come by pages, and which
//! need a seat because no page of the client's has them.

use super::crowd::{Crowd, Page, is_resting};
use super::focus::Area;
use super::levels::{eye, rank};
use super::view::{Phase, Seat, View};
use super::{SlotSet, Viewer};
use crate::model::Tick;
use crate::model::limits::MAX_VIEW;
use crate::world::{Entities, Slot};

/// Of those that change and of those that rest: how many are given a close seat, and how many
/// more may keep the one that they have. Props must not take the seats of what moves among them.
const CLOSE: [usize; 2] = [112, 32];
const STILL_CLOSE: [usize; 2] = [144, 48];
/// Close seats with those that have arrived since the census.
const MAX_CLOSE: usize = 512;
/// Far entities leave room for close ones, and for those on their way out.
const MAX_FAR_SEATS: usize = MAX_VIEW - 2 * MAX_CLOSE;
/// A census first looks this much beyond the furthest rank that the last one seated.
const WIDENING: f32 = 1.75;

/// Its buffers serve one client after another.
#[derive(Debug, Default)]
pub(super) struct Census {
    /// By page: the client's baseline, if it subscribes.
    baselines: Vec<Option<Tick>>,
    /// Of those that change and of those that rest: each one's rank, above its slot.
    ranked: [Vec<u64>; 2],
    /// In focus, and in none of the client's pages.
    unpaged: Vec<Slot>,
    close: SlotSet,
    seated: SlotSet,
}

/// What one client looks at in this frame.
#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub entities: &'a Entities,
    pub crowd: &'a Crowd,
    pub viewer: &'a Viewer<'a>,
    pub focus: Area,
    pub kept: Area,
    pub relevant: &'a [Slot],
}

impl Census {
    pub fn run(&mut self, scene: Scene<'_>, view: &mut View) {
        let Scene {
            entities, crowd, ..
        } = scene;
        let levels = &mut view.levels;
        levels
            .pages
            .prune(Some(crowd), scene.kept, entities.published());
        self.baselines.clear();
        self.baselines.resize(crowd.page_count(), None);
        for (page, baseline) in levels.pages.pages(crowd) {
            self.baselines[page as usize] = Some(baseline);
        }
        loop {
            self.gather(scene, view);
            let reach = view.levels.reach;
            let is_short =
                [0, 1].map(|at| self.ranked[at].len() < CLOSE[at] && reach[at].is_finite());
            if is_short == [false; 2] {
                break;
            }
            view.levels.reach = [0, 1].map(|at| {
                if is_short[at] {
                    f32::INFINITY
                } else {
                    reach[at]
                }
            });
        }
        self.close.reset(entities.table().span());
        for (at, ranked) in self.ranked.iter_mut().enumerate() {
            keep_nearest(ranked, STILL_CLOSE[at]);
            ranked.iter().for_each(|it| self.close.insert(*it as Slot));
            view.levels.reach[at] = keep_nearest(ranked, CLOSE[at]) * WIDENING;
        }
        self.sort_seats(scene, view);
        self.seat_newcomers(scene, view);
        let levels = &mut view.levels;
        levels.covered = scene.kept;
        scene.relevant.clone_into(&mut levels.relevant);
    }

    /// Subscribes to new pages, ranks what is within reach, and lists what is unpaged.
    fn gather(&mut self, scene: Scene<'_>, view: &mut View) {
        let Scene {
            entities,
            crowd,
            viewer,
            focus,
            ..
        } = scene;
        let (eye, reach) = (eye(entities, viewer), view.levels.reach);
        self.ranked.iter_mut().for_each(Vec::clear);
        self.unpaged.clear();
        let mut note = |slot: Slot, rank: f32, is_resting: bool| {
            let ranked = &mut self.ranked[usize::from(is_resting)];
            ranked.push(u64::from(rank.to_bits()) << 32 | u64::from(slot));
        };
        for block in crowd.blocks(entities, (focus.space, focus.rect())) {
            for (id, page) in (block.pages.iter()).filter_map(|id| Some((*id, crowd.page(*id)?))) {
                let baseline = &mut self.baselines[id as usize];
                if baseline.is_none()
                    && is_well_inside(page, scene)
                    && view.levels.pages.add((id, page), entities.published())
                {
                    *baseline = Some(Tick::default());
                }
                let Some(bounds) = page.bounds().filter(|it| it.overlaps(focus.rect())) else {
                    continue;
                };
                if baseline.is_none() {
                    let members = page.members().filter(|it| focus.spans(it.point));
                    self.unpaged.extend(members.map(|it| it.slot));
                }
                for (kind, (least, reach)) in page.remoteness.into_iter().zip(reach).enumerate() {
                    if least.is_finite() && rank(eye, bounds.clamp(eye), least) <= reach {
                        page.rank((eye, reach), kind == 1, |place, rank| {
                            if focus.spans(place.point) {
                                note(place.slot, rank, kind == 1);
                            }
                        });
                    }
                }
            }
            for &slot in &block.loose {
                let row = entities.table().row(slot);
                if focus.holds(row) && viewer.may_see(entities, row, slot) {
                    let traits = crowd.classes.get(row.class);
                    let is_quiet = traits.is_deterministic || is_resting(entities, row);
                    let rank = rank(eye, row.point, traits.remoteness);
                    if rank <= reach[usize::from(is_quiet)] {
                        note(slot, rank, is_quiet);
                    }
                    self.unpaged.push(slot);
                }
            }
        }
    }

    /// Lists the close seats, and has the others given up where a page has their entities.
    fn sort_seats(&mut self, scene: Scene<'_>, view: &mut View) {
        let (entities, next_snapshot) = (scene.entities, view.next_snapshot());
        view.mark_seated(entities, &mut self.seated);
        view.levels.close.clear();
        for (index, seat) in (0..).zip(&mut view.seats) {
            if seat.phase == Phase::Empty {
                continue;
            }
            seat.is_relevant = scene.relevant.contains(&seat.slot);
            let row = entities.table().row_near(seat.slot, &mut seat.row_hint);
            // It may have been close until now.
            let is_gone = row.generation != seat.generation
                || !scene.kept.holds(row)
                || !scene.viewer.may_see(entities, row, seat.slot);
            let is_close =
                seat.own || seat.is_relevant || is_gone || self.close.contains(seat.slot);
            let has_page = || is_paged(scene, &self.baselines, seat);
            match seat.phase {
                Phase::Present if !is_close && has_page() => {
                    seat.turn(Phase::Yielding, next_snapshot)
                }
                Phase::Yielding if is_close || !has_page() => {
                    seat.turn(Phase::Entering, next_snapshot)
                }
                _ => {}
            }
            if is_close || seat.phase == Phase::Yielding {
                view.levels.close.push(index);
            }
        }
    }

    fn seat_newcomers(&mut self, scene: Scene<'_>, view: &mut View) {
        let ranked = self.ranked.iter().flatten().map(|it| *it as Slot);
        for slot in scene.relevant.iter().copied().chain(ranked) {
            let index = seat(scene, view, &mut self.seated, slot);
            view.levels.close.extend(index);
        }
        view.levels.close.sort_unstable();
        for &slot in &self.unpaged {
            if view.seated() >= MAX_FAR_SEATS {
                break;
            }
            seat(scene, view, &mut self.seated, slot);
        }
    }

    /// Between censuses, seats what has been spawned, woken or teleported nearby.
    pub fn greet_arrivals(scene: Scene<'_>, view: &mut View) {
        let Scene {
            entities,
            crowd,
            viewer,
            ..
        } = scene;
        let eye = eye(entities, viewer);
        for slot in crowd.arrivals_after(view.levels.last_frame) {
            let row = entities.table().row(slot);
            let is_close = rank(eye, row.point, crowd.classes.get(row.class).remoteness)
                <= view.levels.reach[0];
            let is_seen = scene.focus.holds(row) && viewer.may_see(entities, row, slot);
            if !is_close || !is_seen || view.levels.close.len() >= MAX_CLOSE {
                continue;
            }
            let is_its = |it: &Seat| {
                it.phase != Phase::Empty && (it.slot, it.generation) == (slot, row.generation)
            };
            let known = view.seats.iter().position(is_its).map(|index| index as u16);
            if let Some(index) = known.or_else(|| view.seat(slot, row, entities.published()))
                && let Err(at) = view.levels.close.binary_search(&index)
            {
                view.levels.close.insert(at, index);
            }
        }
    }
}

/// Returns its seat, if it had none and there is room.
fn seat(scene: Scene<'_>, view: &mut View, seated: &mut SlotSet, slot: Slot) -> Option<u16> {
    if seated.contains(slot) {
        return None;
    }
    seated.insert(slot);
    let index = view.seat(
        slot,
        scene.entities.table().row(slot),
        scene.entities.published(),
    )?;
    view.seats[usize::from(index)].is_relevant = scene.relevant.contains(&slot);
    Some(index)
}

/// Whether the client has the seat's entity in a page, and would lose nothing by the seat.
fn is_paged(scene: Scene<'_>, baselines: &[Option<Tick>], seat: &Seat) -> bool {
    scene
        .crowd
        .place_of(seat.slot)
        .is_some_and(|(page, place)| {
            let known = baselines[page as usize]
                .unwrap_or_default()
                .min(seat.baseline);
            place.generation == seat.generation
                && place.since <= known
                && seat.can_yield(scene.entities)
        })
}

/// A page that would soon stick out of the view is not worth sending.
fn is_well_inside(page: &Page, Scene { focus, kept, .. }: Scene<'_>) -> bool {
    let (space, bounds) = (page.tile.space, page.bounds());
    let room = page.range.max[0].saturating_sub(page.range.min[0]) / 4;
    let roamed = bounds.map(|it| it.grown(room).intersection(page.range));
    bounds.is_some() && focus.covers(space, bounds) && kept.covers(space, roamed)
}

/// Keeps at most `count`. Returns the rank of the furthest, or infinity if there are fewer.
fn keep_nearest(ranked: &mut Vec<u64>, count: usize) -> f32 {
    if ranked.len() < count {
        return f32::INFINITY;
    }
    let furthest = *ranked.select_nth_unstable(count - 1).1;
    ranked.truncate(count);
    f32::from_bits((furthest >> 32) as u32)
}
