//! The `pretrained` and `matmul` kinds, from files on this machine.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const BRIEF: &str = "[measure]\nwarmup = 1\nmax_samples = 10\n";
const SMOLLM2: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

pub fn golden(name: &str) -> String {
    format!("{REPOSITORY}/tests/golden/pretrained/{name}")
}

fn expected() -> Value {
    serde_json::from_slice(&fs::read(golden("expected.json")).unwrap()).unwrap()
}

pub fn pretrained(name: &str, source: &str, params: &str) -> String {
    format!(
        "
        [[model]]
        name = '{name}'
        kind = 'pretrained'
        params = {{ source = '{source}', {params} }}
        "
    )
}

/// One token for each of the words `w0` to `w63`.
pub fn tokenizer() -> String {
    let vocabulary: serde_json::Map<_, _> =
        (0..64).map(|index| (format!("w{index}"), index.into())).collect();
    let tokenizer = json!({
        "version": "1.0",
        "pre_tokenizer": { "type": "Whitespace" },
        "model": { "type": "WordLevel", "vocab": vocabulary, "unk_token": "w0" },
    });
    tokenizer.to_string()
}

#[test]
fn a_decoder_gives_its_speeds_its_growing_context_and_its_distance_from_f32() {
    let params = "tokenizer = 'words.json', prompt = 'w1 w2 w3', new_tokens = 8, \
                  text = 'text.txt', seq_len = 16";
    let project = Project::new(&format!(
        "{BRIEF}{}precisions = ['f32', 'int4']",
        pretrained("m", &golden("llama"), params)
    ));
    project.write("words.json", tokenizer());
    project.write(
        "text.txt",
        (0..40).map(|index| format!("w{} ", index * 5 % 64)).collect::<String>(),
    );
    let run = project.run(&["--format", "json"]).exits(0).json();
    let in_f32 = &run["cases"][0];
    let in_int4 = &run["cases"][1];
    for metric in [
        "load_time",
        "prefill_tps",
        "decode_tps",
        "first_token_latency",
        "bandwidth_share",
        "perplexity",
    ] {
        assert!(metric_value(in_f32, metric) > 0.0, "{metric}");
        assert!(metric_value(in_int4, metric) > 0.0, "{metric}");
    }
    assert_eq!(metric_value(in_f32, "top1_agreement"), 1.0);
    assert_eq!(metric_value(in_f32, "kl_divergence"), 0.0);
    assert!(metric_value(in_int4, "kl_divergence") > 0.0);
    assert!(metric_value(in_int4, "weight_memory") < 0.2 * metric_value(in_f32, "weight_memory"));

    // Keys and values of two heads of 8, in two layers, in f32.
    let bytes = |token: usize| in_f32["context"][token]["bytes"].as_u64().unwrap();
    assert_eq!(bytes(8) - bytes(7), 2 * 16 * 2 * 4);
    assert_has(&project.read("results/spec.html"), "Memory as the context grows");
}

#[test]
fn every_family_runs_and_is_predicted_with_the_same_weights() {
    let expected = expected();
    let families = expected["tiny"].as_object().unwrap();
    let models = families
        .keys()
        .map(|family| pretrained(family, &golden(family), "new_tokens = 2") + "batch_sizes = 2\n");
    let project = Project::new(&(BRIEF.to_owned() + &models.collect::<String>()));
    project.run(&[]).exits(0).prints("12 cases: 12 ok");
    project.predict(&[]).exits(0).prints("12 cases: 12 ok");
    for (family, expected) in families {
        assert_eq!(
            project.values(family, "parameters"),
            [expected["parameters"].as_f64().unwrap(); 2],
            "{family}"
        );
    }
}

#[test]
fn a_prediction_from_the_config_takes_the_bytes_that_real_weights_do() {
    let families = ["llama", "mistral", "qwen2", "qwen3", "phi3", "gemma3_text"];
    let models =
        families.map(|family| pretrained(family, &golden(family), "new_tokens = 4")).concat();
    let project = Project::new(&format!("[defaults]\nprecisions = ['bf16', 'int8']\n{models}"));
    project.predict(&[]).exits(0);
    project.run_on_gpu(&[], "cuda");
    let peaks = |run| {
        project.column::<f64>(&format!(
            "SELECT value FROM results WHERE metric = 'peak_memory' AND run_id = {run}"
        ))
    };
    assert_eq!(peaks(1).len(), 12);
    assert_eq!(peaks(1), peaks(2));
}

