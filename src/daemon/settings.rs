//! All that decides how a daemon behaves, as plain values.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::model::Rules;
use crate::world::SleepSettings;
use crate::{balancer, gateway, handoff};

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub rules: Rules,
    pub clients: gateway::Settings,
    pub handoff: handoff::Settings,
    pub balancing: Balancing,
    pub min_time_rate: f64,
    /// In bytes. The system's own limit counts where it is lower.
    pub memory_limit: Option<u64>,
    pub max_nodes: usize,
    /// A node that is silent for this long is dead.
    pub silence_timeout: Duration,
    /// So is one that owes a commit, a release or an ack for this long.
    pub commit_timeout: Duration,
    pub saving: Saving,
    pub sleep: SleepSettings,
}

/// These hold for a whole term.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Saving {
    /// Whether clients and gateways are shown only what is durable.
    pub confirm: bool,
    /// Whether each frame is saved as a record. Confirming needs it.
    pub journal: bool,
    pub checkpoint_interval: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Balancing {
    pub interval: Duration,
    pub policy: balancer::Settings,
    /// The load that an avatar adds to its class's weight.
    pub player_load: f32,
    /// By class name, in place of the weights that the game declares.
    pub weights: BTreeMap<String, f32>,
}

impl Settings {
    /// The defaults for a world with these rules.
    pub fn new(rules: Rules) -> Self {
        Self {
            rules,
            clients: gateway::Settings {
                max_clients: 10_000,
                max_view_radius: rules.grid.steps(512.0),
                bytes_per_second: 128_000,
                grace: Duration::from_secs(3),
                silence_timeout: Duration::from_secs(5),
                versions: gateway::Versions::default(),
            },
            handoff: handoff::Settings {
                min_stay: rules.ticks(Duration::from_millis(500)),
                per_tick: 2000,
                force_every: None,
            },
            balancing: Balancing {
                interval: Duration::from_millis(500),
                policy: balancer::Settings::new(rules.ghost_radius, rules.handoff_margin),
                player_load: 0.0,
                weights: BTreeMap::new(),
            },
            min_time_rate: 0.1,
            memory_limit: None,
            max_nodes: 256,
            silence_timeout: Duration::from_secs(1),
            commit_timeout: Duration::from_secs(5),
            saving: Saving {
                confirm: true,
                journal: true,
                checkpoint_interval: Duration::from_secs(10),
            },
            sleep: SleepSettings::default(),
        }
    }

    /// Wide enough for ghosts, and for the widest focus to take few tiles.
    pub fn tile_side(&self) -> i32 {
        self.rules
            .ghost_radius
            .max(self.clients.max_view_radius / 16)
    }
}
