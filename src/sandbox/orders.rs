//! The bytes of the game's inputs, commands and token data.

use super::Pattern;
use crate::model::Position;

/// The most wanderers that one order adds.
const MAX_WANDERERS: u32 = 2000;

/// A command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    /// Does nothing but get an answer.
    Greet,
    /// For an admin alone.
    AddWanderers { count: u32, pattern: Pattern },
}

impl Order {
    /// The orders that together add `count` wanderers.
    pub fn wanderers(count: u32, pattern: Pattern) -> impl Iterator<Item = Self> {
        let firsts = (0..count).step_by(MAX_WANDERERS as usize);
        firsts.map(move |first| Self::AddWanderers {
            count: MAX_WANDERERS.min(count - first),
            pattern,
        })
    }

    pub fn encode(self) -> Vec<u8> {
        match self {
            Self::Greet => vec![0],
            Self::AddWanderers { count, pattern } => {
                [&[1, pattern as u8][..], &count.to_le_bytes()].concat()
            }
        }
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0] => Some(Self::Greet),
            [1, pattern, count @ ..] => Some(Self::AddWanderers {
                count: Some(u32::from_le_bytes(count.try_into().ok()?))
                    .filter(|n| *n <= MAX_WANDERERS)?,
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
