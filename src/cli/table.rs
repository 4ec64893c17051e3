//! Rows of text in columns, and how values are shown in them.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Map, Value};

/// A title, and how to show one row's value.
pub type Column<T> = (&'static str, fn(&T) -> String);

/// The first `word_columns` are set to the left; the rest hold numbers, and are set to the right.
pub fn table<T>(rows: &[T], columns: &[Column<T>], word_columns: usize) -> String {
    let mut lines = vec![Vec::new(); rows.len() + 1];
    for (column, (title, show)) in columns.iter().enumerate() {
        let mut texts = vec![(*title).to_owned()];
        texts.extend(rows.iter().map(|row| super::printable(&show(row))));
        let width = texts.iter().map(|text| text.chars().count()).max();
        let width = width.unwrap_or_default();
        for (line, text) in lines.iter_mut().zip(texts) {
            line.push(if column < word_columns {
                format!("{text:<width$}")
            } else {
                format!("{text:>width$}")
            });
        }
    }
    let lines = lines
        .iter()
        .map(|line| line.join("  ").trim_end().to_owned());
    Vec::from_iter(lines).join("\n")
}

pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// A string as it is, null as a dash, and any other value as its JSON.
pub fn text(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn position(value: &Value) -> String {
    let axes = value.as_array().map(|axes| {
        let axes = axes.iter().filter_map(Value::as_f64);
        Vec::from_iter(axes.map(|axis| format!("{axis:.1}"))).join(", ")
    });
    or_dash(axes)
}

/// In RFC 3339, which has no dates past the year 9999.
pub fn date(unix_seconds: u64) -> String {
    let time = UNIX_EPOCH + Duration::from_secs(unix_seconds.min(253_402_300_799));
    humantime::format_rfc3339_seconds(time).to_string()
}

/// A game's bytes in quotes, as text if they are that.
pub fn quoted(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(text) => format!("{text:?}"),
        Err(_) => format!("\"{}\"", bytes.escape_ascii()),
    }
}

/// A line for each fact that is known, and then one for each of an entity's fields.
pub fn facts<'a>(
    facts: impl IntoIterator<Item = (&'a str, Option<String>)>,
    fields: Option<&Map<String, Value>>,
) -> String {
    let facts = (facts.into_iter()).filter_map(|(name, text)| Some(format!("{name:9} {}", text?)));
    let fields = (fields.into_iter().flatten()).map(|(name, value)| format!(".{name:8} {value}"));
    Vec::from_iter(facts.chain(fields).map(|line| super::printable(&line))).join("\n")
}
