//! Endpoints joined by a seeded network, on a clock that jumps to whatever is due next.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use bytes::Bytes;
use quadmesh::transport::{
    Close, Endpoint, Event, LinkId, MAX_UDP_PAYLOAD, Profile, Secret, Settings,
};

pub const SERVER: usize = 0;
pub const CLIENT: usize = 1;
pub const HELLO: &[u8] = b"hello";

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn secret() -> Secret {
    Secret::from_bytes([7; 32])
}

pub fn settings(profile: Profile, seed: u64) -> Settings {
    let mut bytes = [0; 32];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    Settings {
        profile,
        max_links: 10_000,
        max_message: 64 << 20,
        seed: Some(bytes),
    }
}

/// Bytes that depend on both arguments.
pub fn noise(seed: usize, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed as u64).fill(&mut bytes);
    bytes
}

/// What the network does to each datagram, in each direction.
#[derive(Clone, Copy, Default)]
pub struct Weather {
    pub loss: f64,
    pub duplication: f64,
    pub delay: Duration,
    /// Up to this much more delay, which reorders.
    pub jitter: Duration,
    /// Bytes a second through a queue that holds `QUEUE` of them.
    pub bottleneck: Option<f64>,
}

const QUEUE: Duration = Duration::from_millis(50);

impl Weather {
    pub fn clear() -> Self {
        Self {
            delay: ms(1),
            ..Self::default()
        }
    }

    pub fn storm(loss: f64) -> Self {
        Self {
            loss,
            duplication: 0.05,
            delay: ms(9),
            jitter: ms(2),
            bottleneck: None,
        }
    }
}

#[derive(Clone)]
pub struct Datagram {
    pub from: SocketAddr,
    pub to: SocketAddr,
    pub bytes: Vec<u8>,
}

pub struct Host {
    pub endpoint: Endpoint,
    pub address: SocketAddr,
    pub events: Vec<(Instant, Event)>,
    line_free: Instant,
}

pub struct Network {
    pub now: Instant,
    pub weather: Weather,
    pub hosts: Vec<Host>,
    /// The time, sender and size of every datagram sent.
    pub trace: Vec<(Duration, usize, usize)>,
    start: Instant,
    profile: Profile,
    random: fastrand::Rng,
    in_flight: BTreeMap<(Instant, u64), Datagram>,
    posted: u64,
}

/// One link, as each end names it.
#[derive(Clone, Copy)]
pub struct Pair {
    pub server: LinkId,
    pub client: LinkId,
}

impl Network {
    /// A server and one client.
    pub fn new(profile: Profile, weather: Weather, seed: u64) -> Self {
        let start = Instant::now();
        let mut network = Self {
            now: start,
            weather,
            hosts: Vec::new(),
            trace: Vec::new(),
            start,
            profile,
            random: fastrand::Rng::with_seed(seed),
            in_flight: BTreeMap::new(),
            posted: 0,
        };
        network.add(Endpoint::server(&secret(), settings(profile, !seed)));
        network.add_client();
        network
    }

    /// The same, with a link that the server trusts, and no events so far.
    pub fn linked(profile: Profile, weather: Weather, seed: u64) -> (Self, Pair) {
        let mut network = Self::new(profile, weather, seed);
        let pair = network.greet();
        network.server().trust(pair.server);
        network.run_for(ms(100));
        network.forget_events();
        (network, pair)
    }

    pub fn add_client(&mut self) -> usize {
        let seed = self.random.u64(..);
        self.add(Endpoint::client(settings(self.profile, seed)))
    }

    fn add(&mut self, endpoint: Endpoint) -> usize {
        let index = self.hosts.len();
        self.hosts.push(Host {
            endpoint,
            address: ([192, 0, 2, 1], 1000 + index as u16).into(),
            events: Vec::new(),
            line_free: self.now,
        });
        index
    }

    pub fn server(&mut self) -> &mut Endpoint {
        &mut self.hosts[SERVER].endpoint
    }

    pub fn client(&mut self) -> &mut Endpoint {
        &mut self.hosts[CLIENT].endpoint
    }

    pub fn dial(&mut self, host: usize) -> LinkId {
        let to = self.hosts[SERVER].address;
        let endpoint = &mut self.hosts[host].endpoint;
        endpoint.connect(self.now, to, secret().pin()).unwrap()
    }

    /// Connects, and waits until the server has the first message.
    pub fn greet(&mut self) -> Pair {
        let client = self.dial(CLIENT);
        self.client().send(client, HELLO);
        self.run_until("the greeting", |net| net.messages(SERVER) == [HELLO]);
        let server = self.hosts[SERVER].events[0].1.link();
        Pair { server, client }
    }

    pub fn forget_events(&mut self) {
        self.hosts.iter_mut().for_each(|host| host.events.clear());
    }

