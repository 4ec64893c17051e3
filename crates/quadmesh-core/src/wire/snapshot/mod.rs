//! A snapshot: what changed in a client's view, in one datagram that decodes alone.
//!
//! Both ends keep the view as a table of seats, and a snapshot walks it in order, so an update
//! carries no ID. A move is the low bits of the new position: enough of them that any position
//! which the client may hold for that entity leads to only one answer.
//!
//! After the header come the length of the bit-packed steps, the steps, and then the whole bytes
//! that some steps refer to. In a crowd, pages of far entities follow.

mod nudges;
mod page;
mod reader;
mod writer;

use super::bits::MAX_WIDTH;
use super::cursor::{unzigzag, zigzag};
use super::{Cursor, Malformed, put_varint};
use crate::model::{ClassId, EntityId, NodeId, Point, SpaceId, Tick};

pub use nudges::{Layout, Nudges};
pub use page::{
    MAX_PAGE_OVERHEAD, MAX_PLACE_OVERHEAD, PLACES, PageNews, PageReader, PageWriter, PlaceStep,
};
pub use reader::Reader;
pub use writer::Writer;

/// The most that a header, the length of the steps and their end take.
pub const MAX_OVERHEAD: usize = 56;
/// The most that one seat's steps take: a skip, a mode, a move and its nudges.
pub const MAX_STEP_BYTES: usize = 54;

// A step is a single 1 for a plain move, or a 0 and one of these.
const END: u32 = 0;
const SKIP: u32 = 1;
const MODE: u32 = 2;
const MOVE_AND_DETAIL: u32 = 3;
const DETAIL: u32 = 4;
const ENTER: u32 = 5;
const LEAVE: u32 = 6;
const DESTROY: u32 = 7;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// Counts a link's snapshots from 1. A frame may take several.
    pub number: u64,
    pub frame: Tick,
    /// Present in the snapshot that brings what the player drives up to `frame`.
    pub inputs: Option<Inputs>,
    /// It comes with `inputs`, unless the player is a spectator.
    pub own: Option<OwnSeats>,
    /// Present in a crowd, and for a moment after one.
    pub levels: Option<Levels>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Levels {
    /// The frames from one update of a far entity to the next.
    pub period: u32,
    /// All that belonged in the view at this frame has been acknowledged, in a seat or a page.
    pub settled: Tick,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OwnSeats {
    pub avatar: u16,
    /// What the player's inputs move: the avatar, or its vehicle.
    pub driven: u16,
}

impl OwnSeats {
    fn put(seats: Option<Self>, out: &mut Vec<u8>) {
        let Some(Self { avatar, driven }) = seats else {
            return out.push(0);
        };
        put_varint(
            out,
            (u64::from(avatar) + 1) << 1 | u64::from(driven != avatar),
        );
        if driven != avatar {
            put_varint(out, driven.into());
        }
    }

    fn read(cursor: &mut Cursor<'_>) -> Result<Option<Self>, Malformed> {
        let first: u16 = cursor.narrow()?;
        let Some(avatar) = (first >> 1).checked_sub(1) else {
            return Ok(None);
        };
        let driven = if first & 1 == 1 {
            cursor.narrow()?
        } else {
            avatar
        };
        Ok(Some(Self { avatar, driven }))
    }
}

/// How far a session's inputs have come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Inputs {
    pub applied: u64,
    pub received: u64,
}

/// What holds for the steps that follow, until it is set again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mode {
    /// Bits for each axis of a move, up to 32.
    pub width: u32,
    pub with_height: bool,
    /// How many ticks the entity is behind the frame.
    pub lag: u32,
    pub layout: Layout,
}

impl Mode {
    /// How many bits wider than needed it may be.
    const SLACK: u32 = 2;

    /// The bits that tell a position from any other within `distance` of it.
    #[inline]
    pub fn width_for(distance: u32) -> u32 {
        (33 - distance.leading_zeros()).min(32)
    }

