//! docs/web.md, followed in a folder outside the checkout, against the tutorial's game.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;

use crate::harness::browser::ARROW_RIGHT;
use crate::harness::{Http, Mesh, Process, take_turn, wait_for};
use crate::{in_checkout, mesh_with_web_port, open, site, token};

const PAGE: &str = include_str!("../../docs/web.md");
const MAX_TARBALL_BYTES: u64 = 200_000;

/// The first block of code after these words.
pub fn block(after: &str) -> &'static str {
    let (_, rest) = PAGE.split_once(after).expect(after);
    let code = rest.split("```").nth(1).unwrap();
    code.split_once('\n').unwrap().1
}

/// A folder that holds a checkout, as `quadmesh`.
pub fn workplace() -> TempDir {
    let folder = TempDir::new().unwrap();
    std::os::unix::fs::symlink(in_checkout(""), folder.path().join("quadmesh")).unwrap();
    folder
}

pub fn paste(lines: &str, folder: &Path) {
    let mut shell = Process::spawn(Command::new("sh").args(["-ec", lines]).current_dir(folder));
    shell.wait_up_to(Duration::from_secs(900)).expect_success();
}

/// The tutorial's daemon and its two servers.
pub fn start_orchard() -> (Mesh, [Process; 3]) {
    let (mesh, _) = mesh_with_web_port();
    let daemon = mesh.start_daemon();
    let program = PathBuf::from(env!("CARGO_BIN_EXE_quadmesh")).with_file_name("orchard");
    let [west, east] = ["west", "east"].map(|side| {
        let mut server = Command::new(&program);
        server.args(["serve", side, &mesh.mesh_address.to_string()]);
        mesh.attached(side, Process::spawn(server.current_dir(mesh.path(""))))
    });
    (mesh, [west, east, daemon])
}

#[test]
#[ignore = "needs a browser, npm and `cargo build --workspace`; scripts/test runs it"]
fn a_vite_project_and_a_script_tag_join_the_tutorials_game_from_the_tarball() {
    let (_turn, workplace) = (take_turn(), workplace());
    paste(block("## A first client"), workplace.path());
    let project = workplace.path().join("orchard-web");
    let tarball = format!("quadmesh-{}.tgz", env!("CARGO_PKG_VERSION"));
    let size = fs::metadata(project.join(tarball)).unwrap().len();
    assert!(size <= MAX_TARBALL_BYTES, "the package has {size} bytes");
    for file in ["index.html", "main.ts", "plain.html"] {
        fs::write(project.join(file), block(&format!("in `{file}`"))).unwrap();
    }
    let check = "bash -c '. ../quadmesh/bindings/web/tools && tsc --noEmit --strict main.ts'";
    paste(&format!("{check}\nnpx vite build --base ./"), &project);

    let (mesh, _processes) = start_orchard();
    let address = Mesh::free_address();
    let mut vite = Command::new(project.join("node_modules/.bin/vite"));
    vite.args(["--host", "127.0.0.1", "--strictPort", "--port"]);
    let _vite = Process::spawn(vite.arg(address.port().to_string()).current_dir(&project));
    wait_for("Vite", || Http::new(address).answers("/", 200));
    let browser = open(&format!("http://{address}/#{}", token(&mesh, "ann")));
    browser.wait_for_text("p", "3 apples");
    let press = |action: &str, key: &str| {
        let actions = [json!({ "type": action, "value": key })];
        browser.act(json!({ "type": "key", "id": "keys", "actions": actions }));
    };
    press("keyDown", ARROW_RIGHT);
    wait_for("ann to cross the border", || {
        let ann = mesh.get_json("/v1/players/ann");
        ann["position"][0].as_f64() > Some(4096.0) && ann["node"] == "east"
    });
    press("keyUp", ARROW_RIGHT);
    press("keyDown", " ");
    press("keyUp", " ");
    browser.wait_for_text("p", "nobody is near");

    let site = site::serve_folder(project);
    browser.visit(&format!("{site}/dist/index.html#{}", token(&mesh, "bob")));
    browser.wait_for_text("p", "3 apples");
    browser.visit(&format!("{site}/plain.html#{}", token(&mesh, "cyd")));
    browser.wait_for_text("body", "Hello, cyd");
}
