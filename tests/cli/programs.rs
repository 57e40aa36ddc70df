//! The `command` kind.

use std::process::Stdio;

use serde_json::Value;

use crate::support::*;

const MIB: f64 = 1_048_576.0;

/// A model that runs `job.sh`, with its placeholders as arguments.
pub fn script(text: &str, more: &str) -> Project {
    let argv = "['sh', 'job.sh', '{batch_size}', '{precision}', '{mode}', '{{{word}}}']";
    let project = Project::new(&format!(
        "[[model]]\nname = 'm'\nkind = 'command'\nparams = {{ argv = {argv}, word = 'a b;', env.N = '{{batch_size}}' }}\n{more}"
    ));
    project.write("job.sh", text);
    project
}

fn case(project: &Project, code: i32) -> Value {
    project.run(&["--format", "json"]).exits(code).json()["cases"][0].take()
}

/// Shell for a process that holds so many MiB for a moment.
fn holding(mib: u32) -> String {
    format!("dd if=/dev/zero bs={mib}M count=1 status=none | sleep 0.7")
}

#[test]
fn placeholders_reach_the_program_as_they_are_and_it_runs_once() {
    let project = script(
        "printf '%s|' \"$@\" \"$N\" >> seen",
        "batch_sizes = 7\nprecisions = 'bf16'\nmodes = 'train'",
    );
    project.run(&[]).exits(0);
    assert_eq!(project.read("seen"), "7|bf16|training|{a b;}|7|");
    project.predict(&[]).exits(3).prints("another program does its work");
    project.run(&["--set", "m.argv=['sh', '{wrod}']"]).exits(2).logs("`{wrod}` is neither a param");
}

#[test]
fn memory_is_counted_for_one_process_and_polled_over_several() {
    let memory = |text: &str| {
        let figure = case(&script(text, ""), 0)["metrics"]["process_memory"].take();
        (figure["value"].as_f64().unwrap() / MIB, figure["source"].as_str().unwrap().to_owned())
    };
    let (one, source) = memory("exec dd if=/dev/zero of=/dev/null bs=100M count=1");
    assert!((100.0..120.0).contains(&one) && source.starts_with("counted"), "{one} {source}");
    let (both, source) =
        memory(&format!("{} &\nsetsid sh -c '{}'\nwait", holding(60), holding(70)));
    assert!((130.0..150.0).contains(&both) && source.starts_with("polled"), "{both} {source}");
}

#[test]
fn the_target_and_pytorchs_own_error_both_make_an_oom() {
    assert_ended(
        &case(&script(&holding(200), "[target]\nmemory = '100 MiB'"), 0),
        "oom",
        "100 MiB",
    );
    let error =
        "echo 'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB' >&2; exit 1";
    assert_ended(&case(&script(error, ""), 0), "oom", "Tried to allocate 2.00 GiB");
    assert_ended(
        &case(&script("echo oops; exit 4", ""), 3),
        "crashed",
        "exited with status 4: oops",
    );
}

#[test]
fn own_metrics_work_in_thresholds_reports_and_diffs() {
    let job = |loss: &str, speed: u32| {
        format!(
            "printf '{{\"loss\": 9}}\\n{{\"loss\": {loss}, \"speed\": {speed}}}\\n' > \"$RUNNER_METRICS\""
        )
    };
    let metrics = "metrics.loss = { unit = '', better = 'lower', take = 'last' }\nmetrics.speed = { unit = '/s', better = 'higher' }";
    let project = script(
        &job("0.25", 1000),
        &format!("{metrics}\n[[threshold]]\nmetric = 'loss'\nmax = 0.3"),
    );
    project.commit("Start");
    project.run(&[]).exits(0).prints("1 pass");
    assert_has(&project.read("results/spec.md"), "| m | f32 | 0.25 | 1,000/s |");
    project.write("job.sh", job("0.5", 800));
    let diff = project
        .run(&["--against", "HEAD", "--max-pairs=6", "--format=json"])
        .exits(1)
        .json()["diff"]
        .take();
    for (metric, change) in [("loss", 1.0), ("speed", -0.2)] {
        let found = diff["changes"]
            .as_array()
            .unwrap()
            .iter()
            .find(|change| change["subject"] == metric)
            .unwrap();
        assert!(
            found["status"] == "regression"
                && (found["change"].as_f64().unwrap() - change).abs() < 1e-9,
            "{found}"
        );
    }
    project.write("job.sh", "echo nonsense > \"$RUNNER_METRICS\"");
    assert_ended(&case(&project, 3), "crashed", "line 1 of RUNNER_METRICS");
}

