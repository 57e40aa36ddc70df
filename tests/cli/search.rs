//! The search for the largest safe batch.

use crate::support::*;

/// 80 MiB are safe. With 10 MiB resident and a few bytes more, that is 69 items of 1 MiB.
fn project(params: &str, keys: &str) -> Project {
    let model =
        synthetic("m", &format!("resident_bytes = 10485761, spike_bytes = 1048576, {params}"));
    Project::new(&format!(
        "[target]\nmemory = '100 MiB'\n[measure]\nmax_samples = 10\n{model}{keys}"
    ))
}

#[test]
fn the_answer_is_safe_and_its_successor_is_not() {
    let project = project(
        "step_ms = 0",
        "
        batch_sizes = [69, 70]
        max_batch = true
        [[threshold]]
        metric = 'max_batch_size'
        min = 70
        ",
    );
    for run in [project.run(&["--format", "json"]), project.predict(&["--format", "json"])] {
        let run = run.exits(1).json();
        assert_eq!(run["cases"][0]["fit"], "safe");
        assert_eq!(run["cases"][1]["fit"], "tight");
        assert_eq!(run["verdicts"].as_array().unwrap().len(), 1, "only the search has the metric");
        assert_has(run["cases"][2]["notes"][0].as_str().unwrap(), "70 needs 80 MiB");
    }
    assert_eq!(
        project.column::<f64>(
            "SELECT value FROM results WHERE batch_size IS NULL AND metric = 'max_batch_size'"
        ),
        [69.0; 2]
    );
    assert_eq!(
        project.column::<u32>("SELECT run_id FROM results WHERE metric = 'recommended_batch_size'"),
        [1]
    );
}

#[test]
fn a_search_says_when_nothing_fits_when_it_met_its_limit_and_when_a_probe_crashed() {
    let project = project(
        "step_ms = 0",
        "
        max_batch = { up_to = 20 }
        [[threshold]]
        metric = 'max_batch_size'
        min = 30
        level = 'warn'
        ",
    );
    project.run(&[]).exits(0).prints("20 or more").prints("1 inconclusive");
    project.run(&["--set", "m.resident_bytes=999999999"]).exits(0);
    assert_eq!(project.values("m", "max_batch_size"), [20.0, 0.0]);
    assert_eq!(project.values("m", "probes")[1], 1.0);
    project.run(&["--set", "m.fault=panic"]).exits(3).prints("at batch 1: panic");
    project.runner(&["diff", DB, "--base", "1", "--new", "2"]).exits(1).prints("max_batch_size");
}

#[test]
fn where_a_step_takes_the_same_time_at_any_size_the_largest_batch_is_recommended() {
    let model = synthetic("m", "spike_bytes = 1000, step_ms = 40");
    let project = Project::new(&format!("[target]\nmemory = '1 GiB'\n{model}max_batch.up_to = 4"));
    project.run(&[]).exits(0);
    assert_eq!(project.values("m", "recommended_batch_size"), [4.0]);
}

#[test]
fn no_built_in_model_takes_more_than_six_probes() {
    let mut spec = String::from(
        "
        [target]
        gpu = 'rtx3050ti'
        [defaults]
        modes = ['inference', 'training']
        precisions = ['f32', 'bf16', 'int4']
        exclude = [{ batch_size = 1 }, { mode = 'training', precision = 'int4' }]
        max_batch.up_to = 100000000

        # Its memory grows with the batch like a staircase.
        [[model]]
        name = 'parts'
        kind = 'transformer'
        params.accumulate = 4
        modes = 'training'

        # Its memory stays flat until the batch is large.
        [[model]]
        name = 'wide'
        kind = 'dqn'
        params.hidden = [4096, 4096]
        modes = 'training'
        ",
    );
    for kind in ["dqn", "ppo", "liquid", "mamba2", "transformer", "tft"] {
        spec += &format!("[[model]]\nkind = '{kind}'\n");
    }
    let project = Project::new(&spec);
    project.predict(&[]).exits(0);
    let probes: Vec<f64> = project.column("SELECT value FROM results WHERE metric = 'probes'");
    assert_eq!(probes.len(), 34);
    assert!(probes.iter().all(|&count| count <= 6.0), "{probes:?}");
}

#[test]
fn a_search_that_cannot_work_is_refused() {
    let check = |project: Project| project.runner(&["check", "spec.toml"]).exits(2);
    check(Project::new(&(synthetic("m", "") + "max_batch = true"))).logs("needs a card to fit");
    check(project("", "max_batch.where.precision = 'f16'")).logs("matches no case");
    check(project("", "max_batch = 64")).logs("true, false or a table");
    check(project("", "[[threshold]]\nmetric = 'max_batch_size'\nmin = 1"))
        .logs("`max_batch = true`");
}

#[test]
fn a_far_probe_that_the_host_cannot_hold_casts_no_doubt_on_the_answer() {
    // The small batches take the same memory, so the search tries a huge one.
    let script = "size=$(( {batch_size} > 20 ? {batch_size} : 20 )); \
                  [ $size -lt 90 ] || {{ echo MemoryError >&2; exit 1; }}; \
                  exec dd if=/dev/zero of=/dev/null count=1 bs=${{size}}M";
    let project = Project::new(&format!(
        "[target]\nmemory = '100 MiB'\n[[model]]\nkind = 'command'\nmax_batch = true\n\
         params.argv = ['sh', '-c', '{script}']"
    ));
    let notes = project.run(&["--format=json"]).exits(0).json()["cases"][1]["notes"].to_string();
    assert_has(&notes, " ran out, ");
    assert!(!notes.contains("its own memory"), "{notes}");
}
