//! A large world that does not sleep: how soon two nodes share it once one of them has seeded it,
//! and how soon its players have a node again after a restart.
//!
//! The nodes are threads of this process. `QUADMESH_BENCH_ENTITIES` sets another size, for trying
//! a change in a slower build.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant, UNIX_EPOCH};

use quadmesh::client::{Event as ClientEvent, State};
use quadmesh::node::{Error, Event, Step};
use quadmesh::{Client, EntityId, Position, sandbox};

use crate::harness::{Mesh, Process, ThreadNode, wait_for};
use crate::measuring::{median_and_most, report};

const ENTITIES: u32 = 300_000;
const SPAWNS_IN_A_STEP: u32 = 20_000;
const SIDE: f64 = 64_000.0;
const PLAYERS: usize = 100;
const RESTARTS: usize = 3;
/// The most of all entities that either node may own: half, and the balancer's tolerance.
const SHARED_OUT: f64 = 0.555;
const POLL: Duration = Duration::from_millis(100);
/// A stall is then reported as a miss, with its figures.
const PATIENCE: Duration = Duration::from_secs(80);

quadmesh::class! {
    #[derive(Clone, Debug, Default)]
    pub struct Rock as "rock" {
        pub ore: u32 => Everyone,
    }
}

/// What the benchmark shares with the nodes' game.
#[derive(Default)]
struct Board {
    to_spawn: AtomicU32,
    /// When each avatar first came to a node, since this was last cleared.
    gained: Mutex<BTreeMap<EntityId, Instant>>,
}

impl Board {
    /// The sample game's players, among rocks that are visited in every tick.
    fn play(&self, step: &mut Step<'_>) -> Result<(), Error> {
        while let Some(event) = step.next_event() {
            if let Event::Gained { entity, .. } = event
                && step.entity(entity).is_some_and(|it| it.player().is_some())
            {
                let mut gained = self.gained.lock().unwrap();
                gained.entry(entity).or_insert_with(Instant::now);
            }
            sandbox::handle(step, event)?;
        }
        while step.next_due().is_some() {}
        Ok(())
    }

    fn seed(&self, step: &mut Step<'_>, rng: &mut fastrand::Rng) -> Result<(), Error> {
        for _ in 0..self.to_spawn.load(Ordering::SeqCst).min(SPAWNS_IN_A_STEP) {
            let place = Position::new(rng.f64() * SIDE, rng.f64() * SIDE, 0.0);
            match step.spawn(&Rock { ore: 100 }, place) {
                // It has used up its IDs, and more are on their way.
                Err(Error::Limit(_)) => break,
                spawned => spawned?,
            };
            self.to_spawn.fetch_sub(1, Ordering::SeqCst);
        }
        Ok(())
    }
}

fn start_nodes(mesh: &Mesh, board: &Arc<Board>) -> [ThreadNode; 2] {
    ["seeder", "other"].map(|name| {
        let (board, mut rng) = (board.clone(), fastrand::Rng::with_seed(1));
        let options = sandbox::node_options(name).class::<Rock>();
        ThreadNode::start(mesh, options, move |step| {
            if name == "seeder" {
                board.seed(step, &mut rng)?;
            }
            board.play(step)
        })
    })
}

/// Logs one new player in after another.
#[derive(Default)]
struct Logins {
    current: Option<(Client, Instant)>,
    seconds: Vec<f64>,
    refusals: u32,
}

impl Logins {
    fn poll(&mut self, mesh: &Mesh) {
        let (client, began) = self.current.get_or_insert_with(|| {
            let now = UNIX_EPOCH.elapsed().unwrap().as_secs();
            let (door, secret) = ([mesh.clients_address.to_string()], mesh.secret());
            let name = format!("newcomer-{}", self.seconds.len());
            let token = secret.connect_token_at(&door, &name, &[], now..now + 600);
            let client = Client::connect(sandbox::client_options(), &token.unwrap());
            (client.unwrap(), Instant::now())
        });
        let mut connection = client.lock();
        while let Some(event) = connection.next_event() {
            self.refusals += u32::from(matches!(event, ClientEvent::Disconnected(_)));
        }
        if *connection.state() == State::Embarked {
            connection.leave();
            drop(connection);
            self.seconds.push(began.elapsed().as_secs_f64());
            self.current = None;
        }
    }
}

