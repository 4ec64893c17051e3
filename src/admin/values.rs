//! A field's value as JSON, and back.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value as Json};

use crate::model::{FieldType, Plain, Rotation, Type, Value, Vector, member_key};

/// Written as a JSON string.
pub(super) struct Text<T>(pub T);

impl<T: std::fmt::Display> Serialize for Text<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

/// JSON has no infinity and no NaN, and a null would be written back as unset.
struct Float<T>(T);

impl<T: Copy + Into<f64> + Serialize> Serialize for Float<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.into() {
            number if number.is_finite() => self.0.serialize(serializer),
            number => serializer.collect_str(&number),
        }
    }
}

fn parse_float(json: &Json) -> Option<f64> {
    match json.as_str() {
        Some(word @ ("inf" | "-inf" | "NaN")) => word.parse().ok(),
        _ => json.as_f64(),
    }
}

pub(super) struct Typed<'a>(pub &'a Type, pub &'a Value);

impl Serialize for Typed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(kind, value) = *self;
        match kind {
            _ if *value == Value::Unset => serializer.serialize_none(),
            Type::Plain(plain) => serialize_plain(*plain, value, serializer),
            Type::List(item) => {
                serializer.collect_seq(value.items().iter().map(|each| Typed(item, each)))
            }
            Type::Map(key, item) => {
                let entries = value.entries().iter();
                serializer.collect_map(entries.map(|(k, v)| (Typed(key, k).text(), Typed(item, v))))
            }
            Type::Struct(members) => {
                let members = members.iter();
                serializer.collect_map(
                    members.map(|(name, kind)| (name, Typed(kind, value.member(name)))),
                )
            }
        }
    }
}

fn serialize_plain<S: Serializer>(plain: Plain, value: &Value, to: S) -> Result<S::Ok, S::Error> {
    match (plain, value) {
        (Plain::Bool, _) => bool::from_value(value).serialize(to),
        (Plain::Entity, _) => Text(u64::from_value(value)).serialize(to),
        (Plain::Float { bits: 32 }, _) => Float(f32::from_value(value)).serialize(to),
        (Plain::Quantised { steps }, _) => {
            (i64::from_value(value) as f64 / f64::from(steps)).serialize(to)
        }
        (Plain::Vector, _) => Vector::from_value(value).0.map(Float).serialize(to),
        (Plain::Rotation, _) => Rotation::from_value(value).0.serialize(to),
        (_, Value::Uint(number)) => number.serialize(to),
        (_, Value::Int(number)) => number.serialize(to),
        (_, Value::Text(text)) => text.serialize(to),
        (_, Value::Bytes(bytes)) => BASE64_STANDARD.encode(&**bytes).serialize(to),
        _ => Float(f64::from_value(value)).serialize(to),
    }
}

impl Typed<'_> {
    /// As a reader gets it. `serde_json::to_value` would widen an `f32`, and so change its digits.
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.json_text()).unwrap_or_default()
    }

    pub fn json_text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// A string as it is, and any other value as its JSON. So a map's key is written.
    fn text(&self) -> String {
        let json = self.json_text();
        serde_json::from_str(&json).unwrap_or(json)
    }

    /// How often that number or text is the value, or an item, key or member at any depth.
    pub fn count(&self, wanted: &str) -> usize {
        let Self(kind, value) = *self;
        let count = |kind, value| Typed(kind, value).count(wanted);
        match kind {
            _ if *value == Value::Unset => 0,
            // A float that is whole is written as `5.0`, and typed as `5`.
            Type::Plain(plain @ (Plain::Float { .. } | Plain::Quantised { .. })) => {
                let wanted = wanted
                    .parse::<f64>()
                    .map(|it| serde_json::json!(Float(it)))
                    .ok();
                (wanted.and_then(|it| parse_plain(*plain, &it)).as_ref() == Some(value)).into()
            }
            Type::Plain(Plain::Bool) => (wanted.parse() == Ok(bool::from_value(value))).into(),
            Type::Plain(_) => usize::from(match value {
                Value::Uint(number) => wanted.parse() == Ok(*number),
                Value::Int(number) => wanted.parse() == Ok(*number),
                Value::Text(text) => **text == wanted,
                _ => false,
            }),
            Type::List(item) => value.items().iter().map(|each| count(item, each)).sum(),
            Type::Map(key, item) => {
                let entries = value.entries().iter();
                entries.map(|(k, v)| count(key, k) + count(item, v)).sum()
            }
            Type::Struct(members) => {
                let members = members.iter();
                (members.map(|(name, kind)| count(kind, value.member(name)))).sum()
            }
        }
    }
}

