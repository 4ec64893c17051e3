use std::cell::RefCell;
use std::rc::Rc;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemState;
use bevy_math::Quat;
use bevy_quadmesh::node::{RefusedCause, options, run_step};
use bevy_quadmesh::prelude::*;
use bevy_transform::prelude::Transform;
use quadmesh::node::{Error, Options};
use quadmesh::sim::{Peer, Stage, small_world};
use quadmesh::{EntityError, EntityId, Position};

use crate::game::{self, Pedlar};

const SECOND: Duration = Duration::from_secs(1);

type Line = Box<dyn FnOnce(&mut World) + Send + Sync>;

/// What a test has a system do in the next step, and all that was refused.
#[derive(Resource, Default)]
struct Script(Vec<Line>, Vec<RefusedCause>);

fn play_script(world: &mut World, refused: &mut SystemState<MessageReader<Refused>>) {
    let refused = Vec::from_iter(refused.get_mut(world).unwrap().read().map(|it| it.cause));
    world.resource_mut::<Script>().1.extend(refused);
    for line in std::mem::take(&mut world.resource_mut::<Script>().0) {
        line(world);
    }
}

/// Two nodes, with their border at x = 128.
struct Market {
    stage: Stage,
    nodes: [(Peer, Rc<RefCell<App>>); 2],
}

impl Market {
    fn new(force_every: Option<u64>) -> Self {
        let mut settings = small_world(256.0, 32.0, 4.0);
        settings.handoff.force_every = force_every;
        let mut stage = Stage::new(Instant::now(), 1, settings);
        let nodes = [("west", 0.0), ("east", 128.0)].map(|(name, x)| {
            let mut app = App::new();
            app.add_plugins((NodePlugin::simulated(), game::shared, game::rules));
            app.init_resource::<Script>()
                .add_systems(MeshEvents, play_script);
            let area = Options::new(name).area(
                Position::new(x, 0.0, 0.0),
                Position::new(x + 128.0, 256.0, 0.0),
            );
            let (options, app) = (options(app.world(), area), Rc::new(RefCell::new(app)));
            let own = app.clone();
            let node = stage.start_node(&options, move |step| {
                run_step(own.borrow_mut().world_mut(), step);
                Ok(())
            });
            (node, app)
        });
        stage.run_for(2 * SECOND);
        Self { stage, nodes }
    }

    /// Has a system do something, and waits for that to be committed.
    fn with<T: Send + 'static>(
        &mut self,
        node: usize,
        change: impl FnOnce(&mut World) -> T + Send + Sync + 'static,
    ) -> T {
        let (sender, outcome) = mpsc::channel();
        let line: Line = Box::new(move |world| sender.send(change(world)).unwrap());
        (self.nodes[node]
            .1
            .borrow_mut()
            .world_mut()
            .resource_mut::<Script>()
            .0)
            .push(line);
        self.stage.run_ticks(3);
        outcome.try_recv().unwrap()
    }

    fn refusals(&mut self, node: usize) -> Vec<RefusedCause> {
        self.with(node, move |world| {
            std::mem::take(&mut world.resource_mut::<Script>().1)
        })
    }

    fn spawn(&mut self, node: usize, x: f32, pedlar: Pedlar) -> EntityId {
        let entity = self.with(node, move |it| {
            it.spawn((pedlar, Transform::from_xyz(x, 60.0, 0.0))).id()
        });
        self.with(node, move |it| it.get::<MeshId>(entity).unwrap().get())
    }

    fn pedlar(&self, id: EntityId) -> Pedlar {
        self.stage.read(id).unwrap()
    }
}

fn entity(world: &mut World, id: EntityId) -> EntityWorldMut<'_> {
    world.entity_mut(world.resource::<MeshEntities>().get(id).unwrap())
}

