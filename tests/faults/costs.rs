//! The bytes to clients are put down to the classes and fields that cause them.

use quadmesh::client;
use quadmesh::sim::Stage;
use quadmesh::{Position, Simulated, node};

use crate::scene::{SECOND, stage};

quadmesh::class! {
    #[derive(Default)]
    struct Crier as "crier" { chatter: String => Everyone, secret: String => Owner }
}
quadmesh::class! { #[derive(Default)] struct Runner as "runner" { name: String => Everyone } }

const CHATTER: usize = 100;

/// One crier and so many runners, in sight of every player.
fn square(players: usize, runners: u32, has_gateway: bool) -> Stage {
    let mut stage = stage();
    stage.referee = None;
    let options = node::Options::new("a").class::<Crier>().class::<Runner>();
    stage.start_node(&options, move |step| {
        let (middle, tick) = (Position::new(100.0, 100.0, 0.0), step.tick().0);
        while let Some(event) = step.next_event() {
            match event {
                node::Event::WorldCreated => {
                    step.spawn(&Crier::default(), middle)?;
                    for n in 0..runners {
                        let [x, y] = [n % 30, n / 30].map(|n| 85.0 + f64::from(n));
                        step.spawn(&Runner::default(), Position::new(x, y, 0.0))?;
                    }
                }
                node::Event::Join(join) => {
                    step.accept_join(join, &Runner::default(), middle)?;
                }
                _ => {}
            }
        }
        while let Some(mut entity) = step.next_due() {
            if entity.as_entity().is::<Crier>() {
                entity.set(Crier::chatter, format!("{tick:CHATTER$}"))?;
                entity.set(Crier::secret, format!("{tick:999}"))?;
            } else {
                let Position { x, y, .. } = entity.position();
                entity.set_position(Position::new(x + [0.5, -0.5][tick as usize % 2], y, 0.0))?;
            }
        }
        Ok(())
    });
    if has_gateway {
        stage.doors = vec![stage.start_gateway()];
    }
    for n in 0..players {
        let options = client::Options::new().class::<Crier>().class::<Runner>();
        let client = stage.add_player(&format!("p{n}"), &[], options);
        stage.client_mut(client).watch_around(50.0);
    }
    stage.run_for(3 * SECOND);
    stage
}

/// Over 200 ticks: the bytes of each part, the largest first, and those that the socket sent.
fn measure(stage: &mut Stage) -> (Vec<(u64, String)>, u64) {
    let before = stage.daemon().report();
    stage.run_ticks(200);
    let after = stage.daemon().report();
    let mut parts = Vec::from_iter(after.traffic.iter().map(|now| {
        let then =
            (before.traffic.iter()).find(|it| (&it.class, &it.field) == (&now.class, &now.field));
        let bytes = now.bytes - then.map_or(0, |it| it.bytes);
        (bytes, format!("{}.{}", now.class, now.field))
    }));
    parts.retain(|part| part.0 > 0);
    parts.sort_by(|a, b| b.cmp(a));
    let sent = [before, after].map(|it| it.counters.bytes_sent["clients"]);
    (parts, sent[1] - sent[0])
}

#[track_caller]
fn assert_near(found: u64, expected: u64) {
    let ratio = found as f64 / expected as f64;
    assert!((0.85..1.15).contains(&ratio), "{found}, not {expected}");
}

#[test]
fn the_costliest_field_is_named_with_its_bytes_at_any_gateway() {
    for (players, has_gateway) in [(1, false), (12, false), (12, true)] {
        let (parts, _) = measure(&mut square(players, 5, has_gateway));
        assert_eq!(parts[0].1, "crier.chatter");
        assert_near(parts[0].0, (200 * players * (CHATTER + 2)) as u64);
        let mut rest = Vec::from_iter(parts[1..].iter().map(|part| &*part.1));
        rest.sort_unstable();
        assert_eq!(rest, [".(headers)", "runner.(position)"]);
    }
}

#[test]
fn in_a_crowd_the_parts_add_up_to_what_is_sent() {
    let (parts, sent) = measure(&mut square(2, 900, false));
    assert_eq!(parts[0].1, "runner.(position)");
    assert_near(parts.iter().map(|part| part.0).sum(), sent);
    let headers = parts.iter().find(|part| part.1 == ".(headers)").unwrap();
    assert!(headers.0 < parts[0].0 / 3, "{parts:?}");
}
