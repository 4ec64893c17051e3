//! The start-up order, as a game uses it.

use std::time::Duration;

use quadmesh::startup::{Error, Startup, System};

type Log = Vec<String>;

/// It logs `+name` as it starts, `name` once it is ready at the second look, and `-name`.
fn system(name: &'static str) -> System<Log> {
    let note = move |mark: &'static str| {
        move |log: &mut Log| {
            log.push(format!("{mark}{name}"));
            Ok(())
        }
    };
    let mut looked = false;
    let is_ready = move |log: &mut Log| match std::mem::replace(&mut looked, true) {
        true => note("")(log).map(|()| true),
        false => Ok(false),
    };
    let system = System::new(name).start(note("+")).stop(note("-"));
    system.until_ready(is_ready)
}

#[test]
fn each_system_waits_for_those_before_it_and_they_stop_in_reverse() {
    let parts = system("b").subsystem(system("x").subsystem(system("deep")));
    let order = [system("a"), parts.subsystem(system("y")), system("c")];
    let (mut startup, mut awaited) = (Startup::new(Log::new(), order), Vec::new());
    while !startup.poll().unwrap() {
        awaited.push(startup.waiting_for().unwrap().to_owned());
    }
    assert_eq!(awaited, ["a", "b/x/deep", "b/x", "b/y", "b", "c"]);
    startup.stop().unwrap();
    let expected = "+a a +b +x +deep deep x +y y b +c c -c -y -deep -x -b -a";
    assert_eq!(startup.state().join(" "), expected);
    assert!(matches!(startup.start(), Err(Error::Stopped)));
}

#[test]
fn a_timeout_names_the_part_that_is_late_and_stops_what_was_started() {
    let (short, long) = (Duration::from_millis(5), Duration::MAX);
    for (own, parents) in [(short, long), (long, short)] {
        let late = system("paths").until_ready(|_| Ok(false)).timeout(own);
        let terrain = system("terrain").subsystem(late).timeout(parents);
        let mut startup = Startup::new(Log::new(), [system("a"), terrain, system("never")]);
        let said = startup.start().unwrap_err().to_string();
        assert_eq!(said, "terrain/paths was not ready within 5ms");
        let expected = "+a a +terrain +paths -paths -terrain -a";
        assert_eq!(startup.state().join(" "), expected);
    }
}

#[test]
fn a_system_that_fails_to_start_is_named_and_only_those_before_it_are_stopped() {
    let broken = system("b").start(|_| Err("no disk".into()));
    let mut startup = Startup::new(Log::new(), [system("a"), broken, system("never")]);
    assert_eq!(
        startup.start().unwrap_err().to_string(),
        "b failed: no disk"
    );
    assert_eq!(startup.state().join(" "), "+a a -a");
}

#[test]
fn a_system_that_does_not_stop_is_named_and_holds_up_no_other_for_ever() {
    let stuck = System::new("stuck").until_stopped(|_| Ok(false));
    let order = [system("a"), stuck.timeout(Duration::from_millis(5))];
    let mut startup = Startup::new(Log::new(), order);
    startup.start().unwrap();
    let said = startup.stop().unwrap_err().to_string();
    assert_eq!(said, "stuck did not stop within 5ms");
    assert_eq!(startup.state().join(" "), "+a a -a");
}
