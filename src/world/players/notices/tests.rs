use super::*;
use crate::model::limits::MAX_BODY_BYTES;
use crate::model::{Mail, Tick};
use crate::world::persistence::NOTICES;
use crate::world::{Pages, World};

fn unread(world: &World, id: SessionId) -> Vec<(u64, Notice)> {
    let notices = world.players.notices(world.players.session(id).unwrap(), 0);
    notices.map(|(number, it)| (number, it.clone())).collect()
}

fn bytes_of<'a>(pages: impl IntoIterator<Item = &'a Bytes>) -> usize {
    pages.into_iter().map(Bytes::len).sum()
}

#[test]
fn chat_for_a_thousand_away_players_is_written_once() {
    let (mut world, mut pages) = (World::for_tests(), Pages::new());
    for player in 0..1000 {
        let id = world.log_in_for_tests(&player.to_string());
        world.go_away(id, 0);
    }
    world.checkpoint().apply_to(&mut pages);
    let before = bytes_of(pages.values());
    for _ in 0..300 {
        for _ in 0..10 {
            let mailer = &mut world.mailboxes.with(&mut world.entities);
            world.players.tell_group(mailer, None, vec![7; 100].into());
        }
        let checkpoint = world.checkpoint();
        let written = bytes_of(checkpoint.pages.iter().map(|page| &page.1));
        assert!((1000..1200).contains(&written), "{written} bytes");
        checkpoint.apply_to(&mut pages);
    }
    assert!(bytes_of(pages.values()) - before < 360_000);
    let opened = World::open((*world.rules(), 8), &pages, 0, 0).unwrap();
    assert_eq!(unread(&opened, SessionId(1000)).len(), 3000);
}

#[test]
fn the_store_gives_each_session_back_just_what_it_had_not_read() {
    let mut rng = fastrand::Rng::with_seed(18);
    let (mut world, mut pages) = (World::for_tests(), Pages::new());
    for round in 0..300 {
        for _ in 0..rng.usize(..20) {
            let name = rng.u8(..8).to_string();
            let body = Bytes::from(vec![round as u8; rng.usize(..MAX_BODY_BYTES / 4)]);
            let Some(id) = world.players.session_of(&name) else {
                world.log_in_for_tests(&name);
                continue;
            };
            let mailer = &mut world.mailboxes.with(&mut world.entities);
            match rng.u8(..20) {
                0 => world.log_out(id, 0),
                1 => drop(world.log_in_for_tests(&name)),
                2 => drop(world.players.groups.add("owls".into(), name.into())),
                3..6 => world.players.tell_group(mailer, None, body),
                6..8 => world.players.tell_group(mailer, Some("owls"), body),
                8..11 => world.players.tell_addressee(mailer, id, EntityId(9), body),
                11..13 => world.players.answer(mailer, (id, 1), Ok(body)),
                _ => {
                    let read = world.players.session(id).unwrap().notices_read + rng.u64(..8);
                    world.players.notices_read(id, read);
                }
            }
        }
        match rng.u8(..20) {
            0 => world.persistence.make_next_checkpoint_whole(),
            _ => world.checkpoint().apply_to(&mut pages),
        }
        world.checkpoint().apply_to(&mut pages);
        let opened = World::open((*world.rules(), 8), &pages, 0, 0).unwrap();
        assert!(
            opened
                .players
                .sessions
                .open
                .keys()
                .eq(world.players.sessions.open.keys())
        );
        for id in world.players.sessions.open.keys() {
            assert_eq!(unread(&opened, *id), unread(&world, *id), "round {round}");
        }
        let stored = bytes_of(pages.range(NOTICES..).map(|page| page.1));
        assert!(stored <= 2 * world.players.sessions.log.bytes());
    }
}

#[test]
fn when_all_outboxes_together_are_full_those_furthest_behind_end() {
    static BODY: Bytes = Bytes::from_static(&[7; MAX_BODY_BYTES]);
    let mut world = World::for_tests();
    let ids: Vec<_> = (0..100)
        .map(|it| world.log_in_for_tests(&it.to_string()))
        .collect();
    for id in &ids {
        let (players, mailer) = (
            &mut world.players,
            &mut world.mailboxes.with(&mut world.entities),
        );
        for _ in 0..200 {
            players.tell_addressee(mailer, *id, EntityId(9), BODY.clone());
        }
        assert!(world.players.sessions.log.bytes() <= MAX_NOTICE_BYTES);
    }
    let ended = world.players.take_ended_sessions();
    assert!((20..35).contains(&ended.len()), "{}", ended.len());
    assert!(ended.iter().map(|it| &it.0).eq(&ids[..ended.len()]));
    let waiting = world.mailboxes.waiting(&world.entities, EntityId::WORLD);
    let returned = waiting.filter(|mail| matches!(mail, Mail::Returned(_)));
    assert_eq!(returned.count(), 200 * ended.len());
}

#[test]
fn a_session_expires_though_a_late_daemon_never_stops_at_a_whole_second() {
    let mut world = World::for_tests();
    let id = world.log_in_for_tests("ann");
    world.go_away(id, 0);
    (0..3100).for_each(|turn| world.begin_tick(Tick(2 * turn + 1)));
    assert!(world.players.session(id).is_none());
}
