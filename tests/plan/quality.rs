//! What a plan says, judged from its `--out` alone.

use std::collections::BTreeMap;

use super::*;

const RADIUS: f64 = 20.0;

#[derive(Debug)]
struct Score {
    worst_imbalance: f64,
    handoffs: usize,
    border_share: f64,
}

fn nodes(lines: &[String]) -> Vec<usize> {
    let node = |line: &String| line.rsplit(',').next().unwrap().parse().unwrap();
    lines.iter().map(node).collect()
}

/// For four nodes.
fn score(rows: &[Row], nodes: &[usize]) -> Score {
    let rows: Vec<_> = rows.iter().zip(nodes).collect();
    let mut owners = BTreeMap::new();
    let changed =
        |(row, node): &&(&Row, &usize)| owners.insert(row.1, **node).is_some_and(|it| it != **node);
    let handoffs = rows.iter().filter(changed).count();
    let samples: Vec<_> = rows.chunk_by(|a, b| a.0.0 == b.0.0).collect();
    let imbalances = samples.iter().flat_map(|sample| {
        let load = |node| sample.iter().filter(|it| *it.1 == node).count();
        [0, 1, 2, 3].map(|node| 4.0 * load(node) as f64 / sample.len() as f64)
    });
    let (mut at_a_border, mut probed) = (0.0, 0.0);
    for sample in samples.iter().step_by(10) {
        for ((_, _, a), node) in *sample {
            let near =
                |b: [f64; 2]| (a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2) <= RADIUS * RADIUS;
            at_a_border += f64::from(sample.iter().any(|it| it.1 != *node && near(it.0.2)));
            probed += 1.0;
        }
    }
    Score {
        worst_imbalance: imbalances.fold(0.0, f64::max),
        handoffs,
        border_share: at_a_border / probed,
    }
}

/// Cuts each sample at its median x, and each half at its median y.
fn bisection(rows: &[Row]) -> Vec<usize> {
    let mut nodes = Vec::new();
    for sample in rows.chunk_by(|a, b| a.0 == b.0) {
        let mut order: Vec<_> = (0..sample.len()).collect();
        order.sort_by(|&a, &b| sample[a].2[0].total_cmp(&sample[b].2[0]));
        for half in order.chunks_mut(sample.len() / 2) {
            half.sort_by(|&a, &b| sample[a].2[1].total_cmp(&sample[b].2[1]));
        }
        let quarter = |row| order.iter().position(|&it| it == row).unwrap() * 4 / sample.len();
        nodes.extend((0..sample.len()).map(quarter));
    }
    nodes
}

#[test]
fn a_plan_is_balanced_with_fewer_handoffs_and_less_border_than_bisection() {
    let rows = squads(400, 200);
    let (summary, lines) = Desk::with(&csv(&rows)).plan("--nodes 4 --radius 20");
    let (ours, theirs) = (
        score(&rows, &nodes(&lines)),
        score(&rows, &bisection(&rows)),
    );
    assert!(ours.worst_imbalance <= 1.12, "{ours:?}");
    assert!(
        ours.handoffs * 10 < theirs.handoffs * 8,
        "{ours:?} {theirs:?}"
    );
    assert!(
        ours.border_share < 0.7 * theirs.border_share,
        "{ours:?} {theirs:?}"
    );

    assert_eq!(summary["handoffs"], ours.handoffs);
    assert!((summary["border_share"].as_f64().unwrap() - ours.border_share).abs() < 1e-9);
    assert!((1.0..=ours.worst_imbalance).contains(&summary["imbalance_p95"].as_f64().unwrap()));
}

#[test]
fn the_score_sees_a_plan_that_is_lopsided_scattered_or_restless() {
    let rows = squads(100, 3);
    let by = |node: fn(&Row) -> usize| score(&rows, &rows.iter().map(node).collect::<Vec<_>>());
    assert_eq!(by(|_| 0).worst_imbalance, 4.0);
    assert_eq!(by(|row| row.1 as usize % 4).border_share, 1.0);
    assert_eq!(by(|row| row.0 as usize).handoffs, 200);
}

#[test]
fn in_a_given_world_a_plan_does_not_look_ahead() {
    let plan = |seconds| {
        let desk = Desk::with(&csv(&squads(200, seconds)));
        desk.write(
            "world.toml",
            "[world]\nmin = [-500, 0]\nmax = [1500, 1100]\n",
        );
        desk.plan("--nodes 4 --radius 20 --config world.toml").1
    };
    assert_eq!(plan(30), plan(60)[..200 * 30]);
}

#[test]
fn a_config_gives_the_world_only_when_it_is_named() {
    let desk = Desk::with(&csv(&squads(200, 10)));
    let fitted = desk.plan("--nodes 4");
    desk.write("config.toml", "[world]\nmax = [500, 500]\n");
    assert_eq!(desk.plan("--nodes 4"), fitted);
    let notes = desk.plan("--nodes 4 --config config.toml").0["notes"].to_string();
    assert!(notes.contains("outside the config's world"), "{notes}");
}

#[test]
fn the_same_movement_in_other_units_gives_the_same_plan() {
    let rows = squads(200, 30);
    let scaled = |&(t, mover, at): &Row| (t, mover, at.map(|it| it / 1024.0 - 7.0));
    let small = Desk::with(&csv(&rows.iter().map(scaled).collect::<Vec<_>>()));
    let plan = Desk::with(&csv(&rows)).plan("--nodes 4 --radius 32").1;
    assert_eq!(small.plan("--nodes 4 --radius 0.03125").1, plan);
}

#[test]
fn movers_that_report_at_their_own_times_are_balanced_together() {
    let late = |(t, mover, at): Row| (t + f64::from(mover) / 256.0, mover, at);
    let rows: Vec<_> = squads(200, 30).into_iter().map(late).collect();
    let (summary, lines) = Desk::with(&csv(&rows)).plan("--nodes 4 --radius 20");
    assert_eq!(lines.len(), rows.len());
    assert_eq!(summary["peak_movers"], 200);
    assert!(summary["rounds"].as_u64().unwrap() < 100, "{summary}");
    assert!(
        summary["imbalance_p95"].as_f64().unwrap() <= 1.15,
        "{summary}"
    );
}

#[test]
fn a_config_that_packs_leaves_spare_nodes_empty() {
    let desk = Desk::with(&csv(&squads(200, 10)));
    desk.write(
        "config.toml",
        "[balancer]\npolicy = \"pack\"\nnode_load = 300\nplayer_load = 1\n",
    );
    let (summary, lines) = desk.plan("--nodes 8 --radius 20");
    assert_eq!(summary["wanted_nodes"], 2);
    assert_eq!(nodes(&lines).into_iter().max(), Some(1));
}
