//! Opening a saved world in a new term.
//!
//! Nothing has an owner at first, and nobody has a link. Each entity keeps the tick that it had
//! reached, and its mail.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::entity_pages::{Stored, StoredRow, read_rows};
use super::migration::upgrade;
use super::{
    CELLS, CLOSED_LINKS, Counter, DEFERRED, EVENTS, GAME, HEAD, Head, KICKS, MAX_COUNT, POSITION,
    Pages, Position, QUARANTINE, RECEIPTS, SCHEMA, SPACES, SQUARES, STORE_FORMAT,
};
use crate::model::{ClassId, EntityId, Grid, Mail, Rules, Schema, Target, Tick, Timer};
use crate::quadtree::{Quadtree, Shape};
use crate::wire::mirror::Pace;
use crate::wire::{self, Cursor, Malformed};
use crate::world::archive::{Archive, ArchiveError, PackId, Packs, named_packs};
use crate::world::clocks::Clocks;
use crate::world::events::Events;
use crate::world::mailboxes::{Action, Deferred, Mailboxes};
use crate::world::owners::Owners;
use crate::world::paged_map::PagedMap;
use crate::world::players::{Kick, Players, Sessions};
use crate::world::quarantine::Quarantine;
use crate::world::regions::Regions;
use crate::world::{Slot, Start, World, sleep};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    #[error("the saved world is damaged: {0}")]
    Damaged(String),
    #[error(
        "the saved world has format {0}, and this build reads up to {STORE_FORMAT}; use a newer quadmesh"
    )]
    Newer(u32),
    #[error("{0}")]
    Setting(String),
}

pub(super) fn damaged(what: impl std::fmt::Display) -> LoadError {
    LoadError::Damaged(what.to_string())
}

pub(super) fn page<T: DeserializeOwned>(pages: &Pages, key: u64) -> Result<T, LoadError> {
    read_page(pages, key, wire::decode)
}

fn read_page<T>(
    pages: &Pages,
    key: u64,
    read: impl FnOnce(&[u8]) -> Result<T, Malformed>,
) -> Result<T, LoadError> {
    let page = pages
        .get(&key)
        .ok_or_else(|| damaged(format!("page {key} is missing")))?;
    read(page).map_err(|_| damaged(format!("page {key} cannot be read")))
}

/// Reads a list or a map an item at a time, since it may be larger than any message can be.
pub(super) fn read_each<T: DeserializeOwned, C: FromIterator<T>>(
    cursor: &mut Cursor<'_>,
) -> Result<C, Malformed> {
    (0..cursor.message::<u64>()?)
        .map(|_| cursor.message())
        .collect()
}

/// The head page starts with the identity, the term and the tick in every format.
fn head_start(pages: &Pages) -> Result<(u128, u64, Tick), LoadError> {
    read_page(pages, HEAD, |head| Cursor(head).message())
}

/// Which world these pages hold, and the tick at which it was saved.
pub fn identify(pages: &Pages) -> Result<(u128, Tick), LoadError> {
    head_start(pages).map(|(identity, _term, tick)| (identity, tick))
}

/// Keeps those of `packs` that a merge had replaced before the term of this saved world. No later
/// save of it names them either.
pub fn retain_replaced(packs: &mut Vec<PackId>, pages: &Pages) -> Result<(), LoadError> {
    let (identity, term, _) = head_start(pages)?;
    let named = named_packs(pages);
    let named = named.map_err(|_| LoadError::Damaged("its list of packs cannot be read".into()))?;
    packs.retain(|id| id.is_older_than(identity, term) && !named.contains(id));
    Ok(())
}

/// Makes a saved world another one, whose earlier peers and older tokens mean nothing to it.
pub fn reidentify(pages: &mut Pages, identity: u128, unix_seconds: u64) -> Result<(), LoadError> {
    *pages = upgrade(pages)?;
    let mut head: Head = page(pages, HEAD)?;
    head.identity = identity;
    head.ids.skip_after_restore(identity);
    head.restored = Some(Kick {
        // A token of this very second may be the first of the restored world.
        unix_seconds: unix_seconds.saturating_sub(1),
        // Later than any date, which makes it the start of the next term.
        uptime: u64::MAX,
        reason: "the token was made before the world was restored".into(),
        erased: None,
    });
    pages.insert(HEAD, wire::encode(&head).into());
    pages.remove(&POSITION);
    // Sessions that fit no player end as the world opens, which returns their unread notices.
    let mut sessions = load_sessions(pages)?;
    let open = sessions.open.untracked().values_mut();
    open.for_each(|it| it.player = None);
    (sessions.lost, sessions.revived) = Default::default();
    sessions.replace_in(pages);
    Ok(())
}

