//! Passwords, privileges, TLS and several hosts.

use std::fs;
use std::path::Path;

use quadmesh::store::{self, Fault, Reader};

use crate::cable::Cable;
use crate::harness::{Mesh, PASSWORD, Postgres, Process, wait_for};
use crate::{database, direct_tls};

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_login_that_waiting_cannot_mend_is_named_without_its_password() {
    let server = Postgres::shared().database();
    server.sql(&format!(
        "CREATE ROLE guest LOGIN PASSWORD '{PASSWORD}'; REVOKE CREATE ON SCHEMA public FROM PUBLIC"
    ));
    let url = server.url();
    let bare = url.replace(&format!(":{PASSWORD}"), "");
    for (url, why) in [
        (url.replace('@', "x@"), "password authentication failed"),
        (bare.clone(), "password missing"),
        (format!("{url}_absent"), "does not exist"),
        (url.replace("game", "guest"), "permission denied"),
        (format!("{url}?sslmode=require"), "does not support TLS"),
        (format!("{url}?sslmode=strict"), "sslmode must be"),
    ] {
        let mesh = Mesh::new(&format!("store.url = '{url}'\nlog.level = 'trace'"));
        let said = mesh.run(&["run"]).expect_code(2).stderr;
        assert!(said.lines().last().unwrap().contains(why), "{said}");
        let checked = mesh.run(&["check"]);
        assert!(!format!("{said} {checked:?}").contains(PASSWORD));
    }
    let mesh = Mesh::new(&format!("store.url = '{bare}'"));
    let mut command = mesh.command(&["run"]);
    let daemon = Process::spawn(command.env("PGPASSWORD", PASSWORD));
    daemon.wait_for_log("is now the active one");
}

/// `server` and the client's `game` are signed by `ca`, and `own` by itself.
fn make_certificates(postgres: &Postgres) {
    let signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
    let local = "-addext subjectAltName=DNS:localhost,DNS:db.test";
    for (name, options) in [
        ("ca", String::new()),
        ("own", local.to_owned()),
        ("server", format!("{signed} {local}")),
        ("game", signed.to_owned()),
    ] {
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
             -subj /CN={name} -keyout {name}.key -out {name}.crt {options}"
        );
        postgres.run(Path::new("openssl"), &request);
    }
}

fn restart_with_tls(postgres: &Postgres, name: &str, method: &str) {
    postgres.crash();
    let rules = format!("local all all trust\nhostssl all all 127.0.0.1/32 {method}");
    fs::write(postgres.path("data/pg_hba.conf"), rules).unwrap();
    postgres.start(&format!(
        "-l -c ssl_cert_file=../{name}.crt -c ssl_key_file=../{name}.key -c ssl_ca_file=../ca.crt"
    ));
}

#[test]
#[ignore = "needs PostgreSQL and openssl; scripts/test runs it"]
fn each_sslmode_checks_what_it_does_in_libpq() {
    let postgres = Postgres::new();
    let server = postgres.database();
    make_certificates(&postgres);
    let restart = |name, method| restart_with_tls(&postgres, name, method);
    let url = |host: &str, query: &str| {
        let query = query.replace("./", postgres.path("").to_str().unwrap());
        let address = format!("{host}:{}", postgres.address.port());
        format!("{}?{query}", server.url_at(address))
    };
    let expect = |host, query, refusal: Option<&str>| {
        let read = store::Postgres::new(&database(&url(host, query)), 0).load();
        match (read.map_err(|error| error.fault), refusal) {
            (Ok(_), None) => {}
            (Err(Fault::Unusable(why)), Some(refusal)) if why.contains(refusal) => {}
            (outcome, _) => panic!("{host} {query}: {outcome:?}"),
        }
    };
    let (name, ip) = ("localhost", "127.0.0.1");
    let (stranger, misnamed) = (Some("UnknownIssuer"), Some("not valid for name"));
    restart("server", "scram-sha-256");
    expect(ip, "sslmode=disable", Some("no encryption"));
    expect(ip, "", None);
    expect(ip, "sslmode=require&channel_binding=require", None);
    expect(ip, "sslmode=require&sslrootcert=./own.crt", stranger);
    expect(ip, "sslmode=verify-ca&sslrootcert=./ca.crt", None);
    expect(ip, "sslmode=verify-full&sslrootcert=./ca.crt", misnamed);
    expect(name, "sslmode=verify-full&sslrootcert=./own.crt", stranger);
    let full = url(name, "sslmode=verify-full&sslrootcert=./ca.crt");
    let mesh = Mesh::new(&format!("store.url = '{full}'"));
    mesh.start_daemon().stop().expect_success();

    let mesh = Mesh::new(&format!(
        "store.url = '{}'",
        url(name, "sslmode=verify-full")
    ));
    for (system_roots, code) in [("ca.crt", 0), ("own.crt", 2)] {
        let mut command = mesh.command(&["backup", "copy"]);
        command.env("SSL_CERT_FILE", postgres.path(system_roots));
        Process::run(&mut command).expect_code(code);
    }

    restart("own", "cert");
    let own = "sslmode=verify-full&sslrootcert=./own.crt&sslcert=./game.crt&sslkey=./game.key";
    expect(name, own, None);
    expect(ip, own, misnamed);
    expect(name, "sslmode=require", Some("client certificate"));
    expect(
        name,
        "sslmode=verify-ca&sslrootcert=./ca.crt",
        Some("certificate"),
    );
}

