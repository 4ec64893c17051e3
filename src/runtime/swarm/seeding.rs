//! Adding the sample game's entities, by an admin's orders.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::Swarm;
use crate::client::{Event, State};
use crate::model::Schema;
use crate::sandbox::{Npc, Order, Pattern, TRY_LATER};
use crate::sdk::Client;

/// How long the daemon may be out of reach, and the first order go unanswered.
const PATIENCE: Duration = Duration::from_secs(15);
/// How often it looks for an answer.
const POLL: Duration = Duration::from_millis(10);
const PROGRESS: Duration = Duration::from_secs(5);

impl Swarm {
    /// Makes sure that the world is the sample game's, and adds exactly `count` entities. Returns
    /// false if `stop` was set before that was done.
    ///
    /// One order is on its way at a time. One node makes all the entities, and more would swamp it
    /// before the others have taken their shares.
    #[doc(hidden)]
    pub fn add_npcs(
        &self,
        class: Npc,
        count: u32,
        pattern: Pattern,
        stop: &AtomicBool,
    ) -> Result<bool, String> {
        let orders = Order::npcs(class, count, pattern);
        self.give_orders(orders, (class, count), stop)
    }

    /// The same for any orders. `class` and `count` say what they add, for the log and for errors.
    #[doc(hidden)]
    pub fn give_orders(
        &self,
        orders: impl Iterator<Item = Order>,
        (class, count): (Npc, u32),
        stop: &AtomicBool,
    ) -> Result<bool, String> {
        let client = Client::connect_as_admin(&self.addresses[..], &self.secret);
        let mut client = client.map_err(|cause| format!("cannot open a socket: {cause}"))?;
        let (mut orders, name) = (orders.peekable(), class.name());
        let (mut heard, mut reported, mut problem) = (Instant::now(), Instant::now(), None);
        let (mut is_checked, mut is_sent, mut has_answered) = (false, false, false);
        let (mut added, mut held_by) = (0, None);
        while (!is_checked || orders.peek().is_some()) && !stop.load(Ordering::Relaxed) {
            let mut connection = client.lock();
            while let Some(event) = connection.next_event() {
                match event {
                    Event::Answer { outcome, .. } => {
                        (is_sent, has_answered) = (false, true);
                        held_by = outcome
                            .err()
                            .map(|why| reason_to_wait(&why, name))
                            .transpose()?;
                        if let Some(Order::Add { count, .. }) =
                            orders.next_if(|_| held_by.is_none())
                        {
                            added += count;
                        }
                    }
                    Event::Unanswered(_) => {
                        return Err(format!(
                            "cannot add {name}s: the game gave no answer; is it the sample game?"
                        ));
                    }
                    Event::Disconnected(why) => problem = Some(why),
                    _ => {}
                }
            }
            // A world that has taken orders may pause for as long as its store needs.
            if has_answered && *connection.state() == State::Joined {
                heard = Instant::now();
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
            if let Some(order) = orders.peek().filter(|_| is_checked && !is_sent) {
                (connection.send_command(&order.encode())).map_err(|error| error.to_string())?;
                is_sent = true;
            }
            drop(connection);
            if has_answered && reported.elapsed() > PROGRESS {
                reported = Instant::now();
                tracing::info!(added, of = count, waiting = held_by, "adding {name}s");
            }
            std::thread::sleep(POLL);
        }
        Ok(is_checked && orders.peek().is_none())
    }
}

/// Why an order must be sent again, or the error if it was rejected for good.
fn reason_to_wait(rejection: &str, class: &str) -> Result<String, String> {
    let reason = rejection.strip_prefix(TRY_LATER).map(String::from);
    reason.ok_or_else(|| format!("cannot add {class}s: {rejection}"))
}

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
