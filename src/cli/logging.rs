//! Logs on stderr, as text or JSON.
//!
//! An event is one line, whatever a peer put into it. No call site can flood the log: past its
//! allowance its events are counted, and the count is written when the window ends.

use std::fmt::{Debug, Write as _};
use std::io::{self, Write as _};
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{LazyLock, Once, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use dashmap::DashMap;
use serde_json::{Map, Value as Json};
use tracing::callsite::Identifier;
use tracing::field::{Field, Visit};
use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::printable;
use crate::config::{Log, LogFormat, LogLevel};

/// Each call site may write this many lines in a window.
const LINES_PER_WINDOW: u32 = 20;
const WINDOW: Duration = Duration::from_secs(5);
const MAX_FIELD_BYTES: usize = 2000;

static LEVEL: AtomicU8 = AtomicU8::new(LogLevel::Info as u8);
static FORMAT: OnceLock<LogFormat> = OnceLock::new();
/// Shared by all threads. It is bounded by the number of call sites in the program.
static ALLOWANCES: LazyLock<DashMap<Identifier, Allowance>> = LazyLock::new(DashMap::new);

pub(super) fn start(settings: &Log) {
    set_log_level(settings.level);
    if FORMAT.set(settings.format).is_ok() {
        // It fails only if the embedding program has its own logger, which then gets the events.
        let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Lines));
    }
}

/// Changes what is logged from now on, in all threads.
pub fn set_log_level(level: LogLevel) {
    LEVEL.store(level as u8, Ordering::Relaxed);
    tracing::callsite::rebuild_interest_cache();
}

pub(super) fn is_json() -> bool {
    FORMAT.get() == Some(&LogFormat::Json)
}

fn wanted(site: &Metadata) -> bool {
    let level = match *site.level() {
        // What quinn and other libraries warn of is a peer's doing, which we count ourselves.
        _ if !site.target().starts_with("quadmesh") => LogLevel::Trace,
        Level::ERROR => LogLevel::Error,
        Level::WARN => LogLevel::Warn,
        Level::INFO => LogLevel::Info,
        Level::DEBUG => LogLevel::Debug,
        Level::TRACE => LogLevel::Trace,
    };
    site.is_event() && level as u8 <= LEVEL.load(Ordering::Relaxed)
}

struct Lines;

impl<S: Subscriber> Layer<S> for Lines {
    fn register_callsite(&self, site: &'static Metadata<'static>) -> Interest {
        if wanted(site) {
            Interest::always()
        } else {
            Interest::never()
        }
    }

    fn enabled(&self, site: &Metadata, _: Context<S>) -> bool {
        wanted(site)
    }

    fn on_event(&self, event: &Event, _: Context<S>) {
        let (site, now) = (event.metadata(), Instant::now());
        let admitted = ALLOWANCES
            .entry(site.callsite())
            .or_insert_with(|| Allowance::new(site, now))
            .admit(now);
        if admitted {
            let mut fields = Fields::default();
            event.record(&mut fields);
            write(site, fields);
        } else {
            static TELLER: Once = Once::new();
            TELLER.call_once(start_teller);
        }
    }
}

struct Allowance {
    site: &'static Metadata<'static>,
    opened: Instant,
    written: u32,
    suppressed: u64,
}

impl Allowance {
    fn new(site: &'static Metadata<'static>, now: Instant) -> Self {
        Self {
            site,
            opened: now,
            written: 0,
            suppressed: 0,
        }
    }

    fn admit(&mut self, now: Instant) -> bool {
        if now >= self.opened + WINDOW {
            (self.opened, self.written) = (now, 0);
        }
        let admitted = self.written < LINES_PER_WINDOW;
        self.written += u32::from(admitted);
        self.suppressed += u64::from(!admitted);
        admitted
    }
}