/// Reads what [`Typed`] writes. An error names the part at fault, from `path` on.
pub(super) fn parse(kind: &Type, json: &Json, path: &str) -> Result<Value, String> {
    let misfit = || {
        let found = json.to_string();
        let found = &found[..found.floor_char_boundary(64)];
        format!("{path} has the type {kind}, which cannot hold {found}")
    };
    match (kind, json) {
        (_, Json::Null) => Ok(Value::Unset),
        (Type::Plain(plain), _) => {
            let value = parse_plain(*plain, json).filter(|value| kind.fits(value));
            value.ok_or_else(misfit)
        }
        (Type::List(item), Json::Array(items)) => {
            let items = items.iter().enumerate();
            let items = items.map(|(at, each)| parse(item, each, &format!("{path}[{at}]")));
            Ok(Value::list(items.collect::<Result<Vec<_>, _>>()?))
        }
        (Type::Map(key, item), Json::Object(entries)) => parse_map([key, item], entries, path),
        (Type::Struct(members), Json::Object(given)) => parse_struct(members, given, path),
        _ => Err(misfit()),
    }
}

fn parse_plain(plain: Plain, json: &Json) -> Option<Value> {
    Some(match plain {
        Plain::Bool => json.as_bool()?.to_value(),
        Plain::Int { .. } => Value::Int(json.as_i64()?),
        Plain::Uint { .. } => Value::Uint(json.as_u64()?),
        Plain::Float { bits: 32 } => Value::single(parse_float(json)?)?,
        Plain::Float { .. } => Value::float(parse_float(json)?),
        Plain::Quantised { steps } => Value::quantised(json.as_f64()?, steps)?,
        Plain::Vector => Vector(parse_parts(json)?).to_value(),
        Plain::Rotation => {
            let rotation = Rotation(parse_parts(json)?);
            rotation.is_in_range().then(|| rotation.to_value())?
        }
        Plain::Text => json.as_str()?.to_owned().to_value(),
        Plain::Bytes | Plain::Trail => {
            Value::Bytes(BASE64_STANDARD.decode(json.as_str()?).ok()?.into())
        }
        Plain::Entity => Value::Uint(json.as_u64().or_else(|| json.as_str()?.parse().ok())?),
    })
}

fn parse_parts<const N: usize>(json: &Json) -> Option<[f32; N]> {
    let part = |it: &Json| Some(f32::from_value(&Value::single(parse_float(it)?)?));
    let parts: Option<Vec<_>> = json.as_array()?.iter().map(part).collect();
    parts?.try_into().ok()
}

fn parse_map(
    [key, item]: [&Type; 2],
    entries: &Map<String, Json>,
    path: &str,
) -> Result<Value, String> {
    let is_text = matches!(key, Type::Plain(Plain::Text | Plain::Bytes | Plain::Trail));
    let entry = |(name, json): (&String, &Json)| {
        let as_json = serde_json::from_str(name).ok().filter(|_| !is_text);
        let as_json = as_json.unwrap_or_else(|| name.as_str().into());
        Ok((
            parse(key, &as_json, &format!("a key of {path}"))?,
            parse(item, json, &format!("{path}[{name:?}]"))?,
        ))
    };
    let map = Value::map(
        entries
            .iter()
            .map(entry)
            .collect::<Result<Vec<_>, String>>()?,
    );
    let twice = || format!("{path} has one key twice");
    (map.slots() == entries.len())
        .then_some(map)
        .ok_or_else(twice)
}

