//! Valid specs, and the cases that they give.

use std::collections::HashSet;

use proptest::collection::vec;
use serde_json::json;

use super::support::{DQN, parse_valid, parse_with_overrides, strings};
use crate::domain::case::DeviceKind;
use crate::spec::Spec;

fn case_names(spec: &Spec, device: DeviceKind, filters: &[&str]) -> Vec<String> {
    let plan = spec.plan(device, &strings(filters)).unwrap();
    plan.cases.iter().map(ToString::to_string).collect()
}

fn cpu_case_names(text: &str) -> Vec<String> {
    case_names(&parse_valid(text), DeviceKind::Cpu, &[])
}

fn variants_of_sweep(sweep: &str) -> Vec<String> {
    let plan = parse_valid(&format!("{DQN}sweep = {sweep}")).whole_plan(DeviceKind::Cpu);
    plan.cases.iter().map(|case| case.definition.variant()).collect()
}

fn count_distinct<T: Eq + std::hash::Hash>(values: &[T]) -> usize {
    values.iter().collect::<HashSet<_>>().len()
}

#[test]
fn a_kind_alone_is_one_case() {
    assert_eq!(cpu_case_names(DQN), ["dqn f32 inference batch 1"]);
}

#[test]
fn names_ignore_case_and_a_value_stands_for_a_list() {
    let text = "
        [[model]]
        kind = 'DQN'
        name = 'a'
        modes = 'Train'
        precisions = ['FP32', 'f32']
        batch_sizes = 4
        params.hidden = 8";
    let plan = parse_valid(text).plan(DeviceKind::Cpu, &[]).unwrap();
    assert_eq!(plan.cases.len(), 1);
    assert_eq!(plan.cases[0].to_string(), "a f32 training batch 4");
    assert_eq!(plan.cases[0].definition.params["hidden"], json!([8]));
    assert_eq!(plan.cases[0].definition.params["inputs"], 64);
}

#[test]
fn a_model_overrides_the_defaults_and_the_measure() {
    let text = "
        [measure]
        warmup = 7
        max_samples = 4
        [defaults]
        precisions = ['f16']
        batch_sizes = 2
        [[model]]
        kind = 'dqn'
        batch_sizes = { from = 3, to = 30, times = 3 }
        measure = { repeats = 2 }";
    let expected = [3, 9, 27].map(|size| format!("dqn f16 inference batch {size}"));
    assert_eq!(cpu_case_names(text), expected);

    let measure = &parse_valid(text).experiment.models[0].measure;
    assert_eq!(measure.warmup, 7);
    assert_eq!(measure.min_samples, 10);
    assert_eq!(measure.max_samples, 4);
    assert_eq!(measure.repeats, 2);
}

#[test]
fn a_sweep_is_a_product_or_exact_combinations() {
    assert_eq!(
        variants_of_sweep("{ inputs = [1, 2], hidden = [[4, 4], 8] }"),
        [
            "hidden=[4,4] inputs=1",
            "hidden=[8] inputs=1",
            "hidden=[4,4] inputs=2",
            "hidden=[8] inputs=2"
        ]
    );
    assert_eq!(
        variants_of_sweep("[{}, { inputs = 2, actions = 3 }, { inputs = 64 }]"),
        ["", "actions=3 inputs=2"]
    );
}

#[test]
fn an_exclusion_can_depend_on_the_device() {
    let text = "
        [[model]]
        kind = 'dqn'
        batch_sizes = [1, 2, 3]
        exclude = [{ device = 'cpu', batch_size = 2 }, { device = 'cuda', batch_size = [1, 2] }]";
    let spec = parse_valid(text);
    assert_eq!(case_names(&spec, DeviceKind::Cpu, &[]).len(), 2);
    assert_eq!(case_names(&spec, DeviceKind::Virtual, &[]), ["dqn f32 inference batch 3"]);
}

#[test]
fn filters_are_alternatives_within_a_key_and_all_hold_across_keys() {
    let text = "
        [[model]]
        kind = 'dqn'
        batch_sizes = [1, 2, 3]
        precisions = ['f32', 'int8']
        sweep.inputs = [32, 64]";
    let spec = parse_valid(text);
    let filters = ["batch_size=1", "batch_size=3", "precision=INT8", "inputs=32"];
    assert_eq!(
        case_names(&spec, DeviceKind::Cpu, &filters),
        ["dqn int8 inference batch 1 inputs=32", "dqn int8 inference batch 3 inputs=32"]
    );
    let error = spec.plan(DeviceKind::Cpu, &["batch_size=9".into()]).err().unwrap();
    assert_eq!(error.hint, "the cases have batch_size 1, 2, 3");
}

#[test]
fn an_override_replaces_a_param_or_a_whole_axis() {
    let text = "
        [[model]]
        kind = 'dqn'
        name = 'v1.2'
        sweep.inputs = [32, 64]
        [[threshold]]
        where.inputs = 32
        metric = 'parameters'
        max = 5";
    let spec = parse_with_overrides(text, &["v1.2.inputs=7", "v1.2.hidden=[2, 3]"]).unwrap();
    assert_eq!(case_names(&spec, DeviceKind::Cpu, &[]), ["v1.2 f32 inference batch 1 inputs=7"]);
    let plan = spec.plan(DeviceKind::Cpu, &[]).unwrap();
    assert_eq!(plan.cases[0].definition.params["hidden"], json!([2, 3]));
    assert_eq!(plan.experiment.thresholds[0].planned, 0);
}

#[test]
fn a_crate_with_a_param_named_members_is_not_an_ensemble() {
    let text = "
        [[model]]
        kind = 'crate'
        params.path = 'my-model'
        batch_sizes = 2
        sweep.members = [3, 5]";
    assert_eq!(
        cpu_case_names(text),
        ["crate f32 inference batch 2 members=3", "crate f32 inference batch 2 members=5"]
    );
}

proptest::proptest! {
    #![proptest_config(crate::testing::seeded())]
    #[test]
    fn expansion_gives_each_combination_once(
        sizes in vec(1..9u64, 1..6),
        inputs in vec(1..9u64, 1..6),
    ) {
        let cases = cpu_case_names(&format!(
            "{DQN}modes = ['infer', 'train']\nbatch_sizes = {sizes:?}\nsweep.inputs = {inputs:?}"
        ));
        assert_eq!(cases.len(), 2 * count_distinct(&sizes) * count_distinct(&inputs));
        assert_eq!(count_distinct(&cases), cases.len());
    }
}
