//! Where a training step's memory goes, the ways to make it fit, and what precisions cost.

use serde_json::Value;

use crate::support::*;

#[test]
fn the_parts_of_a_peak_are_measured_and_add_up() {
    let project = Project::new(
        "
        [measure]
        max_samples = 2
        [[model]]
        kind = 'dqn'
        params.hidden = [512, 512]
        modes = 'training'
        batch_sizes = 64
        sweep.optimizer = ['AdamW', 'sgd']
        ",
    );
    // On a CPU each tensor's bookkeeping is on the heap too, which needs some slack.
    assert_parts_add_up(&project.run(&["--format", "json"]).exits(0).json(), 0.01);
    assert_parts_add_up(&project.predict(&["--format", "json"]).exits(0).json(), 0.0);

    let page = project.read("results/spec.html");
    assert_has(&page, "Where the peak goes");
    assert_has(&page, "One training step");
}

fn assert_parts_add_up(run: &Value, slack: f64) {
    let adamw = &run["cases"][0];
    let sgd = &run["cases"][1];
    let in_weights = |case, name| metric_value(case, name) / metric_value(case, "weight_memory");
    assert!((in_weights(adamw, "optimizer_memory") - 2.0).abs() <= slack, "{adamw:#}");
    assert!((in_weights(adamw, "gradient_memory") - 1.0).abs() <= slack + 1e-5, "{adamw:#}");
    assert!(in_weights(sgd, "optimizer_memory") <= slack);

    let parts = ["weight_memory", "optimizer_memory", "gradient_memory", "activation_memory"];
    let sum: f64 = parts.iter().map(|name| metric_value(adamw, name)).sum();
    assert_eq!(sum, metric_value(adamw, "peak_memory"));

    let timeline = adamw["timeline"].as_array().unwrap();
    let stages: Vec<_> = timeline.iter().map(|stage| &stage["name"]).collect();
    assert_eq!(stages, ["start", "forward", "backward", "update"]);
    let highest = timeline.iter().map(|stage| stage["peak"].as_f64().unwrap()).fold(0.0, f64::max);
    assert!((highest / metric_value(adamw, "peak_memory") - 1.0).abs() <= slack);
}

#[test]
fn checkpointing_cuts_the_transformers_peak_at_batch_32_by_40_percent() {
    let model = "
        [[model]]
        kind = 'transformer'
        modes = 'training'
        batch_sizes = 32
        sweep.checkpoint = [false, true]
    ";
    let threshold =
        "[[threshold]]\nmetric = 'peak_memory'\nversus.checkpoint = false\nmin_saving = '40%'";
    Project::new(&format!("{model}{threshold}")).predict(&["--strict"]).exits(0).prints("1 pass");
}

#[test]
fn advice_names_the_variants_that_fit_or_the_lines_that_would_try_them() {
    let plain = "
        [target]
        memory = '40 MiB'
        [measure]
        max_samples = 10
        [[model]]
        kind = 'transformer'
        modes = 'training'
        batch_sizes = [4, 32]
        params = { d_model = 64, heads = 4, layers = 4, seq_len = 32 }
    ";
    let project = Project::new(plain);
    let advice =
        project.run(&[]).exits(0).prints("batch 32 is oom").prints("Safe instead: batch 4").stdout;
    let (_, rest) = advice.split_once("add to the model:\n").unwrap();
    let toml: Vec<&str> = rest.lines().take_while(|line| line.starts_with("      ")).collect();
    project.write("spec.toml", format!("{plain}{}", toml.join("\n")));
    let advice = project
        .run(&[])
        .exits(0)
        .prints("checkpoint=true (")
        .prints("accumulate=4 (")
        .prints("of batch 4's throughput")
        .stdout;
    assert!(!advice.contains("To try other ways"), "{advice}");
}

#[test]
fn fewer_bits_take_less_memory_and_give_more_error() {
    let spec = "
        [measure]
        max_samples = 2
        [[model]]
        kind = 'dqn'
        batch_sizes = 64
        params.inputs = 256
        precisions = ['f32', 'f16', 'int8', 'q6_k', 'q5_0', 'int4', 'q3_k', 'q2_k', 'int8-cached']
    ";
    let project = Project::new(spec);
    let run = project.run(&["--format", "json"]).exits(0).json();
    let (cached, cases) = run["cases"].as_array().unwrap().split_last().unwrap();
    assert_eq!(metric_value(&cases[0], "output_error"), 0.0);
    for pair in cases.windows(2) {
        assert!(metric_value(&pair[1], "weight_memory") < metric_value(&pair[0], "weight_memory"));
        assert!(
            metric_value(&pair[1], "output_error") > metric_value(&pair[0], "output_error"),
            "{}",
            pair[1]["precision"]
        );
        assert!(metric_value(&pair[1], "output_cosine") < metric_value(&pair[0], "output_cosine"));
    }
    let biases = 4.0 * (256.0 + 256.0 + 5.0);
    assert_eq!(
        metric_value(cached, "weight_memory"),
        metric_value(&cases[0], "weight_memory") + metric_value(&cases[2], "weight_memory")
            - biases
    );
    assert!(metric_value(cached, "resident_memory") > metric_value(cached, "weight_memory"));
    assert_has(&project.read("results/spec.html"), "Error, memory and speed");

    let narrow = project
        .run(&["--set", "dqn.inputs=64", "--only", "precision=q2_k", "--format", "json"])
        .exits(0)
        .json();
    assert_eq!(metric_value(&narrow["cases"][0], "unquantized_layers"), 1.0);
    assert_has(narrow["cases"][0]["notes"][0].as_str().unwrap(), "hidden.0.weight");
}

#[test]
fn the_f32_reference_may_be_larger_than_the_target() {
    let spec = "
        [target]
        memory = '8 MiB'
        [measure]
        max_samples = 2
        [[model]]
        kind = 'dqn'
        params.hidden = [2048, 2048]
        precisions = 'int4'
    ";
    let run = Project::new(spec).run(&["--format", "json"]).exits(0).json();
    assert_eq!(run["cases"][0]["fit"], "safe");
    assert!(metric_value(&run["cases"][0], "output_cosine") > 0.9);
}

#[test]
fn both_ways_of_quantizing_learn_the_task_and_are_judged_in_the_real_format() {
    let spec = "
        [measure]
        max_samples = 2
        [[model]]
        kind = 'dqn'
        modes = 'training'
        batch_sizes = 64
        precisions = ['f32', 'int4']
        params = { inputs = 32, hidden = 32, train_steps = 400, learning_rate = 0.01 }
        sweep.quantize = ['after', 'during']
    ";
    let run = Project::new(spec).run(&["--format", "json"]).exits(0).json();
    let loss = |case: usize| metric_value(&run["cases"][case], "held_out_loss");
    let unquantized = loss(0);
    let quantized_after = loss(1);
    let quantized_during = loss(3);
    assert_eq!(unquantized, loss(2), "in f32 there is nothing to quantize");
    assert!(unquantized < quantized_after, "{unquantized} against {quantized_after}");
    assert!(quantized_after < 0.5, "{quantized_after}");
    assert!(quantized_during < 0.5, "{quantized_during}");
    assert_ne!(quantized_during, quantized_after);
    assert!(metric_value(&run["cases"][3], "training_time") > 0.0);
}

#[test]
fn training_that_diverges_passes_nothing() {
    let spec = "
        [[model]]
        kind = 'dqn'
        modes = 'training'
        batch_sizes = 64
        params = { train_steps = 50, learning_rate = 1000, optimizer = 'sgd' }
    ";
    Project::new(spec).run(&[]).exits(3).prints("training diverged");
}
