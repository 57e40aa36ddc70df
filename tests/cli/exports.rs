//! The export formats, read back by other parsers.

use crate::support::*;

const NAME: &str = r#"=SUM(1,"<b>&")"#;

/// One fails the run, one only warns, and one is skipped.
const THRESHOLDS: &str = "
[[threshold]]
name = 'a<b'
where.fault = 'none'
metric = 'peak_memory'
max = '1 B'
[[threshold]]
name = 'soft'
where.fault = 'none'
metric = 'peak_memory'
max = '1 B'
level = 'warn'
[[threshold]]
name = 'gpu'
where.device = 'cuda'
metric = 'peak_memory'
max = '1 B'
";

fn project() -> Project {
    let models = synthetic(NAME, "")
        + "modes = ['inference', 'training']\n"
        + &synthetic("broken", "fault = 'abort'");
    let project = Project::new(&(models + THRESHOLDS));
    project.run(&[]).exits(3);
    project
}

fn export(project: &Project, format: &str) -> Outcome {
    project.runner(&["export", DB, "--format", format]).exits(0)
}

#[test]
fn csv_has_the_rows_of_the_results_view_and_no_formula() {
    let project = project();
    let text = export(&project, "csv").stdout;
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    assert_eq!(
        reader.headers().unwrap(),
        project.column::<String>("SELECT name FROM pragma_table_info('results')")
    );
    let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
    assert_eq!([rows.len()], *project.column::<usize>("SELECT count(*) FROM results"));
    let latency = rows.iter().find(|row| &row[11] == "latency").unwrap();
    assert_eq!(&latency[5], format!("'{NAME}"));
    assert_eq!([latency[12].parse::<f64>().unwrap()], *project.values(NAME, "latency"));
}

#[test]
fn junit_fails_only_what_fails_the_run() {
    let text = export(&project(), "junit").stdout;
    let document = roxmltree::Document::parse(&text).unwrap();
    let tests = document.descendants().filter(|node| node.has_tag_name("testcase"));
    let results: Vec<_> = tests
        .map(|test| {
            (test.attribute("classname").unwrap(), test.first_child().unwrap().tag_name().name())
        })
        .collect();
    let expected = [
        (NAME, "system-out"),
        (NAME, "skipped"),
        ("broken", "error"),
        ("a<b", "failure"),
        ("soft", "system-out"),
        ("gpu", "skipped"),
    ];
    assert_eq!(results, expected);
    assert_has(&text, r#"tests="3" failures="1" errors="0" skipped="1""#);
}

#[test]
fn bencher_gets_nanoseconds_with_bounds_and_only_cases_that_ran() {
    let project = project();
    let benchmarks = export(&project, "bencher").json();
    assert_eq!(benchmarks.as_object().unwrap().len(), 1);
    let measures = &benchmarks[format!("{NAME} f32 inference batch 1")];
    let latency = |key: &str| measures["latency"][key].as_f64().unwrap();
    assert_eq!(latency("value"), project.values(NAME, "latency")[0] * 1e9);
    assert!(latency("lower_value") <= latency("value"));
    assert!(latency("value") <= latency("upper_value"));
    assert_eq!(measures["peak-memory"]["value"], project.values(NAME, "peak_memory")[0]);
}

#[test]
fn json_is_what_the_run_printed() {
    let project = Project::new(&synthetic("m", ""));
    assert_eq!(project.run(&["--format", "json"]).exits(0).json(), export(&project, "json").json());
}
