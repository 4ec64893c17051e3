//! The classes of a world.
//!
//! The daemon learns them from the nodes. Classes and fields are only ever appended, so a number
//! keeps its meaning for as long as the world lives.

use serde::{Deserialize, Serialize};

use super::limits::{MAX_CLASSES, MAX_DEPTH, MAX_FIELDS, MAX_NAME_BYTES, is_name};
use super::{ClassId, ClassOptions, Type, Value};

/// The name by which worlds know the sample game.
pub const SAMPLE_GAME: &str = "quadmesh-sample";

/// Who may read a field. Each audience takes in those below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Audience {
    /// Every client that sees the entity.
    Everyone,
    /// The players in the group that the entity is shared with, by `node::EntityMut::share_with`.
    Group,
    /// The player whose avatar or vehicle this is.
    Player,
    /// Nodes that have a ghost of it.
    Nodes,
    /// The node that owns it.
    Owner,
}

impl Audience {
    /// Whether a client may read it, for an entity that is its own or is shared with its group.
    #[doc(hidden)]
    #[inline]
    pub fn admits(self, is_own: bool, is_member: bool) -> bool {
        match self {
            Self::Everyone => true,
            Self::Group => is_own || is_member,
            Self::Player => is_own,
            Self::Nodes | Self::Owner => false,
        }
    }

    #[doc(hidden)]
    pub fn reaches_clients(self) -> bool {
        self.admits(true, true)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldSpec {
    pub name: String,
    pub kind: Type,
    pub audience: Audience,
    /// Whether a crowded view keeps it current on far entities. If a class marks no field, that
    /// holds for all of its `Everyone` fields.
    pub far: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClassSpec {
    pub name: String,
    pub version: u32,
    /// What one entity adds to its node's load.
    pub weight: f32,
    /// How much of a client's byte budget it claims, against other classes.
    pub priority: f32,
    /// Whether clients step it themselves, and are sent only corrections.
    pub deterministic: bool,
    /// Whether its entities are never stored, and stay with their spawners.
    pub transient: bool,
    /// Whether its entities sleep while nothing is near them. They keep nothing else awake.
    pub sleeps: bool,
    /// How far from one of its entities the owner has ghosts, if further than the world's radius.
    pub ghost_radius: f32,
    pub fields: Vec<FieldSpec>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SchemaError {
    #[error("the name {0:?} must have 1 to {MAX_NAME_BYTES} bytes and no control characters")]
    Name(String),
    #[error("{0:?} is declared twice")]
    Twice(String),
    #[error("class {0:?} must have a weight, a priority and a ghost radius from 0 to 1000000")]
    Weight(String),
    #[error("class {0:?} would have more than {MAX_FIELDS} fields")]
    TooManyFields(String),
    #[error("the world would have more than {MAX_CLASSES} classes")]
    TooManyClasses,
    #[error(
        "field {0:?} nests deeper than {MAX_DEPTH}, or has a struct with over {MAX_FIELDS} \
         members or with two whose names collide"
    )]
    Unsound(String),
    #[error("field {0:?} is marked as far, which only a field for everyone can be")]
    Far(String),
    #[error(
        "field {0:?} has another type or audience in this world: {1}, not {2}; declare the same, \
         give its class a new version and a migration, or begin a new world"
    )]
    Differs(String, String, String),
    #[error(
        "class {0:?} must be deterministic, and transient, on all nodes or on none; give it a new version"
    )]
    Determinism(String),
    #[error("this world has entities of class {0:?} version {1}; declare a migration from it")]
    Unmigrated(String, u32),
    #[error(
        "this world has {0:?}, and this build has {1:?} of the same type instead, which would read \
         as zero; to rename it, give its class a new version and a migration, or, if the two are \
         unrelated, declare both"
    )]
    Renamed(String, String),
    #[error("version {1} of its class has changed or dropped the field {0:?}; update the game")]
    Outdated(String, u32),
    #[error(
        "the field {0:?} cannot be read in version {1} of its class, which the servers have yet to migrate"
    )]
    AwaitsMigration(String, u32),
}

impl ClassSpec {
    pub fn new(name: &str, options: ClassOptions, fields: Vec<FieldSpec>) -> Self {
        Self {
            name: name.to_owned(),
            version: options.version,
            weight: options.weight,
            priority: options.priority,
            deterministic: false,
            transient: options.transient,
            sleeps: options.sleeps,
            ghost_radius: options.ghost_radius,
            fields,
        }
    }

