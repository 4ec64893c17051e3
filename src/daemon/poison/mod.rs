//! Finds the entity or the piece of mail that makes the game fail, and has it set aside.
//!
//! One death proves nothing. What the dead node named is kept from the other nodes while they
//! recover the rest, and is then [rerun](rerun) on one of them. It is set aside only if that node
//! dies of it too. If nothing was named, the entities that two dead nodes had in common are halved.

mod rerun;

use std::collections::{BTreeMap, VecDeque};

use super::nodes::{Death, Ending, NodeRegistry};
use crate::handoff::Handoffs;
use crate::model::{EntityId, Mail};
use crate::transport::Endpoint;
use crate::wire::mesh::{Failure, Suspect, Work};
use crate::world::{Cause, EventKind, Item, World};

use rerun::{Case, Culprit, Rerun, Verdict};

/// So many suspects within `MEMORY_SECONDS` mean a bad build, and the search stops for as long.
const MAX_SUSPECTS: usize = 16;
const MEMORY_SECONDS: u64 = 300;
/// For how long after a death with no name the recovered entities are doubted.
const DOUBT_SECONDS: u64 = 10;
/// Deaths belong to one chain while they come within so many seconds of each other.
const CHAIN_SECONDS: u64 = 60;
/// A node that has stepped entities so often does not fail on just anything that it is given.
const ESTABLISHED_STEPS: u64 = 200;
/// Entities that are remembered as having been named once.
const MAX_NAMED: usize = 1024;

/// Times are the world's uptime.
#[derive(Debug, Default)]
pub(super) struct PoisonSearch {
    cases: VecDeque<Case>,
    rerun: Option<Rerun>,
    /// Whether the handoffs must be told anew which entities are isolated.
    has_changed: bool,
    /// For an entity that fails only now and then, and so passes its rerun.
    named: BTreeMap<EntityId, u64>,
    chain: DeathChain,
    convictions: VecDeque<u64>,
    halted_until: Option<u64>,
}

/// The nodes that have died in a row, each right after it took over entities.
#[derive(Debug, Default)]
struct DeathChain {
    deaths: u32,
    last_at: u64,
    /// Searches by halving that have found nothing in this chain.
    acquittals: u32,
}

impl DeathChain {
    fn add_death(&mut self, now: u64) {
        if self.deaths == 0 || now - self.last_at > CHAIN_SECONDS {
            *self = Self::default();
        }
        (self.deaths, self.last_at) = (self.deaths + 1, now);
    }
}

impl PoisonSearch {
    /// Whether it has stopped setting things aside, because there are too many.
    pub fn is_halted(&self, world: &World) -> bool {
        self.halted_until.is_some() || world.quarantine.is_full()
    }

    /// An operator has dealt with an item, so that one no longer speaks of a bad build.
    pub fn note_resolved(&mut self, id: u64, item: &Item, how: &str) {
        tracing::info!(id, kind = item.kind(), entity = %item.entity, "{how} from quarantine");
        self.convictions.pop_front();
        self.halted_until = None;
    }

