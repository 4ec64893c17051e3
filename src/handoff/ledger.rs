//! The transfers under way: offer, intent, release, award, ack.
//!
//! An award is ordered only for an entity that has no owner: one that was offered without, or
//! whose owner released it. Only an offer can time out. A release is waited for however long it
//! takes, and ends otherwise only with its node's link.

use std::collections::{BTreeMap, VecDeque};

use crate::model::{EntityId, HandoffReason, NodeId, Tick};

/// Where an entity goes once its owner has released it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Goal {
    Node(NodeId),
    Parked,
    /// It has no owner for a moment, in which an operator's edit is made.
    Edit,
    /// The node that wanted it is gone.
    Nobody,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Stage {
    Offered { from: Option<NodeId>, to: NodeId },
    Releasing { from: NodeId, goal: Goal },
    Awarded { to: NodeId },
}

impl Stage {
    fn destination(self) -> Option<NodeId> {
        match self {
            Self::Offered { to, .. } | Self::Awarded { to } => Some(to),
            Self::Releasing {
                goal: Goal::Node(to),
                ..
            } => Some(to),
            Self::Releasing { .. } => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Transfer {
    stage: Stage,
    /// When it entered its stage.
    since: Tick,
    pub began: Tick,
    pub reason: HandoffReason,
}

/// What the ledger wants done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    Offer {
        to: NodeId,
    },
    Release {
        from: NodeId,
        park: bool,
    },
    Award {
        to: NodeId,
        reason: HandoffReason,
    },
    Park,
    /// It was released for an edit.
    Edit,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ledger {
    transfers: BTreeMap<EntityId, Transfer>,
    orders: VecDeque<(EntityId, Order)>,
}

impl Ledger {
    /// Carry out every order before telling the ledger anything else.
    pub fn poll_order(&mut self) -> Option<(EntityId, Order)> {
        self.orders.pop_front()
    }

    pub fn is_empty(&self) -> bool {
        self.transfers.is_empty()
    }

    pub fn has(&self, entity: EntityId) -> bool {
        self.transfers.contains_key(&entity)
    }

    /// Whether the entity may yet be taken from where it is.
    pub fn is_leaving(&self, entity: EntityId) -> bool {
        !matches!(self.stage(entity), None | Some(Stage::Awarded { .. }))
    }

    /// Whether any entity may yet be awarded to `node`.
    pub fn is_bound_for(&self, node: NodeId) -> bool {
        let mut transfers = self.transfers.values();
        transfers.any(|transfer| transfer.stage.destination() == Some(node))
    }

    pub fn destination(&self, entity: EntityId) -> Option<NodeId> {
        self.stage(entity)?.destination()
    }

    /// Whether entities that had no owner wait for nothing but the tick after `now`.
    pub fn recovery_awaits_tick(&self, now: Tick) -> bool {
        let recent = self.transfers.values();
        let mut recent =
            recent.filter(|it| it.reason == HandoffReason::Recovery && it.began == now);
        let is_awarded = |it: &Transfer| matches!(it.stage, Stage::Awarded { .. });
        recent.next().is_some_and(is_awarded) && recent.all(is_awarded)
    }

    fn stage(&self, entity: EntityId) -> Option<Stage> {
        self.transfers.get(&entity).map(|transfer| transfer.stage)
    }

    /// Offers an entity that `from` owns, unless it is in a transfer already.
    pub fn offer(
        &mut self,
        now: Tick,
        entity: EntityId,
        (from, to): (Option<NodeId>, NodeId),
        reason: HandoffReason,
    ) {
        if self.begin(now, entity, Stage::Offered { from, to }, reason) {
            self.orders.push_back((entity, Order::Offer { to }));
        }
    }

    /// Has an entity that `from` owns released to no node, unless it is in a transfer already.
    pub fn park(&mut self, now: Tick, entity: EntityId, from: Option<NodeId>) {
        match from {
            None if !self.has(entity) => self.orders.push_back((entity, Order::Park)),
            None => {}
            Some(from) => {
                let stage = Stage::Releasing {
                    from,
                    goal: Goal::Parked,
                };
                if self.begin(now, entity, stage, HandoffReason::Recovery) {
                    self.orders
                        .push_back((entity, Order::Release { from, park: true }));
                }
            }
        }
    }

    /// Has an entity that `from` owns released for an edit. That takes the place of a handoff, or
    /// one that is always on its way could never be edited.
    pub fn release_for_edit(&mut self, now: Tick, entity: EntityId, from: NodeId) {
        let goal = Goal::Edit;
        match self.transfers.get_mut(&entity).map(|it| &mut it.stage) {
            None | Some(Stage::Offered { .. }) => {
                self.forget(entity);
                let stage = Stage::Releasing { from, goal };
                self.begin(now, entity, stage, HandoffReason::Request);
                let order = Order::Release { from, park: false };
                self.orders.push_back((entity, order));
            }
            Some(Stage::Releasing {
                goal: old @ Goal::Node(_),
                ..
            }) => *old = goal,
            Some(Stage::Releasing { .. } | Stage::Awarded { .. }) => {}
        }
    }

    fn begin(&mut self, now: Tick, entity: EntityId, stage: Stage, reason: HandoffReason) -> bool {
        let free = !self.has(entity);
        if free {
            let transfer = Transfer {
                stage,
                since: now,
                began: now,
                reason,
            };
            self.transfers.insert(entity, transfer);
        }
        free
    }

    fn advance(&mut self, now: Tick, entity: EntityId, stage: Stage) {
        let Some(transfer) = self.transfers.get_mut(&entity) else {
            return;
        };
        (transfer.stage, transfer.since) = (stage, now);
        let order = match stage {
            Stage::Offered { to, .. } => Order::Offer { to },
            Stage::Releasing { from, .. } => Order::Release { from, park: false },
            Stage::Awarded { to } => Order::Award {
                to,
                reason: transfer.reason,
            },
        };
        self.orders.push_back((entity, order));
    }

    /// `node` has answered an offer.
    pub fn intent(&mut self, now: Tick, node: NodeId, entity: EntityId, willing: bool) {
        let Some(Stage::Offered { from, to }) = self.stage(entity) else {
            return;
        };
        match from {
            _ if to != node => {}
            _ if !willing => self.forget(entity),
            Some(from) => self.advance(
                now,
                entity,
                Stage::Releasing {
                    from,
                    goal: Goal::Node(to),
                },
            ),
            None => self.advance(now, entity, Stage::Awarded { to }),
        }
    }

    /// The entity's owner has released it, asked or not.
    pub fn released(&mut self, now: Tick, entity: EntityId) {
        match self.stage(entity) {
            Some(Stage::Releasing {
                goal: Goal::Node(to),
                ..
            }) => {
                self.advance(now, entity, Stage::Awarded { to });
            }
            Some(Stage::Releasing {
                goal: Goal::Parked, ..
            }) => {
                self.forget(entity);
                self.orders.push_back((entity, Order::Park));
            }
            Some(Stage::Releasing {
                goal: Goal::Edit, ..
            }) => {
                self.forget(entity);
                self.orders.push_back((entity, Order::Edit));
            }
            _ => self.forget(entity),
        }
    }

    /// `node` was asked to release the entity, and will not.
    pub fn kept(&mut self, node: NodeId, entity: EntityId) {
        if matches!(self.stage(entity), Some(Stage::Releasing { from, .. }) if from == node) {
            self.forget(entity);
        }
    }

    /// Returns the transfer that this ack completes.
    pub fn acked(&mut self, node: NodeId, entity: EntityId) -> Option<Transfer> {
        let awarded = self.stage(entity) == Some(Stage::Awarded { to: node });
        awarded.then(|| self.transfers.remove(&entity))?
    }

    /// The entity is gone, or has left its owner as part of another's group.
    pub fn forget(&mut self, entity: EntityId) {
        self.transfers.remove(&entity);
    }

    /// `node`'s link has closed, and what it owned has no owner now.
    pub fn node_lost(&mut self, node: NodeId) {
        self.transfers
            .retain(|_, transfer| match &mut transfer.stage {
                Stage::Offered { from, to } => *from != Some(node) && *to != node,
                Stage::Releasing { from, goal } => {
                    if *goal == Goal::Node(node) {
                        *goal = Goal::Nobody;
                    }
                    *from != node
                }
                Stage::Awarded { to } => *to != node,
            });
    }

    /// Withdraws the offers made before `before`, and tells who let each one lapse.
    pub fn expire_offers(&mut self, before: Tick, mut lapsed: impl FnMut(NodeId)) {
        self.transfers.retain(|_, transfer| match transfer.stage {
            Stage::Offered { to, .. } if transfer.since < before => {
                lapsed(to);
                false
            }
            _ => true,
        });
    }

    /// A node that has owed a release or an ack since before `before`.
    pub fn overdue(&self, before: Tick) -> Option<NodeId> {
        let mut late = self
            .transfers
            .values()
            .filter(|transfer| transfer.since < before);
        late.find_map(|transfer| match transfer.stage {
            Stage::Offered { .. } => None,
            Stage::Releasing { from: node, .. } | Stage::Awarded { to: node } => Some(node),
        })
    }
}
