//! A node on a thread of the test, for games that the binary does not have.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use quadmesh::Node;
use quadmesh::node::{Error, Options, Step};

use super::mesh::Mesh;

const POLL: Duration = Duration::from_millis(50);

/// Leaves without a drain when dropped.
pub struct ThreadNode {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl ThreadNode {
    /// Runs `game` for each tick, and commits what it did.
    #[must_use = "dropping a node stops it"]
    pub fn start(
        mesh: &Mesh,
        options: Options,
        mut game: impl FnMut(&mut Step<'_>) -> Result<(), Error> + Send + 'static,
    ) -> Self {
        Self::start_failing(mesh, options, move |step| {
            game(step).unwrap();
            true
        })
    }

    /// The same for a game that fails by returning false. The node drops that step, and rejoins.
    #[must_use = "dropping a node stops it"]
    pub fn start_failing(
        mesh: &Mesh,
        options: Options,
        mut game: impl FnMut(&mut Step<'_>) -> bool + Send + 'static,
    ) -> Self {
        let mut node = Node::connect(options, mesh.mesh_address, &mesh.secret()).unwrap();
        let stop = Arc::<AtomicBool>::default();
        let stopping = stop.clone();
        let thread = thread::spawn(move || {
            while !stopping.load(Ordering::Relaxed) {
                if let Some(mut step) = node.next_step(POLL).unwrap()
                    && game(&mut step)
                {
                    step.commit();
                }
            }
        });
        Self {
            stop,
            thread: Some(thread),
        }
    }
}

impl Drop for ThreadNode {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        let ended = self.thread.take().unwrap().join();
        assert!(ended.is_ok() || thread::panicking(), "a node failed");
    }
}
