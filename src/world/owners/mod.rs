//! What the world keeps for each attached node: its handles, IDs, classes and watches.

mod watches;

use std::collections::{BTreeMap, VecDeque};
use std::ops::{Index, IndexMut, Range};
use std::sync::atomic::{AtomicU32, Ordering};

use super::persistence::Counter;
use super::sleep::Tally;
use super::{Entities, Slot};
use crate::model::limits::{MAX_NODES, MAX_SPAWNS};
use crate::model::{
    Catalog, ClassId, ClassSpec, EntityId, Handle, Lack, NodeId, SchemaError, SpaceId, Target, Tick,
};
use crate::wire::mesh::LinkOutcome;

const UNBOUND: Slot = Slot::MAX;
/// A node is granted more IDs when it has fewer than this left.
const ID_GRANT: u64 = 2 * MAX_SPAWNS as u64;
/// The same for space IDs.
const SPACE_GRANT: u64 = 64;

#[derive(Debug)]
pub(super) struct Binding {
    pub slot: Slot,
    /// An [`EdgeDistance`]. The threads that check a commit write it, each for its own handles.
    edge_distance: AtomicU32,
}

/// Lets most moves be checked without reading the entity's row. The default tells nothing.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct EdgeDistance {
    /// Any move of fewer steps than this stays inside the world.
    pub steps: u16,
    pub class: ClassId,
}

impl Binding {
    pub fn new(slot: Slot) -> Self {
        let edge_distance = AtomicU32::default();
        Self {
            slot,
            edge_distance,
        }
    }

    #[inline]
    pub fn edge_distance(&self) -> EdgeDistance {
        let bits = self.edge_distance.load(Ordering::Relaxed);
        let (steps, class) = (bits as u16, ClassId((bits >> 16) as u16));
        EdgeDistance { steps, class }
    }

    #[inline]
    pub fn set_edge_distance(&self, EdgeDistance { steps, class }: EdgeDistance) {
        let bits = u32::from(steps) | u32::from(class.0) << 16;
        self.edge_distance.store(bits, Ordering::Relaxed);
    }
}

#[derive(Debug, Default)]
pub struct Owner {
    /// What the journal calls the node.
    pub name: String,
    /// Names its link for ever.
    link: u64,
    handles: Vec<Binding>,
    /// The entities that its last commit left behind.
    behind: Vec<Handle>,
    /// What it has not yet used, lowest first.
    ids: VecDeque<Range<u64>>,
    /// The same for spaces.
    spaces: VecDeque<Range<u64>>,
    watches: BTreeMap<Target, watches::Watch>,
    /// Its build's classes.
    catalog: Catalog,
}

impl Owner {
    #[inline]
    pub(super) fn slot(&self, handle: Handle) -> Option<Slot> {
        self.binding(handle).map(|binding| binding.slot)
    }

    #[inline]
    pub(super) fn binding(&self, handle: Handle) -> Option<&Binding> {
        let binding = self.handles.get(handle.index());
        binding.filter(|binding| binding.slot != UNBOUND)
    }

    fn bind(&mut self, handle: Handle, slot: Slot) {
        if self.handles.len() <= handle.index() {
            self.handles
                .resize_with(handle.index() + 1, || Binding::new(UNBOUND));
        }
        self.handles[handle.index()] = Binding::new(slot);
    }

    pub(super) fn unbind(&mut self, handle: Handle) {
        self.handles[handle.index()] = Binding::new(UNBOUND);
    }

    pub fn link(&self) -> u64 {
        self.link
    }

    pub fn knows(&self, class: ClassId) -> bool {
        class == ClassId::WORLD || self.catalog.is_declared(class)
    }

    /// Whether it can own any entity of this world.
    pub fn knows_all(&self) -> bool {
        self.catalog.is_complete()
    }

    pub(super) fn was_granted(&self, id: EntityId) -> bool {
        self.ids.iter().any(|range| range.contains(&id.0))
    }

    pub(super) fn was_granted_space(&self, space: SpaceId) -> bool {
        self.spaces.iter().any(|it| it.contains(&space.0.into()))
    }

    /// Gives up `id` and all below it.
    pub(super) fn use_id(&mut self, id: EntityId) {
        use_up_to(&mut self.ids, id.0);
    }

    pub(super) fn use_space(&mut self, space: SpaceId) {
        use_up_to(&mut self.spaces, space.0.into());
    }
}

/// Grants `count` more numbers below `end`, if fewer than that are left.
fn top_up(
    left: &mut VecDeque<Range<u64>>,
    ids: &mut Counter,
    count: u64,
    end: u64,
) -> Option<Range<u64>> {
    let is_low = left.iter().map(|it| it.end - it.start).sum::<u64>() < count;
    let granted = is_low
        .then(|| ids.take(count))?
        .filter(|it| it.end <= end)?;
    left.push_back(granted.clone());
    Some(granted)
}

