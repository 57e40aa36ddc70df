//! The kinds that test the claims about streaming: `lrdf`, `progressive` and `streaming`.

use serde_json::Value;

use crate::pretrained::{golden, tokenizer};
use crate::support::*;

fn cases(project: &Project) -> Vec<Value> {
    project.run(&["--format", "json"]).exits(0).json()["cases"].as_array().unwrap().clone()
}

fn value(case: &Value, metric: &str) -> f64 {
    case["metrics"][metric]["value"].as_f64().unwrap_or_else(|| panic!("no {metric} in {case:#}"))
}

#[test]
fn a_matrix_improves_with_its_fragments_and_stands_beside_quantization() {
    let params = format!(
        "source = '{}', tensor = 'model.layers.0.mlp.up_proj.weight', rank = 32, fragments = 8",
        golden("qwen2/model.safetensors")
    );
    let project = Project::new(&format!(
        "[[model]]\nkind = 'lrdf'\nparams = {{ {params} }}\nsweep.loaded = [2, 8]\nprecisions = ['f32', 'int4']"
    ));
    let cases = cases(&project);
    let [few, plain, all, _] = &cases[..] else { panic!() };
    assert!(
        value(few, "weight_cosine") < 0.9
            && value(plain, "weight_cosine") > 0.99
            && value(all, "weight_cosine") > 0.99999
    );
    assert_eq!(
        [few, plain, all].map(|case| value(case, "encoded_size")),
        [8.0 * 96.0 * 4.0, 64.0 * 18.0, 32.0 * 96.0 * 4.0]
    );
    assert!(value(all, "peak_memory") < 100_000.0, "the encoder's memory is counted");
    assert_has(&project.read("results/spec.md"), "1, excellent");
    assert_has(&project.read("results/spec.html"), "Cosine against fragments");
    project
        .run(&["--set", "lrdf.tensor=model.layers.0.mlp.up_proj"])
        .exits(2)
        .logs("did you mean `model.layers.0.mlp.up_proj.weight`");
    project.run(&["--set", "lrdf.loaded=9"]).exits(2).logs("only 8 fragments");
}

#[test]
fn a_model_generates_while_its_fragments_arrive_and_ends_as_the_whole_one() {
    let project = Project::empty();
    for name in ["config.json", "model.safetensors"] {
        project.write(name, std::fs::read(golden(&format!("qwen2/{name}"))).unwrap());
    }
    project.write("tokenizer.json", tokenizer());
    project.write(
        "text.txt",
        (0..40).map(|index| format!("w{} ", index * 5 % 64)).collect::<String>(),
    );
    let shared = "source = '.', prompt = 'w1 w2', new_tokens = 8, text = 'text.txt', seq_len = 16";
    let progressive = format!(
        "[[model]]\nkind = 'progressive'\nparams = {{ {shared}, rank = 32, fragments = 8 }}\nsweep.base = ['none', 'int4']"
    );
    project.write("spec.toml", format!("[measure]\nmax_samples = 2\n[[model]]\nkind = 'pretrained'\nparams = {{ {shared} }}\n{progressive}"));
    project.run(&[]).exits(0).logs("Encoding 14 matrices");
    assert!(!project.run(&[]).exits(0).stderr.contains("Encoding"));

    let cases = cases(&project);
    for case in &cases[1..] {
        let loaded: Vec<_> = case["arrivals"]
            .as_array()
            .unwrap()
            .iter()
            .map(|token| token["loaded"].as_u64().unwrap())
            .collect();
        assert_eq!(loaded, [2, 3, 4, 5, 6, 7, 8, 8]);
        // At full rank nothing is lost, with or without a base.
        let (first, last) = (&case["levels"][0], &case["levels"][6]);
        assert_eq!(
            (&first["perplexity"], &last["loaded"]),
            (&case["metrics"]["perplexity"]["value"], &8.into())
        );
        assert!(
            (last["perplexity"].as_f64().unwrap() / value(&cases[0], "perplexity") - 1.0).abs()
                < 1e-4,
            "{last}"
        );
    }
    assert!(value(&cases[1], "kl_divergence") > 10.0 * value(&cases[2], "kl_divergence"));
    assert_has(&project.read("results/spec.md"), "Token by token");
}

const STACK: &str = "
[[model]]
kind = 'streaming'
params = { hidden = 256, intermediate = 1000, heads = 4, kv_heads = 2, layers = 6, tokens_per_step = 3, project = { parameters = 70e9, gpu = 'rtx3090' } }
sweep = [{ strategy = 'resident' }, { strategy = 'naive' }, { strategy = 'pipelined' }, { strategy = 'pipelined', resident_layers = 1 }]
";
const LAYER_BYTES: f64 = 4.0 * 256.0 * (2.0 * 256.0 + 2.0 * 128.0 + 3.0 * 1000.0 + 2.0);

fn layers_held(project: &Project) -> Vec<f64> {
    project
        .values("streaming", "peak_memory")
        .iter()
        .map(|peak| (peak / LAYER_BYTES).floor())
        .collect()
}

#[test]
fn the_strategies_give_one_output_from_six_layers_one_or_two() {
    let project = Project::new(STACK);
    let cases = cases(&project);
    assert_eq!(layers_held(&project), [6.0, 1.0, 2.0, 3.0]);
    assert!(cases.iter().all(|case| value(case, "output_error") == 0.0));
    assert_eq!(value(&cases[1], "hidden_share"), 0.0);
    // 13 GiB cross PCIe in 0.44 s, where the card would read all the weights in 42 ms.
    assert!(
        (value(&cases[1], "projected_slowdown") - 11.54).abs() < 0.01
            && value(&cases[1], "tokens_to_hide") == 225.0
    );
    assert_has(&project.read("results/spec.md"), "projected: (C + T - overlap × min(C, T)) / C");
}

#[test]
fn a_cards_peak_is_predicted_for_each_strategy() {
    let project = Project::new(STACK);
    project.predict(&[]).exits(0);
    assert_eq!(layers_held(&project), [6.0, 1.0, 2.0, 3.0]);
    assert_eq!(project.values("streaming", "projected_slowdown"), [0.0; 0]);
    project.run_on_gpu(&[], "cuda");
    let peaks = project.values("streaming", "peak_memory");
    assert_eq!(peaks[..4], peaks[4..]);
}
