//! W1, W2 and W3: the daemon and its nodes as processes, and bots on a thread of this one.
//!
//! Encryption and the store are on. CPU time is taken while all are playing. Then the nodes are
//! killed, which stops the world, and each client's view must be exactly its part of that world.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use quadmesh::Position;
use quadmesh::bots::{Behaviour, Load, Tally};
use quadmesh::runtime::Swarm;
use quadmesh::sandbox::{Npc, Pattern};
use serde_json::json;

use crate::TICK_HZ;
use crate::harness::{Mesh, Process, World, metric, wait_for};
use crate::measuring::{Usage, millis, report, report_at_least};
use crate::viewer::{Board, Viewer};

/// The daemon's time includes writing out the world for each audit.
const AUDIT_SECONDS: u64 = 60;

pub struct Workload {
    name: &'static str,
    side: f64,
    class: Npc,
    npcs: u32,
    clients: u32,
    nodes: usize,
    /// A table takes some hundred ticks to sort itself after a mass spawn.
    warm_up: Duration,
    seconds: u64,
    has_default_buffers: bool,
    /// More of the config, in TOML.
    settings: &'static str,
}

pub fn w1(seconds: Option<u64>) -> Vec<bool> {
    let (figure, mut met) = Workload::w1(seconds).run();
    met.extend([
        report(
            "payload bytes for each update",
            figure("bytes_per_update"),
            4.0,
        ),
        report(
            "ticks from an input to its snapshot, at p99",
            figure("input_ticks_p99"),
            2.5,
        ),
        report(
            "ticks from offer to ack, at the slowest",
            figure("handoff_ticks_max"),
            4.0,
        ),
    ]);
    met
}

pub fn w2(seconds: Option<u64>) -> Vec<bool> {
    w2_with(seconds, false)
}

pub fn w2_default_buffers(seconds: Option<u64>) -> Vec<bool> {
    w2_with(seconds, true)
}

fn w2_with(seconds: Option<u64>, has_default_buffers: bool) -> Vec<bool> {
    let workload = Workload {
        has_default_buffers,
        ..Workload::w2(seconds.unwrap_or(300), "")
    };
    let (figure, mut met) = workload.run();
    met.extend([
        report("cores of the daemon", figure("daemon_cores"), 0.6),
        report(
            "MB of the daemon, at its peak",
            figure("daemon_megabytes"),
            200.0,
        ),
        report(
            "cores of the nodes and the bots",
            figure("node_cores") + figure("bot_cores"),
            1.2,
        ),
    ]);
    met
}

pub fn w3(seconds: Option<u64>) -> Vec<bool> {
    let workload = Workload {
        name: "w3",
        class: Npc::Soldier,
        ..Workload::w1(seconds)
    };
    let (figure, mut met) = workload.run();
    met.extend([
        report(
            "payload bytes for each update",
            figure("bytes_per_update"),
            9.0,
        ),
        // One in 100 ticks of each soldier, which 96% of the entities are.
        report_at_least(
            "notices for 1,000 updates",
            figure("notices_per_1000_updates"),
            9.0,
        ),
    ]);
    met
}

/// The bots, playing.
pub struct Players {
    pub board: Arc<Board>,
    usage: Usage,
    stop: Arc<AtomicBool>,
    thread: JoinHandle<Tally>,
}

/// All counters at one moment.
pub struct Reading {
    at: Instant,
    pub tick: f64,
    metrics: String,
    /// Of the daemon, the nodes and the bots.
    pub cpu: [Duration; 3],
    /// The daemon's, by name.
    threads: BTreeMap<String, Duration>,
    /// By the daemon.
    written_bytes: f64,
}

pub struct Scene {
    pub players: Players,
    pub nodes: Vec<Process>,
    pub daemon: Process,
    pub mesh: Mesh,
}

