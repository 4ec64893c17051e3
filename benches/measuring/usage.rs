//! CPU time, which is always user and system time together, memory, and bytes written.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// The unit of `/proc`'s times on every architecture that Rust's Linux targets have.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// What some work gives, and what it costs this thread.
pub fn thread_cpu<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let now = || clock_gettime(ClockId::ThreadCPUTime);
    let (before, result, after) = (now(), work(), now());
    (result, (after - before).try_into().unwrap())
}

/// What this process has used since it began.
pub fn process_cpu_total() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap()
}

/// A process or a thread as any other can see it, in Linux's `/proc`.
pub struct Usage(PathBuf);

impl Usage {
    pub fn of_process(id: u32) -> Self {
        Self(format!("/proc/{id}").into())
    }

    pub fn of_this_thread() -> Self {
        let thread = fs::read_link("/proc/thread-self").expect("this needs Linux");
        Self(Path::new("/proc").join(thread))
    }

    /// Since it began. A process's includes all of its threads.
    pub fn cpu(&self) -> Duration {
        let stat = self.read("stat");
        let (_, after_name) = stat.rsplit_once(") ").unwrap();
        let times = after_name.split(' ').skip(11).take(2);
        CLOCK_TICK * times.map(|time| time.parse::<u32>().unwrap()).sum()
    }

    /// A process's living threads, by name. Those that share a name are added up.
    pub fn cpu_by_thread(&self) -> BTreeMap<String, Duration> {
        let mut threads = BTreeMap::new();
        for task in fs::read_dir(self.0.join("task")).unwrap().flatten() {
            let read = |file| fs::read_to_string(task.path().join(file));
            // It may have ended meanwhile.
            if let (Ok(name), Ok(times)) = (read("comm"), read("schedstat")) {
                let nanos = times.split(' ').next().unwrap().parse().unwrap();
                *threads.entry(name.trim().into()).or_default() += Duration::from_nanos(nanos);
            }
        }
        threads
    }

    pub fn resident_bytes(&self) -> f64 {
        self.bytes("VmRSS:").expect("it is running")
    }

    /// The most that were ever resident.
    pub fn peak_bytes(&self) -> f64 {
        self.peak_bytes_if_running().expect("it is running")
    }

    pub fn peak_bytes_if_running(&self) -> Option<f64> {
        self.bytes("VmHWM:")
    }

    /// What it has caused to be written to disks since it began, in whole pages.
    pub fn written_bytes(&self) -> f64 {
        let io = self.read("io");
        let line = io
            .lines()
            .find_map(|line| line.strip_prefix("write_bytes: "));
        line.unwrap().parse().unwrap()
    }

    fn bytes(&self, label: &str) -> Option<f64> {
        let status = fs::read_to_string(self.0.join("status")).ok()?;
        let line = status.lines().find_map(|line| line.strip_prefix(label))?;
        let kibibytes = line.trim_end_matches("kB").trim();
        Some(kibibytes.parse::<f64>().unwrap() * 1024.0)
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.join(file)).expect("this needs Linux")
    }
}
