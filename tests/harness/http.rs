//! An HTTP client for one listener.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::{fs, io};

use quadmesh::Secret;
use serde_json::Value;
use ureq::{Agent, Body, RequestBuilder};

use super::waiting::PATIENCE;

#[derive(Clone)]
pub struct Http {
    agent: Agent,
    address: SocketAddr,
    headers: Vec<(String, String)>,
    key_file: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub body: String,
}

impl Http {
    pub fn new(address: SocketAddr) -> Self {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .max_redirects(0)
            // A kept connection would not survive a restart of the daemon.
            .max_idle_connections(0)
            .timeout_global(Some(PATIENCE));
        Self {
            agent: config.build().into(),
            address,
            headers: Vec::new(),
            key_file: None,
        }
    }

    /// A client that sends this header with every request.
    pub fn with_header(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((name.to_owned(), value.to_owned()));
        client
    }

    pub fn with_token(&self, token: &str) -> Self {
        self.with_header("Authorization", &format!("Bearer {token}"))
    }

    /// A client that sends the admin token of this secret. It reads the file for each request, as
    /// a daemon that is starting has yet to make it.
    pub fn with_token_from(&self, key_file: PathBuf) -> Self {
        let key_file = Some(key_file);
        Self {
            key_file,
            ..self.clone()
        }
    }

    /// Fails only if no whole answer came. An error status is an answer.
    pub fn try_get(&self, path: &str) -> Result<Response, ureq::Error> {
        read(self.add_headers(self.agent.get(self.url(path)))?.call()?)
    }

    pub fn answers(&self, path: &str, status: u16) -> bool {
        self.try_get(path).is_ok_and(|it| it.status == status)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Response {
        self.try_get(path).expect(path)
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> Response {
        self.post_text(path, &body.to_string())
    }

    #[track_caller]
    pub fn post_text(&self, path: &str, body: &str) -> Response {
        let request = self.add_headers(self.agent.post(self.url(path)));
        let request = request
            .expect("the secret")
            .content_type("application/json");
        request.send(body).and_then(read).expect(path)
    }

    #[track_caller]
    pub fn patch(&self, path: &str, body: &Value) -> Response {
        let request = self.add_headers(self.agent.patch(self.url(path)));
        let sent = request.expect("the secret").send(body.to_string());
        sent.and_then(read).expect(path)
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Response {
        let request = self.add_headers(self.agent.delete(self.url(path)));
        let request = request.expect("the secret");
        request.call().and_then(read).expect(path)
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    fn add_headers<B>(&self, mut request: RequestBuilder<B>) -> io::Result<RequestBuilder<B>> {
        if let Some(path) = &self.key_file {
            let secret = Secret::from_text(&fs::read_to_string(path)?).map_err(io::Error::other)?;
            request = request.header("Authorization", format!("Bearer {}", secret.admin_token()));
        }
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        Ok(request)
    }
}

impl Response {
    /// The body of a 2xx answer.
    #[track_caller]
    pub fn text(&self) -> &str {
        assert!((200..300).contains(&self.status), "{self:#?}");
        &self.body
    }

    /// The body of a 2xx answer, which must be JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.text()).expect(&self.body)
    }
}

fn read(response: ureq::http::Response<Body>) -> Result<Response, ureq::Error> {
    let (head, body) = response.into_parts();
    Ok(Response {
        status: head.status.as_u16(),
        headers: head.headers,
        body: String::from_utf8_lossy(&body.into_with_config().read_to_vec()?).into_owned(),
    })
}

/// A value in Prometheus text: one series, as in `name{label="value"}`, or for a bare name the
/// sum of all its series. None if there is no such series.
pub fn metric(text: &str, series: &str) -> Option<f64> {
    text.lines()
        .filter_map(|line| line.strip_prefix(series))
        .filter(|rest| rest.starts_with([' ', '{']))
        .map(|rest| rest.rsplit(' ').next().unwrap().parse::<f64>().expect(rest))
        .reduce(|sum, value| sum + value)
}
