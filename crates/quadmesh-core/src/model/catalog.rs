//! One build's classes, matched by name to the world's schema.
//!
//! Entities keep their values in the world's numbering, with the fields that this build does not
//! know left as they came. A record has no such place for members that the build does not know: a
//! game may move it anywhere. So a build may not change a field in which any of those are set.

use std::fmt;

use super::class::class_key;
use super::{
    Audience, Class, ClassId, ClassSpec, EntityError, Field, FieldSpec, FieldType, Fields, Plain,
    Schema, SchemaError, Type, Value,
};

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    declared: Vec<ClassSpec>,
    is_client: bool,
    is_bound: bool,
    schema: Schema,
    /// By class ID: one for each declared version of its name.
    bindings: Vec<Vec<Binding>>,
    /// By class ID: the number of its first trail field. Empty if no class has one.
    trails: Vec<Option<usize>>,
}

#[derive(Clone, Debug)]
struct Binding {
    key: u64,
    /// Whether the versions are the same. Another version can be read by name, and not written.
    current: bool,
    /// For each declared field, its number in the world.
    numbers: Vec<Option<usize>>,
    /// For each declared field, its declared type if the world's has more struct members.
    narrower: Vec<Option<Type>>,
    /// In another version: the declared fields that it lacks, has retyped, or sends to fewer.
    unreadable: Vec<usize>,
}

/// What an entity has that a build does not declare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lack<'a> {
    class: &'a str,
    version: u32,
    /// A field, and the member of a record in it; `None` if it is the class itself.
    member: Option<(&'a str, &'a str)>,
}

impl fmt::Display for Lack<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { class, version, .. } = self;
        match self.member {
            Some((field, member)) => write!(
                out,
                "the member `{member}` of the records in `{class}.{field}`"
            ),
            None => write!(out, "version {version} of the class `{class}`"),
        }
    }
}

impl Catalog {
    pub fn new(declared: Vec<ClassSpec>) -> Self {
        Self {
            declared,
            ..Self::default()
        }
    }

    pub fn for_client(declared: Vec<ClassSpec>) -> Self {
        Self {
            is_client: true,
            ..Self::new(declared)
        }
    }

    /// Whether the world's schema has arrived.
    pub fn is_bound(&self) -> bool {
        self.is_bound
    }

    pub fn bind(&mut self, schema: Schema) {
        self.is_bound = true;
        // How widely a field is sent to this kind of peer. At 0 it reads as zero in any version.
        let reach = |audience| match (self.is_client, audience) {
            (true, Audience::Everyone) => 3,
            (true, Audience::Group) => 2,
            (true, Audience::Nodes) | (_, Audience::Owner) => 0,
            _ => 1,
        };
        let bind = |class: &ClassSpec| {
            let declared = self.declared.iter().filter(|own| own.name == class.name);
            declared
                .map(|own| Binding::new(own, class, reach))
                .collect()
        };
        self.bindings = schema.classes().iter().map(bind).collect();
        let is_trail = |field: &FieldSpec| field.kind == Type::Plain(Plain::Trail);
        let trail = |class: &ClassSpec| class.fields.iter().position(is_trail);
        self.trails = schema.classes().iter().map(trail).collect();
        if self.trails.iter().all(Option::is_none) {
            self.trails.clear();
        }
        self.schema = schema;
    }

    /// Whether this build reads the world's fields as what they are.
    pub fn check_reading(&self) -> Result<(), SchemaError> {
        let mut declared = self.declared.iter();
        declared.try_for_each(|class| self.schema.check_reader(class))
    }

    /// Each class of the world, in a version that this build does not declare, with a field that
    /// the build cannot read.
    pub fn outdated(&self) -> impl Iterator<Item = (ClassId, SchemaError)> {
        let classes = (0..).map(ClassId).zip(self.schema.classes());
        let classes = classes.filter(|(id, _)| !self.is_declared(*id));
        classes.filter_map(|(id, class)| {
            let declared = self.declared.iter().filter(|own| own.name == class.name);
            let own = declared.max_by_key(|own| own.version)?;
            let binding = self.binding(id, class_key(&own.name, own.version))?;
            let field = format!(
                "{}.{}",
                own.name,
                own.fields[*binding.unreadable.first()?].name
            );
            Some(match own.version < class.version {
                true => (id, SchemaError::Outdated(field, class.version)),
                false => (id, SchemaError::AwaitsMigration(field, class.version)),
            })
        })
    }

