//! From a file and the environment to a valid [`Config`], remembering where each key was set.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use toml::de::{DeTable, DeValue, ValueDeserializer};
use toml::{Spanned, Value};

use super::keys::{self, KEYS, Key};
use super::variables::{self, Meaning};
use super::{Config, ConfigError, text};
use crate::model::{Grid, Point};

pub fn load(
    path: Option<&Path>,
    environment: impl Iterator<Item = (OsString, OsString)>,
) -> Result<Config, ConfigError> {
    let mut draft = Draft::default();
    if let Some(path) = path {
        let text = text::read(path)
            .map_err(|cause| ConfigError(format!("cannot read {}: {cause}", path.display())))?;
        draft.take_file(&Source { path, text: &text })?;
    }
    for (variable, value) in environment.collect::<BTreeMap<_, _>>() {
        draft.take_variable(&variable.to_string_lossy(), &value.to_string_lossy())?;
    }
    draft.finish(path)
}

struct Source<'a> {
    path: &'a Path,
    text: &'a str,
}

impl Source<'_> {
    fn place(&self, offset: usize) -> String {
        let (line, _) = text::line_at(self.text, offset);
        format!("{}:{line}", self.path.display())
    }

    fn syntax_error(&self, error: &toml::de::Error) -> ConfigError {
        let offset = error.span().map_or(0, |span| span.start);
        let advice = text::advice(text::line_at(self.text, offset).1);
        let advice = advice.map_or(String::new(), |advice| format!("; {advice}"));
        let cause = error.message().replace('\n', ", ");
        let place = self.place(offset);
        ConfigError(format!("{place}: not valid TOML: {cause}{advice}"))
    }
}

/// A table's entries in the order of the file, so that the first mistake is the one reported.
fn in_order<'a>(table: &'a DeTable<'a>) -> Vec<(usize, &'a str, &'a Spanned<DeValue<'a>>)> {
    let entries = table.iter();
    let mut entries: Vec<_> = entries
        .map(|(name, value)| (name.span().start, name.get_ref().as_ref(), value))
        .collect();
    entries.sort_by_key(|&(offset, ..)| offset);
    entries
}

fn unknown(place: &str, what: &str, meant: Option<String>) -> ConfigError {
    ConfigError(match meant {
        Some(meant) => format!("{place}: unknown {what}; did you mean {meant}?"),
        None => format!("{place}: unknown {what}; `quadmesh check` without it lists the keys"),
    })
}

fn unknown_key(place: &str, name: &str) -> ConfigError {
    let meant = keys::nearest(name).map(|key| match key.parts() {
        (section, _) if name.starts_with(&format!("{section}.")) => key.name.to_owned(),
        (section, own) => format!("{own} under [{section}]"),
    });
    unknown(place, &format!("key {}", name.escape_debug()), meant)
}

#[derive(Default)]
struct Draft {
    config: Config,
    /// For each key that was set: a line of the file, or a variable.
    places: BTreeMap<&'static str, String>,
}

impl Draft {
    fn take_file(&mut self, source: &Source) -> Result<(), ConfigError> {
        let root = DeTable::parse(source.text).map_err(|error| source.syntax_error(&error))?;
        for (offset, section, body) in in_order(root.get_ref()) {
            let place = source.place(offset);
            let known = KEYS.iter().any(|key| key.parts().0 == section);
            match (body.get_ref().as_table(), known) {
                (Some(body), true) => self.take_section(source, section, body)?,
                (Some(_), false) => {
                    let meant = keys::nearest_section(section).map(|name| format!("[{name}]"));
                    let what = format!("section [{}]", section.escape_debug());
                    return Err(unknown(&place, &what, meant));
                }
                (None, true) => {
                    let message = format!("{place}: {section} must be a section, as [{section}]");
                    return Err(ConfigError(message));
                }
                (None, false) => return Err(unknown_key(&place, section)),
            }
        }
        Ok(())
    }

    fn take_section(
        &mut self,
        source: &Source,
        section: &str,
        body: &DeTable,
    ) -> Result<(), ConfigError> {
        for (offset, name, value) in in_order(body) {
            let (place, name) = (source.place(offset), format!("{section}.{name}"));
            let key = keys::find(&name).ok_or_else(|| unknown_key(&place, &name))?;
            let value = Value::deserialize(ValueDeserializer::from(value.clone()))
                .map_err(|error| source.syntax_error(&error))?;
            self.set(key, &value, place)?;
        }
        Ok(())
    }

    fn take_variable(&mut self, variable: &str, given: &str) -> Result<(), ConfigError> {
        let key = match variables::meaning(variable, given) {
            Meaning::Override(key) => key,
            Meaning::Unrelated => return Ok(()),
            Meaning::Mistake(meant) => {
                let place = variable.escape_debug().to_string();
                return Err(unknown(&place, "variable", meant));
            }
        };
        // A shell leaves no quotes, so `1.4` may be a number or a version.
        let typed = given.trim().parse::<Value>().ok();
        let as_typed = typed.map(|value| self.set(key, &value, variable.to_owned()));
        if as_typed == Some(Ok(())) {
            return Ok(());
        }
        let as_text = self.set(key, &given.into(), variable.to_owned());
        as_text.or_else(|error| as_typed.unwrap_or(Err(error)))
    }

