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

/// Every living process below this one.
pub fn descendants() -> Vec<u32> {
    let parent = |process: u32| {
        let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        // A first thread that has ended looks dead while the others still run.
        let (state, parent, threads) =
            (fields.next()?, fields.next()?.parse::<u32>().ok()?, fields.nth(15)?);
        (state != "Z" || threads != "1").then_some((parent, process))
    };
    let (links, mut found, mut next): (Vec<_>, _, _) =
        (all().filter_map(parent).collect(), vec![std::process::id()], 0);
    while let Some(&ancestor) = found.get(next) {
        found
            .extend(links.iter().filter(|(parent, _)| *parent == ancestor).map(|(_, child)| child));
        next += 1;
    }
    found.split_off(1)
}

pub fn resident_set(process: u32) -> Option<u64> {
    bytes_field(&format!("/proc/{process}/status"), "VmRSS")
}

/// Like the resident set, with each shared page split among those who share it. It is slow to read.
pub fn proportional_set(process: u32) -> Option<u64> {
    bytes_field(&format!("/proc/{process}/smaps_rollup"), "Pss").or_else(|| resident_set(process))
}
