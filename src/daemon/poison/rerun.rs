//! Running suspects again on one node, to see whether it dies of them.
//!
//! The entities come first, with no mail. Then they get their mail, a piece at a time if the game
//! has not named one. So the moment of a death tells what caused it, whatever the game was doing.

use std::collections::BTreeSet;

use crate::daemon::nodes::{Death, Ending, Node, NodeRegistry};
use crate::model::{EntityId, Mail, NodeId, Tick};
use crate::transport::Endpoint;
use crate::wire::mesh::{Suspect, Work};
use crate::world::{Table, World};

/// A node must have survived so many steps without the suspects.
const CONTROL_STEPS: u64 = 10;
/// It must also have stepped all else that it has taken over, for so many ticks.
const QUIET_TICKS: u64 = 4;
/// Suspects must survive so many steps without their mail, and then with it.
const BARE_STEPS: u64 = 2;
/// Pieces of mail that are given one by one.
const MAX_SINGLE_PIECES: usize = 64;
/// The most suspects that a node names one by one. Each costs its step a round trip or two.
const MAX_SCRUTINISED: usize = 64;
/// So few are tried singly, once a node has died of them. That takes more reruns than halving, and fewer deaths.
const MAX_SINGLY: usize = 16;
/// So many halves that survive mean that there is probably no poison, and the rest go together.
const HARMLESS_HALVES: u32 = 2;
/// Suspects go free so long after the last death that pointed to them, in wall time.
const PATIENCE_SECONDS: u64 = 20;
/// A death with no name counts 2 if it came within a step, and 1 if not. So many convict.
const CONVICTING_POINTS: u32 = 4;

#[derive(Clone, Copy, Debug)]
pub(super) struct Culprit {
    pub entity: EntityId,
    /// A place in its mailbox.
    pub piece: Option<usize>,
}

/// Roots that have no owner, of which one may be poison.
#[derive(Clone, Debug)]
pub(super) struct Case {
    roots: Vec<EntityId>,
    /// Whether a dead node has named them. If not, they are tried half at a time.
    is_named: bool,
    /// The piece that it named.
    mail: Option<(EntityId, Mail)>,
    points: u32,
    /// How many steps they must survive with their mail.
    steps: u64,
    /// How many of its halves have survived, unless a node has died in a rerun of it.
    survivals: Option<u32>,
    opened: Tick,
    /// The world's uptime at which they go free.
    lapses: u64,
}

/// How long a suspect is tried if the game may look at it only once a second.
fn longest_steps(world: &World) -> u64 {
    u64::from(world.rules().tick_hz) * 5 / 4 + BARE_STEPS
}

impl Case {
    fn new(world: &World, members: impl Iterator<Item = EntityId>) -> Option<Self> {
        let mut seen = BTreeSet::new();
        let roots = members.map(|id| world.entities.attachments().root(id));
        let roots = Vec::from_iter(roots.filter(|root| seen.insert(*root)));
        (!roots.is_empty()).then(|| Self {
            roots,
            is_named: true,
            mail: None,
            points: 0,
            steps: BARE_STEPS,
            survivals: Some(0),
            lapses: world.clocks.uptime + PATIENCE_SECONDS,
            opened: world.tick(),
        })
    }

    pub fn named(world: &World, suspects: &[Suspect]) -> Option<Self> {
        let case = Self::new(world, suspects.iter().map(|suspect| suspect.entity))?;
        let mail = match *suspects {
            [
                Suspect {
                    entity,
                    work: Work::Mail(at),
                },
            ] => {
                let piece = world
                    .mailboxes
                    .given(&world.entities, entity)
                    .nth(at as usize);
                piece.map(|piece| (entity, piece.clone()))
            }
            _ => None,
        };
        Some(Self { mail, ..case })
    }

    /// The more such cases have ended in `acquittals`, the longer each half is tried.
    pub fn unnamed(
        world: &World,
        roots: impl Iterator<Item = EntityId>,
        acquittals: u32,
    ) -> Option<Self> {
        Some(Self {
            is_named: false,
            steps: longest_steps(world).min(BARE_STEPS << (2 * acquittals.min(4))),
            ..Self::new(world, roots)?
        })
    }

    pub fn is_named(&self) -> bool {
        self.is_named
    }

    pub fn has(&self, root: EntityId) -> bool {
        self.roots.contains(&root)
    }

    pub fn roots(&self) -> impl Iterator<Item = EntityId> {
        self.roots.iter().copied()
    }

