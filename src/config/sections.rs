//! The file's sections and their defaults. `docs/configuration.md` says what each key does.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

pub use crate::balancer::Policy;
use crate::balancer::Settings;
use crate::transport::Address;

macro_rules! section {
    ($name:ident { $($(#[$doc:meta])* $field:ident: $type:ty = $default:expr,)* }) => {
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            $($(#[$doc])* pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }
    };
}

section!(World {
    min: [f64; 2] = [0.0, 0.0],
    max: [f64; 2] = [8192.0, 8192.0],
    tick_hz: u32 = 20,
    min_time_rate: f64 = 0.1,
    ghost_radius: f64 = 64.0,
    handoff_margin: f64 = 16.0,
    /// Grid steps in one unit.
    resolution: u32 = 256,
});

section!(Daemon {
    /// Unset for the default, which [`super::Config::threads`] fills in.
    threads: Option<usize> = None,
    /// In bytes. Unset for that of its cgroup or its machine.
    memory_limit: Option<u64> = None,
});

section!(Clients {
    max: usize = 10_000,
    view_radius: f64 = 145.0,
    max_view_radius: f64 = 512.0,
    bytes_per_second: u32 = 128_000,
    grace: Duration = Duration::from_secs(3),
    silence_timeout: Duration = Duration::from_secs(5),
    version: Option<String> = None,
    also_accepted: Vec<String> = Vec::new(),
    update_url: Option<String> = None,
});

section!(Nodes {
    max: usize = 256,
    silence_timeout: Duration = Duration::from_secs(1),
    commit_timeout: Duration = Duration::from_secs(5),
});

section!(Handoff {
    min_stay: Duration = Duration::from_millis(500),
    per_tick: usize = 2000,
    force_every: Option<Duration> = None,
});

section!(Balancer {
    interval: Duration = Duration::from_millis(500),
    policy: Policy = balancer_defaults().policy,
    tolerance: f64 = balancer_defaults().tolerance,
    max_depth: u8 = balancer_defaults().max_depth,
    node_load: f64 = balancer_defaults().node_load,
    player_load: f64 = 0.0,
    weights: BTreeMap<String, f64> = BTreeMap::new(),
});

/// None of those that a config takes depends on the two distances.
fn balancer_defaults() -> Settings {
    Settings::new(0, 0)
}

section!(Listen {
    mesh: SocketAddr = (Ipv4Addr::LOCALHOST, 7400).into(),
    clients: SocketAddr = (Ipv4Addr::LOCALHOST, 7401).into(),
    http: SocketAddr = (Ipv4Addr::LOCALHOST, 7402).into(),
    http_tls: bool = false,
    web: Option<SocketAddr> = None,
    /// Empty for the default, which [`super::Config::front_doors`] fills in.
    advertise: Vec<Address> = Vec::new(),
    /// Empty for the default, which [`super::Config::daemons`] fills in.
    advertise_mesh: Vec<Address> = Vec::new(),
    /// Empty for the default, which [`super::Config::advertised_web`] fills in.
    advertise_web: Vec<Address> = Vec::new(),
});

section!(Store {
    path: PathBuf = "data".into(),
    url: Option<StoreUrl> = None,
    confirm: bool = true,
    history: Duration = Duration::from_secs(600),
    history_bytes: u64 = 1 << 30,
    checkpoint_interval: Duration = Duration::from_secs(10),
    lease: Duration = Duration::from_secs(2),
});

section!(Security {
    key_file: PathBuf = "data/secret.key".into(),
    certificate_file: Option<PathBuf> = None,
    certificate_key_file: Option<PathBuf> = None,
});

section!(Log {
    level: LogLevel = LogLevel::Info,
    format: LogFormat = LogFormat::Text,
});

/// Each level shows those before it too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
    Trace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

/// A database's address. It may hold a password, so it prints only in a redacted form.
#[derive(Clone, PartialEq, Eq)]
pub struct StoreUrl(pub(super) String);

impl StoreUrl {
    /// `None` unless it is a URL of PostgreSQL's.
    pub fn parse(text: &str) -> Option<Self> {
        let is_ours = ["postgres://", "postgresql://"]
            .iter()
            .any(|it| text.starts_with(it));
        is_ours.then(|| Self(text.into()))
    }

    /// With its password, to log in with and for nothing else.
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for StoreUrl {
    /// Keeps the scheme, the host and the database. Passwords also travel as parameters.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, rest) = self.0.split_once("://").unwrap_or_default();
        let hidden = match (rest.rfind('@'), rest.find('?')) {
            // An unescaped `@` or `?` in a password leaves no telling where it ends.
            (Some(at), Some(query)) if query < at => "***".to_owned(),
            // With no `@`, what looks like a port may be a password.
            (None, _) if rest.contains(':') => "***".to_owned(),
            (at, query) => {
                let place = &rest[at.map_or(0, |at| at + 1)..query.unwrap_or(rest.len())];
                let before = at.map_or("", |_| "***@");
                format!("{before}{place}{}", query.map_or("", |_| "?***"))
            }
        };
        write!(f, "{scheme}://{hidden}")
    }
}

impl fmt::Debug for StoreUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
