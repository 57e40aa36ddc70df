//! `runner history`.

use crate::diff::widened;
use crate::support::*;

fn follow(project: &Project, metric: &str, flags: &[&str]) -> Outcome {
    project.runner(&[&["history", DB, "--metric", metric], flags].concat())
}

#[test]
fn history_lists_runs_and_marks_where_a_metric_stepped() {
    let project = widened();
    project.run(&["--label", "again"]).exits(0);
    let first_commit = project.git(&["rev-parse", "HEAD~1"]);
    project.runner(&["history", DB]).exits(0).prints(&first_commit[..8]).prints("again");

    let text = follow(&project, "weight_memory", &[]).exits(0).stdout;
    let steps: Vec<&str> = text.lines().filter(|line| line.contains("stepped: worse")).collect();
    assert_eq!(steps.len(), 1, "{text}");
    assert_has(steps[0], "#2");
    assert_has(steps[0], "+49.5%");

    let json = follow(&project, "weight_memory", &["--format", "json"]).exits(0).json();
    assert_eq!(json[0]["points"][1]["step"], "worse");
    follow(&project, "peak", &[]).exits(2).logs("did you mean `peak_memory`?");
    assert_has(&project.read("results/spec.html"), "History of peak memory");
}

/// Between separate runs, 15% could be drift. Only the values of the single pairs show the step.
#[test]
fn history_marks_a_small_slowdown_that_a_diff_of_pairs_finds() {
    let project = Project::new(
        r#"
        [[model]]
        kind = "command"
        params.argv = ["sh", "-c", "cat reported.json >> \"$RUNNER_METRICS\""]
        metrics.step_time = { unit = "ms" }
        "#,
    );
    project.write("reported.json", "{\"step_time\": 100}\n");
    project.commit("first");
    project.write("reported.json", "{\"step_time\": 115}\n");

    let flags = ["--against", "HEAD", "--max-pairs", "6", "--format", "json"];
    let run = project.run(&flags).exits(1).json();
    let changes = run["diff"]["changes"].as_array().unwrap();
    let change = changes.iter().find(|change| change["subject"] == "step_time").unwrap();
    assert_eq!(change["status"], "regression");

    let tracks = follow(&project, "step_time", &["--format", "json"]).exits(0).json();
    assert_eq!(tracks[0]["points"][1]["step"], "worse");
}
