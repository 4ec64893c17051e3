//! The kinds of value that a key can hold, with their limits.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use serde_json::Value as Json;
use toml::Value;

use super::StoreUrl;
use crate::transport::{Address, MAX_ADDRESS, MAX_ADDRESSES, Secret};

const MAX_TEXT_BYTES: usize = 64;
const MAX_TEXTS: usize = 16;
const MAX_SPAN: Duration = Duration::from_secs(24 * 3600);

pub trait Kind {
    type Held;

    /// The error completes the sentence "the key must ...".
    fn read(&self, value: &Value) -> Result<Self::Held, String>;

    /// `None` leaves the key out.
    fn write(&self, held: &Self::Held) -> Option<Value>;
}

pub fn json(value: &Value) -> Json {
    serde_json::to_value(value).unwrap_or_default()
}

fn number(value: &Value) -> Option<f64> {
    let number = value.as_float().or(value.as_integer().map(|n| n as f64));
    number.filter(|number| number.is_finite())
}

/// Whole numbers print as people write them.
fn plain(number: f64) -> Value {
    if number.fract() == 0.0 {
        Value::Integer(number as i64)
    } else {
        Value::Float(number)
    }
}

fn quoting_hint(value: &Value) -> &'static str {
    if value.is_str() {
        ", without quotes"
    } else {
        ""
    }
}

fn text(value: &Value) -> Result<&str, String> {
    let text = value.as_str().ok_or("be text in quotes")?;
    if text.contains(char::is_control) {
        Err("hold no control character; write a path with backslashes in 'single quotes'".into())
    } else if text.contains(char::REPLACEMENT_CHARACTER) {
        Err("be valid text; save the file as UTF-8".into())
    } else if text.trim().is_empty() {
        Err("not be empty".into())
    } else {
        Ok(text)
    }
}

pub struct Flag;

impl Kind for Flag {
    type Held = bool;

    fn read(&self, value: &Value) -> Result<bool, String> {
        let hint = quoting_hint(value);
        (value.as_bool()).ok_or_else(|| format!("be true or false{hint}"))
    }

    fn write(&self, held: &bool) -> Option<Value> {
        Some((*held).into())
    }
}

/// An integer between two bounds, both included.
pub struct Whole<T>(pub T, pub T);

impl<T: Copy + Display + PartialOrd + TryFrom<i64> + TryInto<i64>> Kind for Whole<T> {
    type Held = T;

    fn read(&self, value: &Value) -> Result<T, String> {
        let Self(least, most) = *self;
        let whole = number(value).filter(|number| number.fract() == 0.0);
        let held = whole.and_then(|number| T::try_from(number as i64).ok());
        let hint = quoting_hint(value);
        held.filter(|held| (least..=most).contains(held))
            .ok_or_else(|| format!("be a whole number from {least} to {most}{hint}"))
    }

    fn write(&self, held: &T) -> Option<Value> {
        (*held).try_into().ok().map(Value::Integer)
    }
}

/// A number up to the second bound, with or without the first.
#[derive(Clone, Copy)]
pub enum Number {
    From(f64, f64),
    Above(f64, f64),
}

impl Kind for Number {
    type Held = f64;

    fn read(&self, value: &Value) -> Result<f64, String> {
        let hint = quoting_hint(value);
        match *self {
            Self::From(least, most) => number(value)
                .filter(|number| (least..=most).contains(number))
                .ok_or_else(|| format!("be a number from {least} to {most}{hint}")),
            Self::Above(bound, most) => number(value)
                .filter(|&number| number > bound && number <= most)
                .ok_or_else(|| format!("be a number above {bound} and at most {most}{hint}")),
        }
    }

    fn write(&self, held: &f64) -> Option<Value> {
        Some(plain(*held))
    }
}

pub struct Corner;

impl Kind for Corner {
    type Held = [f64; 2];

    fn read(&self, value: &Value) -> Result<[f64; 2], String> {
        let pair = match value.as_array().map(Vec::as_slice) {
            Some([x, y]) => number(x).zip(number(y)),
            _ => None,
        };
        Ok(pair.ok_or("be two numbers, as [x, y]")?.into())
    }

    fn write(&self, held: &[f64; 2]) -> Option<Value> {
        Some(Value::Array(held.map(plain).into()))
    }
}

/// A length of time, with its least value.
pub struct Span(Duration);

