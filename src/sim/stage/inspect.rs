//! Looking at the processes on the stage, and at the committed world.

use bytes::Bytes;

use super::{Client, Node, Peer, Role, Server, Stage};
use crate::client::{Connection, Entity, Event};
use crate::daemon::Daemon;
use crate::gateway::ExtraGateway;
use crate::model::{Catalog, Class, EntityId, Field, FieldType, Mail, Position, Value};
use crate::world::{Slot, World};

/// A reference to the process of a host, which must have that role.
macro_rules! process {
    ($role:ident, $of:expr) => {
        match $of {
            Role::$role(process) => process,
            _ => panic!("that peer is no {}", stringify!($role)),
        }
    };
}

impl Stage {
    /// The leader's.
    pub fn daemon(&self) -> &Daemon {
        let daemon = self.server(self.leader).daemon.as_ref();
        daemon.expect("the leader has loaded the world")
    }

    pub fn daemon_mut(&mut self) -> &mut Daemon {
        self.touch(self.leader);
        let daemon = self.server_mut(self.leader).daemon.as_mut();
        daemon.expect("the leader has loaded the world")
    }

    pub(super) fn server(&self, peer: Peer) -> &Server {
        process!(Daemon, &self.hosts[peer.0].role)
    }

    pub(super) fn server_mut(&mut self, peer: Peer) -> &mut Server {
        process!(Daemon, &mut self.hosts[peer.0].role)
    }

    /// Whether a daemon holds a world, be it paused.
    pub fn has_world(&self, daemon: Peer) -> bool {
        self.server(daemon).term.is_some()
    }

    /// The extra ones.
    pub fn gateways(&self) -> Vec<Peer> {
        let peers = (0..self.hosts.len()).map(Peer);
        peers
            .filter(|peer| matches!(self.hosts[peer.0].role, Role::Gateway(_)))
            .collect()
    }

    /// Those that have ended too.
    pub fn nodes(&self) -> Vec<Peer> {
        let peers = (0..self.hosts.len()).map(Peer);
        peers
            .filter(|peer| matches!(self.hosts[peer.0].role, Role::Node(_)))
            .collect()
    }

    pub fn gateway(&self, peer: Peer) -> &ExtraGateway {
        process!(Gateway, &self.hosts[peer.0].role)
    }

    pub fn gateway_mut(&mut self, peer: Peer) -> &mut ExtraGateway {
        process!(Gateway, &mut self.touch(peer).role)
    }

    pub fn node(&self, peer: Peer) -> &Node {
        process!(Node, &self.hosts[peer.0].role)
    }

    pub fn node_mut(&mut self, peer: Peer) -> &mut Node {
        process!(Node, &mut self.touch(peer).role)
    }

    pub fn client(&self, peer: Peer) -> &Client {
        process!(Client, &self.hosts[peer.0].role)
    }

    pub fn client_mut(&mut self, peer: Peer) -> &mut Client {
        process!(Client, &mut self.touch(peer).role)
    }

    pub fn connection(&self, peer: Peer) -> &Connection {
        self.client(peer).connection()
    }

    pub fn connection_mut(&mut self, peer: Peer) -> &mut Connection {
        self.client_mut(peer).connection_mut()
    }

    /// As its own client sees it.
    #[track_caller]
    pub fn avatar(&self, client: Peer) -> Entity<'_> {
        self.connection(client).avatar().expect("an avatar in view")
    }

    pub fn sees(&self, client: Peer, id: EntityId) -> bool {
        self.connection(client).entity(id).is_some()
    }

    /// An entity in a client's view.
    #[track_caller]
    pub fn seen(&self, client: Peer, id: EntityId) -> Entity<'_> {
        self.connection(client).entity(id).expect("it is in view")
    }

    /// One field of such an entity.
    #[track_caller]
    pub fn seen_field<T: FieldType>(&self, client: Peer, id: EntityId, field: Field<T>) -> T {
        self.seen(client, id).get(field).expect("a readable field")
    }

    pub fn reconnects(&self, client: Peer) -> u64 {
        self.connection(client).stats().reconnects
    }

    /// How many of a client's events so far are wanted.
    pub fn count_events(&self, client: Peer, wanted: impl Fn(&Event) -> bool) -> usize {
        let events = self.client(client).events.iter();
        events.filter(|event| wanted(event)).count()
    }

    pub fn times_told(&self, client: Peer, event: Event) -> usize {
        self.count_events(client, |told| *told == event)
    }

    /// The bodies of the notices that a client has had so far.
    pub fn notices(&self, client: Peer) -> Vec<Bytes> {
        let events = self.client(client).events.iter();
        let bodies = events.filter_map(|event| match event {
            Event::Notice { body, .. } => Some(body.clone()),
            _ => None,
        });
        bodies.collect()
    }

    pub fn times_notified(&self, client: Peer, body: &str) -> usize {
        self.notices(client).iter().filter(|it| *it == body).count()
    }

    pub fn world(&self) -> &World {
        self.daemon().world()
    }

    /// What waits in an entity's mailbox.
    pub fn mail(&self, entity: EntityId) -> impl Iterator<Item = &Mail> {
        self.world()
            .mailboxes
            .waiting(&self.world().entities, entity)
    }

    /// The latest node with the name of the entity's owner.
    pub fn owner(&self, entity: EntityId) -> Option<Peer> {
        let owner = self.world().entities.owner_of(entity)?;
        let name = &self.daemon().node_names()[&owner];
        let named = |role: &Role| matches!(role, Role::Node(node) if node.name == *name);
        let mut hosts = self.hosts.iter();
        hosts.rposition(|host| named(&host.role)).map(Peer)
    }

    /// As committed.
    pub fn position(&self, entity: EntityId) -> Option<Position> {
        let (table, grid) = (self.world().table(), self.world().rules().grid);
        Some(grid.position(table.row(table.find(entity)?).spot()?.point))
    }

    /// As committed.
    pub fn read<C: Class>(&self, entity: EntityId) -> Option<C> {
        let slot = self.world().table().find(entity)?;
        Some(self.read_slots([slot].into_iter()).pop()?.1)
    }

    /// Every entity of a class, as committed.
    pub fn all<C: Class>(&self) -> Vec<(EntityId, C)> {
        self.read_slots(self.world().table().slots())
    }

    fn read_slots<C: Class>(&self, slots: impl Iterator<Item = Slot>) -> Vec<(EntityId, C)> {
        let (table, mut catalog) = (self.world().table(), Catalog::new(vec![C::spec()]));
        catalog.bind(self.world().entities.schema().clone());
        let read = |slot| {
            let row = table.row(slot);
            let values: Vec<Value> = row.fields.iter().map(|f| f.value.clone()).collect();
            Some((table.record(slot).id, catalog.read(row.class, &values)?))
        };
        slots.filter_map(read).collect()
    }
}
