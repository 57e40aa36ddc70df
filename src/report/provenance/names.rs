//! Short names for a run's devices and its commit.

use crate::domain::run::{Run, RunInfo};

/// The distinct devices that ran a case, joined by "and". If no case ran, the kind of device.
pub fn devices(run: &Run) -> String {
    let mut titles: Vec<String> = run.machines().iter().map(|machine| machine.title()).collect();
    titles.sort();
    titles.dedup();
    if titles.is_empty() { run.info.device.to_string() } else { titles.join(" and ") }
}

/// "1a2b3c4d", or "1a2b3c4d (dirty)". Absent if the spec was not in a git repository.
pub fn commit(info: &RunInfo) -> Option<String> {
    let commit = info.git_commit.as_ref()?;
    let dirty = if info.git_dirty == Some(true) { " (dirty)" } else { "" };
    Some(format!("{commit:.8}{dirty}"))
}
