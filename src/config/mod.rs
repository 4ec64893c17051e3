//! `config.toml` and its overrides from the environment.
//!
//! A [`Config`] that was loaded is valid as a whole. An error is one line that names the place
//! and the key, and it never repeats a string from the file, which could be a secret.

mod keys;
mod load;
mod secret;
mod sections;
#[cfg(test)]
mod tests;
mod text;
mod values;
mod variables;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value as Json};

pub use keys::{KEYS, Key};
pub use sections::*;
pub use variables::ADMIN_TOKEN;

use crate::balancer;
use crate::model::Grid;
use crate::pool::MAX_THREADS;
use crate::transport::Address;

/// Why a config, or the secret that it names, cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

/// Every setting, named as in the file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    pub world: World,
    pub daemon: Daemon,
    pub clients: Clients,
    pub nodes: Nodes,
    pub handoff: Handoff,
    pub balancer: Balancer,
    pub listen: Listen,
    pub store: Store,
    pub security: Security,
    pub log: Log,
    /// The file that was read, if there was one.
    pub path: Option<PathBuf>,
    /// Whether `--config` named that file.
    pub explicit: bool,
}

/// The outcome of reading the file again while running.
#[derive(Clone, Debug, PartialEq)]
pub struct Reloaded {
    /// What to run with: the keys that need a restart keep their old values.
    pub config: Config,
    /// The keys that took a new value.
    pub changed: Vec<&'static str>,
    /// The keys that differ in the file, and cannot change while running.
    pub needs_restart: Vec<&'static str>,
}

impl Config {
    /// Reads `file`, or else `./config.toml` if there is one, then the environment's overrides.
    pub fn load(file: Option<&Path>) -> Result<Self, ConfigError> {
        let usual = Path::new("config.toml");
        // A broken link or an unreadable file is an error, and no reason to run on defaults.
        let path = file.or_else(|| usual.symlink_metadata().is_ok().then_some(usual));
        let config = load::load(path, std::env::vars_os())?;
        Ok(Self {
            explicit: file.is_some(),
            ..config
        })
    }

    /// Reads the same file again. On an error, go on with `self`. The caller applies a changed
    /// `log.level`.
    pub fn reload(&self) -> Result<Reloaded, ConfigError> {
        let fresh = load::load(self.path.as_deref(), std::env::vars_os())?;
        let mut config = self.clone();
        // The store reads new credentials by itself, at each login.
        let database = |config: &Self| config.store.url.as_ref().map(ToString::to_string);
        let is_same_database = database(self) == database(&fresh);
        let (mut changed, mut needs_restart) = (Vec::new(), Vec::new());
        for key in KEYS.iter().filter(|key| (key.differs)(self, &fresh)) {
            if key.reloads {
                (key.copy)(&mut config, &fresh);
                changed.push(key.name);
            } else if !(key.name == "store.url" && is_same_database) {
                needs_restart.push(key.name);
            }
        }
        match load::conflict(&config) {
            Some(conflict) => Err(ConfigError(format!("{} until a restart", conflict.message))),
            None => Ok(Reloaded {
                config,
                changed,
                needs_restart,
            }),
        }
    }

    /// The world's grid.
    ///
    /// # Panics
    /// If `world` was changed, after loading, to bounds that no grid holds.
    pub fn grid(&self) -> Grid {
        Grid::new(self.world.min, self.world.max, self.world.resolution)
            .expect("loading checked the world's bounds")
    }

    /// How many threads share the work of a tick.
    pub fn threads(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.daemon.threads.unwrap_or_else(cores).min(MAX_THREADS)
    }

    /// Where a node on this machine finds the daemon.
    pub fn mesh_address(&self) -> SocketAddr {
        dialable(self.listen.mesh)
    }

    /// Where a client on this machine finds the daemon.
    pub fn clients_address(&self) -> SocketAddr {
        dialable(self.listen.clients)
    }

    /// Where a command on this machine finds the daemon's HTTP API.
    pub fn http_address(&self) -> SocketAddr {
        dialable(self.listen.http)
    }

