//! Which failures are an `oom`, and whose memory the reason names.

use serde_json::Value;

use crate::programs::script;
use crate::support::*;

fn first_case(outcome: Outcome, exit_code: i32) -> Value {
    outcome.exits(exit_code).json()["cases"][0].take()
}

fn run_job(job: &str, exit_code: i32) -> Value {
    first_case(script(job, "").run(&["--format=json"]), exit_code)
}

#[test]
fn a_program_is_judged_by_the_error_that_ended_it() {
    let recovered = "echo 'batch 512 hit CUDA out of memory'; echo 'KeyError: 7' >&2; exit 1";
    assert_ended(&run_job(recovered, 3), "crashed", "exited with status 1: KeyError: 7");

    let then =
        |output| format!("echo 'cudaMalloc failed: out of memory' >&2; {output} >&2; exit 1");
    let a_long_dump = then("seq -f '  buffer %g' 5000");
    assert_ended(&run_job(&a_long_dump, 0), "oom", "cudaMalloc failed");
    assert_ended(&run_job(&then("seq 5000"), 3), "crashed", "5000");
}

#[test]
fn output_that_is_flushed_at_the_exit_does_not_hide_the_error() {
    let job = "echo 'KeyError: 7' >&2; echo 'RuntimeError: CUDA out of memory'; exit 1";
    assert_ended(&run_job(job, 3), "crashed", "KeyError: 7");
}

#[test]
fn a_program_that_the_host_refuses_memory_is_an_oom_that_names_the_host() {
    let job = "ulimit -v 100000; dd if=/dev/zero of=/dev/null bs=1G count=1";
    assert_ended(&run_job(job, 0), "oom", "ran out of memory on the host");
}

#[test]
#[ignore = "needs a `python` with PyTorch"]
fn real_tracebacks_are_told_apart() {
    let project = script("python train.py", "");
    let run = |code: &str, exit_code| {
        project.write("train.py", format!("import atexit, torch, traceback\n{code}"));
        first_case(project.run(&["--format=json"]), exit_code)
    };
    let fatal = "atexit.register(lambda: 1 / 0)\ntorch.empty(1 << 58)";
    assert_ended(&run(fatal, 0), "oom", "on the host: RuntimeError");
    let survived = "try: torch.empty(1 << 58)\nexcept RuntimeError: traceback.print_exc()\n{}[7]";
    assert_ended(&run(survived, 3), "crashed", "KeyError: 7");
}

/// Runs a job in a private mount namespace, where the file `vmstat` stands for the kernel's count
/// of out-of-memory kills.
fn run_with_own_kill_count(job: &str, exit_code: i32) -> Value {
    let project = script(job, "");
    project.write("vmstat", "oom_kill 0\n");
    let setup = "mount -t tmpfs none /sys/fs/cgroup && mount --bind vmstat /proc/vmstat && \
                 exec \"$0\" run spec.toml --device=cpu --format=json";
    let arguments = ["--map-root-user", "--mount", "sh", "-c", setup, RUNNER];
    first_case(Outcome::of(&mut project.program("unshare", &arguments)), exit_code)
}

#[test]
#[ignore = "needs the right to make a mount namespace"]
fn sigkill_is_an_oom_only_if_the_kernel_counted_one() {
    // The program, its child and the worker.
    for kill in ["kill -KILL $$", "sh -c 'kill -KILL $$'; exit $?", "kill -KILL $PPID"] {
        let counted = run_with_own_kill_count(&format!("echo 'oom_kill 1' > vmstat; {kill}"), 0);
        assert_ended(&counted, "oom", "the host");
        assert_eq!(run_with_own_kill_count(kill, 3)["outcome"], "crashed");
    }
}

/// Predicts a model whose graph needs more of the host than the worker is allowed.
fn predict_with_little_host_memory(target: &str, exit_code: i32) -> Value {
    let project = Project::new(&synthetic("m", ""));
    // Builds the worker, with no limit.
    project.predict(&[]).exits(0);
    project.write(
        "spec.toml",
        format!(
            "[target]
             memory = '{target}'
             [[model]]
             kind = 'transformer'
             modes = 'training'
             params = {{ layers = 50000, d_model = 32, seq_len = 8 }}"
        ),
    );
    let limited = "ulimit -d 200000; exec \"$0\" predict spec.toml --format=json";
    first_case(Outcome::of(&mut project.program("sh", &["-c", limited, RUNNER])), exit_code)
}

#[test]
fn the_hosts_memory_says_nothing_about_the_card_in_a_prediction() {
    let undecided = predict_with_little_host_memory("1000 GiB", 3);
    assert_ended(&undecided, "crashed", "because the host ran out of memory");
    let past_the_card = predict_with_little_host_memory("1 MiB", 0);
    assert_ended(&past_the_card, "oom", "the count had reached");
}
