//! One soaked world, and what befalls it in a round.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use quadmesh::Secret;
use quadmesh::config::Config;
use quadmesh::web::Minter;
use serde_json::json;

use super::{Samples, nodes, players};
use crate::harness::{self, Database, Mesh, Process, Signal, wait_for};
use crate::measuring::Usage;
use crate::postgres::durable_database;

/// Nodes count as full, or after so many deaths a visitor would be on probation and own nothing.
const SETTINGS: &str = "
    world.max = [16000, 16000]
    store.history = '1m'
    clients.grace = '1s'
    balancer.node_load = 400";
const WANDERERS: u64 = 300;
const TREES: u64 = 20_000;
const BOTS: u64 = 40;
const PLAY: Duration = Duration::from_secs(3);
/// Walkers go faster, so that they wake many trees. The other patterns are fast already.
const PATTERNS: [&str; 5] = [
    "uniform --speed 10",
    "hotspots --speed 10",
    "border",
    "flash",
    "uniform",
];

pub struct World {
    name: &'static str,
    /// The first daemon lasts. The second, if there is one, is killed again and again.
    meshes: Vec<Mesh>,
    /// By name. All but the second daemon last.
    processes: BTreeMap<&'static str, Process>,
    database: Option<Database>,
    active: usize,
    gateway: String,
    /// Of the first cut that had every player.
    ids: BTreeSet<String>,
    samples: Samples,
    counts: BTreeMap<&'static str, u64>,
}

impl World {
    pub fn start(has_standby: bool) -> Self {
        let (database, secret) = (has_standby.then(durable_database), Secret::generate());
        let [gateway, web] = [(); 2].map(|()| Mesh::free_address());
        let meshes = Vec::from_iter((0..=u8::from(has_standby)).map(|_| {
            let mesh = Mesh::new(&format!("{SETTINGS}\nlisten.advertise_web = ['{web}']"));
            (database.iter()).for_each(|it| mesh.configure(&format!("store.url = '{}'", it.url())));
            mesh.give_secret(&secret);
            mesh
        }));
        let mut world = Self {
            name: if has_standby {
                "PostgreSQL"
            } else {
                "embedded"
            },
            processes: [("daemon", meshes[0].start_daemon())].into(),
            meshes,
            database,
            active: 0,
            gateway: gateway.to_string(),
            ids: BTreeSet::new(),
            samples: Samples::new(),
            counts: BTreeMap::new(),
        };
        let (mesh, daemons) = (&world.meshes[0], world.addresses(|it| it.mesh_address));
        let line = format!("gateway --listen {gateway} --web {web} --connect {daemons}");
        world.processes.extend([
            ("gateway", mesh.spawn_line(&line)),
            ("node a", nodes::start("a", &daemons, mesh)),
            ("node b", nodes::start("b", &daemons, mesh)),
        ]);
        (world.processes).extend(
            world
                .meshes
                .get(1)
                .map(|it| ("standby", it.spawn(&["run"]))),
        );
        mesh.add_wanderers(WANDERERS as u32);
        (mesh.run_line(&format!("bots --clients 0 --class tree --npcs {TREES}"))).expect_success();
        world
    }

    fn mesh(&self) -> &Mesh {
        &self.meshes[self.active]
    }

    fn addresses(&self, of: fn(&Mesh) -> std::net::SocketAddr) -> String {
        Vec::from_iter(self.meshes.iter().map(|it| of(it).to_string())).join(",")
    }

    fn count(&mut self, what: &'static str, more: u64) {
        *self.counts.entry(what).or_default() += more;
    }

