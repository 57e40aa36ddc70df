use std::collections::HashSet;

use super::Spec;
use super::error::Result;
use crate::domain::case::{DeviceKind, Precision};
use crate::kinds::Registry;

const DQN: &str = "[[model]]\nkind = \"dqn\"\n";

fn parse(text: &str, overrides: &[&str]) -> Result<Spec> {
    let overrides: Vec<String> = overrides.iter().map(ToString::to_string).collect();
    Spec::parse(text, "test", &Registry::built_in().catalog(), &overrides)
}

fn cases(spec: &Spec, device: DeviceKind, filters: &[&str]) -> Vec<String> {
    let filters: Vec<String> = filters.iter().map(ToString::to_string).collect();
    spec.plan(device, &filters).unwrap().cases.iter().map(ToString::to_string).collect()
}

fn cpu_cases(text: &str) -> Vec<String> {
    cases(&parse(text, &[]).unwrap(), DeviceKind::Cpu, &[])
}

/// Asserts on the text that the error points at, and on words of its title or hint.
#[track_caller]
fn refuses(text: &str, pointed_at: &str, words: &str) {
    let error = parse(text, &[]).err().expect("the spec was accepted");
    assert!(format!("{}: {}", error.title, error.hint).contains(words), "{error:?}");
    assert_eq!(&text[error.span.unwrap()], pointed_at);
}

#[test]
fn what_is_no_longer_toml_gets_its_cause() {
    for (line, cause) in [
        ("batch_sizes = [2,048]", "comma"),
        ("params = { inputs = 1,500 }", "comma"),
        ("name = \"C:\\Users\"", "backslash"),
    ] {
        let error = parse(&format!("{DQN}{line}"), &[]).err().unwrap();
        assert!(error.hint.contains(cause), "{line}: {error:?}");
    }
}

#[test]
fn a_kind_alone_is_one_case() {
    assert_eq!(cpu_cases(DQN), ["dqn f32 inference batch 1"]);
}

#[test]
fn names_ignore_case_and_a_value_stands_for_a_list() {
    let text = "[[model]]\nkind = 'DQN'\nname = 'a'\nmodes = 'Train'\nprecisions = ['FP32', 'f32']\nbatch_sizes = 4\nparams.hidden = 8";
    let plan = parse(text, &[]).unwrap().plan(DeviceKind::Cpu, &[]).unwrap();
    assert_eq!(plan.cases.len(), 1);
    assert_eq!(plan.cases[0].to_string(), "a f32 training batch 4");
    assert_eq!(plan.cases[0].definition.params["hidden"], serde_json::json!([8]));
    assert_eq!(plan.cases[0].definition.params["inputs"], 64);
}

#[test]
fn a_model_overrides_the_defaults_and_the_measure() {
    let text = format!(
        "[measure]\nwarmup = 7\nmax_samples = 4\n[defaults]\nprecisions = ['f16']\nbatch_sizes = 2\n\
         {DQN}batch_sizes = {{ from = 3, to = 30, times = 3 }}\nmeasure = {{ repeats = 2 }}"
    );
    assert_eq!(cpu_cases(&text), [3, 9, 27].map(|size| format!("dqn f16 inference batch {size}")));
    let measure = &parse(&text, &[]).unwrap().experiment.models[0].measure;
    assert_eq!(
        (measure.warmup, measure.min_samples, measure.max_samples, measure.repeats),
        (7, 10, 4, 2)
    );
}

#[test]
fn a_sweep_is_a_product_or_exact_combinations() {
    let variants = |sweep: &str| -> Vec<String> {
        cpu_cases(&format!("{DQN}sweep = {sweep}"))
            .iter()
            .map(|case| case.replace("dqn f32 inference batch 1", ""))
            .collect()
    };
    assert_eq!(
        variants("{ inputs = [1, 2], hidden = [[4, 4], 8] }"),
        [
            " hidden=[4,4] inputs=1",
            " hidden=[8] inputs=1",
            " hidden=[4,4] inputs=2",
            " hidden=[8] inputs=2"
        ]
    );
    assert_eq!(
        variants("[{}, { inputs = 2, actions = 3 }, { inputs = 64 }]"),
        ["", " actions=3 inputs=2"]
    );
}

