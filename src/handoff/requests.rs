//! Transfers that the game asks for.
//!
//! The first request to name an entity claims it, and a later one that wants it elsewhere is
//! refused at once. No request waits for another, so none can deadlock.

use std::ops::DerefMut;

use super::handoffs::{Coordinator, Peer};
use super::survey::Survey;
use crate::model::limits::MAX_OPEN_TRANSFERS;
use crate::model::{EntityId, HandoffReason, NodeId, Tick, TransferRefusal};
use crate::wire::mesh::TransferRequest;
use crate::world::{Slot, World, sleep};

/// How long a request may take.
const PATIENCE_SECONDS: u64 = 3;

#[derive(Debug)]
pub(super) struct Request {
    pub asker: NodeId,
    number: u64,
    entities: Vec<EntityId>,
    to: NodeId,
    hold: u64,
    expires: Tick,
}

impl<N: DerefMut<Target = Peer>> Coordinator<'_, N> {
    /// The roots that open requests are moving, and where to.
    pub(super) fn claimed(&self, world: &World) -> impl Iterator<Item = (EntityId, NodeId)> {
        self.state.requests.iter().flat_map(|request| {
            let roots = request
                .entities
                .iter()
                .map(|id| world.entities.attachments().root(*id));
            roots.map(|root| (root, request.to))
        })
    }

    pub(super) fn admit(&mut self, world: &World, asker: NodeId, asked: TransferRequest) {
        match self.destination(world, asker, &asked) {
            Ok(to) => self.state.requests.push(Request {
                asker,
                number: asked.number,
                entities: asked.entities,
                to,
                hold: asked.hold,
                expires: world.tick() + PATIENCE_SECONDS * u64::from(world.rules().tick_hz),
            }),
            Err(refusal) => self
                .outbox(asker)
                .settled
                .push((asked.number, Err(refusal))),
        }
    }

    fn destination(
        &self,
        world: &World,
        asker: NodeId,
        asked: &TransferRequest,
    ) -> Result<NodeId, TransferRefusal> {
        let named = |name: &String| self.peers.iter().find(|(_, peer)| peer.name == *name);
        let to = match &asked.to {
            Some(name) => *named(name).ok_or(TransferRefusal::Unwilling)?.0,
            None => asker,
        };
        let roots: Vec<_> = asked
            .entities
            .iter()
            .map(|id| world.entities.attachments().root(*id))
            .collect();
        let open = self
            .state
            .requests
            .iter()
            .filter(|request| request.asker == asker);
        let mut claimed = self.claimed(world);
        if open.count() >= MAX_OPEN_TRANSFERS
            || claimed.any(|(root, other)| other != to && roots.contains(&root))
        {
            return Err(TransferRefusal::Busy);
        }
        Ok(to)
    }

    /// Grants or refuses each request that can be, and makes the offers that the others need,
    /// and those that bring islands together.
    pub fn pursue_requests(&mut self, world: &mut World) {
        for request in std::mem::take(&mut self.state.requests) {
            let fetched = request
                .entities
                .iter()
                .map(|id| sleep::fetch(world, &(*id).into()));
            let is_loading = fetched.filter(Result::is_err).count() > 0;
            let outcome = match self.elsewhere(world, &request) {
                _ if is_loading && request.expires < world.tick() => Err(TransferRefusal::TimedOut),
                _ if is_loading => {
                    self.state.requests.push(request);
                    continue;
                }
                Ok(roots) if roots.is_empty() => {
                    let until = world.tick() + request.hold.max(self.state.settings.min_stay);
                    request
                        .entities
                        .iter()
                        .for_each(|entity| world.entities.extend_hold(*entity, until));
                    Ok(())
                }
                Ok(_) if request.expires < world.tick() => Err(TransferRefusal::TimedOut),
                Ok(roots) => {
                    for slot in roots {
                        let there = world.table().row(slot).owner() == Some(request.to);
                        if !there && !self.state.ledger.has(world.table().record(slot).id) {
                            self.offer(world, &[slot], request.to, HandoffReason::Request);
                        }
                    }
                    self.state.requests.push(request);
                    continue;
                }
                Err(refusal) => Err(refusal),
            };
            self.outbox(request.asker)
                .settled
                .push((request.number, outcome));
        }
        if !self.state.islands.unsettled.is_empty() {
            Survey::new(self, world).unsettled_islands();
        }
        self.execute(world);
    }

    /// The roots that are not yet with the request's node to stay.
    fn elsewhere(&self, world: &World, request: &Request) -> Result<Vec<Slot>, TransferRefusal> {
        let peer = self.peers.get(&request.to).filter(|peer| !peer.draining);
        let peer = peer.ok_or(TransferRefusal::Unwilling)?;
        let mut roots = Vec::new();
        for entity in &request.entities {
            let root = world.entities.attachments().root(*entity);
            let slot = world.table().find(root);
            let slot = slot.filter(|slot| !world.table().row(*slot).parked);
            let slot = slot.ok_or(TransferRefusal::Missing)?;
            if world.table().row(slot).owner() == Some(request.to) {
                let members = world.entities.attachments().group(root);
                roots.extend(
                    members
                        .iter()
                        .any(|id| self.state.ledger.is_leaving(*id))
                        .then_some(slot),
                );
            } else if world.entities.is_held(root) || self.state.isolated.contains_key(&root) {
                return Err(TransferRefusal::Busy);
            } else if peer.backoff_until > world.tick()
                || !world.owners.can_own(&world.entities, request.to, root)
            {
                return Err(TransferRefusal::Unwilling);
            } else {
                roots.push(slot);
            }
        }
        Ok(roots)
    }
}
