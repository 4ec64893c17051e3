//! The port that browsers dial: its sockets and thread, its certificate, and the tokens for it.

mod certificates;
mod minter;
mod port;
mod sockets;

pub use certificates::{CertificateError, Certificates};
pub use minter::Minter;
pub use port::WebPort;

use std::sync::{Mutex, MutexGuard, PoisonError};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
