//! Logs on stderr, as text or JSON.
//!
//! An event is one line, whatever a peer put into it. No call site can flood the log: past its
//! allowance its events are counted, and the count is written when the window ends.
//!
//! The formats of `tracing-subscriber` do not fit: its JSON has `timestamp` for the manual's
//! `time`, and neither format cuts a long field.

use std::fmt::Write as _;
use std::sync::{LazyLock, Once, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use dashmap::DashMap;
use serde_json::{Map, Value as Json, json};
use tracing::callsite::Identifier;
use tracing::{Event, Metadata, Subscriber};
use tracing_serde::fields::AsMap;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::{Registry, reload};

use super::{note, printable};
use crate::config::{Log, LogFormat, LogLevel};
use crate::model::set_log_runner;

/// Each call site may write this many lines in a window.
const LINES_PER_WINDOW: u32 = 20;
const WINDOW: Duration = Duration::from_secs(5);
const MAX_FIELD_BYTES: usize = 2000;

static FILTER: OnceLock<reload::Handle<Targets, Registry>> = OnceLock::new();
static FORMAT: OnceLock<LogFormat> = OnceLock::new();
/// Shared by all threads. It is bounded by the number of call sites in the program.
static ALLOWANCES: LazyLock<DashMap<Identifier, Allowance>> = LazyLock::new(DashMap::new);

pub(super) fn start(settings: &Log) {
    if FORMAT.set(settings.format).is_ok() {
        // This subscriber queues its lines itself, so the SDK need not queue its calls of it.
        set_log_runner(|job| job());
        let (filter, handle) = reload::Layer::new(Targets::new());
        FILTER.get_or_init(|| handle);
        let subscriber = Registry::default().with(filter).with(RateLimitedStderr);
        // It fails only if the embedding program has its own logger, which then gets the events.
        let _ = tracing::subscriber::set_global_default(subscriber);
    }
    set_log_level(settings.level);
}

/// Changes what is logged from now on, in all threads.
pub fn set_log_level(level: LogLevel) {
    // What quinn and other libraries warn of is a peer's doing, which we count ourselves.
    let own = |level| Targets::new().with_target("quadmesh", level);
    let targets = match level {
        LogLevel::Error => own(LevelFilter::ERROR),
        LogLevel::Warn => own(LevelFilter::WARN),
        LogLevel::Info => own(LevelFilter::INFO),
        LogLevel::Debug => own(LevelFilter::DEBUG),
        LogLevel::Trace => Targets::new().with_default(LevelFilter::TRACE),
    };
    let _ = FILTER.get().map(|filter| filter.reload(targets));
}

pub(super) fn is_json() -> bool {
    FORMAT.get() == Some(&LogFormat::Json)
}

struct RateLimitedStderr;

impl<S: Subscriber> Layer<S> for RateLimitedStderr {
    fn on_event(&self, event: &Event, _: Context<S>) {
        let (site, now) = (event.metadata(), Instant::now());
        let admitted = ALLOWANCES
            .entry(site.callsite())
            .or_insert_with(|| Allowance::new(site, now))
            .admit(now);
        if admitted {
            write(site, json!(event.field_map()));
        } else {
            static FLUSHER: Once = Once::new();
            FLUSHER.call_once(start_flusher);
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
fn start_flusher() {
    let thread = std::thread::Builder::new().name("log-counts".into());
    // Without the thread, the counts are still written at exit.
    let _ = thread.spawn(|| {
        loop {
            std::thread::sleep(WINDOW);
            write_counts();
        }
    });
}

/// Writes the counts of the lines that were left out since the last call.
pub(super) fn write_counts() {
    let counts: Vec<_> = ALLOWANCES
        .iter_mut()
        .filter(|allowance| allowance.suppressed > 0)
        .map(|mut allowance| (allowance.site, std::mem::take(&mut allowance.suppressed)))
        .collect();
    for (site, count) in counts {
        let place = format!("{}:{}", site.target(), site.line().unwrap_or_default());
        let message = "more lines of one kind were left out";
        write(
            site,
            json!({ "message": message, "suppressed": count, "source": place }),
        );
    }
}

fn write(site: &Metadata, fields: Json) {
    note(format_line(site, fields, is_json()));
}

fn format_line(site: &Metadata, fields: Json, as_json: bool) -> String {
    let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
    let mut fields: Map<String, Json> = serde_json::from_value(fields).unwrap_or_default();
    for value in fields.values_mut() {
        if let Json::String(text) = value {
            text.truncate(text.floor_char_boundary(MAX_FIELD_BYTES));
        }
    }
    let message = fields.shift_remove("message").unwrap_or_default();
    let message = message.as_str().unwrap_or_default();
    if as_json {
        let (level, target) = (site.level().as_str().to_lowercase(), site.target());
        let mut line =
            json!({ "time": time, "level": level, "target": target, "message": message });
        fields.retain(|name, _| line.get(name).is_none());
        fields
            .into_iter()
            .for_each(|(name, value)| line[name] = value);
        return line.to_string();
    }
    let mut line = format!("{time} {:<5} {message}", site.level());
    for (name, value) in &fields {
        let bare = |text: &&str| !text.is_empty() && !text.contains([' ', '"', '=', '\\']);
        let _ = match value.as_str().filter(bare) {
            Some(text) => write!(line, " {name}={text}"),
            None => write!(line, " {name}={value}"),
        };
    }
    printable(&line)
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
    fn a_text_line_has_the_level_the_message_and_each_field_cut_to_its_limit() {
        let fields = json!({ "a": "b c", "message": "hello", "n": 1, "long": "é".repeat(1001) });
        let line = format_line(site(), fields, false);
        let expected = format!(r#"WARN  hello a="b c" n=1 long={}"#, "é".repeat(1000));
        assert_eq!(line.split_once(' ').unwrap().1, expected);
    }

    #[test]
    fn a_name_cannot_forge_a_line_or_steer_the_terminal() {
        let name = "a\nINFO forged \x1b[2J\u{202e}";
        let fields = json!({ "message": format!("{name} joined"), "node": name, "level": 3 });
        let text = format_line(site(), fields.clone(), false);
        assert!(text.chars().all(|c| matches!(c, ' '..='~')), "{text}");
        let json: Json = serde_json::from_str(&format_line(site(), fields, true)).unwrap();
        assert_eq!(json["node"], name);
        assert_eq!(json["level"], "warn");
    }
}
