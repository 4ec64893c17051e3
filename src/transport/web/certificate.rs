//! The certificate of a web port that has no files, which browsers trust by its hash.
//!
//! It follows from the secret and the date alone, to the byte. So every gateway shows the same one,
//! and whoever mints a token knows its hash without asking them. A browser takes such a certificate
//! only with an ECDSA P-256 key, and a life of at most 14 days.

use std::time::Duration;

use p256::ecdsa::signature::Signer;
use p256::ecdsa::{Signature, SigningKey};
use ring::digest::{SHA256, digest};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::sign::CertifiedKey;
use x509_cert::der::asn1::{BitString, GeneralizedTime, Ia5String, OctetString, UtcTime};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::{self, Encode};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::serial_number::SerialNumber;
use x509_cert::spki::{AlgorithmIdentifierOwned, ObjectIdentifier, SubjectPublicKeyInfoOwned};
use x509_cert::time::{Time, Validity};
use x509_cert::{Certificate, TbsCertificate, Version};

use super::provider;
use crate::transport::Secret;

const DAY: u64 = 24 * 3600;
/// The seconds for which one certificate is shown.
pub const CERTIFICATE_PERIOD: u64 = 10 * DAY;
/// It is valid for so much longer at each end, for players whose clocks are wrong.
const MARGIN: u64 = DAY;
/// A clock that is set beyond the year 9000 gets that year's, since a later one cannot be written.
const LAST_PERIOD: u64 = 7030 * 365 * DAY / CERTIFICATE_PERIOD;

const EC_PUBLIC_KEY: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.2.1");
const P256: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.3.1.7");
const ECDSA_WITH_SHA256: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.4.3.2");
/// The DER that precedes a P-256 key's private half, and then its public half (RFC 5915).
const PRIVATE_KEY_PREFIX: &[u8] = b"\x30\x81\x87\x02\x01\x00\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\
    \x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x04\x6d\x30\x6b\x02\x01\x01\x04\x20";
const PUBLIC_KEY_PREFIX: &[u8] = b"\xa1\x44\x03\x42\x00";

/// The number of the certificate that is shown at that time.
pub fn certificate_period(unix_seconds: u64) -> u64 {
    (unix_seconds / CERTIFICATE_PERIOD).min(LAST_PERIOD)
}

pub struct OwnCertificate {
    der: Vec<u8>,
    key: SigningKey,
}

impl OwnCertificate {
    pub fn new(secret: &Secret, period: u64) -> Self {
        // About one in 2³² numbers is too large to be a key.
        let mut keys = (0..=u8::MAX).filter_map(|attempt| {
            let bytes = secret.derive(&format!("web certificate {period} {attempt}"));
            SigningKey::from_slice(&bytes).ok()
        });
        let key = keys.next().expect("nearly every number is a key");
        let der = sign(&key, period).expect("its dates are before the year 9999");
        Self { der, key }
    }

    pub fn hash(&self) -> [u8; 32] {
        let hash = digest(&SHA256, &self.der);
        hash.as_ref().try_into().expect("SHA-256 gives 32 bytes")
    }

    /// In PKCS #8.
    pub fn private_key(&self) -> Vec<u8> {
        let (private, public) = (self.key.to_bytes(), public_key(&self.key));
        [PRIVATE_KEY_PREFIX, &private, PUBLIC_KEY_PREFIX, &public].concat()
    }

    pub fn into_key(self) -> CertifiedKey {
        let key = PrivatePkcs8KeyDer::from(self.private_key()).into();
        CertifiedKey::from_der(vec![self.der.into()], key, &provider())
            .expect("the key is the certificate's")
    }
}

fn public_key(key: &SigningKey) -> Vec<u8> {
    key.verifying_key().to_sec1_point(false).as_bytes().to_vec()
}

fn sign(key: &SigningKey, period: u64) -> der::Result<Vec<u8>> {
    let (name, start) = ("CN=quadmesh", period * CERTIFICATE_PERIOD);
    let host = GeneralName::DnsName(Ia5String::new("localhost")?);
    let algorithm = AlgorithmIdentifierOwned {
        oid: ECDSA_WITH_SHA256,
        parameters: None,
    };
    let content = TbsCertificate {
        version: Version::V3,
        serial_number: SerialNumber::new(&(period + 1).to_be_bytes())?,
        signature: algorithm.clone(),
        issuer: name.parse()?,
        validity: Validity {
            not_before: time(start.saturating_sub(MARGIN))?,
            not_after: time(start + CERTIFICATE_PERIOD + MARGIN)?,
        },
        subject: name.parse()?,
        subject_public_key_info: SubjectPublicKeyInfoOwned {
            algorithm: AlgorithmIdentifierOwned {
                oid: EC_PUBLIC_KEY,
                parameters: Some(P256.into()),
            },
            subject_public_key: BitString::from_bytes(&public_key(key))?,
        },
        issuer_unique_id: None,
        subject_unique_id: None,
        // Chromium refuses a certificate with no extension, though it looks at no name.
        extensions: Some(vec![Extension {
            extn_id: SubjectAltName::OID,
            critical: false,
            extn_value: OctetString::new(SubjectAltName(vec![host]).to_der()?)?,
        }]),
    };
    // This is RFC 6979's, which needs no random number. ring's would differ each time.
    let signature: Signature = key.sign(&content.to_der()?);
    let certificate = Certificate {
        tbs_certificate: content,
        signature_algorithm: algorithm,
        signature: BitString::from_bytes(signature.to_der().as_bytes())?,
    };
    certificate.to_der()
}

/// X.509 changes its way of writing dates in 2050.
fn time(unix_seconds: u64) -> der::Result<Time> {
    let since = Duration::from_secs(unix_seconds);
    let short = UtcTime::from_unix_duration(since).map(Time::from);
    short.or_else(|_| GeneralizedTime::from_unix_duration(since).map(Time::from))
}

#[cfg(test)]
mod tests {
    use x509_cert::der::Decode;

    use super::*;

    #[test]
    fn a_certificate_covers_its_period_and_lives_under_two_weeks() {
        for now in [0, 1_800_000_000, 2_600_000_000] {
            let own = OwnCertificate::new(&Secret::generate(), certificate_period(now));
            let certificate = Certificate::from_der(&own.der).unwrap();
            let validity = certificate.tbs_certificate.validity;
            let [from, until] =
                [validity.not_before, validity.not_after].map(|it| it.to_unix_duration().as_secs());
            assert!(from <= now.saturating_sub(MARGIN) && now + MARGIN <= until);
            assert!(until - from < 14 * DAY);
        }
        let last = OwnCertificate::new(&Secret::generate(), certificate_period(u64::MAX) + 1);
        assert_eq!(last.into_key().keys_match(), Ok(()));
    }

    /// Tokens that one build mints must fit the gateways of another.
    #[test]
    fn a_certificate_never_changes_by_a_byte() {
        let hash = OwnCertificate::new(&Secret::from_bytes([7; 32]), 2082).hash();
        assert_eq!(hash[..8], [197, 127, 102, 140, 175, 60, 197, 93]);
    }
}
