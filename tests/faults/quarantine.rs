//! What makes the game fail is set aside, at a bounded cost, and nothing else is.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use quadmesh::client::{self, State};
use quadmesh::node::{self, BounceReason, Error, Event, Step};
use quadmesh::sim::{Demise, Peer, Stage};
use quadmesh::{EntityId, Position, RefusalKind, Simulated, Target};

use crate::scene::{SECOND, SIDE, Thing, at, change, owned_by, settings};

const THINGS: u32 = 400;
/// A body that the game fails on, and a health.
const POISON: u8 = 255;
const CURSED: i64 = -1;
/// A command that does no harm itself, but leaves its avatar cursed.
const CURSE: u8 = 254;

/// Where in its step the game fails on a cursed entity.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Style {
    /// In its loop over the due entities.
    Due,
    /// There, but only once in so many ticks.
    Every(u64),
    /// On any input for it.
    Input,
    /// In a loop of its own, after it has collected its events.
    Collecting,
    /// After all calls to the SDK.
    Late,
}

struct Bug {
    demise: Demise,
    style: Style,
    is_fixed: Cell<bool>,
    bounces: Cell<u32>,
    /// Poison that the fixed game has read.
    survived: Cell<u32>,
}

impl Bug {
    fn fail_if(&self, is_poison: bool) -> Result<(), Error> {
        match is_poison && !self.is_fixed.get() {
            true => Err(self.demise.error()),
            false => Ok(()),
        }
    }

    fn read(&self, body: &[u8]) -> Result<(), Error> {
        self.fail_if(body == [POISON])?;
        self.survived.update(|n| n + u32::from(body == [POISON]));
        Ok(())
    }

    fn handle(&self, step: &mut Step<'_>, event: Event) -> Result<(), Error> {
        match event {
            Event::WorldCreated => {
                for n in 0..THINGS {
                    let [x, y] = [n % 20, n / 20].map(|n| (f64::from(n) + 0.5) * SIDE / 20.0);
                    step.spawn(&Thing::default(), Position::new(x, y, 0.0))?;
                }
            }
            Event::Join(join) => {
                self.read(&join.data)?;
                step.accept_join(join, &Thing::default(), at(100.0))?;
            }
            Event::Command(command) => {
                let mut avatar = step.entity_mut(command.avatar.unwrap())?;
                self.read(&command.body)?;
                if command.body[..] == [CURSE] {
                    avatar.set(Thing::health, CURSED)?;
                }
                step.accept_command(command, &[])?;
            }
            Event::Input { avatar, body, .. } => {
                self.fail_if(self.style == Style::Input && is_cursed(step, avatar))?;
                self.read(&body)?;
            }
            Event::Message { body, .. } | Event::Letter { body, .. } => self.read(&body)?,
            Event::Bounce { reason, .. } => {
                assert_eq!(reason, BounceReason::Quarantined);
                self.bounces.update(|n| n + 1);
            }
            _ => {}
        }
        Ok(())
    }

    fn play(&self, step: &mut Step<'_>) -> Result<(), Error> {
        let mut collected = Vec::new();
        while let Some(event) = step.next_event() {
            match self.style {
                Style::Collecting => collected.push(event),
                _ => self.handle(step, event)?,
            }
        }
        collected
            .into_iter()
            .try_for_each(|it| self.handle(step, it))?;
        let (mut all, tick) = (Vec::new(), step.tick().0);
        while let Some(mut thing) = step.next_due() {
            let looks = matches!(self.style, Style::Every(n) if tick % n == 0);
            let is_cursed = thing.get(Thing::health) == Some(CURSED);
            self.fail_if(is_cursed && (looks || self.style == Style::Due))?;
            let steps = thing.get(Thing::steps).unwrap() + thing.due().len() as u64;
            thing.set(Thing::steps, steps)?;
            all.push(thing.id());
        }
        for &id in all.iter().filter(|_| self.style == Style::Collecting) {
            self.fail_if(step.entity_mut(id)?.get(Thing::health) == Some(CURSED))?;
        }
        self.fail_if(self.style == Style::Late && all.iter().any(|id| is_cursed(step, *id)))
    }
}

fn is_cursed(step: &Step<'_>, id: EntityId) -> bool {
    step.entity(id).unwrap().get(Thing::health) == Some(CURSED)
}

