//! A child process that dies with its test, and shows its output if the test fails.

use std::fs;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::waiting::{PATIENCE, wait_for, wait_up_to};

/// Lines of each output that a failed test shows.
const SHOWN_LINES: usize = 60;

pub struct Process {
    label: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

/// What a finished process left.
#[derive(Clone, Debug)]
pub struct Output {
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    /// Starts any program. Its output goes to files, so it never blocks on a pipe.
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        Self::start(command.stdin(Stdio::null()), None)
    }

    /// The same for one that is to read [`Self::type_line`].
    #[track_caller]
    pub fn spawn_interactive(command: &mut Command) -> Self {
        Self::start(command.stdin(Stdio::piped()), None)
    }

    /// The same for one whose stdout and stderr both go to `output`.
    #[track_caller]
    pub fn spawn_into(command: &mut Command, output: OwnedFd) -> Self {
        Self::start(command.stdin(Stdio::null()), Some(output))
    }

    /// Runs any program to its end.
    #[track_caller]
    pub fn run(command: &mut Command) -> Output {
        Self::spawn(command).wait()
    }

    #[track_caller]
    pub fn type_line(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    #[track_caller]
    fn start(command: &mut Command, output: Option<OwnedFd>) -> Self {
        let label = format!("{command:?}");
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let target = |file: &NamedTempFile| match &output {
            Some(output) => Stdio::from(output.try_clone().unwrap()),
            None => file.reopen().unwrap().into(),
        };
        let child = command
            .stdout(target(&stdout))
            .stderr(target(&stderr))
            .spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {label}: {error}"));
        Self {
            label,
            child,
            stdout,
            stderr,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends `Signal::TERM`, `KILL`, `STOP`, `CONT`, `HUP` or any other.
    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        // Once a child is reaped, its ID may be another process's.
        assert!(self.is_running(), "{} has already ended", self.label);
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.status().is_none()
    }

    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        read(&self.stderr)
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        let description = format!("{text:?} from {}", self.label);
        wait_for(&description, || self.stderr().contains(text));
    }

    /// Waits for the process to end by itself.
    /// What a daemon has logged as the tick of the last world that it found.
    #[track_caller]
    pub fn tick_at_opening(&self) -> u64 {
        self.wait_for_log("opened the world");
        let log = self.stderr();
        let line = log.lines().rfind(|it| it.contains("opened the world"));
        let (_, tick) = line.unwrap().rsplit_once("tick=").unwrap();
        tick.trim().parse().unwrap()
    }

    #[track_caller]
    pub fn wait(&mut self) -> Output {
        self.wait_up_to(PATIENCE)
    }

    #[track_caller]
    pub fn wait_up_to(&mut self, limit: Duration) -> Output {
        let description = format!("the end of {}", self.label);
        let status = wait_up_to(limit, &description, || self.status());
        Output {
            code: status.code(),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }

    /// Sends SIGTERM, and waits for the end.
    #[track_caller]
    pub fn stop(&mut self) -> Output {
        self.signal(Signal::TERM);
        self.wait()
    }

    /// Sends SIGKILL, and waits for the end.
    #[track_caller]
    pub fn kill(&mut self) -> Output {
        self.signal(Signal::KILL);
        self.wait()
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let status = self.child.try_wait();
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- {} (ended: {status:?})", self.label);
            for output in [self.stdout(), self.stderr()] {
                let skipped = output.lines().count().saturating_sub(SHOWN_LINES);
                let shown = output.lines().skip(skipped);
                shown.for_each(|line| eprintln!("{line}"));
            }
        }
    }
}

impl Output {
    /// Panics, showing everything, unless the exit status is `code`.
    #[track_caller]
    pub fn expect_code(self, code: i32) -> Self {
        let (stdout, stderr) = (&self.stdout, &self.stderr);
        assert_eq!(self.code, Some(code), "\n{stdout}\n{stderr}");
        self
    }

    #[track_caller]
    pub fn expect_success(self) -> Self {
        self.expect_code(0)
    }

    /// Panics unless the exit status is `code`, and standard error has `text`.
    #[track_caller]
    pub fn expect_failure(self, code: i32, text: &str) -> Self {
        assert!(self.stderr.contains(text), "{text:?} in {self:#?}");
        self.expect_code(code)
    }

    /// Standard output, which must be one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON ({error}): {self:#?}"),
        }
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file.path()).unwrap_or_default()).into_owned()
}