    /// Why this build may not own an entity, whose values `value_of` gives by number.
    pub fn lack<'v>(
        &self,
        class: ClassId,
        value_of: impl Fn(usize) -> Option<&'v Value>,
    ) -> Option<Lack<'_>> {
        let spec = self
            .schema
            .class(class)
            .filter(|_| class != ClassId::WORLD)?;
        let lack = |member| Lack {
            class: &spec.name,
            version: spec.version,
            member,
        };
        let Some(binding) = self.current(class) else {
            return Some(lack(None));
        };
        let mut fields = binding.narrower.iter().zip(&binding.numbers);
        fields.find_map(|(own, number)| {
            let (own, field) = (own.as_ref()?, &spec.fields[(*number)?]);
            let member = own.lacks(&field.kind, value_of((*number)?)?)?;
            Some(lack(Some((&field.name, member))))
        })
    }

    /// Whether it declares every class of the world, with every member of its records.
    pub fn is_complete(&self) -> bool {
        let is_whole = |binding: &Binding| binding.narrower.iter().all(Option::is_none);
        (1..self.bindings.len() as u16).all(|id| self.current(ClassId(id)).is_some_and(is_whole))
    }

    fn current(&self, class: ClassId) -> Option<&Binding> {
        let mut bindings = self.bindings.get(usize::from(class.0))?.iter();
        bindings.find(|binding| binding.current)
    }

    pub fn has_trails(&self) -> bool {
        !self.trails.is_empty()
    }

    /// The number of the field that holds a class's trail.
    pub fn trail(&self, class: ClassId) -> Option<usize> {
        *self.trails.get(usize::from(class.0))?
    }

    /// Whether `class` is exactly the class and version that `key` stands for.
    #[inline]
    pub fn is_exactly(&self, class: ClassId, key: u64) -> bool {
        self.binding(class, key)
            .is_some_and(|binding| binding.current)
    }

    /// Whether this build declares that version of that class.
    pub fn is_declared(&self, class: ClassId) -> bool {
        self.current(class).is_some()
    }

    /// A field's number in the world.
    pub fn number<T>(&self, class: ClassId, field: Field<T>) -> Option<usize> {
        *self.binding(class, field.class)?.numbers.get(field.index)?
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    pub fn name(&self, class: ClassId) -> &str {
        self.schema.class(class).map_or("", |spec| &spec.name)
    }

    #[inline]
    fn binding(&self, class: ClassId, key: u64) -> Option<&Binding> {
        let mut bindings = self.bindings.get(usize::from(class.0))?.iter();
        bindings.find(|binding| binding.key == key)
    }

    #[inline]
    pub fn is<C: Class>(&self, class: ClassId) -> bool {
        self.is_keyed(class, C::KEY)
    }

    /// Whether `class` is any version of the class that `key` stands for.
    #[inline]
    pub fn is_keyed(&self, class: ClassId, key: u64) -> bool {
        self.binding(class, key).is_some()
    }

    #[inline]
    pub fn get<T: FieldType>(
        &self,
        class: ClassId,
        values: &[Value],
        field: Field<T>,
    ) -> Option<T> {
        self.value(class, values, field).map(T::from_value)
    }

    /// The same, as it is held.
    #[inline]
    pub fn value<'v, T>(
        &self,
        class: ClassId,
        values: &'v [Value],
        field: Field<T>,
    ) -> Option<&'v Value> {
        let binding = self.binding(class, field.class)?;
        let number = *binding.numbers.get(field.index)?;
        let is_readable = binding.current || !binding.unreadable.contains(&field.index);
        is_readable.then(|| value_at(values, number))
    }

    /// The numbers of all of a class's declared fields, unless one of them cannot be read.
    #[inline]
    fn readable(&self, class: ClassId, key: u64) -> Option<&[Option<usize>]> {
        let binding = self.binding(class, key)?;
        binding.unreadable.is_empty().then_some(&binding.numbers)
    }

    #[inline]
    pub fn read<C: Class>(&self, class: ClassId, values: &[Value]) -> Option<C> {
        let mut numbers = self.readable(class, C::KEY)?.iter();
        Some(C::from_values(|| {
            value_at(values, numbers.next().copied().flatten())
        }))
    }

    /// The fields of the class that `key` stands for, in the order of declaration.
    pub fn declared(&self, class: ClassId, values: &[Value], key: u64) -> Option<Vec<Value>> {
        let numbers = self.readable(class, key)?.iter();
        Some(numbers.map(|at| value_at(values, *at).clone()).collect())
    }

    /// The number and the value to store when a game sets `field`.
    #[inline]
    pub fn assignment<T: FieldType>(
        &self,
        class: ClassId,
        values: &[Value],
        field: Field<T>,
        value: &T,
    ) -> Result<(usize, Value), EntityError> {
        let binding = self.binding_to_set(class, field, value)?;
        self.assign((class, binding), values, field.index, value.to_value())
    }

    /// The number of a list or a map whose items a game may change.
    pub fn editable<T>(
        &self,
        class: ClassId,
        values: &[Value],
        field: Field<T>,
    ) -> Result<usize, EntityError> {
        let binding = self.binding(class, field.class);
        let (number, own) = binding
            .ok_or(EntityError::WrongClass)?
            .writable(field.index)?;
        let wider = &self.schema.fields(class)[number].kind;
        match own.and_then(|own| own.lacks(wider, value_at(values, Some(number)))) {
            Some(_) => Err(EntityError::UnknownMember),
            None => Ok(number),
        }
    }

    /// What a node refuses, a prediction must refuse too.
    #[inline]
    fn binding_to_set<T: FieldType>(
        &self,
        class: ClassId,
        field: Field<T>,
        value: &T,
    ) -> Result<&Binding, EntityError> {
        if !value.is_in_range() {
            return Err(EntityError::OutOfRange);
        }
        let binding = self.binding(class, field.class);
        binding.ok_or(EntityError::WrongClass)
    }

    /// The same for a client's prediction, which may guess at what it does not know.
    pub fn predicted_assignment<T: FieldType>(
        &self,
        class: ClassId,
        values: &[Value],
        field: Field<T>,
        value: &T,
    ) -> Result<(usize, Value), EntityError> {
        let binding = self.binding_to_set(class, field, value)?;
        let (number, own) = binding.writable(field.index)?;
        let (old, new) = (value_at(values, Some(number)), value.to_value());
        match own {
            Some(own) => Ok((number, own.keeping_unknown(old, &new))),
            None => Ok((number, new)),
        }
    }

    #[inline]
    fn assign(
        &self,
        (class, binding): (ClassId, &Binding),
        values: &[Value],
        index: usize,
        new: Value,
    ) -> Result<(usize, Value), EntityError> {
        let (number, own) = binding.writable(index)?;
        let Some(own) = own else {
            return Ok((number, new));
        };
        let (wider, old) = (
            &self.schema.fields(class)[number].kind,
            value_at(values, Some(number)),
        );
        match own.lacks(wider, old) {
            None => Ok((number, new)),
            Some(_) if own.keeping_unknown(old, &new) == *old => Ok((number, old.clone())),
            Some(_) => Err(EntityError::UnknownMember),
        }
    }

    /// `values` with every field of `state` written over them.
    pub fn written(
        &self,
        class: ClassId,
        values: &[Value],
        state: &impl Fields,
    ) -> Result<Vec<Value>, EntityError> {
        if !state.are_in_range() {
            return Err(EntityError::OutOfRange);
        }
        let binding = self.binding(class, state.class_key());
        let binding = binding.ok_or(EntityError::WrongClass)?;
        let mut written = values.to_vec();
        written.resize(self.schema.fields(class).len(), Value::Unset);
        for (index, value) in state.values().into_iter().enumerate() {
            let (number, value) = self.assign((class, binding), values, index, value)?;
            written[number] = value;
        }
        Ok(written)
    }

    /// The class and the values of a new entity.
    pub fn fresh(&self, state: &impl Fields) -> Result<(ClassId, Vec<Value>), EntityError> {
        let current = |id: &ClassId| self.is_exactly(*id, state.class_key());
        let mut ids = (0..self.bindings.len() as u16).map(ClassId);
        let class = ids.find(current).ok_or(EntityError::WrongClass)?;
        Ok((class, self.written(class, &[], state)?))
    }
}

