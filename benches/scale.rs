//! Diffs and reports of the largest experiment that a spec allows.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use rusqlite::Connection;

use crate::support::{Cost, Figure, MIB, cost, runner, scratch, time};

/// Makes 1000 points of a sweep, 100,000 cases in all, from the 100 real cases of its first point.
const MULTIPLY: &str = "
    CREATE TEMP TABLE copies AS WITH RECURSIVE up(n) AS (SELECT 1 UNION SELECT n + 1 FROM up WHERE n < 999) SELECT n FROM up;
    BEGIN;
    INSERT INTO definitions SELECT 1 + n, model, kind, json_set(params, '$.seed', n), swept FROM copies, definitions;
    INSERT INTO cases SELECT id + 100 * n, run_id, position + 100 * n, 1 + n, precision, mode, batch_size, device,
        machine_id, outcome, reason, notes, curves, wall_time, log FROM copies, cases ORDER BY 1;
    INSERT INTO measurements SELECT case_id + 100 * n, position, gauge_id, value, low, high, few_samples
        FROM copies, measurements ORDER BY 1, 2;
    INSERT INTO repeats SELECT case_id + 100 * n, position, warmups, stop, crowded, count, median, samples FROM copies, repeats ORDER BY 1;
    INSERT INTO judgements SELECT run_id, position + 100 * n, threshold_index, threshold, level, case_position + 100 * n,
        verdict, value, reason, evidence FROM copies, judgements;
    COMMIT;";

fn make_database(folder: &Path, name: &str, width: u32) {
    let sizes: Vec<u32> = (1..=20).collect();
    let spec = format!(
        "
        [target]
        gpu = 'rtx3050ti'
        [[model]]
        kind = 'dqn'
        params.hidden = {width}
        sweep.seed = 0
        batch_sizes = {sizes:?}
        precisions = ['f32', 'f16', 'bf16', 'int8', 'int4']
        [[threshold]]
        metric = 'peak_memory'
        max = '1 GiB'
        "
    );
    std::fs::write(folder.join("spec.toml"), spec).unwrap();
    time(&mut runner(folder, &["run", "spec.toml", "--device", "cpu", "--quiet", "--db", name]));
    Connection::open(folder.join(name)).unwrap().execute_batch(MULTIPLY).unwrap();
}

fn open_report(folder: &Path) -> Figure {
    let mut chromium = Command::new(std::env::var("CHROMIUM").unwrap_or("chromium".into()));
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
    ]);
    // Chromium refuses its sandbox to root.
    if rustix::process::geteuid().is_root() {
        chromium.arg("--no-sandbox");
    }
    chromium
        .arg(format!("--user-data-dir={}/profile", folder.display()))
        .arg("--dump-dom")
        .arg(folder.join("new.html"));

    let what = "Starting Chromium on that report";
    let target = "It opens";
    let mib = std::fs::metadata(folder.join("new.html")).unwrap().len() as f64 / MIB;
    let start = Instant::now();
    match chromium.output() {
        Ok(output) => {
            let result = format!("{:.1} s for {mib:.1} MiB", start.elapsed().as_secs_f64());
            // The page's script makes the buttons.
            let holds = String::from_utf8_lossy(&output.stdout).contains("<button>");
            Figure { what, result, target, holds }
        }
        Err(error) => Figure {
            what,
            result: format!("Chromium did not start: {error}"),
            target,
            holds: false,
        },
    }
}

pub fn measure() -> Vec<Figure> {
    let scratch = scratch();
    let folder = scratch.path();
    make_database(folder, "base.db", 64);
    make_database(folder, "new.db", 96);
    let diff = cost(&mut runner(folder, &["diff", "base.db", "new.db"]), 1);
    let reports = cost(&mut runner(folder, &["report", "new.db"]), 0);

    let figure = |what, target, max_seconds, cost: Cost| Figure {
        what,
        result: format!("{:.1} s, {:.0} MiB", cost.seconds, cost.peak_mib),
        target,
        holds: cost.seconds <= max_seconds && cost.peak_mib < 500.0,
    };
    vec![
        figure("A diff of 100,000 cases, all changed", "3 s, 500 MiB", 3.0, diff),
        figure("Both reports of 100,000 cases", "10 s, 500 MiB", 10.0, reports),
        open_report(folder),
    ]
}
