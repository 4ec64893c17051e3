//! One cut of `/v1/world`, and the audits that hold in every cut of the sample game.
//!
//! This reads the route's text alone, and shares no code with what it checks.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde_json::{Map, Value};

const STARTING_GOLD: i128 = 100;

#[derive(Clone, Debug, Deserialize)]
pub struct World {
    pub term: u64,
    pub tick: u64,
    /// How many entities the header announces.
    #[serde(rename = "entities")]
    pub announced: usize,
    #[serde(skip)]
    pub entities: Vec<Entity>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Entity {
    pub id: String,
    pub class: String,
    pub space: Option<u64>,
    pub position: Option<[f64; 3]>,
    pub node: Option<String>,
    pub epoch: u64,
    pub tick: u64,
    pub player: Option<String>,
    pub messages: u64,
    pub fields: Map<String, Value>,
}

impl World {
    pub fn parse(text: &str) -> Result<Self, String> {
        fn parse_line<'a, T: Deserialize<'a>>(line: &'a str) -> Result<T, String> {
            serde_json::from_str(line).map_err(|error| format!("{error}: {line}"))
        }
        let mut lines = text.lines();
        let mut world: Self = parse_line(lines.next().unwrap_or_default())?;
        world.entities = lines.map(parse_line).collect::<Result<_, _>>()?;
        Ok(world)
    }

    /// Checks the header's count, that IDs are unique, and that gold and time are conserved.
    pub fn audit(&self) -> Result<(), String> {
        let mut steppers = self.of_class("wanderer").chain(self.of_class("soldier"));
        self.audit_entities()
            .and_then(|()| self.audit_gold())
            .and_then(|()| steppers.try_for_each(Entity::audit_steps))
            .map_err(|fault| format!("term {}, tick {}: {fault}", self.term, self.tick))
    }

    pub fn of_class(&self, class: &str) -> impl Iterator<Item = &Entity> {
        self.entities.iter().filter(move |each| each.class == class)
    }

    pub fn avatar(&self, player: &str) -> Option<&Entity> {
        let mut entities = self.entities.iter();
        entities.find(|each| each.player.as_deref() == Some(player))
    }

    /// How many entities each node owns.
    pub fn owners(&self) -> BTreeMap<&str, usize> {
        let mut owners = BTreeMap::new();
        for node in self.entities.iter().filter_map(|each| each.node.as_deref()) {
            *owners.entry(node).or_default() += 1;
        }
        owners
    }

    fn audit_entities(&self) -> Result<(), String> {
        let (announced, listed) = (self.announced, self.entities.len());
        if announced != listed {
            return Err(format!(
                "the header announces {announced} entities, but {listed} follow"
            ));
        }
        let mut seen = HashSet::new();
        match self.entities.iter().find(|each| !seen.insert(&each.id)) {
            Some(twin) => Err(format!("entity {} is listed twice", twin.id)),
            None => Ok(()),
        }
    }

    fn audit_gold(&self) -> Result<(), String> {
        let mut total = 0;
        for entity in &self.entities {
            total += entity.integer("gold")? + i128::from(entity.messages);
        }
        let expected = STARTING_GOLD * self.entities.len() as i128;
        if total != expected {
            return Err(format!("gold and messages sum to {total}, not {expected}"));
        }
        Ok(())
    }
}

impl Entity {
    pub fn integer(&self, field: &str) -> Result<i128, String> {
        let number = self.fields.get(field).and_then(Value::as_number);
        let integer = number.and_then(|number| number.as_i128());
        integer.ok_or_else(|| format!("entity {} has no integer {field}", self.id))
    }

    fn audit_steps(&self) -> Result<(), String> {
        let (steps, born) = (self.integer("steps")?, self.integer("born")?);
        if steps != i128::from(self.tick) - born {
            return Err(format!(
                "{} {} took {steps} steps from tick {born} to tick {}",
                self.class, self.id, self.tick
            ));
        }
        Ok(())
    }
}
