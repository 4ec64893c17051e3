//! Mail from outside the world.
//!
//! A letter and its receipt are saved together, so a crash keeps both or neither, and a
//! sender who repeats it until it is saved has it arrive once.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Mailboxes, Mailer};
use crate::model::limits::{
    MAX_BODY_BYTES, MAX_IDEMPOTENCY_KEY_BYTES, MAX_STORED_NAMES, RECEIPT_SECONDS,
};
use crate::model::{EntityId, Mail, Target};
use crate::wire::{self, Malformed};
use crate::world::clocks::Clocks;
use crate::world::paged_map::PagedMap;
use crate::world::{Pages, Slot};

#[derive(Debug, Serialize, Deserialize)]
pub struct Receipt {
    uptime: u64,
    entity: EntityId,
    /// Of the target and the body.
    digest: u128,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Posted {
    /// Whose mailbox it went into.
    pub entity: EntityId,
    /// False if it had come before, and nothing was sent now.
    pub is_new: bool,
}

/// Why a letter was not taken. Its key stays as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PostError {
    #[error("an idempotency key must have 1 to {MAX_IDEMPOTENCY_KEY_BYTES} bytes")]
    Key,
    #[error("a body must be at most {MAX_BODY_BYTES} bytes")]
    TooLarge,
    #[error("that idempotency key was used for other mail")]
    Conflict,
    #[error("there is no such entity, key or player with an avatar")]
    Missing,
    #[error("that entity's mailbox is full")]
    MailboxFull,
    #[error("the world remembers {MAX_STORED_NAMES} idempotency keys, and has no room for more")]
    KeysFull,
}

impl Mailer<'_> {
    /// `slot` is that of the entity which `to` names, if there is one.
    pub(in crate::world) fn post_letter(
        &mut self,
        key: &str,
        (to, slot): (Target, Option<Slot>),
        body: Bytes,
        clocks: Clocks,
    ) -> Result<Posted, PostError> {
        if !(1..=MAX_IDEMPOTENCY_KEY_BYTES).contains(&key.len()) {
            return Err(PostError::Key);
        } else if body.len() > MAX_BODY_BYTES {
            return Err(PostError::TooLarge);
        }
        let digest = digest(&wire::encode(&(&to, &body)));
        if let Some(receipt) = self.state.receipts.get(key) {
            let (entity, is_new) = (receipt.entity, false);
            let is_same = receipt.digest == digest;
            return is_same
                .then_some(Posted { entity, is_new })
                .ok_or(PostError::Conflict);
        }
        let slot = slot.filter(|slot| *slot != self.entities.world_slot());
        let slot = slot.ok_or(PostError::Missing)?;
        if !self.has_room(slot, 1) {
            return Err(PostError::MailboxFull);
        } else if self.state.receipts.len() >= MAX_STORED_NAMES {
            return Err(PostError::KeysFull);
        }
        let entity = self.entities.id(slot);
        let receipt = Receipt {
            uptime: clocks.uptime,
            entity,
            digest,
        };
        self.state.receipts.insert(key.into(), receipt);
        self.enqueue(slot, Mail::Letter { to, body });
        let is_new = true;
        Ok(Posted { entity, is_new })
    }
}

impl Mailboxes {
    pub(super) fn expire_receipts(&mut self, clocks: Clocks) {
        let has_lapsed = |sent: &Receipt| clocks.since(sent.uptime) > RECEIPT_SECONDS;
        self.receipts.sweep(has_lapsed);
    }

    /// For saving. The mail itself is stored with its entities.
    pub(in crate::world) fn receipts(&mut self) -> &mut PagedMap<Receipt> {
        &mut self.receipts
    }

    /// Returns the newest date among the receipts too.
    pub(in crate::world) fn load(
        pages: &Pages,
        first: u64,
        len: u64,
    ) -> Result<(Self, u64), Malformed> {
        let receipts = PagedMap::<Receipt>::load(pages, first, len)?;
        let newest = receipts.iter().map(|it| it.1.uptime).max().unwrap_or(0);
        Ok((
            Self {
                receipts,
                ..Self::default()
            },
            newest,
        ))
    }
}

fn digest(bytes: &[u8]) -> u128 {
    let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
    let first = digest.as_ref().first_chunk();
    u128::from_le_bytes(*first.expect("SHA-256 has 32 bytes"))
}
