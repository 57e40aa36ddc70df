//! The public views, provenance, and files that are not what they should be.

use std::fs;

use rusqlite::Connection;

use crate::support::*;

#[test]
fn a_finished_run_leaves_no_write_ahead_log() {
    let project = Project::new(&synthetic("m", ""));
    project.run(&[]).exits(0);
    assert_eq!(project.column::<String>("PRAGMA journal_mode"), ["delete"]);
}

#[test]
fn runs_are_appended_with_units_sources_and_a_row_for_a_case_without_metrics() {
    let project = Project::new(
        "
        [[model]]
        kind = 'dqn'
        modes = ['inference', 'training']
        precisions = 'int8'
        [[model]]
        name = 'idle'
        kind = 'synthetic'
        modes = 'training'
        [[threshold]]
        name = 'size'
        where.mode = 'inference'
        metric = 'parameters'
        max = 90000
        ",
    );
    project.run(&["--only", "model=dqn", "--only", "mode=inference"]).exits(0);
    project.run(&["--set", "dqn.inputs=128"]).exits(1);

    let parameters: Vec<String> = project.column(
        "SELECT concat_ws(' ', run_id, device, params ->> 'inputs', value, unit) FROM results \
         WHERE metric = 'parameters' AND mode = 'inference'",
    );
    assert_eq!(parameters, ["1 cpu 64 83717.0 count", "2 cpu 128 100101.0 count"]);

    let outcomes: Vec<String> =
        project.column("SELECT outcome FROM results WHERE model = 'idle' AND metric IS NULL");
    assert_eq!(outcomes, ["unsupported"]);

    let without_unit_or_source: Vec<String> = project.column(
        "SELECT metric FROM results WHERE metric IS NOT NULL AND (unit = '' OR source = '')",
    );
    assert!(without_unit_or_source.is_empty(), "{without_unit_or_source:?}");

    let verdicts: Vec<String> = project
        .column("SELECT concat_ws(' ', run_id, threshold, level, model, verdict) FROM verdicts");
    assert_eq!(verdicts, ["1 size error dqn pass", "2 size error dqn fail"]);
}

