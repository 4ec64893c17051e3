use std::time::{Duration, Instant};

use quadmesh::bots::Route;
use quadmesh::sandbox::{self, Order, Pattern};
use quadmesh::sim::{Stage, small_world};

#[test]
fn everything_is_simulated_again_within_two_seconds_of_a_crash() {
    let mut stage = Stage::new(Instant::now(), 1, small_world(256.0, 32.0, 4.0));
    let [a, _] = ["a", "b"].map(|name| {
        stage.start_node(&sandbox::node_options(name), |step| {
            while let Some(event) = step.next_event() {
                sandbox::handle(step, event)?;
            }
            sandbox::step_entities(step)
        })
    });
    let (admin, grid) = (stage.add_admin(), stage.world().rules().grid);
    let route = Route::pattern(Pattern::Border, 1, grid.corners(grid.bounds));
    stage.add_bot("ann", route, 50.0);
    for order in Order::wanderers(100, Pattern::Uniform) {
        let admin = stage.connection_mut(admin);
        admin.send_command(&order.encode()).unwrap();
    }
    stage.run_for(Duration::from_secs(5));
    assert_eq!(stage.world().entities(), 101);

    stage.crash(a);
    stage.run_ticks(2);
    let took = stage.run_until("all to be stepped", |stage| {
        let cut = stage.world().cut();
        cut.entities.iter().all(|entity| entity.tick == cut.tick)
    });
    assert!(took > Duration::from_millis(500) && took < Duration::from_millis(1900));
    quadmesh::bots::audit::audit(&stage.world().cut()).unwrap();
}
