//! What clients ask of a server: joins, commands and proposals. Each is answered once, in its step.

use std::cell::Cell;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use godot::prelude::*;
use quadmesh::model::limits::MAX_BODY_BYTES;
use quadmesh::node::{Command, Join, Proposal};

use super::Runner;
use crate::arguments::{Outcome, entity_id, entity_number, nested};

const BROKE_A_STEP: &str = "the server's script failed on this";

struct Open<T> {
    runner: Weak<Runner>,
    request: Cell<Option<T>>,
}

impl<T> Open<T> {
    fn new(runner: &Rc<Runner>, request: T) -> Rc<Self> {
        let (runner, request) = (Rc::downgrade(runner), Cell::new(Some(request)));
        Rc::new(Self { runner, request })
    }

    fn take(&self) -> Outcome<T> {
        Ok(self.request.take().ok_or("it has been answered already")?)
    }

    fn answer(&self, call: &str, act: impl FnOnce(&Rc<Runner>) -> Outcome<()>) -> bool {
        nested(call, || {
            act(&self.runner.upgrade().ok_or("the server has stopped")?)
        })
        .is_some()
    }
}

/// A player who has no avatar has logged in.
#[derive(GodotClass)]
#[class(no_init)]
pub struct QuadmeshJoin {
    #[var(no_set)]
    player: GString,
    #[var(no_set)]
    data: PackedByteArray,
    open: Rc<Open<Join>>,
}

#[godot_api]
impl QuadmeshJoin {
    #[func(gd_self)]
    fn accept(this: Gd<Self>, scene: Variant, #[opt(default = 0)] space: i64) -> bool {
        let open = this.bind().open.clone();
        open.answer("accept", |runner| {
            runner.create((&scene, space), |step, state, place| {
                Ok(step.accept_join(open.take()?, state, place)?)
            })
        })
    }

    #[func]
    fn reject(&self, reason: GString) -> bool {
        self.open.answer("reject", |runner| {
            runner.with_step(|step| Ok(step.reject_join(self.open.take()?, &reason.to_string())?))
        })
    }
}

#[derive(GodotClass)]
#[class(no_init)]
pub struct QuadmeshCommand {
    /// Empty for an admin.
    #[var(no_set)]
    player: GString,
    #[var(no_set)]
    body: PackedByteArray,
    open: Rc<Open<Command>>,
}

#[godot_api]
impl QuadmeshCommand {
    #[func]
    fn accept(&self, reply: PackedByteArray) -> bool {
        self.open.answer("accept", |runner| {
            // Asked here, so that the command can still be answered otherwise.
            if reply.len() > MAX_BODY_BYTES {
                return Err(quadmesh::node::Error::BodyTooLarge.into());
            }
            runner.with_step(|step| Ok(step.accept_command(self.open.take()?, reply.as_slice())?))
        })
    }

    #[func]
    fn reject(&self, reason: GString) -> bool {
        self.open.answer("reject", |runner| {
            runner
                .with_step(|step| Ok(step.reject_command(self.open.take()?, &reason.to_string())?))
        })
    }
}

#[derive(GodotClass)]
#[class(no_init)]
pub struct QuadmeshProposal {
    #[var(no_set)]
    avatar: i64,
    #[var(no_set)]
    entity: i64,
    #[var(no_set)]
    kind: GString,
    #[var(no_set)]
    is_new: bool,
    /// The properties that would change, by name, and `position` if it would.
    #[var(no_set)]
    changes: VarDictionary,
    open: Rc<Open<Proposal>>,
}

