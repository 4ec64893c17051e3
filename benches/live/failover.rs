//! How long 20,000 moving entities stand still when the daemon is killed, and when it hands over.
//!
//! Two daemons with default settings share a PostgreSQL. The nodes run on threads of this process,
//! and note when they step which entity in which term.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use quadmesh::node::{Error, Step};
use quadmesh::{EntityId, Node, Secret, sandbox};
use rustc_hash::FxHashSet;

use crate::harness::{Database, Mesh, Process, wait_for, wait_for_value};
use crate::measuring::{median_and_most, report};
use crate::postgres::{Span, durable_database};

const ENTITIES: u32 = 20_000;
const ROUNDS: usize = 5;
/// The rest before a round, in which the standby catches up. Its length is random, so that the
/// rounds fall on different parts of a tick and of a lease.
const REST_MILLIS: std::ops::Range<u64> = 1500..2200;

/// What the nodes did under one daemon.
#[derive(Default)]
struct Term {
    stepped: FxHashSet<EntityId>,
    /// The end of the step that left no entity unstepped.
    all_stepped: Option<Instant>,
    /// The end of each node's last step.
    last_steps: BTreeMap<&'static str, Instant>,
}

type Terms = Mutex<BTreeMap<u64, Term>>;

/// Runs the sample game for one tick, and notes the step.
fn play(step: &mut Step<'_>, name: &'static str, terms: &Terms) -> Result<(), Error> {
    while let Some(event) = step.next_event() {
        sandbox::handle(step, event)?;
    }
    let stepped = RefCell::new(Vec::new());
    sandbox::step_checked_entities(step, |entity| {
        stepped.borrow_mut().push(entity);
        Ok(())
    })?;
    let (now, mut terms) = (Instant::now(), terms.lock().unwrap());
    let term = terms.entry(step.term()).or_default();
    term.last_steps.insert(name, now);
    if term.all_stepped.is_none() {
        term.stepped.extend(stepped.into_inner());
        term.all_stepped = (term.stepped.len() == ENTITIES as usize).then_some(now);
    }
    Ok(())
}

/// Starts a node that knows of both daemons. It runs until `terms` is dropped.
fn start_node(name: &'static str, daemons: [SocketAddr; 2], secret: &Secret, terms: &Arc<Terms>) {
    let mut node = Node::connect(sandbox::node_options(name), daemons, secret).unwrap();
    let terms = Arc::downgrade(terms);
    std::thread::spawn(move || {
        while terms.strong_count() > 0 {
            if let Some(mut step) = node.next_step(Duration::from_millis(50)).unwrap()
                && let Some(terms) = terms.upgrade()
            {
                play(&mut step, name, &terms).unwrap();
                step.commit();
            }
        }
    });
}

struct Side {
    daemon: Process,
    mesh: Mesh,
}

struct Pair {
    terms: Arc<Terms>,
    active: Side,
    standby: Side,
}

impl Pair {
    fn start(database: &Database) -> Self {
        let meshes = [(); 2].map(|()| Mesh::new(&format!("store.url = '{}'", database.url())));
        let daemons = meshes.each_ref().map(|it| it.mesh_address);
        let (secret, terms) = (Secret::generate(), Arc::default());
        for mesh in &meshes {
            mesh.give_secret(&secret);
        }
        let [mesh, other] = meshes;
        let (daemon, other_daemon) = (mesh.start_daemon(), other.spawn(&["run"]));
        for name in ["a", "b"] {
            start_node(name, daemons, &secret, &terms);
        }
        mesh.add_wanderers(ENTITIES);
        wait_for("the nodes to share the world", || {
            mesh.count("nodes") == 2 && mesh.metric("quadmesh_imbalance_ratio") <= 1.15
        });
        Self {
            terms,
            active: Side { daemon, mesh },
            standby: Side {
                daemon: other_daemon,
                mesh: other,
            },
        }
    }

    /// Waits for the standby, and gives the active daemon's term.
    fn rest(&self) -> u64 {
        wait_for("the standby", || {
            let status = self.standby.mesh.admin().try_get("/v1/status");
            status.is_ok_and(|status| status.json()["role"] == "standby")
        });
        sleep(Duration::from_millis(fastrand::u64(REST_MILLIS)));
        self.active.mesh.count("term")
    }

    /// Gives the moment when all had been stepped after `old_term`, and audits the standby's world.
    fn await_takeover(&mut self, old_term: u64) -> Instant {
        let all_stepped = wait_for_value("every entity to be stepped", || {
            let terms = self.terms.lock().unwrap();
            terms
                .range(old_term + 1..)
                .find_map(|(_, term)| term.all_stepped)
        });
        std::mem::swap(&mut self.active, &mut self.standby);
        let world = self.active.mesh.world();
        assert!(world.term > old_term);
        assert_eq!(world.entities.len(), ENTITIES as usize);
        world.audit().unwrap();
        all_stepped
    }

    /// The time from the signal until all is stepped again.
    fn kill(&mut self) -> Duration {
        let (term, killed) = (self.rest(), Instant::now());
        self.active.daemon.kill();
        let all_stepped = self.await_takeover(term);
        self.standby.daemon = self.standby.mesh.spawn(&["run"]);
        all_stepped - killed
    }

    /// The time from the last step of the node that stopped first until all is stepped again.
    fn hand_over(&mut self) -> Duration {
        let term = self.rest();
        self.active.mesh.run(&["handover"]).expect_success();
        let all_stepped = self.await_takeover(term);
        let terms = self.terms.lock().unwrap();
        all_stepped - *terms[&term].last_steps.values().min().unwrap()
    }

    fn time_rounds(
        &mut self,
        name: &str,
        round: fn(&mut Self) -> Duration,
        target: f64,
    ) -> [bool; 2] {
        let gaps = [(); ROUNDS].map(|()| round(self).as_secs_f64());
        println!("{name}: seconds in each round: {gaps:.3?}");
        let [median, worst] = median_and_most(gaps);
        [(median, "median"), (worst, "worst")].map(|(gap, which)| {
            report(
                &format!("{name}: seconds until all is stepped again, {which}"),
                gap,
                target,
            )
        })
    }
}

pub fn taking_over(seconds: Option<u64>) -> Vec<bool> {
    let database = durable_database();
    let mut pair = Pair::start(&database);
    pair.rest();
    println!("{}", Span::watch(&pair.active.mesh, &database, seconds));
    [
        pair.time_rounds("kill -9", Pair::kill, 1.0),
        pair.time_rounds("handover", Pair::hand_over, 0.25),
    ]
    .concat()
}
