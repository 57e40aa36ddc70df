//! A folder to run sessions in, and what makes the test binary a worker.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::domain::metric::Metric;
use crate::domain::run::Run;
use crate::error::Result;
use crate::kinds::Registry;
use crate::meter::heap::CountingAllocator;
use crate::session::devices::DeviceChoice;
use crate::session::{self, BackendChoice, Event, Finished, Options};
use crate::{sys, worker};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// A session starts its own executable as the worker, which here is the test binary. The test
/// harness owns `main`, so the loader is asked to call this function first.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = serve_if_started_as_worker;

extern "C" fn serve_if_started_as_worker() {
    if worker::is_requested() {
        worker::serve(&Registry::built_in());
        sys::exit_now(0);
    }
}

/// A `[[model]]` table for a workload that holds `bytes` and takes no time.
pub fn model(name: &str, bytes: u64) -> String {
    format!(
        "[[model]]\nname = '{name}'\nkind = 'synthetic'\n\
         params = {{ resident_bytes = {bytes}, step_ms = 0 }}\n"
    )
}

/// A spec of these models, with as few samples as will do.
pub fn spec(models: &[String]) -> String {
    format!("[measure]\nmax_samples = 10\n{}", models.concat())
}

/// The peak memory of the run's first case, in whole millions of bytes.
pub fn peak_megabytes(run: &Run) -> u64 {
    let peak = run.entries[0].figure(Metric::PeakMemory).unwrap();
    (peak.value / 1e6).round() as u64
}

pub struct Project {
    folder: TempDir,
}

/// What a session returned, and a line for each of its events.
pub struct Observed {
    pub result: Result<Finished>,
    pub events: Vec<String>,
}

impl Project {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap() }
    }

    pub fn database(&self) -> PathBuf {
        self.folder.path().join("results.db")
    }

    pub fn spec_path(&self) -> PathBuf {
        self.folder.path().join("spec.toml")
    }

    pub fn write_spec(&self, models: &[String]) {
        fs::write(self.spec_path(), spec(models)).unwrap();
    }

    /// Commits a spec of these models, and gives the commit's id.
    pub fn commit_spec(&self, models: &[String]) -> String {
        self.write_spec(models);
        self.git(&["init", "--quiet"]);
        self.git(&["add", "spec.toml"]);
        self.git(&["commit", "--quiet", "--message", "Change the spec"]);
        self.git(&["rev-parse", "HEAD"])
    }

    fn git(&self, arguments: &[&str]) -> String {
        let output = Command::new("git")
            .args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
            .args(arguments)
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .current_dir(self.folder.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    pub fn options(&self) -> Options {
        Options {
            spec_path: self.spec_path(),
            database: Some(self.database()),
            ..Options::default()
        }
    }
}

pub fn run_on_cpu(options: &Options) -> Observed {
    let mut events = Vec::new();
    let backend = BackendChoice::Local(DeviceChoice::Cpu);
    let result = session::run(options, &backend, &mut |event| events.extend(describe(&event)));
    Observed { result, events }
}

/// Gives no line for the events that depend on the machine, such as warnings about it.
fn describe(event: &Event) -> Option<String> {
    match event {
        Event::Resumed(run) => Some(format!("resumed #{}", run.info.id)),
        Event::NothingToResume => Some("nothing to resume".into()),
        Event::ExecutionStarted { cases } => Some(format!("{cases} to run")),
        Event::CaseStarted(case) => Some(format!("{} started", case.model())),
        Event::CaseFinished(case, record) => Some(format!("{} {}", case.model(), record.outcome)),
        _ => None,
    }
}
