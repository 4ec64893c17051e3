//! What the bindings to other languages need, beside the API that a Rust game has.

use super::{CommandId, Entity, Options, Predicted};
use crate::model::{ClassId, DynamicClass, EntityError, Value};

#[doc(hidden)]
impl Options {
    #[must_use]
    pub fn dynamic_class(mut self, class: &DynamicClass) -> Self {
        self.classes.push(class.spec().clone());
        self
    }

    /// `step` runs on the connection's own thread.
    #[must_use]
    pub fn dynamic_deterministic(
        mut self,
        class: &DynamicClass,
        step: impl Fn(&mut Predicted<'_>) -> Result<(), EntityError> + Send + 'static,
    ) -> Self {
        self.courses.push((class.key(), Box::new(step)));
        self.dynamic_class(class)
    }
}

#[doc(hidden)]
impl Entity<'_> {
    pub fn class_id(&self) -> ClassId {
        self.seen.class
    }

    pub fn is_dynamic(&self, class: &DynamicClass) -> bool {
        self.catalog.is_keyed(self.seen.class, class.key())
    }

    /// In the order of declaration, or `None` if it is of another class.
    pub fn read_dynamic(&self, class: &DynamicClass) -> Option<Vec<Value>> {
        let seen = self.seen;
        self.catalog.declared(seen.class, &seen.values, class.key())
    }
}

#[doc(hidden)]
impl CommandId {
    /// Never 0.
    pub fn number(self) -> u64 {
        self.0
    }
}
