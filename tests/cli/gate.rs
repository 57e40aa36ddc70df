//! The gate as a whole: real programs that get worse in ways that a diff has to notice.

use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::support::*;

const STRICTLY: [&str; 6] =
    ["--against", "HEAD", "--strict-diff", "--memory-only", "--format", "json"];

/// A `command` with this `argv`, in TOML, which declares the metric `loss`.
fn command(argv: &str) -> String {
    format!("[[model]]\nname = 'm'\nkind = 'command'\nparams.argv = {argv}\nmetrics.loss = {{}}\n")
}

/// A script that logs these values of `loss`.
fn logging(losses: &str) -> String {
    format!(
        "#!/bin/sh\nfor v in {losses}; do echo \"{{\\\"loss\\\": $v}}\"; done >> \"$RUNNER_METRICS\"\n"
    )
}

fn causes_of_gaps(diff: &Value) -> Vec<&str> {
    diff["unchecked"].as_array().unwrap().iter().map(|gap| gap["cause"].as_str().unwrap()).collect()
}

#[test]
fn a_step_too_slow_for_enough_samples_fails_its_threshold() {
    let threshold = "[[threshold]]\nmetric = 'latency'\nmax = '10 ms'\n";
    let measure = "[measure]\nwarmup = 0\nmax_time = '50 ms'\n";
    Project::new(&format!("{measure}{}{threshold}", synthetic("m", "step_ms = 100")))
        .run(&[])
        .exits(1);
    Project::new(&(command("['sleep', '0.1']") + threshold)).run(&[]).exits(1);
}

#[test]
fn a_loss_that_is_worse_at_every_step_or_vanishes_fails_a_diff_and_shows_in_history() {
    let project = Project::new(&command("['sh', 'p.sh']"));
    for losses in ["4 3 2.5 2", "6 4.5 3.75 3", ""] {
        project.write("p.sh", logging(losses));
        project.run(&[]).exits(0);
    }
    project.runner(&["diff", DB, "--base", "1", "--new", "2"]).exits(1).prints("+50%");
    project.runner(&["diff", DB, "--base", "1"]).exits(1).prints("the new run has no value");
    project.runner(&["history", DB, "--metric", "loss"]).exits(0).prints("stepped: worse");
}

#[test]
fn a_program_that_holds_a_fifth_more_fails_and_an_unchanged_one_passes_strictly() {
    let holding = |mebibytes: u32| {
        command(&format!("['dd', 'if=/dev/zero', 'of=/dev/null', 'count=1', 'bs={mebibytes}M']"))
    };
    let project = Project::new(&holding(100));
    project.commit("first");
    let unchanged = project.run(&STRICTLY).exits(0).json();
    assert_eq!(unchanged["cases"][0]["repeats"].as_array().unwrap().len(), 1);

    project.write("spec.toml", holding(120));
    let grown = project.run(&STRICTLY).exits(1).json();
    assert_eq!(grown["diff"]["changes"][0]["subject"], "process_memory");
}

#[test]
fn a_wrapper_with_processes_of_its_own_hides_no_growth() {
    let script = |mebibytes: u32| {
        format!("sleep 0.1; exec dd if=/dev/zero of=/dev/null count=1 bs={mebibytes}M")
    };
    let project = Project::new(&command("['sh', 'p.sh']"));
    project.write("p.sh", script(100));
    project.commit("first");
    project.write("p.sh", script(120));
    project.run(&["--against", "HEAD", "--memory-only"]).exits(1).prints("process_memory");
}

#[test]
fn a_renamed_model_is_named_as_not_checked_and_fails_only_a_strict_diff() {
    let project = Project::new(&(synthetic("keep", "") + &synthetic("net", "")));
    project.commit("first");
    project.write("spec.toml", synthetic("keep", "") + &synthetic("net-v2", ""));
    let ordinary = project.run(&["--against", "HEAD", "--memory-only"]).exits(0);
    ordinary.prints("Removed, renamed or left out: net f32 inference batch 1.");
    let run = project.run(&STRICTLY).exits(3).json();
    assert_eq!(causes_of_gaps(&run["diff"]), ["removed"]);

    let stored = ["diff", DB, "--base", "3", "--strict", "--memory-only"];
    for format in ["text", "markdown", "html"] {
        let diff = project.runner(&[&stored[..], &["--format", format]].concat());
        diff.exits(3).prints("Not checked").prints("not everything was checked");
    }
    project.runner(&[&stored[..], &["--allow", "model=net"]].concat()).exits(0).prints("(allowed)");
}

