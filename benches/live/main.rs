//! A real mesh on real sockets, against its targets.
//!
//! `cargo bench --bench live -- [CASE]... [--seconds S]` exits 1 on a miss. It wants Linux and a
//! calm machine.
//!
//! | Case | Measures |
//! |---|---|
//! | `recovery`, `balance` | How fast it recovers, drains and balances. These run if none is named. |
//! | `store` | A start with 100,000 entities after a crash and after a stop, and their checkpoints. |
//! | `seeding` | How soon two nodes share 300,000 new entities, and avatars have a node after a restart. |
//! | `seeding-one-core` | The same, with all processes on one core. It needs `taskset`. |
//! | `journal` | What the journal costs W2, in four spans of 20 s: off, on, on and off. |
//! | `letters` | Letters a second over HTTP, for 5 s with the journal on and 5 s with it off. |
//! | `failover` | On PostgreSQL: its log's growth in 10 s, then five kills and five handovers. |
//! | `postgres` | The largest world that PostgreSQL carries, for 10 s at each size. |
//! | `gateway` | What an extra gateway saves the daemon, in three spans of 10 s. |
//! | `web` | What a client costs over WebTransport and WebSocket against UDP, in four spans of 10 s. |
//! | `w1`, `w2` | CPU, bytes and latency under a workload, for 20 s and 300 s. A line of JSON. |
//! | `w3` | W1 with soldiers, for 20 s. A line of JSON. |
//! | `w2-default-buffers` | W2 with the socket buffers that Linux grants by default. |
//! | `threads` | Each thread's CPU on W2, in four spans of 20 s: with 1, 8, 8 and 1 threads. |
//! | `million` | 1,000,000 entities and 10,000 clients on a slowed clock, for 300 s. A line of JSON. |
//! | `crowd` | 2,500 clients who all see each other, for 30 s. A line of JSON. |
//! | `sleep` | Worlds of 1,000,000 and 10,000,000 sleeping trees, on both stores. |
//! | `floor` | What W1's datagrams cost on bare sockets, for 5 s. A line of JSON. |
//! | `search` | What searches among 1,000,000 entities add to a tick, awake and asleep. |
//! | `soak` | Audits, memory and disk through 30 minutes of faults, on both stores. |

#[path = "../../tests/saving/accounts.rs"]
mod accounts;
mod checkpoints;
mod crowd;
mod failover;
mod floor;
mod gateway;
#[path = "../../tests/harness/mod.rs"]
mod harness;
#[cfg(target_os = "linux")]
#[path = "../../tests/transport/host.rs"]
mod host;
mod journal;
mod letters;
#[path = "../measuring/mod.rs"]
mod measuring;
mod million;
mod postgres;
mod restart;
mod search;
mod seeding;
mod sleep;
mod soak;
mod threads;
mod upheavals;
mod viewer;
mod web;
mod workloads;

use std::process::ExitCode;

use measuring::Case;

const TICK_HZ: u64 = 20;

const CASES: [(&str, Case); 22] = [
    ("recovery", |_| upheavals::losing_nodes()),
    ("balance", |_| upheavals::balancing()),
    ("store", |_| {
        [restart::opening(), checkpoints::saving()].concat()
    }),
    ("seeding", seeding::seeding),
    ("seeding-one-core", seeding::on_one_core),
    ("journal", journal::cost),
    ("letters", letters::posting),
    ("failover", failover::taking_over),
    ("postgres", postgres::largest_world),
    ("gateway", gateway::relaying),
    ("web", web::cost),
    ("w1", workloads::w1),
    ("w2", workloads::w2),
    ("w3", workloads::w3),
    ("w2-default-buffers", workloads::w2_default_buffers),
    ("threads", threads::spreading),
    ("million", million::million),
    ("crowd", crowd::crowd),
    ("sleep", sleep::forests),
    ("floor", floor::floor),
    ("search", search::among_a_million),
    ("soak", soak::soak),
];

/// As in the `quadmesh` program, whose bots and store run in this process.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    measuring::run(&CASES, 2)
}
