//! What Linux says about other processes. Any of them may end at any moment.

use std::fs;

use super::host::bytes_field;

pub fn all() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

pub fn arguments(process: u32) -> Vec<String> {
    let line = fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
    line.split(|&byte| byte == 0).map(|argument| String::from_utf8_lossy(argument).into()).collect()
}

pub fn peak_resident_set(process: u32) -> Option<u64> {
    bytes_field(&format!("/proc/{process}/status"), "VmHWM")
}
