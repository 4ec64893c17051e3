use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const CLEAN: &str = "t,id,x,y\n0,2,1234.5,-2\n0,10,3,4.25\n1.5,2,5,6\n";

fn parse(text: &str) -> Trace {
    Trace::parse(text.as_bytes(), None).unwrap_or_else(|error| panic!("{text:?}: {error}"))
}

fn refusal(text: &str, columns: Option<&str>) -> String {
    Trace::parse(text.as_bytes(), columns)
        .unwrap_err()
        .to_string()
}

/// The clean trace with other times, under another name.
fn timed(name: &str, first: &str, second: &str) -> String {
    format!("{name},id,x,y\n{first},2,1234.5,-2\n{first},10,3,4.25\n{second},2,5,6\n")
}

#[test]
fn a_clean_trace_is_read_as_written() {
    let trace = parse(CLEAN);
    let rows: Vec<_> = trace
        .rows
        .iter()
        .map(|it| (it.t, it.mover, it.x, it.y))
        .collect();
    assert_eq!(
        rows,
        [
            (0.0, 0, 1234.5, -2.0),
            (0.0, 1, 3.0, 4.25),
            (1.5, 0, 5.0, 6.0)
        ]
    );
    assert_eq!(trace.movers, ["2", "10"]);
    assert_eq!((trace.min, trace.max), ([3.0, -2.0], [1234.5, 6.0]));
    assert_eq!(trace.stamps, [0.0, 1.5]);
}

#[test]
fn ordinary_ways_to_save_it_give_the_same_trace() {
    let variants = [
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN
            .replace(',', ";")
            .replace('.', ",")
            .replace("1234", "1.234"),
        CLEAN.replace("1234.5", "\"1,234.5\""),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " | "),
        CLEAN.replace(',', "   "),
        CLEAN.replace(',', ", ").replace('\n', ",\r\n\r\n"),
        CLEAN.replace('\n', "\r").replace('-', "−"),
        CLEAN.replace(",10,", ",10.0,"),
        CLEAN.replace("t,id,x,y", "Time (s),PlayerID,posX,posY"),
        CLEAN.replace("t,id,x,y", "# t id x y"),
        CLEAN.replace("x,y\n", "x,y\ns,,m,m\n# a comment\n,,,\n"),
        format!("\u{feff}sep=,\nThe \"north map, day 3\n\n# x, y and time are exact\n{CLEAN}"),
        "y,vel_x,name,x,entity_id,t\n6,0,b,5,2,1.5\n4.25,0,a,3,10,0\n-2,0,b,1234.5,2,0".to_owned(),
    ];
    for variant in variants {
        assert_eq!(parse(&variant), parse(CLEAN), "{variant:?}");
    }
    let wide = format!("\u{feff}{CLEAN}");
    let wide: Vec<_> = wide.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(Trace::parse(&wide, None), Ok(parse(CLEAN)));
}

#[test]
fn dates_frames_and_small_units_become_seconds() {
    let variants = [
        timed("t", "2030-01-31T23:59:59Z", "2030-02-01 00:00:00.5"),
        timed(
            "t",
            "2030-01-31T12:00:00+05:30",
            "2030-01-31T01:30:01.5-0500",
        ),
        timed("t", "31/01/2030 23:59:59", "01/02/2030 00:00:00.5"),
        timed("t", "1/2/2030 11:59:59 AM", "1/2/2030 12:00:00.5 PM"),
        timed("t", "31 Jan 2030", "31.01.2030 00:00:01.5"),
        timed("t", "08:00", "08:00:01.5"),
        timed("time_ms", "500", "2000"),
        timed("BASEDATETIME", "47000.5", "47000.5000173611"),
        timed("timestamp", "1900000000000", "1900000001500"),
        timed("# framerate: 20.0\nFrame", "10", "40"),
    ];
    for variant in variants {
        assert_eq!(parse(&variant).rows, parse(CLEAN).rows, "{variant:?}");
    }
}

#[test]
fn degrees_become_metres_and_the_user_is_told() {
    let trace = parse("BaseDateTime,LON,LAT,MMSI\n0,10,59.995,1\n0,10.02,60.005,2\n");
    assert_eq!(trace.max.map(f64::round), [1112.0, 1112.0]);
    assert_eq!(
        trace.notes,
        ["longitude and latitude are converted to metres"]
    );
}

#[test]
fn columns_can_be_named_or_numbered() {
    let renamed = CLEAN.replace("t,id,x,y", "wann,wer,ost,nord");
    let headless = CLEAN.replace("t,id,x,y\n", "");
    for (text, columns) in [(&renamed, "wann,wer,Ost,4"), (&headless, "1,2,3,4")] {
        assert_eq!(
            Trace::parse(text.as_bytes(), Some(columns)),
            Ok(parse(CLEAN))
        );
        assert!(refusal(text, None).contains("--columns"));
    }
    assert!(refusal(CLEAN, Some("t,id,x")).contains("four"));
    assert!(refusal(CLEAN, Some("t,id,x,z")).contains("names \"z\""));
    assert!(refusal(CLEAN, Some("t,id,x,x")).contains("both x and y"));
}

#[test]
fn what_is_broken_or_could_mean_two_things_is_refused_with_its_cause() {
    let cases = [
        ("", "empty"),
        ("t,id,x,y\n", "no rows"),
        ("t,id,x\n0,1,2\n", "no column for y"),
        (
            "t,team_id,unit_id,x,y\n0,1,2,3,4\n",
            "\"team_id\", \"unit_id\"; name the columns",
        ),
        (
            "# hi\nt,id,x,y\n0,1,2,3\n\n1,1,NaN,3\n",
            "line 5: \"NaN\" in column \"x\"",
        ),
        ("t,id,x,y\n0,1,2\n", "line 2: \"\" in column \"y\""),
        ("t,id,x,y\n0,,2,3\n", "not a mover's ID"),
        ("t,id,x,y\nsoon,1,2,3\n", "\"soon\""),
        ("t,id,x,y\n0,1,2,5,3,5\n", "6 values under a header of 4"),
        ("t,id,x,y\n0,1,\"1,234\",3\n", "decimals or thousands"),
        (
            &timed("t", "01/02/2030", "02/02/2030"),
            "day first or month first",
        ),
        ("t,id,x,y\n0,1,2,3\n#DIV/0!,1,2,3\n", "line 3: \"#DIV/0!\""),
        ("id,t,x,y\n1,1,2,3\nTotal,1,2,3\n", "a row of totals"),
        ("PK\u{3}\u{4}", "save it as CSV"),
    ];
    for (text, cause) in cases {
        let message = refusal(text, None);
        assert!(message.contains(cause), "{text:?}: {message}");
    }
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_damaged_file_gives_a_sound_trace_or_one_line(
        damage in prop::collection::vec((0..CLEAN.len(), "[-0-9,;:/.\"#\n\t eé\u{0}]"), 1..6),
    ) {
        let mut bytes = CLEAN.as_bytes().to_vec();
        for (at, text) in damage {
            bytes.splice(at..=at, text.bytes());
        }
        match Trace::parse(&bytes, None) {
            Ok(trace) => prop_assert!(trace.rows.is_sorted_by_key(|row| row.t)),
            Err(error) => prop_assert!(!error.to_string().contains('\n')),
        }
    }
}
