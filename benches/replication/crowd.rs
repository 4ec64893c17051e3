//! A crowd in which everyone is a client and sees everyone, against W1.

use quadmesh::client::Replica;
use quadmesh::model::Point;

use crate::audience::Audience;
use crate::field::Field;
use crate::measuring::report;
use crate::{Totals, play, report_views};

const CROWD: usize = 10_000;
/// Half the side of a focus, so that all see all.
const SIDE: f64 = 145.0;
/// So many must be exact. At this density one that rushes in between two censuses can be among the
/// nearest 30 before it has a seat.
const NEAREST: usize = 16;
/// In grid steps. One that goes to a new page waits for the turns of both pages, which are a second
/// apart here, and for a census: 50 frames of walking, and the rounding.
const MAX_ERROR: u32 = 50 * 64 + 32;

/// Whether a client has its nearest exactly, and all others nearly.
fn is_current(replica: &Replica, eye: Point, field: &Field, points: &[Point]) -> bool {
    let errors = field.walkers.iter().zip(points).map(|(walker, point)| {
        let (seen, away) = (replica.entity(walker.id), point.wrapping_sub(eye));
        let distance = i64::from(away.x).pow(2) + i64::from(away.y).pow(2);
        (
            distance,
            seen.map_or(u32::MAX, |seen| seen.0.wrapping_sub(*point).longest()),
        )
    });
    let mut errors = Vec::from_iter(errors);
    let (nearest, _, others) = errors.select_nth_unstable(NEAREST);
    nearest.iter().all(|it| it.1 == 0) && others.iter().all(|it| it.1 <= MAX_ERROR)
}

pub fn crowd() -> Vec<bool> {
    let (mut field, mut usual) = (Field::with_side(CROWD, SIDE), Field::new(5000));
    let (mut audience, mut few) = (Audience::new(&field, CROWD), Audience::new(&usual, 200));
    play(&mut field, &mut audience, CROWD, 60);
    play(&mut usual, &mut few, 5000, 40);
    // By turns, so that both meet the same machine.
    let (turns, [mut crowded, mut w1]) = (4, <[Totals; 2]>::default());
    for _ in 0..turns {
        crowded += play(&mut field, &mut audience, CROWD, 10);
        w1 += play(&mut usual, &mut few, 5000, 100);
    }
    let (frames, points) = (
        audience.frames(),
        Vec::from_iter(field.walkers.iter().map(|it| it.point)),
    );
    play(&mut field, &mut audience, 0, 40);
    audience.plant_fault(frames - 1);
    let is_current =
        |client: usize, replica: &Replica| is_current(replica, points[client], &field, &points);
    // The first client's fault must be found, and nobody else may have one.
    let wrong = audience.wrong_clients(&field, frames, is_current);
    let (fault_found, verified) = (
        wrong.contains(&0),
        CROWD - wrong.iter().filter(|it| **it != 0).count(),
    );
    let served = (10 * turns * CROWD) as f64;
    let [each, each_on_w1] = [
        crowded.serving / served,
        w1.serving / (100 * turns * 200) as f64,
    ];
    let kilobytes = crowded.bytes / served * 20.0 / 1e3;
    println!(
        r#"{{"peer":"quadmesh","case":"crowd","clients":{CROWD},"cpu_us_per_client_frame":{:.2},"w1_us_per_client_frame":{:.2},"kilobytes_per_second":{kilobytes:.1},"clients_verified":{verified},"planted_fault_found":{fault_found}}}"#,
        each / 1e3,
        each_on_w1 / 1e3,
    );
    vec![
        report_views(CROWD, verified),
        report(
            "planted faults that were missed",
            f64::from(!fault_found),
            0.0,
        ),
        report(
            "a client in the crowd: times the CPU of one on W1",
            each / each_on_w1,
            5.0,
        ),
        report("a client in the crowd: kB a second", kilobytes, 64.0),
    ]
}
