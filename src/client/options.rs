//! What a client says about itself, and how it predicts.

use super::Predicted;
use super::prediction::StepFn;
use crate::model::{Class, ClassSpec};

/// A client's classes, game version and predicted step.
#[derive(Default)]
pub struct Options {
    pub(super) classes: Vec<ClassSpec>,
    pub(super) game_version: String,
    pub(super) step: Option<StepFn>,
}

impl Options {
    /// No classes and no prediction.
    pub fn new() -> Self {
        Self::default()
    }

    /// Declares a class, so that its fields can be read. Other entities are seen without theirs.
    #[must_use]
    pub fn class<C: Class>(mut self) -> Self {
        self.classes.push(C::spec());
        self
    }

    /// The version of the game. A daemon can be set to refuse all but one.
    #[must_use]
    pub fn game_version(mut self, version: impl Into<String>) -> Self {
        self.game_version = version.into();
        self
    }

    /// Applies each input to the avatar at once, with the step that the nodes run for it.
    #[must_use]
    pub fn predict(mut self, step: impl Fn(&mut Predicted<'_>, &[u8]) + Send + 'static) -> Self {
        self.step = Some(Box::new(step));
        self
    }
}
