//! How many entities the archive holds, and roughly where.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::group::Group;
use crate::model::{ClassId, Rect, SpaceId};
use crate::world::paged_map::PagedMap;

/// Squares of the map along the world's longer side, at most.
const SQUARES: u32 = 64;

/// The checkpoint's head holds it as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    by_class: BTreeMap<ClassId, u64>,
    /// Those that belong to parked avatars, or are such.
    parked: u64,
    /// A square's side is two to this power.
    shift: u8,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub(in crate::world) counts: Counts,
    /// How many groups sleep in each square, by "space column row".
    pub(in crate::world) squares: PagedMap<u64>,
}

impl Tally {
    pub fn entities(&self) -> usize {
        let all = self.counts.by_class.values();
        all.fold(0, |sum: u64, count| sum.saturating_add(*count))
            .min(1 << 60) as usize
    }

    pub fn parked(&self) -> usize {
        self.entities().min(self.counts.parked as usize)
    }

    pub fn sleeping(&self) -> usize {
        self.entities() - self.parked()
    }

    pub fn has_class(&self, class: ClassId) -> bool {
        self.counts.by_class.contains_key(&class)
    }

    /// The side of the squares, and the lower corner and the count of each in that space.
    pub fn squares(&self, space: SpaceId) -> (i32, impl Iterator<Item = ([i32; 2], u64)>) {
        let shift = self.counts.shift.min(30);
        let square = move |(name, count): (&std::sync::Arc<str>, &u64)| {
            let mut numbers = name.split(' ').map(|it| it.parse::<i64>().ok());
            let [own, x, y] = [numbers.next()??, numbers.next()??, numbers.next()??];
            (own == i64::from(space.0)).then(|| ([x, y].map(|it| (it as i32) << shift), *count))
        };
        (1 << shift, self.squares.iter().filter_map(square))
    }

    /// `change` is 1 for a group that has entered the archive, and -1 for one that has left it.
    pub(super) fn add(&mut self, group: &Group, change: i64, world: Rect) {
        let counts = &mut self.counts;
        for member in &group.0 {
            let count = counts.by_class.entry(member.class).or_default();
            *count = count.saturating_add_signed(change);
            if *count == 0 {
                counts.by_class.remove(&member.class);
            }
            let parked = change * i64::from(group.is_avatar());
            counts.parked = counts.parked.saturating_add_signed(parked);
        }
        let Some(spot) = group.root().spot.filter(|_| !group.is_avatar()) else {
            return;
        };
        if self.squares.len() == 0 {
            let longer = [0, 1].map(|axis| world.max[axis].abs_diff(world.min[axis]));
            let side = longer[0].max(longer[1]).div_ceil(SQUARES);
            counts.shift = side.next_power_of_two().ilog2() as u8;
        }
        let [x, y] = [spot.point.x, spot.point.y].map(|it| it >> counts.shift.min(30));
        let name = format!("{} {x} {y}", spot.space.0);
        match self
            .squares
            .get(&name)
            .unwrap_or(&0)
            .saturating_add_signed(change)
        {
            0 => drop(self.squares.remove(&name)),
            count => self.squares.insert(name.into(), count),
        }
    }
}
