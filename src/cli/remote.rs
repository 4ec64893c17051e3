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
            .http_status_as_error(false)
            .timeout_global(Some(TIMEOUT));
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

    fn call<T: DeserializeOwned>(&self, method: Method, path: &str) -> Result<T, Failure> {
        #[derive(Deserialize)]
        struct Refusal {
            error: String,
        }
        let address = self.address;
        let (status, body) = self.exchange(method, path).map_err(|cause| {
            Failure::failed(format!(
                "no daemon answers at {address} (listen.http): {cause}"
            ))
        })?;
        let stranger = |_| Failure::failed(format!("what answers at {address} is not a daemon"));
        match (status, &self.token) {
            (200, _) => serde_json::from_slice(&body).map_err(stranger),
            (401, Err(lack)) => Err(lack.clone().into()),
            (401, Ok(_)) => Err(Failure::failed(format!(
                "the daemon at {address} has another secret than security.key_file"
            ))),
            _ => {
                let refusal: Refusal = serde_json::from_slice(&body).map_err(stranger)?;
                Err(Failure::failed(refusal.error))
            }
        }
    }

    fn exchange(&self, method: Method, path: &str) -> Result<(u16, Vec<u8>), ureq::Error> {
        let url = format!("http://{}{path}", self.address);
        let mut request = Request::builder().method(method).uri(url);
        if let Ok(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let mut response = self.agent.run(request.body("")?)?;
        Ok((
            response.status().as_u16(),
            response.body_mut().read_to_vec()?,
        ))
    }
}