/// The world in `pages` without the players who were erased on its way to `later`, and how many
/// those are.
pub fn keep_erasures(
    (pages, packs): (&Pages, Arc<dyn Packs>),
    later: &Pages,
) -> Result<(Pages, usize), LoadError> {
    let [head, later_head]: [Head; 2] = [page(pages, HEAD)?, page(later, HEAD)?];
    let kicks = PagedMap::load(later, KICKS, later_head.map_lengths[1]);
    let kicks = kicks.map_err(|_| damaged("its kicks cannot be read"))?;
    // Nothing is stepped or sent, so only the grid matters.
    let (grid, side) = (head.grid, 1 << 16);
    let rules = Rules {
        grid,
        tick_hz: 1,
        ghost_radius: side,
        handoff_margin: 0,
    };
    let mut world = load((rules, side), pages, 0)?;
    let names = world.players.erased_before(&kicks);
    (world.sleep.archive.packs, world.sleep.archive.is_read_only) = (packs, true);
    for name in &names {
        while let Err(error) = sleep::fetch(&mut world, &Target::player(name)) {
            let job = world.poll_job().filter(|_| error == ArchiveError::Pending);
            let done = job.ok_or_else(|| damaged(error))?.run();
            if let Some(outage @ ArchiveError::Unavailable(_)) = done.error() {
                return Err(damaged(outage));
            }
            world.finish_job(done);
        }
        world.erase(name).map_err(damaged)?;
    }
    for avatar in world.players.erased().clone() {
        world.evict(avatar);
    }
    Ok((world.pages(), names.len()))
}

fn load_sessions(pages: &Pages) -> Result<Sessions, LoadError> {
    Sessions::load(pages).map_err(|_| damaged("its sessions or their notices cannot be read"))
}

pub(super) fn load(
    (rules, tile_side): (Rules, i32),
    pages: &Pages,
    grace: u64,
) -> Result<World, LoadError> {
    let pages = &upgrade(pages)?;
    let mut head: Head = page(pages, HEAD)?;
    check_grid(head.grid, rules.grid)?;
    let (tick, term, bounds) = (head.tick, head.term.saturating_add(1), rules.grid.bounds);
    let mut world = World::empty(rules, tile_side, Start { tick, first_id: 0 });
    world.entities.set_schema(page(pages, SCHEMA)?);
    world.persistence.game = page(pages, GAME)?;
    let (sessions, (spaces, erased)) = (load_sessions(pages)?, page(pages, SPACES)?);

    let unreadable = |_| damaged("its groups, kicks, receipts or used tokens cannot be read");
    let [groups, kicks, receipts] = head.map_lengths;
    let (mailboxes, mut uptime) = Mailboxes::load(pages, RECEIPTS, receipts).map_err(unreadable)?;
    let (counts, stored) = (
        [groups, kicks, head.tokens],
        (sessions, erased, head.restored.take()),
    );
    world.players = Players::load(pages, counts, stored, &mut uptime).map_err(unreadable)?;
    (world.mailboxes, world.clocks) = (mailboxes, Clocks::starting_at(uptime));

    let events = Events::load(pages, EVENTS, head.events);
    world.events = events.map_err(|_| damaged("its events cannot be read"))?;

    let shape: Shape = page(pages, CELLS)?;
    let tree = match shape.bounds == bounds {
        true => Quadtree::from_shape(&shape).map_err(damaged)?,
        false => Quadtree::new(bounds),
    };
    world.regions = Regions::restore(bounds, tree, spaces);
    load_entities(&mut world, pages, &head, tick + grace)?;
    load_archive(&mut world, pages, &head)?;
    check_counters(&world, &head)?;

    head.ids.entities.restart();
    head.ids.links.restart();
    head.ids.spaces.restart();
    let (players, mut mailer) = world.players_and_mailer();
    players.restart(&mut mailer, term, head.ids.sessions.restart());
    let persistence = &mut world.persistence;
    (persistence.identity, persistence.term, persistence.ids) = (head.identity, term, head.ids);
    world.owners = Owners::restore(page(pages, CLOSED_LINKS)?, head.open_links);
    world.persistence.position = Position::of(pages)?;
    if pages.contains_key(&QUARANTINE) {
        world.quarantine = read_page(pages, QUARANTINE, Quarantine::load)?;
        tidy_quarantine(&mut world);
    }
    let slots = world.table().slots();
    for slot in Vec::from_iter(slots.filter(|slot| world.entities.is_transient(*slot))) {
        world.wake(world.entities.id(slot));
        world.despawn(slot);
    }
    Ok(world)
}

