//! Threads that seal and send a frame's datagrams while the tick goes on.
//!
//! All of them read the same batch, which nothing changes, and each takes its own lane of peers.
//! A peer's datagrams leave in the order in which they were queued. Dropping the senders waits
//! until all is sent or given up.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread::JoinHandle;

use super::Port;
use super::backlog::{Backlog, RETRY_INTERVAL};
use crate::transport::{Batch, Endpoint, Lane};

/// The most threads that one socket gets.
const MAX_SENDERS: usize = 8;
/// Fewer datagrams than this are sent sooner than threads are woken.
pub const MIN_SHARED_BATCH: usize = 128;
/// A batch wakes one thread for so many of the socket's peers.
const PEERS_PER_LANE: usize = 64;
/// Batches that wait for a sender. Past it the caller waits, and so sees that it is overloaded.
const MAX_WAITING: usize = 8;

type Share = (Arc<Batch>, Lane);

pub(super) struct Senders {
    /// How many are still to be started.
    wanted: usize,
    threads: Vec<(SyncSender<Share>, JoinHandle<()>)>,
    /// How many of them have a lane. It changes only while no batch is being sent.
    lanes: usize,
    /// Each is used again once no thread holds it.
    batches: Vec<Arc<Batch>>,
}

impl Senders {
    pub fn new(count: usize) -> Self {
        Self {
            wanted: count.min(MAX_SENDERS),
            threads: Vec::new(),
            lanes: 0,
            batches: Vec::new(),
        }
    }

    /// Whether so many datagrams are for the threads. A few are too, if they would overtake.
    pub fn should_take(&mut self, port: &Arc<Port>, datagrams: usize) -> bool {
        if datagrams < MIN_SHARED_BATCH {
            return datagrams > 0 && self.is_sending();
        }
        let count = std::mem::take(&mut self.wanted);
        if let Err(error) = (0..count).try_for_each(|_| self.start(port)) {
            tracing::warn!(%error, "cannot start threads for sending, so one thread does it all");
            self.stop();
        }
        !self.threads.is_empty()
    }

    fn is_sending(&mut self) -> bool {
        let is_being_sent = |batch: &mut Arc<Batch>| Arc::get_mut(batch).is_none();
        self.batches.iter_mut().any(is_being_sent)
    }

    pub fn take(&mut self, endpoint: &mut Endpoint) {
        if !self.is_sending() {
            // A small batch must not leave too few lanes for a frame that comes right behind it.
            let most = endpoint.link_count().max(endpoint.queued_datagrams());
            self.lanes = (most / PEERS_PER_LANE).clamp(1, self.threads.len());
        }
        let is_free = |batch: &mut Arc<Batch>| Arc::get_mut(batch).is_some();
        let free = self.batches.iter_mut().position(is_free);
        let index = free.unwrap_or_else(|| {
            self.batches.push(Arc::default());
            self.batches.len() - 1
        });
        let batch = &mut self.batches[index];
        endpoint.take_datagrams(Arc::get_mut(batch).expect("no thread holds it"));
        for (index, (queue, _)) in self.threads[..self.lanes].iter().enumerate() {
            let share = (batch.clone(), Lane::new(index, self.lanes));
            queue.send(share).expect("a sender has panicked");
        }
    }

    fn start(&mut self, port: &Arc<Port>) -> std::io::Result<()> {
        let (port, (queue, batches)) = (port.clone(), sync_channel(MAX_WAITING));
        let send = move || send_batches(&port, &batches);
        let thread = std::thread::Builder::new().name(format!("send-{}", self.threads.len() + 1));
        self.threads.push((queue, thread.spawn(send)?));
        Ok(())
    }

    fn stop(&mut self) {
        for (queue, thread) in self.threads.drain(..) {
            drop(queue);
            // A panic there has been printed already.
            let _ = thread.join();
        }
    }
}

/// It goes on taking batches while it waits for room, so a slow network never holds up the caller.
fn send_batches(port: &Port, batches: &Receiver<Share>) {
    let mut backlog = Backlog::default();
    while let Ok((mut batch, lane)) = batches.recv() {
        send_batch(port, lane, &batch, &mut backlog);
        // A batch that is still held keeps the caller from sending later datagrams ahead of it.
        while !backlog.is_empty() {
            let next = batches.recv_timeout(RETRY_INTERVAL);
            backlog.flush(port);
            match next {
                Ok((next, lane)) => {
                    batch = next;
                    send_batch(port, lane, &batch, &mut backlog);
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => std::thread::sleep(RETRY_INTERVAL),
            }
        }
    }
}

fn send_batch(port: &Port, mut lane: Lane, batch: &Batch, backlog: &mut Backlog) {
    if backlog.is_behind() {
        return port.faults.found_no_room(batch.len_of(lane));
    }
    port.send_all(backlog, |segments, buffer| {
        batch.write(&mut lane, segments, buffer)
    });
}

impl Drop for Senders {
    fn drop(&mut self) {
        self.stop();
    }
}
