//! What it costs to give a case its own process and its own transaction, and to have many cases.

use std::path::Path;
use std::process::Command;

use crate::support::*;

/// The seconds and the peak MiB of a whole run, reports included, of cases that do nothing.
fn empty_cases(count: u32) -> (f64, f64) {
    let (folder, sizes) = (scratch(), Vec::from_iter(1..=count));
    let spec =
        format!("[[model]]\nkind = 'synthetic'\nparams.step_ms = 0\nbatch_sizes = {sizes:?}");
    std::fs::write(folder.path().join("spec.toml"), spec).unwrap();
    cost(&mut runner(folder.path(), &["run", "spec.toml", "--device", "cpu", "--quiet"]), 0)
}

/// Installs optimum-benchmark the first time, with micromamba and pip.
fn optimum() -> f64 {
    let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("optimum");
    if !prefix.join("bin/optimum-benchmark").exists() {
        output(
            Command::new("micromamba")
                .args(["create", "-qy", "-cconda-forge", "python=3.12", "pytorch-cpu", "pip", "-p"])
                .arg(&prefix),
        );
        let packages = [
            "optimum-benchmark==0.6.0",
            "transformers<5",
            "datasets<5",
            "huggingface_hub<1",
            "accelerate<1.12",
        ];
        output(Command::new(prefix.join("bin/pip")).args(["install", "--quiet"]).args(packages));
    }
    let (folder, mut python) = (scratch(), Command::new(prefix.join("bin/python")));
    python.args(
        ["benches/peers/isolated_case.py", "tests/golden/pretrained/bert"]
            .map(|path| format!("{REPOSITORY}/{path}")),
    );
    output(python.current_dir(folder.path())).lines().next_back().unwrap().parse().unwrap()
}

pub fn isolation() -> Vec<Figure> {
    let (theirs, ours) = (optimum(), median((0..3).map(|_| empty_cases(500).0 / 500.0)));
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
    let (before, (seconds, mib), after) =
        (empty_cases(1000).0, empty_cases(10_000), empty_cases(1000).0);
    let ratio = seconds / before.midpoint(after);
    vec![Figure {
        what: "10,000 cases against 1000",
        result: format!("{ratio:.1} times the time, and {mib:.0} MiB"),
        target: "11 times, and 200 MiB",
        holds: ratio <= 11.0 && mib < 200.0,
    }]
}
