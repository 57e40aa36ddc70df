//! Nothing is lost: kills, `--resume`, disks that refuse, and databases old and damaged.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::Instant;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::http::{Server, reply};
use crate::pretrained::pretrained;
use crate::programs::script;
use crate::support::*;

fn start(project: &Project, flags: &[&str]) -> Child {
    let mut command =
        project.program(RUNNER, &[&["run", "spec.toml", "--device=cpu"], flags].concat());
    command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// Short cases of three kinds. The command leaves a process behind in a session of its own.
fn project_to_kill() -> Project {
    let rest_of_spec = "
        batch_sizes = [1, 2]
        [[model]]
        name = 's'
        kind = 'synthetic'
        params = { spike_bytes = 1000, step_ms = 0 }
        batch_sizes = { to = 512 }
        [[model]]
        kind = 'dqn'
        modes = ['inference', 'training']
        [measure]
        max_samples = 2
        [[threshold]]
        metric = 'peak_memory'
        max = '100 KiB'
        level = 'warn'
    ";
    script("(setsid sleep 600 &); sleep 0.02", rest_of_spec)
}

/// The outcomes, figures and verdicts that every run of [`project_to_kill`] has to repeat.
fn repeatable_results(project: &Project) -> Vec<String> {
    let mut rows = project.column(
        "SELECT run_id || model || mode || batch_size || outcome
                || iif(metric = 'latency', '', value)
         FROM results
         WHERE metric IN ('parameters', 'latency') OR (model = 's' AND metric = 'peak_memory')
         ORDER BY 1",
    );
    rows.extend(
        project.column("SELECT model || mode || batch_size || verdict FROM verdicts ORDER BY 1"),
    );
    rows
}

fn wait_until_no_process_works_in(project: &Project) {
    let folder = project.path("").canonicalize().unwrap();
    let works_there =
        |pid: u32| fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|cwd| cwd == folder);
    wait_until("the last process", || !processes().any(works_there));
}

/// `RUNNER_KILLS=100` makes it the long check.
#[test]
fn a_kill_at_any_moment_leaves_a_sound_database_and_no_process_and_resumes_to_the_whole() {
    let undisturbed = project_to_kill();
    let started = Instant::now();
    undisturbed.run(&[]).exits(0);
    let duration = started.elapsed();
    let expected = repeatable_results(&undisturbed);

    let kills = std::env::var("RUNNER_KILLS").map_or(8, |kills| kills.parse().unwrap());
    let mut rng = SmallRng::seed_from_u64(0);
    for _ in 0..kills {
        let project = project_to_kill();
        let mut parent = start(&project, &[]);
        std::thread::sleep(duration.mul_f64(rng.random()));
        parent.kill().unwrap();
        parent.wait().unwrap();
        wait_until_no_process_works_in(&project);

        if project.path(DB).exists() {
            project.runner(&["history", DB]).exits(0);
        }
        project.run(&["--resume"]).exits(0);
        assert_eq!(project.column::<String>("PRAGMA integrity_check"), ["ok"]);
        assert_eq!(repeatable_results(&project), expected);
    }
}

const WAITING_JOB: &str = r#"
trap '' TERM
[ $1 = 1 ] && exit
touch "$HERE/began"
until [ -e "$HERE/go" ]; do sleep 0.02; done
"#;

/// Two cases, of which the second waits for the file `go`.
fn waiting_project() -> Project {
    let project = script("", "batch_sizes = [1, 2]");
    project.write("job.sh", format!("HERE='{}'{WAITING_JOB}", project.path("").display()));
    project
}

/// Starts a run of [`waiting_project`], and returns once its first case is stored.
fn start_and_reach_second_case(project: &Project, flags: &[&str]) -> Child {
    let parent = start(project, flags);
    wait_until("the second case", || project.path("began").exists());
    parent
}

#[test]
fn resume_refuses_a_run_that_is_going_or_whose_spec_code_or_device_has_changed() {
    let project = waiting_project();
    let mut parent = start_and_reach_second_case(&project, &[]);
    project.run(&["--resume"]).exits(2).logs("run #1 is still going");
    project.run(&["--only=batch_size=1"]).exits(0).logs("another run is writing to this database");
    parent.kill().unwrap();
    parent.wait().unwrap();
    for (name, why) in [("spec.toml", "the spec has changed"), ("job.sh", "the code has changed")] {
        let text = project.read(name);
        project.write(name, format!("{text}\n# edited"));
        project.run(&["--resume"]).exits(2).logs(why);
        project.write(name, text);
    }
    let mut on_a_card = project.program(RUNNER, &["run", "spec.toml", "--resume", "--device=cuda"]);
    Outcome::of(on_a_card.env("LD_LIBRARY_PATH", &*crate::gpu::NVML))
        .exits(2)
        .logs("the device has changed");
    project.write("go", "");
    project
        .run(&["--resume"])
        .exits(0)
        .logs("Resuming run #1, with 1 case left")
        .prints("2 cases: 2 ok");
    project.run(&["--resume"]).exits(0).logs("0 cases left");
    assert_eq!(
        project.column::<u64>("SELECT run_id FROM results WHERE metric = 'latency' ORDER BY 1"),
        [1, 1, 2]
    );
}

