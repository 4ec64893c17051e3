//! The daemon's work in one tick, without sockets: committing, handing off and encoding.
//!
//! Each figure is CPU time per entity, or for snapshots per entity update.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, Throughput};
use quadmesh::handoff::{Handoffs, Outbox, Peer, Settings};
use quadmesh::model::{
    Class, ClassId, EntityId, Handle, NodeId, Point, Rect, SpaceId, Spot, Value,
};
use quadmesh::quadtree::{CellId, Quadtree};
use quadmesh::replication::{Encoder, GhostCandidates, Ghosts, SlotSet, View, Viewer};
use quadmesh::wire::client::InputPacket;
use quadmesh::wire::mesh::{Ack, Commit, Spawn};
use quadmesh::wire::snapshot::Inputs;
use quadmesh::wire::{self, State, Update, UpdateWriter, put_value};
use quadmesh::world::{Start, World};

use crate::measuring::thread_cpu;

const UNIT: i32 = 256;
const SIDE: i32 = 2048 * UNIT;
const ENTITIES: u32 = 10_000;
const VIEWERS: usize = 100;
const VIEW_RADIUS: i32 = 145 * UNIT;

quadmesh::class! { struct Walker as "walker" { steps: u64 => Owner } }

/// A world whose entities all start on the first of two nodes, which this plays.
struct Stage {
    world: World,
    handoffs: Handoffs,
    nodes: [NodeId; 2],
    peers: BTreeMap<NodeId, Box<Peer>>,
    /// Each node's unused handles, the lowest last.
    free: BTreeMap<NodeId, Vec<Handle>>,
    entities: Vec<EntityId>,
}

impl Stage {
    fn new() -> Self {
        let rules = quadmesh::sim::small_world((SIDE / UNIT).into(), 64.0, 16.0).rules;
        let mut world = World::new(rules, 128 * UNIT, Start::default());
        let handoffs = Handoffs::new(Settings {
            min_stay: 0,
            per_tick: 2 * ENTITIES as usize,
            force_every: None,
        });
        let nodes = [(); 2].map(|()| world.attach_node(&[Walker::spec()]).unwrap());
        let peer = |node: NodeId| (node, Peer::new(node.0.to_string(), 1.0, None).into());
        let handles = || (0..=ENTITIES).rev().map(Handle).collect();
        let mut stage = Self {
            world,
            handoffs,
            nodes,
            peers: nodes.map(peer).into(),
            free: nodes.map(|node| (node, handles())).into(),
            entities: Vec::new(),
        };
        stage.give_world_to(nodes[0]);
        stage.spawn();
        stage
    }

    fn give_world_to(&mut self, node: NodeId) {
        self.reassign(|tree| tree.assign(CellId::ROOT, Some(node)));
    }

    fn reassign(&mut self, change: impl FnOnce(&mut Quadtree)) {
        let World {
            regions, entities, ..
        } = &mut self.world;
        regions.assign(entities, SpaceId::WORLD, |tree| {
            change(tree);
            vec![tree.bounds()]
        });
    }

    fn begin_tick(&mut self) -> Commit {
        self.world.begin_tick(self.world.tick() + 1);
        Commit {
            tick: self.world.tick(),
            ..Commit::default()
        }
    }

    fn spawn(&mut self) {
        let (node, mut random) = (self.nodes[0], fastrand::Rng::with_seed(1));
        let class = self.world.entities.schema().classes().len() - 1;
        let ids = self.world.grant_ids(node).unwrap();
        self.entities = ids.map(EntityId).take(ENTITIES as usize).collect();
        let mut commit = self.begin_tick();
        for &entity in &self.entities {
            let [x, y] = [(); 2].map(|()| random.i32(8 * UNIT..SIDE - 8 * UNIT));
            commit.spawns.push(Spawn {
                entity,
                handle: self.free.get_mut(&node).unwrap().pop().unwrap(),
                class: ClassId(class as u16),
                spot: Some(Spot {
                    space: SpaceId::WORLD,
                    point: Point::new(x, y, 0),
                }),
                state: State(Walker { steps: 0 }.to_values()),
            });
        }
        self.world.commit(node, commit).unwrap();
        self.world.publish();
    }

    /// The next tick's commit, as it arrives: everyone walks, and counts a step.
    fn walk(&mut self) -> Vec<u8> {
        let mut commit = self.begin_tick();
        let (mut random, mut updates) = (fastrand::Rng::with_seed(2), UpdateWriter::default());
        let way = if commit.tick.0 % 40 < 20 { 1 } else { -1 };
        let steps: Vec<Value> = Walker {
            steps: commit.tick.0,
        }
        .to_values();
        for handle in (0..ENTITIES).map(Handle) {
            let [x, y] = [(); 2].map(|()| way * random.i32(1..UNIT / 4));
            let update = Update {
                handle,
                step: Point::new(x, y, 0),
                fields: 1,
            };
            put_value(updates.put(update), &steps[0]);
        }
        commit.updates = updates.finish();
        wire::encode(&commit)
    }

    fn apply(&mut self, commit: &[u8]) {
        let commit = wire::decode(commit).unwrap();
        self.world.commit(self.nodes[0], commit).unwrap();
        self.world.publish();
    }

