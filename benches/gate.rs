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
        "[measure]\nmax_samples = 20\n[[model]]\nkind = 'dqn'\nbatch_sizes = [1, 64]\n\
         [[model]]\nkind = 'transformer'\nparams = {{ d_model = 64, heads = 4, seq_len = 8, layers = {layers} }}"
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

/// Two separate runs, and their diff.
fn apart(folder: &Path, base: &str, new: &str) -> Value {
    let id = run(folder, base, &[])["run"]["id"].to_string();
    run(folder, new, &[]);
    json(folder, &["diff", "results/spec.db", "--base", &id])
}

fn flags(diff: &Value, model: &str, metric: &str) -> bool {
    let is_it = |change: &Value| {
        change["status"] == "regression"
            && change["case"]["model"] == model
            && change["subject"] == metric
    };
    diff["changes"].as_array().unwrap().iter().any(is_it)
}

pub fn measure() -> Vec<Figure> {
    let scratch = scratch();
    let (folder, plain) = (scratch.path(), spec(20));
    std::fs::write(folder.join("spec.toml"), &plain).unwrap();
    let commit = "git init -q && git add . && git -c user.name=Bench -c user.email=bench@example.com commit --no-gpg-sign -qm base";
    time(Command::new("sh").args(["-c", commit]).current_dir(folder));
    let against = |spec: &str| run(folder, spec, &["--against", "HEAD"])["diff"].take();
    let alarms =
        |diff: &dyn Fn() -> Value| (0..DIFFS).filter(|_| diff()["conclusion"] != "passed").count();

    // 50 blocks become 51, and a known number of bytes grows alike, at a different size each time.
    let grows = |trial: &usize| {
        let sized = |fiftieths: usize| {
            let bytes = fiftieths * 2000 * (trial + 1).pow(2);
            format!(
                "{}\n[[model]]\nkind = 'synthetic'\nparams.spike_bytes = {bytes}",
                spec(fiftieths)
            )
        };
        let diff = apart(folder, &sized(50), &sized(51));
        flags(&diff, "transformer", "peak_memory") && flags(&diff, "synthetic", "peak_memory")
    };
    let grown = (0..GROWTHS).filter(grows).count();
    let slower =
        (0..SLOWDOWNS).filter(|_| flags(&against(&spec(23)), "transformer", "latency")).count();
    let false_alarms = [
        ("False alarms between separate runs", alarms(&|| apart(folder, &plain, &plain))),
        ("False alarms with `--against`", alarms(&|| against(&plain))),
    ];

    let false_alarm = |(what, alarms)| Figure {
        what,
        result: format!("{alarms} in {DIFFS}"),
        target: "1 in 40",
        holds: alarms <= 1,
    };
    let mut figures = Vec::from(false_alarms.map(false_alarm));
    figures.extend([
        Figure {
            what: "2% more memory caught",
            result: format!("{grown} in {GROWTHS}"),
            target: "All",
            holds: grown == GROWTHS,
        },
        Figure {
            what: "15% more work caught with `--against`",
            result: format!("{slower} in {SLOWDOWNS}"),
            target: "9 in 10",
            holds: slower >= 9,
        },
    ]);
    figures
}
