//! One session: each frame, the scenes are made to match the view, and events become signals.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;
use std::time::Instant;

use godot::prelude::*;
use quadmesh::client::{Connection, Entity, Event};
use quadmesh::{Client, EntityId};

use super::prediction::{GuessLoan, Interpolation};
use crate::arguments::{Outcome, bytes, entity_number, report};
use crate::entity::Host;
use crate::scene::{EntitySnapshot, Metadata, Role, ShowMode, Stage, State};

pub struct Session {
    pub stage: Stage,
    pub avatar: Cell<Option<EntityId>>,
    pub driven: Cell<Option<EntityId>>,
    /// The world's clock as of this frame, in ticks.
    pub(super) time: Cell<f64>,
    pub time_rate: Cell<f64>,
    pub shown_time: Cell<f64>,
    pub(super) interpolation: Cell<Option<Interpolation>>,
    pub(super) smooths_corrections: bool,
    pub guess: GuessLoan,
    client: RefCell<Client>,
    has_sent_input: Cell<bool>,
    is_polling: Cell<bool>,
}

impl Session {
    pub fn new(client: Client, stage: Stage, smooths_corrections: bool) -> Self {
        Self {
            stage,
            avatar: Cell::default(),
            driven: Cell::default(),
            time: Cell::default(),
            time_rate: Cell::new(1.0),
            shown_time: Cell::default(),
            interpolation: Cell::default(),
            smooths_corrections,
            guess: GuessLoan::default(),
            client: RefCell::new(client),
            has_sent_input: Cell::default(),
            is_polling: Cell::default(),
        }
    }

    /// Prediction runs scripts in here. If they asked for the connection too, they would hang.
    pub fn with_link<T>(&self, act: impl FnOnce(&mut Connection) -> Outcome<T>) -> Outcome<T> {
        let client = self.client.try_borrow_mut();
        let mut client =
            client.map_err(|_| "this cannot be done while an input is being predicted")?;
        act(&mut client.lock())
    }

    pub fn send_input(&self, input: &[u8]) -> Outcome<()> {
        self.with_link(|world| Ok(world.send_input_at(input, self.shown_time.get())?))?;
        self.has_sent_input.set(true);
        Ok(())
    }

    pub fn poll(self: &Rc<Self>, delay: f64) {
        // A script can send its host the notification of a frame.
        if !self.is_polling.replace(true) {
            report("in a frame", self.show_frame(delay));
            self.is_polling.set(false);
        }
    }

    fn show_frame(self: &Rc<Self>, delay: f64) -> Outcome<()> {
        let (events, snapshots) = self.with_link(|world| Ok(self.take_frame(world, delay)))?;
        if let Some(own) = snapshots
            .iter()
            .find(|snapshot| Some(snapshot.id) == self.driven.get())
        {
            self.stage.follow(own.state.position, self.stage.reach);
        }
        let predicted = self.predicted_group(&snapshots);
        let mode = |snapshot: &EntitySnapshot, _| {
            (!predicted.contains(&snapshot.id)).then_some(ShowMode::Changes)
        };
        let shown = (self.stage).show_all(&snapshots, &self.host(), mode, |_, show| show());
        report("showing an entity", shown);
        let mut despawned = HashSet::new();
        for event in events.into_iter().take_while(|_| !self.stage.is_closed()) {
            match event {
                Event::Despawned { entity, .. } => drop(despawned.insert(entity)),
                event => self.dispatch(event),
            }
        }
        self.stage.sweep(|entity| despawned.contains(&entity));
        for _ in 0..self.with_link(|world| Ok(world.inputs_due(Instant::now())))? {
            self.has_sent_input.set(false);
            if !self.stage.is_closed() {
                self.stage.emit("input_due", &[]);
            }
            if !self.has_sent_input.get() {
                break;
            }
        }
        self.predict(&snapshots, &predicted)
    }

