//! A scratch folder in which to run `runner` as a user would.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use rusqlite::types::FromSql;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub const RUNNER: &str = env!("CARGO_BIN_EXE_runner");
pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
/// Lasts from one test run to the next, so that builds are cached.
pub const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
/// Where `spec.toml` stores its runs.
pub const DB: &str = "results/spec.db";

/// A `[[model]]` table of the synthetic kind.
pub fn synthetic(name: &str, params: &str) -> String {
    format!("[[model]]\nname = '{name}'\nkind = 'synthetic'\nparams = {{ {params} }}\n")
}

/// A temporary folder, which is the working directory of every command that it starts.
pub struct Project {
    folder: TempDir,
}

/// How a command ended, and what it wrote.
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    /// The folder's name has a space and an accent, to reveal careless quoting.
    pub fn empty() -> Self {
        Self { folder: tempfile::Builder::new().prefix("my modèles ").tempdir().unwrap() }
    }

    /// A folder that holds `spec.toml`.
    pub fn new(spec: &str) -> Self {
        let project = Self::empty();
        project.write("spec.toml", spec);
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A command that runs in this folder, with the cache that all tests share.
    pub fn program(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(arguments).current_dir(self.folder.path());
        command.env("RUNNER_CACHE_DIR", Path::new(SCRATCH).join("cache"));
        // No test needs a crate's model to be fast, and optimizing candle again takes minutes.
        command.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0");
        command
    }

    pub fn runner(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.program(RUNNER, arguments))
    }

    /// `runner run spec.toml`, on the CPU whatever this machine has.
    pub fn run(&self, flags: &[&str]) -> Outcome {
        self.runner(&[&["run", "spec.toml", "--device", "cpu"], flags].concat())
    }

    /// Commits everything but the results, and gives the commit's id.
    pub fn commit(&self, message: &str) -> String {
        self.write(".gitignore", "/results\n/.runner\n");
        self.git(&["init", "--quiet"]);
        self.git(&["add", "."]);
        self.git(&[
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.com",
            "commit",
            "--no-gpg-sign",
            "-qm",
            message,
        ]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Runs git, which must succeed, and returns what it printed.
    pub fn git(&self, arguments: &[&str]) -> String {
        let outcome = Outcome::of(&mut self.program("git", arguments)).exits(0);
        outcome.stdout.trim().to_owned()
    }

    /// Sets the Unix permissions of a file or folder.
    pub fn set_mode(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(mode)).unwrap();
    }

    /// The first column of a query on [`DB`].
    pub fn column<T: FromSql>(&self, query: &str) -> Vec<T> {
        let connection = Connection::open(self.path(DB)).unwrap();
        let mut statement = connection.prepare(query).unwrap();
        statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    /// A metric of one model, from every run and case.
    pub fn values(&self, model: &str, metric: &str) -> Vec<f64> {
        self.column(&format!(
            "SELECT value FROM results WHERE model = '{model}' AND metric = '{metric}' \
             ORDER BY run_id, batch_size"
        ))
    }
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Outcome {
    /// Runs a command to its end.
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that standard output contains `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert_has(&self.stdout, text);
        self
    }

    /// Asserts that standard error contains `text`.
    #[track_caller]
    pub fn logs(self, text: &str) -> Self {
        assert_has(&self.stderr, text);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// Asserts on the outcome of a case in JSON output, and on words of its reason.
#[track_caller]
pub fn assert_ended(case: &Value, outcome: &str, reason: &str) {
    assert_eq!(case["outcome"], outcome, "{case:#}");
    assert_has(case["reason"].as_str().unwrap_or_default(), reason);
}

/// The value of a metric of one case in a run's JSON output.
#[track_caller]
pub fn metric_value(case: &Value, metric: &str) -> f64 {
    let value = case["metrics"][metric]["value"].as_f64();
    value.unwrap_or_else(|| panic!("no {metric} in {case:#}"))
}

/// Calls `condition` until it holds, for up to a minute.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || if condition() { Some(()) } else { None });
}

/// Calls `poll` until it returns a value, for up to a minute.
#[track_caller]
pub fn wait_for<T>(what: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = poll() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(60), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Starts a command, and waits until it writes a line with this prefix to its standard error.
#[track_caller]
pub fn spawn_until_logged(mut command: Command, prefix: &str) -> Child {
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().starts_with(prefix)), "no line starts with {prefix}");
    child
}

/// Sends a signal to a process that the test started.
pub fn signal(process: u32, number: i32) {
    let pid = Pid::from_raw(process as i32).unwrap();
    kill_process(pid, Signal::from_named_raw(number).unwrap()).unwrap();
}

/// The fields of `/proc/<id>/stat` from the state on.
pub fn stat(process: u32) -> Option<Vec<String>> {
    let text = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    Some(text.rsplit_once(')')?.1.split_whitespace().map(String::from).collect())
}

/// Whether a process has ended, even if its parent has not yet waited for it.
pub fn is_gone(process: u32) -> bool {
    stat(process).is_none_or(|fields| fields[0] == "Z")
}

/// The id of every process.
pub fn processes() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

pub fn children(parent: u32) -> Vec<u32> {
    let parent = parent.to_string();
    processes().filter(|&pid| stat(pid).is_some_and(|fields| fields[1] == parent)).collect()
}
