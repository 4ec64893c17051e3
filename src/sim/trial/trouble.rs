//! Poison and slowness. In a mesh that is otherwise well, each has a stated cost, and the rest of
//! the world goes on.

use std::rc::Rc;
use std::time::Duration;

use super::Trial;
use crate::daemon::Settings;
use crate::model::Target;
use crate::sandbox::Wanderer;
use crate::sim::game::{Dose, Poison};
use crate::sim::{Demise, Fault, Stage};

const SECOND: Duration = Duration::from_secs(1);
/// How long finding poison may take. A hung node is dropped after 5 s.
const FINDING: Duration = Duration::from_secs(20);
/// How long relieving a slow node may take, and getting back to the full rate.
const RECOVERY: Duration = Duration::from_secs(10);
const MAX_MEDIAN_LAG: u64 = 6;

fn deaths(stage: &Stage) -> u64 {
    stage.daemon().report().counters.node_deaths
}

fn time_rate(stage: &Stage) -> f64 {
    stage.daemon().report().status.time_rate
}

/// Those of the simulated entities, in rising order.
fn lags(stage: &Stage) -> Vec<u64> {
    let cut = stage.world().dump(None);
    let simulated = cut.entities.iter().filter(|entity| entity.is_simulated());
    let mut lags: Vec<_> = simulated.map(|it| cut.tick.since(it.tick)).collect();
    lags.sort_unstable();
    lags
}

impl Trial {
    /// Makes the game fail on a wanderer or its mail, if it can, and has no other poison.
    pub fn plant_poison(&mut self, dose: Dose) -> Option<(Rc<Poison>, Demise)> {
        (dose != Dose::Letter || self.can_be_asked()).then_some(())?;
        let (poison, demise) = (self.script.poison()?, self.rng.choice(Demise::ALL)?);
        let mut wanderers = Vec::from_iter(self.stage.all::<Wanderer>().iter().map(|it| it.0));
        wanderers.sort_unstable();
        let victim = self.rng.choice(wanderers)?;
        poison.plant(victim, dose, demise).then_some(())?;
        if dose == Dose::Letter {
            let (key, to) = (self.rng.u64(..).to_string(), Target::Entity(victim));
            let posted = self.stage.daemon_mut().post_letter(&key, to, "".into());
            assert!(matches!(posted, Ok(Ok(_))), "a wanderer takes a letter");
        }
        Some((poison, demise))
    }

    /// Has each tick take every node so long.
    pub fn slow_all_nodes(&mut self, tick_time: Duration) {
        for node in self.stage.nodes() {
            self.stage.node_mut(node).tick_time = tick_time;
        }
    }

    /// Plays one, in about half of the seeds of the simulator's own game. Returns its kind.
    pub(super) fn trouble(&mut self) -> Option<Fault> {
        let choice = self.rng.u8(..10);
        self.script.poison().filter(|_| choice < 5)?;
        let settings = &mut self.stage.store.settings;
        settings.commit_timeout = Settings::new(settings.rules).commit_timeout;
        self.force_handoffs(None);
        // Suspects of the storm's deaths are cleared first.
        self.run_to(self.stage.time() + 2 * SECOND);
        Some(match choice {
            0 => self.survive_poison(Dose::Step),
            1 => self.survive_poison(Dose::Letter),
            2 => self.survive_a_broken_node(),
            3 => self.survive_a_slow_node(),
            _ => self.survive_overload(),
        })
    }

    fn survive_poison(&mut self, dose: Dose) -> Fault {
        let before = deaths(&self.stage);
        let (poison, demise) = self.plant_poison(dose).expect("there is no other");
        let found = |stage: &Stage| stage.world().quarantine.items().len();
        self.run_while(self.stage.time() + FINDING, |stage| found(stage) == 0);
        self.await_progress("with poison");
        let (died, most) = (
            deaths(&self.stage) - before,
            2 + u64::from(demise == Demise::Abort),
        );
        let kinds = self.stage.world().quarantine.items().values();
        let kinds = Vec::from_iter(kinds.map(|item| item.kind()));
        assert!(
            kinds
                == [if dose == Dose::Step {
                    "entity"
                } else {
                    "letter"
                }]
                && died <= most,
            "poison ({dose:?}, {demise:?}) has cost {died} nodes, and {kinds:?} is in quarantine"
        );
        poison.cure();
        Fault::Poison
    }

    /// The script's audit sees to it that nothing is set aside.
    fn survive_a_broken_node(&mut self) -> Fault {
        let (_, dials) = self.any_node().expect("every seat is taken");
        dials.is_broken.set(true);
        self.run_to(self.stage.time() + RECOVERY);
        let before = deaths(&self.stage);
        self.run_to(self.stage.time() + 5 * SECOND);
        let died = deaths(&self.stage) - before;
        assert!(died <= 1, "a crash loop still hurts: {died} deaths in 5 s");
        dials.is_broken.set(false);
        Fault::NodeCrash
    }

    fn survive_a_slow_node(&mut self) -> Fault {
        let (before, (node, _)) = (
            deaths(&self.stage),
            self.any_node().expect("every seat is taken"),
        );
        let owned = self.stage.world().entities.count() as u32;
        // Ten times over budget, if it had the whole world.
        self.stage.node_mut(node).entity_time = SECOND / 2 / owned;
        // If it has most of the world, the clock is slowed until it is relieved.
        self.run_to(self.stage.time() + 3 * SECOND);
        self.await_progress("beside a slow node");
        assert_eq!(deaths(&self.stage), before, "a slow node was dropped");
        self.stage.node_mut(node).entity_time = Duration::ZERO;
        Fault::NodeSlow
    }

    fn survive_overload(&mut self) -> Fault {
        let (before, millis) = (deaths(&self.stage), self.rng.u64(60..=500));
        let players = Vec::from_iter(self.players.iter().flatten().map(|it| it.1.clone()));
        players.iter().for_each(|dials| dials.is_timed.set(true));
        self.slow_all_nodes(Duration::from_millis(millis));
        for _ in 0..100 {
            self.run_to(self.stage.time() + RECOVERY / 100);
            let lags = lags(&self.stage);
            let lag = lags[lags.len() / 2];
            assert!(
                lag <= MAX_MEDIAN_LAG,
                "with ticks of {millis} ms, the median lag is {lag}"
            );
        }
        self.slow_all_nodes(Duration::ZERO);
        self.run_to(self.stage.time() + RECOVERY);
        assert_eq!(
            deaths(&self.stage),
            before,
            "an overloaded node was dropped"
        );
        assert_eq!(time_rate(&self.stage), 1.0, "the full rate is not back");
        players.iter().for_each(|dials| dials.is_timed.set(false));
        Fault::AllNodesSlow
    }

    /// Waits until all that is simulated keeps up with the full rate, for a whole second.
    fn await_progress(&mut self, when: &str) {
        let (end, mut good) = (self.stage.time() + RECOVERY, 0);
        while good < 10 {
            self.run_to(self.stage.time() + SECOND / 10);
            let (lag, rate) = (lags(&self.stage).pop().unwrap_or(0), time_rate(&self.stage));
            good = (good + 1) * u32::from(lag <= MAX_MEDIAN_LAG && rate == 1.0);
            assert!(
                good > 0 || self.stage.time() < end,
                "{when}, an entity is {lag} ticks behind at a rate of {rate}"
            );
        }
    }
}
