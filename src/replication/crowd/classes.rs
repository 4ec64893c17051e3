//! What the levels of detail need to know of each class, in the form that is quickest to ask.

use crate::model::{Audience, ClassId, ClassSpec, FieldSpec, Schema};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Traits {
    /// A bit for each field that everyone may see, and for those that the far level keeps current.
    pub public: u64,
    pub far: u64,
    /// Clients step such an entity by themselves, which takes its exact state.
    pub is_deterministic: bool,
    /// What the square of its distance is multiplied by, to rank it.
    pub remoteness: f32,
}

impl Traits {
    fn of(class: &ClassSpec) -> Self {
        let mask = |has: fn(&FieldSpec) -> bool| {
            let fields = class.fields.iter().enumerate();
            fields.map(|(at, it)| u64::from(has(it)) << at).sum::<u64>()
        };
        let public = mask(|field| field.audience == Audience::Everyone);
        let marked = mask(|field| field.far);
        Self {
            public,
            far: if marked == 0 { public } else { marked },
            is_deterministic: class.deterministic,
            remoteness: class.priority.max(1e-3).powi(-2),
        }
    }
}

#[derive(Debug, Default)]
pub struct Classes(Vec<Traits>);

impl Classes {
    /// Returns whether a known class now has other fields at the far level.
    pub(super) fn learn(&mut self, schema: &Schema) -> bool {
        let mut has_changed = false;
        self.0.resize(schema.classes().len(), Traits::default());
        for (known, class) in self.0.iter_mut().zip(schema.classes()) {
            let before = std::mem::replace(known, Traits::of(class));
            has_changed |= before.far != 0 && before.far != known.far;
        }
        has_changed
    }

    #[inline]
    pub fn get(&self, class: ClassId) -> Traits {
        let known = self.0.get(usize::from(class.0));
        known.copied().unwrap_or_default()
    }
}
