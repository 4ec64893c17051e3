//! All the links of one UDP socket.
//!
//! After any call that takes input, the caller drains `poll_event` and `poll_transmit`, and
//! then waits for a datagram or for `poll_timeout`.

mod bypass;
mod intake;

use std::cell::RefCell;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use self::bypass::Bypass;
pub use self::intake::{MAX_UNTRUSTED_LINKS, MAX_UNTRUSTED_PER_SOURCE, RETRY_THRESHOLD};
use super::batch::Batch;
use super::counters::{Counters, Dropped};
use super::entropy::Entropy;
use super::event::{Event, LinkId, LinkStats};
use super::link::Link;
use super::queues::Queues;
use super::sealed::MAX_DATAGRAM_PAYLOAD;
use super::secret::{Pin, Secret};
use super::settings::{self, Profile, Settings, TokenClock};
use super::table::Table;
use super::web::Order;
use super::{codec, identity};

/// With more client links than this, their timers may be served so much later.
const FEW_LINKS: usize = 32;
const TIMER_SLACK: Duration = Duration::from_millis(5);

thread_local! {
    /// QUIC's packets before they are framed.
    static UNFRAMED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Where the datagrams that `poll_transmit` wrote must go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transmit {
    pub to: SocketAddr,
    /// The address that they must leave from, as in [`Path::local`](super::Path::local).
    pub from: Option<IpAddr>,
    /// If set, the buffer holds several datagrams of this size. The last may be shorter.
    pub segment_size: Option<usize>,
}

/// Why a link could not be started.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("the endpoint already has its limit of {0} links")]
    TooManyLinks(usize),
    #[error("cannot connect to {to}: {cause}")]
    Connect { to: SocketAddr, cause: String },
}

/// What a [`Dialer`](super::Dialer) and the owner of its socket tell each other.
#[derive(Debug, Default)]
pub struct SocketStatus {
    /// Set by the dialer: what it sends next should leave from a new socket.
    pub wants_new: bool,
    /// Set by the owner: the socket's latest error, which the dialer adds to its next loss.
    pub error: Option<String>,
}

/// One socket's end of any number of links.
pub struct Endpoint {
    pub socket: SocketStatus,
    /// Only the fuzzer sets it, before there is any link.
    pub bypass: Option<Box<dyn Bypass>>,
    quic: quinn_proto::Endpoint,
    settings: Settings,
    entropy: Arc<Entropy>,
    /// Only a server has one.
    token_clock: Option<Arc<TokenClock>>,
    links: Table,
    queues: Queues,
    /// The first and the latest time passed in. Calls that take no time use the latest.
    times: Option<(Instant, Instant)>,
    _codec: codec::User,
}

impl Endpoint {
    /// An endpoint that accepts links, under the identity that derives from `secret`.
    pub fn server(secret: &Secret, settings: Settings) -> Self {
        Self::server_named(secret, "", settings)
    }

    /// One of several servers with one secret. It can reset only the links of a server of the same
    /// `name`, such as itself before a restart.
    pub fn server_named(secret: &Secret, name: &str, settings: Settings) -> Self {
        Self::server_with(identity::server(secret), (secret, name), settings)
    }

    /// The same with any `handshake`. The fuzzer has one that is cheaper than TLS.
    pub fn server_with(
        handshake: Arc<dyn quinn_proto::crypto::ServerConfig>,
        owner: (&Secret, &str),
        settings: Settings,
    ) -> Self {
        let entropy = Entropy::new(settings.seed);
        let clock = Arc::<TokenClock>::default();
        let quic =
            settings::quic_server(handshake, owner, settings.profile, &entropy, clock.clone());
        Self::new(quic, settings, entropy, Some(clock))
    }

    /// An endpoint that only starts links.
    pub fn client(settings: Settings) -> Self {
        let entropy = Entropy::new(settings.seed);
        Self::new(settings::quic_client(&entropy), settings, entropy, None)
    }

    fn new(
        quic: quinn_proto::Endpoint,
        settings: Settings,
        entropy: Arc<Entropy>,
        token_clock: Option<Arc<TokenClock>>,
    ) -> Self {
        Self {
            socket: SocketStatus::default(),
            bypass: None,
            quic,
            settings,
            entropy,
            token_clock,
            links: Table::default(),
            queues: Queues::default(),
            times: None,
            _codec: codec::User::new(),
        }
    }

