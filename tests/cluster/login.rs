//! Passwords, privileges and TLS.

use std::path::Path;

use quadmesh::store::{self, Fault};

use crate::database;
use crate::harness::{Mesh, PASSWORD, Postgres};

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
    let daemon = crate::harness::Process::spawn(command.env("PGPASSWORD", PASSWORD));
    daemon.wait_for_log("is now the active one");
}

#[test]
#[ignore = "needs PostgreSQL and openssl; scripts/test runs it"]
fn each_sslmode_checks_what_it_does_in_libpq() {
    let postgres = Postgres::new();
    let server = postgres.database();
    let signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
    let local = "-addext subjectAltName=DNS:localhost";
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
    let restart = |name: &str, method: &str| {
        postgres.crash();
        let rules = format!("local all all trust\nhostssl all all 127.0.0.1/32 {method}");
        std::fs::write(postgres.path("data/pg_hba.conf"), rules).unwrap();
        postgres.start(&format!(
            "-l -c ssl_cert_file=../{name}.crt -c ssl_key_file=../{name}.key -c ssl_ca_file=../ca.crt"
        ));
    };
    let url = |host: &str, query: &str| {
        let query = query.replace("./", postgres.path("").to_str().unwrap());
        let address = format!("{host}:{}", postgres.address.port());
        format!("{}?{query}", server.url_at(address))
    };
    let expect = |host, query, refusal: Option<&str>| {
        let read = store::Postgres::read(&database(&url(host, query)));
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
        crate::harness::Process::spawn(&mut command)
            .wait()
            .expect_code(code);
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
