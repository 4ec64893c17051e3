//! What players see while one process after another stands still for a moment.

use std::time::{Duration, Instant};

use quadmesh::bots::Route;
use quadmesh::config::Config;
use quadmesh::sandbox::{self, Npc, Order, Pattern};
use quadmesh::sim::Stage;

#[test]
fn nothing_flickers_in_a_crowded_view_that_runs_to_and_fro() {
    for seed in [3, 8] {
        let (mut rng, config) = (fastrand::Rng::with_seed(seed), Config::default());
        let settings = quadmesh::runtime::daemon_settings(&config);
        let bounds = settings.rules.grid.corners(settings.rules.grid.bounds);
        let mut stage = Stage::new(Instant::now(), seed, settings);
        stage.referee = None;
        let nodes = ["a", "b", "c", "d"]
            .map(|it| stage.start_node(&sandbox::node_options(it), sandbox::play));
        stage.line(nodes[3]).up.loss = 0.2;
        stage.line(nodes[3]).down.loss = 0.2;
        let admin = stage.add_admin();
        for order in Order::npcs(Npc::Wanderer, 4000, Pattern::Border) {
            stage.send_command(admin, order.encode());
        }
        stage.run_for(Duration::from_millis(rng.u64(200..1500)));
        let bots = Vec::from_iter((0..20).map(|n| {
            let route = Route::pattern(Pattern::Border, seed * 100 + n, bounds);
            stage.add_bot(&format!("b{n}"), route, config.clients.view_radius)
        }));
        for _ in 0..25 {
            let stalled = match rng.u8(..3) {
                0 => vec![stage.leader()],
                1 => bots.clone(),
                _ => vec![nodes[rng.usize(..4)]],
            };
            stalled.iter().for_each(|it| stage.freeze(*it));
            stage.run_for(Duration::from_millis(rng.u64(..201)));
            stalled.iter().for_each(|it| stage.thaw(*it));
            stage.run_for(Duration::from_millis(rng.u64(..400)));
        }
        assert!(
            bots.iter()
                .any(|it| stage.connection(*it).entities().count() > 1000)
        );
        for bot in bots {
            assert_eq!(
                stage.client(bot).tally().unwrap().flickers,
                0,
                "seed {seed}"
            );
        }
    }
}
