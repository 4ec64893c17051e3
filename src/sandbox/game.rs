//! The game's classes, and one tick of it on a node.

use super::orders::{read_input, read_start};
use super::pattern::{mix, unit_pair};
use super::soldier::{fight, march, on_ground};
use super::{CROWD_SIZE, Mover, Npc, Order, Pattern, Soldier, TRY_LATER, trade};
use crate::model::{EntityError, EntityId, Field, Position, SAMPLE_GAME, Simulated, Tick};
use crate::node::{Command, Entity, EntityMut, Error, Event, Step};
use crate::{client, node};

pub const STARTING_GOLD: i64 = 100;
/// In units a second.
pub const WALK_SPEED: f64 = 5.0;
pub const RUN_SPEED: f64 = 500.0;
/// No input moves a player faster. It leaves room for a trace of aircraft, played fast.
pub const TOP_SPEED: f64 = 2000.0;
/// The mean time between one entity's payments.
const PAY_SECONDS: u64 = 2;

crate::class! {
    #[derive(Debug)]
    pub struct Wanderer as "wanderer" {
        pub gold: i64 => Player,
        pub born: u64 => Owner,
        pub steps: u64 => Owner,
        pub pattern: u8 => Owner,
    }
}

crate::class! {
    #[derive(Debug)]
    pub struct Player as "player" {
        pub gold: i64 => Player,
    }
}

crate::class! {
    /// It stands still, and pays nobody.
    #[derive(Debug)]
    pub struct Tree as "tree", sleeps = true {
        pub gold: i64 => Player,
    }
}

pub fn node_options(name: &str) -> node::Options {
    node::Options::new(name)
        .game(SAMPLE_GAME)
        .class::<Wanderer>()
        .class::<Player>()
        .class::<Soldier>()
        .class::<Tree>()
}

pub fn client_options() -> client::Options {
    // An input that the node ignores is ignored here too.
    let predict = |avatar: &mut client::Predicted<'_>, input: &[u8]| {
        let _ = steer(avatar, input);
    };
    client::Options::new()
        .class::<Wanderer>()
        .class::<Player>()
        .class::<Soldier>()
        .class::<Tree>()
        .predict(predict)
}

/// Runs one tick and commits it. On an error nothing is committed, and the node rejoins.
pub fn step(mut step: Step<'_>) -> Result<(), Error> {
    play(&mut step)?;
    step.commit();
    Ok(())
}

/// Runs one tick, and leaves the commit to the caller.
pub fn play(step: &mut Step<'_>) -> Result<(), Error> {
    while let Some(event) = step.next_event() {
        handle(step, event)?;
    }
    step_entities(step)
}

pub fn handle(step: &mut Step<'_>, event: Event) -> Result<(), Error> {
    match event {
        Event::Message {
            entity, from, body, ..
        } => trade::receive_coin(step, (entity, from), &body)?,
        Event::Bounce { entity, .. } => {
            add_gold(&mut step.entity_mut(entity)?, 1)?;
        }
        Event::Input { avatar, body, .. } => steer(&mut step.entity_mut(avatar)?, &body)?,
        Event::Command(command) => obey(step, command)?,
        Event::Join(join) => {
            let [min, max] = step.bounds();
            let centre = Position::new(min.x.midpoint(max.x), min.y.midpoint(max.y), 0.0);
            let start = read_start(&join.data).unwrap_or(centre);
            let gold = STARTING_GOLD;
            if let Err(why) = step.accept_join(&join, &Player { gold }, start) {
                step.reject_join(join, &why.to_string())?;
            }
        }
        _ => {}
    }
    Ok(())
}

pub fn step_entities(step: &mut Step<'_>) -> Result<(), Error> {
    step_checked_entities(step, |_| Ok(()))
}

