//! A small game on the node SDK: sailors, a raft, drifting coins and the weather.
//!
//! Start `quadmesh run`, then one or more of `cargo run --example hello_node -- NAME`, and open
//! the map. docs/nodes.md explains each part.

use std::collections::HashMap;
use std::time::Duration;

use quadmesh::node::{Command, Drain, Entity, Error, Event, Options, Step, TransferId};
use quadmesh::{Class, Disconnect, EntityError, EntityId, Node, Position, Secret, Simulated};

pub const HARBOUR: Position = Position::new(4096.0, 4096.0, 0.0);
pub const COINS: u32 = 200;

quadmesh::record! {
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct Hat {
        pub owner: String,
        pub feathers: u8,
    }
}

quadmesh::class! {
    pub struct Sailor as "sailor", weight = 4.0 {
        pub hat: Hat => Everyone,
        pub coins: u32 => Player,
    }
}

quadmesh::class! { pub struct Stack as "stack" { pub coins: u32 => Everyone } }
quadmesh::class! { pub struct Raft as "raft" {} }
quadmesh::class! { pub struct Weather as "weather" { pub raining: bool => Owner } }

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let name = std::env::args().nth(1).ok_or("usage: hello_node NAME")?;
    let secret = Secret::from_text(&std::fs::read_to_string("data/secret.key")?)?;
    let node = Node::connect(options(&name), "127.0.0.1:7400", &secret)?;
    Ok(serve(node)?)
}

pub fn options(name: &str) -> Options {
    Options::new(name)
        .class::<Sailor>()
        .class::<Stack>()
        .class::<Raft>()
        .class::<Weather>()
}

/// Runs the game until an operator has drained this node.
pub fn serve(mut node: Node) -> Result<(), Disconnect> {
    let mut game = Game::default();
    while node.drain_state() != Some(Drain::Done) {
        if let Some(mut step) = node.next_step(Duration::from_millis(100))? {
            match game.tick(&mut step) {
                Ok(()) => _ = step.commit(),
                Err(error) => eprintln!("dropping this step, and rejoining: {error}"),
            }
        }
    }
    Ok(())
}

/// What this node keeps outside its entities. None of it survives the node.
#[derive(Default)]
struct Game {
    swaps: HashMap<TransferId, [EntityId; 2]>,
}

impl Game {
    fn tick(&mut self, step: &mut Step<'_>) -> Result<(), Error> {
        while let Some(event) = step.next_event() {
            self.handle(step, event)?;
        }
        pass_time(step)?;
        merge_stacks(step)
    }

