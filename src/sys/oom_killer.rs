//! Tells a process that the kernel killed for want of memory from one that anyone else killed.

use std::path::{Path, PathBuf};

use super::procfs::read;

/// The kernel's count of the processes that it has killed for want of memory, at one moment.
pub struct OomKills {
    file: PathBuf,
    count: u64,
}

impl OomKills {
    /// The count in this process's cgroup, or else on the whole machine.
    pub fn now() -> Option<Self> {
        let cgroups = read("/proc/self/cgroup").unwrap_or_default();
        for file in counter_files(&cgroups) {
            if let Some(count) = read_count(&file) {
                return Some(Self { file, count });
            }
        }
        None
    }

    /// Whether the kernel has killed a process since. It counts one before it sends the signal.
    pub fn have_risen(&self) -> bool {
        read_count(&self.file).is_some_and(|count| count > self.count)
    }
}

/// The files that may hold the count, with the narrowest first. `cgroups` is `/proc/self/cgroup`.
fn counter_files(cgroups: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for line in cgroups.lines() {
        if let Some(group) = line.strip_prefix("0::") {
            files.push(format!("/sys/fs/cgroup{group}/memory.events").into());
        } else if let Some((_, group)) = line.split_once(":memory:") {
            files.push(format!("/sys/fs/cgroup/memory{group}/memory.oom_control").into());
        }
    }
    files.push("/proc/vmstat".into());
    files
}

fn read_count(file: &Path) -> Option<u64> {
    read(file)?.lines().find_map(|line| line.strip_prefix("oom_kill "))?.parse().ok()
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use super::*;

    #[test]
    fn the_cgroups_count_comes_before_the_machines() {
        let expected = [
            "/sys/fs/cgroup/memory/job/memory.oom_control",
            "/sys/fs/cgroup/user/memory.events",
            "/proc/vmstat",
        ];
        let files = counter_files("4:memory:/job\n3:cpu:/other\n0::/user");
        assert_eq!(files, expected.map(PathBuf::from));
    }

    #[test]
    fn only_a_kill_counts() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("memory.events");
        let kills = OomKills { file: file.clone(), count: 2 };
        std::fs::write(&file, "oom_kill_disable 9\noom 7\noom_kill 2\n").unwrap();
        assert!(!kills.have_risen());
        std::fs::write(&file, "oom 7\noom_kill 3\noom_group_kill 0\n").unwrap();
        assert!(kills.have_risen());
    }
}
