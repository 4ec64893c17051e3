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
/// Batches that wait for a sender. Past it the caller waits, and so sees that it is overloaded.
const MAX_WAITING: usize = 8;

pub(super) struct Senders {
    /// How many are still to be started.
    wanted: usize,
    threads: Vec<(SyncSender<Arc<Batch>>, JoinHandle<()>)>,
    /// Each is used again once no thread holds it.
    batches: Vec<Arc<Batch>>,
}

impl Senders {
    pub fn new(count: usize) -> Self {
        Self {
            wanted: count.min(MAX_SENDERS),
            threads: Vec::new(),
            batches: Vec::new(),
        }
    }

    /// Whether so many datagrams are for the threads. A few are too, if they would overtake.
    pub fn should_take(&mut self, port: &Arc<Port>, datagrams: usize) -> bool {
        if datagrams < MIN_SHARED_BATCH {
            let is_being_sent = |batch: &mut Arc<Batch>| Arc::get_mut(batch).is_none();
            return datagrams > 0 && self.batches.iter_mut().any(is_being_sent);
        }
        let count = std::mem::take(&mut self.wanted);
        if let Err(error) =
            (0..count).try_for_each(|index| self.start(port, Lane::new(index, count)))
        {
            tracing::warn!(%error, "cannot start threads for sending, so one thread does it all");
            self.stop();
        }
        !self.threads.is_empty()
    }

    pub fn take(&mut self, endpoint: &mut Endpoint) {
        let is_free = |batch: &mut Arc<Batch>| Arc::get_mut(batch).is_some();
        let free = self.batches.iter_mut().position(is_free);
        let index = free.unwrap_or_else(|| {
            self.batches.push(Arc::default());
            self.batches.len() - 1
        });
        let batch = &mut self.batches[index];
        endpoint.take_datagrams(Arc::get_mut(batch).expect("no thread holds it"));
        for (queue, _) in &self.threads {
            queue.send(batch.clone()).expect("a sender has panicked");
        }
    }

    fn start(&mut self, port: &Arc<Port>, lane: Lane) -> std::io::Result<()> {
        let (port, (queue, batches)) = (port.clone(), sync_channel::<Arc<Batch>>(MAX_WAITING));
        let send = move || send_batches(&port, lane, &batches);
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
fn send_batches(port: &Port, lane: Lane, batches: &Receiver<Arc<Batch>>) {
    let mut backlog = Backlog::default();
    while let Ok(mut batch) = batches.recv() {
        send_batch(port, lane, &batch, &mut backlog);
        // A batch that is still held keeps the caller from sending later datagrams ahead of it.
        while !backlog.is_empty() {
            let next = batches.recv_timeout(RETRY_INTERVAL);
            backlog.flush(port);
            match next {
                Ok(next) => {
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
