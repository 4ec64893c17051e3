//! Interest tiles: a sparse grid of squares that says which table rows are where.
//!
//! Only tiles that hold something exist, so a vast and empty world costs nothing.

use rustc_hash::FxHashMap;

use super::{Point, Rect, SpaceId, Spot};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileKey {
    pub space: SpaceId,
    pub x: i32,
    pub y: i32,
}

impl TileKey {
    /// This tile and the eight around it.
    pub fn block(self) -> impl Iterator<Item = Self> {
        (0..9).map(move |at| Self {
            space: self.space,
            x: self.x + at % 3 - 1,
            y: self.y + at / 3 - 1,
        })
    }
}

#[derive(Clone, Debug)]
pub struct Tile<T> {
    pub key: TileKey,
    pub rows: Vec<u32>,
    pub data: T,
}

#[derive(Clone, Debug)]
pub struct Tiles<T> {
    shift: u32,
    tiles: Vec<Tile<T>>,
    by_key: FxHashMap<TileKey, u32>,
    /// For each row, its index in its tile.
    seats: Vec<u32>,
}

impl<T: Default> Tiles<T> {
    /// The side of a tile is the first power of two from `least_side` up.
    pub fn new(least_side: i32) -> Self {
        let side = least_side.clamp(2, 1 << 30).unsigned_abs();
        Self {
            shift: side.next_power_of_two().ilog2(),
            tiles: Vec::new(),
            by_key: FxHashMap::default(),
            seats: Vec::new(),
        }
    }

    pub fn side(&self) -> i32 {
        1 << self.shift
    }

    pub fn key(&self, spot: Spot) -> TileKey {
        TileKey {
            space: spot.space,
            x: spot.point.x >> self.shift,
            y: spot.point.y >> self.shift,
        }
    }

    pub fn bounds(&self, key: TileKey) -> Rect {
        let min = [key.x << self.shift, key.y << self.shift];
        let max = min.map(|edge| edge.saturating_add(self.side()));
        Rect { min, max }
    }

    #[inline]
    pub fn same_tile(&self, a: Point, b: Point) -> bool {
        ((a.x ^ b.x) | (a.y ^ b.y)) >> self.shift == 0
    }

    pub fn insert(&mut self, row: u32, spot: Spot) -> &mut Tile<T> {
        let key = self.key(spot);
        let index = *self.by_key.entry(key).or_insert_with(|| {
            let (rows, data) = Default::default();
            self.tiles.push(Tile { key, rows, data });
            self.tiles.len() as u32 - 1
        });
        if self.seats.len() <= row as usize {
            self.seats.resize(row as usize + 1, 0);
        }
        let tile = &mut self.tiles[index as usize];
        self.seats[row as usize] = tile.rows.len() as u32;
        tile.rows.push(row);
        tile
    }

    /// Takes `row` out of the tile that it was inserted in, at `spot` or near it.
    pub fn remove(&mut self, row: u32, spot: Spot) {
        let key = self.key(spot);
        let index = self.by_key[&key] as usize;
        let rows = &mut self.tiles[index].rows;
        let seat = self.seats[row as usize];
        assert_eq!(rows.swap_remove(seat as usize), row);
        if let Some(&moved) = rows.get(seat as usize) {
            self.seats[moved as usize] = seat;
        }
        if rows.is_empty() {
            self.by_key.remove(&key);
            self.tiles.swap_remove(index);
            if let Some(moved) = self.tiles.get(index) {
                self.by_key.insert(moved.key, index as u32);
            }
        }
    }

    pub fn get(&self, key: TileKey) -> Option<&Tile<T>> {
        Some(&self.tiles[*self.by_key.get(&key)? as usize])
    }

    pub fn get_mut(&mut self, key: TileKey) -> Option<&mut Tile<T>> {
        Some(&mut self.tiles[*self.by_key.get(&key)? as usize])
    }

    pub fn all(&self) -> &[Tile<T>] {
        &self.tiles
    }

    /// The tiles that overlap `area`, at the cost of the fewer of its squares and of all tiles.
    pub fn overlapping(&self, space: SpaceId, area: Rect) -> impl Iterator<Item = &Tile<T>> {
        let [xs, ys] = [0, 1].map(|axis| {
            area.min[axis] >> self.shift..(area.max[axis].saturating_sub(1) >> self.shift) + 1
        });
        let wide = xs.len().saturating_mul(ys.len()) > self.tiles.len();
        let (scanned, rows) = if wide {
            (self.all(), 0..0)
        } else {
            (&[][..], ys)
        };
        let keys = rows.flat_map(move |y| xs.clone().map(move |x| TileKey { space, x, y }));
        let within =
            move |tile: &&Tile<T>| tile.key.space == space && self.bounds(tile.key).overlaps(area);
        let looked_up = keys.filter_map(|key| self.get(key));
        looked_up.chain(scanned.iter().filter(within))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_finds_every_row_in_its_area_after_any_moves() {
        let mut rng = fastrand::Rng::with_seed(7);
        let anywhere = |rng: &mut fastrand::Rng| Spot {
            space: SpaceId::WORLD,
            point: Point::new(rng.i32(-500..500), rng.i32(-500..500), 0),
        };
        let mut tiles = Tiles::<()>::new(50);
        let mut spots: Vec<_> = (0..200).map(|_| anywhere(&mut rng)).collect();
        for (row, spot) in (0..).zip(&spots) {
            tiles.insert(row, *spot);
        }
        for _ in 0..2000 {
            let row = rng.usize(..spots.len());
            tiles.remove(row as u32, spots[row]);
            spots[row] = anywhere(&mut rng);
            tiles.insert(row as u32, spots[row]);

            let area = Rect::around(anywhere(&mut rng).point, rng.i32(0..600));
            let inside = |row: &u32| area.contains(spots[*row as usize].point);
            let rows = tiles
                .overlapping(SpaceId::WORLD, area)
                .flat_map(|t| &t.rows);
            let mut found: Vec<u32> = rows.copied().filter(inside).collect();
            found.sort_unstable();
            assert_eq!(found, (0..200).filter(inside).collect::<Vec<_>>());
        }
    }
}