    /// Bots and web clients play while a node comes and goes, and poison or a failover strikes.
    pub fn play_round(&mut self, round: usize) {
        let doors = [
            self.addresses(|it| it.clients_address),
            self.gateway.clone(),
        ];
        let (pattern, door) = (PATTERNS[round % PATTERNS.len()], &doors[round % 2]);
        let mut bots = self.mesh().spawn_line(&format!(
            "bots --json --seconds inf --clients {BOTS} --seed {round} \
             --pattern {pattern} --connect {door}"
        ));
        let config = Config::load(Some(&self.mesh().config_path())).unwrap();
        let (minter, stop) = (
            Minter::new(&config, &self.mesh().secret()),
            AtomicBool::new(false),
        );
        let commands = std::thread::scope(|scope| {
            let web = scope.spawn(|| players::play(&minter, &stop));
            // The scope would wait for ever for clients that a panic has not stopped.
            let played =
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.suffer(round)));
            stop.store(true, Ordering::Relaxed);
            played.unwrap();
            web.join().unwrap()
        });
        self.count("web commands answered", commands);
        // Bots would count a flicker if an avatar were parked just before its next login.
        wait_for("the web players to be parked", || {
            self.mesh().count("parked") >= players::COUNT
        });
        // The next wave then displaces the sessions of a killed one.
        if round % 5 == 4 {
            bots.kill();
            return self.count("waves of bots killed", 1);
        }
        let result = bots.stop().json();
        assert_eq!(result["connected"], BOTS, "{result}");
        assert_eq!(
            result["commands_sent"], result["commands_answered"],
            "{result}"
        );
        assert_eq!(result["ok"], true, "{result}");
        self.count("waves of bots", 1);
        wait_for("the players to leave", || self.mesh().count("clients") == 0);
    }

    fn suffer(&mut self, round: usize) {
        self.settle(2);
        self.visit(round);
        match round % 3 {
            0 => self.poison(round),
            1 if self.database.is_some() => self.fail_over(round.is_multiple_of(2)),
            _ => self.edit(round),
        }
        self.settle(2);
    }

    /// Waits until all is well, lets the players play, and then audits and takes the samples.
    fn settle(&mut self, nodes: u64) {
        let all = WANDERERS + TREES + BOTS + players::COUNT;
        wait_for("all to be simulated and connected", || {
            let counts = ["nodes", "unowned", "clients", "entities"];
            counts.map(|it| self.mesh().count(it)) == [nodes, 0, BOTS + players::COUNT, all]
        });
        std::thread::sleep(PLAY);
        let cut = self.mesh().world();
        cut.audit().unwrap();
        let ids = BTreeSet::from_iter(cut.entities.into_iter().map(|it| it.id));
        assert!(self.ids.is_empty() || self.ids == ids, "an entity was lost");
        assert!(self.mesh().count("sleeping") > 0, "nothing sleeps");
        self.ids = ids;
        self.count("audits", 1);

        let disk = match &self.database {
            Some(it) => it
                .sql("SELECT pg_database_size(current_database())")
                .parse()
                .unwrap(),
            None => bytes_in(&self.mesh().path("data")) as f64,
        };
        let mut sizes = vec![("store", disk)];
        for (name, process) in &mut self.processes {
            assert!(process.is_running(), "{name} has ended");
            let memory = Usage::of_process(process.id()).resident_bytes();
            sizes.extend((*name != "standby").then_some((*name, memory)));
        }
        for (what, bytes) in sizes {
            let samples = self.samples.entry(format!("{}, {what}", self.name));
            samples.or_default().push(bytes / 1e6);
        }
    }

    /// A node joins, and is killed, stopped or drained. Its name is old and new by turns.
    fn visit(&mut self, round: usize) {
        let name = ["visitor".into(), format!("visitor-{round}")][round % 2].clone();
        let daemons = self.addresses(|it| it.mesh_address);
        let mut node = (self.mesh()).start_node_with(&name, &["--connect", &daemons]);
        self.settle(3);
        wait_for("the visitor to own entities", || {
            self.mesh().world().owners().contains_key(name.as_str())
        });
        if round % 4 == 3 {
            self.mesh().run(&["drain", &name]).expect_success();
        }
        match round % 4 {
            0 | 1 => drop(node.kill()),
            _ => drop(node.stop().expect_success()),
        }
        wait_for("the visitor to be gone", || self.mesh().count("nodes") == 2);
        self.count("nodes that came and went", 1);
    }

    fn any_wanderer(&self, round: usize) -> String {
        let page = (self.mesh()).get_json("/v1/entities?class=wanderer&limit=1000");
        let id = &page["entities"][round % WANDERERS as usize]["id"];
        id.as_str().unwrap().to_owned()
    }

    fn poison(&mut self, round: usize) {
        let (victim, file) = (
            self.any_wanderer(round),
            self.meshes[0].path(nodes::POISON_FILE),
        );
        fs::write(&file, &victim).unwrap();
        wait_for("the quarantine", || self.mesh().count("quarantined") == 1);
        let item = self.mesh().get_json("/v1/quarantine")["items"][0].take();
        assert_eq!(item["entity"], victim);
        // Players do not see it meanwhile. If it came back at once, the bots would count a flicker.
        std::thread::sleep(PLAY);
        self.mesh().world().audit().unwrap();
        fs::remove_file(file).unwrap();
        (self.mesh().run(&["quarantine", "release", "--all"])).expect_success();
        self.count("entities quarantined and released", 1);
    }

    fn edit(&mut self, round: usize) {
        let path = format!("/v1/entities/{}", self.any_wanderer(round));
        let to = json!({ "position": [fastrand::u32(..8000), fastrand::u32(..8000)] });
        self.mesh().admin().patch(&path, &to).json();
        self.count("edits", 1);
    }

    /// The first daemon hands over or freezes, and takes the world back when the second is killed.
    fn fail_over(&mut self, freezes: bool) {
        self.await_role(1, "standby");
        match freezes {
            true => self.process("daemon").signal(Signal::STOP),
            false => wait_for("a handover", || {
                self.mesh().run(&["handover"]).code == Some(0)
            }),
        }
        self.await_role(1, "active");
        self.process("daemon").signal(Signal::CONT);
        self.settle(2);
        self.await_role(0, "standby");
        self.process("standby").kill();
        self.await_role(0, "active");
        (self.processes).insert("standby", self.meshes[1].spawn(&["run"]));
        self.count("failovers", 2);
    }

    fn process(&mut self, name: &str) -> &mut Process {
        self.processes.get_mut(name).unwrap()
    }

    fn await_role(&mut self, daemon: usize, role: &str) {
        wait_for(&format!("daemon {daemon} to be {role}"), || {
            let status = self.meshes[daemon].admin().try_get("/v1/status");
            status.is_ok_and(|it| it.status == 200 && it.json()["role"] == role)
        });
        if role == "active" {
            self.active = daemon;
        }
    }

    /// Also shows that the audit finds a planted coin.
    pub fn finish(mut self) -> Samples {
        let mut cut: harness::World = self.mesh().world();
        cut.audit().unwrap();
        cut.entities[0].messages += 1;
        assert!(cut.audit().is_err(), "a planted coin was missed");
        for reason in ["crossing", "rebalance", "drain", "recovery", "wake"] {
            let count =
                (self.mesh()).metric(&format!("quadmesh_handoffs_total{{reason=\"{reason}\"}}"));
            let has_one_term = self.database.is_none();
            assert!(
                count > 0.0 || !has_one_term,
                "no handoff had the reason {reason}"
            );
        }
        println!("{}: {:?}", self.name, self.counts);
        for name in ["gateway", "daemon"] {
            self.process(name).stop().expect_success();
        }
        self.samples
    }
}

/// Files that are deleted meanwhile count as nothing.
fn bytes_in(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|it| bytes_in(&it.path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |it| it.len()),
    }
}