/// A flood may end with no further event to carry its count, so a thread writes the counts.
fn start_teller() {
    let thread = std::thread::Builder::new().name("log-counts".into());
    // Without the thread, the counts are still written at exit.
    let _ = thread.spawn(|| {
        loop {
            std::thread::sleep(WINDOW);
            flush();
        }
    });
}

/// Writes the counts of what was held back and not yet told of.
pub(super) fn flush() {
    let counts: Vec<_> = ALLOWANCES
        .iter_mut()
        .filter(|allowance| allowance.suppressed > 0)
        .map(|mut allowance| (allowance.site, std::mem::take(&mut allowance.suppressed)))
        .collect();
    for (site, count) in counts {
        let place = format!("{}:{}", site.target(), site.line().unwrap_or_default());
        let mut fields = Fields {
            message: "more lines of one kind were left out".into(),
            ..Fields::default()
        };
        fields.rest.insert("suppressed".into(), count.into());
        fields.rest.insert("source".into(), place.into());
        write(site, fields);
    }
}

fn write(site: &Metadata, fields: Fields) {
    let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
    let line = if is_json() {
        fields.json(&time, site)
    } else {
        fields.text(&time, site)
    };
    // A log that cannot be written must not stop the world.
    let _ = io::stderr().write_all((line + "\n").as_bytes());
}

#[derive(Default)]
struct Fields {
    message: String,
    rest: Map<String, Json>,
}

impl Fields {
    fn text(self, time: &str, site: &Metadata) -> String {
        let mut line = format!("{time} {:<5} {}", site.level(), self.message);
        for (name, value) in &self.rest {
            let bare = |text: &&str| !text.is_empty() && !text.contains([' ', '"', '=', '\\']);
            let _ = match value.as_str().filter(bare) {
                Some(text) => write!(line, " {name}={text}"),
                None => write!(line, " {name}={value}"),
            };
        }
        printable(&line)
    }

    fn json(self, time: &str, site: &Metadata) -> String {
        let mut line = Map::new();
        line.insert("time".into(), time.into());
        line.insert("level".into(), site.level().as_str().to_lowercase().into());
        line.insert("target".into(), site.target().into());
        line.insert("message".into(), self.message.into());
        for (name, value) in self.rest {
            line.entry(name).or_insert(value);
        }
        Json::Object(line).to_string()
    }

    fn put(&mut self, field: &Field, value: impl Into<Json>) {
        self.rest.insert(field.name().into(), value.into());
    }
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, text: &str) {
        let text = &text[..text.floor_char_boundary(MAX_FIELD_BYTES)];
        match field.name() {
            "message" => self.message = text.to_owned(),
            _ => self.put(field, text),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.put(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.put(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.put(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.put(field, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site() -> &'static Metadata<'static> {
        let with_sites = tracing_subscriber::registry();
        let span = tracing::subscriber::with_default(with_sites, || tracing::warn_span!("site"));
        span.metadata().unwrap()
    }

    #[test]
    fn a_flood_is_cut_and_counted_and_the_next_window_is_open_again() {
        let start = Instant::now();
        let mut allowance = Allowance::new(site(), start);
        let admitted = (0..1000).filter(|_| allowance.admit(start)).count();
        assert_eq!((admitted, allowance.suppressed), (20, 980));
        assert!(!allowance.admit(start + WINDOW / 2));
        assert!(allowance.admit(start + WINDOW));
    }

    #[test]
    fn a_name_cannot_forge_a_line_or_steer_the_terminal() {
        let name = "a\nINFO forged \x1b[2J\u{202e}";
        let fields = || Fields {
            message: format!("{name} joined"),
            rest: Map::from_iter([("node".into(), name.into()), ("level".into(), 3.into())]),
        };
        let text = fields().text("now", site());
        assert!(text.chars().all(|c| matches!(c, ' '..='~')), "{text}");
        let json: Json = serde_json::from_str(&fields().json("now", site())).unwrap();
        assert_eq!(
            (&json["node"], &json["level"]),
            (&name.into(), &"warn".into())
        );
    }
}
