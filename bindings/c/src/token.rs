//! Connect tokens, for a login service that holds the secret.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::time::Duration;

use quadmesh::model::limits::MAX_TOKEN_SECONDS;
use quadmesh::{Secret, ToAddresses};

use crate::foreign::{QmBytes, QmText, required};
use crate::status::{Outcome, QmStatus, guard};

pub fn read_secret(text: &QmText) -> Outcome<Secret> {
    Secret::from_text(text.get("the secret")?).map_err(|why| QmStatus::Invalid.because(why))
}

/// Makes a token with which `player` can connect once, within `seconds`. `secret` is the text of
/// the key file, and `addresses` are where clients dial, with commas between them. Nodes read
/// `data` when the player joins, and the client cannot.
#[unsafe(no_mangle)]
pub extern "C" fn qm_token_new(
    secret: QmText,
    addresses: QmText,
    player: QmText,
    data: QmBytes,
    seconds: u64,
    token: Option<&mut MaybeUninit<*mut c_char>>,
) -> QmStatus {
    guard(|| {
        let token = required(token, "the place for the token")?.write(std::ptr::null_mut());
        let addresses = addresses.get("addresses")?.to_addresses()?;
        if !(1..=MAX_TOKEN_SECONDS).contains(&seconds) {
            let message = format!("a token lasts from 1 to {MAX_TOKEN_SECONDS} seconds");
            return Err(QmStatus::Invalid.because(message));
        }
        let (player, data) = (player.get("the player")?, data.get("data")?);
        let made = read_secret(&secret)?.connect_token(
            addresses,
            player,
            data,
            Duration::from_secs(seconds),
        );
        let text = made
            .map_err(|why| QmStatus::Invalid.because(why))?
            .to_string();
        let text = CString::new(text).map_err(|why| QmStatus::Internal.because(why))?;
        *token = text.into_raw();
        Ok(())
    })
}

/// Frees what `qm_token_new` made. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qm_token_free(token: *mut c_char) {
    if !token.is_null() {
        // SAFETY: it came from `qm_token_new`, and the caller frees it once, unchanged.
        drop(unsafe { CString::from_raw(token) });
    }
}
