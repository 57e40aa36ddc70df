//! What it costs to give a case its own process and its own transaction.

use std::process::Command;

use crate::support::{Figure, runner, scratch, time};

const CASES: u32 = 500;

/// A whole run of cases that do nothing, reports included, over their number.
pub fn measure() -> Vec<Figure> {
    let folder = scratch();
    let sizes: Vec<u32> = (1..=CASES).collect();
    let spec =
        format!("[[model]]\nkind = 'synthetic'\nparams.step_ms = 0\nbatch_sizes = {sizes:?}");
    std::fs::write(folder.path().join("spec.toml"), spec).unwrap();
    let case =
        time(&mut runner(folder.path(), &["run", "spec.toml", "--device", "cpu", "--quiet"]))
            / f64::from(CASES);
    let spawn = (0..CASES).map(|_| time(&mut Command::new("true"))).sum::<f64>() / f64::from(CASES);
    vec![Figure {
        what: "Isolating and storing a case",
        result: format!("{:.1} ms, {:.1} times running `true`", case * 1e3, case / spawn),
        target: "25 ms",
        holds: case <= 0.025,
    }]
}