    /// Starts a link, which ends in `Connected` or `Closed`.
    pub fn connect(&mut self, now: Instant, to: SocketAddr, pin: Pin) -> Result<LinkId, Error> {
        if let Some(bypass) = &mut self.bypass {
            return Ok(bypass.connect());
        }
        self.note_time(now);
        if self.links.live() >= self.settings.max_links {
            return Err(Error::TooManyLinks(self.settings.max_links));
        }
        let config = settings::quic_dial(pin, self.settings.profile, &self.entropy);
        let connection = self.quic.connect(now, config, to, identity::SERVER_NAME);
        let connection = connection.map_err(|error| Error::Connect {
            to,
            cause: error.to_string(),
        })?;
        let id = self.links.insert(now, connection, self.settings);
        self.settle(now, id);
        Ok(id)
    }

    /// Serves the timers that are due. Its cost follows their number, not that of the links.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.note_time(now);
        // Taken first, so that a link whose next deadline has also passed cannot hold the loop.
        let due: Vec<_> = std::iter::from_fn(|| self.links.pop_due(now)).collect();
        for id in due {
            self.change(id, |link, now, queues| link.handle_timeout(now, queues));
        }
    }

    /// A server of many clients always has a timer that is nearly due, so it serves them together.
    pub fn poll_timeout(&mut self) -> Option<Instant> {
        let due = self.links.next_deadline()?;
        match self.times {
            Some((_, now)) if self.is_crowded() => Some(due.max(now + TIMER_SLACK)),
            _ => Some(due),
        }
    }

    /// Whether it serves more than a few clients.
    pub fn is_crowded(&self) -> bool {
        self.settings.profile == Profile::Client && self.links.len() > FEW_LINKS
    }

    pub fn has_untrusted_links(&self) -> bool {
        self.links.untrusted() > 0
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        if let Some(bypass) = &mut self.bypass {
            return bypass.poll_event();
        }
        loop {
            if let Some(event) = self.queues.pop_event() {
                return Some(event);
            }
            let id = self.links.pop_stalled()?;
            self.change(id, Link::read);
        }
    }

    /// Asks for what [`Self::send_datagram`] will read first.
    pub fn prefetch_link(&self, link: LinkId) {
        self.links
            .get(link)
            .inspect(|link| link.prefetch_for_sending());
    }

    /// Asks for what that points to.
    pub fn prefetch_key(&self, link: LinkId) {
        self.links.get(link).inspect(|link| link.prefetch_key());
    }

    /// Replaces `buffer`'s contents with up to `max_segments` datagrams for one address.
    /// Messages leave before the sealed datagrams that were queued with them.
    pub fn poll_transmit(
        &mut self,
        now: Instant,
        max_segments: usize,
        buffer: &mut Vec<u8>,
    ) -> Option<Transmit> {
        buffer.clear();
        self.append_quic(now, max_segments, buffer)
            .or_else(|| self.append_datagrams(max_segments, buffer))
    }

    /// The first half of `poll_transmit`, except that it appends to `buffer`.
    pub fn append_quic(
        &mut self,
        now: Instant,
        max_segments: usize,
        buffer: &mut Vec<u8>,
    ) -> Option<Transmit> {
        self.note_time(now);
        while let Some(id) = self.links.pop_dirty() {
            let Some(link) = self.links.get_mut(id) else {
                continue;
            };
            let before = buffer.len();
            let transmit = UNFRAMED.with_borrow_mut(|packets| {
                packets.clear();
                let transmit =
                    link.transmit(now, max_segments.max(1), packets, &mut self.queues)?;
                Some(frame(now, &transmit, packets, buffer))
            });
            self.queues.counters.bytes_sent += (buffer.len() - before) as u64;
            self.exchange_with_quic(now, id);
            self.links.settle(id, transmit.is_some());
            if transmit.is_some() {
                return transmit;
            }
        }
        None
    }

    /// The second half, likewise.
    pub fn append_datagrams(
        &mut self,
        max_segments: usize,
        buffer: &mut Vec<u8>,
    ) -> Option<Transmit> {
        self.queues.pop_packets(max_segments, buffer)
    }

    /// How many datagrams wait beside QUIC.
    pub fn queued_datagrams(&self) -> usize {
        self.queues.packet_count()
    }

    /// Hands them all over, for other threads to seal and send. What `batch` held is dropped, and
    /// its memory serves for the next.
    pub fn take_datagrams(&mut self, batch: &mut Batch) {
        self.queues.swap_batch(batch);
    }

    /// Queues a reliable, ordered message, also before `Connected`. Past
    /// `Settings::max_backlog`, the link closes with `Close::Backlogged`.
    pub fn send(&mut self, link: LinkId, message: &[u8]) {
        if let Some(bypass) = &mut self.bypass {
            return bypass.obey(link, Order::Message, message);
        }
        if let (Some(open), Some((_, now))) = (self.links.get_mut(link), self.times) {
            open.send(now, message, &mut self.queues);
            self.settle(now, link);
        }
    }

    /// Bytes queued that QUIC has not yet taken.
    pub fn backlog(&self, link: LinkId) -> usize {
        self.links.get_live(link).map_or(0, Link::backlog)
    }

    /// Queues an unreliable datagram, outside congestion control. Before `Connected`, or if
    /// it is over `MAX_DATAGRAM_PAYLOAD`, it is lost.
    pub fn send_datagram(&mut self, link: LinkId, payload: &[u8]) {
        if payload.len() > MAX_DATAGRAM_PAYLOAD {
            self.queues.counters.count(Dropped::Oversized);
        } else if let Some(bypass) = &mut self.bypass {
            bypass.obey(link, Order::Datagram, payload);
        } else if let (Some(link), Some((_, now))) = (self.links.get_mut(link), self.times) {
            link.send_datagram(now, payload, &mut self.queues);
        }
    }

    /// Lifts the limits of a link whose first message was accepted.
    pub fn trust(&mut self, link: LinkId) {
        if let Some(bypass) = &mut self.bypass {
            return bypass.obey(link, Order::Trust, &[]);
        }
        self.change(link, Link::trust);
    }

    /// Ends a link, and tells the peer why. No event of the link is returned afterwards.
    /// Messages that are still on their way may be lost.
    pub fn close(&mut self, now: Instant, link: LinkId, reason: &[u8]) {
        if let Some(bypass) = &mut self.bypass {
            return bypass.obey(link, Order::Close, reason);
        }
        self.note_time(now);
        self.change(link, |link, now, queues| link.close(now, reason, queues));
        self.queues.mute(link);
    }

    /// The time since the peer's last authentic packet, or else since the link began. For a
    /// link that is closed or unknown, `Duration::MAX`.
    pub fn silence(&self, now: Instant, link: LinkId) -> Duration {
        if self.is_bypassed(link) {
            return Duration::ZERO;
        }
        let link = self.links.get_live(link);
        link.map_or(Duration::MAX, |link| link.silence(now))
    }

    pub fn link_stats(&self, link: LinkId) -> Option<LinkStats> {
        if self.is_bypassed(link) {
            return Some(LinkStats::default());
        }
        self.links.get_live(link).map(Link::stats)
    }

    /// Where the link's datagrams go now.
    pub fn peer_address(&self, link: LinkId) -> Option<SocketAddr> {
        Some(self.links.get_live(link)?.quic.remote_address())
    }

    /// Links that take memory, closed ones that are still telling their peer included.
    pub fn link_count(&self) -> usize {
        self.links.len()
    }

    pub fn counters(&self) -> &Counters {
        &self.queues.counters
    }

    /// Counts datagrams that were lost at the socket.
    pub fn count_dropped(&mut self, reason: Dropped, datagrams: u64) {
        self.queues.counters.add(reason, datagrams);
    }

    /// Whether it accepts links.
    pub fn is_server(&self) -> bool {
        self.token_clock.is_some()
    }

    fn is_bypassed(&self, link: LinkId) -> bool {
        self.bypass.as_ref().is_some_and(|it| it.is_open(link))
    }

    fn note_time(&mut self, now: Instant) {
        let (_, latest) = self.times.get_or_insert((now, now));
        *latest = now.max(*latest);
    }

    fn change(&mut self, id: LinkId, change: impl FnOnce(&mut Link, Instant, &mut Queues)) {
        if let (Some(link), Some((_, now))) = (self.links.get_mut(id), self.times) {
            change(link, now, &mut self.queues);
            self.settle(now, id);
        }
    }

    fn settle(&mut self, now: Instant, id: LinkId) {
        self.exchange_with_quic(now, id);
        self.links.settle(id, true);
    }

    fn exchange_with_quic(&mut self, now: Instant, id: LinkId) {
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        link.poll_quic(now, &mut self.queues);
        while let Some(event) = link.quic.poll_endpoint_events() {
            if let Some(answer) = self.quic.handle_event(link.handle, event) {
                link.quic.handle_event(answer);
            }
        }
    }
}

/// Appends QUIC's packets to `buffer`, as so many laminar packets.
fn frame(
    now: Instant,
    transmit: &quinn_proto::Transmit,
    packets: &[u8],
    buffer: &mut Vec<u8>,
) -> Transmit {
    for packet in packets.chunks(transmit.segment_size.unwrap_or(transmit.size)) {
        codec::encode(now, packet, buffer);
    }
    Transmit {
        to: transmit.destination,
        from: transmit.src_ip,
        segment_size: transmit.segment_size.map(|size| codec::HEADER + size),
    }
}