/// A world full of things, on nodes under a supervisor.
struct Farm {
    stage: Stage,
    bug: Rc<Bug>,
    nodes: Vec<Peer>,
    started: usize,
}

impl Farm {
    fn new(nodes: usize, demise: Demise, style: Style) -> Self {
        Self::at(20, nodes, demise, style)
    }

    fn at(tick_hz: u32, nodes: usize, demise: Demise, style: Style) -> Self {
        let mut settings = settings();
        settings.rules.tick_hz = tick_hz;
        let bug = Bug {
            demise,
            style,
            is_fixed: Cell::new(false),
            bounces: Cell::new(0),
            survived: Cell::new(0),
        };
        let mut farm = Self {
            stage: Stage::new(std::time::Instant::now(), 1, settings),
            bug: Rc::new(bug),
            nodes: Vec::new(),
            started: 0,
        };
        // Its pictures of so many entities are slow, and the simulator has it watch poison.
        farm.stage.referee = None;
        farm.nodes = Vec::from_iter((0..nodes).map(|_| farm.start()));
        farm.run_for(4 * SECOND);
        farm
    }

    /// Each has a new name, as a pod does.
    fn start(&mut self) -> Peer {
        self.started += 1;
        let options = node::Options::new(format!("n{}", self.started)).class::<Thing>();
        let bug = self.bug.clone();
        self.stage.start_node(&options, move |step| bug.play(step))
    }

    fn run_for(&mut self, span: Duration) {
        let end = self.stage.time() + span;
        while self.stage.advance(end) {
            for seat in 0..self.nodes.len() {
                if self.stage.reap(self.nodes[seat]) {
                    self.nodes[seat] = self.start();
                }
            }
        }
    }

    #[track_caller]
    fn run_until(&mut self, what: &str, holds: impl Fn(&Self) -> bool) {
        let end = self.stage.time() + 120 * SECOND;
        while !holds(self) {
            assert!(self.stage.time() < end, "waited in vain for {what}");
            self.run_for(SECOND / 20);
        }
    }

    fn deaths(&self) -> u64 {
        self.stage.daemon().report().counters.node_deaths
    }

    fn kinds(&self) -> Vec<&'static str> {
        let items = self.stage.world().quarantine.items().values();
        items.map(|item| item.kind()).collect()
    }

    /// Waits for one more item, and for everything else to be stepped again. Returns the item's ID
    /// and its entity.
    #[track_caller]
    fn await_item(&mut self) -> (u64, EntityId) {
        let before = self.kinds().len();
        self.run_until("the quarantine", |farm| farm.kinds().len() > before);
        self.await_calm();
        let (id, item) = self
            .stage
            .world()
            .quarantine
            .items()
            .last_key_value()
            .unwrap();
        (*id, item.entity)
    }

    #[track_caller]
    fn await_calm(&mut self) {
        self.run_until("all to be stepped", |farm| {
            let cut = farm.stage.world().dump(None);
            let mut simulated = cut.entities.iter().filter(|it| !it.parked);
            simulated.all(|it| it.owner.is_some() && cut.tick.since(it.tick) <= 1)
        });
        let deaths = self.deaths();
        self.run_for(3 * SECOND);
        assert_eq!(self.deaths(), deaths, "nodes go on dying");
    }

    fn thing(&self, n: usize) -> EntityId {
        let mut all = Vec::from_iter(self.stage.all::<Thing>().iter().map(|it| it.0));
        all.sort();
        all[n]
    }

    /// The commit that does so gets through.
    fn curse(&mut self, ids: &[EntityId]) {
        self.bug.is_fixed.set(true);
        for &id in ids {
            (self.stage).on_owner(id, move |step| change(step, id, |it| it.health = CURSED));
        }
        self.run_for(SECOND / 5);
        self.bug.is_fixed.set(false);
    }

    fn log_in(&mut self, name: &str, data: &[u8]) -> Peer {
        (self.stage).add_player(name, data, client::Options::new().class::<Thing>())
    }

    /// The player sends an input in each tick.
    fn play(&mut self, name: &str) -> (Peer, EntityId) {
        let client = self.log_in(name, &[]);
        let avatar = self.stage.embarked(client);
        self.stage.client_mut(client).play(|connection, _, now| {
            (0..connection.inputs_due(now)).for_each(|_| _ = connection.send_input(&[0]));
        });
        self.run_for(SECOND);
        (client, avatar)
    }

    fn answers(&self, client: Peer) -> Vec<Result<(), String>> {
        let events = self.stage.client(client).events.iter();
        let answers = events.filter_map(|event| match event {
            client::Event::Answer { outcome, .. } => Some(outcome.clone().map(drop)),
            _ => None,
        });
        answers.collect()
    }

    #[track_caller]
    fn assert_kept_out(&mut self, client: Peer) {
        let why = self.stage.refusal(client);
        assert_eq!(why.kind, RefusalKind::Quarantined, "{why}");
    }

    fn send_poison_message(&mut self) -> EntityId {
        let [from, to] = [0, 399].map(|n| self.thing(n));
        self.stage.change(from, move |it| it.send(to, &[POISON]));
        to
    }
}

