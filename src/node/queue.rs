//! The events and mail that the game has not read yet, in the order of their arrival.

use std::collections::VecDeque;

use super::Event;
use crate::model::limits::{MAX_HANDLES, MAX_UNREAD_MAIL};
use crate::model::{EntityId, Epoch, Mail};

/// Events that the game has not read; past it the node rejoins.
const MAX_EVENTS: usize = 2 * MAX_UNREAD_MAIL + 2 * MAX_HANDLES;

#[derive(Debug)]
pub(super) enum Queued {
    Event(Event),
    /// It is void if the entity has left since: the daemon still has it.
    Mail(EntityId, Epoch, Mail),
}

#[derive(Debug, Default)]
pub(super) struct EventQueue {
    queue: VecDeque<Queued>,
    /// What this step has passed over.
    postponed: Vec<Queued>,
}

impl EventQueue {
    pub fn push(&mut self, event: Event) {
        self.queue.push_back(Queued::Event(event));
    }

    pub fn push_mail(&mut self, entity: EntityId, epoch: Epoch, mail: Mail) {
        self.queue.push_back(Queued::Mail(entity, epoch, mail));
    }

    pub fn pop(&mut self) -> Option<Queued> {
        self.queue.pop_front()
    }

    /// Keeps what was just popped for the next step.
    pub fn postpone(&mut self, queued: Queued) {
        self.postponed.push(queued);
    }

    pub fn end_step(&mut self) {
        let postponed = self.postponed.drain(..).rev();
        postponed.for_each(|queued| self.queue.push_front(queued));
    }

    /// Those that the game will be handed with the events, in order.
    pub fn entities(&self) -> impl Iterator<Item = EntityId> {
        self.queue.iter().filter_map(|queued| match queued {
            Queued::Event(Event::Gained { entity, .. }) | Queued::Mail(entity, ..) => Some(*entity),
            Queued::Event(_) => None,
        })
    }

    pub fn is_over_limit(&self) -> bool {
        self.queue.len() > MAX_EVENTS
    }
}
