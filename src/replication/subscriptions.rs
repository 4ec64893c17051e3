//! The pages of a crowd that one client is sent, and how far it has acknowledged each.

use smallvec::SmallVec;

use super::Carrier;
use super::crowd::{Crowd, Page, PageCache, PageId, measure};
use super::focus::Area;
use super::levels::next_turn;
use super::packer::Packer;
use crate::model::limits::MAX_PAGES;
use crate::model::{Rect, SpaceId, Tick, prefetch};
use crate::wire::snapshot::PageNews;
use crate::world::Entities;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Free,
    Active,
    /// The client is told so until it has acknowledged that.
    Dropped {
        lingers: bool,
    },
}

#[derive(Clone, Copy, Debug)]
struct Subscription {
    phase: Phase,
    page: PageId,
    opened: Tick,
    range: (SpaceId, Rect),
    /// Acks of earlier frames are about another phase.
    began: Tick,
    /// The last frame that the client is known to have the page as of, or 0.
    baseline: Tick,
    /// What it took the last time that it was not sent whole.
    bytes: u16,
    updates: u16,
}

impl Subscription {
    /// Its page, while all of that is in view.
    fn page<'a>(&self, crowd: &'a Crowd, kept: Area) -> Option<&'a Page> {
        let page = crowd
            .page(self.page)
            .filter(|it| it.opened == self.opened)?;
        kept.covers(page.tile.space, page.bounds()).then_some(page)
    }

    fn drop_at(&mut self, frame: Tick, kept: Area) {
        let lingers = kept.touches(self.range.0, self.range.1);
        (self.phase, self.began) = (Phase::Dropped { lingers }, frame);
    }
}

#[derive(Debug, Default)]
pub(super) struct Subscriptions {
    all: Vec<Subscription>,
    free: Vec<u16>,
    /// When each is next looked at. Every frame reads all of these, and few of the rest.
    due: Vec<Tick>,
    /// Whether the last frame had no room for one.
    is_behind: bool,
    /// Bytes that it has put by, as a page must go whole.
    savings: i64,
}

impl Subscriptions {
    pub fn is_empty(&self) -> bool {
        self.all.len() == self.free.len()
    }

    fn active(&self) -> impl Iterator<Item = &Subscription> {
        self.all.iter().filter(|it| it.phase == Phase::Active)
    }

    /// Each page, with its baseline.
    pub fn pages(&self, crowd: &Crowd) -> impl Iterator<Item = (PageId, Tick)> {
        let is_open = |it: &&Subscription| {
            crowd
                .page(it.page)
                .is_some_and(|page| page.opened == it.opened)
        };
        self.active()
            .filter(is_open)
            .map(|it| (it.page, it.baseline))
    }

    /// About the bytes and the updates that it takes to send each once.
    pub fn cost(&self) -> [usize; 2] {
        let add = |[bytes, updates]: [usize; 2], it: &Subscription| {
            [
                bytes + usize::from(it.bytes),
                updates + usize::from(it.updates),
            ]
        };
        self.active().fold([0; 2], add)
    }

    /// How many that began by `frame` have not been acknowledged as of that frame.
    pub fn behind(&self, frame: Tick) -> usize {
        let owed = self.active().filter(|it| it.began <= frame);
        owed.filter(|it| it.baseline < frame).count()
    }

    /// Returns false if there is no room.
    pub fn add(&mut self, (id, page): (PageId, &Page), frame: Tick) -> bool {
        let subscription = Subscription {
            phase: Phase::Active,
            page: id,
            opened: page.opened,
            range: (page.tile.space, page.range),
            began: frame,
            baseline: Tick::default(),
            bytes: 0,
            updates: 0,
        };
        let index = self.free.pop().unwrap_or(self.all.len() as u16);
        match self.all.get_mut(usize::from(index)) {
            Some(free) => (*free, self.due[usize::from(index)]) = (subscription, frame),
            None if usize::from(index) < MAX_PAGES => {
                self.all.push(subscription);
                self.due.push(frame);
            }
            None => return false,
        }
        true
    }

