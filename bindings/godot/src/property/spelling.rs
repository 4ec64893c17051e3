//! Reads a type as a Rust class would spell it: `u8`, `Vec<String>`, `{name: String, count: u16}`.

use quadmesh::model::Plain;
use quadmesh::model::limits::MAX_DEPTH;

use super::shape::Shape;
use crate::arguments::Outcome;

pub fn parse(spelled: &str) -> Outcome<Shape> {
    let mut rest = Rest(spelled);
    let shape = rest.shape(0)?;
    match rest.0.trim() {
        "" => Ok(shape),
        more => Err(format!("{more:?} follows the end of the type").into()),
    }
}

struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn shape(&mut self, depth: usize) -> Outcome<Shape> {
        if depth > MAX_DEPTH {
            return Err(format!("a type nests at most {MAX_DEPTH} deep").into());
        }
        if self.skip('{') {
            return self.record(depth);
        }
        let name = self.word();
        if !self.skip('<') {
            return plain(name).ok_or_else(|| {
                format!("there is no type {name:?}; spell it as in Rust, such as i64 or f32").into()
            });
        }
        let shape = match name {
            "Option" => Shape::Optional(Box::new(self.shape(depth + 1)?)),
            "Vec" => Shape::List(Box::new(self.shape(depth + 1)?)),
            "BTreeMap" => {
                let key = self.shape(depth + 1)?;
                self.expect(',')?;
                Shape::Map(Box::new(key), Box::new(self.shape(depth + 1)?))
            }
            "Quantised" => {
                let steps = self.word().parse().ok().filter(|steps| *steps > 0);
                let steps = steps.ok_or("Quantised takes a number of steps, from 1 up")?;
                Shape::Plain(Plain::Quantised { steps })
            }
            _ => return Err(format!("there is no type {name}<...>").into()),
        };
        self.expect('>').map(|()| shape)
    }

    fn record(&mut self, depth: usize) -> Outcome<Shape> {
        let mut members = Vec::new();
        loop {
            let name = self.word().to_owned();
            self.expect(':')?;
            members.push((name, self.shape(depth + 1)?));
            if !self.skip(',') {
                return self.expect('}').map(|()| Shape::Record(members));
            }
        }
    }

    fn word(&mut self) -> &'a str {
        let text = self.0.trim_start();
        let end = text.find(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let (word, rest) = text.split_at(end.unwrap_or(text.len()));
        self.0 = rest;
        word
    }

    fn skip(&mut self, mark: char) -> bool {
        let rest = self.0.trim_start().strip_prefix(mark);
        rest.map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, mark: char) -> Outcome<()> {
        match self.skip(mark) {
            true => Ok(()),
            false => Err(format!("the type lacks a {mark:?} before {:?}", self.0).into()),
        }
    }
}

fn plain(name: &str) -> Option<Shape> {
    Some(Shape::Plain(match name {
        "Vector2" => return Some(Shape::Vector2),
        "Variant" => return Some(Shape::Variant),
        "bool" => Plain::Bool,
        "i8" | "i16" | "i32" | "i64" => Plain::Int { bits: bits(name)? },
        "u8" | "u16" | "u32" | "u64" => Plain::Uint { bits: bits(name)? },
        "f32" | "f64" => Plain::Float { bits: bits(name)? },
        "String" => Plain::Text,
        "Blob" => Plain::Bytes,
        "EntityId" => Plain::Entity,
        "SpaceId" => Plain::Uint { bits: 32 },
        "Vector" => Plain::Vector,
        "Rotation" => Plain::Rotation,
        _ => return None,
    }))
}

fn bits(number_type: &str) -> Option<u8> {
    number_type.get(1..)?.parse().ok()
}
