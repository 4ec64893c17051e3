//! A world at W1's density, and the node that walks its entities as the peers' programs do.

use std::f64::consts::PI;

use quadmesh::model::{
    Class, ClassId, EntityId, Handle, NodeId, Point, Position, SpaceId, Spot, limits::MAX_SPAWNS,
};
use quadmesh::quadtree::CellId;
use quadmesh::wire::mesh::{Commit, Spawn};
use quadmesh::wire::{self, State, Update, UpdateWriter};
use quadmesh::world::{Slot, Start, World};

/// W1 has 5,000 entities in a square of 2,048.
const AREA_EACH: f64 = 2048.0 * 2048.0 / 5000.0;
/// Five units a second, at 20 Hz.
const STRIDE: f64 = 0.25;

quadmesh::class! { struct Thing as "thing" { kind: u8 => Everyone } }

/// The generator and seed of the peers' programs, so that all walk the same ways.
struct Mulberry32(u32);

impl Mulberry32 {
    fn next(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x6d2b_79f5);
        let mut mixed = (self.0 ^ self.0 >> 15).wrapping_mul(self.0 | 1);
        mixed ^= mixed.wrapping_add((mixed ^ mixed >> 7).wrapping_mul(mixed | 61));
        f64::from(mixed ^ mixed >> 14) / 2f64.powi(32)
    }
}

pub struct Walker {
    pub id: EntityId,
    /// Where the node has it, which is what a client must end with.
    pub point: Point,
    pub kind: u8,
    position: Position,
    heading: f64,
}

pub struct Field {
    pub world: World,
    pub node: NodeId,
    /// By handle, and by rising ID.
    pub walkers: Vec<Walker>,
    side: f64,
    random: Mulberry32,
}

impl Field {
    pub fn new(entities: usize) -> Self {
        Self::with_side(entities, (AREA_EACH * entities as f64).sqrt().round())
    }

    pub fn with_side(entities: usize, side: f64) -> Self {
        let settings = quadmesh::sim::small_world(side, 64.0, 16.0);
        let mut world = World::new(settings.rules, settings.tile_side(), Start::default());
        let node = world.attach_node(&[Thing::spec()]).unwrap();
        (world.regions).assign(&mut world.entities, SpaceId::WORLD, |tree| {
            tree.assign(CellId::ROOT, Some(node));
            vec![tree.bounds()]
        });
        let mut field = Self {
            world,
            node,
            walkers: Vec::with_capacity(entities),
            side,
            random: Mulberry32(1),
        };
        while field.walkers.len() < entities {
            field.spawn((entities - field.walkers.len()).min(MAX_SPAWNS));
        }
        field
    }

    fn begin_tick(&mut self) -> Commit {
        self.world.begin_tick(self.world.tick() + 1);
        Commit {
            tick: self.world.tick(),
            ..Commit::default()
        }
    }

    fn anywhere(&mut self) -> Position {
        let [x, y] = [(); 2].map(|()| self.random.next() * self.side);
        Position::new(x, y, 0.0)
    }

    fn spawn(&mut self, count: usize) {
        let mut commit = self.begin_tick();
        let last = self.walkers.last().map(|walker| walker.id.0);
        let granted = self.world.grant_ids(self.node).map(|ids| ids.start);
        let first = last.map(|id| id + 1).or(granted).unwrap();
        for id in (first..).map(EntityId).take(count) {
            let (position, handle) = (self.anywhere(), Handle(self.walkers.len() as u32));
            let point = self.world.rules().grid.point(position).unwrap();
            let kind = handle.0 as u8;
            commit.spawns.push(Spawn {
                entity: id,
                handle,
                class: ClassId(1),
                spot: Some(Spot {
                    space: SpaceId::WORLD,
                    point,
                }),
                state: State(Thing { kind }.to_values()),
            });
            self.walkers.push(Walker {
                id,
                point,
                kind,
                position,
                heading: self.random.next() * 2.0 * PI,
            });
        }
        self.world.commit(self.node, commit).unwrap();
        self.world.publish();
    }

    pub fn slot(&self, walker: usize) -> Slot {
        self.world.table().find(self.walkers[walker].id).unwrap()
    }

    /// Begins a tick in which the first `movers` take a step, and returns its commit.
    pub fn walk(&mut self, movers: usize) -> Vec<u8> {
        for walker in &mut self.walkers[..movers] {
            walker.heading += (self.random.next() - 0.5) * 0.5;
            let (sin, cos) = walker.heading.sin_cos();
            let Position { x, y, .. } = &mut walker.position;
            (*x, *y) = (*x + cos * STRIDE, *y + sin * STRIDE);
            if ![*x, *y].iter().all(|axis| (0.0..self.side).contains(axis)) {
                walker.heading += PI;
            }
        }
        self.moves(movers)
    }

    /// Sends everyone to another place, as hours of walking would.
    pub fn mix(&mut self) {
        for walker in 0..self.walkers.len() {
            self.walkers[walker].position = self.anywhere();
        }
        let commit = self.moves(self.walkers.len());
        self.apply(&commit);
        self.world.publish();
    }

    fn moves(&mut self, movers: usize) -> Vec<u8> {
        let (mut commit, mut updates) = (self.begin_tick(), UpdateWriter::default());
        for (handle, walker) in (0..).map(Handle).zip(&mut self.walkers[..movers]) {
            let point = self.world.rules().grid.point(walker.position).unwrap();
            updates.put(Update {
                handle,
                step: point.wrapping_sub(std::mem::replace(&mut walker.point, point)),
                fields: 0,
            });
        }
        commit.updates = updates.finish();
        wire::encode(&commit)
    }

    pub fn apply(&mut self, commit: &[u8]) {
        let commit = wire::decode(commit).unwrap();
        self.world.commit(self.node, commit).unwrap();
    }
}
