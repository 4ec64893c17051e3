//! A forest of 10,000,000 trees with 1,000,000 parked avatars, beside one of a tenth the size and the
//! same density, on both stores.
//!
//! The trees are seeded through a running mesh. The database gets the same world from a backup.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::thread::sleep;
use std::time::{Duration, Instant};

use quadmesh::bots::{Load, SampleBehaviour};
use quadmesh::runtime::Swarm;
use quadmesh::sandbox::{self, Pattern, STARTING_GOLD};
use quadmesh::{Client, Position};
use serde::Deserialize;

use crate::harness::{Mesh, PATIENCE, Process, wait_for, wait_up_to};
use crate::measuring::{Usage, median_and_most, millis, report, report_at_least};
use crate::postgres::durable_database;
use crate::viewer::VIEW_RADIUS;
use crate::{TICK_HZ, accounts};

const TREES: u32 = 10_000_000;
const SIDE: f64 = 64_000.0;
const TREES_PER_AVATAR: u32 = 10;
const PLAYERS: u32 = 100;
const RUN_SPEED: f64 = 100.0;
const STARTS: usize = 5;
const LONG: Duration = Duration::from_secs(1800);

struct Forest {
    mesh: Mesh,
    trees: u32,
    side: f64,
}

#[derive(Debug)]
struct Costs {
    opening_millis: f64,
    idle_cores: f64,
    playing_megabytes: f64,
    /// The daemon's peak after a dump and a backup too, and that of the `backup` command.
    streaming_megabytes: [f64; 2],
    missing_trees: usize,
    /// The share of the runner's ticks that brought it a frame.
    frames: f64,
}

/// With `--seconds`, the players play for that long, and not for 15 s.
pub fn forests(seconds: Option<u64>) -> Vec<bool> {
    let span = Duration::from_secs(seconds.unwrap_or(15));
    let [small, large] = [10, 1].map(|part| {
        let embedded = Forest::seeded(TREES / part, (SIDE / f64::from(part).sqrt()).round());
        let first = embedded.measure(span);
        println!("embedded, 1/{part}: {first:?}");
        let (database, mesh) = (durable_database(), Forest::mesh(embedded.side));
        mesh.configure(&format!("store.url = '{}'", database.url()));
        restore(&mesh, &embedded.mesh.path("forest").display().to_string());
        let second = Forest { mesh, ..embedded }.measure(span);
        println!("PostgreSQL, 1/{part}: {second:?}");
        [first, second]
    });
    let stores = ["embedded", "PostgreSQL"].into_iter().zip(small).zip(large);
    let met = stores.flat_map(|((store, small), large)| {
        let at_most = |what, figure, target| report(&format!("{store}: {what}"), figure, target);
        let ratio = |what, of: fn(&Costs) -> f64| at_most(what, of(&large) / of(&small), 2.0);
        [
            at_most("ms until ready", large.opening_millis, 1000.0),
            at_most("cores of the idle mesh", large.idle_cores, 0.05),
            at_most("MB with 100 players", large.playing_megabytes, 300.0),
            ratio("opening, over a tenth's", |it| it.opening_millis),
            ratio("idling, over a tenth's", |it| it.idle_cores),
            ratio("memory, over a tenth's", |it| it.playing_megabytes),
            at_most(
                "MB of the daemon with a dump and a backup",
                large.streaming_megabytes[0],
                300.0,
            ),
            at_most(
                "MB of the backup command",
                large.streaming_megabytes[1],
                300.0,
            ),
            at_most(
                "trees missing from a runner's frames",
                large.missing_trees as f64,
                0.0,
            ),
            // A view that is held back would lack nothing either.
            report_at_least(
                &format!("{store}: frames for each of the runner's ticks"),
                large.frames,
                0.95,
            ),
        ]
    });
    met.collect()
}

fn restore(mesh: &Mesh, file: &str) {
    mesh.spawn(&["restore", file])
        .wait_up_to(LONG)
        .expect_success();
}

impl Forest {
    fn mesh(side: f64) -> Mesh {
        Mesh::new(&format!("world.max = [{side}, {side}]"))
    }

