//! Bringing gateways, nodes and clients onto the stage, and directing them there.

use std::cell::Cell;
use std::fmt::Debug;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::client::Driver;
use super::{Client, DOORS, Health, Host, Node, Peer, Role, Stage};
use crate::bots::{Behaviour, Bot, Route, SampleBehaviour};
use crate::client::{self, CommandId, DialedConnection, State};
use crate::gateway::ExtraGateway;
use crate::model::EntityId;
use crate::node::{self, Drain, EntityMut, Link, Step};
use crate::transport::{Claims, Disconnect};
use crate::wire::{self, Refusal};

/// In seconds.
const TOKEN_LIFE: u64 = 120;

impl Stage {
    /// A seed for an endpoint.
    pub fn entropy(&mut self) -> Option<[u8; 32]> {
        Some(std::array::from_fn(|_| self.network.rng.u8(..)))
    }

    pub(super) fn enter(&mut self, role: Role) -> Peer {
        let host = Host::new(role, self.new_address(), self.epoch);
        self.hosts.push(host);
        Peer(self.hosts.len() - 1)
    }

    pub(super) fn enter_with_door(&mut self, role: Role) -> Peer {
        let peer = self.enter(role);
        self.hosts[peer.0].door = Some(SocketAddr::new(DOORS, self.last_port));
        peer
    }

    fn mesh_addresses(&self) -> Vec<SocketAddr> {
        let daemons = self.daemons().into_iter();
        daemons.map(|daemon| self.address(daemon)).collect()
    }

    /// Starts an extra gateway. Put it among the [`Self::doors`] for clients to use it.
    pub fn start_gateway(&mut self) -> Peer {
        let gateway = self.new_gateway(self.hosts.len(), self.epoch + self.now);
        self.enter_with_door(gateway)
    }

    fn new_gateway(&mut self, number: usize, now: Instant) -> Role {
        let (name, entropy) = (format!("gateway {number}"), self.entropy());
        let mut gateway =
            ExtraGateway::new((&name, &self.secret), self.mesh_addresses(), now, entropy);
        gateway.set_pool(self.pool.clone());
        Role::Gateway(Box::new(gateway))
    }

    /// Stops a gateway cleanly: it tells its clients and the daemon.
    pub fn stop_gateway(&mut self, peer: Peer) {
        let (time, now) = (self.now, self.instant(peer));
        self.gateway_mut(peer).stop(now);
        let farewells = self.hosts[peer.0].flush(time);
        self.dispatch(peer, farewells);
        self.crash(peer);
    }

    /// Starts a daemon or a gateway that has crashed or stopped, where clients found it before.
    pub fn restart(&mut self, peer: Peer) {
        assert_eq!(self.hosts[peer.0].health, Health::Crashed);
        self.touch(peer).health = Health::Running;
        if matches!(self.hosts[peer.0].role, Role::Gateway(_)) {
            self.hosts[peer.0].role = self.new_gateway(peer.0, self.instant(peer));
            self.rebind(peer, None);
        } else {
            self.restart_server(peer);
        }
    }

    /// Starts a node. `game` runs in each step, and the stage commits after it.
    pub fn start_node(
        &mut self,
        options: &node::Options,
        game: impl FnMut(&mut Step<'_>) -> Result<(), node::Error> + 'static,
    ) -> Peer {
        let entropy = self.entropy();
        let link = Link::new(options, self.mesh_addresses(), &self.secret, entropy);
        let node = Node::new(options, link, Box::new(game));
        self.enter(Role::Node(Box::new(node)))
    }

    /// Ends a node that has aborted, or that hangs and has been dropped, as a supervisor would.
    /// Returns whether it is such a one.
    pub fn reap(&mut self, peer: Peer) -> bool {
        let node = self.node(peer);
        let is_over = node.demise.is_some() && (self.has_crashed(peer) || !node.link.is_attached());
        if is_over {
            self.crash(peer);
        }
        is_over
    }

    /// Runs until `node` has run `task` in a step, and returns what that gave. The commit is
    /// then still on its way.
    #[track_caller]
    pub fn in_step<T: 'static>(
        &mut self,
        node: Peer,
        task: impl FnOnce(&mut Step<'_>) -> T + 'static,
    ) -> T {
        let tray = Rc::new(Cell::new(None));
        let shared = tray.clone();
        self.node_mut(node)
            .in_next_step(move |step| shared.set(Some(task(step))));
        let mut outcome = None;
        self.run_until("the node's next step", |_| {
            outcome = tray.take();
            outcome.is_some()
        });
        outcome.expect("the task has run")
    }

    /// The credential of a new connect token.
    pub fn token(&mut self, player: &str, data: &[u8]) -> Vec<u8> {
        self.secret.seal(&Claims {
            id: self.network.rng.u128(..),
            player: player.to_owned(),
            data: data.to_vec(),
            issued: self.unix_seconds(),
            expires: self.unix_seconds() + TOKEN_LIFE,
            resumes: None,
        })
    }

    /// Logs a player in with a new token, which carries `data`.
    pub fn add_player(&mut self, player: &str, data: &[u8], options: client::Options) -> Peer {
        let token = self.token(player, data);
        self.add_client((wire::Role::Player, token), options)
    }

    pub fn add_admin(&mut self) -> Peer {
        let token = self.secret.admin_client_credential();
        self.add_client((wire::Role::Admin, token), client::Options::new())
    }

    pub fn add_client(&mut self, login: (wire::Role, Vec<u8>), options: client::Options) -> Peer {
        let driver = Driver::Plain(Box::new(self.connect(login, options)));
        self.enter(Role::Client(Box::new(Client::new(driver))))
    }

    /// Adds a player of the sample game that moves by itself.
    pub fn add_bot(&mut self, player: &str, route: Route, view_radius: f64) -> Peer {
        let behaviour = SampleBehaviour::new(view_radius, "", self.network.rng.u64(..));
        self.add_behaving(player, Box::new(behaviour), route)
    }

    pub fn add_behaving(
        &mut self,
        player: &str,
        behaviour: Box<dyn Behaviour>,
        route: Route,
    ) -> Peer {
        let token = self.token(player, &behaviour.token_data(route.start()));
        let connection = self.connect((wire::Role::Player, token), behaviour.options());
        let (times, seed) = (
            [self.epoch, self.epoch + self.now],
            self.network.rng.u64(..),
        );
        let bot = Bot::behaving(behaviour, connection, route, times, seed);
        let client = Client::new(Driver::Bot(Box::new(bot)));
        self.enter(Role::Client(Box::new(client)))
    }

    fn connect(
        &mut self,
        login: (wire::Role, Vec<u8>),
        options: client::Options,
    ) -> DialedConnection {
        let doors = self.doors.iter().filter_map(|peer| self.hosts[peer.0].door);
        let daemon = (doors.collect::<Vec<_>>(), self.secret.pin());
        DialedConnection::new(options, daemon, login, self.entropy())
    }
}

/// The steps that scenario tests share. Each panics if it cannot do what it says.
impl Stage {
    #[track_caller]
    pub fn send_command(&mut self, client: Peer, body: impl AsRef<[u8]>) -> CommandId {
        let sent = self.connection_mut(client).send_command(body.as_ref());
        sent.expect("the client can send a command")
    }