    fn take_frame(&self, world: &mut Connection, delay: f64) -> (Vec<Event>, Vec<EntitySnapshot>) {
        let events = std::iter::from_fn(|| world.next_event()).collect();
        self.stage.tick_hz.set(world.tick_hz().unwrap_or(0));
        self.avatar.set(world.avatar().map(|avatar| avatar.id()));
        self.driven.set(world.driven().map(|driven| driven.id()));
        let time = world.time(Instant::now()).unwrap_or(world.frame().0 as f64);
        self.time.set(time);
        self.time_rate.set(world.time_rate());
        self.shown_time.set(time - delay);
        (
            events,
            world
                .entities()
                .filter_map(|entity| self.snapshot(entity))
                .collect(),
        )
    }

    pub(super) fn host(self: &Rc<Self>) -> Host {
        Host::Client(Rc::downgrade(self))
    }

    /// An entity is left out if its class has no scene here, or is too new for that scene.
    pub(super) fn snapshot(&self, entity: Entity<'_>) -> Option<EntitySnapshot> {
        let (id, kind) = (entity.id(), self.stage.kinds.named(entity.class())?.clone());
        let state = State {
            values: entity.read_dynamic(&kind.class)?,
            position: entity.position_at(self.shown_time.get()),
        };
        let metadata = Metadata {
            role: Role::Seen,
            space: entity.space(),
            parent: entity.parent(),
            tick: entity.tick(),
            is_avatar: self.avatar.get() == Some(id),
            node: Some(entity.node()),
            ..Metadata::default()
        };
        Some(EntitySnapshot {
            id,
            kind,
            state,
            metadata,
        })
    }

    fn check_scene(&self, avatar: EntityId) -> Outcome<()> {
        self.with_link(|world| match world.entity(avatar).map(|it| it.class()) {
            Some(kind) if self.stage.kinds.named(kind).is_none() => {
                Err(format!("`scenes` has none of the avatar's kind, {kind:?}").into())
            }
            _ => Ok(()),
        })
    }

    fn dispatch(&self, event: Event) {
        let stage = &self.stage;
        let tell = |entity, signal, arguments: &[Variant]| {
            stage
                .get_even_gone(entity)
                .inspect(|it| it.emit(signal, arguments));
        };
        match event {
            Event::Joined => stage.emit("joined", &[]),
            Event::Embarked(avatar) => match stage.get(avatar) {
                Some(avatar) => stage.emit("embarked", &[avatar.argument()]),
                None => drop(report("embarking", self.check_scene(avatar))),
            },
            Event::Spectating => stage.emit("spectating", &[]),
            Event::Disconnected(why) => {
                stage.emit("disconnected", vslice![why.to_string(), why.is_final()])
            }
            Event::ViewComplete => stage.emit("view_completed", &[]),
            Event::Outdated { entity, reason, .. } => {
                stage.emit("outdated", vslice![entity.0 as i64, reason])
            }
            Event::Teleported(entity) => {
                if self.driven.get() == Some(entity) {
                    self.interpolation.take();
                }
                tell(entity, "teleported", &[]);
            }
            Event::OwnerChanged(entity) => tell(entity, "owner_changed", &[]),
            Event::Notice { about, body, .. } => {
                about.inspect(|entity| tell(*entity, "notice_received", &[bytes(&body)]));
                stage.emit(
                    "notice_received",
                    vslice![about.map_or(0, entity_number), bytes(&body)],
                );
            }
            Event::Answer {
                command, outcome, ..
            } => {
                let command = command.number().cast_signed();
                match outcome {
                    Ok(reply) => stage.emit("command_accepted", vslice![command, bytes(&reply)]),
                    Err(reason) => stage.emit("command_rejected", vslice![command, reason]),
                }
            }
            Event::Unanswered(command) => stage.emit(
                "command_unanswered",
                vslice![command.number().cast_signed()],
            ),
            Event::Durable(command) => {
                stage.emit("command_durable", vslice![command.number().cast_signed()])
            }
            // The whole view is read each frame, so nothing hangs on its own events.
            _ => {}
        }
    }
}
