//! Absurd sizes end quickly, and leave the machine its memory and its disk.

use serde_json::{Value, json};

use crate::gpu::WORKER;
use crate::support::*;

/// Runs `runner` with 2 GiB of address space and files of at most 1 GiB, so that a test that fails
/// harms nothing.
fn capped(project: &Project, arguments: &[&str]) -> Outcome {
    let script = r#"ulimit -v 2097152 && ulimit -f 2097152 && exec "$@""#;
    let mut command = project.program("sh", &["-c", script, "sh", RUNNER]);
    // Each thread's arena would take 64 MiB of the address space.
    Outcome::of(command.args(arguments).env("MALLOC_ARENA_MAX", "1"))
}

fn run_capped(project: &Project) -> Vec<Value> {
    let arguments = ["run", "spec.toml", "--device=cpu", "--format=json"];
    capped(project, &arguments).exits(0).json()["cases"].as_array().unwrap().clone()
}

fn model(name: &str, kind: &str, params: &str) -> String {
    format!("[[model]]\nname = '{name}'\nkind = '{kind}'\nparams = {{ {params} }}\n")
}

/// A case that had filled the cap would have needed about 2 GiB. One that looked ahead needs what
/// no machine has.
#[track_caller]
fn assert_looked_ahead(case: &Value) {
    assert_ended(case, "oom", "needs at least ");
    let (_, rest) = case["reason"].as_str().unwrap().split_once("needs at least ").unwrap();
    let gibibytes = rest.split_once(" GiB").map(|(amount, _)| amount.parse::<f64>().unwrap());
    assert!(gibibytes > Some(100.0), "{case:#}");
}

#[test]
fn a_model_whose_parts_each_fit_is_oom_before_they_are_made() {
    let spec = [
        "measure.threads = 2\n".into(),
        model("deep", "transformer", "d_model = 1024, layers = 100000"),
        model("long", "transformer", "seq_len = 500000"),
        model("mamba2", "mamba2", "d_model = 2048, layers = 100000"),
        model("lstm", "tft", "hidden = 1024, static = 1, known = 1, unknown = 1, layers = 100000"),
        model("dqn", "dqn", &format!("hidden = {:?}", [4096; 50_000])),
        model("matmul", "matmul", "m = 1000000, k = 400, n = 1000000"),
        model("tokens", "streaming", "tokens_per_step = 400000"),
    ];
    let cases = run_capped(&Project::new(&spec.concat()));
    assert_eq!(cases.len(), 7);
    for case in &cases {
        assert_looked_ahead(case);
    }
}

#[test]
fn an_ensemble_of_many_copies_is_oom_after_the_first() {
    let project = Project::new(&format!(
        "measure.threads = 2\n{}exclude = {{ model = 'one' }}\n{}",
        model("one", "dqn", "hidden = [4096, 4096]"),
        model("all", "ensemble", &format!("members = {:?}", ["one"; 3000])),
    ));
    assert_looked_ahead(&run_capped(&project)[0]);
}

fn pretrained(config: &Value, params: &str) -> Project {
    let model = model("m", "pretrained", &format!("source = 'config.json', {params}"));
    let project = Project::new(&format!("measure.threads = 2\n{model}"));
    project.write("config.json", config.to_string());
    project
}

#[test]
fn a_config_with_absurdly_many_layers_is_refused() {
    for (model_type, key) in [
        ("llama", "num_hidden_layers"),
        ("bert", "num_hidden_layers"),
        ("distilbert", "n_layers"),
        ("t5", "num_decoder_layers"),
        ("whisper", "encoder_layers"),
    ] {
        let project = pretrained(&json!({ "model_type": model_type, key: 100_000_000 }), "");
        capped(&project, &["run", "spec.toml", "--device=cpu"])
            .exits(2)
            .logs(&format!("`{key}` is 100000000, which is over the limit of 10,000 layers"));
    }
}

#[test]
fn a_deep_config_or_a_long_prompt_is_oom_before_it_takes_the_memory() {
    let deep = json!({
        "model_type": "bert",
        "vocab_size": 8,
        "hidden_size": 3072,
        "num_hidden_layers": 10_000,
    });
    let long = json!({
        "model_type": "t5",
        "vocab_size": 8,
        "d_model": 8,
        "d_ff": 8,
        "num_layers": 1,
    });
    assert_looked_ahead(&run_capped(&pretrained(&deep, ""))[0]);
    assert_looked_ahead(&run_capped(&pretrained(&long, "seq_len = 2000000"))[0]);
}

#[test]
fn layers_that_the_disk_cannot_hold_are_not_written() {
    let params = "hidden = 2048, intermediate = 16384, layers = 100000, strategy = 'naive'";
    let cases = run_capped(&Project::new(&model("m", "streaming", params)));
    assert_ended(&cases[0], "oom", "its streamed layers need");
}

#[test]
fn a_prediction_of_countless_tensors_stops_past_the_card() {
    std::sync::LazyLock::force(&WORKER);
    let project = Project::new(&format!(
        "target.memory = '256 MiB'\n{}{}",
        model("deep", "transformer", "layers = 100000"),
        model("large", "transformer", "layers = 1000, d_model = 16384"),
    ));
    let run = capped(&project, &["predict", "spec.toml", "--format=json"]).exits(0).json();
    assert_ended(&run["cases"][0], "oom", "the GPU ran out of memory");
    // A model that is merely far too large is still counted to its end.
    assert_ended(&run["cases"][1], "oom", "over the target's 256 MiB");
    assert!(metric_value(&run["cases"][1], "peak_memory") > 12e12);
}

/// TOML allows 80 levels of each, so dotted keys and lists together can go deeper.
fn nested(tables: usize, lists: usize) -> String {
    format!("{{ {}a = {}1{} }}", "a.".repeat(tables - 1), "[".repeat(lists), "]".repeat(lists))
}

#[test]
fn a_param_is_either_refused_or_shallow_enough_to_be_read_back() {
    let spec = |value: &str| {
        model("m", "command", &format!("argv = ['true'], deep = {value}"))
            + &format!("[[threshold]]\nmetric = 'latency'\nmax = '1 min'\nwhere.deep = {value}")
    };
    let project = Project::new(&spec(&nested(50, 50)));
    project.run(&[]).exits(0);
    project.runner(&["show", DB]).exits(0);
    project.runner(&["merge", "all.db", DB]).exits(0);

    let too_deep = nested(50, 51);
    let message = "nested over the limit of 100";
    project
        .run(&["--set", &format!("m.deep={too_deep}")])
        .exits(2)
        .logs(message)
        .logs("--set m.deep");
    project.write("spec.toml", spec(&too_deep));
    project.runner(&["check", "spec.toml"]).exits(2).logs(message);
}
