//! A web server for a folder, and a door that lets only TCP through.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::path::{Path, PathBuf};
use std::thread;

use crate::harness::Mesh;

/// Gives each connection a thread, until the tests end.
fn listen(
    address: SocketAddr,
    serve: impl Fn(TcpStream) -> io::Result<()> + Clone + Send + 'static,
) {
    let listener = TcpListener::bind(address).unwrap();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || serve(stream));
        }
    });
}

/// Returns its URL, with no slash at the end.
pub fn serve_folder(folder: PathBuf) -> String {
    let address = Mesh::free_address();
    listen(address, move |stream| answer(&stream, &folder));
    format!("http://{address}")
}

fn answer(mut stream: &TcpStream, folder: &Path) -> io::Result<()> {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1));
    let path = path.filter(|path| !path.contains("..")).unwrap_or_default();
    let kind = match path.rsplit('.').next() {
        Some("js") => "text/javascript",
        Some("wasm") => "application/wasm",
        _ => "text/html; charset=utf-8",
    };
    let body = std::fs::read(folder.join(path.trim_start_matches('/')));
    let status = if body.is_ok() { 200 } else { 404 };
    write!(
        stream,
        "HTTP/1.0 {status} -\r\ncontent-type: {kind}\r\n\r\n"
    )?;
    stream.write_all(&body.unwrap_or_default())
}

/// Passes TCP on to `target`. Datagrams get no answer, not even a refusal, while the socket lives.
pub fn firewall(address: SocketAddr, target: SocketAddr) -> UdpSocket {
    listen(address, move |front| {
        let back = TcpStream::connect(target)?;
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &back, &mut &front));
            io::copy(&mut &front, &mut &back).map(drop)
        })
    });
    UdpSocket::bind(address).unwrap()
}
