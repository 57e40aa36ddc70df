//! `--against`, which runs another commit beside the working tree.

use std::fs;

use crate::diff::{dqn, widened};
use crate::support::*;

#[test]
fn a_wider_model_fails_against_the_commit_before_and_the_tree_is_untouched() {
    let project = widened();
    project.write("notes.txt", "untracked");
    let index_before = fs::read(project.path(".git/index")).unwrap();
    let flags = ["--against", "HEAD~1", "--max-pairs", "6", "--format", "json"];
    let run = project.run(&flags).exits(1).json();
    assert_eq!(fs::read(project.path(".git/index")).unwrap(), index_before);
    assert_eq!(project.git(&["status", "--porcelain"]), "?? notes.txt");
    assert_eq!(run["diff"]["base"]["git_commit"], project.git(&["rev-parse", "HEAD~1"]));
    assert_eq!(run["diff"]["new"]["git_commit"], project.git(&["rev-parse", "HEAD"]));
    assert_eq!(run["cases"][0]["repeats"].as_array().unwrap().len(), 6);

    // The stored runs give the same diff again.
    let stored = project.runner(&["diff", DB, "--base", "3", "--format", "json"]).exits(1).json();
    assert_eq!(stored, run["diff"]);
}

#[test]
fn a_wider_model_fails_a_prediction_against_the_commit_before() {
    let project = widened();
    project.predict(&["--against", "HEAD~1"]).exits(1).prints("4 regressions");
    project.predict(&["--against", "HEAD"]).exits(0).prints("no regression");
}

#[test]
fn each_side_has_its_own_spec_and_a_lone_case_is_added_or_removed() {
    let project = Project::new("");
    let on_both_sides = synthetic("both", "step_ms = 0");
    project.write("specs/my spec.toml", on_both_sides.clone() + &synthetic("old", ""));
    project.commit("first");
    project.write("specs/my spec.toml", on_both_sides + &synthetic("new", ""));

    let command = ["run", "specs/my spec.toml", "--device", "cpu", "--max-pairs", "2"];
    let run = |flags: &[&str]| project.runner(&[&command, flags].concat());
    let whole = run(&["--against", "HEAD", "--set", "new.step_ms=0"]);
    whole.exits(0).prints("1 case compared, 1 added, 1 removed");
    run(&["--against", "HEAD", "--only", "model=new"]).exits(3).prints("nothing could be compared");
}

#[test]
fn against_needs_a_repository_and_a_commit_that_has_the_spec() {
    let project = Project::new(&dqn(8));
    project.run(&["--against", "HEAD"]).exits(2).logs("in a git repository");
    project.commit("first");
    project.run(&["--against", "nowhere"]).exits(2).logs("has no commit `nowhere`");
    project.write("fresh.toml", dqn(8));
    let uncommitted = project.runner(&["run", "fresh.toml", "--against", "HEAD"]);
    uncommitted.exits(2).logs("HEAD:fresh.toml does not exist");
}

#[test]
fn ctrl_c_under_against_leaves_no_checkout_behind() {
    let project = Project::new(&(synthetic("first", "") + &synthetic("stuck", "fault = 'hang'")));
    project.commit("first");
    let temporary = tempfile::tempdir().unwrap();
    let mut command = project.program(RUNNER, &["run", "spec.toml", "--device", "cpu"]);
    command.args(["--against", "HEAD", "--max-pairs", "1"]).env("TMPDIR", temporary.path());
    let mut child = spawn_until_logged(command, "[1/2]");

    signal(child.id(), libc::SIGINT);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0);
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    assert_eq!(project.git(&["worktree", "list"]).lines().count(), 1);
    assert_eq!(
        project.column::<String>("SELECT DISTINCT run_id || model FROM results ORDER BY 1"),
        ["1first", "2first"]
    );
}
