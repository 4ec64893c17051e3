//! The formats that are packed by hand, against `packed.txt`.

use std::sync::Arc;

use quadmesh::model::{
    Change, ClassId, EntityId, Handle, NodeId, Patch, Point, SpaceId, Tick, Value, member_key,
};
use quadmesh::wire::client::InputPacket;
use quadmesh::wire::snapshot::{
    Arrival, Header, Inputs, Levels, Mode, Nudges, OwnSeats, PageNews, PageReader, PageWriter,
    PlaceStep, Placement, Reader, Step, Writer, put_point,
};
use quadmesh::wire::{self, Cursor, Update, UpdateReader, UpdateWriter};
use quadmesh::{FieldType, Quantised, Rotation, Vector};

use crate::golden::matching;

const FIVE: Value = Value::Uint(5);

fn text(text: &str) -> Value {
    Value::Text(Arc::new(text.into()))
}

/// The case that stands for a kind of value. A new kind does not compile until it has one.
fn case_for(value: &Value) -> &'static str {
    match value {
        Value::Unset => "unset",
        Value::Uint(_) => "short-unsigned",
        Value::Int(_) => "signed",
        Value::Float(_) => "single",
        Value::Vector(_) => "vector-in-steps",
        Value::Rotation(_) => "short-rotation",
        Value::Text(_) => "text",
        Value::Bytes(_) => "bytes",
        Value::List(_) => "list",
        Value::Map(_) => "map",
    }
}

fn check_change(name: &str, change: Change) {
    let mut bytes = Vec::new();
    match &change {
        Change::Whole(value) => wire::put_value(&mut bytes, value),
        Change::Slots(_) => wire::put_change(&mut bytes, &change),
    }
    let golden = matching(name, &bytes);
    let mut cursor = Cursor(&golden);
    assert_eq!((cursor.change(), cursor.is_empty()), (Ok(change), true));
}

#[test]
fn values_and_patches_keep_their_bytes() {
    let [one, two] = [1, 2].map(Value::Uint);
    let kinds = [
        Value::Unset,
        Value::Uint(30),
        Value::Int(-3),
        Value::float(1.5),
        Vector([1.0, 0.0, -0.125]).to_value(),
        Rotation([0.0, 0.5, 0.0, -1.0]).to_value(),
        text("tôt"),
        Value::Bytes(Arc::new(vec![0, 255])),
        Value::list([one.clone(), text("hi")]),
        Value::map([(one.clone(), Value::Int(-1)), (two.clone(), Value::Unset)]),
    ];
    let others = [
        ("double", Value::float(0.1)),
        ("long-unsigned", Value::Uint(300)),
        ("struct", Value::map([(member_key("gold"), FIVE)])),
        ("vector-of-floats", Vector([0.0, 0.1, 2.0]).to_value()),
        ("half-turn", Rotation([1.0, 0.0, 0.0, 0.0]).to_value()),
        ("vector", Value::list([1.0, 2.0, -0.5].map(Value::float))),
        ("rotation", Value::list([0, 2048, 0, -4096].map(Value::Int))),
        ("quantised", Quantised::<100>(1.25).to_value()),
    ];
    let kinds = kinds.map(|value| (case_for(&value), value));
    for (name, value) in kinds.into_iter().chain(others) {
        check_change(name, Change::Whole(value));
    }
    let patch = Patch {
        len: 4,
        set: vec![(one, text("hi"))],
        removed: vec![two],
    };
    check_change("patch", Change::Slots(Box::new(patch)));

    let fields = vec![(1, FIVE), (9, text("hi"))];
    let golden = matching("proposed-fields", &wire::encode_fields(&fields));
    assert_eq!(wire::decode_fields(&golden), Ok(fields));
}

#[test]
fn updates_keep_their_bytes() {
    let updates = [
        (0, Point::new(1, -2, 0), 0),
        (3, Point::new(300, 0, -1), 0),
        (35, Point::default(), 1 | 1 << 7),
        (36, Point::new(-70_000, 1, 2), 0),
    ];
    let updates = updates.map(|(handle, step, fields)| Update {
        handle: Handle(handle),
        step,
        fields,
    });
    let mut writer = UpdateWriter::default();
    for update in updates {
        let out = writer.put(update);
        wire::fields_in(update.fields).for_each(|_| wire::put_value(out, &FIVE));
    }
    let golden = matching("updates", &writer.finish());
    let mut reader = UpdateReader::new(&golden);
    for update in updates {
        assert_eq!(reader.read(), Ok(Some(update)));
        for _ in wire::fields_in(update.fields) {
            assert_eq!(reader.cursor.value(), Ok(FIVE));
        }
    }
    assert_eq!(reader.read(), Ok(None));
}

