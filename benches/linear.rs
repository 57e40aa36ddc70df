//! Whether `check` and `diff` grow in proportion to the size of a spec.

use std::fmt::Write;
use std::path::Path;

use crate::support::{Cost, Figure, cost, runner, scratch, time};

/// The smaller size. The larger one is ten times this.
const SMALL: usize = 300;
const MAX_RATIO: f64 = 15.0;
/// Each command runs this often, and its least cost counts.
const TRIALS: usize = 3;

/// A way in which a spec can be large.
struct Shape {
    what: &'static str,
    /// The spec of a size. The two sides of a diff differ in `bytes`, which is in every model's
    /// memory and every threshold's bound.
    spec: fn(size: usize, bytes: usize) -> String,
}

const SHAPES: [Shape; 5] = [
    Shape { what: "Ten times the models", spec: models },
    Shape { what: "Ten times the twins", spec: twins },
    Shape { what: "Ten times the `exclude` tables, and models", spec: exclusions },
    Shape { what: "Ten times the thresholds, on one case", spec: thresholds },
    Shape { what: "Ten times the thresholds with twins, and models", spec: threshold_per_model },
];

const ONE_STEP: &str = "measure = { warmup = 0, max_samples = 1, threads = 1 }\n";

fn model(name: &str, bytes: usize) -> String {
    format!(
        "[[model]]\nname = '{name}'\nkind = 'synthetic'\n\
         params = {{ resident_bytes = {bytes}, step_ms = 0 }}\n"
    )
}

fn models(size: usize, bytes: usize) -> String {
    (0..size).map(|index| model(&format!("m{index}"), bytes)).collect()
}

/// The models, and a reference with as many cases, among which each model's twin is.
fn models_and_reference(size: usize, bytes: usize) -> String {
    let batch_sizes = Vec::from_iter(1..=size);
    format!("{}{}batch_sizes = {batch_sizes:?}\n", models(size, bytes), model("reference", bytes))
}

fn ratio_threshold(bytes: usize) -> String {
    format!(
        "[[threshold]]\nmetric = 'peak_memory'\nversus.model = 'reference'\nmax_ratio = {bytes}\n"
    )
}

fn twins(size: usize, bytes: usize) -> String {
    models_and_reference(size, bytes) + &ratio_threshold(bytes)
}

fn exclusions(size: usize, bytes: usize) -> String {
    let mut spec = String::from("[defaults]\nbatch_sizes = [1, 2]\n");
    for index in 0..size {
        writeln!(spec, "[[defaults.exclude]]\nmodel = 'm{index}'\nbatch_size = 2").unwrap();
    }
    spec + &models(size, bytes)
}

fn thresholds(size: usize, bytes: usize) -> String {
    let mut spec = models(1, bytes);
    for index in 0..size {
        // A threshold without a name is named after its bounds, so none keeps its name in the diff.
        let max = bytes + index;
        writeln!(spec, "[[threshold]]\nmetric = 'peak_memory'\nmax = '{max} GiB'").unwrap();
    }
    spec
}

fn threshold_per_model(size: usize, bytes: usize) -> String {
    let mut spec = models_and_reference(size, bytes);
    for index in 0..size {
        writeln!(spec, "{}where.model = 'm{index}'", ratio_threshold(bytes)).unwrap();
    }
    spec
}

/// What the two commands take on one spec.
struct Costs {
    check: Cost,
    diff: Cost,
}

fn least_cost(folder: &Path, arguments: &[&str], exit_code: i32) -> Cost {
    let trials = (0..TRIALS).map(|_| cost(&mut runner(folder, arguments), exit_code));
    trials.min_by(|a, b| a.cpu_seconds.total_cmp(&b.cpu_seconds)).unwrap()
}

fn costs_of(shape: &Shape, size: usize) -> Costs {
    let scratch = scratch();
    let folder = scratch.path();
    for (database, bytes) in [("base.db", 10_000), ("new.db", 20_000)] {
        let spec = ONE_STEP.to_owned() + &(shape.spec)(size, bytes);
        std::fs::write(folder.join("spec.toml"), spec).unwrap();
        time(&mut runner(
            folder,
            &["run", "spec.toml", "--device=cpu", "--quiet", "--db", database],
        ));
    }
    Costs {
        check: least_cost(folder, &["check", "spec.toml"], 0),
        diff: least_cost(folder, &["diff", "base.db", "new.db", "--all"], 1),
    }
}

pub fn measure() -> Vec<Figure> {
    let mut figures = Vec::new();
    for shape in &SHAPES {
        let small = costs_of(shape, SMALL);
        let large = costs_of(shape, 10 * SMALL);
        let mut results = Vec::new();
        let mut holds = true;
        for (command, small, large) in
            [("check", small.check, large.check), ("diff", small.diff, large.diff)]
        {
            let time_ratio = large.cpu_seconds / small.cpu_seconds;
            let memory_ratio = large.peak_mib / small.peak_mib;
            holds &= time_ratio <= MAX_RATIO && memory_ratio <= MAX_RATIO;
            results.push(format!(
                "`{command}`: {time_ratio:.1} times the time ({:.0} ms), {memory_ratio:.1} times the memory",
                large.cpu_seconds * 1e3
            ));
        }
        figures.push(Figure {
            what: shape.what,
            result: results.join("; "),
            target: "15 times",
            holds,
        });
    }
    figures
}
