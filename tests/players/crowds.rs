//! Levels of detail: what a client in a crowd is sent, and what it must never notice.

use std::collections::{BTreeMap, BTreeSet};

use quadmesh::client::{Event, Replica};
use quadmesh::model::{Point, Value};
use quadmesh::replication::{FirstView, Subjects};

use crate::throng::*;

fn play(throng: &mut Throng, spectator: &mut Spectator, frames: usize) {
    for _ in 0..frames {
        throng.march();
        throng.commit();
        spectator.watch(throng);
    }
}

fn rest(throng: &mut Throng, spectator: &mut Spectator, frames: usize) {
    throng.bodies.values_mut().for_each(|body| body.speed = 0.0);
    play(throng, spectator, frames);
}

/// From the nearest on.
fn by_distance(throng: &Throng) -> Vec<u32> {
    let mut handles = Vec::from_iter(throng.bodies.keys().copied());
    handles.sort_by_cached_key(|handle| {
        let away = throng.bodies[handle]
            .point
            .wrapping_sub(throng.bodies[&0].point);
        i64::from(away.x).pow(2) + i64::from(away.y).pow(2)
    });
    handles
}

#[test]
fn in_a_crowd_the_nearest_are_exact_in_every_frame_and_all_others_come_twice_a_second() {
    // In the second, the edge of the focus runs through the crowd.
    for (count, side) in [(2500, 140), (3000, 400)] {
        let (mut throng, mut spectator) = (Throng::new(1, count, side), Spectator::new(1));
        play(&mut throng, &mut spectator, 40);
        assert_eq!(spectator.view.first_view(), FirstView::Complete);
        let (mut bytes, mut late, mut looks) = (0, 0, 0);
        for _ in 0..100 {
            play(&mut throng, &mut spectator, 1);
            bytes += spectator.bytes;
            let inside = spectator.focus(&throng).grown(-12 * UNIT);
            for (rank, handle) in by_distance(&throng).into_iter().enumerate() {
                let body = &throng.bodies[&handle];
                assert!(
                    rank > 30 || spectator.is_exact(&throng, handle),
                    "rank {rank}"
                );
                if inside.contains(body.point) {
                    let (point, _, frame) = spectator.seen(&throng, handle).unwrap();
                    let age = throng.world.published().since(frame);
                    assert!(point.wrapping_sub(body.point).longest() <= 64 * (age as u32 + 1));
                    // One that changes pages may wait for the turns of both.
                    assert!(age <= 30, "{handle} is {age} frames old");
                    (late, looks) = (late + usize::from(age > 10), looks + 1);
                }
            }
        }
        assert!(late * 50 < looks, "{late} of {looks} were late");
        assert!(bytes / 100 < 1600, "{} bytes a frame", bytes / 100);
    }
}

#[test]
fn a_view_of_four_hundred_or_of_a_forest_is_exact_in_every_frame() {
    for (movers, trees) in [(400, 0), (100, 2000)] {
        let (mut throng, mut spectator) = (Throng::new(2, movers + trees, 140), Spectator::new(2));
        (throng.bodies.values_mut().skip(movers)).for_each(|tree| tree.speed = 0.0);
        for _ in 0..25 {
            throng.commit();
        }
        play(&mut throng, &mut spectator, 20);
        for _ in 0..30 {
            play(&mut throng, &mut spectator, 1);
            assert_eq!(spectator.faults(&throng), [0; 0]);
        }
    }
}

#[test]
fn a_view_holds_seventeen_thousand_whether_or_not_pages_can_have_them() {
    for shared_with in [None, Some("guild".into())] {
        let (mut throng, mut spectator) = (Throng::new(3, 17_000, 140), Spectator::new(3));
        (throng.bodies.values_mut()).for_each(|it| it.visibility.shared_with = shared_with.clone());
        throng.commit();
        for _ in 0..120 {
            throng.world.begin_tick(throng.world.tick() + 1);
            throng.world.publish();
            spectator.watch(&throng);
        }
        assert_eq!(spectator.faults(&throng), [0; 0]);
    }
}

