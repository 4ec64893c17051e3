//! How fast the world's clock runs, against the wall's.

use serde::{Deserialize, Serialize};

const PARTS: u16 = 1000;

/// In thousandths. The daemon runs at exactly the rate that it tells its clients.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TimeRate(u16);

impl TimeRate {
    pub const FULL: Self = Self(PARTS);

    pub fn new(rate: f64) -> Self {
        Self(((rate * f64::from(PARTS)).round() as u16).clamp(1, PARTS))
    }

    /// Above 0 and at most 1, whatever a peer has sent.
    pub fn get(self) -> f64 {
        f64::from(self.0.clamp(1, PARTS)) / f64::from(PARTS)
    }
}

impl Default for TimeRate {
    fn default() -> Self {
        Self::FULL
    }
}
