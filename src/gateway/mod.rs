//! The clients' front door.
//!
//! A gateway keeps only what belongs to a link: who is on it, and what it has been sent. Sessions
//! are the world's, so a client that loses its link loses nothing else.

mod admission;
mod guest;
mod versions;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::model::SessionId;
use crate::replication::Encoder;
use crate::transport::{
    self, Dialer, Endpoint, Event, LinkId, MAX_DATAGRAM_PAYLOAD, MAX_UNTRUSTED_LINKS, Profile,
    Secret,
};
use crate::wire::client::{MAX_FROM_CLIENT, ToClient};
use crate::wire::{self, Refusal, RefusalKind};
use crate::world::{Announcement, World};

use admission::Admission;
use guest::Guest;
pub use versions::{MAX_URL_BYTES, MAX_VERSION_BYTES, Versions};

/// The most clients that a gateway can be set to take.
pub const MAX_CLIENTS: usize = 1 << 17;

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub max_clients: usize,
    /// In grid steps: how far from its avatar a client may look.
    pub max_view_radius: i32,
    pub bytes_per_second: u32,
    /// From a client's leaving to its avatar's parking.
    pub grace: Duration,
    pub silence_timeout: Duration,
    pub versions: Versions,
}

/// The time, on both clocks. Only credentials are judged by the wall's.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub instant: Instant,
    pub unix_seconds: u64,
}

pub struct Gateway {
    pub endpoint: Endpoint,
    pub settings: Settings,
    admission: Admission,
    guests: BTreeMap<LinkId, Guest>,
    links: BTreeMap<SessionId, LinkId>,
    encoder: Encoder,
    pub updates_sent: u64,
    pub refusals: BTreeMap<&'static str, u64>,
}

impl Gateway {
    pub fn new(settings: Settings, secret: &Secret, seed: Option<[u8; 32]>) -> Self {
        let transport = transport::Settings {
            profile: Profile::Client,
            max_links: MAX_CLIENTS + MAX_UNTRUSTED_LINKS,
            max_message: MAX_FROM_CLIENT,
            seed,
        };
        Self {
            endpoint: Endpoint::server(secret, transport),
            settings,
            admission: Admission::new(secret.clone()),
            guests: BTreeMap::new(),
            links: BTreeMap::new(),
            encoder: Encoder::new(MAX_DATAGRAM_PAYLOAD),
            updates_sent: 0,
            refusals: BTreeMap::new(),
        }
    }

    pub fn clients(&self) -> usize {
        self.guests.len()
    }

    /// Acts on all that clients have sent.
    pub fn receive(&mut self, now: Now, world: &mut World) {
        self.endpoint.handle_timeout(now.instant);
        while let Some(event) = self.endpoint.poll_event() {
            let link = event.link();
            let outcome = match (event, self.guests.get_mut(&link)) {
                (Event::Message(_, hello), None) => self.admit(now, world, link, &hello),
                (Event::Message(_, message), Some(guest)) => {
                    self.admission.use_up(guest.token.take(), now);
                    guest.receive(now.instant, world, &message)
                }
                (Event::Datagram(_, pulse), Some(guest)) => guest.pulse(now.instant, world, &pulse),
                (Event::Closed(_, close), Some(_)) => {
                    let left = Dialer::refusal(&close).is_some_and(|r| r.kind == RefusalKind::Left);
                    self.part(world, link, left);
                    Ok(())
                }
                _ => Ok(()),
            };
            if let Err(refusal) = outcome {
                self.refuse(now.instant, world, link, &refusal);
            }
        }
        self.close_ended(now.instant, world);
    }

    fn admit(
        &mut self,
        now: Now,
        world: &mut World,
        link: LinkId,
        hello: &[u8],
    ) -> Result<(), Refusal> {
        let room = self.guests.len() < self.settings.max_clients.min(MAX_CLIENTS);
        let has_link = |session| self.links.contains_key(&session);
        let admitted = self
            .admission
            .admit(now, world, &self.settings, hello, (room, has_link));
        let mut guest = admitted?;
        if let Some(old) = self.links.insert(guest.session, link) {
            self.guests.remove(&old);
            let why = Refusal::new(RefusalKind::Replaced, "the session went on elsewhere");
            self.endpoint.close(now.instant, old, &wire::encode(&why));
        }
        self.endpoint.trust(link);
        let welcome = guest.welcome(world, self.admission.ticket(now, world, &guest));
        for message in [welcome, ToClient::Schema(world.schema().clone())] {
            self.endpoint.send(link, &wire::encode(&message));
        }
        guest.ticket_issued = now.unix_seconds;
        self.guests.insert(link, guest);
        Ok(())
    }

