//! A running daemon, as commands reach it over HTTP.

use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::http::{Method, Request};

use super::Failure;
use super::http_address::HttpAddress;
use super::starting::patiently;
use crate::config::{ADMIN_TOKEN, Config};
use crate::daemon::report::{NodeReport, Status};

/// The most time and bytes that an answer may take.
type Limits = (Duration, u64);

const JSON: Limits = (Duration::from_secs(20), 10 << 20);
const PROBE: Limits = (Duration::from_secs(2), 16 << 10);
/// Enough for the largest world. The daemon itself cuts off one that is too slow.
const BACKUP_TIME: Duration = Duration::from_secs(3600);

#[derive(clap::Args)]
pub struct Where {
    /// The daemon's HTTP address; of several, the active one is asked [default: listen.http]
    ///
    /// Write https://ADDR for one with listen.http_tls. With it no config is needed, and QUADMESH_ADMIN_TOKEN may stand in for the secret.
    #[arg(long, value_name = "ADDR[,ADDR]", value_delimiter = ',', global = true)]
    http: Vec<HttpAddress>,
}

impl Where {
    pub fn is_given(&self) -> bool {
        !self.http.is_empty()
    }

    /// Waits for a daemon that is starting. A broken config matters only if it is needed.
    pub fn find(&self, config: Result<&Config, &Failure>) -> Result<Remote, Failure> {
        let config = config.map_err(Failure::clone);
        let addresses = match &self.http[..] {
            [] => vec![HttpAddress::of(config.clone()?)],
            given => match &config {
                Ok(config) => given.iter().map(|it| it.clone().under(config)).collect(),
                Err(_) => given.to_vec(),
            },
        };
        let at = |address: &HttpAddress| Remote::at(address.clone(), config.clone());
        let look = || {
            let mut best = (DaemonHealth::Silent, &addresses[0]);
            for address in &addresses {
                match at(address).health() {
                    DaemonHealth::Ready => return (DaemonHealth::Ready, address),
                    health if health > best.0 => best = (health, address),
                    _ => {}
                }
            }
            best
        };
        let (_, address) = patiently(look, |(health, _)| *health > DaemonHealth::Loading);
        // Only now is the secret sure to have been made.
        Ok(at(address))
    }
}

/// A later one knows more of the world.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum DaemonHealth {
    Silent,
    /// Or it does not accept the token.
    Loading,
    Standby,
    Paused,
    Ready,
}

pub struct Remote {
    agent: ureq::Agent,
    address: HttpAddress,
    /// Its lack is reported only once a daemon answers, as a missing daemon is the likelier cause.
    token: Result<String, Failure>,
}

impl Remote {
    pub fn new(config: &Config) -> Self {
        Self::at(HttpAddress::of(config), Ok(config))
    }

    fn at(address: HttpAddress, config: Result<&Config, Failure>) -> Self {
        let settings = ureq::Agent::config_builder()
            // The token goes to the daemon alone.
            .proxy(None)
            .max_redirects(0)
            .tls_config(address.tls())
            .http_status_as_error(false);
        let from_secret = || Ok(config?.secret()?.admin_token());
        let token = given_token().map_or_else(from_secret, Ok);
        Self {
            agent: settings.build().into(),
            address,
            token,
        }
    }

    /// A link that opens the map. It holds the admin token.
    pub fn map_link(&self) -> Result<String, Failure> {
        // A link that would not work is an error here, and not in the browser.
        self.status()?;
        Ok(map_link(&self.address.url(), &self.token.clone()?))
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
        let path = format!("/v1/nodes/{}/drain", encoded(node));
        self.call::<serde::de::IgnoredAny>(Method::POST, &path)?;
        Ok(())
    }

    /// Returns whether it was draining.
    pub fn cancel_drain(&self, node: &str) -> Result<bool, Failure> {
        let path = format!("/v1/nodes/{}/drain", encoded(node));
        Ok(self.call::<serde_json::Value>(Method::DELETE, &path)?["was_draining"] == true)
    }

    /// The bytes of a backup file.
    pub fn backup(&self) -> Result<impl std::io::Read + use<>, Failure> {
        let answer = self.begin(Call::new(Method::POST, "/v1/backup"), BACKUP_TIME);
        let (status, mut body) = answer.map_err(|cause| self.silent(cause))?;
        if status != 200 {
            self.body_of((
                status,
                body.read_to_vec().map_err(|cause| self.silent(cause))?,
            ))?;
        }
        Ok(body.into_reader())
    }

    pub fn call<T: DeserializeOwned>(&self, method: Method, path: &str) -> Result<T, Failure> {
        self.send(Call::new(method, path))
    }

