//! Diffs and reports of the largest experiment that a spec allows.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use rusqlite::Connection;

use crate::support::{Figure, MIB, cost, runner, scratch, time};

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

fn database(folder: &Path, name: &str, width: u32) {
    let sizes: Vec<u32> = (1..=20).collect();
    let spec = format!(
        "[target]\ngpu = 'rtx3050ti'\n[[model]]\nkind = 'dqn'\nparams.hidden = {width}\nsweep.seed = 0\nbatch_sizes = {sizes:?}\n\
         precisions = ['f32', 'f16', 'bf16', 'int8', 'int4']\n[[threshold]]\nmetric = 'peak_memory'\nmax = '1 GiB'"
    );
    std::fs::write(folder.join("spec.toml"), spec).unwrap();
    time(&mut runner(folder, &["run", "spec.toml", "--device", "cpu", "--quiet", "--db", name]));
    Connection::open(folder.join(name)).unwrap().execute_batch(MULTIPLY).unwrap();
}

fn page(folder: &Path) -> Figure {
    let mut chromium = Command::new(std::env::var("CHROMIUM").unwrap_or("chromium".into()));
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
    ]);
    // SAFETY: the call has no argument and cannot fail.
    chromium.args((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox"));
    chromium
        .arg(format!("--user-data-dir={}/profile", folder.display()))
        .arg("--dump-dom")
        .arg(folder.join("new.html"));
    let start = Instant::now();
    let size = std::fs::metadata(folder.join("new.html")).unwrap().len() as f64 / MIB;
    let (result, holds) = match chromium.output() {
        // The page's script makes the buttons.
        Ok(output) => (
            format!("{:.1} s for {size:.1} MiB", start.elapsed().as_secs_f64()),
            String::from_utf8_lossy(&output.stdout).contains("<button>"),
        ),
        Err(error) => (format!("Chromium did not start: {error}"), false),
    };
    Figure { what: "Starting Chromium on that report", result, target: "It opens", holds }
}

pub fn measure() -> Vec<Figure> {
    let scratch = scratch();
    let folder = scratch.path();
    database(folder, "base.db", 64);
    database(folder, "new.db", 96);
    let figure = |what, target, limit, (seconds, mib): (f64, f64)| Figure {
        what,
        result: format!("{seconds:.1} s, {mib:.0} MiB"),
        target,
        holds: seconds <= limit && mib < 500.0,
    };
    vec![
        figure(
            "A diff of 100,000 cases, all changed",
            "3 s, 500 MiB",
            3.0,
            cost(&mut runner(folder, &["diff", "base.db", "new.db"]), 1),
        ),
        figure(
            "Both reports of 100,000 cases",
            "10 s, 500 MiB",
            10.0,
            cost(&mut runner(folder, &["report", "new.db"]), 0),
        ),
        page(folder),
    ]
}
