//! What a script asks of the connection itself.

use godot::prelude::*;
use quadmesh::Disconnect;
use quadmesh::client::{Connection, State};

use super::QuadmeshClient;
use crate::arguments::{self, Outcome, REFUSED, count, nested, rect, report};

#[godot_api(secondary)]
impl QuadmeshClient {
    /// Call it once for each `input_due`.
    #[func(gd_self)]
    fn send_input(this: Gd<Self>, input: PackedByteArray) -> bool {
        let sent = Self::session(&this).and_then(|session| session.send_input(input.as_slice()));
        report("send_input", sent).is_some()
    }

    #[func(gd_self)]
    fn send_command(this: Gd<Self>, body: PackedByteArray) -> i64 {
        let sent = Self::linked(&this, "send_command", |world| {
            Ok(world.send_command(body.as_slice())?)
        });
        sent.map_or(REFUSED, |command| command.number().cast_signed())
    }

    /// Proposes a newly instantiated scene as an entity, and adds it to the tree.
    #[func(gd_self)]
    fn propose_spawn(this: Gd<Self>, scene: Variant) -> i64 {
        nested("propose_spawn", || {
            Self::session(&this)?.propose_spawn(&scene)
        })
        .unwrap_or(REFUSED)
    }

    #[func(gd_self)]
    fn focus_around(this: Gd<Self>, radius: f64) -> bool {
        let focus =
            |world: &mut Connection| arguments::radius(radius).map(|it| world.focus_around(it));
        Self::linked(&this, "focus_around", focus).is_some()
    }

    #[func(gd_self)]
    fn focus_between(this: Gd<Self>, area: Rect2) -> bool {
        let focus = |world: &mut Connection| {
            arguments::corners(area).map(|[min, max]| world.focus_between(min, max))
        };
        Self::linked(&this, "focus_between", focus).is_some()
    }

    #[func(gd_self)]
    fn clear_focus(this: Gd<Self>) -> bool {
        let clear = |world: &mut Connection| {
            world.clear_focus();
            Ok(())
        };
        Self::linked(&this, "clear_focus", clear).is_some()
    }

    #[func(gd_self)]
    fn set_rate(this: Gd<Self>, hz: i64) -> bool {
        Self::linked(&this, "set_rate", |world| {
            count("a rate", hz).map(|hz| world.set_rate(hz))
        })
        .is_some()
    }

    #[func(gd_self)]
    fn get_state(this: Gd<Self>) -> GString {
        let state = Self::read(&this, "get_state", |world| match world.state() {
            State::Connecting => "connecting",
            State::Joined => "joined",
            State::Embarked => "embarked",
            State::Spectating => "spectating",
            State::Away => "away",
            _ => "closed",
        });
        state.unwrap_or("closed").into()
    }

    /// Empty, unless the daemon has ended the session.
    #[func(gd_self)]
    fn get_refusal(this: Gd<Self>) -> VarDictionary {
        let mut told = VarDictionary::new();
        let state = Self::read(&this, "get_refusal", |world| world.state().clone());
        if let Some(State::Closed(Disconnect::Refused(refusal))) = state {
            told.set("kind", refusal.kind.name());
            told.set("detail", refusal.detail.as_str());
            told.set(
                "game_version",
                refusal.game_version.as_deref().unwrap_or_default(),
            );
            told.set(
                "update_url",
                refusal.update_url.as_deref().unwrap_or_default(),
            );
        }
        told
    }

    #[func(gd_self)]
    fn get_bounds(this: Gd<Self>) -> Rect2 {
        Self::read(&this, "get_bounds", Connection::bounds)
            .flatten()
            .map(rect)
            .unwrap_or_default()
    }

    #[func(gd_self)]
    fn get_term(this: Gd<Self>) -> i64 {
        Self::read(&this, "get_term", Connection::term).map_or(0, u64::cast_signed)
    }

    #[func(gd_self)]
    fn get_stats(this: Gd<Self>) -> VarDictionary {
        let read = Self::read(&this, "get_stats", |world| {
            (world.stats(), world.round_trip())
        });
        let (stats, round_trip) = read.unwrap_or_default();
        let mut told = VarDictionary::new();
        told.set("round_trip", round_trip.unwrap_or_default().as_secs_f64());
        for (name, number) in [
            ("snapshots", stats.snapshots),
            ("payload_bytes", stats.payload_bytes),
            ("entity_updates", stats.entity_updates),
            ("corrections", stats.corrections),
            ("reconnects", stats.reconnects),
            ("inputs_applied", stats.inputs_applied),
        ] {
            told.set(name, number.cast_signed());
        }
        told
    }
}

impl QuadmeshClient {
    fn linked<T>(
        this: &Gd<Self>,
        call: &str,
        act: impl FnOnce(&mut Connection) -> Outcome<T>,
    ) -> Option<T> {
        report(
            call,
            Self::session(this).and_then(|session| session.with_link(act)),
        )
    }

    /// It is no error to ask a client that has not joined.
    fn read<T>(this: &Gd<Self>, call: &str, read: impl FnOnce(&Connection) -> T) -> Option<T> {
        report(
            call,
            Self::session(this).ok()?.with_link(|world| Ok(read(world))),
        )
    }
}