impl Span {
    pub const fn from_millis(least: u64) -> Self {
        Self(Duration::from_millis(least))
    }
}

impl Kind for Span {
    type Held = Duration;

    fn read(&self, value: &Value) -> Result<Duration, String> {
        let span = value.as_str().map(humantime::parse_duration);
        let Some(Ok(span)) = span else {
            return Err(r#"be a time with its unit, in quotes, such as "500ms" or "2s""#.into());
        };
        if !(self.0..=MAX_SPAN).contains(&span) {
            let [least, most] = [self.0, MAX_SPAN].map(humantime::format_duration);
            return Err(format!("be from {least} to {most}"));
        }
        Ok(span)
    }

    fn write(&self, held: &Duration) -> Option<Value> {
        Some(humantime::format_duration(*held).to_string().into())
    }
}

/// A number of bytes, with its least value.
pub struct Size(ByteSize);

impl Size {
    pub const fn from_mebibytes(least: u64) -> Self {
        Self(ByteSize::mib(least))
    }
}

impl Kind for Size {
    type Held = u64;

    fn read(&self, value: &Value) -> Result<u64, String> {
        let with_unit = (value.as_str()).filter(|text| text.contains(char::is_alphabetic));
        match with_unit.map(str::parse::<ByteSize>) {
            Some(Ok(size)) if size >= self.0 => Ok(size.as_u64()),
            Some(Ok(_)) => Err(format!("be at least {}", self.0)),
            _ => Err(r#"be a size with its unit, in quotes, such as "512MiB" or "4GB""#.into()),
        }
    }

    fn write(&self, held: &u64) -> Option<Value> {
        let size = ByteSize(*held);
        let rounded = [size.display().iec(), size.display().si()].map(|it| it.to_string());
        let exact = rounded.into_iter().find(|text| text.parse() == Ok(size));
        Some(exact.unwrap_or_else(|| format!("{held} B")).into())
    }
}

/// A short string.
pub struct Text;

impl Kind for Text {
    type Held = String;

    fn read(&self, value: &Value) -> Result<String, String> {
        match text(value)? {
            text if text.len() <= MAX_TEXT_BYTES => Ok(text.to_owned()),
            _ => Err(format!("be at most {MAX_TEXT_BYTES} bytes long")),
        }
    }

    fn write(&self, held: &String) -> Option<Value> {
        Some(held.as_str().into())
    }
}

/// A short list of [`Text`]s, or one string with commas between them.
pub struct Texts;

impl Kind for Texts {
    type Held = Vec<String>;

    fn read(&self, value: &Value) -> Result<Vec<String>, String> {
        let items = match value {
            Value::Array(items) => items.clone(),
            _ => text(value)?
                .split(',')
                .map(|item| item.trim().into())
                .collect(),
        };
        let read = items
            .iter()
            .map(|item| Text.read(item).ok())
            .collect::<Option<Vec<_>>>();
        read.filter(|items| items.len() <= MAX_TEXTS)
            .ok_or_else(|| {
                format!("list at most {MAX_TEXTS} strings of at most {MAX_TEXT_BYTES} bytes each")
            })
    }

    fn write(&self, held: &Vec<String>) -> Option<Value> {
        Some(held.clone().into())
    }
}

/// Where a player's launcher or browser is sent.
pub struct WebAddress;

impl Kind for WebAddress {
    type Held = String;

    fn read(&self, value: &Value) -> Result<String, String> {
        const MOST: usize = crate::gateway::MAX_URL_BYTES;
        match text(value)? {
            url if url.contains("://") && url.len() <= MOST => Ok(url.to_owned()),
            _ => Err(format!("be a URL of at most {MOST} bytes")),
        }
    }

