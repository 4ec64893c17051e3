//! The bytes of the game's inputs, commands and token data.

use super::{Pattern, Soldier, Wanderer};
use crate::model::{Class, Position};

/// The most entities that one order adds.
const MAX_NPCS: u32 = 2000;

/// A class that no player moves. Its number is the first byte of the order that adds some.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Npc {
    #[default]
    Wanderer = 1,
    Soldier = 2,
}

impl Npc {
    pub const ALL: [Self; 2] = [Self::Wanderer, Self::Soldier];

    pub fn name(self) -> &'static str {
        match self {
            Self::Wanderer => Wanderer::NAME,
            Self::Soldier => Soldier::NAME,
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
}

impl Order {
    /// The orders that together add `count` entities.
    pub fn npcs(class: Npc, count: u32, pattern: Pattern) -> impl Iterator<Item = Self> {
        let firsts = (0..count).step_by(MAX_NPCS as usize);
        firsts.map(move |first| Self::Add {
            class,
            count: MAX_NPCS.min(count - first),
            pattern,
        })
    }

    pub fn encode(self) -> Vec<u8> {
        match self {
            Self::Greet => vec![0],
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
            [class, pattern, count @ ..] => Some(Self::Add {
                class: Npc::ALL.into_iter().find(|it| *it as u8 == *class)?,
                count: Some(u32::from_le_bytes(count.try_into().ok()?))
                    .filter(|n| *n <= MAX_NPCS)?,
                pattern: *Pattern::ALL.get(usize::from(*pattern))?,
            }),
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

pub(super) fn read_start(bytes: &[u8]) -> Option<Position> {
    let (&[x, y], []) = bytes.as_chunks() else {
        return None;
    };
    let [x, y] = [x, y].map(f64::from_le_bytes);
    (x.is_finite() && y.is_finite()).then_some(Position::new(x, y, 0.0))
}
