//! A config, as the daemon's settings.

use crate::config::Config;
use crate::daemon::{Balancing, Saving, Settings};
use crate::model::Rules;
use crate::store::Retention;
use crate::{gateway, handoff};

pub fn daemon_settings(config: &Config) -> Settings {
    let Config {
        world,
        clients,
        nodes,
        handoff,
        balancer,
        store,
        ..
    } = config;
    let grid = config.grid();
    let rules = Rules {
        grid,
        tick_hz: world.tick_hz,
        ghost_radius: grid.steps(world.ghost_radius),
        handoff_margin: grid.steps(world.handoff_margin),
    };
    let weights = balancer.weights.iter();
    Settings {
        rules,
        clients: gateway::Settings {
            max_clients: clients.max,
            max_view_radius: grid.steps(clients.max_view_radius),
            bytes_per_second: clients.bytes_per_second,
            grace: clients.grace,
            silence_timeout: clients.silence_timeout,
            versions: gateway::Versions {
                version: clients.version.clone(),
                also_accepted: clients.also_accepted.clone(),
                update_url: clients.update_url.clone(),
            },
        },
        sleep: Default::default(),
        handoff: handoff::Settings {
            min_stay: rules.ticks(handoff.min_stay),
            per_tick: handoff.per_tick,
            force_every: handoff.force_every.map(|every| rules.ticks(every)),
        },
        balancing: Balancing {
            interval: balancer.interval,
            policy: config.balancer_settings(rules.ghost_radius, rules.handoff_margin),
            player_load: balancer.player_load as f32,
            weights: weights
                .map(|(class, weight)| (class.clone(), *weight as f32))
                .collect(),
        },
        min_time_rate: world.min_time_rate,
        memory_limit: config.daemon.memory_limit,
        max_nodes: nodes.max,
        silence_timeout: nodes.silence_timeout,
        commit_timeout: nodes.commit_timeout,
        saving: Saving {
            confirm: store.confirm,
            journal: store.confirm || !store.history.is_zero(),
            checkpoint_interval: store.checkpoint_interval,
        },
    }
}

pub fn retention(config: &Config) -> Retention {
    Retention {
        time: config.store.history,
        bytes: config.store.history_bytes,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_config_gives_the_daemons_own_defaults() {
        let settings = daemon_settings(&Config::default());
        assert_eq!(settings, Settings::new(settings.rules));
    }
}
