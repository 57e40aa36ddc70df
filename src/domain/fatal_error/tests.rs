//! Whole outputs, shortened from those that the programs print.

use super::*;
use crate::domain::record::OomCause::{self, Card, Host, Program};

const TORCH_OOM: &str = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.";
const KEY_ERROR: &str = "KeyError: 'label'";

/// A Python traceback, whose source line would pass for an error by itself.
fn traceback(exception: &str) -> String {
    format!(
        "Traceback (most recent call last):\n  File \"train.py\", line 9, in <module>\n    \
         step(hint='error: CUDA out of memory')\n    ^^^^\n{exception}\n"
    )
}

fn of_rank(rank: u32, output: &str) -> String {
    output.lines().map(|line| format!("[rank{rank}]: {line}\n")).collect()
}

/// Asserts on the cause and on a part of the quoted line, with the output on either stream.
#[track_caller]
fn assert_fatal(output: &str, cause: Option<OomCause>, quoted: &str) {
    for error in [find(output, "").unwrap(), find("", output).unwrap()] {
        assert_eq!(error.oom_cause, cause, "{error:?} from:\n{output}");
        assert!(error.line.contains(quoted), "{error:?} from:\n{output}");
    }
}

/// What programs print after the error that ends them.
const TRAILERS: &[&str] = &[
    "",
    "cleaning up\nbye",
    "Saved the state to last.pt",
    "Hint: if this fails with CUDA out of memory, lower the batch size",
    "[rank0]:[W131 10:00:00.1 ProcessGroupNCCL.cpp:1250] Warning: WARNING: process group has NOT \
     been destroyed before we destruct ProcessGroupNCCL.",
    "resource_tracker.py:254: UserWarning: resource_tracker: There appear to be 2 leaked semaphore \
     objects\n  warnings.warn('failed: out of memory')",
    "2025-01-31 10:00:00.1: W tensorflow/core/kernels/data/generator.cc:108] Error occurred",
    "WARNING:root:could not flush the log",
    "wandb: Run summary:\nwandb: loss nan\nwandb: Network error, retrying",
    "Epoch 0:   5%|▌         | 5/100 [00:03<01:00]",
    "Exception ignored in: <function Loader.__del__ at 0x7f>\nTraceback (most recent call last):\n  \
     File \"loader.py\", line 3, in __del__\nAttributeError: 'NoneType' object has no attribute 'x'",
    "Exception in thread Thread-1 (_pin_memory_loop):\nTraceback (most recent call last):\n  \
     File \"threading.py\", line 3, in run\nConnectionResetError: [Errno 104] Connection reset",
    "terminate called without an active exception\nAborted (core dumped)",
    "make: *** [Makefile:2: train] Error 1",
    "srun: error: node1: task 0: Exited with exit code 1",
    "ERROR: training failed",
    "rm: cannot remove 'scratch': No such file or directory",
];

#[test]
fn what_follows_the_fatal_error_does_not_change_it() {
    for trailer in TRAILERS {
        for (exception, cause) in [(TORCH_OOM, Some(Card)), (KEY_ERROR, None)] {
            assert_fatal(&(traceback(exception) + trailer), cause, exception);
            assert_fatal(&format!("{exception}\n{trailer}"), cause, exception);
        }
    }
}

#[test]
fn a_later_error_counts_and_an_earlier_shortage_does_not() {
    let shortages = [
        traceback(TORCH_OOM),
        format!("{TORCH_OOM}\n"),
        "cudaMalloc failed: out of memory\n".into(),
        "warning: CUDA out of memory, going on with half the batch\n".into(),
    ];
    let errors = [
        traceback(KEY_ERROR),
        "FileNotFoundError: out/model.pt".into(),
        "error: the config has no `model`".into(),
        "no such dataset: mnist".into(),
        "error: the labels are empty, exiting".into(),
        "the loss is NaN".into(),
        "train.sh: line 4: evaluate: command not found".into(),
        "CUDA error: an illegal memory access was encountered".into(),
        "train: main.c:9: main: Assertion `n > 0' failed.".into(),
        "thread 'main' panicked at src/main.rs:2:5:\nthe list is empty".into(),
        "terminate called after throwing an instance of 'std::out_of_range'\n  what():  at".into(),
    ];
    for shortage in &shortages {
        for error in &errors {
            let quoted = error.lines().last().unwrap().trim();
            assert_fatal(&format!("{shortage}{error}"), None, quoted);
        }
    }
}