/// `check` sees each entity first, and may fail the step.
pub fn step_checked_entities(
    step: &mut Step<'_>,
    check: impl Fn(EntityId) -> Result<(), Error>,
) -> Result<(), Error> {
    let (bounds, radius, tick_hz) = (step.bounds(), step.ghost_radius(), step.tick_hz());
    let odds = u64::MAX / (PAY_SECONDS * u64::from(tick_hz));
    let tick_seconds = 1.0 / f64::from(tick_hz);
    while let Some(mut entity) = step.next_due() {
        check(entity.id())?;
        let id = entity.id().0;
        for tick in entity.due() {
            if entity.as_entity().is::<Wanderer>() {
                wander(&mut entity, (tick, tick_seconds), bounds)?;
            } else if entity.as_entity().is::<Soldier>() {
                patrol(&mut entity, (tick, tick_seconds), bounds)?;
            }
            if mix(id, !tick.0) < odds && !entity.as_entity().is::<Tree>() {
                pay(&mut entity, radius, mix(id, tick.0))?;
            }
        }
    }
    Ok(())
}

/// The predicted step: the same on the node and on the client.
fn steer(avatar: &mut impl Simulated, input: &[u8]) -> Result<(), EntityError> {
    let Some([dx, dy]) = read_input(input) else {
        return Ok(());
    };
    let reach = TOP_SPEED / f64::from(avatar.tick_hz());
    let share = (reach / (dx * dx + dy * dy).sqrt()).min(1.0);
    let from = avatar.position();
    avatar.set_position(Position::new(
        from.x + dx * share,
        from.y + dy * share,
        from.z,
    ))
}

fn wander(
    entity: &mut EntityMut<'_>,
    (tick, tick_seconds): (Tick, f64),
    bounds: [Position; 2],
) -> Result<(), EntityError> {
    let Wanderer {
        born,
        steps,
        pattern,
        ..
    } = entity.as_entity().read().ok_or(EntityError::WrongClass)?;
    let mover = mover(entity.id(), pattern, bounds);
    let seconds = |ticks: u64| ticks as i64 as f64 * tick_seconds;
    let goal = mover.goal(seconds(tick.0), seconds(tick.since(Tick(born))));
    entity.set_position(mover.advance(entity.position(), goal, entity.tick_hz()))?;
    entity.set(Wanderer::steps, steps + 1)
}

#[inline(never)]
fn patrol(
    entity: &mut EntityMut<'_>,
    (tick, tick_seconds): (Tick, f64),
    bounds: [Position; 2],
) -> Result<(), Error> {
    let [born, steps] =
        [Soldier::born, Soldier::steps].map(|it| entity.get(it).unwrap_or_default());
    let mover = mover(
        entity.id(),
        entity.get(Soldier::pattern).unwrap_or_default(),
        bounds,
    );
    let [time, age] = [tick.0, tick.since(Tick(born))].map(|ticks| ticks as f64 * tick_seconds);
    march(entity, mover.goal(time, age), time)?;
    fight(entity, tick)?;
    Ok(entity.set(Soldier::steps, steps + 1)?)
}

#[inline]
fn mover(id: EntityId, pattern: u8, bounds: [Position; 2]) -> Mover {
    let pattern = Pattern::ALL.get(usize::from(pattern));
    Mover {
        pattern: pattern.copied().unwrap_or_default(),
        seed: id.0,
        bounds,
        speed: WALK_SPEED,
    }
}

pub(super) fn gold_of(entity: &Entity<'_>) -> Option<Field<i64>> {
    if entity.is::<Wanderer>() {
        Some(Wanderer::gold)
    } else if entity.is::<Soldier>() {
        Some(Soldier::gold)
    } else if entity.is::<Player>() {
        Some(Player::gold)
    } else {
        entity.is::<Tree>().then_some(Tree::gold)
    }
}

/// Returns false, and changes nothing, if that would leave the entity in debt.
pub(super) fn add_gold(entity: &mut EntityMut<'_>, coins: i64) -> Result<bool, EntityError> {
    let Some(purse) = gold_of(&entity.as_entity()) else {
        return Ok(false);
    };
    let gold = entity.get(purse).unwrap_or_default() + coins;
    if gold >= 0 {
        entity.set(purse, gold)?;
    }
    Ok(gold >= 0)
}