    /// One tick in which both nodes do as they are told. Returns the handoffs that it completed.
    fn hand_off(&mut self) -> u32 {
        let (empty, mut completed) = (self.begin_tick(), 0);
        let Self {
            world,
            handoffs,
            peers,
            ..
        } = self;
        for (&node, free) in &mut self.free {
            let outbox: Outbox = std::mem::take(&mut peers.get_mut(&node).unwrap().outbox);
            handoffs
                .among(peers)
                .intent(world, node, &outbox.offers, true);
            let record = |entity| world.table().record(world.table().find(entity).unwrap());
            let mut commit = empty.clone();
            commit.acks.extend(outbox.awards.iter().map(|award| Ack {
                entity: award.0,
                epoch: record(award.0).epoch,
                handle: free.pop().unwrap(),
            }));
            let released = outbox.releases.iter();
            commit.releases = released.filter_map(|r| record(r.entity).handle).collect();
            free.extend(commit.releases.iter().rev());
            let applied = world.commit(node, commit).unwrap();
            handoffs
                .among(peers)
                .committed(world, node, applied, |_, entity, _| {
                    completed += u32::from(entity != EntityId::WORLD);
                });
        }
        world.publish();
        handoffs.among(peers).survey(world);
        completed
    }
}

/// Times `work` alone, after an untimed `prepare`.
fn measure<T>(
    criterion: &mut Criterion,
    (name, elements): (&str, u64),
    stage: &mut Stage,
    mut prepare: impl FnMut(&mut Stage) -> T,
    mut work: impl FnMut(&mut Stage, T),
) {
    let mut group = criterion.benchmark_group("mesh");
    group.throughput(Throughput::Elements(elements));
    group.bench_function(name, |bencher| {
        bencher.iter_custom(|rounds| {
            let round = |_| {
                let input = prepare(stage);
                thread_cpu(|| work(stage, input)).1
            };
            (0..rounds).map(round).sum::<Duration>()
        });
    });
}

fn next_frame(stage: &mut Stage) {
    let commit = stage.walk();
    stage.apply(&commit);
}

pub fn committing(criterion: &mut Criterion) {
    let apply = |stage: &mut Stage, commit: Vec<u8>| stage.apply(&commit);
    let case = ("commit", ENTITIES.into());
    measure(criterion, case, &mut Stage::new(), Stage::walk, apply);
}

pub fn handing_off(criterion: &mut Criterion) {
    let mut side = 0;
    let swap = |stage: &mut Stage| {
        side = 1 - side;
        stage.give_world_to(stage.nodes[side]);
    };
    let follow = |stage: &mut Stage, ()| {
        let mut totals = (0..10).scan(0, |total, _| {
            *total += stage.hand_off();
            Some(*total)
        });
        assert!(totals.any(|total| total == ENTITIES), "not all arrived");
    };
    let case = ("handoff", ENTITIES.into());
    measure(criterion, case, &mut Stage::new(), swap, follow);
}

pub fn encoding_snapshots(criterion: &mut Criterion) {
    let mut stage = Stage::new();
    let (mut encoder, crowd) = (Encoder::new(1150), Default::default());
    let mut clients: Vec<(View, InputPacket)> = (0..VIEWERS).map(|_| Default::default()).collect();
    let mut serve = |stage: &mut Stage| {
        let (world, entities) = (&stage.world.entities, &stage.entities);
        let mut updates = 0;
        for ((view, input_packet), avatar) in clients.iter_mut().zip(entities) {
            let avatar = world.table().find(*avatar).unwrap();
            let viewer = Viewer {
                avatar: Some(avatar),
                vehicle: None,
                groups: &[],
                focus: Some(Rect::around(world.table().row(avatar).point, VIEW_RADIUS)),
                inputs: Inputs::default(),
                budget: 6400,
                interval: 1,
                can_stream: true,
                relevant: &[],
            };
            updates += encoder.serve((world, &crowd), view, &viewer, |_, datagram| {
                black_box(datagram);
                input_packet.snapshot += 1;
            });
            input_packet.earlier = u32::MAX;
            view.acknowledge(input_packet, world.published());
        }
        assert!(updates > 100 * VIEWERS);
        updates as u64
    };
    // After the first frames, every view is whole and only moves are sent.
    let warm = (0..5).map(|_| {
        next_frame(&mut stage);
        serve(&mut stage)
    });
    let case = ("encode_snapshots", warm.fold(0, |_, updates| updates));
    measure(criterion, case, &mut stage, next_frame, |stage, ()| {
        black_box(serve(stage));
    });
}

pub fn encoding_ghosts(criterion: &mut Criterion) {
    let mut stage = Stage::new();
    // The second node has no entity, and a small cell near each, so all are its ghosts.
    let [owner, watcher] = stage.nodes;
    stage.reassign(|tree| {
        let mut cells = vec![CellId::ROOT];
        for _ in 0..6 {
            cells = Vec::from_iter(cells.iter().flat_map(|cell| tree.split(*cell).unwrap()));
        }
        for (cell, node) in cells.into_iter().zip([owner, watcher].into_iter().cycle()) {
            tree.assign(cell, Some(node));
        }
    });
    let (mut ghosts, mut marks) = (Ghosts::default(), SlotSet::default());
    let mut serve = |Stage { world, .. }: &mut Stage, ()| {
        let frame = ghosts.frame(
            &world.entities,
            watcher,
            &GhostCandidates::of(world),
            &mut marks,
        );
        black_box(wire::encode(&frame));
        assert_eq!(ghosts.count(), ENTITIES as usize);
    };
    next_frame(&mut stage);
    serve(&mut stage, ());
    let case = ("encode_ghosts", ENTITIES.into());
    measure(criterion, case, &mut stage, next_frame, serve);
}
