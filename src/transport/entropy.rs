//! An endpoint's randomness. All that can change timing or sizes comes from one seed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use quinn_proto::{ConnectionId, ConnectionIdGenerator, InvalidCid};
use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};

const ID_NONCE: usize = 6;
const ID_CHECK: usize = 4;

pub(crate) fn system_random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new()
        .fill(&mut bytes)
        .expect("the operating system gives random bytes");
    bytes
}

/// A stream of unpredictable bytes: the HMAC of a counter under the seed.
pub(super) struct Entropy {
    key: hmac::Key,
    drawn: AtomicU64,
}

impl Entropy {
    pub fn new(seed: Option<[u8; 32]>) -> Arc<Self> {
        Arc::new(Self {
            key: hmac::Key::new(hmac::HMAC_SHA256, &seed.unwrap_or_else(system_random)),
            drawn: AtomicU64::new(0),
        })
    }

    pub fn draw(&self) -> [u8; 32] {
        let count = self.drawn.fetch_add(1, Ordering::Relaxed);
        let tag = hmac::sign(&self.key, &count.to_le_bytes());
        tag.as_ref().try_into().expect("SHA-256 gives 32 bytes")
    }

    pub fn draw_key(&self) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, &self.draw())
    }
}

/// Connection IDs that carry a check, so that a restarted daemon tells its former peers, which
/// get a reset, from junk, which gets nothing.
#[derive(Clone)]
pub(super) struct ConnectionIds {
    pub entropy: Arc<Entropy>,
    pub check: hmac::Key,
}

impl ConnectionIds {
    fn with_nonce(&self, nonce: &[u8]) -> ConnectionId {
        let check = hmac::sign(&self.check, nonce);
        ConnectionId::new(&[nonce, &check.as_ref()[..ID_CHECK]].concat())
    }
}

impl ConnectionIdGenerator for ConnectionIds {
    fn generate_cid(&mut self) -> ConnectionId {
        self.with_nonce(&self.entropy.draw()[..ID_NONCE])
    }

    fn validate(&self, id: &ConnectionId) -> Result<(), InvalidCid> {
        match id.get(..ID_NONCE) {
            Some(nonce) if self.with_nonce(nonce) == *id => Ok(()),
            _ => Err(InvalidCid),
        }
    }

    fn cid_len(&self) -> usize {
        ID_NONCE + ID_CHECK
    }

    fn cid_lifetime(&self) -> Option<Duration> {
        None
    }
}