#[test]
fn an_earlier_error_does_not_hide_the_shortage() {
    let output = traceback(KEY_ERROR) + &traceback("MemoryError");
    assert_fatal(&output, Some(Host), "MemoryError");
    assert_fatal("error: no cache\ncudaMalloc failed: out of memory", Some(Card), "cudaMalloc");
}

#[test]
fn a_shortage_that_the_program_survived_ended_nothing() {
    for sequel in ["retrying with a batch of 8", "WARNING: falling back to the CPU", "epoch 1 done"]
    {
        assert_fatal(&(traceback(TORCH_OOM) + sequel), None, sequel);
    }
    assert_fatal("CUDA out of memory, retrying", None, "retrying");
    assert_fatal("ERROR: CUDA out of memory in batch 3, skipping", None, "skipping");
    assert_fatal("fatal: CUDA out of memory, cleaning up", Some(Card), "cleaning up");
    assert_fatal("UserWarning: CUDA out of memory in the search", None, "UserWarning");
    assert_fatal("batch 512 hit CUDA out of memory\nwrote the plots", None, "wrote the plots");
    assert_fatal("the GPU ran out of memory", Some(Card), "the GPU");
    assert_fatal("step 12: CUDA out of memory", Some(Card), "step 12");
}

#[test]
fn a_bug_in_the_handler_is_a_crash_but_a_wrapper_keeps_its_cause() {
    let handling = "\nDuring handling of the above exception, another exception occurred:\n\n";
    assert_fatal(&(traceback(TORCH_OOM) + handling + &traceback(KEY_ERROR)), None, KEY_ERROR);
    assert_fatal(&(traceback(KEY_ERROR) + handling + &traceback(TORCH_OOM)), Some(Card), "2.00");

    let cause = "\nThe above exception was the direct cause of the following exception:\n\n";
    let wrapper = traceback("TrainerStopped: at step 3");
    assert_fatal(&(traceback(TORCH_OOM) + cause + &wrapper), Some(Card), TORCH_OOM);
    assert_fatal(&(traceback(KEY_ERROR) + cause + &wrapper), None, "TrainerStopped");
}

#[test]
fn a_launchers_own_exception_passes_on_its_childs() {
    let torchrun = "E0131 10:00:00.1 16403 api.py:984] failed (exitcode: 1) local_rank: 1\n"
        .to_owned()
        + &traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ")
        + "======\ntrain.py FAILED\n------\nFailures:\n  <NO_OTHER_FAILURES>\n------\n\
           Root Cause (first observed failure):\n[0]:\n  exitcode  : 1 (pid: 16435)\n  \
           error_file: <N/A>\n  traceback : To enable traceback see: errors.html\n======";
    let subprocess =
        traceback("subprocess.CalledProcessError: Command 'x' returned non-zero exit status 1.");
    for launcher in [torchrun, subprocess] {
        assert_fatal(&(traceback(TORCH_OOM) + &launcher), Some(Card), TORCH_OOM);
        assert_fatal(&(traceback(KEY_ERROR) + &launcher), None, KEY_ERROR);
    }
}