#[test]
fn every_tick_runs_once_and_every_coin_arrives_once_through_handoffs_slow_steps_and_a_death() {
    let mut market = Market::new(Some(10));
    let creditor = market.spawn(0, 120.0, Pedlar::default());
    let debtor = Pedlar {
        coins: 150,
        speed: 0.25,
        creditor: Some(creditor),
        ..Pedlar::default()
    };
    let debtor = market.spawn(1, 130.0, debtor);
    market.stage.node_mut(market.nodes[0].0).step_time = Duration::from_millis(120);
    market.stage.run_for(5 * SECOND);
    market.stage.crash(market.nodes[0].0);
    market.stage.run_for(8 * SECOND);
    let [creditor, debtor] = [creditor, debtor].map(|id| market.pedlar(id));
    assert_eq!(
        [creditor.coins, debtor.coins, creditor.skips, debtor.skips],
        [150, 0, 0, 0]
    );
    assert!(market.stage.world().tick().0 - debtor.tick <= 1);
    assert!(market.stage.daemon().report().counters.handoffs["forced"] > 5);
}

#[test]
fn an_entity_is_a_ghost_then_owned_then_gone_and_is_one_bevy_entity_meanwhile() {
    let mut market = Market::new(None);
    let id = market.spawn(
        0,
        10.0,
        Pedlar {
            speed: 1.0,
            ..Pedlar::default()
        },
    );
    let mut seen = Vec::new();
    for _ in 0..80 {
        seen.push([0, 1].map(|node| {
            let app = market.nodes[node].1.borrow();
            let entity = app.world().resource::<MeshEntities>().get(id);
            entity.map(|it| (it, app.world().get::<Ghost>(it).is_some()))
        }));
        market.stage.run_ticks(3);
    }
    let ways = [0, 1].map(|node| {
        let mut way = Vec::from_iter(seen.iter().map(|it| it[node]));
        way.dedup();
        assert!(
            way.iter()
                .flatten()
                .all(|it| Some(it.0) == way[1].map(|it| it.0))
        );
        Vec::from_iter(way.into_iter().map(|it| it.map(|it| it.1)))
    });
    assert_eq!(
        ways,
        [
            [Some(false), Some(true), None],
            [None, Some(true), Some(false)]
        ]
    );
}

#[test]
fn a_change_a_turn_and_a_despawn_are_committed_but_not_those_of_a_ghost() {
    let mut market = Market::new(None);
    let [id, _] =
        [(0, 120.0), (1, 135.0)].map(|(node, x)| market.spawn(node, x, Pedlar::default()));
    for (node, coins) in [(0, 7), (1, 9)] {
        market.with(node, move |world| {
            entity(world, id).get_mut::<Pedlar>().unwrap().coins = coins
        });
    }
    let turn = Quat::from_rotation_z(1.0);
    market.with(0, move |world| {
        entity(world, id).get_mut::<Transform>().unwrap().rotation = turn
    });
    market.with(1, move |world| entity(world, id).despawn());
    assert_eq!(market.pedlar(id).coins, 7);
    let ghost = market.with(1, move |world| {
        let ghost = entity(world, id);
        (
            ghost.get::<Pedlar>().unwrap().coins,
            ghost.get::<Transform>().unwrap().rotation,
        )
    });
    assert!(ghost.0 == 7 && ghost.1.angle_between(turn) < 0.01);

    market.with(0, move |world| entity(world, id).despawn());
    assert_eq!(market.stage.position(id), None);
    assert_eq!(
        market.with(1, move |world| world.query::<&Pedlar>().iter(world).count()),
        1
    );
}

