//! `runner predict` and `runner virtual`.

use std::fs;
use std::process::{Command, Stdio};

use crate::gpu::WORKER;
use crate::support::*;

pub const SMALL_MODELS: &str = "
[defaults]
modes = ['inference', 'training']
precisions = ['f32', 'f16', 'bf16', 'int8-cached', 'int4']
batch_sizes = [1, 9]
[[model]]
kind = 'dqn'
params.hidden = 32
[[model]]
kind = 'ppo'
params.hidden = 32
[[model]]
kind = 'liquid'
params.hidden = 32
[[model]]
kind = 'mamba2'
params = { d_model = 32, layers = 1, d_state = 8, seq_len = 10, chunk_size = 4 }
[[model]]
kind = 'transformer'
params = { d_model = 32, layers = 1, seq_len = 8 }
[[model]]
kind = 'tft'
params = { static = 2, known = 2, unknown = 2, hidden = 32, layers = 1, seq_len = 4, horizon = 2 }
";

#[test]
fn an_mlps_peak_is_the_one_worked_out_by_hand() {
    let project = Project::new(
        "
        [[model]]
        kind = 'dqn'
        batch_sizes = 32
        params = { inputs = 8, hidden = 16, actions = 4 }
        ",
    );
    project.predict(&[]).exits(0);
    let weights = 4 * (8 * 16 + 16 + 16 * 4 + 4);
    let input = 4 * 32 * 8;
    // The peak comes as the hidden layer adds its bias. The product and the sum are both live, and
    // the broadcasting kernel gets the dimensions and both operands' strides: six 64-bit numbers.
    // The ReLU that follows holds the same two sizes without those, and the head is narrower.
    let product = 4 * 32 * 16;
    let sum = 4 * 32 * 16;
    let layout = 6 * 8;
    assert_eq!(project.values("dqn", "resident_memory"), [f64::from(weights + input)]);
    assert_eq!(
        project.values("dqn", "peak_memory"),
        [f64::from(weights + input + product + sum + layout)]
    );
}

#[test]
fn predicted_weights_take_the_same_bytes_as_real_ones_every_time() {
    let project = Project::new(SMALL_MODELS);
    project.predict(&[]).exits(0).prints("120 cases: 120 ok");
    project.predict(&[]).exits(0);
    project.run_on_gpu(&[], "cuda");
    let agreeing: Vec<bool> = project.column(
        "SELECT count(*) = 3 AND min(value) = max(value) FROM results
         WHERE metric IN ('peak_memory', 'resident_memory', 'weight_memory')
         GROUP BY model, precision, mode, batch_size, metric",
    );
    assert_eq!(agreeing, [true; 120 * 3]);
}

#[test]
fn a_prediction_judges_memory_skips_time_and_says_what_it_is() {
    let thresholds = "
        [[threshold]]
        metric = 'peak_memory'
        where.device = 'cuda'
        max = '1 MiB'
        [[threshold]]
        metric = 'latency'
        max = '1 s'
    ";
    let project = Project::new(&(synthetic("m", "spike_bytes = 2000000") + thresholds));
    project.predict(&[]).exits(1);
    assert_eq!(
        project.column::<String>("SELECT device || ' ' || verdict FROM verdicts"),
        ["virtual fail", "virtual skipped"]
    );
    assert_eq!(
        project.column::<String>("SELECT metric FROM results ORDER BY 1"),
        ["leak_per_100_steps", "peak_memory", "resident_memory"]
    );
    for report in ["results/spec.predicted.md", "results/spec.predicted.html"] {
        for part in ["(predicted)", "predicted, not measured", "leaves out the context"] {
            assert_has(&project.read(report), part);
        }
    }
}

#[test]
fn a_case_that_does_not_fit_says_how_much_it_needs_and_another_card_can_be_tried() {
    let project = Project::new(
        &("[target]\ngpu = 'rtx3050ti'\nsafe = '20%'\n".to_owned()
            + &synthetic("m", "spike_bytes = 6291456000")),
    );
    project.predict(&[]).exits(0).prints("needs 6000 MiB plus 200 MiB of overhead");
    let run = project.predict(&["--gpu", "RTX 3090", "--format", "json"]).exits(0).json();
    assert_eq!(run["target"]["gpu"], "rtx3090");
    assert_eq!(run["cases"][0]["fit"], "tight");
    project.predict(&["--gpu", "rtx309"]).exits(2).logs("did you mean `rtx3090`?");
    project.predict(&["--gpu", "rtx4060ti-16gb"]).exits(2).logs("`--gpu 16GiB`");
    project.predict(&["--gpu", "48GiB"]).exits(0).prints("(modelled on a100)");
}

