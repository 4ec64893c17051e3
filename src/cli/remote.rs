//! A running daemon, as commands reach it over HTTP.

use std::net::SocketAddr;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::http::{Method, Request};

use super::Failure;
use crate::config::{Config, ConfigError};
use crate::daemon::report::{NodeReport, Status};

const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_JSON_BYTES: u64 = 10 << 20;
/// Longer than the daemon gives a reader.
const BACKUP_TIMEOUT: Duration = Duration::from_secs(150);
const MAX_BACKUP_BYTES: u64 = 16 << 30;

/// The most time and bytes that an answer may take.
type Limits = (Duration, u64);

pub struct Remote {
    agent: ureq::Agent,
    address: SocketAddr,
    /// Reading on loopback needs none, so its lack is an error only once the daemon asks for it.
    token: Result<String, ConfigError>,
}

impl Remote {
    pub fn new(config: &Config) -> Self {
        let settings = ureq::Agent::config_builder()
            // The token goes to the daemon alone.
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false);
        Self {
            agent: settings.build().into(),
            address: config.http_address(),
            token: config.secret().map(|secret| secret.admin_token()),
        }
    }

    pub fn status(&self) -> Result<Status, Failure> {
        self.call(Method::GET, "/v1/status")
    }

    pub fn nodes(&self) -> Result<Vec<NodeReport>, Failure> {
        #[derive(Deserialize)]
        struct Body {
            nodes: Vec<NodeReport>,
        }
        Ok(self.call::<Body>(Method::GET, "/v1/nodes")?.nodes)
    }

    pub fn drain(&self, node: &str) -> Result<(), Failure> {
        let segment: String = node.bytes().map(|byte| format!("%{byte:02X}")).collect();
        self.call::<serde::de::IgnoredAny>(Method::POST, &format!("/v1/nodes/{segment}/drain"))?;
        Ok(())
    }

    /// The bytes of a backup file.
    pub fn backup(&self) -> Result<Vec<u8>, Failure> {
        self.fetch(
            Method::POST,
            "/v1/backup",
            (BACKUP_TIMEOUT, MAX_BACKUP_BYTES),
        )
    }

    fn call<T: DeserializeOwned>(&self, method: Method, path: &str) -> Result<T, Failure> {
        self.parse(&self.fetch(method, path, (TIMEOUT, MAX_JSON_BYTES))?)
    }

    fn parse<T: DeserializeOwned>(&self, body: &[u8]) -> Result<T, Failure> {
        let address = self.address;
        let stranger = |_| Failure::failed(format!("what answers at {address} is not a daemon"));
        serde_json::from_slice(body).map_err(stranger)
    }

    fn fetch(&self, method: Method, path: &str, limits: Limits) -> Result<Vec<u8>, Failure> {
        #[derive(Deserialize)]
        struct Refusal {
            error: String,
        }
        let address = self.address;
        let (status, body) = self.exchange(method, path, limits).map_err(|cause| {
            Failure::failed(format!(
                "no daemon answers at {address} (listen.http): {cause}"
            ))
        })?;
        match (status, &self.token) {
            (200, _) => Ok(body),
            (401, Err(lack)) => Err(lack.clone().into()),
            (401, Ok(_)) => Err(Failure::failed(format!(
                "the daemon at {address} has another secret than security.key_file"
            ))),
            _ => Err(Failure::failed(self.parse::<Refusal>(&body)?.error)),
        }
    }

    fn exchange(
        &self,
        method: Method,
        path: &str,
        (timeout, max_bytes): Limits,
    ) -> Result<(u16, Vec<u8>), ureq::Error> {
        let url = format!("http://{}{path}", self.address);
        let mut request = Request::builder().method(method).uri(url);
        if let Ok(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let request = self.agent.configure_request(request.body("")?);
        let request = request.timeout_global(Some(timeout)).build();
        let (head, body) = self.agent.run(request)?.into_parts();
        let body = body.into_with_config().limit(max_bytes).read_to_vec()?;
        Ok((head.status.as_u16(), body))
    }
}
