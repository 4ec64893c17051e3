//! Runs a state machine on a real socket and the real clock.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::socket::{DialSocket, Options, Socket};
use crate::transport::{Addresses, Machine};

/// How long a closed link is kept, so that its reason reaches the daemon even under loss.
pub const LINGER: Duration = Duration::from_millis(250);
/// The longest sleep, for a machine that has no deadline.
const IDLE: Duration = Duration::from_secs(1);

/// Lets the machine receive, act and send once. Returns when its next turn is due.
fn turn(socket: &mut DialSocket, machine: &mut impl Machine) -> Instant {
    let now = Instant::now();
    socket.receive(now, machine.endpoint());
    machine.advance(now);
    socket.transmit(now, machine.endpoint());
    machine.deadline().unwrap_or(now + IDLE)
}

/// Waits for a datagram, until `deadline`, or until it is time to retry what found no room.
pub async fn rest(socket: &Socket, deadline: Instant) {
    let deadline = socket.retry_due().map_or(deadline, |due| due.min(deadline));
    let _ = tokio::time::timeout_at(deadline.into(), socket.readable()).await;
}

/// Goes on driving a machine that has closed its link, until the peer has surely heard.
async fn linger(socket: &mut DialSocket, machine: &mut impl Machine) {
    let until = Instant::now() + LINGER;
    loop {
        let deadline = turn(socket, machine);
        if machine.endpoint().link_count() == 0 || Instant::now() >= until {
            return;
        }
        rest(socket, deadline.min(until)).await;
    }
}

struct Shared<M> {
    machine: Mutex<M>,
    /// Tells the game's thread that `has_news` holds.
    news: Condvar,
    /// Tells the machine's thread that the game has done something.
    wake: Notify,
    stop: AtomicBool,
}

impl<M> Shared<M> {
    fn lock(&self) -> MutexGuard<'_, M> {
        // The game may panic while it looks, which leaves the machine as it was.
        self.machine.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A machine on a thread of its own, which ends when this is dropped.
pub(super) struct Driven<M> {
    shared: Arc<Shared<M>>,
    thread: Option<JoinHandle<()>>,
}

impl<M: Machine + Send + 'static> Driven<M> {
    pub fn spawn(machine: M, peers: &Addresses, has_news: fn(&M) -> bool) -> io::Result<Self> {
        if peers.is_empty() {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "there is no address to connect to",
            ));
        }
        let shared = Arc::new(Shared {
            machine: Mutex::new(machine),
            news: Condvar::new(),
            wake: Notify::new(),
            stop: AtomicBool::new(false),
        });
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let mut socket = {
            let _inside = runtime.enter();
            DialSocket::bind(peers, Options::default())?
        };
        let theirs = shared.clone();
        let drive = move || {
            runtime.block_on(async {
                while !theirs.stop.load(Ordering::Acquire) {
                    let (deadline, news) = {
                        let mut machine = theirs.lock();
                        (turn(&mut socket, &mut *machine), has_news(&machine))
                    };
                    if news {
                        theirs.news.notify_all();
                    }
                    tokio::select! {
                        () = rest(&socket, deadline) => {}
                        () = theirs.wake.notified() => {}
                    }
                }
            });
            runtime.block_on(linger(&mut socket, &mut *theirs.lock()));
        };
        let thread = std::thread::Builder::new()
            .name("quadmesh link".into())
            .spawn(drive)?;
        Ok(Self {
            shared,
            thread: Some(thread),
        })
    }
}

impl<M> Driven<M> {
    pub fn lock(&self) -> MutexGuard<'_, M> {
        self.shared.lock()
    }

    /// Locks the machine once `holds`, or after `timeout`. That is looked at only when the machine
    /// has news.
    pub fn wait(&self, timeout: Duration, holds: impl Fn(&M) -> bool) -> MutexGuard<'_, M> {
        let quiet = |machine: &mut M| !holds(machine);
        let waited = self
            .shared
            .news
            .wait_timeout_while(self.lock(), timeout, quiet);
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    /// Has the machine act on what the game has just done to it.
    pub fn wake(&self) {
        self.shared.wake.notify_one();
    }
}

impl<M> Drop for Driven<M> {
    fn drop(&mut self) {
        self.shared.stop.store(true, Ordering::Release);
        self.wake();
        if let Some(thread) = self.thread.take() {
            // A panic there has been printed already.
            let _ = thread.join();
        }
        // The process may be about to end.
        super::log_queue::flush();
    }
}