/// Leaves a process that has its own session and ignores SIGTERM, and then does `last`.
fn stubborn(last: &str, more: &str) -> (Project, impl Fn(&Project) -> u32 + use<>) {
    let start = "trap '' TERM\n(setsid sh -c 'echo $$ > pid; while :; do sleep 1; done' &)\nuntil [ -s pid ]; do sleep 0.01; done";
    let id = |project: &Project| {
        wait_for("its id", || {
            std::fs::read_to_string(project.path("pid")).ok()?.trim().parse().ok()
        })
    };
    (script(&format!("{start}\n{last}"), more), id)
}

#[test]
fn no_descendant_outlives_the_program_its_deadline_or_a_killed_runner() {
    let (project, id) = stubborn("exit 0", "");
    project.run(&[]).exits(0);
    assert_eq!(is_gone(id(&project)), Some(()));

    let (project, id) = stubborn("sleep 600", "measure.timeout = '2 s'");
    assert_ended(&case(&project, 3), "timeout", "2 s");
    assert_eq!(is_gone(id(&project)), Some(()));

    let (project, id) = stubborn("sleep 600", "");
    let mut parent = project
        .program(RUNNER, &["run", "spec.toml", "--device=cpu"])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let descendant = id(&project);
    parent.kill().unwrap();
    parent.wait().unwrap();
    wait_for("the descendant's end", || is_gone(descendant));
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

#[test]
fn two_cards_run_two_cases_at_once_and_each_case_records_its_own() {
    // Each case ends only once the other has begun.
    let project = script(
        "echo $CUDA_VISIBLE_DEVICES > $1.card\nuntil [ -s $((3 - $1)).card ]; do sleep 0.01; done",
        "batch_sizes = [1, 2]\nmeasure.timeout = '60 s'",
    );
    let mut command =
        project.program(RUNNER, &["run", "spec.toml", "--device=cuda:0,cuda:1", "--format=json"]);
    let run = Outcome::from(command.env("LD_LIBRARY_PATH", &*crate::gpu::NVML).output().unwrap())
        .exits(0)
        .json();
    let cards = ["1.card", "2.card"].map(|name| project.read(name).trim().to_owned());
    assert_ne!(cards[0], cards[1]);
    assert_eq!([&run["cases"][0]["gpu"], &run["cases"][1]["gpu"]], [&cards[0], &cards[1]]);
    assert_has(&project.read("results/spec.md"), " cuda:1 |");
}

#[test]
fn on_a_card_memory_is_nvmls_figure_for_any_descendant() {
    let project =
        script("sh -c 'echo $$ > holder; sleep 1'; rm holder", "[target]\nmemory = '1000 MiB'");
    let mut command = project.program(RUNNER, &["run", "spec.toml", "--device=cuda"]);
    command.env("LD_LIBRARY_PATH", &*crate::gpu::NVML).env("NVML_HOLDER", project.path("holder"));
    Outcome::from(command.output().unwrap()).exits(0);
    assert_eq!(
        [project.values("m", "process_memory"), project.values("m", "target_share")],
        [[500.0 * MIB], [0.5]]
    );
    assert_has(
        &project.read("results/spec.md"),
        "polled: NVML's figure for all of the program's processes",
    );
}

#[test]
#[ignore = "needs a `python` with PyTorch"]
fn the_pytorch_example_reports_its_own_steps_and_peak() {
    let project = Project::empty();
    project.runner(&["init", "--example=pytorch", "spec.toml"]).exits(0);
    project.run(&["--only=precision=f32"]).exits(0).prints("8 verdicts: 8 pass");
    let peaks: Vec<f64> = project.column("SELECT value FROM results WHERE metric = 'allocator_peak' AND params LIKE '%1024%' ORDER BY mode");
    // Training also holds the gradients and AdamW's two moments.
    let weights = 4.0 * (513.0 * 1024.0 + 1025.0 * 1034.0);
    assert!((weights..1.5 * weights).contains(&peaks[0]) && peaks[1] > 4.0 * weights, "{peaks:?}");
}
