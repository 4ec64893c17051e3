//! Coins that a player chooses to pay, and the merchants who pay more back.

use super::game::{add_gold, gold_of};
use super::{Soldier, Wanderer};
use crate::model::EntityId;
use crate::node::{Command, Error, Step};

/// The body of a coin that a player has paid. Any other coin has none.
const PAID: &[u8] = &[1];
/// A wanderer or a soldier whose ID this divides is a merchant.
const MERCHANT_EVERY: u64 = 10;
/// What a merchant gives for one coin, while its gold lasts.
const MERCHANTS_PRICE: usize = 4;

/// Viewers are told the payee's ID, to draw the coin by.
pub(super) fn pay(step: &mut Step<'_>, command: Command, to: EntityId) -> Result<(), Error> {
    let Some(payer) = command.avatar.and_then(|avatar| step.entity(avatar)) else {
        return step.reject_command(command, "only a player can pay");
    };
    let is_in_reach = step.entity(to).is_some_and(|payee| {
        let distance = payee.position().distance(payer.position());
        distance <= step.ghost_radius() && gold_of(&payee).is_some()
    });
    let payer = payer.id();
    if !is_in_reach || to == payer {
        return step.reject_command(command, "nobody of that ID is near");
    }
    let mut payer = step.entity_mut(payer)?;
    if !add_gold(&mut payer, -1)? {
        return step.reject_command(command, "you have no gold");
    }
    payer.send(to, PAID)?;
    payer.notify_viewers(&to.0.to_le_bytes())?;
    step.accept_command(command, &[])
}

pub(super) fn receive_coin(
    step: &mut Step<'_>,
    (payee, payer): (EntityId, EntityId),
    body: &[u8],
) -> Result<(), Error> {
    let mut payee = step.entity_mut(payee)?;
    add_gold(&mut payee, 1)?;
    let view = payee.as_entity();
    let is_walker = view.is::<Wanderer>() || view.is::<Soldier>();
    let is_merchant = is_walker && view.id().0.is_multiple_of(MERCHANT_EVERY);
    if body == PAID && is_merchant {
        for _ in 0..MERCHANTS_PRICE {
            if add_gold(&mut payee, -1)? {
                payee.send(payer, &[])?;
            }
        }
    }
    Ok(())
}
