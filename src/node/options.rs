//! What a node says about itself when it attaches.

use crate::model::{Class, Position};
use crate::wire::mesh::Registration;

/// A node's name, capacity and classes.
#[derive(Clone, Debug)]
pub struct Options {
    pub(super) registration: Registration,
    pub(super) game_version: String,
}

impl Options {
    /// A node of capacity 1. No two attached nodes have the same name.
    pub fn new(name: impl Into<String>) -> Self {
        let registration = Registration {
            name: name.into(),
            capacity: 1.0,
            area: None,
            classes: Vec::new(),
        };
        Self {
            registration,
            game_version: String::new(),
        }
    }

    /// The node's name.
    pub fn name(&self) -> &str {
        &self.registration.name
    }

    /// Its share of the load, against the other nodes'. With 0 it is given no cells.
    #[must_use]
    pub fn capacity(mut self, capacity: f64) -> Self {
        self.registration.capacity = capacity;
        self
    }

    /// Asks for the cells between two corners, and for no others.
    #[must_use]
    pub fn area(mut self, min: Position, max: Position) -> Self {
        self.registration.area = Some([[min.x, min.y], [max.x, max.y]]);
        self
    }

    /// Declares a class. The node is given only entities of the classes that it declares.
    #[must_use]
    pub fn class<C: Class>(mut self) -> Self {
        self.registration.classes.push(C::spec());
        self
    }

    /// The version of the game that it runs, for the daemon's log.
    #[must_use]
    pub fn game_version(mut self, version: impl Into<String>) -> Self {
        self.game_version = version.into();
        self
    }
}