#[test]
fn what_is_spawned_or_destroyed_nearby_shows_at_once_and_all_viewers_are_witnesses() {
    let (mut throng, mut spectator) = (Throng::new(4, 1500, 140), Spectator::new(4));
    play(&mut throng, &mut spectator, 40);
    for _ in 0..12 {
        let (order, eye) = (by_distance(&throng), throng.bodies[&0].point);
        let (near, far) = (order[20], order[1200]);
        let table = throng.world.table();
        let slots = [near, far, order[1300]].map(|it| table.find(throng.id(it)).unwrap());
        let subjects = slots.map(|slot| Some((slot, table.row(slot).generation)));
        let arrow = throng.spawn(eye.wrapping_add(Point::new(UNIT, 0, 0)));
        throng
            .bodies
            .retain(|handle, _| ![near, far].contains(handle));
        play(&mut throng, &mut spectator, 1);
        assert!(spectator.is_exact(&throng, arrow));
        assert_eq!(spectator.seen(&throng, near), None);

        let mut events = Subjects::default();
        let world = (&throng.world.entities, &spectator.crowd);
        events.reset(world, subjects.into_iter().chain([None]));
        assert_eq!(events.seen_by(world, &spectator.view), [0, 1, 2]);
    }
}

/// Does one thing at random to one marcher.
fn stir(throng: &mut Throng) {
    let (handle, somewhere, number) =
        (throng.anyone(), throng.anywhere(), throng.random.u64(2..99));
    match throng.random.u8(..12) {
        0 => _ = throng.spawn(somewhere),
        1 => _ = throng.bodies.remove(&handle),
        2 => {
            throng.body(handle).point = somewhere;
            throng.teleported.push(handle);
        }
        3 => throng.body(handle).speed = [0.0, 64.0, 400.0, 1200.0][number as usize % 4],
        4 => throng.body(handle).visibility.hidden ^= 1 << BANNER,
        5 => throng.body(handle).visibility.shared_with = (number < 50).then(|| "guild".into()),
        6 if number < 20 => throng.body(handle).visibility.restricted_to = Some("staff".into()),
        7 => throng.body(handle).values[BANNER] = Value::Unset,
        8 => throng.body(handle).values[PURSE] = Value::Uint(number),
        _ => throng.body(handle).values[BANNER] = Value::Uint(number),
    }
    // What is hidden has this value alone, so a leak cannot pass for an earlier value.
    if let Some(body) = throng.bodies.get_mut(&handle) {
        match (body.visibility.hidden, &body.values[BANNER]) {
            (0, Value::Uint(100)) => body.values[BANNER] = Value::Uint(1),
            (0, _) => {}
            _ => body.values[BANNER] = Value::Uint(100),
        }
    }
}

#[test]
fn on_any_line_nothing_flickers_or_leaks_and_the_view_is_exact_once_the_crowd_rests() {
    let seeds = std::env::var("QUADMESH_SEEDS").map_or(6, |it| it.parse().unwrap());
    let (mut crowded, mut despawned) = (0, 0);
    for seed in 0..seeds {
        let mut throng = Throng::new(seed, 900, [100, 260, 330][seed as usize % 3]);
        let mut spectator = Spectator::new(seed);
        (spectator.loss, spectator.lag) = [(0.0, 1), (0.15, 3)][seed as usize % 2];
        spectator.budget = [6400, 6400, 2000, 6400, 1000][seed as usize % 5];
        throng.body(0).speed = [64.0, 300.0][seed as usize / 2 % 2];
        // The last frame in which each was not plainly in view.
        let (mut outside, mut held) = (BTreeMap::new(), BTreeSet::new());
        for frame in 0..400 {
            throng.march();
            if seed % 4 == 1 {
                throng.strut();
            }
            (0..4).for_each(|_| stir(&mut throng));
            // The crowd is out of sight for a while.
            spectator.radius = if (240..270).contains(&frame) { 20 } else { 145 };
            throng.commit();
            let focus = spectator.focus(&throng);
            for (handle, body) in &throng.bodies {
                if !focus.contains(body.point) || body.visibility.restricted_to.is_some() {
                    outside.insert(*handle, frame);
                }
            }
            for event in spectator.watch(&throng) {
                match event {
                    Event::Entered(id) => assert!(held.insert(id)),
                    Event::Despawned { entity, .. } => {
                        assert!(
                            held.remove(&entity)
                                && !throng.bodies.contains_key(&throng.handle(entity))
                        );
                        despawned += 1;
                    }
                    Event::Left { entity, .. } => {
                        let handle = throng.handle(entity);
                        let had_cause =
                            !throng.bodies.contains_key(&handle) || outside.contains_key(&handle);
                        assert!(
                            held.remove(&entity) && had_cause,
                            "seed {seed}: {handle} flickers in frame {frame}"
                        );
                    }
                    _ => {}
                }
            }
            // An entity is excused until the client has caught up with its return.
            outside.retain(|handle, last| {
                let carried = spectator.seen(&throng, *handle).map(|it| it.2.0);
                carried.is_none_or(|carried| carried <= *last + 2)
            });
            for (id, _, values) in spectator
                .replica
                .entities()
                .filter(|it| it.0 != throng.id(0))
            {
                let is_set = |at: usize| values.get(at).is_some_and(|it| *it != Value::Unset);
                assert!(
                    !is_set(PURSE) && values.first() != Some(&Value::Uint(100)),
                    "{id} leaks"
                );
            }
            crowded += u64::from(spectator.view.is_crowded());
        }
        // Enough keep moving for the view to stay crowded, at first.
        let movers = Vec::from_iter(by_distance(&throng).into_iter().skip(1).step_by(2));
        for (handle, body) in &mut throng.bodies {
            body.speed = if movers.contains(handle) { 2.0 } else { 0.0 };
        }
        play(&mut throng, &mut spectator, 200);
        let faults = spectator
            .faults(&throng)
            .into_iter()
            .filter(|it| !movers.contains(it));
        assert_eq!(Vec::from_iter(faults), [0; 0], "seed {seed}");
        rest(&mut throng, &mut spectator, 150);
        assert_eq!(spectator.faults(&throng), [0; 0], "seed {seed}");

        let last = by_distance(&throng)[5];
        throng.body(last).point.x += 1;
        assert!(spectator.faults(&throng).contains(&last));
    }
    assert!(
        crowded > 200 * seeds && despawned > 30 * seeds,
        "{crowded}, {despawned}"
    );
}

