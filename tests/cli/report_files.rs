//! A report replaces only an earlier report.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::*;

const MARKDOWN: &str = "results/spec.md";
const HTML: &str = "results/spec.html";

fn project() -> Project {
    Project::new(&synthetic("m", ""))
}

/// The names of the files in `results` that were moved aside, sorted.
fn moved_aside(project: &Project) -> Vec<String> {
    let mut names = Vec::new();
    for entry in fs::read_dir(project.path("results")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name.contains(".bak") {
            names.push(name);
        }
    }
    names.sort();
    names
}

#[test]
fn a_users_file_is_moved_aside_once_and_over_no_other() {
    let project = project();
    project.write(MARKDOWN, "my notes");
    project.set_mode(MARKDOWN, 0o444);
    project.write("results/spec.md.bak", "older notes");
    project.write(HTML, [0xff, 0]);

    project.run(&["--quiet"]).exits(0).logs("moved to results/spec.md.bak.2");
    project.run(&[]).exits(0);
    project.runner(&["report", DB, "--run=1"]).exits(0);

    assert_eq!(moved_aside(&project), ["spec.html.bak", "spec.md.bak", "spec.md.bak.2"]);
    assert_eq!(project.read("results/spec.md.bak"), "older notes");
    assert_eq!(project.read("results/spec.md.bak.2"), "my notes");
    assert_has(&project.read(MARKDOWN), "# spec: passed");
}

#[test]
fn a_link_is_moved_aside_and_its_target_is_untouched() {
    let project = project();
    project.write("results/notes", "my notes");
    symlink("notes", project.path(MARKDOWN)).unwrap();
    symlink("nowhere", project.path(HTML)).unwrap();
    project.run(&[]).exits(0);
    assert_eq!(project.read("results/notes"), "my notes");
    assert!(project.path("results/spec.md.bak").is_symlink());
    assert!(project.path("results/spec.html.bak").is_symlink());
}

#[test]
fn an_edited_report_is_kept() {
    let project = project();
    project.run(&[]).exits(0);
    let edited = project.read(MARKDOWN).replace("## Details", "Looks good.\n\n## Details");
    project.write(MARKDOWN, &edited);
    project.runner(&["report", DB]).exits(0).logs("moved to");
    assert_eq!(moved_aside(&project), ["spec.md.bak"]);
    assert_eq!(project.read("results/spec.md.bak"), edited);
}

#[test]
fn a_released_report_is_replaced_unless_something_was_added() {
    let project = project();
    let released =
        |name| fs::read_to_string(format!("{REPOSITORY}/tests/fixtures/release/reports/{name}"));
    project.write(MARKDOWN, released("spec.md").unwrap());
    project.write(HTML, released("spec.html").unwrap());
    project.run(&[]).exits(0);
    assert_eq!(moved_aside(&project), [""; 0]);

    project.write(MARKDOWN, released("spec.md").unwrap() + "\nLooks good.\n");
    project.run(&[]).exits(0);
    assert_eq!(moved_aside(&project), ["spec.md.bak"]);
}

#[test]
fn reports_of_a_users_templates_do_not_pile_up() {
    let project = project();
    project.write("mine/report.md", "Run {{ run.id }}");
    let report = |run| project.runner(&["report", DB, "--templates=mine", "--run", run]).exits(0);
    project.run(&[]).exits(0);
    report("1");
    project.run(&[]).exits(0);
    report("1");
    report("2");
    assert_eq!(project.read(MARKDOWN), "Run 2");
    assert_eq!(moved_aside(&project), [""; 0]);

    project.write(MARKDOWN, "Run 2 was the best");
    report("2");
    assert_eq!(moved_aside(&project), ["spec.md.bak"]);
}

#[test]
fn a_run_whose_input_is_in_the_way_does_not_start() {
    let spec = "[[model]]\nkind = 'command'\nparams.argv = ['sh', '-c', 'touch ran; wc <text.md']";
    let project = Project::new(spec);
    project.write("text.md", "my text");
    project.write("copy.html", spec);
    symlink("spec.toml", project.path("link.md")).unwrap();

    project.run(&["--db=text.db"]).exits(2).logs("would replace text.md, which is an input");
    project.run(&["--db=link.db"]).exits(2).logs("would replace link.md");
    project.runner(&["run", "copy.html", "--db=./copy.db"]).exits(2).logs("copy.html, which is");

    assert_eq!(project.read("text.md"), "my text");
    for name in ["ran", "text.db", "link.db", "copy.db"] {
        assert!(!project.path(name).exists(), "{name}");
    }
}

#[test]
fn a_report_does_not_replace_a_file_that_its_template_includes() {
    let project = project();
    project.run(&[]).exits(0);
    project.write("mine/report.html", "{% include 'spec.md' %}");
    project.write("mine/spec.md", "my text");
    let arguments = ["report", DB, "--templates=mine", "--out=mine"];
    project.runner(&arguments).exits(2).logs("would replace mine/spec.md");
    assert_eq!(project.read("mine/spec.md"), "my text");
    assert!(!project.path("mine/spec.html").exists());
}

#[test]
fn a_merge_keeps_users_files_and_its_inputs() {
    let project = project();
    project.run(&["--shard=1/1", "--db=part.db"]).exits(0);
    fs::copy(project.path("part.db"), project.path("all.md")).unwrap();
    project.runner(&["merge", "all.db", "all.md"]).exits(2).logs("would replace all.md");
    assert!(!project.path("all.db").exists());

    project.write(MARKDOWN, "my notes");
    project.runner(&["merge", DB, "part.db"]).exits(0).logs("moved to results/spec.md.bak");
    assert_eq!(project.read("results/spec.md.bak"), "my notes");
}

#[test]
fn a_users_file_with_the_name_of_a_checksum_stays() {
    let project = project();
    project.write("results/.spec.md.checksum", "my notes");
    project.run(&[]).exits(0);
    assert_eq!(project.read("results/.spec.md.checksum"), "my notes");
}
