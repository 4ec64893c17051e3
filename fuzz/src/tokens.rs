//! Connect tokens, credentials, secrets, addresses and hellos. What parses must survive a round trip.

use std::fmt::{Debug, Display};
use std::str::FromStr;
use std::sync::LazyLock;

use quadmesh::transport::Address;
use quadmesh::transport::Claims;
use quadmesh::wire::{Attempt, Hello, Role};
use quadmesh::{ConnectToken, Secret};
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce};
use ring::hkdf::{HKDF_SHA256, Salt};

use crate::Target;
use crate::puppet::{SECRET_BYTES, secret};
use crate::script::Record;

const TOKEN: u8 = 0;
const SECRET: u8 = 1;
const ADDRESS: u8 = 2;
const HELLO: u8 = 3;
const CREDENTIAL: u8 = 4;
/// What a credential holds, to be sealed as a faulty login service would.
const CLAIMS: u8 = 5;

const CLAIMS_FORMAT: [u8; 1] = [1];
static CLAIMS_KEY: LazyLock<LessSafeKey> = LazyLock::new(|| {
    let root = Salt::new(HKDF_SHA256, b"quadmesh").extract(&SECRET_BYTES);
    let key = root.expand(&[b"claims"], &AES_256_GCM);
    LessSafeKey::new(key.expect("HKDF gives 32 bytes").into())
});

pub const TOKENS: Target = Target {
    seeds,
    play: |script| script.iter().filter_map(parse).count() as u64,
    decodes: |_| false,
};

fn seeds() -> Vec<Vec<Record>> {
    let addresses = ["example.com:7400", "10.0.0.5:1", "[fe80::1%2]:7"].map(String::from);
    let token = secret().connect_token_at(&addresses, "ada", b"north gate", 10..70);
    let token = token.expect("it is within the limits");
    let mut for_browsers = token.clone();
    for_browsers.web.addresses = addresses.to_vec();
    for_browsers.web.certificate_hashes = vec![[1; 32], [2; 32]];
    let hello = Hello {
        role: Role::Admin,
        credential: secret().admin_client_credential().into(),
        game_version: "1.4".into(),
    };
    let records = [
        Record::message(TOKEN, token.to_string()),
        Record::message(TOKEN, for_browsers.to_string()),
        Record::message(SECRET, secret().to_text()),
        Record::message(
            HELLO,
            hello.encode_attempt(Attempt {
                number: 3,
                client: 7,
            }),
        ),
        Record::message(CLAIMS, unseal(&token.credential)),
        Record::message(CREDENTIAL, token.credential),
    ];
    let addresses = addresses.map(|address| Record::message(ADDRESS, address));
    let all = records.into_iter().chain(addresses);
    all.map(|record| vec![record]).collect()
}

fn unseal(credential: &[u8]) -> Vec<u8> {
    let (nonce, body) = credential[1..].split_at(NONCE_LEN);
    let nonce = Nonce::try_assume_unique_for_key(nonce).expect("it has a nonce's length");
    let mut body = body.to_vec();
    let claims = CLAIMS_KEY.open_in_place(nonce, Aad::from(CLAIMS_FORMAT), &mut body);
    claims.expect("this key is the secret's").to_vec()
}

fn seal(claims: &[u8]) -> Option<Vec<u8>> {
    let (nonce, mut body) = (Nonce::assume_unique_for_key([0; _]), claims.to_vec());
    let sealed = CLAIMS_KEY.seal_in_place_append_tag(nonce, Aad::from(CLAIMS_FORMAT), &mut body);
    sealed.ok()?;
    Some([&CLAIMS_FORMAT[..], &[0; NONCE_LEN], &body].concat())
}

fn parse(record: &Record) -> Option<()> {
    let (bytes, text) = (&record.bytes, String::from_utf8_lossy(&record.bytes));
    match record.lane {
        TOKEN => round_trip::<ConnectToken>(&text)?,
        ADDRESS => round_trip::<Address>(&text)?,
        SECRET => {
            let written = Secret::from_text(&text).ok()?.to_text();
            assert!(text.to_ascii_lowercase().contains(&written));
        }
        HELLO => {
            let (hello, attempt) = Hello::decode(bytes).ok()?;
            secret().admits_admin_client(&hello.credential);
            let again = Hello::decode(&hello.encode_attempt(attempt));
            assert_eq!(again, Ok((hello, attempt)));
        }
        CREDENTIAL => reseal(secret().open(bytes, 0).ok()?),
        _ => reseal(secret().open(&seal(bytes)?, 0).ok()?),
    }
    Some(())
}

fn reseal(claims: Claims) {
    assert_eq!(secret().open(&secret().seal(&claims), 0), Ok(claims));
}

fn round_trip<T: FromStr + Display + Debug + PartialEq>(text: &str) -> Option<()> {
    let parsed: T = text.parse().ok()?;
    assert_eq!(parsed.to_string().parse().ok(), Some(parsed));
    Some(())
}
