//! What `store.url` says. No message repeats the URL, which may hold a password.

use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{Host, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::Tls;
use crate::config::StoreUrl;
use crate::store::{Fault, StoreError};

/// For one address to take a TCP connection, so that the next of several gets its turn.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// A database, and how to log in to it.
#[derive(Clone)]
pub struct Database {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
    /// How messages name it.
    pub name: String,
}

impl Database {
    /// Reads the files that the URL names, and reaches no server.
    pub fn parse(url: &StoreUrl) -> Result<Self, StoreError> {
        Self::from_text(url.reveal()).map_err(|why| Fault::Unusable(why).of("store.url"))
    }

    fn from_text(url: &str) -> Result<Self, String> {
        let (place, query) = url.split_once('?').unwrap_or((url, ""));
        // A piece of the password would be taken for a host or a database, and so be printed.
        if query.contains('@') || place.matches('@').count() > 1 {
            return Err("write @ as %40 and ? as %3F, in a user, password or parameter".into());
        }
        let mut tls = Tls::default();
        let parameters = query
            .split('&')
            .filter(|it| !it.is_empty() && !tls.take(it));
        let rest = format!("{place}?{}", parameters.collect::<Vec<_>>().join("&"));
        let mut config: Config = rest.parse().map_err(|error| match query {
            _ if query.contains("password=") => "one of its parts is not valid".into(),
            _ => super::session::describe(&error),
        })?;
        if config.get_hosts().is_empty() {
            return Err("it names no host".into());
        }
        let (mode, tls) = tls.connector()?;
        config.ssl_mode(mode);
        fill_in(&mut config);
        let name = name(&config);
        Ok(Self { config, tls, name })
    }
}

fn fill_in(config: &mut Config) {
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("quadmesh");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    // A replica is of no use, and one that lags could show an earlier checkpoint.
    if config.get_hosts().len() > 1 {
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    }
}

fn name(config: &Config) -> String {
    let host = |host: &Host| match host {
        Host::Tcp(name) if name.contains(':') => format!("[{name}]"),
        Host::Tcp(name) => name.clone(),
        #[cfg(unix)]
        Host::Unix(folder) => folder.display().to_string(),
    };
    let ports = config.get_ports().iter().chain(std::iter::repeat(&5432));
    let places = config.get_hosts().iter().map(host).zip(ports);
    let places: Vec<_> = places
        .map(|(host, port)| format!("{host}:{port}"))
        .collect();
    match config.get_dbname() {
        Some(database) => format!("the database {database} at {}", places.join(",")),
        None => format!("the database at {}", places.join(",")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_named_or_refused_without_its_password() {
        #[rustfmt::skip]
        let cases = [
            ("u:hunter2@db/world", "the database world at db:5432"),
            ("u:a/hunter2@[::1]:7,b:8?sslmode=require", "the database at [::1]:7,b:8"),
            ("db/world?password=hunter2&sslmode=disable", "the database world at db:5432"),
            ("u:a@b/hunter2@db/world", "write @ as %40"),
            ("u:hunter2?x@db/world", "write @ as %40"),
            ("u:hunter2/world", "`port`"),
            ("db/world?password=a&hunter2=b", "not valid"),
            ("u:hunter2@db/world?sslmod=require", "unknown option `sslmod`"),
            ("u:hunter2@db/world?sslmode=hunter2", "sslmode must be"),
            ("u:hunter2@db/world?sslmode=verify-ca", "needs sslrootcert"),
            ("u:hunter2@db/world?sslmode=require&sslrootcert=system", "verify-full"),
            ("u:hunter2@db/world?sslmode=verify-full&sslrootcert=/no%20file", "/no file"),
            ("u:hunter2@db/world?sslcert=a.pem", "sslkey"),
            ("u:hunter2@/world", "no host"),
        ];
        for (url, expected) in cases {
            let parsed = Database::from_text(&format!("postgres://{url}"));
            let said = parsed.map_or_else(|why| why, |database| database.name);
            assert!(said.contains(expected), "{url}: {said}");
            assert!(!said.contains("hunter2"), "{said}");
        }
    }
}
