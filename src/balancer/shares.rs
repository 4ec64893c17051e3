//! Who may take which cells, and how much load each node should carry.
//!
//! Each cell is in one zone: the smallest registered area that holds it, or else the open world.
//! Nodes share load with those of their own zone alone.

use super::survey::Survey;
use super::{Member, Settings};
use crate::model::{NodeId, Rect};

/// A node's place in the fleet, in the order of IDs.
pub type Seat = usize;

/// Stands for no node, or a dead one.
pub const NOBODY: Seat = u16::MAX as Seat;

/// No node is overloaded by this many entities, however few the others have.
pub const HANDFUL: f64 = 8.0;

/// [`HANDFUL`], or fewer if entities of load `unit` are so heavy that they half fill a node.
pub fn handful(unit: f64, settings: &Settings) -> f64 {
    HANDFUL.min(settings.node_load / 2.0 / unit)
}

/// The fleet, as one round sees it.
pub struct Seats {
    pub members: Vec<Member>,
    /// False for a node that has no capacity, or that packing leaves idle.
    pub active: Vec<bool>,
    /// Zone `n` is `areas[n - 1]`, and zone 0 the open world.
    pub areas: Vec<Rect>,
    by_id: Vec<u16>,
}

/// The load that a node should carry in this tree. The default is for a node that takes nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Share {
    /// `None` if it takes no cells.
    pub zone: Option<usize>,
    pub fair: f64,
    pub least: f64,
    pub most: f64,
}

impl Seats {
    pub fn new(fleet: &[Member]) -> Self {
        let sane = |value: f64| if value > 0.0 { value.min(1e15) } else { 0.0 };
        let mut members = fleet.to_vec();
        members.sort_by_key(|member| member.id);
        let ids = members.last().map_or(0, |last| usize::from(last.id.0) + 1);
        let (mut by_id, mut areas) = (vec![NOBODY as u16; ids], Vec::new());
        for (seat, member) in members.iter_mut().enumerate() {
            member.capacity = sane(member.capacity);
            member.other_load = sane(member.other_load);
            by_id[usize::from(member.id.0)] = seat as u16;
            let wanted = |area: &Rect| member.capacity > 0.0 && !areas.contains(area);
            areas.extend(member.area.filter(wanted));
        }
        let active = members.iter().map(|member| member.capacity > 0.0).collect();
        Self {
            members,
            active,
            areas,
            by_id,
        }
    }

    #[inline]
    pub fn seat(&self, node: Option<NodeId>) -> Seat {
        let seat = node.and_then(|node| self.by_id.get(usize::from(node.0)));
        seat.map_or(NOBODY, |&seat| Seat::from(seat))
    }

    pub fn node(&self, seat: Seat) -> Option<NodeId> {
        self.members.get(seat).map(|member| member.id)
    }

    pub fn zone_of_cell(&self, bounds: Rect) -> usize {
        let size = |area: Rect| {
            let side = |axis: usize| u64::from(area.max[axis].abs_diff(area.min[axis]));
            side(0) * side(1)
        };
        (self.areas.iter().zip(1..))
            .filter(|(area, _)| area.intersection(bounds) == bounds)
            .min_by_key(|(area, _)| size(**area))
            .map_or(0, |(_, zone)| zone)
    }

    /// `None` for a node that is dead or has no capacity.
    pub fn zone_of_node(&self, seat: Seat) -> Option<usize> {
        let member = self.members.get(seat).filter(|it| it.capacity > 0.0)?;
        let place = self.areas.iter().position(|&it| Some(it) == member.area);
        Some(place.map_or(0, |place| place + 1))
    }

    /// The active nodes of a zone.
    pub fn team(&self, zone: usize) -> Vec<Seat> {
        (0..self.members.len())
            .filter(|&seat| self.active[seat] && self.zone_of_node(seat) == Some(zone))
            .collect()
    }

    /// Each node's share, in the survey's unit of load.
    pub fn shares(&self, survey: &Survey, settings: &Settings) -> Vec<Share> {
        let mut shares = vec![Share::default(); self.members.len()];
        for zone in 0..=self.areas.len() {
            let cells = survey.cells.iter().filter(|cell| cell.zone == zone);
            let load = cells.map(|cell| cell.load).sum();
            let team = self.team(zone);
            let other = |seat: Seat| self.members[seat].other_load / survey.unit;
            let capacity = |seat: Seat| self.members[seat].capacity;
            let level = level(load, team.iter().map(|&it| (capacity(it), other(it))));
            // Unequal capacities ask for a ratio between two loads, and each of them may be off.
            let equal = team.iter().all(|&it| capacity(it) == capacity(team[0]));
            let tolerance = settings.tolerance * if equal { 1.0 } else { 0.45 };
            for &seat in &team {
                let whole = level * capacity(seat);
                // Chance alone moves a count by about its root, which is not worth chasing.
                let chance = whole.sqrt();
                let above = (tolerance * whole).max(chance.min(settings.tolerance * whole));
                let below = (tolerance * whole).max(3.0 * chance);
                let most = (whole + above)
                    .max(whole.ceil())
                    .max(handful(survey.unit, settings));
                shares[seat] = Share {
                    zone: Some(zone),
                    fair: (whole - other(seat)).max(0.0),
                    least: (whole - other(seat) - below).max(0.0),
                    most: (most - other(seat)).max(0.0),
                };
            }
        }
        shares
    }
}

/// The load for each unit of capacity when `load` is poured over nodes of the given capacity
/// and other load. A node that is above that level already takes none.
fn level(load: f64, nodes: impl Iterator<Item = (f64, f64)>) -> f64 {
    let mut nodes: Vec<_> = nodes.collect();
    nodes.sort_by(|a, b| (a.1 / a.0).total_cmp(&(b.1 / b.0)));
    let (mut poured, mut width, mut level) = (load, 0.0, f64::INFINITY);
    for (capacity, other) in nodes {
        if other / capacity > level {
            break;
        }
        poured += other;
        width += capacity;
        level = poured / width;
    }
    level
}
