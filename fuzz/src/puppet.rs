//! The far end of a role's links. It holds the secret, and says whatever a script tells it to.
//!
//! It bypasses QUIC, which would take most of an input's time and see only well-formed packets.
//! The role still gets nothing that a real link would hold back.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::LazyLock;

use quadmesh::Secret;
use quadmesh::transport::web::Order;
use quadmesh::transport::{
    Bypass, Close, Endpoint, Event, LinkId, MAX_CLOSE_REASON, MAX_DATAGRAM_PAYLOAD,
    MAX_FIRST_MESSAGE, Pin,
};

use crate::script::{Kind, Record};

/// No socket is ever opened for it.
pub const PUPPET: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1)), 1);
pub const SECRET_BYTES: [u8; 32] = [7; 32];
pub static PIN: LazyLock<Pin> = LazyLock::new(|| secret().pin());

pub fn secret() -> Secret {
    Secret::from_bytes(SECRET_BYTES)
}

#[derive(Default)]
pub struct Puppet {
    lanes: &'static [u8],
    dials: bool,
    /// The role's limit.
    max_message: usize,
    issued: u64,
    /// The link on which each lane speaks.
    links: BTreeMap<u8, LinkId>,
    /// The links that the role has neither closed nor seen close.
    open: BTreeMap<LinkId, Trust>,
    events: VecDeque<Event>,
    heard: Vec<Record>,
}

enum Trust {
    AwaitsMessage,
    /// With the later messages, which wait for it.
    AwaitsVerdict(Vec<Event>),
    Trusted,
}

impl Puppet {
    /// It opens a link for a lane that has something to say and has none.
    pub fn dial(role: &mut Endpoint, lanes: &'static [u8], max_message: usize) {
        role.bypass = Some(Box::new(Self {
            lanes,
            dials: true,
            max_message,
            ..Self::default()
        }));
    }

    /// The newest link that the role has opened is the lane's.
    pub fn listen(role: &mut Endpoint, lane: &'static u8, max_message: usize) {
        role.bypass = Some(Box::new(Self {
            lanes: std::slice::from_ref(lane),
            max_message,
            ..Self::default()
        }));
    }

    pub fn of(role: &mut Endpoint) -> &mut Self {
        let bypass: &mut dyn Any = role.bypass.as_deref_mut().expect("it has a bypass");
        bypass.downcast_mut().expect("every bypass is a puppet")
    }

    /// Delivers the records that are on its lanes.
    pub fn say(&mut self, records: &[Record]) {
        let lanes = self.lanes;
        for Record { kind, lane, bytes } in records.iter().filter(|it| lanes.contains(&it.lane)) {
            let link = match self.links.get(lane) {
                Some(link) => *link,
                None if self.dials && *kind == Kind::Message => {
                    self.open_link(*lane, Trust::AwaitsMessage)
                }
                None => continue,
            };
            self.events.push_back(match kind {
                Kind::Message => Event::Message(link, bytes.clone().into()),
                Kind::Datagram if bytes.len() > MAX_DATAGRAM_PAYLOAD => continue,
                Kind::Datagram => Event::Datagram(link, bytes.clone().into()),
                Kind::Close | Kind::Turn => {
                    self.links.remove(lane);
                    Event::Closed(link, Close::ByPeer(cut_reason(bytes).into()))
                }
            });
        }
    }

    /// All that the role has said.
    pub fn hear(&mut self) -> Vec<Record> {
        std::mem::take(&mut self.heard)
    }

    fn open_link(&mut self, lane: u8, trust: Trust) -> LinkId {
        self.issued += 1;
        let link = LinkId(self.issued);
        self.links.insert(lane, link);
        self.open.insert(link, trust);
        self.events.push_back(Event::Connected(link));
        link
    }

    fn forget(&mut self, link: LinkId) {
        self.open.remove(&link);
        self.links.retain(|_, own| *own != link);
    }

    /// What the role is told of an event now.
    fn admit(&mut self, event: Event) -> Option<Event> {
        let link = event.link();
        let trust = self.open.get_mut(&link)?;
        let (length, limit) = match (&event, &mut *trust) {
            (Event::Connected(_), _) | (Event::Datagram(..), Trust::Trusted) => return Some(event),
            (Event::Datagram(..), _) => return None,
            (Event::Closed(..), _) => {
                self.forget(link);
                return Some(event);
            }
            (Event::Message(..), Trust::AwaitsVerdict(waiting)) => {
                waiting.push(event);
                return None;
            }
            (Event::Message(_, message), Trust::AwaitsMessage) => {
                *trust = Trust::AwaitsVerdict(Vec::new());
                (message.len(), MAX_FIRST_MESSAGE)
            }
            (Event::Message(_, message), Trust::Trusted) => (message.len(), self.max_message),
        };
        match length <= limit {
            true => Some(event),
            false => self.admit(Event::Closed(link, Close::Oversized)),
        }
    }
}

fn cut_reason(reason: &[u8]) -> &[u8] {
    &reason[..reason.len().min(MAX_CLOSE_REASON)]
}

impl Bypass for Puppet {
    fn connect(&mut self) -> LinkId {
        self.open_link(self.lanes[0], Trust::Trusted)
    }

    fn poll_event(&mut self) -> Option<Event> {
        loop {
            let event = self.events.pop_front()?;
            if let Some(event) = self.admit(event) {
                return Some(event);
            }
        }
    }

    fn obey(&mut self, link: LinkId, order: Order, bytes: &[u8]) {
        let lane = self.links.iter().find(|it| *it.1 == link).map(|it| *it.0);
        let (kind, bytes) = match order {
            Order::Message => (Kind::Message, bytes),
            Order::Datagram => (Kind::Datagram, bytes),
            Order::Close => {
                self.forget(link);
                (Kind::Close, cut_reason(bytes))
            }
            Order::Trust => {
                let trust = self.open.get_mut(&link);
                let before = trust.map(|it| std::mem::replace(it, Trust::Trusted));
                if let Some(Trust::AwaitsVerdict(waiting)) = before {
                    let latest_first = waiting.into_iter().rev();
                    latest_first.for_each(|event| self.events.push_front(event));
                }
                return;
            }
        };
        let record = lane.map(|lane| Record::new(kind, lane, bytes));
        self.heard.extend(record);
    }

    fn is_open(&self, link: LinkId) -> bool {
        self.open.contains_key(&link)
    }
}