    /// Where nodes and gateways look for the active daemon. Never empty.
    pub fn daemons(&self) -> Vec<Address> {
        listed_or(&self.listen.advertise_mesh, self.mesh_address())
    }

    /// Where clients look for a gateway or a daemon. Never empty.
    pub fn front_doors(&self) -> Vec<Address> {
        listed_or(&self.listen.advertise, self.clients_address())
    }

    /// The front doors, as they go into connect tokens.
    pub fn advertised(&self) -> Vec<String> {
        self.front_doors().iter().map(Address::to_string).collect()
    }

    /// Where browsers look for a gateway or a daemon, likewise. Empty if there is no web port.
    pub fn advertised_web(&self) -> Vec<String> {
        let listed = &self.listen.advertise_web;
        let own = self.listen.web.filter(|_| listed.is_empty()).map(dialable);
        let listed = listed.iter().map(Address::to_string);
        listed.chain(own.map(|own| own.to_string())).collect()
    }

    /// The files of the certificate chain and of its key, if they are set.
    pub fn certificate_files(&self) -> Option<[PathBuf; 2]> {
        let security = self.security.clone();
        Some([security.certificate_file?, security.certificate_key_file?])
    }

    fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let security = &mut self.security;
        [&mut self.store.path, &mut security.key_file]
            .into_iter()
            .chain(&mut security.certificate_file)
            .chain(&mut security.certificate_key_file)
    }

    /// What is valid, but most likely a mistake.
    pub fn warnings(&self) -> Vec<String> {
        let (listen, mut warnings) = (&self.listen, Vec::new());
        if listen.clients.ip().is_unspecified() && listen.advertise.is_empty() {
            warnings.push(format!(
                "listen.clients is {} and listen.advertise is empty, so tokens send players \
                 to {}; list the addresses that they can reach",
                listen.clients,
                self.clients_address()
            ));
        }
        if let Some(web) = listen.web.filter(|web| web.ip().is_unspecified())
            && listen.advertise_web.is_empty()
        {
            warnings.push(format!(
                "listen.web is {web} and listen.advertise_web is empty, so tokens send browsers \
                 to {}; list the addresses that they can reach",
                dialable(web)
            ));
        }
        warnings
    }

    /// The balancer's settings, for a world with these distances in grid steps.
    pub fn balancer_settings(&self, ghost_radius: i32, handoff_margin: i32) -> balancer::Settings {
        balancer::Settings {
            policy: self.balancer.policy,
            tolerance: self.balancer.tolerance,
            max_depth: self.balancer.max_depth,
            node_load: self.balancer.node_load,
            ..balancer::Settings::new(ghost_radius, handoff_margin)
        }
    }

    /// The settings in the file's own structure, without secrets.
    pub fn to_json(&self) -> Json {
        let mut sections = Json::Object(Map::new());
        for key in KEYS {
            if let Some(value) = (key.write)(self) {
                let (section, name) = key.parts();
                sections[section][name] = values::json(&value);
            }
        }
        sections
    }

    /// A file that loads as these settings from any folder. It holds no secret, so the password
    /// in `store.url` does not survive it.
    pub fn to_toml(&self) -> String {
        let mut config = self.clone();
        for path in config.paths_mut() {
            if let Ok(absolute) = std::path::absolute(&path) {
                *path = absolute;
            }
        }
        let mut text = String::new();
        for section in KEYS.chunk_by(|a, b| a.parts().0 == b.parts().0) {
            text += &format!("\n[{}]\n", section[0].parts().0);
            for key in section {
                if let Some(value) = (key.write)(&config) {
                    text += &format!("{} = {value}\n", key.parts().1);
                }
            }
        }
        text.trim_start().to_owned()
    }
}

fn listed_or(list: &[Address], own: SocketAddr) -> Vec<Address> {
    match list {
        [] => vec![own.into()],
        _ => list.to_vec(),
    }
}

/// `address`, with loopback in place of "any interface".
fn dialable(mut address: SocketAddr) -> SocketAddr {
    match address {
        _ if !address.ip().is_unspecified() => {}
        SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
    }
    address
}