#[test]
fn the_rank_that_fails_first_decides() {
    let lost_peer = traceback("RuntimeError: [pair.cc:547] Connection closed by peer");
    let output = of_rank(1, &traceback(TORCH_OOM)) + &of_rank(0, &lost_peer);
    assert_fatal(&output, Some(Card), TORCH_OOM);
    let output = of_rank(1, &traceback(KEY_ERROR)) + &of_rank(0, &traceback(TORCH_OOM));
    assert_fatal(&output, None, KEY_ERROR);
}

#[test]
fn an_exceptions_message_can_have_many_lines() {
    let cuda = "RuntimeError: CUDA error: out of memory\nCUDA kernel errors might be \
                asynchronously reported at some other API call, so the stacktrace below might be \
                incorrect.\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1\nCompile with \
                `TORCH_USE_CUDA_DSA` to enable device-side assertions.";
    assert_fatal(&traceback(cuda), Some(Card), "CUDA error: out of memory");

    let tensorflow = "tensorflow.python.framework.errors_impl.ResourceExhaustedError: Graph \
                      execution error:\n\nDetected at node conv defined at (most recent call \
                      last):\n  File \"utils.py\", line 65, in error_handler\n\n2 root error(s) \
                      found.\n  (0) RESOURCE_EXHAUSTED:  OOM when allocating tensor with \
                      shape[16,64] on /job:localhost/device:GPU:0 by allocator GPU_0_bfc\n\t \
                      [[{{node conv}}]]\nHint: If you want to see a list of allocated tensors when \
                      OOM happens, add report_tensor_allocations_upon_oom\n0 derived errors ignored.";
    assert_fatal(&traceback(tensorflow), Some(Card), "shape[16,64]");

    let jax = "jaxlib.xla_extension.XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while \
               trying to allocate 6291456 bytes.\nBufferAssignment OOM Debugging.\nPeak buffers:\n\
               \tBuffer 1:\n\t\tSize: 6.00MiB\n--------------------\nFor simplicity, JAX has \
               removed its internal frames from the traceback of the following exception.";
    assert_fatal(&traceback(jax), Some(Program), "6291456 bytes");
}

#[test]
fn colours_progress_bars_and_exception_groups_hide_nothing() {
    assert_fatal("\x1b[1;35mMemoryError\x1b[0m", Some(Host), "MemoryError");
    assert_fatal(&format!(" 5%|▌  | 5/100\r{}", traceback(TORCH_OOM)), Some(Card), TORCH_OOM);
    let group = format!(
        "  + Exception Group Traceback (most recent call last):\n  |   File \"a.py\", line 1\n  \
         | ExceptionGroup: unhandled errors in a TaskGroup (1 sub-exception)\n  +-+--- 1 ---\n    \
         | {TORCH_OOM}\n    +---------"
    );
    assert_fatal(&group, Some(Card), TORCH_OOM);
}

#[test]
fn cpp_and_rust() {
    let cpp = "terminate called after throwing an instance of 'c10::OutOfMemoryError'\n  what():  \
               CUDA out of memory. Tried to allocate 2.00 GiB.\nException raised from malloc at \
               Allocator.cpp:1438 (most recent call first):\nframe #0: c10::Error::Error() + 0x96";
    assert_fatal(cpp, Some(Card), "2.00 GiB");

    let panic = "thread '<unnamed>' panicked at src/main.rs:9:5:\ncalled `Result::unwrap()` on an \
                 `Err` value: DriverError(CUDA_ERROR_OUT_OF_MEMORY)\nnote: run with \
                 `RUST_BACKTRACE=1` environment variable to display a backtrace\n\nthread 'main' \
                 panicked at src/main.rs:3:5:\ncalled `Result::unwrap()` on an `Err` value: Any { .. }";
    assert_fatal(panic, Some(Card), "DriverError");
    let chain = "Error: cannot build the model\n\nCaused by:\n    \
                 DriverError(CUDA_ERROR_OUT_OF_MEMORY, \"out of memory\")";
    assert_fatal(chain, Some(Card), "DriverError");
    assert_fatal("memory allocation of 1024 bytes failed\nAborted", Some(Host), "1024 bytes");
}

