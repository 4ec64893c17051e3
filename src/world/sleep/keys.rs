//! The archive's keys. Each begins with a letter for its kind, and sorts as its numbers do.

use bytes::Bytes;

use crate::model::{ClassId, EntityId, Point, Rect, SpaceId, Spot, Target, Tick, TileKey};
use crate::world::archive::{KeyRange, successor};

/// A group that wakes when something comes near: by space, place and root. The place is on a
/// Z-order curve, so a chunk of any size is one range.
const PLACED: u8 = b'A';
/// A parked avatar's group, or a global's: by space and root.
const UNPLACED: u8 = b'B';
/// These give an [`IndexEntry`]: by a member's ID or key, by its player, and by when it must wake.
const ID: u8 = b'I';
const KEY: u8 = b'K';
const PLAYER: u8 = b'N';
const ALARM: u8 = b'T';

/// Leads to a group. It has the class of the member that it names, so that a search need not read
/// the groups of other classes.
pub struct IndexEntry {
    pub class: ClassId,
    pub group: Bytes,
}

impl IndexEntry {
    pub fn encode(class: ClassId, group: &[u8]) -> Bytes {
        let bytes = [&class.0.to_le_bytes(), group].concat();
        bytes.into_boxed_slice().into()
    }

    pub fn decode(value: &Bytes) -> Option<Self> {
        let class = ClassId(u16::from_le_bytes(*value.first_chunk()?));
        let group = value.slice(size_of::<u16>()..);
        Some(Self { class, group })
    }

    /// Where the group's root is, without its height, if the key tells.
    pub fn spot(&self) -> Option<Spot> {
        let (space, rest) = take_number(self.group.strip_prefix(&[PLACED])?)?;
        let (place, _) = take_number(rest)?;
        let axis = |first: u32| {
            let bits = (0..32).map(|bit| ((place >> (2 * bit + first)) as i32 & 1) << bit);
            bits.fold(i32::MIN, |all, bit| all ^ bit)
        };
        Some(Spot {
            space: SpaceId(space.try_into().ok()?),
            point: Point::new(axis(0), axis(1), 0),
        })
    }
}

fn take_number(key: &[u8]) -> Option<(u64, &[u8])> {
    let (len, rest) = key.split_first().filter(|it| *it.0 <= 8)?;
    let (digits, rest) = rest.split_at_checked((*len).into())?;
    let number = (digits.iter()).fold(0, |sum, digit| sum << 8 | u64::from(*digit));
    Some((number, rest))
}

/// Its length comes first, so that a longer number sorts later.
fn put_number(key: &mut Vec<u8>, number: u64) {
    let skipped = number.leading_zeros() as usize / 8;
    key.push(8 - skipped as u8);
    key.extend_from_slice(&number.to_be_bytes()[skipped..]);
}

fn key<const N: usize>(kind: u8, numbers: [u64; N]) -> Vec<u8> {
    let mut key = Vec::with_capacity(1 + 9 * N);
    key.push(kind);
    numbers.into_iter().for_each(|it| put_number(&mut key, it));
    key
}

fn named(kind: u8, name: &str) -> Vec<u8> {
    [&[kind], name.as_bytes()].concat()
}

fn place(space: SpaceId, [x, y]: [i32; 2]) -> [u64; 2] {
    let (x, y) = (x ^ i32::MIN, y ^ i32::MIN);
    [space.0.into(), TileKey { space, x, y }.z_order()]
}

pub fn group(root: EntityId, spot: Option<Spot>, is_avatar: bool) -> Vec<u8> {
    match spot {
        Some(Spot {
            space,
            point: Point { x, y, .. },
        }) if !is_avatar => {
            let [space, place] = place(space, [x, y]);
            key(PLACED, [space, place, root.0])
        }
        _ => key(UNPLACED, [spot.map_or(0, |it| it.space.0.into()), root.0]),
    }
}

pub fn groups() -> KeyRange {
    let (from, to) = (vec![PLACED], vec![UNPLACED + 1]);
    KeyRange { from, to }
}

/// `chunk` is a square whose side is a power of two, at a multiple of that.
pub fn in_chunk(space: SpaceId, chunk: Rect) -> KeyRange {
    let [space, first] = place(space, chunk.min);
    let area = u64::from(chunk.max[0].abs_diff(chunk.min[0])).pow(2);
    let [from, to] = [first, first.saturating_add(area)].map(|it| key(PLACED, [space, it]));
    KeyRange { from, to }
}

pub fn in_space(space: SpaceId) -> [KeyRange; 2] {
    [PLACED, UNPLACED].map(|kind| KeyRange::prefixed(&key(kind, [space.0.into()])))
}

pub fn target(target: &Target) -> Vec<u8> {
    match target {
        Target::Entity(id) => key(ID, [id.0]),
        Target::Key(name) => named(KEY, name),
        Target::Player(name) => named(PLAYER, name),
        _ => Vec::new(),
    }
}

pub fn ids_after(id: EntityId) -> KeyRange {
    let (from, to) = (successor(&key(ID, [id.0])), vec![ID + 1]);
    KeyRange { from, to }
}

/// The ID that a key in such a range begins with.
pub fn id_in(key: &[u8]) -> Option<EntityId> {
    Some(EntityId(take_number(key.strip_prefix(&[ID])?)?.0))
}

pub fn players(prefix: &str) -> KeyRange {
    KeyRange::prefixed(&named(PLAYER, prefix))
}

pub fn alarm(at: Tick, root: EntityId) -> Vec<u8> {
    key(ALARM, [at.0, root.0])
}

/// Below every alarm at that tick or later.
pub fn alarms_from(at: Tick) -> Vec<u8> {
    key(ALARM, [at.0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chunk_of_any_size_is_the_range_of_just_the_groups_in_it() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let (side, limit) = (1 << rng.u8(1..29), Point::LIMIT / 2);
            let min = [(); 2].map(|()| (rng.i32(-limit..limit) >> rng.u8(..30)) & !(side - 1));
            let chunk = Rect {
                min,
                max: min.map(|edge| edge + side),
            };
            let [x, y] = min.map(|edge| edge + rng.i32(-side / 2..=side));
            let (space, point) = (SpaceId(rng.u32(255..257)), Point::new(x, y, 0));
            let key = group(EntityId(rng.u64(..)), Some(Spot { space, point }), false);
            let entry = IndexEntry::decode(&IndexEntry::encode(ClassId(300), &key)).unwrap();
            assert_eq!(
                (entry.class.0, entry.spot()),
                (300, Some(Spot { space, point }))
            );
            let KeyRange { from, to } = in_chunk(SpaceId(256), chunk);
            assert_eq!(
                (from..to).contains(&key),
                space.0 == 256 && chunk.contains(point)
            );
        }
    }
}
