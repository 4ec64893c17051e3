//! The kinds of fault: how each begins, and how it ends.
//!
//! To add one, name it in the list and give it an arm in [`Fault::inflict`].

use std::time::Duration;

use super::forgery::FORGERIES;
use super::game::Dose;
use super::trial::Trial;
use super::{Conditions, Line, Peer};

/// Ends a fault.
pub type Remedy = Box<dyn FnOnce(&mut Trial)>;

macro_rules! faults {
    ($($kind:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Fault {
            $($kind,)*
        }

        impl Fault {
            pub const ALL: &[Self] = &[$(Self::$kind,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)*
                }
            }
        }
    };
}

faults! {
    Loss "loss",
    Duplicates "duplicates",
    Reordering "reordering",
    Delay "delay",
    OneWayPartition "one_way_partition",
    Partition "partition",
    ClockSkew "clock_skew",
    NodeCrash "node_crash",
    NodeFreeze "node_freeze",
    NodeSlow "node_slow",
    AllNodesSlow "all_nodes_slow",
    Poison "poison",
    NodeLazy "node_leaves_mail_unread",
    NodeRefusal "node_refuses_offers",
    NodeJoin "node_join",
    NodeDrain "node_drain",
    CancelledDrain "cancelled_drain",
    OperatorEdit "operator_edit",
    RollingUpdate "rolling_update",
    BadCommit "bad_commit",
    ForcedHandoffs "forced_handoffs",
    ClientVanish "client_vanish",
    ClientLeave "client_leave",
    AddressChange "address_change",
    DaemonFreeze "daemon_freeze",
    DaemonStop "daemon_stop",
    DaemonCrash "daemon_crash",
    DaemonCrashInCheckpoint "daemon_crash_in_checkpoint",
    DaemonSlow "daemon_slow",
    PowerCut "power_cut",
    StoreFull "store_full",
    StoreSlow "store_slow",
    StoreHang "store_hang",
    ArchiveSlow "archive_slow",
    ArchiveUnreadable "archive_unreadable",
    GatewayCrash "gateway_crash",
    GatewayStop "gateway_stop",
    GatewayFreeze "gateway_freeze",
    GatewaySlow "gateway_slow",
    GatewayPartition "gateway_partition",
    CrashFailover "failover_after_crash",
    FreezeFailover "failover_after_freeze",
    Handover "handover",
    StoreDisconnect "daemon_loses_its_connections",
    StorePartition "daemon_cut_from_store",
    StoreOutage "store_outage",
}

const MOST_LOSS: f64 = 0.3;
/// A clock gains or loses up to this share.
const MOST_SKEW: f64 = 0.1;
/// What a turn of a slow daemon or gateway takes at most.
const LONGEST_TURN: Duration = Duration::from_millis(300);
/// How long a standby may take to follow a leader that is gone, if it can reach the store.
const TAKEOVER: Duration = Duration::from_secs(3);

fn remedy(cure: impl FnOnce(&mut Trial) + 'static) -> Option<Remedy> {
    Some(Box::new(cure))
}

