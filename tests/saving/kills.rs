//! Nothing that was shown is undone, at whatever moment the daemon is killed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use quadmesh::Simulated;
use quadmesh::client::{self, CommandId};
use quadmesh::node::{Event, Options, Step};

use crate::game::START;
use crate::harness::{Http, Mesh, World, take_turn, wait_for};
use crate::hosted::{Game, Hosted, Player};
use crate::{JOURNAL_OFF, TOWN, start_town};

const BOTS: u64 = 4;

quadmesh::class! { struct Gambler as "gambler" { throw: u32 => Everyone } }

/// Every input and command makes a throw, which has a number that is never used again. So a throw
/// that a crash has undone is no ancestor of the last one.
#[derive(Default)]
struct Casino {
    /// The throw that each followed.
    parents: Vec<u32>,
}

impl Casino {
    fn throw(&mut self, step: &mut Step<'_>, avatar: quadmesh::EntityId) -> u32 {
        let mut gambler = step.entity_mut(avatar).unwrap();
        self.parents.push(gambler.get(Gambler::throw).unwrap());
        let throw = self.parents.len() as u32;
        gambler.set(Gambler::throw, throw).unwrap();
        throw
    }

    fn ancestors(&self, last: u32) -> BTreeSet<u32> {
        let parent = |throw: &u32| Some(self.parents[throw.checked_sub(1)? as usize]);
        std::iter::successors(Some(last), parent).collect()
    }
}

impl Game for Casino {
    fn options(name: &str) -> Options {
        Options::new(name).class::<Gambler>()
    }

    fn handle(&mut self, step: &mut Step<'_>, event: Event) {
        match event {
            Event::Join(join) => _ = step.accept_join(join, &Gambler { throw: 0 }, START),
            Event::Input { avatar, .. } => _ = self.throw(step, avatar),
            Event::Command(command) => {
                let throw = self.throw(step, command.avatar.unwrap());
                step.accept_command(command, &throw.to_le_bytes()).unwrap();
            }
            _ => {}
        }
    }
}

/// A player who keeps throwing, and notes all that she is shown.
struct Witness {
    player: Player,
    seen: BTreeSet<u32>,
    answers: BTreeMap<CommandId, Vec<u32>>,
}

impl Witness {
    /// Gives the throw that she sees.
    fn play(&mut self) -> Option<u32> {
        let mut world = self.player.0.lock();
        while let Some(event) = world.next_event() {
            if let client::Event::Answer {
                command, outcome, ..
            } = event
            {
                let throw = u32::from_le_bytes(outcome.unwrap()[..].try_into().unwrap());
                self.answers.get_mut(&command).unwrap().push(throw);
            }
        }
        if self.answers.values().all(|answers| !answers.is_empty())
            && let Ok(command) = world.send_command(b"throw")
        {
            self.answers.insert(command, Vec::new());
            _ = world.send_input(b"throw");
        }
        let throw = world.avatar()?.read::<Gambler>()?.throw;
        self.seen.insert(throw);
        Some(throw)
    }

    /// Until she sees a throw that is newer than any that the node has made by now.
    fn play_on(&mut self, node: &Hosted<Casino>) -> u32 {
        let last = node.run(|casino, _| casino.parents.len() as u32);
        wait_for("a new throw", || self.play() > Some(last));
        *self.seen.last().unwrap()
    }
}

/// The throws in all the dumps that are served until `stop`.
fn read_dumps(http: &Http, stop: &AtomicBool) -> BTreeSet<u32> {
    let mut served = BTreeSet::new();
    while !stop.load(Ordering::Relaxed) {
        let dump = http.try_get("/v1/world").ok().filter(|it| it.status == 200);
        let world = dump.and_then(|dump| World::parse(dump.text()).ok());
        let throw = world.and_then(|world| world.avatar("ada")?.integer("throw").ok());
        served.extend(throw.map(|throw| throw as u32));
        std::thread::sleep(Duration::from_millis(5));
    }
    served
}

