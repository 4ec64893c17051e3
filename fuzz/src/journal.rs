//! Segments of the journal, and records behind a good checksum. They are replayed onto a
//! checkpoint, and searched for entities' history. A world that opens must then run.

use std::sync::Arc;

use quadmesh::EntityId;
use quadmesh::world::archive::MemoryPacks;
use quadmesh::world::{
    EntityTrace, Image, JournalRecord, Pages, Position, World, keep_erasures, segment,
};

use crate::Target;
use crate::recording::RECORDING;
use crate::roles::{DaemonRole, hasty_settings};
use crate::script::Record;
use crate::store::{PAGE, page_records, serve, take_page};

const EFFECTS: u8 = 1;
const SEGMENT: u8 = 2;
/// How many entities' history is read.
const TRACED: usize = 4;

pub const JOURNAL: Target = Target {
    seeds,
    play,
    decodes: |_| false,
};

fn seeds() -> Vec<Vec<Record>> {
    let forms = |(pages, journal): &(Pages, Vec<JournalRecord>)| {
        let (position, mut file) = (Position::of(pages).unwrap().unwrap(), Vec::new());
        segment::encode(position.place(), 0, journal, &mut file);
        let effects = |record: &JournalRecord| Record::message(EFFECTS, record.effects.clone());
        let forms = [
            journal.iter().map(effects).collect(),
            vec![Record::message(SEGMENT, file)],
        ];
        forms.map(|records| [page_records(pages), records].concat())
    };
    RECORDING.journals.iter().flat_map(forms).collect()
}

fn play(script: &[Record]) -> u64 {
    let pages = Pages::from_iter(script.iter().filter_map(take_page));
    let Ok(Some(position)) = Position::of(&pages) else {
        return 0;
    };
    let mut journal = Vec::new();
    for Record { lane, bytes, .. } in script.iter().filter(|record| record.lane != PAGE) {
        let (number, bytes) = (
            position.number.wrapping_add(journal.len() as u64),
            bytes.clone().into(),
        );
        match *lane {
            SEGMENT => journal.extend(segment::decode(&bytes, (position.chain, number)).0),
            _ => journal.push(JournalRecord {
                number,
                unix_millis: 0,
                effects: bytes,
            }),
        }
    }
    trace(&pages, &journal);
    let replayed = Image::new(&pages, position).and_then(|mut image| {
        journal.iter().try_for_each(|record| image.apply(record))?;
        image.into_pages()
    });
    let Ok(replayed) = replayed else {
        return 0;
    };
    drop(keep_erasures(
        (&pages, Arc::new(MemoryPacks::default())),
        &replayed,
    ));
    let progress = DaemonRole::open(replayed).map_or(0, serve);
    progress.min(1) * journal.len() as u64
}

fn trace(pages: &Pages, journal: &[JournalRecord]) {
    for id in traced().iter().copied() {
        if let Ok(mut trace) = EntityTrace::new(pages, id) {
            let mut later = journal.iter().skip(1);
            drop(later.try_for_each(|record| trace.follow(record).map(drop)));
        }
    }
}

/// Some entities of the recording, from its oldest to its newest.
fn traced() -> &'static [EntityId] {
    static TRACED_IDS: std::sync::LazyLock<Vec<EntityId>> = std::sync::LazyLock::new(|| {
        let (settings, pages) = (hasty_settings(), RECORDING.stores.last().unwrap());
        let rules = (settings.rules, settings.tile_side());
        let world = World::open(rules, pages, 1, 1).unwrap();
        let ids = Vec::from_iter(world.table().slots().map(|slot| world.entities.id(slot)));
        let spread = ids.iter().step_by(ids.len().div_ceil(TRACED));
        spread.copied().collect()
    });
    &TRACED_IDS
}