    pub fn field(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name == name)
    }

    fn check(&self) -> Result<(), SchemaError> {
        if self.fields.len() > MAX_FIELDS {
            return Err(SchemaError::TooManyFields(self.name.clone()));
        }
        let mut names = self.fields.iter().map(|f| &f.name).chain([&self.name]);
        if let Some(name) = names.find(|name| !is_name(name)) {
            return Err(SchemaError::Name(name.clone()));
        }
        let sane = |number: f32| (0.0..=1e6).contains(&number);
        if ![self.weight, self.priority, self.ghost_radius]
            .into_iter()
            .all(sane)
        {
            return Err(SchemaError::Weight(self.name.clone()));
        }
        for (index, field) in self.fields.iter().enumerate() {
            if self.field(&field.name) != Some(index) {
                return Err(SchemaError::Twice(self.path(field)));
            }
            if !field.kind.is_sound(0) {
                return Err(SchemaError::Unsound(self.path(field)));
            }
            if field.far && field.audience != Audience::Everyone {
                return Err(SchemaError::Far(self.path(field)));
            }
        }
        Ok(())
    }

    fn learn(&mut self, declared: &Self) -> Result<(), SchemaError> {
        if (self.deterministic, self.transient) != (declared.deterministic, declared.transient) {
            return Err(SchemaError::Determinism(self.name.clone()));
        }
        self.check_renames(declared, |_| true)?;
        (self.weight, self.priority) = (declared.weight, declared.priority);
        (self.ghost_radius, self.sleeps) = (declared.ghost_radius, declared.sleeps);
        self.fields.iter_mut().for_each(|known| known.far = false);
        for field in &declared.fields {
            let Some(index) = self.field(&field.name) else {
                self.fields.push(field.clone());
                continue;
            };
            let known = &mut self.fields[index];
            let kind = known.kind.joined(&field.kind);
            let kind = kind.filter(|_| known.audience == field.audience);
            known.kind = kind.ok_or_else(|| declared.difference(field, known))?;
            known.far = field.far;
        }
        self.check()
    }

    /// Refuses a build that leaves out one of the fields that `counts`, or a member of one, and
    /// brings a new one of the same type.
    fn check_renames(
        &self,
        declared: &Self,
        counts: fn(Audience) -> bool,
    ) -> Result<(), SchemaError> {
        let as_struct = |class: &Self, other: &Self| {
            let fields = class.fields.iter();
            let fields = fields.filter(|it| counts(it.audience) || other.field(&it.name).is_some());
            Type::Struct(
                fields
                    .map(|it| (it.name.clone(), it.kind.clone()))
                    .collect(),
            )
        };
        let renamed = as_struct(self, declared).renamed_in(&as_struct(declared, self));
        match renamed.map(|names| names.map(|name| format!("{}.{name}", self.name))) {
            Some([old, new]) => Err(SchemaError::Renamed(old, new)),
            None => Ok(()),
        }
    }

    fn difference(&self, field: &FieldSpec, known: &FieldSpec) -> SchemaError {
        let [ours, theirs] = [field, known].map(|it| match field.audience == known.audience {
            true => it.kind.to_string(),
            false => format!("{} for {:?}", it.kind, it.audience),
        });
        SchemaError::Differs(self.path(field), theirs, ours)
    }

    fn path(&self, field: &FieldSpec) -> String {
        format!("{}.{}", self.name, field.name)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    classes: Vec<ClassSpec>,
}

impl Default for Schema {
    fn default() -> Self {
        // No game can declare the empty name, so the world's own class is out of their way.
        Self {
            classes: vec![ClassSpec::new("", ClassOptions::DEFAULT, Vec::new())],
        }
    }
}

impl Schema {
    /// This schema with a node's classes added, and the IDs of those classes.
    pub fn with(&self, declared: &[ClassSpec]) -> Result<(Self, Vec<ClassId>), SchemaError> {
        let mut schema = self.clone();
        let mut ids = Vec::new();
        for spec in declared {
            spec.check()?;
            let id = match schema.find(spec) {
                Some(id) => id,
                None if schema.classes.len() == MAX_CLASSES => {
                    return Err(SchemaError::TooManyClasses);
                }
                None => {
                    schema.classes.push(spec.clone());
                    ClassId(schema.classes.len() as u16 - 1)
                }
            };
            if ids.contains(&id) {
                return Err(SchemaError::Twice(spec.name.clone()));
            }
            schema.classes[usize::from(id.0)].learn(spec)?;
            ids.push(id);
        }
        Ok((schema, ids))
    }

