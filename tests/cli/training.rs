//! Where a training step's memory goes, the ways to make it fit, and what precisions cost.

use serde_json::Value;

use crate::support::*;

fn metric(case: &Value, name: &str) -> f64 {
    case["metrics"][name]["value"].as_f64().unwrap_or_else(|| panic!("no {name} in {case:#}"))
}

#[test]
fn the_parts_of_a_peak_are_measured_and_add_up() {
    let spec = "[measure]\nmax_samples = 2\n[[model]]\nkind = 'dqn'\nparams.hidden = [512, 512]\nmodes = 'training'\nbatch_sizes = 64\nsweep.optimizer = ['AdamW', 'sgd']";
    let project = Project::new(spec);
    // On a CPU each tensor's bookkeeping is on the heap too.
    for (run, slack) in
        [(project.run(&["--format", "json"]), 0.01), (project.predict(&["--format", "json"]), 0.0)]
    {
        let run = run.exits(0).json();
        let (adamw, sgd) = (&run["cases"][0], &run["cases"][1]);
        let in_weights = |case, name| metric(case, name) / metric(case, "weight_memory");
        assert!((in_weights(adamw, "optimizer_memory") - 2.0).abs() <= slack, "{adamw:#}");
        assert!((in_weights(adamw, "gradient_memory") - 1.0).abs() <= slack + 1e-5, "{adamw:#}");
        assert!(in_weights(sgd, "optimizer_memory") <= slack);
        let parts = ["weight_memory", "optimizer_memory", "gradient_memory", "activation_memory"]
            .map(|name| metric(adamw, name));
        assert_eq!(parts.iter().sum::<f64>(), metric(adamw, "peak_memory"));

        let timeline = adamw["timeline"].as_array().unwrap();
        assert_eq!(
            timeline.iter().map(|stage| &stage["name"]).collect::<Vec<_>>(),
            ["start", "forward", "backward", "update"]
        );
        let highest =
            timeline.iter().map(|stage| stage["peak"].as_f64().unwrap()).fold(0.0, f64::max);
        assert!((highest / metric(adamw, "peak_memory") - 1.0).abs() <= slack);
    }
    ["Where the peak goes", "One training step"]
        .iter()
        .for_each(|title| assert_has(&project.read("results/spec.html"), title));
}

#[test]
fn checkpointing_cuts_the_transformers_peak_at_batch_32_by_40_percent() {
    let model = "[[model]]\nkind = 'transformer'\nmodes = 'training'\nbatch_sizes = 32\nsweep.checkpoint = [false, true]\n";
    let threshold =
        "[[threshold]]\nmetric = 'peak_memory'\nversus.checkpoint = false\nmin_saving = '40%'";
    Project::new(&format!("{model}{threshold}")).predict(&["--strict"]).exits(0).prints("1 pass");
}

#[test]
fn advice_names_the_variants_that_fit_or_the_lines_that_would_try_them() {
    let plain = "[target]\nmemory = '40 MiB'\n[measure]\nmax_samples = 10\n[[model]]\nkind = 'transformer'\nmodes = 'training'\nbatch_sizes = [4, 32]\n\
                 params = { d_model = 64, heads = 4, layers = 4, seq_len = 32 }\n";
    let project = Project::new(plain);
    let advice =
        project.run(&[]).exits(0).prints("batch 32 does not fit. Safe instead: batch 4").stdout;
    let lines = advice[advice.find("sweep = [").unwrap()..].split(".\n").next().unwrap();
    project.write("spec.toml", format!("{plain}{}", lines.replace(" and ", "\n")));
    let advice = project
        .run(&[])
        .exits(0)
        .prints("checkpoint = true (")
        .prints("accumulate = 4 (")
        .prints("of batch 4's throughput")
        .stdout;
    assert!(!advice.contains("To try other ways"), "{advice}");
}

#[test]
fn fewer_bits_take_less_memory_and_give_more_error() {
    let spec = "[measure]\nmax_samples = 2\n[[model]]\nkind = 'dqn'\nbatch_sizes = 64\nparams.inputs = 256\n\
                precisions = ['f32', 'f16', 'int8', 'q6_k', 'q5_0', 'int4', 'q3_k', 'q2_k', 'int8-cached']";
    let project = Project::new(spec);
    let run = project.run(&["--format", "json"]).exits(0).json();
    let (cached, cases) = run["cases"].as_array().unwrap().split_last().unwrap();
    assert_eq!(metric(&cases[0], "output_error"), 0.0);
    for pair in cases.windows(2) {
        assert!(metric(&pair[1], "weight_memory") < metric(&pair[0], "weight_memory"));
        assert!(
            metric(&pair[1], "output_error") > metric(&pair[0], "output_error"),
            "{}",
            pair[1]["precision"]
        );
        assert!(metric(&pair[1], "output_cosine") < metric(&pair[0], "output_cosine"));
    }
    let biases = 4.0 * (256.0 + 256.0 + 5.0);
    assert_eq!(
        metric(cached, "weight_memory"),
        metric(&cases[0], "weight_memory") + metric(&cases[2], "weight_memory") - biases
    );
    assert!(metric(cached, "resident_memory") > metric(cached, "weight_memory"));
    assert_has(&project.read("results/spec.html"), "Error, memory and speed");

    let narrow = project
        .run(&["--set", "dqn.inputs=64", "--only", "precision=q2_k", "--format", "json"])
        .exits(0)
        .json();
    assert_eq!(metric(&narrow["cases"][0], "unquantized_layers"), 1.0);
    assert_has(narrow["cases"][0]["notes"][0].as_str().unwrap(), "hidden.0.weight");
}

#[test]
fn the_f32_reference_may_be_larger_than_the_target() {
    let spec = "[target]\nmemory = '8 MiB'\n[measure]\nmax_samples = 2\n[[model]]\nkind = 'dqn'\nparams.hidden = [2048, 2048]\nprecisions = 'int4'";
    let run = Project::new(spec).run(&["--format", "json"]).exits(0).json();
    assert_eq!(run["cases"][0]["fit"], "safe");
    assert!(metric(&run["cases"][0], "output_cosine") > 0.9);
}

#[test]
fn both_ways_of_quantizing_learn_the_task_and_are_judged_in_the_real_format() {
    let spec = "[measure]\nmax_samples = 2\n[[model]]\nkind = 'dqn'\nmodes = 'training'\nbatch_sizes = 64\nprecisions = ['f32', 'int4']\n\
                params = { inputs = 32, hidden = 32, train_steps = 400, learning_rate = 0.01 }\nsweep.quantize = ['after', 'during']";
    let run = Project::new(spec).run(&["--format", "json"]).exits(0).json();
    let [plain, after, again, during] =
        [0, 1, 2, 3].map(|index| metric(&run["cases"][index], "held_out_loss"));
    assert_eq!(plain, again, "in f32 there is nothing to quantize");
    assert!(
        plain < after && after < 0.5 && during < 0.5 && during != after,
        "{plain} {after} {during}"
    );
    assert!(metric(&run["cases"][3], "training_time") > 0.0);
}

#[test]
fn training_that_diverges_passes_nothing() {
    let spec = "[[model]]\nkind = 'dqn'\nmodes = 'training'\nbatch_sizes = 64\nparams = { train_steps = 50, learning_rate = 1000, optimizer = 'sgd' }";
    Project::new(spec).run(&[]).exits(3).prints("training diverged");
}
