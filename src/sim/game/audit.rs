//! What must hold of the game's world at every frame, and in the end.

use super::couriers::{COURIERS, Courier};
use super::stacks::{ITEMS_EACH, Relic, STACKS, Stack};
use crate::bots;
use crate::model::{Catalog, Class, EntityId, Mail};
use crate::world::{Cut, CutEntity, World};

fn all<C: Class>(cut: &Cut) -> Vec<(&CutEntity, C)> {
    let mut catalog = Catalog::new(vec![C::spec()]);
    catalog.bind(cut.schema.clone());
    let entities = cut.entities.iter();
    entities
        .filter_map(|entity| Some((entity, catalog.read(entity.class, cut.values(entity))?)))
        .collect()
}

fn dead_letters(world: &World) -> usize {
    let mail = world.mail(EntityId::WORLD);
    mail.filter(|mail| matches!(mail, Mail::DeadLetter { .. }))
        .count()
}

pub fn audit(world: &World) {
    let cut = world.cut();
    if let Err(error) = bots::audit::audit(&cut) {
        panic!("{error}");
    }
    let couriers = all::<Courier>(&cut);
    if couriers.is_empty() {
        return;
    }
    assert!(couriers.len() == COURIERS, "the world was created twice");
    for (entity, courier) in &couriers {
        let (id, age, steps) = (entity.id, entity.tick.0 - courier.born, courier.steps);
        assert!(
            steps == age,
            "courier {id} was stepped {steps} times in {age} ticks"
        );
        let sent: u32 = couriers.iter().filter_map(|c| c.1.sent.get(&id)).sum();
        let there = courier.heard.values().sum::<u32>() + entity.messages;
        assert!(
            sent == there,
            "courier {id} was sent {sent} messages, but {there} are read or waiting"
        );
    }
    let stacks = all::<Stack>(&cut).into_iter();
    let items = stacks.map(|(entity, stack)| stack.items + i64::from(entity.messages));
    let items = items.sum::<i64>() + (all::<Relic>(&cut).len() + dead_letters(world)) as i64;
    let made = STACKS * ITEMS_EACH;
    assert!(items == made, "there are {items} items, not {made}");
}

/// What is still to happen in a calm game.
pub fn unsettled(world: &World) -> Option<&'static str> {
    let cut = world.cut();
    let couriers = all::<Courier>(&cut).into_iter().map(|courier| courier.0);
    let stacks = all::<Stack>(&cut).into_iter().map(|stack| stack.0);
    if couriers.len() == 0 {
        Some("it was never created")
    } else if couriers.chain(stacks).any(|entity| entity.messages > 0) {
        Some("messages are waiting")
    } else if dead_letters(world) > 0 {
        Some("dead letters are waiting")
    } else {
        None
    }
}
