use std::sync::mpsc::{self, TryRecvError};
use std::time::{Duration, Instant};

use quadmesh::Client;
use quadmesh::client::{Connection, Event, Options};

use crate::Outcome;
use crate::game::{Picker, walk};

pub fn run(token: &str) -> Outcome {
    let options = Options::new().class::<Picker>();
    let options = options.predict(|picker, input| _ = walk(picker, input));
    let mut client = Client::connect(options, &token.parse()?)?;
    client.lock().focus_around(150.0);

    let (keyboard, typed) = mpsc::channel();
    std::thread::spawn(move || std::io::stdin().lines().all(|it| keyboard.send(it).is_ok()));
    let (mut way, mut paces) = (String::new(), 0);
    loop {
        std::thread::sleep(Duration::from_millis(10));
        let mut world = client.lock();
        while let Some(event) = world.next_event() {
            report(&world, event)?;
        }
        match typed.try_recv() {
            Ok(line) => match line?.trim() {
                word @ ("east" | "west") => (way, paces) = (word.to_owned(), 40),
                "throw" => _ = world.send_command(b"throw")?,
                _ => look(&world),
            },
            Err(TryRecvError::Empty) => {}
            Err(TryRecvError::Disconnected) => return Ok(()),
        }
        for _ in 0..world.inputs_due(Instant::now()).min(paces) {
            if world.send_input(way.as_bytes()).is_ok() {
                paces -= 1;
            }
        }
    }
}

fn report(world: &Connection, event: Event) -> Outcome {
    match event {
        Event::Embarked(_) => println!("type east, west, throw or look"),
        Event::OwnerChanged(id) if world.avatar().is_some_and(|me| me.id() == id) => {
            println!("another server has you now");
        }
        Event::Answer { outcome, .. } => match outcome {
            Ok(reply) => println!("{}", str::from_utf8(&reply)?),
            Err(reason) => println!("{reason}"),
        },
        Event::Notice { body, .. } => println!("{}", str::from_utf8(&body)?),
        Event::Disconnected(why) if why.is_final() => return Err(why.into()),
        Event::Disconnected(why) => println!("{why}; trying again"),
        _ => {}
    }
    Ok(())
}

fn look(world: &Connection) {
    for entity in world.entities() {
        let name = entity.get(Picker::name).unwrap_or_default();
        let (x, server) = (entity.position().x, entity.node());
        println!("{name} is at {x}, on server {server}");
    }
    if let Some(apples) = world.predicted(Picker::apples) {
        println!("apples: {apples}");
    }
}
