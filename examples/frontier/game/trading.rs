//! Two settlers swap items in one commit.
//!
//! Offers are fields, so they outlive any node. Once two match, the node of the lower ID gathers
//! both settlers, and whichever node then owns both makes the swap.

use quadmesh::node::{Error, Event, Step, TransferId};
use quadmesh::{EntityId, Simulated};

use super::{Actor, Offer, Outcome, Settler, change, done, owned};

/// How long an offer stands.
const OFFER_TICKS: u64 = 200;
const HOLD_TICKS: u64 = 10;

pub fn offer(step: &mut Step<'_>, actor: &Actor, to: EntityId, items: [&str; 2]) -> Outcome {
    let ([give, want], until) = (items.map(String::from), step.tick().0 + OFFER_TICKS);
    if to == actor.avatar || !actor.state.bag.contains(&give) {
        return Err("you cannot offer that".into());
    }
    let offer = Offer {
        to,
        give,
        want,
        until,
    };
    done(
        step.entity_mut(actor.avatar)?
            .set(Settler::offer, Some(offer)),
    )
}

#[derive(Default)]
pub struct Market {
    gathering: Vec<(TransferId, EntityId)>,
}

impl Market {
    /// A gathering that was refused is simply asked for again.
    pub fn hear(&mut self, event: &Event) {
        match event {
            Event::Reset => self.gathering.clear(),
            Event::Transfer { transfer, .. } => self.gathering.retain(|it| it.0 != *transfer),
            _ => {}
        }
    }

    pub fn step(&mut self, step: &mut Step<'_>) -> Result<(), Error> {
        for me in owned::<Settler>(step) {
            let Some(offer) = matched_offer(step, me).filter(|offer| me < offer.to) else {
                continue;
            };
            if step.entity(offer.to).is_some_and(|other| !other.is_ghost()) {
                swap(step, me, &offer)?;
            } else if !self.gathering.iter().any(|open| open.1 == me) {
                let transfer = step.gather(&[me, offer.to], HOLD_TICKS)?;
                self.gathering.push((transfer, me));
            }
        }
        Ok(())
    }
}

fn matched_offer(step: &Step<'_>, me: EntityId) -> Option<Offer> {
    let offer_of = |id| {
        let offer = step.entity(id)?.get(Settler::offer)??;
        (step.tick().0 <= offer.until).then_some(offer)
    };
    let mine = offer_of(me)?;
    let theirs = offer_of(mine.to)?;
    ((theirs.to, &theirs.give, &theirs.want) == (me, &mine.want, &mine.give)).then_some(mine)
}

/// Each had its item when it made its offer, and only a swap, which ends the offer, takes one.
fn swap(step: &mut Step<'_>, me: EntityId, offer: &Offer) -> Result<(), Error> {
    let Offer { to, give, want, .. } = offer;
    for (settler, loses, gains) in [(me, give, want), (*to, want, give)] {
        change(step, settler, |state| {
            state.bag.retain(|item| item != loses);
            state.bag.push(gains.clone());
            state.offer = None;
        })?;
    }
    Ok(())
}
