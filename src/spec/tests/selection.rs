//! Which cases the selectors of a spec pick.

use proptest::sample::subsequence;

use super::support::{parse_valid, parse_with_overrides};
use crate::domain::case::{Case, DeviceKind};
use crate::domain::case_index::CaseIndex;
use crate::domain::named::Named;
use crate::domain::selector::Selector;
use crate::spec::{Vocabulary, options};

const MODELS: &str = "
    target.gpu = 'rtx3050ti'
    [[model]]
    kind = 'dqn'
    modes = ['inference', 'training']
    precisions = ['f32', 'int8']
    batch_sizes = [1, 2, 3]
    sweep = { hidden = [[4], [4, 4]], learning_rate = [1.0, 2, 0.5] }
    max_batch = true
    [[model]]
    kind = 'synthetic'
    batch_sizes = [1, 2]
    device = 'cpu'";

const CONDITIONS: &[&str] = &[
    "model=dqn",
    "model=synthetic",
    "mode=training",
    "precision=f32",
    "precision=f16",
    "batch_size=1",
    "batch_size=3",
    "device=cpu",
    "device=cuda",
    "device=virtual",
    "hidden=4",
    "hidden=[4, 4]",
    "learning_rate=1",
    "learning_rate=2.0",
    "fault=NONE",
];

fn selector_of(conditions: &[&str], cases: &[Case]) -> Selector {
    let arguments: Vec<String> = conditions.iter().map(ToString::to_string).collect();
    options::selector("--only", &arguments, &Vocabulary::of(cases)).unwrap()
}

proptest::proptest! {
    #![proptest_config(crate::testing::seeded())]
    #[test]
    fn the_index_selects_what_testing_each_case_would(
        wanted in subsequence(CONDITIONS, 0..5),
        unwanted in subsequence(CONDITIONS, 1..4),
    ) {
        let spec = parse_valid(MODELS);
        let cases: Vec<Case> =
            DeviceKind::ALL.iter().flat_map(|&device| spec.whole_plan(device).cases).collect();
        let selector = selector_of(&wanted, &cases);
        let exception = selector_of(&unwanted, &cases);
        let expected = (0..cases.len())
            .filter(|&at| selector.matches(&cases[at]) && !exception.matches(&cases[at]));
        assert_eq!(CaseIndex::new(&cases).select(&selector, [&exception]), expected.collect());
    }
}

#[test]
fn a_default_list_applies_to_the_models_without_their_own() {
    let text = "
        target.gpu = 'rtx3050ti'
        [defaults]
        batch_sizes = [1, 2]
        exclude = [{ model = 'dqn', batch_size = 1 }, { model = ['ppo', 'liquid'], batch_size = 2 }]
        max_batch.where.model = 'liquid'
        [[model]]
        kind = 'dqn'
        [[model]]
        kind = 'ppo'
        exclude = []
        [[model]]
        kind = 'liquid'";
    let plan = parse_valid(text).whole_plan(DeviceKind::Cpu);
    let cases: Vec<_> = plan.cases.iter().map(|case| (case.model(), case.batch_size)).collect();
    assert_eq!(
        cases,
        [
            ("dqn", Some(2)),
            ("ppo", Some(1)),
            ("ppo", Some(2)),
            ("liquid", Some(1)),
            ("liquid", None)
        ]
    );

    let only_in_ppo = text.replace("['ppo', 'liquid']", "'ppo'");
    let error = parse_with_overrides(&only_in_ppo, &[]).err().unwrap();
    assert_eq!(error.title, "this `exclude` matches no case, on any device");
    assert_eq!(error.hint, "the cases have model dqn, liquid");
}
