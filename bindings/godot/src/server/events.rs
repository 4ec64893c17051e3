//! A step's events, as signals.

use std::fmt::Debug;
use std::rc::Rc;

use godot::prelude::*;
use quadmesh::EntityId;
use quadmesh::node::{BounceReason, Event, Presence, Returned, Terrain, TransferRefusal};

use super::Runner;
use crate::arguments::{Outcome, bytes, entity_number, rect, target_variant};
use crate::scene::{APPLY_INPUT, Instance};

impl Runner {
    pub(super) fn dispatch(self: &Rc<Self>, event: Event) -> Outcome<()> {
        let stage = &self.stage;
        match event {
            Event::Reset => stage.emit("reset", &[]),
            Event::RegionChanged => stage.emit("region_changed", &[]),
            Event::WorldCreated => stage.emit("world_created", &[]),
            Event::Gained { entity, reason, .. } => {
                self.hand_over(entity, "gained", reason.name().to_variant())
            }
            Event::Lost {
                entity,
                is_parked: parked,
                ..
            } => self.hand_over(entity, "lost", parked.to_variant()),
            Event::Transfer {
                transfer, outcome, ..
            } => {
                let refusal = outcome.err().map_or("", refusal_name);
                stage.emit(
                    "transfer_settled",
                    vslice![transfer.number().cast_signed(), refusal],
                );
            }
            Event::LoadTerrain(terrain) => self.load(terrain),
            Event::UnloadTerrain(terrain) => self.unload(&terrain),
            Event::Watched {
                target,
                entity,
                is_online: online,
                ..
            } => {
                let entity = entity.map_or(0, entity_number);
                stage.emit("watched", vslice![target_variant(&target), entity, online]);
            }
            Event::DeadLetter { from, to, body, .. } => {
                stage.emit(
                    "dead_letter",
                    vslice![
                        entity_number(from.unwrap_or_default()),
                        target_variant(&to),
                        bytes(&body)
                    ],
                );
            }
            Event::Returned(returned) => self.give_back(returned)?,
            Event::Join(join) => self.offer_join(join),
            Event::Command(command) => self.offer_command(command, None)?,
            Event::Spectator {
                player, command, ..
            } => self.offer_command(command, Some(player))?,
            Event::Proposal(proposal) => self.offer_proposal(proposal)?,
            Event::Input {
                driven,
                body,
                shown,
                ..
            } => self.apply_input(driven, &body, shown)?,
            mail => self.dispatch_mail(mail)?,
        }
        Ok(())
    }

    fn dispatch_mail(self: &Rc<Self>, event: Event) -> Outcome<()> {
        match event {
            Event::Message {
                entity, from, body, ..
            } => self.deliver(
                entity,
                "message_received",
                vslice![entity_number(from), bytes(&body)],
            ),
            Event::Bounce {
                entity,
                to,
                body,
                reason,
                ..
            } => {
                let arguments = vslice![target_variant(&to), bytes(&body), bounce_name(reason)];
                self.deliver(entity, "message_bounced", arguments)
            }
            Event::Letter { entity, body, .. } => {
                self.deliver(entity, "letter_received", &[bytes(&body)])
            }
            Event::Woke { entity, slept, .. } => {
                self.deliver(entity, "woke", vslice![slept.cast_signed()])
            }
            Event::Timer {
                entity, name, body, ..
            } => self.deliver(entity, "timer_fired", vslice![&*name, bytes(&body)]),
            Event::Keyed {
                entity,
                key,
                keyed,
                is_new,
                ..
            } => self.deliver(
                entity,
                "keyed",
                vslice![&*key, entity_number(keyed), is_new],
            ),
            Event::Bound { entity, player, .. } => {
                self.refresh(entity)?;
                self.deliver(
                    entity,
                    "bound",
                    vslice![player.as_deref().unwrap_or_default()],
                )
            }
            Event::Presence {
                avatar,
                presence,
                data,
                ..
            } => self.deliver(
                avatar,
                "presence_changed",
                vslice![presence_name(presence), bytes(&data)],
            ),
            event => unknown(&event),
        }
    }

