//! `predict --explain`, `runner explain` and `predict --advise`.

use serde_json::Value;

use crate::pytorch_support::*;
use crate::support::*;

const NETWORKS: [&str; 6] = ["dqn", "ppo", "liquid", "mamba2", "transformer", "tft"];

/// Predicts with and without `--explain`, which must give the same figures. Gives the explained cases.
fn explained_cases(project: &Project) -> Vec<Value> {
    let plain = project.predict_programs(&[]).exits(0).json();
    let run = project.predict_programs(&["--explain"]).exits(0).json();
    let explained = project.runner(&["explain", DB, "--format=json"]).exits(0).json();
    let explained = explained["cases"].as_array().unwrap().clone();
    let cases = run["cases"].as_array().unwrap();
    assert_eq!(explained.len(), cases.len(), "{run:#}");
    for (position, (case, explanation)) in cases.iter().zip(&explained).enumerate() {
        assert_eq!(case["metrics"], plain["cases"][position]["metrics"]);
        assert_eq!(case["notes"], plain["cases"][position]["notes"]);
        let peak = metric_value(case, "peak_memory");
        assert_eq!(held(explanation, |_| true), peak);
        assert!(in_category(explanation, "unknown") <= 0.05 * peak, "{explanation:#}");
    }
    explained
}

fn held(case: &Value, is_wanted: impl Fn(&Value) -> bool) -> f64 {
    let owners = case["owners"].as_array().unwrap().iter().filter(|owner| is_wanted(owner));
    owners.map(|owner| owner["bytes"].as_f64().unwrap()).sum()
}

fn in_category(case: &Value, category: &str) -> f64 {
    held(case, |owner| owner["category"] == category)
}

fn below(case: &Value, category: &str, name: &str) -> f64 {
    held(case, |owner| {
        let mut path = owner["path"].as_array().unwrap().iter();
        owner["category"] == category && path.any(|frame| frame["name"] == name)
    })
}

#[test]
fn the_six_networks_add_up_to_their_peaks_with_named_owners() {
    let models = NETWORKS.map(|kind| format!("[[model]]\nkind = '{kind}'\n")).concat();
    let defaults = "[defaults]\nmodes = ['inference', 'training']\nbatch_sizes = [32]\n\
                    precisions = ['f32', 'bf16', 'int8']\n";
    let project = Project::new(&format!("{defaults}{models}"));
    for case in explained_cases(&project) {
        assert!(in_category(&case, "weights") > 0.0, "{case:#}");
        for owner in case["owners"].as_array().unwrap() {
            for frame in owner["path"].as_array().unwrap() {
                let file = frame["file"].as_str().unwrap_or("runner/src/kinds/networks/");
                assert!(file.starts_with("runner/src/kinds/networks/"), "{frame}");
            }
        }
    }
    let sizes: Vec<u64> = project.column("SELECT max(length(curves)) FROM cases");
    assert!(sizes[0] <= 50 << 10, "{sizes:?}");

    let only = ["--only=model=tft", "--only=mode=training", "--only=precision=f32"];
    let folded =
        project.runner(&[&["explain", DB, "--format=folded"], &only[..]].concat()).exits(0);
    let bytes = folded.stdout.lines().map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>());
    let peaks: Vec<f64> = project.column(
        "SELECT value FROM results WHERE metric = 'peak_memory' AND model = 'tft' \
         AND mode = 'training' AND precision = 'f32'",
    );
    assert_eq!(bytes.map(Result::unwrap).sum::<f64>(), peaks[1]);
    project.runner(&["explain", DB, "--run=1"]).exits(2).logs("--explain");
}

#[test]
fn in_the_optimizers_step_each_weight_has_its_gradient_and_two_moments() {
    let spec = "[[model]]\nkind = 'dqn'\nmodes = ['training']\nparams.hidden = [2048, 2048]";
    let project = Project::new(spec);
    let case = &explained_cases(&project)[0];
    let parameter_bytes = 4.0 * project.values("dqn", "parameters")[0];
    assert_eq!(case["phase"], "optimizer step");
    assert_eq!(in_category(case, "gradients"), parameter_bytes);
    assert_eq!(in_category(case, "optimizer state"), 2.0 * parameter_bytes);
    // The target network is a second copy.
    assert_eq!(in_category(case, "weights"), 2.0 * parameter_bytes);
    project.runner(&["explain", DB]).exits(0).prints("in the optimizer step").prints("16 MiB");
}

#[test]
fn a_7b_decoder_has_its_weights_by_name_dense_and_quantized() {
    let config = format!("{REPOSITORY}/experiments/configs/qwen2.5-7b.json");
    let project = Project::new(&format!(
        "[[model]]\nkind = 'pretrained'\nprecisions = ['bf16', 'q4_k']\n\
         params = {{ source = '{config}', context = 2048 }}"
    ));
    let cases = explained_cases(&project);
    let up_projections = 28.0 * 18944.0 * 3584.0 * 2.0;
    assert_eq!(below(&cases[0], "weights", "model.layers.*.mlp.up_proj.weight"), up_projections);
    assert!(below(&cases[0], "forward pass", "Attention::forward") > 0.0);
    assert_eq!(below(&cases[1], "weights", "token_embd.weight"), 152_064.0 * 3584.0 * 4.0);
    assert!(in_category(&cases[1], "workspaces") > 0.0);
}