    #[track_caller]
    pub fn send_input(&mut self, client: Peer, input: &[u8]) {
        let sent = self.connection_mut(client).send_input(input);
        sent.expect("the client can send an input");
    }

    /// Waits for an entity to have an owner, and changes it in that node's next step.
    #[track_caller]
    pub fn change<E: Debug + 'static>(
        &mut self,
        id: EntityId,
        change: impl FnOnce(&mut EntityMut<'_>) -> Result<(), E> + 'static,
    ) {
        self.run_until("an owner", |stage| stage.owner(id).is_some());
        self.change_owned(id, change);
    }

    /// The same for an entity that must have an owner already.
    #[track_caller]
    pub fn change_owned<E: Debug + 'static>(
        &mut self,
        id: EntityId,
        change: impl FnOnce(&mut EntityMut<'_>) -> Result<(), E> + 'static,
    ) {
        let changed = self.on_owner(id, move |step| {
            step.entity_mut(id).map(|mut it| change(&mut it))
        });
        changed.expect("the node owns it").expect("the change");
    }

    /// [`Self::in_step`] on the node that owns an entity.
    #[track_caller]
    pub fn on_owner<T: 'static>(
        &mut self,
        id: EntityId,
        task: impl FnOnce(&mut Step<'_>) -> T + 'static,
    ) -> T {
        let owner = self.owner(id).expect("the entity has an owner");
        self.in_step(owner, task)
    }

    #[track_caller]
    pub fn await_state(&mut self, client: Peer, state: State) {
        self.run_until(&format!("the state {state:?}"), |stage| {
            *stage.connection(client).state() == state
        });
    }

    /// Waits until a client can play, and returns its avatar.
    #[track_caller]
    pub fn embarked(&mut self, client: Peer) -> EntityId {
        self.await_state(client, State::Embarked);
        self.avatar(client).id()
    }

    /// Waits for the refusal that closes a client's session.
    #[track_caller]
    pub fn refusal(&mut self, client: Peer) -> Refusal {
        self.run_until("the end", |stage| {
            matches!(stage.connection(client).state(), State::Closed(_))
        });
        match self.connection(client).state() {
            State::Closed(Disconnect::Refused(refusal)) => refusal.clone(),
            other => panic!("it ended with {other:?}"),
        }
    }

    /// Returns how long it took.
    #[track_caller]
    pub fn await_drain(&mut self, node: Peer, state: Drain) -> Duration {
        self.run_until("the drain", |stage| {
            stage.node(node).link.drain() == Some(state)
        })
    }

    /// Waits until a node has lost a link, and returns why it lost its first.
    #[track_caller]
    pub fn await_disconnect(&mut self, node: Peer) -> Disconnect {
        self.run_until("the node's disconnect", |stage| {
            !stage.node(node).disconnects.is_empty()
        });
        self.node(node).disconnects[0].clone()
    }

    /// Waits until a node is attached or turned away.
    #[track_caller]
    pub fn await_admission(&mut self, node: Peer) -> Result<(), Disconnect> {
        let refusal = |stage: &Self| stage.node(node).disconnects.first().cloned();
        self.run_until("an answer", |stage| {
            stage.node(node).link.is_attached() || refusal(stage).is_some()
        });
        refusal(self).map_or(Ok(()), Err)
    }
}
