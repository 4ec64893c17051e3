//! A small text file, however an editor or a shell saved it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// The file's text with `\n` line ends. Bytes of another encoding become U+FFFD, which does no
/// harm in a comment and is refused in a value.
pub fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than 1 MiB"));
    }
    let text = match bytes[..] {
        [0xff, 0xfe, ..] | [1..=127, 0, ..] => utf16(&bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=127, ..] => utf16(&bytes, u16::from_be_bytes),
        _ => String::from_utf8_lossy(&bytes).into_owned(),
    };
    // `copy` on Windows can leave Ctrl-Z at the end.
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\x1a');
    let text = text.replace("\r\r\n", "\n").replace("\r\n", "\n");
    Ok(text.replace('\r', "\n"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> String {
    let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
    String::from_utf16_lossy(&units)
}

/// The number of the line that holds the byte at `offset`, and that line.
pub fn line_at(text: &str, offset: usize) -> (usize, &str) {
    let before = &text.as_bytes()[..offset.min(text.len())];
    let index = before.iter().filter(|&&byte| byte == b'\n').count();
    (index + 1, text.lines().nth(index).unwrap_or_default())
}

/// What to do about a line that is not TOML, if it shows one of the usual slips.
pub fn advice(line: &str) -> Option<&'static str> {
    let code = line.split('#').next().unwrap_or_default();
    if code.contains(['“', '”', '„', '‘', '’']) {
        Some("use straight quotes")
    } else if code.contains(|c: char| !c.is_ascii() && !c.is_alphanumeric()) {
        Some("the line holds an invisible or typographic character, so type it again")
    } else if code.contains('\\') {
        Some("write a path with backslashes in 'single quotes'")
    } else if code.trim_start().starts_with([';', '/']) {
        Some("a comment starts with #")
    } else if !code.contains(['=', '[']) && code.contains(':') {
        Some("write key = value")
    } else {
        None
    }
}
