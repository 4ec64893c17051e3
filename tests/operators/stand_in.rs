//! The real HTTP server in front of a scripted tick thread, for what a real one cannot be made
//! to do: hang, hold an endless world, or tell when each query reached it.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Instant;

use quadmesh::EntityId;
use quadmesh::admin::{Context, Dump, Handle, Limits, Mark, Query, Saved, Server};
use quadmesh::config::Config;
use quadmesh::daemon::report::{
    CellReport, Crowd, MapReport, MoveReport, NodeReport, NodeStatus, QuarantineItem, Report, Route,
};
use quadmesh::daemon::{Cancellation, Listing};
use quadmesh::metrics::Metrics;
use quadmesh::store::Location;
use quadmesh::transport::Secret;
use quadmesh::web::Minter;
use quadmesh::world::{Posted, World};
use rustix::process::getpriority_process;

use crate::HOSTILE;
use crate::harness::{Http, PATIENCE};

/// All stand-ins share it, as a daemon and its standby do.
static SECRET: LazyLock<Secret> = LazyLock::new(Secret::generate);

pub struct StandIn {
    pub address: SocketAddr,
    pub http: Http,
    /// A client with the admin token.
    pub admin: Http,
    pub secret: Secret,
    pub ready: Arc<AtomicBool>,
    pub script: Arc<Mutex<Script>>,
    _server: Handle,
}

#[derive(Default)]
pub struct Script {
    pub role: &'static str,
    pub hung: bool,
    /// Only reports are answered.
    pub only_reports: bool,
    pub reports: usize,
    /// Whether its clock is slowed, its node's share is cut, and its quarantine has halted.
    pub troubled: bool,
    pub edit_map: Option<fn(&mut MapReport)>,
    pub cannot_save: bool,
    pub marks: u64,
    pub saved: tokio::sync::watch::Sender<Saved>,
    pub world_lines: u64,
    pub lines: Lines,
    pub cuts: Vec<Instant>,
    /// Each change that arrived.
    pub changes: Vec<String>,
    /// Each dump that is still held has a clone.
    held: Arc<()>,
    pub unanswered: Vec<Query>,
}

/// What a dump holds.
#[derive(Clone, Copy, Default)]
pub enum Lines {
    /// How many are left.
    #[default]
    Numbers,
    /// The same, but writing the last one panics.
    Broken,
    /// That of the thread which writes it.
    Priority,
}

impl StandIn {
    pub fn start(limits: Limits) -> Self {
        Self::listening_on(Ipv4Addr::LOCALHOST, limits)
    }

    pub fn listening_on(interface: Ipv4Addr, limits: Limits) -> Self {
        let server = Server::bind((interface, 0).into()).unwrap();
        let address = (Ipv4Addr::LOCALHOST, server.local_addr().port()).into();
        let (queries, mut inbox) = tokio::sync::mpsc::channel(16);
        let (secret, ready) = (SECRET.clone(), Arc::new(AtomicBool::new(true)));
        let script = Arc::new(Mutex::new(Script::default()));
        let followed = script.clone();
        std::thread::spawn(move || {
            while let Some(query) = inbox.blocking_recv() {
                followed.lock().unwrap().answer(query);
            }
        });
        let mut config = Config::default();
        config.listen.advertise = vec!["play.example.com:7401".parse().unwrap()];
        let context = Context {
            stunts: None,
            secret: secret.clone(),
            minter: Minter::new(&config, &secret),
            queries,
            metrics: Metrics::new(),
            ready: ready.clone(),
            saved: script.lock().unwrap().saved.subscribe(),
            confirms: true,
            store: Location::Folder(Default::default()),
        };
        Self {
            _server: server.with_limits(limits).spawn(context),
            address,
            http: Http::new(address),
            admin: Http::new(address).with_token(&secret.admin_token()),
            secret,
            ready,
            script,
        }
    }

    pub fn set_ready(&self, ready: bool) {
        self.ready.store(ready, Ordering::Release);
    }

    pub fn dumps_held(&self) -> usize {
        Arc::strong_count(&self.script.lock().unwrap().held) - 1
    }

    pub fn changes(&self) -> Vec<String> {
        self.script.lock().unwrap().changes.clone()
    }
}

/// Asks for `/v1/world`, and stops reading as soon as the answer begins.
pub fn stalled_reader(address: SocketAddr, secret: &Secret) -> TcpStream {
    let token = secret.admin_token();
    let head =
        format!("GET /v1/world HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}");
    let mut stream = send(address, &format!("{head}\r\n\r\n"));
    let mut start = [0; 12];
    stream.read_exact(&mut start).unwrap();
    assert_eq!(&start, b"HTTP/1.1 200");
    stream
}

