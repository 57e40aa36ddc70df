//! Nothing is lost: kills, `--resume`, disks that refuse, and databases old and damaged.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::Instant;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::programs::script;
use crate::support::*;

fn start(project: &Project, flags: &[&str]) -> Child {
    let mut command =
        project.program(RUNNER, &[&["run", "spec.toml", "--device=cpu"], flags].concat());
    command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// `RUNNER_KILLS=100` makes it the long check.
#[test]
fn a_kill_at_any_moment_leaves_a_sound_database_and_no_process_and_resumes_to_the_whole() {
    let others = synthetic("s", "spike_bytes = 1000, step_ms = 0")
        + "batch_sizes = { to = 512 }\n[[model]]\nkind = 'dqn'\nmodes = ['inference', 'training']";
    let more = format!(
        "batch_sizes = [1, 2]\n{others}\n[measure]\nmax_samples = 2\n[[threshold]]\nmetric = 'peak_memory'\nmax = '100 KiB'\nlevel = 'warn'"
    );
    let new_project = || script("(setsid sleep 600 &); sleep 0.02", &more);
    let whole = |project: &Project| {
        let counted =
            "metric IN ('parameters', 'latency') OR (model = 's' AND metric = 'peak_memory')";
        [
            project.column::<String>(&format!("SELECT run_id || model || mode || batch_size || outcome || iif(metric = 'latency', '', value) FROM results WHERE {counted} ORDER BY 1")),
            project.column("SELECT model || mode || batch_size || verdict FROM verdicts ORDER BY 1"),
        ]
    };
    let (project, clock) = (new_project(), Instant::now());
    project.run(&[]).exits(0);
    let (duration, expected, mut rng) =
        (clock.elapsed(), whole(&project), SmallRng::seed_from_u64(0));
    for _ in 0..std::env::var("RUNNER_KILLS").map_or(8, |kills| kills.parse().unwrap()) {
        let project = new_project();
        let mut parent = start(&project, &[]);
        std::thread::sleep(duration.mul_f64(rng.random()));
        parent.kill().unwrap();
        parent.wait().unwrap();
        let folder = project.path("").canonicalize().unwrap();
        let is_left =
            |id: u32| fs::read_link(format!("/proc/{id}/cwd")).is_ok_and(|cwd| cwd == folder);
        wait_for("the last process", || (!processes().any(is_left)).then_some(()));
        if project.path(DB).exists() {
            project.runner(&["history", DB]).exits(0);
        }
        project.run(&["--resume"]).exits(0);
        assert_eq!(
            (project.column::<String>("PRAGMA integrity_check"), whole(&project)),
            (vec!["ok".into()], expected.clone())
        );
    }
}

/// A run whose first case is stored, and whose second waits for the file `go`.
fn waiting(flags: &[&str]) -> (Project, Child) {
    let job = "trap '' TERM\n[ $1 = 1 ] && exit\ntouch \"$HERE/began\"\nuntil [ -e \"$HERE/go\" ]; do sleep 0.02; done";
    let project = script("", "batch_sizes = [1, 2]");
    project.write("job.sh", format!("HERE='{}'\n{job}", project.path("").display()));
    if flags.contains(&"--against") {
        project.commit("Start");
    }
    let parent = start(&project, flags);
    wait_for("the second case", || project.path("began").exists().then_some(()));
    (project, parent)
}

#[test]
fn resume_refuses_a_run_that_is_going_or_whose_spec_code_or_device_has_changed() {
    let (project, mut parent) = waiting(&[]);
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
    Outcome::from(on_a_card.env("LD_LIBRARY_PATH", &*crate::gpu::NVML).output().unwrap())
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
    let (project, mut parent) = waiting(&against);
    // The program ignores SIGTERM, so the first alone would take a second. Two of one signal could merge.
    signal(parent.id(), libc::SIGINT);
    signal(parent.id(), libc::SIGTERM);
    assert_eq!(
        (parent.wait().unwrap().code(), project.path("results/spec.md").exists()),
        (Some(130), false)
    );
    project.write("go", "");
    project.run(&["--resume"]).exits(2).logs("it had --against");
    project.run(&[&against[..], &["--resume"]].concat()).exits(0).prints("2 cases compared");
    assert_eq!(
        project.column::<u64>("SELECT run_id FROM results WHERE metric = 'latency' ORDER BY 1"),
        [1, 1, 2, 2]
    );
}

fn limited(project: &Project, limits: &str, arguments: &[&str]) -> Outcome {
    let script = format!("{limits}; exec \"$@\"");
    project
        .program("bash", &[&["-c", &script, "bash", RUNNER], arguments].concat())
        .output()
        .unwrap()
        .into()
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
    assert!(
        project.read("results/spec.html") == report
            && fs::read_dir(project.path("results")).unwrap().count() == 3
    );
    project.run(&["--resume"]).exits(0).prints("8 cases: 8 ok");
}

#[test]
fn a_read_only_folder_can_be_read_and_refuses_a_run_at_once() {
    let project = Project::new(&synthetic("m", ""));
    project.run(&[]).exits(0);
    fs::copy(RUNNER, project.path("runner")).unwrap();
    let mode = |name, mode| {
        fs::set_permissions(project.path(name), fs::Permissions::from_mode(mode)).unwrap()
    };
    mode("", 0o755);
    mode(DB, 0o666);
    mode("results", 0o555);
    let as_a_user = |arguments: &[&str]| {
        let mut command = project.program(project.path("runner"), arguments);
        // SAFETY: the call has no argument and cannot fail.
        if unsafe { libc::geteuid() } == 0 {
            command.uid(65534);
        }
        // Another test's child may still hold the copy open for writing.
        Outcome::from(wait_for("the copy to start", || command.output().ok()))
    };
    as_a_user(&["show", DB]).exits(0).prints("peak_memory");
    as_a_user(&["run", "spec.toml"]).exits(2).logs("check its permissions and its folder's");
    as_a_user(&["report", DB]).exits(2).logs("--out DIR");
    mode("results", 0o755);
}

#[test]
fn a_damaged_database_is_named_and_left_alone() {
    let project = Project::new(&synthetic("m", ""));
    project.run(&[]).exits(0);
    let sound = fs::read(project.path(DB)).unwrap();
    let scribbled: Vec<u8> = sound
        .iter()
        .enumerate()
        .map(|(at, &byte)| if at / 4096 == 1 { 0x55 } else { byte })
        .collect();
    for bytes in [&scribbled, &sound[..sound.len() / 2]] {
        project.write(DB, bytes);
        project.run(&[]).exits(2).logs("it is damaged");
        project.runner(&["show", DB]).exits(2).logs("it is damaged");
        assert!(fs::read(project.path(DB)).unwrap() == bytes);
    }
}

#[test]
fn input_past_a_limit_is_refused_within_little_memory_and_time() {
    let (project, ten) = (Project::empty(), "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]");
    let axes: String = [
        "inputs",
        "hidden",
        "actions",
        "seed",
        "accumulate",
        "train_steps",
        "learning_rate",
        "weight_decay",
    ]
    .map(|key| format!("sweep.{key} = {ten}\n"))
    .concat();
    project.write("sweep.toml", format!("[[model]]\nkind = 'dqn'\n{axes}"));
    project.write(
        "wide.toml",
        format!(
            "[[model]]\nkind = 'dqn'\nparams.hidden = {:?}\nsweep.seed = {:?}",
            [1; 10_000],
            Vec::from_iter(0..10_000)
        ),
    );
    project.write("deep.toml", format!("a = {}", "[".repeat(1 << 20)));
    project.write("config.toml", crate::pretrained::pretrained("m", "/dev/zero", ""));
    project.write("line.toml", "[[model]]\nkind = 'command'\nparams.argv = ['sh', '-c', 'truncate -s 8G \"$RUNNER_METRICS\"']");
    project.write(
        "log.toml",
        "[[model]]\nkind = 'command'\nparams.argv = ['sh', '-c', 'yes | head -c 300M; exit 1']",
    );
    let endless =
        crate::http::Server::start(|_| crate::http::reply(200, "", &vec![b' '; 17 << 20]));
    project.write(
        "reply.toml",
        format!(
            "[[model]]\nkind = 'ollama'\nparams = {{ endpoint = '{}', tag = 'a' }}",
            endless.url
        ),
    );
    let run = |spec| {
        limited(&project, "ulimit -d 200000 -t 10", &["run", spec, "--device=cpu", "--db", DB])
    };
    for (spec, code, words) in [
        ("/dev/zero", 2, "limit of 4 MiB"),
        ("sweep.toml", 2, "limit of 100,000 cases"),
        ("wide.toml", 2, "limit of 64 MiB"),
        ("deep.toml", 2, "invalid TOML"),
        ("config.toml", 2, "limit of 16 MiB"),
        ("line.toml", 3, "limit of 1 MiB"),
        ("reply.toml", 3, "limit of 16 MiB"),
        ("log.toml", 3, "exited with status 1"),
    ] {
        run(spec).exits(code).logs(words);
    }
    assert_eq!(project.column::<u64>("SELECT max(length(log)) FROM cases"), [64 << 10]);
}

/// Each released format's fixture, which `tests/fixtures/fixture.toml` was run for. None ever changes.
#[test]
fn the_database_of_every_release_opens_whole_and_can_be_added_to() {
    for format in 1..=2 {
        let project = Project::new(&synthetic("m", ""));
        let bytes = fs::read(format!("{REPOSITORY}/tests/fixtures/format-{format}.db")).unwrap();
        project.write(DB, &bytes);
        let views = || {
            let results = "SELECT json_array(model, precision, mode, batch_size, params, outcome, metric, value, unit, source) FROM results WHERE run_id = 1";
            [results, "SELECT json_array(threshold, model, precision, mode, verdict, value) FROM verdicts WHERE run_id = 1"].map(|query| project.column::<String>(query))
        };
        let (before, run) =
            (views(), project.runner(&["export", DB, "--format=json"]).exits(0).json());
        project.runner(&["report", DB, "--run=released"]).exits(0);
        assert!(fs::read(project.path(DB)).unwrap() == bytes);
        assert_eq!(
            ["cases", "ok", "oom", "crashed", "pass", "fail"]
                .map(|key| run["tally"][key].as_u64().unwrap()),
            [10, 3, 6, 1, 2, 2]
        );
        assert_eq!(run["cases"][0]["repeats"][0]["samples"].as_array().unwrap().len(), 10);
        assert_eq!(run["cases"][0]["metrics"]["parameters"]["value"], 83_717.0);
        project.run(&[]).exits(0);
        assert_eq!(
            (views(), project.runner(&["export", DB, "--format=json", "--run=1"]).exits(0).json()),
            (before, run)
        );
        // A new format needs a new fixture.
        assert_eq!(project.column::<u32>("PRAGMA user_version"), [2]);
    }
}
