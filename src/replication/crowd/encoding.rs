//! A page's bytes for those who have it as of some frame.
//!
//! While an entity moves, its position is rounded, and of its changing fields only the far ones are
//! sent. Each of those is sent exactly once it has rested for half a second.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::classes::Traits;
use super::{Crowd, Page, PageId, Place, Presence, half_second};
use crate::model::Tick;
use crate::replication::details::placement_of;
use crate::replication::traffic::{Meter, Part};
use crate::wire::snapshot::{Arrival, PageWriter, PlaceStep, Placement, put_point};
use crate::wire::{fields_in, put_value, put_varint};
use crate::world::{Entities, Row, Slot};

/// With more than this kept, it starts afresh.
const MAX_CACHED_BYTES: usize = 4 << 20;

/// The pages that were encoded in this frame. Each thread has its own.
#[derive(Debug, Default)]
pub struct PageCache {
    frame: Tick,
    /// By page and baseline: where its bytes are, and how many entities they carry.
    known: FxHashMap<(PageId, Tick), (Range<usize>, usize)>,
    bytes: Vec<u8>,
    writer: PageWriter,
}

impl PageCache {
    /// What a client lacks that has the page as of `baseline`, and how many entities that carries.
    pub fn get(
        &mut self,
        (entities, crowd): (&Entities, &Crowd),
        (id, page): (PageId, &Page),
        baseline: Tick,
    ) -> (&[u8], usize) {
        if self.frame != crowd.frame || self.bytes.len() > MAX_CACHED_BYTES {
            self.frame = crowd.frame;
            self.known.clear();
            self.bytes.clear();
        }
        let (range, carried) = self.known.entry((id, baseline)).or_insert_with(|| {
            let start = self.bytes.len();
            let carried = encode((entities, crowd), page, baseline, &mut self.writer);
            self.writer.finish(&mut self.bytes);
            (start..self.bytes.len(), carried)
        });
        (&self.bytes[range.clone()], *carried)
    }
}

fn encode(
    (entities, crowd): (&Entities, &Crowd),
    page: &Page,
    baseline: Tick,
    writer: &mut PageWriter,
) -> usize {
    let [low, high] = page
        .bounds()
        .map_or_else(Default::default, |_| page.corners);
    writer.begin(low, high);
    let mut carried = 0;
    for (at, place) in page.places.iter().enumerate() {
        let step = match place.presence {
            Presence::Taken => {
                let row = entities
                    .table()
                    .row_near(place.slot, &mut { place.row_hint });
                let known = (crowd.classes.get(row.class), baseline);
                if let Some((step, _)) =
                    put_changes(entities, (row, place), known, &mut writer.bytes)
                {
                    let tick = entities.tick_of_row(row, place.slot);
                    writer.put(at, step, entities.published().since(tick));
                    carried += 1;
                }
                continue;
            }
            _ if place.since <= baseline => continue,
            Presence::Destroyed => {
                put_varint(&mut writer.bytes, place.entity.0);
                PlaceStep::Destroy
            }
            // A client that never heard of the one who has gone may have an earlier one there.
            presence => PlaceStep::Leave {
                lingers: presence == Presence::Moved || place.moved > baseline,
            },
        };
        writer.put(at, step, 0);
    }
    carried
}

/// Counts a page that took so many `bytes` for a client that had it as of `baseline`.
pub fn measure(
    (entities, crowd): (&Entities, &Crowd),
    (page, baseline): (&Page, Tick),
    mut bytes: usize,
    meter: &mut Meter,
) {
    let (mut classes, mut out) = (Vec::new(), Vec::new());
    for place in page
        .places
        .iter()
        .filter(|it| it.presence == Presence::Taken)
    {
        let row = entities.table().row(place.slot);
        out.clear();
        let known = (crowd.classes.get(row.class), baseline);
        if let Some((step, fields)) = put_changes(entities, (row, place), known, &mut out) {
            let in_fields = meter.add_fields(entities, (place.slot, fields), None);
            bytes = bytes.saturating_sub(in_fields);
            if step == PlaceStep::Enter {
                meter.add(Part::Arrival(row.class), 8 * (out.len() - in_fields));
                bytes = bytes.saturating_sub(out.len() - in_fields);
            }
            classes.push(row.class);
        }
    }
    // The moves are packed together, in about as many bits each.
    for class in &classes {
        meter.add(Part::Position(*class), 8 * bytes / classes.len());
    }
}

/// Returns the step that the bytes go with and the fields among them, if the client lacks anything.
#[inline]
fn put_changes(
    entities: &Entities,
    (row, place): (&Row, &Place),
    (traits, baseline): (Traits, Tick),
    out: &mut Vec<u8>,
) -> Option<(PlaceStep, u64)> {
    if place.since > baseline {
        put_whole(entities, (row, place.slot), traits, out);
        let fields = visible(entities, (row, place.slot), traits);
        return Some((PlaceStep::Enter, fields));
    }
    let (frame, rest) = (entities.published(), half_second(entities));
    let has_rested = |changed: Tick| frame.since(changed) >= rest;
    let has_come_to_rest = |changed: Tick| has_rested(changed) && baseline.since(changed) < rest;
    let (mut fields, mut placement) = (0, None);
    if baseline.since(row.shown()) < rest {
        for number in fields_in(visible(entities, (row, place.slot), traits)) {
            let changed = row.fields[number].changed;
            let is_due = match traits.far >> number & 1 {
                1 => changed > baseline,
                _ => has_come_to_rest(changed),
            };
            fields |= u64::from(is_due) << number;
        }
        let is_placed = entities.table().record(place.slot).placed > baseline;
        placement = is_placed.then(|| placement_of(entities, place.slot));
    }
    let detail = fields != 0 || placement.is_some();
    let step = match has_rested(place.moved) {
        true if detail || has_come_to_rest(place.moved) => {
            put_point(out, row.point);
            PlaceStep::Rest
        }
        false if detail || place.moved > baseline => PlaceStep::Move {
            to: row.point,
            detail,
        },
        _ => return None,
    };
    if detail || step == PlaceStep::Rest {
        put_detail(row, placement, fields, out);
    }
    Some((step, fields))
}

/// Unset fields are put too, since a client that has it by a seat keeps what is not named.
pub(super) fn put_whole(
    entities: &Entities,
    (row, slot): (&Row, Slot),
    traits: Traits,
    out: &mut Vec<u8>,
) {
    let arrival = Arrival {
        entity: entities.id(slot),
        class: row.class,
        point: row.point,
    };
    arrival.put(out);
    let fields = visible(entities, (row, slot), traits);
    put_detail(row, Some(placement_of(entities, slot)), fields, out);
}

/// The fields that it has, and that every client may see.
fn visible(entities: &Entities, (row, slot): (&Row, Slot), traits: Traits) -> u64 {
    let visibility = entities.table().record(slot).visibility.as_ref();
    let present = !u64::MAX.unbounded_shl(row.fields.len() as u32);
    traits.public & present & !visibility.map_or(0, |it| it.hidden)
}

fn put_detail(row: &Row, placement: Option<Placement>, fields: u64, out: &mut Vec<u8>) {
    Placement::put(placement, out);
    put_varint(out, fields);
    fields_in(fields).for_each(|number| put_value(out, row.value(number)));
}