pub fn send(address: SocketAddr, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

impl Script {
    fn answer(&mut self, query: Query) {
        match query {
            _ if self.hung => self.unanswered.push(query),
            Query::Report(reply) => {
                self.reports += 1;
                drop(reply.send(self.report()));
            }
            _ if self.only_reports => self.unanswered.push(query),
            Query::Cells(_, reply) => drop(reply.send(map().cells)),
            Query::Map { reply, .. } => drop(reply.send(Some(self.map()))),
            Query::Spaces { reply, .. } => drop(reply.send(Default::default())),
            Query::Players { reply, .. } => drop(reply.send(Ok(Vec::new()))),
            Query::Player(_, reply) => drop(reply.send(Ok(None))),
            Query::Erase(player, reply) => {
                self.changes.push(format!("erase {player}"));
                let _ = reply.send(Ok(Ok(true)));
            }
            Query::Quarantine(reply) => drop(reply.send(vec![item()])),
            Query::QuarantineItem(_, reply) => drop(reply.send(None)),
            Query::Release(id, reply) => {
                self.changes.push(format!("release {id}"));
                let _ = reply.send(id == item().id);
            }
            Query::Discard(id, reply) => {
                self.changes.push(format!("discard {id}"));
                let _ = reply.send(id == item().id);
            }
            Query::Post {
                key,
                to,
                body,
                reply,
            } => {
                self.changes.push(format!("post {key} to {to:?}: {body:?}"));
                let (entity, is_new) = (EntityId(7), true);
                let _ = reply.send(Ok(Ok(Posted { entity, is_new })));
            }
            Query::Mark(reply) => {
                self.marks += 1;
                self.save();
                let _ = reply.send(Mark {
                    term: 0,
                    save: self.marks,
                });
            }
            Query::Handover(reply) => drop(reply.send(Ok(()))),
            Query::World(reply) => {
                self.cuts.push(Instant::now());
                drop(reply.send(Box::new(Countdown {
                    left: self.world_lines,
                    lines: self.lines,
                    _held: self.held.clone(),
                })));
            }
            Query::Schema(reply) => drop(reply.send(Default::default())),
            Query::Entity(_, reply) => drop(reply.send(Ok(None))),
            Query::Mailbox(.., reply) => drop(reply.send(Ok(Some(Default::default())))),
            Query::Events(_, reply) => drop(reply.send(Vec::new())),
            Query::Search(_, reply) => drop(reply.send(Ok((no_entities(), None)))),
            Query::Edit(asked, reply) => {
                self.changes.push(format!("edit {}", asked.entity));
                let _ = reply.send(Ok(Ok(no_entities())));
            }
            Query::CancelDrain(node, reply) => {
                self.changes.push(format!("cancel {node}"));
                let _ = reply.send(Cancellation::Done);
            }
            Query::Drain(node, reply) => {
                self.changes.push(format!("drain {node}"));
                let _ = reply.send(node == HOSTILE);
            }
            Query::Kick {
                player,
                reason,
                reply,
            } => {
                self.changes.push(format!("kick {player}: {reason}"));
                let _ = reply.send(Ok(player == "ada"));
            }
            Query::Backup(reply) => {
                drop(reply.send((Default::default(), Box::new(std::iter::empty()))))
            }
        }
    }

    pub fn save(&self) {
        if !self.cannot_save {
            self.saved.send_modify(|saved| saved.mark.save = self.marks);
        }
    }

    fn report(&self) -> Report {
        let (mut report, map) = (Report::default(), self.map());
        let status = &mut report.status;
        (status.role, status.time_rate, report.nodes) =
            (self.role.into(), map.time_rate, map.nodes);
        if self.troubled {
            (status.median_lag_ticks, status.max_lag_ticks) = (3, 40);
            (status.quarantined, status.quarantine_halted) = (16, true);
        }
        report
    }

    fn map(&self) -> MapReport {
        let mut map = map();
        if self.troubled {
            (map.time_rate, map.nodes[0].share) = (0.25, 0.125);
        }
        if let Some(edit) = self.edit_map {
            edit(&mut map);
        }
        map
    }
}

fn no_entities() -> Listing {
    let settings = quadmesh::runtime::daemon_settings(&Config::default());
    let world = World::new(settings.rules, settings.tile_side(), Default::default());
    let (dump, nodes) = (world.dump(None), Default::default());
    Listing { dump, nodes }
}

/// Its texts would steer a terminal.
fn item() -> QuarantineItem {
    QuarantineItem {
        id: 7,
        kind: "join".into(),
        node: "a\u{202e}".into(),
        reason: "\x1b[2J\n".into(),
        unix_seconds: u64::MAX,
        ..QuarantineItem::default()
    }
}

/// One node, which is slow, and whose name is hostile.
fn map() -> MapReport {
    let (min, max) = ([0.0; 2], [100.0; 2]);
    MapReport {
        sleepers: Default::default(),
        space: 0,
        label: String::new(),
        tick: 1,
        tick_hz: 20,
        time_rate: 1.0,
        min,
        max,
        nodes: vec![NodeReport {
            name: HOSTILE.into(),
            state: NodeStatus::Active,
            capacity: 1.0,
            share: 1.0,
            tick_seconds: 0.07,
            lag_ticks: 12,
            ..NodeReport::default()
        }],
        cells: vec![CellReport {
            space: 0,
            min,
            max,
            depth: 0,
            node: Some(HOSTILE.into()),
            entities: 0,
            load: 0.0,
            overloaded: false,
        }],
        crowd: Crowd::Entities(Vec::new()),
        moves: vec![MoveReport {
            id: 1,
            tick: 1,
            reason: "unassigned".into(),
            cells: 1,
            routes: vec![Route {
                from: None,
                to: Some(HOSTILE.into()),
                cells: 1,
            }],
            ..MoveReport::default()
        }],
        handoffs: Vec::new(),
    }
}

struct Countdown {
    left: u64,
    lines: Lines,
    _held: Arc<()>,
}

impl Dump for Countdown {
    fn next_line(&mut self, out: &mut Vec<u8>) -> quadmesh::daemon::Fetched<bool> {
        let Some(left) = self.left.checked_sub(1) else {
            return Ok(false);
        };
        self.left = left;
        Ok(match self.lines {
            Lines::Priority => write!(out, "{}", getpriority_process(None).unwrap()).is_ok(),
            Lines::Broken if left == 0 => panic!("a planted fault"),
            Lines::Numbers | Lines::Broken => write!(out, "{left}").is_ok(),
        })
    }
}
