//! The `pytorch` kind on the virtual GPU: its figures, its outcomes, and the gate.

use std::process::Command;

use serde_json::Value;

use crate::pytorch_support::*;
use crate::support::*;

const MIB: f64 = 1_048_576.0;
/// It leaves 1000 MiB to a program.
const TARGET: &str = "[target]\nmemory = '1100 MiB'\noverhead = '100 MiB'\n";

/// Trains one square matrix for ever. Its arguments are the batch size and the width.
const TRAINING: &str = "
import sys, torch
batch, width = map(int, sys.argv[1:])
model = torch.nn.Linear(width, width, bias=False).cuda()
optimizer = torch.optim.AdamW(model.parameters())
while True:
    model(torch.ones(batch, width, device='cuda')).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    torch.cuda.reset_peak_memory_stats()
";

const ALLOCATING: &str = "
import torch
def mib(count):
    return torch.empty(count << 20, dtype=torch.uint8, device='cuda')
";

/// Predicts each script, after [`ALLOCATING`], as a model of its own.
fn predict_scripts(scripts: &[(&str, &str)], exit_code: i32) -> Value {
    let project = Project::empty();
    let mut spec = TARGET.to_owned();
    for (name, code) in scripts {
        project.write(&format!("{name}.py"), format!("{ALLOCATING}{code}"));
        spec += &script_model(name, &python(), "steps = 3");
    }
    project.write("spec.toml", spec);
    project.predict_programs(&[]).exits(exit_code).json()
}

fn training_project(python: &str, keys: &str) -> Project {
    let model = script_model("train", python, "args = ['{batch_size}', '{width}'], width = 2048");
    let project = Project::new(&format!("{TARGET}{model}{keys}"));
    project.write("train.py", TRAINING);
    project
}

#[test]
#[ignore = "needs PyTorch's CUDA wheels"]
fn an_endless_script_is_stopped_and_its_parts_are_exact_on_cuda_12_and_13() {
    for python in [python(), python_with_cuda_12()] {
        let run = training_project(&python, "").predict_programs(&[]).exits(0).json();
        let case = case_of(&run, "train");
        assert_eq!(metric_value(case, "parameters"), 2048.0 * 2048.0);
        assert_eq!(metric_value(case, "weight_memory"), 16.0 * MIB);
        assert_eq!(metric_value(case, "gradient_memory"), 16.0 * MIB);
        assert_eq!(metric_value(case, "optimizer_memory"), 32.0 * MIB);
        // AdamW's update takes a fifth copy. The script's own resets do not hide it.
        let peak = metric_value(case, "peak_memory");
        assert!(peak >= 80.0 * MIB, "{peak}");
        assert!(metric_value(case, "reserved_memory") >= peak);
        assert_eq!(metric_value(case, "target_share"), (peak + 100.0 * MIB) / (1100.0 * MIB));
        assert_has(case["metrics"]["peak_memory"]["source"].as_str().unwrap(), "predicted: ");
        assert!(case["metrics"]["latency"].is_null());
        assert_eq!(case["notes"], serde_json::json!([]));
    }
}

#[test]
#[ignore = "needs PyTorch's CUDA wheels"]
fn the_allocator_decides_the_outcome_and_an_oom_gives_the_need() {
    let run = predict_scripts(
        &[
            ("too_big", "kept = mib(600)\nmore = mib(600)"),
            // Without a limit it would reserve 1500 MiB. At the limit it gives its cache back.
            ("frees_its_cache", "mib(600)\nmib(900)"),
            // The small tensor pins the first segment.
            ("fragmented", "mib(600)\nsmall = mib(30)\nmib(700)"),
            ("gives_up", "kept = mib(2)\ntry: mib(2000)\nexcept RuntimeError: print('too big')"),
            ("goes_on", "try: mib(2000)\nexcept RuntimeError: mib(500)"),
            ("skips_for_ever", "while True:\n  try: mib(2000); break\n  except RuntimeError: pass"),
        ],
        0,
    );
    let too_big = case_of(&run, "too_big");
    assert_ended(too_big, "oom", "needs 1200 MiB plus 100 MiB of overhead, 200 MiB over");
    assert_ended(too_big, "oom", "at too_big.py:4");
    assert_eq!(metric_value(too_big, "peak_memory"), 1200.0 * MIB);

    let frees_its_cache = case_of(&run, "frees_its_cache");
    assert_eq!(frees_its_cache["outcome"], "ok");
    assert_eq!(metric_value(frees_its_cache, "reserved_memory"), 900.0 * MIB);

    let fragmented = case_of(&run, "fragmented");
    assert_ended(fragmented, "oom", "expandable_segments");
    assert_eq!(metric_value(fragmented, "peak_memory"), 730.0 * MIB);

    assert_ended(case_of(&run, "gives_up"), "oom", "needs 2002 MiB");
    assert_ended(case_of(&run, "skips_for_ever"), "oom", "needs 2000 MiB");
    let goes_on = case_of(&run, "goes_on");
    assert_eq!(goes_on["outcome"], "ok");
    assert_has(&notes_of(goes_on), "caught that and went on");
}

