//! The `command` kind.

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::*;

const MIB: f64 = 1_048_576.0;

/// A project whose model `m` runs the shell script `job`, with placeholders as its arguments.
///
/// `more_spec` follows the model's params, so it can add keys to the model or start a new table.
pub fn script(job: &str, more_spec: &str) -> Project {
    let argv = "['sh', 'job.sh', '{batch_size}', '{precision}', '{mode}', '{{{word}}}']";
    let project = Project::new(&format!(
        "[[model]]\n\
         name = 'm'\n\
         kind = 'command'\n\
         params = {{ argv = {argv}, word = 'a b;', env.N = '{{batch_size}}' }}\n\
         {more_spec}"
    ));
    project.write("job.sh", job);
    project
}

/// Runs the spec, and gives its first case as JSON.
fn run_case(project: &Project, exit_code: i32) -> Value {
    project.run(&["--format", "json"]).exits(exit_code).json()["cases"][0].take()
}

/// A shell command that holds this much memory for 2 s, which leaves a busy machine time to fill it.
fn hold_memory(mebibytes: u32) -> String {
    format!("dd if=/dev/zero bs={mebibytes}M count=1 status=none | sleep 2")
}

#[test]
fn placeholders_reach_the_program_as_they_are_and_it_runs_once() {
    let project = script(
        r#"printf '%s|' "$@" "$N" >> seen"#,
        "batch_sizes = 7\nprecisions = 'bf16'\nmodes = 'train'",
    );
    project.run(&[]).exits(0);
    assert_eq!(project.read("seen"), "7|bf16|training|{a b;}|7|");
    project.predict(&[]).exits(3).prints("another program does its work");
    project.run(&["--set", "m.argv=['sh', '{wrod}']"]).exits(2).logs("`{wrod}` is neither a param");
}

/// Checks that the job's memory is at most 20 MiB above what it holds, and how that was found.
#[track_caller]
fn assert_process_memory(job: &str, held_mebibytes: f64, method: &str) {
    let case = run_case(&script(job, ""), 0);
    let figure = &case["metrics"]["process_memory"];
    let mebibytes = figure["value"].as_f64().unwrap() / MIB;
    assert!((held_mebibytes..held_mebibytes + 20.0).contains(&mebibytes), "{figure}");
    assert!(figure["source"].as_str().unwrap().starts_with(method), "{figure}");
}

#[test]
fn memory_is_counted_for_one_process_and_polled_over_several() {
    let one_process = "exec dd if=/dev/zero of=/dev/null bs=100M count=1";
    assert_process_memory(one_process, 100.0, "counted");
    let several = format!("{} &\nsetsid sh -c '{}'\nwait", hold_memory(60), hold_memory(70));
    assert_process_memory(&several, 130.0, "polled");
}

#[test]
fn the_target_and_pytorchs_own_error_both_make_an_oom() {
    let over_target = script(&hold_memory(200), "[target]\nmemory = '100 MiB'");
    assert_ended(&run_case(&over_target, 0), "oom", "100 MiB");

    let error = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB";
    let like_pytorch = script(&format!("echo '{error}' >&2; exit 1"), "");
    assert_ended(&run_case(&like_pytorch, 0), "oom", "Tried to allocate 2.00 GiB");

    let other_failure = script("echo oops; exit 4", "");
    assert_ended(&run_case(&other_failure, 3), "crashed", "exited with status 4: oops");
}

