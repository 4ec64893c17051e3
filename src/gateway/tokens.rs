//! Makes a connect token work once, at whichever gateway it is shown.
//!
//! A token is used up once its client shows that it has the welcome, and so a ticket. Until then
//! the client may show it again, on a later attempt.

use std::collections::{BTreeMap, BTreeSet};

use super::calls::TokenKey;
use crate::model::SessionId;

/// Used tokens that have not yet expired; past it, the one that expires first is forgotten.
const MAX_USED_TOKENS: usize = 1 << 20;

#[derive(Debug, Default)]
pub struct Tokens {
    used: BTreeSet<TokenKey>,
    /// Those not yet used up, with the attempt that showed each. At most one for each session.
    shown: BTreeMap<SessionId, (TokenKey, u64)>,
}

impl Tokens {
    /// `session` is the one that the token's player has now.
    pub fn admits(&self, token: TokenKey, attempt: u64, session: Option<SessionId>) -> bool {
        let shown = session.and_then(|session| self.shown.get(&session));
        let is_overtaken = shown.is_some_and(|shown| shown.0 == token && shown.1 > attempt);
        !self.used.contains(&token) && !is_overtaken
    }

    pub fn show(&mut self, session: SessionId, token: TokenKey, attempt: u64) {
        self.shown.insert(session, (token, attempt));
    }

    /// The client of `session` has had its welcome.
    pub fn use_up(&mut self, session: SessionId) {
        if let Some((token, _)) = self.shown.remove(&session) {
            self.used.insert(token);
        }
        if self.used.len() > MAX_USED_TOKENS {
            self.used.pop_first();
        }
    }

    pub fn forget_expired(&mut self, unix_seconds: u64, is_open: impl Fn(SessionId) -> bool) {
        self.shown.retain(|session, _| is_open(*session));
        while self.used.first().is_some_and(|used| used.0 < unix_seconds) {
            self.used.pop_first();
        }
    }
}
