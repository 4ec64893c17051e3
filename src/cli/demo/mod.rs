//! `quadmesh demo`: the daemon, sample nodes and bots in one process, over real UDP.

mod fleet;
mod stunts;

use std::io::{ErrorKind, IsTerminal};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde_json::json;

use self::fleet::Fleet;
use self::stunts::StuntQueue;
use super::bots::{Load, with_reading};
use super::http_address::HttpAddress;
use super::remote::map_link;
use super::{Failure, note, print, set_log_level, stop_signal};
use crate::admin::Stunts;
use crate::bots::audit::{Auditor, Interventions};
use crate::bots::{self, Tally};
use crate::config::{Clients, Config, Listen, LogLevel};
use crate::daemon::report::Report;
use crate::runtime::{Server, StartError, Swarm};
use crate::sandbox::Pattern;
use crate::transport::Secret;
use crate::world::sleep;

const MAX_DEMO_NODES: i64 = 256;
const USUAL_WEB: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 7403);
const POLL: Duration = Duration::from_millis(20);
/// How long its own nodes get to attach.
const PATIENCE: Duration = Duration::from_secs(15);
/// Between the lines of a demo that has no end, which would otherwise scroll its links away.
const WATCHED_PROGRESS_SECONDS: u64 = 15;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  quadmesh demo
  quadmesh demo --nodes 8 --npcs 20000 --seconds inf
  quadmesh demo --trace match.csv")]
pub struct Args {
    /// Nodes that run the sample game
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=MAX_DEMO_NODES))]
    nodes: u16,
    #[command(flatten)]
    load: Load,
}

pub fn run(Args { nodes, mut load }: Args, config: &Config) -> Result<(), Failure> {
    stop_signal();
    load.clients.get_or_insert(50);
    load.npcs
        .get_or_insert(if load.trace.is_some() { 0 } else { 5000 });
    load.pattern.get_or_insert(Pattern::Hotspots);
    if load.trace.is_some() {
        load.speed.get_or_insert(10.0);
    }
    let is_watched = load.seconds.is_none() && load.trace.is_none() && is_on_terminal();
    if is_watched {
        load.seconds = Some(f64::INFINITY);
    }
    let players = load.players(config)?;
    if config.log.level == LogLevel::Info {
        // The progress lines say what the log would.
        set_log_level(LogLevel::Warn);
    }
    let secret = Secret::generate();
    let scratch = tempfile::TempDir::with_prefix("quadmesh-demo-")
        .map_err(|cause| Failure::failed(format!("cannot make a scratch store: {cause}")))?;
    let mut config = config.clone();
    (config.store.path, config.store.url) = (scratch.path().into(), None);
    config.listen.web.get_or_insert(USUAL_WEB);
    let (stunts, queue) = StuntQueue::new();
    let server = start_server(config, &secret, &stunts)?;
    let url = HttpAddress::of(&server.config).url();
    let token = secret.admin_token();
    note(format!(
        "play     {url}/play#token={token}\nmap      {}\nmetrics  {url}/metrics\nadmin    {token}",
        map_link(&url, &token)
    ));
    if is_watched {
        note("Open the first link to play. Ctrl-C ends the demo.");
    }

    let fleet = Fleet::new(nodes, &server.config, &secret);
    let show = Show {
        server: &server,
        secret: &secret,
        fleet: &fleet,
        progress_seconds: if is_watched {
            WATCHED_PROGRESS_SECONDS
        } else {
            1
        },
    };
    let outcome = std::thread::scope(|scope| {
        let outcome = fleet.start(scope);
        let outcome = outcome.and_then(|()| wait_for_nodes(&server, nodes.into()));
        let outcome = outcome.and_then(|()| show.play(&load, &players, queue));
        set_log_level(LogLevel::Error);
        fleet.stop();
        outcome
    })?;
    if load.json {
        print(with_reading(outcome.to_json(&server), &players))?;
    } else {
        print(outcome.summary())?;
        players.reading().map(print).transpose()?;
    }
    let stopped = server.stop();
    outcome.verdict().and(stopped).map_err(Failure::failed)
}

/// Not if the result goes to a pipe or a file, whose reader waits for the end.
fn is_on_terminal() -> bool {
    std::io::stdout().is_terminal()
}

/// If a default port is taken, any free one will do for a demo.
fn start_server(mut config: Config, secret: &Secret, stunts: &Stunts) -> Result<Server, Failure> {
    loop {
        let error = match Server::start_with(config.clone(), secret.clone(), Some(stunts.clone())) {
            Ok(server) => return Ok(server),
            Err(error) => error,
        };
        let (listen, usual) = (&mut config.listen, Listen::default());
        let pairs = [
            (&mut listen.mesh, usual.mesh),
            (&mut listen.clients, usual.clients),
            (&mut listen.http, usual.http),
        ];
        let web = listen.web.as_mut().map(|own| (own, USUAL_WEB));
        let taken = pairs.into_iter().chain(web).find(|(own, usual)| {
            matches!(&error, StartError::Listen { address, cause, .. }
                if cause.kind() == ErrorKind::AddrInUse && *address == **own && address == usual)
        });
        taken.ok_or_else(|| Failure::failed(&error))?.0.set_port(0);
    }
}

fn report(server: &Server) -> Result<Report, Failure> {
    let report = server.with_daemon(|daemon| daemon.report());
    report.ok_or_else(|| Failure::failed("the daemon stopped on an internal error"))
}

