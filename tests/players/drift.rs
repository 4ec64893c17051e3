//! The short cuts that rest on how far entities have moved, against a model that takes none.

use fastrand::Rng;
use quadmesh::client::Replica;
use quadmesh::model::{
    Class, ClassId, EntityId, Grid, Handle, NodeId, Point, Rect, Rules, SpaceId, Spot,
};
use quadmesh::replication::{Encoder, View, Viewer};
use quadmesh::wire::client::InputPacket;
use quadmesh::wire::mesh::{Commit, Spawn};
use quadmesh::wire::snapshot::Inputs;
use quadmesh::wire::{State, Update, UpdateWriter};
use quadmesh::world::{CommitError, Slot, Start, World};

quadmesh::class! { struct Mote as "mote" {} }

const SIDE: i32 = 4096;
/// A step of up to 8 is then a drift.
const TILE: i32 = 256;

struct Crowd {
    world: World,
    node: NodeId,
    first_id: u64,
    /// By handle.
    points: Vec<Point>,
    random: Rng,
}

fn spot(point: Point) -> Spot {
    let space = SpaceId::WORLD;
    Spot { space, point }
}

impl Crowd {
    fn new(seed: u64, count: usize) -> Self {
        let rules = Rules {
            grid: Grid::new([0.0; 2], [SIDE.into(); 2], 1).unwrap(),
            tick_hz: 20,
            ghost_radius: TILE,
            handoff_margin: 0,
        };
        let mut world = World::new(rules, TILE, Start::default());
        let node = world.attach_node(&[Mote::spec()]).unwrap();
        let mut crowd = Self {
            first_id: world.grant_ids(node).unwrap().start,
            world,
            node,
            points: Vec::new(),
            random: Rng::with_seed(seed),
        };
        crowd.spawn(count);
        crowd
    }

    fn slot(&self, handle: u64) -> Slot {
        self.world
            .table()
            .find(EntityId(self.first_id + handle))
            .unwrap()
    }

    fn anywhere(&mut self) -> Point {
        Point::new(self.random.i32(0..SIDE), self.random.i32(0..SIDE), 0)
    }

    fn commit(&mut self, commit: Commit) -> Result<(), CommitError> {
        let tick = self.world.tick() + 1;
        self.world.begin_tick(tick);
        self.world
            .commit(self.node, Commit { tick, ..commit })
            .map(drop)
    }

    fn spawn(&mut self, count: usize) {
        let mut commit = Commit::default();
        for _ in 0..count {
            let (handle, point) = (self.points.len() as u32, self.anywhere());
            self.points.push(point);
            commit.spawns.push(Spawn {
                entity: EntityId(self.first_id + u64::from(handle)),
                handle: Handle(handle),
                class: ClassId(1),
                spot: Some(spot(point)),
                state: State::default(),
            });
        }
        self.commit(commit).unwrap();
    }

    fn teleport(&mut self, handle: usize, to: Point) {
        self.points[handle] = to;
        let teleports = vec![(Handle(handle as u32), spot(to))];
        self.commit(Commit {
            teleports,
            ..Commit::default()
        })
        .unwrap();
    }

    fn move_to(&mut self, points: Vec<Point>) -> Result<(), CommitError> {
        let mut writer = UpdateWriter::default();
        for (handle, (to, from)) in (0..).map(Handle).zip(points.iter().zip(&self.points)) {
            let step = to.wrapping_sub(*from);
            writer.put(Update {
                handle,
                step,
                fields: 0,
            });
        }
        let updates = writer.finish();
        self.commit(Commit {
            updates,
            ..Commit::default()
        })?;
        self.points = points;
        Ok(())
    }

    /// Each keeps its heading, so that drifts add up. Now and then one leaps.
    fn walk(&mut self, pace: i32) {
        let bounds = self.world.rules().grid.bounds;
        let heading = |at: usize| [-pace, pace][at % 2];
        let walked = self.points.iter().enumerate();
        let walked = walked
            .map(|(at, from)| bounds.shift(*from, Point::new(heading(at), heading(at / 2), 0)));
        let mut points: Vec<_> = walked.collect();
        if self.random.u8(..8) == 0 {
            let leaper = self.random.usize(1..points.len());
            points[leaper] = self.anywhere();
        }
        self.move_to(points).unwrap();
    }
}

/// It plays the first of a crowd, and acknowledges each snapshot by the next.
#[derive(Default)]
struct Player {
    view: View,
    replica: Replica,
    input_packet: InputPacket,
}

impl Player {
    fn serve(&mut self, crowd: &Crowd, focus: Rect, budget: usize) {
        let viewer = Viewer {
            avatar: Some(crowd.slot(0)),
            vehicle: None,
            groups: &[],
            focus: Some(focus),
            relevant: &[],
            inputs: Inputs::default(),
            budget,
            interval: 1,
            can_stream: true,
        };
        let world = &crowd.world.entities;
        self.view.acknowledge(&self.input_packet, world.published());
        Encoder::new(1200).serve(
            (world, &Default::default()),
            &mut self.view,
            &viewer,
            |_, snapshot| {
                let number = self.replica.apply(snapshot, &world.rules().grid);
                self.input_packet.acknowledge(number.unwrap());
            },
        );
    }
}

