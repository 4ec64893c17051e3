//! What a commit or a snapshot touches of an entity in each tick: one cache line.

use crate::model::{ClassId, NodeId, Point, SpaceId, Spot, Tick, Value};
use crate::world::entities::drift::Drift;

pub(super) const NOWHERE: SpaceId = SpaceId(u32::MAX);
const NOBODY: NodeId = NodeId(0);
pub(super) const RESTRICTED: u8 = 0x80;

#[derive(Debug, Default)]
#[repr(C, align(64))]
pub struct Row {
    pub point: Point,
    pub(super) space: SpaceId,
    /// The distance travelled along the longest axis of each move, wrapping. The difference of
    /// two readings bounds how far apart any two positions between them are.
    pub odometer: u32,
    /// Counts changes of height, wrapping.
    pub climbs: u16,
    /// Odd while the slot holds an entity.
    pub generation: u16,
    // These six lie together, so that `kind` is one load.
    pub(super) owner: NodeId,
    pub class: ClassId,
    pub parked: bool,
    pub attached: bool,
    /// Its tick is in its record, and is not its owner's.
    pub(in crate::world::entities) keeps_own_tick: bool,
    /// [`RESTRICTED`], and below it how many frames before `detailed`, at least, was the last
    /// detail that other players can see.
    pub(super) showing: u8,
    /// The frame of its last change that anyone but its owner can see.
    pub changed: Tick,
    /// The same, moves left out.
    pub detailed: Tick,
    pub fields: Box<[Stamped]>,
}

#[derive(Clone, Debug, Default)]
pub struct Stamped {
    pub value: Value,
    pub changed: Tick,
    /// It counts only while the value is a vector or a rotation that others can see.
    pub drift: Drift,
}

impl Stamped {
    pub(super) fn new(value: Value, changed: Tick) -> Self {
        Self {
            value,
            changed,
            drift: Drift::default(),
        }
    }
}

impl Row {
    /// A move of this many steps or more counts as exactly this many, and is sent whole.
    pub const JUMP: u32 = 1 << 20;

    #[inline]
    pub(in crate::world) fn is_live(&self) -> bool {
        self.generation % 2 == 1
    }

    #[inline]
    pub fn owner(&self) -> Option<NodeId> {
        (self.owner != NOBODY).then_some(self.owner)
    }

    /// The same for rows that agree in owner, class, space, and each flag.
    #[inline(always)]
    pub fn kind(&self) -> (u64, u32) {
        let word = u64::from(self.owner.0)
            | u64::from(self.class.0) << 16
            | u64::from(self.parked) << 32
            | u64::from(self.attached) << 40
            | u64::from(self.keeps_own_tick) << 48
            | u64::from(self.showing) << 56;
        (word & !(u64::from(!RESTRICTED) << 56), self.space.0)
    }

    /// Its owner, if its tick is that node's.
    #[inline]
    pub fn pacer(&self) -> Option<NodeId> {
        self.owner().filter(|_| !self.keeps_own_tick)
    }

    pub(in crate::world::entities) fn set_owner(&mut self, owner: Option<NodeId>) {
        self.owner = owner.unwrap_or(NOBODY);
    }

    #[inline]
    pub fn spot(&self) -> Option<Spot> {
        (self.space != NOWHERE).then_some(Spot {
            space: self.space,
            point: self.point,
        })
    }

    /// No detail that other players than its own can see has changed after this frame.
    #[inline]
    pub fn shown(&self) -> Tick {
        let before = self.showing & !RESTRICTED;
        Tick(self.detailed.0.saturating_sub(before.into()))
    }

    /// Whether its record says who may see it.
    #[inline]
    pub fn is_restricted(&self) -> bool {
        self.showing & RESTRICTED != 0
    }

    pub(super) fn set_restricted(&mut self, restricted: bool) {
        self.showing = self.showing & !RESTRICTED | if restricted { RESTRICTED } else { 0 };
    }

    /// Notes a change, other than a move, that anyone may see.
    #[inline]
    pub(in crate::world::entities) fn stamp_detail(&mut self, stamp: Tick) {
        (self.changed, self.detailed) = (stamp, stamp);
        self.showing &= RESTRICTED;
    }

    #[inline]
    pub fn value(&self, number: usize) -> &Value {
        let field = self.fields.get(number);
        field.map_or(&Value::Unset, |field| &field.value)
    }

    #[cold]
    pub(super) fn widen(&mut self, len: usize) {
        let mut fields = std::mem::take(&mut self.fields).into_vec();
        fields.resize(len, Stamped::default());
        self.fields = fields.into();
    }

    #[inline]
    pub(in crate::world::entities) fn move_to(&mut self, point: Point, stamp: Tick) {
        let step = point.wrapping_sub(self.point);
        self.odometer = self.odometer.wrapping_add(step.longest().min(Self::JUMP));
        self.climbs = self.climbs.wrapping_add((step.z != 0).into());
        self.point = point;
        self.changed = stamp;
    }
}

const _: () = assert!(size_of::<Row>() == 64);