fn wait_for_nodes(server: &Server, nodes: usize) -> Result<(), Failure> {
    let began = Instant::now();
    while report(server)?.nodes.len() < nodes && !stop_signal().load(Ordering::Relaxed) {
        if began.elapsed() > PATIENCE || nodes > server.config.nodes.max {
            return Err(Failure::failed(format!(
                "not all {nodes} nodes could attach; see nodes.max"
            )));
        }
        std::thread::sleep(POLL);
    }
    Ok(())
}

struct Outcome {
    tally: Tally,
    report: Report,
    audits: u64,
    /// The first that failed.
    audit: Result<(), String>,
}

struct Show<'a> {
    server: &'a Server,
    secret: &'a Secret,
    fleet: &'a Fleet<'a>,
    progress_seconds: u64,
}

impl Show<'_> {
    /// Runs the load, while this thread audits the world once a second and performs the stunts.
    fn play(
        &self,
        load: &Load,
        players: &bots::Load,
        mut stunts: StuntQueue,
    ) -> Result<Outcome, Failure> {
        let Self { server, secret, .. } = *self;
        let swarm = Swarm::new(server.config.clients_address(), secret).map_err(Failure::failed)?;
        let clients = &server.config.clients;
        let (began, mut audits, mut verdict) = (Instant::now(), 0, Ok(()));
        let mut auditor = Auditor::default();
        let mut check = || {
            let cut = server.with_daemon(|daemon| {
                let world = daemon.world();
                (sleep::cut(world), Interventions::in_world(world))
            });
            let audited = cut.map(|(cut, interventions)| auditor.audit(&cut, interventions));
            if let (Ok(()), Some(Err(error))) = (&verdict, audited) {
                verdict = Err(format!("the audit failed: {error}"));
            }
            audits += 1;
        };
        let tally = std::thread::scope(|scope| {
            let bots = scope.spawn(|| run_load(&swarm, load, players, clients));
            let mut shown = 0;
            while !bots.is_finished() {
                std::thread::sleep(POLL);
                stunts.poll(self.fleet, &swarm);
                if began.elapsed().as_secs() > shown {
                    shown = began.elapsed().as_secs();
                    check();
                    // The scope waits for the bots, which may have no end of their own.
                    let stop_bots = |_: &Failure| stop_signal().store(true, Ordering::Relaxed);
                    let report = report(server).inspect_err(stop_bots)?;
                    if shown.is_multiple_of(self.progress_seconds) {
                        note(format!("{shown:>4} s  {}", progress(&report)));
                    }
                }
            }
            bots.join()
                .map_err(|_| Failure::failed("the bots stopped on an internal error"))
        })?;
        check();
        Ok(Outcome {
            tally,
            report: report(server)?,
            audits,
            audit: verdict,
        })
    }
}

/// Without players, the wanderers are left to walk for as long as the run lasts.
fn run_load(swarm: &Swarm, load: &Load, players: &bots::Load, clients: &Clients) -> Tally {
    let (began, stop) = (Instant::now(), stop_signal());
    let tally = load.run(swarm, players, clients, |_| {});
    let lasts = || began.elapsed().as_secs_f64() < players.length();
    if tally.clients == 0 && tally.verdict().is_ok() {
        while lasts() && !stop.load(Ordering::Relaxed) {
            std::thread::sleep(POLL);
        }
    }
    tally
}

fn handoffs(report: &Report) -> u64 {
    report.counters.handoffs.values().sum()
}

fn progress(report: &Report) -> String {
    let status = &report.status;
    let loads: Vec<_> = report
        .nodes
        .iter()
        .map(|node| node.entities.to_string())
        .collect();
    format!(
        "{} players, {} cells, {} handoffs, imbalance {:.2}, entities on nodes {}",
        status.clients,
        status.cells,
        handoffs(report),
        status.imbalance,
        loads.join(" "),
    )
}

impl Outcome {
    fn verdict(&self) -> Result<(), String> {
        self.audit.clone().and_then(|()| self.tally.verdict())
    }

    fn summary(&self) -> String {
        let (status, counters) = (&self.report.status, &self.report.counters);
        let audit = match &self.audit {
            Ok(()) => format!(
                "no coin or tick was duplicated or lost in {} cuts",
                self.audits
            ),
            Err(why) => why.clone(),
        };
        format!(
            "world      {} entities on {} nodes for {} ticks\n\
             cells      {} splits, {} merges, {} handoffs\n{}\naudit      {audit}",
            status.entities,
            status.nodes,
            status.tick,
            counters.splits,
            counters.merges,
            handoffs(&self.report),
            self.tally,
        )
    }

    fn to_json(&self, server: &Server) -> serde_json::Value {
        let (status, counters) = (&self.report.status, &self.report.counters);
        let http = server.config.http_address();
        json!({
            "ok": self.verdict().is_ok(),
            "error": self.verdict().err(),
            "map": format!("http://{http}/"),
            "metrics": format!("http://{http}/metrics"),
            "nodes": status.nodes,
            "cells": status.cells,
            "entities": status.entities,
            "ticks": status.tick,
            "imbalance": status.imbalance,
            "splits": counters.splits,
            "merges": counters.merges,
            "handoffs": handoffs(&self.report),
            "audits": self.audits,
            "bots": self.tally.to_json(),
        })
    }
}
