//! Builds the daemon's reports.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::map::{area_within, crowd, sleepers};
use super::report::{
    CellReport, Counters, MapReport, NodeReport, PlayerReport, QuarantineItem, Report, SpaceList,
    SpaceReport, Status, TrafficReport,
};
use super::telemetry::corners;
use super::{Daemon, Fetched};
use crate::model::{ClassId, ClassSpec, EntityId, HandoffReason, Mail, NodeId, SpaceId, Target};
use crate::quadtree::Quadtree;
use crate::wire::RefusalKind;
use crate::world::sleep::{self, Filter, MailboxDump};
use crate::world::{DumpedEntity, Event, EventKind, Item, WorldDump};

/// Some entities, with the names of the attached nodes.
pub struct Listing {
    pub dump: WorldDump,
    pub nodes: BTreeMap<NodeId, String>,
}

/// What is `None` admits all.
#[derive(Clone, Debug, Default)]
pub struct EntitySearch {
    pub class: Option<String>,
    /// Those whose class has this field.
    pub field: Option<String>,
    pub key: Option<String>,
    pub node: Option<String>,
    pub space: Option<SpaceId>,
    /// `[min, max]`, in world units.
    pub area: Option<[[f64; 2]; 2]>,
    pub after: EntityId,
    pub limit: usize,
}

/// What is `None` admits all.
#[derive(Clone, Debug, Default)]
pub struct EventSearch {
    pub kind: Option<EventKind>,
    pub node: Option<String>,
    pub entity: Option<EntityId>,
    pub player: Option<Arc<str>>,
    pub before: Option<u64>,
    pub limit: usize,
}

impl Daemon {
    pub fn report(&self) -> Report {
        let nodes = self.nodes.reports(&self.world.entities, &self.mesh);
        Report {
            status: self.status(&nodes),
            nodes,
            counters: self.counters(),
            traffic: self.traffic(),
            versions: self.settings.clients.versions.clone(),
            overload_level: self.frontend.built_in().overload.level(),
            memory: self.memory,
            mail_waiting: self.world.mailboxes.counters().waiting,
            deepest_mailbox: self.world.mailboxes.deepest(),
            islands: self.handoffs.islands.counts,
            checkpoint_duration: self.saver.checkpoint_took,
            journal_delay: self.saver.record_took,
            checkpoint_age: self.saver.checkpoint_age(self.sweeps.last),
            is_standby_blocked: false,
        }
    }

    fn status(&self, nodes: &[NodeReport]) -> Status {
        let world = &self.world;
        let set_aside = world
            .quarantine
            .entities()
            .filter_map(|id| world.table().find(id));
        Status {
            role: "active".into(),
            term: self.term(),
            tick: world.tick().0,
            durable_tick: self.saver.durable_tick().0,
            paused: self.is_paused(),
            pause_reason: None,
            held_back: self.nodes.held_back().to_vec(),
            nodes: nodes.len(),
            spaces: world.regions.trees().count(),
            cells: world
                .regions
                .trees()
                .map(|(_, tree)| tree.cells().count())
                .sum(),
            entities: world.entities.count() + world.sleep.tally.entities(),
            clients: self.frontend.clients(),
            gateways: self.frontend.gateway_links().count(),
            parked: (world.entities.parked()).saturating_sub(set_aside.count())
                + world.sleep.tally.parked(),
            sleeping: world.sleep.tally.sleeping(),
            damaged: world.sleep.damage().to_vec(),
            time_rate: self.clock.rate().get(),
            median_lag_ticks: self.rebalancer.lags().median(),
            max_lag_ticks: self.rebalancer.lags().most,
            quarantined: world.quarantine.items().len(),
            quarantine_halted: self.poison.is_halted(world),
            unowned: world.entities.unowned(),
            imbalance: self.nodes.imbalance(&world.entities),
            wanted_nodes: self.rebalancer.wanted_nodes().max(1),
            overloaded_cells: self.rebalancer.overloaded_cells(),
        }
    }

