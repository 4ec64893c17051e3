//! Connect tokens that name all of a world's ports, the browsers' too.

use std::ops::Range;
use std::sync::Mutex;

use super::lock;
use crate::config::Config;
use crate::transport::web::{OwnCertificate, certificate_period};
use crate::transport::{ConnectToken, Secret, TokenError};
use crate::wire::web::Doors;

pub struct Minter {
    secret: Secret,
    addresses: Vec<String>,
    web_addresses: Vec<String>,
    needs_hashes: bool,
    /// The last period that was asked for, and its hashes.
    hashes: Mutex<Option<(u64, Vec<[u8; 32]>)>>,
}

impl Minter {
    pub fn new(config: &Config, secret: &Secret) -> Self {
        let web_addresses = config.advertised_web();
        Self {
            secret: secret.clone(),
            addresses: config.advertised(),
            needs_hashes: !web_addresses.is_empty() && config.certificate_files().is_none(),
            web_addresses,
            hashes: Mutex::default(),
        }
    }

    /// `unix_seconds` runs from now to the token's expiry.
    pub fn mint(
        &self,
        player: &str,
        data: &[u8],
        unix_seconds: Range<u64>,
    ) -> Result<ConnectToken, TokenError> {
        let period = certificate_period(unix_seconds.start);
        let mut token =
            (self.secret).connect_token_at(&self.addresses, player, data, unix_seconds)?;
        token.web = Doors {
            addresses: self.web_addresses.clone(),
            certificate_hashes: self.hashes(period),
        };
        Ok(token)
    }

    /// The one before is for a gateway whose clock is behind, and the next for a long session.
    fn hashes(&self, period: u64) -> Vec<[u8; 32]> {
        if !self.needs_hashes {
            return Vec::new();
        }
        let mut known = lock(&self.hashes);
        known.take_if(|(of, _)| *of != period);
        let (_, hashes) = known.get_or_insert_with(|| {
            let periods = period.saturating_sub(1)..=period + 1;
            let hashes = periods.map(|period| OwnCertificate::new(&self.secret, period).hash());
            (period, hashes.collect())
        });
        hashes.clone()
    }
}