#[test]
fn what_the_step_refuses_is_undone_and_reported_and_the_node_goes_on() {
    let mut market = Market::new(None);
    let id = market.spawn(0, 20.0, Pedlar::default());
    let outside = market.with(0, move |world| {
        entity(world, id)
            .get_mut::<Transform>()
            .unwrap()
            .translation
            .y = f32::NAN;
        world
            .spawn((Pedlar::default(), Transform::from_xyz(-5.0, 0.0, 0.0)))
            .id()
    });
    market.with(0, move |world| {
        assert!(world.get_entity(outside).is_err());
        assert_eq!(
            entity(world, id).get::<Transform>().unwrap().translation.y,
            60.0
        );
    });
    let refusals = market.refusals(0);
    assert!(matches!(
        refusals[0],
        RefusedCause::Step(Error::Entity(EntityError::OutsideWorld { .. }))
    ));
    assert_eq!(
        refusals[1..],
        [RefusedCause::Step(EntityError::NotFinite.into())]
    );
    assert_eq!(market.stage.daemon().report().counters.node_deaths, 0);
}

#[test]
fn a_queued_task_reaches_the_step_and_its_timer_comes_as_mail() {
    let mut market = Market::new(None);
    let id = market.spawn(0, 20.0, Pedlar::default());
    market.with(0, move |world| {
        let mut queue = world.resource_mut::<StepQueue>();
        queue.push(move |step, _| step.set_timer(id, "wage", step.tick() + 10, b""));
    });
    market.stage.run_for(SECOND);
    assert_eq!(market.pedlar(id).coins, 1);
}

#[test]
fn what_is_done_between_steps_is_undone_whole() {
    let mut market = Market::new(None);
    let [payer, gone] = [20.0, 30.0].map(|x| {
        market.spawn(
            0,
            x,
            Pedlar {
                coins: 5,
                ..Pedlar::default()
            },
        )
    });
    {
        let app = &mut *market.nodes[0].1.borrow_mut();
        entity(app.world_mut(), payer)
            .get_mut::<Pedlar>()
            .unwrap()
            .coins = 0;
        entity(app.world_mut(), gone).despawn();
        app.world_mut()
            .spawn((Pedlar::default(), Transform::from_xyz(9.0, 9.0, 0.0)));
        let (from, to, body) = (payer, gone.into(), "coin".into());
        app.world_mut().write_message(SendMail { from, to, body });
    }
    assert_eq!(market.refusals(0), [RefusedCause::BetweenSteps]);
    let coins =
        |world: &mut World| Vec::from_iter(world.query::<&Pedlar>().iter(world).map(|it| it.coins));
    assert_eq!(market.with(0, coins), [5, 5]);
    assert_eq!(
        Vec::from_iter(market.stage.all::<Pedlar>().iter().map(|it| it.1.coins)),
        [5, 5]
    );
}

#[test]
fn mail_that_cannot_be_sent_comes_back_in_the_same_step_and_its_sender_stays() {
    let mut market = Market::new(None);
    let from = market.spawn(0, 20.0, Pedlar::default());
    market.with(0, move |world| {
        let (to, body) = (from.into(), vec![0; 1 << 20].into());
        world.write_message(SendMail { from, to, body });
        entity(world, from).despawn();
    });
    assert_eq!(market.pedlar(from).coins, 1);
}

#[test]
fn an_entity_outlives_a_bevy_parent_that_leaves_and_its_transform_stops_at_the_worlds_edge() {
    let mut market = Market::new(None);
    let heading = quadmesh::Rotation([0.0, 0.0, 1.0, 0.0]);
    let child = market.spawn(
        0,
        5.0,
        Pedlar {
            speed: -1.0,
            heading,
            ..Pedlar::default()
        },
    );
    let parent = market.spawn(
        0,
        110.0,
        Pedlar {
            speed: 1.0,
            ..Pedlar::default()
        },
    );
    market.with(0, move |world| {
        let parent = entity(world, parent).id();
        entity(world, child).insert(ChildOf(parent));
    });
    market.stage.run_for(7 * SECOND);
    let x = market.with(0, move |world| {
        assert_eq!(world.resource::<MeshEntities>().get(parent), None);
        entity(world, child)
            .get::<Transform>()
            .unwrap()
            .translation
            .x
    });
    assert_eq!((x, market.pedlar(child).heading), (0.0, heading));
}