#[test]
fn an_input_packet_keeps_its_bytes() {
    let mut input_packet = InputPacket {
        notices_read: 4,
        first_input: 41,
        arrived: 1000,
        ..InputPacket::default()
    };
    for snapshot in [297, 299, 300] {
        input_packet.acknowledge(snapshot);
    }
    let inputs = [(2997.25, &b"w"[..]), (2998.0, &[])];
    let mut bytes = Vec::new();
    input_packet.put(&mut bytes);
    for (shown, input) in inputs {
        InputPacket::put_input(&mut bytes, shown, input);
    }
    let golden = matching("input_packet", &bytes);
    let mut cursor = Cursor(&golden);
    assert_eq!(InputPacket::read(&mut cursor), Ok(input_packet));
    for input in inputs {
        let read = InputPacket::read_input(&mut cursor).unwrap();
        assert_eq!(InputPacket::open_input(read, Tick(3000)), input);
    }
    assert!(cursor.is_empty());
}

fn header(has_inputs: bool, own: Option<[u16; 2]>) -> Header {
    Header {
        number: 300,
        frame: Tick(1000),
        inputs: has_inputs.then_some(Inputs {
            applied: 40,
            received: 42,
        }),
        own: own.map(|[avatar, driven]| OwnSeats { avatar, driven }),
        levels: None,
    }
}

#[test]
fn the_headers_of_snapshots_keep_their_bytes() {
    for (name, header) in [
        ("empty-snapshot", header(false, None)),
        ("spectators-snapshot", header(true, None)),
        ("walkers-snapshot", header(true, Some([6, 6]))),
    ] {
        let mut bytes = Vec::new();
        Writer::default().finish(header, &mut bytes);
        let golden = matching(name, &bytes);
        let mut reader = Reader::new(&golden).unwrap();
        assert_eq!((reader.header, reader.step()), (header, Ok(None)));
    }
}

/// A placement, and a field with its value.
type Detail = (Option<Placement>, Option<(usize, Value)>);

/// A step, and the bytes that it calls for.
struct Entry {
    seat: u32,
    step: Step,
    mode: Mode,
    arrival: Option<Arrival>,
    detail: Option<Detail>,
}

fn a_step_of_each_kind() -> [Entry; 7] {
    let mode = |width, with_height, lag| Mode {
        width,
        with_height,
        lag,
        ..Mode::default()
    };
    let update = |moved, detail| Step::Update { moved, detail };
    let entry = |seat, step, detail| Entry {
        seat,
        step,
        mode: mode(12, true, 2),
        arrival: None,
        detail,
    };
    let rider = Placement {
        node: NodeId(4),
        space: Some(SpaceId(3)),
        parent: Some(EntityId(9)),
        teleports: 255,
    };
    let global = (Some(Placement::default()), Some((0, text("hi"))));
    let climb = update(Some(Point::new(2000, -2000, 9)), true);
    [
        Entry {
            mode: mode(5, false, 0),
            ..entry(0, update(Some(Point::new(1003, -7, 0)), false), None)
        },
        entry(6, climb, Some((None, Some((1, FIVE))))),
        entry(7, update(None, true), Some((Some(rider), None))),
        Entry {
            arrival: Some(Arrival {
                entity: EntityId(300),
                class: ClassId(2),
                point: Point::new(1, -2, 300),
            }),
            ..entry(8, Step::Enter, Some(global))
        },
        entry(9, Step::Leave, None),
        entry(10, Step::Destroy, None),
        entry(11, Step::Yield, None),
    ]
}

#[test]
fn each_step_of_a_snapshot_keeps_its_bytes() {
    let (mut writer, mut snapshot) = (Writer::default(), Vec::new());
    for entry in a_step_of_each_kind() {
        let mut bytes = Vec::new();
        entry.arrival.inspect(|arrival| arrival.put(&mut bytes));
        if let Some((placement, field)) = entry.detail {
            Placement::put(placement, &mut bytes);
            bytes.extend(wire::encode_fields(field.as_slice()));
        }
        writer.put(
            entry.seat,
            entry.step,
            (entry.mode, &Nudges::default()),
            &bytes,
        );
    }
    let header = header(true, Some([6, 0]));
    writer.finish(header, &mut snapshot);
    let golden = matching("drivers-snapshot", &snapshot);

    let mut reader = Reader::new(&golden).unwrap();
    assert_eq!(reader.header, header);
    for entry in a_step_of_each_kind() {
        let (seat, mut step) = reader.step().unwrap().unwrap();
        // A new kind of step does not compile here, until it has an entry.
        match &mut step {
            Step::Update { moved, .. } => {
                *moved = moved.map(|low| reader.resolve(low, Point::new(1000, -10, 0)));
            }
            Step::Enter => assert_eq!(Arrival::read(&mut reader.bytes).ok(), entry.arrival),
            Step::Leave | Step::Yield | Step::Destroy => {}
        }
        assert_eq!((seat, step), (entry.seat, entry.step));
        assert_eq!(reader.tick(), Tick(1000 - u64::from(entry.mode.lag)));
        if let Some((placement, field)) = entry.detail {
            assert_eq!(Placement::read(&mut reader.bytes), Ok(placement));
            let number = wire::fields_in(reader.bytes.varint().unwrap()).next();
            assert_eq!(number.map(|it| (it, reader.bytes.value().unwrap())), field);
        }
    }
    assert_eq!((reader.step(), reader.bytes.is_empty()), (Ok(None), true));
}

