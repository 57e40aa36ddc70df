//! What the benchmarks share.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::Value;

/// One row of the table.
pub struct Figure {
    pub what: &'static str,
    pub result: String,
    pub target: &'static str,
    pub holds: bool,
}

pub fn runner(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_runner"));
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR"));
    command
        .args(arguments)
        .current_dir(folder)
        .env("RUNNER_CACHE_DIR", kept.join("cache"))
        .env("HF_HUB_CACHE", kept.join("hub"));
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

pub const MIB: f64 = 1_048_576.0;
pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

/// What it takes to run a command.
pub struct Cost {
    pub seconds: f64,
    /// User and system time together, which other programs disturb less than `seconds`.
    pub cpu_seconds: f64,
    /// Its peak resident set.
    pub peak_mib: f64,
}

/// Runs a command, which has to end with `exit_code`.
#[expect(clippy::zombie_processes, reason = "`wait4` reaps it")]
pub fn cost(command: &mut Command, exit_code: i32) -> Cost {
    let start = Instant::now();
    let child = command.stdout(Stdio::null()).spawn().unwrap();
    let mut status = 0;
    // SAFETY: `rusage` is plain data, for which all zeros are valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers outlive the call.
    unsafe { libc::wait4(child.id() as i32, &mut status, 0, &mut usage) };
    assert!(libc::WIFEXITED(status) && libc::WEXITSTATUS(status) == exit_code, "{command:?}");
    let seconds_of = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Cost {
        seconds: start.elapsed().as_secs_f64(),
        cpu_seconds: seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime),
        peak_mib: usage.ru_maxrss as f64 * 1024.0 / MIB,
    }
}

/// Runs a spec on the CPU, and gives its cases as JSON.
pub fn run(folder: &Path, spec: &str) -> Vec<Value> {
    std::fs::write(folder.join("spec.toml"), spec).unwrap();
    let arguments = ["run", "spec.toml", "--device=cpu", "--quiet", "--format=json"];
    cases_in(&output(&mut runner(folder, &arguments)))
}

pub fn cases_in(run_json: &str) -> Vec<Value> {
    let run: Value = serde_json::from_str(run_json).unwrap();
    run["cases"].as_array().unwrap().clone()
}

pub fn value(case: &Value, metric: &str) -> f64 {
    case["metrics"][metric]["value"].as_f64().unwrap_or_else(|| panic!("no {metric} in {case:#}"))
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The median of `ours` over `theirs`. The two take turns to go first, so that drift cancels.
pub fn paired_ratio(
    pairs: usize,
    mut ours: impl FnMut() -> f64,
    mut theirs: impl FnMut() -> f64,
) -> f64 {
    let mut ratios = Vec::new();
    for pair in 0..pairs {
        if pair % 2 == 0 {
            let our_value = ours();
            ratios.push(our_value / theirs());
        } else {
            let their_value = theirs();
            ratios.push(ours() / their_value);
        }
    }
    median(ratios)
}

/// Runs one of [`crate::bare`]'s loops in a fresh process, as a case would be, and gives its figure.
pub fn bare(arguments: &[&str]) -> f64 {
    let threads = std::thread::available_parallelism().unwrap().to_string();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .arg("--bare")
        .args(arguments)
        .envs([("RAYON_NUM_THREADS", &threads), ("CANDLE_NUM_THREADS", &threads)]);
    output(&mut command).trim().parse().unwrap()
}

/// What a command prints. It has to succeed.
pub fn output(command: &mut Command) -> String {
    let output = command.stderr(Stdio::inherit()).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{command:?}: {text}");
    text
}
