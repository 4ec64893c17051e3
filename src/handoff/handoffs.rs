//! Runs the ledger against the world, and collects what each node is to be told.

use std::collections::{BTreeMap, VecDeque};
use std::ops::DerefMut;

use super::Islands;
use super::ledger::{Ledger, Order, Transfer};
use super::requests::Request;
use super::terrain::Terrain;
use crate::model::{EntityId, HandoffReason, NodeId, Rect, SpaceId, Tick, TransferRefusal};
use crate::wire::mesh::{Fate, Release};
use crate::world::{Applied, EditError, EntityEdit, World, WorldDump, editing, sleep};

/// Cell moves remembered, to tell a rebalance from a crossing.
const MAX_MOVED_CELLS: usize = 4096;

/// Times are in ticks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// How long an entity stays with a new owner before it may cross again.
    pub min_stay: u64,
    /// How many entities one node is offered in a tick.
    pub per_tick: usize,
    pub force_every: Option<u64>,
}

/// What is to be sent to one node.
#[derive(Debug, Default, PartialEq)]
pub struct Outbox {
    pub offers: Vec<EntityId>,
    pub releases: Vec<Release>,
    /// Roots. The world already counts them as this node's.
    pub awards: Vec<(EntityId, HandoffReason)>,
    pub settled: Vec<(u64, Result<(), TransferRefusal>)>,
}

/// A node, as handoffs see it.
#[derive(Debug, Default)]
pub struct Peer {
    pub name: String,
    pub capacity: f64,
    /// How much of its capacity it has earned, from 0 to 1.
    pub share: f64,
    pub draining: bool,
    /// Its link is behind, so what is meant for it waits.
    pub congested: bool,
    pub outbox: Outbox,
    /// If it loads any.
    pub terrain: Option<Terrain>,
    /// It refused an offer or let one lapse, and is offered no more until this tick.
    pub(super) backoff_until: Tick,
    /// How many more entities it may be offered in this tick.
    pub(super) allowance: usize,
}

impl Peer {
    pub fn new(name: String, capacity: f64, terrain: Option<Terrain>) -> Self {
        Self {
            name,
            capacity,
            share: 1.0,
            terrain,
            ..Self::default()
        }
    }

    pub(super) fn is_willing(&self, now: Tick) -> bool {
        !self.draining && self.backoff_until <= now
    }
}

#[derive(Debug)]
pub struct Handoffs {
    pub settings: Settings,
    /// Roots that are suspected of making the game fail. Each goes to the node given here, or
    /// to none, and then stays there.
    pub isolated: BTreeMap<EntityId, Option<NodeId>>,
    pub islands: Islands,
    pub(super) ledger: Ledger,
    pub(super) requests: Vec<Request>,
    pub(super) last_survey: Tick,
    /// When, which cell, and from whom.
    pub(super) moved_cells: VecDeque<(Tick, (SpaceId, Rect), NodeId)>,
}

/// The handoffs with the nodes that they run between.
pub struct Coordinator<'a, N> {
    pub(super) state: &'a mut Handoffs,
    pub(super) peers: &'a mut BTreeMap<NodeId, N>,
}

impl Handoffs {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            isolated: BTreeMap::new(),
            islands: Islands::default(),
            ledger: Ledger::default(),
            requests: Vec::new(),
            last_survey: Tick::default(),
            moved_cells: VecDeque::new(),
        }
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// `peers` are the attached nodes. A record may hold more than its [`Peer`].
    pub fn among<'a, N>(&'a mut self, peers: &'a mut BTreeMap<NodeId, N>) -> Coordinator<'a, N> {
        Coordinator { state: self, peers }
    }

    /// Leaves all that `node` owned without an owner. The next survey finds others.
    pub fn lose_node(&mut self, world: &mut World, node: NodeId) {
        world.lose_node(node);
        self.ledger.node_lost(node);
        self.requests.retain(|request| request.asker != node);
    }

    pub fn cell_moved(&mut self, now: Tick, cell: (SpaceId, Rect), from: NodeId) {
        if self.moved_cells.len() == MAX_MOVED_CELLS {
            self.moved_cells.pop_front();
        }
        self.moved_cells.push_back((now, cell, from));
    }

    /// A node that has owed a release or an ack for more than `patience` ticks.
    pub fn overdue(&self, world: &World, patience: u64) -> Option<NodeId> {
        self.ledger
            .overdue(Tick(world.tick().0.saturating_sub(patience)))
    }
}