fn is_shared_out(mesh: &Mesh, entities: u32) -> bool {
    let nodes = mesh.nodes();
    let owned = Vec::from_iter(nodes.iter().filter_map(|node| node["entities"].as_f64()));
    let all: f64 = owned.iter().sum();
    // A node whose share was cut is only passing through its half.
    let are_equals = nodes.iter().all(|node| node["share"] == 1.0);
    all >= f64::from(entities) && are_equals && owned.iter().all(|own| *own <= SHARED_OUT * all)
}

fn seed(mesh: &Mesh, board: &Board, entities: u32) -> [bool; 3] {
    let (began, mut logins) = (Instant::now(), Logins::default());
    board.to_spawn.store(entities, Ordering::SeqCst);
    while !is_shared_out(mesh, entities) && began.elapsed() < PATIENCE {
        logins.poll(mesh);
        sleep(POLL);
    }
    let (took, deaths) = (began.elapsed(), mesh.metric("quadmesh_node_deaths_total"));
    wait_for("the last login", || {
        logins.poll(mesh);
        logins.current.is_none()
    });
    let [median, most] = median_and_most(logins.seconds.iter().copied());
    let count = logins.seconds.len();
    println!("{count} logins meanwhile took {median:.2} s at the median, and at most {most:.2} s");
    [
        report(
            "seeding: seconds until shared out",
            took.as_secs_f64(),
            15.0,
        ),
        report("seeding: logins refused", logins.refusals.into(), 0.0),
        report("seeding: nodes taken for dead", deaths, 0.0),
    ]
}

/// Gives the seconds from the nodes' start until the last of the players' avatars is on one.
fn start_after_restart(mesh: &Mesh, board: &Arc<Board>, entities: u32) -> ([ThreadNode; 2], f64) {
    wait_for("the players to resume", || {
        mesh.count("clients") == PLAYERS as u64
    });
    board.gained.lock().unwrap().clear();
    let began = Instant::now();
    let nodes = start_nodes(mesh, board);
    wait_for("every avatar to have a node", || {
        board.gained.lock().unwrap().len() >= PLAYERS
    });
    let last = *board.gained.lock().unwrap().values().max().unwrap();
    wait_for("the rest to be shared out", || {
        is_shared_out(mesh, entities)
    });
    let [avatars, all] = [last - began, began.elapsed()].map(|time| time.as_secs_f64());
    println!(
        "after a restart, all avatars had a node in {avatars:.2} s, and all else in {all:.1} s"
    );
    (nodes, avatars)
}

pub fn seeding(_: Option<u64>) -> Vec<bool> {
    let size = std::env::var("QUADMESH_BENCH_ENTITIES");
    let entities = size.map_or(ENTITIES, |size| size.parse().expect("a number of entities"));
    let (mesh, board) = (
        Mesh::new(&format!("world.max = [{SIDE}, {SIDE}]")),
        Arc::default(),
    );
    let mut daemon = mesh.start_daemon();
    let mut nodes = start_nodes(&mesh, &board);
    let _bots = mesh.spawn_line(&format!("bots --seconds inf --clients {PLAYERS}"));
    wait_for("the nodes and the players", || {
        mesh.count("nodes") == 2 && mesh.count("entities") == PLAYERS as u64
    });
    let mut met = seed(&mesh, &board, entities).to_vec();

    let awake = u64::from(entities) + PLAYERS as u64;
    wait_for("the newcomers to be parked", || {
        mesh.count("entities") - mesh.count("parked") == awake
    });
    let mut longest = 0.0_f64;
    for _ in 0..RESTARTS {
        daemon.stop().expect_success();
        drop(nodes);
        daemon = mesh.start_daemon();
        let seconds;
        (nodes, seconds) = start_after_restart(&mesh, &board, entities);
        longest = longest.max(seconds);
    }
    let what = "a restart: most seconds until every avatar has a node";
    met.push(report(what, longest, 0.5));
    met
}

/// The same with the daemon, both nodes and the players on one core.
pub fn on_one_core(seconds: Option<u64>) -> Vec<bool> {
    // Threads and processes inherit the cores of the thread that starts them.
    let taskset = |cores: &[&str]| {
        let mut command = Command::new("taskset");
        command.arg("-cp").args(cores);
        let output = Process::run(command.arg(std::process::id().to_string()));
        output.expect_success().stdout
    };
    let before = taskset(&[]);
    let cores = before.split_whitespace().last().unwrap();
    taskset(&[cores.split([',', '-']).next().unwrap()]);
    let met = seeding(seconds);
    taskset(&[cores]);
    met
}