#[test]
fn far_entities_get_their_turn_when_only_the_near_ones_fit_a_frame() {
    let (mut crowd, mut player) = (Crowd::new(1, 400), Player::default());
    crowd.teleport(0, Point::new(SIDE / 2, SIDE / 2, 0));
    let focus = Rect::around(crowd.points[0], 900);
    let mut fresh = vec![0; crowd.points.len()];
    for frame in 0..100 {
        let bounds = crowd.world.rules().grid.bounds;
        let onward = |from: &Point| bounds.shift(*from, Point::new(1, 0, 0));
        crowd
            .move_to(crowd.points.iter().map(onward).collect())
            .unwrap();
        crowd.world.publish();
        player.view.set_far_interval(4);
        player.serve(&crowd, focus, if frame < 10 { 10_000 } else { 200 });
        let seen: Vec<_> = player.replica.entities().map(|it| it.1).collect();
        for (handle, point) in crowd.points.iter().enumerate() {
            if seen.contains(point) || !focus.contains(*point) {
                fresh[handle] = frame;
            }
            assert!(
                frame - fresh[handle] < 40,
                "{handle} starves at frame {frame}"
            );
        }
    }
}

#[test]
fn a_view_has_all_that_is_in_focus_in_each_of_its_frames_however_it_came_there() {
    for seed in 0..6 {
        let mut crowd = Crowd::new(seed, 400);
        crowd.teleport(0, Point::new(SIDE * 3 / 4, SIDE * 3 / 4, 0));
        let mut player = Player::default();
        for frame in 0..400 {
            // Some frames hold several commits.
            for _ in 0..crowd.random.u8(1..4) {
                crowd.walk([1, 3, 8][seed as usize % 3] * [1, -1][frame / 50 % 2]);
            }
            let (someone, somewhere) = (crowd.random.usize(..400), crowd.anywhere());
            match crowd.random.u8(..20) {
                0 => crowd.spawn(1),
                1 => crowd.teleport(someone, somewhere),
                _ => {}
            }
            crowd.world.publish();
            if crowd.random.u8(..4) == 0 {
                continue;
            }
            // What leaves a narrowed focus must be found again when it widens, with no search.
            let radius = [900, 900, 700][frame / 5 % 3];
            let focus = Rect::around(crowd.points[0], radius);
            player.serve(&crowd, focus, 10_000);
            for (handle, point) in (0..).zip(&crowd.points) {
                let slot = crowd.slot(handle);
                let seats = player.view.held().filter(|held| held.0 == slot).count();
                let due = usize::from(focus.contains(*point))..=1;
                assert!(
                    due.contains(&seats),
                    "seed {seed}, frame {frame}: {handle} has {seats}"
                );
            }
        }
    }
}

#[test]
fn a_thinned_view_is_true_in_its_middle_in_every_frame_however_things_came_there() {
    for seed in 0..6 {
        let (mut crowd, mut player) = (Crowd::new(seed, 400), Player::default());
        crowd.teleport(0, Point::new(SIDE * 3 / 4, SIDE * 3 / 4, 0));
        player.view.set_far_interval(4);
        let (mut aside, mut thinned) = (0, 0);
        for frame in 0..300 {
            for _ in 0..crowd.random.u8(1..3) {
                crowd.walk([1, 3, 8][seed as usize % 3] * [1, -1][frame / 50 % 2]);
            }
            match crowd.random.u8(..20) {
                0 => crowd.spawn(1),
                1..4 => aside = crowd.random.i32(-40..40),
                _ => {}
            }
            crowd.world.publish();
            let centre = crowd.points[0].wrapping_add(Point::new(aside, 0, 0));
            let [focus, middle] = [900, 448].map(|radius| Rect::around(centre, radius));
            player.serve(&crowd, focus, 10_000);
            let seen: Vec<_> = player.replica.entities().map(|it| it.1).collect();
            let mut stale = crowd.points.iter().filter(|it| !seen.contains(it));
            thinned += usize::from(stale.clone().any(|it| focus.contains(*it)));
            let missed = stale.find(|it| middle.contains(**it));
            assert_eq!(missed, None, "seed {seed}, frame {frame}");
        }
        assert!(thinned > 150, "only {thinned} frames were thinned");
    }
}

#[test]
fn a_move_is_refused_exactly_if_it_would_leave_the_world() {
    let (mut crowd, mut refusals) = (Crowd::new(1, 1), 0);
    for turn in 0..20_000 {
        if crowd.random.u8(..50) == 0 {
            let to = crowd.anywhere();
            crowd.teleport(0, to);
        }
        let pace = [1, -1][turn / 500 % 2] * (crowd.random.i32(0..200) >> crowd.random.u8(..8));
        let step = [Point::new(pace, 0, 0), Point::new(0, pace, 0)][turn / 1000 % 2];
        let to = crowd.points[0].wrapping_add(step);
        let is_inside = crowd.world.rules().grid.bounds.contains(to);
        let outside = CommitError::Outside(EntityId(crowd.first_id));
        assert_eq!(
            crowd.move_to(vec![to]).err(),
            (!is_inside).then_some(outside)
        );
        refusals += usize::from(!is_inside);
    }
    assert!(refusals > 100, "{refusals}");
}