#[test]
fn each_kind_of_poison_costs_two_nodes_or_three_if_they_abort() {
    for kind in ["entity", "command", "input", "join", "letter", "message"] {
        for (nodes, demise) in [1, 3]
            .into_iter()
            .flat_map(|n| Demise::ALL.map(|it| (n, it)))
        {
            let mut farm = Farm::new(nodes, demise, Style::Due);
            let ((client, avatar), thing) = (farm.play("ann"), farm.thing(399));
            match kind {
                "entity" => farm.curse(&[thing]),
                "command" => drop(farm.stage.send_command(client, [POISON])),
                "input" => farm.stage.send_input(client, &[POISON]),
                "join" => drop(farm.log_in("bob", &[POISON])),
                "message" => drop(farm.send_poison_message()),
                _ => {
                    let (to, body) = (Target::Entity(thing), vec![POISON].into());
                    farm.stage
                        .daemon_mut()
                        .post_letter("a", to, body)
                        .unwrap()
                        .unwrap();
                }
            }
            let (_, entity) = farm.await_item();
            let expected = match kind {
                "command" | "input" => avatar,
                "join" => EntityId::WORLD,
                _ => thing,
            };
            let case = format!("{kind}, {demise:?}, {nodes} nodes");
            assert_eq!((farm.kinds(), entity), (vec![kind], expected), "{case}");
            assert_eq!(
                farm.deaths(),
                2 + u64::from(demise == Demise::Abort),
                "{case}"
            );
            farm.stage.send_command(client, [0]);
            farm.run_until(&case, |farm| farm.answers(client).last() == Some(&Ok(())));
            assert_eq!(farm.stage.reconnects(client), 0, "{case}");
        }
    }
}

#[test]
fn an_entity_stays_whole_through_a_restart_and_makes_up_its_ticks_when_released() {
    let mut farm = Farm::new(2, Demise::Panic, Style::Due);
    let [thing, other] = [7, 8].map(|n| farm.thing(n));
    farm.curse(&[thing]);
    let (id, _) = farm.await_item();
    farm.stage
        .change(other, move |it| it.send(thing, &[POISON]));
    farm.run_for(2 * SECOND);
    farm.stage.crash(Peer::DAEMON);
    farm.stage.restart(Peer::DAEMON);
    farm.run_for(8 * SECOND);

    let (status, cut) = (
        farm.stage.daemon().report().status,
        farm.stage.world().dump(Some(thing)),
    );
    assert_eq!(
        (farm.deaths(), status.quarantined, status.parked),
        (0, 1, 0)
    );
    assert!(cut.entities[0].quarantined && cut.entities[0].messages == 1);
    farm.bug.is_fixed.set(true);
    assert!(farm.stage.daemon_mut().release(id) && !farm.stage.daemon_mut().release(id));
    farm.await_calm();
    let [steps, others] = [thing, other].map(|id| farm.stage.read::<Thing>(id).unwrap().steps);
    assert!(
        steps.abs_diff(others) <= 1,
        "{steps} steps, and not {others}"
    );
    assert_eq!((farm.bug.survived.get(), farm.kinds().len()), (1, 0));
}

#[test]
fn a_message_in_quarantine_still_counts_and_goes_back_once_when_it_is_deleted() {
    let mut farm = Farm::new(2, Demise::Panic, Style::Due);
    let to = farm.send_poison_message();
    let (id, _) = farm.await_item();
    let messages = |farm: &Farm| farm.stage.world().dump(Some(to)).entities[0].messages;
    assert_eq!(messages(&farm), 1);
    assert!(farm.stage.daemon_mut().discard(id));
    farm.await_calm();
    assert_eq!((messages(&farm), farm.bug.bounces.get()), (0, 1));
}

