//! A world of marchers that a test moves by hand, and a client of it on a line that it controls.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;
use quadmesh::client::{Event, Replica};
use quadmesh::model::{
    Class, ClassId, EntityId, FieldType, Grid, Handle, NodeId, Point, Rect, Rotation, Rules,
    SpaceId, Spot, Tick, Value, Vector, Visibility,
};
use quadmesh::replication::{Crowd, Encoder, View, Viewer};
use quadmesh::transport::MAX_DATAGRAM_PAYLOAD;
use quadmesh::wire::client::InputPacket;
use quadmesh::wire::mesh::{Commit, Spawn};
use quadmesh::wire::{State, Update, UpdateWriter, put_value};
use quadmesh::world::{Start, World};

quadmesh::class! {
    struct Marcher as "marcher" {
        banner: u32 => Everyone + Far,
        breath: u32 => Everyone,
        purse: u32 => Player,
        heading: Rotation => Everyone + Far,
        velocity: Vector => Everyone,
    }
}

/// The numbers of its fields.
pub const BANNER: usize = 0;
pub const BREATH: usize = 1;
pub const PURSE: usize = 2;
pub const HEADING: usize = 3;
pub const VELOCITY: usize = 4;

/// Grid steps in a unit.
pub const UNIT: i32 = 256;
const SIDE: i32 = 2048 * UNIT;

#[derive(Clone, Debug)]
pub struct Body {
    pub point: Point,
    pub values: Vec<Value>,
    pub visibility: Visibility,
    /// In radians, and grid steps a tick.
    pub course: f64,
    pub speed: f64,
}

pub struct Throng {
    pub world: World,
    node: NodeId,
    first_id: u64,
    /// By handle, which is never used again. The first is the client's avatar.
    pub bodies: BTreeMap<u32, Body>,
    committed: BTreeMap<u32, Body>,
    spawned: u32,
    /// They turn back at its edge.
    pub pen: Rect,
    /// Whose next move is a teleport.
    pub teleported: Vec<u32>,
    pub random: Rng,
}

fn spot(point: Point) -> Spot {
    let space = SpaceId::WORLD;
    Spot { space, point }
}

impl Throng {
    /// `count` marchers in a square of `side` units, at a walking pace.
    pub fn new(seed: u64, count: usize, side: i32) -> Self {
        let rules = Rules {
            grid: Grid::new([0.0; 2], [(SIDE / UNIT).into(); 2], UNIT as u32).unwrap(),
            tick_hz: 20,
            ghost_radius: 64 * UNIT,
            handoff_margin: 0,
        };
        let mut world = World::new(rules, 64 * UNIT, Start::default());
        let node = world.attach_node(&[Marcher::spec()]).unwrap();
        let mut throng = Self {
            first_id: world.grant_ids(node).unwrap().start,
            world,
            node,
            bodies: BTreeMap::new(),
            committed: BTreeMap::new(),
            spawned: 0,
            pen: Rect::around(Point::new(500 * UNIT, 500 * UNIT, 0), side * UNIT / 2),
            teleported: Vec::new(),
            random: Rng::with_seed(seed),
        };
        for _ in 0..count {
            let point = throng.anywhere();
            throng.spawn(point);
        }
        throng.commit();
        throng
    }

    pub fn id(&self, handle: u32) -> EntityId {
        EntityId(self.first_id + u64::from(handle))
    }

    pub fn handle(&self, id: EntityId) -> u32 {
        (id.0 - self.first_id) as u32
    }

    pub fn anywhere(&mut self) -> Point {
        let [x, y] = [0, 1].map(|axis| self.random.i32(self.pen.min[axis]..self.pen.max[axis]));
        Point::new(x, y, 0)
    }

    /// Any but the avatar.
    pub fn anyone(&mut self) -> u32 {
        let at = self.random.usize(1..self.bodies.len());
        *self.bodies.keys().nth(at).unwrap()
    }

    pub fn body(&mut self, handle: u32) -> &mut Body {
        self.bodies.get_mut(&handle).unwrap()
    }

