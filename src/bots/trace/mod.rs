//! Movement traces, as people save them.
//!
//! The same movement gives the same [`Trace`] whatever the file's encoding, separator, column
//! order or row order. What could be read in two ways is refused, with the fix.

mod columns;
mod numbers;
mod table;
#[cfg(test)]
mod tests;
mod times;

use rustc_hash::FxHashMap;

use numbers::Notation;
use table::Table;

/// The most rows that a trace may have.
pub const MAX_ROWS: usize = 100_000_000;

const METRES_A_DEGREE: f64 = 111_195.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    /// Seconds from the first row.
    pub t: f64,
    /// An index into [`Trace::movers`].
    pub mover: u32,
    pub x: f64,
    pub y: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    /// By time, then by mover. Never empty.
    pub rows: Vec<Row>,
    /// In order: numbers by value, then other names.
    pub movers: Vec<String>,
    pub min: [f64; 2],
    pub max: [f64; 2],
    /// Each distinct time of `rows` as the file counts it; for dates, in seconds from the first.
    pub stamps: Vec<f64>,
    /// What was assumed or converted, for the user to see.
    pub notes: Vec<String>,
}

/// One line that says what is wrong, where, and what to do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TraceError(String);

impl TraceError {
    fn at(line: usize, problem: impl std::fmt::Display) -> Self {
        Self(format!("line {line}: {problem}"))
    }
}

/// A user's text, short and safe to print.
fn quoted(text: &str) -> String {
    let start: String = text.chars().take(40).collect();
    let rest = if start.len() < text.len() { "…" } else { "" };
    format!("{:?}", start + rest)
}

impl Trace {
    /// `columns` is `TIME,ID,X,Y`, each a name from the header or a number from 1.
    pub fn parse(bytes: &[u8], columns: Option<&str>) -> Result<Self, TraceError> {
        let table = Table::read(&table::decode(bytes)?, columns)?;
        let mut notes = Vec::new();
        let notation = Notation::of(&table)?;
        let (stamps, per_second) = times::read(&table, notation, &mut notes)?;
        let (movers, indices) = movers(&table)?;
        let mut rows = Vec::with_capacity(stamps.len());
        for (row, (t, mover)) in stamps.into_iter().zip(indices).enumerate() {
            let x = notation.field(&table, row, columns::X)?;
            let y = notation.field(&table, row, columns::Y)?;
            rows.push(Row { t, mover, x, y });
        }
        rows.sort_by(|a, b| {
            let order = a.t.total_cmp(&b.t).then(a.mover.cmp(&b.mover));
            order.then(a.x.total_cmp(&b.x)).then(a.y.total_cmp(&b.y))
        });
        let start = rows[0].t;
        let mut stamps = Vec::new();
        let mut last = -1.0;
        for row in &mut rows {
            // To the microsecond, so that rounding does not depend on when the clock started.
            let t = ((row.t - start) / per_second * 1e6).round() / 1e6;
            if t != last {
                stamps.push(row.t);
            }
            (row.t, last) = (t, t);
        }
        if table.columns.are_degrees() && to_metres(&mut rows) {
            notes.push("longitude and latitude are converted to metres".to_owned());
        }
        let (min, max) = extent(&rows);
        Ok(Self {
            rows,
            movers,
            min,
            max,
            stamps,
            notes,
        })
    }

    /// From the first row to the last.
    pub fn seconds(&self) -> f64 {
        self.rows.last().map_or(0.0, |row| row.t)
    }
}

/// The movers in order, and each row's index among them.
fn movers(table: &Table) -> Result<(Vec<String>, Vec<u32>), TraceError> {
    let mut seen = FxHashMap::default();
    let mut indices = Vec::with_capacity(table.len());
    for row in 0..table.len() {
        let name = table.field(row, columns::ID);
        if name.is_empty() {
            return Err(table.bad_field(row, columns::ID, "a mover's ID"));
        }
        // Spreadsheets turn 7 into 7.0.
        let whole = |name: &&str| name.parse::<i64>().is_ok();
        let name = name.strip_suffix(".0").filter(whole).unwrap_or(name);
        let next = seen.len() as u32;
        indices.push(*seen.entry(name).or_insert(next));
    }
    let mut names: Vec<_> = seen.into_iter().collect();
    let value = |name: &str| {
        name.replace(numbers::MARKS, "")
            .parse()
            .unwrap_or(i128::MAX)
    };
    names.sort_by_cached_key(|&(name, _)| (value(name), name));
    let mut ranks = vec![0; names.len()];
    for (rank, &(_, index)) in (0..).zip(&names) {
        ranks[index as usize] = rank;
    }
    indices.iter_mut().for_each(|it| *it = ranks[*it as usize]);
    let names = names.into_iter().map(|(name, _)| name.to_owned());
    Ok((names.collect(), indices))
}

fn extent(rows: &[Row]) -> ([f64; 2], [f64; 2]) {
    let nothing = ([f64::INFINITY; 2], [f64::NEG_INFINITY; 2]);
    rows.iter().fold(nothing, |(min, max), row| {
        let low = [min[0].min(row.x), min[1].min(row.y)];
        (low, [max[0].max(row.x), max[1].max(row.y)])
    })
}

/// Flattens the globe around the rows' middle, unless they cannot be degrees.
fn to_metres(rows: &mut [Row]) -> bool {
    let (min, max) = extent(rows);
    if min[0] < -180.0 || max[0] > 360.0 || min[1] < -90.0 || max[1] > 91.0 {
        return false;
    }
    let shrink = min[1].midpoint(max[1]).to_radians().cos().abs();
    for row in rows {
        row.x = (row.x - min[0]) * METRES_A_DEGREE * shrink;
        row.y = (row.y - min[1]) * METRES_A_DEGREE;
    }
    true
}
