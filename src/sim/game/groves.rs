//! Two groves, which are spaces of their own, and a ranger who goes from one to the other. The trees
//! of the grove that it has left sleep, but for when mail or a timer wakes them.

use crate::model::{EntityId, Place, Position, Simulated, SpaceId, Target, Tick};
use crate::node::{Error, Event, Step};
use crate::sim::Committed;

/// The first two have no position, and the last is in the world's own space.
const TREES: u32 = 11;
const GLOBALS: u32 = 2;
const ACORNS_EACH: i64 = 20;
/// Each happens once in so many steps.
const TRAVEL_STEPS: u32 = 40;
const THROW_STEPS: u32 = 12;
const WHIM_STEPS: u32 = 30;
const TIMER: &str = "bell";

crate::class! {
    #[derive(Default)]
    pub struct Tree as "oak", sleeps = true {
        acorns: i64 => Everyone,
        /// The tick at which it was first stepped, and how many ticks it has been stepped or has
        /// slept since.
        born: u64 => Owner,
        lived: u64 => Owner,
        /// The tick of its timer, or 0.
        rings_at: u64 => Owner,
    }
}

crate::class! {
    #[derive(Default)]
    pub struct Ranger as "ranger" {
        acorns: i64 => Nodes,
        groves: Vec<u32> => Owner,
        /// The trees whose IDs it has been told, by their numbers.
        trees: std::collections::BTreeMap<u32, EntityId> => Owner,
    }
}

fn key(number: u32) -> String {
    format!("tree {number}")
}

pub fn create(step: &mut Step<'_>, mut anywhere: impl FnMut() -> Position) -> Result<(), Error> {
    let mut grove = || step.create_space("grove", anywhere());
    let groves = [grove()?, grove()?];
    let ranger = Ranger {
        acorns: ACORNS_EACH,
        groves: groves.iter().map(|it| it.0).collect(),
        ..Ranger::default()
    };
    let ranger = step.spawn(&ranger, Place::new(groves[0], anywhere()))?;
    (0..TREES).try_for_each(|number| {
        let place = match number {
            ..GLOBALS => Place::NOWHERE,
            _ if number == TREES - 1 => anywhere().into(),
            _ => Place::new(groves[number as usize % 2], anywhere()),
        };
        plant(step, number, place, ranger)
    })
}

fn plant(step: &mut Step<'_>, number: u32, at: Place, ranger: EntityId) -> Result<(), Error> {
    let tree = Tree {
        acorns: ACORNS_EACH,
        born: step.tick().0,
        ..Tree::default()
    };
    step.spawn_keyed(&key(number), &tree, at, Some(ranger))
}

fn add(step: &mut Step<'_>, id: EntityId, more: i64) -> Result<(), Error> {
    let mut entity = step.entity_mut(id)?;
    let field = if entity.as_entity().is::<Tree>() {
        Tree::acorns
    } else {
        Ranger::acorns
    };
    Ok(entity.set(field, entity.get(field).unwrap_or_default() + more)?)
}

/// Gives back an event that is not for a tree or the ranger.
pub fn handle(step: &mut Step<'_>, event: Event) -> Result<Option<Event>, Error> {
    let is_own = |id| {
        step.entity(id)
            .is_some_and(|it| it.is::<Tree>() || it.is::<Ranger>())
    };
    match event {
        Event::Message { entity, .. } | Event::Bounce { entity, .. } if is_own(entity) => {
            add(step, entity, 1)?;
        }
        Event::Woke { entity, slept } => {
            let mut tree = step.entity_mut(entity)?;
            tree.set(
                Tree::lived,
                tree.get(Tree::lived).unwrap_or_default() + slept,
            )?;
        }
        Event::Timer { entity, body, .. } => {
            let (now, mut tree) = (step.tick().0, step.entity_mut(entity)?);
            let at = tree.get(Tree::rings_at).unwrap_or_default();
            assert!(
                (1..=now).contains(&at) && body == at.to_le_bytes()[..],
                "a timer of tree {entity} fired twice, early, or after it was cancelled"
            );
            tree.set(Tree::rings_at, 0)?;
        }
        Event::Keyed {
            entity, key, keyed, ..
        } if is_own(entity) => {
            let number = key["tree ".len()..].parse().expect("it is a tree's key");
            let mut ranger = step.entity_mut(entity)?;
            let mut trees = ranger.get(Ranger::trees).unwrap_or_default();
            let before = trees.insert(number, keyed);
            assert!(
                before.is_none_or(|it| it == keyed),
                "{key} was planted twice"
            );
            ranger.set(Ranger::trees, trees)?;
        }
        other => return Ok(Some(other)),
    }
    Ok(None)
}

