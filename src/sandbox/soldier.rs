//! A wanderer that is like a real game's character: it climbs, turns, is hurt and uses items.
//!
//! Its height, its heading and its velocity change in every tick, so nothing about it is cheap.

use std::f64::consts::TAU;

use super::pattern::{mix, unit_pair};
use super::{Pattern, STARTING_GOLD, WALK_SPEED};
use crate::model::{EntityError, Position, Rotation, Simulated, Tick, Vector};
use crate::node::{EntityMut, Error};

const ITEMS: u16 = 20;
const ITEM_SECONDS: u64 = 5;
const FULL_HEALTH: u8 = 100;
/// In radians a second.
const TURN_RATE: f64 = 2.0;
/// In radians a tick. A smaller turn might be lost when the heading or the velocity is rounded.
const LEAST_TURN: f64 = 0.004;
/// Likewise for a change of height, in units.
const LEAST_CLIMB: f64 = 1.0 / 128.0;
/// How far it strays to each side of its way, in radians, and how long it takes to do both.
const WEAVE: f64 = 0.25;
const WEAVE_SECONDS: f64 = 4.0;

crate::record! {
    #[derive(Clone, Debug, PartialEq)]
    pub struct Item {
        pub kind: u16,
        pub uses: u32,
    }
}

crate::class! {
    #[derive(Clone, Debug, PartialEq)]
    pub struct Soldier as "soldier" {
        pub heading: Rotation => Everyone + Far,
        pub velocity: Vector => Everyone,
        pub health: u8 => Everyone + Far,
        pub gold: i64 => Player,
        pub items: Vec<Item> => Player,
        pub born: u64 => Owner,
        pub steps: u64 => Owner,
        pub pattern: u8 => Owner,
    }
}

impl Soldier {
    pub(super) fn new(born: Tick, pattern: Pattern) -> Self {
        Self {
            heading: Rotation::default(),
            velocity: Vector::default(),
            health: FULL_HEALTH,
            gold: STARTING_GOLD,
            items: (0..ITEMS).map(|kind| Item { kind, uses: 0 }).collect(),
            born: born.0,
            steps: 0,
            pattern: pattern as u8,
        }
    }
}

/// `at`, put on the rolling ground.
pub(super) fn on_ground(at: Position) -> Position {
    Position::new(
        at.x,
        at.y,
        4.0 * (at.x / 23.0).sin() + 3.0 * (at.y / 17.0).sin(),
    )
}

/// One tick's walk toward `goal`, at `time` seconds on the world's clock.
pub(super) fn march(
    soldier: &mut EntityMut<'_>,
    goal: Position,
    time: f64,
) -> Result<(), EntityError> {
    let (from, hz) = (soldier.position(), f64::from(soldier.tick_hz()));
    let Rotation([.., z, w]) = soldier
        .get(Soldier::heading)
        .ok_or(EntityError::WrongClass)?;
    let yaw = 2.0 * f64::from(z).atan2(w.into());
    let [phase, _] = unit_pair(soldier.id().0, 6);
    let weave = WEAVE * (TAU * (time / WEAVE_SECONDS + phase)).sin();
    let way = (goal.y - from.y).atan2(goal.x - from.x) + weave;
    let turn = (way - yaw + TAU / 2.0).rem_euclid(TAU) - TAU / 2.0;
    let yaw = yaw
        + turn
            .abs()
            .max(LEAST_TURN)
            .min(TURN_RATE / hz)
            .copysign(turn);

    let (z, w) = (yaw / 2.0).sin_cos();
    let [east, north] = [w * w - z * z, 2.0 * z * w].map(|share| share * WALK_SPEED);
    let mut to = on_ground(Position::new(from.x + east / hz, from.y + north / hz, 0.0));
    let climb = (to.z - from.z)
        .abs()
        .max(LEAST_CLIMB)
        .copysign(to.z - from.z);
    to.z = from.z + climb;
    let velocity = Vector([east, north, climb * hz].map(|part| part as f32));
    soldier.set_position(to)?;
    soldier.set(Soldier::heading, Rotation([0.0, 0.0, z as f32, w as f32]))?;
    soldier.set(Soldier::velocity, velocity.rounded())
}

/// Changes its health once a second, and uses an item every [`ITEM_SECONDS`].
pub(super) fn fight(soldier: &mut EntityMut<'_>, tick: Tick) -> Result<(), Error> {
    let (id, second) = (soldier.id().0, u64::from(soldier.tick_hz()));
    // Each keeps its own time, so that they do not all act in one tick.
    let beat = tick.0.wrapping_add(mix(id, 7) >> 32);
    if !beat.is_multiple_of(second) {
        return Ok(());
    }
    let (luck, full) = (mix(id, beat), u64::from(FULL_HEALTH));
    let health = u64::from(soldier.get(Soldier::health).unwrap_or_default());
    soldier.set(
        Soldier::health,
        (1 + (health + luck % (full - 1)) % full) as u8,
    )?;
    let slot = usize::from((luck >> 32) as u16 % ITEMS);
    if beat.is_multiple_of(ITEM_SECONDS * second)
        && let Some(Item { kind, uses }) = soldier.get_item(Soldier::items, slot)
    {
        let uses = uses.wrapping_add(1);
        soldier.set_item(Soldier::items, slot, Item { kind, uses })?;
        soldier.notify_viewers(&kind.to_le_bytes())?;
    }
    Ok(())
}
