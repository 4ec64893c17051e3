//! The bytes of the game's inputs, commands and token data.

use super::{Pattern, Soldier, Tree, Wanderer};
use crate::model::{Class, EntityId, Position};

/// Begins the reason for rejecting an order that may find room if it is sent again.
pub const TRY_LATER: &str = "try later: ";

/// A class that no player moves. Its number is the first byte of the order that adds some.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Npc {
    #[default]
    Wanderer = 1,
    Soldier = 2,
    Tree = 3,
}

impl Npc {
    pub const ALL: [Self; 3] = [Self::Wanderer, Self::Soldier, Self::Tree];

    pub fn name(self) -> &'static str {
        match self {
            Self::Wanderer => Wanderer::NAME,
            Self::Soldier => Soldier::NAME,
            Self::Tree => Tree::NAME,
        }
    }

    /// The most that one order adds. Trees load their node only until they fall asleep.
    fn per_order(self) -> u32 {
        match self {
            Self::Wanderer | Self::Soldier => 2000,
            Self::Tree => 20_000,
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|class| class.name() == name)
    }
}

/// A command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    /// Does nothing but get an answer.
    Greet,
    /// For an admin alone.
    Add {
        class: Npc,
        count: u32,
        pattern: Pattern,
    },
    /// A player gives a coin to someone near.
    Pay { to: EntityId },
    /// For an admin alone: a crowd of wanderers appears there, and walks home.
    Gather { at: Position },
}

/// The wanderers that [`Order::Gather`] adds.
pub const CROWD_SIZE: u32 = 400;

/// The first bytes of those orders, well clear of the classes' numbers.
const PAY: u8 = 0x80;
const GATHER: u8 = 0x81;

impl Order {
    /// The orders that together add `count` entities.
    pub fn npcs(class: Npc, count: u32, pattern: Pattern) -> impl Iterator<Item = Self> {
        let firsts = (0..count).step_by(class.per_order() as usize);
        firsts.map(move |first| Self::Add {
            class,
            count: class.per_order().min(count - first),
            pattern,
        })
    }

    pub fn encode(self) -> Vec<u8> {
        match self {
            Self::Greet => vec![0],
            Self::Pay { to } => [&[PAY][..], &to.0.to_le_bytes()].concat(),
            Self::Gather { at } => [vec![GATHER], start_data(at)].concat(),
            Self::Add {
                class,
                count,
                pattern,
            } => [&[class as u8, pattern as u8][..], &count.to_le_bytes()].concat(),
        }
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0] => Some(Self::Greet),
            [PAY, to @ ..] => Some(Self::Pay {
                to: EntityId(u64::from_le_bytes(to.try_into().ok()?)),
            }),
            [GATHER, at @ ..] => read_start(at).map(|at| Self::Gather { at }),
            [class, pattern, count @ ..] => {
                let class = Npc::ALL.into_iter().find(|it| *it as u8 == *class)?;
                let count = u32::from_le_bytes(count.try_into().ok()?);
                (count <= class.per_order()).then_some(Self::Add {
                    class,
                    count,
                    pattern: *Pattern::ALL.get(usize::from(*pattern))?,
                })
            }
            _ => None,
        }
    }
}

/// An input: how far the player wants to move in this tick.
pub fn input(dx: f64, dy: f64) -> Vec<u8> {
    [dx, dy].map(|part| (part as f32).to_le_bytes()).concat()
}

pub(super) fn read_input(bytes: &[u8]) -> Option<[f64; 2]> {
    let (&[dx, dy], []) = bytes.as_chunks() else {
        return None;
    };
    let step = [dx, dy].map(|part| f64::from(f32::from_le_bytes(part)));
    step.iter().all(|part| part.is_finite()).then_some(step)
}

/// A token's data: where a new player starts.
pub fn start_data(start: Position) -> Vec<u8> {
    [start.x, start.y].map(f64::to_le_bytes).concat()
}

/// It may also be the text `[x,y]`, since a token that is made over HTTP can hold only text.
pub(super) fn read_start(bytes: &[u8]) -> Option<Position> {
    let text = || {
        let inside = bytes.strip_prefix(b"[")?.strip_suffix(b"]")?;
        let (x, y) = str::from_utf8(inside).ok()?.split_once(',')?;
        Some([x.trim().parse().ok()?, y.trim().parse().ok()?])
    };
    let [x, y] = text().or_else(|| match bytes.as_chunks() {
        (&[x, y], []) => Some([x, y].map(f64::from_le_bytes)),
        _ => None,
    })?;
    (x.is_finite() && y.is_finite()).then_some(Position::new(x, y, 0.0))
}
