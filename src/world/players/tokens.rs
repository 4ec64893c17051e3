//! Makes a connect token work once, at whichever gateway and in whichever term it is shown.
//!
//! The first client to show a token claims it, and is let in only when that claim is saved, so no
//! crash frees the token again. That client alone may show it again, since its welcome, which
//! holds the ticket for later links, can be lost.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Players, full};
use crate::model::SessionId;
use crate::model::limits::MAX_STORED_NAMES;
use crate::wire::{Refusal, RefusalKind};
use crate::world::clocks::Clocks;
use crate::world::paged_map::PagedMap;
use crate::world::persistence::SaveCounts;

/// How long a token is remembered past its expiry, in case the wall clock is set back.
const MARGIN_SECONDS: u64 = 3600;

#[derive(Debug, Serialize, Deserialize)]
pub struct UsedToken {
    client: u64,
    /// The one that it opened.
    session: Option<SessionId>,
    /// When it was claimed, by the world's uptime, and how much longer it was valid then.
    pub(super) uptime: u64,
    seconds_left: u64,
    /// How many saves of this term had been cut when it was claimed.
    #[serde(skip)]
    saves: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// Ask again after the next save.
    Unsaved,
    /// The client may log in. Tell [`UsedTokens::opened`] of its session.
    Saved,
    /// The client has logged in already, and may resume that session.
    Opened(SessionId),
}

fn key(token: u128) -> String {
    format!("{token:x}")
}

#[derive(Debug, Default)]
pub struct UsedTokens(pub(super) PagedMap<UsedToken>);

impl Players {
    pub(in crate::world) fn claim_token(
        &mut self,
        (token, valid): (u128, &Range<u64>),
        (player, client): (&str, u64),
        clocks: Clocks,
        saves: SaveCounts,
    ) -> Result<Claim, Refusal> {
        self.kicks.check(player, valid, clocks)?;
        let key = key(token);
        let Some(used) = self.tokens.0.get(&key) else {
            if self.tokens.0.len() >= MAX_STORED_NAMES {
                return Err(full("used tokens"));
            }
            let used = UsedToken {
                client,
                session: None,
                uptime: clocks.uptime,
                seconds_left: valid.end.saturating_sub(clocks.unix_seconds),
                saves: saves.cut,
            };
            self.tokens.0.insert(key.into(), used);
            return Ok(Claim::Unsaved);
        };
        match used.session {
            None if used.client == client && used.saves < saves.saved => Ok(Claim::Saved),
            None if used.client == client => Ok(Claim::Unsaved),
            Some(id) if used.client == client && self.session_of(player) == Some(id) => {
                Ok(Claim::Opened(id))
            }
            _ => Err(Refusal::new(
                RefusalKind::Credential,
                "the token has been used",
            )),
        }
    }
}

impl UsedTokens {
    pub fn opened(&mut self, token: u128, session: SessionId) {
        if let Some(used) = self.0.get_mut(&key(token)) {
            used.session = Some(session);
        }
    }

    pub(super) fn expire(&mut self, clocks: Clocks) {
        self.0.sweep(|used| {
            clocks.since(used.uptime) > used.seconds_left.saturating_add(MARGIN_SECONDS)
        });
    }
}
