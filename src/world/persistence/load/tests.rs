use std::sync::Arc;

use bytes::Bytes;

use super::*;
use crate::model::limits::{MAX_BODY_BYTES, MAX_MESH_MESSAGE};
use crate::model::{Class, Epoch, SessionId};
use crate::wire::mesh::{Ack, Commit};
use crate::world::entities::PAGE;
use crate::world::persistence::Ids;
use crate::world::{Record, Row, Session};

crate::class! { struct Cart as "cart" {} }
crate::class! { struct Spark as "spark", transient = true {} }

/// Brings `pages` up to date, and opens them.
fn save_and_open(world: &mut World, pages: &mut Pages) -> Result<World, LoadError> {
    world.checkpoint().apply_to(pages);
    World::open((*world.rules(), 8), pages, 0, 0)
}

fn edit_mailbox(world: &mut World, edit: fn(&mut Row, &mut Record)) {
    let slot = world.entities.world_slot();
    world.entities.edit_for_tests(slot, edit);
}

fn create(world: &mut World, id: u64, class: ClassId) {
    world.entities.create(EntityId(id), class, None, Vec::new());
}

fn set_parent(world: &mut World, child: EntityId, parent: EntityId) {
    world.entities.set_parent(child, Some(parent)).unwrap();
    let slot = world.table().find(child).unwrap();
    world.entities.restamp_parent(slot);
}

fn open_session(world: &mut World, id: u64) -> &mut Session {
    let (sessions, ..) = world.players.edit_for_tests();
    sessions.open.untracked().entry(SessionId(id)).or_default()
}

fn reopen(change: fn(&mut World)) -> Result<World, LoadError> {
    let mut world = World::for_tests();
    change(&mut world);
    save_and_open(&mut world, &mut Pages::new())
}

#[test]
fn a_world_whose_counters_would_collide_or_overflow_is_damaged() {
    assert!(reopen(|_| ()).is_ok());
    let spoilers: [fn(&mut World); 6] = [
        |world| _ = world.entities.begin_tick(Tick(u64::MAX)),
        |world| *world.persistence.ids() = Ids::new(u64::MAX),
        |world| edit_mailbox(world, |_, it| it.epoch = Epoch(u64::MAX)),
        |world| create(world, 1 << 40, ClassId::WORLD),
        |world| _ = open_session(world, 1 << 40),
        |world| open_session(world, 1).notices_read = u64::MAX,
    ];
    for spoil in spoilers {
        let error = reopen(spoil).unwrap_err();
        assert_eq!(error, damaged("its counters do not fit what it holds"));
    }
}

#[test]
fn a_world_whose_mailbox_could_be_parked_or_destroyed_is_damaged() {
    const MAILBOX: EntityId = EntityId::WORLD;
    fn attach(world: &mut World, child: EntityId, parent: EntityId) {
        create(world, 2, ClassId::WORLD);
        set_parent(world, child, parent);
    }
    let spoilers: [fn(&mut World); 7] = [
        |world| _ = world.players.edit_for_tests().1.insert(MAILBOX),
        |world| attach(world, MAILBOX, EntityId(2)),
        |world| attach(world, EntityId(2), MAILBOX),
        |world| edit_mailbox(world, |it, _| it.parked = true),
        |world| edit_mailbox(world, |_, it| it.player = Some("ann".into())),
        |world| {
            world.attach_node(&[Cart::spec()]).unwrap();
            edit_mailbox(world, |it, _| it.class = ClassId(1));
        },
        |world| {
            let (player, data) = ("ann".into(), Bytes::new());
            let join = Mail::Join {
                player,
                avatar: MAILBOX,
                data,
            };
            let slot = world.entities.world_slot();
            world.mailer().enqueue(slot, join);
        },
    ];
    for (index, spoil) in spoilers.into_iter().enumerate() {
        let wanted = damaged("the world's mailbox is stored as an ordinary entity");
        assert_eq!(reopen(spoil).err(), Some(wanted), "spoiler {index}");
    }
}

#[test]
fn a_resting_rider_is_saved_again_when_what_is_stored_of_its_carriers_changes() {
    let (mut world, mut pages) = (World::for_tests(), Pages::new());
    let node = world.attach_node(&[Cart::spec(), Spark::spec()]).unwrap();
    let (lasting, transient) = (ClassId(1), ClassId(2));
    // The rider is on another page than the two beneath it.
    let [cart, carrier, rider] = [2, 3, 4 + PAGE as u64].map(EntityId);
    for id in cart.0..=rider.0 {
        create(&mut world, id, lasting);
    }
    let slot = |world: &World, id| world.table().find(id).unwrap();
    set_parent(&mut world, carrier, cart);
    set_parent(&mut world, rider, carrier);
    world.award(cart, node, Tick(0));
    let mut stored_parent = |world: &mut World| {
        let opened = save_and_open(world, &mut pages).unwrap();
        opened.entities.attachments().parent(rider)
    };
    assert_eq!(stored_parent(&mut world), Some(carrier));

    let (tick, handle) = (Tick(1), Default::default());
    world.begin_tick(tick);
    let commit = Commit {
        tick,
        acks: vec![Ack {
            entity: carrier,
            epoch: Epoch(1),
            handle,
        }],
        migrations: vec![(handle, transient, Default::default())],
        ..Commit::default()
    };
    world.commit(node, commit).unwrap();
    assert_eq!(stored_parent(&mut world), Some(cart));

    // An avatar is never transient.
    let (name, carrier_slot) = (Arc::<str>::from("ann"), slot(&world, carrier));
    world.players.add(name.clone(), None, None);
    world.bind_player(name.clone(), Some(carrier_slot));
    assert_eq!(stored_parent(&mut world), Some(carrier));
    world.bind_player(name, None);
    assert_eq!(stored_parent(&mut world), Some(cart));

    world.despawn(slot(&world, cart));
    assert_eq!(stored_parent(&mut world), None);
}

#[test]
#[ignore = "it takes 2 GB of memory"]
fn a_mailbox_may_be_larger_than_any_message() {
    const BODIES: usize = 4 * MAX_MESH_MESSAGE / MAX_BODY_BYTES + 1;
    static BODY: Bytes = Bytes::from_static(&[7; MAX_BODY_BYTES]);
    let opened = reopen(|world| {
        for _ in 0..BODIES {
            world
                .mailer()
                .dead_letter(EntityId(2), EntityId(3).into(), BODY.clone());
        }
    });
    assert_eq!(opened.unwrap().mailboxes.counters().waiting, 1 + BODIES);
}
