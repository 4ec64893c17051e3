//! Where the entities of an area were in the recent past, from the journal.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, RangeInclusive};
use std::time::Instant;

use serde::Serialize;
use utoipa::ToSchema;

use super::history::{Base, Bases};
use super::{Fault, Reader, StoreError};
use crate::model::{EntityId, Position, Rect, Schema, SpaceId};
use crate::world::{Image, LoadError};

/// About so many frames are taken, evenly over the time.
const FRAMES: u64 = 150;
/// In one frame. Avatars come first, and then the oldest, so that the same ones stay in it.
const MAX_DOTS: usize = 1500;

pub struct Request {
    pub space: SpaceId,
    /// `[min, max]`, in world units.
    pub area: Option<[[f64; 2]; 2]>,
    pub unix_millis: RangeInclusive<u64>,
    /// After this it gives what it has.
    pub deadline: Instant,
}

#[derive(Default, Serialize, ToSchema)]
pub struct Playback {
    entities: Vec<PastEntity>,
    nodes: Vec<String>,
    /// Oldest first.
    frames: Vec<PastFrame>,
    /// Whether a part of the time is missing, because replaying it took too long.
    truncated: bool,
    #[serde(skip)]
    indices: BTreeMap<EntityId, usize>,
}

#[derive(Serialize, ToSchema)]
struct PastEntity {
    id: String,
    class: String,
    player: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct PastFrame {
    tick: u64,
    unix_millis: u64,
    /// An index into the entities, x, y, and an index into the nodes or null.
    #[schema(value_type = Vec<Vec<Option<f64>>>)]
    dots: Vec<(usize, f32, f32, Option<usize>)>,
    /// How many more were in the area.
    omitted: usize,
}

/// `None` if the store has no history.
pub fn play(store: &mut dyn Reader, request: &Request) -> Result<Option<Playback>, StoreError> {
    let (mut bases, mut playback) = (Bases::of(store)?, None::<Playback>);
    // The newest period comes first, since the deadline may end it.
    while let Some(base) = bases.next(store, (u64::MAX, u64::MAX))? {
        let (playback, began) = (playback.get_or_insert_default(), base.position.unix_millis);
        if began <= *request.unix_millis.end() {
            playback.add_period(store, &base, request)?;
        }
        playback.truncated |=
            began > *request.unix_millis.start() && Instant::now() > request.deadline;
        if began <= *request.unix_millis.start() || playback.truncated {
            break;
        }
    }
    (playback.iter_mut()).for_each(|it| it.frames.sort_by_key(|frame| frame.tick));
    Ok(playback)
}

impl Playback {
    fn add_period(
        &mut self,
        store: &mut dyn Reader,
        base: &Base,
        request: &Request,
    ) -> Result<(), StoreError> {
        let (name, times) = (store.name(), &request.unix_millis);
        let named = |cause| Fault::from(cause).of(&name);
        let mut image = Image::new(&base.pages, base.position).map_err(named)?;
        let step = ((times.end() - times.start()) / FRAMES).max(1);
        let (mut due, mut outcome) = (*times.start(), Ok(()));
        store.records(image.next_place(), &mut |record| {
            let (place, time) = (image.next_place(), record.unix_millis);
            // A gap is where the history was trimmed meanwhile.
            if record.number != place.1 || place >= base.end || time > *times.end() {
                return ControlFlow::Break(());
            }
            self.truncated |= Instant::now() > request.deadline;
            if self.truncated {
                return ControlFlow::Break(());
            }
            outcome = image.apply(&record);
            if outcome.is_ok() && time >= due {
                due = (time - time % step).saturating_add(step);
                outcome = self.add_frame(&image, time, request);
            }
            outcome
                .clone()
                .map_or(ControlFlow::Break(()), ControlFlow::Continue)
        })?;
        outcome.map_err(named)
    }

    fn add_frame(
        &mut self,
        image: &Image,
        unix_millis: u64,
        request: &Request,
    ) -> Result<(), LoadError> {
        let ((tick, grid), schema): (_, Schema) = (image.clock_and_grid()?, image.schema()?);
        let area = request.area.map_or(grid.bounds, |corners| {
            let [min, max] = corners.map(|[x, y]| Position::new(x, y, 0.0));
            Rect::between(&grid, min, max)
        });
        let mut all = Vec::from_iter(image.dots(request.space, area));
        let omitted = all.len().saturating_sub(MAX_DOTS);
        if omitted > 0 {
            all.select_nth_unstable_by_key(MAX_DOTS, |dot| (dot.player.is_none(), dot.id));
            all.truncate(MAX_DOTS);
        }
        let dots = all.into_iter().map(|dot| {
            let entity = *self.indices.entry(dot.id).or_insert_with(|| {
                self.entities.push(PastEntity {
                    id: dot.id.to_string(),
                    class: schema
                        .class(dot.class)
                        .map(|it| it.name.clone())
                        .unwrap_or_default(),
                    player: dot.player.map(|name| name.to_string()),
                });
                self.entities.len() - 1
            });
            let node = dot.node.map(|name| {
                let known = self.nodes.iter().position(|known| known == name);
                known.unwrap_or_else(|| {
                    self.nodes.push(name.to_owned());
                    self.nodes.len() - 1
                })
            });
            let [x, y] = [dot.point.x, dot.point.y].map(|steps| grid.units(steps) as f32);
            (entity, x, y, node)
        });
        let dots = dots.collect();
        self.frames.push(PastFrame {
            tick: tick.0,
            unix_millis,
            dots,
            omitted,
        });
        Ok(())
    }
}