#[test]
fn an_exclusion_can_depend_on_the_device() {
    let spec = parse(&format!("{DQN}batch_sizes = [1, 2, 3]\nexclude = [{{ device = 'cpu', batch_size = 2 }}, {{ device = 'cuda', batch_size = [1, 2] }}]"), &[]).unwrap();
    assert_eq!(cases(&spec, DeviceKind::Cpu, &[]).len(), 2);
    assert_eq!(cases(&spec, DeviceKind::Virtual, &[]), ["dqn f32 inference batch 3"]);
}

#[test]
fn filters_are_alternatives_within_a_key_and_all_hold_across_keys() {
    let spec = parse(
        &format!(
            "{DQN}batch_sizes = [1, 2, 3]\nprecisions = ['f32', 'int8']\nsweep.inputs = [32, 64]"
        ),
        &[],
    )
    .unwrap();
    assert_eq!(
        cases(
            &spec,
            DeviceKind::Cpu,
            &["batch_size=1", "batch_size=3", "precision=INT8", "inputs=32"]
        ),
        ["dqn int8 inference batch 1 inputs=32", "dqn int8 inference batch 3 inputs=32"]
    );
    let error = spec.plan(DeviceKind::Cpu, &["batch_size=9".into()]).err().unwrap();
    assert_eq!(error.hint, "the cases have batch_size 1, 2, 3");
}

#[test]
fn an_override_replaces_a_param_or_a_whole_axis() {
    let text = format!(
        "{DQN}name = 'v1.2'\nsweep.inputs = [32, 64]\n[[threshold]]\nwhere.inputs = 32\nmetric = 'parameters'\nmax = 5"
    );
    let spec = parse(&text, &["v1.2.inputs=7", "v1.2.hidden=[2, 3]"]).unwrap();
    let plan = spec.plan(DeviceKind::Cpu, &[]).unwrap();
    assert_eq!(cases(&spec, DeviceKind::Cpu, &[]), ["v1.2 f32 inference batch 1 inputs=7"]);
    assert_eq!(plan.cases[0].definition.params["hidden"], serde_json::json!([2, 3]));
    assert_eq!(plan.experiment.thresholds[0].planned, 0);
    for (bad, words) in [
        ("v1.2.input=7", "`inputs`"),
        ("v1.inputs=7", "`v1.2`"),
        ("v1.2.inputs=0", "1 or more"),
        ("x", "MODEL.PARAM"),
    ] {
        assert!(parse(&text, &[bad]).err().unwrap().hint.contains(words), "{bad}");
    }
}

#[test]
fn errors_look_like_the_compilers() {
    let text = format!("{DQN}\n[[threshold]]\nmetric = \"peak_memroy\"\nmax = \"1 MiB\"\n");
    let expected = "\
error: unknown metric `peak_memroy`
 --> dqn.toml:5:10
  |
5 | metric = \"peak_memroy\"
  |          ^^^^^^^^^^^^^ did you mean `peak_memory`?";
    assert_eq!(parse(&text, &[]).err().unwrap().render("dqn.toml", &text, false), expected);
}

#[test]
fn mistakes_in_a_model_point_at_their_cause() {
    refuses("[[model]]\nkind = 'mamba'", "'mamba'", "did you mean `mamba2`?");
    refuses("[[models]]\nkind = 'dqn'", "models", "did you mean `model`?");
    refuses(&format!("{DQN}batch_size = 4"), "batch_size", "did you mean `batch_sizes`?");
    refuses(&format!("{DQN}inputs = 4"), "inputs", "goes in `params");
    refuses(&format!("{DQN}params = {{ hiden = [1] }}"), "hiden", "did you mean `hidden`?");
    refuses(&format!("{DQN}sweep = {{ inputs = [4, -1] }}"), "-1", "a whole number of 1 or more");
    refuses(&format!("{DQN}batch_sizes = [1, 0]"), "0", "out of range");
    refuses(&format!("{DQN}precisions = []"), "[]", "is empty");
    refuses(&format!("{DQN}exclude = {{ batch_size = 7 }}"), "7", "the cases have batch_size 1");
    refuses(&format!("{DQN}{DQN}"), "\"dqn\"", "two models are named");
    refuses("[[model]]\nkind = 'tft'\nparams.heads = 7", "7", "must divide `hidden`");
    refuses(&format!("name = '../x'\n{DQN}"), "'../x'", "file name");
}