#[test]
fn a_command_that_leaves_its_avatar_deadly_is_blamed_and_is_answered_only_once() {
    for demise in Demise::ALL {
        let mut farm = Farm::new(2, demise, Style::Due);
        let (client, avatar) = farm.play("ann");
        farm.stage.send_command(client, [CURSE]);
        let (id, _) = farm.await_item();
        let deaths = 2 + u64::from(demise == Demise::Abort);
        assert_eq!((farm.kinds(), farm.deaths()), (vec!["command"], deaths));

        farm.bug.is_fixed.set(true);
        farm.stage.daemon_mut().release(id);
        farm.await_calm();
        assert_eq!(farm.stage.read::<Thing>(avatar).unwrap().health, CURSED);
        assert!(matches!(&farm.answers(client)[..], [Err(why)] if why.contains("quarantine")));
    }
}

#[test]
fn a_player_whose_avatar_is_set_aside_is_told_so_and_plays_again_after_its_release() {
    for style in [Style::Due, Style::Input] {
        let mut farm = Farm::new(2, Demise::Panic, style);
        let (client, avatar) = farm.play("ann");
        farm.curse(&[avatar]);
        let (id, entity) = farm.await_item();
        assert_eq!(
            (farm.kinds(), entity, farm.deaths()),
            (vec!["entity"], avatar, 2)
        );
        farm.assert_kept_out(client);
        let again = farm.log_in("ann", &[]);
        farm.assert_kept_out(again);

        farm.bug.is_fixed.set(true);
        farm.stage.daemon_mut().release(id);
        farm.run_until("parking", |farm| {
            farm.stage.daemon().report().status.parked == 1
        });
        assert_eq!(farm.play("ann").1, avatar);
    }
}

#[test]
fn what_an_avatar_carries_takes_it_along_and_can_be_deleted_alone() {
    let mut farm = Farm::new(1, Demise::Panic, Style::Due);
    let ((_, ann), (bob, rider), sword) = (farm.play("ann"), farm.play("bob"), farm.thing(0));
    farm.stage.on_owner(ann, move |step| {
        [sword, rider].map(|child| step.attach(child, ann).unwrap())
    });
    farm.curse(&[sword]);
    let (id, entity) = farm.await_item();
    let aside = Vec::from_iter(farm.stage.world().quarantine.entities());
    assert_eq!((entity, aside), (sword, vec![ann, sword]));
    assert_eq!(*farm.stage.connection(bob).state(), State::Embarked);

    farm.stage.daemon_mut().discard(id);
    assert_eq!(farm.play("ann").1, ann);
    assert_eq!((farm.stage.read::<Thing>(sword), farm.deaths()), (None, 2));
}

#[test]
fn a_join_in_quarantine_keeps_its_player_out_and_makes_their_avatar_when_released() {
    let mut farm = Farm::new(2, Demise::Panic, Style::Due);
    let client = farm.log_in("ann", &[POISON]);
    let (id, _) = farm.await_item();
    farm.assert_kept_out(client);
    let again = farm.log_in("ann", &[POISON]);
    farm.assert_kept_out(again);
    farm.bug.is_fixed.set(true);
    farm.stage.daemon_mut().release(id);
    farm.await_calm();
    farm.play("ann");
    let entities = farm.stage.world().entities.count() as u32;
    assert_eq!((farm.bug.survived.get(), entities), (1, THINGS + 1));
}

#[test]
fn a_player_who_keeps_sending_poison_is_kept_out_and_their_erasure_empties_the_quarantine() {
    let mut farm = Farm::new(2, Demise::Panic, Style::Due);
    let (client, _) = farm.play("ann");
    (0..30).for_each(|_| _ = farm.stage.send_command(client, [POISON]));
    farm.run_until("three commands", |farm| farm.kinds().len() == 3);
    farm.assert_kept_out(client);
    farm.await_calm();
    assert_eq!((farm.kinds(), farm.deaths()), (vec!["command"; 3], 6));
    assert_eq!(farm.stage.daemon_mut().erase("ann"), Ok(Ok(true)));
    assert_eq!(farm.kinds().len(), 0);
}

