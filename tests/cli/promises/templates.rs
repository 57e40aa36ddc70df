//! What a user's template can rely on: its context, and the built-in templates that it builds on.

use std::fmt::Write;
use std::fs;

use insta::assert_snapshot;
use serde_json::Value;

use super::release::{fixture, project_with_databases};
use super::shape::Shape;
use crate::support::*;

const REPORT_VARIABLES: &str = "advice case_counts cases claims conclusion expectations facts \
    failed failures fits inference models notices omitted_models origin overview predicted \
    problems run sources tally target title topics training verdict_counts verdicts";
const DIFF_VARIABLES: &str = "advice base base_origin changes conclusion count_line counts \
    headline new new_origin notices prediction_errors scope title";

/// A template that prints the structure of these variables as JSON.
fn context_printer(variables: &str) -> String {
    let entries: Vec<_> = variables.split(' ').map(|name| format!("'{name}': {name}")).collect();
    include_str!("context.jinja").replace("{ NAMES }", &format!("{{ {} }}", entries.join(", ")))
}

#[test]
fn the_reports_keep_their_context() {
    // Each template, and the report that it ends up in.
    let templates = [
        ("report.md", "spec.md"),
        ("summary.md", "spec.md"),
        ("report.html", "spec.html"),
        ("page.html", "spec.html"),
    ];
    for (template, report) in templates {
        let project = project_with_databases();
        project.write(&format!("own/{template}"), context_printer(REPORT_VARIABLES));
        project.runner(&["report", DB, "--run=whole", "--templates=own"]).exits(0);
        let context = leading_json(&project.read(&format!("results/{report}")));
        insta::allow_duplicates! {
            assert_snapshot!("report_context", Shape::of(&[&context]));
        }
    }
}

/// The JSON value at the start of a text. In a report, the rest follows the summary.
fn leading_json(text: &str) -> Value {
    serde_json::Deserializer::from_str(text).into_iter().next().unwrap().unwrap()
}

#[test]
fn the_diffs_keep_their_context() {
    for (template, format) in [("diff.md", "--format=markdown"), ("diff.html", "--format=html")] {
        let project = project_with_databases();
        project.write(&format!("own/{template}"), context_printer(DIFF_VARIABLES));
        copy_with_slower_steps(&project, "measured.db", "slower.db");
        let context =
            |base, new| project.runner(&["diff", base, new, format, "--templates=own"]).json();
        let timings = context("measured.db", "slower.db");
        let prediction = context("predicted.db", "measured.db");
        let grown = project.runner(&["diff", DB, "--base=1", format, "--templates=own"]).json();
        insta::allow_duplicates! {
            assert_snapshot!("diff_context", Shape::of(&[&timings, &prediction, &grown]));
        }
    }
}

/// Slows the steps too little to decide anything, so that a diff has advice. Live timings would
/// not do that on every machine.
fn copy_with_slower_steps(project: &Project, from: &str, to: &str) {
    fs::copy(project.path(from), project.path(to)).unwrap();
    let database = rusqlite::Connection::open(project.path(to)).unwrap();
    database.execute("UPDATE repeats SET median = median * 1.5", []).unwrap();
}

#[test]
fn the_built_in_templates_keep_their_names_blocks_and_macros() {
    let project = project_with_databases();
    project.write("own/unrelated.txt", "");
    let refusal = project.runner(&["report", DB, "--templates=own"]).exits(2).stderr;
    let (_, list) = refusal.split_once("the templates are ").unwrap();
    let mut names: Vec<&str> = list.trim().split(", ").collect();
    names.sort();

    let mut text = String::new();
    for name in names {
        writeln!(text, "{name}").unwrap();
        let source = fs::read_to_string(format!("{REPOSITORY}/templates/{name}")).unwrap();
        for definition in blocks_and_macros(&source) {
            writeln!(text, "    {definition}").unwrap();
        }
    }
    assert_snapshot!("built_in_templates", text);
}

/// The opening tags, such as `macro table(table)`, sorted.
fn blocks_and_macros(source: &str) -> Vec<&str> {
    let mut definitions = Vec::new();
    for rest in source.split("{%").skip(1) {
        let (tag, _) = rest.split_once("%}").unwrap();
        let tag = tag.trim_matches([' ', '-', '+']);
        if tag.starts_with("block ") || tag.starts_with("macro ") {
            definitions.push(tag);
        }
    }
    definitions.sort();
    definitions
}

fn project_with_release_templates() -> Project {
    let project = project_with_databases();
    for name in ["report.md.j2", "report.html", "style.css", "diff.md.jinja"] {
        project.write(&format!("own/{name}"), fixture(&format!("templates/{name}")));
    }
    project
}

#[test]
fn a_markdown_template_of_the_release_gives_the_same_report() {
    let project = project_with_release_templates();
    project.runner(&["report", DB, "--run=whole", "--templates=own"]).exits(0);
    let report = project.read("results/spec.md");
    let (own_part, built_in_part) = report.split_once("The built-in summary follows.").unwrap();
    assert_snapshot!("own_report", own_part);
    assert_has(built_in_part, "# release: failed");
}

#[test]
fn an_html_template_of_the_release_extends_the_built_in_report() {
    let project = project_with_release_templates();
    project.runner(&["report", DB, "--run=whole", "--templates=own"]).exits(0);
    let page = project.read("results/spec.html");
    assert_has(&page, "<title>Nightly: release</title>");
    assert_has(&page, "h1 { color: teal; }");
    assert_has(&page, "&lt;unsafe&gt; <b>safe</b>");
    assert_has(&page, "<div id=\"first-chart\"><figure>");
    assert_has(&page, "<div id=\"facts\"><div class=\"table\">");
    assert_has(&page, "<h2>Our budget</h2>");
    assert_has(&page, "<p class=\"notice\">Our notice</p>");
    assert_has(&page, "<h2>Every verdict</h2>");
}

#[test]
fn a_diff_template_of_the_release_includes_the_built_in_diff() {
    project_with_release_templates()
        .runner(&["diff", DB, "--base=whole", "--format=markdown", "--templates=own"])
        .exits(1)
        .prints("release, run 1 to run 2: failed")
        .prints("10 compared")
        .prints("| **regression** | policy |")
        .prints("# release: ");
}
