//! A small game with health, a bag and a chest, whose objects use Save and Load.

use std::collections::{BTreeMap, HashMap};

use quadmesh::node::{Command, Entity, Event, Objects, Options, Persist, Step};
use quadmesh::{EntityId, Position, Simulated, client};

use crate::harness::Mesh;
use crate::hosted::{Game, Player};

pub const START: Position = Position::new(100.0, 100.0, 0.0);

quadmesh::record! {
    #[derive(Clone, Debug, PartialEq)]
    pub struct Item {
        pub name: String,
        pub count: u16,
    }
}

quadmesh::class! {
    #[derive(Clone, Debug, PartialEq)]
    pub struct Hero as "hero" {
        pub health: u16 => Player,
        pub bag: Vec<Item> => Player,
    }
}

quadmesh::class! {
    #[derive(Debug, Default)]
    pub struct SavedChest as "chest" {
        pub contents: BTreeMap<String, u32> => Everyone,
    }
}

/// Not a field's type, and with a part that is derived.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chest {
    pub contents: HashMap<String, u32>,
    pub total: u32,
}

impl Chest {
    pub fn put(&mut self, name: &str) {
        *self.contents.entry(name.to_owned()).or_default() += 1;
        self.total += 1;
    }
}

impl Persist for Chest {
    type Saved = SavedChest;

    fn save(&self) -> SavedChest {
        let contents = self.contents.clone().into_iter().collect();
        SavedChest { contents }
    }

    fn load(saved: SavedChest, _: Entity<'_>) -> Self {
        Self {
            total: saved.contents.values().sum(),
            contents: saved.contents.into_iter().collect(),
        }
    }
}

impl Persist for Hero {
    type Saved = Self;

    fn save(&self) -> Self {
        self.clone()
    }

    fn load(saved: Self, _: Entity<'_>) -> Self {
        saved
    }
}

/// The world starts with one chest. Commands are `take NAME`, which costs one health, and
/// `stash NAME`, which mails that to the chest. An input is a step east.
#[derive(Default)]
pub struct Village {
    pub heroes: Objects<Hero>,
    pub chests: Objects<Chest>,
}

impl Village {
    pub fn log_in(mesh: &Mesh, name: &str) -> Player {
        let options = client::Options::new().class::<Hero>().class::<SavedChest>();
        Player::log_in(mesh, name, options)
    }

    fn obey(&mut self, step: &mut Step<'_>, command: Command) {
        let (avatar, text) = (command.avatar.unwrap(), str::from_utf8(&command.body));
        match text.unwrap().split_once(' ').unwrap() {
            ("take", name) => {
                let hero = self.heroes.get_mut(step, avatar).unwrap();
                hero.health -= 1;
                hero.bag.push(item(name));
            }
            (_, name) => {
                let chest = find_chest(step).unwrap();
                let mut hero = step.entity_mut(avatar).unwrap();
                hero.send(chest, name.as_bytes()).unwrap();
            }
        }
        match self.heroes.save(step) {
            Ok(()) => step.accept_command(command, &[]).unwrap(),
            Err(error) => step.reject_command(command, &error.to_string()).unwrap(),
        }
    }
}

pub fn item(name: &str) -> Item {
    let name = name.to_owned();
    Item { name, count: 1 }
}

pub fn find_chest(step: &Step<'_>) -> Option<EntityId> {
    let chest = step.entities().find(Entity::is::<SavedChest>);
    chest.map(|chest| chest.id())
}

impl Game for Village {
    fn options(name: &str) -> Options {
        Options::new(name).class::<Hero>().class::<SavedChest>()
    }

    fn handle(&mut self, step: &mut Step<'_>, event: Event) {
        self.heroes.follow(step, &event);
        self.chests.follow(step, &event);
        match event {
            Event::WorldCreated => drop(step.spawn(&SavedChest::default(), START).unwrap()),
            Event::Join(join) => {
                let (health, bag) = (100, Vec::new());
                step.accept_join(join, &Hero { health, bag }, START)
                    .unwrap();
            }
            Event::Command(command) => self.obey(step, command),
            Event::Message { entity, body, .. } => {
                let chest = self.chests.get_mut(step, entity).unwrap();
                chest.put(str::from_utf8(&body).unwrap());
            }
            Event::Input { avatar, .. } => {
                let mut hero = step.entity_mut(avatar).unwrap();
                let mut position = hero.position();
                position.x += 1.0;
                hero.set_position(position).unwrap();
            }
            _ => {}
        }
    }

    fn finish(&mut self, step: &mut Step<'_>) {
        self.heroes.save(step).unwrap();
        self.chests.save(step).unwrap();
    }
}
