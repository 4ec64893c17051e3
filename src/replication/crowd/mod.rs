//! The far level of crowded views, which all of a gateway's clients share.
//!
//! The entities of each busy tile that a crowded view looks at are dealt into [`Page`]s. A client
//! subscribes to those that lie wholly in its focus, and is sent each once in a period. Most
//! clients ask for a page in the same frame and from the same baseline, so it is encoded once and
//! copied. All else in a view has a seat.

mod classes;
mod encoding;
mod page;

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{Rect, SpaceId, Spot, Tick, TileKey};
use crate::wire::snapshot::PLACES;
use crate::world::{Entities, Slot};

pub(super) use classes::Classes;
pub(super) use encoding::{PageCache, measure};
pub(super) use page::{Page, Place, Presence, is_resting};

/// A tile with fewer entities gets no new page.
const LEAST_IN_TILE: usize = 16;
/// An entity keeps its place until it is this share of a tile's side outside the page's tile.
const SLACK_SHARE: i32 = 8;
/// How long an empty place tells why it is empty, and an entity that fits no page goes untried.
const PAUSE_SECONDS: u64 = 4;
/// Recent arrivals that are listed; any more are found by each view's next census.
const MAX_ARRIVALS: usize = 1024;

/// A page's number in its [`Crowd`].
pub(super) type PageId = u32;

/// What is in one tile.
#[derive(Debug, Default)]
pub(super) struct Block {
    pub pages: Vec<PageId>,
    /// Those in no page.
    pub loose: Vec<Slot>,
    wanted: Tick,
}

/// It is empty, and costs nothing, while no view is crowded.
#[derive(Debug, Default)]
pub struct Crowd {
    frame: Tick,
    pub(super) classes: Classes,
    blocks: FxHashMap<TileKey, Block>,
    pages: Vec<Option<Page>>,
    free: Vec<PageId>,
    /// By slot: 0, or 1 more than its page times [`PLACES`] and its place there.
    places: Vec<u32>,
    /// The pages of those that this frame found destroyed, by slot and generation.
    destroyed: FxHashMap<(Slot, u16), PageId>,
    /// Those that are kept out of pages, and until when.
    barred: FxHashMap<Slot, Tick>,
    /// What has been spawned, woken or teleported of late, and in which frame.
    arrivals: VecDeque<(Tick, Slot)>,
    scratch: Vec<u8>,
}

/// In frames. It is the usual period of the far level and of the census.
pub(super) fn half_second(entities: &Entities) -> u64 {
    u64::from(entities.rules().tick_hz / 2).max(1)
}

impl Crowd {
    /// Call it for each frame before any view is served, with the focus of each crowded view.
    pub fn refresh(&mut self, entities: &Entities, foci: impl Iterator<Item = (SpaceId, Rect)>) {
        let spans: FxHashSet<_> = foci.map(|focus| span_of(entities, focus)).collect();
        if spans.is_empty() {
            return *self = Self::default();
        }
        let (frame, tiles) = (entities.published(), entities.tiles());
        let before = std::mem::replace(&mut self.frame, frame);
        for &(space, span) in &spans {
            for tile in tiles.overlapping(space, span) {
                self.blocks.entry(tile.key).or_default().wanted = frame;
            }
        }
        // An emptied tile's pages have yet to tell what became of their entities.
        let is_in_sight = |key: TileKey| {
            let mut spans = spans.iter();
            spans.any(|(space, span)| *space == key.space && span.overlaps(tiles.bounds(key)))
        };
        let unwanted = self.blocks.extract_if(|key, block| {
            block.wanted != frame && (block.pages.is_empty() || !is_in_sight(*key))
        });
        // A page's number decides when it is sent, so no hash may decide that.
        let mut unwanted = Vec::from_iter(unwanted.flat_map(|(_, block)| block.pages));
        unwanted.sort_unstable();
        unwanted.into_iter().for_each(|id| self.close(id));
        self.places.resize(entities.table().span(), 0);
        self.destroyed.clear();
        self.barred.retain(|_, until| *until > frame);
        let oldest = Tick(frame.0.saturating_sub(half_second(entities)));
        while self.arrivals.pop_front_if(|it| it.0 < oldest).is_some() {}
        let has_changed = self.classes.learn(entities.schema());
        for id in 0..self.pages.len() as PageId {
            self.refresh_page(entities, id, (before, has_changed));
        }
        let mut blocks = std::mem::take(&mut self.blocks);
        for block in blocks.values_mut() {
            block.pages.retain(|id| self.page(*id).is_some());
        }
        let mut in_order = Vec::from_iter(&mut blocks);
        in_order.sort_unstable_by_key(|(key, _)| (key.space, key.y, key.x));
        for (key, block) in in_order {
            self.deal(entities, (*key, block), before);
        }
        self.blocks = blocks;
    }

    fn close(&mut self, id: PageId) {
        if let Some(page) = self.pages[id as usize].take() {
            page.members()
                .for_each(|it| self.places[it.slot as usize] = 0);
            self.free.push(id);
        }
    }

