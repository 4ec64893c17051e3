//! What a session takes: commands, proposals and inputs from its client, and their answers.

use bytes::Bytes;

use super::{Players, Readers};
use crate::model::limits::{MAX_OPEN_COMMANDS, MAX_REWIND, MAX_WAITING_INPUTS};
use crate::model::{ClassId, EntityId, Mail, Proposal, SessionId, Tick};
use crate::wire::client::{InputPacket, Notice, Request};
use crate::wire::{Refusal, RefusalKind, decode_fields};
use crate::world::Entities;
use crate::world::mailboxes::Mailer;

/// A session earns one input a tick, and may save up this many seconds of them.
const INPUT_BURST_SECONDS: u64 = 1;

impl Players {
    pub(in crate::world) fn command(
        &mut self,
        mailer: &mut Mailer,
        (id, number): (SessionId, u64),
        request: Request,
        is_in_view: bool,
    ) -> Result<(), Refusal> {
        let Some(session) = self.sessions.open.get_mut(&id) else {
            return Ok(());
        };
        if number <= session.last_command {
            return Ok(());
        }
        // After a restart, a client may not know of those that were open at the last save.
        if number - session.last_command > 1 || session.open_commands >= 2 * MAX_OPEN_COMMANDS {
            let detail = "a command is out of order, or too many wait for an answer";
            return Err(Refusal::new(RefusalKind::Malformed, detail));
        }
        session.last_command = number;
        session.open_commands += 1;
        let avatar = session.avatar.unwrap_or(EntityId::NONE);
        let spectator = session.player.clone().filter(|_| session.avatar.is_none());
        let addressed = match request {
            Request::Command(body) if let Some(player) = spectator => {
                let command = Box::new((player, id, number, body));
                Ok((EntityId::WORLD, Mail::Spectator(command)))
            }
            Request::Command(body) => Ok((
                avatar,
                Mail::Command {
                    session: id,
                    number,
                    body,
                },
            )),
            Request::Proposal {
                entity,
                class,
                point,
                fields,
            } => {
                let is_new = entity.is_none();
                let entity = entity
                    .or(EntityId::proposed(id, number))
                    .unwrap_or_default();
                let proposal = Proposal {
                    session: id,
                    number,
                    avatar,
                    entity,
                    is_new,
                    class,
                    point,
                    fields,
                };
                let to = if is_new { avatar } else { entity };
                self.validate(mailer.entities, &proposal, is_in_view)
                    .map(|()| (to, Mail::Proposal(Box::new(proposal))))
            }
        };
        let posted = addressed.and_then(|(to, mail)| {
            let slot = mailer
                .entities
                .table()
                .find(to)
                .filter(|slot| mailer.has_room(*slot, 2));
            slot.map(|slot| mailer.enqueue(slot, mail))
                .ok_or("too much waits for that entity")
        });
        if let Err(reason) = posted {
            self.answer(mailer, (id, number), Err(reason.into()));
        }
        Ok(())
    }

    /// A client may propose only what fits the schema, about what it can see.
    fn validate(
        &self,
        entities: &Entities,
        proposal: &Proposal,
        is_in_view: bool,
    ) -> Result<(), &'static str> {
        let Proposal {
            avatar,
            entity,
            class,
            ..
        } = *proposal;
        let (table, mut hidden, mut is_member) = (entities.table(), 0, false);
        let has_avatar = ![EntityId::NONE, EntityId::WORLD].contains(&avatar);
        if !has_avatar || entity == EntityId::NONE || class == ClassId::WORLD {
            return Err("this session cannot propose that");
        } else if !proposal.is_new {
            let slot = table
                .find(entity)
                .filter(|it| is_in_view && !table.row(*it).parked);
            let slot = slot.ok_or("the entity is not in view")?;
            if table.row(slot).class != class {
                return Err("the entity is of another class");
            }
            if let Some(visibility) = &table.record(slot).visibility {
                let session = self.session(proposal.session);
                let groups = session.map_or(&[][..], |it| self.groups_of(it));
                is_member = visibility.shared_with.iter().any(|it| groups.contains(it));
                hidden = visibility.hidden;
            }
        }
        let specs = &entities
            .schema()
            .class(class)
            .ok_or("there is no such class")?
            .fields;
        let fields = decode_fields(&proposal.fields).map_err(|_| "the proposal is malformed")?;
        let allowed = fields.iter().all(|(number, value)| {
            let is_own = entity == avatar;
            let readable = |audience: crate::model::Audience| {
                audience.admits(is_own, is_member) && (is_own || hidden & 1 << number == 0)
            };
            specs
                .get(*number)
                .is_some_and(|spec| readable(spec.audience) && spec.kind.fits(value))
        });
        allowed
            .then_some(())
            .ok_or("it sets a field that this player cannot see, or that it does not fit")
    }

    pub(in crate::world) fn answer(
        &mut self,
        mailer: &mut Mailer,
        (id, command): (SessionId, u64),
        outcome: Result<Bytes, String>,
    ) {
        let frame = mailer.entities.stamp();
        self.close_command(
            mailer,
            id,
            Notice::Answer {
                command,
                frame,
                outcome,
            },
        );
    }

    pub(in crate::world) fn close_command(
        &mut self,
        mailer: &mut Mailer,
        id: SessionId,
        outcome: Notice,
    ) {
        if let Some(session) = self.sessions.open.get_mut(&id) {
            session.open_commands = session.open_commands.saturating_sub(1);
            session.last_answer = session.last_notice() + 1;
            self.notify(mailer, Readers::One(id), outcome);
        }
    }

    pub(in crate::world) fn input(
        &mut self,
        mailer: &mut Mailer,
        id: SessionId,
        number: u64,
        body: &[u8],
    ) -> bool {
        let Some(session) = self.sessions.open.get_mut(&id) else {
            return false;
        };
        if number <= session.inputs.received {
            return true;
        }
        let Some(avatar) = session.avatar else {
            (session.inputs.received, session.inputs.applied) = (number, number);
            return true;
        };
        let entities = &*mailer.entities;
        let (now, frame, rules) = (entities.tick(), entities.published(), entities.rules());
        let burst = INPUT_BURST_SECONDS * u64::from(rules.tick_hz);
        let paid_to = session
            .inputs_paid_to
            .max(Tick(now.0.saturating_sub(burst)));
        // One tick ahead is allowed, since a client's ticks are not in phase with the world's.
        let earned = paid_to <= now && session.waiting_inputs < MAX_WAITING_INPUTS;
        let slot = entities
            .table()
            .find(avatar)
            .filter(|slot| mailer.has_room(*slot, 2));
        let (true, Some(slot), Some(_)) = (earned, slot, &session.player) else {
            return false;
        };
        let earliest = frame.0.saturating_sub(rules.ticks(MAX_REWIND));
        let (shown, body) = InputPacket::open_input(body, frame);
        mailer.enqueue(
            slot,
            Mail::Input {
                session: id,
                number,
                shown: shown.clamp(earliest as f64, frame.0 as f64),
                body: Bytes::copy_from_slice(body),
            },
        );
        session.inputs.received = number;
        session.waiting_inputs += 1;
        session.inputs_paid_to = paid_to + 1;
        true
    }

    pub(in crate::world) fn input_applied(&mut self, id: SessionId, number: u64) {
        if let Some(session) = self.sessions.open.get_mut(&id) {
            // Those that waited for an earlier avatar may come last.
            session.inputs.applied = session.inputs.applied.max(number);
            session.waiting_inputs = session.waiting_inputs.saturating_sub(1);
        }
    }
}