#[test]
fn the_cause_of_an_oom_and_the_kind_of_a_note_are_stored_apart_from_their_text() {
    let project = Project::new(
        "
        [target]
        memory = '64 MiB'
        [measure]
        max_samples = 10
        [[model]]
        kind = 'synthetic'
        params.spike_bytes = 134217728
        [[model]]
        kind = 'command'
        params.argv = ['sh', 'report.sh']
        ",
    );
    project.write("report.sh", r#"echo '{"surprise": 1}' >> "$RUNNER_METRICS""#);
    project.run(&["--db=first.db"]).exits(0);
    let reword = "
        UPDATE cases SET reason = 'reworded' WHERE outcome = 'oom';
        UPDATE cases SET notes = replace(notes, 'do not declare', 'lack');
    ";
    Connection::open(project.path("first.db")).unwrap().execute_batch(reword).unwrap();
    // Merging loads each case and stores it again.
    project.runner(&["merge", DB, "first.db"]).exits(0);

    let causes: Vec<String> =
        project.column("SELECT curves ->> 'oom_cause' FROM cases WHERE outcome = 'oom'");
    assert_eq!(causes, ["target"]);

    // Only a note about an undeclared metric is repeated as advice.
    project.runner(&["report", DB]).exits(0);
    let report = project.read("results/spec.md");
    let advice = report.lines().find(|line| line.contains("In command f32 inference batch 1, "));
    assert_has(advice.expect(&report), " lack.");
}

#[test]
fn every_repeat_is_a_process_whose_samples_are_kept() {
    let project = Project::new(
        &(synthetic("m", "step_ms = 2")
            + "measure = { repeats = 3, min_samples = 4, max_samples = 4 }"),
    );
    let run = project.run(&["--format", "json"]).exits(0).json();
    let repeats = run["cases"][0]["repeats"].as_array().unwrap();
    let samples: Vec<_> =
        repeats.iter().flat_map(|repeat| repeat["samples"].as_array().unwrap()).collect();
    assert_eq!(repeats.len(), 3);
    assert_eq!(samples.len(), 12);
    assert!(samples.iter().all(|sample| sample.as_f64().unwrap() >= 0.002));
    let shown = project.runner(&["show", DB]).exits(0).stdout;
    assert_eq!(shown.matches("3 warm-up steps, then 4 samples").count(), 3);
}

#[test]
fn a_run_knows_its_commit_and_a_revision_means_its_newest_clean_run() {
    let project = Project::new(&synthetic("m", ""));
    let commit = project.commit("first");
    project.run(&["--label", "clean"]).exits(0);
    project.run(&["--only", "model=m"]).exits(0);
    project.write("spec.toml", synthetic("m", "step_ms = 0"));
    let mut command = project.program(RUNNER, &["run", "spec.toml", "--device", "cpu"]);
    Outcome::of(command.env("CANDLE_GRAD_DO_NOT_DETACH", "1")).exits(0);

    assert_eq!(project.column::<String>("SELECT DISTINCT git_commit FROM results"), [&*commit]);
    project.runner(&["show", DB]).exits(0).prints("(dirty)").prints("CANDLE_GRAD_DO_NOT_DETACH=1");
    for name in ["HEAD", &commit[..7], "clean", "1", "#1"] {
        project.runner(&["show", DB, "--run", name]).exits(0).prints("#1, finished");
    }
    project.runner(&["show", DB, "--run", "nightly"]).exits(2).logs("#3, #2, #1 (clean)");
}

#[test]
fn a_file_that_is_not_ours_is_refused_and_left_alone() {
    let project = Project::new(&synthetic("m", ""));
    project.write(
        "notes.db",
        "some text that is long enough to be mistaken for the header of a database file",
    );
    Connection::open(project.path("other.db"))
        .unwrap()
        .execute_batch("CREATE TABLE runs (x)")
        .unwrap();
    project.run(&["--db", "newer.db"]).exits(0);
    Connection::open(project.path("newer.db"))
        .unwrap()
        .execute_batch("PRAGMA user_version = 999")
        .unwrap();
    for (name, words) in [
        ("notes.db", "not a runner database"),
        ("other.db", "not a runner database"),
        ("newer.db", "upgrade runner"),
    ] {
        let before = fs::read(project.path(name)).unwrap();
        project.run(&["--db", name]).exits(2).logs(words);
        project.runner(&["report", name]).exits(2).logs(words);
        assert_eq!(fs::read(project.path(name)).unwrap(), before);
    }
    project.runner(&["show", "absent.db"]).exits(2).logs("no such file");
    assert!(!project.path("absent.db").exists());
}

#[test]
fn a_database_left_in_a_transaction_is_recovered_in_a_copy() {
    let project = Project::new(&synthetic("m", ""));
    project.run(&[]).exits(0);
    // With so small a cache the change reaches the file at once. A copy of the file and its
    // journal is then what a killed writer would leave.
    let writer = Connection::open(project.path(DB)).unwrap();
    let unfinished_transaction = "
        PRAGMA cache_size = 1;
        BEGIN;
        DELETE FROM measurements;
        UPDATE runs SET spec_text = hex(zeroblob(999999));
    ";
    writer.execute_batch(unfinished_transaction).unwrap();
    let database = fs::read(project.path(DB)).unwrap();
    let journal = fs::read(project.path(&format!("{DB}-journal"))).unwrap();
    project.write("killed.db", &database);
    project.write("killed.db-journal", &journal);

    project.runner(&["show", "killed.db"]).exits(0).prints("peak_memory");
    assert!(fs::read(project.path("killed.db")).unwrap() == database);
    assert!(fs::read(project.path("killed.db-journal")).unwrap() == journal);
}
