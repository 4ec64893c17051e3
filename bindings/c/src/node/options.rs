//! Making a node.

use std::mem::MaybeUninit;

use quadmesh::Node;
use quadmesh::agones::Agones;
use quadmesh::node::Options;

use super::QmNode;
use crate::callback::CallbackEntity;
use crate::class::{QmClass, classes};
use crate::foreign::{Extensible, QmText, read_extensible, required, share_or_default};
use crate::geometry::QmBox;
use crate::handle::{HandleKind, NodeHandle, QmView};
use crate::status::{QmStatus, guard};
use crate::threads::connect_on_new_thread;
use crate::token::read_secret;

/// What a node says about itself. `name`, `daemon` and `secret` are required.
#[repr(C)]
pub struct QmNodeOptions {
    size: usize,
    /// No two connected nodes have the same.
    name: QmText,
    /// The daemon's mesh address, or several with commas between them.
    daemon: QmText,
    /// The text of the daemon's key file.
    secret: QmText,
    /// It is given only entities of these classes, and of their previous versions.
    classes: *const *const QmClass,
    class_count: usize,
    /// Its share of the load. By default 1; with `QM_NOTHING` it is a service, and has no cells.
    capacity: f64,
    /// If set, it loads terrain in squares of this side, and gets `QM_EVENT_KIND_LOAD_TERRAIN`.
    terrain: f64,
    /// If set, it has cells only in there.
    area: *const QmBox,
    game_version: QmText,
    /// The game's name. A world keeps it, and refuses the nodes of a game with another.
    game: QmText,
    /// The REST port of the Agones sidecar. By default `AGONES_SDK_HTTP_PORT`, if that is set.
    agones_port: u32,
    /// Set it if the game reports to Agones by itself.
    ignores_agones: bool,
    /// If set, it gets `QM_EVENT_KIND_GHOST_ENTERED` and `QM_EVENT_KIND_GHOST_LEFT`.
    ghost_events: bool,
}

// SAFETY: it is laid out so, and each member is a number or a nullable pointer.
unsafe impl Extensible for QmNodeOptions {}

fn declare(mut options: Options, class: &QmClass) -> Options {
    if let Some((previous, migrate)) = class.migration.clone() {
        let (old, new) = (previous.dynamic.clone(), class.dynamic.clone());
        let convert = move |_, values: Vec<_>| migrate.run([&old, &new], &values);
        let versions = (&previous.dynamic, &class.dynamic);
        options = declare(options, &previous).dynamic_migration(versions, convert);
    }
    match class.step {
        Some(step) => options.dynamic_deterministic(&class.dynamic, move |it| {
            step.tick(CallbackEntity::Owned(it))
        }),
        None => options.dynamic_class(&class.dynamic),
    }
}

/// Returns at once. The node connects in the background, waits for a daemon that is not up, and
/// rejoins after any loss. Under Agones, it reports its health and its state, and retires when the
/// fleet asks it to: end the process once its drain is done.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qm_node_connect(
    options: *const QmNodeOptions,
    node: Option<&mut MaybeUninit<*mut QmNode>>,
) -> QmStatus {
    guard(|| {
        let node = required(node, "the place for the node")?.write(std::ptr::null_mut());
        // SAFETY: the caller vouches for the struct.
        let given = unsafe { read_extensible(options, "options") }?;
        // SAFETY: and for what it points to.
        let (classes, area) = unsafe {
            (
                classes(given.classes, given.class_count)?,
                given.area.as_ref(),
            )
        };
        let mut options = Options::new(given.name.get("the node's name")?)
            .capacity(share_or_default(given.capacity))
            .game(given.game.optional("the game")?.unwrap_or_default())
            .game_version(
                given
                    .game_version
                    .optional("the game version")?
                    .unwrap_or_default(),
            );
        if let Some(area) = area {
            options = options.area(area.min.into(), area.max.into());
        }
        if given.terrain != 0.0 {
            options = options.terrain(given.terrain);
        }
        if given.ghost_events {
            options = options.ghost_events();
        }
        let options = classes.into_iter().fold(options, declare);
        let daemon = given.daemon.get("the daemon")?.to_owned();
        let secret = read_secret(&given.secret)?;
        let no_port = |_| QmStatus::Invalid.because("agones_port must be at most 65535");
        let port = u16::try_from(given.agones_port).map_err(no_port)?;
        let port = (!given.ignores_agones).then_some(port);
        let (connected, agones) = connect_on_new_thread(move || {
            let node = Node::connect(options, daemon, &secret)?;
            Ok((node, port.map_or(Ok(None), Agones::at_port_or_from_env)?))
        })?;
        let state = NodeHandle::new(connected, agones);
        *node = Box::into_raw(Box::new(QmNode(QmView::new(HandleKind::Node(state)))));
        Ok(())
    })
}
