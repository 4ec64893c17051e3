//! Letting a client in, to a new session or to the one that it resumes.

use super::{GatewayId, SessionRouter};
use crate::gateway::binding::SessionBinding;
use crate::gateway::requests::{ConnectionId, Credential, GatewayEvent, LoginRequest};
use crate::gateway::{MAX_CLIENTS, Overload};
use crate::model::{SessionId, Target};
use crate::wire::client::Progress;
use crate::wire::{Refusal, RefusalKind};
use crate::world::archive::ArchiveError;
use crate::world::{Claim, Login, World, sleep};

type Link = (GatewayId, ConnectionId);

enum Verdict {
    /// With the number of the client's attempt.
    Admitted(SessionId, u64),
    /// Its token is not yet saved as used, or its avatar is being read from the store.
    Wait,
    /// That session of its player may be newer than its hello.
    Overtaken(SessionId),
}

impl SessionRouter {
    /// Whether any login waits for the next save.
    pub fn has_waiting_logins(&self) -> bool {
        self.gateways
            .values()
            .any(|state| !state.waiting.is_empty())
    }

    pub fn retry_logins(&mut self) {
        self.last_saved = u64::MAX;
    }

    /// Tries the waiting logins again, if a save has become durable since the last call.
    pub fn admit_waiting(&mut self, world: &mut World, overload: &Overload) {
        let saved = world.persistence.saves().saved;
        if std::mem::replace(&mut self.last_saved, saved) == saved {
            return;
        }
        for gateway in self.gateways.keys().copied().collect::<Vec<_>>() {
            for (connection, login) in std::mem::take(&mut self.state_of(gateway).waiting) {
                self.admit_or_close(world, (gateway, connection), login, overload);
            }
        }
    }

    pub(super) fn admit_or_close(
        &mut self,
        world: &mut World,
        link: Link,
        login: LoginRequest,
        overload: &Overload,
    ) {
        let (gateway, connection) = link;
        match self.log_in(world, &login, overload) {
            Ok(Verdict::Admitted(id, attempt)) => {
                self.welcome(world, link, SessionBinding::new(id, attempt))
            }
            Ok(Verdict::Wait) => drop(self.state_of(gateway).waiting.insert(connection, login)),
            Ok(Verdict::Overtaken(id)) => self
                .state_of(gateway)
                .events
                .push((connection, GatewayEvent::Overtaken(id))),
            Err(refusal) => self.close(world, link, refusal),
        }
    }

    fn log_in(
        &self,
        world: &mut World,
        login: &LoginRequest,
        overload: &Overload,
    ) -> Result<Verdict, Refusal> {
        let LoginRequest::Player {
            name,
            data,
            valid,
            pass,
            attempt,
            after,
        } = login
        else {
            return Ok(Verdict::Admitted(world.login(Login::Admin)?, 0));
        };
        let current = world.players.session_of(name);
        let linked = current.and_then(|id| self.binding_of(id));
        // A player who has a link needs no room for another.
        if linked.is_none() && self.clients() >= self.settings.max_clients.min(MAX_CLIENTS) {
            return Err(Refusal::new(RefusalKind::Full, "the world is full"));
        }
        // Without its avatar, the login would be taken for a first join.
        let is_fetched = match sleep::fetch(world, &Target::player(name)) {
            Ok(_) => true,
            Err(ArchiveError::Pending) => false,
            Err(_) => {
                let detail = "your avatar is damaged in the store, and an operator must restore it";
                return Err(Refusal::new(RefusalKind::Quarantined, detail));
            }
        };
        let resumes = match *pass {
            Credential::Ticket { world: theirs, .. } if theirs != world.persistence.identity() => {
                let detail = "the world has been replaced";
                return Err(Refusal::new(RefusalKind::SessionEnded, detail));
            }
            Credential::Ticket { session, .. } => Some(session),
            Credential::Token(token) => {
                overload.admit_newcomer()?;
                match world.claim_token((token, valid), name, attempt.client)? {
                    Claim::Unsaved => return Ok(Verdict::Wait),
                    Claim::Saved => None,
                    Claim::Opened(session) => Some(session),
                }
            }
        };
        if !is_fetched {
            return Ok(Verdict::Wait);
        }
        // A hello that a slow gateway held must not end a later login, nor take a later link's
        // session: its client may be long gone.
        if let Some(later) = current.filter(|id| resumes.is_none() && id > after) {
            return Ok(Verdict::Overtaken(later));
        } else if resumes == current && linked.is_some_and(|it| it.attempt > attempt.number) {
            let detail = "the client has dialled again since";
            return Err(Refusal::new(RefusalKind::Overdue, detail));
        }
        let id = world.login(Login::Player {
            name,
            data,
            valid: valid.clone(),
            resumes,
        })?;
        if let Credential::Token(token) = pass {
            world.players.tokens.opened(*token, id);
        }
        Ok(Verdict::Admitted(id, attempt.number))
    }

    fn binding_of(&self, session: SessionId) -> Option<&SessionBinding> {
        let (gateway, connection) = self.links.get(&session)?;
        self.gateways.get(gateway)?.bindings.get(connection)
    }

    /// Makes `link` the one link of the binding's session.
    fn welcome(&mut self, world: &mut World, link: Link, binding: SessionBinding) {
        let session = binding.session;
        if let Some((gateway, connection)) = self.links.insert(session, link) {
            let why = Refusal::new(RefusalKind::Replaced, "the session went on elsewhere");
            self.state_of(gateway).bindings.remove(&connection);
            self.state_of(gateway)
                .events
                .push((connection, GatewayEvent::Close(why)));
        }
        let progress = world.players.session(session).map(|session| Progress {
            last_command: session.last_command,
            last_notice: session.last_notice(),
            restarts: session.restarts.clone(),
        });
        let progress = progress.unwrap_or_default();
        let state = self.state_of(link.0);
        state.bindings.insert(link.1, binding);
        state
            .events
            .push((link.1, GatewayEvent::Admitted { session, progress }));
        self.close_ended(world);
    }
}
