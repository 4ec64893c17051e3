//! Reads the files of golden bytes.

pub const MESSAGES: &str = include_str!("messages.txt");
const PACKED: &str = include_str!("packed.txt");

pub struct Case {
    pub name: String,
    /// What the bytes hold.
    pub text: String,
    pub bytes: Vec<u8>,
}

/// A case begins with its name at the margin, goes on in indented lines, and ends in `= hex` ones.
pub fn cases(file: &str) -> Vec<Case> {
    let mut cases: Vec<Case> = Vec::new();
    let is_content = |line: &&str| !line.is_empty() && !line.starts_with('#');
    for line in file.lines().filter(is_content) {
        match (line.split_once(' ').unwrap_or((line, "")), cases.last_mut()) {
            (("", more), Some(case)) => case.text.push_str(more),
            (("=", hex), Some(case)) => {
                let byte = |digits| u8::from_str_radix(digits, 16).expect(line);
                case.bytes.extend(hex.split(' ').map(byte));
            }
            ((name, text), _) => cases.push(Case {
                name: name.into(),
                text: text.into(),
                bytes: Vec::new(),
            }),
        }
    }
    cases
}

pub fn packed(name: &str) -> Case {
    let found = cases(PACKED).into_iter().find(|case| case.name == name);
    found.unwrap_or_else(|| panic!("packed.txt has no case {name}"))
}

/// In the form that the files have.
pub fn hex(bytes: &[u8]) -> String {
    let digits: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    digits.join(" ")
}

/// Requires `bytes` to be those of a packed case, and returns the case's own.
#[track_caller]
pub fn matching(name: &str, bytes: &[u8]) -> Vec<u8> {
    let golden = packed(name).bytes;
    assert_eq!(hex(bytes), hex(&golden), "{name}");
    golden
}
