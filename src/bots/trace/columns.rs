//! Which of a file's columns hold the time, the mover and the position.

use super::{TraceError, quoted};

pub const TIME: usize = 0;
pub const ID: usize = 1;
pub const X: usize = 2;
pub const Y: usize = 3;

const ROLES: [&str; 4] = ["the time", "the mover's ID", "x", "y"];
const FIX: &str = "name the columns with --columns TIME,ID,X,Y (names, or numbers from 1)";

/// For each role, the words that suggest it: the surest first.
const WORDS: [&[&str]; 4] = [
    &[
        "t time timestamp datetime ts",
        "seconds secs sec millis ms elapsed epoch utc",
        "frame tick step",
        "date",
    ],
    &[
        "id",
        "mover entity player agent person pers ped pedestrian persid pid uid uuid guid mmsi \
         user unit actor avatar character vehicle object track",
        "name",
    ],
    &["x posx xpos px", "lon lng long longitude east easting"],
    &["y posy ypos py", "lat latitude north northing"],
];

const ENDINGS: [&[&str]; 4] = [
    &["time", "timestamp"],
    &["id"],
    &["positionx", "locationx"],
    &["positiony", "locationy"],
];

/// Beside `x` or `y`, these mean something other than a position.
const NOT_POSITIONS: &str = "v vel velocity speed acc accel rot rotation dir direction scale";

pub struct Columns {
    /// For each role.
    pub places: [usize; 4],
    pub names: [String; 4],
}

/// A name's words in lower case: `posX (m)` has `pos`, `x` and `m`.
pub fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut lower) = (String::new(), false);
    for letter in name.chars() {
        if lower && letter.is_uppercase() {
            spaced.push(' ');
        }
        lower = letter.is_lowercase();
        spaced.extend(letter.to_lowercase());
    }
    let parts = spaced.split(|letter: char| !letter.is_alphanumeric());
    parts.filter(|it| !it.is_empty()).map(Into::into).collect()
}

/// Whether one of a name's words is in a list.
pub fn mentions(name: &str, list: &str) -> bool {
    let listed = |word: &String| list.split(' ').any(|it| it == word);
    words(name).iter().any(listed)
}

/// How well a name fits a role; lower is better. A whole name beats a word within one.
fn fit(name: &str, role: usize) -> Option<(bool, usize)> {
    let bare = name.split(['(', '[', '/']).next().unwrap_or(name);
    if role >= X && mentions(bare, NOT_POSITIONS) {
        return None;
    }
    let whole = words(bare).concat();
    let rank = |name: &str| WORDS[role].iter().position(|list| mentions(name, list));
    let part = rank(bare).map(|rank| (true, rank));
    // In one case and with no spaces, a name's words cannot be told apart.
    let ending = ENDINGS[role].iter().any(|it| whole.ends_with(it));
    let fit = rank(&whole).map(|rank| (false, rank)).or(part);
    let fit = fit.or(ending.then_some((true, WORDS[role].len())))?;
    // `player_id` is a surer ID than `name`, and `sim_time` a surer time than `frame`.
    Some((fit.0 || fit.1 > 1, fit.1))
}

/// How many of the four columns a line names, if it is the header.
pub fn recognised(fields: &[String], chosen: Option<&str>) -> usize {
    let by_role = (0..4).filter(|&role| fields.iter().any(|name| fit(name, role).is_some()));
    let chosen = chosen.into_iter().flat_map(|list| list.split(','));
    let by_name =
        chosen.filter(|it| it.trim().parse::<usize>().is_err() && find(fields, it).is_some());
    by_role.count().max(by_name.count())
}

fn find(header: &[String], name: &str) -> Option<usize> {
    let name = name.trim();
    let loosely = || header.iter().position(|it| it.eq_ignore_ascii_case(name));
    header.iter().position(|it| it == name).or_else(loosely)
}

impl Columns {
    /// `header` is empty if the file has none.
    pub fn choose(header: &[String], chosen: Option<&str>) -> Result<Self, TraceError> {
        let chosen: Option<Vec<_>> = chosen.map(|list| list.split(',').collect());
        if chosen.as_ref().is_some_and(|names| names.len() != 4) {
            return Err(TraceError(
                "--columns takes four names or numbers: TIME,ID,X,Y".to_owned(),
            ));
        }
        let mut places = [0; 4];
        for role in 0..4 {
            places[role] = match &chosen {
                Some(names) => given(header, names[role])?,
                None => guessed(header, role)?,
            };
            if let Some(other) = places[..role].iter().position(|&it| it == places[role]) {
                let (column, first, second) = (places[role] + 1, ROLES[other], ROLES[role]);
                return Err(TraceError(format!(
                    "column {column} cannot hold both {first} and {second}; {FIX}"
                )));
            }
        }
        let name = |place: usize| {
            header
                .get(place)
                .cloned()
                .unwrap_or((place + 1).to_string())
        };
        let names = places.map(name);
        Ok(Self { places, names })
    }

    pub fn are_degrees(&self) -> bool {
        mentions(&self.names[X], "lon lng long longitude")
            && mentions(&self.names[Y], "lat latitude")
    }
}

fn listed<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let names: Vec<_> = names.take(24).map(|name| quoted(name)).collect();
    names.join(", ")
}

fn given(header: &[String], name: &str) -> Result<usize, TraceError> {
    let by_number = name.trim().parse::<usize>().ok();
    let place = find(header, name).or(by_number.and_then(|it| it.checked_sub(1)));
    place.ok_or_else(|| {
        let known = match header {
            [] => "no header was found, so give numbers from 1".to_owned(),
            _ => format!("the header has {}", listed(header.iter())),
        };
        TraceError(format!("--columns names {}, but {known}", quoted(name)))
    })
}

fn guessed(header: &[String], role: usize) -> Result<usize, TraceError> {
    if header.is_empty() {
        return Err(TraceError(format!(
            "no header such as t,id,x,y was found; add one, or {FIX}"
        )));
    }
    let best = header.iter().filter_map(|name| fit(name, role)).min();
    let fits = |&place: &usize| best.is_some() && fit(&header[place], role) == best;
    let (places, role) = (
        (0..header.len()).filter(fits).collect::<Vec<_>>(),
        ROLES[role],
    );
    let problem = match places[..] {
        [place] => return Ok(place),
        [] => format!("no column for {role} among {}", listed(header.iter())),
        _ => {
            let names = listed(places.iter().map(|&place| &header[place]));
            format!("{role} could be any of the columns {names}")
        }
    };
    Err(TraceError(format!("{problem}; {FIX}")))
}
