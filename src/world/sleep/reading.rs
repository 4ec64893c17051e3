//! Reading entities for an operator, wherever they are. It wakes nothing.

use super::fetching::peek;
use super::group::Group;
use crate::model::{EntityId, Mail, Target, Timer};
use crate::world::archive::ArchiveError;
use crate::world::mailboxes::Action;
use crate::world::{World, WorldDump};

/// What waits for one entity.
#[derive(Debug, Default)]
pub struct MailboxDump {
    /// The first of it, in the order of reading.
    pub mail: Vec<Mail>,
    /// How much there is in all, and how much of that its owner has been given.
    pub waiting: usize,
    pub given: usize,
    /// With each item's ID.
    pub quarantined: Vec<(u64, Mail)>,
    pub timers: Vec<Timer>,
}

/// With at most `limit` pieces of `mail`. `None` if there is no such entity.
pub fn dump_mailbox(
    world: &mut World,
    id: EntityId,
    limit: usize,
) -> Result<Option<MailboxDump>, ArchiveError> {
    let (group, world) = (peek(world, &id.into())?, &*world);
    let (entities, mailboxes) = (&world.entities, &world.mailboxes);
    let archived = group.as_ref().and_then(|group| group.member(id));
    let timers = match (archived, world.table().find(id)) {
        (Some(member), _) => &member.timers[..],
        (None, Some(slot)) => entities.timers(world.table().record(slot)),
        (None, None) => return Ok(None),
    };
    let names = group.iter().flat_map(Group::targets);
    let names = Vec::from_iter(names.filter(|it| it.1 == id).map(|it| it.0));
    let mail = || {
        let deferred = names.iter().flat_map(|name| mailboxes.deferred.of(name));
        let deferred = deferred.filter_map(|action| match action {
            Action::Mail(mail) => Some(mail),
            _ => None,
        });
        let stored = archived.into_iter().flat_map(|member| &member.mail);
        (mailboxes.waiting(entities, id).chain(stored)).chain(deferred)
    };
    let items = world
        .quarantine
        .items()
        .iter()
        .filter(|it| it.1.entity == id);
    let items = items.filter_map(|(number, item)| Some((*number, item.mail()?.clone())));
    Ok(Some(MailboxDump {
        mail: mail().take(limit).cloned().collect(),
        waiting: mail().count(),
        given: mailboxes.given(entities, id).count(),
        quarantined: items.collect(),
        timers: timers.to_vec(),
    }))
}

/// The target's entity, wherever it is.
pub fn dump_target(world: &mut World, target: &Target) -> Result<WorldDump, ArchiveError> {
    let id = world.find(target).map(|slot| world.entities.id(slot));
    let mut dump = world.dump(Some(id.unwrap_or(EntityId::NONE)));
    if let Some(group) = peek(world, target)? {
        let (id, sleeping) = (
            group.targets().find(|it| it.0 == *target),
            !group.is_avatar(),
        );
        let member = (group.0.into_iter()).find(|it| Some(it.id) == id.as_ref().map(|id| id.1));
        member.into_iter().for_each(|it| dump.add(it, sleeping));
    }
    Ok(dump)
}

/// The first `limit` archived avatars whose players' names begin with `prefix` and come after
/// `after`.
pub fn dump_avatars(
    world: &mut World,
    page: (&str, &str, usize),
) -> Result<WorldDump, ArchiveError> {
    let mut dump = world.dump(Some(EntityId::NONE));
    let (layers, source) = world.sleep.archive.reader();
    for group in Group::of_players(layers, page, source)? {
        (group.0.into_iter().take(1)).for_each(|avatar| dump.add(avatar, false));
    }
    Ok(dump)
}