    /// Takes all that a node owned from it, and sets aside what has killed it, if that is known
    /// now. Returns the kind of that.
    pub fn handle_death(
        &mut self,
        (world, nodes, handoffs): (&mut World, &mut NodeRegistry, &mut Handoffs),
        mut death: Death,
        cause: Cause,
    ) -> Option<&'static str> {
        let is_own = |id: &EntityId| world.entities.owner_of(*id) == Some(death.node);
        death.suspects.retain(|suspect| is_own(&suspect.entity));
        death.recovered.retain(is_own);
        if !matches!(death.ending, Ending::Failed(Failure(Some(_)))) {
            let ticks = DOUBT_SECONDS * u64::from(world.rules().tick_hz);
            nodes.doubt_recovered(world.tick() + ticks);
        }
        // This reads what the node was given, which the world forgets with the node.
        let culprit = (!self.is_halted(world)).then(|| self.examine(world, &death, &cause));
        handoffs.lose_node(world, death.node);
        let kind = culprit
            .flatten()
            .and_then(|it| self.convict(world, it, cause));
        self.halt_if_many(world);
        self.isolate(world, handoffs);
        kind
    }

    fn examine(&mut self, world: &World, death: &Death, cause: &Cause) -> Option<Culprit> {
        self.has_changed = true;
        if let Some(rerun) = self.rerun.take_if(|rerun| rerun.node == death.node) {
            let Verdict {
                culprit,
                cases,
                is_explained,
            } = rerun.fail(world, death);
            (cases.into_iter().rev()).for_each(|case| self.cases.push_front(case));
            if is_explained || culprit.is_some() {
                return culprit;
            }
        }
        if is_vague(death) && self.clear_circumstantial() {
            return None;
        }
        self.follow_suspects(world, death, cause)
    }

    /// Returns whether any case was cleared.
    fn clear_circumstantial(&mut self) -> bool {
        let waiting = self.cases.len();
        self.cases.retain(|case| !case.is_circumstantial());
        let has_cleared = self.cases.len() < waiting;
        if has_cleared {
            self.chain.deaths = 0;
        }
        has_cleared
    }

    /// Opens cases for a death that no rerun explains. Returns an entity that was named before.
    fn follow_suspects(&mut self, world: &World, death: &Death, cause: &Cause) -> Option<Culprit> {
        let sure = match death.suspects[..] {
            [only] => Some(only).filter(|only| only.work != Work::Unsure),
            _ => None,
        };
        if let [Suspect { entity, work }] = death.suspects[..] {
            let mail = matches!(work, Work::Mail(_));
            tracing::warn!(node = cause.node, %entity, mail, "a node died while it worked on an entity");
        }
        let telling = sure.filter(|_| !is_vague(death));
        if let Some(culprit) = telling.and_then(|it| self.named_before(world, death, it)) {
            return Some(culprit);
        }
        // Whenever a slow node is killed, it has just named some.
        let is_telling = !is_vague(death) || self.chain.deaths >= 2;
        let named = Case::named(world, &death.suspects).filter(|_| is_telling);
        if !death.recovered.is_empty() {
            self.chain.add_death(world.clocks.uptime);
            let has_names = sure.is_some() || death.suspects.len() > 1;
            if self.chain.deaths >= deaths_before_halving(death, has_names) {
                self.suspect_recovered(world, death, named.as_ref());
            }
        }
        let at = self.cases.iter().take_while(|case| case.is_named()).count();
        named.into_iter().for_each(|it| self.cases.insert(at, it));
        None
    }

    /// Has what the dead node had taken over halved, but for what it `named`.
    fn suspect_recovered(&mut self, world: &World, death: &Death, named: Option<&Case>) {
        let is_other = |root: &EntityId| named.is_none_or(|it| !it.has(*root));
        let roots = death.recovered.iter().copied().filter(is_other);
        if let Some(mut case) = Case::unnamed(world, roots, self.chain.acquittals) {
            self.cases.iter_mut().for_each(|it| it.absorb(&mut case));
            self.cases.extend(Some(case).filter(|it| !it.is_empty()));
        }
    }

    fn named_before(&mut self, world: &World, death: &Death, suspect: Suspect) -> Option<Culprit> {
        let (now, entity) = (world.clocks.uptime, suspect.entity);
        let mut mail = world.mailboxes.given(&world.entities, entity);
        let is_alone = mail.all(Mail::is_input);
        self.named.retain(|_, at| now - *at <= MEMORY_SECONDS);
        if suspect.work != Work::Entity || !is_alone || death.steps < ESTABLISHED_STEPS {
            return None;
        } else if self.named.remove(&entity).is_some() {
            return Some(Culprit {
                entity,
                piece: None,
            });
        } else if self.named.len() < MAX_NAMED {
            self.named.insert(entity, now);
        }
        None
    }

    fn convict(
        &mut self,
        world: &mut World,
        culprit: Culprit,
        cause: Cause,
    ) -> Option<&'static str> {
        let Culprit { entity, piece } = culprit;
        let piece = piece.filter(|_| !world.has_failed_on_much_mail(entity));
        let id = world.set_aside(entity, piece, cause)?;
        let item = &world.quarantine.items()[&id];
        let (kind, player, node) = (item.kind(), item.player.as_deref(), &item.cause.node);
        tracing::error!(id, kind, %entity, player, node, "put in quarantine: it makes the game fail");
        world.record_event(EventKind::Quarantined, item.particulars(id));
        self.named.remove(&entity);
        self.convictions.push_back(world.clocks.uptime);
        self.cases.retain(Case::is_named);
        self.chain.deaths = 0;
        if world.quarantine.is_full() {
            tracing::error!("the quarantine is full, so nothing more is set aside");
        }
        Some(kind)
    }

    fn halt_if_many(&mut self, world: &World) {
        let now = world.clocks.uptime;
        self.convictions.retain(|at| now - at <= MEMORY_SECONDS);
        let suspects = self.convictions.len() + self.cases.len();
        if suspects >= MAX_SUSPECTS && self.halted_until.is_none() {
            tracing::error!(
                suspects,
                "too many things make the game fail, so nothing more is set aside for \
                 {MEMORY_SECONDS} s; this build of the game is probably broken"
            );
            self.halted_until = Some(now + MEMORY_SECONDS);
        }
        if self.is_halted(world) {
            self.cases.clear();
            self.has_changed = true;
        }
    }

    /// Call it once a frame, before the survey.
    pub fn advance(
        &mut self,
        (world, nodes, handoffs): (&mut World, &NodeRegistry, &mut Handoffs),
        mesh: &mut Endpoint,
    ) {
        self.halted_until
            .take_if(|until| *until <= world.clocks.uptime);
        if let Some(rerun) = self.rerun.take_if(|rerun| rerun.advance(world, nodes)) {
            let acquittals = &mut self.chain.acquittals;
            *acquittals = acquittals.saturating_add(rerun.ends_halving().into());
            let rest = rerun.end(nodes, mesh);
            rest.into_iter().for_each(|it| self.cases.push_front(it));
            self.has_changed = true;
        }
        if self.rerun.is_none()
            && let Some(mut case) = self.cases.pop_front()
        {
            case.refresh(world);
            match case.choose_node(world, nodes) {
                _ if case.has_lapsed(world) => self.has_changed = true,
                Some(node) => {
                    let rerun = Rerun::begin(case, node, (world, nodes), mesh);
                    (self.rerun, self.has_changed) = (Some(rerun), true);
                }
                None => self.cases.push_front(case),
            }
        }
        self.isolate(world, handoffs);
    }

    fn isolate(&mut self, world: &mut World, handoffs: &mut Handoffs) {
        if std::mem::take(&mut self.has_changed) {
            let waiting = self.cases.iter().flat_map(Case::roots).map(|it| (it, None));
            let running = self.rerun.iter().flat_map(Rerun::placements);
            handoffs.isolated = waiting.chain(running).collect();
            if self.rerun.is_none() {
                world.mailboxes.rations.clear();
            }
        }
    }
}

/// Whether a death says nothing of what the node was doing.
fn is_vague(death: &Death) -> bool {
    death.ending == Ending::Lost && (death.was_slow || !death.was_in_step)
}

/// How long a chain that ends in `death` must be before the recovered entities are suspected.
fn deaths_before_halving(death: &Death, has_names: bool) -> u32 {
    // Two nodes may well be killed together, and a name is more likely right than not.
    let needed = match (has_names, death.was_in_step) {
        (true, _) => 3,
        (false, false) => 2,
        (false, true) => 1,
    };
    needed + 2 * u32::from(is_vague(death) && death.was_slow)
}
