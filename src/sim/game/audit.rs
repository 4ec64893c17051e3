//! What must hold of the game's world at every frame, and in the end.

use super::couriers::{COURIERS, Courier};
use super::stacks::{ITEMS_EACH, Relic, STACKS, Stack};
use crate::bots;
use crate::model::{EntityId, Mail};
use crate::sim::Committed;
use crate::sim::promises::Promises;
use crate::world::World;

fn dead_letters(world: &World) -> usize {
    let mail = world.mailboxes.waiting(&world.entities, EntityId::WORLD);
    mail.filter(|mail| matches!(mail, Mail::DeadLetter { .. }))
        .count()
}

pub fn audit(world: &World, promises: &Promises) {
    let committed = Committed(world.dump(None));
    promises.check(&committed);
    super::kits::audit(&committed);
    super::groves::audit(&committed);
    if let Err(error) = bots::audit::audit(&committed.0) {
        panic!("{error}");
    }
    let couriers = committed.all::<Courier>();
    if couriers.is_empty() {
        return;
    }
    assert!(couriers.len() == COURIERS, "the world was created twice");
    for courier in &couriers {
        let (id, fields) = (courier.id, &courier.fields);
        let (age, steps) = (courier.tick.0 - fields.born, fields.steps);
        assert!(
            steps == age,
            "courier {id} was stepped {steps} times in {age} ticks"
        );
        let sent: u32 = couriers.iter().filter_map(|c| c.fields.sent.get(&id)).sum();
        let there = fields.heard.values().sum::<u32>() + courier.messages;
        assert!(
            sent == there,
            "courier {id} was sent {sent} messages, but {there} are read or waiting"
        );
    }
    let stacks = committed.all::<Stack>().into_iter();
    let items = stacks.map(|stack| stack.fields.items + i64::from(stack.messages));
    let strays = committed.all::<Relic>().len() + dead_letters(world) + committed.0.undeliverable;
    let (items, made) = (items.sum::<i64>() + strays as i64, STACKS * ITEMS_EACH);
    assert!(items == made, "there are {items} items, not {made}");
}

/// What is still to happen in a calm game.
pub fn unsettled(world: &World) -> Option<&'static str> {
    let committed = Committed(world.dump(None));
    let couriers = committed.all::<Courier>().into_iter().map(|it| it.messages);
    let stacks = committed.all::<Stack>().into_iter().map(|it| it.messages);
    if couriers.len() == 0 {
        Some("it was never created")
    } else if couriers.chain(stacks).any(|messages| messages > 0) {
        Some("messages are waiting")
    } else if dead_letters(world) > 0 {
        Some("dead letters are waiting")
    } else {
        super::groves::unsettled(&committed)
    }
}