    fn write(&self, held: &String) -> Option<Value> {
        Some(held.as_str().into())
    }
}

/// One of a few words, in any case.
pub struct Choice<T: 'static>(pub &'static [(&'static str, T)]);

impl<T: Copy + PartialEq> Kind for Choice<T> {
    type Held = T;

    fn read(&self, value: &Value) -> Result<T, String> {
        let given = value.as_str().unwrap_or_default();
        let mut choices = self.0.iter();
        let found = choices.find(|(word, _)| word.eq_ignore_ascii_case(given));
        found.map(|&(_, held)| held).ok_or_else(|| {
            let words: Vec<_> = self.0.iter().map(|(word, _)| format!("{word:?}")).collect();
            format!("be one of {}", words.join(", "))
        })
    }

    fn write(&self, held: &T) -> Option<Value> {
        let (word, _) = self.0.iter().find(|(_, choice)| choice == held)?;
        Some((*word).into())
    }
}

pub struct Optional<K>(pub K);

impl<K: Kind> Kind for Optional<K> {
    type Held = Option<K::Held>;

    fn read(&self, value: &Value) -> Result<Self::Held, String> {
        self.0.read(value).map(Some)
    }

    fn write(&self, held: &Self::Held) -> Option<Value> {
        self.0.write(held.as_ref()?)
    }
}

/// A load for each class.
pub struct Weights;

impl Kind for Weights {
    type Held = BTreeMap<String, f64>;

    fn read(&self, value: &Value) -> Result<Self::Held, String> {
        let table = value
            .as_table()
            .ok_or("be a table, such as { boss = 20 }")?;
        let weight = |(class, value): (&String, &Value)| match Number::From(0.0, 1e6).read(value) {
            Ok(weight) => Ok((class.clone(), weight)),
            Err(rule) => Err(format!("have its weight for {class:?} {rule}")),
        };
        table.iter().map(weight).collect()
    }

    fn write(&self, held: &Self::Held) -> Option<Value> {
        let weights = held.iter().map(|(class, &of)| (class.clone(), plain(of)));
        Some(Value::Table(weights.collect()))
    }
}

/// An address to bind.
pub struct Listener;

impl Kind for Listener {
    type Held = SocketAddr;

    fn read(&self, value: &Value) -> Result<SocketAddr, String> {
        let given = value.as_str().unwrap_or_default().trim();
        let address = given.replacen("localhost:", "127.0.0.1:", 1).parse();
        address.map_err(|_| {
            r#"be an IP address and a port, such as "127.0.0.1:7400" or "[::]:7400""#.into()
        })
    }

    fn write(&self, held: &SocketAddr) -> Option<Value> {
        Some(held.to_string().into())
    }
}

/// Addresses for others to dial: a list, or one string with commas.
pub struct Advertised;

impl Kind for Advertised {
    type Held = Vec<Address>;

    fn read(&self, value: &Value) -> Result<Vec<Address>, String> {
        let addresses: Option<Vec<_>> = match value {
            Value::String(list) => list.split(',').map(reachable).collect(),
            Value::Array(list) => list.iter().map(|it| reachable(it.as_str()?)).collect(),
            _ => None,
        };
        let addresses = addresses.filter(|list| list.len() <= MAX_ADDRESSES);
        addresses.ok_or_else(|| {
            format!(
                "list at most {MAX_ADDRESSES} addresses that others can reach, \
                 such as [\"play.example.com:7401\", \"[2001:db8::1]:7401\"]"
            )
        })
    }

    fn write(&self, held: &Vec<Address>) -> Option<Value> {
        let texts: Vec<_> = held.iter().map(Address::to_string).collect();
        Some(texts.into())
    }
}

fn reachable(text: &str) -> Option<Address> {
    match text.parse().ok()? {
        Address::Ip(address) if address.ip().is_unspecified() => None,
        address => Some(address).filter(|_| text.len() <= MAX_ADDRESS),
    }
}

pub struct FilePath;

impl Kind for FilePath {
    type Held = PathBuf;

    fn read(&self, value: &Value) -> Result<PathBuf, String> {
        match text(value)? {
            url if url.contains("://") => Err("be a path, not a URL".into()),
            home if home.starts_with("~/") => Err("be written out: ~ is not expanded".into()),
            key if Secret::from_text(key).is_ok() => Err("be a path, not the secret itself".into()),
            path => Ok(path.into()),
        }
    }

    fn write(&self, held: &PathBuf) -> Option<Value> {
        Some(held.to_string_lossy().as_ref().into())
    }
}

pub struct DatabaseUrl;

impl Kind for DatabaseUrl {
    type Held = StoreUrl;

    fn read(&self, value: &Value) -> Result<StoreUrl, String> {
        StoreUrl::parse(text(value)?).ok_or_else(|| "start with postgres://".into())
    }

    fn write(&self, held: &StoreUrl) -> Option<Value> {
        Some(held.to_string().into())
    }
}