    fn seeded(trees: u32, side: f64) -> Self {
        let mesh = Self::mesh(side);
        accounts::write_backup(
            &mesh.config_path(),
            trees / TREES_PER_AVATAR,
            &mesh.path("accounts"),
        );
        restore(&mesh, "accounts");
        let (mut daemon, _node, began) =
            (mesh.start_daemon(), mesh.start_node("a"), Instant::now());
        let order = format!("bots --clients 0 --class tree --npcs {trees}");
        mesh.spawn_line(&order).wait_up_to(LONG).expect_success();
        wait_up_to(LONG, "the trees to sleep", || {
            (mesh.count("sleeping") == u64::from(trees)).then_some(())
        });
        let (seconds, peak) = (
            began.elapsed().as_secs(),
            Usage::of_process(daemon.id()).peak_bytes() / 1e6,
        );
        println!("seeded {trees} trees in {seconds} s, with {peak:.0} MB in the daemon");
        // A start would otherwise finish the last merge.
        wait_up_to(LONG, "the merges to end", || {
            let changed = || mesh.path("data/archive").metadata().unwrap().modified();
            let before = changed().unwrap();
            sleep(Duration::from_secs(12));
            (changed().unwrap() == before).then_some(())
        });
        daemon.stop().expect_success();
        Self { mesh, trees, side }
    }

    /// Each start but the first follows a crash.
    fn open(&self) -> (Process, f64) {
        let (began, mut daemon) = (Instant::now(), self.mesh.spawn(&["run"]));
        // The harness's own waiting looks too seldom to time this.
        while !self.mesh.is_ready() {
            assert!(
                daemon.is_running() && began.elapsed() < PATIENCE,
                "the daemon did not start"
            );
            sleep(Duration::from_millis(2));
        }
        (daemon, millis(began.elapsed()))
    }

    fn measure(&self, span: Duration) -> Costs {
        let mesh = &self.mesh;
        let [opening_millis, _] = median_and_most((0..STARTS).map(|_| self.open().1));
        let (daemon, nodes) = (self.open().0, ["a", "b"].map(|name| mesh.start_node(name)));
        // A restored world has the last players' avatars, with the trees around them.
        wait_for("all to rest", || {
            mesh.count("entities") == mesh.count("sleeping") + mesh.count("parked")
        });
        sleep(Duration::from_secs(2));
        let idle_cores = cores(&[&daemon, &nodes[0], &nodes[1]], Duration::from_secs(10));

        let bounds = [0.0, self.side].map(|edge| Position::new(edge, edge, 0.0));
        let load =
            Load::pattern(Pattern::Uniform, PLAYERS - 1, bounds).seconds(span.as_secs_f64() + 3.0);
        let swarm = Swarm::new(mesh.clients_address, &mesh.secret()).unwrap();
        let run = std::thread::scope(|scope| {
            let bots = scope
                .spawn(|| swarm.run(&load, |it| SampleBehaviour::new(VIEW_RADIUS, "", it as u64)));
            let run = Run::through(mesh, span);
            bots.join().unwrap().verdict().unwrap();
            run
        });
        let megabytes = |process: &Process| Usage::of_process(process.id()).peak_bytes() / 1e6;
        let playing_megabytes = megabytes(&daemon);

        let trees = self.audit_dump(|at| run.is_near(at));
        let (mut backup, mut command) = (mesh.spawn(&["backup", "--force", "forest"]), 0.0);
        while backup.is_running() {
            let peak = Usage::of_process(backup.id()).peak_bytes_if_running();
            command = peak.map_or(command, |bytes| bytes / 1e6);
            sleep(Duration::from_millis(20));
        }
        println!("{}", backup.wait().expect_success().stdout.trim());
        let missing = run.missing(&trees);
        let lacking = missing.iter().enumerate().filter(|it| *it.1 > 0);
        println!(
            "frames, and the trees they lack: {:?}",
            Vec::from_iter(lacking)
        );
        let mut planted = trees.clone();
        planted.push((0, run.frames[0].0));
        assert!(
            run.missing(&planted)[0] > missing[0],
            "a planted fault was missed"
        );
        Costs {
            opening_millis,
            idle_cores,
            playing_megabytes,
            streaming_megabytes: [megabytes(&daemon), command],
            missing_trees: missing.iter().sum(),
            frames: run.frames.len() as f64 / (span.as_secs() * TICK_HZ) as f64,
        }
    }

