//! One start-up order for a program's systems, declared in one place.
//!
//! A system starts only once all before it are ready, and they stop in reverse. If one fails or
//! is late, those that were started are stopped, and the error names it. The daemon starts this
//! way, and so can a game:
//!
//! ```
//! use std::time::Duration;
//! use quadmesh::startup::{Startup, System};
//!
//! #[derive(Default)]
//! struct Game { terrain: Vec<u8>, paths: usize, open: bool }
//!
//! let mut startup = Startup::new(Game::default(), [
//!     System::<Game>::new("terrain")
//!         .start(|game| Ok(game.terrain = vec![0; 64]))
//!         .subsystem(System::<Game>::new("paths").until_ready(|game| {
//!             game.paths += 1;
//!             Ok(game.paths == game.terrain.len())
//!         }))
//!         .timeout(Duration::from_secs(60)),
//!     System::<Game>::new("doors")
//!         .start(|game| Ok(game.open = true))
//!         .stop(|game| Ok(game.open = false)),
//! ]);
//! startup.start()?;
//! assert!(startup.state().open);
//! startup.stop()?;
//! # Ok::<(), quadmesh::startup::Error>(())
//! ```

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// The pause between two looks at a system that is not there yet.
const POLL: Duration = Duration::from_millis(1);

/// Any reason for a system to fail.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

type Action<S> = Box<dyn FnOnce(&mut S) -> Result<(), Cause> + Send>;
type Condition<S> = Box<dyn FnMut(&mut S) -> Result<bool, Cause> + Send>;

/// Which system held up the rest. A subsystem is named by its path, as in `terrain/paths`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// One of its functions gave an error.
    #[error("{system} failed: {cause}")]
    #[non_exhaustive]
    Failed {
        /// Its name.
        system: String,
        /// What it gave.
        cause: Cause,
    },
    /// It was not ready within its own timeout, or within that of a system that it is part of.
    #[error("{system} was not ready within {timeout:?}")]
    #[non_exhaustive]
    NotReady {
        /// Its name.
        system: String,
        /// The timeout that ran out.
        timeout: Duration,
    },
    /// It did not stop within its timeout. Those before it were stopped all the same.
    #[error("{system} did not stop within {timeout:?}")]
    #[non_exhaustive]
    NotStopped {
        /// Its name.
        system: String,
        /// The timeout that ran out.
        timeout: Duration,
    },
    /// The systems have been stopped, and do not start twice.
    #[error("the systems have been stopped")]
    Stopped,
}

/// One part of a program. Its functions get the state `S` that all systems share.
///
/// No timeout interrupts a function, so each should return soon: begin long work in
/// [`Self::start`], on a thread if need be, and look for its end in [`Self::until_ready`].
#[must_use]
pub struct System<S> {
    name: String,
    timeout: Duration,
    start: Option<Action<S>>,
    is_ready: Option<Condition<S>>,
    stop: Option<Action<S>>,
    has_stopped: Option<Condition<S>>,
    subsystems: VecDeque<Self>,
}

impl<S> System<S> {
    /// A system that does nothing, and has 30 seconds for it.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            timeout: DEFAULT_TIMEOUT,
            start: None,
            is_ready: None,
            stop: None,
            has_stopped: None,
            subsystems: VecDeque::new(),
        }
    }

    /// Runs once, when every system before this one is ready.
    pub fn start(mut self, f: impl FnOnce(&mut S) -> Result<(), Cause> + Send + 'static) -> Self {
        self.start = Some(Box::new(f));
        self
    }

    /// Asked again and again, once its subsystems are ready, until it gives true.
    pub fn until_ready(
        mut self,
        f: impl FnMut(&mut S) -> Result<bool, Cause> + Send + 'static,
    ) -> Self {
        self.is_ready = Some(Box::new(f));
        self
    }

    /// Runs once, when every system after this one has stopped, unless its start failed.
    pub fn stop(mut self, f: impl FnOnce(&mut S) -> Result<(), Cause> + Send + 'static) -> Self {
        self.stop = Some(Box::new(f));
        self
    }

    /// Asked again and again after [`Self::stop`], until it gives true.
    pub fn until_stopped(
        mut self,
        f: impl FnMut(&mut S) -> Result<bool, Cause> + Send + 'static,
    ) -> Self {
        self.has_stopped = Some(Box::new(f));
        self
    }

    /// Adds a part, which starts after this system and its earlier parts, and stops before them.
    pub fn subsystem(mut self, subsystem: Self) -> Self {
        self.subsystems.push_back(subsystem);
        self
    }

    /// How long it has to be ready, its subsystems included; and how long to stop.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    fn failed(&self, cause: Cause) -> Error {
        let system = self.name.clone();
        Error::Failed { system, cause }
    }

    fn shut_down(mut self, state: &mut S) -> Result<(), Error> {
        let began = Instant::now();
        act(self.stop.take(), state).map_err(|cause| self.failed(cause))?;
        while !holds(&mut self.has_stopped, state).map_err(|cause| self.failed(cause))? {
            if began.elapsed() > self.timeout {
                let (system, timeout) = (self.name, self.timeout);
                return Err(Error::NotStopped { system, timeout });
            }
            std::thread::sleep(POLL);
        }
        Ok(())
    }
}

