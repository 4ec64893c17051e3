//! Shots that are judged by what the shooter saw, and arrows that fly.

use quadmesh::node::{Entity, Error, Step};
use quadmesh::{EntityId, Position, Simulated, Vector};

use super::{Actor, Arrow, Deer, Outcome, owned};

pub const SHOT: &[u8] = b"shot";
pub const ARROW: &[u8] = b"arrow";
/// How near to a deer counts as a hit.
const HIT: f64 = 0.5;
const RANGE: f64 = 210.0;
/// In units a second.
const ARROW_SPEED: f64 = 300.0;
const REMEMBERED_ARROWS: usize = 8;

/// `shown` is the time at which the shooter's client was drawing the deer.
pub fn shoot(
    step: &mut Step<'_>,
    avatar: EntityId,
    aim: Position,
    shown: f64,
) -> Result<(), Error> {
    let mut shooter = step.entity_mut(avatar)?;
    let deer = shooter.as_entity().near(RANGE).filter(Entity::is::<Deer>);
    let hit = deer.filter(|deer| deer.position_at(shown).distance(aim) <= HIT);
    let hit = hit.map(|deer| deer.id()).min();
    hit.map_or(Ok(()), |deer| shooter.send(deer, SHOT))
}

pub fn loose(step: &mut Step<'_>, actor: &Actor, [east, north]: [f64; 2]) -> Outcome {
    let scale = ARROW_SPEED / f64::from(step.tick_hz()) / east.hypot(north);
    if !scale.is_normal() {
        return Err("that is no direction".into());
    }
    let arrow = Arrow {
        flight: Vector([(east * scale) as f32, (north * scale) as f32, 0.0]),
        ticks_left: step.tick_hz(),
    };
    Ok(step.spawn(&arrow, actor.place)?.to_string())
}

pub fn wound(step: &mut Step<'_>, id: EntityId, arrow: Option<EntityId>) -> Result<(), Error> {
    let mut deer = step.entity_mut(id)?;
    let Some(mut state) = deer.as_entity().read::<Deer>() else {
        return Ok(());
    };
    state.wounds += 1;
    state.last_arrows.splice(..0, arrow);
    state.last_arrows.truncate(REMEMBERED_ARROWS);
    Ok(deer.write(&state)?)
}

pub fn step(step: &mut Step<'_>) -> Result<(), Error> {
    for arrow in owned::<Arrow>(step) {
        fly(step, arrow)?;
    }
    let [south, north] = step.bounds().map(|corner| corner.y);
    while let Some(mut deer) = step.next_due() {
        let Some(mut pace) = deer.get(Deer::pace) else {
            continue;
        };
        let mut at = deer.position();
        for _ in deer.due() {
            if !(south..north).contains(&(at.y + pace)) {
                pace = -pace;
            }
            at.y += pace;
        }
        deer.set(Deer::pace, pace)?;
        deer.set_position(at)?;
    }
    Ok(())
}

/// The hit and the arrow's end are in one commit, so it strikes once or never.
fn fly(step: &mut Step<'_>, id: EntityId) -> Result<(), Error> {
    let mut arrow = step.entity_mut(id)?;
    for _ in arrow.due() {
        let Some(Arrow {
            flight,
            ticks_left: left @ 1..,
        }) = arrow.as_entity().read()
        else {
            return step.despawn(id);
        };
        let (from, [east, north, _]) = (arrow.position(), flight.0.map(f64::from));
        let (to, length) = (
            Position::new(from.x + east, from.y + north, 0.0),
            east.hypot(north),
        );
        let deer = arrow
            .as_entity()
            .near(length + HIT)
            .filter(Entity::is::<Deer>);
        let in_the_way = deer.filter(|deer| {
            let at = deer.position();
            from.toward(to, from.distance(at)).distance(at) <= HIT
        });
        if let Some(deer) = in_the_way.map(|deer| deer.id()).min() {
            arrow.send(deer, ARROW)?;
            return step.despawn(id);
        }
        arrow.set(Arrow::ticks_left, left - 1)?;
        arrow.set_position(to)?;
    }
    Ok(())
}
