//! Each way in which a case can end, and each exit code.

use crate::support::*;

#[test]
fn printing_a_backtrace_does_not_make_a_panic_an_oom() {
    let project = Project::new(&format!(
        "[target]\nmemory = '100 KiB'\n{}",
        synthetic("m", "fault = 'panic'")
    ));
    let mut command = project.program(RUNNER, &["run", "spec.toml", "--device=cpu"]);
    Outcome::of(command.env("RUST_BACKTRACE", "1")).exits(3).logs("crashed: panic");
}

#[test]
fn every_fault_is_an_outcome_with_a_reason_and_the_run_goes_on() {
    let faults = ["panic", "error", "abort", "exit"]
        .map(|fault| synthetic(fault, &format!("fault = '{fault}'")));
    let hang = synthetic("hang", "fault = 'hang'") + "measure.timeout = '2 s'\n";
    let project = Project::new(&[faults.concat(), hang, synthetic("fine", "")].concat());
    let run = project.run(&["--format", "json"]).exits(3).json();
    let cases = &run["cases"];
    assert_ended(&cases[0], "crashed", "panic: the spec asked for a panic, while warming up");
    assert_ended(&cases[1], "crashed", "the spec asked for an error");
    assert_ended(&cases[2], "crashed", "killed by SIGABRT");
    assert_ended(&cases[3], "crashed", "exited with status 7");
    assert_ended(&cases[4], "timeout", "`timeout` of 2 s, while warming up");
    assert_ended(&cases[5], "ok", "");
    project.runner(&["show", DB, "--only", "model=panic"]).exits(0).prints("panicked at");
}

#[test]
fn not_fitting_is_a_result_and_the_limit_is_exact() {
    let spec = "[target]\nmemory = '10 MiB'\noverhead = '2 MiB'\n".to_owned()
        + &synthetic("m", "spike_bytes = 1048576")
        + "batch_sizes = [5, 6, 7, 8, 4]\n";
    let run = Project::new(&spec).run(&["--format", "json"]).exits(0).json();
    // The workload's own few bytes put each case just past a whole number of MiB.
    let fits: Vec<_> =
        run["cases"].as_array().unwrap().iter().map(|case| case["fit"].as_str()).collect();
    assert_eq!(fits, [Some("safe"), Some("tight"), Some("critical"), None, Some("safe")]);
    assert_ended(&run["cases"][3], "oom", "it had reached 8 MiB plus 2 MiB of overhead");
}

#[test]
fn a_model_far_beyond_the_machine_is_oom_without_a_target() {
    let spec =
        "[[model]]\nkind = 'dqn'\nsweep.hidden = [[64, 100000000000], [64, 9000000000000000000]]";
    let run = Project::new(spec).run(&["--format", "json"]).exits(0).json();
    assert_ended(&run["cases"][0], "oom", "this machine's own memory");
    assert_ended(&run["cases"][1], "oom", "while loading");
}

#[test]
fn a_run_of_only_unsupported_cases_exits_3() {
    let project = Project::new(&(synthetic("m", "") + "modes = ['inference', 'training']"));
    project.run(&[]).exits(0).prints("1 ok, 1 unsupported");
    project.run(&["--only", "mode=training"]).exits(3).prints("nothing to train");
}

#[cfg(not(feature = "cuda"))]
#[test]
fn a_missing_gpu_is_never_replaced_silently() {
    let project =
        Project::new(&(synthetic("pinned", "") + "device = 'cuda'\n" + &synthetic("free", "")));
    project.runner(&["run", "spec.toml", "--device", "cuda"]).exits(2).logs("--features cuda");
    assert!(!project.path("results").exists());
    let auto = project.runner(&["run", "spec.toml"]).exits(0).prints("pinned to `cuda`");
    assert!(auto.stderr.starts_with("No usable GPU: measuring on the CPU"), "{}", auto.stderr);
    assert_has(&project.read("results/spec.md"), "These figures are from a CPU");
}

#[test]
fn thresholds_decide_between_0_and_1() {
    let spec = synthetic("m", "spike_bytes = 2000000")
        + "[[threshold]]\nname = 'small'\nmetric = 'peak_memory'\nmax = '1 MiB'\n";
    let project = Project::new(&spec);
    project.run(&[]).exits(1).prints("What fails the run");
    project.run(&["--set", "m.spike_bytes=1000"]).exits(0);
    project.write("spec.toml", format!("{spec}level = 'warn'"));
    project.run(&["--strict"]).exits(0).prints("1 warn");
    project.write("spec.toml", format!("{spec}where.device = 'cuda'"));
    project.run(&[]).exits(0).prints("1 skipped");
    project.run(&["--strict"]).exits(1);
}

#[test]
fn a_crash_outranks_a_failed_threshold() {
    let spec =
        synthetic("m", "fault = 'abort'") + "[[threshold]]\nmetric = 'peak_memory'\nmax = '1 MiB'";
    Project::new(&spec).run(&[]).exits(3).prints("1 fail");
}

#[test]
fn bad_usage_exits_2_and_leaves_nothing() {
    let project = Project::new(&synthetic("m", ""));
    project.run(&["--only", "modle=m"]).exits(2).logs("did you mean `model`?");
    project.run(&["--set", "m.nothing=1"]).exits(2).logs("unknown synthetic param `nothing`");
    project.run(&["--label", "12"]).exits(2).logs("run's id");
    project.run(&["--db", "results/x.md"]).exits(2).logs("a report would replace");
    project.runner(&["run", "absent.toml"]).exits(2).logs("cannot read the spec absent.toml");
    project.write("spec.toml", "[[model]]\nkind = 'dqm'");
    project.run(&[]).exits(2).logs("--> spec.toml:2:8");
    assert!(!project.path("results").exists());
}

#[test]
fn a_model_that_prints_breaks_nothing_and_its_log_keeps_the_end() {
    let project = Project::new(&synthetic("m", "print_lines = 20000, fault = 'exit'"));
    assert!(!project.run(&[]).exits(3).stdout.contains("synthetic step"));
    let shown = project.runner(&["show", DB]).exits(0).prints("line 20000 of").stdout;
    assert!(!shown.contains("line 1 of"));
    assert!(shown.len() < 90_000, "{}", shown.len());
}

#[test]
fn a_timing_from_too_few_samples_is_marked_and_passes_no_threshold() {
    let spec = synthetic("m", "step_ms = 30")
        + "measure.max_time = '10 ms'\n[[threshold]]\nmetric = 'latency'\nmax = '10 s'";
    let project = Project::new(&spec);
    let run = project.run(&["--format", "json"]).exits(0).json();
    assert_eq!(run["cases"][0]["metrics"]["latency"]["few_samples"], true);
    assert_has(run["cases"][0]["notes"][0].as_str().unwrap(), "cut short by the max_time of 10 ms");
    assert_eq!(run["verdicts"][0]["verdict"], "inconclusive");
    assert_has(&project.read("results/spec.md"), "| ≈");
}
