//! A copy of the crypt for each party.

use quadmesh::node::{Error, Step};
use quadmesh::{EntityId, Place, Position, Simulated, SpaceId, Target};

use super::{Actor, Outcome, Settler, Warden, done, society};

const GATE: Position = Position::new(20.0, 20.0, 0.0);
const LAIR: Position = Position::new(60.0, 60.0, 0.0);
const MAX_PARTY: usize = 4;

/// The others may be on any node, so each is sent a message and goes in by itself.
pub fn delve(step: &mut Step<'_>, leader: &Actor, party: &[&str]) -> Outcome {
    if leader.place.space() != Some(SpaceId::WORLD) || party.len() >= MAX_PARTY {
        return Err("a small party sets out from the open world".into());
    }
    let crypt = step.create_space("crypt", leader.place.position())?;
    let foe = leader.player.clone();
    step.spawn(&Warden { foe }, Place::new(crypt, LAIR))?;
    society::hide_chest(step, Place::new(crypt, LAIR), "relic")?;
    let mut avatar = step.entity_mut(leader.avatar)?;
    avatar.teleport(Place::new(crypt, GATE))?;
    for member in party {
        avatar.send(Target::player(member), &crypt.0.to_le_bytes())?;
    }
    Ok(crypt.to_string())
}

/// If the crypt has collapsed by now, the settler comes out at its fallback.
pub fn follow(step: &mut Step<'_>, avatar: EntityId, invitation: &[u8]) -> Result<(), Error> {
    let mut avatar = step.entity_mut(avatar)?;
    match (
        invitation.try_into().map(u32::from_le_bytes),
        avatar.get(Settler::is_empty),
    ) {
        (Ok(crypt), Some(false)) => avatar.teleport(Place::new(SpaceId(crypt), GATE)),
        _ => Ok(()),
    }
}

pub fn collapse(step: &mut Step<'_>, actor: &Actor) -> Outcome {
    done(step.destroy_space(actor.place.space().ok_or("you are nowhere")?))
}