#[test]
fn a_second_ctrl_c_ends_at_once_and_a_comparison_resumes_on_both_sides() {
    let against = ["--against", "HEAD", "--max-pairs=1"];
    let project = waiting_project();
    project.commit("Start");
    let mut parent = start_and_reach_second_case(&project, &against);
    // The program ignores SIGTERM, so one signal alone would take a second to end the run.
    // The two signals differ, because two of the same kind could merge.
    signal(parent.id(), libc::SIGINT);
    signal(parent.id(), libc::SIGTERM);
    assert_eq!(parent.wait().unwrap().code(), Some(130));
    assert!(!project.path("results/spec.md").exists());
    project.write("go", "");
    project.run(&["--resume"]).exits(2).logs("it had --against");
    project.run(&[&against[..], &["--resume"]].concat()).exits(0).prints("2 cases compared");
    assert_eq!(
        project.column::<u64>("SELECT run_id FROM results WHERE metric = 'latency' ORDER BY 1"),
        [1, 1, 2, 2]
    );
}

/// Runs `runner` after the shell command `limits`.
fn limited(project: &Project, limits: &str, arguments: &[&str]) -> Outcome {
    let script = format!("{limits}; exec \"$@\"");
    let mut bash = project.program("bash", &["-c", &script, "bash", RUNNER]);
    Outcome::of(bash.args(arguments))
}

#[test]
fn a_disk_that_fills_keeps_what_was_stored_and_the_last_report() {
    let project =
        Project::new(&(synthetic("m", "print_lines = 100") + "batch_sizes = { to = 128 }"));
    project.run(&["--only=batch_size=1"]).exits(0);
    let report = project.read("results/spec.html");
    limited(&project, "ulimit -f 200", &["run", "spec.toml", "--device=cpu"])
        .exits(2)
        .logs("the cases stored so far are safe");
    assert!((2..9).contains(&project.values("m", "latency").len()));
    limited(&project, "ulimit -f 4", &["report", DB]).exits(2).logs("the results are safe");
    assert!(project.read("results/spec.html") == report);
    assert_eq!(fs::read_dir(project.path("results")).unwrap().count(), 3);
    project.run(&["--resume"]).exits(0).prints("8 cases: 8 ok");
}

#[test]
fn a_read_only_folder_can_be_read_and_refuses_a_run_at_once() {
    let project = Project::new(&synthetic("m", ""));
    project.run(&[]).exits(0);
    fs::copy(RUNNER, project.path("runner")).unwrap();
    project.set_mode("", 0o755);
    project.set_mode(DB, 0o666);
    project.set_mode("results", 0o555);
    let as_a_user = |arguments: &[&str]| {
        let mut command = project.program(project.path("runner"), arguments);
        if rustix::process::geteuid().is_root() {
            let nobody = 65534;
            command.uid(nobody);
        }
        // Another test's child may still hold the copy open for writing.
        Outcome::from(wait_for("the copy to start", || command.output().ok()))
    };
    as_a_user(&["show", DB]).exits(0).prints("peak_memory");
    as_a_user(&["run", "spec.toml"]).exits(2).logs("check its permissions and its folder's");
    as_a_user(&["report", DB]).exits(2).logs("--out DIR");
    project.set_mode("results", 0o755);
}

#[test]
fn a_damaged_database_is_named_and_left_alone() {
    let project = Project::new(&synthetic("m", ""));
    project.run(&[]).exits(0);
    let sound = fs::read(project.path(DB)).unwrap();
    // Overwrites the second page.
    let mut scribbled = sound.clone();
    scribbled[4096..8192].fill(0x55);
    for bytes in [&scribbled, &sound[..sound.len() / 2]] {
        project.write(DB, bytes);
        project.run(&[]).exits(2).logs("it is damaged");
        project.runner(&["show", DB]).exits(2).logs("it is damaged");
        assert!(fs::read(project.path(DB)).unwrap() == bytes);
    }
}