#[test]
fn nudges_keep_their_bytes() {
    let vector = |x: f32| Value::Vector([x.to_bits(), 0, 0]);
    let after = [Value::Rotation([0, 0, 2900, -2892]), vector(385.0 / 256.0)];
    let mut turn = Nudges::default();
    assert!(turn.add(3, &after[0], (0b1100, 20)) && turn.add(4, &after[1], (0b001, 3)));
    let step = Step::Update {
        moved: Some(Point::new(1003, -7, 0)),
        detail: false,
    };
    let mode = Mode {
        width: 5,
        ..Mode::default()
    };
    let (mut writer, mut snapshot) = (Writer::default(), Vec::new());
    for (seat, nudges) in (0..).zip([turn, Nudges::default(), turn]) {
        writer.put(seat, step, (mode, &nudges), &[]);
    }
    writer.finish(header(false, None), &mut snapshot);
    let golden = matching("turning-snapshot", &snapshot);

    let mut reader = Reader::new(&golden).unwrap();
    for turns in [true, false, true] {
        reader.step().unwrap().unwrap();
        let mut values = vec![Value::Unset; 3];
        values.extend([Value::Rotation([0, 0, 2880, -2910]), vector(1.5)]);
        reader.nudges().inspect(|it| it.apply(&mut values).unwrap());
        assert_eq!(values[3..] == after, turns);
    }
    assert_eq!(reader.step(), Ok(None));
}

#[test]
fn pages_keep_their_bytes() {
    let moved = |x, y, detail| PlaceStep::Move {
        to: Point::new(x, y, 7),
        detail,
    };
    // Each point is the middle of its cell.
    let steps = [
        (0, moved(1101, -1, false)),
        (3, moved(1001, -7, true)),
        (4, PlaceStep::Rest),
        (5, PlaceStep::Enter),
        (6, PlaceStep::Leave { lingers: true }),
        (7, PlaceStep::Destroy),
    ];
    let (mut writer, mut page) = (PageWriter::default(), Vec::new());
    writer.begin(Point::new(1000, -8, 7), Point::new(2000, 0, 7));
    for (place, step) in steps {
        writer.put(place, step, 2.min(place as u64));
    }
    writer.bytes.push(0);
    writer.bytes.extend(wire::encode_fields(&[(1, FIVE)]));
    put_point(&mut writer.bytes, Point::new(1, 2, 3));
    writer.bytes.extend([0, 0]);
    let arrival = Arrival {
        entity: EntityId(300),
        class: ClassId(2),
        point: Point::new(1, -2, 300),
    };
    arrival.put(&mut writer.bytes);
    writer.bytes.extend([0, 0, 9]);
    let details = writer.bytes.clone();
    writer.finish(&mut page);

    let drops =
        [(6, false), (40, true)].map(|(page, lingers)| (page, PageNews::Dropped { lingers }));
    let (mut writer, mut snapshot) = (Writer::default(), Vec::new());
    writer.put_page(5, PageNews::Steps, &page);
    drops
        .iter()
        .for_each(|(page, news)| writer.put_page(*page, *news, &[]));
    let levels = Some(Levels {
        period: 10,
        settled: Tick(975),
    });
    let header = Header {
        levels,
        ..header(false, None)
    };
    writer.finish(header, &mut snapshot);
    let golden = matching("crowded-snapshot", &snapshot);

    let mut reader = Reader::new(&golden).unwrap();
    assert_eq!((reader.header, reader.step()), (header, Ok(None)));
    let bytes = &mut reader.bytes;
    assert_eq!(PageNews::read(bytes), Ok((5, PageNews::Steps)));
    let mut page = PageReader::new(bytes).unwrap();
    assert!(std::iter::from_fn(|| page.step().unwrap()).eq(steps));
    assert_eq!(page.tick(Tick(1000)), Tick(998));
    assert_eq!(bytes.bytes(details.len() as u64), Ok(&details[..]));
    assert_eq!([(); 2].map(|()| PageNews::read(bytes).unwrap()), drops);
}