const CUDA_MALLOC: &str = "ggml_backend_cuda_buffer_type_alloc_buffer: allocating 8900.01 MiB on \
                           device 0: cudaMalloc failed: out of memory\n";

#[test]
fn llama_cpp_reports_one_shortage_on_many_lines() {
    let weights = "alloc_tensor_range: failed to allocate CUDA0 buffer of size 9332334592\n\
                   llama_model_load: error loading model: unable to allocate CUDA0 buffer\n\
                   llama_model_load_from_file_impl: failed to load model\n";
    let endings = [
        format!("{weights}main: error: unable to load model"),
        format!("{weights}srv operator(): cleaning up\nmain: exiting due to model loading error"),
        format!("{weights}{}", traceback("ValueError: Failed to load model from file: m.gguf")),
        format!("{weights}panic: unable to load model: m\n\ngoroutine 7 [running]:\nmain.load()"),
        "llama_init_from_model: failed to initialize the context: failed to allocate buffer for kv \
         cache\ncommon_init_from_params: failed to create context with model 'm.gguf'\n\
         main: error: unable to create context\nfree(): invalid pointer"
            .into(),
    ];
    for ending in endings {
        let output = format!("{CUDA_MALLOC}{ending}");
        assert_fatal(&output, Some(Card), "8900.01 MiB");
        assert!(find(&output, "").unwrap().began_the_exit, "{output}");
    }

    let abort = "CUDA error: out of memory\n  current device: 0, in function alloc at \
                 ggml-cuda.cu:376\n  cuMemCreate(&handle, reserve_size, &prop, 0)\n\
                 ggml-cuda.cu:88: CUDA error\nCould not attach to process.\nptrace: Operation not \
                 permitted.\n30\twait4.c: No such file or directory.\nNo stack.";
    assert_fatal(abort, Some(Card), "CUDA error: out of memory");
}

#[test]
fn llama_cpp_can_fail_to_load_for_other_reasons() {
    let failed = "main: error: unable to load model";
    assert_fatal(failed, None, failed);
    let retried = "llama_context: compute buffer allocation failed, retrying without pipeline \
                   parallelism\n";
    assert_fatal(&format!("{CUDA_MALLOC}{retried}{failed}"), None, failed);
    let unknown = "llama_model_load: error loading model: unknown model architecture: 'x'\n";
    assert_fatal(&format!("{CUDA_MALLOC}{unknown}{failed}"), None, failed);
}

#[test]
fn standard_error_decides_unless_standard_output_is_clearer() {
    let cause = |stderr: &str, stdout: &str| find(stderr, stdout).unwrap().oom_cause;
    assert_eq!(cause(KEY_ERROR, TORCH_OOM), None);
    assert_eq!(cause(TORCH_OOM, KEY_ERROR), None);
    assert_eq!(cause("no such file: a.csv", "CUDA out of memory. Tried to allocate 2 GiB"), None);
    assert_eq!(cause("the labels are empty", "3 batches ran out of memory"), None);
    assert_eq!(cause(&traceback(TORCH_OOM), "ERROR: no cache\na\nb\nc"), Some(Card));
    assert_eq!(cause(CUDA_MALLOC, "test error: 0.12\n| model | size |"), Some(Card));
    assert_eq!(cause("loading", "CUDA error: out of memory"), Some(Card));
    assert_eq!(cause("Unable to register cuDNN factory", &traceback(TORCH_OOM)), Some(Card));
    assert!(find(" \n", "").is_none());
}

#[test]
fn only_an_error_that_the_program_acted_on_began_its_exit() {
    let began_the_exit = |output: &str| find(output, "").unwrap().began_the_exit;
    assert!(began_the_exit(&traceback(TORCH_OOM)));
    assert!(!began_the_exit(TORCH_OOM));
    assert!(!began_the_exit(&(traceback(TORCH_OOM) + "loading the test set")));
}

