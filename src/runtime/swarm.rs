//! Bots on real sockets: a connection and a task for each, all on one thread.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tokio::task::{JoinSet, LocalSet};

use super::unix_seconds;
use crate::bots::{Behaviour, Bot, Load, Route, Tally};
use crate::client::{Connection, Event, State};
use crate::model::EntityId;
use crate::sandbox::{Order, Pattern};
use crate::sdk::driver::linger;
use crate::sdk::socket::Socket;
use crate::sdk::{Client, ToAddresses, resolve};
use crate::transport::{Address, Addresses, Machine, Secret};
use crate::wire::Role;

/// How long the wanderers' orders may go unanswered.
const PATIENCE: Duration = Duration::from_secs(15);
/// Orders for wanderers on their way at once.
const OPEN_ORDERS: usize = 4;
const TOKEN_SECONDS: u64 = 3600;
/// How often a run looks at the time and at whether to stop.
const POLL: Duration = Duration::from_millis(10);
/// The thread rests this long before it looks at its sockets and timers, and then serves all that
/// are ready. Waking for each datagram would cost both it and the sender more than the datagram.
const NAP: Duration = Duration::from_millis(2);
/// Bots that start in one such interval, so that their handshakes do not all come at once.
const STARTS_PER_POLL: usize = 10;
/// How long bots that are playing wait for their last answers after an interrupt.
const INTERRUPT_PATIENCE: Duration = Duration::from_secs(8);

/// The load generator: bots on real, encrypted connections, as the players `bot-0`, `bot-1`, …
///
/// ```no_run
/// use quadmesh::bots::{Behaviour, Load};
/// use quadmesh::runtime::Swarm;
/// use quadmesh::sandbox::Pattern;
/// use quadmesh::{Position, Secret};
///
/// fn load_test<B: Behaviour + Default + 'static>(secret: &Secret) -> std::io::Result<()> {
///     let world = [Position::new(0.0, 0.0, 0.0), Position::new(8192.0, 8192.0, 0.0)];
///     let load = Load::pattern(Pattern::Hotspots, 200, world).seconds(60.0);
///     let tally = Swarm::new("127.0.0.1:7401", secret)?.run(&load, |_| B::default());
///     println!("{tally}");
///     assert_eq!(tally.verdict(), Ok(()));
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Swarm {
    /// Never empty.
    addresses: Vec<Address>,
    secret: Secret,
}

/// What a run's tasks share.
struct Run {
    swarm: Swarm,
    /// All bots share its lookups.
    doors: Addresses,
    epoch: Instant,
    finishing: Cell<bool>,
    /// When the run was stopped, or found hopeless.
    interrupted: Cell<Option<Instant>>,
    playing: Cell<usize>,
    /// By avatar.
    routes: RefCell<HashMap<EntityId, Route>>,
    tally: RefCell<Tally>,
}

impl Swarm {
    /// `doors` are the daemon's address for clients, or gateways', or DNS names. Bots are spread evenly over
    /// them, and one that loses its link resumes at the next.
    pub fn new(doors: impl ToAddresses, secret: &Secret) -> io::Result<Self> {
        let addresses = doors.to_addresses()?;
        if addresses.is_empty() {
            let problem = "there is no address to connect to";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
        }
        let secret = secret.clone();
        Ok(Self { addresses, secret })
    }