    pub fn events(&self, host: usize) -> impl Iterator<Item = &Event> {
        self.hosts[host].events.iter().map(|(_, event)| event)
    }

    pub fn messages(&self, host: usize) -> Vec<Bytes> {
        let pick = |event: &Event| match event {
            Event::Message(_, bytes) => Some(bytes.clone()),
            _ => None,
        };
        self.events(host).filter_map(pick).collect()
    }

    pub fn datagrams(&self, host: usize) -> Vec<Bytes> {
        let pick = |event: &Event| match event {
            Event::Datagram(_, bytes) => Some(bytes.clone()),
            _ => None,
        };
        self.events(host).filter_map(pick).collect()
    }

    pub fn close(&self, host: usize) -> Option<Close> {
        self.events(host).find_map(|event| match event {
            Event::Closed(_, close) => Some(close.clone()),
            _ => None,
        })
    }

    pub fn await_close(&mut self, host: usize) -> Close {
        self.run_until("a close", |net| net.close(host).is_some());
        self.close(host).unwrap()
    }

    pub fn await_events(&mut self, host: usize, count: usize) {
        self.run_until("events", |net| net.hosts[host].events.len() >= count);
    }

    pub fn dropped(&self, host: usize, reason: &str) -> u64 {
        self.hosts[host].endpoint.counters().dropped[reason]
    }

    /// Takes what a host has to send, so that a test can decide its fate.
    pub fn intercept(&mut self, host: usize) -> Vec<Datagram> {
        let (mut buffer, mut datagrams) = (Vec::new(), Vec::new());
        let sender = &mut self.hosts[host];
        while let Some(transmit) = sender.endpoint.poll_transmit(self.now, 16, &mut buffer) {
            for bytes in buffer.chunks(transmit.segment_size.unwrap_or(buffer.len())) {
                assert!(bytes.len() <= MAX_UDP_PAYLOAD);
                self.trace.push((self.now - self.start, host, bytes.len()));
                datagrams.push(Datagram {
                    from: sender.address,
                    to: transmit.to,
                    bytes: bytes.to_vec(),
                });
            }
        }
        datagrams
    }

    /// Hands a datagram over at once.
    pub fn deliver(&mut self, datagram: &Datagram) {
        let mut hosts = self.hosts.iter_mut();
        if let Some(host) = hosts.find(|host| host.address == datagram.to) {
            host.endpoint
                .handle_datagram(self.now, datagram.from, &datagram.bytes);
        }
    }

    fn post(&mut self, host: usize, datagram: Datagram) {
        let weather = self.weather;
        let mut departure = self.now;
        if let Some(rate) = weather.bottleneck {
            let line_free = &mut self.hosts[host].line_free;
            if *line_free > self.now + QUEUE {
                return;
            }
            departure = departure.max(*line_free)
                + Duration::from_secs_f64(datagram.bytes.len() as f64 / rate);
            *line_free = departure;
        }
        if self.random.f64() < weather.loss {
            return;
        }
        for _ in 0..1 + usize::from(self.random.f64() < weather.duplication) {
            let arrival = departure + weather.delay + weather.jitter.mul_f64(self.random.f64());
            self.posted += 1;
            self.in_flight
                .insert((arrival, self.posted), datagram.clone());
        }
    }

    pub fn collect_events(&mut self) {
        for host in &mut self.hosts {
            while let Some(event) = host.endpoint.poll_event() {
                host.events.push((self.now, event));
            }
        }
    }

    /// Sends what waits, and moves to the next arrival or timer, but not past `limit`.
    fn step(&mut self, limit: Instant) {
        for host in 0..self.hosts.len() {
            for datagram in self.intercept(host) {
                self.post(host, datagram);
            }
        }
        let hosts = self.hosts.iter_mut();
        let timers = hosts.filter_map(|host| host.endpoint.poll_timeout());
        let arrival = self.in_flight.keys().next().map(|(time, _)| *time);
        self.now = timers.chain(arrival).fold(limit, Ord::min).max(self.now);
        while let Some(entry) = self.in_flight.first_entry()
            && entry.key().0 <= self.now
        {
            let datagram = entry.remove();
            self.deliver(&datagram);
        }
        for host in &mut self.hosts {
            host.endpoint.handle_timeout(self.now);
        }
        self.collect_events();
    }

    pub fn run_for(&mut self, duration: Duration) {
        let end = self.now + duration;
        while self.now < end {
            self.step(end);
        }
    }

    #[track_caller]
    pub fn run_until(&mut self, what: &str, mut condition: impl FnMut(&mut Self) -> bool) {
        let end = self.now + Duration::from_secs(120);
        while !condition(self) {
            assert!(self.now < end, "two minutes passed without {what}");
            self.step(end);
        }
    }
}
