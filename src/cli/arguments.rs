//! Arguments that several commands take, and the checks on their values.

use crate::model::Position;
use crate::model::limits::{MAX_NAME_BYTES, MAX_TOKEN_SECONDS, is_name};
use crate::transport::Address;

#[derive(clap::Args)]
pub struct Connect {
    /// Where the daemon is; all of several are tried [default: from the config]
    #[arg(long, value_name = "ADDR[,ADDR]", value_delimiter = ',')]
    connect: Vec<Address>,
}

impl Connect {
    /// The addresses that were given, or else `default`.
    pub fn or(&self, default: Vec<Address>) -> Vec<Address> {
        if self.connect.is_empty() {
            default
        } else {
            self.connect.clone()
        }
    }
}

fn number(text: &str, fits: impl Fn(f64) -> bool, rule: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|number| fits(*number))
        .ok_or_else(|| format!("it must be {rule}"))
}

pub fn capacity(text: &str) -> Result<f64, String> {
    number(
        text,
        crate::model::limits::is_capacity,
        "0, or from 0.000001 to 1000000",
    )
}

pub fn positive(text: &str) -> Result<f64, String> {
    number(
        text,
        |number| number > 0.0 && number.is_finite(),
        "a number above 0",
    )
}

pub fn seconds(text: &str) -> Result<f64, String> {
    number(text, |seconds| seconds >= 0.0, "0 or more seconds, or inf")
}

/// A time with its unit, or a bare number, in whole seconds.
pub fn time(text: &str) -> Result<u64, String> {
    let with_unit = || Some(humantime::parse_duration(text).ok()?.as_secs());
    let seconds = text.parse().ok().or_else(with_unit);
    seconds
        .filter(|seconds| (1..=MAX_TOKEN_SECONDS).contains(seconds))
        .ok_or_else(|| "give a time from 1s to 366d, such as 90s or 10m".into())
}

pub fn name(text: &str) -> Result<String, String> {
    let rule = || format!("it must have 1 to {MAX_NAME_BYTES} bytes and no control characters");
    is_name(text).then(|| text.to_owned()).ok_or_else(rule)
}

pub fn area(text: &str) -> Result<[Position; 2], String> {
    let numbers: Result<Vec<f64>, _> = text.split(',').map(|part| part.trim().parse()).collect();
    match numbers.as_deref() {
        Ok(&[x0, y0, x1, y1]) if x0 < x1 && y0 < y1 => {
            Ok([Position::new(x0, y0, 0.0), Position::new(x1, y1, 0.0)])
        }
        _ => Err("it must be four numbers: the lower corner, then the upper".into()),
    }
}