    /// Adds exactly `count` wanderers. Returns false if `stop` was set before that was done.
    #[doc(hidden)]
    pub fn add_wanderers(
        &self,
        count: u32,
        pattern: Pattern,
        stop: &AtomicBool,
    ) -> Result<bool, String> {
        let client = Client::connect_as_admin(&self.addresses[..], &self.secret);
        let mut client = client.map_err(|cause| format!("cannot open a socket: {cause}"))?;
        let mut orders = Order::wanderers(count, pattern).peekable();
        let (mut open, mut heard, mut problem) = (0, Instant::now(), None);
        while (open > 0 || orders.peek().is_some()) && !stop.load(Ordering::Relaxed) {
            let mut connection = client.poll();
            while let Some(event) = connection.next_event() {
                match event {
                    Event::Answer {
                        outcome: Err(why), ..
                    } => return Err(format!("cannot add wanderers: {why}")),
                    Event::Answer { .. } => (open, heard) = (open - 1, Instant::now()),
                    Event::Disconnected(why) => problem = Some(why),
                    _ => {}
                }
            }
            let overdue = heard.elapsed() > PATIENCE;
            match (connection.state(), &problem) {
                (State::Closed(why), _) => return Err(format!("cannot add wanderers: {why}")),
                (State::Joined, _) if overdue => {
                    return Err("no node adds wanderers; is one attached?".into());
                }
                (_, Some(why)) if overdue => return Err(format!("cannot connect: {why}")),
                _ if overdue => return Err("cannot connect: the daemon does not answer".into()),
                _ => {}
            }
            for order in orders.by_ref().take(OPEN_ORDERS - open) {
                connection
                    .send_command(&order.encode())
                    .map_err(|error| error.to_string())?;
                open += 1;
            }
            drop(connection);
            std::thread::sleep(POLL);
        }
        let added_all = open == 0 && orders.peek().is_none();
        Ok(added_all)
    }

    /// Plays `load` on this thread to its end. `behaviour` makes each bot, given its number.
    pub fn run<B: Behaviour + 'static>(
        &self,
        load: &Load,
        behaviour: impl FnMut(usize) -> B,
    ) -> Tally {
        self.run_until(load, behaviour, &AtomicBool::new(false), |_| {})
    }

    /// Like [`Self::run`], but it ends early once `stop` is set, and `progress` is told once a
    /// second how many are playing.
    pub fn run_until<B: Behaviour + 'static>(
        &self,
        load: &Load,
        mut behaviour: impl FnMut(usize) -> B,
        stop: &AtomicBool,
        progress: impl FnMut(usize),
    ) -> Tally {
        let behaviour = |index| Box::new(behaviour(index)) as Box<dyn Behaviour>;
        allow_many_sockets();
        let run = Rc::new(Run {
            swarm: self.clone(),
            doors: resolve(&self.addresses),
            epoch: Instant::now(),
            finishing: Cell::new(false),
            interrupted: Cell::new(None),
            playing: Cell::new(0),
            routes: RefCell::default(),
            tally: RefCell::default(),
        });
        match tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .on_thread_park(|| std::thread::sleep(NAP))
            .build()
        {
            Ok(runtime) => {
                LocalSet::new().block_on(&runtime, direct(&run, load, behaviour, stop, progress))
            }
            Err(cause) => run.fail(format!("cannot start: {cause}")),
        }
        run.tally.take()
    }
}

/// Starts each bot at its time, and ends the run.
async fn direct(
    run: &Rc<Run>,
    load: &Load,
    mut behaviour: impl FnMut(usize) -> Box<dyn Behaviour>,
    stop: &AtomicBool,
    mut progress: impl FnMut(usize),
) {
    let seconds = load.length();
    let mut waiting: Vec<_> = load.routes().into_iter().enumerate().collect();
    waiting.retain(|(_, route)| route.span()[0] <= seconds);
    run.tally.borrow_mut().clients = waiting.len() as u64;
    waiting.sort_by(|a, b| b.1.span()[0].total_cmp(&a.1.span()[0]).then(b.0.cmp(&a.0)));
    let (mut bots, mut reported) = (JoinSet::new(), 0);
    while !waiting.is_empty() || !bots.is_empty() {
        let elapsed = run.epoch.elapsed();
        let hopeless = run.tally.borrow().failure.is_some()
            && run.tally.borrow().connected == 0
            && run.playing.get() == 0;
        if stop.load(Ordering::Relaxed) || hopeless {
            waiting.clear();
            run.interrupted.update(|at| at.or(Some(Instant::now())));
        }
        run.finishing
            .set(run.interrupted.get().is_some() || elapsed.as_secs_f64() >= seconds);
        let due =
            std::iter::from_fn(|| waiting.pop_if(|next| next.1.span()[0] <= elapsed.as_secs_f64()));
        for (index, route) in due.take(STARTS_PER_POLL) {
            bots.spawn_local(play_one(run.clone(), index, route, behaviour(index)));
        }
        while let Some(ended) = bots.try_join_next() {
            ended
                .unwrap_or_else(|panic| Err(panic.to_string()))
                .unwrap_or_else(|why| run.fail(why));
        }
        if elapsed.as_secs() > reported {
            reported = elapsed.as_secs();
            progress(run.playing.get());
        }
        tokio::time::sleep(POLL).await;
    }
}