/// Does nothing to an entity of another class.
pub fn run(
    step: &mut Step<'_>,
    id: EntityId,
    calm: bool,
    rng: &mut fastrand::Rng,
) -> Result<(), Error> {
    let (now, side, mut entity) = (step.tick(), step.bounds()[1].x, step.entity_mut(id)?);
    if let Some(lived) = entity.get(Tree::lived) {
        entity.set(Tree::lived, lived + entity.due().len() as u64)?;
        match rng.u32(..WHIM_STEPS) {
            _ if calm => {}
            0 | 1 => set_timer(step, id, now + rng.u64(1..80))?,
            2 => {
                let was_set = entity.get(Tree::rings_at) > Some(0);
                entity.set(Tree::rings_at, 0)?;
                assert_eq!(
                    step.cancel_timer(id, TIMER)?,
                    was_set,
                    "the timer of tree {id}"
                );
            }
            3 => throw(step, id, Target::key(&key(rng.u32(..=TREES))), rng)?,
            _ => {}
        }
    } else if let Some(ranger) = entity.as_entity().read::<Ranger>().filter(|_| !calm) {
        let (number, somewhere) = (
            rng.u32(..TREES),
            Position::new(rng.f64() * side, rng.f64() * side, 0.0),
        );
        if rng.u32(..TRAVEL_STEPS) == 0 && entity.as_entity().parent().is_none() {
            entity.teleport(Place::new(
                SpaceId(ranger.groves[rng.usize(..2)]),
                somewhere,
            ))?;
        }
        match (rng.u32(..3 * THROW_STEPS), ranger.trees.get(&number)) {
            (0, Some(tree)) => throw(step, id, (*tree).into(), rng)?,
            (1, _) => throw(step, id, Target::key(&key(number)), rng)?,
            (2, _) => plant(step, number, Place::NOWHERE, id)?,
            _ => {}
        }
    }
    Ok(())
}

fn set_timer(step: &mut Step<'_>, tree: EntityId, at: Tick) -> Result<(), Error> {
    step.entity_mut(tree)?.set(Tree::rings_at, at.0)?;
    step.set_timer(tree, TIMER, at, &at.0.to_le_bytes())
}

fn throw(
    step: &mut Step<'_>,
    id: EntityId,
    to: Target,
    rng: &mut fastrand::Rng,
) -> Result<(), Error> {
    let deadline = step.tick() + rng.u64(..10);
    add(step, id, -1)?;
    match rng.bool() {
        true => step.entity_mut(id)?.send(to, &[]),
        false => step.entity_mut(id)?.send_with_deadline(to, &[], deadline),
    }
}

pub fn audit(committed: &Committed) {
    let (trees, rangers) = (committed.all::<Tree>(), committed.all::<Ranger>());
    let made = rangers.len() * TREES as usize;
    assert!(
        trees.len() == made,
        "there are {} trees, not {made}",
        trees.len()
    );
    for tree in trees.iter().filter(|tree| tree.is_asleep) {
        let (id, age, lived) = (tree.id, tree.tick.0 - tree.fields.born, tree.fields.lived);
        assert!(
            lived == age,
            "tree {id} has lived {lived} of its {age} ticks"
        );
    }
    let on_trees = trees
        .iter()
        .map(|it| it.fields.acorns + i64::from(it.messages));
    let carried = rangers
        .iter()
        .map(|it| it.fields.acorns + i64::from(it.messages));
    let (acorns, grown) = (
        on_trees.chain(carried).sum::<i64>(),
        (made + rangers.len()) as i64 * ACORNS_EACH,
    );
    assert!(acorns == grown, "there are {acorns} acorns, not {grown}");
}

/// What is still to happen in a calm game.
pub fn unsettled(committed: &Committed) -> Option<&'static str> {
    let trees = committed.all::<Tree>();
    if trees.iter().any(|tree| tree.fields.rings_at > 0) {
        Some("a timer has not fired")
    } else if trees.iter().any(|tree| tree.messages > 0) {
        Some("a sleeper's mail is waiting")
    } else if trees.iter().all(|tree| !tree.is_asleep) {
        Some("nothing has fallen asleep")
    } else {
        None
    }
}
