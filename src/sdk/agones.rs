//! A node as an [Agones](https://agones.dev) game server.
//!
//! | The node | Agones is told |
//! |---|---|
//! | Its loop runs | Healthy, twice a second |
//! | It has attached | Ready |
//! | It has cells or entities | Allocated; and Ready again when it has had none for a while |
//! | It ends | Shutdown |
//!
//! Agones never removes an Allocated server. When a fleet shrinks or is updated, it puts the
//! fleet's `allocationOverflow` labels on those that should go. A node that finds
//! [`RETIRE_LABEL`] on itself [retires](Node::retire).
//!
//! ```no_run
//! # use std::time::Duration;
//! # fn play(_: quadmesh::node::Step) {}
//! # fn run(mut node: quadmesh::Node) -> Result<(), Box<dyn std::error::Error>> {
//! let mut agones = quadmesh::agones::Agones::from_env()?;
//! while !agones.as_mut().is_some_and(|agones| agones.poll(&mut node)) {
//!     if let Some(step) = node.next_step(Duration::from_millis(100))? {
//!         play(step);
//!     }
//! }
//! # Ok(())
//! # }
//! ```

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::log_queue;
use super::node::Node;
use crate::model::log_later;
use crate::node::Drain;

/// The label, with the value `true`, that asks a node to leave.
pub const RETIRE_LABEL: &str = "quadmesh/retire";

const PORT_VARIABLE: &str = "AGONES_SDK_HTTP_PORT";
const BEAT: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(2);
const MAX_ANSWER_BYTES: u64 = 1 << 20;
/// A restart of the daemon leaves a node empty for a moment, which should not free it.
const IDLE: Duration = Duration::from_secs(2);
/// The sidecar keeps only the last state asked for, so Allocated waits this long for Ready.
const READY_PATIENCE: Duration = Duration::from_secs(5);

/// The link to the Agones sidecar. Dropping it tells Agones that this server has ended.
pub struct Agones {
    reporter: Option<(SyncSender<AgonesState>, JoinHandle<()>)>,
    retire: Arc<AtomicBool>,
    next_beat: Instant,
}

#[derive(Clone, Copy, PartialEq)]
enum AgonesState {
    Detached,
    Idle,
    InUse,
}

impl Agones {
    /// Gives `None`, and contacts nothing, unless Agones has set `AGONES_SDK_HTTP_PORT`.
    /// The sidecar need not be up yet.
    ///
    /// # Errors
    /// If that variable is not a port.
    pub fn from_env() -> io::Result<Option<Self>> {
        let Some(text) = std::env::var_os(PORT_VARIABLE) else {
            return Ok(None);
        };
        let port = text.to_str().and_then(|text| text.trim().parse().ok());
        let port = port.filter(|port| *port != 0).ok_or_else(|| {
            let message = format!("{PORT_VARIABLE} is {text:?}, which is not a port");
            io::Error::new(io::ErrorKind::InvalidInput, message)
        })?;
        Self::at_port(port).map(Some)
    }

    /// For the bindings, where a `port` of 0 stands for the one that Agones has set, if it has.
    #[doc(hidden)]
    pub fn at_port_or_from_env(port: u16) -> io::Result<Option<Self>> {
        match port {
            0 => Self::from_env(),
            port => Self::at_port(port).map(Some),
        }
    }

    /// Reports to the sidecar's REST port on this machine.
    pub fn at_port(port: u16) -> io::Result<Self> {
        log_queue::install();
        let (beats, heard) = mpsc::sync_channel(1);
        let retire = Arc::<AtomicBool>::default();
        let reporter = Reporter::new(port, retire.clone());
        let thread = std::thread::Builder::new().name("agones".into());
        Ok(Self {
            reporter: Some((beats, thread.spawn(move || reporter.run(&heard))?)),
            retire,
            next_beat: Instant::now(),
        })
    }