    /// Refuses a client's class that would misread a field.
    pub fn check_reader(&self, declared: &ClassSpec) -> Result<(), SchemaError> {
        let Some(class) = self.find(declared).and_then(|id| self.class(id)) else {
            return Ok(());
        };
        class.check_renames(declared, Audience::reaches_clients)?;
        for field in &declared.fields {
            let known = class.fields.iter().find(|known| known.name == field.name);
            if let Some(known) = known.filter(|known| known.kind.joined(&field.kind).is_none()) {
                return Err(declared.difference(field, known));
            }
        }
        Ok(())
    }

    /// The class of the same name and version.
    pub fn find(&self, spec: &ClassSpec) -> Option<ClassId> {
        let same = |known: &ClassSpec| known.name == spec.name && known.version == spec.version;
        let index = self.classes.iter().position(same)?;
        Some(ClassId(index as u16))
    }

    #[inline]
    pub fn class(&self, id: ClassId) -> Option<&ClassSpec> {
        self.classes.get(usize::from(id.0))
    }

    #[inline]
    pub fn fields(&self, id: ClassId) -> &[FieldSpec] {
        self.class(id).map_or(&[], |class| &class.fields)
    }

    /// Whether `values` can be the state of an entity of that class.
    pub fn fits(&self, id: ClassId, values: &[Value]) -> bool {
        self.class(id).is_some_and(|class| {
            let mut pairs = class.fields.iter().zip(values);
            values.len() <= class.fields.len() && pairs.all(|(field, value)| field.kind.fits(value))
        })
    }

    /// In the order of their IDs.
    pub fn classes(&self) -> &[ClassSpec] {
        &self.classes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Class;

    crate::class! { struct First as "boat" { hull: u8 => Everyone } }
    crate::class! { struct Wider as "boat" { sail: bool => Everyone, hull: u8 => Everyone } }
    crate::class! { struct Retyped as "boat" { hull: String => Everyone } }
    crate::class! { struct Hidden as "boat" { hull: u8 => Owner } }

    #[test]
    fn a_newer_build_appends_its_fields_and_an_older_one_still_fits() {
        let (schema, first) = Schema::default().with(&[First::spec()]).unwrap();
        let (schema, wider) = schema.with(&[Wider::spec()]).unwrap();
        assert_eq!(first, wider);
        let names: Vec<_> = schema.fields(first[0]).iter().map(|f| &f.name).collect();
        assert_eq!(names, ["hull", "sail"]);
        assert_eq!(schema.with(&[First::spec()]).unwrap().0, schema);
    }

    #[test]
    fn the_last_build_says_which_fields_are_far_and_only_public_ones_can_be() {
        crate::class! { struct Sail as "boat" { sail: bool => Everyone + Far, hull: u8 => Everyone } }
        crate::class! { struct Hull as "boat" { hull: u8 => Everyone + Far } }
        crate::class! { struct Secret as "spy" { name: u8 => Player + Far } }
        let mut schema = Schema::default();
        for (spec, marks) in [
            (Wider::spec(), [false, false]),
            (Sail::spec(), [true, false]),
            (Hull::spec(), [false, true]),
        ] {
            schema = schema.with(&[spec]).unwrap().0;
            assert!(schema.fields(ClassId(1)).iter().map(|it| it.far).eq(marks));
        }
        let refusal = SchemaError::Far("spy.name".into());
        assert_eq!(schema.with(&[Secret::spec()]), Err(refusal));
    }

    #[test]
    fn any_other_difference_is_refused_by_name() {
        let (schema, _) = Schema::default().with(&[First::spec()]).unwrap();
        for (spec, known, declared) in [
            (Retyped::spec(), "u8", "String"),
            (Hidden::spec(), "u8 for Everyone", "u8 for Owner"),
        ] {
            let differs = SchemaError::Differs("boat.hull".into(), known.into(), declared.into());
            assert_eq!(schema.with(&[spec]), Err(differs));
        }
        let error = schema.with(&[First::spec(), Wider::spec()]).unwrap_err();
        assert_eq!(error, SchemaError::Twice("boat".into()));
    }
}
