//! An extra gateway between its two sockets.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::polling::CLIENT_POLL;
use super::{FAREWELL, StartError, bind, bind_web, start_pool, unix_seconds};
use crate::admin::{self, Probes};
use crate::config::Config;
use crate::gateway::{ExtraGateway, Now};
use crate::sdk::driver::rest;
use crate::sdk::socket::{DialSocket, Options, Socket};
use crate::transport::{Addresses, Disconnect, Secret};
use crate::web::{Certificates, WebPort};

const REPORT_INTERVAL: Duration = Duration::from_millis(100);

pub struct GatewayServer {
    gateway: ExtraGateway,
    mesh: DialSocket,
    clients: Socket,
    web: Option<WebPort>,
    probes: Probes,
    runtime: Option<tokio::runtime::Runtime>,
    _http: Option<admin::Handle>,
}

impl GatewayServer {
    pub fn bind(
        (listen, web, http): (SocketAddr, Option<SocketAddr>, Option<SocketAddr>),
        daemons: Addresses,
        secret: &Secret,
        config: &Config,
    ) -> Result<Self, StartError> {
        let threads = config.threads();
        let failed = |cause| StartError::Other(format!("no socket toward the daemon: {cause}"));
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_all().build().map_err(failed)?;
        let mesh = {
            let _inside = runtime.enter();
            DialSocket::bind(&daemons, Options::default()).map_err(failed)?
        };
        let clients = bind("--listen", listen, |at| {
            Socket::bind_polled(at, threads - 1)
        })?;
        let web = web.map(|at| bind_web("--web", at, &Certificates::new(config, secret)?));
        let web = web.transpose()?;
        let http = http.map(|at| bind("--http", at, admin::Server::bind));
        let (http, listen) = (http.transpose()?, clients.local_addr());
        let address = http.as_ref().map(admin::Server::local_addr);
        let address = address.map(tracing::field::display);
        let web_address = web
            .as_ref()
            .map(|web| tracing::field::display(web.local_addr()));
        tracing::info!(clients = %listen, http = address, web = web_address, "the gateway is listening");
        // It must outlast a restart, so it cannot be random. Containers have host names of their
        // own.
        let name = format!("{} {listen}", gethostname::gethostname().display());
        let mut gateway = ExtraGateway::new((&name, secret), daemons, Instant::now(), None);
        gateway.set_pool(start_pool(threads)?);
        let probes = Probes::new(gateway.report());
        Ok(Self {
            gateway,
            mesh,
            clients,
            web,
            runtime: Some(runtime),
            _http: http.map(|server| probes.spawn(server)),
            probes,
        })
    }

    /// Serves until `stop` is set, or the daemon turns it away for good.
    pub fn run(mut self, stop: &AtomicBool) -> Result<(), Disconnect> {
        let runtime = self.runtime.take().expect("it runs once");
        runtime.block_on(async move {
            let mut reported = Instant::now();
            while !stop.load(Ordering::Relaxed) {
                let deadline = self.turn();
                if let Some(why) = self.gateway.disconnect().filter(|why| why.is_final()) {
                    return Err(why.clone());
                }
                if reported.elapsed() >= REPORT_INTERVAL {
                    reported = Instant::now();
                    self.probes.update(self.gateway.report());
                }
                rest(&self.mesh, deadline).await;
            }
            let stopped = Instant::now();
            self.gateway.stop(stopped);
            self.probes.update(self.gateway.report());
            while stopped.elapsed() < FAREWELL {
                let deadline = self.turn();
                rest(&self.mesh, deadline).await;
            }
            Ok(())
        })
    }

    /// Returns when the next turn is due.
    fn turn(&mut self) -> Instant {
        let began = Instant::now();
        self.mesh.receive(began, self.gateway.mesh());
        self.clients.receive(began, self.gateway.clients());
        if let Some(web) = &self.web {
            web.receive(began, self.gateway.web_links());
        }
        self.gateway.advance(Now {
            instant: began,
            unix_seconds: unix_seconds(),
        });
        let now = Instant::now();
        self.mesh.transmit(now, self.gateway.mesh());
        let is_audible = self.gateway.is_audible(began);
        if is_audible {
            self.clients.transmit(now, self.gateway.clients());
        }
        if let Some(web) = &self.web {
            web.transmit(is_audible.then_some(now), self.gateway.web_links());
        }
        self.gateway.note_work(began.elapsed());
        let poll = self.clients.retry_due().unwrap_or(began + CLIENT_POLL);
        self.gateway.deadline().min(poll)
    }
}
