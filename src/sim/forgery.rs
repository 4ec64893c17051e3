//! Ways to spoil an honest commit. The daemon must refuse each one whole.

use crate::model::limits::{MAX_BODY_BYTES, MAX_MAILBOX_MESSAGES};
use crate::model::{EntityId, Handle, Tick};
use crate::wire::mesh::Commit;

/// Returns `None`, and changes nothing, if the commit lacks what it would spoil.
pub type Forgery = fn(&mut Commit) -> Option<()>;

const NOT_OWNED: Handle = Handle(100_000);

pub const FORGERIES: [Forgery; 10] = [
    |commit| commit.acks.last_mut().map(|ack| ack.epoch.0 -= 1),
    |commit| commit.acks.last_mut().map(|ack| ack.epoch.0 += 1),
    |commit| {
        let spawn = commit.spawns.last_mut()?;
        spawn.entity = EntityId(u64::MAX);
        Some(())
    },
    |commit| {
        commit.consumed.last_mut()?.1 += 4 * MAX_MAILBOX_MESSAGES as u32;
        Some(())
    },
    |commit| {
        commit.sends.last_mut()?.body = vec![0; MAX_BODY_BYTES + 1].into();
        Some(())
    },
    |commit| {
        commit.sends.last_mut()?.from = NOT_OWNED;
        Some(())
    },
    |commit| {
        let handle = commit.consumed.last()?.0;
        commit.attachments.push((handle, Some(handle)));
        Some(())
    },
    |commit| {
        commit.releases.push(NOT_OWNED);
        Some(())
    },
    |commit| {
        commit.tick = Tick(u64::MAX);
        Some(())
    },
    |commit| {
        let length = commit.updates.len().checked_sub(1)?;
        commit.updates.truncate(length);
        Some(())
    },
];
