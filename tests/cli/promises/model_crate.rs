//! A user's crate from the first release keeps working, with today's library and with its own.

use serde_json::Value;

use super::release::fixture;
use crate::support::*;

const RELEASE_COMMIT: &str = "af53b0b";

/// Turns on the features that today's library turns on in candle's dependencies. The crate then
/// shares the build of candle that the other tests made, which saves several minutes.
const SHARED_FEATURES: &str = r#"
[dependencies.once_cell]
version = "1"

[dependencies.rustix]
version = "1"
features = ["event", "fs", "param", "process", "stdio", "system"]
"#;

/// The crate in the folder `model`, and the spec that measures it.
fn project_with_crate() -> Project {
    let project = Project::new(&fixture("crate/spec.toml"));
    project.write("model/Cargo.toml", fixture("crate/manifest.toml"));
    project.write("model/src/main.rs", fixture("crate/main.rs"));
    project
}

#[test]
fn the_crate_runs_with_todays_library() {
    assert_crate_runs(&project_with_crate());
}

#[test]
#[ignore = "needs the repository's history"]
fn the_crate_runs_with_the_released_library() {
    let project = project_with_crate();
    let archive = project.path("release.tar");
    let output = format!("--output={}", archive.display());
    project.git(&["-C", REPOSITORY, "archive", "--prefix=release/", &output, RELEASE_COMMIT]);
    Outcome::of(&mut project.program("tar", &["-xf", "release.tar"])).exits(0);
    // A crate whose manifest names the folder `.runner` would get today's library there.
    let manifest = fixture("crate/manifest.toml").replace(".runner", "../release");
    project.write("model/Cargo.toml", manifest + SHARED_FEATURES);
    project.write("model/Cargo.lock", project.read("release/Cargo.lock"));

    assert_crate_runs(&project);
    assert!(!project.path("model/.runner").exists());
    // That library sends a note as bare text, from which the parent has to tell its kind.
    let note_kinds: Vec<String> =
        project.column("SELECT kind.value FROM cases, json_each(curves, '$.note_kinds') AS kind");
    assert!(note_kinds.iter().any(|kind| kind == "lost_gradients"), "{note_kinds:?}");
}

#[test]
fn a_crate_with_a_param_named_members_is_not_taken_for_an_ensemble() {
    let project = project_with_crate();
    let run = project.run(&["--only=model=committee", "--format=json"]).json();

    // An ensemble has no `activation_memory`.
    let fitting = find_case(&run, "committee", "f32", "inference", 2);
    assert_eq!(fitting["params"]["members"], 3);
    assert!(metric_value(fitting, "activation_memory") > 0.0);

    // An ensemble that does not fit is told to set `max_resident`.
    let report = project.read("results/spec.md");
    assert_has(&report, "batch 100000 is oom");
    assert!(!report.contains("max_resident"), "{report}");
}

fn assert_crate_runs(project: &Project) {
    let run = project.run(&["--format=json"]).exits(0).json();
    let inference = find_case(&run, "committee", "f32", "inference", 2);
    assert_params_and_features_arrive(inference);

    let quantized = find_case(&run, "committee", "int8", "inference", 2);
    assert!(metric_value(quantized, "weight_memory") < metric_value(inference, "weight_memory"));
    assert_eq!(metric_value(quantized, "unquantized_layers"), 1.0);

    let training = find_case(&run, "committee", "f32", "training", 2);
    assert!(metric_value(training, "gradient_memory") > 0.0);
    assert_has(&training["notes"].to_string(), "spare.weight");

    assert_eq!(find_case(&run, "committee", "f32", "inference", 100_000)["outcome"], "oom");
    let minimal = find_case(&run, "minimal", "f16", "inference", 1);
    assert_eq!(metric_value(minimal, "weight_memory"), 2.0 * 33.0 * 4.0);
    assert_eq!(find_case(&run, "minimal", "f16", "training", 1)["outcome"], "unsupported");

    project.run(&["--set=committee.members=0"]).exits(2).logs("a committee needs one");
}

fn assert_params_and_features_arrive(committee: &Value) {
    // The input layer, three members, the head and the spare layer.
    let parameters = 33 * 64 + 3 * 64 * 64 + 65 * 4 + 32;
    assert_eq!(metric_value(committee, "parameters"), f64::from(parameters));
    assert_eq!(metric_value(committee, "batch_tensors"), 2.0);
    assert_eq!(metric_value(committee, "answer"), 0.042);
}

#[track_caller]
fn find_case<'a>(
    run: &'a Value,
    model: &str,
    precision: &str,
    mode: &str,
    batch_size: u64,
) -> &'a Value {
    for case in run["cases"].as_array().unwrap() {
        if case["model"] == model
            && case["precision"] == precision
            && case["mode"] == mode
            && case["batch_size"] == batch_size
        {
            return case;
        }
    }
    panic!("the run has no case {model} {precision} {mode} batch {batch_size}");
}