#[test]
fn no_event_tells_of_an_entity_that_has_just_been_hidden_at_whatever_level() {
    let (mut throng, mut spectator) = (Throng::new(8, 1000, 140), Spectator::new(8));
    play(&mut throng, &mut spectator, 41);
    let hidden = Vec::from_iter(by_distance(&throng).into_iter().skip(1).step_by(20));
    for handle in &hidden {
        throng.body(*handle).visibility.restricted_to = Some("staff".into());
    }
    play(&mut throng, &mut spectator, 1);
    let (world, table) = (
        (&throng.world.entities, &spectator.crowd),
        throng.world.table(),
    );
    let slots = [0]
        .iter()
        .chain(&hidden)
        .map(|it| table.find(throng.id(*it)).unwrap());
    let mut events = Subjects::default();
    events.reset(
        world,
        slots.map(|slot| Some((slot, table.row(slot).generation))),
    );
    assert_eq!(events.seen_by(world, &spectator.view), [0]);
}

#[test]
fn what_is_destroyed_just_after_it_changed_pages_is_told_as_despawned() {
    let (mut throng, mut spectator) = (Throng::new(9, 1000, 100), Spectator::new(9));
    throng.body(0).point = Point::new(455 * UNIT, 455 * UNIT, 0);
    throng.body(0).speed = 0.0;
    let doomed =
        Vec::from_iter((0..10).map(|_| throng.spawn(Point::new(490 * UNIT, 540 * UNIT, 0))));
    doomed.iter().for_each(|it| throng.body(*it).speed = 0.0);
    play(&mut throng, &mut spectator, 120);
    let mut despawned = 0;
    for frame in 0..40 {
        if let Some(handle) = doomed.get(frame) {
            throng.body(*handle).point.x = 540 * UNIT;
        }
        frame
            .checked_sub(1)
            .and_then(|it| throng.bodies.remove(doomed.get(it)?));
        throng.march();
        throng.commit();
        let events = spectator.watch(&throng);
        despawned += events
            .iter()
            .filter(|it| matches!(it, Event::Despawned { .. }))
            .count();
    }
    assert_eq!(despawned, doomed.len());
}

#[test]
fn a_player_who_is_teleported_out_of_a_crowd_keeps_none_of_it() {
    let (mut throng, mut spectator) = (Throng::new(5, 1000, 140), Spectator::new(5));
    play(&mut throng, &mut spectator, 40);
    throng.body(0).point = Point::new(1500 * UNIT, 1500 * UNIT, 0);
    throng.teleported.push(0);
    play(&mut throng, &mut spectator, 1);
    assert!(spectator.replica.entities().count() < 50);
    play(&mut throng, &mut spectator, 60);
    assert_eq!(spectator.faults(&throng), [0; 0]);
    assert!(!spectator.view.is_crowded() && spectator.bytes < 16);
}

