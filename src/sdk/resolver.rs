//! Looks names up on threads of their own, so that neither a game nor its link waits for DNS.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use dns_lookup::{AddrInfoHints, SockType, getaddrinfo};

use super::log_queue;
use crate::model::log_later;
use crate::transport::{Address, Addresses, Directory};

/// How long an answer is used before a dialer's next look asks again.
const FRESH: Duration = Duration::from_millis(500);
/// Addresses that are kept of one name.
const MAX_FOUND: usize = 64;

/// One address or several: `"10.0.0.5:7400"`, `"a.internal:7400,b.internal:7400"`, a
/// [`SocketAddr`], or a list of these. Only this crate implements it.
pub trait ToAddresses {
    /// Checks the form alone, and looks nothing up.
    #[doc(hidden)]
    fn to_addresses(&self) -> io::Result<Vec<Address>>;
}

impl ToAddresses for str {
    fn to_addresses(&self) -> io::Result<Vec<Address>> {
        let parse = |text: &str| {
            let invalid = |cause| format!("cannot dial {text:?}: {cause}");
            let address = text.parse().map_err(invalid);
            address.map_err(|message| io::Error::new(io::ErrorKind::InvalidInput, message))
        };
        self.split(',').map(parse).collect()
    }
}

impl ToAddresses for String {
    fn to_addresses(&self) -> io::Result<Vec<Address>> {
        self.as_str().to_addresses()
    }
}

#[doc(hidden)]
impl ToAddresses for Address {
    fn to_addresses(&self) -> io::Result<Vec<Address>> {
        Ok(vec![self.clone()])
    }
}

impl ToAddresses for SocketAddr {
    fn to_addresses(&self) -> io::Result<Vec<Address>> {
        Ok(vec![(*self).into()])
    }
}

impl<T: ToAddresses> ToAddresses for [T] {
    fn to_addresses(&self) -> io::Result<Vec<Address>> {
        let each: io::Result<Vec<_>> = self.iter().map(T::to_addresses).collect();
        Ok(each?.concat())
    }
}

impl<T: ToAddresses, const N: usize> ToAddresses for [T; N] {
    fn to_addresses(&self) -> io::Result<Vec<Address>> {
        self[..].to_addresses()
    }
}

impl<T: ToAddresses> ToAddresses for Vec<T> {
    fn to_addresses(&self) -> io::Result<Vec<Address>> {
        self[..].to_addresses()
    }
}

impl<T: ToAddresses + ?Sized> ToAddresses for &T {
    fn to_addresses(&self) -> io::Result<Vec<Address>> {
        (**self).to_addresses()
    }
}

/// The list, with the system's resolver behind it.
pub fn resolve(list: &[Address]) -> Addresses {
    // Every node, client and bot begins here, before it can have anything to log.
    log_queue::install();
    Addresses::new(list, Arc::new(Resolver::new(ask_system)))
}

/// Calls `getaddrinfo`, where Apple's systems turn an IPv4 address into its NAT64 form. The
/// standard library would parse such an address itself, and never ask.
fn ask_system(host: &str) -> io::Result<Vec<SocketAddr>> {
    let hints = AddrInfoHints {
        socktype: SockType::DGram.into(),
        ..AddrInfoHints::default()
    };
    let found = getaddrinfo(Some(host), None, Some(hints))?;
    Ok(found.flatten().map(|info| info.sockaddr).collect())
}

type Lookup = dyn Fn(&str) -> io::Result<Vec<SocketAddr>> + Send + Sync;

#[derive(Default)]
struct Name {
    found: Vec<SocketAddr>,
    /// A name has one lookup at a time, however long that hangs.
    is_asking: bool,
    answered: Option<Instant>,
    is_failing: bool,
}

#[derive(Clone)]
struct Resolver {
    lookup: Arc<Lookup>,
    names: Arc<Mutex<HashMap<String, Name>>>,
    /// Gives each peer an order of its own, which spreads them over a name's addresses.
    order: RandomState,
}

impl Resolver {
    fn new(lookup: impl Fn(&str) -> io::Result<Vec<SocketAddr>> + Send + Sync + 'static) -> Self {
        Self {
            lookup: Arc::new(lookup),
            names: Arc::default(),
            order: RandomState::new(),
        }
    }

    fn names(&self) -> MutexGuard<'_, HashMap<String, Name>> {
        self.names.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn ask(&self, host: String) {
        let answer = (self.lookup)(&host);
        let mut names = self.names();
        let name = names.entry(host.clone()).or_default();
        (name.is_asking, name.answered) = (false, Some(Instant::now()));
        let was_failing = std::mem::replace(&mut name.is_failing, answer.is_err());
        match answer {
            Ok(mut found) => {
                found.sort_by_key(|address| self.order.hash_one(address));
                found.truncate(MAX_FOUND);
                name.found = found;
            }
            // While DNS is down, the last answer is better than none.
            Err(_) if was_failing => {}
            Err(error) => {
                log_later(move || tracing::warn!(host, %error, "a name was not resolved"));
            }
        }
    }
}

impl Directory for Resolver {
    fn look_up(&self, host: &str, port: u16) -> Vec<SocketAddr> {
        let mut names = self.names();
        let name = names.entry(host.to_owned()).or_default();
        if !name.is_asking && name.answered.is_none_or(|at| at.elapsed() >= FRESH) {
            let (resolver, host) = (self.clone(), host.to_owned());
            let thread = std::thread::Builder::new().name("quadmesh lookup".into());
            name.is_asking = thread.spawn(move || resolver.ask(host)).is_ok();
        }
        let mut found = name.found.clone();
        found.iter_mut().for_each(|address| address.set_port(port));
        found
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_name_is_asked_for_again_and_again_and_nobody_waits_for_the_answer() {
        let (answer, answers) = mpsc::sync_channel(0);
        let answers = Mutex::new(answers);
        let hang = move |_: &str| answers.lock().unwrap().recv().unwrap_or(Ok(Vec::new()));
        let list = "daemon:7,127.0.0.9:8".to_addresses().unwrap();
        let addresses = Addresses::new(&list, Arc::new(Resolver::new(hang)));
        let at = |last: u8, port| SocketAddr::from(([127, 0, 0, last], port));
        let give = |found: Option<Vec<SocketAddr>>| {
            let found = || found.clone().ok_or(io::ErrorKind::NotFound.into());
            while answer.try_send(found()).is_err() {
                addresses.current();
                std::thread::sleep(Duration::from_millis(5));
            }
        };
        assert_eq!(addresses.current(), [at(9, 8)]);
        give(None);
        give(Some(vec![at(1, 0), at(2, 0)]));
        give(None);
        let mut found = addresses.current();
        found.sort();
        assert_eq!(found, [at(1, 7), at(2, 7), at(9, 8)]);
        give(Some(vec![at(3, 0)]));
        give(None);
        assert_eq!(addresses.current(), [at(3, 7), at(9, 8)]);
    }
}
