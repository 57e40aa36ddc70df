//! The public views, provenance, and files that are not what they should be.

use std::fs;

use rusqlite::Connection;

use crate::support::*;

#[test]
fn the_views_keep_their_columns() {
    let project = Project::new(&synthetic("m", ""));
    project.run(&[]).exits(0);
    let columns = |view| {
        project.column::<String>(&format!("SELECT name FROM pragma_table_info('{view}')")).join(" ")
    };
    assert_eq!(
        columns("results"),
        "run_id started_at experiment git_commit device model precision mode batch_size params outcome metric value unit source"
    );
    assert_eq!(
        columns("verdicts"),
        "run_id threshold level device model precision mode batch_size params verdict value"
    );
    assert_eq!(project.column::<String>("PRAGMA journal_mode"), ["delete"]);
}

#[test]
fn runs_are_appended_with_units_sources_and_a_row_for_a_case_without_metrics() {
    let spec = "[[model]]\nkind = 'dqn'\nmodes = ['inference', 'training']\nprecisions = 'int8'\n"
        .to_owned()
        + &synthetic("idle", "")
        + "modes = 'training'\n[[threshold]]\nname = 'size'\nwhere.mode = 'inference'\nmetric = 'parameters'\nmax = 90000";
    let project = Project::new(&spec);
    project.run(&["--only", "model=dqn", "--only", "mode=inference"]).exits(0);
    project.run(&["--set", "dqn.inputs=128"]).exits(1);
    let rows = |query| project.column::<String>(query);
    assert_eq!(
        rows(
            "SELECT concat_ws(' ', run_id, device, params ->> 'inputs', value, unit) FROM results WHERE metric = 'parameters' AND mode = 'inference'"
        ),
        ["1 cpu 64 83717.0 count", "2 cpu 128 100101.0 count"]
    );
    assert_eq!(
        rows("SELECT outcome FROM results WHERE model = 'idle' AND metric IS NULL"),
        ["unsupported"]
    );
    assert_eq!(
        rows("SELECT metric FROM results WHERE metric IS NOT NULL AND (unit = '' OR source = '')"),
        [""; 0]
    );
    assert_eq!(
        rows("SELECT concat_ws(' ', run_id, threshold, level, model, verdict) FROM verdicts"),
        ["1 size error dqn pass", "2 size error dqn fail"]
    );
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
    assert_eq!((repeats.len(), samples.len()), (3, 12));
    assert!(samples.iter().all(|sample| sample.as_f64().unwrap() >= 0.002));
    assert_eq!(
        project.runner(&["show", DB]).stdout.matches("3 warm-up steps, then 4 samples").count(),
        3
    );
}

#[test]
fn a_run_knows_its_commit_and_a_revision_means_its_newest_clean_run() {
    let project = Project::new(&synthetic("m", ""));
    let commit = project.commit("first");
    project.run(&["--label", "clean"]).exits(0);
    project.run(&["--only", "model=m"]).exits(0);
    project.write("spec.toml", synthetic("m", "step_ms = 0"));
    let mut command = project.program(RUNNER, &["run", "spec.toml", "--device", "cpu"]);
    Outcome::from(command.env("CANDLE_GRAD_DO_NOT_DETACH", "1").output().unwrap()).exits(0);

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
    // With so small a cache the change reaches the file, so copying it now is like a kill.
    let writer = Connection::open(project.path(DB)).unwrap();
    writer.execute_batch("PRAGMA cache_size = 1; BEGIN; DELETE FROM measurements; UPDATE runs SET spec_text = hex(zeroblob(999999))").unwrap();
    let files = [(DB.to_owned(), "killed.db"), (format!("{DB}-journal"), "killed.db-journal")];
    let copies = files.map(|(from, to)| (to, fs::read(project.path(&from)).unwrap()));
    copies.iter().for_each(|(name, bytes)| project.write(name, bytes));

    project.runner(&["show", "killed.db"]).exits(0).prints("peak_memory");
    assert!(copies.iter().all(|(name, bytes)| fs::read(project.path(name)).unwrap() == *bytes));
}
