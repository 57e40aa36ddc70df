//! `diff`, `--against`, `history` and `merge`, in real git repositories.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::*;

/// With too few samples for its time to decide a diff, since these tests are about memory.
fn dqn(width: u32) -> String {
    format!(
        "[[model]]\nkind = 'dqn'\nparams.hidden = [{width}, {width}]\nmeasure.max_samples = 5\n"
    )
}

/// Two commits, the second with a wider model, each run once. Gives the commits' ids too.
fn widened() -> (Project, [String; 2]) {
    let project = Project::new("");
    let commits = [256, 320].map(|width| {
        project.write("spec.toml", dqn(width));
        let commit = project.commit(&format!("width {width}"));
        project.run(&[]).exits(0);
        commit
    });
    (project, commits)
}

#[test]
fn a_wider_model_fails_a_diff_of_two_commits_in_every_format() {
    let (project, _) = widened();
    let before = fs::read(project.path(DB)).unwrap();
    let diff =
        |flags: &[&str]| project.runner(&[&["diff", DB, "--base", "HEAD~1"], flags].concat());
    let text = diff(&[]).exits(1).prints("definition: hidden").prints("all of model dqn").stdout;
    assert!(!text.contains("Precision"), "a column that does not vary:\n{text}");
    diff(&["--format", "markdown"])
        .exits(1)
        .prints("| **regression** | parameters | 83,717 | 125,125 | +49.5% |");
    diff(&["--format", "html"]).exits(1).prints("<span class=\"tone bad\">4 regressions</span>");
    let json = diff(&["--format", "json"]).exits(1).json();
    assert_eq!([&json["changes"][0]["status"], &json["conclusion"]], ["regression", "failed"]);

    diff(&["--allow", "model=dqn"]).exits(0).prints("4 allowed");
    diff(&["--allow", "metric=parameters"]).exits(1).prints("1 allowed");
    diff(&["--allow", "model=dqm"]).exits(2).logs("did you mean `dqn`?");
    project
        .runner(&["diff", DB, "--base", "HEAD", "--new", "HEAD~1"])
        .exits(0)
        .prints("improvement");
    assert_eq!(fs::read(project.path(DB)).unwrap(), before);
}

#[test]
fn a_wider_model_fails_against_the_commit_before_and_the_tree_is_untouched() {
    let (project, commits) = widened();
    project.write("notes.txt", "untracked");
    let index = fs::read(project.path(".git/index")).unwrap();
    let run = project
        .run(&["--against", "HEAD~1", "--max-pairs", "6", "--format", "json"])
        .exits(1)
        .json();
    assert_eq!(fs::read(project.path(".git/index")).unwrap(), index);
    assert_eq!(project.git(&["status", "--porcelain"]), "?? notes.txt");
    assert_eq!(
        [&run["diff"]["base"]["git_commit"], &run["diff"]["new"]["git_commit"]],
        [&commits[0], &commits[1]]
    );
    assert_eq!(run["cases"][0]["repeats"].as_array().unwrap().len(), 6);
    // The stored runs give the same diff again.
    assert_eq!(
        project.runner(&["diff", DB, "--base", "3", "--format", "json"]).exits(1).json(),
        run["diff"]
    );
    project.predict(&["--against", "HEAD~1"]).exits(1).prints("4 regressions");
    project.predict(&["--against", "HEAD"]).exits(0).prints("no regression");
}

#[test]
fn each_side_has_its_own_spec_and_a_lone_case_is_added_or_removed() {
    let project = Project::new("");
    let both = synthetic("both", "step_ms = 0");
    project.write("specs/my spec.toml", both.clone() + &synthetic("old", ""));
    project.commit("first");
    project.write("specs/my spec.toml", both + &synthetic("new", ""));
    let run = |flags: &[&str]| {
        project.runner(
            &[&["run", "specs/my spec.toml", "--device", "cpu", "--max-pairs", "2"], flags]
                .concat(),
        )
    };
    run(&["--against", "HEAD", "--set", "new.step_ms=0"])
        .exits(0)
        .prints("1 case compared, 1 added, 1 removed");
    run(&["--against", "HEAD", "--only", "model=new"]).exits(3).prints("nothing could be compared");
    run(&["--against", "nowhere"]).exits(2).logs("has no commit `nowhere`");
    project.write("fresh.toml", dqn(8));
    project
        .runner(&["run", "fresh.toml", "--against", "HEAD"])
        .exits(2)
        .logs("HEAD:fresh.toml does not exist");
    Project::new(&dqn(8)).run(&["--against", "HEAD"]).exits(2).logs("in a git repository");
}

