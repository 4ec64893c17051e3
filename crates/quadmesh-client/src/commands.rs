//! Commands from when the game sends them until the world has saved them.
//!
//! With `store.confirm` off, a crash of the daemon can undo a command that was already answered.
//! It is then sent again.

use std::collections::BTreeMap;

use bytes::Bytes;
use web_time::{Duration, Instant};

use crate::model::Allowance;
use crate::model::limits::MAX_OPEN_COMMANDS;
use crate::wire::client::{FromClient, Request};

/// Commands that are not yet both answered and saved; past it, the game is told to wait.
const MAX_KEPT: usize = 4096;
/// How much of its rate it uses at once.
const BURST: Duration = Duration::from_secs(2);

/// `None` if the game gave no answer.
pub type Outcome = Option<Result<Bytes, String>>;

#[derive(Debug)]
struct Kept {
    request: Request,
    /// What the game was last told.
    outcome: Option<Outcome>,
    /// The number of the notice that answered it, unless a crash has undone that.
    answer: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Commands {
    kept: BTreeMap<u64, Kept>,
    last: u64,
    /// The last that the world has, or that is on its way over this link.
    sent: u64,
    /// Those of them that wait for an answer.
    open: std::collections::BTreeSet<u64>,
    /// The last notice that this link has called saved.
    durable: u64,
    /// The highest command and the highest answer that the game was told are durable.
    settled: (u64, u64),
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
                answer: None,
            },
        );
        Some(self.last)
    }

    /// A new link, to a world that has the commands up to `last`, and the answers up to notice
    /// `notices_kept`. Returns false if that lacks any that were durable.
    #[must_use]
    pub fn resume(&mut self, last: u64, notices_kept: u64) -> bool {
        (self.sent, self.durable) = (last, 0);
        self.open.clear();
        for (number, kept) in &mut self.kept {
            kept.answer.take_if(|answer| *answer > notices_kept);
            if kept.answer.is_none() && *number <= last {
                self.open.insert(*number);
            }
        }
        self.settled.0 <= last && self.settled.1 <= notices_kept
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

    /// Takes the answer in notice `notice`. Returns whether it is news to the game.
    pub fn answered(&mut self, number: u64, notice: u64, outcome: &Outcome) -> bool {
        self.open.remove(&number);
        self.kept.get_mut(&number).is_some_and(|kept| {
            kept.answer = Some(notice);
            kept.outcome.replace(outcome.clone()).as_ref() != Some(outcome)
        })
    }

    pub fn saved_up_to(&mut self, notice: u64) {
        self.durable = self.durable.max(notice);
    }

    /// Lets go of the commands whose answers are saved, and returns their numbers.
    pub fn settle(&mut self) -> impl Iterator<Item = u64> {
        let (durable, settled) = (self.durable, &mut self.settled);
        let is_saved = move |_: &u64, kept: &mut Kept| kept.answer.is_some_and(|it| it <= durable);
        self.kept
            .extract_if(..=self.sent, is_saved)
            .map(|(number, kept)| {
                *settled = (
                    settled.0.max(number),
                    settled.1.max(kept.answer.unwrap_or(0)),
                );
                number
            })
    }
}
