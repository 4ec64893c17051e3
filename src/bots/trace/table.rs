//! From bytes to the text of the four columns: the encoding, the separator, the header, and the
//! lines that hold no row.

use super::columns::{self, Columns, ID, TIME, X, Y};
use super::{MAX_ROWS, TraceError, quoted};

/// The header and the separator are looked for in this many lines.
const HEAD_LINES: usize = 500;

/// Those that are least likely inside a value come first. A space stands for any run of blanks.
const SEPARATORS: [u8; 5] = *b"\t;|, ";

pub struct Table {
    pub columns: Columns,
    pub separator: u8,
    /// The lines above the header.
    pub preamble: String,
    /// The header's name for the time, and any unit on the line below it.
    pub time_label: String,
    /// Every field, end to end.
    text: String,
    ends: Vec<usize>,
    lines: Vec<usize>,
}

/// The file's text, with `\n` for every line end.
pub fn decode(bytes: &[u8]) -> Result<String, TraceError> {
    let wide = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units)
    };
    let text = match bytes {
        [0x1f, 0x8b, ..] | [b'P', b'K', 3, 4, ..] | [b'P', b'A', b'R', b'1', ..] => {
            let problem = "this is an archive, a workbook or Parquet; unpack it, or save it as CSV";
            return Err(TraceError(problem.to_owned()));
        }
        [0xff, 0xfe, ..] | [1..=255, 0, 1..=255, 0, ..] => wide(bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=255, 0, 1..=255, ..] => wide(bytes, u16::from_be_bytes),
        // In a legacy encoding, a byte for a letter at least keeps different names different.
        _ => str::from_utf8(bytes).map_or_else(
            |_| bytes.iter().copied().map(char::from).collect(),
            Into::into,
        ),
    };
    let text = text
        .trim_start_matches('\u{feff}')
        .trim_end_matches('\u{1a}');
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    // A spreadsheet's errors start as comments do.
    let errors = [
        "#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!",
    ];
    (line.starts_with(['#', '%']) || line.starts_with("//"))
        && !errors.iter().any(|it| line.starts_with(it))
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true);
    builder.delimiter(separator).from_reader(text.as_bytes())
}

fn tidy(field: &str) -> &str {
    let field = field.trim();
    let inner = field.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
    inner.unwrap_or(field)
}

/// A record's fields. A run of spaces is one separator.
fn fields(record: &csv::StringRecord, separator: u8) -> impl Iterator<Item = &str> {
    let counts = move |field: &&str| separator != b' ' || !field.is_empty();
    record.iter().filter(counts).map(tidy)
}

fn split(line: &str, separator: u8) -> Vec<String> {
    let line = match separator {
        b' ' => &line.replace('\t', " "),
        _ => line,
    };
    let record = reader(line, separator).into_records().flatten().next();
    let owned = |record| fields(&record, separator).map(Into::into).collect();
    record.map(owned).unwrap_or_default()
}

/// The separator that gives most lines at least four fields, or failing that, two.
fn separator(head: &[&str]) -> u8 {
    let rows = || head.iter().filter(|line| !is_comment(line));
    let numeric = |field: &&String| field.contains(|it: char| it.is_ascii_digit());
    let score = |separator: u8| {
        let widths = rows().map(|line| split(line, separator).iter().filter(numeric).count());
        widths.fold((0, 0), |(three, two), width| {
            (
                three + usize::from(width >= 3),
                two + usize::from(width >= 2),
            )
        })
    };
    let best = SEPARATORS.into_iter().rev().max_by_key(|&it| score(it));
    best.filter(|&it| score(it).1 > 0).unwrap_or(b',')
}

/// The header's line and names: the last line above the rows that names most of the columns.
fn header(head: &[&str], separator: u8, chosen: Option<&str>) -> Option<(usize, Vec<String>)> {
    let mut best = None;
    for (index, line) in head.iter().enumerate() {
        let bare = line.trim_start_matches(['#', '%', '/']);
        let mut names = split(bare, separator);
        if is_comment(line) && names.len() < 4 {
            let splits = SEPARATORS.into_iter().map(|it| split(bare, it));
            names = splits.into_iter().find(|it| it.len() >= 4).unwrap_or(names);
        }
        let numeric = |name: &&String| {
            name.trim_start_matches(['-', '+', '−', '.'])
                .starts_with(char::is_numeric)
        };
        if names.iter().filter(numeric).count() >= 3 {
            match is_comment(line) || best.is_none() {
                true => continue,
                false => break,
            }
        }
        let known = columns::recognised(&names, chosen);
        let plausible = match is_comment(line) {
            true => known >= 3,
            false => names.len() >= 3 && !names.iter().any(|it| numeric(&it)) || known >= 2,
        };
        let rank = (known.min(names.len()), !is_comment(line));
        if plausible && best.as_ref().is_none_or(|(most, _)| rank >= *most) {
            best = Some((rank, (index, names)));
        }
    }
    best.map(|(_, header)| header)
}

