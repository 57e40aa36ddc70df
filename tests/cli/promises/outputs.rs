//! What other programs read: the JSON outputs, the exports and the database's views.

use std::collections::BTreeSet;
use std::fmt::Write;

use insta::assert_snapshot;
use serde_json::Value;

use super::release::{RUNS, project_with_databases, project_with_spec};
use super::shape::Shape;
use crate::support::*;

fn export(project: &Project, database: &str, format: &str) -> Outcome {
    project.runner(&["export", database, "--run=1", "--format", format]).exits(0)
}

#[test]
fn a_run_keeps_its_keys() {
    assert_snapshot!("run", Shape::of(&[&RUNS.whole, &RUNS.grown]));
}

#[test]
fn the_json_export_is_the_run_as_it_was_printed() {
    assert_eq!(export(&project_with_databases(), DB, "json").json(), RUNS.whole);
}

#[test]
fn a_prediction_keeps_its_keys() {
    let prediction = export(&project_with_databases(), "predicted.db", "json").json();
    assert_eq!(prediction["predicted"], true);
    assert_snapshot!("prediction", Shape::of(&[&prediction]));
}

#[test]
fn a_run_against_a_commit_keeps_its_keys() {
    let spec = |bytes: u64| {
        let model = synthetic("m", &format!("resident_bytes = {bytes}"));
        format!(
            "[target]\nmemory = '4 MiB'\n[measure]\nmax_samples = 10\nmax_time = '2 min'\n\
             {model}sweep.spike_bytes = [0, 3145728]"
        )
    };
    let project = Project::new(&spec(0));
    project.commit("Start");
    project.write("spec.toml", spec(2 << 20));
    let mut run =
        project.run(&["--against=HEAD", "--max-pairs=1", "--format=json"]).exits(1).json();

    let diff = run.as_object_mut().unwrap().remove("diff").unwrap();
    assert_eq!(keys(&run), keys(&RUNS.whole));
    assert_snapshot!("diff_of_run_against", Shape::of(&[&diff]));
}

fn keys(object: &Value) -> BTreeSet<&String> {
    object.as_object().unwrap().keys().collect()
}

#[test]
fn a_shard_and_a_joined_run_keep_their_keys() {
    let project = Project::new(&(synthetic("a", "") + &synthetic("b", "")));
    let shard = project.run(&["--shard=1/2", "--db=1.db", "--format=json"]).exits(0).json();
    project.run(&["--shard=2/2", "--db=2.db"]).exits(0);
    project.runner(&["merge", DB, "1.db", "2.db"]).exits(0);
    let joined = project.runner(&["export", DB, "--format=json"]).exits(0).json();

    let mut shape = Shape::default();
    shape.add(".run.shard", &shard["run"]["shard"]);
    shape.add(".run.joins", &joined["run"]["joins"]);
    assert_snapshot!("shards", shape);
}

#[test]
fn the_metrics_keep_their_names_units_and_directions() {
    let mut lines = BTreeSet::new();
    for case in RUNS.whole["cases"].as_array().unwrap() {
        for (name, metric) in case["metrics"].as_object().unwrap() {
            lines.insert(format!("{name}: unit {}, better {}", metric["unit"], metric["better"]));
        }
    }
    assert_snapshot!("metrics", Vec::from_iter(lines).join("\n"));
}

#[test]
fn a_check_keeps_its_keys() {
    let check = project_with_spec().runner(&["check", "spec.toml", "--format=json"]).exits(0);
    assert_snapshot!("check", Shape::of(&[&check.json()]));
}

#[test]
fn a_diff_keeps_its_keys() {
    let project = project_with_databases();
    let grown = project.runner(&["diff", DB, "--base=1", "--format=json"]).exits(1);
    let predicted = project.runner(&["diff", "predicted.db", "measured.db", "--format=json"]);
    assert_snapshot!("diff", Shape::of(&[&grown.json(), &predicted.json()]));
}

#[test]
fn a_history_keeps_its_keys() {
    let project = project_with_databases();
    let runs = project.runner(&["history", DB, "--format=json"]).exits(0);
    assert_snapshot!("history", Shape::of(&[&runs.json()]));
    let peaks = project.runner(&["history", DB, "--metric=peak_memory", "--format=json"]).exits(0);
    assert_snapshot!("history_of_a_metric", Shape::of(&[&peaks.json()]));
}

#[test]
fn the_csv_export_keeps_its_header() {
    let csv = export(&project_with_databases(), DB, "csv").stdout;
    assert_snapshot!("csv", csv.lines().next().unwrap());
}

#[test]
fn the_junit_export_keeps_its_elements_and_attributes() {
    let project = project_with_databases();
    let mut lines = BTreeSet::new();
    for database in [DB, "measured.db"] {
        let xml = export(&project, database, "junit").stdout;
        let document = roxmltree::Document::parse(&xml).unwrap();
        for element in document.descendants().filter(|node| node.is_element()) {
            let mut path: Vec<_> = element.ancestors().map(|node| node.tag_name().name()).collect();
            path.reverse();
            let mut attributes: Vec<_> = element.attributes().map(|item| item.name()).collect();
            attributes.sort();
            lines.insert(format!("{} [{}]", path.join("/"), attributes.join(", ")));
        }
    }
    assert_snapshot!("junit", Vec::from_iter(lines).join("\n"));
}

/// Bencher follows a benchmark by its name, so the names are promised too.
#[test]
fn the_bencher_export_keeps_its_names_and_keys() {
    let project = project_with_databases();
    let mut text = String::new();
    let mut measures = Shape::default();
    for database in [DB, "predicted.db"] {
        let benchmarks = export(&project, database, "bencher").json();
        for (name, benchmark) in benchmarks.as_object().unwrap() {
            writeln!(text, "{name}").unwrap();
            // Which measures a live run has depends on how many samples it could take.
            if database != DB {
                measures.add("<benchmark>", benchmark);
            }
        }
    }
    assert_snapshot!("bencher", format!("{text}\n{measures}"));
}

#[test]
fn the_views_keep_their_columns_in_order() {
    let project = project_with_databases();
    let mut text = String::new();
    for view in ["results", "verdicts"] {
        let columns: Vec<String> =
            project.column(&format!("SELECT name FROM pragma_table_info('{view}') ORDER BY cid"));
        for column in columns {
            let types: Vec<String> = project.column(&format!(
                "SELECT DISTINCT typeof({column}) FROM {view} WHERE {column} NOT NULL ORDER BY 1"
            ));
            writeln!(text, "{view}.{column}: {}", types.join(" or ")).unwrap();
        }
    }
    assert_snapshot!("views", text);
}
