//! What makes a step unfit to commit.
//!
//! A GDScript error ends one function and lets its caller go on, so a step in which one happens
//! may hold half of a trade.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use godot::classes::{GDScript, Os};
use godot::global::Error;
use godot::prelude::*;

use crate::arguments::{Outcome, report};

/// Requests that are remembered for having broken a step; past it the oldest is forgotten.
const MAX_SUSPECTS: usize = 1024;

pub struct Faults {
    /// It is there if faults abort a step. It is a script, as `Logger` is newer than our API.
    logger: Option<Gd<Object>>,
    first: RefCell<Option<String>>,
    /// Each with whether this step has turned it away.
    suspects: RefCell<VecDeque<(u64, bool)>>,
}

impl Faults {
    pub fn new(aborts: bool) -> Outcome<Self> {
        Ok(Self {
            logger: aborts.then(add_logger).transpose()?,
            first: RefCell::default(),
            suspects: RefCell::default(),
        })
    }

    pub fn begin_step(&self) {
        self.first.take();
        if let Some(mut logger) = self.logger.clone() {
            logger.set("first", &"".to_variant());
        }
        self.suspects
            .borrow_mut()
            .iter_mut()
            .for_each(|suspect| suspect.1 = false);
    }

    pub fn abort(&self, reason: String) {
        self.first.borrow_mut().get_or_insert(reason);
    }

    pub fn note(&self, outcome: Outcome<()>) {
        match outcome {
            Err(cause) if self.logger.is_some() => self.abort(cause.to_string()),
            outcome => drop(report("in a step", outcome)),
        }
    }

    /// Why this step must be dropped, if it must.
    pub fn found(&self) -> Option<String> {
        let logged = self
            .logger
            .as_ref()
            .map(|logger| logger.get("first").to_string());
        let logged = logged.filter(|error| !error.is_empty());
        logged.or_else(|| self.first.borrow().clone())
    }

    /// Runs the scripts for a client's request, unless the same one broke a step before: an
    /// aborted step's requests come again, and would break every step from then on.
    pub fn unless_suspect(&self, request: impl Hash, run: impl FnOnce()) -> bool {
        let mut hasher = DefaultHasher::new();
        request.hash(&mut hasher);
        let print = hasher.finish();
        if let Some(suspect) = self
            .suspects
            .borrow_mut()
            .iter_mut()
            .find(|it| it.0 == print)
        {
            suspect.1 = true;
            return false;
        }
        run();
        if self.found().is_some() {
            let mut suspects = self.suspects.borrow_mut();
            if suspects.len() == MAX_SUSPECTS {
                suspects.pop_front();
            }
            suspects.push_back((print, false));
        }
        true
    }

    /// What a committed step has turned away will not come again.
    pub fn committed(&self) {
        self.suspects.borrow_mut().retain(|suspect| !suspect.1);
    }
}

impl Drop for Faults {
    fn drop(&mut self) {
        if let Some(logger) = &self.logger {
            let _ = Os::singleton().try_call("remove_logger", &[logger.to_variant()]);
        }
    }
}

fn add_logger() -> Outcome<Gd<Object>> {
    let mut script = GDScript::new_gd();
    script.set_source_code(include_str!("script_errors.gd"));
    if script.reload() != Error::OK {
        return Err("abort_on_error needs the Logger class of Godot 4.5".into());
    }
    let logger = script.try_call("new", &[])?;
    Os::singleton().try_call("add_logger", std::slice::from_ref(&logger))?;
    Ok(logger.try_to().map_err(|cause| cause.to_string())?)
}
