//! The manual's walk-throughs print what the manual shows.

use std::path::Path;
use std::{env, fs};

use crate::pytorch_support::python;
use crate::support::*;

fn console_lines(text: &str) -> Vec<&str> {
    let blocks = text.split("```").skip(1).step_by(2);
    blocks.filter_map(|block| block.strip_prefix("console\n")).flat_map(str::lines).collect()
}

/// Runs the commands of one section in an empty folder, and looks for its other lines in their output.
fn follow(heading: &str, more_programs: &[&Path]) -> String {
    let page = fs::read_to_string(format!("{REPOSITORY}/docs/walkthroughs.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let lines = console_lines(section);
    let commands: Vec<&str> = lines.iter().filter_map(|line| line.strip_prefix("$ ")).collect();

    let mut folders = vec![Path::new(RUNNER).parent().unwrap().to_owned()];
    folders.extend(more_programs.iter().map(|program| program.parent().unwrap().to_owned()));
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap()));
    let project = Project::empty();
    let mut shell = project.program("bash", &["-c", &commands.join("\n")]);
    shell.env("PATH", env::join_paths(folders).unwrap()).env("COLUMNS", "120");
    for role in ["AUTHOR", "COMMITTER"] {
        shell.env(format!("GIT_{role}_NAME"), "Test");
        shell.env(format!("GIT_{role}_EMAIL"), "test@example.com");
    }
    let outcome = Outcome::of(&mut shell);
    let output = outcome.stdout + &outcome.stderr;
    assert_shows(&output, &lines);
    output
}

fn assert_shows(output: &str, lines: &[&str]) {
    for line in lines.iter().filter(|line| !line.starts_with("$ ") && **line != "...") {
        assert_has(output, line);
    }
}

#[test]
#[ignore = "needs PyTorch's CUDA wheels"]
fn will_this_model_fit() {
    follow("Will this model fit?", &[Path::new(&python())]);
}

#[test]
#[ignore = "needs PyTorch's CUDA wheels"]
fn gate_my_pytorch_script_which_the_readme_quotes() {
    let output = follow("Gate my PyTorch script", &[Path::new(&python())]);
    let readme = fs::read_to_string(format!("{REPOSITORY}/README.md")).unwrap();
    assert_shows(&output, &console_lines(&readme));
}

#[test]
fn gate_my_candle_crate() {
    follow("Gate my candle crate", &[]);
}
