//! Changing lists and maps an item at a time.

use std::collections::BTreeMap;

use quadmesh::model::limits::MAX_ENTITY_BYTES;
use quadmesh::node::EntityMut;
use quadmesh::sim::{Peer, Stage};
use quadmesh::{Blob, EntityError, EntityId, Quantised, Simulated};

use crate::scene::{BORDER, SECOND, Thing, at, half, stage};

quadmesh::class! {
    #[derive(Clone, Debug, Default, PartialEq)]
    struct Shop as "shop" {
        queue: Vec<u8> => Nodes,
        stock: BTreeMap<u8, String> => Nodes,
        crates: Vec<Blob> => Owner,
        prices: Vec<Quantised<100>> => Owner,
    }
}

/// A shop on the first node, of which the second has a ghost.
fn open(shop: Shop) -> (Stage, [Peer; 2], EntityId) {
    let mut stage = stage();
    let nodes = [half("a", 0.0), half("b", BORDER)].map(|options| {
        stage.start_node(&options.class::<Shop>().class::<Thing>(), |step| {
            while step.next_event().is_some() {}
            Ok(())
        })
    });
    stage.run_for(2 * SECOND);
    let id = stage.in_step(nodes[0], move |step| {
        step.spawn(&shop, at(BORDER - 9.0)).unwrap()
    });
    stage.run_for(SECOND);
    (stage, nodes, id)
}

/// Does the same to the entity and to a plain struct.
fn change(entity: &mut EntityMut<'_>, model: &mut Shop, rng: &mut fastrand::Rng) {
    let (number, len) = (rng.u8(..12), model.queue.len());
    match rng.u8(..16) {
        0..3 if len > 0 => {
            let index = rng.usize(..len);
            model.queue[index] = number;
            entity.set_item(Shop::queue, index, number).unwrap();
        }
        0..5 => {
            model.queue.push(number);
            entity.push_item(Shop::queue, number).unwrap();
        }
        5 => {
            let index = rng.usize(..=len);
            model.queue.insert(index, number);
            entity.insert_item(Shop::queue, index, number).unwrap();
        }
        6..9 => {
            let index = rng.usize(..=len);
            let removed = (index < len).then(|| model.queue.remove(index));
            assert_eq!(entity.remove_item(Shop::queue, index), Ok(removed));
        }
        9..12 => {
            let name = rng.u8(..3).to_string();
            model.stock.insert(number, name.clone());
            entity.set_item(Shop::stock, number, name).unwrap();
        }
        12 | 13 => {
            let removed = model.stock.remove(&number);
            assert_eq!(entity.remove_item(Shop::stock, number), Ok(removed));
        }
        14 => {
            model
                .queue
                .resize(rng.usize(len.saturating_sub(2)..len + 3), number);
            entity.set(Shop::queue, model.queue.clone()).unwrap();
        }
        _ => {
            model.stock.pop_first();
            entity.write(model).unwrap();
        }
    }
    let stocked = model.stock.get(&number).cloned();
    assert_eq!(entity.get_item(Shop::stock, number), stocked);
    assert_eq!(entity.get_item(Shop::queue, 2), model.queue.get(2).copied());
    let count = entity.as_entity().item_count(Shop::queue);
    assert_eq!(count, Some(model.queue.len()));
}

#[test]
fn any_mix_of_changes_in_one_step_reaches_the_daemon_and_a_ghost() {
    let mut model = Shop::default();
    let (mut stage, [a, b], id) = open(model.clone());
    for seed in 0..400 {
        model = stage.in_step(a, move |step| {
            let (mut entity, mut rng) =
                (step.entity_mut(id).unwrap(), fastrand::Rng::with_seed(seed));
            (0..rng.u8(1..8)).for_each(|_| change(&mut entity, &mut model, &mut rng));
            model
        });
        stage.run_for(SECOND / 5);
        assert_eq!(stage.read(id).as_ref(), Some(&model), "{seed}");
        let ghost = stage.in_step(b, move |step| step.entity(id)?.read());
        assert_eq!(ghost.as_ref(), Some(&model), "{seed}");
    }
}

#[test]
fn a_change_that_cannot_be_made_is_refused_and_leaves_nothing() {
    let full = Shop {
        crates: vec![Blob(vec![0; MAX_ENTITY_BYTES - 8]), Blob::default()],
        ..Shop::default()
    };
    let (mut stage, [a, _], id) = open(full.clone());
    stage.in_step(a, move |step| {
        let mut shop = step.entity_mut(id).unwrap();
        for (outcome, error) in [
            (shop.set_item(Shop::queue, 0, 1), EntityError::NoSuchItem),
            (shop.insert_item(Shop::queue, 1, 1), EntityError::NoSuchItem),
            (shop.push_item(Shop::queue, 1), EntityError::TooLarge),
            (
                shop.set_item(Shop::crates, 1, Blob(vec![1])),
                EntityError::TooLarge,
            ),
            (
                shop.push_item(Shop::prices, Quantised(f64::NAN)),
                EntityError::OutOfRange,
            ),
            (shop.push_item(Thing::commands, 1), EntityError::WrongClass),
        ] {
            assert_eq!(outcome, Err(error));
        }
    });
    stage.run_for(SECOND);
    assert_eq!(stage.read(id), Some(full));
}

#[test]
fn a_long_list_takes_many_changes_in_one_step_without_filling_the_commit() {
    const LENGTH: usize = 20_000;
    let queue = vec![0; LENGTH];
    let (mut stage, [a, _], id) = open(Shop {
        queue,
        ..Shop::default()
    });
    stage.in_step(a, move |step| {
        let mut shop = step.entity_mut(id).unwrap();
        (0..LENGTH).for_each(|index| shop.set_item(Shop::queue, index, 7).unwrap());
        (0..1000).for_each(|_| assert_eq!(shop.remove_item(Shop::queue, 0), Ok(Some(7))));
    });
    stage.run_for(SECOND);
    assert_eq!(stage.read::<Shop>(id).unwrap().queue, [7; LENGTH - 1000]);
}
