//! One run in several parts: `--shard` with `merge`, and `--slurm`.

use std::fs;
use std::process::{Child, Stdio};

use crate::programs::script;
use crate::support::*;

fn quick() -> Project {
    Project::new(&fs::read_to_string(format!("{REPOSITORY}/experiments/quick.toml")).unwrap())
}

/// What has to be the same however a run was split.
struct RunSummary {
    /// The case, outcome and metric of each of `bytes`.
    labels: Vec<String>,
    bytes: Vec<f64>,
    verdicts: Vec<String>,
}

/// `run_id` is an SQL expression.
fn summarize(project: &Project, run_id: &str) -> RunSummary {
    let case = "model || precision || mode || batch_size";
    let is_memory = "metric IN ('peak_memory', 'resident_memory', 'weight_memory')";
    let rows =
        format!("FROM results WHERE run_id = {run_id} AND {is_memory} ORDER BY {case}, metric");
    RunSummary {
        labels: project.column(&format!("SELECT {case} || outcome || metric {rows}")),
        bytes: project.column(&format!("SELECT value {rows}")),
        verdicts: project.column(&format!(
            "SELECT {case} || threshold || verdict FROM verdicts WHERE run_id = {run_id} ORDER BY 1"
        )),
    }
}

/// The first and the newest run have the same cases, counted memory and verdicts.
fn assert_runs_agree(project: &Project) {
    let first = summarize(project, "1");
    let newest = summarize(project, "(SELECT max(run_id) FROM results WHERE run_id > 1)");
    assert_eq!(first.labels.len(), 16 * 3);
    assert_eq!(first.labels, newest.labels);
    assert_eq!(first.verdicts, newest.verdicts);

    // The thread pool's queue grows by a block of this size, at a moment that its threads race for.
    let queue_block = 1520.0;
    for (index, label) in first.labels.iter().enumerate() {
        let difference = newest.bytes[index] - first.bytes[index];
        assert!(difference.abs() <= queue_block, "{label} differs by {difference} bytes");
    }
}

#[test]
fn three_merged_shards_give_the_local_run() {
    let project = quick();
    project.run(&[]).exits(0);
    for index in ["1", "2", "3"] {
        project
            .run(&["--shard", &format!("{index}/3"), "--db", &format!("{index}.db"), "--strict"])
            .exits(0);
    }
    project.runner(&["merge", DB, "3.db"]).exits(1).logs("shard 1/3, 2/3");
    project.runner(&["merge", DB, "1.db", "2.db"]).exits(0).prints("Joined 3 shards");
    project.runner(&["merge", DB, "1.db", "2.db", "3.db"]).exits(0).prints("now holds 2");
    assert_runs_agree(&project);
}