impl Workload {
    fn w1(seconds: Option<u64>) -> Self {
        Self {
            name: "w1",
            side: 2048.0,
            class: Npc::Wanderer,
            // With the avatars, 5,000.
            npcs: 4800,
            clients: 200,
            nodes: 2,
            warm_up: Duration::from_secs(3),
            seconds: seconds.unwrap_or(20),
            has_default_buffers: false,
            settings: "",
        }
    }

    pub fn w2(seconds: u64, settings: &'static str) -> Self {
        Self {
            name: "w2",
            side: 8192.0,
            class: Npc::Wanderer,
            npcs: 100_000,
            clients: 1000,
            nodes: 4,
            warm_up: Duration::from_secs(10),
            seconds,
            has_default_buffers: false,
            settings,
        }
    }

    /// Prints its figures, and gives them by name, with the checks that every workload must pass.
    pub fn run(&self) -> (impl Fn(&str) -> f64 + use<>, Vec<bool>) {
        let mut scene = self.start();
        std::thread::sleep(self.warm_up);
        let before = scene.read();
        let (audits, highest_overload) = scene.watch(self.seconds);
        let after = scene.read();
        scene.check_views(self.clients, |_| {});
        let megabytes = Usage::of_process(scene.daemon.id()).peak_bytes() / 1e6;
        let (board, tally) = scene.players.stop();
        scene.daemon.stop().expect_success();

        let seconds = after.seconds_since(&before);
        let rise = |series: &str| after.metric(series) - before.metric(series);
        let [daemon, nodes, bots] =
            [0, 1, 2].map(|who| (after.cpu[who] - before.cpu[who]).as_secs_f64());
        let (ticks, updates) = (
            after.tick - before.tick,
            rise("quadmesh_entity_updates_sent_total"),
        );
        let (verified, missed) = (
            board.verified.load(Ordering::SeqCst),
            rise("quadmesh_missed_ticks_total"),
        );
        let dropped = |why| {
            rise(&format!(
                "quadmesh_dropped_packets_total{{reason=\"{why}\"}}"
            ))
        };
        let threads = after.thread_millis_since(&before, ticks - missed);
        let figures = json!({
            "peer": "quadmesh",
            "case": self.name,
            "mode": "live",
            "seconds": seconds,
            "achieved_hz": ticks / seconds,
            "missed_ticks": missed,
            "default_buffers": self.has_default_buffers,
            "receive_buffer_drops": dropped("receive_buffer_full"),
            "send_buffer_drops": dropped("send_buffer_full"),
            "updates": updates,
            "mean_in_view": updates / ticks / f64::from(self.clients),
            "cpu_us_per_update": daemon * 1e6 / updates,
            "bytes_per_update": tally.payload_bytes as f64 / tally.entity_updates as f64,
            "notices_per_1000_updates": 1e3 * f64::from(board.notices.load(Ordering::SeqCst)) / tally.entity_updates as f64,
            "daemon_cores": daemon / seconds,
            "daemon_ms": daemon * 1e3 / (ticks - missed),
            "busiest_thread_ms": threads.values().copied().fold(0.0, f64::max),
            "thread_ms": threads,
            "daemon_megabytes": megabytes,
            "node_cores": nodes / seconds,
            "bot_cores": bots / seconds,
            "journal_bytes": rise("quadmesh_journal_bytes_total"),
            "journal_syncs": rise("quadmesh_journal_syncs_total"),
            "written_bytes": after.written_bytes - before.written_bytes,
            "input_ms_p50": millis(tally.latency(0.5)),
            "input_ticks_p99": tally.latency(0.99).as_secs_f64() * TICK_HZ as f64,
            "handoffs": rise("quadmesh_handoff_duration_seconds_count"),
            "handoff_ticks_max": slowest_handoff(&after.metrics, rise) * TICK_HZ as f64,
            "audits": audits + 1,
            "clients_verified": verified,
            "error": tally.verdict().err(),
        });
        println!("{figures}");
        assert_eq!(
            board.faults_found.load(Ordering::SeqCst),
            self.clients,
            "a planted fault was missed"
        );
        let met = vec![
            report(
                "clients with a wrong view",
                f64::from(self.clients - verified),
                0.0,
            ),
            report(
                "failed checks of the bots",
                f64::from(tally.verdict().is_err()),
                0.0,
            ),
            report("reconnects", tally.reconnects as f64, 0.0),
            report(
                "entities recovered from a lost node",
                rise("quadmesh_handoffs_total{reason=\"recovery\"}"),
                0.0,
            ),
            report(
                "ticks that the clock lost",
                seconds * TICK_HZ as f64 - ticks,
                2.0,
            ),
            report(
                "ticks begun a whole tick late, in 1,000",
                1000.0 * missed / ticks,
                1.0,
            ),
            report("highest level of overload", highest_overload, 0.0),
        ];
        (
            move |name: &str| figures[name].as_f64().unwrap_or(f64::NAN),
            met,
        )
    }

