//! The time column: seconds, smaller units, frames, times of day, or dates.

use chrono::{DateTime, NaiveDate, NaiveTime};

use super::TraceError;
use super::columns::{TIME, mentions};
use super::numbers::Notation;
use super::table::Table;

/// Ways to write a date that cannot be taken for each other.
const DATES: [&str; 6] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d %B %Y",
    "%d-%B-%Y",
    "%B %d, %Y",
];
const DAY_FIRST: &str = "%d/%m/%Y";
const MONTH_FIRST: &str = "%m/%d/%Y";
const CLOCKS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];

/// Each row's time, and how many of those make a second.
pub fn read(
    table: &Table,
    notation: Notation,
    notes: &mut Vec<String>,
) -> Result<(Vec<f64>, f64), TraceError> {
    if notation.read(table.field(0, TIME)).is_none() {
        return Ok((dates(table)?, 1.0));
    }
    let stamps = (0..table.len()).map(|row| notation.field(table, row, TIME));
    let stamps = stamps.collect::<Result<Vec<_>, _>>()?;
    let earliest = stamps.iter().copied().fold(f64::INFINITY, f64::min);
    if are_days(table, &stamps, earliest) {
        notes.push("time is read as a spreadsheet's dates, in days".to_owned());
        let seconds = |day: f64| ((day - earliest) * 86_400e3).round() / 1e3;
        return Ok((stamps.into_iter().map(seconds).collect(), 1.0));
    }
    Ok((stamps, per_second(table, earliest, notes)))
}

/// Whether these are days since 1900: they fall between 1990 and 2100, and are either called
/// dates, or would make a trace of under a second.
fn are_days(table: &Table, stamps: &[f64], earliest: f64) -> bool {
    let latest = stamps.iter().copied().fold(earliest, f64::max);
    let brief = latest > earliest && latest < earliest + 1.0;
    let called_dates = table.time_label.to_lowercase().contains("date");
    earliest > 32_874.0 && latest < 73_051.0 && (brief || called_dates)
}

fn per_second(table: &Table, earliest: f64, notes: &mut Vec<String>) -> f64 {
    let labelled = |list| mentions(&table.time_label, list);
    // As seconds since 1970, 1e11 would be in the year 5138.
    let (rate, unit) = if labelled("ns nanos nanoseconds") || earliest > 1e17 {
        (1e9, "nanoseconds".to_owned())
    } else if labelled("us µs micros microseconds") || earliest > 1e14 {
        (1e6, "microseconds".to_owned())
    } else if labelled("ms msec millis milliseconds") || earliest > 1e11 {
        (1e3, "milliseconds".to_owned())
    } else if labelled("min minutes") {
        (1.0 / 60.0, "minutes".to_owned())
    } else if !labelled("frame frames tick ticks step steps") {
        return 1.0;
    } else if let Some(rate) = frame_rate(&table.preamble) {
        (rate, format!("frames, {rate} a second"))
    } else {
        let unit = "one frame a second; a line \"# framerate: 20\" above the header sets the rate";
        (1.0, unit.to_owned())
    };
    notes.push(format!("time is read as {unit}"));
    rate
}

fn frame_rate(preamble: &str) -> Option<f64> {
    let names_it = |line: &&str| mentions(line, "framerate fps tickrate rate hz");
    let parts = (preamble.lines().filter(names_it))
        .flat_map(|line| line.split(|it: char| !it.is_ascii_digit() && it != '.'));
    let mut numbers = parts.filter_map(|part| part.parse().ok());
    numbers.find(|rate| (1e-6..1e9).contains(rate))
}

/// Seconds from the earliest row.
fn dates(table: &Table) -> Result<Vec<f64>, TraceError> {
    let all = |dates: &[&str]| {
        let mut last = None;
        let read = |row| {
            let text = table.field(row, TIME);
            if last.is_none_or(|(same, _)| same != text) {
                last = Some((text, microseconds(text, dates).ok_or(row)?));
            }
            Ok(last.map_or(0, |(_, time)| time))
        };
        let times = (0..table.len())
            .map(read)
            .collect::<Result<Vec<_>, usize>>()?;
        let start = times.iter().copied().min().unwrap_or(0);
        let seconds = |time: i64| time.abs_diff(start) as f64 / 1e6;
        Ok(times.into_iter().map(seconds).collect::<Vec<_>>())
    };
    let bad = |row| table.bad_field(row, TIME, "seconds, or a time like 2030-01-31T12:00:00");
    if !matches!(table.field(0, TIME).find('/'), Some(1 | 2)) {
        return all(&DATES).map_err(bad);
    }
    match (all(&[DAY_FIRST]), all(&[MONTH_FIRST])) {
        (Ok(one), Ok(other)) if one != other => {
            let problem = "could be day first or month first; save dates as 2030-01-31";
            Err(table.fault(0, TIME, problem))
        }
        (Ok(times), _) | (_, Ok(times)) => Ok(times),
        (Err(one), Err(other)) => Err(bad(usize::max(one, other))),
    }
}

/// Since 1970, or since midnight for a time of day. With no offset, a time is taken as UTC.
fn microseconds(text: &str, dates: &[&str]) -> Option<i64> {
    let date = |format: &&str| NaiveDate::parse_and_remainder(text, format).ok();
    let (day, rest) = dates
        .iter()
        .find_map(date)
        .unwrap_or((NaiveDate::default(), text));
    let rest = rest
        .trim_start_matches(['T', 't', ' ', ',', '_'])
        .replace(',', ".");
    let rest = rest
        .trim_end_matches("UTC")
        .trim_end_matches(['Z', 'z'])
        .trim();
    let (clock, offset) = rest.split_at(rest.find(['+', '-']).unwrap_or(rest.len()));
    let time = match clock.trim() {
        "" if rest.len() < text.len() && text.len() > 5 => NaiveTime::MIN,
        clock => {
            (CLOCKS.iter()).find_map(|format| NaiveTime::parse_from_str(clock, format).ok())?
        }
    };
    let behind = match offset {
        "" => 0,
        _ => DateTime::parse_from_str(&format!("1970-01-01 00:00 {offset}"), "%F %R %#z")
            .ok()?
            .timestamp_micros(),
    };
    let local = day.and_time(time);
    Some(local.and_utc().timestamp_micros() + behind)
}