impl<N: DerefMut<Target = Peer>> Coordinator<'_, N> {
    pub fn intent(
        &mut self,
        world: &mut World,
        node: NodeId,
        entities: &[EntityId],
        willing: bool,
    ) {
        if !willing {
            back_off(self.peers, world, node);
        }
        for entity in entities {
            self.state
                .ledger
                .intent(world.tick(), node, *entity, willing);
        }
        self.execute(world);
    }

    /// Makes an operator's edit, or else asks the entity's owner to release it.
    ///
    /// Repeat it after every turn while it gives [`EditError::Owned`]: the next owner needs a round
    /// trip to answer the offer, so a turn ends in between. Nothing is kept for a caller who gives
    /// up.
    pub fn edit(
        &mut self,
        world: &mut World,
        id: EntityId,
        edit: &EntityEdit,
    ) -> Result<WorldDump, EditError> {
        let before = world
            .table()
            .find(id)
            .map(|it| world.table().row(it).spot());
        let outcome = editing::edit(world, id, edit);
        match &outcome {
            Err(EditError::Owned(root)) => {
                let is_free =
                    !world.entities.is_held(*root) && !self.state.isolated.contains_key(root);
                if let Some(owner) = world.entities.owner_of(*root).filter(|_| is_free) {
                    (self.state.ledger).release_for_edit(world.tick(), *root, owner);
                    self.execute(world);
                }
            }
            // An offer that is under way was made for an entity at the old place.
            Ok(edited) if edited.entities.first().map(|it| it.spot) != before => {
                self.state.ledger.forget(id);
            }
            _ => {}
        }
        outcome
    }

    /// Follows up on `node`'s commit, and tells of each handoff that it completed.
    pub fn committed(
        &mut self,
        world: &mut World,
        node: NodeId,
        applied: Applied,
        mut completed: impl FnMut(&World, EntityId, Transfer),
    ) {
        if let Some(terrain) = self.peers.get_mut(&node).and_then(|it| it.terrain.as_mut()) {
            applied
                .ready
                .iter()
                .for_each(|area| terrain.ready(*area, world.tick()));
        }
        for entity in applied.acked {
            // A group's ack is owed until the last member has a handle.
            let bound = |slot| world.table().record(slot).handle.is_some();
            if world.entities.group(entity).all(bound)
                && let Some(transfer) = self.state.ledger.acked(node, entity)
            {
                completed(world, entity, transfer);
            }
        }
        for entity in applied.despawned {
            self.state.ledger.forget(entity);
        }
        for entity in applied.kept {
            self.state.ledger.kept(node, entity);
        }
        for root in applied.released {
            for &member in &world.entities.attachments().group(root)[1..] {
                self.state.ledger.forget(member);
            }
            self.state.ledger.released(world.tick(), root);
        }
        self.execute(world);
        for request in applied.transfers {
            self.admit(world, node, request);
        }
        let until = world.entities.node_tick(node) + world.rules().island_ticks();
        for set in applied.islands {
            let is_away = |id: &EntityId| {
                let root = world.entities.attachments().root(*id);
                world.entities.owner_of(root) != Some(node) || self.state.ledger.has(root)
            };
            let is_apart = set.iter().any(is_away);
            (self.state.islands).add(&world.entities, set, (until, is_apart));
        }
    }

    pub(super) fn execute(&mut self, world: &mut World) {
        while let Some((entity, order)) = self.state.ledger.poll_order() {
            match order {
                Order::Offer { to } => self.outbox(to).offers.push(entity),
                Order::Release { from, park } => {
                    let fate = match park {
                        false => Fate::Handoff,
                        true if world.is_pending_eviction(entity) => Fate::Eviction,
                        true if world.entities.player_of(entity).is_some() => Fate::Park,
                        true => Fate::Sleep,
                    };
                    self.outbox(from).releases.push(Release { entity, fate });
                }
                // Since the offer, the group may have taken on another class, or gone far.
                Order::Award { to, .. }
                    if !world.owners.can_own(&world.entities, to, entity)
                        || !self.need_ground(world, to, entity) =>
                {
                    self.state.ledger.forget(entity)
                }
                Order::Award { to, reason } => {
                    world.award(entity, to, world.tick() + self.state.settings.min_stay);
                    self.outbox(to).awards.push((entity, reason));
                    // It may have been on its way when it joined, or be moved by a request.
                    if self.state.islands.has(&world.entities, entity) {
                        self.state.islands.unsettled.insert(entity);
                    }
                }
                Order::Park if world.is_pending_eviction(entity) => {
                    let members = world.entities.attachments().group(entity);
                    members
                        .into_iter()
                        .for_each(|member| self.state.ledger.forget(member));
                    world.evict(entity);
                }
                Order::Park if world.entities.player_of(entity).is_none() => {
                    sleep::put_to_sleep(world, entity)
                }
                // Its player may have come back while the release was on its way.
                Order::Park if !world.players.is_absent(entity) => {}
                Order::Park => world.park(entity),
                Order::Edit => editing::note_released_for_edit(world, entity),
            }
        }
    }

    pub(super) fn outbox(&mut self, node: NodeId) -> &mut Outbox {
        let peer = self.peers.get_mut(&node);
        &mut peer.expect("the ledger names only attached nodes").outbox
    }
}

/// Offers `node` nothing for a second.
pub(super) fn back_off(
    peers: &mut BTreeMap<NodeId, impl DerefMut<Target = Peer>>,
    world: &World,
    node: NodeId,
) {
    if let Some(peer) = peers.get_mut(&node) {
        peer.backoff_until = world.tick() + world.rules().tick_hz.into();
    }
}
