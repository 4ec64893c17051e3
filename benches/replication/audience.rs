//! The clients of a field. What they are sent is kept, and decoded after the run.

use std::collections::VecDeque;

use quadmesh::client::Replica;
use quadmesh::model::{Point, Rect, SpaceId, Value, prefetch};
use quadmesh::replication::{Crowd, Encoder, View, Viewer, serving_key};
use quadmesh::transport::MAX_DATAGRAM_PAYLOAD;
use quadmesh::wire::client::InputPacket;
use quadmesh::wire::snapshot::{Inputs, Reader};
use quadmesh::world::{Slot, World};

use crate::field::Field;

/// In grid steps.
const VIEW_RADIUS: i32 = 145 * 256;
/// The default, for one frame.
const BUDGET: usize = 128_000 / 20;

struct Client {
    avatar: Slot,
    view: View,
    /// The input packet that reaches the server before the next frame.
    arriving: InputPacket,
}

/// One frame's snapshots end to end, and each one's client and length.
#[derive(Clone, Default)]
struct Batch {
    bytes: Vec<u8>,
    snapshots: Vec<(u32, u32)>,
}

impl Batch {
    fn iter(&self) -> impl Iterator<Item = (usize, &[u8])> {
        let mut rest = &self.bytes[..];
        let snapshots = self.snapshots.iter();
        snapshots
            .map(move |&(client, len)| (client as usize, rest.split_off(..len as usize).unwrap()))
    }
}

pub struct Audience {
    /// Each plays the walker of its index.
    clients: Vec<Client>,
    encoder: Encoder,
    crowd: Crowd,
    order: Vec<(u64, u32)>,
    batch: Batch,
    /// Each client's last three input packets, the newest first.
    input_packets: Vec<VecDeque<InputPacket>>,
    log: Vec<Batch>,
}

fn focus(eye: Point) -> Rect {
    Rect::around(eye, VIEW_RADIUS)
}

impl Audience {
    pub fn new(field: &Field, clients: usize) -> Self {
        let client = |walker| Client {
            avatar: field.slot(walker),
            view: View::default(),
            arriving: InputPacket::default(),
        };
        Self {
            clients: (0..clients).map(client).collect(),
            encoder: Encoder::new(MAX_DATAGRAM_PAYLOAD),
            crowd: Crowd::default(),
            order: (0..clients as u32).map(|client| (0, client)).collect(),
            batch: Batch::default(),
            input_packets: vec![[InputPacket::default(); 3].into(); clients],
            log: Vec::new(),
        }
    }

    pub fn set_far_interval(&mut self, frames: u32) {
        let views = self.clients.iter_mut().map(|client| &mut client.view);
        views.for_each(|view| view.set_far_interval(frames));
    }

    /// The server's part: it takes the acks, publishes the frame, and builds every snapshot.
    pub fn serve(&mut self, world: &mut World) {
        for client in &mut self.clients {
            client.view.acknowledge(&client.arriving, world.published());
        }
        world.publish();
        let world = &world.entities;
        for (key, client) in &mut self.order {
            *key = serving_key(world, self.clients[*client as usize].avatar);
        }
        self.order.sort();
        let crowded = self
            .clients
            .iter()
            .filter(|client| client.view.is_crowded());
        let foci = crowded.map(|client| {
            (
                SpaceId::WORLD,
                focus(world.table().row(client.avatar).point),
            )
        });
        self.crowd.refresh(world, foci);
        let Batch { bytes, snapshots } = &mut self.batch;
        bytes.clear();
        snapshots.clear();
        for (at, &(_, index)) in self.order.iter().enumerate() {
            let ahead = |by: usize| Some(&self.clients[self.order.get(at + by)?.1 as usize]);
            ahead(3).into_iter().for_each(prefetch);
            ahead(2).inspect(|client| client.view.prefetch());
            ahead(1).inspect(|client| client.view.prefetch_further(world));
            let Client { avatar, view, .. } = &mut self.clients[index as usize];
            let viewer = Viewer {
                avatar: Some(*avatar),
                vehicle: None,
                groups: &[],
                focus: Some(focus(world.table().row(*avatar).point)),
                relevant: &[],
                inputs: Inputs::default(),
                budget: BUDGET,
                interval: 1,
                can_stream: true,
            };
            self.encoder
                .serve((world, &self.crowd), view, &viewer, |_, snapshot| {
                    bytes.extend_from_slice(snapshot);
                    snapshots.push((index, snapshot.len() as u32));
                });
        }
    }

