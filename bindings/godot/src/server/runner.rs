//! A running server: it takes each step, lends it to scripts, and commits it or drops it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use godot::prelude::*;
use quadmesh::agones::Agones;
use quadmesh::node::{CommitId, Drain, Durability, Step, Terrain};
use quadmesh::{Disconnect, EntityId, Tick};

use super::faults::Faults;
use super::migration;
use crate::arguments::{Outcome, rect, report};
use crate::scene::Stage;

/// Commits whose outcome scripts are waiting for.
const MAX_TRACKED_COMMITS: usize = 1 << 16;

/// Calls that scripts made while a step had borrowed the node. They run at the next frame.
#[derive(Clone, Copy, Default)]
pub struct PendingControls {
    pub drain: bool,
    pub retire: bool,
    pub accept_offers: Option<bool>,
}

/// What scripts can read between steps too.
#[derive(Clone, Copy, Default)]
pub struct NodeInfo {
    pub tick: Tick,
    pub term: u64,
    pub bounds: Rect2,
    pub ghost_radius: f64,
    pub has_link: bool,
    pub drain: Option<Drain>,
    link: Option<u64>,
}

pub struct Runner {
    pub stage: Stage,
    pub faults: Faults,
    pub controls: Cell<PendingControls>,
    pub info: Cell<NodeInfo>,
    /// The time that the client was showing, for the input that is being applied.
    pub shown_time: Cell<f64>,
    /// The terrain that the SDK has asked for and not yet unloaded, and whether scripts have
    /// loaded it since the last step.
    pub terrains: RefCell<BTreeMap<i64, (Terrain, bool)>>,
    tracked: RefCell<Vec<(i64, CommitId)>>,
    last_number: Cell<i64>,
    /// It borrows from `node`, and is there only inside [`Self::run_step`].
    step: RefCell<Option<Step<'static>>>,
    node: RefCell<quadmesh::Node>,
    /// It is dropped after `node`, as Agones may end the process once it hears that that has left.
    agones: RefCell<Option<Agones>>,
    is_polling: Cell<bool>,
    /// Why there is no link, as it was last logged.
    trouble: Cell<Option<Disconnect>>,
}

/// Takes the step back however its loan ends.
struct StepGuard<'a>(&'a RefCell<Option<Step<'static>>>);

impl Drop for StepGuard<'_> {
    fn drop(&mut self) {
        self.0.take();
    }
}

impl Runner {
    pub fn new(node: quadmesh::Node, agones: Option<Agones>, stage: Stage, faults: Faults) -> Self {
        Self {
            stage,
            faults,
            controls: Cell::default(),
            info: Cell::default(),
            shown_time: Cell::default(),
            terrains: RefCell::default(),
            tracked: RefCell::default(),
            last_number: Cell::default(),
            step: RefCell::default(),
            node: RefCell::new(node),
            agones: RefCell::new(agones),
            is_polling: Cell::default(),
            trouble: Cell::default(),
        }
    }