    /// A mode that is a little wider than needed is kept, since changing it costs more.
    #[inline]
    fn serves(self, need: Self) -> bool {
        self.width.wrapping_sub(need.width) <= Self::SLACK
            && (self.with_height, self.lag) == (need.with_height, need.lag)
            && self.layout == need.layout
    }

    /// The distances whose widths it [serves](Self::serves), if it is a stride's.
    #[inline]
    fn distances(self) -> std::ops::Range<u32> {
        (1 << self.width) >> (Self::SLACK + 2)..(1 << self.width) >> 1
    }

    /// Whether a plain move has two axes, and fits in one word with its step.
    #[inline]
    fn is_compact(self) -> bool {
        !self.with_height && self.layout.is_empty() && 2 * self.width < MAX_WIDTH
    }
}

/// A move along the ground by an entity that is little behind the frame: the commonest step.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stride {
    pub seat: u16,
    pub lag: u8,
    /// No less than the distance from the client's baseline along either axis.
    pub travelled: u32,
    pub to: [i32; 2],
}

impl Stride {
    /// The most that its distance may call for.
    pub const MAX_WIDTH: u32 = 24;

    #[inline]
    pub fn need(&self) -> Mode {
        Mode {
            width: Mode::width_for(self.travelled),
            with_height: false,
            lag: self.lag.into(),
            layout: Layout::default(),
        }
    }
}

/// What a step says about its seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// If `detail`, then a [`Placement`] that may be absent and a mask of fields come next among
    /// the bytes, with their changes.
    Update {
        moved: Option<Point>,
        detail: bool,
    },
    /// An [`Arrival`] comes next among the bytes, then a detail.
    Enter,
    Leave,
    /// It leaves its seat and stays in view, as a page has it.
    Yield,
    Destroy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrival {
    pub entity: EntityId,
    pub class: ClassId,
    pub point: Point,
}

impl Arrival {
    pub fn put(&self, out: &mut Vec<u8>) {
        put_varint(out, self.entity.0);
        put_varint(out, self.class.0.into());
        put_point(out, self.point);
    }

    pub fn read(cursor: &mut Cursor<'_>) -> Result<Self, Malformed> {
        let (entity, class) = (EntityId(cursor.varint()?), ClassId(cursor.narrow()?));
        Ok(Self {
            entity,
            class,
            point: read_point(cursor)?,
        })
    }
}

pub fn put_point(out: &mut Vec<u8>, point: Point) {
    for axis in [point.x, point.y, point.z] {
        put_varint(out, zigzag(axis.into()));
    }
}

/// The bytes that [`put_point`] takes.
#[inline]
pub fn point_len(point: Point) -> usize {
    let len = |axis: i32| 1 + (zigzag(axis.into()) | 1).ilog2() as usize / 7;
    len(point.x) + len(point.y) + len(point.z)
}

pub fn read_point(cursor: &mut Cursor<'_>) -> Result<Point, Malformed> {
    let mut axis = || i32::try_from(unzigzag(cursor.varint()?)).map_err(|_| Malformed);
    Ok(Point::new(axis()?, axis()?, axis()?))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// The node that simulates the entity, or last did.
    pub node: NodeId,
    pub space: Option<SpaceId>,
    pub parent: Option<EntityId>,
    /// Counts its teleports, wrapping.
    pub teleports: u8,
}

impl Placement {
    pub fn put(placement: Option<Self>, out: &mut Vec<u8>) {
        put_varint(out, placement.map_or(0, |p| u64::from(p.node.0) + 1));
        if let Some(Self {
            space,
            parent,
            teleports,
            ..
        }) = placement
        {
            put_varint(out, space.map_or(0, |space| u64::from(space.0) + 1));
            put_varint(out, parent.unwrap_or_default().0);
            out.push(teleports);
        }
    }

