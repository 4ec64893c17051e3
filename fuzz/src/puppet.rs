//! The far end of a role's links. It holds the secret, and says whatever a script tells it to.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::LazyLock;
use std::time::Instant;

use quadmesh::Secret;
use quadmesh::transport::{Close, Endpoint, Event, LinkId, Pin, Profile, Settings};

use crate::script::{Kind, Record};

/// No socket is ever opened for these.
pub const PUPPET: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1)), 1);
const ROLE: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(192, 0, 2, 2)), 2);
pub const SECRET_BYTES: [u8; 32] = [7; 32];
pub static PIN: LazyLock<Pin> = LazyLock::new(|| secret().pin());

pub fn secret() -> Secret {
    Secret::from_bytes(SECRET_BYTES)
}

pub fn settings(profile: Profile) -> Settings {
    Settings {
        profile,
        max_links: 16,
        max_message: 1 << 20,
        seed: Some([1; 32]),
    }
}

pub struct Puppet {
    endpoint: Endpoint,
    lanes: &'static [u8],
    dials: bool,
    links: BTreeMap<u8, LinkId>,
}

impl Puppet {
    /// It opens a link for a lane that has something to say and has none.
    pub fn dialling(profile: Profile, lanes: &'static [u8]) -> Self {
        Self {
            endpoint: Endpoint::client(settings(profile)),
            lanes,
            dials: true,
            links: BTreeMap::new(),
        }
    }

    /// The newest link that the role has opened is the lane's.
    pub fn listening(profile: Profile, lane: &'static u8) -> Self {
        Self {
            endpoint: Endpoint::server(&secret(), settings(profile)),
            lanes: std::slice::from_ref(lane),
            dials: false,
            links: BTreeMap::new(),
        }
    }

    /// Delivers the records that are on its lanes.
    pub fn say(&mut self, now: Instant, records: &[Record], role: &mut Endpoint) {
        self.endpoint.handle_timeout(now);
        for record in records.iter().filter(|it| self.lanes.contains(&it.lane)) {
            if self.dials && record.kind == Kind::Message && !self.links.contains_key(&record.lane)
            {
                let link = self.endpoint.connect(now, ROLE, *PIN);
                self.links.extend(link.map(|link| (record.lane, link)));
            }
            let Some(&link) = self.links.get(&record.lane) else {
                continue;
            };
            match record.kind {
                Kind::Message => self.endpoint.send(link, &record.bytes),
                Kind::Datagram => self.endpoint.send_datagram(link, &record.bytes),
                Kind::Close | Kind::Turn => {
                    self.endpoint.close(now, link, &record.bytes);
                    self.links.remove(&record.lane);
                }
            }
        }
        self.exchange(now, role);
    }

    /// All that the role has said.
    pub fn hear(&mut self, now: Instant, role: &mut Endpoint) -> Vec<Record> {
        self.exchange(now, role);
        let mut heard = Vec::new();
        while let Some(event) = self.endpoint.poll_event() {
            let mut links = self.links.iter();
            let lane = links.find(|it| *it.1 == event.link()).map(|it| *it.0);
            match (event, lane) {
                (Event::Connected(link), _) if !self.dials => {
                    self.endpoint.trust(link);
                    self.links.insert(self.lanes[0], link);
                }
                (Event::Message(_, bytes), Some(lane)) => heard.push(Record::message(lane, bytes)),
                (Event::Datagram(_, bytes), Some(lane)) => {
                    heard.push(Record::new(Kind::Datagram, lane, bytes));
                }
                (Event::Closed(_, close), Some(lane)) => {
                    self.links.remove(&lane);
                    if let Close::ByPeer(reason) = close {
                        heard.push(Record::new(Kind::Close, lane, reason));
                    }
                }
                _ => {}
            }
        }
        heard
    }

    fn exchange(&mut self, now: Instant, role: &mut Endpoint) {
        let own = &mut self.endpoint;
        while carry(now, own, PUPPET, role) | carry(now, role, ROLE, own) {}
    }
}

/// Returns whether there was any datagram.
fn carry(now: Instant, from: &mut Endpoint, source: SocketAddr, to: &mut Endpoint) -> bool {
    let (mut datagram, mut any) = (Vec::new(), false);
    while from.poll_transmit(now, 1, &mut datagram).is_some() {
        to.handle_datagram(now, source, &datagram);
        any = true;
    }
    any
}