/// A job that reports a first loss of 9, and then this loss and this speed.
fn reporting_job(loss: f64, speed: u32) -> String {
    let first_line = r#"{"loss": 9}"#;
    let second_line = format!(r#"{{"loss": {loss}, "speed": {speed}}}"#);
    format!(r#"printf '{first_line}\n{second_line}\n' > "$RUNNER_METRICS""#)
}

#[track_caller]
fn assert_regression(diff: &Value, metric: &str, expected_change: f64) {
    let changes = diff["changes"].as_array().unwrap();
    let change = changes.iter().find(|change| change["subject"] == metric).unwrap();
    assert_eq!(change["status"], "regression", "{change}");
    assert!((change["change"].as_f64().unwrap() - expected_change).abs() < 1e-9, "{change}");
}

#[test]
fn own_metrics_work_in_thresholds_reports_and_diffs() {
    let project = script(
        &reporting_job(0.25, 1000),
        "metrics.loss = { unit = '', better = 'lower', take = 'last' }
         metrics.speed = { unit = '/s', better = 'higher' }
         [[threshold]]
         metric = 'loss'
         max = 0.3",
    );
    project.commit("Start");
    project.run(&[]).exits(0).prints("1 pass");
    assert_has(&project.read("results/spec.md"), "| m | f32 | 0.25 | 1,000/s |");

    project.write("job.sh", reporting_job(0.5, 800));
    let run = project.run(&["--against", "HEAD", "--max-pairs=6", "--format=json"]).exits(1).json();
    assert_regression(&run["diff"], "loss", 1.0);
    assert_regression(&run["diff"], "speed", -0.2);

    project.write("job.sh", r#"echo nonsense > "$RUNNER_METRICS""#);
    assert_ended(&run_case(&project, 3), "crashed", "line 1 of RUNNER_METRICS");
}

/// A job that starts a daemon, and then runs `last_command`.
///
/// The daemon has its own session, ignores SIGTERM, and writes its process id to the file `pid`.
fn job_with_daemon(last_command: &str) -> String {
    format!(
        "trap '' TERM
         (setsid sh -c 'echo $$ > pid; while :; do sleep 1; done' &)
         until [ -s pid ]; do sleep 0.01; done
         {last_command}"
    )
}

fn wait_for_daemon_id(project: &Project) -> u32 {
    wait_for("the daemon's id", || {
        let text = std::fs::read_to_string(project.path("pid")).ok()?;
        text.trim().parse().ok()
    })
}

#[test]
fn no_descendant_outlives_the_program() {
    let project = script(&job_with_daemon("exit 0"), "");
    project.run(&[]).exits(0);
    assert!(is_gone(wait_for_daemon_id(&project)));
}

#[test]
fn no_descendant_outlives_the_programs_deadline() {
    let project = script(&job_with_daemon("sleep 600"), "measure.timeout = '2 s'");
    assert_ended(&run_case(&project, 3), "timeout", "2 s");
    assert!(is_gone(wait_for_daemon_id(&project)));
}

#[test]
fn no_descendant_outlives_a_killed_runner() {
    let project = script(&job_with_daemon("sleep 600"), "");
    let mut command = project.program(RUNNER, &["run", "spec.toml", "--device=cpu"]);
    let mut runner = command.stderr(Stdio::null()).spawn().unwrap();
    let daemon = wait_for_daemon_id(&project);
    runner.kill().unwrap();
    runner.wait().unwrap();
    wait_until("the daemon's end", || is_gone(daemon));
}

#[test]
fn ending_what_a_program_left_running_is_no_part_of_its_latency() {
    let project = script(&job_with_daemon("exit 0"), "");
    let case = run_case(&project, 0);
    let wall_time: f64 = project.column("SELECT wall_time FROM cases")[0];
    // The daemon ignores SIGTERM, so it is killed a whole second after the program's end.
    assert!(metric_value(&case, "latency") <= wall_time - 1.0, "{wall_time} s for {case:#}");
}

#[test]
fn a_program_that_signals_its_own_group_does_not_reach_the_worker() {
    script("sleep 600 & trap '' TERM; kill 0", "").run(&[]).exits(0).prints("1 ok");

    let killed = script(&job_with_daemon("kill -KILL 0"), "");
    assert_ended(&run_case(&killed, 3), "crashed", "the program was killed by SIGKILL");
    assert!(is_gone(wait_for_daemon_id(&killed)));

    let stopped = script(&job_with_daemon("kill -STOP 0"), "measure.timeout = '2 s'");
    assert_ended(&run_case(&stopped, 3), "timeout", "2 s");
    assert!(is_gone(wait_for_daemon_id(&stopped)));
}

#[test]
fn a_program_can_start_a_session() {
    // In a group's leader, `setsid` would fork and exit 0 at once.
    let project = script("exec setsid sh -c 'sleep 0.2; exit 7'", "");
    assert_ended(&run_case(&project, 3), "crashed", "status 7");
}

#[test]
fn a_program_does_not_outlive_a_killed_worker() {
    // The worker reads the program's output only after it has told the parent of the program.
    let job = "sleep 600 & echo $! > pid; head -c 1000000 /dev/zero; kill -KILL $PPID; wait";
    let project = script(job, "");
    assert_ended(&run_case(&project, 3), "crashed", "killed by SIGKILL");
    let child = wait_for_daemon_id(&project);
    wait_until("the end of the program's child", || is_gone(child));
}

#[test]
fn a_program_that_cannot_start_fails_before_anything_runs() {
    let project = script("", "");
    for (argv, message) in [
        ("no-such-program", "no program `no-such-program` on the PATH"),
        ("./job.sh", "is not executable"),
        ("job.sh", "write `./job.sh`"),
        ("sh job.sh", "no shell splits"),
    ] {
        project.run(&["--set", &format!("m.argv={argv}")]).exits(2).logs(message);
    }
    assert!(!project.path("results").exists());
}

/// `runner run spec.toml`, with a stand-in for NVML that shows two cards.
fn run_with_fake_nvml(project: &Project, flags: &[&str]) -> Command {
    let mut command = project.program(RUNNER, &["run", "spec.toml"]);
    command.args(flags).env("LD_LIBRARY_PATH", &*crate::gpu::NVML);
    command
}

#[test]
fn two_cards_run_two_cases_at_once_and_each_case_records_its_own() {
    // Each case ends only once the other has begun. `$1` is its batch size.
    let project = script(
        "echo $CUDA_VISIBLE_DEVICES > $1.card\nuntil [ -s $((3 - $1)).card ]; do sleep 0.01; done",
        "batch_sizes = [1, 2]\nmeasure.timeout = '60 s'",
    );
    let mut command = run_with_fake_nvml(&project, &["--device=cuda:0,cuda:1", "--format=json"]);
    let run = Outcome::from(command.output().unwrap()).exits(0).json();

    let first_card = project.read("1.card");
    let second_card = project.read("2.card");
    assert_ne!(first_card, second_card);
    assert_eq!(run["cases"][0]["gpu"], first_card.trim());
    assert_eq!(run["cases"][1]["gpu"], second_card.trim());
    assert_has(&project.read("results/spec.md"), " cuda:1 |");
}

#[test]
fn on_a_card_memory_is_nvmls_figure_for_any_descendant() {
    // The stand-in for NVML says that the process named in the file `holder` has 500 MiB.
    let project =
        script("sh -c 'echo $$ > holder; sleep 1'; rm holder", "[target]\nmemory = '1000 MiB'");
    let mut command = run_with_fake_nvml(&project, &["--device=cuda"]);
    command.env("NVML_HOLDER", project.path("holder"));
    Outcome::from(command.output().unwrap()).exits(0);

    assert_eq!(project.values("m", "process_memory"), [500.0 * MIB]);
    assert_eq!(project.values("m", "target_share"), [0.5]);
    let report = project.read("results/spec.md");
    assert_has(&report, "polled: NVML's figure for all of the program's processes");
}

#[test]
#[ignore = "needs a `python` with PyTorch"]
fn the_pytorch_example_reports_its_own_steps_and_peak() {
    let project = Project::empty();
    project.runner(&["init", "--example=pytorch", "spec.toml"]).exits(0);
    project.run(&["--only=precision=f32"]).exits(0).prints("8 verdicts: 8 pass");
    let peaks: Vec<f64> = project.column(
        "SELECT value FROM results WHERE metric = 'allocator_peak' AND params LIKE '%1024%' \
         ORDER BY mode",
    );
    let inference_peak = peaks[0];
    let training_peak = peaks[1];
    let weight_bytes = 4.0 * (513.0 * 1024.0 + 1025.0 * 1034.0);
    assert!((weight_bytes..1.5 * weight_bytes).contains(&inference_peak), "{peaks:?}");
    // Training also holds the gradients and AdamW's two moments.
    assert!(training_peak > 4.0 * weight_bytes, "{peaks:?}");
}
