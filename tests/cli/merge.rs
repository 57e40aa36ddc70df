//! `runner merge`, on runs that are not shards.

use std::fs;

use serde_json::Value;

use crate::support::*;

/// A run as JSON, without the id that its database gave it.
fn export_without_id(project: &Project, database: &str, label: &str) -> Value {
    let export = project.runner(&["export", database, "--run", label, "--format", "json"]);
    let mut run = export.exits(0).json();
    run["run"]["id"] = Value::Null;
    run
}

#[test]
fn merging_keeps_every_run_whole_and_merging_twice_adds_nothing() {
    let project =
        Project::new(&(synthetic("m", "") + "[[threshold]]\nmetric = 'latency'\nmax = '1 h'"));
    project.run(&["--db", "a.db", "--label", "a"]).exits(0);
    project.run(&["--db", "b.db", "--label", "b"]).exits(0);
    project.runner(&["merge", DB, "a.db", "absent.db"]).exits(2);
    assert!(!project.path(DB).exists());

    project.runner(&["merge", DB, "a.db", "b.db", "a.db"]).exits(0).prints("Added 2 runs");
    let merged = fs::read(project.path(DB)).unwrap();
    project.runner(&["merge", DB, "b.db", "a.db", DB]).exits(0).prints("Added 0 runs");
    assert_eq!(fs::read(project.path(DB)).unwrap(), merged);
    assert_eq!(export_without_id(&project, DB, "b"), export_without_id(&project, "b.db", "b"));
}

#[test]
fn merging_completes_a_copy_that_was_taken_during_a_run() {
    let project = Project::new(&(synthetic("quick", "") + &synthetic("slow", "step_ms = 200")));
    let command =
        project.program(RUNNER, &["run", "spec.toml", "--device", "cpu", "--db", "live.db"]);
    let mut child = spawn_until_logged(command, "[1/2]");

    signal(child.id(), libc::SIGSTOP);
    project.runner(&["merge", DB, "live.db"]).exits(0);
    signal(child.id(), libc::SIGCONT);
    assert!(child.wait().unwrap().success());

    project.runner(&["merge", DB, "live.db"]).exits(0).prints("brought 1 up to date");
    assert_eq!(
        project.column::<String>("SELECT DISTINCT run_id || model FROM results ORDER BY 1"),
        ["1quick", "1slow"]
    );
}