#[test]
#[ignore = "needs PyTorch's CUDA wheels"]
fn every_optimizer_makes_its_steps_and_a_dropped_model_is_counted() {
    let two_optimizers = "
often, seldom = (torch.nn.Linear(1024, 1024, bias=False).cuda() for _ in range(2))
optimizers = {model: torch.optim.Adam(model.parameters()) for model in (often, seldom)}
while True:
    for model in [often] * 5 + [seldom]:
        model(torch.ones(1, 1024).cuda()).sum().backward()
        optimizers[model].step()
";
    let inference = "
import copy
def main():
    layer = torch.nn.Linear(1024, 1024, bias=False)
    model = torch.nn.Sequential(layer, layer, copy.deepcopy(layer)).cuda()
    model(torch.ones(1, 1024).cuda())
main()
";
    let no_step = "optimizer = torch.optim.Adam(torch.nn.Linear(8, 8).cuda().parameters())";
    let scripts = [("gan", two_optimizers), ("inference", inference), ("no_step", no_step)];
    let run = predict_scripts(&scripts, 0);
    assert_eq!(metric_value(case_of(&run, "gan"), "optimizer_memory"), 16.0 * MIB);
    let inference = case_of(&run, "inference");
    assert_eq!(metric_value(inference, "weight_memory"), 8.0 * MIB);
    assert!(inference["metrics"]["gradient_memory"].is_null());
    assert_has(&notes_of(case_of(&run, "no_step")), "no step");
}

#[test]
#[ignore = "needs PyTorch's CUDA wheels"]
fn training_without_a_step_has_crashed_and_a_search_stops_before_it() {
    let model = script_model("train", &python(), "args = ['{batch_size}', 64]");
    let keys = "modes = 'training'\nbatch_sizes = 101\nmax_batch = true";
    let project = Project::new(&format!("{TARGET}{model}{keys}"));
    project.write("train.py", TRAINING.replace("while True", "while batch <= 100"));
    let run = project.predict_programs(&[]).exits(3).json();
    assert_ended(&run["cases"][0], "crashed", "no step");
    assert_eq!(project.values("train", "max_batch_size"), [100.0]);
}

#[test]
#[ignore = "needs PyTorch's CUDA wheels"]
fn a_commit_that_falls_back_to_less_work_is_a_regression() {
    let project = Project::new(&format!("{TARGET}{}", script_model("train", &python(), "steps=3")));
    let script = |size| format!("{ALLOCATING}try: mib({size})\nexcept RuntimeError: mib(100)");
    project.write("train.py", script(900));
    project.commit("Start");
    project.write("train.py", script(1200));
    project.runner(&["predict", "spec.toml", "--against=HEAD"]).exits(1).prints("incomplete");
}

#[test]
#[ignore = "needs PyTorch's CUDA wheels"]
fn a_script_may_choose_any_card_and_is_warned_of_growing_memory() {
    let third_card = "import os\nos.environ['CUDA_VISIBLE_DEVICES'] = '2'\nmib(4)";
    let growing = "
model = torch.nn.Linear(8, 8).cuda()
optimizer = torch.optim.Adam(model.parameters())
kept = []
while True:
    kept.append(mib(10))
    model.weight.sum().backward()
    optimizer.step()
";
    let run = predict_scripts(&[("third_card", third_card), ("growing", growing)], 0);
    assert_eq!(metric_value(case_of(&run, "third_card"), "peak_memory"), 4.0 * MIB);
    assert_has(&run["warnings"].to_string(), "still growing by 10");
}