#[test]
fn the_shipped_configs_have_the_parameter_counts_of_transformers_and_fill_a_grid() {
    let project = Project::new("");
    std::sync::LazyLock::force(&crate::gpu::WORKER);
    let spec = format!("{REPOSITORY}/experiments/llm-fit.toml");
    project.runner(&["predict", &spec, "--db", DB, "--only", "prompt_tokens=480"]).exits(0);
    for (model, count) in expected()["configs"].as_object().unwrap() {
        assert_eq!(project.values(model, "parameters"), [count.as_f64().unwrap(); 3], "{model}");
    }
    let report = project.read("results/spec.predicted.md");
    assert_has(&report, "| Model | Variant | bf16 | int8 | q4_k | f32 |");
    assert_has(&report, "| qwen2.5-0.5b | prompt_tokens=480 | safe, ");
    assert_has(&report, "| qwen2.5-7b | prompt_tokens=480 | **oom, ");
}

#[test]
fn what_cannot_run_is_unsupported_with_the_reason() {
    let project = Project::new(
        &(pretrained("a", "gpt2.json", "")
            + &pretrained("b", &golden("qwen2/config.json"), "prompt_tokens = 100")),
    );
    project.write("gpt2.json", "\u{feff}{\r\n\"model_type\": \"gpt2\"}");
    let run = project.run(&["--format", "json"]).exits(3).json();
    assert_ended(&run["cases"][0], "unsupported", "no adapter for the architecture `gpt2`");
    assert_ended(&run["cases"][1], "unsupported", "132 tokens is past the model's limit of 128");
}

#[test]
fn on_a_gpu_a_quantized_decoder_takes_a_batch_only_of_single_tokens() {
    let project = Project::new(
        &(pretrained("m", &golden("llama"), "new_tokens = 2")
            + "precisions = 'int8'\nbatch_sizes = 2\nsweep = { prompt_tokens = [1, 4] }"),
    );
    let run = project.predict(&["--format", "json"]).exits(0).json();
    assert_eq!(run["cases"][0]["outcome"], "ok");
    assert_ended(&run["cases"][1], "unsupported", "several tokens only at batch 1");
}

#[test]
fn a_wrong_or_truncated_file_is_refused_before_anything_runs() {
    let project = Project::new(&pretrained("m", "x", ""));
    let config = fs::read(golden("qwen2/config.json")).unwrap();
    let weights = fs::read(golden("qwen2/model.safetensors")).unwrap();
    project.write("cut/config.json", &config);
    project.write("cut/model.safetensors", &weights[..weights.len() / 2]);
    project.write("bare/config.json", &config);
    project.write("half.json", &config[..100]);
    project.write("page.gguf", "<html>");
    project.write("cut.gguf", b"GGUF\x03\0\0\0\x05");
    for (source, message) in [
        ("cut", "cut short"),
        ("bare", "has no model.safetensors"),
        ("half.json", "cut short"),
        ("page.gguf", "not a GGUF file"),
        ("cut.gguf", "header is cut short"),
        ("./nowhere", "does not exist"),
    ] {
        project.run(&["--set", &format!("m.source={source}")]).exits(2).logs(message);
    }
    assert!(!project.path("results").exists());
}

#[test]
fn a_product_gives_its_speed_from_its_own_steps_and_times_its_copies_apart() {
    let project = Project::new(
        "
        [measure]
        min_samples = 11
        max_samples = 11
        [[model]]
        kind = 'matmul'
        params = { m = 8, k = 64, n = 32 }
        ",
    );
    project.run(&[]).exits(0).prints("Matrix products");
    let value = |metric| project.values("matmul", metric)[0];
    let operations = value("gflops") * 1e9 * value("latency");
    assert!((operations / (2.0 * 8.0 * 64.0 * 32.0) - 1.0).abs() < 1e-9, "{operations}");
    assert!(value("copy_time") > 0.0);
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn smollm2_continues_as_in_pytorch_and_has_the_perplexity_of_transformers() {
    let params =
        format!("prompt = 'The capital of France is', text = '{REPOSITORY}/tests/golden/text.txt'");
    let project = Project::new(&format!(
        "[measure]\nwarmup = 0\nmax_samples = 1\n{}",
        pretrained("m", SMOLLM2, &params)
    ));
    let run = project.run(&["--format", "json"]).exits(0).json();
    let expected = &expected()["smollm2"];
    let continuation = format!("it continues {:?}", expected["continuation"].as_str().unwrap());
    assert!(run["cases"][0]["notes"].as_array().unwrap().contains(&continuation.into()), "{run:#}");
    let ratio = project.values("m", "perplexity")[0] / expected["perplexity"].as_f64().unwrap();
    assert!((ratio - 1.0).abs() < 0.005, "{ratio}");
}
