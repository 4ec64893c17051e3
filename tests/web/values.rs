//! A field of every type, read and written in JavaScript.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use quadmesh::node::{Error, Event, Options, Step};
use quadmesh::{
    Blob, Deterministic, EntityError, EntityId, Position, Quantised, Rotation, Simulated, Vector,
};
use serde_json::json;

use crate::harness::{ThreadNode, take_turn};
use crate::page::Page;
use crate::{mesh_with_web_port, token};

const HERE: Position = Position::new(100.0, 100.0, 0.0);

quadmesh::record! {
    #[derive(Clone, Debug, PartialEq)]
    struct Item { name: String, count: u16 }
}

quadmesh::class! {
    #[derive(Debug, PartialEq)]
    struct Specimen as "specimen" {
        flag: bool => Everyone,
        tiny: i8 => Everyone,
        large: i64 => Everyone,
        word: u32 => Everyone,
        huge: u64 => Everyone,
        ratio: f32 => Everyone,
        precise: f64 => Everyone,
        heat: Quantised<4> => Everyone,
        way: Vector => Everyone,
        turn: Rotation => Everyone,
        title: String => Everyone,
        raw: Blob => Everyone,
        friend: EntityId => Everyone,
        absent: Option<u8> => Everyone,
        bags: BTreeMap<String, Vec<Item>> => Everyone,
    }
}

quadmesh::class! { struct Lift as "lift" { floor: u32 => Everyone } }

impl Deterministic for Lift {
    fn step(lift: &mut impl Simulated) -> Result<(), EntityError> {
        lift.set(Lift::floor, lift.get(Lift::floor).unwrap_or(0) + 1)
    }
}

/// As in `pages/specimen.js`.
fn sample() -> Specimen {
    let (name, count) = ("rope".into(), 3);
    Specimen {
        flag: true,
        tiny: i8::MIN,
        large: i64::MIN,
        word: u32::MAX,
        huge: u64::MAX,
        ratio: 0.5,
        precise: 0.1,
        heat: Quantised(-2.75),
        way: Vector([1.0, -2.5, 0.25]),
        turn: Rotation([0.5, -0.5, 0.5, 0.5]),
        title: "žluť".into(),
        raw: Blob(vec![0, 255]),
        friend: EntityId(7),
        absent: None,
        bags: BTreeMap::from([("left".into(), vec![Item { name, count }])]),
    }
}

fn handle(step: &mut Step<'_>, event: Event, proposed: &mut Vec<Specimen>) -> Result<(), Error> {
    match event {
        Event::Join(join) => {
            step.accept_join(join, &sample(), HERE)?;
            step.spawn(&Lift { floor: 0 }, HERE)?;
        }
        Event::Input { avatar, body, .. } => {
            let title = String::from_utf8_lossy(&body).into_owned();
            step.entity_mut(avatar)?.set(Specimen::title, title)?;
        }
        Event::Proposal(proposal) => {
            proposed.extend(step.proposed::<Specimen>(&proposal));
            step.accept_proposal::<Specimen>(proposal, &["tiny"], None)?;
        }
        Event::Command(command) => {
            step.notify(command.avatar.unwrap(), &command.body)?;
            step.reject_command(command, "not today")?;
        }
        _ => {}
    }
    Ok(())
}

#[test]
#[ignore = "needs a browser; scripts/test runs it"]
fn every_type_is_read_predicted_and_proposed_and_a_mistake_is_named() {
    let (_turn, (mesh, _)) = (take_turn(), mesh_with_web_port());
    let _daemon = mesh.start_daemon();
    let proposed = Arc::<Mutex<Vec<Specimen>>>::default();
    let (options, noted) = (Options::new("only").class::<Specimen>(), proposed.clone());
    let _node = ThreadNode::start(&mesh, options.deterministic::<Lift>(), move |step| {
        while let Some(event) = step.next_event() {
            handle(step, event, &mut noted.lock().unwrap())?;
        }
        Ok(())
    });
    let page = Page::open("specimen.js");
    let tokens = ["ada", "bob"].map(|player| token(&mesh, player));
    let failures = page.call("check", json!(tokens));
    assert_eq!(failures, json!(["planted: 1 is not 2"]));
    let changed = Specimen {
        tiny: 5,
        ..sample()
    };
    assert_eq!(*proposed.lock().unwrap(), [sample(), changed]);
}
