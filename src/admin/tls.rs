//! TLS for the HTTP listener.
//!
//! Loopback may go without, so that commands and probes on the daemon's own host need no name that
//! the certificate has.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use crate::transport::web::wants_tls;

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// The stream that carries the peer's requests.
pub async fn negotiate(
    stream: TcpStream,
    peer: SocketAddr,
    tls: Option<Arc<ServerConfig>>,
) -> io::Result<Box<dyn Stream>> {
    let Some(tls) = tls else {
        return Ok(Box::new(stream));
    };
    let mut first = [0];
    stream.peek(&mut first).await?;
    Ok(match wants_tls(peer.ip(), first[0]) {
        true => Box::new(TlsAcceptor::from(tls).accept(stream).await?),
        false => Box::new(stream),
    })
}