    /// Returns false if the daemon has no such thing.
    pub fn call_if_found(&self, method: Method, path: &str) -> Result<bool, Failure> {
        match self.answer(Call::new(method, path), JSON)? {
            (404, _) => Ok(false),
            answer => self.body_of(answer).map(|_| true),
        }
    }

    pub fn send<T: DeserializeOwned>(&self, call: Call) -> Result<T, Failure> {
        self.parse(&self.fetch(call, JSON)?)
    }

    fn health(&self) -> DaemonHealth {
        match self.exchange(Call::new(Method::GET, "/ready"), PROBE) {
            Ok((200, _)) => return DaemonHealth::Ready,
            Ok(_) => {}
            Err(_) => return DaemonHealth::Silent,
        }
        let body = self.fetch(Call::new(Method::GET, "/v1/status"), PROBE);
        match body.and_then(|body| self.parse::<Status>(&body)) {
            Ok(status) if status.role == "active" => DaemonHealth::Paused,
            Ok(_) => DaemonHealth::Standby,
            Err(_) => DaemonHealth::Loading,
        }
    }

    fn parse<T: DeserializeOwned>(&self, body: &[u8]) -> Result<T, Failure> {
        let address = &self.address;
        let stranger = |_| Failure::failed(format!("what answers at {address} is not a daemon"));
        serde_json::from_slice(body).map_err(stranger)
    }

    fn fetch(&self, call: Call, limits: Limits) -> Result<Vec<u8>, Failure> {
        self.body_of(self.answer(call, limits)?)
    }

    fn answer(&self, call: Call, limits: Limits) -> Result<(u16, Vec<u8>), Failure> {
        self.exchange(call, limits)
            .map_err(|cause| self.silent(cause))
    }

    fn silent(&self, cause: ureq::Error) -> Failure {
        Failure::failed(format!("no daemon answers at {}: {cause}", self.address))
    }

    fn body_of(&self, (status, body): (u16, Vec<u8>)) -> Result<Vec<u8>, Failure> {
        #[derive(Deserialize)]
        struct Refusal {
            error: String,
        }
        let address = &self.address;
        match (status, &self.token) {
            (200, _) => Ok(body),
            (401, Err(lack)) => Err(lack.clone()),
            (401, Ok(_)) if given_token().is_some() => Err(Failure::failed(format!(
                "the daemon at {address} does not accept {ADMIN_TOKEN}"
            ))),
            (401, Ok(_)) => Err(Failure::failed(format!(
                "the daemon at {address} has another secret than security.key_file"
            ))),
            (400 | 413, _) => Err(Failure::usage(self.parse::<Refusal>(&body)?.error)),
            _ => Err(Failure::failed(self.parse::<Refusal>(&body)?.error)),
        }
    }

    fn exchange(
        &self,
        call: Call,
        (timeout, max_bytes): Limits,
    ) -> Result<(u16, Vec<u8>), ureq::Error> {
        let (status, body) = self.begin(call, timeout)?;
        Ok((
            status,
            body.into_with_config().limit(max_bytes).read_to_vec()?,
        ))
    }

    fn begin(&self, call: Call, timeout: Duration) -> Result<(u16, ureq::Body), ureq::Error> {
        let url = format!("{}{}", self.address.url(), call.path);
        let mut request = Request::builder().method(call.method).uri(url);
        if let Ok(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        if let Some(key) = call.idempotency_key {
            request = request.header("idempotency-key", key);
        }
        let request = self.agent.configure_request(request.body(call.body)?);
        let request = request.timeout_global(Some(timeout)).build();
        let (head, body) = self.agent.run(request)?.into_parts();
        Ok((head.status.as_u16(), body))
    }
}

/// The token is in the fragment, which a browser sends to no server or proxy.
pub fn map_link(url: &str, token: &str) -> String {
    format!("{url}/#token={token}")
}

fn given_token() -> Option<String> {
    let token = std::env::var(ADMIN_TOKEN).ok()?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}

pub struct Call<'a> {
    pub method: Method,
    pub path: &'a str,
    pub body: String,
    pub idempotency_key: Option<&'a str>,
}

impl<'a> Call<'a> {
    pub fn new(method: Method, path: &'a str) -> Self {
        Self {
            method,
            path,
            body: String::new(),
            idempotency_key: None,
        }
    }
}

/// Any text as one part of a URL.
pub fn encoded(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

/// Those of the parameters that are given, as the query of a URL.
pub fn query<const N: usize>(parameters: [(&str, &Option<String>); N]) -> String {
    let pair =
        |(name, value): (_, &Option<String>)| Some(format!("{name}={}&", encoded(value.as_ref()?)));
    parameters.into_iter().filter_map(pair).collect()
}