#[godot_api]
impl QuadmeshProposal {
    #[func(gd_self)]
    fn accept(this: Gd<Self>) -> bool {
        let (open, entity) = (this.bind().open.clone(), this.bind().entity);
        // A script sees the position among the changes.
        let accept = |step: &mut quadmesh::node::Step<'_>| -> Outcome<_> {
            let proposal = open.take()?;
            let position = proposal.position();
            Ok(step.accept_proposal(proposal, position)?)
        };
        open.answer("accept", |runner| {
            match runner.stage.get(entity_id(entity)) {
                Some(instance) => runner.rearrange(&instance, |step, _| accept(step).map(drop)),
                None => {
                    let entity = runner.with_step(accept)?;
                    runner.faults.note(runner.refresh(entity));
                    Ok(())
                }
            }
        })
    }

    #[func]
    fn reject(&self, reason: GString) -> bool {
        self.open.answer("reject", |runner| {
            runner
                .with_step(|step| Ok(step.reject_proposal(self.open.take()?, &reason.to_string())?))
        })
    }
}

impl Runner {
    pub(super) fn offer_join(self: &Rc<Self>, join: Join) -> Outcome<()> {
        let print = ("join", join.player.clone());
        let join = Gd::from_object(QuadmeshJoin {
            player: (&join.player).into(),
            data: join.data[..].into(),
            open: Open::new(self, join),
        });
        if !self
            .faults
            .unless_suspect(print, || self.stage.emit("join_requested", vslice![join]))
        {
            join.bind().reject(BROKE_A_STEP.into());
        }
        Ok(())
    }

    pub(super) fn offer_command(
        self: &Rc<Self>,
        command: Command,
        spectator: Option<Arc<str>>,
    ) -> Outcome<()> {
        let avatar = command.avatar;
        let sender = avatar.and_then(|avatar| self.stage.get(avatar));
        let player = spectator.or_else(|| sender?.facts.borrow().player.clone());
        let print = ("command", player.clone(), command.body.clone());
        let command = Gd::from_object(QuadmeshCommand {
            player: player.as_deref().unwrap_or_default().into(),
            body: command.body[..].into(),
            open: Open::new(self, command),
        });
        let offer = || match avatar {
            Some(avatar) => {
                self.faults
                    .note(self.deliver(avatar, "command_received", vslice![command]))
            }
            None => self.stage.emit("command_received", vslice![command]),
        };
        if !self.faults.unless_suspect(print, offer) {
            command.bind().reject(BROKE_A_STEP.into());
        }
        Ok(())
    }

    pub(super) fn offer_proposal(self: &Rc<Self>, proposal: Proposal) -> Outcome<()> {
        let (avatar, entity, is_new) = (proposal.avatar(), proposal.entity(), proposal.is_new());
        let judge = if is_new { avatar } else { entity };
        self.visit(&*self.addressee(judge)?);
        self.save_id(Some(judge))?;
        let read = self.with_step(|step| {
            Ok(self.stage.kinds.all().iter().rev().find_map(|kind| {
                let after = step.proposed_dynamic(&proposal, &kind.class)?;
                let before = step
                    .entity(entity)
                    .and_then(|it| it.read_dynamic(&kind.class));
                Some((kind, before.unwrap_or_default(), after))
            }))
        })?;
        // The SDK rejects one about a class that this server lacks.
        let Some((kind, before, after)) = read else {
            return Ok(());
        };
        let mut changes = VarDictionary::new();
        for (index, (property, value)) in kind.properties.iter().zip(&after).enumerate() {
            if before.get(index) != Some(value) {
                changes.set(property.field.name.as_str(), &property.decode(value));
            }
        }
        if let Some(position) = proposal.position() {
            changes.set("position", &self.stage.to_local(position, kind.axes));
        }
        let proposal = Gd::from_object(QuadmeshProposal {
            avatar: entity_number(avatar),
            entity: entity_number(entity),
            kind: kind.name().into(),
            is_new,
            changes,
            open: Open::new(self, proposal),
        });
        let offer = || {
            self.faults
                .note(self.deliver(judge, "proposal_received", vslice![proposal]))
        };
        if !self
            .faults
            .unless_suspect(("proposal", avatar, entity), offer)
        {
            proposal.bind().reject(BROKE_A_STEP.into());
        }
        Ok(())
    }
}