    fn start(&self) -> Scene {
        let mesh = Mesh::new(&format!("world.max = [{0}, {0}]", self.side));
        mesh.configure(self.settings);
        let daemon = mesh.start_daemon();
        let names = (0..self.nodes).map(|index| format!("node-{index}"));
        let nodes: Vec<_> = names.map(|name| mesh.start_node(&name)).collect();
        for process in nodes.iter().chain([&daemon]) {
            self.limit_buffers(process.id());
        }
        let (count, class) = (self.npcs, self.class.name());
        let adding = format!("bots --clients 0 --npcs {count} --class {class}");
        mesh.run_line(&adding).expect_success();
        wait_for("the nodes to share the world", || {
            mesh.metric("quadmesh_imbalance_ratio") <= 1.15
                && mesh.metric("quadmesh_overload_level") == 0.0
        });
        let players = Players::start(&mesh, self.side, self.clients);
        wait_for("every first view", || {
            players.board.complete_views.load(Ordering::SeqCst) >= self.clients
        });
        self.limit_buffers(std::process::id());
        Scene {
            players,
            nodes,
            daemon,
            mesh,
        }
    }

    fn limit_buffers(&self, process: u32) {
        if self.has_default_buffers {
            #[cfg(target_os = "linux")]
            crate::host::limit_buffers(process, crate::host::DEFAULT_BUFFER_LIMIT);
            #[cfg(not(target_os = "linux"))]
            panic!("only on Linux can the buffers of process {process} be limited");
        }
    }
}

impl Players {
    pub fn start(mesh: &Mesh, side: f64, clients: u32) -> Self {
        Self::behaving(mesh, (side, clients), |_, viewer| viewer)
    }

    /// `behaviour` makes each bot from its number and the usual one.
    pub fn behaving<B: Behaviour + 'static>(
        mesh: &Mesh,
        (side, clients): (f64, u32),
        behaviour: impl Fn(usize, Viewer) -> B + Send + 'static,
    ) -> Self {
        let bounds = [0.0, side].map(|edge| Position::new(edge, edge, 0.0));
        let load = Load::pattern(Pattern::Uniform, clients, bounds).seconds(f64::INFINITY);
        let swarm = Swarm::new(mesh.clients_address, &mesh.secret()).unwrap();
        let (board, stop) = (Arc::<Board>::default(), Arc::<AtomicBool>::default());
        let (shared, (tell, told)) = ((board.clone(), stop.clone()), mpsc::channel());
        let thread = std::thread::spawn(move || {
            let (board, stop) = shared;
            tell.send(Usage::of_this_thread()).unwrap();
            swarm.run_until(
                &load,
                |index| behaviour(index, Viewer::new(index, board.clone())),
                &stop,
                |_| {},
            )
        });
        Self {
            board,
            usage: told.recv().unwrap(),
            stop,
            thread,
        }
    }

    pub fn stop(self) -> (Arc<Board>, Tally) {
        self.stop.store(true, Ordering::Relaxed);
        (self.board, self.thread.join().unwrap())
    }
}

