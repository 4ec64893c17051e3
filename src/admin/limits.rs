//! What callers may cost the daemon.

use std::time::Duration;

/// The bounds of the HTTP server. `docs/limits.md` tells what happens at each.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// It leaves the store some of the 1,024 files that a process may usually open.
    pub connections: usize,
    /// In progress at once, other than probes. It is well below `connections`, so that a newcomer
    /// has time to ask before it is the one that has been idle longest.
    pub requests: usize,
    /// The same for each probe's route. More are answered too, but may be evicted meanwhile.
    pub probes: usize,
    pub head_bytes: usize,
    pub body_bytes: usize,
    /// The same for a letter, whose own limit must be within reach in Base64.
    pub letter_bytes: usize,
    /// And for an edit, which may hold a whole entity as JSON twice.
    pub edit_bytes: usize,
    /// For a request's head to arrive, and for a reader to take more of a response.
    pub silence: Duration,
    /// From a request's head to its response's. It is above `silence`, so that a request for a
    /// dump outlasts the stalled readers ahead of it.
    pub request: Duration,
    /// For the tick thread to answer.
    pub answer: Duration,
    /// Each dump in progress keeps a cut of the world in memory.
    pub dumps: usize,
    /// For the whole of a dump, beside a second for each 4 MB.
    pub dump: Duration,
    /// The least time between two cuts of the world.
    pub world_gap: Duration,
    /// The least time between two pictures for the map.
    pub map_gap: Duration,
    /// The least time between two lists of cells, spaces or players, and between two scrapes.
    pub list_gap: Duration,
    /// The least time between two of the other queries, which are cheap.
    pub query_gap: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 768,
            requests: 384,
            probes: 32,
            head_bytes: 16 << 10,
            body_bytes: 16 << 10,
            letter_bytes: 32 << 10,
            edit_bytes: 2 << 20,
            silence: Duration::from_secs(10),
            request: Duration::from_secs(15),
            answer: Duration::from_secs(5),
            dumps: 4,
            dump: Duration::from_secs(120),
            world_gap: Duration::from_millis(50),
            map_gap: Duration::from_millis(100),
            list_gap: Duration::from_millis(10),
            query_gap: Duration::from_millis(1),
        }
    }
}