#[test]
fn a_logged_shortage_does_not_hide_an_error_at_the_end_of_standard_output() {
    let logged = format!("ERROR:root:too large\n{}", traceback("MemoryError"));
    let cause = |ending: &str| {
        find(&logged, &format!("retrying with 256\nepoch 2\n{ending}")).unwrap().oom_cause
    };
    assert_eq!(cause("Error: accuracy 0.1 is below 0.9"), None);
    assert_eq!(cause("FAILED: accuracy 0.1 is below 0.9"), None);
    assert_eq!(cause(&traceback(KEY_ERROR)), None);
    // This may be older than the traceback, and have waited in a buffer.
    assert_eq!(cause("epoch 3"), Some(Host));
}

#[test]
fn a_shortage_that_much_output_follows_ended_nothing() {
    let ending = "accuracy 0.1 is below 0.9";
    for shortage in [traceback(TORCH_OOM), CUDA_MALLOC.into(), format!("{TORCH_OOM}\nrun failed\n")]
    {
        for work in ["3/200 loss=0.5 acc=0.1\n", "  3/200\n", "INFO:root:loss 0.5\n"] {
            assert_fatal(&format!("{shortage}{}{ending}", work.repeat(200)), None, ending);
        }
    }
    assert_fatal(&format!("{CUDA_MALLOC}{}{ending}", "a picture\n".repeat(200)), None, ending);
    assert_fatal(&format!("batch 512: CUDA out of memory\n{ending}"), None, ending);

    for dump in ["\tBuffer 1:\n", "wandb: loss 0.5\n", "goroutine 1 [idle]:\nmain.load()\n"] {
        assert_fatal(&(traceback(TORCH_OOM) + &dump.repeat(200)), Some(Card), TORCH_OOM);
    }
}

#[test]
fn a_mention_of_a_shortage_is_none() {
    for output in [
        &traceback("ValueError: batch must be under 64, to avoid CUDA out of memory"),
        "+ python t.py\n+ grep -q 'CUDA out of memory' log.txt",
        "usage: t [--small]\n  --small   for the error CUDA out of memory",
        "Usage: t\nA small batch helps against CUDA out of memory",
    ] {
        assert_fatal(output, None, "CUDA out of memory");
    }
    let advice =
        format!("{TORCH_OOM} If reserved memory is large, set this to avoid fragmentation");
    assert_fatal(&(traceback(&advice) + "+ exit 1"), Some(Card), TORCH_OOM);
}

#[test]
fn pytest_ran_out_of_memory_if_each_failed_test_did() {
    let report = |errors: &[&str]| {
        let mut text = "=== FAILURES ===\n".to_owned();
        for error in errors {
            text += &format!("___ test_a ___\n>   step()\n_ _ _\nE   {error}\n\nt.py:3: Error\n");
        }
        text + "=== short test summary info ===\nFAILED t.py::test_a - to...\n=== 1 failed in 0.1s ==="
    };
    assert_fatal(&report(&[TORCH_OOM]), Some(Card), TORCH_OOM);
    assert_fatal(&report(&[KEY_ERROR, TORCH_OOM]), None, KEY_ERROR);
    assert_fatal(&report(&["assert 'CUDA out of memory' in ''"]), None, "assert");
    assert_fatal(&format!("{}\n{KEY_ERROR}", report(&[TORCH_OOM])), None, KEY_ERROR);
}

proptest::proptest! {
    #![proptest_config(crate::testing::seeded())]
    #[test]
    fn a_final_traceback_decides_whatever_text_came_before(before in "[ -~é\n\r\x1b]{0,200}") {
        assert_fatal(&format!("{before}\n{}", traceback(KEY_ERROR)), None, KEY_ERROR);
        assert_fatal(&format!("{before}\n{}", traceback(TORCH_OOM)), Some(Card), TORCH_OOM);
    }
}