    /// Takes in the suspects of a later death, unless either case has more against it than that.
    pub fn absorb(&mut self, other: &mut Self) {
        if [&*self, other]
            .iter()
            .all(|it| !it.is_named && it.survivals.is_some())
        {
            self.roots.append(&mut other.roots);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.roots.is_empty()
    }

    pub fn has_lapsed(&self, world: &World) -> bool {
        self.is_empty() || world.clocks.uptime > self.lapses
    }

    /// For how many ticks no node must die before the next rerun. It grows fourfold with each
    /// point, so nodes that are killed at intervals convict nothing.
    fn control_ticks(&self, world: &World) -> u64 {
        let fifth = u64::from(world.rules().tick_hz) << (2 * self.points);
        QUIET_TICKS.max(fifth / 5 * u64::from(self.points > 0))
    }

    /// Whether another node's death, while these are kept from all nodes, clears them.
    pub fn is_circumstantial(&self) -> bool {
        !self.is_named || self.points > 0
    }

    /// Lets go of those that have been parked or destroyed while they waited.
    pub fn refresh(&mut self, world: &World) {
        let table = world.table();
        self.roots.retain(|root| {
            let row = table.find(*root).map(|slot| table.row(slot));
            row.is_some_and(|row| row.owner().is_none() && !row.parked && !row.attached)
        });
    }

    fn first_batch(&self) -> usize {
        match self.roots.len() {
            all if self.is_named => all.min(MAX_SCRUTINISED),
            ..=MAX_SINGLY if self.survivals.is_none() => 1,
            all if self.survivals == Some(HARMLESS_HALVES) => all,
            all => all.div_ceil(2),
        }
    }

    /// Best is a node that was there before the death, as the dead one's successor may share its
    /// fault. Then the one whose region holds the neighbours, and then the one with least to lose.
    pub fn choose_node(&self, world: &World, nodes: &NodeRegistry) -> Option<NodeId> {
        let (entities, first) = (&world.entities, *self.roots.first()?);
        let waited = world.tick().since(self.opened);
        let spot = world.table().row(world.table().find(first)?).spot();
        let home = spot.and_then(|it| world.regions.tree(it.space)?.locate(it.point).node);
        // A node that steps nothing has not shown that it can step anything.
        let is_busy = |id: &NodeId| entities.owned_by(*id) > 0;
        let any_is_busy = nodes
            .all()
            .iter()
            .any(|it| it.1.is_working() && is_busy(it.0));
        let is_fit = |(id, node): &(&NodeId, &Node)| {
            node.is_working()
                && is_busy(id) == any_is_busy
                && node.steps() >= CONTROL_STEPS
                && entities.node_tick(**id).since(node.last_recovery()) >= QUIET_TICKS
                && world.tick().since(entities.node_tick(**id)) <= CONTROL_STEPS
                && world.owners.can_own(entities, **id, first)
        };
        let fit = nodes.all().iter().filter(is_fit);
        let best = fit.min_by_key(|(id, node)| {
            (
                node.steps() <= waited,
                Some(**id) != home,
                entities.owned_by(**id),
            )
        });
        best.map(|node| *node.0)
            .filter(|_| waited > self.control_ticks(world))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Arriving,
    /// Until the node has committed so many steps in all.
    Bare(u64),
    /// So many more pieces are to be given singly.
    Piecemeal(usize),
    Open(u64),
}

#[derive(Debug)]
pub(super) struct Rerun {
    pub node: NodeId,
    case: Case,
    /// The other half, which waits.
    rest: Vec<EntityId>,
    /// Those of the case's groups.
    members: BTreeSet<EntityId>,
    stage: Stage,
    /// Those that the node had committed at the last frame.
    steps: u64,
}

/// What a death during a rerun means.
#[derive(Debug, Default)]
pub(super) struct Verdict {
    pub culprit: Option<Culprit>,
    /// Those to try next.
    pub cases: Vec<Case>,
    /// If not, the death must also be looked at as any other.
    pub is_explained: bool,
}

impl Rerun {
    pub fn begin(
        mut case: Case,
        node: NodeId,
        (world, nodes): (&mut World, &NodeRegistry),
        mesh: &mut Endpoint,
    ) -> Self {
        let mut rest = case.roots.split_off(case.first_batch());
        let is_foreign = |root: &mut EntityId| !world.owners.can_own(&world.entities, node, *root);
        rest.extend(case.roots.extract_if(.., is_foreign));
        let groups = case
            .roots()
            .flat_map(|it| world.entities.attachments().group(it));
        let members: BTreeSet<_> = groups.collect();
        world.mailboxes.rations = members.iter().map(|id| (*id, 0)).collect();
        // If the other inputs are as deadly, the fault is the avatar's.
        if let Some((entity, input @ Mail::Input { .. })) = &case.mail {
            world.mailer().postpone(*entity, |mail| mail == input);
        }
        if case.roots.len() <= MAX_SCRUTINISED {
            nodes.scrutinise(mesh, node, members.iter().copied().collect());
        }
        case.opened = world.tick();
        let stage = Stage::Arriving;
        Self {
            node,
            case,
            rest,
            members,
            stage,
            steps: nodes.all()[&node].steps(),
        }
    }

    /// Each root, and the node that it is to be on.
    pub fn placements(&self) -> impl Iterator<Item = (EntityId, Option<NodeId>)> {
        let running = self.case.roots().map(|root| (root, Some(self.node)));
        running.chain(self.rest.iter().map(|root| (*root, None)))
    }

    /// Whether it is the last of a search by halving.
    pub fn ends_halving(&self) -> bool {
        !self.case.is_named && self.rest.is_empty()
    }

    fn is_alone(&self) -> bool {
        self.case.roots.len() == 1
    }

    /// Returns whether it is over, with the node alive or gone for another reason.
    pub fn advance(&mut self, world: &mut World, nodes: &NodeRegistry) -> bool {
        let node = nodes.all().get(&self.node).filter(|node| node.is_working());
        let Some(steps) = node.map(Node::steps) else {
            return true;
        };
        // An entity that fails only now and then must not have its mail blamed.
        let is_lone_entity = self.is_alone() && self.case.is_named && self.case.mail.is_none();
        let bare = if is_lone_entity {
            longest_steps(world)
        } else {
            BARE_STEPS
        };
        let (entities, mailboxes) = (&world.entities, &mut world.mailboxes);
        let waiting = |id: &EntityId| mailboxes.waiting(entities, *id).count();
        let next = match self.stage {
            Stage::Arriving if self.has_arrived(entities.table()) => Stage::Bare(steps + bare),
            Stage::Bare(until) if until <= steps => {
                let is_piecemeal = self.is_alone() && self.case.mail.is_none();
                let pieces = self.members.iter().map(waiting).sum::<usize>();
                Stage::Piecemeal(pieces.min(MAX_SINGLE_PIECES) * usize::from(is_piecemeal))
            }
            Stage::Open(until) if until <= steps => return true,
            stage => stage,
        };
        self.stage = next;
        if let Stage::Piecemeal(left) = next
            && self.given(world).next().is_none()
            && world.mailboxes.rations.values().all(|ration| *ration == 0)
        {
            self.give_piece(world, left, steps);
        }
        // A node that hangs must be waited for, however long it takes to be dropped.
        std::mem::replace(&mut self.steps, steps) != steps && self.case.has_lapsed(world)
    }

    fn has_arrived(&self, table: &Table) -> bool {
        let mut slots = self.case.roots().filter_map(|root| table.find(root));
        slots.all(|slot| table.record(slot).handle.is_some() || table.row(slot).parked)
    }

    fn give_piece(&mut self, world: &mut World, left: usize, steps: u64) {
        let (entities, mailboxes) = (&world.entities, &world.mailboxes);
        let has_mail = |id: &&EntityId| mailboxes.waiting(entities, **id).next().is_some();
        if let Some(&next) = self.members.iter().find(has_mail).filter(|_| left > 0) {
            world.mailboxes.rations.insert(next, 1);
            self.stage = Stage::Piecemeal(left - 1);
        } else {
            world.mailboxes.rations.clear();
            // A game that leaves mail unread may take a while to come to the piece.
            let more = match self.case.mail {
                Some(_) => longest_steps(world),
                None => self.case.steps,
            };
            self.stage = Stage::Open(steps + more);
        }
    }

    /// The mail that the node has of the suspects, and has not consumed.
    fn given<'a>(&'a self, world: &'a World) -> impl Iterator<Item = (EntityId, &'a Mail)> {
        self.members.iter().flat_map(|&id| {
            let given = world.mailboxes.given(&world.entities, id);
            given.map(move |mail| (id, mail))
        })
    }

    /// The suspects go free. Returns the other half.
    pub fn end(self, nodes: &NodeRegistry, mesh: &mut Endpoint) -> Option<Case> {
        if nodes.all().contains_key(&self.node) {
            nodes.scrutinise(mesh, self.node, Vec::new());
        }
        self.other_half()
    }

    fn other_half(&self) -> Option<Case> {
        (!self.rest.is_empty()).then(|| Case {
            roots: self.rest.clone(),
            survivals: self.case.survivals.map(|before| before + 1),
            ..self.case.clone()
        })
    }

    /// The node has died. The world still holds what it owned and was given.
    pub fn fail(self, world: &World, death: &Death) -> Verdict {
        let is_there = |root| world.entities.owner_of(root) == Some(self.node);
        let inside = death.suspects.iter().copied();
        let inside = Vec::from_iter(inside.filter(|it| self.members.contains(&it.entity)));
        let is_another = matches!(death.suspects[..], [it] if it.work != Work::Unsure);
        if !self.case.roots().any(is_there) {
            let again = Case {
                opened: world.tick(),
                ..self.case.clone()
            };
            return Verdict {
                cases: [again].into_iter().chain(self.other_half()).collect(),
                ..Verdict::default()
            };
        }
        let mut verdict = Verdict {
            is_explained: !(is_another && inside.is_empty()),
            ..Verdict::default()
        };
        let sure = match inside[..] {
            [only] if only.work != Work::Unsure || self.is_alone() => Some(only),
            _ => None,
        };
        // A step that only takes too long ends on whichever entity the game touched last. And a
        // slow node is always in a step, on some entity, when it is killed.
        let is_stall = death.ending == Ending::Overdue;
        let is_vague = death.was_slow && death.ending == Ending::Lost;
        let points = self.case.points
            + match sure {
                Some(_) if is_vague => CONVICTING_POINTS / 2,
                Some(it) if self.case.is_named && (it.work != Work::Unsure || !is_stall) => {
                    CONVICTING_POINTS
                }
                _ if !self.is_alone() || (is_stall && death.was_slow) => 0,
                _ => 1 + u32::from(death.was_in_step && !is_another && !is_vague),
            };
        if points >= CONVICTING_POINTS {
            verdict.culprit = self.culprit(world, sure);
        }
        // The other half goes free: if it has poison too, the next deaths will show that.
        if verdict.culprit.is_none() {
            verdict.cases = self.narrow(world, &inside, points.min(CONVICTING_POINTS - 1));
        }
        verdict
    }

    /// What to try after a death that has convicted nothing: what it `named`, and then the rest.
    fn narrow(&self, world: &World, named: &[Suspect], points: u32) -> Vec<Case> {
        let is_narrower = named.len() == 1 || named.len() < self.members.len();
        let named = Case::named(world, named).filter(|_| is_narrower);
        let is_other = |root: &EntityId| named.as_ref().is_none_or(|it| !it.has(*root));
        let rest = Case {
            roots: self.case.roots().filter(is_other).collect(),
            is_named: self.case.is_named && self.is_alone(),
            mail: None,
            survivals: None,
            lapses: world.clocks.uptime + PATIENCE_SECONDS,
            opened: world.tick(),
            ..self.case.clone()
        };
        let cases = named.into_iter().chain([rest]);
        let cases = cases.filter(|case| !case.roots.is_empty());
        cases.map(|case| Case { points, ..case }).collect()
    }

    /// `None` if several pieces of mail could be it.
    fn culprit(&self, world: &World, named: Option<Suspect>) -> Option<Culprit> {
        let entity = named.map_or(self.case.roots[0], |named| named.entity);
        let mail = world.mailboxes.given(&world.entities, entity).enumerate();
        let mut others = mail.filter(|(_, mail)| !mail.is_input()).map(|(at, _)| at);
        let mut given = self.given(world);
        let (entity, piece) = match (named.map(|named| named.work), self.stage) {
            (Some(Work::Mail(at)), _) => {
                let piece = world
                    .mailboxes
                    .given(&world.entities, entity)
                    .nth(at as usize)?;
                let first = self.case.mail.as_ref().map(|first| &first.1);
                let is_second = first.is_some_and(|it| it.is_input() && it != piece);
                (
                    entity,
                    Some(at as usize).filter(|_| !(is_second && piece.is_input())),
                )
            }
            (_, Stage::Piecemeal(_)) if let Some((reader, _)) = given.next() => (reader, Some(0)),
            // It has survived without its mail, so a single piece that has come since is the cause.
            (Some(_), _) => match (others.next(), others.next()) {
                (piece, None) => (entity, piece),
                _ => return None,
            },
            _ if given.all(|(_, mail)| mail.is_input()) => (entity, None),
            _ => return None,
        };
        (entity != EntityId::WORLD || piece.is_some()).then_some(Culprit { entity, piece })
    }
}
