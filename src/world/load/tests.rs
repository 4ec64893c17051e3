use super::*;
use crate::model::SessionId;
use crate::world::Session;
use crate::world::ids::Ids;

fn reopen(spoil: fn(&mut World)) -> Result<World, LoadError> {
    let rules = Rules {
        grid: Grid::new([0.0; 2], [100.0; 2], 1).unwrap(),
        tick_hz: 20,
        ghost_radius: 8,
        handoff_margin: 1,
    };
    let (mut world, mut pages) = (World::new(rules, 8, Start::default()), Pages::new());
    spoil(&mut world);
    world.checkpoint().apply_to(&mut pages);
    World::open((rules, 8), &pages, 0, 0)
}

#[test]
fn a_world_whose_counters_would_collide_or_overflow_is_damaged() {
    assert!(reopen(|_| ()).is_ok());
    let spoilers: [fn(&mut World); 6] = [
        |world| world.tick = Tick(u64::MAX),
        |world| world.ids = Ids::new(u64::MAX),
        |world| world.table.record_mut(world.world_slot()).epoch = Epoch(u64::MAX),
        |world| {
            world.create(EntityId(1 << 40), ClassId::WORLD, None, Vec::new());
        },
        |world| {
            let ahead = SessionId(1 << 40);
            world.sessions.open.insert(ahead, Session::default());
        },
        |world| {
            let session = world.sessions.open.entry(SessionId(1)).or_default();
            session.notices_read = u64::MAX;
        },
    ];
    for spoil in spoilers {
        let error = reopen(spoil).unwrap_err();
        assert_eq!(error, damaged("its counters do not fit what it holds"));
    }
}