    pub fn read(cursor: &mut Cursor<'_>) -> Result<Option<Self>, Malformed> {
        let Some(node) = cursor.narrow::<u16>()?.checked_sub(1) else {
            return Ok(None);
        };
        Ok(Some(Self {
            node: NodeId(node),
            space: cursor.narrow::<u32>()?.checked_sub(1).map(SpaceId),
            parent: Some(EntityId(cursor.varint()?)).filter(|id| id.0 != 0),
            teleports: cursor.byte()?,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strides_in_runs_are_the_same_bytes_as_steps_one_by_one() {
        let mut rng = fastrand::Rng::with_seed(6);
        for usual in [1, 8, 22] {
            let mut seat = 0;
            let mut stride = || {
                seat += 1 + (rng.u16(..200) >> rng.u8(..12));
                Stride {
                    seat,
                    travelled: (1 << (usual + rng.u8(..4))) / 8 + rng.u32(..2),
                    lag: rng.u8(..40) / 39,
                    to: [rng.i32(..), rng.i32(..)],
                }
            };
            let strides: Vec<_> = (0..300).map(|_| stride()).collect();
            let [mut in_runs, mut singly] = <[Writer; 2]>::default();
            let mut rest = &strides[..];
            while !rest.is_empty() {
                rest = &rest[in_runs.put_strides(rest.iter().copied(), 4000)..];
            }
            for stride in strides {
                let step = Step::Update {
                    moved: Some(Point::new(stride.to[0], stride.to[1], 0)),
                    detail: false,
                };
                singly.put(
                    stride.seat.into(),
                    step,
                    (stride.need(), &Nudges::default()),
                    &[],
                );
            }
            let [in_runs, singly] = [in_runs, singly].map(|mut writer| {
                let mut bytes = Vec::new();
                writer.finish(Header::default(), &mut bytes);
                bytes
            });
            assert_eq!(in_runs, singly);
        }
    }

    #[test]
    fn a_move_resolves_from_any_position_within_its_distance() {
        let mut rng = fastrand::Rng::with_seed(9);
        let (mut writer, mut bytes, mut sent) = (Writer::default(), Vec::new(), Vec::new());
        let mut seat = 0;
        for _ in 0..5000 {
            seat += rng.u32(1..4);
            let distance = rng.i32(1..1 << 29) >> rng.u8(..28) | 1;
            let mut anywhere = || rng.i32(-1 << 29..1 << 29);
            let point = Point::new(anywhere(), anywhere(), anywhere());
            let need = Mode {
                width: Mode::width_for(distance as u32),
                with_height: rng.bool(),
                lag: rng.u32(..3),
                layout: Layout::default(),
            };
            let climb = if need.with_height {
                rng.i32(-distance..=distance)
            } else {
                0
            };
            let known = point.wrapping_add(Point::new(distance, -distance, climb));
            let step = Step::Update {
                moved: Some(point),
                detail: false,
            };
            if need.with_height || need.width > 24 {
                writer.put(seat, step, (need, &Nudges::default()), &[]);
            } else {
                let stride = Stride {
                    seat: seat as u16,
                    travelled: distance.unsigned_abs(),
                    lag: need.lag as u8,
                    to: [point.x, point.y],
                };
                assert_eq!(writer.put_strides([stride].into_iter(), 0), 1);
            }
            sent.push((seat, point, known, need.lag));
        }
        let inputs = Some(Inputs {
            applied: 7,
            received: 9,
        });
        let header = Header {
            number: 4,
            frame: Tick(100),
            inputs,
            own: Some(OwnSeats {
                avatar: 2,
                driven: 300,
            }),
            levels: Some(Levels {
                period: 10,
                settled: Tick(70),
            }),
        };
        writer.finish(header, &mut bytes);

        let mut reader = Reader::new(&bytes).unwrap();
        assert_eq!(reader.header, header);
        for (seat, point, known, lag) in sent {
            let Some((
                at,
                Step::Update {
                    moved: Some(low), ..
                },
            )) = reader.step().unwrap()
            else {
                panic!("seat {seat} has no move");
            };
            assert_eq!((at, reader.resolve(low, known)), (seat, point));
            assert_eq!(reader.tick(), Tick(100 - u64::from(lag)));
        }
        assert_eq!(reader.step(), Ok(None));
    }
}