    fn give_back(&self, returned: Returned) -> Outcome<()> {
        let stage = &self.stage;
        match returned {
            Returned::Keyed {
                asker,
                key,
                keyed,
                is_new,
                ..
            } => {
                let [asker, keyed] = [asker, keyed].map(entity_number);
                stage.emit("keyed_returned", vslice![asker, &*key, keyed, is_new]);
            }
            Returned::Notice { avatar, body, .. } => stage.emit(
                "notice_returned",
                vslice![entity_number(avatar), bytes(&body)],
            ),
            Returned::Membership { group, player, .. } => {
                stage.emit("membership_returned", vslice![&*group, &*player])
            }
            Returned::Kick { player, .. } => stage.emit("kick_returned", vslice![&*player]),
            returned => return unknown(&returned),
        }
        Ok(())
    }

    fn hand_over(&self, entity: EntityId, signal: &str, detail: Variant) {
        if let Some(instance) = self.stage.get_even_gone(entity) {
            instance.emit(signal, std::slice::from_ref(&detail));
            self.stage
                .emit(&format!("entity_{signal}"), &[instance.argument(), detail]);
        }
    }

    /// Mail is consumed by being read, so a step that cannot deliver it must not commit.
    pub(super) fn addressee(&self, entity: EntityId) -> Outcome<Rc<Instance>> {
        let instance = self.stage.get(entity);
        let instance = instance.ok_or_else(|| format!("entity {entity} has mail, but no scene"))?;
        instance.check_intact().map(|()| instance)
    }

    pub(super) fn deliver(
        &self,
        entity: EntityId,
        signal: &str,
        arguments: &[Variant],
    ) -> Outcome<()> {
        // No script can send to the world's own mailbox but by guessing its ID.
        if entity == EntityId::WORLD {
            return Ok(());
        }
        let instance = self.addressee(entity)?;
        self.act_for(&instance, || {
            instance.emit(signal, arguments);
            Ok(())
        });
        Ok(())
    }

    fn apply_input(&self, driven: EntityId, body: &[u8], shown: f64) -> Outcome<()> {
        let instance = self.addressee(driven)?;
        if instance.kind.takes_inputs {
            self.shown_time.set(shown);
            self.act_for(&instance, || instance.call(APPLY_INPUT, bytes(body)));
        }
        Ok(())
    }

    fn load(&self, terrain: Terrain) {
        let (number, area) = (self.next_number(), rect([terrain.min, terrain.max]));
        let (space, label) = (i64::from(terrain.space.0), terrain.label.clone());
        self.terrains.borrow_mut().insert(number, (terrain, false));
        self.stage.emit(
            "terrain_load_requested",
            vslice![number, area, space, &*label],
        );
    }

    fn unload(&self, terrain: &Terrain) {
        let known = self
            .terrains
            .borrow_mut()
            .extract_if(.., |_, known| known.0 == *terrain)
            .next();
        if let Some((number, _)) = known {
            self.stage.emit("terrain_unload_requested", vslice![number]);
        }
    }

    /// Scripts may finish loading between steps.
    pub(super) fn confirm_terrain(&self) {
        self.faults.note(self.with_step(|step| {
            for (terrain, is_loaded) in self.terrains.borrow_mut().values_mut() {
                std::mem::take(is_loaded).then(|| step.terrain_loaded(terrain));
            }
            Ok(())
        }));
    }
}

/// Mail is consumed by being read, so passing over it would lose it.
fn unknown(event: &impl Debug) -> Outcome<()> {
    Err(format!("the extension has no signal for the event {event:?}").into())
}

fn refusal_name(refusal: TransferRefusal) -> &'static str {
    match refusal {
        TransferRefusal::Busy => "busy",
        TransferRefusal::Missing => "missing",
        TransferRefusal::Unwilling => "unwilling",
        TransferRefusal::TimedOut => "timed_out",
        TransferRefusal::Unattachable => "unattachable",
        _ => "other",
    }
}

fn bounce_name(reason: BounceReason) -> &'static str {
    match reason {
        BounceReason::Missing => "missing",
        BounceReason::Full => "full",
        BounceReason::Expired => "expired",
        BounceReason::Quarantined => "quarantined",
        _ => "other",
    }
}

fn presence_name(presence: Presence) -> &'static str {
    match presence {
        Presence::Embarked => "embarked",
        Presence::Away => "away",
        Presence::Left => "left",
        _ => "other",
    }
}