#[test]
#[ignore = "needs PyTorch's CUDA wheels"]
fn a_script_that_fails_or_shows_nothing_has_crashed() {
    let in_a_child = "import subprocess, sys\nsubprocess.run([sys.executable, 'on_the_card.py'])";
    let run = predict_scripts(
        &[
            ("raises", "mib(1)\nraise ValueError('no such split')"),
            ("lacks_a_package", "import no_such_package"),
            ("exits", "mib(1)\nraise SystemExit(3)"),
            ("on_the_cpu", "torch.ones(4).sum()"),
            ("on_the_card", "import os\nassert os.environ['RUNNER_PREDICT'] == '1'\nmib(1)"),
            ("in_a_child", in_a_child),
        ],
        3,
    );
    let crashed = |model, reason| assert_ended(case_of(&run, model), "crashed", reason);
    crashed("raises", "raised ValueError at raises.py:6: no such split");
    crashed("lacks_a_package", "install it for");
    crashed("exits", "status 3");
    crashed("on_the_cpu", "allocated nothing");
    crashed("in_a_child", "another process");
    assert!(case_of(&run, "on_the_cpu")["metrics"]["peak_memory"].is_null());
    assert_eq!(case_of(&run, "on_the_card")["outcome"], "ok");
}

#[test]
#[ignore = "needs PyTorch's CUDA wheels"]
fn a_script_that_never_ends_is_stopped_with_all_of_its_processes() {
    let model = script_model("endless", &python(), "steps = 3");
    let project = Project::new(&format!("{model}measure.timeout = '40 s'"));
    let code = "import subprocess, time
print('child', subprocess.Popen(['setsid', 'sleep', '600']).pid, flush=True)
while True: time.sleep(1)";
    project.write("endless.py", format!("{ALLOCATING}{code}"));
    let run = project.predict_programs(&[]).exits(3).json();
    assert_ended(case_of(&run, "endless"), "timeout", "A loop ends after `steps`");
    let log = project.runner(&["show", DB]).exits(0).stdout;
    assert_has(&log, "endless.py\", line 7");
    let (_, child) = log.split_once("child ").unwrap();
    assert!(is_gone(child.split_whitespace().next().unwrap().parse().unwrap()));
}

#[test]
#[ignore = "needs PyTorch's CUDA wheels"]
fn a_setting_that_a_script_makes_before_its_import_takes_effect() {
    let project = Project::new(&script_model("setting", &python(), "steps = 3"));
    let setting = "import os\nos.environ['PYTORCH_CUDA_ALLOC_CONF'] = 'backend:cudaMallocAsync'";
    let check = "assert torch.cuda.get_allocator_backend() == 'cudaMallocAsync'\nmib(10)";
    project.write("setting.py", format!("{setting}{ALLOCATING}{check}"));
    let run = project.predict_programs(&[]).exits(0).json();
    assert_eq!(metric_value(case_of(&run, "setting"), "peak_memory"), 10.0 * MIB);
}

#[test]
#[ignore = "needs PyTorch's CUDA wheels"]
fn the_largest_batch_is_safe_and_the_next_is_not() {
    let project = training_project(&python(), "max_batch = true");
    project.predict_programs(&[]).exits(0);
    let largest = project.values("train", "max_batch_size")[0];
    assert!(largest > 1000.0, "{largest}");

    let project =
        training_project(&python(), &format!("batch_sizes = [{largest}, {}]", largest + 1.0));
    project.predict_programs(&[]).exits(0);
    let shares = project.values("train", "target_share");
    assert!(shares[0] <= 0.8 && shares[1] > 0.8, "{shares:?}");
}

#[test]
#[ignore = "needs PyTorch's CUDA wheels"]
fn a_script_that_is_two_percent_wider_fails_the_gate_and_an_unchanged_one_repeats_to_the_byte() {
    let project = Project::new(&format!("{TARGET}{}", script_model("train", &python(), "steps=3")));
    project.write("train.py", "import network");
    let network = |width: u32| TRAINING.replace("map(int, sys.argv[1:])", &format!("64, {width}"));
    project.write("network.py", network(4000));
    project.commit("Start");
    project.predict_programs(&["--against=HEAD", "--strict-diff"]).exits(0);
    for metric in ["peak_memory", "reserved_memory"] {
        let values = project.values("train", metric);
        assert_eq!(values[0], values[1]);
    }

    project.write("network.py", network(4080));
    project.runner(&["predict", "spec.toml", "--against=HEAD"]).exits(1).prints("peak_memory");
}

#[test]
#[ignore = "needs PyTorch's CUDA wheels"]
fn a_package_that_both_sides_import_from_the_working_tree_is_not_checked() {
    let project = Project::new(&script_model("train", &python(), ""));
    let package = |size| format!("import torch\nx = torch.ones({size} << 20, device='cuda')");
    project.write("src/network.py", package(1));
    // This is what `pip install -e` does.
    let folder = project.path("src");
    project.write("train.py", format!("import sys\nsys.path.append({folder:?})\nimport network"));
    project.commit("Start");
    project.write("src/network.py", package(500));
    project
        .runner(&["predict", "spec.toml", "--against=HEAD", "--strict-diff"])
        .exits(3)
        .prints("both sides import the same");
}