/// A build that cannot read a class's older entities would leave them without an owner.
fn check_migrations(
    (entities, archived): (&Entities, &Tally),
    declared: &[ClassSpec],
    known: &[ClassId],
) -> Result<(), SchemaError> {
    let table = entities.table();
    for (id, class) in (0..).map(ClassId).zip(entities.schema().classes()) {
        let is_newer = |spec: &ClassSpec| spec.name == class.name && spec.version > class.version;
        if !known.contains(&id)
            && declared.iter().any(is_newer)
            && (archived.has_class(id) || table.slots().any(|slot| table.row(slot).class == id))
        {
            return Err(SchemaError::Unmigrated(class.name.clone(), class.version));
        }
    }
    Ok(())
}

fn use_up_to(granted: &mut VecDeque<Range<u64>>, last: u64) {
    granted.retain_mut(|range| {
        range.start = range.start.max(last + 1);
        !range.is_empty()
    });
}

/// Closed links that are remembered.
const MAX_CLOSED_LINKS: usize = 4096;

/// The last commit that the world has from each closed link.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct LinkHistory {
    last_commits: BTreeMap<u64, Tick>,
    forgotten_up_to: u64,
}

impl LinkHistory {
    fn close(&mut self, link: u64, last_commit: Tick) {
        self.last_commits.insert(link, last_commit);
        if self.last_commits.len() > MAX_CLOSED_LINKS
            && let Some((link, _)) = self.last_commits.pop_first()
        {
            // A link that lived long closes after later ones were forgotten.
            self.forgotten_up_to = self.forgotten_up_to.max(link);
        }
    }
}

/// By node ID, which counts from 1.
#[derive(Debug, Default)]
pub struct Owners {
    by_id: Vec<Option<Owner>>,
    last: u16,
    history: LinkHistory,
    have_changed: bool,
}

impl Owners {
    #[inline]
    pub fn get(&self, node: NodeId) -> Option<&Owner> {
        self.by_id.get(usize::from(node.0))?.as_ref()
    }

    fn iter(&self) -> impl Iterator<Item = (NodeId, &Owner)> {
        let owners = (0..).map(NodeId).zip(&self.by_id);
        owners.filter_map(|(node, owner)| Some((node, owner.as_ref()?)))
    }

    pub(super) fn closed_links(&self) -> &LinkHistory {
        &self.history
    }

    /// What would be added to those if every link closed now.
    pub(super) fn open_links(&self, entities: &Entities) -> LinkHistory {
        let mut history = LinkHistory::default();
        for (node, owner) in self.iter() {
            history.close(owner.link, entities.node_tick(node));
        }
        history
    }

    pub(super) fn restore(mut history: LinkHistory, open: LinkHistory) -> Self {
        history.forgotten_up_to = history.forgotten_up_to.max(open.forgotten_up_to);
        for (link, last_commit) in open.last_commits {
            history.close(link, last_commit);
        }
        Self {
            history,
            ..Self::default()
        }
    }

