//! Finding an entity that may be in the archive, and bringing it back into memory.

use std::collections::BTreeSet;

use super::falling::count_archived;
use super::group::{Group, damaged};
use crate::model::{EntityId, HandoffReason, Mail, Rect, Target};
use crate::world::archive::ArchiveError;
use crate::world::mailboxes::Action;
use crate::world::persistence::{MAX_COUNT, Stored, is_sound_entity, restore_entity};
use crate::world::{Slot, World};

/// The archived group of a target that is not in memory.
pub(super) fn peek(world: &mut World, target: &Target) -> Result<Option<Group>, ArchiveError> {
    let is_here = match target {
        Target::Player(name) => world.players.has(name),
        _ => world.find(target).is_some(),
    };
    if is_here || world.sleep.tally.entities() == 0 {
        return Ok(None);
    }
    let (layers, source) = world.sleep.archive.reader();
    let found = Group::find(layers, target, source);
    found.inspect_err(|error| note_damage_of(world, target, error))
}

fn note_damage_of(world: &mut World, target: &Target, error: &ArchiveError) {
    let what = match (target, error) {
        (_, ArchiveError::Pending) => return,
        (Target::Entity(id), _) => format!("entity {id}"),
        (Target::Key(key), _) => format!("the entity with the key {key:?}"),
        (Target::Player(name), _) => format!("the avatar of {name:?}"),
        _ => return,
    };
    world.sleep.note_damage(what, error);
}

/// Whether an action must wait, since its target is in the archive or may be.
pub(in crate::world) fn must_defer(world: &mut World, target: &Target) -> bool {
    world.mailboxes.deferred.has(target) || !matches!(peek(world, target), Ok(None))
}

/// Like [`World::find`], but it loads the entity if that is in the archive, and keeps it in
/// memory for a moment. Repeat it while it gives [`ArchiveError::Pending`].
pub fn fetch(world: &mut World, target: &Target) -> Result<Option<Slot>, ArchiveError> {
    if let Some(group) = peek(world, target)? {
        let loaded = rouse(world, group);
        loaded.inspect_err(|error| note_damage_of(world, target, error))?;
    }
    settle(world, [target.clone()].into_iter());
    let slot = world.find(target);
    slot.inspect(|slot| pin(world, *slot));
    Ok(slot)
}

pub(super) fn pin(world: &mut World, slot: Slot) {
    let row = world.table().row(slot);
    if row.parked || (world.entities.schema().class(row.class)).is_some_and(|it| it.sleeps) {
        let until = world.tick() + world.sleep.linger(&world.entities);
        world.sleep.pins.insert(world.entities.id(slot), until);
    }
}

/// Loads a group that has something to do, and the sleepers that it could do it to.
pub(super) fn rouse(world: &mut World, group: Group) -> Result<(), ArchiveError> {
    let (root, entities) = (group.root(), &world.entities);
    if let Some(spot) = root.spot.filter(|_| !group.is_avatar()) {
        let reach = entities
            .ghost_radius(root.class)
            .min(entities.occupancy().side());
        (world.sleep.chunks).want(
            entities,
            (spot.space, Rect::around(spot.point, reach)),
            false,
        );
    }
    load_group(world, group)
}

/// Moves a group from the archive to the table. A sleeper wakes, and an avatar stays parked.
pub(super) fn load_group(world: &mut World, group: Group) -> Result<(), ArchiveError> {
    check_group(world, &group)?;
    let (root, is_avatar, now) = (group.root().id, group.is_avatar(), world.tick());
    for key in group.index_keys().map(|it| it.0).chain([group.key()]) {
        world.sleep.archive.set(&key, None);
    }
    count_archived(world, &group, -1);
    let has_deferred = world.mailboxes.deferred.len() > 0;
    let targets = Vec::from_iter(group.targets().take_while(|_| has_deferred));
    for member in group.0 {
        let (id, parent) = (member.id, member.ties.parent);
        let last = member.own_tick().unwrap_or(now);
        world.persistence.recorder.note_archived(id, false);
        let slot = restore_entity(world, member, if is_avatar { last } else { now }, now);
        if parent.is_some() {
            world
                .entities
                .set_parent(id, parent)
                .expect("it was checked");
            world.entities.restamp_parent(slot);
        }
        if !is_avatar {
            world.entities.set_arrival(slot, HandoffReason::Wake);
            world.mailer().enqueue(slot, Mail::Woke(now.since(last)));
        }
    }
    if is_avatar {
        world.regions.note_parked(&mut world.entities, root);
        world.sleep.note_parked(&world.entities, root);
    }
    settle(world, targets.into_iter().map(|it| it.0));
    Ok(())
}

/// A checksum says that the bytes are those that were written, and not that they make sense.
fn check_group(world: &World, group: &Group) -> Result<(), ArchiveError> {
    let (mut names, mut earlier) = (BTreeSet::new(), BTreeSet::<EntityId>::new());
    let is_new = |(target, _): (Target, _)| {
        let is_taken = matches!(&target, Target::Player(name) if world.players.has(name));
        !is_taken && world.find(&target).is_none() && names.insert(target)
    };
    let fits = |member: &Stored| {
        let is_placed_well = match member.ties.parent {
            None => earlier.is_empty(),
            Some(parent) => earlier.contains(&parent) && member.ties.player.is_none(),
        };
        earlier.insert(member.id);
        is_placed_well
            && member.epoch.0 < MAX_COUNT
            && member.parked == group.is_avatar()
            && member.own_tick().is_some_and(|tick| tick <= world.tick())
            && member.class != crate::model::ClassId::WORLD
            && world.persistence.has_given(member.id)
            && member
                .mail
                .iter()
                .all(|mail| !matches!(mail, Mail::Join { .. }))
            && is_sound_entity(world, member)
    };
    match group.targets().all(is_new) && group.0.iter().all(fits) {
        true => Ok(()),
        false => Err(damaged(format!(
            "entity {} does not fit the world",
            group.root().id
        ))),
    }
}

/// Does what has waited for these targets, none of which is in the archive.
fn settle(world: &mut World, targets: impl Iterator<Item = Target>) {
    for (target, action) in world.mailboxes.deferred.take(targets) {
        match (action, target) {
            (Action::Mail(mail), target) => {
                let slot = world.find(&target);
                world.mailer().deliver_to((target, slot), mail);
            }
            (Action::Spawn(spawn, tick, asker), _) => {
                // Only a damaged store has one that does not fit.
                if world.table().find(spawn.entity).is_none() {
                    world.create_keyed(*spawn, tick, asker);
                }
            }
            (Action::Bind(avatar), Target::Player(name)) => {
                let slot = avatar.and_then(|avatar| world.table().find(avatar));
                // Meanwhile it may have been put in quarantine.
                let is_set_aside = |slot: Slot| {
                    world.table().row(slot).parked && world.table().record(slot).player.is_none()
                };
                match slot {
                    Some(slot) if is_set_aside(slot) => world.tell_bound(slot),
                    None if avatar.is_some() => {}
                    _ => world.bind_player(name, slot),
                }
            }
            (Action::Bind(_), _) => {}
        }
    }
}
