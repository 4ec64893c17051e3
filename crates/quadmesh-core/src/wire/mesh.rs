//! What the daemon and a node say to each other, on one ordered stream each way.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::State;
use super::mirror::Pace;
use crate::model::{
    ClassId, ClassSpec, EntityId, Epoch, Handle, HandoffReason, NodeId, Point, Rect, Rules, Schema,
    SessionId, Sighting, SpaceId, Spot, Target, Tick, Timer, TransferRefusal, Visibility,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FromNode {
    /// Comes right behind the hello.
    Register(Registration),
    /// The answer to offers. It is sent at once, outside any commit.
    Intent {
        entities: Vec<EntityId>,
        willing: bool,
    },
    Commit(Box<Commit>),
    /// The node itself wants to stop, so no operator can cancel this drain.
    Drain,
    /// Asks what became of the commits on this node's earlier links.
    Recall(Vec<u64>),
    /// All up to this tick has arrived, whether or not the game has read it.
    Heard(Tick),
    /// Asks for a drain as soon as the other nodes can carry the load.
    Retire,
    /// The ticks that the game still has to step, while it is too busy for them.
    Behind(u64),
    /// What the game works on next, until the next such message or commit. The daemon answers with
    /// [`ToNode::Noted`].
    Suspects(Vec<Suspect>),
    /// The answer to that. Only from now on can the suspects be what kills the node, so one that
    /// is killed or cut off while it waits blames nothing.
    Proceeding,
    /// A drain that it did not ask for was under way on its last link.
    ResumeDrain,
}

/// What the SDK has handed to the game, and what may therefore have made it fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suspect {
    pub entity: EntityId,
    pub work: Work,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Work {
    /// The game is stepping the entity, or is being told that it has gained it.
    Entity,
    /// The game is reading the entity's mail: the piece behind so many that this step has read.
    Mail(u32),
    /// The game may be working on the entity, or may be before or past it.
    Unsure,
}

/// Follows the refusal with which a node closes its link, if its game has failed in a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure(pub Option<Suspect>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Registration {
    pub name: String,
    pub capacity: f64,
    /// The corners, in world units, of the only part of the world that it wants cells in.
    pub area: Option<[[f64; 2]; 2]>,
    /// The side, in world units, of the squares in which it loads terrain.
    pub terrain: Option<f64>,
    pub classes: Vec<ClassSpec>,
    /// The name of its game; empty if that has none.
    pub game: String,
}

/// All that a node did in one tick. It applies whole or not at all, in the order of its fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    /// The tick that the node's entities reached, but for those in `behind`.
    pub tick: Tick,
    /// How long the game worked on it.
    pub busy_micros: u32,
    /// The mean number of ticks through which it stepped its entities; 0 if it has none.
    pub ticks_stepped: f32,
    pub acks: Vec<Ack>,
    pub spawns: Vec<Spawn>,
    /// A child and its new parent, in the order in which the game did it.
    pub attachments: Vec<(Handle, Option<Handle>)>,
    /// Written by an [`super::UpdateWriter`].
    pub updates: Bytes,
    /// Places in `updates`, in order, from which the daemon's threads can read them side by side.
    pub seek_points: Vec<super::SeekPoint>,
    pub teleports: Vec<(Handle, Spot)>,
    /// Entities that take another class, and their whole state in it.
    pub migrations: Vec<(Handle, ClassId, State)>,
    /// Entities of a deterministic class that the game changed outside their step.
    pub corrections: Vec<Handle>,
    pub visibility: Vec<(Handle, Visibility)>,
    /// All the timers of each entity whose timers have changed.
    pub timers: Vec<(Handle, Vec<Timer>)>,
    /// In rising order of handle, as is `consumed`.
    pub behind: Vec<(Handle, Tick)>,
    /// How much mail each entity took from the front of its mailbox.
    pub consumed: Vec<(Handle, u32)>,
    pub answers: Vec<Answer>,
    /// The avatars of consumed joins that were refused, and why.
    pub refused_joins: Vec<(EntityId, String)>,
    /// Entities that stay on this node until a tick.
    pub holds: Vec<(Handle, Tick)>,
    pub ops: Vec<WorldOp>,
    pub events: Vec<(Recipients, Bytes)>,
    pub despawns: Vec<Handle>,
    pub sends: Vec<Send>,
    /// Roots, each with all that is attached to it.
    pub releases: Vec<Handle>,
    /// Entities that it was asked to release and did not: they are held, or no longer roots.
    pub kept: Vec<EntityId>,
    pub transfers: Vec<TransferRequest>,
    /// Sets of entities, of any owner, to keep on one node for [`Rules::island_ticks`].
    pub islands: Vec<Vec<EntityId>>,
}

