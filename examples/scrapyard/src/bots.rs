//! Players who drive at the nearest crate. Each is an app of its own, as a real client would be.

use std::time::{Duration, Instant};

use bevy_app::{App, Update};
use bevy_ecs::prelude::*;
use bevy_math::Vec3;
use bevy_quadmesh::prelude::*;
use bevy_transform::prelude::Transform;
use quadmesh::Secret;
use quadmesh::client::Event;

use crate::Outcome;
use crate::game::{self, CENTRE, Crate, REACH};

const FRAME: Duration = Duration::from_millis(25);

#[derive(Resource, Default)]
struct Log {
    inputs: u32,
    unloaded: u32,
    /// Whether it is on its way west.
    is_returning: bool,
}

pub fn run(count: u8, seconds: u64, daemon: &str, secret: &Secret) -> Outcome {
    let mut apps = Vec::new();
    for bay in 0..count {
        let name = format!("bot-{bay}");
        let token = secret.connect_token(daemon, &name, &[bay], Duration::from_secs(60))?;
        let mut app = App::new();
        app.add_plugins((ClientPlugin::new(token).view_radius(60.0), game::physics()));
        app.init_resource::<Log>()
            .add_systems(MeshInput, drive)
            .add_systems(Update, listen);
        apps.push(app);
    }
    let began = Instant::now();
    while began.elapsed().as_secs() < seconds {
        apps.iter_mut().for_each(App::update);
        std::thread::sleep(FRAME);
    }
    for (bay, app) in apps.iter_mut().enumerate() {
        let unloaded = app.world().resource::<Log>().unloaded;
        let client = app.world_mut().get_resource_mut::<MeshClient>();
        let stats = client.map(|mut it| it.lock().stats()).unwrap_or_default();
        let (inputs, corrections) = (stats.inputs_applied, stats.corrections);
        println!(
            "bot-{bay}: {inputs} inputs, {corrections} corrections, {unloaded} crates unloaded"
        );
        if inputs == 0 {
            return Err(
                format!("bot-{bay} never played; are the daemon and a node running?").into(),
            );
        }
    }
    Ok(())
}

/// It crosses the yard to and fro, through whichever crates lie ahead.
fn drive(
    truck: Single<&Transform, With<Driven>>,
    crates: Query<&Transform, With<Crate>>,
    (mut log, mut input): (ResMut<Log>, ResMut<NextInput>),
    mut orders: MessageWriter<SendCommand>,
) {
    let from_centre = truck.translation - Vec3::new(CENTRE, CENTRE, 0.0);
    if from_centre.x.abs() > REACH {
        log.is_returning = from_centre.x > 0.0;
    }
    let onward = if log.is_returning { -Vec3::X } else { Vec3::X };
    let ways = crates.iter().map(|it| it.translation - truck.translation);
    let ahead = ways.filter(|way| way.dot(onward) > 0.8 * way.length() && way.length() > 6.0);
    let nearest = ahead.min_by(|a, b| a.length().total_cmp(&b.length()));
    let way = nearest.unwrap_or(onward - Vec3::Y * from_centre.y / REACH / 2.0);
    let turn = (truck.rotation * Vec3::X)
        .truncate()
        .angle_to(way.truncate());
    input.0 = vec![127, (turn * 127.0) as i8 as u8];
    log.inputs += 1;
    if log.inputs % 100 == 50 {
        orders.write(SendCommand("unload".into()));
    }
}

fn listen(mut events: MessageReader<ClientEvent>, mut log: ResMut<Log>) {
    for ClientEvent(event) in events.read() {
        log.unloaded += u32::from(matches!(event, Event::Answer { outcome: Ok(_), .. }));
    }
}
