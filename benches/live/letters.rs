//! How many letters a second the daemon takes over HTTP, each answered only once it is saved.
//!
//! Each sender keeps one connection, and has one letter out at a time. A node notes every letter
//! that arrives, and those must be exactly the ones that were answered.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use quadmesh::node::Event;
use quadmesh::sandbox;

use crate::harness::{Mesh, PATIENCE, ThreadNode, wait_for};
use crate::journal;
use crate::measuring::{median_and_most, millis, report_at_least};

/// The daemon takes 384 requests at a time.
const SENDERS: usize = 256;
const RECIPIENTS: u32 = 1000;

/// What the senders share.
struct Campaign {
    address: SocketAddr,
    token: String,
    recipients: Vec<String>,
    /// The next letter's number, which is its body and its idempotency key.
    next: AtomicU64,
    until: Instant,
}

impl Campaign {
    /// One sender's work. Gives the milliseconds that each of its letters took.
    ///
    /// It writes HTTP itself, since a client library would take most of a core from the daemon.
    fn send(&self) -> Vec<f64> {
        let Self { address, token, .. } = self;
        let mut stream = &TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let (mut answers, mut latencies) = (BufReader::new(stream), Vec::new());
        while Instant::now() < self.until {
            let (number, began) = (self.next.fetch_add(1, Ordering::Relaxed), Instant::now());
            let entity = &self.recipients[number as usize % self.recipients.len()];
            let body = format!(r#"{{"entity":"{entity}","body":{number}}}"#);
            let request = format!(
                "POST /v1/mail HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\n\
                 Idempotency-Key: {number}\r\nContent-Type: application/json\r\n\
                 Content-Length: {}\r\n\r\n{body}",
                body.len()
            );
            stream.write_all(request.as_bytes()).unwrap();
            // An answer ends with its body, which is one flat JSON object.
            let mut answer = Vec::new();
            answers.read_until(b'}', &mut answer).unwrap();
            let answer = String::from_utf8_lossy(&answer);
            assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
            latencies.push(millis(began.elapsed()));
        }
        latencies
    }
}

/// A sample node that notes the number of each letter.
fn receiver(mesh: &Mesh, arrived: Arc<Mutex<Vec<u64>>>) -> ThreadNode {
    ThreadNode::start(mesh, sandbox::node_options("a"), move |step| {
        while let Some(event) = step.next_event() {
            if let Event::Letter { body, .. } = &event {
                let number = str::from_utf8(body).unwrap().parse().unwrap();
                arrived.lock().unwrap().push(number);
            }
            sandbox::handle(step, event)?;
        }
        sandbox::step_entities(step)
    })
}

fn letters_a_second(name: &str, settings: &str, span: Duration) -> f64 {
    let mesh = Mesh::new(settings);
    let _daemon = mesh.start_daemon();
    let arrived = Arc::<Mutex<Vec<u64>>>::default();
    let _node = receiver(&mesh, arrived.clone());
    mesh.add_wanderers(RECIPIENTS);
    let recipients = mesh.world().entities.into_iter().map(|it| it.id).collect();

    let (token, began) = (mesh.admin_token(), Instant::now());
    let campaign = Campaign {
        address: mesh.http_address,
        token,
        recipients,
        next: AtomicU64::new(0),
        until: began + span,
    };
    let latencies = std::thread::scope(|scope| {
        let senders = [(); SENDERS].map(|()| scope.spawn(|| campaign.send()));
        senders.map(|sender| sender.join().unwrap()).concat()
    });
    let (sent, seconds) = (latencies.len(), began.elapsed().as_secs_f64());

    wait_for("every letter", || arrived.lock().unwrap().len() >= sent);
    let mut numbers = arrived.lock().unwrap().clone();
    numbers.sort_unstable();
    assert!(
        numbers.into_iter().eq(0..sent as u64),
        "a letter was lost or came twice"
    );
    let (rate, [median, slowest]) = (sent as f64 / seconds, median_and_most(latencies));
    println!(
        "journal {name}: {rate:.0} letters a second from {SENDERS} senders, {sent} delivered; \
         answered in {median:.1} ms at the median, and {slowest:.1} ms at the slowest"
    );
    rate
}

pub fn posting(seconds: Option<u64>) -> Vec<bool> {
    let span = Duration::from_secs(seconds.unwrap_or(5));
    let rate = letters_a_second("on", journal::ON, span);
    letters_a_second("off", journal::OFF, span);
    vec![report_at_least(
        "letters a second with the journal",
        rate,
        5000.0,
    )]
}