impl Scene {
    pub fn read(&self) -> Reading {
        let cpu = |process: &Process| Usage::of_process(process.id()).cpu();
        Reading {
            tick: self.mesh.status()["tick"].as_f64().unwrap(),
            at: Instant::now(),
            metrics: self.mesh.get("/metrics").text().to_owned(),
            cpu: [
                cpu(&self.daemon),
                self.nodes.iter().map(cpu).sum(),
                self.players.usage.cpu(),
            ],
            threads: Usage::of_process(self.daemon.id()).cpu_by_thread(),
            written_bytes: Usage::of_process(self.daemon.id()).written_bytes(),
        }
    }

    /// Lets it run. Gives the number of audits, which all passed, and the highest overload.
    pub fn watch(&self, seconds: u64) -> (u64, f64) {
        let (start, mut audits, mut overload) = (Instant::now(), 0, 0.0_f64);
        for second in 1..=seconds {
            std::thread::sleep(Duration::from_secs(second).saturating_sub(start.elapsed()));
            // A level lasts at least five seconds.
            if second % 4 == 0 || second == seconds {
                overload = overload.max(self.mesh.metric("quadmesh_overload_level"));
            }
            if second % AUDIT_SECONDS == 0 && second < seconds {
                self.audit_in_idle_time();
                audits += 1;
            }
        }
        (audits, overload)
    }

    /// Parsing a large world must not take the cores from the mesh that is being measured.
    fn audit_in_idle_time(&self) {
        let http = self.mesh.admin();
        let audit = std::thread::spawn(move || {
            // On Linux this holds for one thread.
            rustix::process::nice(10).unwrap();
            World::parse(http.get("/v1/world").text())?.audit()
        });
        audit.join().unwrap().unwrap();
    }

    /// `last` is called just before the nodes are killed.
    pub fn check_views(&mut self, clients: u32, last: fn(&mut Self)) {
        let board = self.players.board.clone();
        board.is_ending.store(true, Ordering::Relaxed);
        let answered = self.mesh.count("tick") + TICK_HZ;
        wait_for("the last answers", || self.mesh.count("tick") >= answered);
        last(self);
        self.nodes.clear();
        wait_for("the world to stop", || self.mesh.count("nodes") == 0);
        let world = self.mesh.world();
        world.audit().unwrap();
        board.show(&world);
        wait_for("every client's check", || {
            board.checked.load(Ordering::SeqCst) == clients
        });
    }
}

impl Reading {
    pub fn seconds_since(&self, before: &Self) -> f64 {
        (self.at - before.at).as_secs_f64()
    }

    /// The CPU time of each of the daemon's threads for one of so many frames.
    pub fn thread_millis_since(&self, before: &Self, frames: f64) -> BTreeMap<String, f64> {
        let each = self.threads.iter().map(|(name, cpu)| {
            let earlier = before.threads.get(name).copied().unwrap_or_default();
            let millis = millis(cpu.saturating_sub(earlier)) / frames;
            (name.clone(), (millis * 100.0).round() / 100.0)
        });
        each.filter(|(_, millis)| *millis > 0.0).collect()
    }

    pub fn metric(&self, series: &str) -> f64 {
        metric(&self.metrics, series).expect(series)
    }
}

/// The lowest bound of a bucket that holds every handoff, in seconds. With none, not a number.
fn slowest_handoff(metrics: &str, rise: impl Fn(&str) -> f64) -> f64 {
    let all = rise("quadmesh_handoff_duration_seconds_count");
    let bound = |line: &str| {
        let (series, _) = line.split_once(' ')?;
        let bound = series.strip_prefix("quadmesh_handoff_duration_seconds_bucket{le=\"")?;
        let bound = bound.strip_suffix("\"}")?.parse().ok();
        bound.filter(|_| all > 0.0 && rise(series) == all)
    };
    metrics.lines().find_map(bound).unwrap_or(f64::NAN)
}
