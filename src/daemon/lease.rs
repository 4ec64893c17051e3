//! Which of several daemons on one store is the active one.
//!
//! The store keeps the lease by its own clock, and gives each taker a new term, which fences that
//! daemon's writes. A holder counts its time from before it asked, and stops short of the end, so
//! it has paused before its lease runs out. It goes on from memory only if the store still has its
//! term.

use std::time::{Duration, Instant};

/// A paused daemon sends only for the first part of each period. Its peers keep their links even
/// if they miss one such part, and between two they look for a daemon that has taken over.
const PAUSED_PERIOD: Duration = Duration::from_millis(2500);
const PAUSED_SENDING: Duration = Duration::from_millis(300);

/// A takeover waits for the standby's next look.
const MAX_PAUSE: Duration = Duration::from_millis(20);

/// What a daemon asks of the store. Each is one atomic step there, as [`Record::answer`] shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// Changes nothing, so one that an outage delays cannot rob the holder.
    Look,
    Take,
    Renew(u64),
    /// Ends that term at once. It follows a clean stop's last save.
    Release(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The lease is the asker's, in this term, for one length from now.
    Granted(u64),
    /// It is, or has been, another's.
    Held,
    /// Its holder has not renewed it in time, or has lost every connection to the store.
    Lapsed,
    /// It was released, or never taken.
    Free,
    /// No answer came. The request may yet take effect.
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeaseRole {
    /// It must hold no world. One from an earlier term is dropped, with every link.
    Standby,
    /// It may apply commits and publish frames, of a world that it loaded in this term.
    Active(u64),
    /// It keeps its world and its links, and changes and publishes nothing.
    Paused(u64),
}

#[derive(Clone, Copy, Debug)]
enum State {
    Watching,
    Taking,
    Holding { term: u64, until: Instant },
}

/// One daemon's side. It has one request out at a time, and each must get an answer.
#[derive(Debug)]
pub struct Lease {
    length: Duration,
    state: State,
    /// When the request that is out was made.
    asked: Option<Instant>,
    next: Instant,
    last_answered: Instant,
    outage_began: Instant,
    /// After an outage every lease has lapsed. Until then, it is left for its holder to renew.
    defers_until: Instant,
    /// After a handover, it is left for a standby until then.
    yields_until: Instant,
}

impl Lease {
    pub fn new(length: Duration, now: Instant) -> Self {
        Self {
            length,
            state: State::Watching,
            asked: None,
            next: now,
            last_answered: now,
            outage_began: now,
            defers_until: now,
            yields_until: now,
        }
    }

    pub fn role(&self, now: Instant) -> LeaseRole {
        match self.state {
            State::Holding { term, until } if now < until => LeaseRole::Active(term),
            State::Holding { term, .. } => LeaseRole::Paused(term),
            State::Watching | State::Taking => LeaseRole::Standby,
        }
    }

    /// Whether to send nothing now. One that is cut off from the store alone cannot know that it
    /// was replaced, and must not keep its peers from finding out.
    pub fn is_quiet(&self, now: Instant) -> bool {
        let State::Holding { until, .. } = self.state else {
            return false;
        };
        let paused = now.saturating_duration_since(until);
        paused.as_millis() % PAUSED_PERIOD.as_millis() > PAUSED_SENDING.as_millis()
    }

    /// A request to send now, if one is due.
    pub fn poll(&mut self, now: Instant) -> Option<Request> {
        if self.asked.is_some() || now < self.next {
            return None;
        }
        self.asked = Some(now);
        Some(match self.state {
            State::Watching => Request::Look,
            State::Taking => Request::Take,
            State::Holding { term, .. } => Request::Renew(term),
        })
    }

    /// When to call [`Self::poll`]; `None` while a request is out.
    pub fn deadline(&self) -> Option<Instant> {
        self.asked.is_none().then_some(self.next)
    }

    pub fn answer(&mut self, now: Instant, answer: Answer) {
        let Some(asked) = self.asked.take() else {
            return;
        };
        self.note_outage(now, answer);
        (self.state, self.next) = match (self.state, answer) {
            (State::Taking | State::Holding { .. }, Answer::Granted(term)) => {
                // The last tenth allows for clocks that run at different rates.
                let until = asked + self.length * 9 / 10;
                (State::Holding { term, until }, asked + self.length / 6)
            }
            (State::Holding { .. }, Answer::Failed) => (self.state, now + self.pause()),
            (State::Watching, Answer::Held) => {
                self.yields_until = now;
                (State::Watching, now + self.pause())
            }
            (State::Watching, _) if now < self.yields_until => {
                (State::Watching, now + self.pause())
            }
            (State::Watching, Answer::Free) => (State::Taking, now),
            (State::Watching, Answer::Lapsed) if self.defers_until <= now => (State::Taking, now),
            _ => (State::Watching, now + self.pause()),
        };
    }

    /// Becomes the standby, as when the store has refused a write of this term.
    pub fn resign(&mut self) {
        self.state = State::Watching;
    }

    /// Ends its term, and leaves the lease to others for two lengths. Gives the request to send;
    /// `None` if it holds no lease, or has a request out.
    pub fn hand_over(&mut self, now: Instant) -> Option<Request> {
        let (State::Holding { term, .. }, None) = (self.state, self.asked) else {
            return None;
        };
        (self.state, self.asked) = (State::Watching, Some(now));
        self.yields_until = now + 2 * self.length;
        Some(Request::Release(term))
    }

    fn note_outage(&mut self, now: Instant, answer: Answer) {
        if answer == Answer::Failed || now - self.last_answered > self.length / 2 {
            (self.outage_began, self.defers_until) = (self.last_answered, now + 2 * self.length);
        } else if answer == Answer::Held && now - self.outage_began > self.length {
            // Its holder has renewed it since.
            self.defers_until = now;
        }
        if answer != Answer::Failed {
            self.last_answered = now;
        }
    }

    /// Between two looks, and before a failed renewal is tried again.
    fn pause(&self) -> Duration {
        MAX_PAUSE.min(self.length / 30)
    }
}

/// The store's side, for simulations. PostgreSQL's is tested to answer alike.
#[derive(Clone, Copy, Debug, Default)]
pub struct Record {
    term: u64,
    expires: Option<Instant>,
}

impl Record {
    /// `now` is by the store's clock.
    pub fn answer(&mut self, now: Instant, length: Duration, request: Request) -> Answer {
        let state = match self.expires {
            None => Answer::Free,
            Some(expires) if expires <= now => Answer::Lapsed,
            Some(_) => Answer::Held,
        };
        match request {
            Request::Look => return state,
            Request::Take if state != Answer::Held => self.term += 1,
            Request::Renew(term) if term == self.term => {}
            Request::Release(term) if term == self.term => {
                (self.term, self.expires) = (term + 1, None);
                return Answer::Free;
            }
            _ => return Answer::Held,
        }
        self.expires = Some(now + length);
        Answer::Granted(self.term)
    }

    /// The holder of that term has lost every connection, as when its process is killed.
    pub fn disconnect(&mut self, now: Instant, term: u64) {
        if self.admits(term) {
            self.expires = self.expires.map(|expires| expires.min(now));
        }
    }

    /// The fence: whether a write of that term may take effect.
    pub fn admits(&self, term: u64) -> bool {
        self.term == term
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LENGTH: Duration = Duration::from_secs(3);
    const STEP: Duration = Duration::from_millis(10);

    struct Pair {
        now: Instant,
        record: Record,
        leases: [Lease; 2],
    }

    impl Pair {
        /// The first is active.
        fn new() -> Self {
            let now = Instant::now();
            let mut pair = Self {
                now,
                record: Record::default(),
                leases: [(); 2].map(|()| Lease::new(LENGTH, now)),
            };
            pair.run(LENGTH, &[0, 1], true);
            assert_eq!(pair.standings(), [LeaseRole::Active(1), LeaseRole::Standby]);
            pair
        }

        fn run(&mut self, span: Duration, awake: &[usize], store_is_up: bool) {
            for _ in 0..span.as_millis() / STEP.as_millis() {
                self.now += STEP;
                for &index in awake {
                    let lease = &mut self.leases[index];
                    if let Some(request) = lease.poll(self.now) {
                        let answer = match store_is_up {
                            true => self.record.answer(self.now, LENGTH, request),
                            false => Answer::Failed,
                        };
                        lease.answer(self.now, answer);
                    }
                }
            }
        }

        fn standings(&self) -> [LeaseRole; 2] {
            self.leases.each_ref().map(|lease| lease.role(self.now))
        }
    }

    #[test]
    fn a_holder_that_was_frozen_past_its_lease_wakes_paused_and_becomes_the_standby() {
        let mut pair = Pair::new();
        pair.run(LENGTH + LENGTH / 10, &[1], true);
        assert_eq!(
            pair.standings(),
            [LeaseRole::Paused(1), LeaseRole::Active(2)]
        );
        assert!(!pair.record.admits(1));
        pair.run(STEP, &[0, 1], true);
        assert_eq!(pair.standings(), [LeaseRole::Standby, LeaseRole::Active(2)]);
    }

    #[test]
    fn after_an_outage_the_holder_goes_on_though_the_standby_is_back_first() {
        let mut pair = Pair::new();
        pair.run(3 * LENGTH, &[0, 1], false);
        assert_eq!(pair.standings(), [LeaseRole::Paused(1), LeaseRole::Standby]);
        pair.run(LENGTH, &[1], true);
        pair.run(3 * LENGTH, &[1, 0], true);
        assert_eq!(pair.standings(), [LeaseRole::Active(1), LeaseRole::Standby]);
    }

    #[test]
    fn a_holder_that_dies_right_after_an_outage_is_replaced_as_soon_as_ever() {
        let mut pair = Pair::new();
        pair.run(3 * LENGTH, &[0, 1], false);
        pair.run(LENGTH / 5, &[1, 0], true);
        pair.run(LENGTH + LENGTH / 10, &[1], true);
        assert_eq!(pair.standings()[1], LeaseRole::Active(2));
    }

    #[test]
    fn a_holder_that_died_in_an_outage_is_replaced_after_it() {
        let mut pair = Pair::new();
        pair.run(LENGTH, &[1], false);
        pair.run(2 * LENGTH + LENGTH / 10, &[1], true);
        assert_eq!(pair.standings()[1], LeaseRole::Active(2));
    }

    #[test]
    fn a_released_lease_is_taken_at_once_and_a_late_renewal_does_not_revive_it() {
        let mut pair = Pair::new();
        let mut ask = |request| pair.record.answer(pair.now, LENGTH, request);
        assert_eq!(ask(Request::Release(1)), Answer::Free);
        assert_eq!(ask(Request::Renew(1)), Answer::Held);
        pair.run(LENGTH / 20, &[1], true);
        assert_eq!(pair.standings()[1], LeaseRole::Active(3));
    }

    #[test]
    fn however_requests_and_answers_are_delayed_or_lost_two_are_never_active() {
        let mut random = fastrand::Rng::with_seed(1);
        let Pair {
            mut now,
            mut record,
            mut leases,
        } = Pair::new();
        let (mut requests, mut answers) = (Vec::new(), Vec::new());
        for _ in 0..200_000 {
            now += STEP;
            let mut delay = || match random.u8(..40) {
                0 => STEP * random.u32(..600),
                _ => STEP * random.u32(..5),
            };
            for (index, lease) in leases.iter_mut().enumerate() {
                requests.extend(lease.poll(now).map(|it| (now + delay(), index, it)));
            }
            for (_, index, request) in requests.extract_if(.., |(at, ..)| *at <= now) {
                answers.push((now + delay(), index, record.answer(now, LENGTH, request)));
            }
            for (_, index, answer) in answers.extract_if(.., |(at, ..)| *at <= now) {
                let is_lost = random.u8(..200) == 0;
                leases[index].answer(now, if is_lost { Answer::Failed } else { answer });
            }
            for lease in &leases {
                if let LeaseRole::Active(term) = lease.role(now) {
                    assert!(record.admits(term), "term {term} outlived its lease");
                }
            }
        }
        assert!(record.term > 10, "the lease hardly changed hands");
    }
}