    fn set(&mut self, key: &Key, value: &Value, place: String) -> Result<(), ConfigError> {
        (key.read)(&mut self.config, value).map_err(|rule| {
            let shown = match value {
                Value::Integer(_) | Value::Float(_) => format!(" ({value})"),
                _ => String::new(),
            };
            ConfigError(format!("{place}: {}{shown} must {rule}", key.name))
        })?;
        self.places.insert(key.name, place);
        Ok(())
    }

    fn finish(self, path: Option<&Path>) -> Result<Config, ConfigError> {
        let Self { mut config, places } = self;
        if !places.contains_key("clients.max_view_radius") {
            let clients = &mut config.clients;
            clients.max_view_radius = clients.max_view_radius.max(clients.view_radius);
        }
        if let Some(Conflict { keys, message }) = conflict(&config) {
            let place = keys.iter().find_map(|key| places.get(key));
            let place = place.map_or("defaults", String::as_str);
            return Err(ConfigError(format!("{place}: {message}")));
        }
        let folder = path.and_then(Path::parent).unwrap_or(Path::new(""));
        for path in config.paths_mut() {
            *path = folder.join(&path);
        }
        config.path = path.map(Path::to_owned);
        Ok(config)
    }
}

/// Keys that are each valid, but not together.
pub struct Conflict {
    /// The likeliest culprit first.
    keys: &'static [&'static str],
    pub message: String,
}

pub fn conflict(config: &Config) -> Option<Conflict> {
    let found = |keys, message| Some(Conflict { keys, message });
    let (world, clients, listen) = (&config.world, &config.clients, &config.listen);
    let (min, max, resolution) = (world.min, world.max, world.resolution);
    let (margin, radius) = (world.handoff_margin, world.ghost_radius);
    let reach = Point::LIMIT as u32 / resolution;
    let two_ticks = Duration::from_millis(2000_u64.div_ceil(world.tick_hz.into()));
    if (0..2).any(|axis| (max[axis] - min[axis]) * f64::from(resolution) < 1.0) {
        let message = format!("world.max ({max:?}) must be above world.min ({min:?}) on both axes");
        found(&["world.max", "world.min"], message)
    } else if Grid::new(min, max, resolution).is_none() {
        let message = format!(
            "world.min and world.max must be within ±{reach} at world.resolution = {resolution}; \
             lower the resolution for a larger world"
        );
        found(&["world.max", "world.min", "world.resolution"], message)
    } else if radius > f64::from(reach) {
        let message = format!("world.ghost_radius ({radius}) must be at most {reach}");
        found(&["world.ghost_radius", "world.resolution"], message)
    } else if radius * f64::from(resolution) < 1.0 {
        let message = format!(
            "world.ghost_radius ({radius}) must be at least one grid step, which is \
             1/{resolution}; raise world.resolution for a finer world"
        );
        found(&["world.ghost_radius", "world.resolution"], message)
    } else if margin >= radius {
        let message =
            format!("world.handoff_margin ({margin}) must be below world.ghost_radius ({radius})");
        found(&["world.handoff_margin", "world.ghost_radius"], message)
    } else if clients.max_view_radius < clients.view_radius {
        let message = format!(
            "clients.max_view_radius ({}) must be at least clients.view_radius ({})",
            clients.max_view_radius, clients.view_radius
        );
        found(&["clients.max_view_radius"], message)
    } else if config.nodes.commit_timeout < two_ticks {
        let message = format!("nodes.commit_timeout must be at least two ticks ({two_ticks:?})");
        found(&["nodes.commit_timeout"], message)
    } else if listen.mesh == listen.clients && listen.mesh.port() != 0 {
        let message = format!(
            "listen.clients ({}) must differ from listen.mesh",
            listen.mesh
        );
        found(&["listen.clients", "listen.mesh"], message)
    } else {
        web_conflict(config)
    }
}

fn web_conflict(config: &Config) -> Option<Conflict> {
    let found = |keys, message: &str| {
        let message = message.to_owned();
        Some(Conflict { keys, message })
    };
    let (listen, security) = (&config.listen, &config.security);
    let is_taken = |web| [listen.mesh, listen.clients, listen.http].contains(&web);
    if listen
        .web
        .is_some_and(|web| web.port() != 0 && is_taken(web))
    {
        let message = "listen.web must differ from listen.mesh, listen.clients and listen.http";
        found(&["listen.web"], message)
    } else if security.certificate_file.is_some() != security.certificate_key_file.is_some() {
        found(
            &["security.certificate_file", "security.certificate_key_file"],
            "security.certificate_file and security.certificate_key_file must be set together",
        )
    } else if listen.http_tls && security.certificate_file.is_none() {
        let message = "listen.http_tls needs security.certificate_file";
        found(&["listen.http_tls"], message)
    } else {
        None
    }
}