#[test]
#[ignore = "needs PyTorch's CUDA wheels"]
fn a_package_that_was_installed_from_the_working_tree_is_not_checked_unless_it_is_shadowed() {
    let project = Project::new(&script_model("train", &python(), ""));
    let package = |size| format!("import torch\nx = torch.ones({size} << 20, device='cuda')");
    project.write("src/network.py", package(1));
    project.write("pyproject.toml", "[project]\nname = 'network'\nversion = '1'");
    let environment = Project::empty();
    let installed = environment.path("site-packages");
    project
        .write("train.py", format!("import sys\nsys.path.append({installed:?})\nimport network"));
    let shadowing = script_model("train", &python(), "env = { PYTHONPATH = 'src' }");
    project.write("shadowing.toml", shadowing);
    project.commit("Start");

    project.write("src/network.py", package(500));
    let mut pip = Command::new(python());
    pip.args(["-m", "pip", "install", "--quiet", "--no-index", "--no-build-isolation", "--target"]);
    assert!(pip.arg(&installed).arg(project.path("")).status().unwrap().success());

    let compare = |spec| project.runner(&["predict", spec, "--against=HEAD", "--strict-diff"]);
    compare("spec.toml").exits(3).prints("which was installed from");
    let shadowed = compare("shadowing.toml").exits(1).prints("peak_memory");
    assert!(!shadowed.stdout.contains("installed from"), "{}", shadowed.stdout);
}

#[test]
#[ignore = "needs PyTorch's CUDA wheels"]
fn shards_of_a_module_merge_into_the_whole_run() {
    let project = Project::new(&format!(
        "{TARGET}[[model]]\nkind = 'pytorch'\nbatch_sizes = [1, 4096]\n[model.params]\n\
         module = 'project.train'\npython = '{}'\nargs = ['{{batch_size}}', 512]",
        python()
    ));
    project.write("project/__init__.py", "");
    project.write("project/train.py", TRAINING);
    project.predict_programs(&["--shard=1/2", "--db=1.db"]).exits(0);
    project.predict_programs(&["--shard=2/2", "--db=2.db"]).exits(0);
    project.runner(&["merge", DB, "1.db", "2.db"]).exits(0);
    let peaks = project.values("pytorch", "peak_memory");
    assert!(peaks.len() == 2 && peaks[1] > peaks[0], "{peaks:?}");
}

#[test]
#[ignore = "needs PyTorch's CUDA wheels"]
fn a_command_that_asks_for_it_gets_the_drivers_count() {
    let command = |name: &str, keys: &str| {
        format!(
            "[[model]]\nname = '{name}'\nkind = 'command'\n{keys}\n\
             params.argv = ['{}', 'allocate.py', '{name}']\n",
            python()
        )
    };
    let threshold = "[[threshold]]\nwhere.model = '100'\nmetric = 'peak_memory'\nmax = '1 GiB'";
    let models =
        [command("100", "predict = true"), command("3000", "predict = true"), command("200", "")];
    let project = Project::new(&format!("{TARGET}{}{threshold}", models.concat()));
    project.write("allocate.py", format!("{ALLOCATING}import sys\nmib(int(sys.argv[1]))"));
    let run = project.predict_programs(&[]).exits(0).json();
    assert_eq!(metric_value(case_of(&run, "100"), "peak_memory"), 100.0 * MIB);
    assert_ended(case_of(&run, "3000"), "oom", "needs 3000 MiB");
    assert_ended(case_of(&run, "200"), "unsupported", "`predict = true`");
}

#[test]
fn a_predicted_command_that_allocates_nothing_has_crashed() {
    let project = Project::new("[[model]]\nkind = 'command'\npredict = true\nparams.argv = 'true'");
    let run = project.predict_programs(&[]).exits(3).json();
    assert_ended(&run["cases"][0], "crashed", "allocated nothing");
}

#[test]
#[ignore = "needs PyTorch's CUDA wheels"]
fn the_example_gives_a_largest_batch() {
    let project = Project::empty();
    project.runner(&["init", "--example=pytorch-script"]).exits(0);
    let python = format!("--set=gpt.python={}", python());
    let arguments = ["predict", "pytorch-script.toml", "--db", DB, "--only=precision=f32", &python];
    project.runner(&arguments).exits(0);
    let largest = project.values("gpt", "max_batch_size")[0];
    assert!((8.0..64.0).contains(&largest), "{largest}");
}
