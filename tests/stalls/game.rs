//! The SDK inside a game whose subscriber blocks. A process has one subscriber, so this is one test.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use quadmesh::sdk::log_queue::{self, MAX_QUEUED_LINES};
use quadmesh::{Position, model, sandbox};
use tracing::{Event, Subscriber};
use tracing_serde::fields::AsMap;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::harness::{Mesh, ThreadNode, wait_for};

/// The log stalls while the test holds this.
static LOG: Mutex<String> = Mutex::new(String::new());

struct GameLog;

impl<S: Subscriber> Layer<S> for GameLog {
    fn on_event(&self, event: &Event, _: Context<S>) {
        if event.metadata().target().starts_with("quadmesh") {
            *LOG.lock().unwrap() += &format!("{}\n", serde_json::json!(event.field_map()));
        }
    }
}

#[test]
fn a_node_steps_on_while_its_games_log_stalls_and_lost_lines_are_counted() {
    let subscriber = tracing_subscriber::registry().with(GameLog);
    tracing::subscriber::set_global_default(subscriber).unwrap();
    let mesh = Mesh::new("");
    let _daemon = mesh.start_daemon();

    // It is declared first, so that a failure ends the stall before it waits for the node.
    let node;
    let stall = LOG.lock().unwrap();
    let steps = Arc::<AtomicUsize>::default();
    let counted = steps.clone();
    node = ThreadNode::start(&mesh, sandbox::node_options("a"), move |step| {
        assert_eq!(step.near(Position::new(0.0, 0.0, 0.0), -1.0).count(), 0);
        counted.fetch_add(1, Ordering::Relaxed);
        Ok(())
    });
    wait_for("steps", || steps.load(Ordering::Relaxed) > 30);
    drop(node);
    drop(stall);
    wait_for("the lines that waited", || {
        let log = LOG.lock().unwrap();
        log.contains("attached to the daemon") && log.contains("near(-1) finds nothing")
    });

    let mut stall = LOG.lock().unwrap();
    stall.clear();
    let lines = 3 * MAX_QUEUED_LINES;
    (1..=lines).for_each(|number| model::report_refusal("flood", number));
    drop(stall);
    let has_line = |text: &str| LOG.lock().unwrap().contains(text);
    wait_for("the last line", || has_line(&format!("flood: {lines}")));
    let dropped = log_queue::dropped() as usize;
    let written = LOG.lock().unwrap().matches("flood").count();
    assert!(written <= MAX_QUEUED_LINES + 1 && has_line(&format!("\"dropped\":{dropped}")));
    assert_eq!(written + dropped, lines);
}