    /// `act` must run no script.
    pub fn with_step<T>(&self, act: impl FnOnce(&mut Step<'_>) -> Outcome<T>) -> Outcome<T> {
        let outside = "this works only during a step; outside of one, first await `stepped`";
        let mut step = self.step.try_borrow_mut()?;
        act(step.as_mut().ok_or(outside)?)
    }

    /// Names terrain or a commit to scripts.
    pub fn next_number(&self) -> i64 {
        self.last_number.update(|last| last + 1);
        self.last_number.get()
    }

    pub fn track_commit(&self) -> Outcome<i64> {
        let (commit, mut tracked) = (
            self.with_step(|step| Ok(step.commit_id()))?,
            self.tracked.borrow_mut(),
        );
        match tracked.last() {
            Some(&(number, last)) if last == commit => Ok(number),
            _ if tracked.len() == MAX_TRACKED_COMMITS => {
                Err(format!("{MAX_TRACKED_COMMITS} commits are waiting to be saved").into())
            }
            _ => {
                let number = self.next_number();
                tracked.push((number, commit));
                Ok(number)
            }
        }
    }

    /// One frame's work. It fails if the daemon has turned this server away for good.
    pub fn poll(self: &Rc<Self>) -> Result<(), Disconnect> {
        // A script can send its host the notification of a frame.
        if self.is_polling.replace(true) {
            return Ok(());
        }
        let outcome = self.take_step().map(|()| self.tell_of_link());
        self.is_polling.set(false);
        outcome
    }

    fn take_step(self: &Rc<Self>) -> Result<(), Disconnect> {
        let (mut node, controls) = (self.node.borrow_mut(), self.controls.take());
        controls.drain.then(|| node.drain());
        controls.retire.then(|| node.retire());
        controls
            .accept_offers
            .inspect(|accept| node.accept_offers(*accept));
        if let Some(agones) = &mut *self.agones.borrow_mut() {
            // Scripts learn of the drain from `drain_changed`.
            _ = agones.poll(&mut node);
        }
        self.faults.begin_step();
        let (step, culprit) = migration::allowing(self, || node.next_step(Duration::ZERO));
        if let Some(reason) = step?.and_then(|step| self.run_step(step, culprit)) {
            report::<()>("step aborted", Err(reason.as_str().into()));
            self.stage.clear();
            self.stage.emit("step_aborted", &[reason.to_variant()]);
        }
        Ok(())
    }

    /// Returns why the step was aborted, if it was. `culprit` is an entity that failed to migrate.
    fn run_step(self: &Rc<Self>, mut step: Step<'_>, culprit: Option<EntityId>) -> Option<String> {
        if culprit.is_some() {
            step.work_on(culprit);
            return self.faults.found();
        }
        let before = self.info.get();
        let link = Some(step.commit_id().numbers()[0]);
        self.stage.tick_hz.set(step.tick_hz());
        self.info.set(NodeInfo {
            tick: step.tick(),
            term: step.term(),
            bounds: rect(step.bounds()),
            ghost_radius: step.ghost_radius(),
            link,
            ..before
        });
        if link != before.link {
            self.terrains.take();
            self.stage.clear();
        }
        let _guard = StepGuard(&self.step);
        // SAFETY: only the lifetime changes. `_guard` ends the step before this function returns,
        // and `with_step` gives it out for a lifetime that no caller can name or keep.
        let step = unsafe { std::mem::transmute::<Step<'_>, Step<'static>>(step) };
        self.step.replace(Some(step));
        self.play();
        let fault = self.faults.found();
        if fault.is_none() && !self.stage.is_closed() {
            self.step.take()?.commit();
        }
        fault
    }

    fn tell_of_link(&self) {
        let (before, node) = (self.info.get(), self.node.borrow());
        let (has_link, drain) = (node.is_connected(), node.drain_state());
        let fates = self
            .tracked
            .take()
            .into_iter()
            .map(|it| (it, node.durability(it.1)));
        let (open, settled): (Vec<_>, _) = fates.partition(|it| it.1 == Durability::Pending);
        let trouble = node.last_disconnect();
        drop(node);
        if self.trouble.replace(trouble.clone()) != trouble
            && let Some(why) = trouble
        {
            godot_print!("quadmesh: not connected, and trying again: {why}");
        }
        self.tracked
            .replace(open.into_iter().map(|it| it.0).collect());
        self.info.set(NodeInfo {
            has_link,
            drain,
            ..before
        });
        if has_link != before.has_link {
            self.stage.emit("link_changed", &[has_link.to_variant()]);
        }
        for ((number, _), outcome) in settled {
            let outcome = match outcome {
                Durability::Durable => "durable",
                Durability::Lost => "lost",
                _ => "unknown",
            };
            self.stage.emit("commit_settled", vslice![number, outcome]);
        }
        if drain != before.drain {
            let state = match drain {
                None => "",
                Some(Drain::Done) => "done",
                Some(Drain::Stuck) => "stuck",
                Some(_) => "underway",
            };
            self.stage.emit("drain_changed", vslice![state]);
        }
    }
}