impl Binding {
    fn new(own: &ClassSpec, class: &ClassSpec, reach: impl Fn(Audience) -> u8) -> Self {
        let numbers: Vec<_> = own.fields.iter().map(|f| class.field(&f.name)).collect();
        let known = |index: usize| Some(&class.fields[numbers[index]?].kind);
        let fields = own.fields.iter().enumerate();
        let narrower = fields
            .clone()
            .map(|(index, field)| (!field.kind.covers(known(index)?)).then(|| field.kind.clone()));
        let current = own.version == class.version;
        let unreadable = fields.filter(|(index, field)| {
            let is_same = known(*index).is_some_and(|known| known.covers(&field.kind));
            let actual = numbers[*index].map_or(0, |number| reach(class.fields[number].audience));
            let expected = reach(field.audience);
            !current && expected > 0 && (!is_same || actual < expected)
        });
        Self {
            key: class_key(&own.name, own.version),
            current,
            narrower: narrower.collect(),
            unreadable: unreadable.map(|(index, _)| index).collect(),
            numbers,
        }
    }

    /// A declared field's number, and its declared type if that is narrower than the world's.
    #[inline]
    fn writable(&self, index: usize) -> Result<(usize, Option<&Type>), EntityError> {
        match self.numbers.get(index) {
            Some(Some(number)) if self.current => Ok((*number, self.narrower[index].as_ref())),
            _ => Err(EntityError::WrongClass),
        }
    }
}

#[inline]
fn value_at(values: &[Value], number: Option<usize>) -> &Value {
    number
        .and_then(|at| values.get(at))
        .unwrap_or(&Value::Unset)
}