fn act<S>(action: Option<Action<S>>, state: &mut S) -> Result<(), Cause> {
    action.map_or(Ok(()), |action| action(state))
}

fn holds<S>(condition: &mut Option<Condition<S>>, state: &mut S) -> Result<bool, Cause> {
    condition.as_mut().map_or(Ok(true), |holds| holds(state))
}

/// Systems in their order, and the state that they share. Dropping it stops them.
pub struct Startup<S> {
    state: S,
    /// `None` once they are stopped.
    waiting: Option<VecDeque<System<S>>>,
    started: Vec<System<S>>,
    /// Those of `started` that are not ready yet, outermost first, each with its starting time.
    open: Vec<(usize, Instant)>,
}

impl<S> Startup<S> {
    /// Starts nothing yet.
    pub fn new(state: S, order: impl IntoIterator<Item = System<S>>) -> Self {
        Self {
            state,
            waiting: Some(order.into_iter().collect()),
            started: Vec::new(),
            open: Vec::new(),
        }
    }

    /// What the systems share.
    pub fn state(&self) -> &S {
        &self.state
    }

    /// The same, to change.
    pub fn state_mut(&mut self) -> &mut S {
        &mut self.state
    }

    /// The system that the rest are waiting for, to show on a loading screen.
    pub fn waiting_for(&self) -> Option<&str> {
        self.open.last().map(|(at, _)| &*self.started[*at].name)
    }

    /// Returns once every system is ready.
    pub fn start(&mut self) -> Result<(), Error> {
        while !self.poll()? {
            std::thread::sleep(POLL);
        }
        Ok(())
    }

    /// Goes as far as it can without waiting, for an engine that has its own loop. Returns
    /// whether every system is ready.
    pub fn poll(&mut self) -> Result<bool, Error> {
        // The first error is the one that explains the others.
        self.advance().inspect_err(|_| drop(self.stop()))
    }

    fn advance(&mut self) -> Result<bool, Error> {
        loop {
            let Some(&(at, _)) = self.open.last() else {
                match self.waiting.as_mut().ok_or(Error::Stopped)?.pop_front() {
                    Some(system) => self.begin(system)?,
                    None => return Ok(true),
                }
                continue;
            };
            let system = &mut self.started[at];
            if let Some(mut part) = system.subsystems.pop_front() {
                part.name = format!("{}/{}", system.name, part.name);
                self.begin(part)?;
            } else if holds(&mut system.is_ready, &mut self.state).map_err(|c| system.failed(c))? {
                self.open.pop();
            } else {
                return self.check_time(at).map(|()| false);
            }
        }
    }

    fn begin(&mut self, mut system: System<S>) -> Result<(), Error> {
        let began = Instant::now();
        act(system.start.take(), &mut self.state).map_err(|cause| system.failed(cause))?;
        self.open.push((self.started.len(), began));
        self.started.push(system);
        Ok(())
    }

    fn check_time(&self, awaited: usize) -> Result<(), Error> {
        for (at, began) in &self.open {
            let timeout = self.started[*at].timeout;
            if began.elapsed() > timeout {
                let system = self.started[awaited].name.clone();
                return Err(Error::NotReady { system, timeout });
            }
        }
        Ok(())
    }

    /// Stops every system that was started, the last one first, and gives the first error.
    pub fn stop(&mut self) -> Result<(), Error> {
        self.waiting = None;
        self.open.clear();
        let mut outcome = Ok(());
        while let Some(system) = self.started.pop() {
            outcome = outcome.and(system.shut_down(&mut self.state));
        }
        outcome
    }
}

impl<S> Drop for Startup<S> {
    fn drop(&mut self) {
        if let Err(error) = self.stop() {
            tracing::error!(%error, "a system did not stop cleanly");
        }
    }
}
