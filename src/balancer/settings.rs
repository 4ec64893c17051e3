//! What an operator may choose, and the one set of defaults.

use serde::{Deserialize, Serialize};

use crate::model::Rect;

/// No node is overloaded by this many entities, however few the others have.
pub const NEGLIGIBLE_ENTITIES: f64 = 8.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Policy {
    /// Use every node.
    #[default]
    Spread,
    /// Use as few nodes as will carry the load, so that the rest can be shut down.
    Pack,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub policy: Policy,
    /// How far a node's load may be from its share, as a fraction of that share.
    pub tolerance: f64,
    /// No cell is deeper. See [`Settings::depth_limit`].
    pub max_depth: u8,
    /// The load that a node of capacity 1 carries.
    pub node_load: f64,
    /// In grid steps.
    pub ghost_radius: i32,
    /// In grid steps.
    pub handoff_margin: i32,
    /// A node that has given or taken this many entities in a round is left alone until the next.
    /// Those without an owner do not count: they must be given to some node anyway.
    pub pace: u32,
}

impl Settings {
    pub fn new(ghost_radius: i32, handoff_margin: i32) -> Self {
        Self {
            policy: Policy::Spread,
            tolerance: 0.1,
            max_depth: 16,
            node_load: 10_000.0,
            ghost_radius,
            handoff_margin,
            pace: 8_000,
        }
    }

    /// [`NEGLIGIBLE_ENTITIES`], or fewer if so many entities of load `unit` would half fill a node.
    pub(super) fn negligible_entities(&self, unit: f64) -> f64 {
        NEGLIGIBLE_ENTITIES.min(self.node_load / 2.0 / unit)
    }

    /// The depth at which the cells of `world` stop splitting: `max_depth`, or sooner the first
    /// at which they are at most an eighth of the ghost radius wide. Finer borders gain nothing.
    pub fn depth_limit(&self, world: Rect) -> u8 {
        let side = (world.max[0] - world.min[0]).max(world.max[1] - world.min[1]);
        let finest = (self.ghost_radius / 8).max(1);
        let fine_enough = (0..31).find(|depth| side >> depth <= finest);
        fine_enough.unwrap_or(31).min(self.max_depth)
    }
}