const CONVOLUTIONAL_SCRIPT: &str = "
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(16, 64, 3, padding=1)
        self.head = nn.Linear(64, 4096, bias=False)

    def forward(self, x):
        x = self.conv(x).relu()
        return self.head(x.mean((2, 3)))

model = Net().cuda()
optimizer = torch.optim.Adam(model.parameters())
for _ in range(5):
    model(torch.zeros(32, 16, 64, 64, device='cuda')).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
";

#[test]
#[ignore = "needs PyTorch"]
fn a_scripts_peak_is_split_by_module_and_by_line() {
    for python in [python(), python_with_cuda_12()] {
        let project = Project::new(&script_model("net", &python, ""));
        project.write("net.py", CONVOLUTIONAL_SCRIPT);
        let case = &explained_cases(&project)[0];
        let head_bytes = 64.0 * 4096.0 * 4.0;
        assert_eq!(case["phase"], "backward pass");
        assert_eq!(below(case, "weights", "head.weight"), head_bytes);
        assert_eq!(below(case, "gradients", "head.weight"), head_bytes);
        assert_eq!(
            in_category(case, "optimizer state"),
            project.values("net", "optimizer_memory")[0]
        );
        assert_eq!(below(case, "forward pass", "Net.forward"), 32.0 * 64.0 * 64.0 * 64.0 * 4.0);
        assert!(below(case, "workspaces", "cuBLAS") > 0.0, "{case:#}");
        project.runner(&["explain", DB]).exits(0).prints("net.py:12");
    }
}

#[test]
#[ignore = "needs PyTorch"]
fn recording_changes_no_figure_of_compiled_generating_or_recurrent_programs() {
    let names = ["compiled", "generate", "lstm", "transformer"];
    let project = Project::new(&names.map(|name| script_model(name, &python(), "")).concat());
    for name in names.iter().chain(&["gpt", "llama"]) {
        let source = std::fs::read(format!("{REPOSITORY}/tests/programs/{name}.py")).unwrap();
        project.write(&format!("{name}.py"), source);
    }
    explained_cases(&project);
    project.runner(&["explain", DB, "--only=model=generate", "--all"]).exits(0).prints("self_attn");
}

const SCRIPT_WITH_CYCLES: &str = "
import torch
model = torch.nn.Sequential(*[torch.nn.Linear(256, 256) for _ in range(8)]).cuda()
for _ in range(300):
    cycle = {'output': model(torch.zeros(1024, 256, device='cuda')).detach()}
    cycle['self'] = cycle
";

#[test]
#[ignore = "needs PyTorch"]
fn a_peak_that_recording_would_change_keeps_its_figure() {
    let models = ["cycles", "history"].map(|name| script_model(name, &python(), ""));
    let project = Project::new(&models.concat());
    project.write("cycles.py", SCRIPT_WITH_CYCLES);
    let own_history =
        "import torch\ntorch.cuda.memory._record_memory_history()\ntorch.ones(9).cuda()";
    project.write("history.py", own_history);
    let plain = project.predict_programs(&[]).exits(0).json();
    let run = project.predict_programs(&["--explain"]).exits(0).json();
    assert_eq!(run["cases"][0]["metrics"], plain["cases"][0]["metrics"]);
    assert_has(&notes_of(case_of(&run, "history")), "records the allocator's history itself");
}

#[test]
fn advice_reports_the_ways_that_fit_with_the_peaks_that_they_have_as_cases() {
    let spec = "[target]\nmemory = '4 GiB'\n\
                [[model]]\nkind = 'transformer'\nmodes = ['training']\nbatch_sizes = [1024, 256, 1]";
    let project = Project::new(spec);
    project.runner(&["predict", "spec.toml"]).exits(0).prints("Add --advise");
    let run = project.predict_programs(&["--advise"]).exits(0).json();
    assert_eq!(run["cases"].as_array().unwrap().len(), 3);
    assert_eq!(run["cases"][0]["trials"], Value::Null);

    let trials = run["cases"][1]["trials"].as_array().unwrap();
    let trial = trials.iter().find(|trial| trial["params"]["accumulate"] == 4).unwrap();
    let flags = ["--set=transformer.accumulate=4", "--only=batch_size=256", "--db=other.db"];
    let as_a_case = &project.predict_programs(&flags).exits(0).json()["cases"][0];
    assert_eq!(trial["peak_memory"], metric_value(as_a_case, "peak_memory"));

    project.runner(&["report", DB]).exits(0);
    let report = project.read("results/spec.predicted.md");
    assert_has(&report, "Predicted to fit: accumulate=4 (");
    assert!(!report.contains("sgd") && !report.contains("--advise"), "{report}");
}

#[test]
fn advice_says_so_if_nothing_helps() {
    let spec = "[target]\nmemory = '1 MiB'\n\
                [[model]]\nkind = 'transformer'\nmodes = ['training']\nbatch_sizes = [64]";
    let outcome = Project::new(spec).runner(&["predict", "spec.toml", "--advise"]).exits(0);
    outcome.prints("none fits").prints("accumulate=64");
}
