//! Commands from when the game sends them until the world has saved them.
//!
//! A crash of the daemon can undo a command that was already answered. It is then sent again.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bytes::Bytes;

use crate::model::Allowance;
use crate::model::limits::MAX_OPEN_COMMANDS;
use crate::wire::client::{FromClient, Request};

/// Commands that are not yet both answered and saved; past it, the game is told to wait.
const MAX_KEPT: usize = 4096;
/// How much of its rate it uses at once.
const BURST: Duration = Duration::from_secs(2);

type Outcome = Result<Bytes, String>;

#[derive(Debug)]
struct Kept {
    request: Request,
    /// What the game was last told.
    outcome: Option<Outcome>,
}

#[derive(Debug, Default)]
pub struct Commands {
    kept: BTreeMap<u64, Kept>,
    last: u64,
    /// The last that the world has, or that is on its way over this link.
    sent: u64,
    /// Those of them that wait for an answer.
    open: std::collections::BTreeSet<u64>,
    durable: u64,
    allowance: Allowance,
}

impl Commands {
    pub fn next_number(&self) -> Option<u64> {
        (self.kept.len() < MAX_KEPT).then_some(self.last + 1)
    }

    pub fn push(&mut self, request: Request) -> Option<u64> {
        self.last = self.next_number()?;
        self.kept.insert(
            self.last,
            Kept {
                request,
                outcome: None,
            },
        );
        Some(self.last)
    }

    /// A new link, to a world that has the commands up to `last`.
    pub fn resume(&mut self, last: u64) {
        self.sent = last;
        self.open.retain(|number| *number <= last);
    }

    /// Whether any has yet to be sent.
    pub fn are_waiting(&self) -> bool {
        self.sent < self.last
    }

    /// The next to send, unless too many wait for their answers or too much was sent lately.
    pub fn next(&mut self, now: Instant) -> Option<FromClient> {
        let number = self.sent.checked_add(1)?;
        let request = &self.kept.get(&number)?.request;
        // Half of what the gateway allows, which leaves room for all else that a client sends.
        let cost = 2 * Allowance::cost_of(request.body().len());
        let room = (self.open.len() as u64) < MAX_OPEN_COMMANDS;
        (room && self.allowance.spend(now, cost, BURST)).then(|| {
            self.sent = number;
            self.open.insert(number);
            FromClient::Command {
                number,
                request: request.clone(),
            }
        })
    }

    /// Returns whether this is news to the game.
    pub fn answered(&mut self, number: u64, outcome: &Outcome) -> bool {
        self.open.remove(&number);
        let kept = self.kept.get_mut(&number);
        kept.is_some_and(|kept| kept.outcome.replace(outcome.clone()).as_ref() != Some(outcome))
    }

    pub fn saved_up_to(&mut self, number: u64) {
        self.durable = self.durable.max(number);
    }

    /// Lets go of the commands that are answered and saved, and returns their numbers.
    pub fn settle(&mut self) -> impl Iterator<Item = u64> {
        let done =
            |number: &u64, kept: &mut Kept| kept.outcome.is_some() && !self.open.contains(number);
        self.kept
            .extract_if(..=self.durable, done)
            .map(|(number, _)| number)
    }
}
