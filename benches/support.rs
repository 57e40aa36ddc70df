//! What the benchmarks share.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

/// One row of the table.
pub struct Figure {
    pub what: &'static str,
    pub result: String,
    pub target: &'static str,
    pub holds: bool,
}

pub fn runner(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_runner"));
    command.args(arguments).current_dir(folder);
    command
}

/// The seconds that a command takes. It has to succeed.
pub fn time(command: &mut Command) -> f64 {
    let start = Instant::now();
    assert!(command.stdout(Stdio::null()).status().unwrap().success(), "{command:?}");
    start.elapsed().as_secs_f64()
}

/// On the disk that builds use, since the temporary folder may be in memory.
pub fn scratch() -> tempfile::TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}
