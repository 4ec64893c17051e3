//! The secret, and the credentials and tokens that derive from it.

use quadmesh::transport::{
    Claims, ConnectToken, MAX_ADDRESS, MAX_ADDRESSES, MAX_FIRST_MESSAGE, MAX_PLAYER_NAME,
    MAX_TOKEN_DATA, Secret, TokenError,
};

use crate::network::secret;

fn token() -> ConnectToken {
    let addresses = ["play.example:7401".to_owned(), "[::1]:7401".to_owned()];
    let token = secret().connect_token_at(&addresses, "åsa", b"guild=7", 0..1000);
    token.unwrap()
}

#[test]
fn a_secret_survives_an_editor_and_bad_text_is_refused() {
    let secret = Secret::generate();
    let text = secret.to_text();
    let edited = format!("\u{feff} {}\r\n", text.to_uppercase());
    assert_eq!(Secret::from_text(&edited).unwrap().pin(), secret.pin());
    assert_ne!(Secret::generate().pin(), secret.pin());
    for bad in ["", &text[1..], &format!("{text}0"), &"é".repeat(32)] {
        assert!(Secret::from_text(bad).is_err(), "{bad}");
    }
}

#[test]
fn each_credential_opens_only_its_own_door() {
    let (ours, theirs) = (secret(), Secret::generate());
    let credentials = |secret: &Secret| {
        let player = secret.connect_token_at(&[], "player", &[], 0..1).unwrap();
        let admin = secret.admin_token().into_bytes();
        [secret.node_credential(), admin, player.credential]
    };
    let doors = |key: &[u8]| {
        let is_player = ours.open(key, 0).is_ok();
        [ours.admits_node(key), ours.admits_admin(key), is_player]
    };
    for (index, credential) in credentials(&ours).iter().enumerate() {
        assert_eq!(doors(credential), [0, 1, 2].map(|door| door == index));
        for length in 0..credential.len() {
            assert_eq!(doors(&credential[..length]), [false; 3]);
        }
    }
    for credential in credentials(&theirs) {
        assert_eq!(doors(&credential), [false; 3]);
    }
}

#[test]
fn a_token_is_one_url_safe_line_that_opens_until_it_expires() {
    let text = token().to_string();
    let is_url_safe = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    assert!(text.chars().all(is_url_safe));
    let read: ConnectToken = format!("{text}\r\n").parse().unwrap();
    assert_eq!(read.addresses, token().addresses);
    assert_eq!(read.pin, secret().pin());

    let claims = secret().open(&read.credential, 999).unwrap();
    assert_eq!((&*claims.player, &*claims.data), ("åsa", &b"guild=7"[..]));
    assert_ne!(claims.id, secret().open(&token().credential, 0).unwrap().id);
    let late = secret().open(&read.credential, 1000);
    assert_eq!(late, Err(TokenError::Expired));
}

#[test]
fn claims_are_hidden_and_any_change_to_them_is_noticed() {
    let credential = token().credential;
    assert!(!credential.windows(5).any(|bytes| bytes == b"guild"));
    for index in 0..credential.len() {
        let mut changed = credential.clone();
        changed[index] ^= 2;
        let expected = match index {
            0 => TokenError::UnknownFormat(3),
            _ => TokenError::Forged,
        };
        assert_eq!(secret().open(&changed, 0), Err(expected));
    }
}

#[test]
fn a_tickets_size_does_not_depend_on_its_numbers() {
    let sizes = [(0, None), (1, Some(0)), (u128::MAX, Some(u64::MAX))].map(|(id, resumes)| {
        let claims = Claims {
            issued: 1,
            id,
            player: "player".to_owned(),
            data: Vec::new(),
            expires: (id as u64).max(1),
            resumes,
        };
        let ticket = secret().seal(&claims);
        assert_eq!(secret().open(&ticket, 0), Ok(claims));
        ticket.len()
    });
    assert_eq!(sizes, [sizes[0]; 3]);
}

#[test]
fn a_token_that_is_cut_short_or_from_a_later_version_says_so() {
    let text = token().to_string();
    for length in 0..text.len() {
        let cut = text[..length].parse::<ConnectToken>();
        assert_eq!(cut, Err(TokenError::Malformed));
    }
    let later = text.replacen("qm1.", "qm2.", 1).parse::<ConnectToken>();
    assert_eq!(later, Err(TokenError::UnknownFormat(2)));
}

#[test]
fn a_token_at_every_limit_works_and_one_past_any_is_refused() {
    let make = |addresses, address, name, data| {
        let addresses = vec!["a".repeat(address); addresses];
        secret().connect_token_at(&addresses, &"n".repeat(name), &vec![0; data], 0..1)
    };
    let largest = make(MAX_ADDRESSES, MAX_ADDRESS, MAX_PLAYER_NAME, MAX_TOKEN_DATA).unwrap();
    assert!(largest.credential.len() < MAX_FIRST_MESSAGE / 2);
    assert!(secret().open(&largest.credential, 0).is_ok());
    assert_eq!(largest.to_string().parse(), Ok(largest));

    assert_eq!(make(17, 1, 1, 0), Err(TokenError::TooManyAddresses(17)));
    assert_eq!(make(1, 256, 1, 0), Err(TokenError::Address(256)));
    assert_eq!(make(1, 1, 0, 0), Err(TokenError::PlayerName(0)));
    assert_eq!(make(1, 1, 65, 0), Err(TokenError::PlayerName(65)));
    assert_eq!(make(1, 1, 1, 1025), Err(TokenError::DataTooLarge(1025)));
}

#[test]
fn debug_output_shows_no_secret() {
    assert_eq!(format!("{:?}", secret()), "Secret(redacted)");
    assert_eq!(
        format!("{:?}", token()),
        r#"ConnectToken { addresses: ["play.example:7401", "[::1]:7401"], .. }"#
    );
}
