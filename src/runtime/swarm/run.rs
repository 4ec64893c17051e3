//! One run of a swarm: starting each bot at its time, visiting those that are due, and ending.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::Swarm;
use super::player::Player;
use crate::bots::{Behaviour, Bot, Load, Route, Tally};
use crate::client::{DialedConnection, State};
use crate::model::{EntityId, prefetch};
use crate::runtime::unix_seconds;
use crate::sdk::resolve;
use crate::sdk::socket::{DialSocket, Options};
use crate::transport::Addresses;
use crate::wire::Role;

const TOKEN_SECONDS: u64 = 3600;
/// The thread wakes once in a round, and visits every bot that is due.
const ROUND: Duration = Duration::from_millis(4);
/// So that the handshakes do not all come at once.
const STARTS_PER_ROUND: u32 = 4;
/// A round that takes too long counts as up to so many, or a large swarm would hardly grow.
const MAX_ROUNDS_AT_ONCE: u32 = 8;
/// Bots that have started and are not yet in. So a slow world sets the pace of the logins.
const MAX_JOINING: usize = 512;
/// How long bots that are playing wait for their last answers after an interrupt.
const INTERRUPT_PATIENCE: Duration = Duration::from_secs(8);

pub(super) struct Run<'a> {
    swarm: &'a Swarm,
    /// All bots share its lookups.
    doors: Addresses,
    epoch: Instant,
    seconds: f64,
    /// When the run was stopped, or found hopeless.
    interrupted: Option<Instant>,
    /// By the bot's number, like `players`.
    routes: Vec<Route>,
    players: Vec<Option<Box<Player>>>,
    /// Those that have not started, the first to start last.
    waiting: Vec<usize>,
    visits: BinaryHeap<Reverse<(Instant, usize)>>,
    /// Whose each is, and since when.
    avatars: HashMap<EntityId, (usize, Instant)>,
    joining: usize,
    playing: usize,
    tally: Tally,
}

impl<'a> Run<'a> {
    pub fn new(swarm: &'a Swarm, load: &Load) -> Self {
        let (routes, seconds) = (load.routes(), load.length());
        let joins = |index: &usize| routes[*index].span()[0];
        let mut waiting: Vec<_> = (0..routes.len()).rev().collect();
        waiting.retain(|index| joins(index) <= seconds);
        waiting.sort_by(|a, b| joins(b).total_cmp(&joins(a)));
        let mut tally = Tally::default();
        tally.clients = waiting.len() as u64;
        Self {
            swarm,
            doors: resolve(&swarm.addresses),
            epoch: Instant::now(),
            seconds,
            interrupted: None,
            players: routes.iter().map(|_| None).collect(),
            routes,
            waiting,
            visits: BinaryHeap::new(),
            avatars: HashMap::new(),
            joining: 0,
            playing: 0,
            tally,
        }
    }

    pub fn play(
        mut self,
        behaviour: &mut dyn FnMut(usize) -> Box<dyn Behaviour>,
        stop: &AtomicBool,
        progress: &mut dyn FnMut(usize),
    ) -> Tally {
        let mut reported = 0;
        while !self.waiting.is_empty() || !self.visits.is_empty() {
            let now = Instant::now();
            let is_hopeless =
                self.tally.failure.is_some() && self.tally.connected == 0 && self.playing == 0;
            if stop.load(Ordering::Relaxed) || is_hopeless {
                self.waiting.clear();
                self.interrupted.get_or_insert(now);
            }
            while let Some(&Reverse((_, index))) = self.visits.peek().filter(|next| next.0.0 < now)
            {
                self.visits.pop();
                if let Some(Reverse((_, next))) = self.visits.peek() {
                    self.players[*next]
                        .as_deref()
                        .into_iter()
                        .for_each(prefetch);
                }
                self.visit(index, now);
            }
            self.start_due(now, behaviour);
            if (now - self.epoch).as_secs() > reported {
                reported = (now - self.epoch).as_secs();
                progress(self.playing);
            }
            std::thread::sleep(ROUND.saturating_sub(now.elapsed()));
        }
        self.tally
    }

    fn start_due(&mut self, now: Instant, behaviour: &mut dyn FnMut(usize) -> Box<dyn Behaviour>) {
        let time = (now - self.epoch).as_secs_f64();
        let rounds = now.elapsed().div_duration_f64(ROUND) as u32;
        for _ in 0..STARTS_PER_ROUND * rounds.clamp(1, MAX_ROUNDS_AT_ONCE) {
            let is_due = |index: &mut usize| {
                self.routes[*index].span()[0] <= time && self.joining < MAX_JOINING
            };
            let Some(index) = self.waiting.pop_if(is_due) else {
                return;
            };
            match self.connect(index, behaviour(index)) {
                Ok(player) => {
                    self.players[index] = Some(Box::new(player));
                    self.joining += 1;
                    self.visit(index, now);
                }
                Err(why) => _ = self.tally.failure.get_or_insert(why),
            }
        }
    }

    fn connect(&self, index: usize, behaviour: Box<dyn Behaviour>) -> Result<Player, String> {
        let (addresses, route) = (self.doors.starting_at(index), &self.routes[index]);
        let options = Options {
            polled: true,
            ..Options::default()
        };
        let socket = DialSocket::bind(&addresses, options)
            .map_err(|cause| format!("cannot open a socket: {cause}"))?;
        let token = self.swarm.secret.connect_token_at(
            &[self.swarm.addresses[0].to_string()],
            &format!("bot-{index}"),
            &behaviour.token_data(route.start()),
            unix_seconds()..unix_seconds() + TOKEN_SECONDS,
        );
        let token = token.map_err(|error| error.to_string())?;
        let login = (Role::Player, token.credential);
        let connection =
            DialedConnection::new(behaviour.options(), (addresses, token.pin), login, None);
        let (now, seed) = (Instant::now(), index as u64);
        let bot = Bot::behaving(
            behaviour,
            connection,
            route.clone(),
            [self.epoch, now],
            seed,
        );
        Ok(Player::new(bot, socket, route.span()[1], now))
    }

    /// Its next visit is no sooner than `round`'s end.
    fn visit(&mut self, index: usize, round: Instant) {
        let Some(player) = &mut self.players[index] else {
            return;
        };
        let time = (round - self.epoch).as_secs_f64();
        if self.interrupted.is_some() || time >= self.seconds.min(player.leaves) {
            player.bot.finish(round);
        }
        let is_playing = *player.bot.connection.state() == State::Embarked;
        if (self.interrupted).is_some_and(|at| !is_playing || round - at > INTERRUPT_PATIENCE) {
            player.bot.connection.leave();
        }
        let next = player.visit();
        let is_in = matches!(
            player.bot.connection.state(),
            State::Embarked | State::Spectating
        );
        if (is_in || next.is_none()) && std::mem::take(&mut player.is_joining) {
            self.joining -= 1;
        }
        player.bot.acquit(round, |avatar| {
            let &(other, since) = self.avatars.get(&avatar)?;
            Some((&self.routes[other], since))
        });
        if !player.has_avatar
            && let Some(avatar) = player.bot.connection.avatar()
        {
            self.avatars.insert(avatar.id(), (index, round));
            player.has_avatar = true;
            self.playing += 1;
        }
        if let Some(next) = next {
            return self.visits.push(Reverse((next.max(round), index)));
        }
        self.playing -= usize::from(player.has_avatar);
        self.tally.add(player.bot.tally());
        self.players[index] = None;
    }
}
