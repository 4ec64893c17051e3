//! The types that a field can have, as the schema describes them to every peer.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::limits::{MAX_DEPTH, MAX_FIELDS, is_name};
use super::{Patch, Value};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Part>", into = "Vec<Part>")]
pub enum Type {
    Plain(Plain),
    List(Box<Type>),
    Map(Box<Type>, Box<Type>),
    Struct(Vec<(String, Type)>),
}

/// A type with no other inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Plain {
    Bool,
    Int {
        bits: u8,
    },
    Uint {
        bits: u8,
    },
    Float {
        bits: u8,
    },
    Quantised {
        steps: u32,
    },
    Vector,
    Rotation,
    Text,
    Bytes,
    Entity,
    /// Bytes that hold recent positions.
    Trail,
}

/// A type travels as a flat list in prefix order, so that decoding it can bound its depth.
#[derive(Serialize, Deserialize)]
enum Part {
    Plain(Plain),
    List,
    Map,
    Struct(Vec<String>),
}

/// A struct's member is keyed by a hash of its name (FNV-1a), so builds may order and add freely.
pub fn member_key(name: &str) -> Value {
    let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    Value::Uint(name.bytes().fold(0x811c_9dc5, step).into())
}

impl Type {
    #[inline(always)]
    pub fn fits(&self, value: &Value) -> bool {
        match (self, value) {
            (_, Value::Unset) => true,
            (Self::Plain(plain), _) => plain.fits(value),
            _ => self.fits_parts(value),
        }
    }