/// A member that is left out would be lost, so all must be given.
fn parse_struct(
    members: &[(String, Type)],
    given: &Map<String, Json>,
    path: &str,
) -> Result<Value, String> {
    if let Some(unknown) = (given.keys()).find(|name| members.iter().all(|it| it.0 != **name)) {
        let known = Vec::from_iter(members.iter().map(|it| it.0.as_str())).join(", ");
        return Err(format!("{path} has no member {unknown:?}; it has {known}"));
    }
    let member = |(name, kind): &(String, Type)| {
        let lack = || format!("{path} lacks its member {name:?}; give its value, or null");
        let value = parse(
            kind,
            given.get(name).ok_or_else(lack)?,
            &format!("{path}.{name}"),
        )?;
        Ok((member_key(name), value))
    };
    let all = members.iter().map(member);
    Ok(Value::map(all.collect::<Result<Vec<_>, String>>()?))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::json;

    use super::*;
    use crate::model::{Blob, EntityId, Quantised};

    crate::record! {
        struct Everything {
            flag: bool,
            ratio: f32,
            heat: Quantised<4>,
            way: Vector,
            turn: Rotation,
            raw: Blob,
            none: Option<u8>,
            friends: BTreeMap<u8, Vec<EntityId>>,
            debts: BTreeMap<String, i16>,
        }
    }

    #[test]
    fn every_type_reads_as_the_game_wrote_it_and_is_written_back_the_same() {
        let state = Everything {
            flag: true,
            ratio: 0.5,
            heat: Quantised(1.3),
            way: Vector([1.0, 2.0, 3.0]),
            turn: Rotation::default(),
            raw: Blob(b"abc".to_vec()),
            none: None,
            friends: [(7, vec![EntityId(u64::MAX)])].into(),
            debts: [("\"x\"".to_owned(), -3)].into(),
        };
        let written = serde_json::to_value(Typed(&Everything::kind(), &state.to_value())).unwrap();
        let expected = json!({
            "flag": true, "ratio": 0.5, "heat": 1.25, "way": [1.0, 2.0, 3.0],
            "turn": [0.0, 0.0, 0.0, 1.0], "raw": "YWJj", "none": null,
            "friends": {"7": ["18446744073709551615"]}, "debts": {"\"x\"": -3},
        });
        assert_eq!(written, expected);
        let (kind, value) = (Everything::kind(), state.to_value());
        assert_eq!(parse(&kind, &expected, "all").as_ref(), Ok(&value));
        let counts = [
            "7",
            "18446744073709551615",
            "\"x\"",
            "-3",
            "1.25",
            "0.50",
            "x",
            "null",
        ];
        let counts = counts.map(|wanted| Typed(&kind, &value).count(wanted));
        assert_eq!(counts, [1, 1, 1, 1, 1, 1, 0, 0]);
    }

    #[test]
    fn floats_that_json_lacks_are_written_back_the_same() {
        let floats = (
            vec![f32::INFINITY, 0.1, f32::NAN],
            Vector([f32::NEG_INFINITY; 3]),
        );
        for (kind, value) in [
            (Vec::<f32>::kind(), floats.0.to_value()),
            (Vector::kind(), floats.1.to_value()),
            (f64::kind(), (0.1_f64 + 0.2).to_value()),
        ] {
            assert_eq!(parse(&kind, &Typed(&kind, &value).json(), "it"), Ok(value));
        }
        let count = |wanted| Typed(&Vec::<f32>::kind(), &floats.0.to_value()).count(wanted);
        assert_eq!(["inf", "NaN", "-inf"].map(count), [1, 1, 0]);
    }

    #[test]
    fn a_value_of_the_wrong_type_is_refused_with_the_part_at_fault() {
        for (kind, json, message) in [
            (
                "u8",
                json!(256),
                "bag has the type u8, which cannot hold 256",
            ),
            ("u64", json!(-1), "cannot hold -1"),
            ("i64", json!(1.5), "cannot hold 1.5"),
            ("i64", json!("1"), "cannot hold \"1\""),
            ("bool", json!(1), "cannot hold 1"),
            ("f32", json!(1e300), "cannot hold 1e"),
            ("Vector", json!([1, 2]), "cannot hold [1,2]"),
            ("Blob", json!("?"), "cannot hold \"?\""),
            ("Vec<u8>", json!({}), "type Vec<u8>, which"),
            (
                "Vec<{n: u8}>",
                json!([{"n": 1}, {"n": true}]),
                "bag[1].n has",
            ),
            ("{n: u8, m: u8}", json!({"n": 1}), "lacks its member \"m\""),
            (
                "{n: u8}",
                json!({"n": 1, "o": 1}),
                "no member \"o\"; it has n",
            ),
            ("BTreeMap<u8, u8>", json!({"a": 1}), "a key of bag has"),
            (
                "BTreeMap<u8, u8>",
                json!({"1": 1, " 1": 2}),
                "one key twice",
            ),
        ] {
            let why = parse(&kind.parse().unwrap(), &json, "bag").unwrap_err();
            assert!(why.contains(message), "{why}");
        }
    }
}
