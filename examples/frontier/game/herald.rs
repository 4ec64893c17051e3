//! The calendar, which is a global, and a service that calls out each new day.

use quadmesh::node::{Error, Options, Step};
use quadmesh::{Simulated, Target};

use super::{Calendar, owned};

pub const CALENDAR: &str = "calendar";
const DAY_TICKS: u64 = 200;

pub fn turn_calendar(step: &mut Step<'_>) -> Result<(), Error> {
    let day = step.tick().0 / DAY_TICKS;
    for calendar in owned::<Calendar>(step) {
        step.entity_mut(calendar)?.set(Calendar::day, day)?;
    }
    Ok(())
}

#[derive(Default)]
pub struct Herald {
    day: Option<u64>,
}

impl Herald {
    pub fn options() -> Options {
        Options::new("herald").capacity(0.0).class::<Calendar>()
    }

    pub fn step(&mut self, step: &mut Step<'_>) -> Result<(), Error> {
        while step.next_event().is_some() {}
        step.watch(Target::key(CALENDAR))?;
        let calendar = step.watched(Target::key(CALENDAR));
        match calendar.and_then(|calendar| calendar.get(Calendar::day)) {
            Some(day) if self.day.replace(day).is_some_and(|before| before != day) => {
                step.notify_all(format!("day {day}").as_bytes())
            }
            _ => Ok(()),
        }
    }
}