/// Sends a coin to a neighbour, on whichever node.
#[inline(never)]
fn pay(entity: &mut EntityMut<'_>, radius: f64, luck: u64) -> Result<(), Error> {
    /// In a crowd, the choice is among the first so many.
    const CANDIDATES: usize = 16;
    let view = entity.as_entity();
    let from = view.position();
    // Only those on one side are looked at first, or coins would all drift one way.
    let [dx, dy] = unit_pair(luck, 0).map(|share| share - 0.5);
    let ahead = |other: &Entity<'_>| {
        let to = other.position();
        (to.x - from.x) * dx + (to.y - from.y) * dy >= 0.0
    };
    let choose = |radius: f64, one_side: bool| {
        let near = view.near(radius).filter(|other| !one_side || ahead(other));
        // In a forest, all coins would end up in trees.
        let payees = near
            .filter(|other| gold_of(other).is_some() && !other.is::<Tree>())
            .take(CANDIDATES);
        payees
            .map(|other| other.id())
            .min_by_key(|id| mix(id.0, luck))
    };
    let searches = [(0.25, true), (0.5, false), (1.0, false)];
    if let Some(payee) =
        (searches.into_iter()).find_map(|(share, one_side)| choose(share * radius, one_side))
        && add_gold(entity, -1)?
    {
        entity.send(payee, &[])?;
    }
    Ok(())
}

fn obey(step: &mut Step<'_>, command: Command) -> Result<(), Error> {
    match Order::decode(&command.body) {
        Some(Order::Greet) => step.accept_command(command, &[]),
        Some(Order::Add {
            class,
            count,
            pattern,
        }) if command.avatar.is_none() => {
            let mut added = Vec::new();
            for _ in 0..count {
                let id = match spawn(step, class, pattern) {
                    Ok(id) => id,
                    Err(why) => {
                        // An order that is rejected has added none.
                        added.iter().try_for_each(|id| step.despawn(*id))?;
                        return step.reject_command(command, &refusal(class, added.len(), &why));
                    }
                };
                added.push(id);
                // Its way follows from its ID, which it has only once it exists.
                let time = step.tick().0 as f64 / f64::from(step.tick_hz());
                let mover = mover(id, pattern as u8, step.bounds());
                step.entity_mut(id)?.set_position(match class {
                    Npc::Wanderer => mover.start(time),
                    Npc::Soldier => on_ground(mover.start(time)),
                    Npc::Tree => mover.home(),
                })?;
            }
            step.accept_command(command, &[])
        }
        Some(Order::Pay { to }) => trade::pay(step, command, to),
        Some(Order::Gather { at }) if command.avatar.is_none() => gather(step, command, at),
        Some(_) => step.reject_command(command, "only an admin may do that"),
        None => step.reject_command(command, "that is no command of this game"),
    }
}

/// Trees make room for more as they fall asleep. The other classes never do.
fn refusal(class: Npc, added: usize, why: &Error) -> String {
    match (class, why) {
        (Npc::Tree, Error::Limit(_)) => format!("{TRY_LATER}{why}"),
        _ => format!("after {added} of them, {why}"),
    }
}

fn gather(step: &mut Step<'_>, command: Command, at: Position) -> Result<(), Error> {
    /// How far from the spot they stand on each axis at most.
    const SPREAD: f64 = 260.0;
    for _ in 0..CROWD_SIZE {
        let Ok(id) = spawn(step, Npc::Wanderer, Pattern::Uniform) else {
            return step.reject_command(command, "there was no room for all of them");
        };
        let [near, far] = [10, 11].map(|salt| unit_pair(mix(id.0, salt), 0));
        let [dx, dy] = [0, 1].map(|axis| (far[axis] - near[axis]) * SPREAD);
        let place = Position::new(at.x + dx, at.y + dy, 0.0);
        step.entity_mut(id)?.set_position(place)?;
    }
    step.accept_command(command, &[])
}

fn spawn(step: &mut Step<'_>, class: Npc, pattern: Pattern) -> Result<EntityId, Error> {
    let (born, [corner, _]) = (step.tick(), step.bounds());
    let gold = STARTING_GOLD;
    let wanderer = Wanderer {
        gold,
        born: born.0,
        steps: 0,
        pattern: pattern as u8,
    };
    match class {
        Npc::Wanderer => step.spawn(&wanderer, corner),
        Npc::Soldier => step.spawn(&Soldier::new(born, pattern), corner),
        Npc::Tree => step.spawn(&Tree { gold }, corner),
    }
}