    /// Checks that every tree is there and that the gold adds up. Gives the trees that `is_wanted`.
    fn audit_dump(&self, is_wanted: impl Fn(Position) -> bool) -> Vec<(u64, Position)> {
        #[derive(Deserialize)]
        struct Line<'a> {
            id: &'a str,
            class: &'a str,
            position: [f64; 3],
            messages: i64,
            fields: Purse,
        }
        #[derive(Deserialize)]
        struct Purse {
            gold: i64,
        }
        let request = ureq::get(format!("http://{}/v1/world", self.mesh.http_address));
        let request = request.header(
            "Authorization",
            format!("Bearer {}", self.mesh.admin_token()),
        );
        let (began, answer) = (Instant::now(), request.config().proxy(None).build().call());
        let (mut trees, mut surplus, mut wanted) = (Vec::new(), 0, Vec::new());
        for line in BufReader::new(answer.unwrap().into_body().into_reader())
            .lines()
            .skip(1)
        {
            let line = line.unwrap();
            let entity: Line<'_> = serde_json::from_str(&line).unwrap();
            let ([x, y, z], id) = (entity.position, entity.id.parse::<u64>().unwrap());
            surplus += entity.fields.gold + entity.messages - STARTING_GOLD;
            if entity.class == "tree" {
                trees.push(id);
                wanted.extend(Some((id, Position::new(x, y, z))).filter(|it| is_wanted(it.1)));
            }
        }
        println!("dumped the world in {} s", began.elapsed().as_secs());
        trees.sort_unstable();
        assert!(trees.is_sorted_by(|a, b| a < b), "a tree is there twice");
        assert_eq!((trees.len(), surplus), (self.trees as usize, 0));
        wanted
    }
}

fn cores(processes: &[&Process], span: Duration) -> f64 {
    let cpu = || {
        let threads = processes
            .iter()
            .flat_map(|it| Usage::of_process(it.id()).cpu_by_thread());
        threads.map(|it| it.1).sum::<Duration>()
    };
    let before = cpu();
    sleep(span);
    cpu().saturating_sub(before).as_secs_f64() / span.as_secs_f64()
}

/// A returning player who runs in a straight line.
struct Run {
    /// Where each frame had them, and all that they then saw.
    frames: Vec<(Position, BTreeSet<u64>)>,
}

impl Run {
    fn through(mesh: &Mesh, span: Duration) -> Self {
        let token = mesh
            .run(&["token", "--player", &accounts::name(0)])
            .expect_success();
        // With no prediction, the avatar is where the frame has it.
        let options = quadmesh::client::Options::new();
        let mut client = Client::connect(options, &token.stdout.trim().parse().unwrap()).unwrap();
        client.lock().focus_around(VIEW_RADIUS);
        wait_for("the runner's first view", || {
            client.lock().entities().count() > 1
        });
        let (began, mut frames, mut last) = (Instant::now(), Vec::new(), None);
        let stride = RUN_SPEED / TICK_HZ as f64;
        while began.elapsed() < span {
            let mut world = client.lock();
            while world.next_event().is_some() {}
            for _ in 0..world.inputs_due(Instant::now()) {
                world
                    .send_input(&sandbox::input(0.6 * stride, 0.8 * stride))
                    .unwrap();
            }
            if last.replace(world.frame()) != Some(world.frame()) {
                let seen = world.entities().map(|it| it.id().0).collect();
                frames.push((world.avatar().unwrap().position(), seen));
            }
            drop(world);
            sleep(Duration::from_millis(5));
        }
        let covered = frames[0].0.distance(frames[frames.len() - 1].0);
        assert!(
            covered > 0.9 * RUN_SPEED * span.as_secs_f64(),
            "it ran only {covered} units"
        );
        Self { frames }
    }

    fn is_near(&self, tree: Position) -> bool {
        let (from, to) = (self.frames[0].0, self.frames[self.frames.len() - 1].0);
        tree.distance(from) < from.distance(to) + 2.0 * VIEW_RADIUS
    }

    /// How many trees each frame lacked.
    fn missing(&self, trees: &[(u64, Position)]) -> Vec<usize> {
        let lacks = |(eye, seen): &(Position, BTreeSet<u64>)| {
            let is_in_focus =
                |at: &Position| (at.x - eye.x).abs().max((at.y - eye.y).abs()) < VIEW_RADIUS;
            trees
                .iter()
                .filter(|(id, at)| is_in_focus(at) && !seen.contains(id))
                .count()
        };
        self.frames.iter().map(lacks).collect()
    }
}
