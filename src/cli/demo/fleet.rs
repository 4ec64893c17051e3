//! The demo's nodes: a thread each, which a player may kill.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::Scope;
use std::time::{Duration, Instant};

use super::POLL;
use crate::cli::Failure;
use crate::config::Config;
use crate::runtime::{run_sample_node, step_sample_node};
use crate::sandbox;
use crate::sdk::Node;
use crate::transport::Secret;

/// How long a killed node stays away.
const DOWNTIME: Duration = Duration::from_secs(6);

struct Member {
    name: String,
    is_killed: AtomicBool,
}

pub struct Fleet<'a> {
    config: &'a Config,
    secret: &'a Secret,
    members: Vec<Member>,
    stop: AtomicBool,
}

impl<'a> Fleet<'a> {
    pub fn new(count: u16, config: &'a Config, secret: &'a Secret) -> Self {
        let member = |index| Member {
            name: format!("node-{index}"),
            is_killed: AtomicBool::new(false),
        };
        Self {
            config,
            secret,
            members: (0..count).map(member).collect(),
            stop: AtomicBool::new(false),
        }
    }

    /// The threads run until [`Self::stop`].
    pub fn start<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) -> Result<(), Failure> {
        for member in &self.members {
            let node = self.connect(member);
            let node =
                node.map_err(|cause| Failure::failed(format!("cannot start a node: {cause}")))?;
            scope.spawn(move || {
                if let Err(error) = self.run(member, node) {
                    tracing::warn!(node = member.name, %error, "a node of the demo has stopped");
                }
            });
        }
        Ok(())
    }

    pub fn stop(&self) {
        self.stop.store(true, Ordering::Relaxed);
    }

    pub fn kill(&self, name: &str) -> Result<(), String> {
        let members = self.members.iter();
        let alive: Vec<_> = members.filter(|it| !it.is_killed()).collect();
        match alive.iter().find(|member| member.name == name) {
            None => Err(format!("no node named {name:?} is running")),
            Some(_) if alive.len() == 1 => Err(format!("{name} is the last node")),
            Some(member) => {
                member.is_killed.store(true, Ordering::Relaxed);
                Ok(())
            }
        }
    }

    fn is_stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    fn connect(&self, member: &Member) -> std::io::Result<Node> {
        let version = self.config.clients.version.clone().unwrap_or_default();
        let options = sandbox::node_options(&member.name).game_version(version);
        Node::connect(options, self.config.mesh_address(), self.secret)
    }

    fn run(&self, member: &Member, mut node: Node) -> Result<(), Box<dyn std::error::Error>> {
        while !self.is_stopping() {
            step_sample_node(&mut node)?;
            if member.is_killed() {
                // With no drain, so that the daemon recovers its entities from their last commit.
                drop(node);
                let killed = Instant::now();
                while killed.elapsed() < DOWNTIME {
                    if self.is_stopping() {
                        return Ok(());
                    }
                    std::thread::sleep(POLL);
                }
                node = self.connect(member)?;
                member.is_killed.store(false, Ordering::Relaxed);
            }
        }
        Ok(run_sample_node(node, None, &self.stop)?)
    }
}

impl Member {
    fn is_killed(&self) -> bool {
        self.is_killed.load(Ordering::Relaxed)
    }
}
