//! A player's connection, as a scene node.

mod calls;
mod prediction;
mod proposals;
mod session;

use std::rc::Rc;

use godot::prelude::*;
use quadmesh::client::Options;
use quadmesh::{Client, Secret};

use crate::arguments::{self, Outcome, alive, nested, report};
use crate::entity::QuadmeshEntity;
use crate::scene::{DEFAULT_REACH, Scenes, Stage};
pub use session::Session;

/// Its properties are read when it joins, but for `interpolation_delay`.
#[derive(GodotClass)]
#[class(init, base = Node)]
pub struct QuadmeshClient {
    #[export]
    #[var(set)]
    scenes: Scenes,
    #[export]
    spawn_path: NodePath,
    #[export]
    game_version: GString,
    #[export]
    #[init(val = 145.0)]
    view_radius: f64,
    /// In ticks.
    #[export]
    #[init(val = 3.0)]
    interpolation_delay: f64,
    #[export]
    #[init(val = DEFAULT_REACH)]
    origin_reach: f64,
    #[export]
    smooths_corrections: bool,
    session: Option<Rc<Session>>,
    base: Base<Node>,
}

#[godot_api]
impl INode for QuadmeshClient {
    #[func(gd_self)]
    fn process(this: Gd<Self>, _delta: f64) {
        let delay = this.bind().interpolation_delay;
        if let Ok(session) = Self::session(&this) {
            session.poll(if delay.is_finite() { delay } else { 0.0 });
        }
    }

    #[func(gd_self)]
    fn exit_tree(this: Gd<Self>) {
        Self::leave(this);
    }
}

#[godot_api]
impl QuadmeshClient {
    #[signal]
    fn joined();
    #[signal]
    fn embarked(avatar: Gd<QuadmeshEntity>);
    #[signal]
    fn spectating();
    #[signal]
    fn disconnected(reason: GString, is_final: bool);
    #[signal]
    fn view_completed();
    #[signal]
    fn outdated(id: i64, reason: GString);
    #[signal]
    fn entity_added(entity: Gd<QuadmeshEntity>);
    #[signal]
    fn entity_removed(entity: Gd<QuadmeshEntity>);
    #[signal]
    fn input_due();
    #[signal]
    fn notice_received(about: i64, body: PackedByteArray);
    #[signal]
    fn command_accepted(command: i64, reply: PackedByteArray);
    #[signal]
    fn command_rejected(command: i64, reason: GString);
    #[signal]
    fn command_unanswered(command: i64);
    #[signal]
    fn command_durable(command: i64);
    #[signal]
    fn origin_shifted(by: Variant);

    #[func]
    fn set_scenes(&mut self, scenes: AnyArray) {
        self.scenes.set(&scenes);
    }

    /// Starts logging in with a connect token. It ends any session before.
    #[func(gd_self)]
    fn join(this: Gd<Self>, token: GString) -> bool {
        let connect = |options| {
            Ok(Client::connect(
                options,
                &token.to_string().trim().parse()?,
            )?)
        };
        nested("join", || Self::open(this, connect)).is_some()
    }

    #[func(gd_self)]
    fn join_as_admin(this: Gd<Self>, daemon: GString, secret: GString) -> bool {
        let connect = |_| {
            let secret = Secret::from_text(&secret.to_string())?;
            Ok(Client::connect_as_admin(daemon.to_string(), &secret)?)
        };
        nested("join_as_admin", || Self::open(this, connect)).is_some()
    }

    #[func(gd_self)]
    fn leave(mut this: Gd<Self>) {
        let session = this.bind_mut().session.take();
        session.inspect(|session| session.stage.close());
    }

    #[func]
    fn get_entity(&self, id: i64) -> Option<Gd<QuadmeshEntity>> {
        self.session.as_ref()?.stage.handle(id)
    }

    #[func]
    fn get_entities(&self) -> Array<Gd<QuadmeshEntity>> {
        let session = self.session.as_ref();
        session
            .map(|session| session.stage.all_handles())
            .unwrap_or_default()
    }

    #[func]
    fn get_avatar(&self) -> Option<Gd<QuadmeshEntity>> {
        let session = self.session.as_ref()?;
        session.stage.get(session.avatar.get()?)?.handle()
    }

    /// What the inputs move: the avatar, or the vehicle that it drives.
    #[func]
    fn get_driven(&self) -> Option<Gd<QuadmeshEntity>> {
        let session = self.session.as_ref()?;
        session.stage.get(session.driven.get()?)?.handle()
    }

    #[func]
    fn get_tick_hz(&self) -> i64 {
        self.session
            .as_ref()
            .map_or(0, |session| session.stage.tick_hz.get().into())
    }

    /// How fast the world's clock runs: 1, or less while overload has slowed it.
    #[func]
    fn get_time_rate(&self) -> f64 {
        self.session
            .as_ref()
            .map_or(1.0, |session| session.time_rate.get())
    }

    /// The tick at which others are being drawn, with its fraction.
    #[func]
    fn get_shown_time(&self) -> f64 {
        self.session
            .as_ref()
            .map_or(0.0, |session| session.shown_time.get())
    }

    #[func(gd_self)]
    fn get_origin(this: Gd<Self>) -> Variant {
        let origin = Self::session(&this).map(|session| session.stage.origin_vector());
        report("get_origin", origin).unwrap_or_default()
    }
}

impl QuadmeshClient {
    fn open(this: Gd<Self>, connect: impl FnOnce(Options) -> Outcome<Client>) -> Outcome<()> {
        let (id, own) = (this.instance_id(), this.bind());
        let options = Options::new().game_version(own.game_version.to_string());
        let radius = arguments::radius(own.view_radius)?;
        let (scenes, path, reach) = (own.scenes.clone(), own.spawn_path.clone(), own.origin_reach);
        let smooths = own.smooths_corrections;
        drop(own);
        let stage = Stage::new(&this.upcast(), &scenes, &path, reach)?;
        let kinds = stage.kinds.all().iter();
        let mut client =
            connect(kinds.fold(options, |options, kind| options.dynamic_class(&kind.class)))?;
        if radius > 0.0 {
            client.lock().focus_around(radius);
        }
        let mut this = alive::<Self>(id).ok_or("a scene's script freed the client")?;
        let before = this
            .bind_mut()
            .session
            .replace(Rc::new(Session::new(client, stage, smooths)));
        before.inspect(|session| session.stage.close());
        Ok(())
    }

    fn session(this: &Gd<Self>) -> Outcome<Rc<Session>> {
        Ok(this
            .bind()
            .session
            .clone()
            .ok_or("the client has not joined")?)
    }
}