fn load_archive(world: &mut World, pages: &Pages, head: &Head) -> Result<(), LoadError> {
    let unreadable = |_| damaged("its list of sleepers, or the mail for them, cannot be read");
    let [deferred, squares] = head.archived.map_lengths;
    let mut deferred = Deferred::load(pages, DEFERRED, deferred).map_err(unreadable)?;
    let is_sound = |(_, action): &(Target, Action)| match action {
        Action::Spawn(spawn, tick, _) => {
            *tick <= head.tick
                && (EntityId::WORLD.0 + 1..head.ids.entities.ceiling()).contains(&spawn.entity.0)
                && spawn.class != ClassId::WORLD
                && world.entities.schema().fits(spawn.class, &spawn.state.0)
                && spawn.spot.is_none_or(|spot| world.rules().grid.holds(spot))
        }
        Action::Bind(avatar) => *avatar != Some(EntityId::WORLD),
        Action::Mail(mail) => {
            mail.is_message() || matches!(mail, Mail::Letter { .. } | Mail::Keyed { .. })
        }
    };
    if !deferred.all().all(is_sound) {
        return Err(unreadable(Malformed));
    }
    let sleep = &mut world.sleep;
    sleep.archive = Archive::load(pages).map_err(unreadable)?;
    sleep.tally.squares = PagedMap::load(pages, SQUARES, squares).map_err(unreadable)?;
    sleep.tally.counts = head.archived.counts.clone();
    deferred.has_archived = sleep.tally.entities() > 0;
    world.mailboxes.deferred = deferred;
    world.entities.recount(sleep.tally.sleeping() > 0);
    Ok(())
}

/// Transient entities end with their term. A group that has lost its top or its culprit with them
/// is released, and their mail in quarantine goes back.
fn tidy_quarantine(world: &mut World) {
    let (entities, table) = (&world.entities, world.entities.table());
    let is_kept = |id: &EntityId| {
        let slot = table.find(*id);
        slot.is_some_and(|slot| table.row(slot).parked && !entities.is_transient(slot))
    };
    let broken = world
        .quarantine
        .take_where(|item| match item.group().first() {
            Some(top) => !is_kept(top) || !is_kept(&item.entity),
            None => table.find(item.entity).is_none(),
        });
    for item in broken {
        world.unpark_group(item.group());
        world.return_mail(item.entity, item.mail().cloned());
    }
}

/// A new term must not give out a number that is in use, nor run out of them.
fn check_counters(world: &World, Head { ids, tick, .. }: &Head) -> Result<(), LoadError> {
    let counters = [ids.entities, ids.sessions, ids.links, ids.spaces];
    let mut counts = counters.iter().map(Counter::ceiling).chain([tick.0]);
    let mut records = world.table().slots().map(|slot| world.table().record(slot));
    let sound = counts.all(|count| count < MAX_COUNT)
        && records.all(|record| {
            let was_given = record.id.is_proposed() || record.id.0 < ids.entities.ceiling();
            was_given && record.epoch.0 < MAX_COUNT
        })
        && world.players.has_sound_counters(ids.sessions.ceiling());
    sound
        .then_some(())
        .ok_or_else(|| damaged("its counters do not fit what it holds"))
}

fn load_entities(
    world: &mut World,
    pages: &Pages,
    head: &Head,
    park_at: Tick,
) -> Result<(), LoadError> {
    let (mut entities, mut left_out) = (Vec::new(), 0);
    read_rows(pages, |_, row| match row {
        StoredRow::Entity(stored) => entities.push(stored),
        StoredRow::Transient => left_out += 1,
        StoredRow::Free => {}
    })?;
    if entities.len() as u64 + left_out != head.entities {
        return Err(damaged(format!(
            "it has {} of its {} entities",
            entities.len() as u64 + left_out,
            head.entities
        )));
    }
    // Neighbours get neighbouring slots, which is what snapshots and commits want.
    entities.sort_by_cached_key(|stored| {
        let key = stored.spot.map(|spot| world.entities.tiles().key(spot));
        (
            stored.parked,
            key.map(|key| (key.space, key.y >> 3, key.x >> 3, key.y, key.x)),
        )
    });
    let mut attachments = Vec::new();
    for stored in entities {
        attachments.extend(stored.ties.parent.map(|parent| (stored.id, parent)));
        load_entity(world, stored, head, park_at)?;
    }
    for (child, parent) in attachments {
        let (slot, other) = (world.table().find(child), world.table().find(parent));
        let parked = |slot| world.table().row(slot).parked;
        let slot = slot.filter(|slot| other.map(parked) == Some(parked(*slot)));
        let slot = slot.ok_or_else(|| damaged(format!("entity {child} has lost its parent")))?;
        world
            .entities
            .set_parent(child, Some(parent))
            .map_err(damaged)?;
        world.entities.restamp_parent(slot);
    }
    let is_parked = |slot: &Slot| world.table().row(*slot).parked;
    let avatars = world.players.avatars();
    let parked = avatars.filter(|id| world.table().find(*id).as_ref().is_some_and(is_parked));
    for avatar in parked.collect::<Vec<_>>() {
        world.regions.note_parked(&mut world.entities, avatar);
        world.sleep.note_parked(&world.entities, avatar);
    }
    check_mailbox(world)
}