    fn counters(&self) -> Counters {
        let post = self.world.mailboxes.counters();
        let mut counters = Counters {
            entity_updates_sent: self.frontend.updates_sent(),
            messages: post.messages,
            bounces: post.bounces,
            dead_letters: post.dead_letters,
            ..self.telemetry.counters.clone()
        };
        for reason in HandoffReason::ALL {
            counters.handoffs.entry(reason.name()).or_default();
        }
        for kind in RefusalKind::ALL.map(RefusalKind::name) {
            *counters.refusals.entry(kind).or_default() +=
                self.frontend.built_in().refusals.get(kind).unwrap_or(&0);
        }
        for (socket, link) in [
            ("mesh", self.mesh.counters()),
            ("clients", self.frontend.built_in().links.udp.counters()),
            ("web", self.frontend.built_in().links.web.counters()),
        ] {
            counters.bytes_sent.insert(socket, link.bytes_sent);
            counters.bytes_received.insert(socket, link.bytes_received);
            for (reason, count) in &link.dropped {
                *counters.dropped_packets.entry(reason).or_default() += count;
            }
        }
        counters
    }

    /// At all gateways.
    fn traffic(&self) -> Vec<TrafficReport> {
        let sums = (self.frontend.built_in().traffic).by_name(self.world.entities.schema());
        let reports = sums.into_iter().map(|(names, bytes)| {
            let [class, field] = names.map(str::to_owned);
            TrafficReport {
                class,
                field,
                bytes,
            }
        });
        reports.collect()
    }

    /// Newest first.
    pub fn events(&self, search: &EventSearch) -> Vec<Arc<Event>> {
        let fits = |event: &&Arc<Event>| {
            search.kind.is_none_or(|kind| kind == event.kind)
                && (search.node.is_none() || search.node == event.about.node)
                && (search.entity.is_none() || search.entity == event.about.entity)
                && (search.player.is_none() || search.player == event.about.player)
        };
        let events = self.world.events.before(search.before.unwrap_or(u64::MAX));
        events.filter(fits).take(search.limit).cloned().collect()
    }

    pub fn listing(&self, dump: WorldDump) -> Listing {
        let nodes = self.node_names();
        Listing { dump, nodes }
    }

    /// One [slice](sleep::search), and the ID to go on after. An unknown name finds nothing.
    pub fn search(&mut self, search: &EntitySearch) -> Fetched<(Listing, Option<EntityId>)> {
        let classes = self.world.entities.schema().classes();
        let fits = |class: &ClassSpec| {
            search.class.as_ref().is_none_or(|name| *name == class.name)
                && (search.field.as_ref()).is_none_or(|name| class.field(name).is_some())
        };
        let fitting = (0..).zip(classes).filter(|it| fits(it.1));
        let filter = Filter {
            classes: fitting.map(|it| ClassId(it.0)).collect(),
            node: search.node.as_ref().and_then(|name| self.nodes.named(name)),
            space: search.space,
            area: search.area.map(|it| area_within(&self.world.entities, it)),
        };
        let (dump, next) = match &search.key {
            _ if search.node.is_some() && filter.node.is_none() => {
                (self.world.dump(Some(EntityId::NONE)), None)
            }
            Some(key) => {
                let mut dump = self.entity(&Target::key(key))?;
                (dump.entities).retain(|it| {
                    it.id > search.after && filter.admits(it.class, it.owner, it.spot)
                });
                (dump, None)
            }
            None => sleep::search(&mut self.world, &filter, (search.after, search.limit))?,
        };
        Ok((self.listing(dump), next))
    }

    pub fn mailbox(&mut self, entity: EntityId, limit: usize) -> Fetched<Option<MailboxDump>> {
        sleep::dump_mailbox(&mut self.world, entity, limit)
    }

