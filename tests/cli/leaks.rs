//! Leaks and soaks.

use crate::predict::SMALL_MODELS;
use crate::support::*;

#[test]
fn a_planted_leak_is_measured_within_5_percent() {
    let threshold = "[[threshold]]\nmetric = 'leak_per_100_steps'\nmax = '1 MiB'";
    let project =
        Project::new(&(synthetic("m", "leak_bytes = 12345, spike_bytes = 5000000") + threshold));
    project.run(&[]).exits(1);
    project.predict(&[]).exits(1);
    let leaks = project.values("m", "leak_per_100_steps");
    assert_eq!(leaks.len(), 2);
    assert!(leaks.iter().all(|leak| (leak / 1_234_500.0 - 1.0).abs() < 0.05), "{leaks:?}");
}

#[test]
fn no_built_in_model_leaks() {
    let project =
        Project::new(&format!("[measure]\nmin_samples = 20\nmax_samples = 20\n{SMALL_MODELS}"));
    project.run(&["--only", "batch_size=9"]).exits(0);
    project.predict(&["--only", "batch_size=9"]).exits(0);
    let leaks: Vec<f64> =
        project.column("SELECT value FROM results WHERE metric = 'leak_per_100_steps'");
    assert!(leaks.len() > 70, "{leaks:?}");
    // The thread pool's queues come and go in blocks of 1.5 KiB. Leaking even one tensor's
    // bookkeeping in each step would exceed this bound.
    assert!(leaks.iter().all(|leak| leak.abs() < 16_384.0), "{leaks:?}");
}

#[test]
fn a_soak_outlasts_the_timeout_and_its_curve_is_bounded_and_reported() {
    let project = Project::new(
        &(synthetic("m", "leak_bytes = 8, step_ms = 0")
            + "measure = { soak = '3 s', timeout = '2 s' }"),
    );
    let run = project.run(&["--format", "json"]).exits(0).json();
    let curve = run["cases"][0]["residency"].as_array().unwrap();
    assert!((128..=256).contains(&curve.len()), "{curve:?}");
    assert!(curve.last().unwrap()["step"].as_u64().unwrap() > 10_000, "{curve:?}");
    assert_eq!(project.values("m", "leak_per_100_steps"), [800.0]);
    assert_has(&project.read("results/spec.html"), "Resident memory from step to step");
}

#[test]
fn a_soak_that_a_leak_ends_keeps_its_curve() {
    let model = synthetic("m", "leak_bytes = 10000, step_ms = 0") + "measure.soak = '1 h'";
    let run = Project::new(&format!("[target]\nmemory = '50 MiB'\n{model}"))
        .run(&["--format", "json"])
        .exits(0)
        .json();
    assert_ended(&run["cases"][0], "oom", "while soaking");
    assert_eq!(run["cases"][0]["metrics"]["leak_per_100_steps"]["value"], 1e6);
    assert!(run["cases"][0]["residency"].as_array().unwrap().len() > 100);
}