    fn fits_parts(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::List(item), Value::List(items)) => items.iter().all(|each| item.fits(each)),
            (_, Value::Map(entries)) => self.fits_entries(entries),
            _ => false,
        }
    }

    fn fits_entries(&self, entries: &[(Value, Value)]) -> bool {
        match self {
            Self::Map(key, item) => entries.iter().all(|(k, v)| key.fits(k) && item.fits(v)),
            Self::Struct(members) => entries.iter().all(|(key, value)| {
                let mut members = members.iter();
                members.any(|(name, kind)| member_key(name) == *key && kind.fits(value))
            }),
            _ => false,
        }
    }

    /// Whether a value that fits still does after `patch`, which may be told from the patch alone.
    pub fn fits_patch(&self, patch: &Patch) -> bool {
        let mut slots = patch.set.iter().map(|(_, slot)| slot);
        match self {
            Self::List(item) => slots.all(|slot| item.fits(slot)),
            Self::Plain(Plain::Rotation) => {
                patch.len == 4 && slots.all(|part| matches!(part, Value::Int(_)))
            }
            _ => self.fits_entries(&patch.set),
        }
    }

    /// Whether it is within the limits, and its members can be told apart.
    pub fn is_sound(&self, depth: usize) -> bool {
        let inner = |kind: &Self| depth < MAX_DEPTH && kind.is_sound(depth + 1);
        match self {
            Self::Plain(plain) => *plain != Plain::Quantised { steps: 0 },
            Self::List(item) => inner(item),
            Self::Map(key, item) => inner(key) && inner(item),
            Self::Struct(members) => {
                let keys = members.iter().map(|m| (member_key(&m.0), Value::Unset));
                members.len() <= MAX_FIELDS
                    && Value::map(keys).entries().len() == members.len()
                    && members.iter().all(|m| is_name(&m.0) && inner(&m.1))
            }
        }
    }

    /// The type with the struct members of both, or `None` if they differ in another way.
    pub fn joined(&self, other: &Self) -> Option<Self> {
        let boxed = |ours: &Self, theirs| ours.joined(theirs).map(Box::new);
        match (self, other) {
            (Self::List(a), Self::List(b)) => Some(Self::List(boxed(a, b)?)),
            (Self::Map(k, a), Self::Map(l, b)) => Some(Self::Map(boxed(k, l)?, boxed(a, b)?)),
            (Self::Struct(ours), Self::Struct(theirs)) => {
                let mut members = ours.clone();
                for (name, kind) in theirs {
                    match members.iter_mut().find(|member| member.0 == *name) {
                        Some(member) => member.1 = member.1.joined(kind)?,
                        None => members.push((name.clone(), kind.clone())),
                    }
                }
                Some(Self::Struct(members))
            }
            _ => (self == other).then(|| self.clone()),
        }
    }

    /// A member of the world's `wider` type that is set in `value`, and that this type lacks.
    pub fn lacks<'a>(&self, wider: &'a Self, value: &Value) -> Option<&'a str> {
        match (self, wider) {
            (Self::List(ours), Self::List(wider)) => value
                .items()
                .iter()
                .find_map(|item| ours.lacks(wider, item)),
            (Self::Map(our_key, ours), Self::Map(wider_key, wider)) => {
                value.entries().iter().find_map(|(key, item)| {
                    (our_key.lacks(wider_key, key)).or_else(|| ours.lacks(wider, item))
                })
            }
            (Self::Struct(ours), Self::Struct(wider)) => wider.iter().find_map(|(name, kind)| {
                let member = value.member(name);
                match ours.iter().find(|ours| ours.0 == *name) {
                    Some((_, ours)) => ours.lacks(kind, member),
                    // Even a zero counts: in an `Option` it differs from a member that is unset.
                    None => (*member != Value::Unset).then_some(name.as_str()),
                }
            }),
            _ => None,
        }
    }

    /// Whether it is `other`, but for struct members that only this one has.
    pub fn covers(&self, other: &Self) -> bool {
        self.joined(other).is_some_and(|joined| joined == *self)
    }

    /// The old and the new name of a member that `declared` seems to have renamed, at any depth.
    pub fn renamed_in(&self, declared: &Self) -> Option<[String; 2]> {
        match (self, declared) {
            (Self::List(known), Self::List(declared)) => known.renamed_in(declared),
            (Self::Map(key, item), Self::Map(new_key, new_item)) => {
                (key.renamed_in(new_key)).or_else(|| item.renamed_in(new_item))
            }
            (Self::Struct(known), Self::Struct(declared)) => {
                let find = |members: &'_ [(String, Self)], name: &str| {
                    members.iter().position(|member| member.0 == name)
                };
                known
                    .iter()
                    .find_map(|(name, kind)| match find(declared, name) {
                        Some(at) => (kind.renamed_in(&declared[at].1))
                            .map(|names| names.map(|inner| format!("{name}.{inner}"))),
                        None => {
                            let mut added =
                                declared.iter().filter(|it| find(known, &it.0).is_none());
                            let (new, _) = added.find(|it| kind.joined(&it.1).is_some())?;
                            Some([name.clone(), new.clone()])
                        }
                    })
            }
            _ => None,
        }
    }

    /// `new`, written by a build that knows this type, with the members of `old` that it does not.
    /// In a list this is a guess, which is good enough for a prediction and not for the world.
    pub fn keeping_unknown(&self, old: &Value, new: &Value) -> Value {
        match (self, new) {
            (Self::Struct(members), Value::Map(_)) => {
                let known = members.iter().map(|(name, kind)| {
                    let kept = kind.keeping_unknown(old.member(name), new.member(name));
                    (member_key(name), kept)
                });
                Value::map(known.chain(old.entries().iter().cloned()))
            }
            (Self::Map(_, item), Value::Map(entries)) => {
                let kept = item.carry_over(old.entries().to_vec(), entries.to_vec());
                Value::map(kept)
            }
            (Self::List(item), Value::List(items)) => {
                let keyed = |list: &[Value]| (0..).map(Value::Uint).zip(list.to_vec()).collect();
                let kept = item.carry_over(keyed(old.items()), keyed(items));
                Value::list(kept.into_iter().map(|(_, value)| value))
            }
            _ => new.clone(),
        }
    }

    /// An item that stayed or only moved keeps its own unknown members; one that changed keeps
    /// those of its slot, if no other item took them.
    fn carry_over(&self, mut old: Slots, mut new: Slots) -> Slots {
        let mut open: Vec<usize> = (0..new.len()).collect();
        for (same_key, same_item) in [(true, true), (false, true), (true, false)] {
            open.retain(|&at| {
                let (key, item) = &new[at];
                let found = old.iter().position(|(old_key, old_item)| {
                    (!same_key || old_key == key)
                        && (!same_item || self.keeping_unknown(old_item, item) == *old_item)
                });
                if let Some(found) = found {
                    new[at].1 = self.keeping_unknown(&old.remove(found).1, item);
                }
                found.is_none()
            });
        }
        new
    }

    fn flatten(self, parts: &mut Vec<Part>) {
        let (part, inner) = match self {
            Self::Plain(plain) => (Part::Plain(plain), Vec::new()),
            Self::List(item) => (Part::List, vec![*item]),
            Self::Map(key, item) => (Part::Map, vec![*key, *item]),
            Self::Struct(members) => {
                let (names, kinds) = members.into_iter().unzip();
                (Part::Struct(names), kinds)
            }
        };
        parts.push(part);
        inner.into_iter().for_each(|kind| kind.flatten(parts));
    }

    fn gather(parts: &mut impl Iterator<Item = Part>, depth: usize) -> Option<Self> {
        let part = parts.next().filter(|_| depth <= MAX_DEPTH)?;
        let mut inner = || Self::gather(parts, depth + 1);
        Some(match part {
            Part::Plain(plain) => Self::Plain(plain),
            Part::List => Self::List(Box::new(inner()?)),
            Part::Map => Self::Map(Box::new(inner()?), Box::new(inner()?)),
            Part::Struct(names) => {
                let members = names.into_iter().map(|name| Some((name, inner()?)));
                Self::Struct(members.collect::<Option<_>>()?)
            }
        })
    }
}

