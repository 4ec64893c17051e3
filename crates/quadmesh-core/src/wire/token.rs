//! The connect token: all that a client needs, as one line of text.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::web::{Doors, MAX_CERTIFICATE_HASHES};
use crate::model::limits::{MAX_NAME_BYTES, MAX_TOKEN_SECONDS};

/// Bytes in a player's name.
pub const MAX_PLAYER_NAME: usize = MAX_NAME_BYTES;
/// Bytes of the login service's data.
pub const MAX_TOKEN_DATA: usize = 1024;
/// Addresses in a connect token.
pub const MAX_ADDRESSES: usize = 16;
/// Bytes in one address.
pub const MAX_ADDRESS: usize = 255;

const TOKEN_PREFIX: &str = "qm";
const TOKEN_FORMAT: u8 = 1;
/// Behind the credential, it begins the part for browsers.
const WEB_TAG: u8 = 1;

/// The daemon's Ed25519 public key. A peer talks to no server that lacks the private half.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pin(pub [u8; 32]);

/// All that a client needs to reach a world. It displays as one URL-safe line, and parses from
/// that.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConnectToken {
    /// Each is `host:port`, where the host may be a DNS name.
    #[doc(hidden)]
    pub addresses: Vec<String>,
    #[doc(hidden)]
    pub pin: Pin,
    #[doc(hidden)]
    pub credential: Vec<u8>,
    #[doc(hidden)]
    pub web: Doors,
}

/// Why a token could not be made, read or accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TokenError {
    /// The text is not a token.
    #[error("the token is malformed or cut short")]
    Malformed,
    /// A later release made it, in this format.
    #[error("the token has format {0}, which this version cannot read")]
    UnknownFormat(u8),
    /// Another secret made it, or it was altered.
    #[error("the token was not made with this daemon's secret key")]
    Forged,
    /// Its time is over.
    #[error("the token has expired")]
    Expired,
    /// The player's name is empty or too long: it has this many bytes.
    #[error("a player's name must have 1 to {MAX_PLAYER_NAME} bytes, not {0}")]
    PlayerName(usize),
    /// The data is too long: it has this many bytes.
    #[error("a token's data may have at most {MAX_TOKEN_DATA} bytes, not {0}")]
    DataTooLarge(usize),
    /// There are too many addresses: this many.
    #[error("a token may list at most {MAX_ADDRESSES} addresses, not {0}")]
    TooManyAddresses(usize),
    /// An address is empty or too long: it has this many bytes.
    #[error("a token's address must have 1 to {MAX_ADDRESS} bytes, not {0}")]
    Address(usize),
    /// An address is not a host and a port.
    #[error("a token's address must be a host and port, such as example.com:7401")]
    MalformedAddress,
    /// The token would outlive the memory of a kick.
    #[error("a token may last at most {} days", MAX_TOKEN_SECONDS / 86_400)]
    Lifetime,
}

pub fn check_addresses(addresses: &[String]) -> Result<(), TokenError> {
    if addresses.len() > MAX_ADDRESSES {
        return Err(TokenError::TooManyAddresses(addresses.len()));
    }
    let mut lengths = addresses.iter().map(String::len);
    match lengths.find(|length| !(1..=MAX_ADDRESS).contains(length)) {
        Some(length) => Err(TokenError::Address(length)),
        None => Ok(()),
    }
}

#[doc(hidden)]
impl ConnectToken {
    pub fn new(addresses: Vec<String>, pin: Pin, credential: Vec<u8>) -> Self {
        Self {
            addresses,
            pin,
            credential,
            web: Doors::default(),
        }
    }
}

impl fmt::Display for ConnectToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = self.pin.0.to_vec();
        put_addresses(&mut bytes, &self.addresses);
        put_field(&mut bytes, &self.credential);
        if self.web != Doors::default() {
            bytes.push(WEB_TAG);
            put_addresses(&mut bytes, &self.web.addresses);
            let hashes = &self.web.certificate_hashes;
            bytes.push(hashes.len().try_into().unwrap_or(u8::MAX));
            bytes.extend(hashes.as_flattened());
        }
        let body = BASE64_URL_SAFE_NO_PAD.encode(bytes);
        write!(f, "{TOKEN_PREFIX}{TOKEN_FORMAT}.{body}")
    }
}

impl FromStr for ConnectToken {
    type Err = TokenError;

    fn from_str(text: &str) -> Result<Self, TokenError> {
        let (format, body) = trim(text)
            .strip_prefix(TOKEN_PREFIX)
            .and_then(|rest| rest.split_once('.'))
            .ok_or(TokenError::Malformed)?;
        let format = format.parse().map_err(|_| TokenError::Malformed)?;
        if format != TOKEN_FORMAT {
            return Err(TokenError::UnknownFormat(format));
        }
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(body);
        let bytes = bytes.map_err(|_| TokenError::Malformed)?;
        let mut reader = Reader(&bytes);
        let pin = Pin(reader.array()?);
        let addresses = reader.addresses()?;
        let mut token = Self::new(addresses, pin, reader.field()?.to_vec());
        if reader.array() == Ok([WEB_TAG]) {
            token.web = reader.doors()?;
        }
        // The rest is a later version's: whoever mints a token cannot know how old its client is.
        Ok(token)
    }
}

impl fmt::Debug for ConnectToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConnectToken")
            .field("addresses", &self.addresses)
            .finish_non_exhaustive()
    }
}

/// A field too long for its prefix is far over its limit, and fails to be read back.
pub fn put_field(bytes: &mut Vec<u8>, field: &[u8]) {
    bytes.extend(u16::try_from(field.len()).unwrap_or(u16::MAX).to_le_bytes());
    bytes.extend(field);
}

fn put_addresses(bytes: &mut Vec<u8>, addresses: &[String]) {
    bytes.push(addresses.len().try_into().unwrap_or(u8::MAX));
    for address in addresses {
        put_field(bytes, address.as_bytes());
    }
}

/// Reads a token, or the claims in it.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], TokenError> {
        let (head, rest) = self.0.split_first_chunk().ok_or(TokenError::Malformed)?;
        self.0 = rest;
        Ok(*head)
    }

    pub fn field(&mut self) -> Result<&'a [u8], TokenError> {
        let length = usize::from(u16::from_le_bytes(self.array()?));
        self.0.split_off(..length).ok_or(TokenError::Malformed)
    }

    pub fn text(&mut self) -> Result<String, TokenError> {
        String::from_utf8(self.field()?.to_vec()).map_err(|_| TokenError::Malformed)
    }

    fn addresses(&mut self) -> Result<Vec<String>, TokenError> {
        let [count] = self.array()?;
        let addresses: Vec<_> = (0..count).map(|_| self.text()).collect::<Result<_, _>>()?;
        check_addresses(&addresses).map(|()| addresses)
    }

    fn doors(&mut self) -> Result<Doors, TokenError> {
        let (addresses, [count]) = (self.addresses()?, self.array()?);
        if usize::from(count) > MAX_CERTIFICATE_HASHES {
            return Err(TokenError::Malformed);
        }
        Ok(Doors {
            addresses,
            certificate_hashes: (0..count).map(|_| self.array()).collect::<Result<_, _>>()?,
        })
    }

    pub fn finish(self) -> Result<(), TokenError> {
        self.0.is_empty().then_some(()).ok_or(TokenError::Malformed)
    }
}

/// Strips what an editor or a shell leaves around a pasted line.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}
