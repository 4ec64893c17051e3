//! An operator finds, reads and edits what sleeps.

use quadmesh::daemon::EntitySearch;
use quadmesh::model::FieldType;
use quadmesh::world::EntityEdit;
use quadmesh::{EntityId, Place, Simulated, Target};

use super::wood::{TREES, Walker, Wood, at};
use crate::edits::{edit, revision};
use crate::scene::SECOND;

/// Lets the world run for so many ticks between two slices.
fn find(wood: &mut Wood, mut search: EntitySearch, ticks: u64) -> Vec<EntityId> {
    let mut found = Vec::new();
    loop {
        let (slice, next) = wood.ask(|daemon| daemon.search(&search)).unwrap();
        assert!(slice.dump.entities.len() <= search.limit);
        found.extend(slice.dump.entities.iter().map(|entity| entity.id));
        let Some(next) = next else { return found };
        search.after = next;
        wood.run_ticks(ticks);
    }
}

fn of_class(class: &str, limit: usize) -> EntitySearch {
    let class = Some(class.to_owned());
    EntitySearch {
        class,
        limit,
        ..EntitySearch::default()
    }
}

#[test]
fn a_search_gives_each_entity_once_while_they_wake_and_fall_asleep() {
    let mut wood = Wood::new();
    let walker = wood.spawn_walker(at(0.0));
    wood.change(walker, |it| it.set(Walker::speed, 8.0));
    let (found, mut trees) = (find(&mut wood, of_class("tree", 3), 3), wood.trees.clone());
    trees.sort();
    assert_eq!(found, trees);
    assert!(wood.position(walker).unwrap().x > 1500.0);
}

#[test]
fn a_search_by_class_box_key_or_node_reads_the_archive_and_wakes_nothing() {
    let mut wood = Wood::new();
    let (ada, avatar) = wood.join("ada", 300.0);
    wood.archive(ada);
    wood.await_sleepers(TREES);
    let any = EntitySearch {
        limit: 100,
        ..EntitySearch::default()
    };
    let mut near = [&wood.trees[29..=31], &[avatar]].concat();
    near.sort();
    let area = Some([[285.0, 0.0], [315.0, 101.0]]);
    let (key, node) = (Some("tree 7".to_owned()), Some("a".to_owned()));
    for (search, expected) in [
        (of_class("walker", 100), vec![avatar]),
        (
            EntitySearch {
                area,
                ..any.clone()
            },
            near,
        ),
        (
            EntitySearch {
                key: key.clone(),
                ..any.clone()
            },
            vec![wood.trees[7]],
        ),
        (
            EntitySearch {
                key,
                area,
                ..any.clone()
            },
            vec![],
        ),
        (
            EntitySearch {
                node,
                ..of_class("tree", 100)
            },
            vec![],
        ),
    ] {
        assert_eq!(find(&mut wood, search, 0), expected);
    }
    assert_eq!(wood.world().entities.count(), 0);
}

#[test]
fn a_sleeper_is_edited_moved_or_deleted_and_an_archived_avatars_mail_is_read() {
    let mut wood = Wood::new();
    let [moved, deleted] = [wood.trees[5], wood.trees[6]];
    let heard = ("heard", vec!["mended".to_owned()].to_value());
    let revision = EntityEdit::Revise(revision(&wood, moved, heard, Some(1500.0)));
    edit(&mut wood, moved, &revision).unwrap();
    edit(&mut wood, deleted, &EntityEdit::Delete).unwrap();
    wood.await_sleepers(TREES - 1);
    wood.restart();
    assert_eq!(wood.find(deleted), None);
    let (ada, avatar) = wood.join("ada", 1500.0);
    wood.run_until("the moved tree", |stage| stage.sees(ada, moved));
    assert_eq!(wood.heard_by(moved), ["mended"]);

    wood.on_owner(avatar, move |step| {
        step.set_timer(avatar, "rent", step.tick() + 9999, b"")
            .unwrap()
    });
    wood.archive(ada);
    let letter = wood.ask(|it| it.post_letter("k", Target::player("ada"), "hello".into()));
    letter.unwrap().unwrap();
    wood.run_for(4 * SECOND);
    let mailbox = wood.ask(|it| it.mailbox(avatar, 10)).unwrap().unwrap();
    assert!(wood.world().table().find(avatar).is_none());
    let last = mailbox.mail.last().unwrap();
    assert_eq!(
        (last.kind(), &last.body().unwrap()[..]),
        ("letter", &b"hello"[..])
    );
    assert_eq!(
        (mailbox.waiting, &*mailbox.timers[0].name),
        (mailbox.mail.len(), "rent")
    );
}

#[test]
fn a_search_names_damage_and_the_way_past_it() {
    let mut wood = Wood::new();
    wood.referee = None;
    let walker = wood.spawn_walker(Place::NOWHERE);
    wood.store.disk.packs.all().clear();
    let mut search = EntitySearch {
        after: EntityId::WORLD,
        limit: 100,
        ..EntitySearch::default()
    };
    let (mut errors, mut found) = (0, Vec::new());
    loop {
        match wood.ask(|daemon| daemon.search(&search)) {
            Ok((slice, next)) => {
                found.extend(slice.dump.entities.iter().map(|entity| entity.id));
                let Some(next) = next else { break };
                search.after = next;
            }
            Err(error) => {
                let past = error
                    .to_string()
                    .split_once("after=")
                    .unwrap()
                    .1
                    .parse()
                    .unwrap();
                assert!(past > search.after.0, "{error}");
                (search.after, errors) = (EntityId(past), errors + 1);
            }
        }
    }
    assert!(
        errors > 0 && found == [walker],
        "{errors} errors, and {found:?}"
    );
}
