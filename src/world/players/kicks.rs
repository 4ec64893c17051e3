//! Putting a player out, and voiding the credentials that were made before.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Players;
use crate::model::Tick;
use crate::model::limits::{MAX_STORED_NAMES, MAX_TOKEN_SECONDS, short_reason};
use crate::wire::{Refusal, RefusalKind};
use crate::world::clocks::Clocks;
use crate::world::mailboxes::Mailer;
use crate::world::paged_map::PagedMap;

/// Both clocks count whole seconds, so they can disagree by this much without a correction.
const ROUNDING_SECONDS: u64 = 2;

/// A player's last kick. It is kept until every token from before it has expired.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kick {
    pub unix_seconds: u64,
    pub uptime: u64,
    pub reason: String,
    /// The uptime and the tick at which the player was last erased. A restore to an earlier moment
    /// repeats the erasure.
    pub erased: Option<(u64, Tick)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the world remembers {MAX_STORED_NAMES} kicks, and has no room for more")]
pub struct KicksFull;

impl Kick {
    /// Whether a credential with this life, in Unix seconds, was made before the kick.
    ///
    /// If the wall clock has been set back since, the kick's date lies in the future. A credential
    /// is then older if it precedes the kick by either the corrected clock or the wrong one, and
    /// under the wrong one it only matters while it was still valid.
    fn voids(&self, valid: &Range<u64>, now: &Clocks) -> bool {
        let corrected = now.unix_seconds.saturating_sub(now.since(self.uptime));
        let kicked = self
            .unix_seconds
            .min(corrected.saturating_add(ROUNDING_SECONDS));
        valid.start <= kicked || valid.contains(&self.unix_seconds)
    }
}

#[derive(Debug, Default)]
pub(super) struct Kicks {
    pub by_player: PagedMap<Kick>,
    /// A backup does not know which tokens were used after it, so a restore voids all older ones.
    pub restored: Option<Kick>,
}

impl Kicks {
    /// Refuses a credential that was made before the player's last kick, or before a restore.
    pub fn check(&self, name: &str, valid: &Range<u64>, clocks: Clocks) -> Result<(), Refusal> {
        let kicks = [
            (RefusalKind::Kicked, self.by_player.get(name)),
            (RefusalKind::Credential, self.restored.as_ref()),
        ];
        for (kind, kick) in kicks {
            if let Some(kick) = kick.filter(|kick| kick.voids(valid, &clocks)) {
                return Err(Refusal::new(kind, &kick.reason));
            }
        }
        Ok(())
    }

    pub fn expire(&mut self, clocks: Clocks) {
        let has_lapsed = |kick: &Kick| clocks.since(kick.uptime) > MAX_TOKEN_SECONDS;
        self.by_player.sweep(has_lapsed);
    }
}

impl Players {
    pub(in crate::world) fn kick(
        &mut self,
        mailer: &mut Mailer,
        name: &str,
        reason: &str,
        clocks: Clocks,
    ) -> Result<bool, KicksFull> {
        let kicks = &self.kicks.by_player;
        if kicks.len() >= MAX_STORED_NAMES && kicks.get(name).is_none() {
            return Err(KicksFull);
        }
        let reason = short_reason(reason);
        let had_session = self.end_session_of(mailer, name, RefusalKind::Kicked, &reason);
        let kick = Kick {
            unix_seconds: clocks.unix_seconds,
            uptime: clocks.uptime,
            reason,
            erased: self.kicks.by_player.get(name).and_then(|it| it.erased),
        };
        self.kicks.by_player.insert(name.into(), kick);
        Ok(had_session)
    }

    /// The player has just been kicked.
    pub(in crate::world) fn note_erasure(&mut self, name: &str, when: (u64, Tick)) {
        if let Some(kick) = self.kicks.by_player.get_mut(name) {
            kick.erased = Some(when);
        }
    }

    /// The players who were erased between this state of a world and a `later` one.
    pub(in crate::world) fn erased_before(&self, later: &PagedMap<Kick>) -> Vec<Arc<str>> {
        let known = |name| self.kicks.by_player.get(name).and_then(|it| it.erased);
        let erased = later.iter().filter(|(_, kick)| kick.erased.is_some());
        let new = erased.filter(|(name, kick)| kick.erased != known(name));
        new.map(|(name, _)| name.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use crate::world::{Claim, Pages, World, reidentify};

    const NOON: u64 = 1_800_000_000;
    const DAY: u64 = 86_400;

    fn admits(world: &World, issued: u64) -> bool {
        world
            .players
            .kicks
            .check("ann", &(issued..issued + 60), world.clocks)
            .is_ok()
    }

    #[test]
    fn a_kick_under_a_fast_clock_voids_older_tokens_and_not_newer_once_it_is_corrected() {
        let mut world = World::for_tests();
        world.clocks.set(NOON + DAY, Duration::from_secs(100));
        world.kick("ann", "out").unwrap();
        world.clocks.set(NOON + 10, Duration::from_secs(110));
        let issued = [NOON - 5, NOON + DAY - 5, NOON + 10];
        assert_eq!(issued.map(|it| admits(&world, it)), [false, false, true]);
    }

    #[test]
    fn a_wall_clock_that_leaps_ahead_forgets_no_kick_and_no_used_token() {
        let (mut world, token) = (World::for_tests(), (1, &(NOON..NOON + 60)));
        let sweep_at = |world: &mut World, unix_seconds, running| {
            world.clocks.set(unix_seconds, Duration::from_secs(running));
            (0..4096).for_each(|_| world.begin_tick(world.tick() + 1));
        };
        sweep_at(&mut world, NOON, 0);
        world.kick("ann", "out").unwrap();
        assert_eq!(world.claim_token(token, "bob", 1), Ok(Claim::Unsaved));
        sweep_at(&mut world, NOON + 1000 * DAY, 10);
        sweep_at(&mut world, NOON + 20, 20);
        assert!(!admits(&world, NOON) && world.claim_token(token, "bob", 2).is_err());
        sweep_at(&mut world, NOON + 367 * DAY, 367 * DAY);
        assert_eq!(world.players.stored_counts(), [0; 3]);
    }

    #[test]
    fn a_restored_world_takes_no_older_token_and_gives_out_no_id_that_it_may_have_since() {
        let (mut world, mut pages) = (World::for_tests(), Pages::new());
        world.checkpoint().apply_to(&mut pages);
        reidentify(&mut pages, 7, NOON).unwrap();
        let mut restored = World::open((*world.rules(), 8), &pages, 0, 0).unwrap();
        restored.clocks.set(NOON, Duration::ZERO);
        assert_eq!(
            [NOON - 5, NOON].map(|it| admits(&restored, it)),
            [false, true]
        );
        assert!(
            restored.persistence.ids().entities.ceiling()
                > 1000 * world.persistence.ids().entities.ceiling()
        );
    }
}
