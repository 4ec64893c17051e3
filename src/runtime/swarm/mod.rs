//! Bots on real sockets, all on one thread.

mod player;
mod run;

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use self::run::Run;
use crate::bots::{Behaviour, Load, Tally};
use crate::client::{Event, State};
use crate::model::Schema;
use crate::sandbox::{Npc, Order, Pattern};
use crate::sdk::{Client, ToAddresses};
use crate::transport::{Address, Secret};

/// How long the orders for entities may go unanswered.
const PATIENCE: Duration = Duration::from_secs(15);
/// Orders for entities on their way at once. One node makes them all, and more would swamp it
/// before the others have taken their shares.
const OPEN_ORDERS: usize = 1;
/// How often it looks for their answers.
const POLL: Duration = Duration::from_millis(10);

/// In another game's world, the bots would leave avatars for good, and send commands that it does
/// not expect. A world that has had no node has no classes yet.
fn check_is_sample(schema: &Schema) -> Result<(), String> {
    let names = schema.classes().iter().skip(1).map(|class| &class.name);
    let names: Vec<_> = names.collect();
    if names.is_empty() || names.iter().any(|name| *name == "wanderer") {
        return Ok(());
    }
    Err(format!(
        "these bots play the sample game, but this world has the class {:?} and no wanderers; \
         to test your own game, write its bots with `testing::Swarm`",
        names[0]
    ))
}

/// The load generator: bots on real, encrypted connections, as the players `bot-0`, `bot-1`, …
///
/// ```no_run
/// use quadmesh::testing::{Behaviour, Load, Pattern, Swarm};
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

impl Swarm {
    /// `doors` are the daemon's address for clients, or gateways', or DNS names. Bots are spread
    /// evenly over them, and one that loses its link resumes at the next.
    pub fn new(doors: impl ToAddresses, secret: &Secret) -> io::Result<Self> {
        let addresses = doors.to_addresses()?;
        if addresses.is_empty() {
            let problem = "there is no address to connect to";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
        }
        let secret = secret.clone();
        Ok(Self { addresses, secret })
    }

    /// Makes sure that the world is the sample game's, and adds exactly `count` entities. Returns
    /// false if `stop` was set before that was done.
    #[doc(hidden)]
    pub fn add_npcs(
        &self,
        class: Npc,
        count: u32,
        pattern: Pattern,
        stop: &AtomicBool,
    ) -> Result<bool, String> {
        let client = Client::connect_as_admin(&self.addresses[..], &self.secret);
        let mut client = client.map_err(|cause| format!("cannot open a socket: {cause}"))?;
        let (mut orders, name) = (Order::npcs(class, count, pattern).peekable(), class.name());
        let (mut open, mut heard, mut problem) = (0, Instant::now(), None);
        let mut is_checked = false;
        while (!is_checked || open > 0 || orders.peek().is_some()) && !stop.load(Ordering::Relaxed)
        {
            let mut connection = client.lock();
            while let Some(event) = connection.next_event() {
                match event {
                    Event::Answer {
                        outcome: Err(why), ..
                    } => return Err(format!("cannot add {name}s: {why}")),
                    Event::Unanswered(_) => {
                        return Err(format!(
                            "cannot add {name}s: the game gave no answer; is it the sample game?"
                        ));
                    }
                    Event::Answer { .. } => (open, heard) = (open - 1, Instant::now()),
                    Event::Disconnected(why) => problem = Some(why),
                    _ => {}
                }
            }
            let overdue = heard.elapsed() > PATIENCE;
            match (connection.state(), &problem) {
                (State::Closed(why), _) => return Err(format!("cannot connect: {why}")),
                (State::Joined, _) if overdue => {
                    return Err(format!("no node adds {name}s; is one attached?"));
                }
                (_, Some(why)) if overdue => return Err(format!("cannot connect: {why}")),
                _ if overdue => return Err("cannot connect: the daemon does not answer".into()),
                _ => {}
            }
            if let Some(schema) = connection.schema() {
                check_is_sample(schema)?;
                is_checked = true;
            }
            let room = if is_checked { OPEN_ORDERS - open } else { 0 };
            for order in orders.by_ref().take(room) {
                connection
                    .send_command(&order.encode())
                    .map_err(|error| error.to_string())?;
                open += 1;
            }
            drop(connection);
            std::thread::sleep(POLL);
        }
        let added_all = is_checked && open == 0 && orders.peek().is_none();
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
        mut progress: impl FnMut(usize),
    ) -> Tally {
        let mut behaviour = |index| Box::new(behaviour(index)) as Box<dyn Behaviour>;
        // Each bot has a socket, and the usual soft limit is only 1,024.
        super::allow_many_files();
        Run::new(self, load).play(&mut behaviour, stop, &mut progress)
    }
}
