//! One build's classes, matched by name to the world's schema.
//!
//! Entities keep their values in the world's numbering, with the fields that this build does not
//! know left as they came.

use super::class::class_key;
use super::{
    Class, ClassId, ClassSpec, EntityError, Field, FieldSpec, FieldType, Fields, Plain, Schema,
    SchemaError, Type, Value,
};

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    declared: Vec<ClassSpec>,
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
}

impl Catalog {
    pub fn new(declared: Vec<ClassSpec>) -> Self {
        Self {
            declared,
            ..Self::default()
        }
    }

    pub fn bind(&mut self, schema: Schema) {
        let bind = |class: &ClassSpec| {
            let declared = self.declared.iter().filter(|own| own.name == class.name);
            declared.map(|own| Binding::new(own, class)).collect()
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
        let bindings = self.bindings.get(usize::from(class.0));
        bindings.is_some_and(|bindings| bindings.iter().any(|binding| binding.current))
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
        let number = *self.binding(class, field.class)?.numbers.get(field.index)?;
        Some(T::from_value(value_at(values, number)))
    }

    #[inline]
    pub fn read<C: Class>(&self, class: ClassId, values: &[Value]) -> Option<C> {
        let mut numbers = self.binding(class, C::KEY)?.numbers.iter();
        Some(C::from_values(|| {
            value_at(values, numbers.next().copied().flatten())
        }))
    }

    /// The fields of the class that `key` stands for, in the order of declaration.
    pub fn declared(&self, class: ClassId, values: &[Value], key: u64) -> Option<Vec<Value>> {
        let numbers = self.binding(class, key)?.numbers.iter();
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
        let binding = self.binding(class, field.class);
        binding
            .and_then(|binding| binding.assignment(values, field.index, value.to_value()))
            .ok_or(EntityError::WrongClass)
    }

    /// `values` with every field of `state` written over them.
    pub fn written(
        &self,
        class: ClassId,
        values: &[Value],
        state: &impl Fields,
    ) -> Result<Vec<Value>, EntityError> {
        let binding = self.binding(class, state.class_key());
        let binding = binding.ok_or(EntityError::WrongClass)?;
        let mut written = values.to_vec();
        written.resize(self.schema.fields(class).len(), Value::Unset);
        for (index, value) in state.values().into_iter().enumerate() {
            let assignment = binding.assignment(values, index, value);
            let (number, value) = assignment.ok_or(EntityError::WrongClass)?;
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
    fn new(own: &ClassSpec, class: &ClassSpec) -> Self {
        let numbers: Vec<_> = own.fields.iter().map(|f| class.field(&f.name)).collect();
        let narrower = own.fields.iter().zip(&numbers).map(|(field, number)| {
            (class.fields[(*number)?].kind != field.kind).then(|| field.kind.clone())
        });
        Self {
            key: class_key(&own.name, own.version),
            current: own.version == class.version,
            narrower: narrower.collect(),
            numbers,
        }
    }

    #[inline]
    fn assignment(&self, values: &[Value], index: usize, value: Value) -> Option<(usize, Value)> {
        let number = self.numbers.get(index)?.filter(|_| self.current)?;
        Some(match &self.narrower[index] {
            Some(kind) => {
                let old = value_at(values, Some(number));
                (number, kind.keeping_unknown(old, &value))
            }
            None => (number, value),
        })
    }
}

#[inline]
fn value_at(values: &[Value], number: Option<usize>) -> &Value {
    number
        .and_then(|at| values.get(at))
        .unwrap_or(&Value::Unset)
}
