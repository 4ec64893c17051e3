//! The one list of keys. Loading, printing, reloading and the reference's test all follow it.

use toml::Value;

use super::values::{
    Advertised, Choice, Corner, DatabaseUrl, FilePath, Flag, Kind, Listener, Number, Optional,
    Size, Span, Text, Texts, WebAddress, Weights, Whole,
};
use super::{Config, LogFormat, LogLevel, Policy};

/// One setting.
pub struct Key {
    /// `section.key`.
    pub name: &'static str,
    /// Whether a running daemon takes a new value.
    pub reloads: bool,
    /// Its error completes the sentence "`name` must ...".
    pub(super) read: fn(&mut Config, &Value) -> Result<(), String>,
    pub(super) write: fn(&Config) -> Option<Value>,
    pub(super) differs: fn(&Config, &Config) -> bool,
    pub(super) copy: fn(&mut Config, &Config),
}

impl Key {
    /// The section, and the name within it.
    pub fn parts(&self) -> (&'static str, &'static str) {
        self.name.split_once('.').unwrap_or_default()
    }

    /// The environment variable that overrides it.
    pub fn variable(&self) -> String {
        format!("QUADMESH_{}", self.name.replace('.', "__").to_uppercase())
    }
}

macro_rules! keys {
    ($($section:ident.$name:ident, $reloads:expr, $kind:expr;)*) => {
        &[$(Key {
            name: concat!(stringify!($section), ".", stringify!($name)),
            reloads: $reloads,
            read: |config, value| {
                config.$section.$name = $kind.read(value)?;
                Ok(())
            },
            write: |config| $kind.write(&config.$section.$name),
            differs: |a, b| a.$section.$name != b.$section.$name,
            copy: |to, from| to.$section.$name.clone_from(&from.$section.$name),
        },)*]
    };
}

const RELOADS: bool = true;
const FIXED: bool = false;

const LENGTH: Number = Number::Above(0.0, 1e9);
const POLICIES: Choice<Policy> = Choice(&[("spread", Policy::Spread), ("pack", Policy::Pack)]);
const FORMATS: Choice<LogFormat> = Choice(&[("text", LogFormat::Text), ("json", LogFormat::Json)]);
const LEVELS: Choice<LogLevel> = Choice(&[
    ("error", LogLevel::Error),
    ("warn", LogLevel::Warn),
    ("info", LogLevel::Info),
    ("debug", LogLevel::Debug),
    ("trace", LogLevel::Trace),
]);

/// Every key, in the order of the file.
pub const KEYS: &[Key] = keys! {
    world.min, FIXED, Corner;
    world.max, FIXED, Corner;
    world.tick_hz, FIXED, Whole(1, 240);
    world.min_time_rate, RELOADS, Number::From(0.01, 1.0);
    world.ghost_radius, FIXED, LENGTH;
    world.handoff_margin, FIXED, Number::From(0.0, 1e9);
    world.resolution, FIXED, Whole(1, 1 << 20);
    daemon.threads, FIXED, Optional(Whole(1, crate::pool::MAX_THREADS));
    daemon.memory_limit, RELOADS, Optional(Size::from_mebibytes(32));
    clients.max, RELOADS, Whole(0, crate::gateway::MAX_CLIENTS);
    clients.view_radius, FIXED, LENGTH;
    clients.max_view_radius, RELOADS, LENGTH;
    clients.bytes_per_second, RELOADS, Whole(1000, 100_000_000);
    clients.grace, RELOADS, Span::from_millis(0);
    clients.silence_timeout, RELOADS, Span::from_millis(500);
    clients.version, RELOADS, Optional(Text);
    clients.also_accepted, RELOADS, Texts;
    clients.update_url, RELOADS, Optional(WebAddress);
    nodes.max, RELOADS, Whole(1, crate::model::limits::MAX_NODES);
    nodes.silence_timeout, RELOADS, Span::from_millis(200);
    nodes.commit_timeout, RELOADS, Span::from_millis(100);
    handoff.min_stay, RELOADS, Span::from_millis(0);
    handoff.per_tick, RELOADS, Whole(1, 1_000_000);
    handoff.force_every, RELOADS, Optional(Span::from_millis(10));
    balancer.interval, RELOADS, Span::from_millis(10);
    balancer.policy, RELOADS, POLICIES;
    balancer.tolerance, RELOADS, Number::Above(0.0, 10.0);
    balancer.max_depth, RELOADS, Whole(1, 24);
    balancer.node_load, RELOADS, Number::Above(0.0, 1e9);
    balancer.player_load, RELOADS, Number::From(0.0, 1e6);
    balancer.weights, RELOADS, Weights;
    listen.mesh, FIXED, Listener;
    listen.clients, FIXED, Listener;
    listen.http, FIXED, Listener;
    listen.http_tls, FIXED, Flag;
    listen.web, FIXED, Optional(Listener);
    listen.advertise, FIXED, Advertised;
    listen.advertise_mesh, FIXED, Advertised;
    listen.advertise_web, FIXED, Advertised;
    store.path, FIXED, FilePath;
    store.url, FIXED, Optional(DatabaseUrl);
    store.confirm, FIXED, Flag;
    store.history, FIXED, Span::from_millis(0);
    store.history_bytes, FIXED, Whole(1 << 26, 1 << 50);
    store.checkpoint_interval, FIXED, Span::from_millis(10);
    store.lease, FIXED, Span::from_millis(500);
    security.key_file, FIXED, FilePath;
    security.certificate_file, FIXED, Optional(FilePath);
    security.certificate_key_file, FIXED, Optional(FilePath);
    log.level, RELOADS, LEVELS;
    log.format, FIXED, FORMATS;
};

pub(super) fn find(name: &str) -> Option<&'static Key> {
    KEYS.iter().find(|key| key.name == name)
}

/// The key that `name` is most likely a slip for: misspelt, or in the wrong section.
pub(super) fn nearest(name: &str) -> Option<&'static Key> {
    let name = name.to_lowercase().replace('-', "_");
    let (section, last) = name.rsplit_once('.').unwrap_or(("", &name));
    let likeness = |key: &Key| {
        let (own_section, own) = key.parts();
        let bonus = 0.1 * strsim::normalized_damerau_levenshtein(section, own_section);
        strsim::jaro_winkler(last, own) + bonus
    };
    let best = KEYS
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    best.filter(|key| likeness(key) > 0.88)
}

pub(super) fn nearest_section(name: &str) -> Option<&'static str> {
    let likeness = |section: &str| strsim::jaro_winkler(&name.to_lowercase(), section);
    let sections = KEYS.iter().map(|key| key.parts().0);
    let best = sections.max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    best.filter(|section| likeness(section) > 0.8)
}
