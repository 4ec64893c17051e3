//! The two kinds of link, and how QUIC is set up for each.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use quinn_proto::{
    AckFrequencyConfig, ClientConfig, ConnectionId, EndpointConfig, NoneTokenStore, ServerConfig,
    Side, TimeSource, TransportConfig, VarInt, crypto,
};
use ring::hkdf;

use super::codec::MAX_PACKET;
use super::congestion::DelayBased;
use super::entropy::{ConnectionIds, Entropy};
use super::identity;
use super::secret::{Pin, Secret};
use super::stream::LENGTH_PREFIX;

/// Bytes in the one message that a link may send before it is trusted.
pub const MAX_FIRST_MESSAGE: usize = 4096;

const MIB: u32 = 1 << 20;

/// What a link is tuned for. Both of its ends should agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    /// Few, fast links between servers.
    Mesh,
    /// Many light links across the internet.
    Client,
}

/// How an endpoint behaves.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub profile: Profile,
    /// Open links, counting those still in their handshake.
    pub max_links: usize,
    /// The largest message that this endpoint accepts.
    pub max_message: usize,
    /// Makes timing and sizes repeat exactly. For simulations alone: it also makes connection
    /// IDs and retry tokens predictable. TLS keys are always random.
    pub seed: Option<[u8; 32]>,
}

impl Settings {
    /// The backlog past which a link closes.
    pub fn max_backlog(&self) -> usize {
        let slack = match self.profile {
            Profile::Mesh => 128 * MIB,
            Profile::Client => 8 * MIB,
        };
        self.max_message.saturating_add(slack as usize)
    }
}

impl Profile {
    /// How long a link sends nothing before it sends a heartbeat.
    pub fn heartbeat(self) -> Duration {
        match self {
            Self::Mesh => Duration::from_millis(50),
            Self::Client => Duration::from_millis(500),
        }
    }

    /// How long QUIC waits for a peer that sends nothing.
    pub fn idle_timeout(self) -> Duration {
        match self {
            Self::Mesh => Duration::from_secs(30),
            Self::Client => Duration::from_secs(10),
        }
    }

    /// Unacknowledged bytes on the stream. With more, heavy loss leaves more gaps in the
    /// receiver's buffer than quinn tolerates.
    pub(super) fn stream_window(self) -> u32 {
        match self {
            Self::Mesh => 2 * MIB,
            Self::Client => MIB / 4,
        }
    }

    fn transport(self, side: Side) -> Arc<TransportConfig> {
        let window = self.stream_window();
        let mut config = TransportConfig::default();
        config
            .max_concurrent_bidi_streams(VarInt::from_u32(0))
            .max_concurrent_uni_streams(VarInt::from_u32(1))
            .stream_receive_window(window.into())
            .send_window(window.into())
            .max_idle_timeout(self.idle_timeout().try_into().ok())
            .mtu_discovery_config(None)
            .datagram_receive_buffer_size(None)
            .allow_spin(false);
        match side {
            // QUIC does not see sealed datagrams, so one side must keep it from idling out.
            Side::Client => config
                .receive_window(window.into())
                .keep_alive_interval(Some(Duration::from_secs(4))),
            Side::Server => {
                config.receive_window(((LENGTH_PREFIX + MAX_FIRST_MESSAGE) as u32).into())
            }
        };
        match self {
            Self::Mesh => {
                let mut acks = AckFrequencyConfig::default();
                acks.max_ack_delay(Some(Duration::from_millis(2)));
                config
                    .initial_rtt(Duration::from_millis(10))
                    // A fast link reorders by far more than three packets: only time shows a loss.
                    .packet_threshold(u32::MAX)
                    .time_threshold(1.25)
                    .ack_frequency_config(Some(acks))
                    .congestion_controller_factory(Arc::new(DelayBased::default()))
            }
            Self::Client => config.initial_rtt(Duration::from_millis(100)),
        };
        Arc::new(config)
    }
}

/// The caller's time, for the age of retry tokens.
#[derive(Default)]
pub(super) struct TokenClock(AtomicU64);

impl TokenClock {
    pub fn set(&self, uptime: Duration) {
        self.0.store(uptime.as_secs(), Ordering::Relaxed);
    }
}

impl TimeSource for TokenClock {
    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(self.0.load(Ordering::Relaxed))
    }
}

pub(super) fn quic_server(
    handshake: Arc<dyn crypto::ServerConfig>,
    (secret, name): (&Secret, &str),
    profile: Profile,
    entropy: &Arc<Entropy>,
    clock: Arc<TokenClock>,
) -> quinn_proto::Endpoint {
    let token_key = hkdf::Prk::new_less_safe(hkdf::HKDF_SHA256, &entropy.draw());
    let mut server = ServerConfig::new(handshake, Arc::new(token_key));
    server
        .transport_config(profile.transport(Side::Server))
        .time_source(clock);
    // These outlive a restart. They differ by profile, or one port would reset the other's links.
    let (reset, check) = match profile {
        Profile::Mesh => ("mesh reset", "mesh connection ID"),
        Profile::Client => ("client reset", "client connection ID"),
    };
    let key = |purpose| secret.hmac_key(&format!("{purpose} {name}"));
    let keys = (key(reset), key(check));
    quic_endpoint(entropy, keys, Some(Arc::new(server)))
}

pub(super) fn quic_client(entropy: &Arc<Entropy>) -> quinn_proto::Endpoint {
    quic_endpoint(entropy, (entropy.draw_key(), entropy.draw_key()), None)
}

fn quic_endpoint(
    entropy: &Arc<Entropy>,
    (reset, check): (ring::hmac::Key, ring::hmac::Key),
    server: Option<Arc<ServerConfig>>,
) -> quinn_proto::Endpoint {
    let ids = ConnectionIds {
        entropy: entropy.clone(),
        check,
    };
    let mut config = EndpointConfig::new(Arc::new(reset));
    config
        .cid_generator(move || Box::new(ids.clone()))
        // The fixed bit tells QUIC's packets from sealed ones.
        .grease_quic_bit(false)
        // Only a former peer gets a reset, and after a restart all of them need one at once.
        .min_reset_interval(Duration::ZERO)
        .max_udp_payload_size(MAX_PACKET as u16)
        .expect("1,200 bytes is QUIC's minimum");
    quinn_proto::Endpoint::new(Arc::new(config), server, false, Some(entropy.draw()))
}

pub(super) fn quic_dial(pin: Pin, profile: Profile, entropy: &Entropy) -> ClientConfig {
    let first_id = ConnectionId::new(&entropy.draw()[..16]);
    let mut config = ClientConfig::new(identity::client(pin));
    config
        .transport_config(profile.transport(Side::Client))
        .token_store(Arc::new(NoneTokenStore))
        .initial_dst_cid_provider(Arc::new(move || first_id));
    config
}