    fn handle(&mut self, step: &mut Step<'_>, event: Event) -> Result<(), Error> {
        match event {
            Event::Reset => self.swaps.clear(),
            Event::WorldCreated => seed(step)?,
            Event::Join(join) if &join.data[..] == b"banned" => {
                step.reject_join(join, "not today")?
            }
            Event::Join(join) => {
                let owner = join.player.clone();
                let hat = Hat { owner, feathers: 1 };
                step.accept_join(join, &Sailor { hat, coins: 10 }, HARBOUR)?;
            }
            Event::Input { avatar, body, .. } => steer(&mut step.entity_mut(avatar)?, &body)?,
            Event::Command(command) => self.obey(step, command)?,
            Event::Message { entity, body, .. } | Event::Bounce { entity, body, .. } => {
                let mut entity = step.entity_mut(entity)?;
                for purse in [Sailor::coins, Stack::coins] {
                    if let Some(coins) = entity.get(purse) {
                        entity.set(purse, coins + coins_in(&body))?;
                    }
                }
            }
            Event::DeadLetter { body, .. } => {
                let coins = coins_in(&body);
                step.spawn(&Stack { coins }, HARBOUR)?;
            }
            Event::Transfer {
                transfer, outcome, ..
            } => {
                if let (Some(pair), Ok(())) = (self.swaps.remove(&transfer), outcome) {
                    swap_hats(step, pair)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn obey(&mut self, step: &mut Step<'_>, command: Command) -> Result<(), Error> {
        let Some(me) = command.avatar else {
            return step.reject_command(command, "only a sailor can do that");
        };
        let (other, raft) = (nearest::<Sailor>(step, me), nearest::<Raft>(step, me));
        match (&command.body[..], other, raft) {
            (b"tip", Some(other), _) => tip(step, me, other)?,
            (b"swap", Some(other), _) => {
                let transfer = step.gather(&[me, other], 20)?;
                self.swaps.insert(transfer, [me, other]);
            }
            (b"board", _, Some(raft)) => _ = step.attach(me, raft)?,
            (b"land", ..) => step.detach(me)?,
            _ => return step.reject_command(command, "you cannot do that here"),
        }
        step.accept_command(command, b"aye")
    }
}

fn seed(step: &mut Step<'_>) -> Result<(), Error> {
    step.spawn_global(&Weather { raining: false })?;
    step.spawn(&Raft {}, HARBOUR)?;
    for coin in (0..COINS).map(f64::from) {
        let (x, y) = (HARBOUR.x + 90.0 * coin.cos(), HARBOUR.y + 90.0 * coin.sin());
        step.spawn(&Stack { coins: 1 }, Position::new(x, y, 0.0))?;
    }
    Ok(())
}

/// Clients run this too, to predict their own sailor.
pub fn steer(sailor: &mut impl Simulated, input: &[u8]) -> Result<(), EntityError> {
    let mut position = sailor.position();
    match input {
        b"east" => position.x += 1.0,
        b"west" => position.x -= 1.0,
        _ => {}
    }
    sailor.set_position(position)
}

fn pass_time(step: &mut Step<'_>) -> Result<(), Error> {
    while let Some(mut entity) = step.next_due() {
        for tick in entity.due() {
            if entity.as_entity().is::<Stack>() {
                entity.set_position(entity.position().toward(HARBOUR, 1.0))?;
            } else if entity.as_entity().is::<Weather>() {
                entity.set(Weather::raining, tick.0 % 100 >= 50)?;
            }
        }
    }
    Ok(())
}

fn nearest<C: Class>(step: &Step<'_>, me: EntityId) -> Option<EntityId> {
    let me = step.entity(me)?;
    let distance = |other: &Entity<'_>| other.position().distance(me.position());
    let around = me.near(step.ghost_radius()).filter(Entity::is::<C>);
    let nearest = around.min_by(|a, b| distance(a).total_cmp(&distance(b)));
    nearest.map(|other| other.id())
}

fn tip(step: &mut Step<'_>, me: EntityId, other: EntityId) -> Result<(), Error> {
    let deadline = step.tick() + 200;
    let mut me = step.entity_mut(me)?;
    if let Some(coins @ 1..) = me.get(Sailor::coins) {
        me.set(Sailor::coins, coins - 1)?;
        me.send_with_deadline(other, &1u32.to_le_bytes(), deadline)?;
    }
    Ok(())
}

fn merge_stacks(step: &mut Step<'_>) -> Result<(), Error> {
    let mut gifts = Vec::new();
    for stack in step.entities().filter(|entity| !entity.is_ghost()) {
        let Some(coins) = stack.get(Stack::coins) else {
            continue;
        };
        let touching = stack.near(2.0).filter(Entity::is::<Stack>);
        let lowest = touching.map(|other| other.id()).min();
        if let Some(taker) = lowest.filter(|other| *other < stack.id()) {
            gifts.push((stack.id(), taker, coins));
        }
    }
    for (giver, taker, coins) in gifts {
        step.entity_mut(giver)?.send(taker, &coins.to_le_bytes())?;
        step.despawn(giver)?;
    }
    Ok(())
}

fn swap_hats(step: &mut Step<'_>, pair: [EntityId; 2]) -> Result<(), Error> {
    let hat = |id| step.entity(id).filter(|e| !e.is_ghost())?.get(Sailor::hat);
    if let [Some(first), Some(second)] = pair.map(hat) {
        for (sailor, hat) in pair.into_iter().zip([second, first]) {
            step.entity_mut(sailor)?.set(Sailor::hat, hat)?;
            step.hold(sailor, 0)?;
        }
    }
    Ok(())
}

fn coins_in(body: &[u8]) -> u32 {
    body.try_into().map_or(0, u32::from_le_bytes)
}
