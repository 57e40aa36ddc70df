//! What is left when the parent or a worker gets a signal.

use std::process::Child;

use crate::support::*;

// Indices into the fields that `stat` gives.
const PROCESS_GROUP: usize = 2;
const THREAD_COUNT: usize = 17;

/// A run whose first case has finished, and whose second hangs.
struct Stuck {
    project: Project,
    parent: Child,
    worker: u32,
}

impl Stuck {
    fn start() -> Self {
        let spec =
            synthetic("first", "") + &synthetic("stuck", "fault = 'hang'") + &synthetic("last", "");
        let project =
            Project::new(&(spec + "[[threshold]]\nmetric = 'peak_memory'\nmax = '1 GiB'"));
        let command = project.program(RUNNER, &["run", "spec.toml", "--device", "cpu"]);
        // This closes the parent's standard error, which also shows that doing so harms nothing.
        let parent = spawn_until_logged(command, "[1/3]");
        // A worker has more than one thread once it has taken its request.
        let is_at_work = |pid: &u32| stat(*pid).is_some_and(|fields| fields[THREAD_COUNT] != "1");
        let worker =
            wait_for("the second worker", || children(parent.id()).into_iter().find(is_at_work));
        Self { project, parent, worker }
    }

    fn outcomes(&self) -> Vec<String> {
        self.project.column("SELECT DISTINCT model || ' ' || outcome FROM results ORDER BY 1")
    }
}

impl Drop for Stuck {
    fn drop(&mut self) {
        let _ = self.parent.kill();
        let _ = self.parent.wait();
    }
}

#[test]
fn ctrl_c_stores_what_finished_writes_the_reports_and_exits_130() {
    let mut stuck = Stuck::start();
    assert_eq!(
        stat(stuck.worker).unwrap()[PROCESS_GROUP],
        stuck.worker.to_string(),
        "a worker leads its own group"
    );
    signal(stuck.parent.id(), libc::SIGINT);
    assert_eq!(stuck.parent.wait().unwrap().code(), Some(130));
    assert!(is_gone(stuck.worker));
    assert_eq!(stuck.outcomes(), ["first ok"]);
    assert_has(&stuck.project.read("results/spec.md"), "2 of 3 cases did not run");
}

#[test]
fn workers_die_with_a_killed_parent_and_its_run_can_be_reported() {
    let mut stuck = Stuck::start();
    stuck.parent.kill().unwrap();
    wait_until("the worker's end", || is_gone(stuck.worker));
    stuck.project.runner(&["report", DB]).exits(0);
    assert_has(
        &stuck.project.read("results/spec.md"),
        "1 pass, 0 fail, 0 warn, 0 inconclusive, 2 skipped",
    );
}

#[test]
fn a_killed_worker_is_a_crash_and_the_run_goes_on() {
    let mut stuck = Stuck::start();
    signal(stuck.worker, libc::SIGKILL);
    assert_eq!(stuck.parent.wait().unwrap().code(), Some(3));
    assert_eq!(stuck.outcomes(), ["first ok", "last ok", "stuck crashed"]);
    assert_has(&stuck.project.read("results/spec.md"), "killed by SIGKILL");
}
