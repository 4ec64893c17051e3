//! Reading the past from the journal: one entity's changes, or the whole world at a time.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::time::{Duration, Instant, UNIX_EPOCH};

use super::recovery::{recover, replay};
use super::{Fault, Place, Reader, StoreError};
use crate::model::{EntityId, Grid, Schema};
use crate::world::{EntityChange, EntityTrace, Image, Pages, Position, identify, keep_erasures};

/// A record's time in RFC 3339, as `restore --at` takes it.
pub fn date(unix_millis: u64) -> impl std::fmt::Display {
    // Later years cannot be written so.
    humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(unix_millis.min(1 << 47)))
}

/// Names a change by its record, and by its place among that record's changes of the entity.
pub type ChangeId = (Place, usize);

pub struct Search<'a> {
    pub entity: EntityId,
    /// Only earlier changes are given.
    pub before: Option<ChangeId>,
    pub limit: usize,
    pub wanted: &'a dyn Fn(&EntityChange, &Schema) -> bool,
    /// After this it gives what it has, and says where to go on.
    pub deadline: Instant,
}

pub struct DatedChange {
    pub id: ChangeId,
    pub unix_millis: u64,
    pub change: EntityChange,
}

#[derive(Default)]
pub struct Found {
    /// Newest first.
    pub changes: Vec<DatedChange>,
    pub next: Option<ChangeId>,
    /// Whether the entity was in any of the periods that were searched.
    pub was_seen: bool,
    /// What is needed to read them, unless the store has no history.
    pub meaning: Option<(Grid, Schema)>,
}

/// The bases of the world that the newest is of, newest first. Those of a world that was in the
/// same store before are passed over.
pub(super) struct Bases {
    places: Vec<Place>,
    identity: Option<u128>,
    /// The place of the one before, where this one's period ends.
    end: Place,
}

pub(super) struct Base {
    pub pages: Pages,
    identity: u128,
    pub position: Position,
    pub end: Place,
}

impl Base {
    /// `None` if it has been trimmed since it was listed.
    fn read(store: &mut dyn Reader, place: Place, end: Place) -> Result<Option<Self>, StoreError> {
        let Some(pages) = store.base(place)? else {
            return Ok(None);
        };
        let named = |cause| Fault::from(cause).of(store.name());
        let (identity, _) = identify(&pages).map_err(named)?;
        let position = Position::of(&pages).map_err(named)?;
        let position = position.filter(|it| it.place() == place);
        let misplaced = || Fault::damaged("a base is in another's place").of(store.name());
        Ok(Some(Self {
            position: position.ok_or_else(misplaced)?,
            pages,
            identity,
            end,
        }))
    }
}

impl Bases {
    pub fn of(store: &mut dyn Reader) -> Result<Self, StoreError> {
        let places = store.bases()?;
        Ok(Self {
            places,
            identity: None,
            end: (u64::MAX, u64::MAX),
        })
    }

    /// The next that starts at or before `latest`.
    pub fn next(
        &mut self,
        store: &mut dyn Reader,
        latest: Place,
    ) -> Result<Option<Base>, StoreError> {
        while let Some(place) = self.places.pop() {
            let end = std::mem::replace(&mut self.end, place);
            if place > latest && self.identity.is_some() {
                continue;
            }
            let Some(base) = Base::read(store, place, end)? else {
                break;
            };
            if *self.identity.get_or_insert(base.identity) == base.identity && place <= latest {
                return Ok(Some(base));
            }
        }
        Ok(None)
    }
}

pub fn of_entity(store: &mut dyn Reader, search: &Search<'_>) -> Result<Found, StoreError> {
    let before = search.before.unwrap_or(((u64::MAX, u64::MAX), 0));
    let (mut bases, mut found) = (Bases::of(store)?, Found::default());
    while let Some(base) = bases.next(store, before.0)? {
        // One more tells whether there is another page.
        let room = search.limit + 1 - found.changes.len();
        let (changes, trace) = trace_period(store, &base, search, (before, room))?;
        found.was_seen |= trace.was_seen;
        found.meaning.get_or_insert((trace.grid, trace.schema));
        found.changes.extend(changes.into_iter().rev());
        let (chain, number) = base.position.place();
        let start = ((chain, number + 1), 0);
        if found.changes.len() > search.limit {
            found.changes.truncate(search.limit);
            found.next = found.changes.last().map(|last| last.id);
        } else if Instant::now() > search.deadline && start < before && !bases.places.is_empty() {
            found.next = Some(start);
        }
        if found.next.is_some() {
            break;
        }
    }
    Ok(found)
}