    /// The link is gone. Unless its client `left`, the session can be resumed.
    fn part(&mut self, world: &mut World, link: LinkId, left: bool) {
        let Some(guest) = self.guests.remove(&link) else {
            return;
        };
        self.links.remove(&guest.session);
        let grace = world.rules().ticks(self.settings.grace);
        if left {
            world.log_out(guest.session, grace);
        } else {
            world.go_away(guest.session, grace);
        }
    }

    fn refuse(&mut self, now: Instant, world: &mut World, link: LinkId, refusal: &Refusal) {
        tracing::debug!(reason = %refusal, "closed a client's link");
        *self.refusals.entry(refusal.kind.name()).or_default() += 1;
        self.endpoint.close(now, link, &wire::encode(refusal));
        self.part(world, link, false);
    }

    fn close_ended(&mut self, now: Instant, world: &mut World) {
        for (session, refusal) in world.take_ended_sessions() {
            if let Some(&link) = self.links.get(&session) {
                self.refuse(now, world, link, &refusal);
            }
        }
    }

    /// Sends each client the frame that the world has just published.
    pub fn serve(&mut self, now: Instant, world: &mut World) {
        self.close_ended(now, world);
        let mut stalled = Vec::new();
        for (link, guest) in &mut self.guests {
            match guest.serve(
                world,
                &self.settings,
                &mut self.encoder,
                (&mut self.endpoint, *link),
            ) {
                Ok(updates) => self.updates_sent += updates as u64,
                Err(refusal) => stalled.push((*link, refusal)),
            }
        }
        stalled
            .iter()
            .for_each(|(link, refusal)| self.refuse(now, world, *link, refusal));
        self.announce(world);
        self.send_notices(world);
    }

    /// Puts each event for an entity's viewers into their outboxes.
    pub fn announce(&self, world: &mut World) {
        let announcements = world.take_announcements();
        if announcements.is_empty() {
            return;
        }
        let mut by_entity: rustc_hash::FxHashMap<_, Vec<usize>> = Default::default();
        for (
            index,
            Announcement {
                slot, generation, ..
            },
        ) in announcements.iter().enumerate()
        {
            by_entity
                .entry((*slot, *generation))
                .or_default()
                .push(index);
        }
        for guest in self.guests.values() {
            let mut seen: Vec<_> = guest
                .view
                .held()
                .filter_map(|held| by_entity.get(&held))
                .flatten()
                .collect();
            seen.sort_unstable();
            for index in seen {
                world.notify(guest.session, announcements[*index].notice.clone());
            }
        }
    }

    pub fn send_notices(&mut self, world: &World) {
        for (link, guest) in &mut self.guests {
            guest.send_notices(world, &mut self.endpoint, *link);
        }
    }

    /// Drops silent clients and renews tickets. `awake` is how long the daemon has been listening.
    pub fn sweep(&mut self, now: Now, world: &mut World, awake: Duration) {
        let mut silent = Vec::new();
        for (link, guest) in &mut self.guests {
            let silence = self.endpoint.silence(now.instant, *link).min(awake);
            if silence > self.settings.silence_timeout {
                silent.push(*link);
            } else if now.unix_seconds.abs_diff(guest.ticket_issued) >= admission::TICKET_RENEWAL {
                guest.ticket_issued = now.unix_seconds;
                let ticket = ToClient::Ticket(self.admission.ticket(now, world, guest));
                self.endpoint.send(*link, &wire::encode(&ticket));
            }
        }
        let refusal = Refusal::new(RefusalKind::Overdue, "the client was silent");
        silent
            .into_iter()
            .for_each(|link| self.refuse(now.instant, world, link, &refusal));
    }

    pub fn schema_changed(&mut self, world: &World) {
        let message = wire::encode(&ToClient::Schema(world.schema().clone()));
        self.guests
            .keys()
            .for_each(|link| self.endpoint.send(*link, &message));
    }

    pub fn close_all(&mut self, now: Instant, world: &mut World, refusal: &Refusal) {
        while let Some(&link) = self.guests.keys().next() {
            self.refuse(now, world, link, refusal);
        }
    }
}
