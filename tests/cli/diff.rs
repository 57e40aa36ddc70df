//! `runner diff`, in real git repositories.

use std::fs;

use crate::support::*;

/// A spec with too few samples for its time to decide a diff, since these tests are about memory.
pub fn dqn(width: u32) -> String {
    format!(
        "[[model]]\nkind = 'dqn'\nparams.hidden = [{width}, {width}]\nmeasure.max_samples = 5\n"
    )
}

/// A repository of two commits, the second with a wider model. Each has been run once.
pub fn widened() -> Project {
    let project = Project::new("");
    for width in [256, 320] {
        project.write("spec.toml", dqn(width));
        project.commit(&format!("width {width}"));
        project.run(&[]).exits(0);
    }
    project
}

fn diff_with_parent(project: &Project, flags: &[&str]) -> Outcome {
    project.runner(&[&["diff", DB, "--base", "HEAD~1"], flags].concat())
}

#[test]
fn a_wider_model_fails_a_diff_of_two_commits_in_every_format() {
    let project = widened();
    let database_before = fs::read(project.path(DB)).unwrap();

    let text = diff_with_parent(&project, &[]).exits(1).stdout;
    assert_has(&text, "definition: hidden");
    assert_has(&text, "all of model dqn");
    assert!(!text.contains("Precision"), "a column that does not vary:\n{text}");

    let markdown = diff_with_parent(&project, &["--format", "markdown"]).exits(1);
    markdown.prints("| **regression** | parameters | 83,717 | 125,125 | +49.5% |");

    let html = diff_with_parent(&project, &["--format", "html"]).exits(1);
    html.prints("<span class=\"tone bad\">4 regressions</span>");

    let json = diff_with_parent(&project, &["--format", "json"]).exits(1).json();
    assert_eq!(json["changes"][0]["status"], "regression");
    assert_eq!(json["conclusion"], "failed");

    let reversed = project.runner(&["diff", DB, "--base", "HEAD", "--new", "HEAD~1"]);
    reversed.exits(0).prints("improvement");
    assert_eq!(fs::read(project.path(DB)).unwrap(), database_before);
}

#[test]
fn allow_accepts_regressions_by_case_or_by_metric() {
    let project = widened();
    diff_with_parent(&project, &["--allow", "model=dqn"]).exits(0).prints("4 allowed");
    diff_with_parent(&project, &["--allow", "metric=parameters"]).exits(1).prints("1 allowed");
    diff_with_parent(&project, &["--allow", "model=dqm"]).exits(2).logs("did you mean `dqn`?");
}

#[test]
fn two_databases_are_compared_and_a_new_oom_is_a_regression() {
    let project = Project::new(&format!("[target]\nmemory = '10 MiB'\n{}", synthetic("m", "")));
    project.run(&["--db", "base.db"]).exits(0);
    project.run(&["--db", "new.db", "--set", "m.spike_bytes=20000000"]).exits(0);
    let diff = project.runner(&["diff", "base.db", "new.db", "--format", "json"]).exits(1).json();
    assert_eq!(diff["changes"][0]["aspect"], "outcome");
    assert_eq!(diff["changes"][0]["new"], "oom");
    project.runner(&["diff", "new.db", "new.db"]).exits(0).prints("Both sides are the same run");
    project.runner(&["diff", "base.db"]).exits(2).logs("--base");
}

#[test]
fn a_prediction_is_compared_with_its_like_or_shown_as_an_error() {
    let project = widened();
    project.predict(&[]).exits(0);
    diff_with_parent(&project, &[]).exits(2).logs("#1 ran on the device `cpu`");
    let mixed = project.runner(&["diff", DB, "--base", "1"]).exits(0).stdout;
    assert_has(&mixed, "Predicted against measured");
    assert_has(&mixed, "The devices differ");
    assert_has(&mixed, "nothing here is a regression");
}