    /// Whether a node has attached or gone since the last call.
    pub(super) fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.have_changed)
    }

    /// The tick of each node's last commit.
    pub fn ticks(&self, entities: &Entities) -> BTreeMap<NodeId, Tick> {
        let nodes = self.iter().map(|(node, _)| node);
        nodes.map(|node| (node, entities.node_tick(node))).collect()
    }

    /// Adds a node, and its classes to the schema.
    pub(super) fn attach(
        &mut self,
        (entities, archived): (&mut Entities, &Tally),
        declared: &[ClassSpec],
        links: &mut Counter,
    ) -> Result<NodeId, SchemaError> {
        let (schema, classes) = entities.schema().with(declared)?;
        check_migrations((entities, archived), declared, &classes)?;
        if schema != *entities.schema() {
            let others = self.by_id.iter_mut().flatten();
            others.for_each(|other| other.catalog.bind(schema.clone()));
        }
        let mut catalog = Catalog::new(declared.to_vec());
        catalog.bind(schema.clone());
        entities.set_schema(schema);
        let node = self.insert(Owner {
            link: links.take_anyway(),
            catalog,
            ..Owner::default()
        });
        entities.set_node_tick(node, entities.tick());
        Ok(node)
    }

    /// Removes a node that owns nothing.
    pub(super) fn detach(&mut self, entities: &Entities, node: NodeId) {
        if let Some(owner) = self.by_id[usize::from(node.0)].take() {
            self.history.close(owner.link, entities.node_tick(node));
            self.have_changed = true;
        }
    }

    /// What will have become of a closed link's commits, once the world as it is now is saved.
    pub fn outcome(&self, link: u64) -> LinkOutcome {
        match self.history.last_commits.get(&link) {
            Some(last) => LinkOutcome::Closed(*last),
            None if link <= self.history.forgotten_up_to => LinkOutcome::Forgotten,
            None if self.iter().any(|(_, owner)| owner.link == link) => LinkOutcome::Open(Tick(0)),
            None => LinkOutcome::Closed(Tick(0)),
        }
    }

    /// From now on, `node` names the entity by `handle`.
    pub(super) fn bind(
        &mut self,
        entities: &mut Entities,
        node: NodeId,
        handle: Handle,
        slot: Slot,
    ) {
        self[node].bind(handle, slot);
        entities.set_handle(slot, handle);
    }

    /// Call it when an entity has another class, or has moved but not by an update.
    pub(super) fn forget_edge_distance(&mut self, node: NodeId, handle: Handle) {
        if let Some(binding) = self[node].binding(handle) {
            binding.set_edge_distance(EdgeDistance::default());
        }
    }

    /// A node has committed `tick`, which every entity of its own has reached unless it is left
    /// behind again.
    pub(super) fn advance(&mut self, entities: &mut Entities, node: NodeId, tick: Tick) {
        for handle in std::mem::take(&mut self[node].behind) {
            if let Some(slot) = self[node].slot(handle) {
                entities.follow_owners_tick(slot);
            }
        }
        entities.set_node_tick(node, tick);
    }

    /// Until the node's next commit, that entity has been stepped only to `tick`.
    pub(super) fn leave_behind(
        &mut self,
        entities: &mut Entities,
        node: NodeId,
        (handle, tick): (Handle, Tick),
    ) {
        entities.keep_own_tick(self[node].slot(handle).expect("it was checked"), tick);
        self[node].behind.push(handle);
    }

    /// Whether a node is attached, and can step a group without losing any of its state.
    pub fn can_own(&self, entities: &Entities, node: NodeId, root: EntityId) -> bool {
        self.get(node).is_some() && self.lack(entities, node, root).is_none()
    }

    /// The first thing in a group that an attached node's build does not declare.
    pub fn lack(&self, entities: &Entities, node: NodeId, root: EntityId) -> Option<Lack<'_>> {
        let catalog = &self[node].catalog;
        entities.group(root).find_map(|slot| {
            let row = entities.table().row(slot);
            catalog.lack(row.class, |number| Some(&row.fields.get(number)?.value))
        })
    }

    pub(super) fn grant_ids(&mut self, node: NodeId, ids: &mut Counter) -> Option<Range<u64>> {
        top_up(&mut self[node].ids, ids, ID_GRANT, u64::MAX)
    }

    pub(super) fn grant_spaces(&mut self, node: NodeId, ids: &mut Counter) -> Option<Range<u64>> {
        top_up(
            &mut self[node].spaces,
            ids,
            SPACE_GRANT,
            SpaceId::LAST.0.into(),
        )
    }

    /// IDs go round, so that one is not soon reused.
    fn insert(&mut self, owner: Owner) -> NodeId {
        const IDS: u16 = 4 * MAX_NODES as u16;
        let mut ids = (0..IDS).map(|ahead| NodeId((self.last + ahead) % IDS + 1));
        let node = ids.find(|node| self.get(*node).is_none());
        let node = node.expect("the daemon limits the nodes");
        let index = usize::from(node.0);
        self.by_id
            .resize_with(self.by_id.len().max(index + 1), || None);
        self.by_id[index] = Some(owner);
        (self.last, self.have_changed) = (node.0, true);
        node
    }
}

impl Index<NodeId> for Owners {
    type Output = Owner;

    fn index(&self, node: NodeId) -> &Owner {
        self.get(node).expect("the node is attached")
    }
}

impl IndexMut<NodeId> for Owners {
    fn index_mut(&mut self, node: NodeId) -> &mut Owner {
        let owner = self.by_id[usize::from(node.0)].as_mut();
        owner.expect("the node is attached")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::world::World;

    #[test]
    fn a_forgotten_link_is_not_said_to_have_lost_its_commits_once_an_older_one_closes() {
        let mut world = World::for_tests();
        let oldest = world.attach_node(&[]).unwrap();
        let forgotten = world.owners[oldest].link + 1;
        for _ in 0..=MAX_CLOSED_LINKS {
            let node = world.attach_node(&[]).unwrap();
            world.lose_node(node);
        }
        assert_eq!(world.owners.outcome(forgotten), LinkOutcome::Forgotten);
        world.lose_node(oldest);
        assert_eq!(world.owners.outcome(forgotten), LinkOutcome::Forgotten);
    }
}
