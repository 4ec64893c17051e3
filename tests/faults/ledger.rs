//! The real handoff ledger, explored by a model checker.
//!
//! One entity and three nodes, each on an ordered link. At any moment a message may arrive, an
//! offer may be made or time out, a node may refuse, keep or release unasked, the player may leave
//! or return, and a link may close with all that is on it.

use std::collections::VecDeque;

use quadmesh::handoff::{Ledger, Order};
use quadmesh::model::{EntityId, HandoffReason, NodeId, Tick};
use stateright::{Checker, Model, Property};

const ENTITY: EntityId = EntityId(7);
const NODES: [usize; 3] = [0, 1, 2];
/// Timeouts are actions, so the time itself can stand still.
const NOW: Tick = Tick(0);
/// With this many messages on their way nothing new begins, which keeps the states finite.
const MOST_IN_FLIGHT: usize = 3;

const ONE_OWNER: &str = "no two owners";
const NEVER_STUCK: &str = "it does not stay unowned";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Answer {
    Intent(bool),
    Released,
    Kept,
    Ack,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Node {
    simulates: bool,
    down: VecDeque<Order>,
    up: VecDeque<Answer>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct State {
    ledger: Ledger,
    /// As the daemon has it.
    owner: Option<usize>,
    parked: bool,
    nodes: [Node; 3],
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Offer(usize),
    Park,
    Edit,
    Wake,
    TimeOut,
    /// The node crashes or is overdue, and comes back empty.
    Close(usize),
    NodeReads(usize, bool),
    ReleaseUnasked(usize),
    DaemonReads(usize),
}

/// The daemon around the ledger, as it is or with a fault.
#[derive(Clone, Copy, PartialEq)]
enum Daemon {
    Sound,
    GivesUpOnReleases,
    ForgetsToReportDeaths,
}

fn id(node: usize) -> NodeId {
    NodeId(node as u16)
}

impl State {
    fn node_reads(&mut self, node: usize, agrees: bool) -> Option<()> {
        let node = &mut self.nodes[node];
        let answer = match node.down.pop_front()? {
            Order::Offer { .. } => Answer::Intent(agrees),
            Order::Release { .. } if agrees && node.simulates => Answer::Released,
            Order::Release { .. } => Answer::Kept,
            Order::Award { .. } => Answer::Ack,
            Order::Park | Order::Edit => unreachable!("it is for the daemon itself"),
        };
        node.simulates = answer == Answer::Ack || (node.simulates && answer != Answer::Released);
        node.up.push_back(answer);
        Some(())
    }

    fn daemon_reads(&mut self, node: usize) -> Option<()> {
        match self.nodes[node].up.pop_front()? {
            Answer::Intent(willing) => self.ledger.intent(NOW, id(node), ENTITY, willing),
            Answer::Released => {
                self.owner = None;
                self.ledger.released(NOW, ENTITY);
            }
            Answer::Kept => self.ledger.kept(id(node), ENTITY),
            Answer::Ack => drop(self.ledger.acked(id(node), ENTITY)),
        }
        Some(())
    }

    fn carry_out_orders(&mut self) {
        while let Some((_, order)) = self.ledger.poll_order() {
            let node = match order {
                Order::Offer { to } | Order::Award { to, .. } => usize::from(to.0),
                Order::Release { from, .. } => usize::from(from.0),
                Order::Edit => continue,
                Order::Park => {
                    self.parked = true;
                    continue;
                }
            };
            if matches!(order, Order::Award { .. }) {
                self.owner = Some(node);
            }
            self.nodes[node].down.push_back(order);
        }
    }

    fn in_flight(&self) -> usize {
        self.nodes.iter().map(|n| n.down.len() + n.up.len()).sum()
    }

    /// The nodes that simulate it, or will once they have read what was sent.
    fn holders(&self) -> impl Iterator<Item = usize> {
        let is_award = |order: &Order| matches!(order, Order::Award { .. });
        let holds = move |node: &Node| node.simulates || node.down.iter().any(is_award);
        NODES
            .into_iter()
            .filter(move |node| holds(&self.nodes[*node]))
    }
}

impl Daemon {
    /// Whether the entity gets an owner if nothing more goes wrong.
    fn heals(self, state: &State) -> bool {
        let reads = NODES.map(|node| [Action::NodeReads(node, true), Action::DaemonReads(node)]);
        let mut state = state.clone();
        for first in [Action::TimeOut, Action::Wake, Action::Offer(0)] {
            state = self.next_state(&state, first).unwrap_or(state);
            let read = |state: &State| {
                let mut reads = reads.as_flattened().iter();
                reads.find_map(|read| self.next_state(state, *read))
            };
            while let Some(next) = read(&state) {
                state = next;
            }
        }
        state.ledger.is_empty() && state.owner.is_some_and(|node| state.nodes[node].simulates)
    }
}

impl Model for Daemon {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        vec![State::default()]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        actions.extend([Action::TimeOut, Action::Wake]);
        for node in NODES {
            actions.extend([Action::Close(node), Action::DaemonReads(node)]);
            actions.extend([true, false].map(|agrees| Action::NodeReads(node, agrees)));
            if state.in_flight() < MOST_IN_FLIGHT {
                actions.extend([
                    Action::Offer(node),
                    Action::ReleaseUnasked(node),
                    Action::Park,
                    Action::Edit,
                ]);
            }
        }
    }

    fn next_state(&self, state: &State, action: Action) -> Option<State> {
        let (mut next, from) = (state.clone(), state.owner.map(id));
        match action {
            Action::Offer(_) | Action::Park if state.parked => return None,
            Action::Offer(to) if state.owner == Some(to) => return None,
            Action::Offer(to) => {
                next.ledger
                    .offer(NOW, ENTITY, (from, id(to)), HandoffReason::Crossing)
            }
            Action::Park => next.ledger.park(NOW, ENTITY, from),
            Action::Edit => next.ledger.release_for_edit(NOW, ENTITY, from?),
            Action::Wake => next.parked = false,
            Action::TimeOut => {
                next.ledger.expire_offers(NOW + 1, |_| {});
                if *self == Self::GivesUpOnReleases && next.ledger.is_leaving(ENTITY) {
                    next.ledger.released(NOW, ENTITY);
                }
            }
            Action::Close(node) => {
                next.nodes[node] = Node::default();
                next.owner.take_if(|owner| *owner == node);
                if *self != Self::ForgetsToReportDeaths {
                    next.ledger.node_lost(id(node));
                }
            }
            Action::NodeReads(node, agrees) => next.node_reads(node, agrees)?,
            Action::ReleaseUnasked(node) => {
                std::mem::take(&mut next.nodes[node].simulates).then_some(())?;
                next.nodes[node].up.push_back(Answer::Released);
            }
            Action::DaemonReads(node) => next.daemon_reads(node)?,
        }
        next.carry_out_orders();
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        let one_owner = Property::always(ONE_OWNER, |_, state: &State| {
            state
                .holders()
                .all(|node| state.owner == Some(node) && !state.parked)
        });
        let never_stuck = Property::always(NEVER_STUCK, |daemon: &Self, state| daemon.heals(state));
        match self {
            Self::Sound => vec![
                one_owner,
                never_stuck,
                Property::sometimes("it is parked", |_, state: &State| state.parked),
                Property::sometimes("the third node has it", |_, s: &State| s.nodes[2].simulates),
            ],
            Self::GivesUpOnReleases => vec![one_owner],
            Self::ForgetsToReportDeaths => vec![never_stuck],
        }
    }
}

#[test]
fn no_state_has_two_owners_and_none_leaves_the_entity_unowned() {
    let checker = Daemon::Sound.checker().spawn_bfs().join();
    checker.assert_properties();
    println!("{} states", checker.unique_state_count());
    assert!(checker.unique_state_count() > 1000);
}

#[test]
fn the_checker_finds_two_owners_if_a_release_can_time_out() {
    let checker = Daemon::GivesUpOnReleases.checker().spawn_bfs().join();
    let actions = checker.assert_any_discovery(ONE_OWNER).into_actions();
    assert_eq!(actions.last(), Some(&Action::TimeOut));
}

#[test]
fn the_checker_finds_a_stuck_entity_if_the_ledger_does_not_hear_of_a_death() {
    let checker = Daemon::ForgetsToReportDeaths.checker().spawn_bfs().join();
    let actions = checker.assert_any_discovery(NEVER_STUCK).into_actions();
    assert!(matches!(actions.last(), Some(Action::Close(_))));
}