    fn refresh_page(&mut self, entities: &Entities, id: PageId, (before, anew): (Tick, bool)) {
        let Some(page) = &mut self.pages[id as usize] else {
            return;
        };
        let (frame, pause) = (self.frame, pause(entities));
        let tools = (&self.classes, &mut self.scratch);
        page.refresh(entities, tools, (before, anew), |place| {
            if place.presence == Presence::Taken {
                return note_arrival(&mut self.arrivals, frame, place.slot);
            }
            self.places[place.slot as usize] = 0;
            if place.presence == Presence::Destroyed {
                self.destroyed.insert((place.slot, place.generation), id);
            } else if frame.since(place.since) < pause {
                // One that races from page to page could be in none when a client is sent it.
                self.barred.insert(place.slot, frame + pause);
            }
        });
        if frame.since(page.last_taken) > pause {
            self.close(id);
        }
    }

    /// Gives a place to each of a tile's entities that has none and can have one.
    fn deal(&mut self, entities: &Entities, (key, block): (TileKey, &mut Block), before: Tick) {
        block.loose.clear();
        let (table, frame) = (entities.table(), self.frame);
        let rows = entities.tiles().get(key).map_or(&[][..], |tile| &tile.rows);
        let mut open = 0;
        for &slot in rows {
            if self.places[slot as usize] != 0 {
                continue;
            }
            if page::has_arrived(table, table.row(slot), slot, before) {
                note_arrival(&mut self.arrivals, frame, slot);
            }
            let is_busy = rows.len() >= LEAST_IN_TILE;
            let is_due = (is_busy || open < block.pages.len()) && !self.barred.contains_key(&slot);
            let tools = (&self.classes, &mut self.scratch);
            let Some(place) = is_due.then(|| Place::of(entities, slot, tools)).flatten() else {
                if is_due {
                    self.barred.insert(slot, frame + pause(entities));
                }
                block.loose.push(slot);
                continue;
            };
            loop {
                if open == block.pages.len() && is_busy {
                    block.pages.push(self.open(entities, key));
                }
                let Some(&id) = block.pages.get(open) else {
                    break block.loose.push(slot);
                };
                let page = self.pages[id as usize].as_mut();
                match page.and_then(|page| page.admit(place, pause(entities))) {
                    Some(at) => break self.places[slot as usize] = 1 + id * PLACES as u32 + at,
                    None => open += 1,
                }
            }
        }
    }

    fn open(&mut self, entities: &Entities, tile: TileKey) -> PageId {
        let id = self.free.pop().unwrap_or_else(|| {
            self.pages.push(None);
            self.pages.len() as PageId - 1
        });
        let range = entities.tiles().bounds(tile).grown(slack(entities));
        let range = range.intersection(entities.rules().grid.bounds);
        self.pages[id as usize] = Some(Page::new(tile, range, self.frame));
        id
    }

    pub(super) fn page(&self, id: PageId) -> Option<&Page> {
        self.pages.get(id as usize)?.as_ref()
    }

    pub(super) fn page_count(&self) -> usize {
        self.pages.len()
    }

    /// The blocks that may have an entity in `area`.
    pub(super) fn blocks<'a>(
        &'a self,
        entities: &'a Entities,
        (space, area): (SpaceId, Rect),
    ) -> impl Iterator<Item = &'a Block> {
        let tiles = entities
            .tiles()
            .overlapping(space, area.grown(slack(entities)));
        tiles.filter_map(|tile| self.blocks.get(&tile.key))
    }

    pub(super) fn place_of(&self, slot: Slot) -> Option<(PageId, &Place)> {
        let number = self.places.get(slot as usize)?.checked_sub(1)?;
        let id = number / PLACES as u32;
        Some((id, &self.page(id)?.places[number as usize % PLACES]))
    }

    /// The page that has an entity, or had it until this frame found it destroyed.
    pub(super) fn page_of(&self, (slot, generation): (Slot, u16)) -> Option<PageId> {
        let placed = self
            .place_of(slot)
            .filter(|it| it.1.generation == generation);
        (placed.map(|it| it.0)).or_else(|| self.destroyed.get(&(slot, generation)).copied())
    }

    pub(super) fn arrivals_after(&self, frame: Tick) -> impl Iterator<Item = Slot> {
        let newest_first = self.arrivals.iter().rev();
        newest_first.map_while(move |&(came, slot)| (came > frame).then_some(slot))
    }
}

fn note_arrival(arrivals: &mut VecDeque<(Tick, Slot)>, frame: Tick, slot: Slot) {
    if arrivals.len() == MAX_ARRIVALS {
        arrivals.pop_front();
    }
    arrivals.push_back((frame, slot));
}

fn pause(entities: &Entities) -> u64 {
    PAUSE_SECONDS * u64::from(entities.rules().tick_hz)
}

fn slack(entities: &Entities) -> i32 {
    entities.tiles().side() / SLACK_SHARE
}

/// The whole tiles whose pages may reach into a focus.
fn span_of(entities: &Entities, (space, focus): (SpaceId, Rect)) -> (SpaceId, Rect) {
    let (tiles, area) = (entities.tiles(), focus.grown(slack(entities)));
    let [first, last] = [area.min, area.max].map(|[x, y]| {
        let point = crate::model::Point::new(x, y, 0);
        tiles.bounds(tiles.key(Spot { space, point }))
    });
    let (min, max) = (first.min, last.max);
    (space, Rect { min, max })
}