#[test]
fn far_fields_are_kept_current_and_the_others_come_when_they_rest() {
    let (mut throng, mut spectator) = (Throng::new(6, 1000, 140), Spectator::new(6));
    play(&mut throng, &mut spectator, 40);
    // It stays in the middle of its tile, so that it is never sent whole again.
    let eye = throng.bodies[&0].point;
    let spots = [480, 544].map(|at| Point::new(at * UNIT, 480 * UNIT, 0));
    let spot = spots
        .into_iter()
        .max_by_key(|it| it.wrapping_sub(eye).longest());
    let far = throng.spawn(spot.unwrap());
    throng.body(0).speed = 0.0;
    throng.body(far).speed = 2.0;
    play(&mut throng, &mut spectator, 40);
    for count in 2..42 {
        throng.body(far).values[..=BREATH].fill(Value::Uint(count));
        play(&mut throng, &mut spectator, 1);
        let (_, values, _) = spectator.seen(&throng, far).unwrap();
        assert!(values[BANNER] >= Value::Uint(count.saturating_sub(10)));
        assert_eq!(values[BREATH], Value::Uint(1));
    }
    play(&mut throng, &mut spectator, 21);
    assert_eq!(
        spectator.seen(&throng, far).unwrap().1[BREATH],
        Value::Uint(41)
    );
}

#[test]
fn what_turns_and_climbs_is_exact_on_any_line_and_takes_few_bytes() {
    for (loss, lag) in [(0.0, 1), (0.2, 3), (0.0, 9)] {
        let (mut throng, mut spectator) = (Throng::new(7, 30, 100), Spectator::new(7));
        (spectator.loss, spectator.lag) = (loss, lag);
        let (mut bytes, mut checked) = (0, 0);
        for _ in 0..300 {
            throng.march();
            throng.strut();
            throng
                .bodies
                .values_mut()
                .for_each(|it| it.values[BREATH] = Value::Unset);
            throng.commit();
            spectator.watch(&throng);
            bytes += spectator.bytes;
            for handle in throng.bodies.keys().copied() {
                if spectator
                    .seen(&throng, handle)
                    .is_some_and(|it| it.2 == throng.world.published())
                {
                    assert!(spectator.is_exact(&throng, handle));
                    checked += 1;
                }
            }
        }
        assert!(
            checked > 6000 && (lag > 1 || bytes < 10 * checked),
            "{bytes} bytes for {checked}"
        );
    }
}

#[test]
fn a_damaged_snapshot_of_a_crowd_is_refused_or_taken_and_never_a_panic() {
    let (mut throng, mut spectator) = (Throng::new(10, 600, 140), Spectator::new(10));
    let mut sent = Vec::new();
    for _ in 0..60 {
        throng.march();
        throng.strut();
        (0..4).for_each(|_| stir(&mut throng));
        throng.commit();
        spectator.watch(&throng);
        sent.append(&mut spectator.snapshots);
    }
    let (grid, mut refused) = (throng.world.rules().grid, 0);
    for _ in 0..150 {
        let mut replica = Replica::default();
        for mut snapshot in sent.clone() {
            if throng.random.u8(..6) == 0 {
                let at = throng.random.usize(..snapshot.len());
                snapshot[at] ^= throng.random.u8(1..);
            }
            refused += usize::from(replica.apply(&snapshot, &grid).is_err());
        }
    }
    assert!(refused > 500, "only {refused} were refused");
}

#[test]
fn nobody_is_drawn_with_a_jump_as_they_change_levels_and_pages() {
    // Ticks between the client's frames, and how far in the past it draws.
    for (interval, delay) in [(1, 3.0), (4, 12.0)] {
        let (mut throng, mut spectator) = (Throng::new(11, 800, 200), Spectator::new(11));
        (throng.bodies.values_mut().skip(1).step_by(10)).for_each(|it| it.speed = 192.0);
        let (grid, mut drawn) = (throng.world.rules().grid, BTreeMap::new());
        for frame in 0..300 {
            throng.march();
            throng.commit();
            if frame % interval == 0 {
                spectator.watch(&throng);
            }
            let time = throng.world.published().0 as f64 - delay;
            for (handle, body) in &throng.bodies {
                let at = spectator
                    .replica
                    .position_at(throng.id(*handle), &grid, time);
                let before = drawn.insert(*handle, at).flatten().filter(|_| frame > 60);
                let step = before.zip(at).map_or(0.0, |(from, to)| from.distance(to));
                let times = step * f64::from(UNIT) / body.speed;
                assert!(
                    times < 6.0,
                    "{handle} is drawn {times} times as fast in frame {frame} of one in {interval}"
                );
            }
        }
    }
}
