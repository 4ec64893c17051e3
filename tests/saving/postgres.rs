//! The tests of the embedded store that are about no file, again on PostgreSQL.

use crate::harness::{Mesh, Postgres};
use crate::{TOWN, backups, crashes, faults, formats, history, journal, kills, pages, restarts};
use crate::{freeze, lasting, sleep, start_town};

macro_rules! on_postgres {
    ($($module:ident::$test:ident,)*) => {$(
        #[test]
        #[ignore = "needs PostgreSQL; scripts/test runs it"]
        fn $test() {
            Postgres::behind_every_mesh($module::$test);
        }
    )*};
}

on_postgres! {
    backups::a_backup_of_a_busy_daemon_is_a_cut_from_after_it_was_asked_for,
    backups::a_running_a_crashed_and_a_stopped_daemon_give_the_same_world,
    backups::a_world_that_is_put_back_in_place_takes_no_session_or_command_from_the_one_it_replaces,
    backups::restore_takes_only_a_whole_backup_and_only_into_an_empty_store,
    backups::only_force_replaces_a_backup_that_holds_what_the_new_one_does_not,
    crashes::after_each_of_many_kills_under_load_the_audits_hold_and_nothing_durable_is_lost,
    crashes::a_command_that_a_crash_undid_runs_again_and_one_that_was_saved_does_not,
    faults::a_store_from_a_newer_build_is_refused_by_name_and_left_untouched,
    faults::the_log_says_whether_the_world_is_new_and_where_it_is,
    faults::a_world_whose_secret_is_missing_is_refused_and_no_secret_is_made,
    formats::the_files_of_every_format_so_far_open_whole,
    history::an_entitys_changes_are_told_with_their_nodes_through_crashes_and_its_end,
    history::a_restore_to_an_earlier_time_undoes_what_followed_but_for_erasures,
    history::what_is_older_than_the_history_is_deleted,
    journal::a_row_that_is_changed_or_gone_is_refused_by_name_and_no_row_changes,
    journal::no_new_world_is_made_beside_the_history_of_a_lost_one_which_can_be_restored_in_place,
    kills::no_snapshot_answer_or_dump_is_undone_by_kills_at_random_moments,
    kills::no_player_who_predicts_is_corrected_after_kills_at_random_moments,
    pages::a_store_holds_what_its_checkpoints_add_up_to,
    pages::a_page_that_is_stale_missing_or_extra_is_found_out,
    restarts::across_sigterm_the_world_has_the_same_entities_positions_fields_and_mail,
    restarts::a_stop_in_full_swing_keeps_every_step_that_was_seen,
    restarts::a_saved_world_opens_with_larger_bounds_but_not_with_smaller_ones_or_another_resolution,
    sleep::sleepers_are_in_dumps_backups_and_the_history_and_come_back_after_a_crash,
    sleep::an_erased_player_leaves_the_archive_whose_old_packs_go_with_the_history,
    sleep::old_packs_go_with_the_history_even_if_no_term_lasts_that_long,
    sleep::a_restore_to_a_time_before_an_archived_player_was_erased_leaves_them_out,
    sleep::a_damaged_pack_is_named_and_no_dump_or_backup_passes_for_whole,
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_world_moves_into_postgres_from_a_running_daemon_and_back_from_a_stopped_one() {
    let (embedded, shared) = (Mesh::new(TOWN), Mesh::new(TOWN));
    let database = Postgres::shared().database();
    shared.configure(&format!("store.url = '{}'", database.url()));
    let said = shared.run(&["backup", "none"]).expect_code(1).stderr;
    assert!(said.contains("holds no world") && database.digest().is_none());

    let [_daemon, node] = start_town(&embedded, 200);
    let world = freeze(&embedded, node);
    let file = shared.path("there");
    let file = file.to_str().unwrap();
    embedded.run(&["backup", file]).expect_success();
    shared.run(&["restore", file]).expect_success();
    let mut daemon = shared.start_daemon();
    assert_eq!(lasting(&shared.world()), lasting(&world));
    shared.run(&["restore", file]).expect_code(2);
    daemon.stop().expect_success();

    shared.run(&["backup", "back"]).expect_success();
    let copy = backups::restored(&shared, "back");
    let _daemon = copy.start_daemon();
    assert_eq!(lasting(&copy.world()), lasting(&world));
}