    /// A page of the spaces whose ID is `find`, or whose label holds it in either case.
    pub fn spaces(&self, find: &str, after: Option<SpaceId>, limit: usize) -> SpaceList {
        let (id, part) = (find.parse().ok().map(SpaceId), find.to_lowercase());
        let fits = |space| {
            part.is_empty()
                || Some(space) == id
                || self
                    .world
                    .regions
                    .label(space)
                    .to_lowercase()
                    .contains(&part)
        };
        let mut list = SpaceList::default();
        for (space, tree) in self.world.regions.trees().filter(|(space, _)| fits(*space)) {
            list.matching += 1;
            if list.spaces.len() == limit {
                list.next = list.spaces.last().map(|last| last.id);
            } else if Some(space) > after {
                list.spaces.push(self.space_report(space, tree));
            }
        }
        list
    }

    fn space_report(&self, space: SpaceId, tree: &Quadtree) -> SpaceReport {
        let nodes: BTreeSet<_> = tree.cells().map(|cell| cell.node).collect();
        SpaceReport {
            id: space.0,
            label: self.world.regions.label(space).to_string(),
            cells: tree.cell_count(),
            entities: tree.cells().map(|cell| cell.entities).sum(),
            load: tree.cells().map(|cell| f64::from(cell.load)).sum(),
            nodes: Vec::from_iter(
                nodes
                    .into_iter()
                    .filter_map(|node| self.nodes.name_of(node)),
            ),
        }
    }

    /// Those of one space, or of all.
    pub fn cells(&self, only: Option<SpaceId>) -> Vec<CellReport> {
        let trees = self.world.regions.trees();
        let trees = trees.filter(|(space, _)| only.is_none_or(|only| only == *space));
        let cells = trees.flat_map(|(space, tree)| tree.cells().map(move |cell| (space, cell)));
        let reports = cells.map(|(space, cell)| {
            let [min, max] = corners(&self.world.entities, cell.bounds);
            CellReport {
                space: space.0,
                min,
                max,
                depth: cell.depth,
                node: self.nodes.name_of(cell.node),
                entities: cell.entities,
                load: cell.load.into(),
                overloaded: cell.overloaded,
            }
        });
        reports.collect()
    }

    /// `area` is `[min, max]` in world units; `None` is the whole space.
    pub fn map(&self, space: SpaceId, area: Option<[[f64; 2]; 2]>) -> Option<MapReport> {
        self.world.regions.tree(space)?;
        let rules = self.world.rules();
        let area = area.map_or(rules.grid.bounds, |corners| {
            area_within(&self.world.entities, corners)
        });
        let [min, max] = corners(&self.world.entities, rules.grid.bounds);
        let nodes = self.nodes.reports(&self.world.entities, &self.mesh);
        let (moves, handoffs) = self.telemetry.recent(space);
        let ids = nodes.iter().map(|node| self.nodes.named(&node.name));
        Some(MapReport {
            space: space.0,
            label: self.world.regions.label(space).to_string(),
            tick: self.world.tick().0,
            tick_hz: rules.tick_hz,
            time_rate: self.clock.rate().get(),
            min,
            max,
            cells: self.cells(Some(space)),
            crowd: crowd(&self.world.entities, space, area, ids),
            sleepers: sleepers(&self.world, space, area),
            nodes,
            moves,
            handoffs,
        })
    }

    /// The clients that are not at an extra gateway.
    pub fn built_in_clients(&self) -> usize {
        self.frontend.built_in().clients()
    }

    /// The names of the attached nodes.
    pub fn node_names(&self) -> BTreeMap<NodeId, String> {
        let nodes = self.nodes.all().iter();
        nodes.map(|(id, node)| (*id, node.name.clone())).collect()
    }

    /// At most `limit` players whose names begin with `prefix` and come after `after`, in order.
    pub fn players(
        &mut self,
        prefix: &str,
        after: &str,
        limit: usize,
    ) -> Fetched<Vec<PlayerReport>> {
        let archived = sleep::dump_avatars(&mut self.world, (prefix, after, limit))?;
        let archived = archived.entities.iter();
        let mut all = Vec::from_iter(
            archived.filter_map(|it| Some(self.player_report(it.player.as_ref()?, Some(it)))),
        );
        all.extend(
            self.world
                .players
                .names(prefix, after)
                .take(limit)
                .map(|name| {
                    let avatar = self.world.find(&Target::player(name));
                    let avatar = avatar.map(|slot| self.world.entities.describe(slot, 0));
                    self.player_report(name, avatar.as_ref())
                }),
        );
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all.truncate(limit);
        Ok(all)
    }

