//! Crops that grow while they sleep. docs/recipes.md explains it.
//!
//! Start `quadmesh run`, then `cargo run --example farm -- NAME`, and open the map.

use std::time::Duration;

use quadmesh::node::{Drain, EntityMut, Error, Event, Options, Step};
use quadmesh::{EntityError, Node, Position, Secret, Simulated};

pub const RIPE_TICKS: u64 = 600;
/// How many looks a crop has before it is ripe.
pub const STAGES: u64 = 4;
/// Crops along each side of the world.
pub const ROWS: u32 = 10;

quadmesh::class! {
    #[derive(Default)]
    pub struct Crop as "crop", sleeps = true {
        pub age: u64 => Owner,
        pub stage: u8 => Everyone,
    }
}

quadmesh::class! { pub struct Farmer as "farmer" {} }

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let name = std::env::args().nth(1).ok_or("usage: farm NAME")?;
    let secret = Secret::from_text(&std::fs::read_to_string("data/secret.key")?)?;
    let mut node = Node::connect(options(&name), "127.0.0.1:7400", &secret)?;
    while node.drain_state() != Some(Drain::Done) {
        if let Some(mut step) = node.next_step(Duration::from_millis(100))? {
            match play(&mut step) {
                Ok(()) => _ = step.commit(),
                Err(error) => eprintln!("dropping this step, and rejoining: {error}"),
            }
        }
    }
    Ok(())
}

pub fn options(name: &str) -> Options {
    Options::new(name).class::<Crop>().class::<Farmer>()
}

pub fn play(step: &mut Step<'_>) -> Result<(), Error> {
    while let Some(event) = step.next_event() {
        match event {
            Event::WorldCreated => {
                for number in 0..ROWS * ROWS {
                    sow(step, plot(step, number))?;
                }
            }
            Event::Join(join) => _ = step.accept_join(&join, &Farmer {}, plot(step, 0))?,
            Event::Woke { entity, slept, .. } => grow(&mut step.entity_mut(entity)?, slept)?,
            Event::Timer { entity, .. } => {
                step.notify_all(format!("{entity} is ripe").as_bytes())?
            }
            _ => {}
        }
    }
    while let Some(mut entity) = step.next_due() {
        let ticks = entity.due().len() as u64;
        grow(&mut entity, ticks)?;
    }
    Ok(())
}

/// The middle of a square of the world.
fn plot(step: &Step<'_>, number: u32) -> Position {
    let [min, max] = step.bounds();
    let [east, north] =
        [number % ROWS, number / ROWS].map(|it| (f64::from(it) + 0.5) / f64::from(ROWS));
    Position::new(
        min.x + east * (max.x - min.x),
        min.y + north * (max.y - min.y),
        0.0,
    )
}

fn sow(step: &mut Step<'_>, at: Position) -> Result<(), Error> {
    let crop = step.spawn(&Crop::default(), at)?;
    step.set_timer(crop, "ripe", step.tick() + RIPE_TICKS, &[])
}

/// It leaves an entity of another class alone.
fn grow(crop: &mut EntityMut<'_>, ticks: u64) -> Result<(), EntityError> {
    let Some(age) = crop.get(Crop::age).map(|age| age + ticks) else {
        return Ok(());
    };
    crop.set(Crop::age, age)?;
    crop.set(
        Crop::stage,
        (STAGES * age.min(RIPE_TICKS) / RIPE_TICKS) as u8,
    )
}
