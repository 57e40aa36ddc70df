//! What it costs to give a case its own process and its own transaction, and to have many cases.

use std::path::Path;
use std::process::Command;

use crate::support::*;

/// The cost of a whole run, reports included, of cases that do nothing.
fn empty_cases(count: u32) -> Cost {
    let folder = scratch();
    let sizes = Vec::from_iter(1..=count);
    let spec =
        format!("[[model]]\nkind = 'synthetic'\nparams.step_ms = 0\nbatch_sizes = {sizes:?}");
    std::fs::write(folder.path().join("spec.toml"), spec).unwrap();
    cost(&mut runner(folder.path(), &["run", "spec.toml", "--device", "cpu", "--quiet"]), 0)
}

fn optimum_seconds_per_case() -> f64 {
    let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("optimum");
    if !prefix.join("bin/optimum-benchmark").exists() {
        install_optimum(&prefix);
    }

    let folder = scratch();
    let mut python = Command::new(prefix.join("bin/python"));
    python.arg(format!("{REPOSITORY}/benches/peers/isolated_case.py"));
    python.arg(format!("{REPOSITORY}/tests/golden/pretrained/bert"));
    let printed = output(python.current_dir(folder.path()));
    printed.lines().next_back().unwrap().parse().unwrap()
}

fn install_optimum(prefix: &Path) {
    let mut micromamba = Command::new("micromamba");
    micromamba.args(["create", "-qy", "-cconda-forge", "python=3.12", "pytorch-cpu", "pip"]);
    output(micromamba.arg("-p").arg(prefix));

    let packages = [
        "optimum-benchmark==0.6.0",
        "transformers<5",
        "datasets<5",
        "huggingface_hub<1",
        "accelerate<1.12",
    ];
    output(Command::new(prefix.join("bin/pip")).args(["install", "--quiet"]).args(packages));
}

pub fn isolation() -> Vec<Figure> {
    let theirs = optimum_seconds_per_case();
    let ours = median((0..3).map(|_| empty_cases(500).seconds / 500.0));
    vec![Figure {
        what: "Cost of isolating a case",
        result: format!(
            "{:.1} ms, {:.0} times below optimum-benchmark's {theirs:.1} s",
            ours * 1e3,
            theirs / ours
        ),
        target: "10 ms, and 1000 times below",
        holds: ours <= 0.01 && theirs / ours >= 1000.0,
    }]
}

pub fn growth() -> Vec<Figure> {
    // The small run is taken on both sides of the large one, since a machine's speed drifts.
    let small_before = empty_cases(1000);
    let large = empty_cases(10_000);
    let small_after = empty_cases(1000);
    let ratio = large.seconds / small_before.seconds.midpoint(small_after.seconds);
    vec![Figure {
        what: "10,000 cases against 1000",
        result: format!("{ratio:.1} times the time, and {:.0} MiB", large.peak_mib),
        target: "11 times, and 200 MiB",
        holds: ratio <= 11.0 && large.peak_mib < 200.0,
    }]
}
