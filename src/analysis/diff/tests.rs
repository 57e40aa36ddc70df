use std::sync::Arc;

use super::*;
use crate::analysis::fixtures::{ended, ok, run, timed};
use crate::domain::machine::{Host, Machine};
use crate::domain::metric::Metric;
use crate::domain::record::Outcome;
use crate::domain::source::{Method, Source};

const DQN: &str = "[[model]]\nkind = 'dqn'\n";

fn peak(bytes: f64) -> Record {
    ok(Metric::PeakMemory.measured(bytes, Source::new(Method::Counted, "")))
}

fn lines(diff: &Diff) -> Vec<String> {
    let line = |change: &Change| {
        let batch = change.case.and_then(|case| case.batch_size).unwrap_or(0);
        format!("{} {} {} {batch}", change.standing, change.aspect, change.subject)
            .replace("  ", " ")
    };
    diff.changes.iter().map(line).collect()
}

fn between(base: Record, new: Record) -> (Vec<String>, Conclusion) {
    let (base, new) = (run(DQN, &[], |_| base.clone()), run(DQN, &[], |_| new.clone()));
    let diff = Diff::new(&base, &new, None);
    (lines(&diff), diff.conclusion())
}

#[test]
fn counted_memory_is_compared_exactly_against_the_tolerance() {
    assert_eq!(between(peak(1000.0), peak(1010.0)), (vec![], Conclusion::Passed));
    assert_eq!(
        between(peak(1000.0), peak(1011.0)),
        (vec!["regression metric peak_memory 1".into()], Conclusion::Failed)
    );
    assert_eq!(
        between(peak(1000.0), peak(989.0)),
        (vec!["improvement metric peak_memory 1".into()], Conclusion::Passed)
    );
    let polled = |bytes| ok(Metric::PeakMemory.measured(bytes, Source::new(Method::Polled, "")));
    assert_eq!(between(polled(1e9), polled(1.1e9)).1, Conclusion::Passed);
    assert_eq!(between(polled(1e9), polled(1.3e9)).1, Conclusion::Failed);
}

#[test]
fn outcomes_decide_the_conclusion() {
    use Outcome::{Crashed, Ok, Oom, Unsupported};
    let conclusion = |base, new| between(ended(base), ended(new)).1;
    assert_eq!(
        [conclusion(Ok, Oom), conclusion(Oom, Oom), conclusion(Oom, Ok)],
        [Conclusion::Failed, Conclusion::Passed, Conclusion::Passed]
    );
    assert_eq!(
        [conclusion(Ok, Crashed), conclusion(Unsupported, Unsupported)],
        [Conclusion::Broken; 2]
    );
}

#[test]
fn every_kind_of_change_is_listed_worst_first() {
    let spec = |keys: &str| {
        format!(
            "{DQN}{keys}\n[[threshold]]\nname = 'cap'\nmetric = 'peak_memory'\nmax = '150 B'\nwhere.batch_size = 2"
        )
    };
    let base = run(&spec("batch_sizes = [1, 2, 3, 4, 5]"), &[], |_| peak(100.0));
    let new =
        run(&spec("batch_sizes = [1, 2, 3, 4, 6]\nparams.inputs = 65"), &[], |case| {
            match case.batch_size {
                Some(1) => peak(120.0),
                Some(2) => peak(200.0),
                Some(3) => ended(Outcome::Oom),
                _ => peak(50.0),
            }
        });
    let expected = [
        "regression outcome 3",
        "regression verdict cap 2",
        "regression metric peak_memory 2",
        "regression metric peak_memory 1",
        "changed definition inputs 1",
        "removed case 5",
        "added case 6",
        "improvement metric peak_memory 4",
    ];
    assert_eq!(lines(&Diff::new(&base, &new, None)), expected);

    let regressions = |batch_size: &[u64], metrics: &[&str]| {
        let cases = Selector { batch_size: batch_size.into(), ..Selector::default() };
        let allowance =
            Allowance { cases, metrics: metrics.iter().map(ToString::to_string).collect() };
        Diff::new(&base, &new, Some(&allowance)).counts.regressions
    };
    assert_eq!(
        [regressions(&[2], &[]), regressions(&[], &["peak_memory"]), regressions(&[1, 2, 3], &[])],
        [2, 1, 0]
    );
}

#[test]
fn a_prediction_and_a_measurement_are_never_a_regression() {
    let (measured, mut predicted) =
        (run(DQN, &[], |_| peak(100.0)), run(DQN, &[], |_| peak(900.0)));
    (predicted.info.device, predicted.entries[0].case.device) =
        (DeviceKind::Virtual, DeviceKind::Virtual);
    for diff in [Diff::new(&measured, &predicted, None), Diff::new(&predicted, &measured, None)] {
        assert_eq!((diff.changes.len(), diff.conclusion()), (0, Conclusion::Passed));
        assert_eq!(diff.forecasts[0].predicted.value(Metric::PeakMemory), Some(900.0));
    }
}

#[test]
fn a_small_slowdown_counts_only_between_interleaved_runs() {
    let (base, mut new) =
        (run(DQN, &[], |_| timed(&[1.0; 10])), run(DQN, &[], |_| timed(&[1.15; 10])));
    assert_eq!(lines(&Diff::new(&base, &new, None)), ["inconclusive metric latency 1"]);
    new.info.paired_with = Some(base.info.uuid.clone());
    assert_eq!(lines(&Diff::new(&base, &new, None)), ["regression metric latency 1"]);
}

#[test]
fn times_on_other_hardware_or_a_busy_machine_decide_nothing() {
    let mut crowded = timed(&[9.0]);
    crowded.repeats[0].crowded = true;
    assert_eq!(between(timed(&[1.0]), crowded).1, Conclusion::Passed);
    let host = Host { cpu: Some("slow".into()), ..Host::default() };
    let elsewhere = Record { machine: Arc::new(Machine { host, gpu: None }), ..timed(&[9.0]) };
    assert_eq!(between(timed(&[1.0]), timed(&[9.0])).1, Conclusion::Failed);
    assert_eq!(
        between(timed(&[1.0]), elsewhere),
        (vec!["inconclusive metric latency 1".into()], Conclusion::Passed)
    );
}

proptest::proptest! {
    #![proptest_config(crate::testing::seeded())]
    #[test]
    fn a_run_never_differs_from_itself_and_no_change_is_bad_both_ways(a in 1.0..1e9, b in 1.0..1e9) {
        assert_eq!(between(peak(a), peak(a)), (vec![], Conclusion::Passed));
        assert!([between(peak(a), peak(b)).1, between(peak(b), peak(a)).1].contains(&Conclusion::Passed));
    }
}