#[test]
fn a_game_that_collects_its_events_and_has_a_loop_of_its_own_is_helped_as_well() {
    let mut farm = Farm::new(2, Demise::Panic, Style::Collecting);
    let ((client, _), thing) = (farm.play("ann"), farm.thing(123));
    farm.stage.send_command(client, [POISON]);
    farm.await_item();
    farm.curse(&[thing]);
    assert_eq!(farm.await_item().1, thing);
    assert_eq!(
        (farm.kinds(), farm.deaths()),
        (vec!["command", "entity"], 4)
    );
}

#[test]
fn poison_that_the_sdk_cannot_name_is_found_by_halving() {
    for (n, demise) in [0, 170, 399].into_iter().zip(Demise::ALL) {
        let mut farm = Farm::new(3, demise, Style::Late);
        let thing = farm.thing(n);
        farm.curse(&[thing]);
        assert_eq!((farm.await_item().1, farm.kinds().len()), (thing, 1));
        assert!(farm.deaths() <= 15, "{} deaths", farm.deaths());
    }
}

#[test]
fn an_entity_that_fails_only_now_and_then_is_found_too() {
    for ticks in [20, 300] {
        let mut farm = Farm::new(3, Demise::Panic, Style::Every(ticks));
        farm.run_for(8 * SECOND);
        let thing = farm.thing(5);
        farm.curse(&[thing]);
        assert_eq!((farm.await_item().1, farm.deaths()), (thing, 2), "{ticks}");
    }
}

#[test]
fn an_avatar_that_fails_only_now_and_then_has_none_of_its_inputs_blamed() {
    let mut farm = Farm::new(3, Demise::Panic, Style::Every(20));
    let (_, avatar) = farm.play("ann");
    farm.curse(&[avatar]);
    farm.await_item();
    assert_eq!((farm.kinds(), farm.deaths()), (vec!["entity"], 2));
}

#[test]
fn a_command_that_hangs_the_game_is_found_at_a_high_tick_rate_too() {
    let mut farm = Farm::at(120, 3, Demise::Hang, Style::Due);
    let (client, _) = farm.play("ann");
    farm.stage.send_command(client, [POISON]);
    farm.await_item();
    assert_eq!((farm.kinds(), farm.deaths()), (vec!["command"], 2));
}

#[test]
fn a_player_whose_avatar_sends_poison_is_kept_out_and_not_the_one_who_gets_it() {
    let mut farm = Farm::new(2, Demise::Panic, Style::Due);
    let ((ann, from), (bob, to)) = (farm.play("ann"), farm.play("bob"));
    (farm.stage).change(from, move |it| {
        (0..3).try_for_each(|_| it.send(to, &[POISON]))
    });
    farm.run_until("three items", |farm| farm.kinds().len() == 3);
    farm.assert_kept_out(ann);
    farm.stage.daemon_mut().erase("ann").unwrap().unwrap();
    farm.await_calm();
    assert_eq!(farm.kinds(), ["message"; 3]);
    assert_eq!(*farm.stage.connection(bob).state(), State::Embarked);
}

#[test]
fn a_node_that_fails_on_whatever_it_is_given_gets_nothing_set_aside_in_minutes() {
    let mut farm = Farm::new(2, Demise::Panic, Style::Due);
    let options = node::Options::new("broken").class::<Thing>();
    farm.stage
        .start_node(&options, |step| match step.next_due() {
            Some(_) => Err(Demise::Panic.error()),
            None => Ok(()),
        });
    farm.run_for(240 * SECOND);
    let (kinds, deaths) = (farm.kinds(), farm.deaths());
    assert!(
        kinds.is_empty() && (8..20).contains(&deaths),
        "{kinds:?} after {deaths} deaths"
    );
}

#[test]
fn several_poison_entities_cost_two_nodes_each() {
    let mut farm = Farm::new(3, Demise::Panic, Style::Due);
    let things = [1, 2, 3, 200, 398].map(|n| farm.thing(n));
    farm.curse(&things);
    farm.run_until("all five", |farm| farm.kinds().len() == 5);
    farm.await_calm();
    assert_eq!(farm.deaths(), 10);
}

