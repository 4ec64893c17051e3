//! How far a vector or a rotation has moved in each of its last few frames.
//!
//! That bounds how many low bits of it a client needs, so no past values are kept.

use crate::model::Value;
use crate::wire::steps_of;

/// Frames that it looks back.
const FRAMES: u64 = 7;
/// The code of a step that no nudge covers.
const JUMP: u64 = 0xff;
const STEPS: u64 = (1 << (8 * FRAMES)) - 1;

/// A byte for the longest step of any part in each frame, from the field's last change back. The
/// top byte has a bit for each part that has changed since the field last rested.
#[derive(Clone, Copy, Debug)]
pub struct Drift(u64);

/// Nothing is known of the time before.
impl Default for Drift {
    fn default() -> Self {
        Self(STEPS)
    }
}

/// Rounds up, by less the shorter the step.
#[inline]
fn encode(step: u32) -> u64 {
    ((16.0 * step as f32).sqrt() as u64 + u64::from(step > 0)).min(JUMP)
}

#[inline]
fn decode(code: u64) -> u32 {
    match code {
        JUMP => u32::MAX / 8,
        _ => (code * code / 16) as u32,
    }
}

impl Drift {
    /// The field goes from `old` to `new`, so many `frames` after its last change.
    #[inline]
    pub(super) fn record(&mut self, old: &Value, new: &Value, frames: u64) {
        let Some(to) = steps_of(new) else { return };
        let is_alike = std::mem::discriminant(old) == std::mem::discriminant(new);
        let Some(from) = steps_of(old).filter(|_| is_alike) else {
            return *self = Self::default();
        };
        let steps = [0, 1, 2, 3].map(|part| to[part].abs_diff(from[part]));
        let parts = (0..4).fold(0, |mask, part| mask | u64::from(steps[part] > 0) << part);
        let (earlier, moved) = match frames {
            ..FRAMES => ((self.0 << (8 * frames)) & STEPS, self.0 & !STEPS),
            _ => (0, 0),
        };
        let step = decode(earlier & 0xff) + steps.into_iter().fold(0, u32::max);
        self.0 = moved | parts << (8 * FRAMES) | earlier & !0xff | encode(step);
    }

    /// The parts that may have changed in so many frames up to its last change, and by how much.
    #[inline]
    pub fn over(self, frames: u64) -> (u32, u32) {
        let steps = (0..frames.min(FRAMES)).map(|back| decode(self.0 >> (8 * back) & 0xff));
        let distance = if frames <= FRAMES {
            steps.sum()
        } else {
            u32::MAX
        };
        ((self.0 >> (8 * FRAMES)) as u32, distance)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::snapshot::Nudges;

    #[test]
    fn a_nudge_brings_any_version_since_the_baseline_to_the_newest() {
        let mut rng = fastrand::Rng::with_seed(8);
        let mut nudged = 0;
        for round in 0..300 {
            let (mut drift, mut steps) = (Drift::default(), [0_i16; 4]);
            // Each change and its frame. Some frames have several, and some none.
            let mut versions = vec![(0, Value::Unset)];
            for _ in 0..60 {
                let (scale, part) = (rng.i16(1..5000) >> rng.u8(..10), rng.usize(..3));
                steps[part] = steps[part].wrapping_add(rng.i16(-scale..=scale));
                let vector =
                    |unit: f32| [0, 1, 2].map(|at| (f32::from(steps[at]) / unit).to_bits());
                let value = match (rng.u8(..40), round % 2) {
                    (0, _) => Value::Unset,
                    (1, _) => Value::Vector(vector(300.0)),
                    (2, _) | (_, 0) => Value::Rotation(steps),
                    _ => Value::Vector(vector(256.0)),
                };
                let (last, old) = versions.last().unwrap();
                let frame = last + [0, 1, 1, 1, 1, 2, 9][rng.usize(..7)];
                drift.record(old, &value, frame - last);
                versions.push((frame, value.clone()));

                let (age, mut nudges) = (rng.u64(1..9), Nudges::default());
                if age <= frame && nudges.add(0, &value, drift.over(age)) {
                    let first = versions.iter().rposition(|it| it.0 <= frame - age).unwrap();
                    for (_, held) in &versions[first..] {
                        let mut held = [held.clone()];
                        assert_eq!((nudges.apply(&mut held), &held[0]), (Ok(()), &value));
                    }
                    nudged += 1;
                }
            }
        }
        assert!(nudged > 6000, "only {nudged} changes were nudges");
    }
}