type Slots = Vec<(Value, Value)>;

impl Plain {
    #[inline(always)]
    fn fits(self, value: &Value) -> bool {
        let all = |len, fits: fn(&Value) -> bool| {
            value.items().len() == len && value.items().iter().all(fits)
        };
        match (self, value) {
            (Self::Bool, Value::Uint(number)) => *number <= 1,
            (Self::Uint { bits }, Value::Uint(number)) => number.unbounded_shr(bits.into()) == 0,
            (Self::Int { bits }, Value::Int(number)) => {
                bits > 0 && (number ^ (number >> 63)).unbounded_shr(u32::from(bits) - 1) == 0
            }
            (Self::Vector, Value::List(_)) => all(3, |part| matches!(part, Value::Float(_))),
            (Self::Rotation, Value::List(_)) => all(4, |part| matches!(part, Value::Int(_))),
            (Self::Float { .. }, Value::Float(_))
            | (Self::Quantised { .. }, Value::Int(_))
            | (Self::Vector, Value::Vector(_))
            | (Self::Rotation, Value::Rotation(_))
            | (Self::Text, Value::Text(_))
            | (Self::Bytes | Self::Trail, Value::Bytes(_))
            | (Self::Entity, Value::Uint(_)) => true,
            _ => false,
        }
    }
}

/// As a Rust class spells it, with a struct's members in place of its name.
impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(Plain::Bool) => write!(out, "bool"),
            Self::Plain(Plain::Int { bits }) => write!(out, "i{bits}"),
            Self::Plain(Plain::Uint { bits }) => write!(out, "u{bits}"),
            Self::Plain(Plain::Float { bits }) => write!(out, "f{bits}"),
            Self::Plain(Plain::Quantised { steps }) => write!(out, "Quantised<{steps}>"),
            Self::Plain(Plain::Text) => write!(out, "String"),
            Self::Plain(Plain::Bytes) => write!(out, "Blob"),
            Self::Plain(Plain::Entity) => write!(out, "EntityId"),
            Self::Plain(plain) => write!(out, "{plain:?}"),
            Self::List(item) => write!(out, "Vec<{item}>"),
            Self::Map(key, item) => write!(out, "BTreeMap<{key}, {item}>"),
            Self::Struct(members) => {
                let members: Vec<_> = members
                    .iter()
                    .map(|m| format!("{}: {}", m.0, m.1))
                    .collect();
                write!(out, "{{{}}}", members.join(", "))
            }
        }
    }
}

impl From<Type> for Vec<Part> {
    fn from(kind: Type) -> Self {
        let mut parts = Vec::new();
        kind.flatten(&mut parts);
        parts
    }
}

impl TryFrom<Vec<Part>> for Type {
    type Error = &'static str;

    fn try_from(parts: Vec<Part>) -> Result<Self, Self::Error> {
        Self::gather(&mut parts.into_iter(), 0).ok_or("a type is cut short or nests too deep")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::FieldType;

    crate::record! {
        #[derive(Clone)]
        struct OldItem { count: u8 }
    }
    crate::record! {
        #[derive(Debug, PartialEq)]
        struct NewItem { count: u8, charm: u8 }
    }

    #[test]
    fn integers_fit_only_their_width() {
        assert!(i8::kind().fits(&Value::Int(-128)) && i8::kind().fits(&Value::Int(127)));
        assert!(!i8::kind().fits(&Value::Int(-129)) && !i8::kind().fits(&Value::Int(128)));
        assert!(u8::kind().fits(&Value::Uint(255)) && !u8::kind().fits(&Value::Uint(256)));
        assert!(i64::kind().fits(&Value::Int(i64::MIN)) && !i64::kind().fits(&Value::Uint(1)));
    }

    #[test]
    fn an_old_build_that_reorders_items_keeps_their_new_members_with_them() {
        let item = |count, charm| NewItem { count, charm };
        let stored = vec![item(1, 10), item(2, 20), item(3, 30)].to_value();
        let written = [2, 1, 4, 1].map(|count| OldItem { count }).to_vec();
        let kept = Vec::<OldItem>::kind().keeping_unknown(&stored, &written.to_value());
        assert_eq!(
            Vec::<NewItem>::from_value(&kept),
            [item(2, 20), item(1, 10), item(4, 30), item(1, 0)]
        );
    }
}
