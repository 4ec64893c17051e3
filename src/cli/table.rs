//! Rows of text in columns.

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