#[test]
fn a_threshold_across_shards_is_judged_when_they_join() {
    let models =
        synthetic("small", "resident_bytes = 100") + &synthetic("big", "resident_bytes = 900000");
    let project = Project::new(&format!(
        "{models}[[threshold]]\nmetric = 'peak_memory'\nversus.model = 'small'\nmax_ratio = 2"
    ));
    // The third shard has no case.
    for shard in ["1/3", "2/3", "3/3"] {
        project.run(&["--shard", shard, "--db", "parts.db"]).exits(0);
    }
    for _ in 0..2 {
        project.runner(&["merge", DB, "parts.db"]).exits(1);
    }
    assert_eq!(project.column::<String>("SELECT verdict FROM verdicts"), ["fail"]);
    // One job of the matrix is tried again.
    project.run(&["--shard", "2/3", "--db", "parts.db"]).exits(0);
    project
        .runner(&["merge", DB, "parts.db"])
        .exits(1)
        .prints("Joined 3 shards")
        .prints("now holds 2");
    project.run(&["--shard", "4/3"]).exits(2).logs("K from 1 to N");
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_array_gives_the_local_run() {
    let project = quick();
    project.run(&[]).exits(0);
    // The cluster of `.ci/peers` allows arrays of 5.
    let run = project
        .run(&["--slurm", "--format=json"])
        .exits(0)
        .logs("16 cases in 5 tasks")
        .logs("[16/16]")
        .json();
    assert_runs_agree(&project);
    assert!(run["cases"].as_array().unwrap().iter().all(|case| case["host"].is_string()));
    assert!(!project.path("results/spec.db.slurm").exists());
    project.write("spec.toml", project.read("spec.toml") + "[slurm]\nargs = '--partition=none'");
    project.run(&["--slurm"]).exits(2).logs("artition");
}

/// A run on Slurm whose first case has been stored, and whose second waits for the file `go`.
struct WaitingRun {
    project: Project,
    submitter: Child,
    /// Slurm's id for the second case's task.
    task: String,
}

const WAITING_JOB: &str = "
echo $1 >> runs
[ $1 = 1 ] && exit
echo $SLURM_JOB_ID > task
until [ -e go ]; do sleep 0.05; done
";

impl WaitingRun {
    fn start() -> Self {
        let project = script(WAITING_JOB, "batch_sizes = [1, 2]");
        let mut command = project.program(RUNNER, &["run", "spec.toml", "--slurm"]);
        let submitter = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let task = wait_for("the second task", || {
            let line = fs::read_to_string(project.path("task")).ok()?;
            line.strip_suffix('\n').map(String::from)
        });
        wait_until("the first case", || !project.values("m", "latency").is_empty());
        Self { project, submitter, task }
    }
}

fn assert_resumes(project: &Project, executions: usize) {
    project.write("go", "");
    project.run(&["--resume"]).exits(0).prints("2 cases: 2 ok");
    assert_eq!(project.column::<u64>("SELECT DISTINCT run_id FROM results"), [1]);
    assert_eq!(project.read("runs").lines().count(), executions);
}

#[test]
#[ignore = "needs Slurm"]
fn ctrl_c_cancels_the_jobs() {
    let WaitingRun { project, mut submitter, .. } = WaitingRun::start();
    // Even an impatient second signal leaves none behind.
    signal(submitter.id(), libc::SIGINT);
    signal(submitter.id(), libc::SIGTERM);
    assert_eq!(submitter.wait().unwrap().code(), Some(130));
    wait_until("an empty queue", || {
        project.program("squeue", &["--noheader"]).output().unwrap().stdout.is_empty()
    });
    assert_resumes(&project, 3);
}

#[test]
#[ignore = "needs Slurm"]
fn a_killed_task_loses_only_its_own_case() {
    let WaitingRun { project, mut submitter, task } = WaitingRun::start();
    assert!(project.program("scancel", &[&task]).status().unwrap().success());
    assert_eq!(submitter.wait().unwrap().code(), Some(3));
    project.write("spec.toml", project.read("spec.toml") + "\n[slurm]\nargs = '--time=10'");
    assert_resumes(&project, 3);
}

#[test]
#[ignore = "needs Slurm"]
fn the_tasks_of_a_killed_submitter_go_on_and_are_gathered() {
    let WaitingRun { project, mut submitter, .. } = WaitingRun::start();
    submitter.kill().unwrap();
    submitter.wait().unwrap();
    assert_resumes(&project, 2);
}

#[test]
#[ignore = "needs Slurm"]
fn the_user_s_filters_hide_no_task_from_the_submitter() {
    let project = script("", "[slurm]\nargs = '--hold'");
    let mut command = project.program(RUNNER, &["run", "spec.toml", "--slurm"]);
    command.env("SQUEUE_STATES", "running").env("SCANCEL_PARTITION", "other");
    let mut submitter = spawn_until_logged(command, "Every task is waiting: JobHeldUser");
    let queue = || Outcome::of(&mut project.program("squeue", &["--noheader", "--format=%r"]));
    queue().prints("JobHeldUser");

    signal(submitter.id(), libc::SIGINT);
    assert_eq!(submitter.wait().unwrap().code(), Some(130));
    assert!(!queue().exits(0).stdout.contains("JobHeldUser"));
}

#[test]
#[ignore = "needs Slurm"]
fn resuming_replaces_what_is_damaged_in_the_shared_folder() {
    let WaitingRun { project, mut submitter, task } = WaitingRun::start();
    assert!(project.program("scancel", &[&task]).status().unwrap().success());
    assert_eq!(submitter.wait().unwrap().code(), Some(3));
    let uuid = &project.column::<String>("SELECT uuid FROM runs")[0];
    project.write(&format!("{DB}.slurm/{uuid}/results/1.json"), "{\"outc");
    fs::remove_file(project.path(&format!("{DB}.slurm/{uuid}/runner"))).unwrap();
    project.write(&format!("{DB}.slurm/{uuid}/runner"), "cut short");

    project.write("go", "");
    project.run(&["--resume"]).exits(0).logs("cannot be read, so it runs again").prints("2 ok");
}

#[test]
#[ignore = "needs Slurm"]
fn the_tasks_run_the_build_that_the_spec_names() {
    let project = script("echo $BUILD > seen", "[slurm]\nrunner = 'for-nodes'");
    project.run(&["--slurm"]).exits(2).logs("for-nodes, which is no program");
    project.write("for-nodes", format!("#!/bin/sh\nBUILD=other exec '{RUNNER}' \"$@\"\n"));
    project.set_mode("for-nodes", 0o755);
    project.run(&["--slurm"]).exits(0);
    assert_eq!(project.read("seen"), "other\n");
}

#[cfg(not(feature = "cuda"))]
#[test]
fn a_build_without_cuda_submits_no_job_for_a_gpu() {
    let project =
        Project::new(&(synthetic("m", "") + "[slurm]\nargs = '--tres-per-task=gres/gpu:1'"));
    project.runner(&["run", "spec.toml", "--slurm"]).exits(2).logs("built without CUDA");
    assert!(!project.path(DB).exists());
}
