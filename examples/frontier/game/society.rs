//! Chests, guilds, friends and moderation.

use std::collections::BTreeSet;

use quadmesh::node::{Error, Step};
use quadmesh::{EntityId, Place, Simulated, Target};

use super::{Actor, Banner, Chest, Outcome, Settler, done, owned};

const REACH: f64 = 60.0;

fn openers(chest: EntityId) -> String {
    format!("openers of {chest}")
}

pub fn hide_chest(step: &mut Step<'_>, at: Place, loot: &str) -> Result<EntityId, Error> {
    let chest = step.spawn(
        &Chest {
            loot: vec![loot.into()],
        },
        at,
    )?;
    step.entity_mut(chest)?.share_with(Some(&openers(chest)))?;
    Ok(chest)
}

/// Groups are the world's, so the chest may well be a ghost.
pub fn open(step: &mut Step<'_>, actor: &Actor, chest: EntityId) -> Outcome {
    if !step
        .near(actor.place, REACH)
        .any(|it| it.id() == chest && it.is::<Chest>())
    {
        return Err("no such chest is near".into());
    }
    done(step.add_to_group(&openers(chest), &actor.player))
}

pub fn close(step: &mut Step<'_>, actor: &Actor, chest: EntityId) -> Outcome {
    done(step.remove_from_group(&openers(chest), &actor.player))
}

pub fn join_guild(step: &mut Step<'_>, actor: &Actor, name: &str) -> Outcome {
    let guild = format!("guild {name}");
    step.add_to_group(&guild, &actor.player)?;
    if let Ok(before) = guild_of(actor)
        && before != guild
    {
        step.remove_from_group(before, &actor.player)?;
    }
    done(step.entity_mut(actor.avatar)?.set(Settler::guild, guild))
}

fn guild_of(actor: &Actor) -> Result<&str, &'static str> {
    let guild = Some(actor.state.guild.as_str()).filter(|guild| !guild.is_empty());
    guild.ok_or("you are in no guild")
}

/// Only the guild sees that it is there.
pub fn raise_banner(step: &mut Step<'_>, actor: &Actor, motto: &str) -> Outcome {
    let guild = guild_of(actor)?;
    let banner = step.spawn(
        &Banner {
            motto: motto.into(),
        },
        actor.place,
    )?;
    step.entity_mut(banner)?.restrict_to(Some(guild))?;
    Ok(banner.to_string())
}

pub fn say(step: &mut Step<'_>, actor: &Actor, text: &str) -> Outcome {
    if text.contains("gold for sale") {
        return done(step.kick(&actor.player, "no advertising"));
    }
    let line = format!("{}: {text}", actor.player);
    done(step.notify_group(guild_of(actor)?, line.as_bytes()))
}

pub fn befriend(step: &mut Step<'_>, actor: &Actor, name: &str) -> Outcome {
    if !(1..=64).contains(&name.len()) {
        return Err("that is nobody's name".into());
    }
    done(
        step.entity_mut(actor.avatar)?
            .set(Settler::friend, name.into()),
    )
}

/// A watch is a node's own, so each node watches the friends of the settlers that it has now.
#[derive(Default)]
pub struct Friends {
    watched: BTreeSet<String>,
}

impl Friends {
    pub fn step(&mut self, step: &mut Step<'_>) -> Result<(), Error> {
        let before = std::mem::take(&mut self.watched);
        for id in owned::<Settler>(step) {
            let friend = step.entity(id).and_then(|it| it.get(Settler::friend));
            let Some(friend) = friend.filter(|name| !name.is_empty()) else {
                continue;
            };
            // At the limit of watches, the news comes later.
            if step.watch(Target::player(&friend)).is_ok()
                && let Some(is_online) = step.is_online(&friend)
            {
                step.entity_mut(id)?
                    .set(Settler::friend_is_online, is_online)?;
            }
            self.watched.insert(friend);
        }
        for former in before.difference(&self.watched) {
            step.unwatch(Target::player(former));
        }
        Ok(())
    }
}
