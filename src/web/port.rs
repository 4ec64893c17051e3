//! The web port's thread, and the gateway's handle on it.
//!
//! Handshakes, encryption and system calls all happen there, so no browser can hold up a tick. Like
//! the clients' UDP socket, the port is read on a timer, and not for each packet.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::lock;
use super::sockets::Sockets;
use crate::gateway::client_transport;
use crate::transport::Counters;
use crate::transport::web::{Orders, Reports, WebEndpoint, WebLinks};
use crate::wire::web::HEARTBEAT;

const POLL: Duration = Duration::from_millis(5);
/// The same while it has no link.
const IDLE_POLL: Duration = Duration::from_millis(20);

/// Dropping it sends what was last ordered, and closes the port.
pub struct WebPort {
    address: SocketAddr,
    exchange: Arc<Mutex<Exchange>>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Exchange {
    orders: Orders,
    /// Further ones wait in the endpoint, which bounds them, until these are taken.
    reports: Reports,
    counters: Counters,
    /// When the gateway was last at work.
    served: Option<Instant>,
    drops_links: bool,
    stops: bool,
}

impl WebPort {
    /// Listens on UDP and TCP. It holds at most `max_sockets` TCP connections.
    pub fn bind(
        address: SocketAddr,
        tls: Arc<rustls::ServerConfig>,
        max_sockets: usize,
    ) -> io::Result<Self> {
        let sockets = Sockets::bind(address, max_sockets)?;
        let endpoint = WebEndpoint::new(Instant::now(), tls, client_transport(None));
        let (address, exchange) = (sockets.local_addr(), Arc::default());
        let shared = Arc::clone(&exchange);
        let thread = std::thread::Builder::new().name("web".into());
        Ok(Self {
            address,
            exchange,
            thread: Some(thread.spawn(move || serve(sockets, endpoint, &shared))?),
        })
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// Hands the gateway what has arrived.
    ///
    /// # Panics
    /// If the port's thread has, since the process would otherwise look healthy.
    pub fn receive(&self, now: Instant, links: &mut WebLinks) {
        let has_died = self.thread.as_ref().is_some_and(JoinHandle::is_finished);
        assert!(!has_died, "the web port has stopped on an internal error");
        // A paused daemon handles none. Left here, they count against the port's limit.
        if links.has_events() {
            return;
        }
        let exchange = &mut *lock(&self.exchange);
        let reports = std::mem::take(&mut exchange.reports);
        links.handle_reports(now, reports, &exchange.counters);
    }

    /// Sends what the gateway has queued. Soon after the last call with a time, the port falls
    /// silent and takes no newcomers.
    pub fn transmit(&self, served: Option<Instant>, links: &mut WebLinks) {
        let mut exchange = lock(&self.exchange);
        links.hand_over(&mut exchange.orders);
        exchange.served = served;
        if !exchange.orders.is_empty() {
            drop(exchange);
            self.thread.iter().for_each(|it| it.thread().unpark());
        }
    }

    /// For a new term, whose gateway knows none of them.
    pub fn drop_links(&self) {
        let mut exchange = lock(&self.exchange);
        (exchange.reports, exchange.drops_links) = (Reports::default(), true);
    }
}

impl Drop for WebPort {
    fn drop(&mut self) {
        lock(&self.exchange).stops = true;
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            // A panic there has been printed already.
            let _ = thread.join();
        }
    }
}

fn serve(mut sockets: Sockets, mut endpoint: WebEndpoint, exchange: &Mutex<Exchange>) {
    let mut orders = Orders::default();
    loop {
        let now = Instant::now();
        let mut shared = lock(exchange);
        orders.append(&mut shared.orders);
        let (stops, drops_links) = (shared.stops, std::mem::take(&mut shared.drops_links));
        endpoint.begin_turn(now, shared.served.is_some_and(|at| now < at + HEARTBEAT));
        drop(shared);

        if drops_links {
            endpoint.end_all("the daemon has begun a new term");
            endpoint.take_reports();
        }
        endpoint.obey(&mut orders);
        sockets.receive(now, &mut endpoint);
        endpoint.handle_timeout();
        let mut shared = lock(exchange);
        if shared.reports.is_empty() && !shared.drops_links {
            shared.reports = endpoint.take_reports();
        }
        shared.counters.copy_from(endpoint.counters());
        drop(shared);
        sockets.transmit(now, &mut endpoint);
        if stops {
            return;
        }
        let pause = if endpoint.link_count() == 0 {
            IDLE_POLL
        } else {
            POLL
        };
        std::thread::park_timeout(pause.saturating_sub(now.elapsed()));
    }
}
