//! `quadmesh plan`, run as a user runs it.

#[path = "../harness/mod.rs"]
mod harness;

mod files;
mod page;
mod quality;

use std::fmt::Write;
use std::fs;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// A time, a mover and its position.
type Row = (f64, u32, [f64; 2]);

/// Squads of five that roam a field of 1000 by 1000, a sample a second.
fn squads(movers: u32, seconds: u32) -> Vec<Row> {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut spot = |side: f64| [(); 2].map(|()| rng.f64() * side);
    let mut squads: Vec<_> = (0..movers / 5)
        .map(|_| (spot(980.0), spot(980.0)))
        .collect();
    let mut rows = Vec::new();
    for t in 0..seconds {
        for (squad, (at, goal)) in (0..).zip(&mut squads) {
            let way = [goal[0] - at[0], goal[1] - at[1]];
            let part = (4.0 / way[0].hypot(way[1])).min(1.0);
            *at = [at[0] + way[0] * part, at[1] + way[1] * part];
            if part == 1.0 {
                *goal = spot(980.0);
            }
            for mover in 5 * squad..5 * squad + 5 {
                let offset = spot(10.0);
                let position = [0, 1].map(|axis| ((at[axis] + offset[axis]) * 4.0).round() / 4.0);
                rows.push((f64::from(t), mover, position));
            }
        }
    }
    rows
}

fn csv(rows: &[Row]) -> String {
    let mut text = "t,id,x,y\n".to_owned();
    for (t, mover, [x, y]) in rows {
        writeln!(text, "{t},{mover},{x},{y}").unwrap();
    }
    text
}

/// A scratch folder that holds `trace.csv`.
struct Desk(TempDir);

impl Desk {
    fn with(trace: &str) -> Self {
        let desk = Self(TempDir::new().unwrap());
        desk.write("trace.csv", trace);
        desk
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn run(&self, flags: &str) -> Output {
        Command::new(env!("CARGO_BIN_EXE_quadmesh"))
            .current_dir(self.0.path())
            .env_clear()
            .arg("plan")
            .args(flags.split(' '))
            .output()
            .unwrap()
    }

    #[track_caller]
    fn succeed(&self, flags: &str) -> Output {
        let output = self.run(flags);
        assert!(output.status.success(), "{output:?}");
        output
    }

    /// The summary, and the lines of `--out` below its header.
    fn plan(&self, flags: &str) -> (Value, Vec<String>) {
        let output = self.succeed(&format!("--trace trace.csv --out out.csv --json {flags}"));
        let out = self.read("out.csv");
        let lines = out.strip_prefix("t,id,node\n").unwrap().lines();
        let summary = serde_json::from_slice(&output.stdout).unwrap();
        (summary, lines.map(Into::into).collect())
    }
}
