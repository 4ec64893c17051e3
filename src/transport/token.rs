//! A player's credentials: the sealed claims that a connect token or a ticket carries.
//!
//! Only a holder of the secret can read or make claims. Their sealed size depends on the
//! lengths of the name and the data alone, so that a simulation replays.

use std::ops::Range;

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};

use super::entropy::system_random;
use super::secret::Secret;
use crate::model::limits::MAX_TOKEN_SECONDS;
use crate::wire::token::{MAX_PLAYER_NAME, MAX_TOKEN_DATA, Reader, check_addresses, put_field};
use crate::wire::{ConnectToken, TokenError};

const CLAIMS_FORMAT: u8 = 1;

/// What a credential says of its holder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claims {
    /// Unique, so that a token can be made to work once.
    pub id: u128,
    pub player: String,
    /// From the login service to the game.
    pub data: Vec<u8>,
    /// The Unix second in which it was made. A kick voids all from before it.
    pub issued: u64,
    /// The first Unix second at which the credential no longer opens.
    pub expires: u64,
    /// A ticket names the session that it resumes.
    pub resumes: Option<u64>,
}

#[doc(hidden)]
impl Secret {
    /// Encrypts claims into a credential.
    pub fn seal(&self, claims: &Claims) -> Vec<u8> {
        let nonce: [u8; NONCE_LEN] = system_random();
        let mut body = claims.encode();
        self.claims_key()
            .seal_in_place_append_tag(
                Nonce::assume_unique_for_key(nonce),
                Aad::from([CLAIMS_FORMAT]),
                &mut body,
            )
            .expect("claims are far below AES-GCM's size limit");
        [&[CLAIMS_FORMAT][..], &nonce, &body].concat()
    }

    /// The claims in a credential, if this secret sealed them and they have not expired.
    pub fn open(&self, credential: &[u8], unix_seconds: u64) -> Result<Claims, TokenError> {
        let mut reader = Reader(credential);
        let [format] = reader.array()?;
        if format != CLAIMS_FORMAT {
            return Err(TokenError::UnknownFormat(format));
        }
        let nonce = Nonce::assume_unique_for_key(reader.array()?);
        let mut body = reader.0.to_vec();
        let plain = self
            .claims_key()
            .open_in_place(nonce, Aad::from([format]), &mut body)
            .map_err(|_| TokenError::Forged)?;
        let claims = Claims::decode(plain)?;
        if unix_seconds >= claims.expires {
            return Err(TokenError::Expired);
        }
        Ok(claims)
    }

    /// Makes a token that works once. `unix_seconds` runs from now to its expiry, at most a year
    /// on.
    pub fn connect_token_at(
        &self,
        addresses: &[String],
        player: &str,
        data: &[u8],
        unix_seconds: Range<u64>,
    ) -> Result<ConnectToken, TokenError> {
        check_addresses(addresses)?;
        check_player(player, data)?;
        // The second in which it is made does not count.
        if unix_seconds.end.saturating_sub(unix_seconds.start) > MAX_TOKEN_SECONDS + 1 {
            return Err(TokenError::Lifetime);
        }
        let credential = self.seal(&Claims {
            id: u128::from_le_bytes(system_random()),
            player: player.to_owned(),
            data: data.to_vec(),
            issued: unix_seconds.start,
            expires: unix_seconds.end,
            resumes: None,
        });
        Ok(ConnectToken::new(
            addresses.to_vec(),
            self.pin(),
            credential,
        ))
    }

    fn claims_key(&self) -> LessSafeKey {
        let key = UnboundKey::new(&AES_256_GCM, &self.derive("claims"));
        LessSafeKey::new(key.expect("AES-256 takes 32 bytes"))
    }
}

/// A client's random name for itself. `seed` is for simulations alone.
pub fn client_id(seed: Option<[u8; 32]>) -> u64 {
    let random = seed.unwrap_or_else(system_random);
    u64::from_le_bytes(std::array::from_fn(|at| random[at]))
}

fn check_player(player: &str, data: &[u8]) -> Result<(), TokenError> {
    if !(1..=MAX_PLAYER_NAME).contains(&player.len()) {
        return Err(TokenError::PlayerName(player.len()));
    }
    if data.len() > MAX_TOKEN_DATA {
        return Err(TokenError::DataTooLarge(data.len()));
    }
    Ok(())
}

impl Claims {
    fn encode(&self) -> Vec<u8> {
        let mut bytes = self.id.to_le_bytes().to_vec();
        bytes.extend(self.issued.to_le_bytes());
        bytes.extend(self.expires.to_le_bytes());
        bytes.push(self.resumes.is_some().into());
        bytes.extend(self.resumes.unwrap_or(0).to_le_bytes());
        put_field(&mut bytes, self.player.as_bytes());
        put_field(&mut bytes, &self.data);
        bytes
    }

    fn decode(bytes: &[u8]) -> Result<Self, TokenError> {
        let mut reader = Reader(bytes);
        let id = u128::from_le_bytes(reader.array()?);
        let issued = u64::from_le_bytes(reader.array()?);
        let expires = u64::from_le_bytes(reader.array()?);
        let [is_ticket] = reader.array()?;
        let session = u64::from_le_bytes(reader.array()?);
        let player = reader.text()?;
        let data = reader.field()?.to_vec();
        reader.finish()?;
        check_player(&player, &data)?;
        Ok(Self {
            id,
            player,
            data,
            issued,
            expires,
            resumes: (is_ticket != 0).then_some(session),
        })
    }
}