    /// Drops those that are not wholly in `kept`, or with no crowd all.
    pub fn prune(&mut self, crowd: Option<&Crowd>, kept: Area, frame: Tick) {
        for (it, due) in self.all.iter_mut().zip(&mut self.due) {
            if it.phase == Phase::Active && crowd.and_then(|crowd| it.page(crowd, kept)).is_none() {
                it.drop_at(frame, kept);
                *due = frame.min(*due);
            }
        }
    }

    /// The client has applied what `frame` said of a page.
    pub fn acknowledge(&mut self, index: u16, frame: Tick) {
        let Some(it) = self.all.get_mut(usize::from(index)) else {
            return;
        };
        match it.phase {
            _ if frame < it.began => {}
            Phase::Active => it.baseline = it.baseline.max(frame),
            Phase::Dropped { .. } => {
                (it.phase, self.due[usize::from(index)]) = (Phase::Free, Tick(u64::MAX));
                self.free.push(index);
            }
            Phase::Free => {}
        }
    }

    fn due_in(&self, frame: Tick) -> impl Iterator<Item = (Tick, u16)> {
        self.due
            .iter()
            .copied()
            .zip(0..)
            .filter(move |it| it.0 <= frame)
    }

    pub fn prefetch(&self) {
        prefetch(&self.due[..]);
    }

    /// Asks for what [`Self::send`] will read.
    pub fn prefetch_due(&self, frame: Tick) {
        self.due_in(frame)
            .for_each(|(_, index)| prefetch(&self.all[usize::from(index)]));
    }

    /// Puts by some of a frame's bytes if a page has had to wait, or seats could take them all.
    pub fn reserve(&mut self, credit: &mut i64) {
        if self.is_empty() {
            (self.savings, self.is_behind) = (0, false);
        } else if self.is_behind {
            let half = (*credit / 2).max(0);
            (self.savings, *credit) = (self.savings + half, *credit - half);
        }
    }

    /// Sends those that are due, the longest waiting first, for as long as the bytes last.
    pub fn send<E: FnMut(Carrier, &[u8])>(
        &mut self,
        (entities, crowd, cache): (&Entities, &Crowd, &mut PageCache),
        (kept, period): (Area, u64),
        packer: &mut Packer<'_, E>,
    ) {
        let frame = entities.published();
        self.savings += packer.take_spare_credit();
        let mut due = SmallVec::<[_; 32]>::from_iter(self.due_in(frame));
        due.sort_unstable();
        for (_, index) in due {
            let it = &mut self.all[usize::from(index)];
            let page = it.page(crowd, kept).filter(|_| it.phase == Phase::Active);
            if page.is_none() && it.phase == Phase::Active {
                it.drop_at(frame, kept);
            }
            let (bytes, carried) = page.map_or((&[][..], 0), |page| {
                cache.get((entities, crowd), (it.page, page), it.baseline)
            });
            let news = match it.phase {
                Phase::Dropped { lingers } => Some(PageNews::Dropped { lingers }),
                _ => (!bytes.is_empty()).then_some(PageNews::Steps),
            };
            match news {
                Some(_) if self.savings < Packer::<E>::page_cost(bytes) => {
                    return self.is_behind = true;
                }
                Some(news) => self.savings -= packer.put_page(index, news, bytes, carried),
                None => it.baseline = frame,
            }
            if let Some((meter, page)) = packer.meter.as_deref_mut().zip(page)
                && !bytes.is_empty()
            {
                measure((entities, crowd), (page, it.baseline), bytes.len(), meter);
            }
            if it.baseline > Tick::default() {
                (it.bytes, it.updates) = (bytes.len() as u16, carried as u16);
            }
            // A whole page is large, so it is not sent again while its ack may yet come.
            let is_whole = it.baseline == Tick::default();
            let from = frame + if is_whole { packer.view.round_trip } else { 0 };
            // All who have a page ask for it in the same frames, and so share its bytes.
            let turn = next_turn(from, it.page.into(), period);
            self.due[usize::from(index)] = page.map_or(frame + 1, |_| turn);
        }
        (self.savings, self.is_behind) = (0, false);
    }
}