impl Table {
    pub fn read(text: &str, chosen: Option<&str>) -> Result<Self, TraceError> {
        if text.trim().is_empty() {
            return Err(TraceError("the file is empty".to_owned()));
        }
        let head: Vec<_> = text.split('\n').take(HEAD_LINES).collect();
        let separator = separator(&head);
        let (above, names) = header(&head, separator, chosen)
            .map_or((0, Vec::new()), |(line, names)| (line + 1, names));
        let columns = Columns::choose(&names, chosen)?;
        let mut table = Self {
            separator,
            preamble: head[..above].join("\n"),
            time_label: columns.names[TIME].clone(),
            columns,
            text: String::new(),
            ends: vec![0],
            lines: Vec::new(),
        };
        let start: usize = head[..above].iter().map(|line| line.len() + 1).sum();
        let body = text.get(start..).unwrap_or_default();
        match separator {
            b' ' => table.read_rows(&body.replace('\t', " "), above, names.len())?,
            _ => table.read_rows(body, above, names.len())?,
        }
        if table.lines.is_empty() {
            let problem = "there are no rows, other than the header and comments";
            return Err(TraceError(problem.to_owned()));
        }
        let last = table.len() - 1;
        let is_total = |row| columns::mentions(table.field(row, ID), "total totals sum");
        if is_total(last) && !(0..last).any(is_total) {
            return Err(table.fault(last, ID, "marks a row of totals; remove it"));
        }
        Ok(table)
    }

    fn read_rows(&mut self, body: &str, above: usize, width: usize) -> Result<(), TraceError> {
        let (mut reader, mut record) = (reader(body, self.separator), csv::StringRecord::new());
        let unreadable = |error: csv::Error| TraceError(format!("this is not a table: {error}"));
        while reader.read_record(&mut record).map_err(unreadable)? {
            let (line, byte) = record
                .position()
                .map_or((1, 0), |it| (it.line(), it.byte()));
            // A record's position is that of any empty lines before it.
            let empty = body
                .bytes()
                .skip(byte as usize)
                .take_while(|&it| it == b'\n');
            let line = above + line as usize + empty.count();
            let all: smallvec::SmallVec<[&str; 24]> = fields(&record, self.separator).collect();
            let row = (self.columns.places).map(|place| all.get(place).copied().unwrap_or(""));
            if all.first().is_some_and(|first| is_comment(first)) {
                if let Some(swallowed) = all.iter().find(|field| field.contains('\n')) {
                    let problem = format!("the quote before {} is not closed", quoted(swallowed));
                    return Err(TraceError::at(line, problem));
                }
            } else if ![TIME, X, Y]
                .iter()
                .any(|&it| row[it].contains(char::is_numeric))
            {
                // A rule, a line of units, or the header again.
                if self.lines.is_empty() {
                    self.time_label = format!("{} {}", self.time_label, row[TIME]);
                }
            } else if width > 0 && all.iter().skip(width).any(|field| !field.is_empty()) {
                let problem = format!(
                    "{} values under a header of {width}; quote those that hold the separator",
                    all.len()
                );
                return Err(TraceError::at(line, problem));
            } else if let Some(open) = all.iter().find(|it| it.matches('\n').nth(8).is_some()) {
                let problem = format!("the quote before {} is not closed", quoted(open));
                return Err(TraceError::at(line, problem));
            } else {
                self.push(line, row)?;
            }
        }
        Ok(())
    }

    fn push(&mut self, line: usize, row: [&str; 4]) -> Result<(), TraceError> {
        if self.len() == MAX_ROWS {
            let problem = format!("a trace has at most {MAX_ROWS} rows; thin it, or cut it up");
            return Err(TraceError::at(line, problem));
        }
        for role in [TIME, ID, X, Y] {
            self.text.push_str(row[role]);
            self.ends.push(self.text.len());
        }
        self.lines.push(line);
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    pub fn field(&self, row: usize, role: usize) -> &str {
        let at = 4 * row + role;
        &self.text[self.ends[at]..self.ends[at + 1]]
    }

    /// An error that starts with a field's line, value and column.
    pub fn fault(&self, row: usize, role: usize, problem: &str) -> TraceError {
        let (value, name) = (
            quoted(self.field(row, role)),
            quoted(&self.columns.names[role]),
        );
        TraceError::at(
            self.lines[row],
            format!("{value} in column {name} {problem}"),
        )
    }

    pub fn bad_field(&self, row: usize, role: usize, expected: &str) -> TraceError {
        self.fault(
            row,
            role,
            &format!("is not {expected}; correct it, or remove the row"),
        )
    }
}
