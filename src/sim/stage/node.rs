//! A node on the stage: the SDK's link and state, and a game.

use std::time::{Duration, Instant};

use crate::model::Tick;
use crate::node::{CommitSink, Error, Link, NodeState, Options, Step};
use crate::sim::Referee;
use crate::transport::{Disconnect, Machine};
use crate::wire::RefusalKind;
use crate::wire::mesh::{Commit, Suspect};

pub(super) type Game = Box<dyn FnMut(&mut Step<'_>) -> Result<(), Error>>;
type Task = Box<dyn FnOnce(&mut Step<'_>)>;
type Forgery = Box<dyn FnMut(&mut Commit) -> bool>;

pub struct Node {
    pub name: String,
    pub link: Link,
    /// How long the game takes over each step. The link lives on meanwhile.
    pub step_time: Duration,
    /// How much longer it takes for each tick that the step covers, and for each of each entity.
    pub tick_time: Duration,
    pub entity_time: Duration,
    /// The abort or the hang that has ended it.
    pub demise: Option<Demise>,
    /// Why each of its links ended, or could not be made.
    pub disconnects: Vec<Disconnect>,
    /// How many of its commits were forged.
    pub forged: u64,
    node_state: NodeState,
    game: Game,
    tasks: Vec<Task>,
    forgery: Option<Forgery>,
    /// The link and the tick of the first commit that was forged on it.
    spoilt: Option<(u64, Tick)>,
    /// The step under way: when it ends, its link and its commit.
    working: Option<(Instant, u64, Commit)>,
    last_link: u64,
    was_disconnected: bool,
}

/// How a process ends when its game fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demise {
    /// It says farewell, and starts again at once.
    Panic,
    /// It ends with no word.
    Abort,
    /// Its step never ends, and its link lives on.
    Hang,
}

impl Demise {
    pub const ALL: [Self; 3] = [Self::Panic, Self::Abort, Self::Hang];

    /// What a game returns in order to end this way. Any other error fails the test.
    pub fn error(self) -> Error {
        Error::Limit(["panics", "aborts", "hangs"][self as usize])
    }
}

/// Keeps a step's commit until the game has spent its time.
struct Tray<'a> {
    link: &'a mut Link,
    commit: Option<Commit>,
    abandoned: Option<&'static str>,
}

impl CommitSink for Tray<'_> {
    fn commit(&mut self, _: u64, commit: Commit) {
        self.commit = Some(commit);
    }

    fn abandon(&mut self, _: u64, why: &'static str) {
        self.abandoned = Some(why);
    }

    /// A step takes no time here, so an abort waits for the daemon's answers in its place.
    fn name_suspects(&mut self, link: u64, suspects: Vec<Suspect>) -> Duration {
        self.link.name_suspects(link, suspects)
    }
}

impl Node {
    pub(super) fn new(options: &Options, link: Link, game: Game) -> Self {
        Self {
            name: options.name().to_owned(),
            link,
            step_time: Duration::ZERO,
            entity_time: Duration::ZERO,
            tick_time: Duration::ZERO,
            demise: None,
            disconnects: Vec::new(),
            forged: 0,
            node_state: NodeState::new(options),
            game,
            tasks: Vec::new(),
            forgery: None,
            spoilt: None,
            working: None,
            last_link: 0,
            was_disconnected: false,
        }
    }

    /// Runs `task` at the start of the next step, before the game.
    pub fn in_next_step(&mut self, task: impl FnOnce(&mut Step<'_>) + 'static) {
        self.tasks.push(Box::new(task));
    }

    /// Shows each commit to `forgery`, until that spoils one and returns true. The daemon must
    /// then refuse it.
    pub fn forge(&mut self, forgery: impl FnMut(&mut Commit) -> bool + 'static) {
        self.forgery = Some(Box::new(forgery));
    }

    pub fn stop_forging(&mut self) {
        self.forgery = None;
    }

    /// Sends a hand-made commit on the link of the last step. It counts as forged.
    pub fn send_commit(&mut self, commit: Commit) {
        self.forged += 1;
        self.link.commit(self.last_link, commit);
    }

    /// Ends the step under way, if its time has come.
    pub(super) fn finish_step(&mut self, now: Instant) {
        let Some((_, link, mut commit)) = self.working.take_if(|step| step.0 <= now) else {
            return;
        };
        let tick = commit.tick;
        if self.forgery.take_if(|forge| forge(&mut commit)).is_some() {
            self.forged += 1;
            let earlier = self.spoilt.filter(|spoilt| spoilt.0 == link);
            self.spoilt = earlier.or(Some((link, tick)));
        }
        self.link.commit(link, commit);
    }

    pub(super) fn advance(&mut self, now: Instant, referee: Option<&Referee>) {
        self.link.advance(now);
        self.note_disconnect();
        if self.working.is_some() || self.demise.is_some() {
            return;
        }
        let Some(batch) = self.link.take_batch() else {
            return;
        };
        self.last_link = batch.link;
        let mut tray = Tray {
            link: &mut self.link,
            commit: None,
            abandoned: None,
        };
        let fits = self.node_state.take_in(batch, &mut tray);
        assert!(fits, "node {} cannot follow the daemon", self.name);
        let mut step = self.node_state.step(&mut tray);
        if let Some(referee) = referee {
            let spoilt = self.spoilt.filter(|spoilt| spoilt.0 == self.last_link);
            referee.watch_step(&self.name, &step, spoilt.map(|spoilt| spoilt.1));
        }
        self.tasks.drain(..).for_each(|task| task(&mut step));
        let owned = step.entities().filter(|it| !it.is_ghost()).count();
        if let Err(error) = (self.game)(&mut step) {
            drop(step);
            let why = tray.abandoned.expect("the step was dropped");
            return match Demise::ALL.into_iter().find(|it| it.error() == error) {
                None => panic!("the game on node {} failed: {error}", self.name),
                Some(Demise::Panic) => {
                    self.link.abandon(self.last_link, why);
                    self.advance(now, referee);
                }
                demise => self.demise = demise,
            };
        }
        step.commit();
        let mut commit = tray.commit.expect("the step was committed");
        let each_tick = self.tick_time + self.entity_time * owned as u32;
        let busy = self.step_time + each_tick.mul_f32(commit.ticks_stepped);
        commit.busy_micros = busy.as_micros() as u32;
        self.working = Some((now + busy, self.last_link, commit));
        self.finish_step(now);
    }

    /// Whether its process is gone.
    pub(super) fn has_aborted(&self) -> bool {
        self.demise == Some(Demise::Abort) && self.link.may_step_on()
    }

    fn note_disconnect(&mut self) {
        let disconnect = self.link.disconnect();
        let known = std::mem::replace(&mut self.was_disconnected, disconnect.is_some());
        let Some(why) = disconnect.filter(|why| !known || self.disconnects.last() != Some(why))
        else {
            return;
        };
        if let Disconnect::Refused(refusal) = why
            && matches!(refusal.kind, RefusalKind::Commit | RefusalKind::Malformed)
        {
            let name = &self.name;
            assert!(self.forged > 0, "honest node {name} was told: {refusal}");
        }
        self.disconnects.push(why.clone());
    }

    pub(super) fn deadline(&mut self) -> Option<Instant> {
        let step = self.working.as_ref().map(|step| step.0);
        step.into_iter().chain(self.link.deadline()).min()
    }
}