#[test]
fn mistakes_in_quantities_show_the_fix() {
    refuses(&format!("[target]\nmemory = 4\n{DQN}"), "4", "\"4 GiB\"");
    refuses(&format!("[target]\ngpu = 'rtx3050'\n{DQN}"), "'rtx3050'", "`rtx3050ti`");
    refuses(&format!("[target]\ngpu = 'RTX 3050 Ti'\nsafe = 0.8\n{DQN}"), "0.8", "\"80%\"");
    refuses(&format!("[measure]\ntimeout = '-1 s'\n{DQN}"), "'-1 s'", "negative");
    assert!(parse("[target]\nmemory = “4 GiB”", &[]).err().unwrap().hint.contains("smart quotes"));
    assert!(parse("[measure]\nwarmup = 1,024", &[]).err().unwrap().hint.contains("comma"));
}

#[test]
fn a_threshold_that_could_never_be_judged_is_refused() {
    let spec = |keys: &str| {
        format!(
            "{DQN}precisions = ['f32', 'int8']\nsweep.inputs = [32, 64]\n[[threshold]]\nmetric = 'peak_memory'\n{keys}"
        )
    };
    refuses(&spec("max = 50"), "50", "\"50 MiB\"");
    refuses(&spec(""), "[[threshold]]", "no bound");
    refuses(&spec("min = '2 MiB'\nmax = '1 MiB'"), "'2 MiB'", "above `max`");
    refuses(&spec("max = '1 MiB'\nwhere.model = 'dq'"), "'dq'", "did you mean `dqn`?");
    refuses(
        &spec("max = '1 MiB'\nwhere.precision = 'f16'"),
        "'f16'",
        "the cases have precision f32, int8",
    );
    refuses(
        &spec("max = '1 MiB'\nexcept = [{ model = 'dqn' }]"),
        "[{ model = 'dqn' }]",
        "selects no case",
    );
    refuses(&spec("min_saving = '5%'"), "min_saving", "needs a twin");
    refuses(&spec("max = '1 MiB'\nversus.precision = 'f32'"), "max", "cannot go with `versus`");
    refuses(&spec("min_saving = 70\nversus.precision = 'f32'"), "70", "\"70%\"");
}

#[test]
fn a_twin_in_another_model_has_to_be_unique() {
    let spec = |other: &str| {
        format!(
            "{DQN}precisions = 'int8'\nbatch_sizes = [1, 2]\n[[model]]\nkind = 'ppo'\n{other}\n\
             [[threshold]]\nmetric = 'latency'\nversus = {{ model = 'ppo' }}\nmax_ratio = 2"
        )
    };
    assert_eq!(
        parse(&spec("batch_sizes = [1, 2]"), &[]).unwrap().experiment.models[1].precisions,
        [Precision::F32]
    );
    refuses(&spec(""), "{ model = 'ppo' }", "`dqn int8 inference batch 2` has no twin");
    refuses(
        &spec("batch_sizes = [1, 2]\nprecisions = ['f32', 'f16']"),
        "{ model = 'ppo' }",
        "has no twin",
    );
    refuses(
        &spec("batch_sizes = [1, 2]\nsweep.inputs = [1, 2]"),
        "{ model = 'ppo' }",
        "more than one twin",
    );
}

#[test]
fn cases_are_counted_before_they_are_expanded() {
    let axis = format!("{:?}", (1..=2000).collect::<Vec<_>>());
    let text = format!("{DQN}sweep = {{ inputs = {axis}, actions = {axis}, seed = {axis} }}");
    refuses(&text, "\"dqn\"", "limit of 100,000 cases");
}

proptest::proptest! {
    #![proptest_config(crate::testing::seeded())]
    #[test]
    fn expansion_gives_each_combination_once(
        sizes in proptest::collection::vec(1..9u64, 1..6),
        inputs in proptest::collection::vec(1..9u64, 1..6),
    ) {
        let cases = cpu_cases(&format!("{DQN}modes = ['infer', 'train']\nbatch_sizes = {sizes:?}\nsweep.inputs = {inputs:?}"));
        let distinct = |values: &[u64]| values.iter().collect::<HashSet<_>>().len();
        assert_eq!(cases.len(), 2 * distinct(&sizes) * distinct(&inputs));
        assert_eq!(cases.iter().collect::<HashSet<_>>().len(), cases.len());
    }
}