#[test]
fn nodes_that_are_killed_at_any_interval_get_nothing_set_aside() {
    for (nodes, millis) in [(1, 1300), (1, 1700), (1, 2400), (3, 400), (3, 1100)] {
        let mut farm = Farm::new(nodes, Demise::Abort, Style::Due);
        farm.play("ann");
        for seat in (0..nodes).cycle().take(20) {
            farm.stage.crash(farm.nodes[seat]);
            farm.nodes[seat] = farm.start();
            farm.run_for(Duration::from_millis(millis));
        }
        farm.await_calm();
        assert_eq!(farm.kinds(), [""; 0], "{nodes} nodes, every {millis} ms");
    }
}

#[test]
fn killing_the_fullest_node_again_and_again_sets_nothing_aside_and_holds_nothing_back_for_long() {
    for (millis, slowness) in [(1250, 0), (1400, 0), (1600, 0), (3000, 6), (2200, 3)] {
        let mut farm = Farm::new(3, Demise::Abort, Style::Due);
        let entity_time = Duration::from_millis(50) * slowness / (THINGS / 3);
        for _ in 0..40 {
            for &node in &farm.nodes {
                farm.stage.node_mut(node).entity_time = entity_time;
            }
            farm.run_for(Duration::from_millis(millis));
            let fullest = (0..3).max_by_key(|seat| owned_by(&farm.stage, farm.nodes[*seat]));
            let seat = fullest.unwrap();
            farm.stage.crash(farm.nodes[seat]);
            farm.nodes[seat] = farm.start();
        }
        farm.run_for(22 * SECOND);
        let unowned = farm.stage.daemon().report().status.unowned;
        assert_eq!((farm.kinds(), unowned), (vec![], 0), "every {millis} ms");
    }
}

#[test]
fn a_build_that_fails_on_everything_halts_the_quarantine_and_its_fix_brings_the_world_back() {
    let mut farm = Farm::new(3, Demise::Panic, Style::Due);
    let things = Vec::from_iter((0..400).step_by(5).map(|n| farm.thing(n)));
    farm.curse(&things);
    let is_halted = |farm: &Farm| farm.stage.daemon().report().status.quarantine_halted;
    farm.run_until("the halt", is_halted);
    let aside = farm.kinds().len();
    farm.run_for(10 * SECOND);
    assert!(aside < 16 && farm.kinds().len() == aside, "{aside} items");
    farm.bug.is_fixed.set(true);
    farm.await_calm();
}

#[test]
fn a_hung_node_does_not_rejoin_while_it_hangs() {
    let mut farm = Farm::new(3, Demise::Hang, Style::Due);
    // No supervisor notices a hang.
    farm.nodes.clear();
    let thing = farm.thing(9);
    farm.curse(&[thing]);
    farm.await_item();
    farm.run_for(10 * SECOND);
    assert_eq!(
        (farm.deaths(), farm.stage.daemon().node_names().len()),
        (2, 1)
    );
}

#[test]
fn an_entity_in_quarantine_is_mended_there_and_then_runs_on_the_same_build() {
    use crate::edits::{edit, heal};
    use quadmesh::world::EventKind::{EntityDeleted, EntityEdited, QuarantineDeleted, Quarantined};

    let mut farm = Farm::new(3, Demise::ALL[0], Style::Due);
    let [first, second] = [0, 1].map(|n| farm.stage.all::<Thing>()[n].0);
    heal(&mut farm.stage, first, CURSED, None).unwrap();
    let (item, entity) = farm.await_item();
    assert_eq!(entity, first);
    heal(&mut farm.stage, first, 1, Some(20.0)).unwrap();
    farm.run_for(SECOND);
    assert_eq!(
        (farm.kinds(), farm.stage.owner(first)),
        (vec!["entity"], None)
    );
    let deaths = farm.deaths();
    farm.stage.daemon_mut().release(item);
    farm.run_for(2 * SECOND);
    assert!(farm.stage.owner(first).is_some() && farm.deaths() == deaths);

    heal(&mut farm.stage, second, CURSED, None).unwrap();
    farm.await_item();
    edit(
        &mut farm.stage,
        second,
        &quadmesh::world::EntityEdit::Delete,
    )
    .unwrap();
    assert!(farm.kinds().is_empty() && farm.stage.world().entities.parked() == 0);
    let events = farm.stage.world().events.before(u64::MAX);
    let events = events.filter(|it| it.about.entity == Some(second));
    let kinds = Vec::from_iter(events.map(|it| it.kind));
    assert_eq!(
        kinds,
        [QuarantineDeleted, EntityDeleted, Quarantined, EntityEdited]
    );
}