    pub fn player(&mut self, name: &str) -> Fetched<Option<PlayerReport>> {
        let avatar = self.entity(&Target::player(name))?.entities.pop();
        let is_known = avatar.is_some() || self.world.players.has(name);
        Ok(is_known.then(|| self.player_report(name, avatar.as_ref())))
    }

    /// A cut with that entity alone, or with none.
    pub fn entity(&mut self, target: &Target) -> Fetched<WorldDump> {
        sleep::dump_target(&mut self.world, target)
    }

    fn player_report(&self, name: &str, avatar: Option<&DumpedEntity>) -> PlayerReport {
        let (world, spot) = (&self.world, avatar.and_then(|avatar| avatar.spot));
        let is_theirs = |item: &Item| item.mail().is_none() && item.player.as_deref() == Some(name);
        let state = match avatar {
            _ if world.players.is_online(name) => "online",
            Some(it) if it.parked && world.quarantine.items().values().any(is_theirs) => {
                "quarantined"
            }
            Some(it) if it.parked => "parked",
            _ => "away",
        };
        let at = spot.map(|spot| world.rules().grid.position(spot.point));
        let groups = world.players.groups.of(name).iter();
        PlayerReport {
            name: name.to_owned(),
            state: state.into(),
            avatar: avatar.map(|avatar| avatar.id.to_string()),
            space: spot.map(|spot| spot.space.0),
            position: at.map(|at| [at.x, at.y, at.z]),
            node: self.nodes.name_of(avatar.and_then(|avatar| avatar.owner)),
            groups: groups.map(|group| group.to_string()).collect(),
        }
    }

    /// Oldest first.
    pub fn quarantine(&self) -> Vec<QuarantineItem> {
        let items = self.world.quarantine.items().iter();
        items
            .map(|(id, item)| self.item_report(*id, item))
            .collect()
    }

    /// With a cut that holds its entity, or nothing for the world's mailbox.
    pub fn quarantine_item(&self, id: u64) -> Option<(QuarantineItem, WorldDump)> {
        let item = self.world.quarantine.items().get(&id)?;
        Some((
            self.item_report(id, item),
            self.world.dump(Some(item.entity)),
        ))
    }

    fn item_report(&self, id: u64, item: &Item) -> QuarantineItem {
        let (table, schema) = (self.world.table(), self.world.entities.schema());
        let entity = Some(item.entity).filter(|entity| *entity != EntityId::WORLD);
        let row = entity.and_then(|entity| Some(table.row(table.find(entity)?)));
        let (class, spot) = (
            row.and_then(|row| schema.class(row.class)),
            row.and_then(|row| row.spot()),
        );
        let at = spot.map(|spot| self.world.rules().grid.position(spot.point));
        // A transient member is gone after a restart.
        let is_attached = |id: &&EntityId| **id != item.entity && table.find(**id).is_some();
        let attached = item.group().iter().filter(is_attached);
        QuarantineItem {
            id,
            kind: item.kind().into(),
            entity: entity.map(|entity| entity.to_string()),
            class: class.map(|class| class.name.to_string()),
            space: spot.map(|spot| spot.space.0),
            position: at.map(|at| [at.x, at.y, at.z]),
            player: item.player.as_deref().map(str::to_owned),
            attached: attached.map(EntityId::to_string).collect(),
            sender: item.mail().and_then(Mail::sender).map(|it| it.to_string()),
            body: item.mail().and_then(Mail::body).cloned(),
            node: item.cause.node.clone(),
            reason: item.cause.reason.clone(),
            tick: item.tick.0,
            unix_seconds: item.unix_seconds,
        }
    }
}