/// How many things were undone: throws in snapshots, in answers and in dumps. And how many commands
/// were answered twice.
fn undone_by(kills: u64, mesh: &Mesh) -> [usize; 4] {
    let mut daemon = mesh.start_daemon();
    let node = Hosted::<Casino>::start(mesh, "casino");
    let mut ada = Witness {
        player: Player::log_in(mesh, "ada", client::Options::new().class::<Gambler>()),
        seen: BTreeSet::new(),
        answers: BTreeMap::new(),
    };
    let (http, stop) = (mesh.admin(), AtomicBool::new(false));
    let mut random = fastrand::Rng::with_seed(kills);
    let served = std::thread::scope(|scope| {
        let reader = scope.spawn(|| read_dumps(&http, &stop));
        let _stopper = Stopper(&stop);
        for kill in 0..kills {
            // Some kills fall into a start, and some before everyone is back.
            if kill % 4 != 3 {
                ada.play_on(&node);
            }
            let moment = Instant::now() + Duration::from_millis(random.u64(..300));
            while Instant::now() < moment {
                ada.play();
                std::thread::sleep(Duration::from_millis(1));
            }
            daemon.kill();
            daemon = mesh.spawn(&["run"]);
        }
        stop.store(true, Ordering::Relaxed);
        reader.join().unwrap()
    });
    let last = ada.play_on(&node);
    let kept = node.run(move |casino, _| casino.ancestors(last));
    let answered = BTreeSet::from_iter(ada.answers.values().flatten().copied());
    let [seen, answered, served] = [&ada.seen, &answered, &served].map(|shown| {
        assert!(shown.len() as u64 > kills / 2, "too little was shown");
        shown.range(..=last).filter(|it| !kept.contains(it)).count()
    });
    let twice = ada.answers.values().filter(|it| it.len() > 1).count();
    [seen, answered, served, twice]
}

/// Ends the reader after a panic too, which the scope would otherwise wait for.
struct Stopper<'a>(&'a AtomicBool);

impl Drop for Stopper<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn kills() -> u64 {
    std::env::var("QUADMESH_KILLS").map_or(12, |count| count.parse().unwrap())
}

#[test]
pub fn no_snapshot_answer_or_dump_is_undone_by_kills_at_random_moments() {
    let mesh = Mesh::new("store.checkpoint_interval = '250ms'");
    assert_eq!(undone_by(kills(), &mesh), [0; 4]);
}

#[test]
fn without_the_journal_the_same_check_finds_each_kind_undone() {
    let mesh = Mesh::new(JOURNAL_OFF);
    let undone = undone_by(5, &mesh);
    assert!(!undone.contains(&0), "{undone:?}");
}

#[test]
pub fn no_player_who_predicts_is_corrected_after_kills_at_random_moments() {
    let _turn = take_turn();
    let mesh = Mesh::new(TOWN);
    let [mut daemon, _node] = start_town(&mesh, 300);
    let _other = mesh.start_node("b");
    let mut bots = mesh.spawn_line(&format!("bots --clients {BOTS} --seconds inf --json"));
    let mut random = fastrand::Rng::with_seed(1);
    let wait_until_all_play = || {
        wait_for("the bots", || mesh.count("clients") == BOTS);
        crate::wait_for_more(&mesh, "tick", 2);
    };
    for _ in 0..kills() {
        wait_until_all_play();
        std::thread::sleep(Duration::from_millis(random.u64(..300)));
        let served = mesh.world();
        daemon.kill();
        daemon = mesh.start_daemon();
        let opened = daemon.tick_at_opening();
        assert!(opened >= served.tick, "{opened} < {}", served.tick);
    }
    wait_until_all_play();
    mesh.world().audit().unwrap();
    let tally = bots.stop().expect_success().json();
    assert_eq!(tally["corrections"], 0, "{tally}");
    assert_eq!(tally["commands_answered"], tally["commands_sent"]);
    assert!(tally["reconnects"].as_u64() >= Some(kills() * BOTS / 2));
}
