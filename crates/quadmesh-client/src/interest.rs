//! The area of interest and the frame rate that the client asks for.

use super::seen::Seen;
use crate::model::{self, EntityId, Grid, Position, Rect};
use crate::wire::client::FromClient;

#[derive(Clone, Copy, Debug)]
pub(super) enum Focus {
    Around(f64),
    Between(Position, Position),
}

#[derive(Debug, Default)]
pub(super) struct Interest {
    focus: Option<Focus>,
    rate: u32,
    /// Whether the gateway has yet to be told.
    is_changed: bool,
    /// The avatar, its count of teleports and its position, in the last snapshot with inputs.
    avatar: Option<((EntityId, u8), Position)>,
}

impl Interest {
    pub fn set_focus(&mut self, focus: Option<Focus>) {
        (self.focus, self.is_changed) = (focus, true);
    }

    pub fn set_rate(&mut self, rate: u32) {
        (self.rate, self.is_changed) = (rate, true);
    }

    pub fn resend(&mut self) {
        self.is_changed = true;
    }

    /// Moves a box along with a teleport or a change of avatar. Returns whether it is another
    /// avatar than the last time.
    pub fn follow(&mut self, avatar: &Seen, grid: &Grid) -> bool {
        let (journey, at) = (avatar.journey(), grid.position(avatar.point));
        let (before, from) = self.avatar.replace((journey, at)).unwrap_or((journey, at));
        if let Some(Focus::Between(min, max)) = self.focus.as_mut().filter(|_| before != journey) {
            for corner in [min, max] {
                *corner = Position::new(corner.x + at.x - from.x, corner.y + at.y - from.y, 0.0);
            }
            self.is_changed = true;
        }
        before.0 != avatar.id
    }

    /// The message that tells the gateway of a change.
    pub fn take_change(&mut self, grid: &Grid) -> Option<FromClient> {
        std::mem::take(&mut self.is_changed).then(|| FromClient::Interest {
            focus: self.focus.map(|focus| match focus {
                Focus::Around(radius) => model::Focus::Around(grid.steps(radius)),
                Focus::Between(min, max) => model::Focus::Fixed(Rect::between(grid, min, max)),
            }),
            rate: self.rate,
        })
    }
}
