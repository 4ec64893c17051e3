//! The game, on the public API alone. A player's command is a line of words.

mod audit;
mod classes;
mod dungeons;
mod herald;
mod hunting;
mod land;
mod lives;
mod pioneer;
mod society;
mod trading;

use quadmesh::node::{Command, Error, Event, Options, Step};
use quadmesh::{Class, EntityId, Place, Position, Simulated};

pub use audit::*;
pub use classes::*;
pub use herald::Herald;
pub use pioneer::Pioneer;

/// A command's reply, or why it was not carried out.
type Outcome = Result<String, Box<dyn std::error::Error>>;

pub fn options(name: &str) -> Options {
    let options = Options::new(name).terrain(land::SQUARE);
    let options = options.class::<Settler>().class::<Deer>().class::<Arrow>();
    let options = options.class::<Cart>().class::<Camp>().class::<Well>();
    let options = options.class::<Chest>().class::<Banner>().class::<Warden>();
    options.class::<Calendar>()
}

/// One node's part of the game. All that matters is in the entities, so it may die at any tick.
pub struct Frontier {
    land: land::Land,
    market: trading::Market,
    friends: society::Friends,
}

impl Frontier {
    /// It pretends that terrain takes `load_ticks` to load.
    pub fn new(load_ticks: u64) -> Self {
        Self {
            land: land::Land::new(load_ticks),
            market: trading::Market::default(),
            friends: society::Friends::default(),
        }
    }

    pub fn step(&mut self, step: &mut Step<'_>) -> Result<(), Error> {
        while let Some(event) = step.next_event() {
            self.land.hear(step, &event)?;
            self.market.hear(&event);
            handle(step, event)?;
        }
        self.land.step(step)?;
        self.market.step(step)?;
        self.friends.step(step)?;
        herald::turn_calendar(step)?;
        hunting::step(step)
    }
}

fn handle(step: &mut Step<'_>, event: Event) -> Result<(), Error> {
    match event {
        Event::WorldCreated => populate(step),
        Event::Join(join) => lives::admit(step, join),
        Event::Input {
            avatar,
            driven,
            body,
            shown,
            ..
        } => {
            advance(&mut step.entity_mut(driven)?, &body)?;
            aim_of(&body).map_or(Ok(()), |aim| hunting::shoot(step, avatar, aim, shown))
        }
        Event::Command(command) => {
            let outcome = obey(step, &command);
            answer(step, command, outcome)
        }
        Event::Spectator {
            player, command, ..
        } => {
            let outcome = lives::come_back(step, &player, &command.body);
            answer(step, command, outcome)
        }
        Event::Message {
            entity, from, body, ..
        } => match &body[..] {
            hunting::SHOT => hunting::wound(step, entity, None),
            hunting::ARROW => hunting::wound(step, entity, Some(from)),
            invitation => dungeons::follow(step, entity, invitation),
        },
        Event::Letter { entity, body, .. } => lives::receive_gift(step, entity, &body),
        _ => Ok(()),
    }
}

fn answer(step: &mut Step<'_>, command: Command, outcome: Outcome) -> Result<(), Error> {
    match outcome {
        Ok(reply) => step.accept_command(command, reply.as_bytes()),
        Err(why) => step.reject_command(command, &why.to_string()),
    }
}

/// Who gave a command.
struct Actor {
    avatar: EntityId,
    player: String,
    place: Place,
    state: Settler,
}

fn obey(step: &mut Step<'_>, command: &Command) -> Outcome {
    let me = command.avatar.and_then(|id| step.entity(id));
    let actor = me.and_then(|me| {
        Some(Actor {
            avatar: me.id(),
            player: me.player()?.to_owned(),
            place: me.place(),
            state: me.read()?,
        })
    });
    let actor = actor.filter(|actor| !actor.state.is_empty);
    let actor = &actor.ok_or("only a living settler can do that")?;
    let words: Vec<_> = str::from_utf8(&command.body)?.split(' ').collect();
    let id = |word: &str| word.parse().map(EntityId);
    match words[..] {
        ["trade", with, give, want] => trading::offer(step, actor, id(with)?, [give, want]),
        ["loose", east, north] => hunting::loose(step, actor, [east.parse()?, north.parse()?]),
        ["camp"] => land::build_camp(step, actor),
        ["ride", cart] => lives::ride(step, actor, id(cart)?),
        ["dismount"] => done(step.detach(actor.avatar)),
        ["die"] => lives::respawn(step, actor),
        ["spectate"] => lives::spectate(step, actor),
        ["open", chest] => society::open(step, actor, id(chest)?),
        ["close", chest] => society::close(step, actor, id(chest)?),
        ["guild", name] => society::join_guild(step, actor, name),
        ["banner", motto] => society::raise_banner(step, actor, motto),
        ["say", ref words @ ..] => society::say(step, actor, &words.join(" ")),
        ["friend", name] => society::befriend(step, actor, name),
        ["delve", ref party @ ..] => dungeons::delve(step, actor, party),
        ["collapse"] => dungeons::collapse(step, actor),
        _ => Err("that is no command".into()),
    }
}

fn done<T, E: std::error::Error + 'static>(outcome: Result<T, E>) -> Outcome {
    Ok(outcome.map(|_| String::new())?)
}

/// The entities of a class that this node owns, in an order that is the same on every run.
fn owned<C: Class>(step: &Step<'_>) -> Vec<EntityId> {
    let own = step.entities().filter(|it| !it.is_ghost() && it.is::<C>());
    own.map(|entity| entity.id()).collect()
}

/// Changes a settler's fields together.
fn change(step: &mut Step<'_>, id: EntityId, how: impl FnOnce(&mut Settler)) -> Result<(), Error> {
    let mut settler = step.entity_mut(id)?;
    if let Some(mut state) = settler.as_entity().read() {
        how(&mut state);
        settler.write(&state)?;
    }
    Ok(())
}

fn populate(step: &mut Step<'_>) -> Result<(), Error> {
    step.spawn_keyed(herald::CALENDAR, &Calendar { day: 0 }, Place::NOWHERE, None)?;
    for at in [40.0, 120.0, 200.0].map(|along| Position::new(along, along, 0.0)) {
        let deer = step.spawn(&Deer::default(), at)?;
        step.entity_mut(deer)?.set(Deer::pace, 0.5)?;
        step.spawn(&Cart { mileage: 0 }, at)?;
        society::hide_chest(step, at.into(), "flint")?;
    }
    Ok(())
}
