//! Numbers, with a decimal point or a decimal comma. One file uses one of them.

use super::TraceError;
use super::columns::{TIME, X, Y};
use super::table::Table;

/// No time or coordinate is larger, so that sums and squares of them stay finite.
const LARGEST: f64 = 1e20;

/// What may stand between thousands.
pub const MARKS: [char; 6] = ['.', ',', ' ', '\'', '\u{a0}', '\u{202f}'];

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Notation {
    decimal: char,
}

const POINT: Notation = Notation { decimal: '.' };
const COMMA: Notation = Notation { decimal: ',' };

impl Notation {
    /// The notation of the first value that only one of them can read.
    pub fn of(table: &Table) -> Result<Self, TraceError> {
        let mut doubtful = None;
        for (row, role) in (0..table.len()).flat_map(|row| [(row, TIME), (row, X), (row, Y)]) {
            let text = table.field(row, role);
            if !text.contains(['.', ',']) {
                continue;
            }
            match (POINT.read(text), COMMA.read(text)) {
                (Some(_), None) => return Ok(POINT),
                (None, Some(_)) => return Ok(COMMA),
                // Semicolons are the mark of lands that write 1.234 for a thousand and more.
                (Some(_), Some(_)) if text.contains(',') || table.separator == b';' => {
                    doubtful = doubtful.or(Some((row, role)));
                }
                _ => {}
            }
        }
        let problem = "could have decimals or thousands; save the numbers as 1234 or 1.2340";
        doubtful.map_or(
            Ok(POINT),
            |(row, role)| Err(table.fault(row, role, problem)),
        )
    }

    pub fn field(self, table: &Table, row: usize, role: usize) -> Result<f64, TraceError> {
        let number = self.read(table.field(row, role));
        number.ok_or_else(|| table.bad_field(row, role, "a number within ±1e20"))
    }

    pub fn read(self, text: &str) -> Option<f64> {
        let plain = (self == POINT).then(|| text.parse().ok()).flatten();
        let number: f64 = plain.or_else(|| self.respell(text)?.parse().ok())?;
        // Adding zero turns -0 into 0, which would sort apart.
        (number.abs() <= LARGEST).then_some(number + 0.0)
    }

    /// Drops the marks between thousands, which must stand three digits apart.
    fn respell(self, text: &str) -> Option<String> {
        let text = text.replace('−', "-");
        let (whole, fraction) = text.split_once(self.decimal).unwrap_or((&text, ""));

        let groups: Vec<_> = whole.split(MARKS).collect();
        let lead = groups[0].trim_start_matches(['-', '+']);
        let grouped = (1..=3).contains(&lead.len())
            && !lead.starts_with('0')
            && groups[1..].iter().all(|group| group.len() == 3);
        let point = if fraction.is_empty() { "" } else { "." };
        (groups.len() == 1 || grouped).then(|| [&groups.concat(), point, fraction].concat())
    }
}
