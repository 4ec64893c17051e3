//! A real PostgreSQL server in a temporary folder, on a free loopback port.

use std::cell::RefCell;
use std::fs;
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use rustix::process::{Signal, geteuid};
use tempfile::TempDir;

use super::mesh::Mesh;
use super::process::Process;
use super::waiting::wait_for;

pub const PASSWORD: &str = "hunter2";
/// PostgreSQL will not run as root.
const NOBODY: u32 = 65534;

thread_local! {
    static BEHIND_MESHES: RefCell<Option<Arc<Postgres>>> = const { RefCell::new(None) };
}

pub struct Postgres {
    pub address: SocketAddr,
    server: Mutex<Option<Process>>,
    databases: AtomicU32,
    folder: TempDir,
}

/// One database of a server, which it keeps running.
#[derive(Clone)]
pub struct Database {
    pub server: Arc<Postgres>,
    name: String,
}

impl Postgres {
    /// A server of the test's own, which it may stop.
    pub fn new() -> Arc<Self> {
        let postgres = Self {
            address: Mesh::free_address(),
            server: Mutex::default(),
            databases: AtomicU32::new(0),
            folder: TempDir::new().unwrap(),
        };
        if geteuid().is_root() {
            std::os::unix::fs::chown(postgres.folder.path(), Some(NOBODY), None).unwrap();
        }
        fs::write(postgres.path("password"), PASSWORD).unwrap();
        let options = "-D data -U game --pwfile password --no-sync --no-locale \
                       --auth-local trust --auth-host scram-sha-256";
        postgres.run(&program("initdb"), options);
        postgres.start("");
        Arc::new(postgres)
    }

    /// The server that tests share while they overlap.
    pub fn shared() -> Arc<Self> {
        static SHARED: Mutex<Weak<Postgres>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        let postgres = shared.upgrade().unwrap_or_else(Self::new);
        *shared = Arc::downgrade(&postgres);
        postgres
    }

    /// Runs a test of the embedded store, but gives each of its meshes a database instead.
    pub fn behind_every_mesh(test: fn()) {
        BEHIND_MESHES.set(Some(Self::shared()));
        let outcome = std::panic::catch_unwind(test);
        BEHIND_MESHES.take();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }

    pub(super) fn database_for_a_mesh() -> Option<Database> {
        BEHIND_MESHES.with_borrow(|postgres| postgres.as_ref().map(Self::database))
    }

    /// A new, empty one.
    pub fn database(self: &Arc<Self>) -> Database {
        let name = format!("world{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql("postgres", &format!("CREATE DATABASE {name}"));
        let server = self.clone();
        Database { server, name }
    }

    /// A path inside the server's folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs a program in the server's folder, as its user.
    #[track_caller]
    pub fn run(&self, program: &Path, arguments: &str) {
        let mut command = self.command(program);
        Process::run(command.args(arguments.split_whitespace())).expect_success();
    }

    /// Starts it with more options, and waits until it takes connections.
    pub fn start(&self, options: &str) {
        let (ip, port) = (self.address.ip(), self.address.port());
        let options = format!("-D data -h {ip} -p {port} -F -c shared_buffers=16MB {options}");
        let mut command = self.command(&program("postgres"));
        command.args(options.split_whitespace());
        let mut server = Process::spawn(command.arg("-k").arg(self.folder.path()));
        wait_for("PostgreSQL to start", || {
            assert!(server.is_running(), "PostgreSQL ended");
            server.stderr().contains("ready to accept connections")
        });
        *self.server() = Some(server);
    }

    /// Stops it at once, so that the next start recovers from its log.
    pub fn crash(&self) {
        if let Some(mut server) = self.server().take() {
            server.signal(Signal::QUIT);
            server.wait();
        }
    }

    fn server(&self) -> MutexGuard<'_, Option<Process>> {
        self.server.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path());
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn psql(&self, database: &str, statements: &str) -> Command {
        let mut command = self.command(&program("psql"));
        command.args(["-XAtq", "-U", "game", "-d", database, "-c", statements]);
        command.args(["-p", &self.address.port().to_string(), "-h"]);
        command.arg(self.folder.path());
        command
    }

    #[track_caller]
    fn sql(&self, database: &str, statements: &str) -> String {
        let output = Process::run(&mut self.psql(database, statements));
        output.expect_success().stdout.trim().to_owned()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

impl Database {
    pub fn url(&self) -> String {
        self.url_at(self.server.address)
    }

    /// The same database, reached by another address.
    pub fn url_at(&self, address: impl std::fmt::Display) -> String {
        format!("postgres://game:{PASSWORD}@{address}/{}", self.name)
    }

    /// The rows, a line each.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        self.server.sql(&self.name, statements)
    }

    #[must_use = "dropping a process kills it"]
    pub fn start_sql(&self, statements: &str) -> Process {
        Process::spawn(&mut self.server.psql(&self.name, statements))
    }

    /// It changes with every save. `None` while there are no tables.
    pub fn digest(&self) -> Option<String> {
        let digest = "SELECT term, save, md5(directory) FROM quadmesh_world;
                      SELECT key, md5(page) FROM quadmesh_pages ORDER BY key";
        let journal = "SELECT chain, number, md5(effects) FROM quadmesh_journal ORDER BY 1, 2";
        let read = |table: &str, rows| {
            let exists = !self
                .sql(&format!("SELECT to_regclass('{table}')"))
                .is_empty();
            exists.then(|| self.sql(rows))
        };
        let journal = read("quadmesh_journal", journal).unwrap_or_default();
        read("quadmesh_world", digest).map(|pages| pages + &journal)
    }
}

/// Debian keeps the server's programs off the path.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let folders = versions.flatten().map(|version| version.path().join("bin"));
    let folder = folders
        .filter(|folder| folder.join("initdb").exists())
        .max();
    folder.unwrap_or_default().join(name)
}