#[test]
fn ctrl_c_under_against_leaves_no_checkout_behind() {
    let project = Project::new(&(synthetic("first", "") + &synthetic("stuck", "fault = 'hang'")));
    project.commit("first");
    let temporary = tempfile::tempdir().unwrap();
    let mut command = project.program(
        RUNNER,
        &["run", "spec.toml", "--device", "cpu", "--against", "HEAD", "--max-pairs", "1"],
    );
    let mut child = command
        .env("TMPDIR", temporary.path())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    assert!(
        BufReader::new(child.stderr.take().unwrap())
            .lines()
            .any(|line| line.unwrap().starts_with("[1/2]"))
    );
    signal(child.id(), libc::SIGINT);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0);
    assert_eq!(
        (
            project.git(&["status", "--porcelain"]),
            project.git(&["worktree", "list"]).lines().count()
        ),
        (String::new(), 1)
    );
    assert_eq!(
        project.column::<String>("SELECT DISTINCT run_id || model FROM results ORDER BY 1"),
        ["1first", "2first"]
    );
}

#[test]
fn two_databases_are_compared_and_a_new_oom_is_a_regression() {
    let project = Project::new(&("[target]\nmemory = '10 MiB'\n".to_owned() + &synthetic("m", "")));
    project.run(&["--db", "base.db"]).exits(0);
    project.run(&["--db", "new.db", "--set", "m.spike_bytes=20000000"]).exits(0);
    let diff = project.runner(&["diff", "base.db", "new.db", "--format", "json"]).exits(1).json();
    assert_eq!([&diff["changes"][0]["aspect"], &diff["changes"][0]["new"]], ["outcome", "oom"]);
    project.runner(&["diff", "new.db", "new.db"]).exits(0).prints("Both sides are the same run");
    project.runner(&["diff", "base.db"]).exits(2).logs("--base");
}

#[test]
fn a_prediction_is_compared_with_its_like_or_shown_as_an_error() {
    let (project, _) = widened();
    project.predict(&[]).exits(0);
    let refusal = project.runner(&["diff", DB, "--base", "HEAD~1"]).exits(2);
    refusal.logs("#1 ran on the device `cpu`");
    let mixed = project.runner(&["diff", DB, "--base", "1"]).exits(0);
    mixed
        .prints("Predicted against measured")
        .prints("The devices differ")
        .prints("nothing here is a regression");
}

#[test]
fn history_lists_runs_and_marks_where_a_metric_stepped() {
    let (project, commits) = widened();
    project.run(&["--label", "again"]).exits(0);
    project.runner(&["history", DB]).exits(0).prints(&commits[0][..8]).prints("again");
    let history = |flags: &[&str]| {
        project.runner(&[&["history", DB, "--metric", "weight_memory"], flags].concat()).exits(0)
    };
    let text = history(&[]).stdout;
    let stepped: Vec<_> = text.lines().filter(|line| line.contains("stepped: worse")).collect();
    assert!(
        stepped.len() == 1 && stepped[0].contains("#2") && stepped[0].contains("+49.5%"),
        "{text}"
    );
    assert_eq!(history(&["--format", "json"]).json()[0]["points"][1]["step"], "worse");
    project
        .runner(&["history", DB, "--metric", "peak"])
        .exits(2)
        .logs("did you mean `peak_memory`?");
    assert_has(&project.read("results/spec.html"), "History of peak memory");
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
    let exported = |database| {
        let mut run =
            project.runner(&["export", database, "--run", "b", "--format", "json"]).exits(0).json();
        run["run"]["id"].take();
        run
    };
    assert_eq!(exported(DB), exported("b.db"));
}

#[test]
fn merging_completes_a_copy_that_was_taken_during_a_run() {
    let project = Project::new(&(synthetic("quick", "") + &synthetic("slow", "step_ms = 200")));
    let mut command =
        project.program(RUNNER, &["run", "spec.toml", "--device", "cpu", "--db", "live.db"]);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    assert!(
        BufReader::new(child.stderr.take().unwrap())
            .lines()
            .any(|line| line.unwrap().starts_with("[1/2]"))
    );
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