/// Ten values for each of eight params.
fn spec_with_too_many_cases() -> String {
    let params = [
        "inputs",
        "hidden",
        "actions",
        "seed",
        "accumulate",
        "train_steps",
        "learning_rate",
        "weight_decay",
    ];
    let mut spec = String::from("[[model]]\nkind = 'dqn'\n");
    for param in params {
        spec += &format!("sweep.{param} = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]\n");
    }
    spec
}

/// Each of 10,000 cases repeats a list of 10,000 widths.
fn spec_with_too_much_in_params() -> String {
    let widths = [1; 10_000];
    let seeds = Vec::from_iter(0..10_000);
    format!("[[model]]\nkind = 'dqn'\nparams.hidden = {widths:?}\nsweep.seed = {seeds:?}")
}

fn shell_command_spec(line: &str) -> String {
    format!("[[model]]\nkind = 'command'\nparams.argv = ['sh', '-c', '{line}']")
}

#[test]
fn input_past_a_limit_is_refused_within_little_memory_and_time() {
    let project = Project::empty();
    project.write("sweep.toml", spec_with_too_many_cases());
    project.write("wide.toml", spec_with_too_much_in_params());
    project.write("deep.toml", format!("a = {}", "[".repeat(1 << 20)));
    project.write("config.toml", pretrained("m", "/dev/zero", ""));
    project.write("line.toml", shell_command_spec(r#"truncate -s 8G "$RUNNER_METRICS""#));
    project.write("log.toml", shell_command_spec("yes | head -c 300M; exit 1"));
    let url = Server::start(|_| reply(200, "", &vec![b' '; 17 << 20])).url;
    let ollama =
        format!("[[model]]\nkind = 'ollama'\nparams = {{ endpoint = '{url}', tag = 'a' }}");
    project.write("reply.toml", ollama);

    let run = |spec| {
        limited(&project, "ulimit -d 200000 -t 10", &["run", spec, "--device=cpu", "--db", DB])
    };
    run("/dev/zero").exits(2).logs("limit of 4 MiB");
    run("sweep.toml").exits(2).logs("limit of 100,000 cases");
    run("wide.toml").exits(2).logs("limit of 64 MiB");
    run("deep.toml").exits(2).logs("invalid TOML");
    run("config.toml").exits(2).logs("limit of 16 MiB");
    run("line.toml").exits(3).logs("limit of 1 MiB");
    run("reply.toml").exits(3).logs("limit of 16 MiB");
    run("log.toml").exits(3).logs("exited with status 1");
    assert_eq!(project.column::<u64>("SELECT max(length(log)) FROM cases"), [64 << 10]);
}

/// The rows that both views have for run 1.
fn rows_of_first_run(project: &Project) -> Vec<String> {
    let mut rows = project.column(
        "SELECT json_array(model, precision, mode, batch_size, params,
                           outcome, metric, value, unit, source)
         FROM results WHERE run_id = 1",
    );
    rows.extend(project.column(
        "SELECT json_array(threshold, model, precision, mode, verdict, value)
         FROM verdicts WHERE run_id = 1",
    ));
    rows
}

/// Each released format has a database that `tests/fixtures/fixture.toml` made. None ever changes.
#[test]
fn the_database_of_every_release_opens_whole_and_can_be_added_to() {
    for format in 1..=2 {
        let project = Project::new(&synthetic("m", ""));
        let bytes = fs::read(format!("{REPOSITORY}/tests/fixtures/format-{format}.db")).unwrap();
        project.write(DB, &bytes);
        let rows = rows_of_first_run(&project);
        let run = project.runner(&["export", DB, "--format=json"]).exits(0).json();
        project.runner(&["report", DB, "--run=released"]).exits(0);
        assert!(fs::read(project.path(DB)).unwrap() == bytes);

        let tally =
            [("cases", 10), ("ok", 3), ("oom", 6), ("crashed", 1), ("pass", 2), ("fail", 2)];
        for (key, count) in tally {
            assert_eq!(run["tally"][key], count, "{key}");
        }
        assert_eq!(run["cases"][0]["repeats"][0]["samples"].as_array().unwrap().len(), 10);
        assert_eq!(metric_value(&run["cases"][0], "parameters"), 83_717.0);

        project.run(&[]).exits(0);
        assert_eq!(rows_of_first_run(&project), rows);
        assert_eq!(
            project.runner(&["export", DB, "--format=json", "--run=1"]).exits(0).json(),
            run
        );
        // A new format needs a new fixture.
        assert_eq!(project.column::<u32>("PRAGMA user_version"), [2]);
    }
}
