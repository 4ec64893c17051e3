//! A bot that does a bit of everything, for the load generator and the simulator alike.

use quadmesh::client::{Connection, Entity, Options, State};
use quadmesh::testing::{Behaviour, Turn};
use quadmesh::{Class, Position, SpaceId};

use super::{Banner, Cart, Chest, Deer, STRIDE, Settler, VIEW_RADIUS, Warden, advance, input};

/// It gives a command in one of so many ticks.
const WHIM_TICKS: u32 = 6;

pub struct Pioneer {
    rng: fastrand::Rng,
}

impl Pioneer {
    pub fn new(seed: u64) -> Self {
        let rng = fastrand::Rng::with_seed(seed);
        Self { rng }
    }

    fn any<'a, C: Class>(&mut self, world: &'a Connection) -> Option<Entity<'a>> {
        let me = world.avatar()?.id();
        let others = world.entities().filter(|it| it.is::<C>() && it.id() != me);
        self.rng.choice(others.collect::<Vec<_>>())
    }

    fn whim(&mut self, world: &Connection) -> Option<String> {
        let me = world.avatar()?;
        let somebody = format!("bot-{}", self.rng.u8(..4));
        Some(match self.rng.u8(..40) {
            0..16 => {
                // It cannot see into another's bag, so it asks for what that one came with.
                let other = self.any::<Settler>(world)?.id();
                format!(
                    "trade {other} {} axe-{other}",
                    me.get(Settler::bag)?.first()?
                )
            }
            16..19 => {
                let (from, to) = (me.position(), self.any::<Deer>(world)?.position());
                format!("loose {} {}", to.x - from.x, to.y - from.y)
            }
            19..21 => "camp".into(),
            21..24 => format!("ride {}", self.any::<Cart>(world)?.id()),
            24 => "dismount".into(),
            25 => "die".into(),
            26 if self.rng.u8(..4) == 0 => "spectate".into(),
            27..29 => format!("open {}", self.any::<Chest>(world)?.id()),
            29 => format!("close {}", self.any::<Chest>(world)?.id()),
            30..32 => format!("guild {}", self.rng.u8(..2)),
            32 => "banner onward".into(),
            33 => "say hello".into(),
            34 => format!("friend {somebody}"),
            35 => format!("delve {somebody}"),
            36.. if me.space() != Some(SpaceId::WORLD) => "collapse".into(),
            _ => return None,
        })
    }
}

impl Behaviour for Pioneer {
    fn options(&self) -> Options {
        let options = Options::new()
            .class::<Settler>()
            .class::<Deer>()
            .class::<Cart>();
        let options = options.class::<Chest>().class::<Banner>().class::<Warden>();
        // A step that fails leaves the entity as it was, here as on the node.
        options.predict(|driven, input| advance(driven, input).unwrap_or(()))
    }

    fn view_radius(&self) -> f64 {
        VIEW_RADIUS
    }

    /// Friends go into crypts and come back, and banners come and go with guilds.
    fn may_flicker(&self) -> bool {
        true
    }

    fn token_data(&self, start: Position) -> Vec<u8> {
        format!("{:.0} {:.0}", start.x, start.y).into_bytes()
    }

    fn input(&mut self, turn: &mut Turn<'_>, from: Position, to: Position) -> Vec<u8> {
        let to = from.toward(to, STRIDE);
        let shoots = self.rng.u32(..WHIM_TICKS) == 0;
        let deer = shoots.then(|| self.any::<Deer>(turn.connection)).flatten();
        let aim = deer.map(|deer| deer.position_at(turn.shown));
        input([to.x - from.x, to.y - from.y], aim)
    }

    fn tick(&mut self, turn: &mut Turn<'_>) {
        let command = match turn.connection.state() {
            _ if self.rng.u32(..WHIM_TICKS) > 0 => None,
            State::Spectating => Some("return".into()),
            _ => self.whim(turn.connection),
        };
        // With too many commands unanswered, this one is let go.
        command.map(|command| turn.command(command.as_bytes()));
    }
}