#[test]
fn a_case_that_fits_only_the_size_on_the_box_does_not_fit() {
    let model = synthetic("m", &format!("spike_bytes = {}", 3700_u64 << 20));
    let project = Project::new(&format!("[target]\ngpu = 'rtx3050ti'\n{model}"));
    project.predict(&[]).exits(0).prints("132 MiB over the target's 3768 MiB");
    project.write("spec.toml", format!("[target]\ngpu = 'rtx3050ti'\nusable = '4 GiB'\n{model}"));
    let run = project.predict(&["--format", "json"]).exits(0).json();
    assert_eq!(run["cases"][0]["fit"], "critical");
}

/// A prediction with an empty cache and a stand-in for cargo. The stand-in notes each call, runs
/// `script`, and hands over the worker that is already built.
fn with_stand_in_cargo(project: &Project, script: &str) -> Command {
    let answer = serde_json::json!({ "executable": *WORKER });
    project
        .write("cargo", format!("#!/bin/sh\necho call >> \"$CALLS\"\n{script}\necho '{answer}'\n"));
    project.set_mode("cargo", 0o755);
    let mut command = project.program(RUNNER, &["predict", "spec.toml"]);
    command
        .env("RUNNER_CACHE_DIR", project.path("cache"))
        .env("CARGO", project.path("cargo"))
        .env("CALLS", project.path("calls"));
    command
}

#[test]
fn predictions_that_start_together_build_once() {
    let project = Project::new(&synthetic("m", ""));
    let mut command = with_stand_in_cargo(&project, "sleep 1");
    let children: Vec<_> = (0..3)
        .map(|_| command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
        .collect();
    for child in children {
        Outcome::from(child.wait_with_output().unwrap()).exits(0);
    }
    assert_eq!(project.read("calls"), "call\n");
    assert_eq!(project.column::<u32>("SELECT DISTINCT run_id FROM results ORDER BY 1"), [1, 2, 3]);
}

#[test]
fn a_worker_that_is_installed_beside_the_program_needs_no_cargo() {
    let project = Project::new(&synthetic("m", ""));
    let installed = project.path("prefix/libexec/runner");
    fs::create_dir_all(&installed).unwrap();
    fs::create_dir(project.path("prefix/bin")).unwrap();
    fs::copy(RUNNER, project.path("prefix/bin/runner")).unwrap();
    std::os::unix::fs::symlink(&*WORKER, installed.join(WORKER.file_name().unwrap())).unwrap();

    let mut command = project.program(project.path("prefix/bin/runner"), &["predict", "spec.toml"]);
    command.env("RUNNER_CACHE_DIR", project.path("cache")).env("CARGO", "no-such-cargo");
    Outcome::of(&mut command).exits(0).prints("1 case: 1 ok");
}

#[test]
fn a_build_that_failed_or_was_killed_leaves_nothing_that_passes_for_a_worker() {
    let project = Project::new(&synthetic("m", ""));
    let attempt = |script| Outcome::of(&mut with_stand_in_cargo(&project, script));
    attempt("echo 'no network' >&2; exit 101").exits(2).logs("no network");
    attempt("kill -INT $PPID").exits(130);
    assert_eq!(attempt("kill -KILL $PPID").code, None);
    assert!(!project.path("results").exists());
    attempt("").exits(0);
    assert_eq!(project.read("calls").lines().count(), 4);

    let mut without_cargo = with_stand_in_cargo(&project, "");
    without_cargo.env("RUNNER_CACHE_DIR", project.path("another")).env("CARGO", "no-such-cargo");
    Outcome::of(&mut without_cargo).exits(2).logs("cannot run `no-such-cargo`");
}

#[test]
fn a_build_with_empty_kernels_has_its_own_folder_and_cannot_start_on_a_real_driver() {
    let project = Project::new("");
    let mut command = project.program(RUNNER, &["virtual", "--", "printenv", "CARGO_TARGET_DIR"]);
    Outcome::of(command.env("CARGO_TARGET_DIR", "/builds"))
        .exits(0)
        .prints("/builds/virtual-gpu\n")
        .logs("No program used the virtual GPU");
    Outcome::of(&mut project.program(&*WORKER, &[])).exits(127).logs("librunner_virtual_gpu.so");
    project
        .runner(&["virtual", "--", "no-such-program"])
        .exits(2)
        .logs("cannot run `no-such-program`");
}

/// Allocates 2 MiB through CUDA's driver, which it loads by name as cudarc does.
const DRIVER_CLIENT: &str = r#"
use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute_copy;

const RTLD_NOW: i32 = 2;

unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: i32) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

