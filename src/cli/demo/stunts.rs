//! Carries out what the buttons of `/play` ask for.

use tokio::sync::{mpsc, oneshot};

use super::fleet::Fleet;
use crate::admin::{Stunt, Stunts};
use crate::cli::stop_signal;
use crate::model::Position;
use crate::runtime::Swarm;
use crate::sandbox::{CROWD_SIZE, Npc, Order};

/// Requests that wait for the demo; past it, their senders wait.
const MAX_WAITING_STUNTS: usize = 4;
/// Crowds that one demo adds. Nothing in the sample game is ever destroyed.
const MAX_CROWDS: u32 = 25;

pub struct StuntQueue {
    waiting: mpsc::Receiver<(Stunt, oneshot::Sender<Result<(), String>>)>,
    crowds: u32,
}

impl StuntQueue {
    pub fn new() -> (Stunts, Self) {
        let (stunts, waiting) = mpsc::channel(MAX_WAITING_STUNTS);
        (stunts, Self { waiting, crowds: 0 })
    }

    /// Performs the next one, if one waits.
    pub fn poll(&mut self, fleet: &Fleet<'_>, swarm: &Swarm) {
        if let Ok((stunt, reply)) = self.waiting.try_recv() {
            // Whoever asked may have gone.
            let _ = reply.send(match stunt {
                Stunt::Kill(node) => fleet.kill(&node),
                Stunt::Crowd([x, y]) => self.call_crowd(swarm, Position::new(x, y, 0.0)),
            });
        }
    }

    fn call_crowd(&mut self, swarm: &Swarm, at: Position) -> Result<(), String> {
        if self.crowds == MAX_CROWDS {
            return Err(format!("a demo calls at most {MAX_CROWDS} crowds"));
        }
        self.crowds += 1;
        let orders = std::iter::once(Order::Gather { at });
        (swarm.give_orders(orders, (Npc::Wanderer, CROWD_SIZE), &stop_signal())).map(drop)
    }
}