impl Fault {
    /// Returns `None` if there is nobody whom it could befall now.
    pub(super) fn inflict(self, trial: &mut Trial) -> Option<Remedy> {
        let share = trial.rng.f64();
        let millis = move |most: u64| Duration::from_millis(most).mul_f64(share);
        match self {
            Self::Loss => spoil_line(trial, 2, |c| &mut c.loss, MOST_LOSS.min(share / 2.0)),
            Self::Duplicates => spoil_line(trial, 2, |c| &mut c.duplicates, share),
            Self::Reordering => spoil_line(trial, 2, |c| &mut c.jitter, millis(80)),
            Self::Delay => spoil_line(trial, 2, |c| &mut c.delay, millis(200)),
            Self::OneWayPartition => spoil_line(trial, 1, |c| &mut c.loss, 1.0),
            Self::Partition => spoil_line(trial, 2, |c| &mut c.loss, 1.0),
            Self::ClockSkew => {
                let peers = [trial.stage.leader(), trial.any_peer()?];
                let peer = peers[usize::from(trial.rng.u8(..4) > 0)];
                let rate = 1.0 + MOST_SKEW * (2.0 * share - 1.0);
                trial.stage.skew(peer, rate);
                remedy(move |trial| trial.stage.skew(peer, 1.0))
            }
            Self::NodeCrash => {
                let (seat, node) = trial.take_node()?;
                trial.stage.crash(node);
                remedy(move |trial| trial.start_node(seat))
            }
            Self::NodeFreeze => {
                let node = trial.any_node()?.0;
                trial.stage.freeze(node);
                remedy(move |trial| trial.stage.thaw(node))
            }
            Self::NodeSlow => {
                let node = trial.any_node()?.0;
                trial.stage.node_mut(node).step_time = millis(1500).mul_f64(share);
                remedy(move |trial| trial.stage.node_mut(node).step_time = Duration::ZERO)
            }
            Self::AllNodesSlow => {
                trial.slow_all_nodes(millis(600));
                remedy(|trial| trial.slow_all_nodes(Duration::ZERO))
            }
            Self::Poison => {
                let dose = trial
                    .rng
                    .choice([Dose::Step, Dose::Letter, Dose::Message])?;
                let (poison, _) = trial.plant_poison(dose)?;
                remedy(move |_| poison.cure())
            }
            Self::NodeLazy => {
                let dials = trial.any_node()?.1;
                dials.lazy.set(true);
                remedy(move |_| dials.lazy.set(false))
            }
            Self::NodeRefusal => {
                let node = trial.any_node()?.0;
                trial.stage.node_mut(node).link.willing = false;
                remedy(move |trial| trial.stage.node_mut(node).link.willing = true)
            }
            Self::NodeJoin => trial.add_node().and(remedy(|_| {})),
            Self::NodeDrain => trial.take_node().and_then(|node| drain(trial, node)),
            Self::CancelledDrain => {
                let node = trial.any_node()?.0;
                let name = trial.stage.node(node).name.clone();
                trial.stage.daemon_mut().drain(&name).then_some(())?;
                remedy(move |trial| trial.cancel_drain(&name))
            }
            Self::OperatorEdit => trial.edit_a_wanderer().and(remedy(|_| {})),
            Self::RollingUpdate => {
                trial.begin_update();
                trial.take_old_node().and_then(|node| drain(trial, node))
            }
            Self::BadCommit => {
                let (node, forgery) = (trial.any_node()?.0, trial.rng.choice(FORGERIES)?);
                let forger = trial.stage.node_mut(node);
                forger.forge(move |commit| forgery(commit).is_some());
                remedy(move |trial| trial.stage.node_mut(node).stop_forging())
            }
            Self::ForcedHandoffs => {
                let every = trial.rng.u64(1..20);
                trial.force_handoffs(Some(every));
                remedy(|trial| trial.force_handoffs(None))
            }
            Self::ClientVanish | Self::ClientLeave => {
                let (seat, client) = trial.take_client()?;
                match self {
                    Self::ClientVanish => trial.stage.crash(client),
                    _ => trial.stage.connection_mut(client).leave(),
                }
                remedy(move |trial| {
                    trial.stage.crash(client);
                    trial.log_in(seat);
                })
            }
            Self::AddressChange => {
                let peer = trial.any_peer()?;
                trial.excuse(peer);
                trial.stage.rebind(peer, None);
                remedy(|_| {})
            }
            Self::DaemonFreeze => freeze(trial, trial.stage.leader()),
            Self::DaemonSlow => slow_down(trial, trial.stage.leader(), share),
            Self::GatewayFreeze => trial.any_gateway().and_then(|peer| freeze(trial, peer)),
            Self::GatewaySlow => trial
                .any_gateway()
                .and_then(|peer| slow_down(trial, peer, share)),
            Self::GatewayCrash | Self::GatewayStop => end_gateway(trial, self),
            Self::GatewayPartition => {
                let gateway = trial.any_gateway()?;
                trial.excuse(gateway);
                *trial.stage.line(gateway) = Line::CUT;
                remedy(move |trial| *trial.stage.line(gateway) = Line::CLEAR)
            }
            Self::CrashFailover | Self::FreezeFailover => fail_over(trial, self),
            Self::StorePartition => cut_from_store(trial, vec![trial.stage.leader()]),
            Self::StoreOutage => cut_from_store(trial, trial.stage.daemons()),
            Self::DaemonStop | Self::DaemonCrash | Self::DaemonCrashInCheckpoint => {
                end_daemon(trial, self)
            }
            Self::PowerCut => {
                let end = trial.stage.time() + Duration::from_millis(100);
                trial.run_while(end, |stage| !stage.is_appending());
                trial
                    .stage
                    .is_appending()
                    .then(|| end_daemon(trial, self))?
            }
            Self::Handover => trial.stage.hand_over().then(|| {
                trial.excuse(trial.stage.leader());
                remedy(|_| {})
            })?,
            Self::StoreDisconnect => {
                let leader = trial.stage.leader();
                (trial.stage.daemons().len() > 1).then_some(())?;
                trial.excuse(leader);
                trial.stage.disconnect_from_store(leader);
                remedy(|_| {})
            }
            Self::StoreSlow => {
                // Another of these may be under way, so each adds its own part.
                let more = millis(600);
                trial.stage.store.sync_time += more;
                remedy(move |trial| trial.stage.store.sync_time -= more)
            }
            Self::ArchiveSlow => {
                let more = millis(400);
                trial.stage.store.read_time += more;
                remedy(move |trial| trial.stage.store.read_time -= more)
            }
            Self::ArchiveUnreadable => {
                trial.stage.store.is_unreadable = true;
                remedy(|trial| trial.stage.store.is_unreadable = false)
            }
            Self::StoreHang => {
                trial.stage.store.is_hung = true;
                remedy(|trial| trial.stage.store.is_hung = false)
            }
            Self::StoreFull => {
                trial.stage.store.is_full = true;
                remedy(|trial| trial.stage.store.is_full = false)
            }
        }
    }
}

