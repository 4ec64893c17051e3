//! Who gets in: tokens, tickets and the game's version.

use std::collections::BTreeSet;

use bytes::Bytes;

use super::guest::Guest;
use super::{Now, Settings};
use crate::model::SessionId;
use crate::transport::{Claims, Secret};
use crate::wire::{Hello, Refusal, RefusalKind, Role};
use crate::world::{Login, World};

/// In seconds. A ticket is worth nothing once its session has ended, so it can live long.
const TICKET_LIFE: u64 = 3600;
pub const TICKET_RENEWAL: u64 = TICKET_LIFE / 4;
/// Used tokens that have not yet expired; past it, the one that expires first is forgotten.
const MAX_USED_TOKENS: usize = 1 << 20;

/// A connect token's expiry and ID.
pub type TokenKey = (u64, u128);

pub struct Admission {
    secret: Secret,
    used: BTreeSet<TokenKey>,
}

impl Admission {
    pub fn new(secret: Secret) -> Self {
        Self {
            secret,
            used: BTreeSet::new(),
        }
    }

    /// Logs the sender of a hello in. A session that has a link needs no `room` for another.
    pub fn admit(
        &self,
        now: Now,
        world: &mut World,
        settings: &Settings,
        hello: &[u8],
        (room, has_link): (bool, impl Fn(SessionId) -> bool),
    ) -> Result<Guest, Refusal> {
        let hello = Hello::decode(hello)?;
        let claims = match hello.role {
            Role::Node => {
                return Err(credential(
                    "this is the clients' port; nodes use the mesh's",
                ));
            }
            Role::Admin if self.secret.admits_admin(&hello.credential) => {
                return Ok(Guest::new(world.login(Login::Admin)?, None, Vec::new()));
            }
            Role::Admin => return Err(credential("that is not the admin token")),
            Role::Player => self.secret.open(&hello.credential, now.unix_seconds),
        };
        let claims = claims.map_err(credential)?;
        settings.versions.check(&hello.game_version)?;
        let (name, resumes) = (claims.player.as_str(), claims.resumes.map(SessionId));
        if !room
            && !resumes
                .or_else(|| world.session_of(name))
                .is_some_and(has_link)
        {
            return Err(Refusal::new(RefusalKind::Full, "the world is full"));
        }
        let key = (claims.expires, claims.id);
        match resumes {
            Some(_) if claims.id != world.identity() => {
                return Err(Refusal::new(
                    RefusalKind::SessionEnded,
                    "the world has been replaced",
                ));
            }
            None if self.used.contains(&key) => return Err(credential("the token has been used")),
            _ => {}
        }
        let session = world.login(Login::Player {
            name,
            data: &claims.data,
            resumes,
        })?;
        Ok(Guest::new(
            session,
            resumes.is_none().then_some(key),
            claims.data,
        ))
    }

    /// A token is used up once its client shows that it has the welcome, and so a ticket.
    pub fn use_up(&mut self, token: Option<TokenKey>, now: Now) {
        let Some(token) = token else { return };
        self.used.insert(token);
        while self.used.len() > MAX_USED_TOKENS
            || self
                .used
                .first()
                .is_some_and(|first| first.0 < now.unix_seconds)
        {
            self.used.pop_first();
        }
    }

    /// Empty for an admin, whose session ends with its link.
    pub fn ticket(&self, now: Now, world: &World, guest: &Guest) -> Bytes {
        let player = world
            .session(guest.session)
            .and_then(|session| session.player.as_deref());
        let claims = player.map(|player| Claims {
            id: world.identity(),
            player: player.to_owned(),
            data: guest.data.clone(),
            expires: now.unix_seconds + TICKET_LIFE,
            resumes: Some(guest.session.0),
        });
        claims
            .map(|claims| self.secret.seal(&claims))
            .unwrap_or_default()
            .into()
    }
}

fn credential(detail: impl std::fmt::Display) -> Refusal {
    Refusal::new(RefusalKind::Credential, detail)
}
