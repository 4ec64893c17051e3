//! Finds every field and variant that a message can hold, by having serde build it in every way.
//!
//! No list is kept by hand, so a new member, even of a private type, is found by itself.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::value::{Error, U32Deserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};

type Names = &'static [&'static str];

#[derive(Default)]
pub struct Members {
    /// By `Type::member`: each way to it from a message, as the names that its JSON has.
    pub paths: BTreeMap<String, BTreeSet<String>>,
    pub enums: BTreeSet<(&'static str, Names)>,
    /// Variants with named fields too, as `Enum::Variant`.
    pub structs: BTreeSet<(String, Names)>,
}

impl Members {
    pub fn explore<T: DeserializeOwned>(&mut self, root: &str) {
        let mut choices = Vec::new();
        loop {
            let mut walk = Walk {
                members: self,
                path: root.into(),
                choices: &mut choices,
                made: 0,
            };
            // A lone `Part::List` is no type, but it has been seen by then.
            let _ = T::deserialize(&mut walk);
            while choices.pop_if(|(at, count)| *at + 1 == *count).is_some() {}
            match choices.last_mut() {
                Some((at, _)) => *at += 1,
                None => return,
            }
        }
    }
}

/// Builds one value, in which each option is set and each list has one item.
struct Walk<'a> {
    members: &'a mut Members,
    path: String,
    /// For each enum that it meets: the variant to take, and how many there are.
    choices: &'a mut Vec<(usize, usize)>,
    made: usize,
}

impl<'a> Walk<'a> {
    fn within<T>(
        &mut self,
        (owner, member): (&str, &str),
        visit: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let inner = format!("{}/{member}", self.path);
        let paths = self.members.paths.entry(format!("{owner}::{member}"));
        paths.or_default().insert(inner.clone());
        let outer = std::mem::replace(&mut self.path, inner);
        let built = visit(self);
        self.path = outer;
        built
    }

    fn items(&mut self, left: usize) -> Items<'_, 'a> {
        Items {
            walk: self,
            left,
            fields: None,
        }
    }

    fn fields(&mut self, owner: String, names: Names) -> Items<'_, 'a> {
        self.members.structs.insert((owner.clone(), names));
        Items {
            fields: Some((owner, names)),
            ..self.items(names.len())
        }
    }
}

macro_rules! answer {
    ($($method:ident($($unused:ty),*) => $visit:ident($($value:expr)?);)*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $unused,)* visitor: V) -> Result<V::Value, Error> {
            visitor.$visit($($value)?)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Walk<'_> {
    type Error = Error;

    answer! {
        deserialize_any() => visit_u8(0);
        deserialize_bool() => visit_bool(false);
        deserialize_str() => visit_str("");
        deserialize_string() => visit_str("");
        deserialize_bytes() => visit_bytes(&[]);
        deserialize_byte_buf() => visit_bytes(&[]);
        deserialize_unit() => visit_unit();
        deserialize_unit_struct(&'static str) => visit_unit();
    }

    serde::forward_to_deserialize_any! {
        u8 u16 u32 u64 u128 i8 i16 i32 i64 i128 f32 f64 char identifier ignored_any
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self.items(1))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(self.items(1))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self.items(len))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_seq(self.items(len))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_seq(self.fields(name.into(), fields))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.members.enums.insert((name, variants));
        if self.made == self.choices.len() {
            self.choices.push((0, variants.len()));
        }
        let (number, _) = self.choices[self.made];
        self.made += 1;
        self.within((name, variants[number]), |walk| {
            let name = format!("{name}::{}", variants[number]);
            visitor.visit_enum(Variant { walk, name, number })
        })
    }
}

struct Items<'w, 'a> {
    walk: &'w mut Walk<'a>,
    left: usize,
    fields: Option<(String, Names)>,
}

impl<'de> de::SeqAccess<'de> for Items<'_, '_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some(left) = self.left.checked_sub(1) else {
            return Ok(None);
        };
        self.left = left;
        let build = |walk: &mut Walk<'_>| seed.deserialize(walk).map(Some);
        match &self.fields {
            Some((owner, names)) => self
                .walk
                .within((owner, names[names.len() - 1 - left]), build),
            None => build(self.walk),
        }
    }
}

impl<'de> de::MapAccess<'de> for Items<'_, '_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(&mut *self.walk)
    }
}

struct Variant<'w, 'a> {
    walk: &'w mut Walk<'a>,
    name: String,
    number: usize,
}

impl<'de> de::EnumAccess<'de> for Variant<'_, '_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Error> {
        let number = U32Deserializer::<Error>::new(self.number as u32);
        Ok((seed.deserialize(number)?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_, '_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.walk)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self.walk.items(len))
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self.walk.fields(self.name, fields))
    }
}