#[test]
#[ignore = "needs PostgreSQL and openssl; scripts/test runs it"]
fn another_host_needs_tls_and_a_good_certificate_unless_the_url_says_otherwise() {
    let postgres = Postgres::new();
    let server = postgres.database();
    make_certificates(&postgres);
    // `hostaddr` stands in for DNS.
    let run = |host: &str, query: &str, refusal: Option<&str>| {
        let url = server.url_at(format!("{host}:{}", postgres.address.port()));
        let mesh = Mesh::new(&format!("store.url = '{url}?hostaddr=127.0.0.1&{query}'"));
        let mut command = mesh.command(&["backup", "copy"]);
        command.env("SSL_CERT_FILE", postgres.path("own.crt"));
        let output = Process::run(&mut command);
        let expected = match refusal {
            Some(why) => [why, "add sslrootcert=FILE"],
            None => ["holds no world"; 2],
        };
        let is_told = expected.iter().all(|it| output.stderr.contains(it));
        assert!(is_told, "{host} {query}: {output:?}");
    };
    run("db.test", "", Some("does not support TLS"));
    run("db.test", "sslmode=disable", None);
    run("localhost", "", None);
    restart_with_tls(&postgres, "server", "scram-sha-256");
    let roots = format!("sslrootcert={}", postgres.path("ca.crt").display());
    run("db.test", "", Some("UnknownIssuer"));
    run("other.test", &roots, Some("not valid for name"));
    run("db.test", &roots, None);
    run("other.test", "sslmode=require", None);
}

#[test]
#[ignore = "needs PostgreSQL and openssl; scripts/test runs it"]
fn a_direct_handshake_names_the_protocol_that_the_server_demands() {
    let postgres = Postgres::new();
    let server = postgres.database();
    make_certificates(&postgres);
    let url = server.url_at(direct_tls::in_front_of(&postgres));
    for query in ["sslmode=require&", ""] {
        let url = format!("{url}?{query}sslnegotiation=direct");
        assert!(
            store::Postgres::new(&database(&url), 0)
                .load()
                .unwrap()
                .is_empty()
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn hosts_that_accept_and_hang_do_not_keep_the_last_from_its_turn() {
    let server = Postgres::shared().database();
    let hung = [(); 2].map(|()| Cable::to(server.server.address));
    hung.iter().for_each(|cable| cable.stall(true));
    let hosts = format!("{},{}", hung[0].address, hung[1].address);
    let url = server.url_at(format!("{hosts},{}", server.server.address));
    let mesh = Mesh::new(&format!("store.url = '{url}'"));
    mesh.run(&["keygen"]).expect_success();
    mesh.start_daemon().stop().expect_success();

    let url = format!("{}?connect_timeout=1", server.url_at(hosts));
    let said = store::Postgres::new(&database(&url), 0).load().unwrap_err();
    for cable in &hung {
        let reason = format!("{}: no answer in 1.0s", cable.address);
        assert!(said.to_string().contains(&reason), "{said}");
    }
}

/// After `revoke`, a standby shows that it cannot log in. After `renew` it takes over, with no
/// restart.
fn rotate(active_url: &str, standby: &Mesh, revoke: impl FnOnce(), renew: impl FnOnce()) {
    let active = Mesh::new(&format!("store.url = '{active_url}'"));
    let mut first = active.start_daemon();
    let key_file = active.path("data/secret.key");
    standby.configure(&format!(
        "store.lease = '1s'\nsecurity.key_file = {key_file:?}"
    ));
    let second = standby.spawn(&["run"]);
    second.wait_for_log("is the standby");
    revoke();
    second.wait_for_log("cannot log in");
    assert_eq!(standby.metric("quadmesh_standby_blocked"), 1.0);
    renew();
    wait_for("the standby to log in", || {
        standby.metric("quadmesh_standby_blocked") == 0.0
    });
    first.stop().expect_success();
    second.wait_for_log("is now the active one");
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_standby_shows_a_password_that_was_changed_and_reads_the_new_one_from_its_file_or_config() {
    for has_passfile in [true, false] {
        let (server, standby) = (Postgres::shared().database(), Mesh::new(""));
        let role = format!("standby_{has_passfile}");
        server.sql(&format!(
            "CREATE ROLE {role} LOGIN SUPERUSER PASSWORD 'old'"
        ));
        let give = |password: &str| {
            fs::write(standby.path("pgpass"), format!("*:*:*:{role}:{password}\n")).unwrap();
            let login = |login: &str| server.url().replace(&format!("game:{PASSWORD}"), login);
            let url = match has_passfile {
                true => format!("{}?passfile=pgpass", login(&role)),
                false => login(&format!("{role}:{password}")),
            };
            standby.configure(&format!("store.url = '{url}'"));
        };
        give("old");
        let revoke = || drop(server.sql(&format!("ALTER ROLE {role} PASSWORD 'new'")));
        rotate(&server.url(), &standby, revoke, || give("new"));
    }
}

#[test]
#[ignore = "needs PostgreSQL and openssl; scripts/test runs it"]
fn a_standby_reads_its_certificate_and_its_roots_again_at_each_login() {
    let postgres = Postgres::new();
    let server = postgres.database();
    make_certificates(&postgres);
    restart_with_tls(&postgres, "server", "cert");
    let url = |folder: &Path| {
        let files = "sslrootcert=./ca.crt&sslcert=./game.crt&sslkey=./game.key";
        let files = files.replace("./", folder.to_str().unwrap());
        format!("{}?sslmode=verify-ca&{files}", server.url())
    };
    let standby = Mesh::new("");
    standby.configure(&format!("store.url = '{}'", url(&standby.path(""))));
    let copy = |from: &str, to: &str| fs::copy(postgres.path(from), standby.path(to)).unwrap();
    let files = ["ca.crt", "game.crt", "game.key"];
    let renew = || files.iter().for_each(|file| _ = copy(file, file));
    renew();
    let revoke = || _ = copy("own.crt", "ca.crt");
    rotate(&url(&postgres.path("")), &standby, revoke, renew);
}