    pub fn spawn(&mut self, point: Point) -> u32 {
        let mut values = vec![Value::Unset; VELOCITY + 1];
        values[..=PURSE].fill(Value::Uint(1));
        let body = Body {
            point,
            values,
            visibility: Visibility::default(),
            course: self.random.f64() * 6.3,
            speed: 64.0,
        };
        self.bodies.insert(self.spawned, body);
        self.spawned += 1;
        self.spawned - 1
    }

    pub fn march(&mut self) {
        for body in self.bodies.values_mut().filter(|it| it.speed > 0.0) {
            body.course += (self.random.f64() - 0.5) * 0.2;
            let (y, x) = body.course.sin_cos();
            let step = Point::new((x * body.speed) as i32, (y * body.speed) as i32, 0);
            match body.point.wrapping_add(step) {
                to if self.pen.contains(to) || !self.pen.contains(body.point) => body.point = to,
                _ => body.course += 3.0,
            }
        }
    }

    /// Has those that march climb, face their way, and breathe.
    pub fn strut(&mut self) {
        let breath = Value::Uint(self.world.tick().0);
        for body in self.bodies.values_mut().filter(|it| it.speed > 0.0) {
            let ((y, x), (z, w)) = (body.course.sin_cos(), (body.course / 2.0).sin_cos());
            let velocity = [x, y, 0.0].map(|it| ((it * 1280.0).round() / 256.0 + 0.0) as f32);
            body.point.z += (x * 20.0) as i32;
            body.values[HEADING] = Rotation([0.0, 0.0, z as f32, w as f32]).to_value();
            body.values[VELOCITY] = Vector(velocity).to_value();
            if self.random.u8(..4) == 0 {
                body.values[BREATH] = breath.clone();
            }
        }
    }

    /// Commits and publishes all that has changed among the bodies.
    pub fn commit(&mut self) {
        let tick = self.world.tick() + 1;
        let (mut commit, mut updates) = (Commit::default(), UpdateWriter::default());
        for (&number, body) in &self.bodies {
            let handle = Handle(number);
            let before = self.committed.get(&number);
            if body.visibility != before.map(|it| it.visibility.clone()).unwrap_or_default() {
                commit.visibility.push((handle, body.visibility.clone()));
            }
            let Some(before) = before else {
                commit.spawns.push(Spawn {
                    entity: self.id(number),
                    handle,
                    class: ClassId(1),
                    spot: Some(spot(body.point)),
                    state: State(body.values.clone()),
                });
                continue;
            };
            let mut step = body.point.wrapping_sub(before.point);
            if self.teleported.contains(&number) {
                commit.teleports.push((handle, spot(body.point)));
                step = Point::default();
            }
            let changed =
                (0..body.values.len()).filter(|at| body.values[*at] != before.values[*at]);
            let fields = changed.clone().map(|at| 1 << at).sum();
            if fields != 0 || step != Point::default() {
                let out = updates.put(Update {
                    handle,
                    step,
                    fields,
                });
                changed.for_each(|at| put_value(out, &body.values[at]));
            }
        }
        let gone = self
            .committed
            .keys()
            .filter(|it| !self.bodies.contains_key(it));
        commit.despawns = gone.map(|it| Handle(*it)).collect();
        (commit.tick, commit.updates) = (tick, updates.finish());
        self.world.begin_tick(tick);
        self.world.commit(self.node, commit).unwrap();
        self.world.publish();
        self.committed.clone_from(&self.bodies);
        self.teleported.clear();
    }
}

/// It plays the first marcher.
pub struct Spectator {
    pub view: View,
    pub crowd: Crowd,
    encoder: Encoder,
    pub replica: Replica,
    /// In units.
    pub radius: i32,
    /// Bytes for each frame.
    pub budget: usize,
    /// The share of datagrams that are lost each way, and the frames that an ack takes.
    pub loss: f64,
    pub lag: usize,
    packet: InputPacket,
    acks: VecDeque<InputPacket>,
    random: Rng,
    /// In the last frame.
    pub bytes: usize,
    pub snapshots: Vec<Vec<u8>>,
}

