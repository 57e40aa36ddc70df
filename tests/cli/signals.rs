//! What is left when the parent or a worker gets a signal.

use std::process::{Child, Stdio};

use crate::programs::script;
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

#[test]
fn a_worker_that_gets_its_signal_before_the_parent_is_interrupted() {
    for number in [libc::SIGTERM, libc::SIGINT, libc::SIGHUP] {
        let mut stuck = Stuck::start();
        signal(stuck.worker, number);
        wait_until("the worker's end", || is_gone(stuck.worker));
        signal(stuck.parent.id(), number);
        assert_eq!(stuck.parent.wait().unwrap().code(), Some(130), "signal {number}");
        assert_eq!(stuck.outcomes(), ["first ok"], "signal {number}");
    }
}

#[test]
fn a_worker_that_is_killed_just_before_the_parent_leaves_no_crash() {
    let mut stuck = Stuck::start();
    signal(stuck.worker, libc::SIGKILL);
    wait_until("the worker's end", || stat(stuck.worker).is_none());
    stuck.parent.kill().unwrap();
    stuck.parent.wait().unwrap();
    assert_eq!(stuck.outcomes(), ["first ok"]);
}

#[test]
fn a_program_that_gets_its_signal_before_the_parent_runs_again_on_resuming() {
    // The first dies of the signal, and the second reports it as a shell does.
    for last_command in ["exec sleep 600", "sleep 600 & wait"] {
        let job =
            format!("[ -e pid ] && exit 0; trap 'exit 143' TERM; echo $$ > pid; {last_command}");
        let project = script(&job, "");
        let mut command = project.program(RUNNER, &["run", "spec.toml", "--device=cpu"]);
        let mut parent = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let program = wait_for("the program's id", || {
            std::fs::read_to_string(project.path("pid")).ok()?.trim().parse().ok()
        });
        signal(program, libc::SIGTERM);
        wait_until("the worker's end", || children(parent.id()).is_empty());
        signal(parent.id(), libc::SIGTERM);
        assert_eq!(parent.wait().unwrap().code(), Some(130), "{last_command}");
        project.run(&["--resume"]).exits(0).prints("1 ok");
    }
}

#[test]
fn a_program_that_alone_gets_a_signal_has_crashed() {
    script("kill -TERM $$", "").run(&[]).exits(3).prints("the program was killed by SIGTERM");
}

#[test]
fn a_program_and_its_child_die_when_the_parent_and_the_worker_are_killed_together() {
    for launcher in ["", "setsid"] {
        // The worker reads the program's output only once it has set everything up.
        let job = "head -c 1000000 /dev/zero; sleep 600 & echo $! > pid; wait";
        let project = script(&format!("exec {launcher} sh -c '{job}'"), "");
        let mut command = project.program(RUNNER, &["run", "spec.toml", "--device=cpu"]);
        let mut parent = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let child = wait_for("the child's id", || {
            std::fs::read_to_string(project.path("pid")).ok()?.trim().parse().ok()
        });
        let worker = children(parent.id())[0];
        let program = children(worker)[0];
        // Stopped, the parent cannot clean up after the worker.
        signal(parent.id(), libc::SIGSTOP);
        signal(worker, libc::SIGKILL);
        parent.kill().unwrap();
        parent.wait().unwrap();
        wait_until("the end of both", || is_gone(program) && is_gone(child));
    }
}