/// The last `room` changes of a period that are wanted, oldest first.
fn trace_period(
    store: &mut dyn Reader,
    base: &Base,
    search: &Search<'_>,
    (before, room): (ChangeId, usize),
) -> Result<(VecDeque<DatedChange>, EntityTrace), StoreError> {
    let trace = EntityTrace::new(&base.pages, search.entity);
    let mut trace = trace.map_err(|cause| Fault::from(cause).of(store.name()))?;
    let ((chain, mut number), mut kept) = (base.position.place(), VecDeque::new());
    let mut outcome = Ok(());
    store.records((chain, number + 1), &mut |record| {
        number += 1;
        // A gap is where the history was trimmed meanwhile.
        if record.number != number || (chain, number) > base.end.min(before.0) {
            return ControlFlow::Break(());
        }
        let changes = match trace.follow(&record) {
            Ok(changes) => changes,
            Err(cause) => {
                outcome = Err(Fault::from(cause));
                return ControlFlow::Break(());
            }
        };
        for (at, change) in changes.into_iter().enumerate() {
            let (id, unix_millis) = (((chain, number), at), record.unix_millis);
            if id < before && (search.wanted)(&change, &trace.schema) {
                kept.push_back(DatedChange {
                    id,
                    unix_millis,
                    change,
                });
            }
        }
        kept.drain(..kept.len().saturating_sub(room));
        ControlFlow::Continue(())
    })?;
    outcome.map_err(|fault| fault.of(store.name()))?;
    Ok((kept, trace))
}

pub struct PastWorld {
    pub pages: Pages,
    /// That of its last record.
    pub unix_millis: u64,
    /// The players who were erased later, and are erased from it too.
    pub erased: usize,
    /// False if damage hides a part of what happened later.
    pub knows_all_erasures: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum PastError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("there is no history")]
    Empty,
    /// With the time at which it begins.
    #[error("the history begins later")]
    TooEarly(u64),
}

/// The world that the store held at that time, after the last record that was cut by then.
pub fn world_at(store: &mut dyn Reader, unix_millis: u64) -> Result<PastWorld, PastError> {
    let (mut places, mut later) = (store.bases()?, Later::default());
    if store.last_chain()? > places.last().map(|place| place.0) && !places.is_empty() {
        later.add(recover(store))?;
    }
    let (mut identity, mut missed) = (None, PastError::Empty);
    let base = loop {
        let base = places.pop().map(|place| Base::read(store, place, place));
        let Some(base) = base.transpose()?.flatten() else {
            return Err(missed);
        };
        if identity.replace(base.identity) != Some(base.identity) {
            let last = replay_until(store, &base, u64::MAX);
            if !later.add(last.map(|it| it.0))? {
                later.worlds.push(base.pages.clone());
            }
        }
        if base.position.unix_millis <= unix_millis {
            break base;
        }
        missed = PastError::TooEarly(base.position.unix_millis);
    };
    let (pages, position) = replay_until(store, &base, unix_millis)?;
    let mut past = PastWorld {
        pages,
        unix_millis: position.unix_millis,
        erased: 0,
        knows_all_erasures: !later.has_gaps,
    };
    for world in &later.worlds {
        let kept = keep_erasures((&past.pages, store.packs()), world);
        let (pages, erased) = kept.map_err(|cause| Fault::from(cause).of(store.name()))?;
        (past.pages, past.erased) = (pages, past.erased + erased);
    }
    Ok(past)
}

/// The last state of each world that a store has held since some time. They know who was erased.
#[derive(Default)]
struct Later {
    worlds: Vec<Pages>,
    has_gaps: bool,
}

impl Later {
    /// Returns whether it could be read.
    fn add(&mut self, world: Result<Pages, StoreError>) -> Result<bool, StoreError> {
        let world = match world {
            Err(error) if matches!(error.fault, Fault::Damaged(_)) => None,
            world => Some(world?).filter(|pages| !pages.is_empty()),
        };
        let is_read = world.is_some();
        self.has_gaps |= !is_read;
        self.worlds.extend(world);
        Ok(is_read)
    }
}

fn replay_until(
    store: &mut dyn Reader,
    base: &Base,
    unix_millis: u64,
) -> Result<(Pages, Position), StoreError> {
    let name = store.name();
    let named = |cause| Fault::from(cause).of(&name);
    let mut image = Image::new(&base.pages, base.position).map_err(named)?;
    replay(store, &mut image, |record| {
        record.unix_millis <= unix_millis
    })?;
    let position = image.position();
    Ok((image.into_pages().map_err(named)?, position))
}
