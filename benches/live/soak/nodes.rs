//! Nodes of the sample game that fail on the entity that a file names. Each is this program, started
//! again, so that its memory can be measured.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use quadmesh::node::Error;
use quadmesh::{EntityId, Node, Secret, sandbox};

use crate::harness::{Mesh, Process};

/// Its name, the daemons' addresses and the mesh's folder.
const ORDERS: &str = "SOAK_NODE";
pub const POISON_FILE: &str = "poison";

pub fn start(name: &str, daemons: &str, mesh: &Mesh) -> Process {
    let orders = format!("{name} {daemons} {}", mesh.path("").display());
    let mut command = Command::new(env::current_exe().unwrap());
    Process::spawn(command.args(["--bench", "soak"]).env(ORDERS, orders))
}

/// Never returns in a process that [`start`] has started.
pub fn be_one_if_asked() {
    let Ok(orders) = env::var(ORDERS) else { return };
    let [name, daemons, folder] = Vec::from_iter(orders.splitn(3, ' '))[..] else {
        panic!("{orders}");
    };
    let read = |file| fs::read_to_string(Path::new(folder).join(file));
    let secret = Secret::from_text(&read("data/secret.key").unwrap()).unwrap();
    let daemons: Vec<SocketAddr> = daemons.split(',').map(|it| it.parse().unwrap()).collect();
    let mut node = Node::connect(sandbox::node_options(name), &daemons[..], &secret).unwrap();
    loop {
        let Some(mut step) = node.next_step(Duration::from_secs(1)).unwrap() else {
            continue;
        };
        while let Some(event) = step.next_event() {
            sandbox::handle(&mut step, event).unwrap();
        }
        let victim = read(POISON_FILE).ok().and_then(|id| id.parse().ok());
        let check = |id: EntityId| match Some(id.0) == victim {
            true => Err(Error::NotOwned(id)),
            false => Ok(()),
        };
        match sandbox::step_checked_entities(&mut step, check) {
            Ok(()) => drop(step.commit()),
            Err(error) => assert!(victim.is_some(), "{error}"),
        }
    }
}
