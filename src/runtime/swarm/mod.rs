//! Bots on real sockets, all on one thread.

mod player;
mod run;
mod seeding;

use std::io;
use std::sync::atomic::AtomicBool;

use self::run::Run;
use crate::bots::{Behaviour, Load, Tally};
use crate::sdk::ToAddresses;
use crate::transport::{Address, Secret};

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
