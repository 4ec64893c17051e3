//! A field's type, from text such as `map<text, list<{name: text, count: u16}>>`.

use quadmesh::model::limits::MAX_DEPTH;
use quadmesh::model::{Plain, Type};

use crate::status::{Failure, Outcome, QmStatus};

pub fn parse(text: &str) -> Outcome<Type> {
    let mut reader = Reader(text);
    let kind = reader.kind(0)?;
    match reader.0.trim() {
        "" => Ok(kind),
        _ => Err(reader.expected("the end")),
    }
}

/// What is left to read.
#[derive(Clone, Copy)]
struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    fn kind(&mut self, depth: usize) -> Outcome<Type> {
        if depth > MAX_DEPTH {
            let message = format!("a type may nest at most {MAX_DEPTH} deep");
            return Err(QmStatus::Invalid.because(message));
        }
        if self.takes('{') {
            return self.members(depth + 1).map(Type::Struct);
        }
        let start = *self;
        let kind = match self.word() {
            "list" => Type::List(self.after('<', depth)?),
            "map" => Type::Map(self.after('<', depth)?, self.after(',', depth)?),
            "quantised" => {
                self.expect('<')?;
                let start = *self;
                let steps = self.word().parse().ok().filter(|steps| *steps > 0);
                let steps = steps.ok_or_else(|| start.expected("a number of steps above 0"))?;
                Type::Plain(Plain::Quantised { steps })
            }
            word => return plain(word).ok_or_else(|| start.expected("a type")),
        };
        self.expect('>').map(|()| kind)
    }

    fn after(&mut self, mark: char, depth: usize) -> Outcome<Box<Type>> {
        self.expect(mark)?;
        self.kind(depth + 1).map(Box::new)
    }

    fn members(&mut self, depth: usize) -> Outcome<Vec<(String, Type)>> {
        let mut members = Vec::new();
        while !self.takes('}') {
            if !members.is_empty() {
                self.expect(',')?;
            }
            let name = self.word();
            if name.is_empty() {
                return Err(self.expected("a member's name"));
            }
            self.expect(':')?;
            members.push((name.to_owned(), self.kind(depth)?));
        }
        Ok(members)
    }

    fn word(&mut self) -> &'a str {
        let text = self.0.trim_start();
        let end = text.find(|c: char| c.is_whitespace() || "<>{},:".contains(c));
        let (word, rest) = text.split_at(end.unwrap_or(text.len()));
        self.0 = rest;
        word
    }

    fn takes(&mut self, mark: char) -> bool {
        let rest = self.0.trim_start().strip_prefix(mark);
        self.0 = rest.unwrap_or(self.0);
        rest.is_some()
    }

    fn expect(&mut self, mark: char) -> Outcome {
        let is_there = self.takes(mark).then_some(());
        is_there.ok_or_else(|| self.expected(&format!("`{mark}`")))
    }

    fn expected(&self, what: &str) -> Failure {
        QmStatus::Invalid.because(format_args!("expected {what} at {:?}", self.0.trim()))
    }
}

fn plain(word: &str) -> Option<Type> {
    let bits = || word[1..].parse().ok();
    Some(Type::Plain(match word {
        "bool" => Plain::Bool,
        "i8" | "i16" | "i32" | "i64" => Plain::Int { bits: bits()? },
        "u8" | "u16" | "u32" | "u64" => Plain::Uint { bits: bits()? },
        "f32" | "f64" => Plain::Float { bits: bits()? },
        "space" => Plain::Uint { bits: 32 },
        "vector" => Plain::Vector,
        "rotation" => Plain::Rotation,
        "text" => Plain::Text,
        "bytes" => Plain::Bytes,
        "entity" => Plain::Entity,
        "trail" => Plain::Trail,
        _ => return None,
    }))
}