    /// Call it on every turn of the game's loop, with or without a step: a loop that hangs is
    /// thereby unhealthy. It never waits. Returns true once the node is drained, and the process
    /// should end.
    #[must_use]
    pub fn poll(&mut self, node: &mut Node) -> bool {
        let now = Instant::now();
        if now >= self.next_beat {
            self.next_beat = now + BEAT;
            let state = match (node.is_connected(), node.is_in_use()) {
                (false, _) => AgonesState::Detached,
                (true, false) => AgonesState::Idle,
                (true, true) => AgonesState::InUse,
            };
            if let Some((beats, _)) = &self.reporter {
                // A slow sidecar misses a beat, and holds up no step.
                let _ = beats.try_send(state);
            }
        }
        if self.retire.swap(false, Ordering::Relaxed) {
            node.retire();
        }
        node.drain_state() == Some(Drain::Done)
    }
}

impl Drop for Agones {
    fn drop(&mut self) {
        if let Some((beats, thread)) = self.reporter.take() {
            drop(beats);
            // A panic there has been printed already.
            let _ = thread.join();
        }
        log_queue::flush();
    }
}

#[derive(Clone, Copy)]
enum Told {
    Nothing,
    Ready { since: Instant },
    Allocated { last_used: Instant },
}

/// Talks to the sidecar, on a thread of its own. What fails is tried again at the next beat.
struct Reporter {
    agent: ureq::Agent,
    origin: String,
    told: Told,
    retire: Arc<AtomicBool>,
}

impl Reporter {
    fn new(port: u16, retire: Arc<AtomicBool>) -> Self {
        let settings = ureq::Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .timeout_global(Some(TIMEOUT));
        Self {
            agent: settings.build().into(),
            origin: format!("http://localhost:{port}"),
            told: Told::Nothing,
            retire,
        }
    }

    fn run(mut self, beats: &Receiver<AgonesState>) {
        let mut was_failing = false;
        for state in beats {
            let outcome = self.report(state);
            if let (Err(cause), false) = (&outcome, was_failing) {
                let cause = cause.to_string();
                log_later(move || {
                    tracing::warn!(cause, "the Agones sidecar does not answer; trying on");
                });
            }
            was_failing = outcome.is_err();
        }
        if let Err(cause) = self.post("shutdown") {
            log_later(move || {
                tracing::warn!(%cause, "cannot tell Agones that this node has ended");
            });
        }
    }

    fn report(&mut self, state: AgonesState) -> Result<(), ureq::Error> {
        self.post("health")?;
        let server = self.game_server();
        let known = server.as_ref().unwrap_or(&Value::Null);
        if known["object_meta"]["labels"][RETIRE_LABEL] == "true" {
            self.retire.store(true, Ordering::Relaxed);
        }
        let phase = known["status"]["state"].as_str();
        let is_starting = matches!(phase, Some("Starting" | "Scheduled" | "RequestReady"));
        let now = Instant::now();
        self.told = match (self.told, state) {
            (Told::Nothing, AgonesState::Idle | AgonesState::InUse) => self.ready(now)?,
            (Told::Ready { since }, AgonesState::InUse)
                if !is_starting || now - since > READY_PATIENCE =>
            {
                self.post("allocate")?;
                Told::Allocated { last_used: now }
            }
            (Told::Allocated { .. }, AgonesState::InUse | AgonesState::Detached) => {
                Told::Allocated { last_used: now }
            }
            (Told::Allocated { last_used }, AgonesState::Idle) if now - last_used > IDLE => {
                self.ready(now)?
            }
            (told, _) => told,
        };
        server.map(drop)
    }

    fn ready(&self, since: Instant) -> Result<Told, ureq::Error> {
        self.post("ready").map(|()| Told::Ready { since })
    }

    fn post(&self, call: &str) -> Result<(), ureq::Error> {
        let request = self.agent.post(format!("{}/{call}", self.origin));
        read(request.content_type("application/json").send("{}")?).map(drop)
    }

    fn game_server(&self) -> Result<Value, ureq::Error> {
        let answer = self.agent.get(format!("{}/gameserver", self.origin));
        Ok(serde_json::from_slice(&read(answer.call()?)?).map_err(io::Error::from)?)
    }
}

fn read(answer: ureq::http::Response<ureq::Body>) -> Result<Vec<u8>, ureq::Error> {
    let body = answer.into_body().into_with_config();
    body.limit(MAX_ANSWER_BYTES).read_to_vec()
}
