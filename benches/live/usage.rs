//! The CPU time and memory of a process or a thread, from Linux's `/proc`.

use std::fs;
use std::path::{Path, PathBuf};

/// The unit of `/proc`'s times on every architecture that Rust's Linux targets have.
const CLOCK_TICKS: f64 = 100.0;

pub struct Usage(PathBuf);

impl Usage {
    pub fn of_process(id: u32) -> Self {
        Self(format!("/proc/{id}").into())
    }

    pub fn of_this_thread() -> Self {
        let thread = fs::read_link("/proc/thread-self").expect("this needs Linux");
        Self(Path::new("/proc").join(thread))
    }

    /// User and system time. A process's includes all of its threads.
    pub fn cpu_seconds(&self) -> f64 {
        let stat = self.read("stat");
        let (_, after_name) = stat.rsplit_once(") ").unwrap();
        let times = after_name.split(' ').skip(11).take(2);
        times.map(|time| time.parse::<f64>().unwrap()).sum::<f64>() / CLOCK_TICKS
    }

    /// The most that was ever resident.
    pub fn peak_megabytes(&self) -> f64 {
        let status = self.read("status");
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        let kibibytes = line.unwrap().trim_end_matches("kB").trim();
        kibibytes.parse::<f64>().unwrap() * 1024.0 / 1e6
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.join(file)).expect("this needs Linux")
    }
}