/// Takes an awarded entity, and gives it a handle that is free on this link.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ack {
    pub entity: EntityId,
    pub epoch: Epoch,
    pub handle: Handle,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spawn {
    /// The next of the node's own IDs, or that of a join or proposal that this commit consumes.
    pub entity: EntityId,
    pub handle: Handle,
    pub class: ClassId,
    pub spot: Option<Spot>,
    pub state: State,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Send {
    pub from: Handle,
    pub to: Target,
    pub body: Bytes,
    pub kind: SendKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum SendKind {
    Message {
        deadline: Option<Tick>,
    },
    /// Returns a message that this commit consumes after its deadline.
    Expired,
}

/// Something that a commit does to the world beyond the node's own entities.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum WorldOp {
    /// With the entity that is to hear of the outcome.
    SpawnKeyed(Box<KeyedSpawn>, Option<Handle>),
    Bind {
        player: Arc<str>,
        avatar: Option<Handle>,
    },
    Enrol {
        group: Arc<str>,
        player: Arc<str>,
        is_member: bool,
    },
    Disband(Arc<str>),
    Kick {
        player: Arc<str>,
        reason: String,
    },
    /// With the next of the node's own space IDs.
    CreateSpace {
        space: SpaceId,
        label: Arc<str>,
        fallback: Point,
    },
    DestroySpace(SpaceId),
    /// Begins or ends a watch.
    Watch(Target, bool),
    /// The area of that number is loaded.
    Ready(u64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyedSpawn {
    pub key: Arc<str>,
    /// One of the node's own IDs, which is used up even if the key is taken.
    pub entity: EntityId,
    pub class: ClassId,
    pub spot: Option<Spot>,
    pub state: State,
}

/// Who gets an event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Recipients {
    /// The player of this avatar, wherever it is.
    Player(EntityId),
    /// Every client that has this entity in view.
    Viewers(Handle),
    Group(Arc<str>),
    All,
}

/// The outcome of a command that this commit consumes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub session: SessionId,
    pub number: u64,
    pub outcome: Result<Bytes, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TransferRequest {
    pub number: u64,
    pub entities: Vec<EntityId>,
    /// A node's name, or `None` for the node that asks.
    pub to: Option<String>,
    /// For how many ticks they then stay there.
    pub hold: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToNode {
    Welcome {
        /// The version that the link speaks. It comes first in every version.
        protocol: u16,
        rules: Rules,
        tick: Tick,
        /// The world's, which a restore changes.
        identity: u128,
        term: u64,
        /// Names this link for ever, and with a tick each commit on it.
        link: u64,
    },
    Schema(Schema),
    /// More IDs to spawn with, above all before.
    Ids(Range<u64>),
    /// The same for spaces.
    SpaceIds(Range<u64>),
    Region(Vec<(SpaceId, Rect)>),
    Load(Area),
    /// By its number.
    Unload(u64),
    /// They follow the ghosts that they tell of.
    Sightings(Vec<(Target, Sighting)>),
    Offers(Vec<EntityId>),
    Releases(Vec<Release>),
    Frame(Box<Frame>),
    /// Pairs of an entity and its [`Mail`](crate::model::Mail), end to end.
    Mail(Bytes),
    Settled {
        number: u64,
        outcome: Result<(), TransferRefusal>,
    },
    Drain(Drain),
    Saved {
        link: u64,
        outcome: LinkOutcome,
    },
    /// Step to this tick, having taken in all that came before.
    Tick(Tick),
    Full(Full),
    /// In the next step, name these in [`FromNode::Suspects`] before the game gets them, a few
    /// dozen at a time.
    Doubt(Vec<EntityId>),
    /// In every step until the next such message, name each of these alone, and its mail likewise.
    Scrutinise(Vec<EntityId>),
    /// One [`FromNode::Suspects`] has arrived.
    Noted,
    /// In the next step, give these entities no tick, no mail and no timer. Sleepers near them are
    /// still being read from the store.
    Wait(Vec<EntityId>),
    CancelDrain,
}

/// What the daemon has no room for, so that the node must cause no more of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Full {
    /// Mail for the world's mailbox.
    pub mail: bool,
    /// Any new entity.
    pub memory: bool,
    /// New entities of a class that sleeps.
    pub sleepers: bool,
}

/// Terrain to load.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Area {
    pub number: u64,
    pub space: SpaceId,
    pub label: Arc<str>,
    pub bounds: Rect,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub entity: EntityId,
    pub fate: Fate,
}

/// What becomes of an entity that is released.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    Handoff,
    Sleep,
    /// It first leaves its parent.
    Park,
    /// It is erased, or its space is destroyed. It first leaves its parent.
    Eviction,
}

/// What became of the commits on one link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LinkOutcome {
    /// Those up to this tick are saved, and the rest may yet be.
    Open(Tick),
    /// Those up to this tick are saved, and the rest are lost.
    Closed(Tick),
    Forgotten,
}

/// How far a node's drain has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Drain {
    /// Its entities are on their way to other nodes.
    Underway,
    /// It owns nothing, and can stop.
    Done,
    /// No other node can take its entities. If it stops, they wait in the daemon.
    Stuck,
}

/// A node's ghosts and awards. They come together, so that an award never lacks its neighbours.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// The tick of this node's last commit that it reflects.
    pub reflects: Tick,
    /// Ghosts have handles of their own, which the daemon chooses.
    pub left: Vec<Handle>,
    /// New ghosts, and those whose owner or parent changed.
    pub entered: Vec<(Handle, Entity)>,
    pub updates: Bytes,
    /// For new ghosts, and those whose pace has changed.
    pub paces: Vec<(Handle, Pace)>,
    /// The last commit of each node that a ghost keeps pace with.
    pub owners: Vec<(NodeId, Tick)>,
    /// Each after its parent.
    pub awards: Vec<Award>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entity {
    pub id: EntityId,
    pub class: ClassId,
    pub spot: Option<Spot>,
    pub parent: Option<EntityId>,
    pub player: Option<Arc<str>>,
    pub key: Option<Arc<str>>,
    pub state: State,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Award {
    pub entity: Entity,
    pub epoch: Epoch,
    /// The last tick that it was stepped to.
    pub tick: Tick,
    pub reason: HandoffReason,
    pub visibility: Option<Box<Visibility>>,
    pub timers: Vec<Timer>,
}