    /// The network's part: acks come back 1, 2 or 3 ticks old. Returns the frame's bytes.
    pub fn deliver(&mut self) -> usize {
        for input_packets in &mut self.input_packets {
            input_packets.pop_back();
            input_packets.push_front(input_packets[0]);
        }
        for (client, snapshot) in self.batch.iter() {
            self.input_packets[client][0].acknowledge(Reader::new(snapshot).unwrap().header.number);
        }
        for (index, client) in self.clients.iter_mut().enumerate() {
            client.arriving = self.input_packets[index][index % 3];
        }
        self.log.push(self.batch.clone());
        self.batch.bytes.len()
    }

    /// The bytes that the log takes, which are no part of the server's memory.
    pub fn logged(&self) -> usize {
        let size = |batch: &Batch| batch.bytes.len() + size_of_val(&batch.snapshots[..]);
        self.log.iter().map(size).sum()
    }

    /// The updates of this frame as the peers count them: pairs of a client and an entity in its
    /// focus. Those that linger just outside it cost us too, and do not count.
    pub fn updates(&self, world: &World) -> usize {
        let point = |slot: &Slot| world.table().row(*slot).point;
        let in_focus = |&(_, client): &(u64, u32)| {
            let area = focus(point(&self.clients[client as usize].avatar));
            let tiles = world.entities.tiles().overlapping(SpaceId::WORLD, area);
            let inside = tiles.map(|tile| {
                let ground = world
                    .entities
                    .tiles()
                    .bounds(tile.key)
                    .intersection(world.rules().grid.bounds);
                match ground.intersection(area) == ground {
                    true => tile.rows.len(),
                    false => tile
                        .rows
                        .iter()
                        .filter(|slot| area.contains(point(slot)))
                        .count(),
                }
            });
            inside.sum::<usize>()
        };
        self.order.iter().map(in_focus).sum()
    }

    pub fn frames(&self) -> usize {
        self.log.len()
    }

    /// Flips a bit among the first client's moves in a frame, which a check after that must notice.
    pub fn plant_fault(&mut self, frame: usize) {
        let last = &mut self.log[frame];
        let before = last.snapshots.iter().take_while(|sent| sent.0 != 0);
        let start: usize = before.map(|sent| sent.1 as usize).sum();
        // It is past the header, and among the first moves, which are exact at any level.
        last.bytes[start + 13] ^= 4;
    }

    /// Counts the clients that end right.
    pub fn verify(&self, field: &Field) -> usize {
        self.clients.len() - self.wrong_clients(field, 0, |_, _| true).len()
    }

    /// Decodes all that was sent. A client must pass `check` after so many frames, and end with all
    /// that is in its focus, nothing far outside it, and each as the node has it.
    pub fn wrong_clients(
        &self,
        field: &Field,
        frames: usize,
        check: impl Fn(usize, &Replica) -> bool,
    ) -> Vec<usize> {
        let mut early = vec![0; self.clients.len()];
        (self.log[..frames].iter().flat_map(Batch::iter))
            .for_each(|(client, _)| early[client] += 1);
        let mut inboxes = vec![Vec::new(); self.clients.len()];
        for (client, snapshot) in self.log.iter().flat_map(Batch::iter) {
            inboxes[client].push(snapshot);
        }
        let mut by_x: Vec<_> = field.walkers.iter().map(|it| (it.point, it.id)).collect();
        by_x.sort_unstable_by_key(|(point, _)| point.x);
        let is_right = |(client, inbox): &(usize, Vec<&[u8]>)| {
            let (mut replica, grid) = (Replica::default(), &field.world.rules().grid);
            let (first, rest) = inbox.split_at(early[*client]);
            let decodes = first.iter().all(|sent| replica.apply(sent, grid).is_ok())
                && check(*client, &replica)
                && rest.iter().all(|sent| replica.apply(sent, grid).is_ok());
            let area = focus(field.walkers[*client].point);
            let is_true = replica.entities().all(|(id, point, values)| {
                let at = field.walkers.binary_search_by_key(&id, |walker| walker.id);
                at.map(|at| &field.walkers[at]).is_ok_and(|walker| {
                    (point, values) == (walker.point, &[Value::Uint(walker.kind.into())])
                        && area.grown(VIEW_RADIUS / 8).contains(point)
                })
            });
            let [from, to] = [area.min[0], area.max[0]]
                .map(|edge| by_x.partition_point(|(point, _)| point.x < edge));
            let mut due = by_x[from..to].iter().filter(|it| area.contains(it.0));
            decodes && is_true && due.all(|(_, id)| replica.entity(*id).is_some())
        };
        let clients = inboxes.into_iter().enumerate();
        clients.filter(|it| !is_right(it)).map(|it| it.0).collect()
    }
}
