//! What a view costs a browser. It prints the figures of docs/performance.md, and asserts only the load.

use quadmesh::node::{Event, Options};
use quadmesh::{Position, Simulated};
use serde_json::json;

use crate::harness::{ThreadNode, take_turn};
use crate::page::Page;
use crate::{TRANSPORTS, mesh_with_web_port, token};

const CENTRE: f64 = 1000.0;

quadmesh::class! { struct Walker as "walker" { number: u32 => Owner } }

/// Each circles a spot of its own at 5 units a second, within 130 of the centre.
fn place(number: u32, tick: u64) -> Position {
    let (column, row) = (f64::from(number % 32), f64::from(number / 32));
    let (dy, dx) = (f64::from(number) + tick as f64 / 40.0).sin_cos();
    let along = |step: f64, circling: f64| CENTRE + 7.5 * (step - 16.0) + 10.0 * circling;
    Position::new(along(column, dx), along(row, dy), 0.0)
}

#[test]
#[ignore = "needs a browser and a quiet machine; scripts/test-web runs it"]
fn a_frame_of_many_moving_entities_is_timed() {
    let _turn = take_turn();
    // The largest view that is exact in every frame, and a crowded one.
    for count in [390, 1000] {
        let (mesh, _) = mesh_with_web_port();
        let _daemon = mesh.start_daemon();
        let _node = ThreadNode::start(&mesh, Options::new("only").class::<Walker>(), move |step| {
            let tick = step.tick().0;
            while let Some(event) = step.next_event() {
                if let Event::Join(join) = event {
                    step.accept_join(join, &Walker { number: 528 }, place(528, tick))?;
                    for number in 0..count {
                        step.spawn(&Walker { number }, place(number, tick))?;
                    }
                }
            }
            while let Some(mut walker) = step.next_due() {
                let number = walker.get(Walker::number).unwrap();
                walker.set_position(place(number, tick))?;
            }
            Ok(())
        });
        let page = Page::open("stopwatch.js");
        for transport in TRANSPORTS {
            let figures = page.call("measure", json!([token(&mesh, "ada"), transport, count]));
            assert_eq!(figures["moving"], count + 1, "{figures}");
            println!("{transport}: {figures}");
        }
    }
}