unsafe fn function<F>(name: &CStr) -> F {
    unsafe {
        let address = dlsym(dlopen(c"libcuda.so.1".as_ptr(), RTLD_NOW), name.as_ptr());
        assert!(!address.is_null(), "{name:?} is missing");
        transmute_copy(&address)
    }
}

fn main() {
    unsafe {
        let init: extern "C" fn(u32) -> i32 = function(c"cuInit");
        let retain: extern "C" fn(&mut usize, i32) -> i32 = function(c"cuDevicePrimaryCtxRetain");
        let set_current: extern "C" fn(usize) -> i32 = function(c"cuCtxSetCurrent");
        let allocate: extern "C" fn(&mut u64, u64) -> i32 = function(c"cuMemAlloc_v2");

        let mut context = 0;
        assert_eq!(init(0), 0);
        assert_eq!(retain(&mut context, 0), 0);
        assert_eq!(set_current(context), 0);
        assert_eq!(allocate(&mut 0, 2 << 20), 0);
    }
}
"#;

#[test]
fn a_built_program_runs_on_the_virtual_gpu_without_a_compiler() {
    let project = Project::empty();
    project.write("client.rs", DRIVER_CLIENT);
    let mut rustc = project.program("rustc", &["--edition=2024", "client.rs"]);
    Outcome::of(&mut rustc).exits(0);

    let mut command = project.program(RUNNER, &["virtual", "--", "./client"]);
    command
        .env_clear()
        .env("PATH", project.path("no programs"))
        .env("RUNNER_CACHE_DIR", project.path("empty cache"));

    Outcome::of(&mut command).exits(0).prints("client: predicted peak 2 MiB");
}

pub const MANIFEST: &str = "
[package]
name = 'theirs'
edition = '2024'

[dependencies]
candle-core = { version = '0.11.1', features = ['cuda'] }

[profile.dev]
debug = false
debug-assertions = false
overflow-checks = false
incremental = false
";

/// Squares a matrix whose side is its argument. Any other argument leads to a call that is refused.
const PROGRAM: &str = r#"
use candle_core::{DType, Device, Result, Tensor};

fn main() -> Result<()> {
    let device = Device::new_cuda(0)?;
    let Ok(side) = std::env::args().nth(1).unwrap().parse::<usize>() else {
        unsafe { candle_core::cuda::cudarc::driver::sys::cuIpcCloseMemHandle(0) };
        return Ok(());
    };
    let matrix = Tensor::ones((side, side), DType::F32, &device)?;
    println!("{:?}", matrix.matmul(&matrix)?.shape());
    Ok(())
}
"#;

#[test]
fn a_program_with_no_line_of_ours_gets_its_peak() {
    let project = Project::new("");
    project.write("Cargo.toml", MANIFEST);
    project.write("Cargo.lock", fs::read(format!("{REPOSITORY}/Cargo.lock")).unwrap());
    project.write("src/main.rs", PROGRAM);
    // Sharing the worker's target folder and profile only saves building most of candle again.
    let target = WORKER.with_file_name("target");
    let run = |flags: &[&str], argument| {
        let cargo = ["cargo", "run", "--quiet", "--target-dir", target.to_str().unwrap(), argument];
        project.runner(
            &[&["virtual"], flags, &["--", "env", "-u", "CARGO_BUILD_BUILD_DIR"], &cargo].concat(),
        )
    };
    run(&[], "1024")
        .exits(0)
        .prints("[1024, 1024]\ntheirs: predicted peak 8 MiB (8388608 bytes) on rtx3050ti");
    run(&[], "25000")
        .exits(1)
        .logs("CUDA_ERROR_OUT_OF_MEMORY")
        .prints("ran out of memory on the way to 4768 MiB");
    run(&["--unlimited"], "25000").exits(0).prints("(5000000000 bytes)").prints("does not fit");
    run(&["--gpu", "rtx3060"], "25000").exits(0).prints("safe");
    run(&[], "share").exits(69).logs("does not implement `cuIpcCloseMemHandle`");
}
