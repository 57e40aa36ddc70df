//! Whether a gate can be trusted on this machine: its false alarms, and what it catches.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{Figure, runner, scratch, time};

const DIFFS: usize = 40;
const GROWTHS: usize = 20;
const SLOWDOWNS: usize = 10;

/// Three real cases, from microseconds to milliseconds a step. The transformer's blocks are all
/// alike, so 23 of them are 15% more work than 20.
fn spec(layers: usize) -> String {
    format!(
        "
        [measure]
        max_samples = 20
        [[model]]
        kind = 'dqn'
        batch_sizes = [1, 64]
        [[model]]
        kind = 'transformer'
        params = {{ d_model = 64, heads = 4, seq_len = 8, layers = {layers} }}
        "
    )
}

fn json(folder: &Path, arguments: &[&str]) -> Value {
    let output = runner(folder, arguments).args(["--format", "json"]).output().unwrap();
    assert!(
        matches!(output.status.code(), Some(0 | 1)),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

fn run(folder: &Path, spec: &str, flags: &[&str]) -> Value {
    std::fs::write(folder.join("spec.toml"), spec).unwrap();
    json(folder, &[&["run", "spec.toml", "--device", "cpu", "--quiet"], flags].concat())
}

fn diff_of_separate_runs(folder: &Path, base_spec: &str, new_spec: &str) -> Value {
    let base_id = run(folder, base_spec, &[])["run"]["id"].to_string();
    run(folder, new_spec, &[]);
    json(folder, &["diff", "results/spec.db", "--base", &base_id])
}

fn diff_against_head(folder: &Path, spec: &str) -> Value {
    run(folder, spec, &["--against", "HEAD"])["diff"].take()
}

fn has_regression(diff: &Value, model: &str, metric: &str) -> bool {
    diff["changes"].as_array().unwrap().iter().any(|change| {
        change["status"] == "regression"
            && change["case"]["model"] == model
            && change["subject"] == metric
    })
}

pub fn measure() -> Vec<Figure> {
    let scratch = scratch();
    let folder = scratch.path();
    let unchanged = spec(20);
    commit_spec(folder, &unchanged);

    vec![
        false_alarms("False alarms between separate runs", || {
            diff_of_separate_runs(folder, &unchanged, &unchanged)
        }),
        false_alarms("False alarms with `--against`", || diff_against_head(folder, &unchanged)),
        growths_caught(folder),
        slowdowns_caught(folder),
    ]
}

fn commit_spec(folder: &Path, spec: &str) {
    std::fs::write(folder.join("spec.toml"), spec).unwrap();
    let script = "git init -q && git add . && \
        git -c user.name=Bench -c user.email=bench@example.com commit --no-gpg-sign -qm base";
    time(Command::new("sh").args(["-c", script]).current_dir(folder));
}

fn false_alarms(what: &'static str, diff_without_change: impl Fn() -> Value) -> Figure {
    let mut alarms = 0;
    for _ in 0..DIFFS {
        if diff_without_change()["conclusion"] != "passed" {
            alarms += 1;
        }
    }
    Figure { what, result: format!("{alarms} in {DIFFS}"), target: "1 in 40", holds: alarms <= 1 }
}

/// The transformer's 50 blocks become 51. A spike grows by the same share, from another size in
/// each trial.
fn growths_caught(folder: &Path) -> Figure {
    let mut caught = 0;
    for trial in 1..=GROWTHS {
        let spec_with_spike = |layers: usize| {
            let bytes = layers * 2000 * trial.pow(2);
            format!("{}[[model]]\nkind = 'synthetic'\nparams.spike_bytes = {bytes}", spec(layers))
        };
        let diff = diff_of_separate_runs(folder, &spec_with_spike(50), &spec_with_spike(51));
        if has_regression(&diff, "transformer", "peak_memory")
            && has_regression(&diff, "synthetic", "peak_memory")
        {
            caught += 1;
        }
    }
    Figure {
        what: "2% more memory caught",
        result: format!("{caught} in {GROWTHS}"),
        target: "All",
        holds: caught == GROWTHS,
    }
}

fn slowdowns_caught(folder: &Path) -> Figure {
    let mut caught = 0;
    for _ in 0..SLOWDOWNS {
        if has_regression(&diff_against_head(folder, &spec(23)), "transformer", "latency") {
            caught += 1;
        }
    }
    Figure {
        what: "15% more work caught with `--against`",
        result: format!("{caught} in {SLOWDOWNS}"),
        target: "9 in 10",
        holds: caught >= 9,
    }
}
