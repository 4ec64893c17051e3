//! What an operator does in the middle of a storm.

use std::time::Duration;

use super::Trial;
use crate::daemon::Cancellation;
use crate::model::{EntityId, FieldType};
use crate::sandbox::Wanderer;
use crate::world::{EditError, EntityEdit, Revision, World};

const PATIENCE: Duration = Duration::from_millis(500);

impl Trial {
    /// The stage keeps a daemon that has stopped, but no operator could reach it.
    pub(super) fn can_be_asked(&self) -> bool {
        self.stage.has_world(self.stage.leader())
    }

    /// Teleports one, and makes it a tick younger. That sets two fields, of which its node writes
    /// one in every step. So the audit of steps fails if the edit and a commit overlap.
    pub fn edit_a_wanderer(&mut self) -> Option<()> {
        let mut wanderers = Vec::from_iter(self.stage.all::<Wanderer>().iter().map(|it| it.0));
        wanderers.sort_unstable();
        let (id, bounds) = (
            self.rng.choice(wanderers)?,
            self.stage.world().rules().grid.bounds,
        );
        let ground = [0, 1].map(|axis| self.rng.i32(bounds.min[axis]..bounds.max[axis]));
        let (ground, end) = (
            self.rng.bool().then_some(ground),
            self.stage.time() + PATIENCE,
        );
        while self.stage.time() < end && self.can_be_asked() {
            let edit = EntityEdit::Revise(Revision {
                ground,
                ..rejuvenation(self.stage.world(), id)?
            });
            match self.stage.daemon_mut().edit(id, &edit) {
                Ok(Err(EditError::Owned(_))) => {}
                outcome => return outcome.ok()?.ok().map(drop),
            }
            self.run_to(self.stage.time() + Duration::from_millis(1));
        }
        None
    }

    /// A node without a link cannot be named, and a crash may undo the cancel. A node that may
    /// still drain is therefore replaced.
    pub fn cancel_drain(&mut self, name: &str) {
        let is_done = self.stage.daemon_mut().cancel_drain(name) == Cancellation::Done;
        if is_done {
            self.run_to(self.stage.time() + PATIENCE / 5);
        }
        let seats = self.nodes.iter().enumerate();
        let mut nodes = seats.filter_map(|(seat, node)| Some((seat, node.as_ref()?.0)));
        if let Some((seat, node)) = nodes.find(|it| self.stage.node(it.1).name == name) {
            let link = &self.stage.node(node).link;
            if !is_done || !link.is_attached() || link.drain().is_some() {
                self.replace_node(seat, node);
            }
        }
    }
}

fn rejuvenation(world: &World, id: EntityId) -> Option<Revision> {
    let row = world.table().row(world.table().find(id)?);
    let class = world.entities.schema().class(row.class)?;
    let shifted = |name, by| {
        let at = class.field(name)?;
        Some((
            at,
            u64::from_value(row.value(at))
                .checked_add_signed(by)?
                .to_value(),
        ))
    };
    Some(Revision {
        class: row.class,
        set: vec![shifted("steps", -1)?, shifted("born", 1)?],
        ..Revision::default()
    })
}
