//! What Linux says about other processes. Any of them may end at any moment.

use std::fs;

use super::procfs::bytes_field;

/// The id of every process.
pub fn all() -> impl Iterator<Item = u32> {
    let mut pids = Vec::new();
    if let Ok(entries) = fs::read_dir("/proc") {
        for entry in entries.flatten() {
            if let Ok(pid) = entry.file_name().to_string_lossy().parse() {
                pids.push(pid);
            }
        }
    }
    pids.into_iter()
}

pub fn arguments(pid: u32) -> Vec<String> {
    let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    line.split(|&byte| byte == 0).map(|argument| String::from_utf8_lossy(argument).into()).collect()
}

/// The living children of this process, their children, and so on.
pub fn descendants() -> Vec<u32> {
    let mut living = Vec::new();
    for pid in all() {
        if let Some(parent) = parent_if_alive(pid) {
            living.push((pid, parent));
        }
    }

    // A breadth-first search, in which `tree` is also the queue.
    let mut tree = vec![std::process::id()];
    let mut visited = 0;
    while let Some(&ancestor) = tree.get(visited) {
        for &(pid, parent) in &living {
            if parent == ancestor {
                tree.push(pid);
            }
        }
        visited += 1;
    }
    tree.split_off(1)
}

fn parent_if_alive(pid: u32) -> Option<u32> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The program's name is in parentheses, and may itself hold spaces and parentheses.
    let (_, after_name) = stat.rsplit_once(')')?;
    let mut fields = after_name.split_whitespace();
    let state = fields.next()?;
    let parent = fields.next()?;
    let thread_count = fields.nth(15)?;
    // A process also shows as a zombie when its main thread has ended and other threads still run.
    if state == "Z" && thread_count == "1" {
        return None;
    }
    parent.parse().ok()
}

pub fn resident_set(pid: u32) -> Option<u64> {
    bytes_field(&format!("/proc/{pid}/status"), "VmRSS")
}

pub fn peak_resident_set(pid: u32) -> Option<u64> {
    bytes_field(&format!("/proc/{pid}/status"), "VmHWM")
}

/// The resident set, with each shared page split among the processes that share it.
/// It is slow to read.
pub fn proportional_set(pid: u32) -> Option<u64> {
    bytes_field(&format!("/proc/{pid}/smaps_rollup"), "Pss").or_else(|| resident_set(pid))
}
