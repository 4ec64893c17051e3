//! What a gateway can tell by itself of who may get in: credentials and the game's version.

use bytes::Bytes;

use super::requests::{Credential, LoginRequest};
use super::{Now, Versions};
use crate::model::SessionId;
use crate::transport::{Claims, Secret};
use crate::wire::{Attempt, Hello, Refusal, RefusalKind, Role};

/// In seconds. A ticket is worth nothing once its session has ended, so it can live long.
const TICKET_LIFE: u64 = 3600;
const TICKET_RENEWAL: u64 = TICKET_LIFE / 4;

pub fn check(
    secret: &Secret,
    now: Now,
    versions: &Versions,
    (hello, after): (&[u8], SessionId),
) -> Result<LoginRequest, Refusal> {
    let (hello, attempt) = Hello::decode(hello)?;
    let claims = match hello.role {
        Role::Node | Role::Gateway => {
            return Err(credential(
                "this is the clients' port; nodes and gateways use the mesh's",
            ));
        }
        Role::Admin if secret.admits_admin_client(&hello.credential) => {
            return Ok(LoginRequest::Admin);
        }
        Role::Admin => {
            return Err(credential(
                "an admin's client needs the secret; the admin token is for HTTP alone",
            ));
        }
        Role::Player => secret.open(&hello.credential, now.unix_seconds),
    };
    let claims = claims.map_err(credential)?;
    versions.check(&hello.game_version)?;
    let pass = match claims.resumes {
        Some(session) => Credential::Ticket {
            world: claims.id,
            session: SessionId(session),
        },
        None => Credential::Token(claims.id),
    };
    Ok(LoginRequest::Player {
        name: claims.player,
        data: claims.data,
        valid: claims.issued..claims.expires,
        pass,
        attempt,
        after,
    })
}

/// What one player's tickets carry on from the token. An admin has none: its session ends with
/// its link.
pub struct Tickets {
    player: String,
    data: Vec<u8>,
    /// That of the link's hello.
    attempt: Attempt,
    /// In Unix seconds.
    issued: u64,
}

impl Tickets {
    pub fn of(login: &LoginRequest) -> Option<Self> {
        let LoginRequest::Player {
            name,
            data,
            attempt,
            ..
        } = login
        else {
            return None;
        };
        Some(Self {
            player: name.clone(),
            data: data.clone(),
            attempt: *attempt,
            issued: 0,
        })
    }

    /// The login that the last ticket would make. With the link's own attempt, it cannot take the
    /// session from a link that the client has dialled since.
    pub fn login(&self, world: u128, session: SessionId) -> LoginRequest {
        LoginRequest::Player {
            name: self.player.clone(),
            data: self.data.clone(),
            valid: self.issued..self.issued + TICKET_LIFE,
            pass: Credential::Ticket { world, session },
            attempt: self.attempt,
            after: session,
        }
    }

    pub fn is_due(&self, now: Now) -> bool {
        now.unix_seconds.abs_diff(self.issued) >= TICKET_RENEWAL
    }

    pub fn issue(&mut self, secret: &Secret, now: Now, world: u128, session: SessionId) -> Bytes {
        self.issued = now.unix_seconds;
        let claims = Claims {
            id: world,
            player: self.player.clone(),
            data: self.data.clone(),
            issued: now.unix_seconds,
            expires: now.unix_seconds + TICKET_LIFE,
            resumes: Some(session.0),
        };
        secret.seal(&claims).into()
    }
}

pub fn credential(detail: impl std::fmt::Display) -> Refusal {
    Refusal::new(RefusalKind::Credential, detail)
}