impl Spectator {
    pub fn new(seed: u64) -> Self {
        Self {
            view: View::default(),
            crowd: Crowd::default(),
            encoder: Encoder::new(MAX_DATAGRAM_PAYLOAD),
            replica: Replica::default(),
            radius: 145,
            budget: 6400,
            loss: 0.0,
            lag: 1,
            packet: InputPacket::default(),
            acks: VecDeque::new(),
            random: Rng::with_seed(seed),
            bytes: 0,
            snapshots: Vec::new(),
        }
    }

    pub fn focus(&self, throng: &Throng) -> Rect {
        Rect::around(throng.bodies[&0].point, self.radius * UNIT)
    }

    /// Is sent the last frame. Returns its events.
    pub fn watch(&mut self, throng: &Throng) -> Vec<Event> {
        let (entities, focus) = (&throng.world.entities, self.focus(throng));
        while self.acks.len() >= self.lag {
            let packet = self.acks.pop_front().unwrap();
            if self.random.f64() >= self.loss {
                self.view.acknowledge(&packet, entities.published());
            }
        }
        let foci = self.view.is_crowded().then_some((SpaceId::WORLD, focus));
        self.crowd.refresh(entities, foci.into_iter());
        let viewer = Viewer {
            avatar: entities.table().find(throng.id(0)),
            vehicle: None,
            groups: &[],
            focus: Some(focus),
            relevant: &[],
            inputs: Default::default(),
            budget: self.budget,
            interval: 1,
            can_stream: true,
        };
        (self.bytes, self.snapshots) = (0, Vec::new());
        let world = (entities, &self.crowd);
        self.encoder
            .serve(world, &mut self.view, &viewer, |_, snapshot| {
                assert!(snapshot.len() <= MAX_DATAGRAM_PAYLOAD);
                self.bytes += snapshot.len();
                self.snapshots.push(snapshot.to_vec());
                if self.random.f64() >= self.loss {
                    let number = self.replica.apply(snapshot, &entities.rules().grid);
                    self.packet.acknowledge(number.unwrap());
                }
            });
        self.acks.push_back(self.packet);
        std::iter::from_fn(|| self.replica.next_event()).collect()
    }

    /// Its position, values and last frame.
    pub fn seen(&self, throng: &Throng, handle: u32) -> Option<(Point, &[Value], Tick)> {
        self.replica.entity(throng.id(handle))
    }

    /// Whether it has an entity just as it is, with all the fields that it may see and no other.
    pub fn is_exact(&self, throng: &Throng, handle: u32) -> bool {
        let body = &throng.bodies[&handle];
        self.seen(throng, handle).is_some_and(|(point, values, _)| {
            let mut fields = body.values.iter().enumerate();
            point == body.point
                && fields.all(|(at, value)| {
                    let is_secret = at == PURSE || body.visibility.hidden >> at & 1 == 1;
                    let shown = if is_secret && handle != 0 {
                        &Value::Unset
                    } else {
                        value
                    };
                    values.get(at).unwrap_or(&Value::Unset) == shown
                })
        })
    }

    /// Those in focus that it lacks or has wrong, and those that it should not have.
    pub fn faults(&self, throng: &Throng) -> Vec<u32> {
        let focus = self.focus(throng);
        let may_have = |body: &Body, area: Rect| {
            area.contains(body.point) && body.visibility.restricted_to.is_none()
        };
        let due = throng.bodies.iter().filter(|it| may_have(it.1, focus));
        let wrong = due.map(|it| *it.0).filter(|it| !self.is_exact(throng, *it));
        let kept = focus.grown(self.radius * UNIT / 16 + 1);
        let held = self.replica.entities().map(|it| throng.handle(it.0));
        let is_right = |it: &u32| {
            throng
                .bodies
                .get(it)
                .is_some_and(|body| may_have(body, kept))
                && self.is_exact(throng, *it)
        };
        wrong.chain(held.filter(|it| !is_right(it))).collect()
    }
}
