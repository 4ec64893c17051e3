//! The mesh's one secret, and what derives from it.
//!
//! Each purpose has its own HKDF-derived key, so holding one credential gives no other.

use std::fmt;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::signature::{Ed25519KeyPair, KeyPair};
use ring::{hkdf, hmac};

use super::entropy::system_random;
pub use crate::wire::token::Pin;
use crate::wire::token::trim;

const NODE: &str = "node credential";
const GATEWAY: &str = "gateway credential";
const ADMIN: &str = "admin token";
const ADMIN_CLIENT: &str = "admin client credential";
const LOGIN: &str = "login token";

/// The mesh's one secret key, from which the daemon's identity and every credential derive.
///
/// Whoever holds it can do anything to the world, so never ship it in a client. A login service
/// needs less: it can get connect tokens over HTTP, with the login token.
#[derive(Clone)]
pub struct Secret([u8; 32]);

/// The text is not a secret. The error never quotes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a secret key is 64 hexadecimal digits, the text of the file that `quadmesh keygen` makes")]
#[non_exhaustive]
pub struct MalformedSecret;

impl Secret {
    /// A new one, from the system's random numbers.
    pub fn generate() -> Self {
        Self(system_random())
    }

    /// 64 hexadecimal digits, with no line ending.
    pub fn to_text(&self) -> String {
        self.0.iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// Reads the text of a key file, with whatever byte order mark and white space an editor added.
    pub fn from_text(text: &str) -> Result<Self, MalformedSecret> {
        let mut digits = trim(text).chars().map(|digit| digit.to_digit(16));
        let mut bytes = [0; 32];
        for byte in &mut bytes {
            let mut digit = || digits.next().flatten().ok_or(MalformedSecret);
            *byte = (digit()? * 16 + digit()?) as u8;
        }
        match digits.next() {
            None => Ok(Self(bytes)),
            Some(_) => Err(MalformedSecret),
        }
    }
}

#[doc(hidden)]
impl Secret {
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    pub fn pin(&self) -> Pin {
        let pair = Ed25519KeyPair::from_seed_unchecked(&self.identity_seed())
            .expect("any 32 bytes are an Ed25519 seed");
        let key = pair.public_key().as_ref().try_into();
        Pin(key.expect("an Ed25519 public key has 32 bytes"))
    }

    pub fn node_credential(&self) -> Vec<u8> {
        self.credential(NODE).as_ref().to_vec()
    }

    /// Compares in constant time.
    pub fn admits_node(&self, credential: &[u8]) -> bool {
        self.admits(NODE, credential)
    }

    pub fn gateway_credential(&self) -> Vec<u8> {
        self.credential(GATEWAY).as_ref().to_vec()
    }

    /// Compares in constant time.
    pub fn admits_gateway(&self, credential: &[u8]) -> bool {
        self.admits(GATEWAY, credential)
    }

    /// For an admin's client. It is not the admin token, which must open nothing but HTTP.
    pub fn admin_client_credential(&self) -> Vec<u8> {
        self.credential(ADMIN_CLIENT).as_ref().to_vec()
    }

    /// Compares in constant time.
    pub fn admits_admin_client(&self, credential: &[u8]) -> bool {
        self.admits(ADMIN_CLIENT, credential)
    }

    pub fn admin_token(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(self.credential(ADMIN))
    }

    /// Takes the bytes of `admin_token`'s text, and compares in constant time.
    pub fn admits_admin(&self, token: &[u8]) -> bool {
        self.admits_text(ADMIN, token)
    }

    /// A bearer token that can mint connect tokens, and nothing else.
    pub fn login_token(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(self.credential(LOGIN))
    }

    /// Takes the bytes of `login_token`'s text, and compares in constant time.
    pub fn admits_login(&self, token: &[u8]) -> bool {
        self.admits_text(LOGIN, token)
    }

    fn admits_text(&self, purpose: &str, token: &[u8]) -> bool {
        BASE64_URL_SAFE_NO_PAD
            .decode(token)
            .is_ok_and(|credential| self.admits(purpose, &credential))
    }

    pub(super) fn identity_seed(&self) -> [u8; 32] {
        self.derive("identity")
    }

    pub(super) fn derive(&self, purpose: &str) -> [u8; 32] {
        let mut key = [0; 32];
        hkdf::Salt::new(hkdf::HKDF_SHA256, b"quadmesh")
            .extract(&self.0)
            .expand(&[purpose.as_bytes()], hkdf::HKDF_SHA256)
            .and_then(|material| material.fill(&mut key))
            .expect("HKDF-SHA256 gives 32 bytes");
        key
    }

    pub(super) fn hmac_key(&self, purpose: &str) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, &self.derive(purpose))
    }

    fn credential(&self, purpose: &str) -> hmac::Tag {
        hmac::sign(&self.hmac_key(purpose), &[])
    }

    fn admits(&self, purpose: &str, credential: &[u8]) -> bool {
        hmac::verify(&self.hmac_key(purpose), &[], credential).is_ok()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(redacted)")
    }
}
