use std::fs;
use std::time::Duration;

use super::*;

const SHIPPED: &str = include_str!("../../config.toml");

/// Loads `bytes` as `config.toml`, with its folder cut from any error.
fn load_with(bytes: impl AsRef<[u8]>, variables: &[(&str, &str)]) -> Result<Config, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config.toml");
    fs::write(&path, bytes).unwrap();
    let variables = variables
        .iter()
        .map(|(name, value)| (name.into(), value.into()));
    let prefix = folder.path().join("").display().to_string();
    let mut config = load::load(Some(&path), variables).map_err(|e| e.0.replace(&prefix, ""))?;
    for path in [&mut config.store.path, &mut config.security.key_file] {
        *path = path.strip_prefix(&prefix).unwrap_or(path).to_owned();
    }
    config.path = None;
    Ok(config)
}

fn load(bytes: impl AsRef<[u8]>) -> Result<Config, String> {
    load_with(bytes, &[])
}

#[test]
fn the_shipped_file_holds_the_defaults_and_every_key() {
    assert_eq!(load(SHIPPED), Ok(Config::default()));
    let uncommented: String = SHIPPED[SHIPPED.find("[world]").unwrap()..].replace("\n# ", "\n");
    load(&uncommented).unwrap();
    let table: toml::Table = uncommented.parse().unwrap();
    let missing = KEYS
        .iter()
        .filter(|key| table[key.parts().0].get(key.parts().1).is_none());
    assert_eq!(missing.map(|key| key.name).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_reference_gives_every_key_with_its_default_and_whether_it_reloads() {
    let reference = include_str!("../../docs/configuration.md");
    let rows = reference.lines().filter(|line| line.starts_with("| `"));
    let documented: Vec<Vec<_>> = rows
        .map(|row| row[2..].split(" | ").take(3).collect())
        .collect();
    let actual = KEYS.iter().map(|key| {
        let default = (key.write)(&Config::default()).map_or("unset".into(), |v| format!("`{v}`"));
        let reloads = if key.reloads { "yes" } else { "no" };
        vec![format!("`{}`", key.name), default, reloads.into()]
    });
    assert_eq!(documented, actual.collect::<Vec<_>>());
}

#[test]
fn a_written_config_loads_as_itself() {
    let mut config = Config::default();
    config.world.min = [-0.5, -100.0];
    config.clients.version = Some("1.4 \"beta\"".into());
    config.handoff.force_every = Some(Duration::from_millis(1500));
    config.balancer.policy = Policy::Pack;
    config.balancer.weights.insert("big boss".into(), 2.5);
    config.listen.advertise = ["play.example.com:1", "[::1]:2"]
        .map(|it| it.parse().unwrap())
        .into();
    config.store.path = std::path::absolute("a b").unwrap();
    config.security.key_file = config.store.path.join("key");
    assert_eq!(load(config.to_toml()), Ok(config));
}

#[test]
fn a_size_takes_the_usual_units_and_is_written_exactly() {
    let sizes = [
        ("4GB", 4_000_000_000),
        ("1.5 GiB", 3 << 29),
        ("512Mi", 512 << 20),
        ("123456789B", 123_456_789),
    ];
    for (text, bytes) in sizes {
        let config = load(format!("daemon.memory_limit = '{text}'")).unwrap();
        assert_eq!(config.daemon.memory_limit, Some(bytes));
        assert_eq!(load(config.to_toml()).unwrap().daemon, config.daemon);
    }
}

#[test]
fn listening_everywhere_with_no_advertised_address_is_warned_of() {
    let warnings = |text: &str| load(format!("[listen]\n{text}")).unwrap().warnings();
    assert!(warnings("clients = '0.0.0.0:9'")[0].contains("send players to 127.0.0.1:9"));
    assert!(warnings("clients = '[::]:9'")[0].contains("listen.advertise"));
    assert!(warnings("clients = '[::]:9'\nadvertise = 'a:9, [::1]:9'").is_empty());
    assert!(warnings("").is_empty());
}

#[test]
fn files_saved_on_windows_load_alike() {
    let text = "# café\n[world]\ntick_hz = 30\n[store]\npath = 'C:\\new'\n";
    let expected = load(text).unwrap();
    assert_eq!(expected.store.path, Path::new("C:\\new"));
    let crlf = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    let forms: [Vec<u8>; 6] = [
        marked.clone().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        crlf.chars().map(|latin1| latin1 as u8).collect(),
        format!("{crlf}\x1a").into(),
        text.replace('\n', "\r").into(),
    ];
    for form in forms {
        assert_eq!(load(&form).as_ref(), Ok(&expected), "{form:?}");
    }
    let unmarked: Vec<u8> = crlf.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(
        load(unmarked)
            .unwrap_err()
            .ends_with("save the file as UTF-8")
    );
}

#[test]
fn a_mistake_is_named_with_its_line() {
    #[rustfmt::skip]
    let mistakes = [
        ("[world]\n\ntickhz = 3", "3: unknown key world.tickhz; did you mean world.tick_hz?"),
        ("[world]\nview_radius = 3", "2: unknown key world.view_radius; did you mean view_radius under [clients]?"),
        ("tick_hz = 3", "1: unknown key tick_hz; did you mean tick_hz under [world]?"),
        ("[wrold]", "1: unknown section [wrold]; did you mean [world]?"),
        ("[world]\nzzz = 1\naaa = 1", "2: unknown key world.zzz; `quadmesh check`"),
        ("[[world]]", "1: world must be a section"),
        ("[world]\ntick_hz = 0", "2: world.tick_hz (0) must be a whole number from 1 to 240"),
        ("[world]\ntick_hz = \"20\"", "2: world.tick_hz must be a whole number from 1 to 240, without quotes"),
        ("[world]\nghost_radius = nan", "2: world.ghost_radius (nan) must be a number above 0"),
        ("[world]\nhandoff_margin = 80", "2: world.handoff_margin (80) must be below world.ghost_radius (64)"),
        ("[world]\n\nghost_radius = 8", "3: world.handoff_margin (16) must be below world.ghost_radius (8)"),
        ("[world]\nghost_radius = 0.001\nhandoff_margin = 0", "2: world.ghost_radius (0.001) must be at least one grid step"),
        ("[world]\nmax = [0, 10]", "2: world.max ([0.0, 10.0]) must be above world.min"),
        ("[world]\nmax = [1e7, 1e7]", "2: world.min and world.max must be within ±4194303"),
        ("[world]\nmax = [1, 2, 3]", "2: world.max must be two numbers"),
        ("[daemon]\nmemory_limit = '4096'", "2: daemon.memory_limit must be a size with its unit"),
        ("[daemon]\nmemory_limit = '4 gigs'", "2: daemon.memory_limit must be a size with its unit"),
        ("[daemon]\nmemory_limit = '4MB'", "2: daemon.memory_limit must be at least 32.0 MiB"),
        ("[clients]\nmax = -1", "2: clients.max (-1) must be a whole number"),
        ("[clients]\nmax_view_radius = 9", "2: clients.max_view_radius (9) must be at least"),
        ("[clients]\ngrace = 3", "2: clients.grace (3) must be a time with its unit"),
        ("[nodes]\nmax = 1001", "2: nodes.max (1001) must be a whole number from 1 to 1000"),
        ("[balancer]\ninterval = \"0s\"", "2: balancer.interval must be from 10ms to 1day"),
        ("[balancer]\npolicy = \"x\"", "2: balancer.policy must be one of \"spread\", \"pack\""),
        ("[balancer.weights]\nboss = -1", "1: balancer.weights must have its weight for \"boss\" be a number from 0"),
        ("[listen]\nhttp = \"7402\"", "2: listen.http must be an IP address and a port"),
        ("[listen]\nmesh = \"127.0.0.1:7401\"", "2: listen.clients (127.0.0.1:7401) must differ"),
        ("[listen]\nadvertise = [\"0.0.0.0:1\"]", "2: listen.advertise must list"),
        ("[store]\npath = \"C:\\new\"", "2: store.path must hold no control character"),
        ("[world]\ntick_hz = 1\ntick_hz = 2", "3: not valid TOML: duplicate key"),
    ];
    for (text, expected) in mistakes {
        let error = load(text).unwrap_err();
        assert!(
            error.starts_with(&format!("config.toml:{expected}")),
            "{error}"
        );
    }
}

#[test]
fn a_slip_of_the_editor_comes_with_advice() {
    for (line, advice) in [
        ("path = \"C:\\Users\"", "in 'single quotes'"),
        ("path = “data”", "use straight quotes"),
        ("path\u{a0}= \"data\"", "type it again"),
        ("path: \"data\"", "write key = value"),
        ("; the store", "a comment starts with #"),
    ] {
        let error = load(format!("[store]\n{line}\n")).unwrap_err();
        assert!(
            error.starts_with("config.toml:2: ") && error.ends_with(advice),
            "{error}"
        );
    }
}

#[test]
fn variables_override_the_file_and_are_checked_as_strictly() {
    let variables = [
        ("QUADMESH_WORLD__TICK_HZ", "30"),
        ("QUADMESH_WORLD__MAX", "[10, 20]"),
        ("QUADMESH_CLIENTS__VERSION", "1.40"),
        ("QUADMESH_CLIENTS__GRACE", "1m"),
        ("QUADMESH_LISTEN__HTTP", "[::]:80"),
        ("QUADMESH_PORT", "tcp://set-by-kubernetes"),
    ];
    let config = load_with("[world]\ntick_hz = 10", &variables).unwrap();
    assert_eq!((config.world.tick_hz, config.world.max), (30, [10.0, 20.0]));
    assert_eq!(config.clients.version.as_deref(), Some("1.40"));
    assert_eq!(config.clients.grace, Duration::from_secs(60));
    assert_eq!(config.http_address().to_string(), "[::1]:80");

    let error = |name, value| load_with("", &[(name, value)]).unwrap_err();
    assert_eq!(
        error("QUADMESH_WORLD__TICK_HZ", "999"),
        "QUADMESH_WORLD__TICK_HZ: world.tick_hz (999) must be a whole number from 1 to 240"
    );
    assert_eq!(
        error("QUADMESH_WORLD__TICKHZ", "30"),
        "QUADMESH_WORLD__TICKHZ: unknown variable; did you mean QUADMESH_WORLD__TICK_HZ?"
    );
}

#[test]
fn a_variable_that_looks_like_a_setting_and_is_none_is_refused_with_the_fix() {
    for (variable, meant) in [
        ("QUADMESH_STORE_URL", "QUADMESH_STORE__URL"),
        ("QUADMESH_STORE_ULR", "QUADMESH_STORE__URL"),
        ("QUADMESH__STORE__URL", "QUADMESH_STORE__URL"),
        ("quadmesh_store__url", "QUADMESH_STORE__URL"),
        ("QUADMES_STORE__URL", "QUADMESH_STORE__URL"),
        ("QUADMESH_DATABASE_URL", "QUADMESH_STORE__URL"),
        ("QUADMESH_WORLD_TICK_HZ", "QUADMESH_WORLD__TICK_HZ"),
        ("QUADMESH_TICK_HZ", "QUADMESH_WORLD__TICK_HZ"),
        (
            "QUADMESH_WORLD_VIEW_RADIUS",
            "QUADMESH_CLIENTS__VIEW_RADIUS",
        ),
        ("QUADMESH_LOG", "QUADMESH_LOG__LEVEL"),
        ("QUADMESH_ADMIN__TOKEN", "QUADMESH_ADMIN_TOKEN"),
        ("QUADMESH_CONFIG", "--config"),
        ("QUADMESH_PORT", "QUADMESH_LISTEN__CLIENTS"),
        ("QUADMESH_STORE_PASSWORD", "unknown variable"),
    ] {
        let error = load_with("", &[(variable, "hunter2")]).unwrap_err();
        let fix = error.strip_prefix(variable).expect(&error);
        assert!(fix.contains(meant) && !fix.contains("hunter2"), "{error}");
    }
}

#[test]
fn the_variables_of_kubernetes_docker_the_chart_and_scripts_are_left_alone() {
    let mut variables = Vec::new();
    for service in ["", "MESH_", "NODES_", "STORE_", "CLIENTS_", "A__B_"] {
        for (name, value) in [
            ("SERVICE_HOST", "10.0.0.1"),
            ("SERVICE_PORT", "7400"),
            ("SERVICE_PORT_HTTP", "7402"),
            ("PORT", "udp://10.0.0.1:7400"),
            ("PORT_7400_UDP", "udp://10.0.0.1:7400"),
            ("PORT_7400_UDP_ADDR", "10.0.0.1"),
            ("PORT_7402_TCP_PORT", "7402"),
            ("NAME", "/game/quadmesh"),
            ("ENV_QUADMESH_LISTEN__HTTP", "0.0.0.0:7402"),
        ] {
            variables.push((format!("QUADMESH_{service}{name}"), value));
        }
    }
    for name in ["ADMIN_TOKEN", "DAEMONS", "BLESS", "VERSION", "BIN"] {
        variables.push((format!("QUADMESH_{name}"), "1"));
    }
    variables.push(("QUADMESH".into(), "target/release/quadmesh"));
    let variables = Vec::from_iter(variables.iter().map(|(name, value)| (&**name, *value)));
    assert_eq!(load_with("", &variables), Ok(Config::default()));
}

#[test]
fn a_password_reaches_no_output_and_no_error() {
    for line in [
        "url = \"postgres://u:hunter2@db/world\"",
        "url = \"postgres://u:a@b/hunter2@db/world\"",
        "url = \"postgres://u:hunter2?x@db/world\"",
        "url = \"postgres://db/world?password=x@hunter2\"",
        "url = \"postgres://db/world?password=hunter2\"",
        "url = \"postgres://u:hunter2\"",
        "url = \"host=db password=hunter2\"",
        "url = \"postgres://u:hunter2@db/world",
        "url = postgres://u:hunter2@db/world",
        "uri = \"postgres://u:hunter2@db/world\"",
        "path = \"postgres://u:hunter2@db/world\"",
    ] {
        let shown = match load(format!("[store]\n{line}")) {
            Ok(c) => format!("{c:?} {} {}", c.to_toml(), c.to_json()),
            Err(error) => error,
        };
        assert!(!shown.contains("hunter2"), "{shown}");
    }
    let config = load("store.url = 'postgres://u:hunter2@db:5432/world'").unwrap();
    assert_eq!(
        config.to_json()["store"]["url"],
        "postgres://***@db:5432/world"
    );
}

#[test]
fn a_secret_pasted_in_place_of_its_path_is_refused_unseen() {
    let secret = crate::transport::Secret::generate().to_text();
    let error = load(format!("security.key_file = '{secret}'")).unwrap_err();
    assert!(error.contains("not the secret itself") && !error.contains(&secret));
}

#[test]
fn a_reload_takes_what_can_change_and_names_what_cannot() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config.toml");
    fs::write(&path, "").unwrap();
    let running = Config::load(Some(&path)).unwrap();

    fs::write(
        &path,
        "world.tick_hz = 30\nclients.max = 5\nlog.level = 'debug'",
    )
    .unwrap();
    let reloaded = running.reload().unwrap();
    assert_eq!(reloaded.changed, ["clients.max", "log.level"]);
    assert_eq!(reloaded.needs_restart, ["world.tick_hz"]);
    let Config { world, clients, .. } = reloaded.config;
    assert_eq!((world.tick_hz, clients.max), (20, 5));

    fs::write(&path, "[clients]\nview_radius = 10\nmax_view_radius = 20").unwrap();
    let error = running.reload().unwrap_err().0;
    assert!(
        error.ends_with("view_radius (145) until a restart"),
        "{error}"
    );
}

#[test]
fn processes_that_race_to_make_the_secret_get_the_same_private_one() {
    let folder = tempfile::tempdir().unwrap();
    let mut config = Config::default();
    config.security.key_file = folder.path().join("new/secret.key");
    assert!(config.secret().unwrap_err().0.contains("quadmesh keygen"));
    let secrets = std::thread::scope(|scope| {
        let racers = [(); 8].map(|()| scope.spawn(|| config.secret_or_create().unwrap()));
        racers.map(|racer| racer.join().unwrap().to_text())
    });
    assert_eq!(
        secrets,
        [(); 8].map(|()| config.secret().unwrap().to_text())
    );
    assert_eq!(fs::read_dir(folder.path().join("new")).unwrap().count(), 1);
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        assert_eq!(
            config.security.key_file.metadata().unwrap().mode() & 0o777,
            0o600
        );
    }
}