async fn play_one(
    run: Rc<Run>,
    index: usize,
    route: Route,
    behaviour: Box<dyn Behaviour>,
) -> Result<(), String> {
    let (addresses, secret) = (run.doors.starting_at(index), &run.swarm.secret);
    let socket = Socket::bind_toward(&addresses.reach())
        .map_err(|cause| format!("cannot open a socket: {cause}"))?;
    let (name, data) = (format!("bot-{index}"), behaviour.token_data(route.start()));
    let token = secret.connect_token(
        &[run.swarm.addresses[0].to_string()],
        &name,
        &data,
        unix_seconds()..unix_seconds() + TOKEN_SECONDS,
    );
    let token = token.map_err(|error| error.to_string())?;
    let connection = Connection::new(
        behaviour.options(),
        (addresses, token.pin),
        (Role::Player, token.credential),
        None,
    );
    let leaves = route.span()[1];
    let mut bot = Bot::behaving(
        behaviour,
        connection,
        route.clone(),
        [run.epoch, Instant::now()],
        index as u64,
    );
    let mut playing = false;
    let mut alarm = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
    while !bot.is_done() && !run.gives_up_on(&bot) {
        let now = Instant::now();
        if run.finishing.get() || (now - run.epoch).as_secs_f64() >= leaves {
            bot.finish(now);
        }
        socket.receive_if_readable(now, bot.endpoint());
        bot.advance(now);
        socket.transmit(now, bot.endpoint());
        run.judge_flickers(now, &mut bot);
        if !playing && let Some(avatar) = bot.connection.avatar() {
            run.routes.borrow_mut().insert(avatar.id(), route.clone());
            playing = true;
            run.playing.update(|count| count + 1);
        }
        let Some(deadline) = bot.deadline().filter(|_| !bot.is_done()) else {
            break;
        };
        if alarm.deadline() != deadline.into() {
            alarm.as_mut().reset(deadline.into());
        }
        tokio::select! {
            biased;
            () = &mut alarm => {}
            () = socket.readable() => {}
        }
    }
    run.playing.update(|count| count - usize::from(playing));
    run.tally.borrow_mut().add(bot.tally());
    bot.connection.leave();
    linger(&socket, &mut bot).await;
    Ok(())
}

impl Run {
    fn judge_flickers(&self, now: Instant, bot: &mut Bot) {
        let routes = self.routes.borrow();
        bot.acquit(now, |avatar| routes.get(&avatar));
    }

    fn gives_up_on(&self, bot: &Bot) -> bool {
        let is_playing = *bot.connection.state() == State::Embarked;
        let interrupted = self.interrupted.get();
        interrupted.is_some_and(|at| !is_playing || at.elapsed() > INTERRUPT_PATIENCE)
    }

    fn fail(&self, why: String) {
        self.tally.borrow_mut().failure.get_or_insert(why);
    }
}

/// Each bot has a socket, and the usual soft limit on open files is only 1,024.
fn allow_many_sockets() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        // If this fails, a bot that gets no socket says so.
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: maximum,
                maximum,
            },
        );
    }
}
