//! A node with a socket and a thread.

use std::io;
use std::time::{Duration, Instant};

use super::driver::{Driven, LINGER};
use super::{ToAddresses, resolve};
use crate::node::{CommitId, CommitSink, Drain, Durability, Link, NodeState, Options, Step};
use crate::transport::{Disconnect, Secret};
use crate::wire;
use crate::wire::mesh::{Commit, FromNode, Suspect};

/// How long a step waits for a daemon that does not answer, before it goes on regardless.
const NOTING_PATIENCE: Duration = Duration::from_secs(1);

/// A game server's place in the mesh.
///
/// It attaches in the background, waits for a daemon that is not up, and rejoins by itself. Its
/// own thread keeps the link alive through a long frame. Dropping it hands what it owns to the
/// other nodes as of its last commit; [`Self::drain`] first makes that seamless.
///
/// ```no_run
/// use quadmesh::node::{Event, Options};
/// use quadmesh::{Node, Position, Secret, Simulated};
///
/// quadmesh::class! { struct Ship as "ship" { hull: u16 => Everyone } }
///
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let secret = Secret::from_text(&std::fs::read_to_string("data/secret.key")?)?;
/// let mut node = Node::connect(Options::new("east").class::<Ship>(), "127.0.0.1:7400", &secret)?;
/// loop {
///     let Some(mut step) = node.next_step(std::time::Duration::from_secs(1))? else { continue };
///     while let Some(event) = step.next_event() {
///         if let Event::Join(join) = event {
///             step.accept_join(join, &Ship { hull: 100 }, Position::new(50.0, 50.0, 0.0))?;
///         }
///     }
///     while let Some(mut ship) = step.next_due() {
///         let mut position = ship.position();
///         position.x += 0.25 * ship.due().len() as f64;
///         ship.set_position(position)?;
///     }
///     step.commit();
/// }
/// # }
/// ```
pub struct Node {
    node_state: NodeState,
    port: Port,
}

struct Port {
    link: Driven<Link>,
    step_began: Instant,
}

impl Node {
    /// Starts attaching to the daemon's mesh address. With several, it uses whichever answers.
    /// A name is looked up in the background, and again whenever the link is lost.
    pub fn connect(
        options: Options,
        daemon: impl ToAddresses,
        secret: &Secret,
    ) -> io::Result<Self> {
        let addresses = resolve(&daemon.to_addresses()?);
        let link = Link::new(&options, addresses.clone(), secret, None);
        let has_news = |link: &Link| ends_wait(link) || link.may_step_on() || !link.is_attached();
        let link = Driven::spawn(link, &addresses, has_news)?;
        let port = Port {
            link,
            step_began: Instant::now(),
        };
        Ok(Self {
            node_state: NodeState::new(&options),
            port,
        })
    }

    /// Waits up to `timeout` for the next tick. An engine that has its own loop passes zero.
    ///
    /// # Errors
    /// If the daemon has turned this node away for good: for a wrong secret, say, or for classes
    /// that do not fit the world's.
    pub fn next_step(&mut self, timeout: Duration) -> Result<Option<Step<'_>>, Disconnect> {
        let mut link = self.port.link.wait(timeout, ends_wait);
        if let Some(disconnect) = link.disconnect().filter(|disconnect| disconnect.is_final()) {
            return Err(disconnect.clone());
        }
        let (was_awaited, batch) = (link.awaits_game(), link.take_batch());
        if was_awaited || link.is_abandoning() {
            self.port.link.wake();
        }
        drop(link);
        self.port.step_began = Instant::now();
        let ready = batch.is_some_and(|batch| self.node_state.take_in(batch, &mut self.port));
        Ok(ready.then(|| self.node_state.step(&mut self.port)))
    }

    /// Whether a commit is saved yet, or was lost. The answer comes across a restart of the
    /// daemon too, once this node has rejoined.
    pub fn durability(&self, commit: CommitId) -> Durability {
        self.port.link.lock().durability(commit)
    }

    /// Whether it has a link to the daemon now.
    pub fn is_connected(&self) -> bool {
        self.port.link.lock().is_attached()
    }

    /// Why it has no link: a name that is taken, say, or no daemon. It goes on trying. `None`
    /// while it is connected, and until its first attempt has failed.
    pub fn last_disconnect(&self) -> Option<Disconnect> {
        self.port.link.lock().disconnect().cloned()
    }

    /// Whether to take the entities that it is offered. It does unless told not to.
    pub fn accept_offers(&mut self, accept: bool) {
        self.port.link.lock().willing = accept;
    }

    /// Asks for all that it owns to be moved away. Go on stepping until [`Self::drain_state`] is
    /// [`Drain::Done`], or [`Drain::Stuck`] if it is not to wait for another node.
    pub fn drain(&mut self) {
        self.port.link.lock().start_drain();
        self.port.link.wake();
    }

    /// Asks for a drain as soon as the other nodes can carry the load. It works on until then.
    pub fn retire(&mut self) {
        self.port.link.lock().retire();
        self.port.link.wake();
    }

    /// Whether it had a cell or an entity at its last step.
    pub fn is_in_use(&self) -> bool {
        self.node_state.is_in_use()
    }

    /// How far a drain has come, whether this node or an operator asked for it. It is `None`
    /// again if the operator cancels theirs.
    pub fn drain_state(&self) -> Option<Drain> {
        self.port.link.lock().drain()
    }
}

/// Whether [`Node::next_step`] has anything to do.
fn ends_wait(link: &Link) -> bool {
    link.has_batch() || link.awaits_game() || link.disconnect().is_some_and(Disconnect::is_final)
}

impl Drop for Node {
    fn drop(&mut self) {
        self.port.link.lock().leave(Instant::now());
    }
}

impl CommitSink for Port {
    fn commit(&mut self, link: u64, mut commit: Commit) {
        let timing = (self.step_began.elapsed(), commit.ticks_stepped);
        commit.busy_micros = timing.0.as_micros().try_into().unwrap_or(u32::MAX);
        let message = wire::encode(&FromNode::Commit(Box::new(commit)));
        self.link.lock().send_commit(link, timing, &message);
        self.link.wake();
    }

    fn abandon(&mut self, link: u64, why: &'static str) {
        self.link.lock().abandon(link, why);
        self.link.wake();
        // The process may be about to end, and the farewell names what made it fail.
        drop(self.link.wait(LINGER, |link| !link.is_abandoning()));
    }

    fn name_suspects(&mut self, link: u64, suspects: Vec<Suspect>) -> Duration {
        let began = Instant::now();
        self.link.lock().name_suspects(link, suspects);
        self.link.wake();
        drop(self.link.wait(NOTING_PATIENCE, Link::may_step_on));
        let waited = began.elapsed();
        // That is not the game's time.
        self.step_began += waited;
        waited
    }
}