#[test]
fn too_few_pairs_are_accepted_and_fail_a_strict_diff() {
    let project = Project::new(&synthetic("m", "step_ms = 0"));
    project.commit("first");
    let flags = ["--against", "HEAD", "--max-pairs", "2"];
    project.run(&flags).exits(0);
    project
        .run(&[&flags[..], &["--strict-diff"]].concat())
        .exits(3)
        .prints("Timings without a decision");
}

#[test]
fn a_program_that_both_sides_share_is_a_gap_however_it_is_named() {
    let installed = Project::empty();
    installed.write("bench", logging("1"));
    installed.set_mode("bench", 0o755);
    installed.write("script", logging("1"));
    let folder = installed.path("").display().to_string();

    let project = Project::new("");
    project.write("p.sh", logging("1"));
    project.write("settings.txt", "");
    symlink(installed.path("bench"), project.path("link")).unwrap();
    // Git ignores this folder.
    project.write("results/built", logging("1"));
    project.set_mode("results/built", 0o755);
    let tree = project.path("").display().to_string();

    for spec in [
        command("['./results/built']"),
        command("['./link']"),
        command(&format!("['{folder}bench']")),
        command(&format!("['env', 'A=1', '{folder}bench']")),
        command(&format!("['sh', '{folder}script']")),
        command(&format!("['sh', '{tree}p.sh']")),
        command(&format!("['sh', '-c', 'sh \"{tree}p.sh\"']")),
        command(&format!("['sh', 'p.sh', '{tree}settings.txt']")),
        command("['sh', 'p.sh']") + &format!("params.cwd = '{tree}'"),
        command("['bench']") + &format!("params.env.PATH = '{folder}'"),
        command("['timeout', '9', 'bench']") + &format!("params.env.PATH = '{folder}:/usr/bin'"),
        command("['sh', '-c', 'bench --fast']") + &format!("params.env.PATH = '{folder}:/usr/bin'"),
        command(r#"['sh', '-c', '"$D/bench"']"#) + &format!("params.env.D = '{folder}'"),
        command(r#"['sh', '-c', 'cd "$D" && sh script']"#) + &format!("params.env.D = '{folder}'"),
        command("['true']") + &format!("params.cwd = '{tree}'"),
        command("['true']") + &format!("params.env.PYTHONPATH = '{folder}'"),
    ] {
        project.write("spec.toml", &spec);
        project.commit("another name");
        let warned = project.run(&["--against", "HEAD", "--memory-only"]).exits(0);
        warned.prints("For m, both sides use the same").logs("both sides use the same");
        let run = project.run(&STRICTLY).exits(3).json();
        assert_eq!(causes_of_gaps(&run["diff"]), ["shared_code"], "{spec}");
    }
    // The stored runs still know.
    project
        .runner(&["diff", DB, "--base", "1", "--new", "2", "--strict", "--memory-only"])
        .exits(3);
}

#[test]
fn an_interpreter_or_a_data_file_that_both_sides_share_is_no_gap() {
    let installed = Project::empty();
    installed.write("launch", "#!/bin/sh\nsh \"$1\"\n");
    installed.set_mode("launch", 0o755);
    installed.write("data.csv", "");
    let folder = installed.path("").display().to_string();

    let project = Project::new("");
    project.write("p.sh", logging("1"));
    for argv in
        [format!("['sh', 'p.sh', '{folder}data.csv']"), format!("['{folder}launch', 'p.sh']")]
    {
        project.write("spec.toml", command(&argv));
        project.commit("another name");
        project.run(&STRICTLY).exits(0);
    }
}

#[test]
fn history_marks_growth_that_each_diff_lets_through() {
    let project = Project::new(&synthetic("m", "step_ms = 0"));
    for bytes in [10_000_000, 10_090_000, 10_180_000] {
        project.run(&["--set", &format!("m.resident_bytes={bytes}")]).exits(0);
    }
    project.runner(&["diff", DB, "--base", "2", "--memory-only", "--strict"]).exits(0);
    let history = project.runner(&["history", DB, "--metric", "peak_memory"]).exits(0);
    history.prints("crept: worse, +1.8% since #1").prints("by slow creep in 1");
}
