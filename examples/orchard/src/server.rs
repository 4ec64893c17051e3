use std::time::Duration;

use quadmesh::node::{Command, Error, Event, Options, Step};
use quadmesh::{EntityId, Node, Position, Secret, Simulated};

use crate::Outcome;
use crate::game::{Picker, walk};

const BORDER: f64 = 4096.0;
const GATE: Position = Position::new(BORDER - 20.0, 100.0, 0.0);
const THROW: f64 = 50.0;

pub fn run(side: &str, daemon: &str) -> Outcome {
    let from = match side {
        "west" => 0.0,
        "east" => BORDER,
        _ => return Err("the sides are west and east".into()),
    };
    let options = Options::new(side).class::<Picker>().area(
        Position::new(from, 0.0, 0.0),
        Position::new(from + BORDER, 8192.0, 0.0),
    );
    let key = std::fs::read_to_string("data/secret.key");
    let key = key.map_err(|why| format!("data/secret.key, which `quadmesh run` makes: {why}"))?;
    let mut node = Node::connect(options, daemon, &Secret::from_text(&key)?)?;
    loop {
        if let Some(why) = node.last_disconnect() {
            println!("{why}; trying again");
        }
        if let Some(mut step) = node.next_step(Duration::from_secs(3))? {
            while let Some(event) = step.next_event() {
                handle(&mut step, event)?;
            }
            step.commit();
        }
    }
}

fn handle(step: &mut Step<'_>, event: Event) -> Result<(), Error> {
    match event {
        Event::Reset => println!("in the mesh"),
        Event::Join(join) => {
            let name = join.player.clone();
            step.accept_join(join, &Picker { name, apples: 3 }, GATE)?;
        }
        Event::Input { avatar, body, .. } => walk(&mut step.entity_mut(avatar)?, &body)?,
        Event::Command(command) => throw(step, command)?,
        Event::Message { entity, .. } => catch(step, entity, "you catch an apple")?,
        Event::Bounce { entity, .. } => catch(step, entity, "your apple rolls back")?,
        _ => {}
    }
    Ok(())
}

fn throw(step: &mut Step<'_>, command: Command) -> Result<(), Error> {
    let Some(me) = command.avatar.and_then(|avatar| step.entity(avatar)) else {
        return step.reject_command(command, "only a picker can throw");
    };
    let Some(apples @ 1..) = me.get(Picker::apples) else {
        return step.reject_command(command, "you have no apple");
    };
    let Some(other) = me.near(THROW).find(|other| other.is::<Picker>()) else {
        return step.reject_command(command, "nobody is near");
    };
    let reply = match other.is_ghost() {
        true => "you throw an apple over the border",
        false => "you throw an apple",
    };
    let (me, other, deadline) = (me.id(), other.id(), step.tick() + 100);
    let mut me = step.entity_mut(me)?;
    me.set(Picker::apples, apples - 1)?;
    me.send_with_deadline(other, b"apple", deadline)?;
    step.accept_command(command, reply.as_bytes())
}

fn catch(step: &mut Step<'_>, id: EntityId, news: &str) -> Result<(), Error> {
    let mut picker = step.entity_mut(id)?;
    let apples = picker.get(Picker::apples).unwrap_or(0);
    picker.set(Picker::apples, apples + 1)?;
    step.notify(id, news.as_bytes())
}
