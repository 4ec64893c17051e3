//! Couriers cross borders fast, and number the messages that they send each other.

use std::collections::BTreeMap;

use crate::model::{EntityId, Position, Simulated};
use crate::node::{Error, Step};
use crate::sandbox::{Mover, Pattern};

pub const COURIERS: usize = 8;
/// How many of them have no position.
const GLOBALS: usize = 2;
/// In units a second.
const SPEED: f64 = 60.0;
/// One sends a message once in so many steps.
const WRITE_STEPS: u32 = 4;

crate::class! {
    #[derive(Default)]
    pub struct Courier as "courier" {
        pub born: u64 => Owner,
        pub steps: u64 => Owner,
        /// The last number, for each other courier.
        pub sent: BTreeMap<EntityId, u32> => Nodes,
        pub heard: BTreeMap<EntityId, u32> => Everyone,
    }
}

pub fn create(step: &mut Step<'_>, mut anywhere: impl FnMut() -> Position) -> Result<(), Error> {
    let courier = Courier {
        born: step.tick().0,
        ..Courier::default()
    };
    let spawn = |index| match index {
        0..GLOBALS => step.spawn_global(&courier),
        _ => step.spawn(&courier, anywhere()),
    };
    let ids: Vec<_> = (0..COURIERS).map(spawn).collect::<Result<_, _>>()?;
    for &id in &ids {
        let book = ids.iter().map(|other| (*other, 0)).collect();
        step.entity_mut(id)?.set(Courier::sent, book)?;
    }
    Ok(())
}

/// Does nothing to an entity of another class.
pub fn run(step: &mut Step<'_>, id: EntityId, calm: bool) -> Result<(), Error> {
    let mover = Mover {
        pattern: Pattern::Uniform,
        seed: id.0,
        bounds: step.bounds(),
        speed: SPEED,
    };
    let mut courier = step.entity_mut(id)?;
    let Some(steps) = courier.get(Courier::steps) else {
        return Ok(());
    };
    let due = courier.due().len() as u64;
    courier.set(Courier::steps, steps + due)?;
    if !calm && !courier.as_entity().is_global() && courier.as_entity().parent().is_none() {
        for step in steps..steps + due {
            let goal = mover.goal(step as f64 / 4.0, 0.0);
            courier.set_position(mover.advance(courier.position(), goal, courier.tick_hz()))?;
        }
    }
    Ok(())
}

/// Does nothing to an entity of another class.
pub fn write(step: &mut Step<'_>, id: EntityId, rng: &mut fastrand::Rng) -> Result<(), Error> {
    let mut courier = step.entity_mut(id)?;
    let writes = rng.u32(..WRITE_STEPS) == 0;
    let Some(mut sent) = writes.then(|| courier.get(Courier::sent)).flatten() else {
        return Ok(());
    };
    if let Some((to, number)) = sent.iter_mut().nth(rng.usize(..COURIERS)) {
        *number += 1;
        courier.send(*to, &number.to_le_bytes())?;
    }
    Ok(courier.set(Courier::sent, sent)?)
}

pub fn hear(step: &mut Step<'_>, id: EntityId, from: EntityId, body: &[u8]) -> Result<(), Error> {
    let mut courier = step.entity_mut(id)?;
    let mut heard = courier.get(Courier::heard).unwrap_or_default();
    let next = heard.entry(from).or_default();
    *next += 1;
    assert!(
        body == next.to_le_bytes(),
        "courier {id} expected message {next} from {from}, and got another"
    );
    Ok(courier.set(Courier::heard, heard)?)
}
