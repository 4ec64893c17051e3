//! Nodes and players inside the test's process, on the public SDK.

use std::sync::mpsc::{Sender, TryRecvError, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use quadmesh::client::{self, CommandId, Connection, State};
use quadmesh::node::{CommitId, Durability, Event, Options, Step};
use quadmesh::{Client, EntityId, Node};

use crate::harness::{Mesh, PATIENCE, wait_for, wait_for_value};

const POLL: Duration = Duration::from_millis(10);

pub trait Game: Default + 'static {
    fn options(name: &str) -> Options;
    fn handle(&mut self, step: &mut Step<'_>, event: Event);
    /// The last thing before each commit.
    fn finish(&mut self, _step: &mut Step<'_>) {}
    fn reads_events(&self) -> bool {
        true
    }
}

type Committed = Box<dyn FnOnce(CommitId)>;
type StepJob<G> = Box<dyn FnOnce(&mut G, &mut Step<'_>) -> Committed + Send>;

enum Job<G> {
    InStep(StepJob<G>),
    Ask(CommitId, Sender<Durability>),
}

/// A node on a thread of its own. Dropping it forgets all that its game had in memory.
pub struct Hosted<G> {
    jobs: Option<Sender<Job<G>>>,
    thread: Option<JoinHandle<()>>,
}

impl<G: Game> Hosted<G> {
    pub fn start(mesh: &Mesh, name: &str) -> Self {
        let node = Node::connect(G::options(name), mesh.mesh_address, &mesh.secret());
        let (mut node, (jobs, queue)) = (node.unwrap(), channel());
        let thread = std::thread::spawn(move || {
            let (mut game, mut waiting) = (G::default(), None);
            loop {
                match queue.try_recv() {
                    Ok(Job::InStep(job)) => waiting = Some(job),
                    Ok(Job::Ask(commit, reply)) => reply.send(node.durability(commit)).unwrap(),
                    Err(TryRecvError::Empty) => {}
                    Err(TryRecvError::Disconnected) => return,
                }
                if let Some(step) = node.next_step(POLL).unwrap() {
                    play(&mut game, step, waiting.take());
                }
            }
        });
        Self {
            jobs: Some(jobs),
            thread: Some(thread),
        }
    }

    /// Runs `job` in the next step, and names that step's commit.
    #[track_caller]
    pub fn commit<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut G, &mut Step<'_>) -> T + Send + 'static,
    ) -> (T, CommitId) {
        let (reply, answer) = channel();
        self.send(Job::InStep(Box::new(move |game, step| {
            let result = job(game, step);
            Box::new(move |commit| reply.send((result, commit)).unwrap())
        })));
        answer.recv_timeout(PATIENCE).expect("a step")
    }

    #[track_caller]
    pub fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut G, &mut Step<'_>) -> T + Send + 'static,
    ) -> T {
        self.commit(job).0
    }

    #[track_caller]
    pub fn wait_to_own(&self, id: EntityId) {
        let owns = || self.run(move |_, step| step.entity_mut(id).is_ok());
        wait_for(&format!("the node to own {id}"), owns);
    }

    pub fn durability(&self, commit: CommitId) -> Durability {
        let (reply, answer) = channel();
        self.send(Job::Ask(commit, reply));
        answer.recv().unwrap()
    }

    /// What becomes of a commit in the end.
    #[track_caller]
    pub fn fate(&self, commit: CommitId) -> Durability {
        let settled = || Some(self.durability(commit)).filter(|d| *d != Durability::Pending);
        wait_for_value("a commit's fate", settled)
    }

    fn send(&self, job: Job<G>) {
        let sent = self.jobs.as_ref().unwrap().send(job);
        assert!(sent.is_ok(), "the node has panicked");
    }
}

fn play<G: Game>(game: &mut G, mut step: Step<'_>, job: Option<StepJob<G>>) {
    while game.reads_events()
        && let Some(event) = step.next_event()
    {
        game.handle(&mut step, event);
    }
    let committed = job.map(|job| job(game, &mut step));
    game.finish(&mut step);
    let commit = step.commit();
    if let Some(committed) = committed {
        committed(commit);
    }
}

impl<G> Drop for Hosted<G> {
    fn drop(&mut self) {
        self.jobs = None;
        let ended = self.thread.take().unwrap().join();
        assert!(ended.is_ok() || std::thread::panicking());
    }
}

/// Dropping it leaves.
pub struct Player(pub Client);

impl Player {
    pub fn log_in(mesh: &Mesh, name: &str, options: client::Options) -> Self {
        let token = mesh.run(&["token", "--player", name]).expect_success();
        let mut client = Client::connect(options, &token.stdout.trim().parse().unwrap()).unwrap();
        client.lock().focus_around(100.0);
        Self(client)
    }

    #[track_caller]
    pub fn wait<T>(&mut self, what: &str, mut look: impl FnMut(&mut Connection) -> Option<T>) -> T {
        wait_for_value(what, || {
            let mut world = self.0.lock();
            let state = world.state();
            assert!(!matches!(state, State::Closed(_)), "{what}: {state:?}");
            look(&mut world)
        })
    }

    #[track_caller]
    pub fn embark(&mut self) -> EntityId {
        self.wait("the player to embark", |world| {
            let avatar = world.avatar().map(|avatar| avatar.id());
            avatar.filter(|_| *world.state() == State::Embarked)
        })
    }

    /// Sends a command, and waits for its answer.
    #[track_caller]
    pub fn ask(&mut self, body: &str) -> (CommandId, Result<(), String>) {
        let sent = self.0.lock().send_command(body.as_bytes()).unwrap();
        self.wait_for_event("an answer", |event| match event {
            client::Event::Answer {
                command, outcome, ..
            } if command == sent => Some((sent, outcome.map(drop))),
            _ => None,
        })
    }

    #[track_caller]
    pub fn wait_for_event<T>(
        &mut self,
        what: &str,
        pick: impl Fn(client::Event) -> Option<T>,
    ) -> T {
        self.wait(what, |world| {
            std::iter::from_fn(|| world.next_event()).find_map(&pick)
        })
    }
}
