//! `runner merge`, on runs that are not shards.

use std::fs;

use rusqlite::Connection;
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

#[test]
fn an_old_run_that_is_merged_in_is_not_the_newest() {
    let project = Project::new(&synthetic("m", "resident_bytes = 1000000"));
    project.commit("first");
    project.run(&["--db", "old.db", "--label", "head"]).exits(0);
    project.run(&["--label", "base"]).exits(0);
    project.write("spec.toml", synthetic("m", "resident_bytes = 9000000"));
    project.run(&["--label", "head"]).exits(0);
    project.runner(&["merge", DB, "old.db"]).exits(0);

    project.runner(&["diff", DB, "--base", "base"]).exits(1);
    project.runner(&["show", DB]).exits(0).prints("#2, finished");
    project.runner(&["show", DB, "--run", "head"]).exits(0).prints("#2, finished");
    project.runner(&["show", DB, "--run", "HEAD"]).exits(0).prints("#1, finished");
    project.run(&["--resume"]).exits(0).logs("Resuming run #2");
    let history = project.runner(&["history", DB, "--format=json"]).exits(0).json();
    let ids: Vec<_> = history.as_array().unwrap().iter().map(|run| &run["id"]).collect();
    assert_eq!(ids, [3, 1, 2]);
}

#[test]
fn merges_into_one_database_take_turns() {
    let project = Project::new(&(synthetic("a", "") + &synthetic("b", "")));
    for flags in [&[][..], &[], &[], &["--shard=1/2"], &["--shard=2/2"]] {
        project.run(&[flags, &["--db=in.db"]].concat()).exits(0);
    }
    let outcomes: Vec<Outcome> = std::thread::scope(|scope| {
        let merge = || project.runner(&["merge", DB, "in.db"]).exits(0);
        let merges: Vec<_> = (0..6).map(|_| scope.spawn(merge)).collect();
        merges.into_iter().map(|merge| merge.join().unwrap()).collect()
    });
    assert_eq!(outcomes.iter().filter(|outcome| outcome.stdout.contains("Joined")).count(), 1);
    assert_eq!(project.column::<u64>("SELECT count(*) FROM runs"), [4]);
}

fn project_with_judged_run() -> Project {
    let spec =
        synthetic("m", "") + "batch_sizes = [1, 2]\n[[threshold]]\nmetric = 'latency'\nmax = '1 h'";
    let project = Project::new(&spec);
    project.run(&["--db=whole.db"]).exits(0);
    project
}

/// Makes `torn.db`, a changed copy of `whole.db`.
fn tear(project: &Project, statements: &str) {
    fs::copy(project.path("whole.db"), project.path("torn.db")).unwrap();
    let connection = Connection::open(project.path("torn.db")).unwrap();
    connection.execute_batch(&format!("PRAGMA foreign_keys = OFF; {statements}")).unwrap();
}

#[test]
fn a_damaged_input_is_refused_before_anything_is_written() {
    let project = project_with_judged_run();
    let assert_refused = |damage: &str| {
        let outcome = project.runner(&["merge", DB, "whole.db", "torn.db"]);
        assert!(outcome.stderr.contains("torn.db: it is damaged"), "{damage}: {}", outcome.stderr);
        outcome.exits(2);
        assert!(!project.path(DB).exists());
    };
    for statements in [
        "DELETE FROM measurements WHERE case_id = 2",
        "DELETE FROM measurements WHERE position = 1",
        "DELETE FROM gauges WHERE id = 1",
        "DELETE FROM judgements",
        "UPDATE cases SET outcome = NULL, machine_id = NULL WHERE id = 2",
        "UPDATE cases SET curves = '{'",
    ] {
        tear(&project, statements);
        assert_refused(statements);
    }
    let whole = fs::read(project.path("whole.db")).unwrap();
    for length in [0, whole.len() - 4096] {
        project.write("torn.db", &whole[..length]);
        assert_refused("cut short");
    }
}

#[test]
fn the_original_replaces_the_figures_of_an_unfinished_copy() {
    let project = project_with_judged_run();
    // No check can tell that a case's last figures are missing.
    tear(
        &project,
        "UPDATE runs SET status = 'unfinished'; DELETE FROM measurements WHERE position > 1",
    );
    project.runner(&["merge", DB, "torn.db"]).exits(0);
    project.runner(&["merge", DB, "whole.db"]).exits(0).prints("brought 1 up to date");
    assert_eq!(export_without_id(&project, DB, "1"), export_without_id(&project, "whole.db", "1"));
}