/// Sets one of the conditions, on one or both `ways` of a peer's line.
fn spoil_line<T: Copy + 'static>(
    trial: &mut Trial,
    ways: usize,
    condition: fn(&mut Conditions) -> &mut T,
    value: T,
) -> Option<Remedy> {
    let (peer, down_first) = (trial.any_peer()?, trial.rng.bool());
    let set = move |trial: &mut Trial, value: T| {
        let line = trial.stage.line(peer);
        let mut both = [&mut line.up, &mut line.down];
        both.rotate_left(down_first.into());
        for conditions in both.into_iter().take(ways) {
            *condition(conditions) = value;
        }
    };
    set(trial, value);
    let Line { up, down } = *trial.stage.line(peer);
    // A client that has a choice tries another door when a few heartbeats in a row are lost.
    let may_move = trial.stage.doors.len() > 1 && up.loss + down.loss > 0.0;
    if trial.stage.line(peer).is_cut() || may_move {
        trial.excuse(peer);
    }
    let mut clear = Conditions::CLEAR;
    let clear = *condition(&mut clear);
    remedy(move |trial| set(trial, clear))
}

fn freeze(trial: &mut Trial, server: Peer) -> Option<Remedy> {
    trial.excuse(server);
    trial.stage.freeze(server);
    remedy(move |trial| trial.stage.thaw(server))
}

/// Nobody is excused: a client keeps its link to a server that is only slow.
fn slow_down(trial: &mut Trial, server: Peer, share: f64) -> Option<Remedy> {
    trial.stage.slow_down(server, LONGEST_TURN.mul_f64(share));
    remedy(move |trial| trial.stage.slow_down(server, Duration::ZERO))
}

fn end_daemon(trial: &mut Trial, how: Fault) -> Option<Remedy> {
    let (stage, stops) = (&mut trial.stage, how == Fault::DaemonStop);
    let (leader, in_checkpoint) = (stage.leader(), how == Fault::DaemonCrashInCheckpoint);
    let is_timely = stops || how == Fault::PowerCut || stage.is_writing() == in_checkpoint;
    if stage.has_crashed(leader) || !is_timely {
        return None;
    }
    if stops {
        stage.stop_daemon();
    } else {
        stage.crash(leader);
    }
    if how == Fault::DaemonCrash {
        stage.disconnect_from_store(leader);
    }
    trial.excuse(leader);
    remedy(move |trial| trial.stage.restart(leader))
}

fn end_gateway(trial: &mut Trial, how: Fault) -> Option<Remedy> {
    let gateway = trial.any_gateway()?;
    match how {
        _ if trial.stage.has_crashed(gateway) => return None,
        Fault::GatewayStop => trial.stage.stop_gateway(gateway),
        _ => trial.stage.crash(gateway),
    }
    trial.excuse(gateway);
    remedy(move |trial| trial.stage.restart(gateway))
}

/// Keeps the leader away past its lease. It counts as a fault only if a standby then takes over.
fn fail_over(trial: &mut Trial, how: Fault) -> Option<Remedy> {
    let leader = trial.stage.leader();
    if trial.stage.daemons().len() < 2 || trial.stage.has_crashed(leader) {
        return None;
    }
    let cure = match how {
        Fault::FreezeFailover => freeze(trial, leader)?,
        _ => {
            trial.excuse(leader);
            trial.stage.crash(leader);
            Box::new(move |trial: &mut Trial| trial.stage.restart(leader))
        }
    };
    trial.run_while(trial.stage.time() + TAKEOVER, |stage| {
        stage.leader() == leader
    });
    if trial.stage.leader() == leader {
        cure(trial);
        return None;
    }
    Some(cure)
}

fn cut_from_store(trial: &mut Trial, daemons: Vec<Peer>) -> Option<Remedy> {
    if trial.stage.daemons().len() < 2 || !trial.stage.store.cut_off.is_empty() {
        return None;
    }
    trial.excuse(trial.stage.leader());
    trial.stage.store.cut_off = daemons;
    remedy(|trial| trial.stage.store.cut_off.clear())
}

/// By an operator or by the node itself. It is then stopped, done or not, and started again.
fn drain(trial: &mut Trial, (seat, node): (usize, Peer)) -> Option<Remedy> {
    let name = trial.stage.node(node).name.clone();
    if trial.rng.bool() || !trial.stage.daemon_mut().drain(&name) {
        trial.stage.node_mut(node).link.start_drain();
    }
    remedy(move |trial| trial.replace_node(seat, node))
}