/// Nothing may lead to the world's mailbox being moved, parked or destroyed.
fn check_mailbox(world: &World) -> Result<(), LoadError> {
    let id = EntityId::WORLD;
    let slot = world.table().find(id);
    let slot = slot.ok_or_else(|| damaged("the world's mailbox is missing"))?;
    let (row, record) = (world.table().row(slot), world.table().record(slot));
    let is_bare = row.class == ClassId::WORLD
        && world.entities.schema().classes().first() == Schema::default().classes().first()
        && row.spot().is_none()
        && !row.parked
        && record.key.is_none()
        && world.entities.attachments().parent(id).is_none()
        && world.entities.attachments().children(id).is_empty()
        && !world.players.erased().contains(&id)
        && record.player.is_none()
        && world.players.avatars().all(|avatar| avatar != id);
    is_bare
        .then_some(())
        .ok_or_else(|| damaged("the world's mailbox is stored as an ordinary entity"))
}

fn load_entity(
    world: &mut World,
    stored: Stored,
    head: &Head,
    park_at: Tick,
) -> Result<(), LoadError> {
    let tick = match stored.pace {
        Pace::At(tick) => Some(tick),
        Pace::With(node) => head.owner_ticks.get(&node).copied(),
    };
    let (id, key) = (stored.id, stored.ties.key.as_ref());
    let Some(tick) = tick.filter(|tick| is_sound_entity(world, &stored) && *tick <= world.tick())
    else {
        return Err(damaged(format!("entity {id} does not fit the world")));
    };
    if key.is_some_and(|key| world.entities.with_key(key).is_some()) {
        return Err(damaged(format!("entity {id} has another's key")));
    }
    restore_entity(world, stored, tick, park_at);
    Ok(())
}

pub(in crate::world) fn is_sound_entity(world: &World, stored: &Stored) -> bool {
    stored.id != EntityId::NONE
        && world.table().find(stored.id).is_none()
        && world.entities.schema().fits(stored.class, &stored.values)
        && Timer::are_sound(&stored.timers)
        && stored
            .spot
            .is_none_or(|spot| world.rules().grid.holds(spot))
}

/// Puts a stored entity that has been checked into the table, without its parent.
pub(in crate::world) fn restore_entity(
    world: &mut World,
    stored: Stored,
    tick: Tick,
    park_at: Tick,
) -> Slot {
    let Stored {
        id, parked, ties, ..
    } = stored;
    let entities = &mut world.entities;
    let slot = entities.create(id, stored.class, stored.spot, stored.values);
    ties.key.map(|key| entities.give_key(slot, key));
    entities.set_visibility(slot, ties.visibility);
    entities.set_timers(slot, stored.timers);
    if parked {
        entities.park(slot);
    }
    if let Some(name) = &ties.player {
        (world.players).add(name.clone(), Some(id), Some(park_at).filter(|_| !parked));
    }
    entities.set_epoch(slot, stored.epoch);
    entities.keep_own_tick(slot, tick);
    entities.set_first_player(slot, ties.player);
    for mail in stored.mail {
        if let Mail::Join { player, avatar, .. } = &mail
            && !world.players.erased().contains(avatar)
        {
            (world.players).add(player.as_str().into(), Some(*avatar), Some(park_at));
        }
        world.mailer().enqueue(slot, mail);
    }
    slot
}

/// A world can grow, and its positions keep their meaning only at one resolution.
fn check_grid(saved: Grid, wanted: Grid) -> Result<(), LoadError> {
    let [min, max] = saved
        .corners(saved.bounds)
        .map(|corner| [corner.x, corner.y]);
    let problem = if saved.resolution != wanted.resolution {
        format!(
            "world.resolution must stay {}, as the world was saved",
            saved.resolution
        )
    } else if saved.bounds.intersection(wanted.bounds) != saved.bounds {
        format!("world.min and world.max must take in the saved world, {min:?} to {max:?}")
    } else {
        return Ok(());
    };
    Err(LoadError::Setting(problem))
}
