//! What clients ask of a server: joins, commands and proposals. Each is answered once, in its step.
//! An answer that is refused can be given again.

use std::rc::{Rc, Weak};
use std::sync::Arc;

use godot::prelude::*;
use quadmesh::node::{Command, Join, Proposal, Step};

use super::Runner;
use crate::arguments::{Outcome, entity_number, nested};
use crate::scene::Kind;

struct Open<T> {
    runner: Weak<Runner>,
    request: T,
}

impl<T> Open<T> {
    fn new(runner: &Rc<Runner>, request: T) -> Rc<Self> {
        let runner = Rc::downgrade(runner);
        Rc::new(Self { runner, request })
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
                Ok(step.accept_join(&open.request, state, place)?)
            })
        })
    }

    #[func]
    fn reject(&self, reason: GString) -> bool {
        self.open.answer("reject", |runner| {
            runner.with_step(|step| Ok(step.reject_join(&self.open.request, &reason.to_string())?))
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
            runner.with_step(|step| Ok(step.accept_command(&self.open.request, reply.as_slice())?))
        })
    }

    #[func]
    fn reject(&self, reason: GString) -> bool {
        self.open.answer("reject", |runner| {
            runner
                .with_step(|step| Ok(step.reject_command(&self.open.request, &reason.to_string())?))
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
    about: Rc<Kind>,
    open: Rc<Open<Proposal>>,
}

#[godot_api]
impl QuadmeshProposal {
    /// Makes only the changes that `properties` names, where `"position"` names the move. A new
    /// entity is made only if it is of `new_kind`.
    #[func(gd_self)]
    fn accept(
        this: Gd<Self>,
        properties: PackedStringArray,
        #[opt(default = "")] new_kind: GString,
    ) -> bool {
        let (open, kind) = (this.bind().open.clone(), this.bind().about.clone());
        let (proposal, names) = (&open.request, properties.as_slice().iter());
        let names: Vec<_> = names.map(GString::to_string).collect();
        let (moves, names): (Vec<_>, Vec<_>) = names
            .iter()
            .map(String::as_str)
            .partition(|name| *name == "position");
        let position = proposal.position().filter(|_| !moves.is_empty());
        let accept = |step: &mut Step<'_>| -> Outcome<_> {
            Ok(step.accept_dynamic(proposal, &kind.class, &names, position)?)
        };
        open.answer("accept", |runner| {
            if proposal.is_new() && new_kind != kind.name() {
                let name = kind.name();
                return Err(
                    format!("it would make a new {name:?}, and new_kind is not that").into(),
                );
            }
            names
                .iter()
                .try_for_each(|name| kind.index_of(name).map(drop))?;
            match runner.stage.get(proposal.entity()) {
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
            runner.with_step(|step| {
                Ok(step.reject_proposal(&self.open.request, &reason.to_string())?)
            })
        })
    }
}

impl Runner {
    pub(super) fn offer_join(self: &Rc<Self>, join: Join) {
        let join = Gd::from_object(QuadmeshJoin {
            player: (&join.player).into(),
            data: join.data[..].into(),
            open: Open::new(self, join),
        });
        self.stage.emit("join_requested", vslice![join]);
    }

    pub(super) fn offer_command(
        self: &Rc<Self>,
        command: Command,
        spectator: Option<Arc<str>>,
    ) -> Outcome<()> {
        let avatar = command.avatar;
        let sender = avatar.and_then(|avatar| self.stage.get(avatar));
        let player = spectator.or_else(|| sender?.metadata.borrow().player.clone());
        let command = Gd::from_object(QuadmeshCommand {
            player: player.as_deref().unwrap_or_default().into(),
            body: command.body[..].into(),
            open: Open::new(self, command),
        });
        match avatar {
            Some(avatar) => self.deliver(avatar, "command_received", vslice![command])?,
            None => self.stage.emit("command_received", vslice![command]),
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
        let Some((kind, before, after)) = read else {
            let reason = "the server has no scene of that kind";
            return self.with_step(|step| Ok(step.reject_proposal(proposal, reason)?));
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
            about: kind.clone(),
            open: Open::new(self, proposal),
        });
        self.deliver(judge, "proposal_received", vslice![proposal])
    }
}
