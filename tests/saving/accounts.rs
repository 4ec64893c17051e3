//! A sample world with many players who have come and gone, made without their clients.

use std::path::Path;
use std::time::Duration;

use quadmesh::config::Config;
use quadmesh::model::{Class, ClassId, EntityId, Epoch, Handle, Mail, Tick};
use quadmesh::sandbox::{Player, STARTING_GOLD};
use quadmesh::store::{Fault, backup};
use quadmesh::wire::State;
use quadmesh::wire::mesh::{Ack, Commit, Spawn};
use quadmesh::world::{Login, SleepSettings, Start, World};
use quadmesh::{Position, runtime};

/// No more than an owner is given at a time.
const LOGINS_PER_TICK: u32 = 2000;

pub fn name(number: u32) -> String {
    format!("account-{number}")
}

/// Writes the backup of a world for that config, in which so many avatars are parked in the archive.
pub fn write_backup(config: &Path, count: u32, file: &Path) {
    let settings = runtime::daemon_settings(&Config::load(Some(config)).unwrap());
    let (grid, mut rng) = (settings.rules.grid, fastrand::Rng::with_seed(1));
    let mut world = World::new(settings.rules, settings.tile_side(), Start::default());
    let parked = Duration::ZERO;
    world.sleep.configure(SleepSettings {
        parked,
        ..settings.sleep
    });
    let (node, pool) = (
        world.attach_node(&[Player::spec()]).unwrap(),
        world.pool.clone(),
    );
    world.award(EntityId::WORLD, node, Tick(0));
    let (mailbox, side) = (Handle(0), grid.corners(grid.bounds)[1].x);
    let mut acks = vec![Ack {
        entity: EntityId::WORLD,
        epoch: Epoch(1),
        handle: mailbox,
    }];
    for first in (0..count).step_by(LOGINS_PER_TICK as usize) {
        world.begin_tick(world.tick() + 1);
        for name in (first..count.min(first + LOGINS_PER_TICK)).map(name) {
            let login = Login::Player {
                name: &name,
                data: &[],
                valid: 0..1,
                resumes: None,
            };
            let session = world.login(login).unwrap();
            world.log_out(session, 0);
        }
        let give = |_, bag: &mut Vec<Mail>, (_, mail): (_, &Mail)| {
            bag.push(mail.clone());
            true
        };
        for (_, mail) in world.mailer().deliver(&pool, give) {
            let avatars = Vec::from_iter(mail.iter().filter_map(|mail| match mail {
                Mail::Join { avatar, .. } => Some(*avatar),
                _ => None,
            }));
            let spawn = |(entity, handle): (&EntityId, u32)| Spawn {
                entity: *entity,
                handle: Handle(handle),
                class: ClassId(1),
                spot: grid
                    .spot(Position::new(side * rng.f64(), side * rng.f64(), 0.0).into())
                    .unwrap(),
                state: State(
                    Player {
                        gold: STARTING_GOLD,
                    }
                    .to_values(),
                ),
            };
            let commit = Commit {
                tick: world.tick(),
                acks: std::mem::take(&mut acks),
                spawns: avatars.iter().zip(1..).map(spawn).collect(),
                consumed: vec![(mailbox, mail.len() as u32)],
                releases: (1..=avatars.len() as u32).map(Handle).collect(),
                ..Commit::default()
            };
            world.commit(node, commit).unwrap();
            avatars.into_iter().for_each(|avatar| world.park(avatar));
        }
        world.begin_tick(world.tick() + 1);
        world.publish();
        while let Some(job) = world.poll_job() {
            world.finish_job(job.run());
        }
    }
    world.lose_node(node);
    world.publish();
    assert_eq!(world.sleep.tally.parked(), count as usize);
    let mut pages = world.pages();
    let archive = world.sleep.archive.export(&mut pages);
    let archive = archive.map(|page| page.map_err(|error| Fault::from(error).of("the archive")));
    backup::write(file, (pages, archive), false).unwrap();
}
